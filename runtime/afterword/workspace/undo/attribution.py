"""Decides which of the changes made during a turn are its agent's."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from afterword.workspace.undo.activity import EDITOR, ActivityLog, read_change_time
from afterword.workspace.undo.model import ABSENT, Change, ToolCall, TurnRecord

# Notifications of a command's start and end arrive late, and some file systems round timestamps.
COMMAND_MARGIN_SECONDS = 2


def attribute_changes(root: Path, turn: TurnRecord, calls: Sequence[ToolCall], activity: ActivityLog) -> None:
    """Sets `source` on each of `turn.changes`."""
    edited_paths = {path for call in calls for path in call.paths}
    commands = [call for call in calls if call.is_command]
    foreign_paths = find_foreign_writes(turn, activity)[0]
    # If the turn created a file, a deletion may be half of a rename, and undoing only the creation would lose it.
    may_have_renamed = any(change.before == ABSENT and change.path in edited_paths for change in turn.changes)
    margin = COMMAND_MARGIN_SECONDS
    for change in turn.changes:
        changed_at = read_change_time(root / change.path, turn.ended_at)
        is_during_command = any(call.started_at - margin <= changed_at <= call.ended_at + margin for call in commands)
        if change.path in edited_paths:
            edited_at = max(call.ended_at for call in calls if change.path in call.paths)
            change.source = "edit"
            change.is_contested = change.after.has_content and changed_at > edited_at + margin and not is_during_command
        elif change.path in foreign_paths:
            change.source = "other"
        elif change.after == ABSENT:
            change.source = "command" if commands or may_have_renamed else "other"
        else:
            change.source = "command" if is_during_command else "other"
    _attribute_directories(turn.changes, edited_paths)


def find_foreign_writes(turn: TurnRecord, activity: ActivityLog) -> tuple[set[str], set[str]]:
    """The paths that others edited during `turn`, and those that another conversation's commands may have."""
    edited_paths, command_paths = set[str](), set[str]()
    for event in activity.list_writes(turn.started_at, turn.ended_at):
        # An agent may write through the editor, which then reports a save.
        is_own_save = event.actor == EDITOR and any(
            path == event.path and start <= event.ended_at and event.started_at <= end
            for path, start, end in turn.edit_intervals
        )
        if event.actor != turn.id and not is_own_save:
            (edited_paths if event.kind == "edit" else command_paths).add(event.path)
    # An editor reports the rename or deletion of a directory as one event.
    prefixes = tuple(f"{path}/" for path in edited_paths)
    return edited_paths | {change.path for change in turn.changes if change.path.startswith(prefixes)}, command_paths


def _attribute_directories(changes: Sequence[Change], edited_paths: set[str]) -> None:
    """An edit tool creates the parent directories of its file without naming them."""
    parents = {str(parent) for path in edited_paths for parent in PurePosixPath(path).parents}
    for change in changes:
        if change.is_directory and change.path in parents and ABSENT in (change.before, change.after):
            change.source = "edit"
