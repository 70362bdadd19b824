"""Evidence that a directory is the one seen before, whatever its path. Nothing is written into the directory."""

import os
import struct
import sys
import zlib
from contextlib import suppress
from pathlib import Path

_MAX_SAMPLED_FILES = 16
_MAX_SCANNED_ENTRIES = 200
_AT_FDCWD, _STATX_BTIME, _STATX_SIZE, _STATX_BTIME_OFFSET = -100, 0x800, 256, 80


def get_directory_id(directory: Path) -> str:
    """`INODE:BIRTH_TIME`, which survives a rename but no copy. Empty if `directory` is missing.

    The birth time is empty where the file system has none. The device number is omitted: it changes between mounts.
    """
    try:
        status = directory.stat()
    except OSError:
        return ""
    return f"{status.st_ino}:{getattr(status, 'st_birthtime', 0) or _read_statx_birth_time(directory) or ''}"


def is_unique(directory_id: str) -> bool:
    """An inode number alone is not: the next directory to be created can reuse that of a deleted one."""
    return bool(directory_id.partition(":")[2])


def sample_files(directory: Path) -> str:
    """Space-separated checksums of the name, size and mtime of the oldest files directly in `directory`."""
    files = []
    with suppress(OSError):
        for name in sorted(os.listdir(directory))[:_MAX_SCANNED_ENTRIES]:
            if os.path.isfile(path := os.path.join(directory, name)):
                status = os.stat(path)
                files.append((status.st_mtime_ns, status.st_size, name))
    return " ".join(f"{zlib.crc32(ascii(file).encode()):x}" for file in sorted(files)[:_MAX_SAMPLED_FILES])


def has_same_files(old_sample: str, new_sample: str) -> bool:
    """Whether at least half of the files in `old_sample` are unchanged. False if it is empty."""
    old_files = set(old_sample.split())
    return 0 < len(old_files) <= 2 * len(old_files.intersection(new_sample.split()))


def read_location_stamp(directory: Path) -> tuple[str, str]:
    """Changes when `directory` is replaced, or the nearest `.git` appears or is replaced. Does not start git."""
    git_ids = (get_directory_id(ancestor / ".git") for ancestor in (directory, *directory.parents))
    return get_directory_id(directory), next(filter(None, git_ids), "")


def _read_statx_birth_time(directory: Path) -> int:
    """`os.stat` has no birth time on Linux, and `os.statx` needs Python 3.15."""
    if sys.platform != "linux":
        return 0
    import ctypes

    statx, buffer = getattr(ctypes.pythonapi, "statx", None), ctypes.create_string_buffer(_STATX_SIZE)
    if not statx or statx(_AT_FDCWD, os.fsencode(directory), 0, _STATX_BTIME, buffer):
        return 0
    seconds, nanoseconds = struct.unpack_from("qI", buffer, _STATX_BTIME_OFFSET)
    return seconds * 10**9 + nanoseconds if struct.unpack_from("I", buffer)[0] & _STATX_BTIME else 0
