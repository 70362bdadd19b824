"""Scores files by the past commits whose messages resemble the query."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress
from operator import mul

_MAX_SIMILAR_COMMITS = 20
_MIN_RELIABLE_COMMITS = 100  # In a shorter history, even the most similar commit is likely to be unrelated.
_LENGTH_OFFSET, _LENGTH_EXPONENT = 8, 0.35
_AGE_SCALE, _AGE_EXPONENT = 50, 0.25  # The age is counted in commits.


class CommitIndex:
    """An in-memory inverted index of commit messages."""

    def __init__(self, commits: Iterable[tuple[Sequence[str], Sequence[str]]] = ()) -> None:
        """`commits` holds the terms and the changed paths of each commit, newest first."""
        self._postings: dict[str, list[int]] = defaultdict(list)
        self._paths: list[Sequence[str]] = []
        self._priors: list[float] = []
        for age, (terms, paths) in enumerate(commits):
            for term in set(terms):
                self._postings[term].append(age)
            self._paths.append(paths)
            length_factor = (len(terms) + _LENGTH_OFFSET) ** -_LENGTH_EXPONENT
            self._priors.append(length_factor * (1 + age / _AGE_SCALE) ** -_AGE_EXPONENT)

    def score_files(self, term_weights: Mapping[str, float], path_filter: Callable[[str], bool]) -> dict[str, float]:
        """For each path, the Euclidean norm of the scores of the most similar commits that changed it, from 0 to 1."""
        sums = [0.0] * len(self._paths)
        for term, weight in term_weights.items():
            if ages := self._postings.get(term):
                weight *= math.log(1 + len(self._paths) / len(ages))
                for age in ages:
                    sums[age] += weight
        scores = list(map(mul, sums, self._priors, strict=True))
        matching_ages = compress(range(len(scores)), scores)
        squares: dict[str, float] = defaultdict(float)
        for age in heapq.nlargest(_MAX_SIMILAR_COMMITS, matching_ages, key=scores.__getitem__):
            for path in filter(path_filter, self._paths[age]):
                squares[path] += scores[age] ** 2 / math.sqrt(len(self._paths[age]))
        max_square, confidence = max(squares.values(), default=1), min(1, len(self._paths) / _MIN_RELIABLE_COMMITS)
        return {path: confidence * math.sqrt(square / max_square) for path, square in squares.items()}
