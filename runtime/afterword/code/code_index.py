"""The facade over one work tree's index, graph and search. Safe for concurrent threads and processes."""

import sqlite3
import threading
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING

from afterword.code.index.builder import IndexBuilder, ProgressCallback
from afterword.code.index.store import FORMAT, IndexStore, StoreManager
from afterword.code.index.view import EditorBuffer, IndexView
from afterword.code.languages import is_indexable
from afterword.code.model import Definition, Focus, Freshness, Hit
from afterword.code.parsing.facts import DEFINES
from afterword.code.parsing.words import find_word_paths
from afterword.errors import UserError
from afterword.logs import get_logger
from afterword.workspace.changes import ChangeCursor, ChangeTracker
from afterword.workspace.files import is_listed, read_text
from afterword.workspace.identity import Workspace

if TYPE_CHECKING:
    from afterword.code.graph.queries import Graph
    from afterword.code.search.history import CommitIndex

_IDLE_SECONDS = 0.2
_IDLE_CPU_FRACTION = 1 / 400  # Of one core, for polling when there is no watcher.
_RETRY_SECONDS = 10
_MAX_QUERY_RETRIES = 2
_NO_FOCUS = Focus()


class CodeIndex:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.tracker = ChangeTracker(
            workspace, is_indexable, lambda: workspace.index_directory / f"files-v{FORMAT}.json"
        )
        self._stores = StoreManager(lambda: workspace.index_directory)
        self._builder = IndexBuilder(workspace, self.tracker, self._stores)
        self._view = IndexView(workspace.root, self._stores, self._recover_store)
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._wake_event = threading.Event()
        self._editor_buffers: dict[str, EditorBuffer] = {}

    def refresh(self, progress: ProgressCallback | None = None) -> None:
        """Blocks until every earlier change is indexed. `progress` receives the completed and the total file count."""
        try:
            self._view.run_with_recovery(self._builder.reconcile_with_store)
            self._view.run_with_recovery(lambda: self._builder.refresh(progress))
        except sqlite3.OperationalError as error:
            raise UserError(f"Cannot write the code index in {self.workspace.index_directory}: {error}.") from error
        self._check_entry_limit()

    def rebuild(self, progress: ProgressCallback | None = None) -> None:
        self._stores.replace_store(self._stores.open_latest())
        self.refresh(progress)

    def start(self) -> None:
        """Starts a thread that builds the index and keeps it updated until `close`."""
        with self._lock:
            if self._thread is None:
                self.tracker.track_all_files()
                self.tracker.start_watching()
                self._thread = threading.Thread(target=self._run_update_loop, name="afterword-index", daemon=True)
                self._thread.start()

    def close(self) -> None:
        with self._lock:
            if self._thread:
                self._builder.stop_event.set()
                self._wake_event.set()
                self._thread.join()
                self._thread = None
                self._builder.stop_event.clear()
            self.tracker.close()
            self._stores.close()

    def update_inline(self) -> Freshness:
        """Detects every earlier change, and indexes the files if they fit the inline limits.

        Never waits for workers.
        """
        self._view.run_with_recovery(self._builder.update_inline)
        self._update_overlay()
        self._check_entry_limit()
        if (freshness := self.get_freshness()).pending:
            self._wake_event.set()
        return freshness

    def get_freshness(self) -> Freshness:
        return self._builder.get_freshness()

    def create_graph(self) -> Graph:
        from afterword.code.graph.queries import Graph

        return Graph(self._view)

    def list_definitions(self, path: str) -> list[Definition]:
        if is_indexable(path) and not self.tracker.is_up_to_date(path):
            self._view.run_with_recovery(self._builder.poll_changes)
        self._index_pending([path])
        if not self._is_current(path):
            return []
        results = [self._view.create_definition(path, fact) for fact in self._view.get_definition_facts(path)]
        return sorted(results, key=lambda definition: definition.line)

    def find_definitions(self, name: str) -> list[Definition]:
        return self._query_current(lambda: self._view.find_definitions(name))

    def find_defining_files(self, name: str) -> list[str]:
        return self._view.find_paths(DEFINES + name)

    def find_word_paths(self, name: str) -> list[str]:
        """The indexed files that may contain `name` as a whole word."""
        return find_word_paths(self._view.load_word_hashes(), name)

    def read_text(self, path: str) -> str | None:
        buffer = self._editor_buffers.get(path)
        return buffer.text if buffer else read_text(self.workspace.root, path)

    def list_paths(self) -> frozenset[str]:
        return self._view.list_paths()

    def search(
        self, text: str, focus: Focus = _NO_FOCUS, limit: int = 8, commits: CommitIndex | None = None
    ) -> list[Hit]:
        """The files relevant to `text`, best first. Empty if `text` is unrelated to the workspace's code."""
        from afterword.code.search.quotes import cite_quoted_strings
        from afterword.code.search.ranking import search_files

        def find_hits() -> list[Hit]:
            hits = search_files(self._view, text, focus, limit, commits)
            return cite_quoted_strings(self._view, text, hits, self._list_catalogs)[:limit]

        return self._query_current(find_hits)

    def set_buffer(self, path: str, text: str | None) -> None:
        """Overrides `path` with an editor buffer's `text`, in this process only. None removes the override."""
        is_accepted = text is not None and (path in self._editor_buffers or self._is_workspace_file(path))
        with self._lock:
            self._editor_buffers = {other: buffer for other, buffer in self._editor_buffers.items() if other != path}
            if is_accepted and text is not None:
                self._editor_buffers |= {path: EditorBuffer(path, text)}
        self._update_overlay()

    def invalidate_paths(self, paths: Iterable[str]) -> None:
        """Schedules a rescan of `paths`, which an editor reported as saved, created, renamed or deleted."""
        self.tracker.invalidate_paths(paths)
        self._wake_event.set()

    def create_cursor(self) -> object:
        self.tracker.track_all_files()
        return self.tracker.create_cursor()

    def list_changes_since(self, cursor: object) -> set[str]:
        """The non-ignored files of any type that were created, modified or deleted since `cursor` was created."""
        assert isinstance(cursor, ChangeCursor)
        return self.tracker.list_changes_since(cursor)

    def list_skipped_files(self) -> list[tuple[str, str]]:
        """The path and skip reason of each file or directory that was not indexed, as of the last update."""
        return sorted((self._view.get_skip_reasons() | self.tracker.get_skipped_paths()).items())

    def _list_catalogs(self) -> list[str]:
        return (
            []
            if self.tracker.limit_error
            else [path for path in self.tracker.list_entries()[0] if path.endswith(".po")]
        )

    def _check_entry_limit(self) -> None:
        if self.tracker.limit_error:
            raise UserError(str(self.tracker.limit_error))

    def _is_workspace_file(self, path: str) -> bool:
        """Whether `path` is a non-ignored file, or is inside the workspace and does not exist yet."""
        root = self.workspace.root
        if path in self.tracker.stamps or is_listed(self.workspace, path):
            return True
        return self.workspace.get_relative_path(path) == path and not (root / path).exists()

    def _update_overlay(self) -> None:
        """Overlays the editor buffers whose text differs from the file on disk."""
        with self._lock:
            self._view.buffers = {
                path: buffer
                for path, buffer in self._editor_buffers.items()
                if is_indexable(path) and buffer.differs_from(self.workspace.root)
            }

    def _query_current[T: (Definition, Hit)](self, query: Callable[[], list[T]]) -> list[T]:
        """Runs `query`, indexes the pending files among its results, and retries. Omits files that remain pending."""
        results = query()
        for _ in range(_MAX_QUERY_RETRIES):
            if not self._index_pending({each.path for each in results}):
                break
            results = query()
        return [each for each in results if self._is_current(each.path)]

    def _is_current(self, path: str) -> bool:
        return path in self._view.buffers or not self._builder.is_pending(path)

    def _index_pending(self, paths: Collection[str]) -> bool:
        has_pending = self.get_freshness().pending > 0
        return has_pending and self._view.run_with_recovery(lambda: self._builder.index_paths(paths))

    def _recover_store(self, store: IndexStore) -> None:
        get_logger(__name__).warning("The code index in %s is corrupt. Rebuilding it.", store.path)
        self._stores.replace_store(store)
        if self._thread:
            self._builder.update_inline()
            self._wake_event.set()
        else:
            self._builder.refresh()

    def _run_update_loop(self) -> None:
        while not self._builder.stop_event.is_set():
            self._wake_event.clear()
            try:
                self._view.run_with_recovery(self._builder.refresh)
                delay = max(_IDLE_SECONDS, self.tracker.scan_seconds / _IDLE_CPU_FRACTION)
            except Exception:
                get_logger(__name__).exception("The code index could not be updated.")
                delay = _RETRY_SECONDS
            self._wake_event.wait(delay)
        self._stores.close()
