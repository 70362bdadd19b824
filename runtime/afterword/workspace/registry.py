"""`repositories.db`: maps directories to repository IDs, and recognizes a moved or replaced directory."""

import hashlib
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from afterword.config import get_data_directory
from afterword.errors import UserError
from afterword.storage.database import Database, is_corrupt, is_truncated
from afterword.workspace.fingerprint import get_directory_id, has_same_files, is_unique, sample_files
from afterword.workspace.git import read_shallow_commits, run_git

_MAX_NEARBY_DIRECTORIES = 2000

# Format N is the result of the first N entries. Release 0.1.0 created the table and left `user_version` at 0.
_MIGRATIONS = [
    [
        """CREATE TABLE IF NOT EXISTS places (
            id INTEGER PRIMARY KEY, place BLOB NOT NULL, repository TEXT NOT NULL,
            current INTEGER NOT NULL DEFAULT 1, born INTEGER NOT NULL DEFAULT 0, first_commit TEXT,
            seen INTEGER NOT NULL DEFAULT (strftime('%s')))""",
        "ALTER TABLE places ADD COLUMN directory_id TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE places ADD COLUMN git_id TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE places ADD COLUMN files TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE places ADD COLUMN origin TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE places ADD COLUMN config_mtime INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE places ADD COLUMN predecessor INTEGER",
    ]
]


class Registration(NamedTuple):
    """One row of `places`: a directory as it was last observed at one path."""

    id: int
    encoded_path: bytes
    repository_id: str
    is_current: bool  # False once another directory has taken its path.
    born: int  # The mtime of git's `description`: 1 if there is no such file, and 0 without git.
    first_commit: str | None
    created_at: int
    directory_id: str  # Empty in a row that only release 0.1.0 has seen.
    git_id: str
    files: str
    origin: str
    config_mtime: int
    predecessor: int | None  # The row of an earlier clone at this path, whose memory this one took over.

    @property
    def path(self) -> Path:
        return Path(os.fsdecode(self.encoded_path))

    def is_vacated(self) -> bool:
        return not self.is_current or not os.path.exists(self.encoded_path)


def get_registered_path(root: Path, common_dir: Path | None) -> Path:
    """The path in a work tree's row. All work trees of a repository have the same, and `git init` keeps it."""
    if common_dir is None:
        return root
    return common_dir.parent if common_dir.name == ".git" else common_dir


class Observation:
    """A directory as it is now, to be compared with rows. The properties that start git are evaluated on demand."""

    def __init__(self, root: Path, common_dir: Path | None) -> None:
        self.root, self.common_dir, self.path = root, common_dir, get_registered_path(root, common_dir)
        self.encoded_path = os.fsencode(self.path)
        self.directory_id, self.files = get_directory_id(self.path), sample_files(self.path)
        self.git_id = get_directory_id(common_dir) if common_dir else ""
        self.born = (_read_mtime(common_dir / "description") or 1) if common_dir else 0
        self.config_mtime = _read_mtime(common_dir / "config") if common_dir else 0

    @cached_property
    def first_commit(self) -> str:
        return (run_git(self.root, "rev-list", "--first-parent", "--max-parents=0", "HEAD", "--") or "").strip()

    @cached_property
    def origin(self) -> str:
        """A hash of the remote's host and path, since a URL can contain a password."""
        url = (run_git(self.root, "config", "remote.origin.url") or "").strip()
        location = re.sub(r"^(?:\w+://)?(?:[^/]*@)?|(?:\.git)?/*$", "", url).replace(":", "/")
        return location and hashlib.sha256(os.fsencode(location)).hexdigest()[:16]

    def is_identical_to(self, row: Registration) -> bool:
        """Whether `row` describes this same directory, at this path or before a move."""
        is_at_path = row.is_current and row.encoded_path == self.encoded_path
        if self.common_dir and row.born:
            if row.git_id == self.git_id and is_unique(self.git_id):
                return True
            # Git writes `description` once, and its mtime survives a move to another file system.
            if row.born != self.born or not (is_at_path or row.is_vacated()):
                return False
            if self.born > 1:
                return is_at_path or not row.first_commit or self._has_commit(row.first_commit)
            is_possible = row.git_id in ("", self.git_id)
            return is_possible and (self._has_commit(row.first_commit) if row.first_commit else is_at_path)
        if not self._is_same_directory(row, is_at_path):
            return False
        # It has become a repository: by `git init`, or by cloning another project into it after it was emptied.
        has_content = row.files or not row.directory_id
        return (
            not (self.common_dir and has_content)
            or self._has_files_of(row)
            or self._has_history_starting_after(row.created_at)
        )

    def is_replacement_for(self, row: Registration) -> bool:
        """Whether this is the same project as `row`, which had this path: restored, remounted or cloned again."""
        if not self.common_dir:
            return not row.directory_id or self._has_files_of(row)
        if row.origin and self.origin and row.origin != self.origin:
            return False
        if self._has_files_of(row) or (row.first_commit and self._has_commit(row.first_commit)):
            return True
        if not row.born and not row.directory_id:
            return self._has_history_starting_after(row.created_at)
        lacks_history = not self.first_commit or bool(read_shallow_commits(self.common_dir))
        return lacks_history and row.origin == self.origin != ""

    def _is_same_directory(self, row: Registration, is_at_path: bool) -> bool:
        if row.directory_id != self.directory_id:
            return False
        return is_unique(row.directory_id) or self._has_files_of(row) or (is_at_path and not row.files)

    def _has_files_of(self, row: Registration) -> bool:
        return has_same_files(row.files, self.files)

    def _has_commit(self, commit: str) -> bool:
        return run_git(self.root, "cat-file", "-e", commit) is not None

    def _has_history_starting_after(self, timestamp: int) -> bool:
        if not self.first_commit:
            return not self.origin
        return int(run_git(self.root, "log", "-1", "--format=%ct", self.first_commit, "--") or 0) >= timestamp


