"""The definitions that a query asks about, and the search through the files that mention them."""

from collections.abc import Callable, Container, Iterable
from typing import Protocol

from afterword.code.caching import group_pairs
from afterword.code.graph.classes import ClassHierarchy
from afterword.code.graph.files import File, FileCache
from afterword.code.graph.same_name_index import SameNameIndex
from afterword.code.model import Definition, Reference
from afterword.code.parsing.facts import WORDS, get_last_name, is_test_path

_SAMPLE_SIZES = (8, 64)  # Definitions.
_FEW_FILES = 32  # Reading this many is faster than ranking them by their words.
_OVERSCAN_FACTOR = 4  # Times the limit: the possible results after which a search stops looking for certain ones.


class FileSearch(Protocol):
    def iter_mentions(self, definitions: list[Definition]) -> Iterable[tuple[str, str]]:
        """Each (path, name) at which one of `definitions` may be used."""

    def find_in_file(self, file: File, names: list[str]) -> list[Reference]: ...


class TargetSet:
    def __init__(
        self,
        files: FileCache,
        classes: ClassHierarchy,
        definitions: list[Definition],
        excluded_users: Container[tuple[str, str]] = (),
    ) -> None:
        """Uses inside `excluded_users`, a set of (path, name), need not be found."""
        self.excluded_users = excluded_users
        self._files, self._classes, self.definitions = files, classes, definitions
        self.by_symbol = {(d.path, d.name): d for d in reversed(definitions)}
        self._names = {get_last_name(definition.name) for definition in definitions}
        self._indexes: dict[tuple[str, str], SameNameIndex] = {}
        self.needs_parsing = True  # False while a page is sought among the calls of a sample of functions.
        # By (family, key): the functions that an object literal or a field stores under that key.
        self.stored_functions: dict[tuple[str, str], list[Definition]] = {}

    def has_name(self, name: str) -> bool:
        return name in self._names

    def get_index(self, family: str, name: str) -> SameNameIndex | None:
        """The targets that the current search matches by name or as overrides."""
        return self._indexes.get((family, name))

    def search_files(
        self,
        create_search: Callable[[], FileSearch],
        limit: int | None,
    ) -> list[Reference]:
        """With a `limit`, stops early once it has more results than that.

        Resolving the classes of a thousand definitions takes longer than one page, so a sample is tried first.
        """
        for size in _SAMPLE_SIZES if limit else ():
            if 2 * size < len(self.definitions):
                results = self._search_sample(create_search, self.definitions[:size], limit)
                if limit and len(results) > limit:
                    return results
        return self._search_sample(create_search, self.definitions, limit)

    def _search_sample(
        self, create_search: Callable[[], FileSearch], sample: list[Definition], limit: int | None
    ) -> list[Reference]:
        """Reads first the files that are likely to have certain results, so that possible ones do not displace them."""
        groups = group_pairs(((self._files.get_family(d.path), get_last_name(d.name)), d) for d in sample)
        self._indexes = {key: SameNameIndex(self._files, self._classes, group) for key, group in groups.items()}
        self.needs_parsing = sample is self.definitions or any(d.kind not in ("function", "method") for d in sample)
        search, results, certain_count = create_search(), list[Reference](), 0
        names_by_path = group_pairs(dict.fromkeys(search.iter_mentions(sample)))
        likely_paths = self._find_likely_paths() if limit and len(names_by_path) > _FEW_FILES else names_by_path.keys()
        for path in sorted(names_by_path, key=lambda path: (path not in likely_paths, is_test_path(path), path)):
            may_overscan = limit and path in likely_paths and certain_count <= limit
            if limit and len(results) > limit * (_OVERSCAN_FACTOR if may_overscan else 1):
                break
            if file := self._files.get_file(path):
                results += (found := search.find_in_file(file, names_by_path[path]))
                certain_count += sum(result.certain for result in found)
        return results

    def _find_likely_paths(self) -> set[str]:
        """The files that contain the outermost name of a target, such as its class. Empty for many targets."""
        names = {definition.name.partition(".")[0] for definition in self.definitions}
        is_specific = len(names) <= _SAMPLE_SIZES[0]
        return {path for name in names if is_specific for path in self._files.find_paths(WORDS + name)}
