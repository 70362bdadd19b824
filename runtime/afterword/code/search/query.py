"""Parses a prompt into a search query: weighted terms, term pairs and identifiers."""

import re
from collections import Counter
from itertools import pairwise

from afterword.code.index.terms import tokenize_code
from afterword.text.tokenizer import has_han

# Only the start and the end of a longer prompt are used, since the request is usually there.
_HEAD_LENGTH, _TAIL_LENGTH = 8000, 4000
_MAX_TERMS = 100
_MAX_PAIRED_TERMS = 30  # Pairs of lower-weight terms mostly come from pasted output, and match by chance.
_MAX_NAMES = 60
_FIRST_LINE_WEIGHT = 1.5
_PROSE_WEIGHT = 0.4  # The fraction of a term's weight that comes from prose, as opposed to pasted code or output.
_HALF_WEIGHT_POSITION = 100  # A term whose first occurrence is at this position has half the weight.

# What an issue template and a link add: HTML comments, the origin of a URL, and lines that list package versions.
_BOILERPLATE = re.compile(r"(?s:<!--.{0,2000}?-->)|https?://[^\s/]++|\n[\w-]++[ :=]++v?\d++\.\d\S*+\r?(?=\n)")
_PLAIN_WORD = re.compile(r"(?<!\S)[a-z]+(?!\S)")
_FRAME_NAME = re.compile(r'", line \d+, in (\w+)|:\d+: in (\w+)|\bat (?:[\w$<>]+\.)*(\w+) ?\(')
_WORD = re.compile(r"([.`]?)\b([A-Za-z_]\w*+)([(`]?)", re.ASCII)
_COMPOUND = re.compile(r"[^_]_+[^_]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|^__")


class SearchQuery:
    def __init__(self, text: str) -> None:
        self.text = text = (
            text.strip()
            if len(text) <= _HEAD_LENGTH + _TAIL_LENGTH
            else f"{text[:_HEAD_LENGTH].lstrip()}\n{text[-_TAIL_LENGTH:]}"
        )
        sequence = tokenize_code(content := _BOILERPLATE.sub("", text).strip())
        self.term_weights = _compute_term_weights(content, sequence, set(tokenize_code(content.partition("\n")[0])))
        leading = set(list(self.term_weights)[:_MAX_PAIRED_TERMS])
        self.pairs = [pair for pair in dict.fromkeys(pairwise(sequence)) if leading.issuperset(pair)]
        # Words with code syntax: `parse_date`, `parseDate`, `.save`, `save(` or backticks.
        identifiers = (word for dot, word, call in _WORD.findall(text) if dot or call or _COMPOUND.search(word))
        self.names = list(dict.fromkeys(identifiers))[:_MAX_NAMES]
        self.joined_terms = {terms[-1] for name in self.names if len(terms := tokenize_code(name)) > 1}
        self.frame_names = {name for groups in _FRAME_NAME.findall(text) for name in groups if name}


def _compute_term_weights(text: str, sequence: list[str], first_line: set[str]) -> dict[str, float]:
    """The weights of the top _MAX_TERMS terms, in descending order."""
    total_counts = Counter(sequence)
    prose_counts = Counter(tokenize_code(" ".join(filter(_is_prose, text.split("\n")))))
    first_positions = dict(zip(reversed(sequence), range(len(sequence) - 1, -1, -1), strict=True))
    weights = {
        term: (
            (1 - _PROSE_WEIGHT) * _saturate_count(count)
            + _PROSE_WEIGHT * _saturate_count(prose_counts[term])
            + _FIRST_LINE_WEIGHT * (term in first_line)
        )
        / (1 + first_positions[term] / _HALF_WEIGHT_POSITION)
        for term, count in total_counts.items()
    }
    return {term: weights[term] for term in sorted(weights, key=lambda term: -weights[term])[:_MAX_TERMS]}


def _saturate_count(count: int) -> float:
    return 3 * count / (count + 2)


def _is_prose(line: str) -> bool:
    return len(_PLAIN_WORD.findall(line)) >= max(4, len(line.split()) / 2) or has_han(line)
