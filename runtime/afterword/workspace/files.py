"""Lists and reads the files of a workspace."""

import os
import re
import stat
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from afterword.errors import UserError
from afterword.workspace.identity import Workspace
from afterword.workspace.ignore import IgnoreRules, has_tool_marker

MAX_FILE_BYTES = 2 << 20
MAX_ENTRIES = 1_000_000
MAX_ENTRIES_WITHOUT_GIT = 50_000
_MAX_CACHED_IGNORED_ENTRIES = 10_000
_DOTENV_PATTERN = r"(?i)(?:^|/)(?![^/]*(?:example|sample|template))(?:\.env(?:rc)?(?![a-z])[^/]*|[^/]*\.env)$"


class UnreadableFileError(Exception):
    """The message is the reason, as `doctor` shows it."""


class TooManyFilesError(UserError):
    pass


def read_text(root: Path, path: str) -> str | None:
    """The text of `path`. None if it is missing, binary, too large, or resolves to a location outside `root`."""
    try:
        os.stat(file := os.path.join(root, path))  # Most configuration files that a query tries do not exist.
        real_path = os.path.realpath(file)
        is_inside = any(real_path.startswith(os.path.join(resolve(root), "")) for resolve in (str, os.path.realpath))
        return read_regular_file(real_path) if is_inside else None
    except UnreadableFileError, OSError, ValueError:
        return None


def read_regular_file(file: str, errors: str = "replace") -> str:
    """Does not follow a symlink. Normalizes newlines. `errors` is the codec error handler for invalid UTF-8."""
    try:
        status = os.lstat(file)
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableFileError("a symbolic link" if stat.S_ISLNK(status.st_mode) else "not a regular file")
        if status.st_size > MAX_FILE_BYTES:
            raise UnreadableFileError(f"larger than {MAX_FILE_BYTES >> 20} MB")
        with open(file, encoding="utf-8-sig", errors=errors) as stream:
            text = stream.read()
    except OSError as error:
        raise UnreadableFileError(error.strerror) from error
    except UnicodeDecodeError:
        raise UnreadableFileError("not UTF-8; save it as UTF-8") from None
    if text.find("\0", 0, 8000) >= 0:
        raise UnreadableFileError("binary, or UTF-16 (save it as UTF-8)")
    return text


def is_dotenv_file(path: str) -> bool:
    """Whether `path` is `.env` or a variant, which is treated as secret even if git does not ignore it."""
    return ".env" in path.lower() and bool(re.search(_DOTENV_PATTERN, path))


def is_listed(workspace: Workspace, path: str, *, include_directories: bool = False) -> bool:
    """Whether `path` is a non-ignored file or, with `include_directories`, a non-ignored directory."""
    listing = FileWalker(workspace).walk(
        [path.partition("/")[0]], path_filter=lambda ancestor: f"{path}/".startswith(f"{ancestor}/")
    )
    return path in listing.files or (include_directories and path in listing.directories)


def read_stamp(file: str) -> tuple[int, bool]:
    """A hash of the metadata of `file` (0 if it is missing), and whether the next write is certain to change it.

    File timestamps have a coarse resolution, so a second write within the same clock tick may not change them.
    """
    try:
        status = os.lstat(file)
    except OSError, ValueError:
        return 0, True
    change_time_ns = status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns
    tick_ns = 20_000_000 if change_time_ns % 10_000_000 else 2_000_000_000
    stamp = hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)) or 1
    return stamp, abs(time.time_ns() - change_time_ns) > tick_ns


def get_parent(path: str) -> str:
    return path.rpartition("/")[0]


@dataclass
class Listing:
    """The entries that one walk found."""

    files: list[str] = field(default_factory=list)  # Includes symlinks, which are not followed.
    directories: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # Path to reason. Excludes ignored paths.
    ignored: dict[str, bool] = field(default_factory=dict)  # Path to whether it is a directory. These are not entered.


