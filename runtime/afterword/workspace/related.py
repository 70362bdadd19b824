"""Finds other memories that may belong to a workspace, when the evidence is too weak to link them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from afterword.workspace.fingerprint import has_same_files
from afterword.workspace.git import run_git
from afterword.workspace.identity import Workspace
from afterword.workspace.registry import Registration, get_registered_path
from afterword.workspace.registry_cache import list_registrations
from afterword.workspace.roots import is_shared_directory, read_worktree_pointer


@dataclass(frozen=True)
class Relation:
    repository_id: str
    description: str  # A clause that names the other directory.
    inherits_recording_off: bool = True


def find_relations(workspace: Workspace) -> list[Relation]:
    """Returns at most one relation per repository ID."""
    rows = list_registrations()
    own_rows = [row for row in rows if row.repository_id == workspace.repository_id]
    path = get_registered_path(workspace.root, workspace.common_dir)
    own_row = next((row for row in own_rows if row.is_current and row.path == path), None)
    if not own_rows:  # `memory link` has moved the workspace to another memory.
        return []
    other_rows = [row for row in rows if row.repository_id != workspace.repository_id]
    relations = [*_find_enclosing(workspace, other_rows), *_find_enclosed(workspace, other_rows)]
    if own_row:
        older_rows = [row for row in other_rows if row.id < own_rows[-1].id]
        live_ids = {row.repository_id for row in older_rows if row.is_current}
        relations += filter(None, (_compare_rows(own_row, row, row.repository_id in live_ids) for row in older_rows))
    return list({relation.repository_id: relation for relation in reversed(relations)}.values())


def _find_enclosing(workspace: Workspace, rows: list[Registration]) -> Iterator[Relation]:
    """The superproject of a submodule, or the project around a directory that has no repository of its own."""
    root, ids_by_path = workspace.root, {row.encoded_path: row.repository_id for row in rows if row.is_current}
    if workspace.common_dir:
        is_in_modules = "modules" in workspace.common_dir.parts  # Avoids running git for other repositories.
        superproject = is_in_modules and (run_git(root, "rev-parse", "--show-superproject-working-tree") or "").strip()
        if superproject and (repository_id := ids_by_path.get(_encode_registered_path(Path(superproject)))):
            yield Relation(repository_id, f"it is a submodule of {superproject}")
        return
    for ancestor in root.parents:
        if is_shared_directory(ancestor):
            return
        if repository_id := ids_by_path.get(_encode_registered_path(ancestor)):
            relation = "is ignored by git in" if os.path.lexists(ancestor / ".git") else "is inside"
            yield Relation(repository_id, f"it {relation} {ancestor}")


def _find_enclosed(workspace: Workspace, rows: list[Registration]) -> Iterator[Relation]:
    """Directories that were used on their own and are now part of `workspace`, as after `git init` in a parent."""
    root = workspace.root
    prefix = os.fsencode(root / "_")[:-1]
    for row in rows:
        if not row.is_current or not (row.encoded_path + os.sep.encode()).startswith(prefix) or row.is_vacated():
            continue
        if any(os.path.lexists(path / ".git") for path in (row.path, *row.path.parents) if root in path.parents):
            continue
        if ".git" in row.path.relative_to(root).parts:  # A submodule's git directory.
            continue
        if workspace.common_dir:
            if run_git(row.path, "check-ignore", "-q", ".") is None:
                yield Relation(row.repository_id, f"{row.path} was used before it became part of this repository")
        elif not is_shared_directory(root):
            yield Relation(row.repository_id, f"its subdirectory {row.path} was used on its own", False)


def _compare_rows(own: Registration, other: Registration, is_registered: bool) -> Relation | None:
    if own.predecessor == other.id:
        return Relation(other.repository_id, f"it used the memory of {other.path}, which had this path before")
    if other.encoded_path == own.encoded_path:
        return Relation(other.repository_id, "another directory or repository had this path before")
    if is_registered and not other.is_current:  # Its current row is compared instead.
        return None
    is_clone = (own.first_commit and own.first_commit == other.first_commit) or own.origin == other.origin != ""
    is_similar = os.path.basename(own.encoded_path) == os.path.basename(other.encoded_path) or has_same_files(
        other.files, own.files
    )
    if (is_clone or is_similar) and other.is_vacated():
        return Relation(other.repository_id, f"it resembles {other.path}, which was moved or deleted")
    return Relation(other.repository_id, f"it shares history with {other.path}", False) if is_clone else None


def _encode_registered_path(root: Path) -> bytes:
    git_dir = read_worktree_pointer(root)
    return os.fsencode(get_registered_path(root, git_dir.parent.parent) if git_dir else root)
