"""The graph's public queries. Names are resolved at query time."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from afterword.code.graph import importers, symbols
from afterword.code.graph.call_search import CallSearch
from afterword.code.graph.calls import CallResolver
from afterword.code.graph.files import FileCache
from afterword.code.graph.resolver import Resolver
from afterword.code.graph.targets import TargetSet
from afterword.code.model import Affected, Definition, Importer, Reference
from afterword.code.parsing.facts import FactSource, is_test_path
from afterword.errors import NotFound

_MAX_EXPLAINED = 50  # Definitions. Each costs a read of its file.


class Graph:
    """Create one for each query. A `symbol` is `name`, `Class.name`, `path::Class.name` or `path::LINE:name`."""

    def __init__(self, source: FactSource) -> None:
        self._source = source
        self._create_caches()

    def _create_caches(self) -> None:
        self._files = FileCache(self._source)
        self._resolver = Resolver(self._files)
        self._calls = CallResolver(self._resolver)

    @contextmanager
    def _release_caches_on_exit(self) -> Iterator[None]:
        """For a query that may load thousands of files.

        The garbage collector is paused, because it would scan their facts repeatedly. Each cache forms a reference
        cycle with its owner, so clearing the owners' attributes frees the memory immediately.
        """
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            resolver = self._resolver
            for owner in (*self._files.list_cache_owners(), self._calls, resolver, resolver.names, resolver.classes):
                vars(owner).clear()
            self._create_caches()
            if was_enabled:
                gc.enable()

    def find_definitions(self, symbol: str) -> list[Definition]:
        """Sorted with code before tests, full names before members, and classes and functions before variables."""
        return symbols.find_definitions(self._resolver, symbol)

    def get_outline(self, path: str) -> list[Definition]:
        if (facts := self._source.get_facts(path)) is None:
            raise NotFound(path, self._files.file_tree.find_by_suffix(path.rpartition("/")[2])[:3])
        return sorted((fact.to_definition(path) for fact in facts.definitions), key=lambda d: (d.line, -d.end_line))

    def find_callers(self, symbol: str, limit: int | None = None) -> list[Reference]:
        """Sorted with certain calls before possible ones, and tests last in each group.

        Here and below, more than `limit` results mean that the search may have stopped early.
        """
        with self._release_caches_on_exit():
            targets = self._create_targets(symbol)
            results = targets.search_files(partial(CallSearch, self._resolver, self._calls, targets), limit)
            return sorted(results, key=lambda call: (not call.certain, is_test_path(call.path), call.path, call.line))

    def find_references(self, symbol: str, limit: int | None = None, *, includes_text: bool = False) -> list[Reference]:
        """Every use, sorted like calls. `includes_text` adds comments and strings, and names that may be anything."""
        from afterword.code.graph.references import ReferenceFinder

        with self._release_caches_on_exit():
            targets = self._create_targets(symbol)
            results = targets.search_files(
                partial(ReferenceFinder, self._resolver, self._calls, targets, includes_text), limit
            )
            return sorted(
                results,
                key=lambda r: (not r.certain, r.kind in ("string", "text"), is_test_path(r.path), r.path, r.line),
            )

    def find_implicit_use(self, symbol: str) -> str:
        """The reason why code may reach `symbol` without naming it, as a clause. Empty if there is none.

        For a file's path, it is the reason of its first definition that has one.
        """
        from afterword.code.graph.implicit_uses import describe_implicit_use

        definitions = self.get_outline(symbol) if self._files.get_file(symbol) else self.find_definitions(symbol)
        reasons = (describe_implicit_use(self._resolver, definition) for definition in definitions[:_MAX_EXPLAINED])
        return next(filter(None, reasons), "")

    def find_unparsed_lines(self, name: str, paths: Iterable[str]) -> list[tuple[str, int]]:
        """The (path, line) of each occurrence of `name` that the repair of a syntax error in `paths` left out."""
        locations = []
        for file in filter(None, map(self._files.get_file, paths)):
            if file.facts.repair_count:
                from afterword.code.parsing.uses import UseFinder

                text = (self._source.read_file(file.path) or "").encode(errors="replace")
                uses = UseFinder(file.language, text, file.facts.repair_count).iter_uses(name, range(len(text) + 1))
                locations += [(file.path, use.line) for use in uses if use.role == "unparsed"]
        return list(dict.fromkeys(locations))

    def _create_targets(self, symbol: str) -> TargetSet:
        return TargetSet(self._files, self._resolver.classes, self.find_definitions(symbol))

    def find_callees(self, symbol: str) -> list[Reference]:
        with self._release_caches_on_exit():
            calls = {call for caller in self.find_definitions(symbol) for call in self._calls.find_calls_within(caller)}
            return sorted(calls, key=lambda call: (call.path, call.line, not call.certain, call.target.symbol))

    def find_subclasses(self, symbol: str) -> list[Definition]:
        """Direct and indirect subclasses, and the implementations of an interface. Tests come last."""
        with self._release_caches_on_exit():
            subclasses = {
                subclass.definition
                for cls in self._files.get_class_scopes(self.find_definitions(symbol))
                for subclass in self._resolver.classes.find_subtypes(cls)
            }
            return sorted(filter(None, subclasses), key=lambda d: (is_test_path(d.path), d.path, d.line, d.name))

    def find_importers(self, path_or_symbol: str) -> list[Importer]:
        """The imports of a file or dotted module, or those that import a symbol by name, even through a re-export."""
        with self._release_caches_on_exit():
            results = importers.find_importers(self._resolver, path_or_symbol)
            return sorted(results, key=lambda importer: (is_test_path(importer.path), importer.path, importer.line))

    def find_unresolved_importers(self, path: str) -> list[Importer]:
        return importers.find_unresolved_importers(self._resolver, path)

    def list_imported_paths(self, path: str) -> list[str]:
        if not (file := self._files.get_file(path)):
            return []
        imported = (importers.resolve_import_paths(self._resolver, file, fact) for fact in file.facts.imports)
        return sorted({other for paths in imported for other in paths} - {path})

    def find_impact(self, symbol: str, depth: int = 3, limit: int | None = None) -> list[Affected]:
        """The definitions that use `symbol`, transitively up to `depth`. `symbol` may also be a file's path."""
        from afterword.code.graph.impact import find_impact

        with self._release_caches_on_exit():
            if self._files.get_file(symbol):
                definitions, imports = self.get_outline(symbol), importers.find_importers(self._resolver, symbol)
            else:
                definitions, imports = self.find_definitions(symbol), set()
            return find_impact(self._resolver, self._calls, definitions, imports, depth, limit)
