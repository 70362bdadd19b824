"""Follows uses transitively, to find what may break when a definition changes."""

from functools import partial

from afterword.code.graph.calls import CallResolver
from afterword.code.graph.files import File
from afterword.code.graph.references import ReferenceFinder
from afterword.code.graph.resolver import Resolver
from afterword.code.graph.targets import TargetSet
from afterword.code.model import Affected, Definition, Importer, Reference
from afterword.code.parsing.facts import is_test_path

_TEST_MODULES = ("tests.", "test.")  # A file may contain its own tests, in a module with one of these names.


def find_impact(
    resolver: Resolver,
    calls: CallResolver,
    frontier: list[Definition],
    imports: set[Importer],
    depth: int,
    limit: int | None,
) -> list[Affected]:
    """A possible use is reported but not followed, because a few such steps would reach most of a workspace.

    `imports` are those of the file that defines `frontier`, if the question is about a whole file.
    """
    visited = {(definition.path, definition.name) for definition in frontier}
    results: dict[tuple[str, str], Affected] = {}
    for level in range(1, depth + 1):
        if not frontier or (limit and len(results) > limit):
            break
        targets, frontier = TargetSet(resolver.files, resolver.classes, frontier, visited), []
        for use in targets.search_files(partial(_DependentSearch, resolver, calls, targets, level == 1), limit):
            path, name = key = use.path, use.caller
            if use.certain or key not in results:
                is_test = is_test_path(path) or name.startswith(_TEST_MODULES)
                results[key] = Affected(path, use.line, name, level, use.certain, is_test)
            if use.certain:
                visited.add(key)
                file = resolver.files.get_file(path) if name and level < depth else None
                frontier += (
                    [fact.to_definition(path) for fact in file.facts.definitions if fact.name == name] if file else []
                )
    affected_paths = {path for path, _ in results}
    for importer in sorted(imports, key=lambda importer: -importer.line):
        if importer.path not in affected_paths:
            results[importer.path, ""] = Affected(
                importer.path, importer.line, "", 1, True, is_test_path(importer.path)
            )
    return sorted(results.values(), key=lambda a: (a.depth, not a.certain, a.is_test, a.path, a.line))


class _DependentSearch(ReferenceFinder):
    """Finds one use in each definition that is not excluded. An import counts only in a file with no other use."""

    def __init__(self, resolver: Resolver, calls: CallResolver, targets: TargetSet, includes_imports: bool) -> None:
        super().__init__(resolver, calls, targets, includes_text=False)
        self._includes_imports = includes_imports

    def find_in_file(self, file: File, names: list[str]) -> list[Reference]:
        references = super().find_in_file(file, names)
        uses = [each for each in references if each.kind != "import"] or references * self._includes_imports
        uses.sort(key=lambda use: (use.certain, -use.line))
        return list(
            {use.caller: use for use in uses if (file.path, use.caller) not in self._targets.excluded_users}.values()
        )
