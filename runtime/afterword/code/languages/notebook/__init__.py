"""Jupyter notebooks with a Python kernel. Lines are those of the JSON file, and outputs are not indexed."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import orjson

from afterword.code.languages import python
from afterword.code.languages.outline import Outline, create_line_finder
from afterword.workspace.files import UnreadableFileError

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_SOURCE = re.compile(rf'"source"\s*+:\s*+({_STRING.pattern}|\[(?:[\s,]*+{_STRING.pattern})*+\s*+\])')
_TIMING_MAGIC = re.compile(r"^(\s*+)%(?:time|timeit|prun) ++(?:-\w ?\d* ++)*+")
_MAGIC = re.compile(r"^(\s*+)(?:\w+ ?= ?)?(?:%%?[A-Za-z]|!(?!=)|\?).*|^[\w.]++\?\??$")
_FOREIGN_CELL = re.compile(r"\s*+%%(?!time|capture|prun)")  # A cell magic such as `%%bash`.


@lru_cache(1)
def _list_source_lines(text: str) -> list[tuple[int, str, bool]]:
    """Each line of each cell: its line in the file, its text, and whether it is Python."""
    if not text.strip():
        return []
    try:
        return _parse_cells(text, orjson.loads(text))
    except ValueError, LookupError, TypeError, AttributeError, StopIteration:
        raise UnreadableFileError("not a valid notebook of format 4") from None


def _parse_cells(text: str, notebook: dict[str, Any]) -> list[tuple[int, str, bool]]:
    kernel_language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")
    find_line, matches, lines = create_line_finder(text), _SOURCE.finditer(text), []
    for cell in notebook["cells"]:
        # Metadata and outputs may have a `source` key too.
        match = next(match for match in matches if orjson.loads(match[1]) == cell["source"])
        is_python = kernel_language.lower().startswith("python") and cell["cell_type"] == "code"
        is_python = is_python and not _FOREIGN_CELL.match("".join(cell["source"]))
        for string in _STRING.finditer(text, *match.span(1)):
            source = orjson.loads(string[0]).replace("\r", "").removesuffix("\n")
            lines += [(find_line(string.start()), line, is_python) for line in source.split("\n")]
    return lines


def _iter_code_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each (file line, code). Blank lines pad the code to its file line, unless one file line holds several."""
    line_count = 0
    for file_line, line, is_python in _list_source_lines(text):
        if is_python:
            yield from ((number, "") for number in range(line_count + 1, file_line))
            yield file_line, _MAGIC.sub(r"\1pass", _TIMING_MAGIC.sub(r"\1", line))
            line_count = max(line_count + 1, file_line)


def _extract_code(source: bytes) -> bytes:
    return "".join(f"{code}\n" for _, code in _iter_code_lines(source.decode())).encode()


def _select_cell_text(text: str) -> str:
    lines: list[list[str]] = [[] for _ in range(text.count("\n") + 1)]
    for file_line, line, _ in _list_source_lines(text):
        lines[file_line - 1].append(line)
    return "\n".join(map(" ".join, lines))


LANGUAGE = replace(
    python.LANGUAGE,
    preprocess=_extract_code,
    select_text=_select_cell_text,
    read_outline=lambda path, text: Outline(file_lines=[line for line, _ in _iter_code_lines(text)]),
)
