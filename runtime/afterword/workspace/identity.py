"""Resolves a directory to its work tree, its repository ID and their data directories."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from afterword.config import create_private_directory, get_data_directory
from afterword.errors import UserError
from afterword.workspace.registry import Observation, get_registered_path, open_registry
from afterword.workspace.roots import find_git_root, find_root_without_git, find_worktree_repository_id


@dataclass(frozen=True)
class Workspace:
    """One work tree, and the repository whose memory it uses."""

    root: Path
    repository_id: str
    common_dir: Path | None  # Git's common directory. None without git, or if git rejects the directory.

    @property
    def tree_id(self) -> str:
        return hashlib.sha256(os.fsencode(self.root)).hexdigest()[:16]

    @property
    def index_directory(self) -> Path:
        """Derived data of this work tree."""
        return create_private_directory(create_private_directory(get_data_directory() / "index") / self.tree_id)

    @property
    def memory_directory(self) -> Path:
        """The user's data for this repository, shared by its work trees."""
        return create_private_directory(create_private_directory(get_data_directory() / "memory") / self.repository_id)

    def get_relative_path(self, path: str | Path, base: Path | None = None) -> str | None:
        """`path` in its stored form: relative to the root, with forward slashes. None if it is outside the root."""
        try:
            return Path(os.path.realpath((base or self.root) / path)).relative_to(self.root).as_posix()
        except ValueError:
            return None


def find_workspace(path: Path) -> Workspace:
    """The work tree that contains `path`. Outside git, the registered project that contains it, or `path` itself."""
    if not path.is_dir():
        raise UserError(f"{path} is not a directory.")
    directory = path.resolve()
    with open_registry() as registry:
        root, common_dir = find_git_root(directory, registry) or (find_root_without_git(directory, registry), None)
        is_unknown = not common_dir and not registry.get_current_row(root)
        if is_unknown and (repository_id := find_worktree_repository_id(root, registry)):
            return Workspace(root, repository_id, None)
        return Workspace(root, registry.resolve_repository_id(Observation(root, common_dir)), common_dir)


def link_workspace(workspace: Workspace, repository_id: str) -> None:
    """Makes `workspace` and the other work trees of its repository use the memory of `repository_id`."""
    with open_registry() as registry:
        # A work tree whose main checkout has moved has no row yet.
        registry.resolve_repository_id(Observation(workspace.root, workspace.common_dir))
        registry.set_repository_id(get_registered_path(workspace.root, workspace.common_dir), repository_id)
