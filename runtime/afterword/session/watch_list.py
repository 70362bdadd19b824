"""The files of a work tree that may have decisions. With it, one indexed query rules out any other file."""

import hashlib
import os
import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from weakref import WeakKeyDictionary

from afterword.code.parsing.facts import get_last_name
from afterword.errors import UserError
from afterword.memory.items import Anchor
from afterword.project import Project
from afterword.session.fast_path import DIGEST_SQL, MEMORY_VERSION_SQL
from afterword.session.repository import open_store
from afterword.workspace.git import read_head

MAX_ANCHORS = 100_000
MAX_LOCATED_ANCHORS = 50  # In one update, newest decisions first. Later updates locate the rest.

_update_locks: WeakKeyDictionary[Project, threading.Lock] = WeakKeyDictionary()


def get_digest(project: Project, path: str) -> str | None:
    """Identifies `path` with its current set of decisions. None if it has none."""
    update_if_stale(project, is_index_current=False)
    digest: str | None = open_store().fetch_value(DIGEST_SQL, os.fsencode(project.workspace.root), path)
    return digest


def update_if_stale(project: Project, *, is_index_current: bool) -> None:
    """Waits for an update that another thread has started."""
    with _update_locks.setdefault(project, threading.Lock()):
        sql = "SELECT memory_version FROM watch_lists WHERE root = ?"
        stored_version = open_store().fetch_value(sql, os.fsencode(project.workspace.root))
        if stored_version != (memory_version := project.memory.file.fetch_value(MEMORY_VERSION_SQL)):
            if not is_index_current:
                with suppress(UserError):  # A directory that is too large to index still has decisions on its files.
                    project.catch_up()
            _update_watch_list(project, memory_version)


def _update_watch_list(project: Project, memory_version: int) -> None:
    """`memory_version` is read before indexing, so that no change is missed."""
    store, root = open_store(), os.fsencode(project.workspace.root)
    current = set(_compute_digests(project).items())
    with store.transaction() as connection:
        stored = set(store.execute("SELECT path, digest FROM watched_paths WHERE root = ?", root))
        sql = "DELETE FROM watched_paths WHERE root = ? AND path = ?"
        connection.executemany(sql, [(root, path) for path, _ in stored - current])
        connection.executemany("INSERT INTO watched_paths VALUES (?, ?, ?)", [(root, *row) for row in current - stored])
        store.execute(
            "REPLACE INTO watch_lists VALUES (?, ?, ?)", root, os.fsencode(project.memory.file.path), memory_version
        )


def _compute_digests(project: Project) -> dict[str, str]:
    """A digest includes HEAD, since a commit or a branch switch can put a decision in force."""
    head = read_head(project.workspace.root)[0] if project.workspace.common_dir else ""
    rows, versions = _list_decision_anchors(project), defaultdict[str, set[str]](set)
    moved_paths = _find_moved_paths(project, dict(rows), head)
    for anchor, version in rows:
        versions[anchor.path].add(version)
        versions[moved_paths.get(anchor, anchor.path)].add(version)
    return {path: hash_values(path, head, *sorted(each)) for path, each in versions.items()}


def _find_moved_paths(project: Project, anchors: Iterable[Anchor], head: str) -> dict[Anchor, str]:
    """Returns the current path of each anchor whose code has left its location.

    Locating one takes milliseconds, so the result is cached in the catalog. It holds until the code moves again, or
    other files define its name. That of a deleted file holds until the next commit, which may show it as renamed.
    """
    catalog, state_name = project.memory.catalog, f"moved anchors {project.workspace.tree_id}"
    resolver, cached, current = project.create_anchor_resolver(), catalog.get_state(state_name) or {}, {}
    is_file = cache(lambda path: os.path.isfile(f"{project.workspace.root}/{path}"))
    find_files = cache(lambda symbol: project.code.find_defining_files(get_last_name(symbol)) if symbol else [])

    def is_present(path: str, symbol: str) -> bool:
        return is_file(path) and (not symbol or path in find_files(symbol))

    moved_paths, remaining_count = {}, MAX_LOCATED_ANCHORS
    for anchor in (each for each in anchors if not is_present(each.path, each.symbol)):
        key = hash_values(*anchor, *(sorted(find_files(anchor.symbol)) if anchor.symbol else [head]))
        location = cached.get(key)  # The path and the symbol, or empty if the code was deleted.
        if location is None or (location and not is_present(*location)):
            if (remaining_count := remaining_count - 1) < 0:
                continue
            status = resolver.locate(anchor)
            location = (
                [] if status.state == "gone" else [status.path, status.definition.name if status.definition else ""]
            )
        current[key], moved_paths[anchor] = location, location[0] if location else anchor.path
    if current != cached:
        catalog.set_state(state_name, current)
    return moved_paths


def _list_decision_anchors(project: Project) -> list[tuple[Anchor, str]]:
    project.memory.index_pending()
    views = [project.memory.get_view()]
    for repository in project.list_nested_repositories():
        repository.project.memory.index_pending()
        views.append(repository.get_view(shared_only=False))
    return [row for view in views for row in view.list_decision_anchors(MAX_ANCHORS)]


def hash_values(*values: str) -> str:
    return hashlib.blake2b("\0".join(values).encode(errors="replace"), digest_size=8).hexdigest()
