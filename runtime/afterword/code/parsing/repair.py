"""Repairs incomplete code, in which one syntax error can hide every definition below it. Keeps line numbers.

An unclosed bracket is closed before the next line that is not indented deeper than its statement.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from afterword.code.languages.language import Language

_CLOSERS = {b"(": b")", b"[": b"]", b"{": b"}"}
_STRINGS = rb"""(?s:"{3}.*?"{3}|'{3}.*?'{3})|`[^`]*`|"(?!"")(?:[^"\\\n]|\\.)*"|'(?!'')(?:[^'\\\n]|\\.)*[']"""
_STRING_OR_COMMENT = {
    "#": re.compile(rb"(?:%s)|(#.*)" % _STRINGS),
    "--": re.compile(rb"(?:%s)|(--.*)" % _STRINGS),
    "//": re.compile(rb"(?:%s)|(//.*|/\*(?s:.*?)\*/)" % _STRINGS),
}
_BRACKET = re.compile(rb"[()\[\]{}]")
# Lines that may be indented less than their block.
_OUTDENTED = re.compile(rb"\s*(?:#|case\b|default\b|[\w ]+:\s*$)")
_OPEN_STRING = re.compile(rb"""["`]|(?<![&<+:, ])'|[=(] ?'""")  # Rust's lifetimes are not strings.
_TRAILING_OPERATOR = re.compile(rb"(?:[=.]|\s[-+*|&]+)\s*$")


def generate_repairs(source: bytes, language: Language) -> Iterator[bytes]:
    """Yields `source` after `language.rewrite_on_error`, then with brackets closed, then without unfinished lines."""
    if (rewritten := language.rewrite_on_error(source)) != source:
        yield (source := rewritten)
    lines = source.split(b"\n")
    code = _STRING_OR_COMMENT[language.line_comment].sub(_mask_match, source).split(b"\n")
    line_indexes = [index for index, line in enumerate(code) if line.strip()]
    closed, unfinished = _close_brackets(lines, code, line_indexes)
    if unfinished:
        yield b"\n".join(closed)
    for index, next_index in pairwise(line_indexes):
        line = code[index]
        is_truncated = _TRAILING_OPERATOR.search(line) or re.match(language.unfinished_header, line)
        if _OPEN_STRING.search(line) or (is_truncated and _get_indent(code[next_index]) <= _get_indent(line)):
            unfinished.add(index)
    if unfinished:
        yield b"\n".join(b"" if index in unfinished else line for index, line in enumerate(lines))


def _close_brackets(lines: list[bytes], code: list[bytes], line_indexes: list[int]) -> tuple[list[bytes], set[int]]:
    """Returns `lines` with the missing brackets added, and the indexes of the lines that opened them."""
    all_code = b"".join(code)
    missing = {opener: all_code.count(opener) - all_code.count(closer) for opener, closer in _CLOSERS.items()}
    closed, unfinished = list(lines), set()
    stack: list[tuple[bytes, int, int]] = []  # Bracket, its statement's indentation, line.
    previous = 0

    def close_innermost() -> None:
        opener, _, index = stack.pop()
        if missing[opener] > 0:
            missing[opener] -= 1
            unfinished.add(index)
            end = len(code[previous].rstrip()) + len(closed[previous]) - len(lines[previous])
            closed[previous] = closed[previous][:end] + _CLOSERS[opener] + closed[previous][end:]

    for index in line_indexes:
        line = code[index]
        indent, first = _get_indent(line), line.lstrip()[:1]
        while stack and indent <= stack[-1][1] and not (stack[-1][0] == b"{" and _OUTDENTED.match(line)):
            if indent == stack[-1][1] and _CLOSERS[stack[-1][0]] == first:
                break
            close_innermost()
        for bracket in _BRACKET.findall(line):
            if bracket in _CLOSERS:
                stack.append((bracket, indent, index))
            elif stack and _CLOSERS[stack[-1][0]] == bracket:
                indent = min(indent, stack.pop()[1])
        previous = index
    while stack:
        close_innermost()
    return closed, unfinished


def _mask_match(match: re.Match[bytes]) -> bytes:
    """Replaces a comment with spaces, and a string with letters on its first line and spaces below."""
    first, *rest = match[0].split(b"\n")
    return b"\n".join([(b" " if match[1] else b"s") * len(first), *(b" " * len(line) for line in rest)])


def _get_indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())
