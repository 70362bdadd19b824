"""The database of conversation state, by session id. It sits below `memory`, whose purge clears it.

A short-lived process needs only `sqlite3` and a session id to read it: one file serves all repositories, and each row
names its work tree.
"""

import sqlite3
import time
from pathlib import Path
from typing import override

from afterword.storage.database import DerivedDatabase
from afterword.storage.file_names import SESSION_FILE_NAME

BUSY_TIMEOUT_MS = 2000  # A tool call waits for its transaction, and none takes more than a few milliseconds.
MAX_AGE_DAYS = 30

_SCHEMA = (
    # `state` is a `SessionState` as JSON.
    """CREATE TABLE sessions (id TEXT, root BLOB, repository TEXT, updated_at REAL, state TEXT,
       PRIMARY KEY (id, root))""",
    "CREATE INDEX sessions_by_time ON sessions (updated_at)",
    # Neither of these tables holds conversation text: `record` points to the prompt's row in the memory file.
    # `process` is the id of the process that will end the turn, or 0 if any may.
    """CREATE TABLE open_turns (id TEXT PRIMARY KEY, session TEXT, root BLOB, interface TEXT, started_at REAL,
       process INTEGER, is_recorded INTEGER, record TEXT)""",
    "CREATE INDEX open_turns_by_session ON open_turns (session)",
    """CREATE TABLE tool_calls (turn TEXT REFERENCES open_turns ON DELETE CASCADE, id TEXT, calls TEXT, opened TEXT,
       UNIQUE (turn, id))""",
    # The files that may have decisions. They are current while a `watch_lists` row has the memory file's version.
    "CREATE TABLE watch_lists (root BLOB PRIMARY KEY, memory_file BLOB, memory_version INTEGER)",
    "CREATE TABLE watched_paths (root BLOB, path TEXT, digest TEXT, PRIMARY KEY (root, path)) WITHOUT ROWID",
)


class SessionStore(DerivedDatabase):
    def __init__(self, data_directory: Path) -> None:
        super().__init__(data_directory / SESSION_FILE_NAME, _SCHEMA)

    def delete_expired(self) -> None:
        expiry_time = time.time() - MAX_AGE_DAYS * 86_400
        self.execute("PRAGMA secure_delete = ON")
        self.execute("DELETE FROM sessions WHERE updated_at < ?", expiry_time)
        self.execute("DELETE FROM open_turns WHERE started_at < ?", expiry_time)

    def purge_repository(self, repository_id: str) -> None:
        """Drops the focus, whose terms come from prompts, and the injected keys, since agents' logs are purged too."""
        fields = "'$.focus', '$.injected_keys', '$.has_opened', '$.delivery_marks'"
        self.execute(f"UPDATE sessions SET state = json_remove(state, {fields}) WHERE repository = ?", repository_id)

    @override
    def _connect(self) -> sqlite3.Connection:
        connection = super()._connect()
        connection.execute(f"PRAGMA busy_timeout = {BUSY_TIMEOUT_MS}")
        return connection
