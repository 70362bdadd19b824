"""Stores what a chat view needs beyond the recorded turns: each turn's details, and unsent drafts.

It sits below `memory`, whose purge clears it. Callers redact the values and check the recording policy.
"""

import json
import sqlite3
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, override

from afterword.storage.database import DerivedDatabase

TRANSCRIPT_FILE_NAME = "transcripts-1.db"
MAX_SESSION_BYTES, MAX_TOTAL_BYTES = 20 << 20, 200 << 20
DRAFTS = "drafts"  # The name of an entry that has no other copy, so neither a size limit nor a purge deletes it.
# Identifiers, which must stay distinct, and image data.
_OPAQUE_FIELDS = ("toolCallId", "messageId", "base64")

_SCHEMA = (
    # `repositories` has the id of each repository whose memory `body` may quote, separated by spaces.
    """CREATE TABLE entries (id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT, name TEXT, repositories TEXT,
       size INTEGER, body TEXT, UNIQUE (session, name))""",
    "CREATE INDEX entry_sizes ON entries (id, session, size)",
    "CREATE TABLE purges (repository TEXT PRIMARY KEY, purged_at REAL)",
)
_DELETE_OLDEST = """DELETE FROM entries WHERE id <= (SELECT max(id) FROM (
    SELECT id, sum(size) OVER (ORDER BY id DESC) AS total FROM entries WHERE {condition}) WHERE total > ?1)
    AND {condition} AND name != ?2"""


class TranscriptStore(DerivedDatabase):
    def __init__(self, data_directory: Path) -> None:
        super().__init__(data_directory / TRANSCRIPT_FILE_NAME, _SCHEMA)

    def save_entry(self, session: str, name: str, value: Any, repositories: Sequence[str], created_at: float) -> bool:
        """Returns False, and stores nothing, if `value` is too large or predates a purge of one of `repositories`."""
        body, repository_ids = _encode_value(value), " ".join(repositories)
        with self.transaction():
            self.delete_entry(session, name)
            sql = "SELECT 1 FROM purges WHERE instr(?, repository) AND purged_at >= ?"
            if len(body) > MAX_SESSION_BYTES or self.execute(sql, repository_ids, created_at):
                return False
            self.execute(
                "INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?)", session, name, repository_ids, len(body), body
            )
            self.execute(_DELETE_OLDEST.format(condition="session = ?3"), MAX_SESSION_BYTES, DRAFTS, session)
            self.execute(_DELETE_OLDEST.format(condition="true"), MAX_TOTAL_BYTES, DRAFTS)
        return True

    def delete_entry(self, session: str, name: str) -> None:
        self.execute("DELETE FROM entries WHERE session = ? AND name = ?", session, name)

    def delete_session(self, session: str) -> None:
        self.execute("DELETE FROM entries WHERE session = ?", session)

    def load_entries(self, session: str) -> dict[str, Any]:
        """Returns the values of `session` by name."""
        rows = self.execute("SELECT name, body FROM entries WHERE session = ?", session)
        return {name: json.loads(body) for name, body in rows}

    def link_repository(self, old_id: str, new_id: str) -> None:
        """Makes a purge in the memory `new_id` also delete the entries of `old_id`."""
        sql = "UPDATE entries SET repositories = repositories || ' ' || ? WHERE instr(repositories, ?)"
        self.execute(sql, new_id, old_id)

    def purge_repository(self, repository_id: str) -> None:
        """Deletes whole entries, because a shortened title or a diff may hold purged text that no search matches."""
        with self.transaction():
            self.execute("DELETE FROM entries WHERE instr(repositories, ?) AND name != ?", repository_id, DRAFTS)
            self.execute("INSERT OR REPLACE INTO purges VALUES (?, ?)", repository_id, time.time())

    def rewrite_drafts(self, repository_id: str, rewrite: Callable[[str], str]) -> None:
        """Applies `rewrite` to the text of the drafts of `repository_id`, or of all drafts if that is empty."""
        with self.transaction():
            sql = "SELECT id, body FROM entries WHERE instr(repositories, ?) AND name = ?"
            for entry_id, old_body in self.execute(sql, repository_id, DRAFTS):
                body = _encode_value(map_text(json.loads(old_body), rewrite))
                self.execute("UPDATE entries SET size = ?, body = ? WHERE id = ?", len(body), body, entry_id)

    @override
    def _connect(self) -> sqlite3.Connection:
        connection = super()._connect()
        connection.execute("PRAGMA secure_delete = ON")
        return connection


def map_text(value: Any, rewrite: Callable[[str], str]) -> Any:
    """Applies `rewrite` to each string in the JSON `value`, except those of `_OPAQUE_FIELDS`."""
    if isinstance(value, dict):
        return {name: each if name in _OPAQUE_FIELDS else map_text(each, rewrite) for name, each in value.items()}
    if isinstance(value, list):
        return [map_text(each, rewrite) for each in value]
    return rewrite(value) if isinstance(value, str) else value


def _encode_value(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))
