"""Files' facts, indexed for name lookup. Everything is loaded on first use and cached for one query."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

from afterword.code.caching import cached_method, group_pairs
from afterword.code.graph.page_allocator import PageAllocator
from afterword.code.languages import get_language, may_be_script
from afterword.code.languages.file_tree import FileTree
from afterword.code.languages.language import Language
from afterword.code.model import Definition
from afterword.code.parsing.facts import (
    DEFINES,
    PACKAGE,
    WORDS,
    BindingFact,
    EncodedFacts,
    FactSource,
    ImportFact,
    get_last_name,
    is_test_path,
)
from afterword.code.parsing.words import find_word_paths

_MAX_DECODED_FILES = 128
_MAX_EVICTIONS = 8  # A file that has been evicted this often stays decoded.


class FileCache:
    def __init__(self, source: FactSource) -> None:
        self.source, self._allocator = source, PageAllocator()
        self.file_tree = FileTree(source.list_paths, source.read_file, lambda name: self.find_paths(PACKAGE + name))
        self._loaded: list[File] = []
        self._decoded: dict[File, None] = {}  # Oldest first.

    def list_cache_owners(self) -> list[object]:
        return [self, self.file_tree, *self._loaded]

    @cached_method
    def find_paths(self, key: str) -> list[str]:
        if not key.startswith(WORDS):
            return sorted(self.source.find_paths(key))
        return find_word_paths(self._word_hashes, key.removeprefix(WORDS))

    @cached_property
    def _word_hashes(self) -> Mapping[str, bytes]:
        return self.source.load_word_hashes()

    def find_defining_paths(self, name: str) -> list[str]:
        """The paths of `find_definitions(name)`, without loading the files."""
        return self.find_paths(DEFINES + name)

    @cached_method
    def find_definitions(self, name: str) -> list[Definition]:
        return sorted(self.source.find_definitions(name), key=lambda d: (d.path, d.line, d.name))

    @cached_method
    def resolve_module(self, file: File, module: str) -> tuple[str, ...]:
        return tuple(file.language.resolve_module(module, file.path, self.file_tree))

    @cached_method
    def get_scope(self, definition: Definition) -> Scope | None:
        """None for a variable, which has no scope of its own."""
        file = self.get_file(definition.path)
        index = file.scopes_by_line.get((definition.name, definition.line)) if file else None
        return file.get_scope(index) if file and index else None

    def get_class_scopes(self, definitions: Iterable[Definition]) -> list[Scope]:
        return [scope for scope in map(self.get_scope, definitions) if scope and scope.is_class]

    def iter_files(self, key: str, family: str) -> Iterator[File]:
        return (
            file for path in self.find_paths(key) if self.get_family(path) == family and (file := self.get_file(path))
        )

    def get_family(self, path: str) -> str:
        return language.family if (language := self._get_language(path)) else ""

    @cached_method
    def _get_language(self, path: str) -> Language | None:
        return get_language(path, (self.source.read_file(path) or "") if may_be_script(path) else "")

    @cached_method
    def get_file(self, path: str) -> File | None:
        """None unless `path` is indexed source code."""
        language = self._get_language(path)
        if not language or language.is_prose or not (facts := self.source.get_facts(path)):
            return None
        self._loaded.append(file := File(path, language, facts, lambda: self._mark_decoded(file)))
        self._mark_decoded(file)
        return file

    def _mark_decoded(self, file: File) -> None:
        self._decoded[file] = None
        if len(self._decoded) > _MAX_DECODED_FILES:
            del self._decoded[oldest := next(iter(self._decoded))]
            oldest.evict(self._allocator)


def select_primary_definition(parts: list[Definition]) -> Definition:
    """Of a class that is defined in several files, the part that represents it: preferably one that names a base."""
    return min(parts, key=lambda part: (is_test_path(part.path), "<" not in part.signature, part.path.count("/")))


class File:
    """Caches in plain dictionaries: `cached_method` would cost memory for each of thousands of instances."""

    def __init__(self, path: str, language: Language, facts: EncodedFacts, on_decode: Callable[[], None]) -> None:
        self.path, self.language, self.facts = path, language, facts
        facts.on_decode = on_decode
        self._eviction_count = 0
        self._scopes: dict[int, Scope] = {}
        self._bindings: dict[str, dict[int, list[BindingFact]]] = {}

    def get_scope(self, index: int) -> Scope:
        return self._scopes.get(index) or self._scopes.setdefault(index, Scope(self, index))

    def find_scope(self, offset: int) -> Scope:
        """The innermost scope that contains the byte `offset` of the parsed source."""
        scopes = self.facts.scopes  # Those that an outline appends have no offsets.
        index = bisect_right(scopes, offset, 1, key=lambda fact: fact.start if fact.end else offset + 1) - 1
        while index and scopes[index].end <= offset:
            index = scopes[index].parent
        return self.get_scope(index)

    def evict(self, allocator: PageAllocator) -> None:
        self._eviction_count += 1
        if self._eviction_count <= _MAX_EVICTIONS:
            self.facts.evict(allocator.store_bytes)
            for name in ("children", "imports", "scopes_by_line"):
                vars(self).pop(name, None)

    def get_bindings(self, name: str) -> dict[int, list[BindingFact]]:
        """The bindings of `name` by scope index, in line order."""
        if name not in self._bindings:
            self._bindings[name] = group_pairs((fact.scope, fact) for fact in sorted(self.facts.bindings.get(name, ())))
        return self._bindings[name]

    @cached_property
    def children(self) -> dict[tuple[int, str], list[int]]:
        """The scope indexes of definitions, by parent scope index and last name."""
        definitions = self.facts.definitions
        return group_pairs(
            ((fact.parent, get_last_name(definitions[fact.definition].name)), index)
            for index, fact in enumerate(self.facts.scopes)
            if fact.definition >= 0
        )

    @cached_property
    def imports(self) -> dict[tuple[int, str], list[ImportFact]]:
        """By scope index and local name, which is `*` for a wildcard import."""
        return group_pairs(((fact.scope, "*" if fact.name == "*" else fact.local), fact) for fact in self.facts.imports)

    @cached_property
    def classes_by_base(self) -> dict[str, list[Scope]]:
        """By the last name of each base."""
        scopes = enumerate(self.facts.scopes)
        return group_pairs((get_last_name(base), self.get_scope(i)) for i, fact in scopes for base in fact.bases)

    @cached_property
    def aliases(self) -> dict[str, list[str]]:
        """By original name."""
        return group_pairs(sorted(set(self.facts.list_aliases())))

    @cached_property
    def scopes_by_line(self) -> dict[tuple[str, int], int]:
        """The scope indexes of definitions, by qualified name and line."""
        definitions = self.facts.definitions
        return {
            (definitions[fact.definition].name, definitions[fact.definition].line): index
            for index, fact in enumerate(self.facts.scopes)
            if fact.definition >= 0
        }


class Scope:
    """A file, class, function or block. Obtain it from `File.get_scope`, so that identity implies equality.

    It copies the fields of its `ScopeFact`, so using it does not decode an evicted file.
    """

    __slots__ = (
        "_definition_fact",
        "_parent_index",
        "bases",
        "file",
        "index",
        "is_class",
        "kind",
        "modifiers",
        "name",
        "parameters",
        "return_type",
    )

    def __init__(self, file: File, index: int) -> None:
        fact = file.facts.scopes[index]
        self.file, self.index, self._parent_index = file, index, fact.parent
        self.parameters, self.return_type = fact.parameters, fact.return_type
        self.bases, self.modifiers = fact.bases, fact.modifiers
        definition = self._definition_fact = file.facts.definitions[fact.definition] if fact.definition >= 0 else None
        self.name, self.kind = (definition.name, definition.kind) if definition else ("", "")
        self.is_class = self.kind in ("class", "type") or "members" in self.modifiers
        if file.language.modules_are_mixins and index:
            self.is_class |= self.kind == "module"
            if self.kind == "function" and file.get_scope(fact.parent).kind == "module":
                self.kind = "method"

    @property
    def parent(self) -> Scope | None:
        return self.file.get_scope(self._parent_index) if self.index else None

    @property
    def definition(self) -> Definition | None:
        return self._definition_fact.to_definition(self.file.path) if self._definition_fact else None

    @property
    def enclosing_name(self) -> str:
        """The qualified name of this scope or of the nearest definition around it."""
        return self.name or next((scope.name for scope in self.iter_enclosing() if scope.name), "")

    @property
    def is_local(self) -> bool:
        """Whether it is defined inside a function."""
        return any(outer.kind in ("function", "method") for outer in self.iter_enclosing() if outer is not self)

    def iter_enclosing(self) -> Iterator[Scope]:
        """From this scope outward to the file."""
        yield (scope := self)
        while scope.index:
            yield (scope := self.file.get_scope(scope._parent_index))

    def get_children(self, name: str) -> list[Scope]:
        return [self.file.get_scope(index) for index in self.file.children.get((self.index, name), ())]

    def get_bindings(self, name: str) -> list[BindingFact]:
        return self.file.get_bindings(name).get(self.index, [])
