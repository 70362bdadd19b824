"""Decides what an undo or a redo writes, and refuses one that would lose someone's work."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from afterword.errors import UserError
from afterword.workspace.undo.activity import ActivityLog
from afterword.workspace.undo.attribution import find_foreign_writes
from afterword.workspace.undo.model import ABSENT, FileState, TurnRecord
from afterword.workspace.undo.restore import Transition
from afterword.workspace.undo.snapshots import read_path
from afterword.workspace.undo.store import UndoStore

MAX_LISTED_PATHS = 20


@dataclass
class RestorePlan:
    turn: TurnRecord
    transitions: list[Transition] = field(default_factory=list)
    foreign_paths: list[str] = field(default_factory=list)  # Skipped: the agent did not change them.
    uncopied_paths: list[str] = field(default_factory=list)  # Skipped: one of the two versions has no copy.

    @property
    def restored_paths(self) -> list[str]:
        return [each.path for each in self.transitions if each.target.has_content]

    @property
    def deleted_paths(self) -> list[str]:
        return [each.path for each in self.transitions if each.current.has_content and not each.target.has_content]


def plan_undo(
    root: Path, turn: TurnRecord, store: UndoStore, activity: ActivityLog, *, force: bool, include_all: bool
) -> RestorePlan:
    """Also adds to `store` the content that the plan overwrites."""
    plan, conflicts = RestorePlan(turn), dict[str, list[str]]()
    # In this order: a turn that ends meanwhile publishes its writes before it clears its "running" event.
    has_concurrent_command = any(
        each.actor != turn.id for each in activity.list_commands(turn.started_at, turn.ended_at)
    )
    edited_paths, command_paths = find_foreign_writes(turn, activity)
    for change in turn.changes:
        path, is_inferred = change.path, change.source != "edit"
        if not include_all and (change.source == "other" or (is_inferred and path in edited_paths)):
            plan.foreign_paths += [path] * (not change.is_directory)
            continue
        current, content = read_path(root, path)
        if current == change.before and not current.is_unknown:
            continue
        conflict = ""
        if current.is_unknown or not _has_copy(change.before, store):
            plan.uncopied_paths.append(path)
            conflict = "" if change.is_ignored else "there is no copy of {}"
        elif is_inferred and change.is_ignored and current != change.after and not force:
            plan.foreign_paths.append(path)  # Build output that has been written again.
        else:
            if current != change.after and not (change.is_directory and (current.is_directory or current == ABSENT)):
                conflict = "{} changed after that turn"
            elif path in edited_paths or change.is_contested:
                conflict = "you or another conversation also edited {} during that turn"
            elif is_inferred and (has_concurrent_command or path in command_paths):
                conflict = "another conversation's command may have changed {}"
            _add_transition(plan, Transition(path, current, change.before), content, store)
        if conflict:
            conflicts.setdefault(conflict, []).append(path)
    _check_unsaved_buffers(plan, activity, "undone")
    if conflicts and not force:
        reasons = "; ".join(reason.format(format_paths(paths)) for reason, paths in conflicts.items())
        raise UserError(
            f"Nothing was undone: {reasons}. `/undo {turn.number}{' --all' * include_all} --force` restores what "
            "it can regardless, and `/redo` brings back what that overwrites."
        )
    return plan


def plan_redo(root: Path, turn: TurnRecord, store: UndoStore, activity: ActivityLog) -> RestorePlan:
    plan, conflicts = RestorePlan(turn), []
    for change in turn.changes:
        if change.overwritten:
            current, content = read_path(root, change.path)
            if current == change.overwritten or (
                current.is_directory and change.is_directory and current != change.before
            ):
                continue
            if current not in (change.before, ABSENT):
                conflicts.append(change.path)
            _add_transition(plan, Transition(change.path, current, change.overwritten), content, store)
    _check_unsaved_buffers(plan, activity, "redone")
    if conflicts:
        raise UserError(f"Nothing was redone: {format_paths(conflicts)} changed after the undo. Move it away first.")
    return plan


def format_paths(paths: Collection[str]) -> str:
    omitted_count = len(paths) - MAX_LISTED_PATHS
    return ", ".join(list(paths)[:MAX_LISTED_PATHS]) + f" and {omitted_count:,} more" * (omitted_count > 0)


def _has_copy(state: FileState, store: UndoStore) -> bool:
    return store.has_blob(state.digest) if state.has_content else not state.is_unknown


def _add_transition(plan: RestorePlan, transition: Transition, current_content: bytes, store: UndoStore) -> None:
    if transition.current.has_content:
        store.add_blob(transition.current.digest, current_content)
    plan.transitions.append(transition)


def _check_unsaved_buffers(plan: RestorePlan, activity: ActivityLog, verb: str) -> None:
    """The editor's next save would overwrite the restored file."""
    unsaved_paths = {event.path for event in activity.list_unsaved()}
    if paths := [each.path for each in plan.transitions if each.path in unsaved_paths]:
        raise UserError(f"Nothing was {verb}: {format_paths(paths)} has unsaved changes.")
