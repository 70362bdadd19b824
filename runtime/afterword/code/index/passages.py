"""Encodes the term sequence of each of a file's passages in a form that is searchable without decoding.

Each distinct term is mapped to one character, so a passage is a short string. Counting a term or finding two adjacent
terms is then one string operation.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate, repeat

_FIRST_CODE_POINT, _ALPHABET_SIZE = 33, 55_000  # Below the surrogate range. Excess terms are dropped.


def encode_passages(
    passages: Sequence[list[str]],
    vocabulary: Iterable[str],
    are_functions: Iterable[bool],
    comment_terms: list[str],
    article_count: int,
) -> str:
    term_codes = dict(zip(vocabulary, _get_alphabet(), strict=False))
    encoded_passages = ("".join(map(term_codes.get, terms, repeat(""))) for terms in [comment_terms, *passages])
    kinds = "".join("f" if each else "-" for each in are_functions)
    return "\n".join([kinds, str(article_count), " ".join(term_codes), *encoded_passages])


class Passages:
    def __init__(self, encoded: str) -> None:
        kinds, article_count, vocabulary, self._comments, self._text = encoded.split("\n", 4)
        self.article_count = int(article_count)  # Occurrences of "the", which measure the amount of English prose.
        self.comment_length, self.total_length = len(self._comments), len(self._text)
        self.are_functions = [kind == "f" for kind in kinds]
        self._term_codes = dict(zip(vocabulary.split(), _get_alphabet(), strict=False))
        self.lengths = list(map(len, self._text.split("\n")))
        self._ends = list(accumulate(length + 1 for length in self.lengths))

    def has_terms(self, terms: set[str]) -> bool:
        return self._term_codes.keys() >= terms

    def find_passages(self, term: str) -> Iterator[int]:
        """Yields the index of each passage that contains `term`."""
        code, end = self._term_codes.get(term), 0
        while code and (offset := self._text.find(code, end)) >= 0:
            yield (passage := bisect_right(self._ends, offset))
            end = self._ends[passage]

    def score_passages(self, weights: Mapping[str, float], saturations: Sequence[float]) -> list[float]:
        """The BM25 score of each passage. In each, a term scores half its weight at the count in `saturations`."""
        text, ends, scores = self._text, self._ends, [0.0] * len(saturations)
        for term, weight in weights.items():
            if code := self._term_codes.get(term):
                end = 0
                while (offset := text.find(code, end)) >= 0:
                    end = ends[passage := bisect_right(ends, offset)]
                    count = text.count(code, offset, end)
                    scores[passage] += weight * count / (count + saturations[passage])
        return scores

    def score_comments(self, weights: Mapping[str, float], saturation: float) -> float:
        """The BM25 score of the file's line comments."""
        score = 0.0
        for term, weight in weights.items():
            if (code := self._term_codes.get(term)) and (count := self._comments.count(code)):
                score += weight * count / (count + saturation)
        return score

    def find_adjacent_pairs(self, pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        """The `pairs` whose two terms are adjacent in some passage."""
        term_codes = self._term_codes
        return [
            (a, b)
            for a, b in pairs
            if a in term_codes and b in term_codes and term_codes[a] + term_codes[b] in self._text
        ]


@cache
def _get_alphabet() -> str:
    return "".join(map(chr, range(_FIRST_CODE_POINT, _FIRST_CODE_POINT + _ALPHABET_SIZE)))
