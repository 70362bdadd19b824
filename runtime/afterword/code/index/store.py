"""The index's SQLite file, shared by threads and processes. Each source file's rows change in one transaction."""

import os
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import orjson

from afterword.code.index.record import FileRecord, decode_key, encode_key
from afterword.code.model import WEIGHT_LEVELS
from afterword.storage.database import BUSY_TIMEOUT_SECONDS, Database, is_corrupt

FORMAT = 8  # Increment it whenever the schema, the terms or the extracted facts change.
_FILE_NAME = re.compile(r"code-v(\d+)-(\d+)\.db")
_MAX_UNUSED_SECONDS = 14 * 86400  # An index of another format is deleted after this long without a write.

WEIGHT_SLOTS = WEIGHT_LEVELS + 1  # A posting is `file_id * WEIGHT_SLOTS + weight`.
_SCHEMA = [
    # `stamp` is 0 where it cannot be trusted. `skipped` is empty for a file that has contents.
    "CREATE TABLE files (id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, stamp INTEGER, digest BLOB, skipped TEXT)",
    "CREATE TABLE contents (id INTEGER PRIMARY KEY, definitions BLOB, passages TEXT, facts BLOB)",
    # Separate from `contents`, because a query reads every row.
    "CREATE TABLE words (id INTEGER PRIMARY KEY, hashes BLOB)",
    "CREATE TRIGGER delete_words AFTER DELETE ON contents BEGIN DELETE FROM words WHERE id = old.id; END",
    # One row per file and weight, with the posting as its rowid. One lookup thus returns files and weights, and FTS5
    # stores no positions and computes no scores.
    """CREATE VIRTUAL TABLE postings USING fts5(terms, detail=none, columnsize=0, tokenize="ascii tokenchars '_'")""",
    "CREATE VIRTUAL TABLE vocabulary USING fts5vocab(postings, row)",
    "CREATE TABLE state (complete INTEGER, layout INTEGER)",
    "INSERT INTO state VALUES (0, 0)",
]


def is_corruption_error(error: Exception) -> bool:
    """Whether `error` means that the store's file is corrupt or missing."""
    if isinstance(error, sqlite3.Error):
        return is_corrupt(error) or bool(
            re.search("no such table|decode to UTF-8|unable to open|fts5|vtable", str(error))
        )
    return isinstance(error, orjson.JSONDecodeError)


@contextmanager
def acquire_best_effort(lock: threading.Lock, timeout: float) -> Iterator[None]:
    """Proceeds without `lock` after `timeout` seconds. For locks that correctness does not depend on."""
    is_acquired = lock.acquire(timeout=timeout)
    try:
        yield
    finally:
        if is_acquired:
            lock.release()


class StoreManager:
    """Provides the current store. A rebuild creates a file with the next generation number, and overwrites none."""

    def __init__(self, get_directory: Callable[[], Path]) -> None:
        self._get_directory = get_directory
        self._lock = threading.RLock()
        self._store: IndexStore | None = None

    @property
    def current(self) -> IndexStore:
        return self._store or self.open_latest()

    def open_latest(self) -> IndexStore:
        """Returns the newest store, which another process may have created."""
        with self._lock:
            if self._store is None or not self._store.is_latest():
                self._open_generation(max(self._list_generations(), default=1))
            assert self._store
            return self._store

    def replace_store(self, store: IndexStore) -> None:
        """Creates an empty store, unless another thread or process has already replaced `store`."""
        with self._lock:
            self._open_generation(max([store.generation + 1, *self._list_generations()]))

    def close(self) -> None:
        if self._store:
            self._store.close()

    def _open_generation(self, generation: int) -> None:
        if self._store and self._store.generation == generation and self._store.is_latest():
            return
        while True:
            try:
                self._store = IndexStore(self._get_directory(), generation)
                break
            except sqlite3.Error as error:
                if not is_corrupt(error):
                    raise
                generation += 1
        for file in self._get_directory().iterdir():
            with suppress(OSError):  # Windows cannot delete an open file. Elsewhere, open handles stay valid.
                if (name := _FILE_NAME.match(file.name)) and (
                    int(name[2]) < generation
                    if int(name[1]) == FORMAT
                    else time.time() - file.stat().st_mtime > _MAX_UNUSED_SECONDS
                ):
                    file.unlink()

    def _list_generations(self) -> list[int]:
        names = map(_FILE_NAME.fullmatch, os.listdir(self._get_directory()))
        return [int(name[2]) for name in names if name and int(name[1]) == FORMAT]


