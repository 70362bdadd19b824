"""Finds quotations of a text in linear time, ignoring case, whitespace and punctuation."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import accumulate

from afterword.memory.items import split_sentences
from afterword.text.tokenizer import HAN

PURGE_MARKER = "[purged]"
# A shorter fragment, such as "Yes, do that.", is too common to identify its source.
MIN_QUOTATION_LENGTH = 20

_WORD = re.compile(rf"[{HAN}]|[^\W_{HAN}]+")
_ASCII = bytes(range(128))
_ASCII_SEPARATORS = bytes(code for code in _ASCII if not chr(code).isalnum())
_LOWERCASE = bytes(range(256)).lower()


def normalize_text(text: str) -> bytes:
    """Returns the case-folded letters and digits of `text`, as UTF-8."""
    return _normalize_utf8(text.encode(errors="replace"))


def _normalize_utf8(text: bytes) -> bytes:
    """Operations on bytes are several times faster than a regular expression."""
    normalized = text.translate(_LOWERCASE, _ASCII_SEPARATORS)
    if not normalized.isascii():
        for replacement in filter(None, map(_get_replacement, set(normalized.translate(None, _ASCII).decode()))):
            normalized = normalized.replace(*replacement)
    return normalized


@cache
def _get_replacement(character: str) -> tuple[bytes, bytes] | None:
    folded = "".join(filter(str.isalnum, character.casefold())) if character.isalnum() else ""
    return None if folded == character else (character.encode(), folded.encode())


def split_quotable(texts: Iterable[str]) -> list[str]:
    """Returns those of `texts` and their sentences that have at least `MIN_QUOTATION_LENGTH` characters."""
    return [
        fragment
        for text in texts
        for fragment in (text, *split_sentences(text))
        if len(fragment) >= MIN_QUOTATION_LENGTH
    ]


class QuotationMatcher:
    def __init__(self, texts: Iterable[str], *, short_texts: Iterable[str] = ()) -> None:
        """Matches `split_quotable(texts)`, and each of `short_texts` regardless of its length."""
        from ahocorasick_rs import BytesAhoCorasick

        patterns = set(map(normalize_text, [*split_quotable(texts), *short_texts])) - {b""}
        self._automaton = BytesAhoCorasick(patterns) if patterns else None

    def may_occur_in(self, utf8_text: bytes) -> bool:
        """A fast prefilter for `blank`. It ignores word boundaries, so it has false positives."""
        return bool(self._automaton and self._automaton.find_matches_as_indexes(_normalize_utf8(utf8_text)))

    def blank(self, text: str) -> str:
        """Replaces each quotation in `text` with `PURGE_MARKER`."""
        matches = self._automaton and self._automaton.find_matches_as_indexes(normalize_text(text), overlapping=True)
        if not matches:
            return text
        words = list(_WORD.finditer(text))
        offsets = accumulate((len(normalize_text(word[0])) for word in words), initial=0)
        word_indexes = {offset: index for index, offset in enumerate(offsets)}
        parts, position, previous_end = [], 0, -1
        for start, end in sorted(match[1:] for match in matches):
            if start in word_indexes and end in word_indexes and end > previous_end:  # Whole words only.
                if start > previous_end:
                    parts += [text[position : words[word_indexes[start]].start()], PURGE_MARKER]
                position, previous_end = words[word_indexes[end] - 1].end(), end
        return "".join([*parts, text[position:]])
