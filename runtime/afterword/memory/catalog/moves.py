"""Evidence of where code has moved: git's renames, files that changed together, and anchors' last known locations."""

from collections.abc import Callable
from functools import cache

from afterword.memory.catalog.store import CatalogView
from afterword.memory.items import Anchor

MAX_UNCOMMITTED_PATHS = 20


class MoveLog:
    """Implements `anchors.MoveHistory` for one query."""

    def __init__(self, get_view: Callable[[str], CatalogView], list_working_paths: Callable[[], list[str]]) -> None:
        """`get_view` returns the view of a path's repository, and the workspace's own for an empty path."""
        self._get_view, self._list_working_paths = cache(get_view), cache(list_working_paths)

    def get_current_path(self, path: str) -> str:
        return self._get_view(path).get_current_path(path)

    def list_changed_with(self, path: str) -> list[str]:
        """Returns the files of the latest changes to `path`, which include any file that its code was moved to."""
        working_paths = self._list_working_paths()
        uncommitted = working_paths[:MAX_UNCOMMITTED_PATHS] if path in working_paths else []
        paths = dict.fromkeys([*uncommitted, *self._get_view(path).list_committed_with(path)])
        return [other for other in paths if other != path]

    def get_latest_anchor(self, anchor: Anchor) -> Anchor:
        view = self._get_view("")
        sql = """SELECT new_path, new_symbol, new_fingerprint FROM moves
                 WHERE tree = ? AND path = ? AND symbol = ? AND fingerprint = ?"""
        return next((Anchor(*row) for row in view.catalog.execute(sql, view.tree, *anchor)), anchor)

    def set_latest_anchor(self, anchor: Anchor, latest: Anchor) -> None:
        view = self._get_view("")
        view.catalog.execute("INSERT OR REPLACE INTO moves VALUES (?, ?, ?, ?, ?, ?, ?)", view.tree, *anchor, *latest)

    def find_moved_to(self, path: str) -> list[Anchor]:
        """Returns the anchors that were last seen in `path`, or in a file that changed together with it."""
        view, sql = self._get_view(""), "SELECT path, symbol, fingerprint FROM moves WHERE new_path = ? AND tree = ?"
        paths = [path, *self.list_changed_with(path)]
        return [Anchor(*row) for other in paths for row in view.catalog.execute(sql, other, view.tree)]
