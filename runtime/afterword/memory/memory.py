"""The facade over one workspace's memory stores, catalog and background tasks."""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from afterword.config import Settings, create_private_directory, get_data_directory
from afterword.memory.catalog.indexer import CatalogIndexer, Progress
from afterword.memory.catalog.recent_commits import RecentCommits
from afterword.memory.catalog.store import Catalog, CatalogView
from afterword.memory.catalog.vectors import VectorIndex
from afterword.memory.decisions.note_repository import NoteRepository
from afterword.memory.sources.commits import GitHistory
from afterword.memory.store.episodes import EpisodeStore
from afterword.memory.store.file import MemoryFile
from afterword.memory.store.notes import NoteStore
from afterword.memory.store.recording import RecordingPolicy
from afterword.memory.store.related import review_related_memories
from afterword.memory.team import get_team_url
from afterword.memory.team.background import BackgroundSync
from afterword.storage.background import BackgroundTask
from afterword.storage.database import is_corrupt
from afterword.workspace.git import read_head, run_git
from afterword.workspace.identity import Workspace

MAX_BATCHES_PER_PROMPT = 4
COMMIT_INDEXING_TIMEOUT = 0.4  # Seconds. Covers a new commit or a pull. Initial indexing continues in the background.
MAX_EMBEDDINGS_PER_COMMAND = 60  # Items. Each command embeds one more batch, notes and episodes first.


