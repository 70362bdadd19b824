"""One work tree's undo database: content-addressed blobs, the manifest of its files, and the turns' records."""

import json
import sqlite3
import time
import zlib
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

from afterword.config import create_private_directory, get_data_directory
from afterword.errors import UserError
from afterword.storage.database import ConnectionOwner, Database
from afterword.workspace.identity import Workspace
from afterword.workspace.undo.model import Change, FileState, TurnRecord

MAX_AGE_DAYS = 14
MAX_STORE_BYTES = 1 << 30

_SCHEMA = (
    "CREATE TABLE blobs (digest TEXT PRIMARY KEY, size INTEGER NOT NULL, data BLOB NOT NULL)",
    "CREATE TABLE manifest (path TEXT PRIMARY KEY, stamp INTEGER, mode INTEGER, digest TEXT) WITHOUT ROWID",
    "CREATE TABLE turns (id TEXT PRIMARY KEY, session TEXT, started_at REAL, is_open INTEGER, record TEXT)",
    # For each open turn, the state at its start of each path that has changed since.
    """CREATE TABLE originals (turn TEXT REFERENCES turns ON DELETE CASCADE, path TEXT, mode INTEGER, digest TEXT,
       PRIMARY KEY (turn, path))""",
    "CREATE TABLE blob_references (turn TEXT REFERENCES turns ON DELETE CASCADE, digest TEXT, UNIQUE (turn, digest))",
    # Incremented by each write to `manifest`, so that a process knows when its cached copy is stale.
    "CREATE TABLE generation AS SELECT 0 AS number",
)


class _InMemoryDatabase(Database):
    def __init__(self) -> None:
        """All threads share one connection, so the caller serializes access."""
        connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA foreign_keys = ON")
        self._local = SimpleNamespace(owner=ConnectionOwner(connection))  # type: ignore[assignment]
        self.apply_migrations([_SCHEMA])


class UndoStore:
    def __init__(self, path: Path | None) -> None:
        """With no `path`, nothing is written to disk."""
        self.database = Database(path, _SCHEMA) if path else _InMemoryDatabase()

    def add_blob(self, digest: str, content: bytes) -> None:
        if not self.has_blob(digest):
            data = zlib.compress(content, 1)
            self.database.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", digest, len(data), data)

    def has_blob(self, digest: str) -> bool:
        return bool(self.database.fetch_value("SELECT 1 FROM blobs WHERE digest = ?", digest))

    def read_blob(self, digest: str) -> bytes | None:
        data = self.database.fetch_value("SELECT data FROM blobs WHERE digest = ?", digest)
        return None if data is None else zlib.decompress(data)

    def get_size(self) -> int:
        return int(self.database.fetch_value("SELECT total(size) FROM blobs"))

    def get_manifest_size(self) -> int:
        """The stored bytes of the files as they are now, without those that only earlier turns need."""
        return int(
            self.database.fetch_value("SELECT total(size) FROM blobs WHERE digest IN (SELECT digest FROM manifest)")
        )

    def get_generation(self) -> int:
        return int(self.database.fetch_value("SELECT number FROM generation"))

    def load_manifest(self) -> tuple[dict[str, int], dict[str, FileState]]:
        """The stamps and the states, by path."""
        rows = self.database.execute("SELECT path, stamp, mode, digest FROM manifest")
        return {row[0]: row[1] for row in rows}, {row[0]: FileState(row[2], row[3]) for row in rows}

    def update_manifest(self, rows: Iterable[tuple[str, int, int, str]], removed_paths: Iterable[str]) -> None:
        connection = self.database.connection
        connection.executemany("INSERT OR REPLACE INTO manifest VALUES (?, ?, ?, ?)", rows)
        connection.executemany("DELETE FROM manifest WHERE path = ?", ([path] for path in removed_paths))
        connection.execute("UPDATE generation SET number = number + 1")

    def has_open_turn(self) -> bool:
        return bool(self.database.fetch_value("SELECT 1 FROM turns WHERE is_open"))

    def add_originals(self, states: dict[str, FileState]) -> None:
        sql = "INSERT OR IGNORE INTO originals SELECT id, ?, ?, ? FROM turns WHERE is_open"
        self.database.connection.executemany(sql, ((path, *state) for path, state in states.items()))

    def load_originals(self, turn_id: str) -> dict[str, FileState]:
        rows = self.database.execute("SELECT path, mode, digest FROM originals WHERE turn = ? ORDER BY path", turn_id)
        return {path: FileState(mode, digest) for path, mode, digest in rows}

    def list_original_digests(self) -> set[str]:
        return set(self.database.fetch_column("SELECT digest FROM originals"))

    def save_turn(self, turn: TurnRecord) -> None:
        states = [state for change in turn.changes for state in (change.before, change.overwritten) if state]
        row = (turn.id, turn.session, turn.started_at, not turn.ended_at, json.dumps(turn, default=vars))
        with self.database.transaction() as connection:
            self.delete_turn(turn.id)
            connection.execute("INSERT INTO turns VALUES (?, ?, ?, ?, ?)", row)
            references = ((turn.id, state.digest) for state in states)
            connection.executemany("INSERT OR IGNORE INTO blob_references VALUES (?, ?)", references)

    def delete_turn(self, turn_id: str) -> None:
        self.database.execute("DELETE FROM turns WHERE id = ?", turn_id)

    def load_turn(self, turn_id: str) -> TurnRecord | None:
        record = self.database.fetch_value("SELECT record FROM turns WHERE id = ?", turn_id)
        return _parse_turn(record) if record else None

    def load_turns(self, session: str, *, is_open: bool) -> list[TurnRecord]:
        sql = "SELECT record FROM turns WHERE session = ? AND is_open = ? AND started_at > ?"
        return list(map(_parse_turn, self.database.fetch_column(sql, session, is_open, get_expiry_time())))

    def enforce_limits(self) -> None:
        """Deletes expired turns, then the oldest turns while the blobs exceed MAX_STORE_BYTES."""
        with self.database.transaction() as connection:
            connection.execute("DELETE FROM turns WHERE started_at <= ?", [get_expiry_time()])
            self._delete_unreferenced_blobs()
            # A turn that has been open for a day belongs to a process that died.
            sql = "SELECT id FROM turns WHERE NOT is_open OR started_at < ? ORDER BY started_at"
            for turn_id in self.database.fetch_column(sql, time.time() - 86_400)[:-1]:
                if self.get_size() <= MAX_STORE_BYTES:
                    break
                self.delete_turn(turn_id)
                self._delete_unreferenced_blobs()

    def _delete_unreferenced_blobs(self) -> None:
        self.database.execute("PRAGMA secure_delete = ON")
        self.database.execute(
            """DELETE FROM blobs WHERE digest IN (SELECT digest FROM blobs EXCEPT SELECT digest FROM manifest
               EXCEPT SELECT digest FROM originals EXCEPT SELECT digest FROM blob_references)"""
        )


