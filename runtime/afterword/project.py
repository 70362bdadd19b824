"""One open workspace: its code index and its memory, each loaded on first use."""

import sqlite3
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from afterword.code.code_index import CodeIndex
from afterword.code.model import Freshness
from afterword.config import Settings
from afterword.errors import UserError
from afterword.workspace.fingerprint import read_location_stamp
from afterword.workspace.identity import Workspace, find_workspace
from afterword.workspace.nested import find_other_root, list_nested_roots
from afterword.workspace.working_state import WorkingState

if TYPE_CHECKING:
    from afterword.memory.catalog.indexer import Progress
    from afterword.memory.catalog.store import CatalogView
    from afterword.memory.decisions.anchors import AnchorResolver
    from afterword.memory.memory import Memory
    from afterword.memory.store.episodes import ConversationInfo
    from afterword.workspace.undo.history import UndoHistory

HISTORY_INCOMPLETE_WARNING = "Still reading the history, so older memories may be missing"

_M_ARENA_MAX = -8


@dataclass(frozen=True)
class OtherRepository:
    """A repository inside a workspace or beside it, which has its own memory."""

    project: Project
    prefix: str  # From the workspace's root to its own, such as `lib/` or `../api/`.

    def strip_prefix(self, path: str) -> str:
        return path.removeprefix(self.prefix)

    def get_view(self, *, shared_only: bool) -> CatalogView:
        from afterword.memory.catalog.prefixed_view import PrefixedView

        return PrefixedView(self.project.memory.catalog, self.project.workspace.tree_id, shared_only, self.prefix)


