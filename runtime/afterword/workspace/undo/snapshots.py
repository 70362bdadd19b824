"""Keeps a store's manifest equal to the work tree, with a copy of each content that git cannot supply."""

import hashlib
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from itertools import batched
from pathlib import Path, PurePosixPath

from afterword.workspace.changes import ChangeTracker
from afterword.workspace.files import is_dotenv_file, read_stamp
from afterword.workspace.git import list_blob_ids, read_blobs, read_head
from afterword.workspace.identity import Workspace
from afterword.workspace.undo.inventory import Inventory, take_inventory
from afterword.workspace.undo.model import ABSENT, UNKNOWN, UNKNOWN_DIRECTORY, UNKNOWN_FILE, FileState
from afterword.workspace.undo.store import MAX_STORE_BYTES, UndoStore

MAX_COPY_BYTES = 100 << 20
MAX_IGNORED_COPY_BYTES = 2 << 20
MAX_MEMORY_BYTES = 32 << 20
MAX_MANIFEST_BYTES = MAX_STORE_BYTES // 2
_LARGE_FILE_BYTES = 1 << 20
_SMALL_FILE_RESERVE_BYTES = MAX_MANIFEST_BYTES // 4  # So that data files cannot leave source files without a copy.
_GIT_BATCH_SIZE = 200


class Snapshots:
    def __init__(self, workspace: Workspace, tracker: ChangeTracker, store: UndoStore) -> None:
        self.store = store
        self.states: dict[str, FileState] = {}
        self.inventory = Inventory()
        self.commit = ""
        self._workspace, self._tracker = workspace, tracker
        self._stamps: dict[str, int] = {}
        self._generation: int | None = None
        self._git_digests: set[str] = set()
        self._is_verified = False
        self._matches_inventory = False  # Whether `_stamps` equals `inventory.stamps`, which takes long to compare.
        # Ignored files and `.env` often hold secrets, so they reach the store only once a turn has changed them.
        self._private_blobs: dict[str, bytes] = {}

    def update(self, *, copy: bool = True) -> None:
        """Call it in a transaction. Without `copy` it only hashes, and the next call makes the copies."""
        generation, self._generation = self._generation, None  # Stays None if this call fails.
        if generation != self.store.get_generation():
            self._stamps, self.states = self.store.load_manifest()
            self._is_verified = self._matches_inventory = False
        stale_paths = self._find_missing_copies()
        inventory = take_inventory(self._workspace.root, self._tracker.list_entries())
        if not self._matches_inventory or inventory != self.inventory:
            self.inventory = inventory
            stale_paths |= {path for path, _ in inventory.stamps.items() ^ self._stamps.items()}
        if stale_paths:
            self._capture_paths(stale_paths, copy)
            digests = {state.digest for state in self.states.values()} | self.store.list_original_digests()
            self._private_blobs = {key: blob for key, blob in self._private_blobs.items() if key in digests}
        self._matches_inventory = all(self._stamps.get(path) == self.inventory.stamps.get(path) for path in stale_paths)
        self._generation, self._is_verified = self.store.get_generation(), copy

    def copy_blobs(self, digests: Iterable[str], target: UndoStore) -> None:
        """Copies content into `target`, since neither process memory nor git is sure to keep it."""
        in_git = []
        for digest in {digest for digest in digests if not target.has_blob(digest)}:
            if (content := self._private_blobs.get(digest, self.store.read_blob(digest))) is None:
                in_git.append(digest)
            else:
                target.add_blob(digest, content)
        for batch in batched(in_git, _GIT_BATCH_SIZE, strict=False):
            for content in read_blobs(self._workspace.root, batch):
                target.add_blob(compute_digest(content), content)

    def _find_missing_copies(self) -> set[str]:
        """Paths whose content is in another process's memory, or in a commit that is no longer checked out."""
        commit = read_head(self._workspace.root)[0] if self._workspace.common_dir else ""
        if commit != self.commit:
            self.commit, self._is_verified = commit, False
            self._git_digests = list_blob_ids(self._workspace.root, commit)
        if self._is_verified:
            return set()
        return {
            path
            for path, state in self.states.items()
            if state.digest not in self._git_digests
            and state.has_content
            and state.digest not in self._private_blobs
            and not self.store.has_blob(state.digest)
        }

    def _capture_paths(self, paths: set[str], copy: bool) -> None:
        root, inventory, has_open_turn = self._workspace.root, self.inventory, self.store.has_open_turn()
        store_capacity = MAX_MANIFEST_BYTES - self.store.get_manifest_size()
        memory_capacity = MAX_MEMORY_BYTES - sum(map(len, self._private_blobs.values()))
        captured, originals = {}, {}
        for path in sorted(paths, key=lambda path: (path.count("/"), path)):
            file, is_ignored = f"{root}/{path}", path in inventory.ignored_stamps
            is_trusted, content = read_stamp(file)[1], b""
            if path not in inventory.stamps:  # Deleted, or now below an excluded directory.
                state = read_path(root, path)[0]
            elif placeholder := inventory.get_excluded_state(path):
                state = placeholder
            else:
                state, content = read_file(file, MAX_IGNORED_COPY_BYTES if is_ignored else MAX_COPY_BYTES)
            if copy and path in inventory.stamps and state.has_content and state.digest not in self._git_digests:
                is_private = is_ignored or is_dotenv_file(path)
                reserve = _SMALL_FILE_RESERVE_BYTES * (len(content) > _LARGE_FILE_BYTES)
                if is_private and len(content) <= memory_capacity:
                    self._private_blobs[state.digest] = content
                    memory_capacity -= len(content)
                elif not is_private and len(content) <= store_capacity - reserve:
                    self.store.add_blob(state.digest, content)
                    store_capacity -= len(content)
            if has_open_turn and state != (original := self._get_previous_state(path)):
                originals[path] = original
            # Stamp 0 forces the next update to reread the file: a write in the same clock tick keeps its stamp.
            captured[path] = (inventory.stamps.get(path, 0) if is_trusted else 0, state)
        removed_paths = captured.keys() - inventory.stamps.keys()
        for path, (stamp, state) in captured.items():
            self._stamps[path], self.states[path] = stamp, state
        for path in removed_paths:
            del self._stamps[path], self.states[path]
        self.store.add_originals(originals)
        self.store.update_manifest(((path, stamp, *state) for path, (stamp, state) in captured.items()), removed_paths)

    def _get_previous_state(self, path: str) -> FileState:
        """A path that is new to the manifest may have existed below a directory that was excluded."""
        if path in self.states:
            return self.states[path]
        was_excluded = any(self.states.get(str(each)) == UNKNOWN_DIRECTORY for each in PurePosixPath(path).parents)
        return UNKNOWN_FILE if was_excluded else ABSENT


