"""What a language package reports about a file without a query. `parsing.outline` converts it to facts."""

import re
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field

COMPONENT_PLACEHOLDER = "__component__"  # In preprocessed source, the name of the class that the file itself defines.


@dataclass(slots=True)
class Entry:
    """A definition."""

    name: str
    kind: str
    line: int
    end_line: int
    signature: str
    doc: str = ""
    parent: Entry | None = None  # Must be earlier in `Outline.entries`.
    type_name: str = ""  # A function's return type.
    bases: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Outline:
    """In `calls` and `bindings`, the entry is the innermost enclosing definition, or None at the top level."""

    entries: list[Entry] = field(default_factory=list)
    calls: list[tuple[Entry | None, int, str, str]] = field(default_factory=list)  # Entry, line, receiver, name.
    bindings: list[tuple[Entry | None, int, str, str]] = field(default_factory=list)  # Entry, line, name, expression.
    imports: list[tuple[int, str, str, str]] = field(default_factory=list)  # Line, module, name, local name.
    package: str = ""
    component: str = ""  # The name of the definition that the whole file is.
    file_lines: list[int] = field(default_factory=list)  # The file's line for each preprocessed line, if any differs.


def create_line_finder(text: str) -> Callable[[int], int]:
    """A function from an offset in `text` to its line number."""
    line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
    return lambda offset: bisect_right(line_starts, offset)
