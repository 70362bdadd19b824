"""Selects and renders the decisions that follow a read or an edit of a file."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from afterword.memory.items import Item
from afterword.project import Project
from afterword.recall.file_memories import FileMemory, select_overlapping
from afterword.recall.model import Entry
from afterword.recall.rendering import render_heading
from afterword.recall.standing_lines import render_standing
from afterword.session.tool_use import FileAccess, LineRange
from afterword.text.block import escape_line, quote_lines
from afterword.text.redaction import redact
from afterword.text.tokenizer import truncate_line

MAX_DECISIONS_PER_FILE = 3
MAX_TEXT_LENGTH = 400
MAX_DETAIL_LENGTH = 200  # Of a reason, or of the question that a decision answers.
MAX_EDIT_OCCURRENCES = 50
_OMITTED_PARTS = ("Context", "Tags", "Agent")


@dataclass
class Selection:
    entries: list[Entry] = field(default_factory=list)
    deferred: list[FileMemory] = field(default_factory=list)  # Over the limit. Each waits until its code is accessed.
    is_complete: bool = True  # No decision on the file is left for a later access.


def get_key(item: Item) -> str:
    """Equal to the key of the entry that gives `item` with a prompt."""
    return Entry(item.short_ref, "memory", item.text, "", "").key


def select_decisions(
    project: Project,
    accesses: list[FileAccess],
    decisions: list[FileMemory],
    is_pending: Callable[[FileMemory], bool],
    is_deferred: Callable[[FileMemory], bool],
) -> Selection:
    """`accesses` are one call's accesses to one file, and `decisions` are the file's. The agent lacks a pending one."""
    pending = list(filter(is_pending, decisions))
    is_edit = any(access.is_edit for access in accesses)
    ranges = _find_line_ranges(project, accesses)

    def is_targeted(memory: FileMemory) -> bool:
        if not (definition := memory.definition) or ranges is None:
            return bool(definition) and is_edit
        return bool(select_overlapping(ranges, definition))

    targeted = list(filter(is_targeted, pending))
    others = [memory for memory in pending if not is_targeted(memory) and not is_deferred(memory)]
    if is_edit or any(map(is_targeted, decisions)):
        others = [memory for memory in others if not memory.definition]
    elif ranges:
        others.sort(key=lambda memory: bool(memory.definition))
    by_ref: dict[str, FileMemory] = {}
    for memory in targeted + others:
        by_ref.setdefault(memory.item.ref, memory)
    refs = list(by_ref)[:MAX_DECISIONS_PER_FILE]
    action = f"the agent {'edited' if is_edit else 'read'} {accesses[0].path}"
    return Selection(
        [_create_entry(by_ref[ref], accesses[0].path, action, refs) for ref in refs],
        [memory for memory in targeted + others if memory.item.ref not in refs],
        all(memory.item.ref in refs for memory in pending),
    )


def _find_line_ranges(project: Project, accesses: list[FileAccess]) -> list[LineRange] | None:
    """None if an access is to the whole file, or if an edit's text is no longer in it."""
    ranges = []
    for access in accesses:
        if not (found := [access.lines] if access.lines else _find_text(project, access.path, access.new_text)):
            return None
        ranges += found
    return ranges


def _find_text(project: Project, path: str, text: str) -> list[LineRange]:
    if not (text := text.replace("\r\n", "\n").strip()):
        return []
    ranges, line = [], 1
    for before in (project.code.read_text(path) or "").split(text, MAX_EDIT_OCCURRENCES)[:-1]:
        first = line + before.count("\n")
        ranges.append((first, line := first + text.count("\n")))
    return ranges


def _create_entry(memory: FileMemory, path: str, action: str, delivered_refs: list[str]) -> Entry:
    item, definition = memory.item, memory.definition
    subject = f"{definition.name} at {path}:{definition.line}" if definition else path
    if memory.status.state == "gone":
        subject += f" ({memory.remark})"
    lines = [escape_line(f"{render_heading(replace(item, branch=''))}, about {subject}")]
    for speaker, text in (part for part in item.parts if part.speaker not in _OMITTED_PARTS):
        # Redacted first: no pattern would match a secret that was cut in half.
        excerpt = truncate_line(redact(text), MAX_TEXT_LENGTH if speaker in ("", "Decision") else MAX_DETAIL_LENGTH)
        lines.append(quote_lines(f"{speaker}: {excerpt}" if speaker else excerpt))
    amendments = memory.standing.amendments
    lines += render_standing(
        memory.standing._replace(amendments=tuple(each for each in amendments if each.ref not in delivered_refs))
    )
    lines += [f"[{each.ref}] is later, and wins if it differs." for each in amendments if each.ref in delivered_refs]
    return Entry(
        item.short_ref,
        "memory",
        redact("\n".join(lines)),
        truncate_line(redact(item.title), 60),
        f"{action}, and it is about {definition.name if definition else 'that file'}",
        path,
        definition.line if definition else 0,
        item.at,
        version=item.text,
    )
