"""The records that the stages of the turn pipeline share."""

import os
import sqlite3
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from afterword.errors import UserError
from afterword.project import Project
from afterword.recall.model import RecallResult, Request
from afterword.session.reporting import Notice, describe_error
from afterword.storage.background import SerialExecutor
from afterword.workspace.undo.model import Change, ToolCall

if TYPE_CHECKING:
    from afterword.memory.store.episodes import EpisodeStore
    from afterword.workspace.undo.history import Checkpoint


@dataclass(frozen=True)
class Interface:
    """How one interface, such as the ACP proxy, uses the pipeline."""

    name: str = ""  # Equal in all processes of one interface.
    notify: Callable[[Notice], None] = lambda notice: None  # Called on any thread.
    takes_snapshots: bool = False  # For undo, and for the exact changes of a turn.
    executor: SerialExecutor | None = None  # Runs the writes. By default each conversation has its own.
    # Each event may reach another process, and a turn that is interrupted has no event at its end. True for hooks.
    is_stateless: bool = False


@dataclass(eq=False)
class SessionScope:
    """Identifies a conversation, and holds its recording switch."""

    project: Project
    session_id: str
    directory: Path
    agent: str
    shared_only: bool = False  # The client is not the owner, so nothing is recorded.
    max_block_length: int = sys.maxsize  # The agent's own limit on injected text, in characters.

    @property
    def is_recording(self) -> bool:
        return not self.shared_only and self.project.memory.recording.is_enabled(self.session_id)

    @property
    def is_certainly_recording(self) -> bool:
        """Like `is_recording`, but false if the switches are unreadable, since one may be off."""
        with suppress(UserError, sqlite3.Error):
            return self.is_recording
        return False

    @property
    def can_store_copies(self) -> bool:
        """Whether file contents may be stored. They may come from a nested repository, so its switch counts too."""
        nested = (each.project.memory.recording for each in self.project.list_nested_repositories())
        return self.is_recording and all(recording.is_enabled() for recording in nested)

    def set_recording(self, enabled: bool) -> None:
        """Stored on disk, so that the switch still holds when the conversation is resumed."""
        self.project.memory.recording.set_enabled(enabled, self.session_id)


@dataclass(eq=False)
class OpenTurn:
    """A turn between `begin_turn` and `end_turn`."""

    request: Request
    id: str = field(default_factory=lambda: os.urandom(8).hex())
    started_at: float = field(default_factory=time.time)
    commit: str = ""  # HEAD at the start.
    answer_symbols: list[str] = field(default_factory=list)  # Of the exact results that were injected.
    has_note: bool = False  # Its remember request was saved.
    tool_calls: dict[str, list[ToolCall]] = field(default_factory=dict)  # By call id.
    opened_paths: dict[str, list[str]] = field(default_factory=dict)  # The files read or edited, by call id.
    # The row is paired with its store because `memory link` may switch stores mid-turn. None if not recorded.
    episode: tuple[EpisodeStore, int] | None = None
    checkpoint: Checkpoint | None = None

    # The remaining fields exist only in the process that set them.
    recall: RecallResult = field(default_factory=RecallResult)
    recall_error: Exception | None = None
    # Call it after sending the prompt. It starts the turn's writes, and further calls do nothing.
    confirm: Callable[[], object] = lambda: None
    is_duplicate: bool = False  # Another interface handles the same turn.
    cursor: object = None  # The file tracker's position at the start, for an interface that takes no snapshot.
    snapshot_task: Future[None] | None = None  # The latest snapshot: the opening one, then the closing one.
    changes: list[Change] | None = None  # Set by the closing snapshot.
    unrecorded_root: Path | None = None  # The repository that turned recording off during this turn.

    @property
    def undo_number(self) -> int | None:
        """None unless the closing snapshot has found that the agent changed files."""
        is_undoable = self.checkpoint and self.changes and self.checkpoint.turn.has_agent_changes
        return self.checkpoint.turn.number if self.checkpoint and is_undoable else None

    def list_tool_calls(self) -> list[ToolCall]:
        return [call for calls in self.tool_calls.values() for call in calls]


def build_failed_recall(error: Exception) -> RecallResult:
    return RecallResult(warnings=[f"Recall failed, so the prompt went without it: {describe_error(error)}"])
