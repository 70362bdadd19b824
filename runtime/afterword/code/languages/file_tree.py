"""A read-only view of the workspace's files, for resolving imports. An instance lives for one graph query."""

import posixpath
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from afterword.code.caching import cached_method, group_pairs


@dataclass
class FileTree:
    """The indexed paths, with lookups by directory, suffix and package."""

    list_paths: Callable[[], Iterable[str]]
    read_file: Callable[[str], str | None]
    list_package: Callable[[str], list[str]]  # The sorted paths of the files that declare a package or namespace.

    @cached_method
    def get_cached[Result](self, compute: Callable[..., Result], *arguments: str) -> Result:
        """`compute(self, *arguments)`, computed once."""
        return compute(self, *arguments)

    @cached_property
    def paths(self) -> frozenset[str]:
        return frozenset(self.list_paths())

    @cached_property
    def paths_by_directory(self) -> dict[str, list[str]]:
        return _group_paths(self.paths, 0)

    @cached_property
    def _paths_by_name(self) -> dict[str, list[str]]:
        return _group_paths(self.paths, 2)

    def find_first(self, *candidates: str) -> list[str]:
        """A list of the first of `candidates` that exists, or an empty list."""
        return [path for path in map(posixpath.normpath, candidates) if path in self.paths][:1]

    @cached_method
    def find_by_suffix(self, suffix: str) -> list[str]:
        """The paths whose last components equal `suffix`."""
        candidates = self._paths_by_name.get(suffix.rpartition("/")[2], [])
        return [path for path in candidates if f"/{path}".endswith(f"/{suffix}")]

    def list_directory(self, directory: str) -> list[str]:
        return self.paths_by_directory.get(directory, [])


@lru_cache(2)  # `paths` seldom changes between queries, and sorting it can take longer than the query.
def _group_paths(paths: frozenset[str], partition_index: int) -> dict[str, list[str]]:
    return group_pairs((path.rpartition("/")[partition_index], path) for path in sorted(paths))


def get_directory(path: str) -> str:
    return path.rpartition("/")[0]


def iter_parent_directories(path: str) -> Iterator[str]:
    """From the directory of `path` up to the workspace root, which is the empty string."""
    while path:
        yield (path := get_directory(path))


def find_nearest(paths: list[str], importer: str) -> list[str]:
    """A list of the path that shares the most leading directories with `importer`. The shallowest wins a tie."""
    return sorted(
        paths, key=lambda path: (-posixpath.commonprefix([path, importer]).count("/"), path.count("/"), path)
    )[:1]
