"""Links clones and forks to one memory by its id."""

import re
from contextlib import closing
from dataclasses import replace

from afterword.config import get_data_directory
from afterword.errors import UserError
from afterword.memory.memory import Memory
from afterword.memory.store.episodes import EpisodeStore
from afterword.memory.store.file import MemoryFile
from afterword.memory.store.notes import NoteStore
from afterword.memory.store.related import dismiss_memory
from afterword.storage.transcript_store import TranscriptStore
from afterword.workspace import identity
from afterword.workspace.identity import Workspace


def link_repository(workspace: Workspace, memory: Memory, repository_id: str) -> None:
    """Copies `memory` into the memory with `repository_id`, and assigns that id to `workspace`."""
    if not re.fullmatch("[0-9a-f]{16}", repository_id):
        raise UserError(f"{repository_id!r} is not a memory id. `afterword memory link` in the other clone prints one.")
    target = MemoryFile(replace(workspace, repository_id=repository_id).memory_directory)
    if repository_id != workspace.repository_id:
        with target.transaction():
            notes = memory.notes.scopes["repository"].list_notes()
            NoteStore(target, "repository").add_revisions(revision for note in notes for revision in note.revisions)
            branches = memory.file.execute("SELECT note, branch FROM note_branches")
            target.connection.executemany("INSERT OR IGNORE INTO note_branches VALUES (?, ?)", branches)
            _copy_conversations(memory, target)
            # Preserve `record off` settings and import markers.
            for name, value in memory.file.execute("SELECT name, value FROM options"):
                if value == "off" or target.get_option(name) is None:
                    target.set_option(name, value)
            dismiss_memory(target, workspace.repository_id)
    target.set_option("linked", "yes")
    if repository_id != workspace.repository_id:
        with closing(TranscriptStore(get_data_directory())) as store:
            store.link_repository(workspace.repository_id, repository_id)
        identity.link_workspace(workspace, repository_id)
        memory.record_move()


def _copy_conversations(memory: Memory, target: MemoryFile) -> None:
    episodes = EpisodeStore(target)
    for conversation in memory.episodes.list_conversations(include_deleted=True):
        session = conversation.session
        copied = {turn.at for turn in episodes.get_session_turns(session)}
        for turn in memory.episodes.get_session_turns(session):
            if turn.at not in copied:
                episodes.copy_turn(turn, directory=conversation.directory, agent=conversation.agent)
        episodes.set_title(session, conversation.title)