def _get_store_path(directory: Path, generation: int) -> Path:
    return directory / f"code-v{FORMAT}-{generation}.db"


class IndexStore:
    def __init__(self, directory: Path, generation: int) -> None:
        self.generation = generation
        self.path = _get_store_path(directory, generation)
        self._successor = _get_store_path(directory, generation + 1)
        self._database = Database(self.path, _SCHEMA)
        self._inode = self.path.stat().st_ino
        self._write_lock = threading.Lock()  # Fairer between threads than SQLite's own sleep and retry.
        self._paths_cache: tuple[int, dict[int, str]] = (-1, {})

    def is_latest(self) -> bool:
        try:
            return self.path.stat().st_ino == self._inode and not self._successor.exists()
        except OSError:
            return False

    def is_complete(self) -> bool:
        return bool(self._database.fetch_value("SELECT complete FROM state"))

    def get_layout_version(self) -> int:
        """A counter that changes when a file is added or removed, or starts or stops being skipped."""
        return int(self._database.fetch_value("SELECT layout FROM state"))

    def load_stamps(self) -> dict[str, int]:
        return dict(self._database.execute("SELECT path, stamp FROM files"))

    def load_stamps_for(self, paths: Iterable[str]) -> dict[str, int]:
        query = "SELECT value, stamp FROM json_each(?) CROSS JOIN files ON files.path = value"
        return dict(self._database.execute(query, orjson.dumps(list(paths)).decode()))

    def load_paths(self) -> dict[int, str]:
        """The paths of the indexed files, by ID. Returns the same object until that set changes."""
        version, cached = self.get_layout_version(), self._paths_cache
        if version != cached[0]:
            cached = self._paths_cache = (
                version,
                dict(self._database.execute("SELECT id, path FROM files WHERE skipped = ''")),
            )
        return cached[1]

    def load_skip_reasons(self) -> dict[str, str]:
        return dict(self._database.execute("SELECT path, skipped FROM files WHERE skipped != ''"))

    def get_file_id(self, path: str) -> int:
        """0 for a file that is not stored."""
        return self._database.fetch_value("SELECT id FROM files WHERE path = ?", path) or 0

    def get_digest(self, path: str) -> bytes:
        """Empty for a file with no contents."""
        return self._database.fetch_value("SELECT digest FROM files WHERE path = ?", path) or b""

    def load_columns(self, path: str, names: str) -> tuple[bytes, ...] | None:
        query = f"SELECT {names} FROM files JOIN contents USING (id) WHERE path = ?"
        return next(iter(self._database.execute(query, path)), None)

    def iter_definitions(self, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """The path and the encoded definitions of each of `paths` that has contents."""
        query = """SELECT path, definitions FROM (SELECT value FROM json_each(?))
                   CROSS JOIN files ON path = value CROSS JOIN contents USING (id)"""
        return self._database.connection.execute(query, [orjson.dumps(list(paths)).decode()])

    def load_word_hashes(self) -> dict[str, bytes]:
        return dict(self._database.execute("SELECT path, hashes FROM words JOIN files USING (id)"))

    def load_postings(self, terms: Iterable[str]) -> list[list[int]]:
        """The postings of each of `terms`. Terms contain only word characters, so quoting needs no escapes."""
        query = "SELECT (SELECT group_concat(rowid) FROM postings WHERE postings MATCH value) FROM json_each(?)"
        quoted_terms = orjson.dumps([f'"{term}"' for term in terms]).decode()
        return [orjson.loads(f"[{rowids or ''}]") for rowids in self._database.fetch_column(query, quoted_terms)]

    def list_keys(self, prefix: str) -> list[str]:
        """The keys that start with `prefix`."""
        start = encode_key(prefix)
        terms = self._database.fetch_column(
            "SELECT term FROM vocabulary WHERE term > ? AND term < ?", start, f"{start}g"
        )
        return list(map(decode_key, terms))

    def write_records(
        self, records: Iterable[FileRecord], removed: Iterable[str] = (), timeout: float = BUSY_TIMEOUT_SECONDS
    ) -> None:
        """Consumes `records` and `removed` under the write lock. Raises SQLITE_BUSY after `timeout` seconds."""
        self._database.execute(f"PRAGMA busy_timeout = {int(timeout * 1000)}")
        with acquire_best_effort(self._write_lock, timeout), self._database.transaction() as connection:
            stale_ids: list[int] = []
            postings: list[tuple[int, str]] = []
            for path in removed:
                stale_ids += self._database.fetch_column("DELETE FROM files WHERE path = ? RETURNING id", path)
            connection.executemany("DELETE FROM contents WHERE id = ?", zip(stale_ids))
            layout_changes = [
                bool(stale_ids),
                *(self._write_record(connection, record, stale_ids, postings) for record in records),
            ]
            # Batched and sorted, because FTS5 flushes a segment whenever another statement intervenes.
            stale_rowids = [
                file_id * WEIGHT_SLOTS + weight for file_id in sorted(stale_ids) for weight in range(WEIGHT_SLOTS)
            ]
            connection.execute(
                "DELETE FROM postings WHERE rowid IN (SELECT value FROM json_each(?))", [str(stale_rowids)]
            )
            connection.executemany("INSERT INTO postings (rowid, terms) VALUES (?, ?)", sorted(postings))
            if any(layout_changes):
                connection.execute("UPDATE state SET layout = layout + 1")

    def mark_complete(self) -> None:
        """Records that every file has been indexed at least once."""
        self._database.execute("UPDATE state SET complete = 1")

    def optimize_postings(self) -> None:
        """Merges the FTS5 segments, which speeds up lookups after a bulk build."""
        with self._write_lock:
            self._database.execute("INSERT INTO postings (postings) VALUES ('optimize')")

    def close(self) -> None:
        self._database.close()

    def _write_record(
        self, connection: sqlite3.Connection, record: FileRecord, stale_ids: list[int], postings: list[tuple[int, str]]
    ) -> bool:
        """Appends to `stale_ids` and `postings`. Returns whether the layout version must change."""
        stamp, content = record.stamp * record.is_stamp_trusted, record.content
        row = connection.execute("SELECT id, digest FROM files WHERE path = ?", (record.path,)).fetchone()
        if content is None and not record.skip_reason:
            connection.execute(
                "UPDATE files SET stamp = ? WHERE path = ? AND digest = ?", (stamp, record.path, record.digest)
            )
            return False
        file_id, had_contents = row or (None, b"")
        if file_id and had_contents:
            connection.execute("DELETE FROM contents WHERE id = ?", (file_id,))
            stale_ids.append(file_id)
        values = (file_id, record.path, stamp, record.digest, record.skip_reason)
        file_id = connection.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?)", values).lastrowid
        if content:
            assert file_id
            columns = (file_id, content.definitions, content.passages, content.facts)
            connection.execute("INSERT INTO contents VALUES (?, ?, ?, ?)", columns)
            connection.execute("INSERT INTO words VALUES (?, ?)", (file_id, content.word_hashes))
            postings += [
                (file_id * WEIGHT_SLOTS + weight, terms) for weight, terms in enumerate(content.postings) if terms
            ]
        return row is None or bool(content) != bool(had_contents)