def get_store_path(workspace: Workspace) -> Path:
    return get_data_directory() / "undo" / workspace.repository_id / f"{workspace.tree_id}-1.db"


def open_store(workspace: Workspace) -> UndoStore:
    path = get_store_path(workspace)
    create_private_directory(path.parent.parent)
    create_private_directory(path.parent)
    return UndoStore(path)


def delete_copies(repository_id: str = "*") -> None:
    """Deletes the undo copies and records of all work trees of a repository, by default of every repository."""
    for path in (get_data_directory() / "undo").glob(f"{repository_id}/*.db"):
        _clear_store(path)


def delete_expired_copies() -> None:
    """Empties the stores of work trees that had no turn for MAX_AGE_DAYS."""
    for path in (get_data_directory() / "undo").glob("*/*.db"):
        with suppress(OSError, sqlite3.Error, UserError):
            if max(file.stat().st_mtime for file in path.parent.glob(f"{path.name}*")) < get_expiry_time():
                _clear_store(path)


def _clear_store(path: Path) -> None:
    """Empties the file in place, since other processes may have it open."""
    store = UndoStore(path)
    with closing(store.database) as database:
        with database.transaction():
            for table in ("turns", "manifest", "blobs"):
                database.execute(f"DELETE FROM {table}")
            store.update_manifest([], [])
        database.execute("VACUUM")
        if database.fetch_value("PRAGMA wal_checkpoint(TRUNCATE)"):
            raise UserError(f"Another process is reading {path}, so old pages remain. Purge again.")


def get_expiry_time() -> float:
    return time.time() - MAX_AGE_DAYS * 86_400


def _parse_turn(text: str) -> TurnRecord:
    fields = json.loads(text)
    for change in fields["changes"]:
        change |= {name: FileState(*change[name]) for name in ("before", "after", "overwritten") if change[name]}
    return TurnRecord(**fields | {"changes": [Change(**change) for change in fields["changes"]]})
