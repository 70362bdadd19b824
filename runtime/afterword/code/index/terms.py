"""Tokenizes a file into a term sequence per definition, and term weights for the whole file."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from afterword.code.index import passages
from afterword.code.model import WEIGHT_LEVELS
from afterword.code.parsing.facts import DefinitionFact, get_last_name, is_test_path
from afterword.text.redaction import MARK, redact_preserving_lines
from afterword.text.tokenizer import split_token, tokenize

# BM25 with a constant average length, so that a file's stored weights do not depend on other files.
_BM25_K1 = 3.0
_BM25_B = 0.6
_AVERAGE_LENGTH = 1000
_PATH_WEIGHT = 2  # A term that occurs only in the path gets two thirds of the maximum weight.

_PUNCTUATION_TO_SPACE = bytes(
    byte if byte > 127 or chr(byte).isalnum() or byte in b"_\n" else 32 for byte in range(256)
)
_PREAMBLE = re.compile(r"\s*(?:[#@*]|/[/*])")  # Comments and decorators belong to the definition below them.
_LINE_COMMENT = re.compile(r"(?:#|//|--) (.*)")
# Alternating letters and digits: a hash, or a secret that the redactor missed. These are not indexed.
_RANDOM = re.compile(rb"\d[A-Za-z]++\d++[A-Za-z]++\d")
_MIN_RANDOM_LENGTH = 16


class _TermCache(dict[bytes, tuple[str, ...]]):
    """Caches the terms of each word, since most words recur."""

    def __missing__(self, word: bytes) -> tuple[str, ...]:
        if len(self) > 100_000:
            self.clear()
        text = word.decode()
        if len(word) >= _MIN_RANDOM_LENGTH and _RANDOM.search(word):
            text = ""
        word_terms = self[word] = split_token(text) if text.isascii() else tuple(tokenize(text))
        return word_terms


_term_cache = _TermCache()


def compute_term_weights(path: str, text: str, definitions: Sequence[DefinitionFact]) -> tuple[str, list[str]]:
    """Returns the file's encoded passages, and its terms grouped by weight from 1 to WEIGHT_LEVELS.

    Tests are often most of a repository's text but rarely the best result. Only their names and doc summaries are
    indexed, and `build_outline_passages` builds their passages on demand.
    """
    if is_test_path(path):
        encoded, counts = (
            "",
            Counter(tokenize_code(" ".join([f"{fact.name} {fact.doc}" for fact in definitions]))),
        )
    else:
        redacted = redact_preserving_lines(text).replace(MARK, " ")
        encoded, counts = _build_passages(definitions, _split_bodies(redacted, definitions), redacted)
    saturation = _BM25_K1 * (1 - _BM25_B + _BM25_B * counts.total() / _AVERAGE_LENGTH)
    counts.update(dict.fromkeys(tokenize_code(path.rpartition(".")[0]), round(_PATH_WEIGHT * saturation)))
    levels_by_count = {
        count: max(1, round(WEIGHT_LEVELS * count / (count + saturation))) for count in set(counts.values())
    }
    grouped: list[list[str]] = [[] for _ in range(WEIGHT_LEVELS)]
    for term, count in counts.items():
        grouped[levels_by_count[count] - 1].append(term)
    return encoded, list(map(" ".join, grouped))


def build_outline_passages(definitions: Sequence[DefinitionFact]) -> str:
    return _build_passages(definitions, [*(_blank_punctuation(fact.doc) for fact in definitions), b""], "")[0]


def _build_passages(definitions: Sequence[DefinitionFact], bodies: list[bytes], text: str) -> tuple[str, Counter[str]]:
    """Builds one passage per definition (its name, last component twice, and its body), and one of all other lines."""
    names = [_blank_punctuation(f"{fact.name} {get_last_name(fact.name)} ") for fact in definitions]
    terms = [_tokenize_words(name + body) for name, body in zip([*names, b""], bodies, strict=True)]
    counts = Counter(chain.from_iterable(terms))
    are_functions = [*(fact.kind in ("function", "method") for fact in definitions), False]
    comment_terms = tokenize_code(" ".join(_LINE_COMMENT.findall(text)))
    return passages.encode_passages(terms, counts, are_functions, comment_terms, text.count(" the ")), counts


def _split_bodies(text: str, definitions: Sequence[DefinitionFact]) -> list[bytes]:
    source = text.split("\n")
    lines = _blank_punctuation(text).split(b"\n")
    passage_indexes = [len(definitions)] * len(lines)
    for index, definition in sorted(enumerate(definitions), key=lambda pair: (pair[1].line, -pair[1].end_line)):
        start, end = min(definition.line, len(lines)) - 1, min(definition.end_line, len(lines))
        while start and definition.kind != "heading" and _PREAMBLE.match(source[start - 1]):
            start -= 1
        passage_indexes[start:end] = [index] * (end - start)
    lines_by_passage: list[list[bytes]] = [[] for _ in range(len(definitions) + 1)]
    for passage_index, line in zip(passage_indexes, lines, strict=False):
        lines_by_passage[passage_index].append(line)
    return list(map(b" ".join, lines_by_passage))


def tokenize_code(text: str) -> list[str]:
    """Like `tokenizer.tokenize`, but omits random-looking words, and is several times faster on code."""
    return _tokenize_words(_blank_punctuation(text))


def _blank_punctuation(text: str) -> bytes:
    return text.encode(errors="replace").translate(_PUNCTUATION_TO_SPACE)


def _tokenize_words(words: bytes) -> list[str]:
    return list(chain.from_iterable(map(_term_cache.__getitem__, words.split())))
