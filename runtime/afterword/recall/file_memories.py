"""The memories anchored to one file, each with the definition that its anchor resolves to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from afterword.code.model import Definition
from afterword.memory.catalog.store import CatalogView
from afterword.memory.decisions.anchors import AnchorResolver, AnchorStatus
from afterword.memory.decisions.edits import is_edit_present
from afterword.memory.decisions.standing import Standing, get_standing
from afterword.memory.items import Item
from afterword.project import Project

MAX_ITEMS = 60  # Conversations and commits. Decisions have their own limit, so that these never displace one.
MAX_DECISIONS = 500


@dataclass(frozen=True)
class FileMemory:
    item: Item
    status: AnchorStatus
    view: CatalogView
    resolver: AnchorResolver

    @property
    def definition(self) -> Definition | None:
        """None for a memory about the file as a whole, or about a deleted definition."""
        return self.status.definition

    @property
    def remark(self) -> str:
        return self.status.change_description

    @cached_property
    def standing(self) -> Standing:
        return get_standing(self.item, self.view, self.resolver)


def list_file_decisions(
    project: Project,
    view: CatalogView,
    path: str,
    line_ranges: Sequence[tuple[int, int]] | None = None,
    read_base_text: Callable[[], str] | None = None,
) -> list[FileMemory]:
    """Returns the notes, ADRs and extracted decisions in force on `path`, newest first.

    With inclusive `line_ranges`, omits those on definitions outside all of them. With `read_base_text`, which reads
    `path` before a diff, includes those that the diff itself undoes.
    """
    return [
        memory
        for memory in list_file_memories(project, view, path, decisions_only=True)
        if line_ranges is None or not memory.definition or select_overlapping(line_ranges, memory.definition)
        if memory.standing.is_in_force or (read_base_text and _is_undone_by_diff(memory, path, read_base_text))
    ]


def _is_undone_by_diff(memory: FileMemory, path: str, read_base_text: Callable[[], str]) -> bool:
    edits = (edit for edit in memory.item.edits if edit.path == path)
    return memory.standing.status == "undone" and any(is_edit_present(edit, read_base_text()) for edit in edits)


def list_file_memories(
    project: Project, view: CatalogView, path: str, *, decisions_only: bool = False
) -> list[FileMemory]:
    """Returns decisions, then conversations, then commits, each newest first and whatever its standing."""
    views = [view]
    if repository := project.find_repository(path):
        repository.project.memory.index_pending()
        views.insert(0, repository.get_view(shared_only=view.shared_only))
    resolver, memories = project.create_anchor_resolver(), dict[str, list[FileMemory]]()
    for source_view in views:
        locations = {path, *resolver.find_former_locations(path, source_view)}
        paths = {location.partition("::")[0] for location in locations}
        items = source_view.find_anchored_to(paths, MAX_DECISIONS, decisions_only=True)
        for item in (items if decisions_only else items | source_view.find_anchored_to(paths, MAX_ITEMS)).values():
            anchors = (each for each in item.anchors if {each.path, f"{each.path}::{each.symbol}"} & locations)
            statuses = [status for status in map(resolver.locate, anchors) if status.path == path]
            # A turn anchors a file with its changed definitions. If those have moved away, so has the memory.
            has_moved = any(each.symbol and each.path == path for each in item.anchors) and item.kind == "decision"
            if has_moved and not any(status.anchor.symbol for status in statuses):
                continue
            by_symbol = {status.definition: status for status in statuses if status.definition}
            found = [FileMemory(item, status, source_view, resolver) for status in by_symbol.values() or statuses[-1:]]
            memories.setdefault(item.ref, found)
    ordered = [memory for found in memories.values() for memory in found]
    return sorted(ordered, key=lambda memory: memory.item.kind in ("chat", "commit"))


def select_overlapping(line_ranges: Sequence[tuple[int, int]], definition: Definition) -> list[tuple[int, int]]:
    """Returns the parts of the inclusive `line_ranges` that are inside `definition`."""
    clipped = ((max(first, definition.line), min(last, definition.end_line)) for first, last in line_ranges)
    return [(first, last) for first, last in clipped if first <= last]
