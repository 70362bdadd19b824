"""Finds every use of a set of definitions: calls and imports from the facts, and the rest by parsing on demand."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from afterword.code.graph.call_search import CallSearch
from afterword.code.graph.calls import CallResolver
from afterword.code.graph.files import File
from afterword.code.graph.mentions import find_mentions
from afterword.code.graph.resolver import Resolver
from afterword.code.graph.targets import TargetSet
from afterword.code.graph.use_matcher import UseMatcher
from afterword.code.model import Definition, Reference, ReferenceKind
from afterword.code.parsing.facts import WORDS, get_last_name
from afterword.code.parsing.words import iter_occurrences

if TYPE_CHECKING:
    from afterword.code.parsing.uses import UseFinder

type _Match = tuple[int, ReferenceKind, Definition, bool]  # The line, kind and target, and whether it is certain.

_KIND_ORDER = ("call", "import", "reference", "string", "text")  # The first kind that applies represents a line.


class ReferenceFinder:
    """With `includes_text`, it also reports each occurrence that is not known to refer to something else."""

    def __init__(self, resolver: Resolver, calls: CallResolver, targets: TargetSet, includes_text: bool) -> None:
        self._resolver, self._files, self._calls, self._targets = (
            resolver,
            resolver.files,
            CallSearch(resolver, calls, targets),
            targets,
        )
        self._matcher, self._includes_text = UseMatcher(resolver, targets), includes_text
        self._export_names: set[str] = set()  # The aliases for which `_is_exported_as` was true in some file.

    def iter_mentions(self, definitions: list[Definition]) -> Iterator[tuple[str, str]]:
        """Each (path, name) at which one of `definitions` may be used."""
        yield from self._calls.iter_mentions(definitions)
        if not self._targets.needs_parsing:
            return
        for family, name, exporter in dict.fromkeys(
            (file.language.family, get_last_name(definition.name), file if file.language.has_default_exports else None)
            for definition in definitions
            if (file := self._files.get_file(definition.path))
        ):
            yield from find_mentions(self._files, WORDS, family, name, exporter, self._is_exported_as)

    def find_in_file(self, file: File, names: list[str]) -> list[Reference]:
        """One reference for each line."""
        source = _SourceText(file, self._files.source.read_file)
        matches: list[_Match] = [
            (call.line, "call", call.target, call.certain) for call in self._calls.find_in_file(file, names)
        ]
        for name in names if self._targets.needs_parsing else ():
            if self._targets.has_name(name) or self._is_exported_as(file, name) or name in self._export_names:
                matches += self._iter_matches(file, source, name)
        matches.sort(key=lambda match: (not match[3], _KIND_ORDER.index(match[1])), reverse=True)
        return [
            Reference(file.path, line, certain, source.get_enclosing_name(line), target, kind)
            for line, kind, target, certain in {match[0]: match for match in matches}.values()
        ]

    def _is_exported_as(self, file: File, alias: str) -> bool:
        """Whether an import or export in `file` binds `alias` to a target."""
        values = [
            value
            for fact in file.facts.imports
            if fact.local == alias
            for value in self._resolver.names.resolve_import(file, fact)
        ]
        if file.get_scope(0).get_bindings(alias):
            values += self._resolver.names.find_in_scope(file.get_scope(0), alias)
        is_bound = any(self._matcher.match_values(values))
        if is_bound and alias != "default":
            self._export_names.add(alias)
        return is_bound

    def _iter_matches(self, file: File, source: _SourceText, name: str) -> Iterator[_Match]:
        """Parses the file only if its facts leave an occurrence of `name` unexplained."""
        counts = Counter(line for line, _ in iter_occurrences(source.searchable_data, name) if name != "default")
        yield from self._iter_imports(file, name, counts)
        calls = file.facts.calls.get(name, ())
        for call in calls:
            counts[call.line] -= 1
            for target, certain in self._matcher.match_called_name(file.get_scope(call.scope), name, call):
                yield call.line, "reference", target, certain
            if self._includes_text and self._matcher.is_unresolved(file.get_scope(call.scope), name, call):
                yield call.line, "text", self._targets.definitions[0], False
        definition_counts = Counter(d.line for d in file.facts.definitions if get_last_name(d.name) == name)
        for fact in file.facts.definitions if definition_counts else ():
            if (
                fact.kind == "method"
                and get_last_name(fact.name) == name
                and (member := self._matcher.match_implementation(file, fact.to_definition(file.path)))
            ):
                yield fact.line, "reference", member, False
        lines, call_lines = +(counts - definition_counts), {call.line for call in calls}
        for use in source.finder.iter_uses(name, lines) if lines else ():
            if definition_counts[use.line] and use.role != "prose":
                definition_counts[use.line] -= 1
            elif not (use.is_called and use.line in call_lines):
                kind: ReferenceKind = (
                    "string" if use.role == "string" else "text" if use.role == "unparsed" else "reference"
                )
                scope = file.find_scope(use.offset)
                for target, certain in self._matcher.match_use(scope, name, use):
                    yield use.line, kind, target, certain
                if self._includes_text and self._matcher.is_unresolved(scope, name, use):
                    yield use.line, "text", self._targets.definitions[0], False

    def _iter_imports(self, file: File, name: str, counts: Counter[int]) -> Iterator[_Match]:
        """Subtracts from `counts` the occurrences that the imports explain."""
        for fact in file.facts.imports:
            if name in (fact.name, fact.local):
                # A statement may span lines. Its first line may contain `name` as part of the module.
                in_module = {fact.line: len([*iter_occurrences(fact.module.encode(), name)]) * bool(fact.name)}
                lines = (line for line, count in counts.items() if line >= fact.line and count > in_module.get(line, 0))
                line = next(lines, fact.line) if name != "default" else fact.line
                counts[line] -= 1
                yield from ((line, "import", *match) for match in self._matcher.match_import(file, fact))


class _SourceText:
    """Reads the file on first use."""

    def __init__(self, file: File, read_file: Callable[[str], str | None]) -> None:
        self._file, self._read_file = file, read_file

    @cached_property
    def data(self) -> bytes:
        return (self._read_file(self._file.path) or "").encode(errors="replace")

    @cached_property
    def searchable_data(self) -> bytes:
        return self._file.language.select_text(self.data.decode()).encode(errors="replace")

    @cached_property
    def finder(self) -> UseFinder:
        from afterword.code.parsing.uses import UseFinder

        return UseFinder(self._file.language, self.data, self._file.facts.repair_count)

    def get_enclosing_name(self, line: int) -> str:
        """The innermost definition that contains `line`, counting its decorators. Empty at the top level."""
        return self._names_by_line.get(line, "")

    @cached_property
    def _names_by_line(self) -> dict[int, str]:
        names: dict[int, str] = {}
        lines = self.data.split(b"\n")
        # On a shared line, a function takes precedence over a variable, and an inner definition over an outer one.
        for fact in sorted(
            self._file.facts.definitions,
            key=lambda d: (d.line, -d.end_line, d.name.count("."), d.kind in ("function", "method")),
        ):
            start = fact.line
            while (
                1 < start <= len(lines)
                and lines[start - 2].lstrip().startswith(b"@")
                and names.get(start - 1) == names.get(fact.line)
            ):
                start -= 1
            names |= dict.fromkeys(range(start, fact.end_line + 1), fact.name)
        return names
