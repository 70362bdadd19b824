"""Updates the index store from the files: small batches in this process, large ones in worker processes."""

import itertools
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress

from afterword.code.index.record import INLINE_TIMEOUT, TOO_SLOW, FileRecord, read_record
from afterword.code.index.store import IndexStore, StoreManager, acquire_best_effort
from afterword.code.languages import is_indexable
from afterword.code.model import Freshness
from afterword.code.parsing.facts import is_test_path
from afterword.logs import get_logger
from afterword.storage.database import BUSY_TIMEOUT_SECONDS, is_corrupt
from afterword.workspace.changes import ChangeCursor, ChangeTracker
from afterword.workspace.files import MAX_FILE_BYTES, read_stamp
from afterword.workspace.identity import Workspace

ProgressCallback = Callable[[int, int], None]

_MAX_INLINE_FILES = 64
_MAX_INLINE_BYTES = 400_000  # About 0.2 s of parsing, which is about the start-up cost of a worker.
_PROMPT_TIMEOUT_SECONDS = 0.3  # How long a prompt waits for another process's write lock.
_COMMIT_SECONDS = 0.25
_OPTIMIZE_THRESHOLD_FILES = 500


class IndexBuilder:
    def __init__(self, workspace: Workspace, tracker: ChangeTracker, stores: StoreManager) -> None:
        self.stop_event = threading.Event()
        self._root = str(workspace.root)
        self._workspace, self._tracker, self._stores = workspace, tracker, stores
        self._lock = threading.RLock()  # Guards the attributes below.
        self._store: IndexStore | None = None  # The store that `_pending` was computed for.
        self._cursor = ChangeCursor()
        self._pending: dict[str, int] = {}  # Path to the sequence number of its latest change.
        self._deferred: set[str] = set()  # Pending files that timed out in this process, and are left to a worker.
        self._sequence_numbers = itertools.count(1)  # Changes found at start-up have sequence number 0.
        self._source_paths: set[str] = set()
        self._layout_version = 0  # As of the last comparison of the store's paths with `_source_paths`.
        self._is_complete = False
        self._parse_lock = threading.Lock()  # Keeps two threads from parsing the same file.

    def get_freshness(self) -> Freshness:
        pending = len(self._pending)
        return Freshness(self._is_complete, max(len(self._source_paths) - pending, 0), pending)

    def is_pending(self, path: str) -> bool:
        return path in self._pending

    def update_inline(self) -> None:
        """Indexes all pending files if they fit the inline limits, or else those changed since start-up if they do."""
        self.reconcile_with_store()
        self.poll_changes()
        if self._pending or not self._is_complete:
            with self._lock:
                all_pending = [path for path in self._pending if path not in self._deferred]
                recently_changed = [path for path in all_pending if self._pending[path]]
            if self._fits_inline(all_pending):
                self.index_paths(all_pending, mark_complete=True)
            elif self._fits_inline(recently_changed):
                self.index_paths(recently_changed)

    def refresh(self, progress: ProgressCallback | None = None) -> None:
        """Indexes every file that changed before the call."""
        store = self.poll_changes()
        while not self.stop_event.is_set():
            pending = list(self._pending)
            if not self._fits_inline(pending) or not self._index_inline(pending, BUSY_TIMEOUT_SECONDS):
                self._index_in_workers(store, progress)
            if store is self._stores.open_latest():
                break
            store = self.poll_changes()
        if not self.stop_event.is_set():
            self._mark_complete(store)
            if progress and pending:
                progress(len(pending), len(pending))

    def index_paths(self, paths: Iterable[str], *, mark_complete: bool = False) -> bool:
        """Indexes the pending files among `paths`. Returns False if there are none, or the store is locked or full."""
        store = self._store
        stale = [path for path in paths if path in self._pending and path not in self._deferred]
        if not stale and not mark_complete:
            return False
        try:
            self._index_inline(stale, _PROMPT_TIMEOUT_SECONDS)
            if mark_complete and store and not self._deferred:
                self._mark_complete(store)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                raise
            get_logger(__name__).warning("The code index was not updated: %s", error)
            return False
        return True

    def poll_changes(self) -> IndexStore:
        """Updates the set of pending files without parsing any. Returns the current store."""
        with self._lock:
            store = self._stores.open_latest()
            if store is not self._store:
                self._layout_version, stored = store.get_layout_version(), store.load_stamps()
                self._cursor = self._tracker.create_cursor()
                stamps = self._tracker.copy_stamps()
                self._source_paths = {path for path in stamps if path in stored or is_indexable(path)}
                differing = [path for path in self._source_paths if stamps[path] != stored.get(path)]
                self._pending = dict.fromkeys([*differing, *stored.keys() - self._source_paths], 0)
                self._store, self._is_complete = store, False
            else:
                for path in filter(is_indexable, self._tracker.advance_cursor(self._cursor)):
                    self._pending[path] = next(self._sequence_numbers)
                    (self._source_paths.add if path in self._tracker.stamps else self._source_paths.discard)(path)
            self._is_complete = self._is_complete or store.is_complete()
            return store

    def reconcile_with_store(self) -> None:
        """Marks as pending the files that another process added to or removed from the store, if the tracker differs.

        Not called while idle: two processes with different git ignore settings would revert each other indefinitely.
        """
        with self._lock:
            store = self._stores.open_latest()
            if (
                store is self._store
                and len(self._pending) <= _MAX_INLINE_FILES
                and (layout_version := store.get_layout_version()) != self._layout_version
            ):
                stored = store.load_stamps()  # Before polling, so that a new file is not treated as deleted.
                self.poll_changes()
                self._pending = dict.fromkeys(stored.keys() ^ self._source_paths, 0) | self._pending
                self._layout_version = layout_version

    def _mark_complete(self, store: IndexStore) -> None:
        if not self._is_complete and not self._tracker.limit_error:
            store.mark_complete()
        self._is_complete = self._is_complete or store is self._store

    def _fits_inline(self, paths: Collection[str]) -> bool:
        return len(paths) <= 1 or (
            len(paths) <= _MAX_INLINE_FILES and sum(map(self._get_file_size, paths)) <= _MAX_INLINE_BYTES
        )

    def _get_file_size(self, path: str) -> int:
        with suppress(OSError):
            if (size := os.lstat(os.path.join(self._root, path)).st_size) <= MAX_FILE_BYTES:
                return size
        return 0

    def _index_inline(self, paths: Iterable[str], timeout: float) -> bool:
        """Stops at the first file whose parse times out. Returns False if files remain pending for a worker."""
        with acquire_best_effort(self._parse_lock, timeout * 2):
            store, sequence_numbers = self._select_pending(paths)
            existing_paths = [path for path in sequence_numbers if path in self._source_paths]
            records = []
            for path in [path for path in existing_paths if path not in self._deferred]:
                record = read_record(self._root, path, store.get_digest(path), INLINE_TIMEOUT)
                if record.skip_reason == TOO_SLOW:
                    self._deferred.add(path)
                    break
                records.append(record)
            if sequence_numbers:
                self._save_records(store, sequence_numbers, records, sequence_numbers.keys() - existing_paths, timeout)
            return len(records) == len(existing_paths)

    def _index_in_workers(self, store: IndexStore, progress: ProgressCallback | None) -> None:
        from afterword.code.index import workers

        total = len(self._pending)

        def report_progress() -> None:
            if progress:
                progress(max(total - len(self._pending), 0), total)

        with self._acquire_build_lock(store, report_progress):
            _, sequence_numbers = self._select_pending(list(self._pending))
            existing_paths = sorted(
                filter(self._source_paths.__contains__, sequence_numbers), key=lambda path: (is_test_path(path), path)
            )
            self._save_records(store, sequence_numbers, [], sequence_numbers.keys() - existing_paths)
            jobs = [(path, store.get_digest(path)) for path in existing_paths]
            worker_count = min(os.process_cpu_count() or 1, 1 + len(jobs) // _MAX_INLINE_FILES)
            records: list[FileRecord] = []
            saved_at = time.monotonic()
            with closing(workers.read_records(self._workspace.root, jobs, worker_count, self.stop_event)) as batches:
                for batch in batches:
                    records += batch
                    if time.monotonic() - saved_at > _COMMIT_SECONDS:
                        self._save_records(store, sequence_numbers, records)
                        records, saved_at = [], time.monotonic()
                        report_progress()
                        if not store.is_latest():
                            return
            self._save_records(store, sequence_numbers, records)
            if len(jobs) > _OPTIMIZE_THRESHOLD_FILES and not self.stop_event.is_set():
                store.optimize_postings()

    @contextmanager
    def _acquire_build_lock(self, store: IndexStore, report_progress: Callable[[], None]) -> Iterator[None]:
        """Serializes bulk builds. The lock is a transaction on an empty database, so process exit releases it."""
        file = store.path.with_name("build.lock")
        with closing(sqlite3.connect(file, timeout=0.2, isolation_level=None)) as lock:
            is_locked = False
            while not (is_locked or self.stop_event.is_set()):
                try:
                    lock.execute("BEGIN EXCLUSIVE")
                    is_locked = True
                except sqlite3.DatabaseError as error:
                    if is_corrupt(error) and file.stat().st_size:
                        os.truncate(file, 0)
                    elif error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                        raise
                self._drop_already_indexed(store)
                report_progress()
            yield

    def _drop_already_indexed(self, store: IndexStore) -> None:
        with self._lock:
            if store is self._store:
                stored, stamps = store.load_stamps_for(self._pending), self._tracker.stamps
                self._pending = {
                    path: sequence_number
                    for path, sequence_number in self._pending.items()
                    if stored.get(path) != stamps.get(path)
                }

    def _select_pending(self, paths: Iterable[str]) -> tuple[IndexStore, dict[str, int]]:
        with self._lock:
            assert self._store
            return self._store, {path: self._pending[path] for path in paths if path in self._pending}

    def _save_records(
        self,
        store: IndexStore,
        sequence_numbers: dict[str, int],
        records: list[FileRecord],
        removed: Collection[str] = (),
        timeout: float = BUSY_TIMEOUT_SECONDS,
    ) -> None:
        completed_paths = list(removed)

        def iterate_current_records() -> Iterator[FileRecord]:
            """Runs under the write lock, so that a stale record never overwrites another process's newer one."""
            for record in records:
                if read_stamp(os.path.join(self._root, record.path))[0] == record.stamp:
                    completed_paths.append(record.path)
                    yield record

        store.write_records(
            iterate_current_records(), (path for path in removed if path not in self._source_paths), timeout
        )
        with self._lock:
            for path in completed_paths:
                if store is self._store and self._pending.get(path) == sequence_numbers[path]:
                    del self._pending[path]
            self._deferred -= {path for path in self._deferred.copy() if path not in self._pending}
