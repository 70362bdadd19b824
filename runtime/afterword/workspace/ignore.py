"""Ignore rules: evaluated by git if it is usable, otherwise by matching the `.gitignore` files directly."""

import os
from collections.abc import Container, Iterable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from afterword.config import get_data_directory
from afterword.workspace.git import run_git

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# Ignored unless committed. `build` and `vendor` are omitted, because they can contain a project's source.
_TOOL_DIRECTORIES = frozenset(
    {".git", ".hg", ".svn", ".jj", ".venv", ".tox", ".nox", ".gradle", ".idea", ".next", ".nuxt", ".cache"}
    | {"node_modules", "bower_components", "site-packages", "__pycache__", ".DS_Store"}
)
# These mark their directory as a virtual environment or a build cache, whatever its name.
_TOOL_MARKERS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "CMakeCache.txt")
# Creating, deleting or changing one of these requires a rescan of its directory.
RULE_FILES = frozenset({".git", ".gitignore", *_TOOL_MARKERS})


def has_tool_marker(prefix: str, paths: Container[str]) -> bool:
    return any(prefix + marker in paths for marker in _TOOL_MARKERS)


def is_tool_directory(directory: Path) -> bool:
    return directory.name in _TOOL_DIRECTORIES or any(os.path.exists(directory / marker) for marker in _TOOL_MARKERS)


class IgnoreRules:
    """The ignore rules of one repository, or of a root without git. Paths are relative to the workspace root."""

    def __init__(self, root: Path, directory: str) -> None:
        self._root, self._directory = root, directory
        self._prefix = f"{directory}/" if directory else ""
        self._repository_root = root / directory
        self._data_directory = get_data_directory().resolve()
        self._index_stamp, self._exclude_stamp = _read_file_stamp(self._git_dir / "index"), self._read_exclude_stamp()
        self._uses_git = False  # Set when `tracked_paths` is read.

    @cached_property
    def tracked_paths(self) -> set[str]:
        """Includes their ancestors. These are never ignored."""
        return self._read_tracked_paths()

    @property
    def stamp(self) -> int:
        """Changes with git's index and exclude files, and if git is installed or removed."""
        return hash((self._index_stamp, self._exclude_stamp, self._exclude_setting is None))

    def find_ignored(self, entries: Iterable[tuple[str, bool]]) -> set[str]:
        """The ignored paths among `entries`, which are pairs of an untracked path and whether it is a directory."""
        untracked = {path: is_directory for path, is_directory in entries if path}
        ignored = {
            path
            for path, is_directory in untracked.items()
            if path.rpartition("/")[2] in _TOOL_DIRECTORIES
            or (is_directory and self._root / path == self._data_directory)
        }
        if remaining := {path.removeprefix(self._prefix): untracked[path] for path in untracked.keys() - ignored}:
            ignored.update(
                self._prefix + path
                for path in (self._match_with_git if self._uses_git else self._match_with_pathspec)(remaining)
            )
        return ignored

    def find_stale_paths(self) -> set[str]:
        if self._read_exclude_stamp() != self._exclude_stamp:
            return {self._directory}
        if _read_file_stamp(self._git_dir / "index") == self._index_stamp:
            return set()
        if "tracked_paths" not in vars(self):  # There is no previous value to compare.
            return {self._directory}
        previous, used_git, self.tracked_paths = self.tracked_paths, self._uses_git, self._read_tracked_paths()
        return previous ^ self.tracked_paths if used_git == self._uses_git else {self._directory}

    @cached_property
    def _git_dir(self) -> Path:
        if (self._repository_root / ".git").is_file() and (
            output := run_git(self._repository_root, "rev-parse", "--absolute-git-dir")
        ):
            return Path(output.removesuffix("\n"))
        return self._repository_root / ".git"

    @cached_property
    def _exclude_setting(self) -> str | None:
        """The value of `core.excludesFile`. None if git is unavailable."""
        return self._run_git("config", "--path", "--default=", "core.excludesFile")

    @cached_property
    def _local_exclude_file(self) -> Path:
        """That of a linked work tree is in the common directory."""
        is_linked = self._git_dir.parent.name == "worktrees" and (self._git_dir / "commondir").exists()
        return (self._git_dir.parent.parent if is_linked else self._git_dir) / "info" / "exclude"

    @cached_property
    def _global_exclude_file(self) -> Path:
        if configured := (self._exclude_setting or "").removesuffix("\n"):
            return self._repository_root / configured
        return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git" / "ignore"

    def _read_exclude_stamp(self) -> int:
        return hash((_read_file_stamp(self._local_exclude_file), _read_file_stamp(self._global_exclude_file)))

    def _read_tracked_paths(self) -> set[str]:
        self._index_stamp = _read_file_stamp(self._git_dir / "index")
        output = self._run_git("ls-files", "-z") if os.path.lexists(self._repository_root / ".git") else None
        self._uses_git = output is not None
        level = set((output or "").split("\0")) - {""}
        tracked: set[str] = set()
        while level:
            tracked |= level
            level = {path.rpartition("/")[0] for path in level} - {""}
        return {self._prefix + path for path in tracked} if self._prefix else tracked

    def _match_with_git(self, paths: dict[str, bool]) -> list[str]:
        stdin = os.fsencode("".join(f"./{path}\0" for path in paths))  # `./` disables pathspec magic.
        output = self._run_git("check-ignore", "--no-index", "--stdin", "-z", stdin=stdin) or ""
        return [path.removeprefix("./") for path in output.split("\0") if path]

    def _run_git(self, *arguments: str, stdin: bytes = b"") -> str | None:
        # Without a HEAD here, git would use an enclosing repository.
        return run_git(self._repository_root, *arguments, stdin=stdin) if (self._git_dir / "HEAD").exists() else None

    def _match_with_pathspec(self, paths: dict[str, bool]) -> list[str]:
        @cache
        def load_spec(directory: str) -> GitIgnoreSpec | None:
            return _read_spec(self._repository_root / directory / ".gitignore")

        def is_ignored(path: str, is_directory: bool) -> bool:
            directory = path
            while directory:  # The nearest `.gitignore` with a matching pattern decides.
                directory = directory.rpartition("/")[0]
                if (rules := load_spec(directory)) is not None:
                    is_match = rules.check_file(path[len(directory) :].lstrip("/") + "/" * is_directory).include
                    if is_match is not None:
                        return is_match
            return False

        return [path for path, is_directory in paths.items() if is_ignored(path, is_directory)]


def _read_spec(file: Path) -> GitIgnoreSpec | None:
    if not os.path.isfile(file) or not os.access(file, os.R_OK):
        return None
    from pathspec import GitIgnoreSpec

    lines = []
    for line in file.read_text(encoding="utf-8-sig", errors="replace").splitlines():
        with suppress(ValueError):  # Git also skips a malformed pattern.
            GitIgnoreSpec.from_lines([line])
            lines.append(line)
    return GitIgnoreSpec.from_lines(lines)


def _read_file_stamp(file: Path) -> int:
    try:
        status = file.stat()
    except OSError:
        return 0
    return hash((status.st_mtime_ns, status.st_ino, status.st_size))
