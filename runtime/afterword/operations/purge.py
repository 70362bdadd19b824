"""The operation that erases a note, a decision or a conversation."""

from contextlib import nullcontext
from typing import Annotated

from afterword.errors import UserError
from afterword.operations.caller import Caller, Result
from afterword.operations.note_display import find_episode
from afterword.operations.notes import find_editable_note
from afterword.operations.recall import Ref
from afterword.operations.registry import operation
from afterword.text.tokenizer import truncate_line


@operation("memory purge")
def purge_memory(
    caller: Caller,
    ref: Ref,
    *,
    yes: Annotated[bool, "confirm; this cannot be undone"] = False,
    everywhere: Annotated[bool, "also erase quotations in your other repositories"] = False,
) -> Result:
    """Erase a note or a conversation, and every quotation of it, from all that Afterword keeps for this repository."""
    from afterword.memory.purge import Purge

    memory = caller.project.memory
    # Resolving a decision's ref writes a note for it. The preview raises, which rolls that back.
    with nullcontext() if yes else memory.file.transaction():
        plan = Purge(memory, find_episode(caller, ref) if ref.startswith("chat:") else find_editable_note(caller, ref))
        other_matches = {matches.description: matches.refs for matches in plan.get_other_matches()}
        listing = [f"  {location}: {truncate_line(', '.join(refs), 400)}" for location, refs in other_matches.items()]
        everywhere = everywhere or plan.is_global
        if not yes:
            effect = "will be erased too" if everywhere else "stay unless you add --everywhere"
            lines = [
                f"Purging {ref} cannot be undone. Add --yes to go ahead, or use `memory forget`.",
                "It also deletes the file copies that `/undo` needs for earlier turns.",
            ]
            raise UserError(
                "\n".join(lines + [f"Quotations outside this repository {effect}:", *listing] * bool(other_matches))
            )
    shared_before = _get_shared_texts(caller)
    plan.apply(everywhere=everywhere)
    shared_after = _get_shared_texts(caller)
    memory.wake_background_tasks()
    effect = "were erased too" if everywhere else "were not changed; purge them there if they must go"
    lines = [
        f"Purged {ref}. Logs in an agent's own directory, your exports and git history are out of reach.",
        "Earlier turns can no longer be undone.",
        *[f"Quotations outside this repository {effect}:", *listing] * bool(other_matches),
    ]
    # The server erases quotations only of a note that it stores. Sending a private note's text would disclose it.
    quoting = [each for each, text in shared_after.items() if text != shared_before.get(each)]
    if quoting and shared_before.keys() == shared_after.keys():
        lines.append(f"Your team still has the quotation in the shared {', '.join(quoting)}. Purge that too.")
    lines += [f"Quotations may remain in one file. {error}" for error in plan.errors]
    return Result("\n".join(lines), {"ref": ref, "elsewhere": other_matches}, bool(plan.errors))


def _get_shared_texts(caller: Caller) -> dict[str, tuple[str, str]]:
    notes = caller.project.memory.notes.scopes["repository"].find_by_field("shared", True)
    return {note.ref: (note.body.text, note.body.reason) for note in notes}
