"""A view of a nested repository's catalog, with paths relative to the enclosing workspace."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, override

from afterword.memory.catalog.store import CatalogView
from afterword.memory.items import Anchor, Item


@dataclass(frozen=True)
class PrefixedView(CatalogView):
    prefix: str = ""  # The repository's path relative to the workspace root, with a trailing slash.

    @override
    def find_anchored_to(self, paths: Iterable[str], limit: int, *, decisions_only: bool = False) -> dict[int, Item]:
        return super().find_anchored_to(self._strip_prefix(paths), limit, decisions_only=decisions_only)

    @override
    def find_anchors(self, digests: Iterable[str], symbols: Iterable[str], paths: Iterable[str]) -> list[Anchor]:
        return self._add_prefix(super().find_anchors(digests, symbols, self._strip_prefix(paths)))

    @override
    def list_decision_anchors(self, limit: int) -> list[tuple[Anchor, str]]:
        rows = super().list_decision_anchors(limit)
        return [(anchor._replace(path=self.prefix + anchor.path), version) for anchor, version in rows]

    @override
    def list_committed_with(self, path: str) -> list[str]:
        return [self.prefix + other for other in super().list_committed_with(path.removeprefix(self.prefix))]

    @override
    def _follow_renames(self, path: str, from_column: str, to_column: str) -> list[str]:
        if not path.startswith(self.prefix):
            return [path]
        return [
            self.prefix + name
            for name in super()._follow_renames(path.removeprefix(self.prefix), from_column, to_column)
        ]

    @override
    def _select_items(self, condition: str, *parameters: Any) -> dict[int, Item]:
        return {row: self._translate_item(item) for row, item in super()._select_items(condition, *parameters).items()}

    def _translate_item(self, item: Item) -> Item:
        if item.everywhere:
            return item
        return replace(
            item,
            ref=item.ref.replace("adr:", f"adr:{self.prefix}", 1) if item.kind == "adr" else item.ref,
            anchors=self._add_prefix(item.anchors),
            changed=[self.prefix + path for path in item.changed],
            edits=[edit._replace(path=self.prefix + edit.path) for edit in item.edits],
            origin=f"{item.origin or 'conversation'}, in {self.prefix}",
        )

    def _strip_prefix(self, paths: Iterable[str]) -> list[str]:
        return [path.removeprefix(self.prefix) for path in paths if path.startswith(self.prefix)]

    def _add_prefix(self, anchors: Iterable[Anchor]) -> list[Anchor]:
        return [anchor._replace(path=self.prefix + anchor.path) for anchor in anchors]
