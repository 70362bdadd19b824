"""Recognising a conversation under `/record off` after its client has dropped, reworded or embedded old messages."""

import hashlib
import json
import re
from collections import deque
from collections.abc import Iterable

from afterword.memory.store.purge_log import get_salt
from afterword.memory.store.quotations import MIN_QUOTATION_LENGTH, normalize_text
from afterword.project import Project
from afterword_acp.http.dialects import UserPrompt

MAX_PROMPTS_IN_MEMORY = 200
_PREFIX = "unrecorded message "
_SWITCH = re.compile(r"\s*/record\s+(?:(off)\b|on\s*$)", re.I)


def find_switch(prompts: list[UserPrompt]) -> bool | None:
    """Whether the last `/record` among `prompts` turns recording on. None if there is none."""
    return next((not match[1] for prompt in reversed(prompts) if (match := _SWITCH.match(prompt.text))), None)


class UnrecordedMessages:
    """Maps salted hashes of such a conversation's messages to its session id. They survive a restart and a purge."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._prompts: deque[bytes] = deque(maxlen=MAX_PROMPTS_IN_MEMORY)  # Normalized.

    def add_prompt(self, session: str, client_session: str, prompt: UserPrompt) -> None:
        memory = self._project.memory
        if prompt.reply is None and len(normalized := normalize_text(prompt.text)) >= MIN_QUOTATION_LENGTH:
            self._prompts.append(normalized)
        with memory.file.transaction():
            for key in self._get_keys(client_session, [prompt], [prompt.reply or ""]):
                memory.file.set_option(key, session)

    def find_session(self, client_session: str, prompts: list[UserPrompt], replies: list[str]) -> str | None:
        """`prompts` and `replies` are a request's history."""
        keys = self._get_keys(client_session, prompts, replies)
        return next(filter(None, map(self._project.memory.file.get_option, reversed(keys))), None)

    def is_embedded_in(self, text: str) -> bool:
        """Whether `text` contains an unrecorded prompt and more, as a request for a title or a summary does."""
        normalized = normalize_text(text)
        return any(prompt != normalized and prompt in normalized for prompt in list(self._prompts))

    def _get_keys(self, client_session: str, prompts: list[UserPrompt], replies: Iterable[str]) -> list[str]:
        """A short message, such as "Done.", identifies a conversation only together with its counterpart."""
        values: list[object] = [["session", client_session]] if client_session else []
        values += [[prompt.text, prompt.reply] for prompt in prompts if prompt.reply]
        values += [
            text for text in (*(prompt.text for prompt in prompts), *replies) if len(text) >= MIN_QUOTATION_LENGTH
        ]
        salt = get_salt(self._project.memory.notes)
        return [
            _PREFIX + hashlib.blake2b(json.dumps(each).encode(), digest_size=8, key=salt).hexdigest() for each in values
        ]