class Registry(Database):
    def get_rows(self, condition: str = "1", *parameters: object) -> list[Registration]:
        """Newest first."""
        rows = self.execute(f"SELECT * FROM places WHERE {condition} ORDER BY id DESC", *parameters)
        return [Registration(*row) for row in rows]

    def get_current_row(self, path: Path) -> Registration | None:
        return next(iter(self.get_rows("place = ? AND current", os.fsencode(path))), None)

    def set_repository_id(self, path: Path, repository_id: str) -> None:
        sql = "UPDATE places SET repository = ?, predecessor = NULL WHERE place = ? AND current"
        self.execute(sql, repository_id, os.fsencode(path))

    def resolve_repository_id(self, observed: Observation) -> str:
        """The ID of the observed directory's memory. Registers the directory if it is new, moved or replaced."""
        row = self.get_current_row(observed.path)
        if not row or not observed.is_identical_to(row):
            with self.transaction():
                row = self._register(observed)
                self._update_evidence(row, observed)
        else:
            self._update_evidence(row, observed)
        return row.repository_id

    def _register(self, observed: Observation) -> Registration:
        existing_row = self.get_current_row(observed.path)
        if existing_row and observed.is_identical_to(existing_row):  # Another process has just registered it.
            return existing_row
        repository_id, predecessor = _create_repository_id(), None
        if moved := next(filter(observed.is_identical_to, self.get_rows()), None):
            repository_id = moved.repository_id
            self._reclaim_memory(moved, observed)
        elif existing_row and observed.is_replacement_for(existing_row) and not _has_moved_nearby(existing_row):
            repository_id, predecessor = existing_row.repository_id, existing_row.id
        self.execute("UPDATE places SET current = 0 WHERE place = ?", observed.encoded_path)
        # A bind mount shows one directory at two paths, and each then has a row.
        if moved and (
            moved.encoded_path == observed.encoded_path or get_directory_id(moved.path) != observed.directory_id
        ):
            sql = "UPDATE places SET place = ?, current = 1 WHERE id = ? RETURNING *"
            return Registration(*self.execute(sql, observed.encoded_path, moved.id)[0])
        sql = "INSERT INTO places (place, repository, predecessor) VALUES (?, ?, ?) RETURNING *"
        return Registration(*self.execute(sql, observed.encoded_path, repository_id, predecessor)[0])

    def _reclaim_memory(self, moved: Registration, observed: Observation) -> None:
        """Gives a new ID to a clone that inherited the memory of `moved`, unless both have the same remote."""
        for successor in self.get_rows("predecessor = ? AND repository = ? AND current", moved.id, moved.repository_id):
            if successor.origin != (observed.origin if observed.common_dir else ""):
                self.execute("UPDATE places SET repository = ? WHERE id = ?", _create_repository_id(), successor.id)

    def _update_evidence(self, row: Registration, observed: Observation) -> None:
        """Updates `row` from `observed`. Keeps the git columns if git is unavailable, which may be temporary."""
        values: dict[str, object] = {"directory_id": observed.directory_id, "files": observed.files}
        if observed.common_dir:
            values |= {"git_id": observed.git_id, "born": observed.born, "config_mtime": observed.config_mtime}
            if row.config_mtime != observed.config_mtime:
                values["origin"] = observed.origin
            if not row.first_commit or "origin" in values:
                values["first_commit"] = observed.first_commit or row.first_commit
        if any(getattr(row, column) != value for column, value in values.items()):
            assignments = ", ".join(f"{column} = ?" for column in values)
            self.execute(f"UPDATE places SET {assignments} WHERE id = ?", *values.values(), row.id)


def get_registry_path() -> Path:
    return get_data_directory() / "repositories.db"


@contextmanager
def open_registry() -> Iterator[Registry]:
    path, memory_directory = get_registry_path(), get_data_directory() / "memory"
    remedy = (
        " It only maps directories to memory IDs. Move it away, then run `afterword memory link ID` in each"
        f" repository, where ID is the name of its directory in {memory_directory}."
    )
    if memory_directory.exists() and is_truncated(path):
        raise UserError(f"Cannot use {path}: the file has been emptied.{remedy}")
    try:
        with closing(Registry(path, durable=True)) as registry:
            registry.apply_migrations(_MIGRATIONS)
            yield registry
    except sqlite3.Error as error:
        raise UserError(f"Cannot use {path}: {error}.{remedy * is_corrupt(error)}") from error


def _has_moved_nearby(row: Registration) -> bool:
    """Whether the directory of `row` still exists beside its old path, or one level below that."""
    nearby = (path for pattern in ("*/", "*/*/") for path in row.path.parent.glob(pattern) if path != row.path)
    for directory in islice(nearby, _MAX_NEARBY_DIRECTORIES):
        if is_unique(row.directory_id):
            if get_directory_id(directory) == row.directory_id:
                return True
        elif _read_mtime(directory / ".git/description") == row.born > 1:
            return True
    return False


def _read_mtime(file: Path) -> int:
    with suppress(OSError):
        return file.stat().st_mtime_ns
    return 0


def _create_repository_id() -> str:
    return os.urandom(8).hex()
