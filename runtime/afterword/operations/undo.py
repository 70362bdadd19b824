"""Undo and redo of a conversation's file changes."""

from typing import TYPE_CHECKING, Annotated, Any

from afterword.errors import UserError
from afterword.operations.caller import Caller, Result
from afterword.operations.registry import operation
from afterword.text.tokenizer import truncate_line
from afterword.workspace.git import read_head

if TYPE_CHECKING:
    from afterword.session.conversation import Conversation
    from afterword.workspace.undo.plan import RestorePlan

TurnNumber = Annotated[int | None, "a turn's number in `/undo --list`"]


@operation("undo")
def undo_turn(
    caller: Caller,
    turn: TurnNumber = None,
    *,
    force: Annotated[bool, "restore files even if someone else has changed them too"] = False,
    all: Annotated[bool, "also revert changes during the turn that no tool call is known to have made"] = False,
    list: Annotated[bool, "list the turns during which files changed, and undo nothing"] = False,
) -> Result:
    """Restore the files that the last turn changed. Repeat it to go further back, or give a turn's number."""
    from afterword.workspace.undo.plan import format_paths

    conversation = _require_conversation(caller, "undo")
    if list:
        return _list_turns(conversation)
    plan = conversation.undo(turn, force=force, include_all=all)
    lines = [
        f"{_describe_writes(plan)} The turn “{truncate_line(plan.turn.title, 60)}” no longer counts as a decision."
    ]
    if plan.foreign_paths:
        lines.append(f"Left alone, as not known to be the agent's: {format_paths(plan.foreign_paths)}.")
    if plan.uncopied_paths:
        lines.append(f"Not restored, since there is no copy: {format_paths(plan.uncopied_paths)}.")
    if plan.turn.commit and read_head(caller.project.workspace.root)[0] != plan.turn.commit:
        lines.append(f"Git's HEAD has moved since, from {plan.turn.commit[:10]}. Commits and branches are not undone.")
    return Result("\n".join([*lines, "`/redo` reverses this."]), _serialize_plan(plan) | {"undone": True})


@operation("redo")
def redo_turn(caller: Caller, turn: TurnNumber = None) -> Result:
    """Reverse the last undo, or the undo of a given turn."""
    plan = _require_conversation(caller, "redo").redo(turn)
    text = f"{_describe_writes(plan)} The turn “{truncate_line(plan.turn.title, 60)}” counts again."
    return Result(text, _serialize_plan(plan))


def _require_conversation(caller: Caller, name: str) -> Conversation:
    if not caller.conversation:
        raise UserError(f"`{name}` works inside a conversation. For a note, use `memory undo`.")
    return caller.conversation


def _list_turns(conversation: Conversation) -> Result:
    from afterword.workspace.undo.plan import format_paths

    rows: list[dict[str, Any]] = [
        {
            "turn": turn.number,
            "title": turn.title,
            "undone": bool(turn.undone_at),
            "paths": [change.path for change in turn.changes if not change.is_directory],
        }
        for turn in conversation.project.undo_history.list_turns(conversation.session_id)
    ]
    lines = [
        f"{row['turn']}. “{row['title']}”{' (undone)' * row['undone']}: {format_paths(row['paths'])}" for row in rows
    ]
    return Result("\n".join(lines) or "There are no edits to undo in this conversation.", {"turns": rows})


def _describe_writes(plan: RestorePlan) -> str:
    from afterword.workspace.undo.plan import format_paths

    groups = {"Restored": plan.restored_paths, "Deleted": plan.deleted_paths}
    return " ".join(f"{verb} {format_paths(paths)}." for verb, paths in groups.items() if paths) or "No file changed."


def _serialize_plan(plan: RestorePlan) -> dict[str, object]:
    return {
        "turn": plan.turn.number,
        "restored": sorted(plan.restored_paths + plan.deleted_paths),
        "left_alone": plan.foreign_paths + plan.uncopied_paths,
    }