class Project:
    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        *,
        long_running: bool = False,
        index_lazily: bool = False,
        is_time_limited: bool = False,
    ) -> None:
        """A `long_running` project indexes in the background and answers from what is indexed. Otherwise it blocks.

        With `index_lazily`, background indexing starts at the first `catch_up`. An `is_time_limited` project neither
        blocks nor runs in the background: it indexes small changes, and answers from what is indexed.
        """
        self.workspace, self.settings, self.long_running = workspace, settings, long_running
        self.code = CodeIndex(workspace)
        self.working_state = WorkingState(workspace.root, self.code.tracker)
        self._memory: Memory | None = None
        self._undo_history: UndoHistory | None = None
        self._other_repositories: dict[Path, OtherRepository] = {}  # By root.
        self._index_lazily, self._is_time_limited = index_lazily, is_time_limited
        self._open_lock = threading.Lock()
        self._location_stamp = read_location_stamp(workspace.root)
        if long_running:
            # By default, a thread that returns from SQLite or a pipe waits 5 ms for a CPU-bound thread's GIL.
            sys.setswitchinterval(0.0005)
            if not index_lazily:
                self.code.start()

    @property
    def memory(self) -> Memory:
        """Opened separately from the index, so that code queries still work if the memory file is damaged."""
        with self._open_lock:
            self._refresh_workspace()
            if self._memory is None:
                from afterword.memory.memory import Memory

                self._memory = Memory(self.workspace, self.settings, is_time_limited=self._is_time_limited)
                if self.long_running:
                    self._memory.start_background_tasks()
            return self._memory

    def get_notices(self) -> list[str]:
        """Returns notices for the user about related memories. Empty until the memory has been opened."""
        return self._memory.notices if self._memory else []

    def find_notices(self) -> list[str]:
        """Opens the memory and refreshes the notices. Errors are suppressed here and reported where it is used."""
        with suppress(UserError, sqlite3.Error):
            self.memory.refresh_notices()
        return self.get_notices()

    @property
    def undo_history(self) -> UndoHistory:
        from afterword.workspace.undo.history import UndoHistory

        with self._open_lock:
            if not self._undo_history or self._undo_history.workspace != self.workspace:
                self._undo_history = UndoHistory(self.workspace, self.code.tracker)
            return self._undo_history

    def create_anchor_resolver(self) -> AnchorResolver:
        from afterword.memory.catalog.moves import MoveLog
        from afterword.memory.decisions.anchors import AnchorResolver

        def get_view(path: str) -> CatalogView:
            repository = path and self.find_repository(path)
            return repository.get_view(shared_only=False) if repository else self.memory.get_view()

        return AnchorResolver(self.workspace, self.code, MoveLog(get_view, self.working_state.list_paths))

    def find_repository(self, path: str | Path) -> OtherRepository | None:
        """Returns the repository of `path`. None if there is none, or if it shares this workspace's memory."""
        if not (root := find_other_root(self.workspace.root, path)):
            return None
        with self._open_lock:
            if root not in self._other_repositories:
                project = Project(
                    find_workspace(root),
                    self.settings,
                    long_running=self.long_running,
                    index_lazily=True,
                    is_time_limited=self._is_time_limited,
                )
                prefix = root.relative_to(self.workspace.root, walk_up=True).as_posix()
                self._other_repositories[root] = OtherRepository(project, f"{prefix}/")
            repository = self._other_repositories[root]
        return repository if repository.project.workspace.repository_id != self.workspace.repository_id else None

    def find_repositories(self, paths: Iterable[str | Path]) -> list[OtherRepository]:
        return list(dict.fromkeys(filter(None, map(self.find_repository, paths))))

    def find_owner(self, paths: Iterable[str]) -> OtherRepository | None:
        """Returns the other repository that contains all of `paths`, if there is one."""
        repositories = set(map(self.find_repository, paths))
        return repositories.pop() if len(repositories) == 1 else None

    def list_nested_repositories(self) -> list[OtherRepository]:
        """Returns the registered repositories inside the workspace."""
        return self.find_repositories(list_nested_roots(self.workspace.root))

    def list_known_repositories(self) -> list[OtherRepository]:
        """Returns the nested repositories, then the outside ones whose files this process was given."""
        return self.find_repositories([*list_nested_roots(self.workspace.root), *self._other_repositories])

    def list_other_memory_ids(self) -> list[str]:
        """The memories besides this workspace's own that a block or a tool's result may quote."""
        return [each.project.workspace.memory_directory.name for each in self.list_known_repositories()]

    def catch_up(self, progress: Progress | None = None) -> Freshness:
        if self.long_running:
            with self._open_lock:
                self._refresh_workspace()
            if self._index_lazily:
                self.code.start()
            return self.code.update_inline()
        if self._is_time_limited:
            return self.code.update_inline()
        self.code.refresh(progress)
        return Freshness(complete=True)

    def close(self) -> None:
        self.code.close()
        if self._memory:
            self._memory.close()
        for repository in list(self._other_repositories.values()):
            repository.project.close()

    def _refresh_workspace(self) -> None:
        """Detects `memory link`, `git init` and a replaced directory, in a long-running process."""
        if not self.long_running:
            return
        stamp = read_location_stamp(root := self.workspace.root)
        is_linked = self._memory and self._memory.may_have_moved()
        if (is_linked or stamp != self._location_stamp) and root.is_dir():
            workspace, self._location_stamp = find_workspace(root), stamp
            # After `git init` in a parent, open conversations keep their root and memory.
            if workspace.root == root and workspace != self.workspace:
                if self._memory:
                    self._memory.close()
                self.workspace, self._memory = workspace, None


class ProjectRegistry:
    """The projects that one long-running process has open, shared by all its interfaces."""

    def __init__(self, settings: Settings) -> None:
        _limit_malloc_arenas()
        self.settings = settings
        self._projects_by_root: dict[Path, Project] = {}
        self._roots: dict[tuple[Path, tuple[str, str]], Path] = {}  # By directory and location stamp.
        self._lock = threading.Lock()

    def open_project(self, directory: Path) -> Project:
        with self._lock:
            if (key := (directory, read_location_stamp(directory))) not in self._roots:
                workspace = find_workspace(directory)
                if workspace.root not in self._projects_by_root:
                    self._projects_by_root[workspace.root] = Project(workspace, self.settings, long_running=True)
                self._roots[key] = workspace.root
            return self._projects_by_root[self._roots[key]]

    def list_conversations(self, directory: Path) -> list[ConversationInfo]:
        """Reads the memory of `directory`'s repository without opening a project, which would start indexing."""
        from afterword.memory.store.episodes import EpisodeStore
        from afterword.memory.store.file import MemoryFile

        return EpisodeStore(MemoryFile(find_workspace(directory).memory_directory)).list_conversations()

    def close(self) -> None:
        for project in list(self._projects_by_root.values()):
            project.close()


def _limit_malloc_arenas() -> None:
    """glibc allocates an arena for each thread and rarely trims it. One arena saves an eighth of resident memory."""
    import ctypes
    import platform

    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
