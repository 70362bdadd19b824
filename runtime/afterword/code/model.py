"""The result types of the code index. Paths are relative to the workspace, with forward slashes; lines count from 1."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

WEIGHT_LEVELS = 15  # A term's weight in a file is quantized to 1..WEIGHT_LEVELS.


@dataclass(frozen=True, slots=True)
class Definition:
    """A named class, function, variable, heading or key, with its location."""

    path: str
    line: int  # Of the name.
    end_line: int
    name: str  # Qualified within its file: `Class.method`.
    kind: str  # class, function, method, constant, variable, type, module, heading, key or string.
    signature: str  # One line, redacted.
    doc: str = ""  # The first line of its documentation, redacted.
    unsaved: bool = False  # Comes from an unsaved editor buffer, which the agent cannot read.

    @property
    def symbol(self) -> str:
        return f"{self.path}::{self.name}"


type ReferenceKind = Literal["call", "import", "reference", "string", "text"]


class Reference(NamedTuple):
    """A use of a definition."""

    path: str
    line: int  # Of the name.
    certain: bool
    caller: str  # The qualified name of the definition that contains the use; empty at a file's top level.
    target: Definition
    kind: ReferenceKind = "call"


class Importer(NamedTuple):
    path: str
    line: int


@dataclass(frozen=True, slots=True)
class Affected:
    """A definition that may break when a symbol changes."""

    path: str
    line: int
    name: str
    depth: int
    certain: bool  # Every step from the changed symbol is certain.
    is_test: bool


@dataclass(frozen=True, slots=True)
class Hit:
    """A search result: one file, with its highest-scoring definitions first."""

    path: str
    score: float
    definitions: list[Definition]


@dataclass(frozen=True, slots=True)
class Focus:
    """The files and symbols that the user has open or recently mentioned, with weights from 0 to 1."""

    paths: Mapping[str, float] = field(default_factory=dict)
    symbols: Mapping[str, float] = field(default_factory=dict)  # Keyed by `Definition.symbol`.


class Freshness(NamedTuple):
    complete: bool  # False until a first build has finished.
    done: int = 0
    pending: int = 0  # New or changed files that are not indexed yet.
