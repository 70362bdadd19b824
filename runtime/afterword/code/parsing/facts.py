"""The facts of one file, which depend only on its content. The graph resolves names at query time.

An *expression* is a chain of steps joined by dots, such as `self.client.get.()`. It starts with a name, UNKNOWN,
LITERAL or a `{type}`, and continues with names and the steps below. It never contains the value of a literal.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, NamedTuple, Protocol
from zlib import crc32

import orjson

from afterword.code.model import Definition

UNKNOWN = "?"
LITERAL = "'"  # A value of a built-in type.
CALL = "()"
INDEX = "[]"
EACH = "*"  # An item that a loop over the value yields.
AWAIT = "~"
NTH = "#"  # `#1` is the second of several values.

# A key is one of these prefixes followed by a name. The graph finds files by key.
CALLS = "c:"
DEFINES = "d:"
ALIASES = "r:"
EXTENDS = "e:"
IMPORTS = "i:"
PACKAGE = "p:"
STORES = "s:"
WORDS = "w:"  # Not stored as a key: `FactSource.load_word_hashes` provides it.

_IMPORT_EXTENSION = re.compile(r"\.(?:[cm]?[jt]sx?|h|hh|hpp|hxx|c|cc|cpp|rb|php|vue|svelte|astro|dart|(?:ba|z|k)?sh)$")
_TEST_PATH = re.compile(
    r"(?:^|/)(?:tests|testing|__tests__|specs?|testdata|e2e|[\w.]+\.Tests?)/|(?:^|src/)test/|(?:^|/)test/(?!.*\.py$)"
    r"|(?:^|/)(?:test_[^/]*|tests\.py|conftest\.py)$|[._-](?:test|spec)\.\w+$|\wTests?\.(?:java|kt|cs|php|swift)$|\w(?:Spec|Suite|Test)\.scala$"
)


# Records are stored as JSON arrays, so the order of their fields is part of the index format.
class DefinitionFact(NamedTuple):
    name: str  # Qualified within the file.
    kind: str
    line: int
    end_line: int
    signature: str
    doc: str

    def to_definition(self, path: str) -> Definition:
        return Definition(path, self.line, self.end_line, self.name, self.kind, self.signature, self.doc)


class ImportFact(NamedTuple):
    line: int
    scope: int  # An index into `FileFacts.scopes`, as in the other records.
    module: str  # As written in the source.
    name: str  # The imported name: empty for the module itself, `*` for a wildcard.
    local: str  # The name that the import binds, or empty.


class ScopeFact(NamedTuple):
    parent: int
    definition: int  # An index into `FileFacts.definitions`, or -1.
    parameters: list[str]  # `name`, `name=` (optional), `*name` or `**name`, followed by `:type` if annotated.
    return_type: str  # For a type definition, the underlying type.
    bases: list[str]
    modifiers: list[str]  # Including decorators.
    start: int = 0  # Byte offsets in the parsed source.
    end: int = 0


class CallFact(NamedTuple):
    line: int
    scope: int
    receiver: str  # An expression. Empty for a bare name.
    positional_count: int  # -1 if arguments are spread or were not captured.
    keywords: str  # The names of keyword arguments, separated by spaces.


class BindingFact(NamedTuple):
    line: int
    scope: int
    value: str  # The assigned expression or the declared `{type}`.


def _decode_records[Record: tuple[Any, ...]](record_type: type[Record], rows: list[Any]) -> list[Record]:
    return list(map(partial(tuple.__new__, record_type), rows))  # Faster than `_make`, which runs Python code.


@dataclass
class _LazyRecords[Record: tuple[Any, ...]](Mapping[str, list[Record]]):
    """Builds records from stored rows on access. A query reads only a few of the names in a file."""

    record_type: type[Record]
    rows: dict[str, list[Any]]

    def __getitem__(self, name: str) -> list[Record]:
        return _decode_records(self.record_type, self.rows[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


# For each table of `FileFacts`, in stored order: the function that converts its JSON to records.
_TABLE_DECODERS: dict[str, Callable[[Any], Any]] = {
    "definitions": partial(_decode_records, DefinitionFact),
    "imports": partial(_decode_records, ImportFact),
    "scopes": partial(_decode_records, ScopeFact),
    "calls": partial(_LazyRecords, CallFact),
    "bindings": partial(_LazyRecords, BindingFact),
}


@dataclass
class FileFacts:
    """The tables that the graph reads for one file."""

    definitions: list[DefinitionFact] = field(default_factory=list)
    imports: list[ImportFact] = field(default_factory=list)
    scopes: list[ScopeFact] = field(default_factory=lambda: [ScopeFact(-1, -1, [], "", [], [])])  # 0 is the file.
    calls: Mapping[str, list[CallFact]] = field(default_factory=dict)  # By the called name.
    # By `name`, `.name` (a field of self), `=name` (a variable of an outer scope), `return`, `yield`,
    # `^name` (an argument of the call whose result `name` holds) or `:name` (a member of an object of unknown type).
    bindings: Mapping[str, list[BindingFact]] = field(default_factory=dict)
    package: str = ""
    repair_count: int = 0  # The repair that was parsed, counted from 1. 0 if there was none.

    def get_keys(self) -> set[str]:
        """The keys under which the graph looks this file up."""
        return {
            *(CALLS + name for name in self.calls),
            *(DEFINES + get_last_name(definition.name) for definition in self.definitions),
            *(ALIASES + original for original, _ in self.list_aliases()),
            *(EXTENDS + get_last_name(base) for scope in self.scopes for base in scope.bases),
            *(IMPORTS + get_module_key(fact.module) for fact in self.imports),
            *(IMPORTS + (fact.name or fact.local) for fact in self.imports),
            *(STORES + get_last_name(binding.value) for _, binding in self.list_stored_members()),
            PACKAGE + self.package,
        } - {IMPORTS, PACKAGE}

    def list_aliases(self) -> list[tuple[str, str]]:
        """Each (original name, alias) by which a definition might be called, in this file or another."""
        aliases = [(fact.name, fact.local) for fact in self.imports if fact.name and fact.local]
        called_names = set(self.calls)
        for key, bindings in self.bindings.items():
            alias = key.lstrip(".=^")
            for binding in bindings if key[0] != ":" else ():
                is_used = alias in called_names or not binding.scope or self._is_class(binding.scope)
                if is_used and (original := get_last_name(binding.value)).isidentifier():
                    aliases.append((original, alias))
        return [(original, alias) for original, alias in aliases if original != alias]

    def list_stored_members(self) -> list[tuple[str, BindingFact]]:
        """Each (member name, binding) by which an object literal or an assignment stores a named value."""
        return [(key[1:], binding) for key in self.bindings if key[0] == ":" for binding in self.bindings[key]]

    def _is_class(self, scope: int) -> bool:
        return (index := self.scopes[scope].definition) >= 0 and self.definitions[index].kind == "class"

    def encode(self) -> bytes:
        """One line of JSON for each table, so that each can be decoded separately, and a last line with a checksum."""
        tables = (getattr(self, name) for name in _TABLE_DECODERS)
        rows = (table.rows if isinstance(table, _LazyRecords) else table for table in tables)
        data = b"\n".join(orjson.dumps(each, default=tuple) for each in rows)
        return data + b"\n" + orjson.dumps([self.package, self.repair_count, crc32(data)])


class EncodedFacts(FileFacts):
    """Decodes each table of `FileFacts.encode()` when it is first read, and again after `evict`."""

    def __init__(self, data: bytes, definitions: bytes = b"") -> None:
        """`definitions` replaces that table. Corrupt data raises here, where the index can recover from it."""
        data, _, trailer = data.rpartition(b"\n")
        self.package, self.repair_count, checksum = orjson.loads(trailer)
        if checksum != crc32(data):
            raise orjson.JSONDecodeError("wrong checksum", "", 0)
        self.on_decode: Callable[[], None] = lambda: None
        self._encoded: dict[str, bytes | memoryview] = dict(zip(_TABLE_DECODERS, data.split(b"\n"), strict=True))
        self._encoded["definitions"] = definitions or self._encoded["definitions"]
        self.definitions = self.__getattr__("definitions")

    def evict(self, store_bytes: Callable[[bytes], memoryview]) -> None:
        """Drops the decoded tables, and moves the encoded ones to the memory that `store_bytes` provides."""
        for name, data in self._encoded.items():
            vars(self).pop(name, None)
            if isinstance(data, bytes):
                self._encoded[name] = store_bytes(data)

    def __getattr__(self, name: str) -> Any:
        if name not in _TABLE_DECODERS:
            raise AttributeError(name)
        self.on_decode()
        return vars(self).setdefault(name, _TABLE_DECODERS[name](orjson.loads(self._encoded[name])))


class FactSource(Protocol):
    """The index as the graph reads it. Results may come in any order."""

    def list_paths(self) -> Iterable[str]:
        """Every file that has facts."""

    def get_facts(self, path: str) -> EncodedFacts | None:
        """A new object for each call."""

    def find_paths(self, key: str) -> list[str]:
        """The files whose `FileFacts.get_keys()` contains `key`."""

    def load_word_hashes(self) -> Mapping[str, bytes]:
        """The `words.hash_words` of each file that has facts, by path."""

    def find_definitions(self, name: str) -> list[Definition]:
        """The definitions whose last name equals `name`: `save` finds `Model.save`."""

    def list_names(self) -> Iterable[str]:
        """The last name of every definition, for suggestions."""

    def read_file(self, path: str) -> str | None:
        """The text of a file such as go.mod or tsconfig.json, or None if it does not exist."""


def get_last_name(qualified_name: str) -> str:
    return qualified_name.rpartition(".")[2]


def split_symbol(symbol: str) -> tuple[str, str]:
    """The path and the name. `a.py::f` has a path; `Class::name`, as in C++ and Rust, has none."""
    path, separator, name = symbol.partition("::")
    return (path, name) if separator and ("." in path or "/" in path) else ("", symbol)


def get_module_key(module: str) -> str:
    """The name that an import shares with the imported file: `util` for `a.util`, `../util.js` or `a::util`."""
    return re.split(r"[./\\:]", _IMPORT_EXTENSION.sub("", module).rstrip("./"))[-1] or "."


@lru_cache(4096)
def is_test_path(path: str) -> bool:
    return bool(_TEST_PATH.search(path))
