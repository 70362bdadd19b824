"""Loads the newest commits of the catalog as the code search's `CommitIndex`."""

from functools import cache
from typing import Any

import orjson

from afterword.code.search.history import CommitIndex
from afterword.memory.catalog.store import CatalogView

MAX_COMMITS = 3000

_COMMITS_SQL = """SELECT terms, (SELECT json_group_array(path) FROM anchors WHERE item = id) FROM (
                      SELECT id, at FROM items WHERE kind = 'commit'
                          AND EXISTS (SELECT 1 FROM reachable r WHERE r.tree = ? AND r.ref = items.ref)
                      ORDER BY at DESC, id LIMIT ?
                  ) CROSS JOIN words ON words.rowid = id"""


class RecentCommits:
    def __init__(self) -> None:
        self._cached: tuple[Any, CommitIndex] = (None, CommitIndex())  # With the HEAD that it was built for.

    def load_index(self, view: CatalogView) -> CommitIndex:
        """Returns the previous index while commits are being added to the catalog."""
        head = view.catalog.get_state(f"head {view.tree}")
        if head and head != self._cached[0]:
            self._cached = head, _build_index(view)
        return self._cached[1]


def _build_index(view: CatalogView) -> CommitIndex:
    renamed_paths = set(view.catalog.fetch_column("SELECT old FROM renames"))

    @cache
    def resolve_path(path: str) -> str:
        return view.get_current_path(path) if path in renamed_paths else path

    return CommitIndex(
        (terms.split(), tuple(map(resolve_path, orjson.loads(paths))))
        for terms, paths in view.catalog.execute(_COMMITS_SQL, view.tree, MAX_COMMITS)
        if paths != "[]"
    )
