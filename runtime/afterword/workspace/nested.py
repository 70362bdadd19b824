"""Repositories other than a workspace's own: submodules, clones inside it, and those of files outside it."""

import os
from pathlib import Path

from afterword.workspace.git import run_git
from afterword.workspace.registry_cache import list_registrations
from afterword.workspace.roots import is_shared_directory


def find_other_root(root: Path, path: str | Path) -> Path | None:
    """The root of the innermost repository that contains `path`, unless that is `root`. Does not start git."""
    directory, child = os.path.normpath(os.path.join(root, path)), ""  # Strings, since a prompt checks many paths.
    while directory not in (str(root), child):
        if os.path.lexists(f"{directory}/.git"):
            return None if is_shared_directory(Path(directory)) else Path(directory)
        directory, child = os.path.dirname(directory), directory
    return None


def list_nested_roots(root: Path) -> list[Path]:
    """The roots of the registered repositories inside `root`. Empty for a home or temporary directory."""
    prefix = os.fsencode(root / "_")[:-1]
    rows = [row for row in list_registrations() if row.encoded_path.startswith(prefix) and row.is_current and row.born]
    if not rows or is_shared_directory(root):
        return []
    roots = set()
    for row in rows:
        if os.path.lexists(row.path / ".git"):
            roots.add(row.path)
        elif (row.path / "HEAD").exists() and (work_tree := run_git(row.path, "config", "core.worktree")):
            roots.add((row.path / work_tree.removesuffix("\n")).resolve())  # A submodule's row has its git directory.
    return sorted(path for path in roots if root in path.parents and os.path.lexists(path / ".git"))
