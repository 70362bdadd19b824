"""Operations that search, show and explain memories."""

import os
import re
from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from afterword.code.model import Focus
from afterword.errors import NotFound, UserError
from afterword.memory.items import format_date
from afterword.operations.caller import Caller, Result
from afterword.operations.note_display import describe_note, describe_unrecalled, locate_anchors
from afterword.operations.registry import EVERYONE, operation
from afterword.text.block import escape_line
from afterword.text.redaction import redact

if TYPE_CHECKING:
    from afterword.recall.file_memories import FileMemory
    from afterword.recall.model import Attachment

MAX_DECISIONS = 20
PAGE_LENGTH = 10_000  # Below the length at which an MCP result is truncated.

File = Annotated[str | None, "a file that the text is about"]
Lines = Annotated[str | None, "the selected lines of that file, as A:B"]
Ref = Annotated[str, "note:ID, decision:ID, chat:ID, commit:ID or adr:PATH, or the start of an ID"]


@operation("recall", EVERYONE, has_free_text=True)
def preview_recall(
    caller: Caller,
    text: Annotated[str, "a prompt, or words to search for"],
    *,
    file: File = None,
    lines: Lines = None,
    wide: Annotated[bool, "search: also give the weaker matches that a prompt would not get"] = False,
    why: Annotated[bool, "explain the choice instead of printing it"] = False,
) -> Result:
    """Show what would be added to a prompt."""
    from afterword.recall import rendering, trace
    from afterword.recall.model import RecallContext, Request
    from afterword.recall.recall import run_recall

    context = RecallContext(
        budget=caller.project.settings.prompt_budget,
        focus=caller.conversation.build_recall_context(text).focus if caller.conversation else Focus(),
        is_opening=not wide,
        shared_only=caller.shared_only,
        is_search=wide,
        progress=caller.progress("Indexing"),
    )
    result = run_recall(caller.project, Request(text, parse_attachments(caller, file, lines)), context)
    trace_data = trace.build_trace(result)
    sections = rendering.render_sections(result.entries).strip() or "Nothing in the index or in memory matches."
    output = trace.format_trace(trace_data) if why else "\n\n".join([sections, *result.warnings])
    return Result(output, trace_data | {"block": result.block})


@operation("why")
def explain_last_block(caller: Caller) -> Result:
    """Explain the last block: each item's source, matched terms and scores, the time taken, and what was left out."""
    from afterword.recall import trace

    if caller.conversation:
        trace_data = (
            trace.build_trace(caller.conversation.last_recall) if caller.conversation.last_recall.milliseconds else None
        )
    else:
        trace_data = caller.project.memory.catalog.get_state(f"trace {caller.project.workspace.tree_id}")
    if trace_data is None:
        raise UserError("No prompt has been recorded here yet. `recall --why TEXT` explains a recall without one.")
    return Result(trace.format_trace(trace_data), trace_data)


@operation("memory show", EVERYONE)
def show_memory(
    caller: Caller, ref: Ref, *, page: Annotated[int | None, "the page of a long one, from 1"] = None
) -> Result:
    """Print one memory in full."""
    from afterword.recall import refs, rendering

    caller.project.memory.index_pending()
    view = caller.project.memory.get_view(shared_only=caller.shared_only)
    items = refs.find_items(caller.project, view, ref := ref.strip("[] "))
    if ref.startswith("decision:") and not view.find_by_ref(ref):  # The user's change made it a note.
        ref = ref.replace("decision:", "note:")
    if caller.role == "user" and not ref.startswith(("chat:", "commit:", "adr:", "decision:")):
        try:
            return describe_note(caller, caller.project.memory.notes.find_note(ref))
        except NotFound as error:
            if error.suggestions or not items:  # Otherwise `ref` is a commit hash, or another kind's id.
                raise
    if caller.role == "user" and ref.startswith("chat:") and not view.find_by_ref(ref):
        return describe_unrecalled(caller, ref)
    if caller.role == "user" and ref.startswith("adr:") and not view.find_by_ref(ref):
        from afterword.memory.catalog.item_builders import explain_adr_omission
        from afterword.memory.sources import adrs

        workspace, path = caller.project.workspace, ref.removeprefix("adr:")
        if path in adrs.get_file_stamps(workspace) and (reason := explain_adr_omission(workspace, path)):
            raise UserError(f"{path} is not recalled: {reason}.")
    if len(items) != 1:
        raise NotFound(ref, [item.short_ref for item in items])
    item, resolver = items[0], caller.project.create_anchor_resolver()
    text, remarks = rendering.render_full(item, view, resolver)
    text = redact(text)
    if page or caller.role == "agent":
        pages, page = refs.split_pages(text, PAGE_LENGTH), page or 1
        if page > len(pages):
            raise UserError(f"page must be at most {len(pages)} for {item.short_ref}, not {page}.")
        footer = f"\nPage {page} of {len(pages)}." + f" Ask for page {page + 1} to read on." * (page < len(pages))
        text = pages[page - 1] + footer * (len(pages) > 1)
    return Result(text, asdict(item) | {"remarks": remarks, "locations": locate_anchors(resolver, item.anchors)})


