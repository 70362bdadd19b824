"""Helpers for code that is embedded in markup: they extract it onto the lines that it has in the file."""

import re
from collections.abc import Iterable
from operator import itemgetter

from afterword.code.languages.outline import Outline

type Fragment = tuple[int, bytes]  # An offset in the file, and the code that replaces the text there.

_BRACKET = re.compile(rb""""(?:[^"\\\n]|\\.)*+"|(?<!\w)'(?:[^'\\\n]|\\.)*+'|(?<![:\w])//[^\n}<]*+|([(\[{])|([)\]}])""")
_MAX_UNCLOSED_BRACKETS = 8  # Each costs a scan to the end of the file.


def join_fragments(source: bytes, fragments: Iterable[Fragment]) -> bytes:
    """The code of `fragments`, each starting on the line of its offset, with as many lines as `source`."""
    parts, source_line, output_line, previous_offset = [], 0, 0, 0
    for offset, code in [*sorted(fragments, key=itemgetter(0)), (len(source), b"")]:
        source_line += source.count(b"\n", previous_offset, offset)
        parts += [b"\n" * (source_line - output_line), code]
        output_line, previous_offset = max(source_line, output_line) + code.count(b"\n"), offset
    return b"".join(parts)


def blank_text(text: bytes) -> bytes:
    """Keeps the length and the line breaks of `text`."""
    return b"\n".join(b" " * len(line) for line in text.split(b"\n"))


class BracketMatcher:
    def __init__(self, source: bytes) -> None:
        self._source, self._unclosed_count = source, 0

    def find_end(self, start: int) -> int:
        """The offset after the bracket that closes the one at `start`, or 0 if it is not closed."""
        depth = 0
        for match in _BRACKET.finditer(self._source, start) if self._unclosed_count < _MAX_UNCLOSED_BRACKETS else ():
            depth += bool(match[1]) - bool(match[2])
            if not depth:
                return match.end()
        self._unclosed_count += 1
        return 0


def to_pascal_case(name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in name.split("-"))


def read_component_outline(path: str, text: str) -> Outline:
    """A component is named after its file, or after the directory of an index file."""
    *directories, file_name = path.split("/")
    stem = file_name.partition(".")[0]
    name = to_pascal_case(directories[-1] if stem == "index" and directories else stem)
    return Outline(component=name if name.isidentifier() else "")
