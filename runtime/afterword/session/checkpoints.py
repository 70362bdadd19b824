"""Takes one conversation's undo snapshots, in order and off the caller's thread."""

from concurrent.futures import wait
from dataclasses import astuple, replace

from afterword.memory.items import sanitize_text
from afterword.memory.store.episodes import Outcome, make_title
from afterword.session.fast_path import list_activity_rows
from afterword.session.model import Interface, OpenTurn, SessionScope
from afterword.session.reporting import Notice, describe_error
from afterword.storage.background import SerialExecutor
from afterword.workspace.files import TooManyFilesError
from afterword.workspace.undo.activity import Event
from afterword.workspace.undo.model import ToolCall

SNAPSHOT_TIMEOUT_SECONDS = 10


class CheckpointQueue(SerialExecutor):
    """Separate from the queue of writes, so that a locked memory file cannot delay a snapshot."""

    def __init__(self, scope: SessionScope, interface: Interface) -> None:
        super().__init__(self._report_failure)
        self._scope, self._notify, self._last_failure = scope, interface.notify, ""
        self._is_enabled = interface.takes_snapshots and not scope.shared_only  # A guest cannot undo.
        self._is_stateless = interface.is_stateless

    def open_checkpoint(self, turn: OpenTurn) -> None:
        def take_snapshot() -> None:
            history = self._scope.project.undo_history
            turn.checkpoint = history.begin_turn(self._scope.session_id, persistent=self._scope.can_store_copies)

        if self._is_enabled and not turn.snapshot_task and not turn.is_duplicate:
            turn.snapshot_task = self.submit(take_snapshot)

    def wait_until_open(self, turn: OpenTurn) -> None:
        """A snapshot that ends after the agent has the prompt may hold the agent's edits, so it is discarded."""
        if turn.snapshot_task and wait([turn.snapshot_task], SNAPSHOT_TIMEOUT_SECONDS).not_done:
            self.submit(lambda: self.discard_checkpoint(turn))
            reason = f"reading the files took over {SNAPSHOT_TIMEOUT_SECONDS} s"
            self._notify(Notice(f"This turn cannot be undone: {reason}.", is_warning=True))

    def discard_checkpoint(self, turn: OpenTurn) -> None:
        if checkpoint := turn.checkpoint:
            turn.checkpoint = None
            self._scope.project.undo_history.discard_turn(checkpoint)

    def add_tool_call(self, turn: OpenTurn, call_id: str, calls: list[ToolCall]) -> None:
        """Stores `calls` in `turn`, with workspace-relative paths, and reports them to concurrent conversations."""
        project, directory = self._scope.project, self._scope.directory

        def normalize_paths(call: ToolCall) -> ToolCall:
            paths = (project.workspace.get_relative_path(path, directory) for path in call.paths)
            return replace(call, paths=tuple(dict.fromkeys(filter(None, paths))))

        turn.tool_calls[call_id] = list(map(normalize_paths, calls))
        for call in turn.tool_calls[call_id]:
            if self._is_stateless:  # A hook reports a call after its end, and its turn may have no checkpoint.
                rows = list_activity_rows(turn.checkpoint.turn.id if turn.checkpoint else turn.id, *astuple(call))
                project.undo_history.activity.add_events(map(Event._make, rows))
            elif turn.checkpoint:
                project.undo_history.report_tool_call(turn.checkpoint, call)

    def close_checkpoint(self, turn: OpenTurn, outcome: Outcome) -> None:
        def take_snapshot() -> None:
            if checkpoint := turn.checkpoint:
                checkpoint.turn.title = make_title(sanitize_text(turn.request.search_text))
                checkpoint.turn.outcome, history = outcome, self._scope.project.undo_history
                turn.changes = history.end_turn(
                    checkpoint, turn.list_tool_calls(), persistent=self._scope.can_store_copies
                )

        turn.snapshot_task = self.submit(take_snapshot)

    def _report_failure(self, error: Exception) -> None:
        reason = "the workspace has too many files" if isinstance(error, TooManyFilesError) else describe_error(error)
        if reason != self._last_failure:
            self._last_failure = reason
            self._notify(Notice(f"Undo is not available for this turn: {reason}", True, error))
