"""Salted hashes of purged text, so that an import from a source that still has the text does not restore it."""

import hashlib
from collections.abc import Iterable
from functools import cached_property
from typing import Protocol

from afterword.memory.store.notes import NoteStore, Scope
from afterword.memory.store.quotations import PURGE_MARKER, normalize_text, split_quotable

_PREFIX = "purged text "


class NoteScopes(Protocol):
    scopes: dict[Scope, NoteStore]


class PurgeLog:
    """Caches the log, so create one instance per import."""

    def __init__(self, repository: NoteScopes, *others: NoteScopes) -> None:
        """The logs of `others` are read, but not written."""
        self._repository, self._others, self._salt = repository, others, get_salt(repository)

    def add(self, texts: Iterable[str], scope: Scope) -> None:
        keys = [(self._get_key(text),) for text in texts if normalize_text(text)]
        with self._repository.scopes[scope].file.transaction() as connection:
            connection.executemany("INSERT OR IGNORE INTO options VALUES (?, '')", keys)

    def blank(self, text: str) -> str:
        """Replaces each purged sentence of `text` with `PURGE_MARKER`. Returns "" if all of it was purged."""
        if not self._keys:
            return text
        if self._get_key(text) in self._keys:
            return ""
        purged = [piece for piece in split_quotable([text, *text.splitlines()]) if self._get_key(piece) in self._keys]
        for piece in purged:
            text = text.replace(piece, PURGE_MARKER)
        return "" if purged and not normalize_text(text.replace(PURGE_MARKER, "")) else text

    def get_entry_count(self) -> int:
        return len(self._keys)

    @cached_property
    def _keys(self) -> set[str]:
        sql = "SELECT name FROM options WHERE name GLOB ?"
        stores = [*self._repository.scopes.values(), *(other.scopes["repository"] for other in self._others)]
        return {key for notes in stores for key in notes.file.fetch_column(sql, f"{_PREFIX}*")}

    def _get_key(self, text: str) -> str:
        return _PREFIX + hashlib.blake2b(normalize_text(text), digest_size=8, key=self._salt).hexdigest()


def get_salt(repository: NoteScopes) -> bytes:
    """Returns the salt from the user-scope memory file, which `memory link` does not replace."""
    return str(repository.scopes["user"].file.get_option("masking")).encode()