class FileWalker:
    """Walks a workspace, applying each nested repository's own ignore rules (submodules, clones)."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._base = os.path.join(workspace.root, "")
        self._max_entries = MAX_ENTRIES if workspace.common_dir else MAX_ENTRIES_WITHOUT_GIT
        self._rules: dict[str, IgnoreRules] = {}
        self._ignored_cache: set[tuple[str, bool]] = set()  # Avoids running git on each write to an ignored file.

    def walk(
        self,
        scan_roots: Collection[str],
        on_directory: Callable[[str], None] | None = None,
        path_filter: Callable[[str], bool] | None = None,
    ) -> Listing:
        """Lists the entries at or below `scan_roots`, whose parents are assumed not to be ignored. The root is "".

        `on_directory` is called before each directory is read, so that a watch that it adds misses no event.
        """
        listing = Listing()
        # Looked up in their parents' listings: on a case-insensitive file system `stat` also finds `Foo` as `foo`.
        siblings = (
            self._list_children(directory, listing) for directory in set(map(get_parent, filter(None, scan_roots)))
        )
        unchecked = [entry for children in siblings for entry in children.items() if entry[0] in scan_roots]
        unchecked += [("", True)] * ("" in scan_roots)
        while unchecked:  # Runs git once per level of untracked directories, not once per path.
            included = self._filter_ignored(unchecked)
            listing.ignored.update(set(unchecked).difference(included))
            unchecked = []
            while included:
                path, is_directory = included.pop()
                if not (path.isascii() or _is_unicode(path)):
                    listing.skipped[os.fsencode(path).decode(errors="replace")] = "its name is not UTF-8"
                elif not is_directory:
                    listing.files.append(path)
                elif children := self._enter_directory(path, listing, on_directory):
                    tracked = self._get_rules(path).tracked_paths
                    for child in children:
                        if path_filter is None or path_filter(child[0]):
                            (included if child[0] in tracked else unchecked).append(child)
                    self._check_entry_count(
                        len(listing.files) + len(listing.directories) + len(included) + len(unchecked)
                    )
        return listing

    def find_stale_paths(self) -> set[str]:
        """Paths whose ignore status may have changed through git's index or exclude files, which are not watched."""
        return {path for rules in self._rules.values() for path in rules.find_stale_paths()}

    def get_rule_stamps(self) -> dict[str, int]:
        return {directory: rules.stamp for directory, rules in self._rules.items()}

    def restore_rules(self, stamps: dict[str, int]) -> bool:
        """Creates the rules of each directory in `stamps`, unless one has changed since `get_rule_stamps`."""
        rules = {directory: IgnoreRules(self._workspace.root, directory) for directory in stamps}
        if is_current := all(rules[directory].stamp == stamp for directory, stamp in stamps.items()):
            self._rules = rules
        return is_current

    def is_known_git_entry(self, path: str) -> bool:
        return path.rpartition("/")[2] == ".git" and get_parent(path) in self._rules

    def invalidate_rules(self, directories: Iterable[str]) -> None:
        """Discards the cached ignore rules of `directories`, before they are walked again."""
        for directory in directories:
            self._rules.pop(directory, None)
            self._ignored_cache.clear()

    def _enter_directory(
        self, directory: str, listing: Listing, on_directory: Callable[[str], None] | None
    ) -> list[tuple[str, bool]]:
        if on_directory:
            on_directory(directory)
        listing.directories.append(directory)
        prefix = f"{directory}/" if directory else ""
        children = self._list_children(directory, listing)
        if not directory:
            return list(children.items())
        if f"{prefix}.git" in children:
            if self._is_own_worktree(directory):
                listing.skipped[directory] = "another work tree of this repository"
                return []
            if directory not in self._rules:
                self._rules[directory] = IgnoreRules(self._workspace.root, directory)
        elif directory not in self._get_rules(directory).tracked_paths and has_tool_marker(prefix, children):
            listing.ignored[directory] = True
            return []
        return list(children.items())

    def _list_children(self, directory: str, listing: Listing) -> dict[str, bool]:
        """Maps each path in `directory` to whether it is a directory."""
        prefix = f"{directory}/" if directory else ""
        try:
            with os.scandir(self._base + directory) as entries:
                return {
                    prefix + entry.name: entry.is_dir(follow_symlinks=False) and not entry.is_junction()
                    for entry in entries
                }
        except FileNotFoundError, NotADirectoryError:
            return {}
        except OSError as error:
            listing.skipped[directory or "."] = error.strerror or "unreadable"
            return {}

    def _filter_ignored(self, entries: list[tuple[str, bool]]) -> list[tuple[str, bool]]:
        if len(self._ignored_cache) > _MAX_CACHED_IGNORED_ENTRIES:
            self._ignored_cache.clear()
        groups: dict[IgnoreRules, list[tuple[str, bool]]] = {}
        included = []
        for entry in entries:
            rules = self._get_rules(get_parent(entry[0]))
            if entry[0] in rules.tracked_paths:
                included.append(entry)
            elif entry not in self._ignored_cache:
                groups.setdefault(rules, []).append(entry)
        for rules, group in groups.items():
            ignored = rules.find_ignored(group)
            self._ignored_cache.update(entry for entry in group if entry[0] in ignored)
            included += [entry for entry in group if entry[0] not in ignored]
        return included

    def _get_rules(self, directory: str) -> IgnoreRules:
        if "" not in self._rules:
            self._rules[""] = IgnoreRules(self._workspace.root, "")
        if len(self._rules) == 1:
            return self._rules[""]
        while directory not in self._rules:
            directory = get_parent(directory)
        return self._rules[directory]

    def _is_own_worktree(self, directory: str) -> bool:
        pointer = (read_text(self._workspace.root, f"{directory}/.git") or "").removeprefix("gitdir:").strip()
        common_dir = self._workspace.common_dir
        with suppress(OSError, ValueError):
            return bool(
                common_dir and (self._workspace.root / directory / pointer).resolve().parent == common_dir / "worktrees"
            )
        return False

    def _check_entry_count(self, entry_count: int) -> None:
        if entry_count > self._max_entries:
            raise TooManyFilesError(
                f"{self._workspace.root} holds more than {self._max_entries:,} files and directories, "
                "so it is not indexed. Open a single project's directory, or add non-source paths to a .gitignore."
            )


def _is_unicode(path: str) -> bool:
    return not any("\ud800" <= character <= "\udfff" for character in path)
