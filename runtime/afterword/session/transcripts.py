"""Saves and loads turn details and drafts under the recording policy. Their format is the interface's own."""

import time
from contextlib import closing
from typing import Any

from afterword.config import get_data_directory
from afterword.memory.store.episodes import EpisodeStore, StoredTurn
from afterword.memory.store.file import open_memory_files
from afterword.project import Project
from afterword.session.model import OpenTurn, SessionScope
from afterword.storage.transcript_store import DRAFTS, TranscriptStore, map_text
from afterword.text.redaction import redact


def save_turn_details(scope: SessionScope, turn: OpenTurn, details: Any) -> None:
    """Does nothing unless `turn` itself was recorded."""
    if turn.episode and scope.can_store_copies:
        episodes, row = turn.episode
        for stored in episodes.get_session_turns(scope.session_id):
            if stored.id == row:
                _save_entry(scope.project, scope.session_id, _get_turn_name(stored), details, turn.started_at)


def load_turns(project: Project, session_id: str) -> list[tuple[StoredTurn, Any]]:
    """Returns each recorded turn with its details, or with None if it has none."""
    with closing(TranscriptStore(get_data_directory())) as store:
        entries = store.load_entries(session_id)
    turns = project.memory.episodes.get_session_turns(session_id)
    # Opens the repositories outside the workspace that the turns used, so that their refs resolve after a restart.
    project.find_repositories(anchor.path for turn in turns for anchor in turn.anchors if anchor.is_external)
    return [(turn, entries.get(_get_turn_name(turn))) for turn in turns]


def delete_conversation(session_id: str) -> None:
    """Excludes it from recall and from lists, in every repository, and deletes its turn details."""
    for file in open_memory_files()[0]:
        EpisodeStore(file).mark_deleted(session_id)
    with closing(TranscriptStore(get_data_directory())) as store:
        store.delete_session(session_id)


def save_drafts(scope: SessionScope, key: str, drafts: Any) -> bool:
    """Replaces the drafts under `key`. Returns False if they cannot be stored, which also deletes the earlier ones."""
    if drafts and scope.can_store_copies:
        return _save_entry(scope.project, key, DRAFTS, drafts, time.time())
    with closing(TranscriptStore(get_data_directory())) as store:
        store.delete_entry(key, DRAFTS)
    return not drafts


def load_drafts(key: str) -> Any:
    with closing(TranscriptStore(get_data_directory())) as store:
        return store.load_entries(key).get(DRAFTS)


def _save_entry(project: Project, session: str, name: str, value: Any, created_at: float) -> bool:
    repositories = [project.workspace.memory_directory.name, *project.list_other_memory_ids()]
    with closing(TranscriptStore(get_data_directory())) as store:
        return store.save_entry(session, name, map_text(value, redact), repositories, created_at)


def _get_turn_name(turn: StoredTurn) -> str:
    """`memory link` changes a turn's id, but not its time."""
    return f"turn {turn.at}"
