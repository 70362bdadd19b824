"""The undo history of one work tree: a snapshot at each turn's start and end, and undo and redo by session."""

import os
import threading
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from afterword.errors import UserError
from afterword.workspace.changes import ChangeTracker
from afterword.workspace.identity import Workspace
from afterword.workspace.ignore import is_tool_directory
from afterword.workspace.undo.activity import ActivityLog, Event
from afterword.workspace.undo.attribution import attribute_changes
from afterword.workspace.undo.model import ABSENT, UNKNOWN_FILE, Change, FileState, ToolCall, TurnRecord
from afterword.workspace.undo.plan import RestorePlan, format_paths, plan_redo, plan_undo
from afterword.workspace.undo.restore import apply_transitions
from afterword.workspace.undo.snapshots import Snapshots, read_path
from afterword.workspace.undo.store import MAX_AGE_DAYS, UndoStore, delete_expired_copies, get_store_path, open_store


class Checkpoint(NamedTuple):
    turn: TurnRecord
    snapshots: Snapshots


class UndoHistory:
    """A `persistent` turn is stored on disk, where any process can end or undo it. Others stay in process memory."""

    def __init__(self, workspace: Workspace, tracker: ChangeTracker) -> None:
        self.workspace, self._tracker = workspace, tracker
        self._snapshots: dict[bool, Snapshots] = {}  # By `persistent`.
        self._lock = threading.RLock()

    @cached_property
    def activity(self) -> ActivityLog:
        return ActivityLog(self.workspace)

    def prepare(self, *, persistent: bool) -> None:
        """Hashes the files, so that the first prompt does not wait for it. Copies nothing."""
        with self._lock:
            snapshots = self._get_snapshots(persistent)
            with snapshots.store.database.transaction():
                if not snapshots.states and not snapshots.store.has_open_turn():
                    snapshots.update(copy=False)
        delete_expired_copies()

    def begin_turn(self, session: str, *, persistent: bool) -> Checkpoint:
        """Takes the initial snapshot. Call it before the prompt is sent to the agent."""
        with self._lock:
            self.activity.close_orphaned_events()  # A command that was killed before this turn cannot overlap it.
            if persistent:
                self._end_interrupted_turns(session)
            snapshots = self._get_snapshots(persistent)
            with snapshots.store.database.transaction():
                snapshots.update()
                turn = TurnRecord(os.urandom(8).hex(), session, time.time(), snapshots.commit)
                snapshots.store.save_turn(turn)
        return Checkpoint(turn, snapshots)

    def find_open_checkpoint(self, session: str, turn_id: str) -> Checkpoint | None:
        """The checkpoint of the open turn `turn_id`, which another process may have begun."""
        return next((each for each in self._load_checkpoints(session, is_open=True) if each.turn.id == turn_id), None)

    def report_tool_call(self, checkpoint: Checkpoint, call: ToolCall) -> None:
        """Publishes `call` to the activity log, so that concurrent conversations see it before this turn ends."""
        if call.paths:
            self.activity.add_edits(checkpoint.turn.id, call.paths)
        if call.is_command:
            self.activity.set_running(checkpoint.turn.id, call.started_at)

    def discard_turn(self, checkpoint: Checkpoint) -> None:
        with self._lock:
            checkpoint.snapshots.store.delete_turn(checkpoint.turn.id)
            self.activity.clear_running(checkpoint.turn.id)

    def end_turn(self, checkpoint: Checkpoint, calls: Sequence[ToolCall], *, persistent: bool = True) -> list[Change]:
        """Returns the changes made during the turn. Stores `checkpoint.turn`, numbered, if there are any.

        If recording was turned off during the turn, `persistent` is false and the turn moves to process memory.
        """
        turn, snapshots = checkpoint
        with self._lock, snapshots.store.database.transaction():
            # A purge deletes an open turn, and the session's next prompt ends one.
            if not (stored := snapshots.store.load_turn(turn.id)) or stored.ended_at:
                self.activity.clear_running(turn.id)
                return []
            target = snapshots if persistent else self._get_snapshots(persistent=False)
            snapshots.update(copy=target is snapshots)
            changes = self._list_changes(checkpoint, {path for call in calls for path in call.paths})
            turn.ended_at, turn.changes = time.time(), changes
            turn.edit_intervals = [(path, call.started_at, call.ended_at) for call in calls for path in call.paths]
            attribute_changes(self.workspace.root, turn, calls, self.activity)
            self._publish_command_writes(turn)
            self.discard_turn(checkpoint)
            if changes:
                snapshots.copy_blobs((each.before.digest for each in changes if each.before.has_content), target.store)
                self._append_turn(turn, target.store)
            snapshots.store.enforce_limits()
        return changes

    def link_episode(self, checkpoint: Checkpoint, episode_row: int) -> None:
        store = checkpoint.snapshots.store
        with self._lock, store.database.transaction():
            if turn := store.load_turn(checkpoint.turn.id):
                turn.episode_row = episode_row
                store.save_turn(turn)

    def read_content(self, checkpoint: Checkpoint, state: FileState) -> bytes | None:
        with self._lock:
            return b"" if state == ABSENT else checkpoint.snapshots.store.read_blob(state.digest)

    def list_turns(self, session: str) -> list[TurnRecord]:
        """The turns during which files changed, oldest first."""
        return [checkpoint.turn for checkpoint in self._load_checkpoints(session, is_open=False)]

    def undo(self, session: str, number: int | None, *, force: bool = False, include_all: bool = False) -> RestorePlan:
        """Reverts turn `number`, by default the last one that the agent changed files in and that is not undone."""
        with self._lock:
            self.activity.close_orphaned_events()  # First, since ending a turn clears its "running" events.
            self._end_interrupted_turns(session)
            turn, snapshots = _select_turn(self._load_checkpoints(session, is_open=False), number, include_all)
            store, root = snapshots.store, self.workspace.root
            # Committed before the first write, so that what is overwritten survives a crash.
            with store.database.transaction():
                plan = plan_undo(root, turn, store, self.activity, force=force, include_all=include_all)
                if not plan.transitions and plan.foreign_paths and not turn.has_agent_changes:
                    raise UserError(
                        f"Nothing was undone: {format_paths(plan.foreign_paths)} changed during turn {turn.number}, "
                        f"but no tool call is known to have done it. `/undo {turn.number} --all` reverts that too."
                    )
                overwritten = {each.path: each.current for each in plan.transitions}
                for change in turn.changes:
                    change.overwritten = overwritten.get(change.path, change.overwritten)
                store.save_turn(turn)
            self._apply_plan(plan, store, "undone")
            turn.undone_at = time.time()
            store.save_turn(turn)
            return plan

    def redo(self, session: str, number: int | None) -> RestorePlan:
        """Reverses the undo of turn `number`, by default the latest undo."""
        with self._lock:
            checkpoints = self._load_checkpoints(session, is_open=False)
            undone = [each for each in checkpoints if each.turn.undone_at and number in (None, each.turn.number)]
            if not undone:
                raise UserError(f"Turn {number} is not undone." if number else "There is no undo to reverse.")
            turn, snapshots = max(undone, key=lambda each: each.turn.undone_at)
            with snapshots.store.database.transaction():
                plan = plan_redo(self.workspace.root, turn, snapshots.store, self.activity)
            self._apply_plan(plan, snapshots.store, "redone")
            turn.undone_at = 0
            for change in turn.changes:
                change.overwritten = None
            snapshots.store.save_turn(turn)
            return plan

    def _get_snapshots(self, persistent: bool) -> Snapshots:
        if persistent not in self._snapshots:
            store = open_store(self.workspace) if persistent else UndoStore(None)
            self._snapshots[persistent] = Snapshots(self.workspace, self._tracker, store)
        return self._snapshots[persistent]

    def _load_checkpoints(self, session: str, *, is_open: bool) -> list[Checkpoint]:
        with self._lock:
            if get_store_path(self.workspace).exists():
                self._get_snapshots(persistent=True)
            checkpoints = [
                Checkpoint(turn, snapshots)
                for snapshots in self._snapshots.values()
                for turn in snapshots.store.load_turns(session, is_open=is_open)
            ]
        return sorted(checkpoints, key=lambda each: each.turn.number)

    def _end_interrupted_turns(self, session: str) -> None:
        """A turn whose process died has no tool calls on record, so none of its changes is attributed."""
        for checkpoint in self._load_checkpoints(session, is_open=True):
            self.end_turn(checkpoint, [])

    def _list_changes(self, checkpoint: Checkpoint, edited_paths: set[str]) -> list[Change]:
        snapshots, changes = checkpoint.snapshots, []
        originals = snapshots.store.load_originals(checkpoint.turn.id)
        # An edit of a path that the snapshot does not cover is kept, so that the undo can name it.
        for path in edited_paths - originals.keys():
            state = snapshots.states.get(path) or read_path(self.workspace.root, path)[0]
            if state.is_unknown or (state != ABSENT and path not in snapshots.states):
                changes.append(Change(path, UNKNOWN_FILE, state, is_ignored=True))
        for path, before in originals.items():
            after = snapshots.states.get(path) or read_path(self.workspace.root, path)[0]
            is_ignored = path in snapshots.inventory.ignored_stamps or before.digest == UNKNOWN_FILE.digest
            change = Change(path, before, after, is_ignored=is_ignored)
            if before != after and (path in edited_paths or _is_relevant(self.workspace.root, change)):
                changes.append(change)
        return changes

    def _publish_command_writes(self, turn: TurnRecord) -> None:
        """Dates each write by the whole turn: file timestamps lag behind the clock, and a deleted file has none."""
        self.activity.add_events(
            Event(change.path, turn.id, "command", turn.started_at, turn.ended_at)
            for change in turn.changes
            if change.source == "command"
        )

    def _append_turn(self, turn: TurnRecord, store: UndoStore) -> None:
        previous = next(reversed(self.list_turns(turn.session)), None)
        turn.number = previous.number + 1 if previous else 1
        if previous and turn.is_retry_of(previous) and store.load_turn(previous.id):
            self.activity.rename_actor(previous.id, turn.id)
            store.delete_turn(previous.id)
            turn.merge_earlier(previous)
        store.save_turn(turn)

    def _apply_plan(self, plan: RestorePlan, store: UndoStore, verb: str) -> None:
        try:
            apply_transitions(self.workspace.root, plan.transitions, store)
        except OSError as error:
            file = error.filename2 or error.filename or "a file"
            raise UserError(f"Nothing was {verb}: cannot write {file}: {error.strerror}.") from error
        self._tracker.invalidate_paths(each.path for each in plan.transitions)
        self.activity.add_edits(plan.turn.id, [*plan.restored_paths, *plan.deleted_paths])


def _is_relevant(root: Path, change: Change) -> bool:
    """Excluded paths appear and change with every build. Only the loss of one is worth reporting."""
    if change.before.is_directory and change.after.is_directory:
        return False
    if not change.is_ignored or change.before.has_content or not (change.before.is_unknown or change.after.is_unknown):
        return True
    return change.after == ABSENT and not is_tool_directory(root / change.path)


def _select_turn(checkpoints: list[Checkpoint], number: int | None, include_all: bool) -> Checkpoint:
    if number:
        if not (selected := next((each for each in checkpoints if each.turn.number == number), None)):
            raise UserError(f"There is no turn {number} in `/undo --list`. Copies are kept for {MAX_AGE_DAYS} days.")
        if selected.turn.undone_at:
            raise UserError(f"Turn {number} is already undone.")
        return selected
    if not (remaining := [each for each in checkpoints if not each.turn.undone_at]):
        raise UserError("There are no edits to undo in this conversation.")
    eligible = [each for each in remaining if each.turn.has_agent_changes or each.turn.outcome == "interrupted"]
    return (remaining if include_all else eligible or remaining)[-1]
