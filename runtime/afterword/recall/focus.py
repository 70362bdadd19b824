"""The files and symbols of recent turns, with weights that decay over time and when the subject changes."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from afterword.code.model import Focus
from afterword.text.tokenizer import tokenize

HALF_LIFE_SECONDS = 20 * 60
TURN_DECAY = 0.7
NEW_SUBJECT_DECAY = 0.2
MIN_WEIGHT = 0.15
MIN_NEW_SUBJECT_TERMS = 4  # A shorter prompt, such as "add a test for that", continues the previous subject.


@dataclass
class RecentFocus:
    """Stored as JSON with the session's state, under these field names."""

    weights: dict[str, float] = field(default_factory=dict)  # By path, or by `path::name`.
    terms: list[str] = field(default_factory=list)  # The search terms of the last turn.
    updated_at: float = field(default_factory=time.time)

    def get_focus(self, text: str) -> Focus:
        weights = self._decay_weights(text)
        return Focus(
            {key: weight for key, weight in weights.items() if "::" not in key},
            {key: weight for key, weight in weights.items() if "::" in key},
        )

    def record_turn(self, prompt: str, answer: str, locations: Iterable[str]) -> None:
        """`locations` holds the paths and symbols that the turn named or changed."""
        decayed = {key: weight * TURN_DECAY for key, weight in self._decay_weights(prompt).items()}
        current = {key: 1.0 for symbol in locations for key in (symbol.partition("::")[0], symbol)}
        self.weights = current | {key: weight for key, weight in decayed.items() if key not in current}
        self.terms, self.updated_at = sorted(set(tokenize(" ".join([prompt, answer, *self.weights])))), time.time()

    def _decay_weights(self, text: str) -> dict[str, float]:
        prompt_terms = set(tokenize(text))
        is_new_subject = (
            len(prompt_terms) >= MIN_NEW_SUBJECT_TERMS
            and len(prompt_terms.intersection(self.terms)) < len(prompt_terms) / 4
        )
        factor = 0.5 ** ((time.time() - self.updated_at) / HALF_LIFE_SECONDS) * (
            NEW_SUBJECT_DECAY if is_new_subject else 1
        )
        return {key: weight * factor for key, weight in self.weights.items() if weight * factor >= MIN_WEIGHT}
