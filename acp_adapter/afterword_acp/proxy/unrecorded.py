"""Applies a session's recording switch to its forks, and to the agent's own log."""

import logging
import sqlite3
from contextlib import suppress

from afterword.errors import UserError
from afterword.memory.store import harness_logs
from afterword_acp.proxy.session import ProxySession

log = logging.getLogger(__name__)


def inherit_switch(fork: ProxySession, parent_id: str, parent: ProxySession | None) -> bool:
    """Returns whether recording is off. `parent` is None if it is not open, and may be in another repository."""
    if is_disabled := (parent or fork).project.memory.recording.is_session_disabled(parent_id):
        fork.conversation.set_recording(False)
    return is_disabled


def prepare_turn(session: ProxySession, agent_session_id: str) -> None:
    """Call it before the agent has the prompt. `agent_session_id` differs from `session.id` after some restarts."""
    if agent_session_id != session.id:  # An import could not match the agent's transcript with our record.
        with suppress(UserError, sqlite3.Error):
            session.project.memory.recording.exclude_from_import(agent_session_id)
    if session.profile.has_erasable_log and not _is_recording(session):
        try:
            harness_logs.mark_unrecorded(agent_session_id)
        except OSError as error:
            raise UserError(
                f"Recording is off, but the agent's log could not be marked for erasure: {error}"
            ) from error


def erase_agent_log(agent_session_id: str | None = None) -> bool:
    """Erases the unrecorded turns of one session, or of all. Returns whether there were any."""
    try:
        return harness_logs.truncate_marked(agent_session_id)
    except (OSError, ValueError) as error:
        log.warning("Unrecorded turns remain in the agent's log: %s", error)
        return False


def _is_recording(session: ProxySession) -> bool:
    with suppress(UserError, sqlite3.Error):  # The workspace or the switches are unreadable, and one may be off.
        return session.conversation.is_recording
    return False
