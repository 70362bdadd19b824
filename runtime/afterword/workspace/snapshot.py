"""A change tracker's state on disk. Verifying its stamps is several times faster than listing the workspace again."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import orjson

from afterword.workspace.files import read_stamp


class TrackerSnapshot(NamedTuple):
    file_stamps: dict[str, int]
    directory_stamps: dict[str, int]
    rule_stamps: dict[str, int]  # `IgnoreRules.stamp`, by the directory of each repository.
    skipped: dict[str, str]
    ignored: dict[str, bool]
    ignored_rule_stamps: dict[str, int]  # A `.gitignore` applies even if it is ignored itself.
    filtered_paths: list[str]


def load_snapshot(file: Path, base: str) -> TrackerSnapshot | None:
    """None if `file` is missing or corrupt, or an ignored `.gitignore` under the path prefix `base` has changed."""
    try:
        snapshot = TrackerSnapshot(*orjson.loads(file.read_bytes()))
        is_current = all(read_stamp(base + path)[0] == stamp for path, stamp in snapshot.ignored_rule_stamps.items())
    except OSError, ValueError, TypeError, AttributeError:
        return None
    return snapshot if is_current else None


def save_snapshot(file: Path, snapshot: TrackerSnapshot) -> None:
    """Ignores errors, since the file is a cache."""
    temporary_file = file.with_suffix(f".{os.urandom(4).hex()}")
    with suppress(OSError, orjson.JSONEncodeError):
        temporary_file.touch(0o600)
        temporary_file.write_bytes(orjson.dumps(tuple(snapshot)))
        temporary_file.replace(file)
    with suppress(OSError):
        temporary_file.unlink()