class Memory:
    def __init__(self, workspace: Workspace, settings: Settings, *, is_time_limited: bool = False) -> None:
        """With `is_time_limited`, `index_pending` does a bounded amount of work and downloads nothing."""
        self._workspace, self._settings, self._is_time_limited = workspace, settings, is_time_limited
        self.file = MemoryFile(workspace.memory_directory)
        self.recording = RecordingPolicy(self.file, is_enabled_for_process=settings.record)
        self.episodes = EpisodeStore(self.file)
        user_file = MemoryFile(create_private_directory(get_data_directory() / "memory" / "user"))
        notes = NoteStore(self.file, "repository", lambda: read_head(workspace.root)[1] if workspace.common_dir else "")
        self.notes = NoteRepository(notes, NoteStore(user_file, "user"))
        self.history = GitHistory(workspace)
        self.recent_commits = RecentCommits()
        self.notices = review_related_memories(workspace, self.file)
        self._open_catalog()
        self._indexing_tasks: tuple[BackgroundTask, BackgroundTask] | None = None
        self._sync_tasks: list[BackgroundTask] = []
        self._waited_for_commits = False
        self._embedded_version: object = None
        self._move_log, self._move_count = self.file.path.with_name("moves"), 0

    @property
    def is_recording(self) -> bool:
        return self.recording.is_enabled()

    @cached_property
    def author(self) -> str:
        return (run_git(self._workspace.root, "config", "user.name") or "").strip()

    def refresh_notices(self) -> None:
        self.notices = review_related_memories(self._workspace, self.file)

    def record_move(self) -> None:
        """Signals to running processes that a repository was linked from this memory to another."""
        self._move_log.touch(0o600)
        with self._move_log.open("ab") as moves:
            moves.write(b".")

    def may_have_moved(self) -> bool:
        """Returns whether any process has called `record_move` since the previous call."""
        previous_count = self._move_count
        self._move_count = self._move_log.stat().st_size if os.path.exists(self._move_log) else 0
        return previous_count != self._move_count

    def get_view(self, *, shared_only: bool = False) -> CatalogView:
        return CatalogView(self.catalog, self._workspace.tree_id, shared_only)

    def refresh(self, commits: Progress | None = None, vectors: Progress | None = None) -> None:
        """Indexes and embeds all pending items, and downloads the model if needed. Blocks until done."""
        self._indexer.index_changes()
        self._indexer.index_commits(commits)
        self.history.commit_graph.update()
        self.vectors.embed_pending(vectors)

    def index_pending(self, *, vectors: bool = False) -> bool:
        """Indexes new items. Returns False if a background task is still indexing commits."""
        if self._is_time_limited:
            return self._index_within_limits(vectors)
        if not self._indexing_tasks:
            self._indexer.index_changes()
            self._indexer.index_commits()
            if vectors:
                self.vectors.embed_pending(limit=MAX_EMBEDDINGS_PER_COMMAND)
            return True
        indexing, embedding = self._indexing_tasks
        is_store_indexed = self._indexer.index_changes(MAX_BATCHES_PER_PROMPT)
        is_history_indexed = self._indexer.has_current_commits()
        if not (is_store_indexed and is_history_indexed):
            is_history_indexed = indexing.request_run().wait(0 if self._waited_for_commits else COMMIT_INDEXING_TIMEOUT)
        self._waited_for_commits = not is_history_indexed
        embedding.request_run()
        return is_history_indexed

    def start_background_tasks(self) -> None:
        """Moves bulk indexing and embedding to background threads. Git and ONNX Runtime do not hold the GIL."""
        self._indexing_tasks = (
            BackgroundTask("reading history", self._index_sources),
            BackgroundTask("embedding", self._embed_pending),
        )
        if url := get_team_url():
            self._sync_tasks = [BackgroundSync(self.notes.scopes["repository"], self._workspace.repository_id, url)]
        self.wake_background_tasks()

    def wake_background_tasks(self) -> None:
        """Call after a write, so that it is indexed before the next prompt."""
        for task in (*(self._indexing_tasks or ()), *self._sync_tasks):
            task.request_run()

    def close(self) -> None:
        for task in (*(self._indexing_tasks or ()), *self._sync_tasks):
            task.stop()

    def recover_catalog(self, error: sqlite3.Error) -> bool:
        """Recreates the catalog if `error` was caused by its corruption. Never modifies the memory file."""
        with suppress(sqlite3.DatabaseError):
            if not is_corrupt(error) or self.catalog.fetch_value("PRAGMA quick_check") == "ok":
                return False
        self.catalog.discard()
        self._open_catalog()
        return True

    def _open_catalog(self) -> None:
        self.catalog = Catalog(self._workspace.memory_directory)
        self.vectors = VectorIndex(self.catalog, self._settings.embedding_model)
        self._indexer = CatalogIndexer(self._workspace, self.catalog, self.history, list(self.notes.scopes.values()))

    def _index_within_limits(self, vectors: bool) -> bool:
        """Each call continues where the last one stopped. Only the first call in a process reads commits."""
        deadline = time.monotonic() + COMMIT_INDEXING_TIMEOUT

        def check_deadline(done: int, total: int) -> None:
            if done < total and time.monotonic() > deadline:
                raise TimeoutError

        self._indexer.index_changes(MAX_BATCHES_PER_PROMPT)
        with suppress(TimeoutError):
            if not self._waited_for_commits:
                self._waited_for_commits = True
                self._indexer.index_commits(check_deadline)
            if vectors and self.vectors.list_pending() and self.vectors.load_model():
                self.vectors.embed_pending(check_deadline, limit=MAX_EMBEDDINGS_PER_COMMAND)
        return self._indexer.has_current_commits()

    def _index_sources(self, checkpoint: Callable[..., None]) -> None:
        self._indexer.index_changes()
        self._indexer.index_commits(checkpoint)
        if self._indexing_tasks:
            self._indexing_tasks[1].request_run()

    def _embed_pending(self, checkpoint: Callable[..., None]) -> None:
        self.history.commit_graph.update()  # In this task, because no prompt waits for it.
        if self.vectors.has_vectors():
            self.vectors.load_model()
        # This task runs before every prompt. `data_version` detects a write by another connection cheaply.
        if (version := (self.catalog, self.catalog.fetch_value("PRAGMA data_version"))) != self._embedded_version:
            self.vectors.embed_pending(checkpoint)
            self._embedded_version = version
