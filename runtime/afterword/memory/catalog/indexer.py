"""Incrementally updates the catalog from the memory files, git history and ADRs."""

import json
import threading
from collections.abc import Callable
from functools import cache, partial
from itertools import batched
from typing import Any

from afterword.memory.catalog import decision_indexer
from afterword.memory.catalog.item_builders import build_adr_item, build_episode_item, build_note_item
from afterword.memory.catalog.store import Catalog
from afterword.memory.decisions.overrides import Overrides
from afterword.memory.sources import adrs
from afterword.memory.sources.commits import COMMIT_BATCH_SIZE, Commit, GitHistory
from afterword.memory.store.episodes import EpisodeStore
from afterword.memory.store.notes import NoteStore
from afterword.workspace.git import read_head, read_shallow_commits
from afterword.workspace.identity import Workspace

CHANGE_BATCH_SIZE = 50  # Changes per transaction. Bounds the time that another process waits for the write lock.

Progress = Callable[[int, int], None]


class CatalogIndexer:
    def __init__(self, workspace: Workspace, catalog: Catalog, history: GitHistory, sources: list[NoteStore]) -> None:
        self._workspace, self._catalog, self._history, self._sources = workspace, catalog, history, sources
        self._tree_id = workspace.tree_id
        self._commit_lock = threading.Lock()
        self._overrides: tuple[object, Overrides] | None = None  # With each file's last revision id when it was read.

    def index_changes(self, max_batches: int = 1 << 30) -> bool:
        """Indexes changed ADRs and up to `max_batches` batches per memory file. Returns whether none are pending."""
        self._index_adrs()
        return all([self._index_file_changes(notes, max_batches) for notes in self._sources])  # noqa: C419

    def has_current_commits(self) -> bool:
        return self._get_position() == self._get_indexed_position()

    def index_commits(self, progress: Progress | None = None) -> None:
        with self._commit_lock:
            if self.has_current_commits():
                return
            position, (old_head, old_shallow) = self._get_position(), self._get_indexed_position()
            is_incremental = old_head and position[0] and old_shallow == position[1]
            difference = is_incremental and self._history.diff_reachable(position[0], old_head)
            if not (difference := difference or self._diff_reachable(position[0])):
                return  # Git failed, which does not mean that the history is empty. The next call retries.
            added, removed = difference
            if old_shallow != position[1]:  # Release 0.1.0 stored a timestamp here.
                self._reread_commits(old_shallow if isinstance(old_shallow, list) else position[1])
            unindexed_sql = (
                "SELECT value FROM json_each(?) WHERE NOT EXISTS (SELECT 1 FROM items WHERE ref = 'commit:'||value)"
            )
            for start in range(0, len(added), COMMIT_BATCH_SIZE):
                batch = added[start : start + COMMIT_BATCH_SIZE]
                unindexed = self._catalog.fetch_column(unindexed_sql, json.dumps(batch))
                commits = list(self._history.read_commits(unindexed)) if unindexed else []
                with self._catalog.transaction() as connection:
                    # Clear the indexed HEAD, so that an interrupted run is followed by a full comparison.
                    self._catalog.set_state(f"head {self._tree_id}", None)
                    for commit in commits:
                        self._put_commit(commit)
                    connection.executemany(
                        "INSERT OR IGNORE INTO reachable VALUES (?, ?)", self._build_reachable_rows(batch)
                    )
                if progress:
                    progress(start + len(batch), len(added))
            with self._catalog.transaction() as connection:
                connection.executemany(
                    "DELETE FROM reachable WHERE tree = ? AND ref = ?", self._build_reachable_rows(removed)
                )
                self._catalog.set_state(f"head {self._tree_id}", position)

    def _reread_commits(self, shas: list[str]) -> None:
        """Reindexes former boundary commits, whose changed files are known only after the clone is deepened."""
        for batch in batched(shas, COMMIT_BATCH_SIZE, strict=False):
            for commit in self._history.read_commits(batch):
                self._put_commit(commit)

    def _put_commit(self, commit: Commit) -> None:
        self._catalog.put_item(commit.item)
        renames = [(*rename, commit.item.ref, commit.item.at) for rename in commit.renames]
        self._catalog.connection.executemany("INSERT OR IGNORE INTO renames VALUES (?, ?, ?, ?)", renames)

    def _get_position(self) -> list[Any]:
        """Returns HEAD and the boundary commits of a shallow clone."""
        common_dir = self._workspace.common_dir
        return [read_head(self._workspace.root)[0] if common_dir else "", read_shallow_commits(common_dir)]

    def _get_indexed_position(self) -> list[Any]:
        return self._catalog.get_state(f"head {self._tree_id}") or ["", []]

    def _diff_reachable(self, commit: str) -> tuple[list[str], list[str]] | None:
        if (reachable := self._history.diff_reachable(commit) if commit else ([], [])) is None:
            return None
        previous = set(self._catalog.fetch_column("SELECT substr(ref, 8) FROM reachable WHERE tree = ?", self._tree_id))
        return [sha for sha in reachable[0] if sha not in previous], list(previous.difference(reachable[0]))

    def _build_reachable_rows(self, shas: list[str]) -> list[tuple[str, str]]:
        return [(self._tree_id, f"commit:{sha}") for sha in shas]

    def _index_file_changes(self, notes: NoteStore, max_batches: int) -> bool:
        name, file = f"changes {notes.scope}", notes.file
        for _ in range(max_batches):
            sequence, nonce = self._catalog.get_state(name) or (0, None)
            if file.get_nonce(sequence) != nonce:  # The file was replaced, or restored from an older copy.
                self._reset_stored_items()
                return self.index_changes(max_batches)
            if not (changes := file.get_changes_after(sequence, CHANGE_BATCH_SIZE)):
                return True
            with self._catalog.transaction():
                for _, ref in changes:
                    kind, memory_id = ref.split(":")
                    self._index_episode(notes, memory_id) if kind == "chat" else self._index_note(notes, memory_id)
                self._catalog.set_state(name, (changes[-1][0], file.get_nonce(changes[-1][0])))
        return False

    def _index_episode(self, notes: NoteStore, episode: str) -> None:
        sql = "SELECT id FROM revisions ORDER BY rowid DESC LIMIT 1"
        ref, version = f"chat:{episode}", [source.file.fetch_value(sql) for source in self._sources]
        if not self._overrides or self._overrides[0] != version:
            self._overrides = version, Overrides(notes, self._sources)
        turns = EpisodeStore(notes.file).get_episode_turns(episode)
        turns, decisions = decision_indexer.extract_decisions(turns, self._overrides[1])
        self._catalog.put_item(item) if (item := build_episode_item(turns)) else self._catalog.delete_item(ref)
        decision_indexer.put_decisions(self._catalog, ref, decisions)

    def _index_note(self, notes: NoteStore, note_id: str) -> None:
        ref, note = f"note:{note_id}", notes.get_note(note_id)
        restated = self._catalog.fetch_column("SELECT restates FROM items WHERE ref = ? AND tree = ''", ref)
        item = note and build_note_item(note, notes.get_branch(note_id))
        self._catalog.put_item(item) if item else self._catalog.delete_item(ref)
        for decision_ref in {*restated, item.restates if item else ""} - {""}:
            decision_indexer.merge_statements(self._catalog, decision_ref)
        if note and note.revisions[1:]:
            repository_notes = next(source for source in self._sources if source.scope == "repository")
            for episode in decision_indexer.find_overridden_episodes(self._catalog, repository_notes, note):
                self._index_episode(repository_notes, episode)

    def _reset_stored_items(self) -> None:
        with self._catalog.transaction():
            for ref in self._catalog.fetch_column("SELECT ref FROM items WHERE kind IN ('note', 'chat', 'decision')"):
                self._catalog.delete_item(ref)
            self._catalog.execute("DELETE FROM statements")
            self._catalog.execute("DELETE FROM state WHERE name LIKE 'changes %'")

    def _index_adrs(self) -> None:
        name = f"records {self._tree_id}"
        shallow = read_shallow_commits(self._workspace.common_dir)[:1]  # Deepening a clone reveals dates.
        current = {path: [*stamp, *shallow] for path, stamp in adrs.get_file_stamps(self._workspace).items()}
        previous = self._catalog.get_state(name) or {}
        if current != previous:
            get_creation_times = cache(partial(adrs.get_creation_times, self._workspace))
            changed = [path for path in current.keys() | previous.keys() if current.get(path) != previous.get(path)]
            items = {
                path: build_adr_item(self._workspace, path, get_creation_times) if path in current else None
                for path in changed
            }
            with self._catalog.transaction():
                for path, item in items.items():
                    if item:
                        self._catalog.put_item(item, self._tree_id)
                    else:
                        self._catalog.delete_item(f"adr:{path}", self._tree_id)
                self._catalog.set_state(name, current)