@operation("decisions", EVERYONE)
def list_decisions(caller: Caller, path: Annotated[str, "a file, or a symbol"]) -> Result:
    """List the memories anchored to a file or a definition."""
    from afterword.recall.standing_lines import render_standing

    warnings = caller.wait_for_code_and_memory()
    memories = _find_file_memories(caller, path)
    data = [
        {
            "ref": memory.item.short_ref,
            "date": format_date(memory.item.at),
            "title": memory.item.title,
            "remark": memory.remark,
            "standing": memory.standing.status,
            "is_decision": memory.item.is_decision,
            "symbol": memory.definition.name if memory.definition else "",
        }
        | {"path": file, "line": memory.definition.line if memory.definition else 1}
        for file, memory in memories
    ]
    lines = [
        line
        for row, (_, memory) in zip(data, memories[:MAX_DECISIONS], strict=False)
        for line in [
            "{path}:{line} [{ref}] {date}: {title}".format(**row) + f" ({memory.remark})" * bool(memory.remark),
            *render_standing(memory.standing),
        ]
    ] or [f"Nothing is remembered about {path}."]
    lines += ["… and older ones. `recall --wide` searches them all."] * (len(memories) > MAX_DECISIONS)
    return Result("\n".join(map(escape_line, lines + warnings)), data)


def _find_file_memories(caller: Caller, target: str) -> list[tuple[str, FileMemory]]:
    """Returns (path, memory) pairs. Raises if `target` is neither a file nor a symbol: an empty list would mislead."""
    from afterword.operations.code import find_definitions
    from afterword.recall.file_memories import list_file_memories

    project, view = caller.project, caller.project.memory.get_view(shared_only=caller.shared_only)
    path_argument, _, symbol = target.partition("::")
    file = caller.resolve_path(path_argument)
    memories = [
        memory
        for memory in list_file_memories(project, view, file)
        if symbol in ("", memory.definition and memory.definition.name)
    ]
    if memories or (not symbol and os.path.isfile(project.workspace.root / file)):
        return _deduplicate_memories((file, memory) for memory in memories)
    if "/" in path_argument and os.path.isdir(project.workspace.root / file):
        raise UserError(f"{file} is a directory. Name a file, or use `summarize`.")
    targets = dict.fromkeys(
        (definition["path"], definition["name"]) for definition in find_definitions(caller, target).data
    )
    return _deduplicate_memories(
        (file, memory)
        for file in dict.fromkeys(path for path, _ in targets)
        for memory in list_file_memories(project, view, file)
        if memory.definition and (file, memory.definition.name) in targets
    )


def _deduplicate_memories(memories: Iterable[tuple[str, FileMemory]]) -> list[tuple[str, FileMemory]]:
    """Overloads share one name, so a memory is anchored to each of them."""
    unique = {
        (file, memory.item.ref, memory.definition and memory.definition.name): (file, memory)
        for file, memory in memories
    }
    return list(unique.values())


@operation("summarize", EVERYONE)
def summarize_directory(
    caller: Caller, folder: Annotated[str, "a directory; the whole repository if left out"] = ""
) -> Result:
    """Print a knowledge page: key signatures, dependencies, decisions and recent work."""
    from afterword.recall import pages

    warnings = caller.wait_for_code_and_memory()
    page = pages.render_page(
        caller.project, caller.resolve_path(folder) if folder else ".", shared_only=caller.shared_only
    )
    return Result(
        "\n\n".join([page.rstrip(), *warnings]), {"page": page, "folders": pages.list_main_directories(caller.project)}
    )


def parse_attachments(caller: Caller, file: str | None, lines: str | None) -> tuple[Attachment, ...]:
    """An IDE passes empty values when there is no file or no selection."""
    from afterword.recall.model import Attachment

    numbers = [int(number) for number in re.findall(r"\d{1,9}", lines or "")]
    if not re.fullmatch(r"\d*[:-]?\d*", lines or "") or 0 in numbers:
        raise UserError(f"lines must be A:B, counted from 1, not {lines!r}.")
    if not file:
        if numbers:
            raise UserError("lines needs a file.")
        return ()
    if not (caller.project.workspace.root / (path := caller.resolve_path(file))).is_file():
        raise UserError(f"{file} is not a file.")
    if numbers and (text := caller.project.code.read_text(path)) is not None and min(numbers) > text.count("\n") + 1:
        raise UserError(f"{file} ends before line {min(numbers)}.")
    return (Attachment(path, (min(numbers), max(numbers)) if numbers else None),)
