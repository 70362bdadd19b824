"""Tracks the files of a workspace, and which of them changed since a cursor was created."""

import os
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple
from weakref import WeakSet

from afterword.logs import get_logger
from afterword.workspace.files import (
    FileWalker,
    TooManyFilesError,
    UnreadableFileError,
    get_parent,
    read_regular_file,
    read_stamp,
)
from afterword.workspace.identity import Workspace
from afterword.workspace.ignore import RULE_FILES
from afterword.workspace.snapshot import TrackerSnapshot, load_snapshot, save_snapshot
from afterword.workspace.watch import DirectoryWatcher, create_watcher

# Holds the start time of the enclosing `share_scan` block, until that block ends.
_scan_request: ContextVar[list[float]] = ContextVar("scan_request")


@contextmanager
def share_scan() -> Iterator[None]:
    """Without a watcher, the polls in this block and in the tasks that it starts compare each stamp only once."""
    token = _scan_request.set(request := [time.perf_counter()])
    try:
        yield
    finally:
        request.clear()
        _scan_request.reset(token)


class Entries(NamedTuple):
    files: dict[str, int]  # With their stamps.
    directories: list[str]
    unlisted: dict[str, bool]  # Whether each ignored or skipped path is a directory.


class ChangeCursor:
    """Accumulates changed paths for as long as it is referenced."""

    def __init__(self) -> None:
        self.existed: dict[str, bool] = {}  # By changed path: whether it existed when the cursor was created.


