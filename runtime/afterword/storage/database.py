"""Shared SQLite set-up: owner-only files in WAL mode, for concurrent threads and processes."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

BUSY_TIMEOUT_SECONDS = 30
MAX_WAL_BYTES = 4 << 20
CACHE_KB = 600  # Per connection. Small, because the OS page cache is shared between connections.
_MIN_PAGE_SIZE = 512

_durable_files: set[Path] = set()


class ConnectionOwner:
    """Closes a connection when its thread ends or its `Database` is released, on whichever thread that happens.

    A connection is in a reference cycle with its statement cache, so its descriptors would otherwise stay open until
    the next full garbage collection.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def __del__(self) -> None:
        self.connection.close()


class Database:
    """Opens one connection per thread, so that readers never wait for a writer."""

    page_size = 4096  # Of a new file.

    def __init__(self, path: Path, schema: Sequence[str] = (), *, durable: bool = False) -> None:
        """Set `durable` for user data that cannot be rebuilt: each commit is then synced to disk.

        `schema` is created if the file is new. It is never migrated, so the file name must contain its version.
        """
        self.path = path
        self._durable = durable
        self._local = threading.local()
        # SQLite copies this file's mode to the WAL and shared-memory files. An existing file is not opened, because
        # closing any descriptor of it would release this process's POSIX locks on it.
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        if schema:
            self.apply_migrations([schema])

    @property
    def connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "owner"):
            self._local.owner = ConnectionOwner(self._connect())
        connection: sqlite3.Connection = self._local.owner.connection
        return connection

    def execute(self, sql: str, *parameters: Any) -> list[Any]:
        return self.connection.execute(sql, parameters).fetchall()

    def fetch_column(self, sql: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self.execute(sql, *parameters)]

    def fetch_value(self, sql: str, *parameters: Any) -> Any:
        """The first column of the first row, or None."""
        return next(iter(self.fetch_column(sql, *parameters)), None)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Acquires the write lock immediately, so that reads stay valid until the commit. Reentrant."""
        connection = self.connection
        if connection.in_transaction:
            yield connection
            return
        connection.execute("BEGIN IMMEDIATE")
        with connection:
            yield connection

    def apply_migrations(self, migrations: Sequence[Sequence[str]]) -> None:
        """Runs the `migrations` after the first `user_version` of them, in one transaction."""
        if self.fetch_value("PRAGMA user_version") < len(migrations):
            with self.transaction():
                for version in range(self.fetch_value("PRAGMA user_version"), len(migrations)):
                    for statement in [*migrations[version], f"PRAGMA user_version = {version + 1}"]:
                        self.execute(statement)

    def close(self) -> None:
        """Closes this thread's connection. The others close when their threads end."""
        vars(self._local).pop("owner", None)

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.execute(f"PRAGMA page_size = {self.page_size}")
        deadline = time.monotonic() + BUSY_TIMEOUT_SECONDS
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                # Concurrent switches of a new file to WAL fail with SQLITE_BUSY, ignoring the busy timeout.
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        connection.execute(f"PRAGMA synchronous = {'FULL' if self._durable else 'NORMAL'}")
        connection.execute(f"PRAGMA journal_size_limit = {MAX_WAL_BYTES}")
        connection.execute(f"PRAGMA cache_size = -{CACHE_KB}")
        connection.execute("PRAGMA foreign_keys = ON")
        if self._durable:
            _durable_files.add(self.path)
        return connection


class DerivedDatabase(Database):
    """Holds none of the user's data, so a corrupt file is replaced by an empty one."""

    def __init__(self, path: Path, schema: Sequence[str]) -> None:
        try:
            super().__init__(path, schema)
        except sqlite3.DatabaseError as error:
            if not is_corrupt(error):
                raise
            self.discard()
            super().__init__(path, schema)

    def discard(self) -> None:
        """Deletes the database files. The next instance starts empty."""
        self.close()
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)


def checkpoint_durable_databases() -> None:
    """Checkpoints each durable database, so that its main file is complete. Call it before exiting without `close`."""
    for path in list(_durable_files):
        # On an error or a lock held by another process, the WAL file remains and no data is lost.
        with suppress(OSError, sqlite3.Error):
            if os.path.getsize(f"{path}-wal"):
                with closing(sqlite3.connect(path, timeout=0)) as connection:
                    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def is_truncated(path: Path) -> bool:
    """Whether the file exists and is shorter than one page. SQLite opens one of 0 or 1 bytes as a new database."""
    try:
        return path.stat().st_size < _MIN_PAGE_SIZE
    except FileNotFoundError:
        return False


def is_corrupt(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
