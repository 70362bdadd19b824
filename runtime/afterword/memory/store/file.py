"""The memory file, which stores user data and is migrated, never rebuilt. Each repository and the user have one."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from afterword.config import get_data_directory
from afterword.errors import UserError
from afterword.storage.database import Database, is_corrupt, is_truncated

MEMORY_FILE_NAME = "memory.db"
_INITIALIZED_MARKER = "initialized"  # Distinguishes a truncated memory file from one that is being created.

# Format N is the result of the first N entries. Append new entries; never change a released one.
MIGRATIONS: list[list[str]] = [
    [
        """CREATE TABLE conversations (
            session TEXT PRIMARY KEY, folder TEXT NOT NULL, agent TEXT NOT NULL, title TEXT NOT NULL)""",
        """CREATE TABLE turns (
            id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT NOT NULL REFERENCES conversations, episode TEXT NOT NULL,
            at REAL NOT NULL, branch TEXT NOT NULL, asked TEXT NOT NULL, answered TEXT NOT NULL,
            outcome TEXT NOT NULL, anchors TEXT NOT NULL, forgotten INTEGER NOT NULL DEFAULT 0,
            changed TEXT NOT NULL DEFAULT '[]', noted INTEGER NOT NULL DEFAULT 0)""",
        "CREATE INDEX turns_of_session ON turns (session)",
        "CREATE INDEX turns_of_episode ON turns (episode)",
        """CREATE TABLE revisions (
            id TEXT NOT NULL UNIQUE, note TEXT NOT NULL, parents TEXT NOT NULL, restores TEXT NOT NULL,
            at REAL NOT NULL, state TEXT NOT NULL, body TEXT)""",
        "CREATE INDEX revisions_of_note ON revisions (note)",
        # The nonce lets a reader detect that the log was replaced by a restored copy.
        "CREATE TABLE changes (sequence INTEGER PRIMARY KEY, ref TEXT NOT NULL, nonce INTEGER NOT NULL)",
        "CREATE INDEX changes_of_ref ON changes (ref)",
        "CREATE TABLE options (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        "INSERT INTO options VALUES ('masking', lower(hex(randomblob(16))))",
        # The server version and local revision count of each note at its last sync.
        "CREATE TABLE team_notes (note TEXT PRIMARY KEY, version TEXT NOT NULL, revisions INTEGER NOT NULL)",
    ],
    [
        # Evidence for a memory's standing. Earlier turns and notes have none, and so stay in force.
        "ALTER TABLE turns ADD COLUMN edits TEXT NOT NULL DEFAULT '[]'",
        # Not in a note's body, which is shared with teams that may run an older release.
        "CREATE TABLE note_branches (note TEXT PRIMARY KEY, branch TEXT NOT NULL)",
        """CREATE TRIGGER purge_note_branch AFTER INSERT ON revisions WHEN new.state = 'purged'
           BEGIN DELETE FROM note_branches WHERE note = new.note; END""",
    ],
]


def list_memory_directories() -> list[Path]:
    """Returns each directory that contains a memory file."""
    return sorted(file.parent for file in (get_data_directory() / "memory").glob(f"*/{MEMORY_FILE_NAME}"))


class MemoryFile(Database):
    def __init__(self, directory: Path) -> None:
        path, marker = directory / MEMORY_FILE_NAME, directory / _INITIALIZED_MARKER
        if not path.exists():
            marker.unlink(missing_ok=True)
        # Release 0.1.0 wrote no marker, but created its catalog after the memory file.
        elif is_truncated(path) and (marker.exists() or any(directory.glob("catalog-*.db"))):
            raise _create_damage_error(path, "it has been emptied")
        super().__init__(path, durable=True)
        try:
            if self.fetch_value("PRAGMA user_version") != len(MIGRATIONS):
                self._migrate()
        except sqlite3.DatabaseError as error:
            if is_corrupt(error):
                raise _create_damage_error(path, str(error)) from error
            raise
        if not marker.exists():
            marker.touch(0o600)

    def get_option(self, name: str) -> str | None:
        value: str | None = self.fetch_value("SELECT value FROM options WHERE name = ?", name)
        return value

    def set_option(self, name: str, value: str) -> None:
        self.execute("INSERT OR REPLACE INTO options VALUES (?, ?)", name, value)

    def log_change(self, ref: str) -> None:
        """Appends `ref` to the change log that catalogs follow. Call it in the transaction that changes `ref`."""
        self.execute("INSERT INTO changes VALUES (NULL, ?, random())", ref)

    def get_changes_after(self, sequence: int, limit: int) -> list[tuple[int, str]]:
        """Returns (latest sequence number, ref) for up to `limit` refs that changed after `sequence`."""
        latest = "sequence = (SELECT max(sequence) FROM changes WHERE ref = c.ref)"
        sql = f"SELECT sequence, ref FROM changes c WHERE sequence > ? AND {latest} ORDER BY 1 LIMIT ?"
        return self.execute(sql, sequence, limit)

    def get_nonce(self, sequence: int) -> int | None:
        nonce: int | None = self.fetch_value("SELECT nonce FROM changes WHERE sequence = ?", sequence)
        return nonce

    def list_backups(self) -> list[Path]:
        return sorted(self.path.parent.glob("memory-format-*.backup*"))

    def _migrate(self) -> None:
        with self.transaction():
            version = self.fetch_value("PRAGMA user_version")
            if version > len(MIGRATIONS):
                raise UserError(
                    f"{self.path} has format {version}, and this Afterword reads up to {len(MIGRATIONS)}. "
                    "Upgrade Afterword. The file has not been changed."
                )
            if 0 < version < len(MIGRATIONS):
                self._create_backup(version)
            self.apply_migrations(MIGRATIONS)

    def _create_backup(self, version: int) -> None:
        """Copies the file through a second connection, while the first holds the write lock."""
        backup = self.path.with_name(f"memory-format-{version}.backup")
        partial = backup.with_suffix(".backup-partial")
        partial.unlink(missing_ok=True)
        partial.touch(0o600)
        with closing(sqlite3.connect(self.path)) as source, closing(sqlite3.connect(partial)) as copy:
            source.backup(copy)
        os.replace(partial, backup)


def _create_damage_error(path: Path, reason: str) -> UserError:
    return UserError(
        f"The memory file {path} is damaged ({reason}). It has been left as it is. Restore it from a backup, "
        "try `sqlite3 FILE .recover`, or move it away to start an empty one, with recording on."
    )


def open_memory_files() -> tuple[list[MemoryFile], list[str]]:
    """Returns the memory files that can be opened, and an error message for each of the others."""
    files, errors = [], []
    for directory in list_memory_directories():
        try:
            files.append(MemoryFile(directory))
        except UserError as error:
            errors.append(str(error))
    return files, errors
