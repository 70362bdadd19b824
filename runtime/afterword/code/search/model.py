"""The fitted parameters of the search. `benchmarks/search.py` writes them to `weights.json`."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import orjson

WEIGHTS_PATH = Path(__file__).with_name("weights.json")


@dataclass(frozen=True)
class SearchModel:
    signal_weights: dict[str, float]  # Of each signal, which ranges from 0 to 1, in a file's score.
    # Below 1 for a term that is frequent in the commit messages of most repositories. The inverse document frequency
    # overrates such a term, for example "wrong", because it is rare in code.
    term_factors: dict[str, float]


@cache
def load_model() -> SearchModel:
    stored = orjson.loads(WEIGHTS_PATH.read_bytes())
    factors = {term: float(factor) for factor, terms in stored["terms"].items() for term in terms.split()}
    return SearchModel(stored["signals"], factors)
