"""The one redactor. It runs before every store, the log and the outgoing block. See docs/privacy.md."""

import re
from collections.abc import Callable
from functools import cache

from ahocorasick_rs import BytesAhoCorasick, Implementation

from afterword.text.redaction import formats, names
from afterword.text.redaction.values import Finder, Span

MARK = "[redacted]"

_TOKEN_MASK = bytes(ord("x" if chr(byte).isalnum() or byte in b"_+/-" else " ") for byte in range(256))
_LONG_TOKEN = re.compile(b"x" * formats.MIN_UNNAMED_LENGTH + b"x*")


def redact(text: str) -> str:
    """`text` with each key, token, password and private key replaced by MARK."""
    return _replace_secrets(text, lambda _: MARK)


def redact_preserving_lines(text: str) -> str:
    """As `redact`, but every line keeps its line number when a secret spans several lines."""
    return _replace_secrets(text, lambda secret: MARK + "\n" * secret.count("\n"))


def _replace_secrets(text: str, get_replacement: Callable[[str], str]) -> str:
    parts, offset = [], 0
    for start, end in sorted(_find_secrets(text), key=lambda span: (span[0], -span[1])):
        if start >= offset:
            parts += [text[offset:start], get_replacement(text[start:end])]
        elif end > offset:
            parts[-1] += "\n" * text.count("\n", offset, end)
        offset = max(offset, end)
    return "".join([*parts, text[offset:]]) if parts else text


def _find_secrets(text: str) -> list[Span]:
    """Runs in linear time: one pass finds the keywords, and each finder reads a bounded window around its keyword."""
    automaton, finders = _build_automaton()
    data = text.encode("ascii", "replace")  # One byte for each character, so offsets apply to `text`.
    spans: list[Span] = []
    covered = range(0)
    for index, start, _ in automaton.find_matches_as_indexes(data.lower(), overlapping=True):
        if start not in covered and (span := finders[index](text, start)):
            spans.append(span)
            covered = range(*span)
    if not text.isascii():
        spans += names.find_chinese_values(text)
    if len(data) >= formats.MIN_UNNAMED_LENGTH:
        for token in _LONG_TOKEN.finditer(data.translate(_TOKEN_MASK)):
            if span := formats.find_unnamed_token(text, *token.span()):
                spans.append(span)
    return spans


@cache
def _build_automaton() -> tuple[BytesAhoCorasick, list[Finder]]:
    keywords, finders = zip(*formats.list_finders(), *names.list_finders(), strict=True)
    patterns = [keyword.lower().encode() for keyword in keywords]
    return BytesAhoCorasick(patterns, implementation=Implementation.DFA), list(finders)
