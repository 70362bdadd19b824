"""Renders memories as LSP hovers, code lenses and messages."""

from collections import defaultdict

from lsprotocol import types as lsp

from afterword.memory.items import format_date
from afterword.recall.file_memories import FileMemory
from afterword.text.markdown import escape_markdown, format_inline_code
from afterword.text.tokenizer import truncate_line

SHOW_COMMAND = "afterword.showDecisions"
MAX_MEMORIES = 5


def build_hover(memories: list[FileMemory]) -> lsp.Hover | None:
    paragraphs = [
        f"**{format_date(memory.item.at)}** {escape_markdown(_format_summary(memory))} "
        f"({format_inline_code(memory.item.short_ref)}) {escape_markdown(memory.remark)}"
        for memory in _select_distinct(memories)
    ]
    return (
        lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.Markdown, "\n\n".join(map(str.strip, paragraphs))))
        if memories
        else None
    )


def build_lenses(uri: str, memories: list[FileMemory]) -> list[lsp.CodeLens]:
    """Returns one lens for each definition with decisions."""
    by_location: dict[tuple[int, str], list[FileMemory]] = defaultdict(list)
    for memory in memories:
        by_location[(memory.definition.line, memory.definition.name) if memory.definition else (1, "")].append(memory)
    lenses = []
    for (line, symbol), group in sorted(by_location.items()):
        count = "1 decision" if len(group) == 1 else f"{len(group)} decisions"
        # VS Code reads `$(name)` in a title as an icon.
        title = f"{count}: {truncate_line(group[0].item.title, 60)}".replace("$(", "$ (")
        start = lsp.Position(line - 1, 0)
        lenses.append(
            lsp.CodeLens(
                lsp.Range(start, start), lsp.Command(title=title, command=SHOW_COMMAND, arguments=[uri, symbol])
            )
        )
    return lenses


def format_message(memories: list[FileMemory]) -> str:
    """Returns plain text, with `[text](target)` broken up because VS Code renders it as a link even in a message."""
    lines = [
        f"{format_date(memory.item.at)} {memory.item.short_ref}: {_format_summary(memory)}".replace("](", "] (")
        for memory in _select_distinct(memories)
    ]
    return "\n".join(lines) or "Nothing is remembered about this."


def _select_distinct(memories: list[FileMemory]) -> list[FileMemory]:
    """Removes duplicates, since a memory is anchored to every overload of a name."""
    return list({memory.item.ref: memory for memory in memories}.values())[:MAX_MEMORIES]


def _format_summary(memory: FileMemory) -> str:
    """Returns the item's first part, and for a conversation or an ADR also its last, then any later reversal."""
    parts = memory.item.parts
    ending = f" → {truncate_line(parts[-1].text, 240)}" if memory.item.kind in ("chat", "adr") and parts[1:] else ""
    later = "".join(f" (Said later: {truncate_line(each.text, 240)})" for each in memory.standing.amendments)
    return truncate_line(parts[0].text, 240) + ending + later
