"""Finds the root of the project that contains a directory, with or without git."""

import os
import re
from contextlib import suppress
from pathlib import Path

from afterword.workspace.fingerprint import get_directory_id
from afterword.workspace.git import run_git
from afterword.workspace.ignore import is_tool_directory
from afterword.workspace.registry import Observation, Registry, get_registered_path

_OUTPUT_DIRECTORIES = frozenset({"dist", "build", "_build", "out", "target", "bin", "obj", "coverage", "htmlcov"})
_MANIFEST = re.compile(
    r"pyproject\.toml|setup\.(?:py|cfg)|package\.json|Cargo\.toml|go\.mod|pom\.xml|build\.gradle(?:\.kts)?|Gemfile"
    r"|composer\.json|.+\.(?:sln|csproj)|\.hg|\.svn|\.jj"
)
_PROJECT_FILE = re.compile(
    r"README.*|(?:AGENTS|CLAUDE)\.md|Makefile|CMakeLists\.txt|requirements\.txt|\.gitignore"
    r"|.+\.(?:py|[cm]?[jt]sx?|go|rs|java|kt|rb|php|cs|c|cc|cpp|h)"
)


def find_git_root(directory: Path, registry: Registry) -> tuple[Path, Path] | None:
    """The work tree that `directory` is part of, and git's common directory."""
    # Only the last output value can contain a newline. `--path-format` is avoided: it needs git 2.31.
    output = run_git(directory, "rev-parse", "--is-inside-work-tree", "--show-cdup", "--git-common-dir") or ""
    if not output.startswith("true\n"):
        return None
    root, common_dir = ((directory / line).resolve() for line in output.removesuffix("\n").split("\n", 2)[1:])
    return (root, common_dir) if _is_part_of(root, directory, registry) else None


def find_root_without_git(directory: Path, registry: Registry) -> Path:
    """The nearest registered project that clearly contains `directory`, or else `directory` itself."""
    for candidate in (directory, *directory.parents):
        if candidate != directory and is_shared_directory(candidate):
            break
        if os.path.lexists(candidate / ".git"):
            is_ignored = candidate != directory and run_git(candidate, "rev-parse", "--git-dir") is not None
            return directory if is_ignored else candidate  # Otherwise git is missing, or rejects it.
        if _is_registered(candidate, registry):
            return candidate if candidate == directory or _is_single_project(candidate) else directory
        if _has_root_marker(candidate):
            break
    return directory


def read_worktree_pointer(root: Path) -> Path | None:
    """`COMMON_DIR/worktrees/NAME`, if `root` is a linked work tree. That path may no longer exist."""
    with suppress(OSError, ValueError):
        if (root / ".git").is_file() and (match := re.match(rb"gitdir: (.+)", (root / ".git").read_bytes())):
            git_dir = (root / os.fsdecode(match[1].strip())).resolve()
            return git_dir if git_dir.parent.name == "worktrees" else None
    return None


def find_worktree_repository_id(root: Path, registry: Registry) -> str | None:
    """The repository ID of a linked work tree that git cannot open, as after its main checkout has moved."""
    if not (git_dir := read_worktree_pointer(root)):
        return None
    for row in registry.get_rows("current AND born"):
        for common_dir in (row.path / ".git", row.path):
            with suppress(OSError):
                back_pointer = common_dir / "worktrees" / git_dir.name / "gitdir"
                if (back_pointer.parent / os.fsdecode(back_pointer.read_bytes().strip())).resolve() == root / ".git":
                    return row.repository_id
    # The new path is not known yet. A repository that is at the old path now has no such work tree.
    former_path = get_registered_path(root, git_dir.parent.parent)
    rows = registry.get_rows("place = ? AND born", os.fsencode(former_path))
    repository_ids = {
        row.repository_id for row in rows if row.is_vacated() or row.directory_id != get_directory_id(former_path)
    }
    return repository_ids.pop() if len(repository_ids) == 1 else None


def is_shared_directory(directory: Path) -> bool:
    """Whether `directory` is the home directory, one of its ancestors, or a temporary directory."""
    temporary_directories = ("/tmp", "/var/tmp", os.environ.get("TMPDIR"), os.environ.get("TEMP"))
    return Path(os.path.realpath(os.path.expanduser("~"))).is_relative_to(directory) or any(
        path and Path(os.path.realpath(path)) == directory for path in temporary_directories
    )


def _is_part_of(root: Path, directory: Path, registry: Registry) -> bool:
    """Whether `directory` belongs to the work tree `root`. Ignored build output does; an ignored project does not."""
    nested_directories = [path for path in (directory, *directory.parents) if root in path.parents]
    if (
        not nested_directories
        or run_git(directory, "check-ignore", "-q", ".") is None
        or any(map(is_tool_directory, nested_directories))
    ):
        return True
    if is_shared_directory(root) or registry.get_current_row(directory):
        return False
    outermost = next(
        (path for path in reversed(nested_directories) if run_git(path, "check-ignore", "-q", ".") is not None),
        directory,
    )
    return outermost.name in _OUTPUT_DIRECTORIES


def _is_registered(directory: Path, registry: Registry) -> bool:
    """Whether `directory` is registered, at this path or at its path before a move."""
    rows = registry.get_rows(
        "(place = ? AND current) OR directory_id = ?", os.fsencode(directory), get_directory_id(directory)
    )
    observed = Observation(directory, None) if rows else None
    return any(observed and (observed.is_identical_to(row) or observed.is_replacement_for(row)) for row in rows)


def _is_single_project(directory: Path) -> bool:
    """Whether `directory` is one project, and not a container of projects such as `~/src`."""
    names = _list_names(directory)
    if any(map(_MANIFEST.fullmatch, names)):
        return True
    return any(map(_PROJECT_FILE.fullmatch, names)) and not any(
        _has_root_marker(directory / name) for name in names if not is_tool_directory(directory / name)
    )


def _has_root_marker(directory: Path) -> bool:
    return any(name == ".git" or _MANIFEST.fullmatch(name) for name in _list_names(directory))


def _list_names(directory: Path) -> list[str]:
    with suppress(OSError):
        return os.listdir(directory)
    return []


def is_inside_repository(directory: Path) -> bool:
    """Does not run git, so it is also true for a repository that git refuses."""
    return any((each / ".git").exists() for each in (directory, *directory.parents))
