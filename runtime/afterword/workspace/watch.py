"""Watches directories with inotify, on local Linux file systems.

Linux queues an event before the system call that caused it returns, so draining the queue reports every earlier write
with no delay. The watchers of macOS and Windows have no such guarantee.
"""

import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

# Writes to these by another machine produce no inotify event.
_SHARED_FILE_SYSTEMS = (
    "nfs",
    "cifs",
    "smb",
    "9p",
    "fuse",
    "virtiofs",
    "vboxsf",
    "drvfs",
    "fakeowner",
    "ceph",
    "lustre",
)


def create_watcher(root: Path) -> DirectoryWatcher | None:
    if sys.platform == "linux":
        with suppress(OSError):  # /proc is missing, or the inotify instance limit is reached.
            if not _get_file_system_type(root).startswith(_SHARED_FILE_SYSTEMS):
                return DirectoryWatcher(root)
    return None


class DirectoryWatcher:
    def __init__(self, root: Path) -> None:
        from inotify_simple import INotify, flags

        self._base = f"{root}/"
        self._inotify = INotify()
        self._directories: dict[int, str] = {}
        self._flags = flags
        self._mask = flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE | flags.CREATE | flags.DELETE
        self._mask |= flags.MOVED_FROM | flags.MOVED_TO | flags.ONLYDIR | flags.DONT_FOLLOW | flags.EXCL_UNLINK

    def add_directory(self, directory: str) -> None:
        """Raises OSError if the user's inotify watch limit is reached."""
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            self._directories[self._inotify.add_watch(self._base + directory, self._mask)] = directory

    def remove_directories(self, directories: Collection[str]) -> None:
        for descriptor in [
            descriptor for descriptor, directory in self._directories.items() if directory in directories
        ]:
            del self._directories[descriptor]
            with suppress(OSError):  # The kernel has already removed the watch of a deleted directory.
                self._inotify.rm_watch(descriptor)

    def read_changed_paths(self) -> set[str]:
        """The paths with events since the last call. Includes the root, "", if the event queue overflowed."""
        changed_paths = set()
        for descriptor, mask, _, name in self._inotify.read(timeout=0):
            if mask & self._flags.Q_OVERFLOW:
                changed_paths.add("")
            elif mask & self._flags.IGNORED and descriptor in self._directories:
                changed_paths.add(self._directories.pop(descriptor))  # A replacement may even reuse the inode.
            elif name and (directory := self._directories.get(descriptor)) is not None:
                changed_paths.add(f"{directory}/{name}" if directory else name)
        return changed_paths

    def close(self) -> None:
        self._inotify.close()


def _get_file_system_type(root: Path) -> str:
    file_system_type, longest = "", 0
    for line in Path("/proc/self/mounts").read_text(errors="replace").splitlines():
        _, mount_point, mount_type, *_ = line.split(" ")
        if len(mount_point) >= longest and root.is_relative_to(mount_point.replace("\\040", " ")):
            file_system_type, longest = mount_type, len(mount_point)
    return file_system_type
