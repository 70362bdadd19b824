"""The current content of a file, as anchors see it."""

import re
from functools import cached_property, lru_cache

from afterword.code.code_index import CodeIndex
from afterword.code.model import Definition
from afterword.code.parsing.facts import get_last_name
from afterword.memory.decisions import fingerprints
from afterword.memory.decisions.fingerprints import Fingerprint
from afterword.memory.items import Anchor

MIN_SIMILARITY = 0.5  # Of a definition's tokens before and after an edit.
MAX_LOOKALIKES = 8
MAX_DECORATOR_LINES = 20

_DECORATOR = re.compile(r"\s*(?:@|#\[|\[[A-Z]|template\b|//|/?\*|#(?!\w))")  # Also attributes and comments.

_hash_tokens = lru_cache(maxsize=512)(fingerprints.hash_tokens)
# The same few files are searched for a deleted definition at each query.
_hash_file_tokens = lru_cache(maxsize=48)(fingerprints.hash_tokens)


class SourceFile:
    """Reads the file lazily, once."""

    def __init__(self, code: CodeIndex, path: str) -> None:
        self._code, self.path = code, path

    @cached_property
    def text(self) -> str:
        return self._code.read_text(self.path) or ""

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def definitions(self) -> list[Definition]:
        return self._code.list_definitions(self.path)

    @cached_property
    def token_hashes(self) -> frozenset[str]:
        return _hash_file_tokens(self.text)

    def get_source(self, definition: Definition) -> str:
        return "\n".join(self.lines[definition.line - 1 : definition.end_line])

    def compute_digest(self, definition: Definition | None = None) -> str:
        """A definition's name is excluded, so that renaming it preserves its digest."""
        if definition is None:
            return fingerprints.compute_digest(self.text)
        return fingerprints.compute_digest(self.get_source(definition).replace(get_last_name(definition.name), ""))

    def compute_similarity(self, sketch: frozenset[str], definition: Definition) -> float:
        return fingerprints.estimate_similarity(sketch, self._hash_definition(definition))

    def create_anchor(self, definition: Definition | None = None) -> Anchor:
        if definition is None:
            return Anchor(self.path, "", self.compute_digest())
        sketch, name = fingerprints.create_sketch(self._hash_definition(definition)), get_last_name(definition.name)
        similarities = {
            other.name: similarity
            for other in self.definitions
            if other.name != definition.name
            and (similarity := self.compute_similarity(sketch, other)) >= MIN_SIMILARITY
        }
        lookalikes = sorted(similarities, key=lambda other: -similarities[other])[:MAX_LOOKALIKES]
        has_same_name = len(self._code.find_defining_files(name)) > 1 or any(
            other.name != definition.name and get_last_name(other.name) == name for other in self.definitions
        )
        hashes = frozenset(map(fingerprints.hash_name, lookalikes + [name] * has_same_name))
        return Anchor(
            self.path, definition.name, Fingerprint(self.compute_digest(definition), sketch, hashes).serialize()
        )

    def find_overlapping(self, first: int, last: int) -> list[Definition]:
        return [each for each in self.definitions if each.line <= last and each.end_line >= first]

    def find_selected(self, first: int, last: int) -> Definition | None:
        """Returns the definition that the lines `first` to `last` start with, else the innermost one around them."""
        while first < min(last, len(self.lines)) and not self.lines[first - 1].strip():
            first += 1
        while first < last <= len(self.lines) and not self.lines[last - 1].strip():
            last -= 1
        following = next((each for each in self.definitions if each.line >= first), None)
        starts = range(first, max(first - MAX_DECORATOR_LINES, 0), -1)  # The selection may start inside a decorator.
        if following and any(self._is_preamble(start, following.line) for start in starts):
            siblings = (each for each in self.definitions if each.line == following.line)
            return max(siblings, key=lambda each: each.end_line)
        overlapping = self.find_overlapping(first, last)
        enclosing = [each for each in overlapping if each.line <= first and each.end_line >= last]
        return min(enclosing, key=lambda each: each.end_line - each.line, default=next(iter(overlapping), None))

    def _is_preamble(self, first: int, definition_line: int) -> bool:
        """Whether only decorators and comments lie between `first` and `definition_line`."""
        depth = 0
        for line in self.lines[first - 1 : definition_line - 1]:
            if not depth and not _DECORATOR.match(line):
                return False
            depth = max(0, depth + line.count("(") - line.count(")"))
        return True

    def _hash_definition(self, definition: Definition) -> frozenset[str]:
        return _hash_tokens(self.get_source(definition), (get_last_name(definition.name),))
