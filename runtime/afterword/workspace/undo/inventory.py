"""Lists the paths that a snapshot covers: all tracked paths, and ignored files within limits."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from afterword.config import get_data_directory
from afterword.workspace.changes import Entries
from afterword.workspace.files import read_stamp
from afterword.workspace.ignore import is_tool_directory
from afterword.workspace.undo.model import UNKNOWN_DIRECTORY, UNKNOWN_FILE, FileState

MAX_ENTRIES_PER_IGNORED_DIRECTORY = 200
MAX_IGNORED_ENTRIES = 2000

# Stamps of the entries whose content is not compared.
_DIRECTORY_STAMP, _EXCLUDED_FILE_STAMP, _EXCLUDED_DIRECTORY_STAMP = 1, 2, 3
# Ignored files that running programs write. Replacing a database under its server can corrupt it.
_PROGRAM_OUTPUT = re.compile(r"\.(?:log|pid|py[co]|o|class|sw[op]|coverage|(?:db|sqlite3?)(?:-\w+)?)$")


@dataclass
class Inventory:
    listed: Entries = field(default_factory=lambda: Entries({}, [], {}))
    ignored_stamps: dict[str, int] = field(default_factory=dict)

    @cached_property
    def stamps(self) -> dict[str, int]:
        directories = dict.fromkeys(filter(None, self.listed.directories), _DIRECTORY_STAMP)
        return directories | self.listed.files | self.ignored_stamps

    def get_excluded_state(self, path: str) -> FileState | None:
        """The placeholder for `path` if its content is not covered."""
        placeholders = {_EXCLUDED_FILE_STAMP: UNKNOWN_FILE, _EXCLUDED_DIRECTORY_STAMP: UNKNOWN_DIRECTORY}
        return placeholders.get(self.stamps.get(path, 0))


def take_inventory(root: Path, listed: Entries) -> Inventory:
    unlisted, stamps = listed.unlisted, dict[str, int]()
    base, data_directory, remaining = (
        os.path.join(root, ""),
        os.path.join(get_data_directory().resolve(), ""),
        MAX_IGNORED_ENTRIES,
    )
    # Shallow paths first, so that a build's output cannot push `.env` past the limit.
    for path in sorted(unlisted, key=lambda path: (unlisted[path], path.count("/"), path)):
        if not os.path.lexists(base + path):
            continue
        entries: dict[str, bool] | None = {path: False}
        if unlisted[path]:
            is_covered = remaining > 0 and not data_directory.startswith(os.path.join(base + path, ""))
            entries = _list_directory(base, path) if is_covered else None
        if entries is None:
            stamps[path] = _EXCLUDED_DIRECTORY_STAMP
        for entry, is_directory in (entries or {}).items():
            remaining -= 1
            if is_directory:
                stamps[entry] = _DIRECTORY_STAMP
            elif remaining < 0 or _PROGRAM_OUTPUT.search(entry):
                stamps[entry] = _EXCLUDED_FILE_STAMP
            else:  # Negated, so that a file is captured again when an ignore rule starts or stops matching it.
                stamps[entry] = ~read_stamp(base + entry)[0]
    return Inventory(listed, stamps)


def _list_directory(base: str, top: str) -> dict[str, bool] | None:
    """Whether each path at or below `top` is a directory. None if it is too large, unreadable or a tool's."""
    entries, pending = {top: True}, [top]
    while pending:
        directory = pending.pop()
        if is_tool_directory(Path(base + directory)):
            return None
        try:
            with os.scandir(base + directory) as children:
                for child in children:
                    path = f"{directory}/{child.name}"
                    if len(entries) > MAX_ENTRIES_PER_IGNORED_DIRECTORY or not path.isprintable():
                        return None
                    entries[path] = child.is_dir(follow_symlinks=False)
                    if entries[path]:
                        pending.append(path)
        except OSError:
            return None
    return entries
