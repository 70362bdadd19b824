"""The block that each prompt received. Clients resend earlier messages without it, so it is inserted again."""

import hashlib
import json
import os
import sqlite3
import time
from contextlib import suppress
from dataclasses import asdict, dataclass

from afterword.errors import UserError
from afterword.project import Project
from afterword.recall.model import Entry, RecallResult
from afterword.session.model import OpenTurn
from afterword.text.redaction import redact
from afterword_acp.http.dialects import UserPrompt
from afterword_acp.jsonrpc import Message

MAX_AGE_DAYS = 30
MAX_IN_MEMORY_ENTRIES = 6000  # Three per turn.
# A purge deletes all state whose name starts with "trace", since it may quote what is purged.
_KEY_PREFIX = "trace injection "


@dataclass(frozen=True)
class Injection:
    """Stored as JSON under these field names."""

    id: str  # The turn's id.
    session: str
    block: str
    given: list[tuple[str, str]]  # The ref and the text of each injected item.
    earlier: list[str]  # The injection id of each earlier prompt. Empty for a prompt that had none.

    @staticmethod
    def create(session_id: str, turn: OpenTurn, earlier: list[Injection | None]) -> Injection:
        items = [(entry.ref, redact(entry.version or entry.text)) for entry in turn.recall.entries]
        return Injection(turn.id, session_id, turn.recall.block, items, [each.id if each else "" for each in earlier])

    @property
    def recall(self) -> RecallResult:
        """Enough of the recall result to rebuild the conversation's injected keys and spent budget."""
        return RecallResult([Entry(ref, "memory", text, "", "") for ref, text in self.given], self.block)


def hash_histories(seed: str, prompts: list[UserPrompt]) -> list[str]:
    """For each prompt, a hash of the conversation up to and including it."""
    hashes = []
    for prompt in prompts:
        hashes.append(_hash_parts(seed, prompt.text))
        seed = _hash_parts(hashes[-1], prompt.reply)
    return hashes


class InjectionCache:
    """Stored in the catalog, to survive a restart. Unrecorded entries and failed writes stay in process memory."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._in_memory: dict[str, Message] = {}
        self._purge_sentinel = ""  # The key of an empty stored entry, which disappears in a purge.

    def find_injections(self, prompts: list[UserPrompt], history_hashes: list[str]) -> list[Injection | None]:
        """Each prompt's injection. The newest known one lists the earlier ones, since histories may share a prefix.

        Its reply distinguishes equal histories. If the client has altered the reply, the last stored one is used.
        """
        if self._purge_sentinel and not self._read_entry(self._purge_sentinel):
            self._in_memory, self._purge_sentinel = {}, ""
        for index in reversed(range(len(prompts))):
            pointer = self._read_entry(_hash_parts(history_hashes[index], prompts[index].reply)) or self._read_entry(
                history_hashes[index]
            )
            if pointer and (last := self._load_injection(pointer["id"])):
                return [*map(self._load_injection, last.earlier), last, *[None] * (len(prompts) - index - 1)]
        return [None] * len(prompts)

    def has_reply(self, history_hash: str, reply: str) -> bool:
        return bool(self._read_entry(_hash_parts(history_hash, reply)))

    def store_injection(self, history_hash: str, injection: Injection) -> None:
        self._write_entries(
            injection.session, {injection.id: {"injection": asdict(injection)}, history_hash: {"id": injection.id}}
        )

    def store_reply(self, history_hash: str, reply: str, injection: Injection) -> None:
        self._write_entries(injection.session, {_hash_parts(history_hash, reply): {"id": injection.id}})

    def delete_expired(self) -> None:
        statement = "DELETE FROM state WHERE instr(name, ?) = 1 AND json_extract(json, '$.at') < ?"
        self._project.memory.catalog.execute(statement, _KEY_PREFIX, time.time() - MAX_AGE_DAYS * 86400)

    def _load_injection(self, id: str) -> Injection | None:
        return Injection(**stored["injection"]) if (stored := self._read_entry(id)) else None

    def _read_entry(self, key: str) -> Message:
        with suppress(UserError, sqlite3.Error):  # Recall reports the damage, and can still return code.
            return self._in_memory.get(key) or self._project.memory.catalog.get_state(_KEY_PREFIX + key) or {}
        return {}

    def _write_entries(self, session: str, values: dict[str, Message]) -> None:
        for old in list(self._in_memory)[:-MAX_IN_MEMORY_ENTRIES]:
            self._in_memory.pop(old, None)
        self._in_memory |= values
        if self._project.memory.recording.is_enabled(session):
            for key, value in values.items():
                self._project.memory.catalog.set_state(_KEY_PREFIX + key, value | {"at": time.time()})
                self._in_memory.pop(key, None)
        elif not self._purge_sentinel:
            self._project.memory.catalog.set_state(_KEY_PREFIX + (sentinel := os.urandom(8).hex()), {"at": time.time()})
            self._purge_sentinel = sentinel


def _hash_parts(*parts: str | None) -> str:
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=16).hexdigest()
