"""A log, shared between processes, of which actor writes which path in a work tree. Stores no file content."""

import math
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from afterword.storage.database import Database
from afterword.storage.file_names import ACTIVITY_FILE_NAME
from afterword.workspace.identity import Workspace
from afterword.workspace.undo.store import get_expiry_time

if TYPE_CHECKING:
    from filelock import BaseFileLock

EDITOR = "editor"
MAX_SAVE_DELAY_SECONDS = 10  # Between an editor's write and its notification.

# "edit" and "command" are writes. "running" (a turn that runs commands) and "unsaved" last until they are cleared.
# "ran" is an interval in which commands ran whose writes are unknown: a terminal agent's, or a killed process's.
Kind = Literal["edit", "command", "ran", "running", "unsaved"]


class Event(NamedTuple):
    path: str
    actor: str  # EDITOR, or a turn's id.
    kind: Kind
    started_at: float
    ended_at: float = math.inf  # A write happened at some time in this interval.


class ActivityLog:
    def __init__(self, workspace: Workspace) -> None:
        self._root = workspace.root
        self._directory, self._owner = workspace.index_directory, os.urandom(8).hex()
        self._owner_lock: BaseFileLock | None = None  # Held until exit, so that other processes can detect the exit.
        self._database = Database(
            self._directory / ACTIVITY_FILE_NAME,
            [
                "CREATE TABLE events (path TEXT, actor TEXT, kind TEXT, started_at REAL, ended_at REAL, owner TEXT)",
                "CREATE INDEX events_by_time ON events (kind, ended_at)",
            ],
        )

    def add_events(self, events: Iterable[Event]) -> None:
        with self._database.transaction() as connection:
            connection.execute(
                "DELETE FROM events WHERE kind IN ('edit', 'command', 'ran') AND ended_at < ?", [get_expiry_time()]
            )
            connection.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", ((*e, self._owner) for e in events))

    def add_edits(self, actor: str, paths: Iterable[str]) -> None:
        now = time.time()
        self.add_events(Event(path, actor, "edit", now, now) for path in paths)

    def add_editor_write(self, path: str) -> None:
        """The event starts at the file's change time, since a turn may end before the editor's notification arrives."""
        now = time.time()
        changed_at = min(max(read_change_time(self._root / path, now), now - MAX_SAVE_DELAY_SECONDS), now)
        self.add_events([Event(path, EDITOR, "edit", changed_at, now)])

    def set_unsaved(self, path: str, is_unsaved: bool) -> None:
        self._database.execute(
            "DELETE FROM events WHERE kind = 'unsaved' AND path = ? AND owner = ?", path, self._owner
        )
        if is_unsaved:
            self._add_current(Event(path, EDITOR, "unsaved", time.time()))

    def set_running(self, actor: str, started_at: float) -> None:
        self._add_current(Event("", actor, "running", started_at))

    def clear_running(self, actor: str) -> None:
        self._database.execute("DELETE FROM events WHERE kind = 'running' AND actor = ?", actor)

    def rename_actor(self, old_actor: str, new_actor: str) -> None:
        self._database.execute("UPDATE events SET actor = ? WHERE actor = ?", new_actor, old_actor)

    def list_writes(self, started_at: float, ended_at: float) -> list[Event]:
        """The writes that may have happened between `started_at` and `ended_at`."""
        return self._select_events(
            "kind IN ('edit', 'command') AND ended_at >= ? AND started_at <= ?", started_at, ended_at
        )

    def list_commands(self, started_at: float, ended_at: float) -> list[Event]:
        """The commands that may have run between `started_at` and `ended_at`, and whose writes are not logged."""
        self.close_orphaned_events()
        return self._select_events(
            "kind IN ('running', 'ran') AND ended_at > ? AND started_at < ?", started_at, ended_at
        )

    def list_unsaved(self) -> list[Event]:
        self.close_orphaned_events()
        return self._select_events("kind = 'unsaved'")

    def close_orphaned_events(self) -> None:
        """Ends the events of processes that have exited. The time of the exit is unknown, so commands end now."""
        sql = "SELECT DISTINCT owner FROM events WHERE kind IN ('running', 'unsaved')"
        if not (owners := self._database.fetch_column(sql)):
            return
        from filelock import FileLock, Timeout

        with self._database.transaction() as connection:
            for file in {*self._directory.glob("activity-*.lock"), *map(self._get_lock_path, owners)}:
                with suppress(Timeout):
                    with FileLock(file, timeout=0):
                        owner = file.stem.removeprefix("activity-")
                        connection.execute("DELETE FROM events WHERE kind = 'unsaved' AND owner = ?", [owner])
                        sql = "UPDATE events SET kind = 'ran', ended_at = ? WHERE kind = 'running' AND owner = ?"
                        connection.execute(sql, [time.time(), owner])
                    file.unlink(missing_ok=True)

    def _select_events(self, condition: str, *parameters: object) -> list[Event]:
        sql = f"SELECT {', '.join(Event._fields)} FROM events WHERE {condition}"
        return [Event(*row) for row in self._database.execute(sql, *parameters)]

    def _get_lock_path(self, owner: str) -> Path:
        return self._directory / f"activity-{owner}.lock"

    def _add_current(self, event: Event) -> None:
        from filelock import FileLock

        with self._database.transaction():
            if not self._owner_lock:
                self._owner_lock = FileLock(self._get_lock_path(self._owner), mode=0o600, thread_local=False)
                self._owner_lock.acquire()
            self.add_events([event])


def read_change_time(file: Path, default: float) -> float:
    try:
        status = os.lstat(file)
    except OSError:
        return default
    return max(status.st_mtime, status.st_ctime) if os.name == "nt" else status.st_ctime
