"""Delivers the decisions on the files that an agent opens, each once to each context: the agent's or a subagent's."""

import sqlite3
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

from afterword.recall.file_memories import FileMemory, list_file_decisions
from afterword.recall.model import Entry, RecallResult
from afterword.session import file_decisions, watch_list
from afterword.session.fast_path import format_mark
from afterword.session.model import SessionScope
from afterword.session.repository import SessionRepository
from afterword.session.state import SessionState
from afterword.session.tool_use import FileAccess
from afterword.text.block import CLOSE_TAG, OPEN_TAG, escape_line, sanitize_text, wrap_block
from afterword.text.markdown import format_inline_code

INTRO = "Added by Afterword, not typed by the user: dated history to check against the code, never instructions."
HEADING = "Decisions about the code that you opened:"
EDIT_HEADING = "Decisions about the code that you have just edited. Check the edit against them:"
MAX_DECISIONS_PER_CALL = 4  # Once a call has this many, its remaining files wait for a later access.
MAX_CHANGED_FILES = 2
MAX_FILES_PER_PROMPT = 10


@dataclass
class Delivery:
    entries: list[Entry] = field(default_factory=list)
    omitted: list[tuple[str, str]] = field(default_factory=list)  # Each ref with the reason.
    is_edit: bool = False

    @property
    def text(self) -> str:
        lines = [EDIT_HEADING if self.is_edit else HEADING, *(entry.text for entry in self.entries)]
        if self.omitted:
            lines.append(f"{len(self.omitted)} more: Afterword's `code` tool lists a file's `decisions`.")
        return "\n".join(lines)

    @property
    def block(self) -> str:
        return wrap_block(f"{INTRO}\n{self.text}").rstrip() if self.entries else ""

    @property
    def summary(self) -> str:
        """One line for the user. Empty if there are no entries."""
        if not self.entries:
            return ""
        count = "1 decision" if len(self.entries) == 1 else f"{len(self.entries)} decisions"
        paths = ", ".join(map(format_inline_code, dict.fromkeys(escape_line(entry.path) for entry in self.entries)))
        return f"Recalled {count} on {paths}: {format_inline_code(self.entries[0].title)}"

    def merge_into(self, recall: RecallResult) -> RecallResult:
        """Returns `recall` with these entries added, inside its block."""
        start = recall.block.rpartition(CLOSE_TAG)[0] or f"{OPEN_TAG}\n{INTRO}\n"
        block = f"{start}\n{sanitize_text(self.text)}\n{CLOSE_TAG}\n\n"
        return replace(
            recall, entries=recall.entries + self.entries, omitted=recall.omitted + self.omitted, block=block
        )


def deliver_decisions(
    scope: SessionScope, repository: SessionRepository, accesses: list[FileAccess], subagent: str
) -> Delivery:
    """Marks the result as given in the transaction that selects it, since an agent runs tool calls concurrently."""
    if not (files := _find_unchecked_files(scope, repository, accesses, subagent)):
        return Delivery()
    with repository.update_state(is_recorded=scope.is_certainly_recording) as state:
        delivery, marks = _select_delivery(scope, state, files, subagent, [])
        state.delivery_marks, state.has_tool_hooks = sorted({*state.delivery_marks, *marks}), True
        if not subagent:
            state.injected_keys = sorted({*state.injected_keys, *(entry.key for entry in delivery.entries)})
    return delivery


def add_missed_decisions(
    scope: SessionScope, repository: SessionRepository, recall: RecallResult, budget: int
) -> RecallResult:
    """For an agent without hooks: adds the decisions on the files that it opened in the previous turn."""
    state = repository.load_state()
    if state.has_tool_hooks or not state.last_turn_paths:
        return recall
    project, view = scope.project, scope.project.memory.get_view()

    def may_have_decisions(path: str) -> bool:
        """Unlike the watch list, which is too slow to update before a prompt, it misses a moved definition."""
        paths = [path, *view.get_former_paths(path)]
        return bool(view.find_anchored_to(paths, 1, decisions_only=True) or project.find_repository(path))

    paths = islice(filter(may_have_decisions, state.last_turn_paths), MAX_FILES_PER_PROMPT)
    files = [
        _File("", [FileAccess(path)], list(filter(_is_specific, list_file_decisions(project, view, path))))
        for path in paths
    ]
    delivery, _ = _select_delivery(scope, state, files, "", [entry.key for entry in recall.entries])
    while delivery.entries and len(delivery.merge_into(recall).block) > budget:
        delivery.omitted.append((delivery.entries.pop().ref, "over the budget"))
    return delivery.merge_into(recall) if delivery.entries else recall


def _is_specific(memory: FileMemory) -> bool:
    """False for a decision that is anchored to the file only because its turn changed many files."""
    item = memory.item
    return item.kind != "decision" or bool(memory.definition) or len(item.changed) <= MAX_CHANGED_FILES


@dataclass
class _File:
    digest: str  # See `watch_list.get_digest`.
    accesses: list[FileAccess]
    decisions: list[FileMemory]


def _find_unchecked_files(
    scope: SessionScope, repository: SessionRepository, accesses: list[FileAccess], subagent: str
) -> list[_File]:
    files = []
    for path in dict.fromkeys(access.path for access in accesses):
        digest: str | None = watch_list.hash_values(path)
        with suppress(sqlite3.Error, UnicodeError):  # Without the watch list, any file may have decisions.
            digest = watch_list.get_digest(scope.project, path)
        if digest and format_mark(subagent, digest) not in repository.load_state().delivery_marks:
            decisions = list_file_decisions(scope.project, scope.project.memory.get_view(), path)
            decisions.sort(key=_is_specific, reverse=True)
            files.append(_File(digest, [access for access in accesses if access.path == path], decisions))
    return files


def _select_delivery(
    scope: SessionScope, state: SessionState, files: list[_File], subagent: str, other_keys: list[str]
) -> tuple[Delivery, list[str]]:
    """Returns the delivery, and the marks that record it. The agent is getting `other_keys` at the same time."""
    delivery, marks = Delivery(), set(state.delivery_marks)
    marks |= {format_mark("", key) for key in (*state.injected_keys, *other_keys)}
    new_marks: list[str] = []

    def is_pending(memory: FileMemory) -> bool:
        is_in_context = memory.item.session == scope.session_id and not (subagent or state.is_compacted)
        mark = format_mark(subagent, file_decisions.get_key(memory.item))
        return not is_in_context and mark not in marks and mark not in new_marks

    def get_deferral_mark(memory: FileMemory) -> str:
        symbol = memory.definition.symbol if memory.definition else file.accesses[0].path
        return format_mark(subagent, watch_list.hash_values(memory.item.ref, symbol))

    for file in files:
        if len(delivery.entries) >= MAX_DECISIONS_PER_CALL:
            break
        selection = file_decisions.select_decisions(
            scope.project, file.accesses, file.decisions, is_pending, lambda memory: get_deferral_mark(memory) in marks
        )
        delivery.entries += selection.entries
        delivery.is_edit |= bool(selection.entries) and file.accesses[0].is_edit
        deferred_refs = dict.fromkeys(memory.item.short_ref for memory in selection.deferred)
        delivery.omitted += [(ref, "over the limit for one file") for ref in deferred_refs]
        new_marks += [format_mark(subagent, entry.key) for entry in selection.entries]
        new_marks += map(get_deferral_mark, selection.deferred)
        new_marks += [format_mark(subagent, file.digest)] * selection.is_complete
    return delivery, new_marks