class ChangeTracker:
    """`poll` detects every earlier change: with a watcher if there is one, otherwise by comparing stamps."""

    def __init__(
        self,
        workspace: Workspace,
        path_filter: Callable[[str], object] | None = None,
        get_snapshot_file: Callable[[], Path] | None = None,
    ) -> None:
        """Until `track_all_files` is called, only paths that match `path_filter` are tracked, which starts faster.

        In that mode the first poll uses the snapshot file, whose name must identify `path_filter`.
        """
        self._path_filter, self._get_snapshot_file = path_filter, get_snapshot_file
        self.stamps: dict[str, int] = {}  # By tracked path. To iterate, use `copy_stamps()`.
        self.limit_error: TooManyFilesError | None = None
        self.scan_seconds = 0.0  # CPU time that the last poll spent comparing stamps.
        self._root = workspace.root
        self._base = os.path.join(workspace.root, "")
        self._walker = FileWalker(workspace)
        self._lock = threading.RLock()
        self._directory_stamps: dict[str, int] = {}  # 0 for a stamp that is not trusted.
        self._checksums: dict[str, int] = {}  # Only for files whose stamps were too recent to trust.
        self._skipped: dict[str, str] = {}
        self._ignored: dict[str, bool] = {}  # As in `Listing`.
        self._filtered_paths: list[str] = []  # The files that `_path_filter` rejected.
        self._cursors: WeakSet[ChangeCursor] = WeakSet()
        self._dirty_paths = {""}
        self._watcher: DirectoryWatcher | None = None
        self._root_inode = 0
        self._scanned_at = 0.0
        self._entries: Entries | None = None

    def start_watching(self) -> None:
        """Uses a file system watcher in later polls, if the platform has a reliable one."""
        with self._lock:
            self._watcher, self.scan_seconds = self._watcher or create_watcher(self._root), 0
            self._dirty_paths.add("")

    def track_all_files(self) -> None:
        with self._lock:
            if self._path_filter:
                self._path_filter = None
                self._dirty_paths.add("")

    def close(self) -> None:
        with self._lock:
            if self._watcher:
                self._watcher.close()
                self._watcher = None
                self._dirty_paths.add("")

    def invalidate_paths(self, paths: Iterable[str]) -> None:
        """Makes the next poll compare `paths` by content. A write can keep the stamp on Windows, which has no ctime."""
        with self._lock:
            for path in paths:
                if path in self.stamps:
                    self._checksums.setdefault(path, -1)
                self._dirty_paths.add(path)

    def poll(self) -> None:
        with self._lock:
            if self.limit_error:
                return
            get_snapshot_file, self._get_snapshot_file = self._get_snapshot_file, None
            if get_snapshot_file and self._path_filter and not self._watcher:
                self._poll_with_snapshot(get_snapshot_file())
                return
            if self._watcher:
                self._dirty_paths |= self._watcher.read_changed_paths()
            elif not any(self._scanned_at > requested_at for requested_at in _scan_request.get(())):
                self._scanned_at, started_at = time.perf_counter(), time.thread_time()
                self._dirty_paths |= self._compare_stamps()
                self.scan_seconds = time.thread_time() - started_at
            self._dirty_paths |= self._walker.find_stale_paths()
            # The root's parent is not watched, so check whether the root was removed or replaced.
            if (inode := _read_inode(self._base)) != self._root_inode:
                self._root_inode = inode
                self._dirty_paths.add("")
            if self._dirty_paths:
                dirty_paths, self._dirty_paths = self._dirty_paths, set()
                self._rescan_paths(dirty_paths)

    def create_cursor(self) -> ChangeCursor:
        with self._lock:
            self.poll()
            self._cursors.add(cursor := ChangeCursor())
            return cursor

    def list_changes_since(self, cursor: ChangeCursor) -> set[str]:
        """Files created, modified or deleted since `cursor`. Omits transient files and files that are now ignored."""
        with self._lock:
            self.poll()
            return {
                path
                for path, existed in cursor.existed.items()
                if path in self.stamps or (existed and not os.path.isfile(self._base + path))
            }

    def advance_cursor(self, cursor: ChangeCursor) -> list[str]:
        """Resets `cursor` to the current state. Returns every path whose entry in `stamps` may have changed."""
        with self._lock:
            self.poll()
            changed, cursor.existed = cursor.existed, {}
            return list(changed)

    def is_up_to_date(self, path: str) -> bool:
        """Whether a poll is certain to detect no change to `path`."""
        return read_stamp(self._base + path) == (self.stamps.get(path, 0), True) and path not in self._checksums

    def list_paths(self) -> list[str]:
        """Every file as of the last poll, including those that `path_filter` rejects."""
        with self._lock:
            return [*self.stamps, *self._filtered_paths]

    def copy_stamps(self) -> dict[str, int]:
        with self._lock:
            return dict(self.stamps)

    def list_entries(self) -> Entries:
        """Returns the same object until something changes, so the caller must not modify it."""
        with self._lock:
            self.track_all_files()
            self.poll()
            if self.limit_error:
                raise TooManyFilesError(str(self.limit_error))
            if not self._entries:
                skipped = {path: True for path in self._skipped if path in self._directory_stamps}
                self._entries = Entries(dict(self.stamps), list(self._directory_stamps), self._ignored | skipped)
            return self._entries

    def get_skipped_paths(self) -> dict[str, str]:
        with self._lock:
            return {".": str(self.limit_error)} if self.limit_error else dict(self._skipped)

    def _poll_with_snapshot(self, file: Path) -> None:
        """Polls from the state in `file`, unless the ignore rules have changed. Saves the result if it differs."""
        if (snapshot := load_snapshot(file, self._base)) and self._walker.restore_rules(snapshot.rule_stamps):
            self.stamps, self._directory_stamps = dict(snapshot.file_stamps), dict(snapshot.directory_stamps)
            self._skipped, self._ignored = snapshot.skipped, snapshot.ignored
            self._filtered_paths = snapshot.filtered_paths
            self._dirty_paths, self._root_inode = self._dirty_paths - {""}, _read_inode(self._base)
        self.poll()
        rule_files = {path: read_stamp(self._base + path) for path in self._ignored if path.endswith(".gitignore")}
        current = TrackerSnapshot(
            self.stamps,
            self._directory_stamps,  # An untrusted stamp is 0, and never matches.
            self._walker.get_rule_stamps(),
            self._skipped,
            self._ignored,
            {path: stamp for path, (stamp, _) in rule_files.items()},
            self._filtered_paths,
        )
        is_trusted = not self._checksums and all(is_trusted for _, is_trusted in rule_files.values())
        if current != snapshot and is_trusted and not self.limit_error:
            save_snapshot(file, current)

    def _compare_stamps(self) -> set[str]:
        if "" in self._dirty_paths:
            return set()
        base, changed_directories = self._base, set()
        dirty_paths = {path for path, stamp in self.stamps.items() if read_stamp(base + path)[0] != stamp}
        for directory, previous_stamp in self._directory_stamps.items():
            stamp, is_trusted = read_stamp(base + directory)
            if stamp != previous_stamp:
                self._directory_stamps[directory] = stamp * is_trusted
                changed_directories.add(directory)
                with suppress(OSError):
                    children = (f"{directory}/{name}" if directory else name for name in os.listdir(base + directory))
                    dirty_paths.update(
                        path for path in children if path not in self.stamps and path not in self._directory_stamps
                    )
                if not os.path.isdir(base + directory) or os.path.islink(base + directory):
                    dirty_paths.add(directory)
        if changed_directories:  # An entry without a stamp may be gone, as may the marker of a tool's directory.
            unstamped = {*self._filtered_paths, *self._ignored, *self._skipped} - self._directory_stamps.keys()
            dirty_paths.update(path for path in unstamped if get_parent(path) in changed_directories)
            dirty_paths |= changed_directories & self._ignored.keys()
        # `FileWalker.find_stale_paths` reports the changes inside a known `.git`.
        return {path for path in dirty_paths if not self._walker.is_known_git_entry(path)} | self._checksums.keys()

    def _rescan_paths(self, dirty_paths: set[str]) -> None:
        scan_roots, self._entries = self._find_scan_roots(dirty_paths), None
        if prefixes := tuple(
            f"{scan_root}/" if scan_root else "" for scan_root in scan_roots if scan_root in self._directory_stamps
        ):
            old_files = {path for path in self.stamps if path.startswith(prefixes) or path in scan_roots}
            old_directories = {path for path in self._directory_stamps if f"{path}/".startswith(prefixes)}
        else:
            old_files, old_directories = {scan_root for scan_root in scan_roots if scan_root in self.stamps}, set()
        self._walker.invalidate_rules(old_directories)
        self._skipped = {
            path: reason
            for path, reason in self._skipped.items()
            if not (path in scan_roots or path.startswith(prefixes))
        }
        try:
            listing = self._walker.walk(scan_roots, self._track_directory)
        except TooManyFilesError as error:
            get_logger(__name__).warning("%s", error)
            self.limit_error = error
            self.close()
            return
        self._skipped |= listing.skipped
        self._ignored = {
            path: is_directory
            for path, is_directory in self._ignored.items()
            if not (path in scan_roots or path.startswith(prefixes))
        } | listing.ignored
        if removed_directories := old_directories.difference(listing.directories):
            self._directory_stamps = {
                directory: previous_stamp
                for directory, previous_stamp in self._directory_stamps.items()
                if directory not in removed_directories
            }
            if self._watcher:
                self._watcher.remove_directories(removed_directories)
        for path in old_files.difference(listing.files):
            self._update_stamp(path, 0, True)
        self._filtered_paths = [
            path for path in self._filtered_paths if not (path in scan_roots or path.startswith(prefixes))
        ]
        for path in listing.files:
            if not self._path_filter or self._path_filter(path) or path.endswith(".gitignore"):
                self._update_stamp(path, *read_stamp(self._base + path))
            else:
                self._filtered_paths.append(path)

    def _find_scan_roots(self, dirty_paths: set[str]) -> set[str]:
        """The minimal set of paths that covers `dirty_paths`, each with a parent directory that is already tracked."""
        scan_roots = set()
        for path in dirty_paths:
            if path.rpartition("/")[2] in RULE_FILES:
                path = get_parent(path)
            while path and get_parent(path) not in self._directory_stamps:
                path = get_parent(path)
            scan_roots.add(path)
        return {
            scan_root
            for scan_root in scan_roots
            if not any(directory in scan_roots for directory in _iterate_ancestors(scan_root))
        }

    def _track_directory(self, directory: str) -> None:
        if self._watcher:
            try:
                self._watcher.add_directory(directory)
            except OSError as error:
                get_logger(__name__).warning(
                    "Cannot watch %s (%s). Falling back to polling, which is slower.", directory, error
                )
                self.close()
        stamp, is_trusted = (0, False) if self._watcher else read_stamp(self._base + directory)
        self._directory_stamps[directory] = stamp * is_trusted

    def _update_stamp(self, path: str, stamp: int, is_trusted: bool) -> None:
        previous_stamp = self.stamps.get(path, 0)
        is_changed = stamp != previous_stamp
        if not is_trusted or path in self._checksums:
            checksum = self._compute_checksum(path)
            is_changed |= self._checksums.pop(path, checksum) != checksum
            if not is_trusted:
                self._checksums[path] = checksum
        if is_changed:
            if stamp:
                self.stamps[path] = stamp
            else:
                self.stamps.pop(path, None)
            if self._cursors:  # Iterating over a WeakSet is slow even when it is empty.
                for cursor in self._cursors:
                    cursor.existed.setdefault(path, bool(previous_stamp))

    def _compute_checksum(self, path: str) -> int:
        try:
            return zlib.crc32(read_regular_file(self._base + path).encode())
        except UnreadableFileError:
            return 0


def _iterate_ancestors(path: str) -> Iterable[str]:
    while path:
        path = get_parent(path)
        yield path


def _read_inode(directory: str) -> int:
    try:
        return os.stat(directory).st_ino
    except OSError:
        return 0