def compute_digest(content: bytes) -> str:
    """Git's blob id of the raw bytes. A match proves that git has them exactly, whatever filters are configured."""
    digest = hashlib.sha1(b"blob %d\0" % len(content), usedforsecurity=False)
    digest.update(content)
    return digest.hexdigest()


def read_path(root: Path, path: str) -> tuple[FileState, bytes]:
    """Like `read_file`, but a path that leads through a symlink, or exists only in another case, is absent."""
    file = root / path
    if os.path.realpath(file.parent) != str(file.parent) or _exists_in_another_case(root, path):
        return ABSENT, b""
    return read_file(str(file), MAX_COPY_BYTES)


def _exists_in_another_case(root: Path, path: str) -> bool:
    """After `Foo` is renamed to `foo`, a case-insensitive file system still opens `Foo`."""
    if not os.path.lexists(root / path) or not os.path.lexists(root / path.swapcase()):
        return False
    components = [root / path, *(root / path).parents[: path.count("/")]]
    return any(each.name not in os.listdir(each.parent) for each in components)


def read_file(file: str, max_bytes: int) -> tuple[FileState, bytes]:
    """The state and content of `file`, without following a symlink."""
    try:
        status = os.lstat(file)
    except FileNotFoundError, NotADirectoryError:
        return ABSENT, b""
    except OSError:
        return UNKNOWN_FILE, b""
    if stat.S_ISDIR(status.st_mode):
        return FileState(status.st_mode), b""
    with suppress(OSError):
        if stat.S_ISLNK(status.st_mode):
            target = os.fsencode(os.readlink(file))
            return FileState(stat.S_IFLNK, compute_digest(target)), target
        if stat.S_ISREG(status.st_mode) and status.st_size <= max_bytes:
            with open(file, "rb") as stream:
                content = stream.read()
            return FileState(status.st_mode, compute_digest(content)), content
    return FileState(status.st_mode, f"{UNKNOWN}{read_stamp(file)[0]}"), b""
