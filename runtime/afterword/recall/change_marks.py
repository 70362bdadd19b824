"""Finds the uncommitted changes to definitions that have decisions, for an editor to mark."""

import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from afterword.code.parsing.facts import get_last_name
from afterword.project import Project
from afterword.recall.file_memories import FileMemory, list_file_decisions
from afterword.workspace.changes import ChangeCursor
from afterword.workspace.git import read_committed_text, read_head
from afterword.workspace.working_state import list_uncommitted_paths

MAX_FILES = 300  # For each update.


@dataclass(frozen=True)
class ChangeMark:
    symbol: str
    line: int  # 1-based. 1 for a deleted definition.
    line_text: str
    is_deleted: bool
    memories: list[FileMemory]


def find_change_marks(project: Project, path: str) -> list[ChangeMark]:
    """Returns a mark for each definition that differs both from HEAD and from the version that a decision was made on.

    Decisions on the whole file are omitted, since every edit would match them.
    """
    repository = project.find_repository(path)
    workspace = (repository.project if repository else project).workspace
    if not workspace.common_dir:
        return []
    own_path = repository.strip_prefix(path) if repository else path
    read_committed = cache(lambda: read_committed_text(workspace.root, own_path))
    read_lines = cache(lambda: (project.code.read_text(path) or "").split("\n"))
    marks: dict[str, ChangeMark] = {}
    for memory in list_file_decisions(project, project.memory.get_view(), path, read_base_text=read_committed):
        status, definition = memory.status, memory.definition
        if status.state == "same" or not status.anchor.symbol:
            continue
        if definition:
            source = read_lines()[definition.line - 1 : definition.end_line]
            if definition.kind == "heading" or "\n".join([*source, ""]) in f"{read_committed()}\n":
                continue
            mark = ChangeMark(definition.name, definition.line, source[0] if source else "", False, [])
        else:
            # While its name is still in the file, a missing definition is more likely a syntax error.
            name = get_last_name(status.anchor.symbol)
            if any(name in line for line in read_lines()) or name not in read_committed():
                continue
            mark = ChangeMark(status.anchor.symbol, 1, read_lines()[0], True, [])
        marks.setdefault(mark.symbol, mark).memories.append(memory)
    return list(marks.values())


class ChangeMarkTracker:
    """Recomputes a file's marks when the file, memory or HEAD changes. An idle, unmarked workspace starts no git."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._cursor: ChangeCursor | None = None  # Created by the first update, since that waits for a scan.
        self._lock, self._invalid_paths = threading.Lock(), set[str]()
        self._changed_paths, self._marked_paths = set[str](), set[str]()
        self._heads: dict[Path, str] | None = None
        self._memory_versions: list[object] = []

    def invalidate_path(self, path: str) -> None:
        """For a change that is not on disk, such as an edit to a buffer."""
        with self._lock:
            self._invalid_paths.add(path)

    def compute_updates(self) -> dict[str, list[ChangeMark]]:
        """Returns the current marks of each file whose marks may have changed since the previous call."""
        project = self._project
        with self._lock:
            paths, self._invalid_paths = self._invalid_paths, set()
        self._cursor = self._cursor or project.code.tracker.create_cursor()
        paths.update(project.code.tracker.advance_cursor(self._cursor))
        if not (paths or self._changed_paths or self._heads is None):
            return {}
        owners = {"": project} | {each.prefix: each.project for each in project.list_nested_repositories()}
        if paths or self._marked_paths or self._heads is None:
            roots = {prefix: owner.workspace.root for prefix, owner in owners.items() if owner.workspace.common_dir}
            if (heads := {root: read_head(root)[0] for root in roots.values()}) != self._heads:
                self._heads, self._changed_paths = heads, set()
                paths.update(prefix + path for prefix, root in roots.items() for path in list_uncommitted_paths(root))
                paths.update(self._marked_paths)
        self._changed_paths |= paths
        if not self._changed_paths:
            return {}
        versions = [owner.memory.file.fetch_value("SELECT max(sequence) FROM changes") for owner in owners.values()]
        if versions != self._memory_versions:
            self._memory_versions, paths = versions, set(self._changed_paths)
        if not paths:
            return {}
        freshness = project.catch_up()
        project.memory.index_pending()
        batch = sorted(paths)[:MAX_FILES] if freshness.complete and not freshness.pending else []
        with self._lock:
            self._invalid_paths |= paths.difference(batch)
        marks = {path: find_change_marks(project, path) for path in batch}
        updates = {path: found for path, found in marks.items() if found or path in self._marked_paths}
        self._marked_paths = self._marked_paths.difference(batch) | {path for path in batch if marks[path]}
        return updates
