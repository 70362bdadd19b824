"""The phrases that switch a conversation's recording, for agents in which Afterword has no slash command.

They are not spelled like a command, which an agent would run in its shell, for the whole repository.
"""

import re
from collections.abc import Iterable

from afterword.session.model import SessionScope
from afterword.text.typed_text import RECORD_PHRASE

_REMEDY = 'Start a prompt with "back on the record" to turn it on.'


def apply_record_phrase(scope: SessionScope, prompt: str) -> str:
    """Call it before `begin_turn`. Returns a notice for the user, or "" if `prompt` starts with neither phrase."""
    if not (match := re.match(RECORD_PHRASE, prompt)):
        return ""
    scope.set_recording(not match[1])
    if match[1]:
        return f"Recording is off for this conversation. {_REMEDY}"
    if not scope.is_recording:
        return "Recording is still off, for more than this conversation. `afterword record` says why."
    return "Recording is on for this conversation."


def inherit_record_switch(fork: SessionScope, possible_parent_ids: Iterable[str]) -> str:
    """Turns recording off for `fork` if it is off for a possible parent. Returns a notice for the user, or ""."""
    if not any(map(fork.project.memory.recording.is_session_disabled, possible_parent_ids)):
        return ""
    fork.set_recording(False)
    return f"Recording is off, because this fork may continue a conversation in which it is off. {_REMEDY}"
