"""Stage 3: computes the ranking features of each candidate memory."""

import time
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

from afterword.memory.items import Item
from afterword.recall.candidates import MemoryCandidates

SATURATION, AVERAGE_TERM_COUNT = 0.3, 100  # BM25's term frequency saturation and length normalization.
MAX_TERM_COUNT = 500  # Caps the length penalty: a long episode has several subjects, and each is as relevant.
RECENCY_HALF_LIFE_SECONDS = 180 * 86400

# A shorter item, such as the commit "Fix typo", is similar to many prompts and states no decision.
# Other kinds were written or extracted as decisions, so they have no minimum.
MIN_TERM_COUNTS = {"commit": 20, "chat": 6}
SHORT_ITEM_PENALTY, USER_AUTHORED_BONUS = 0.15, 0.04
BACKGROUND_RANK, MIN_BACKGROUND = 5, 0.35
MAX_LEAD = 4


@dataclass(frozen=True)
class CandidateFeatures:
    item: Item
    term_counts: Counter[str]  # Of the item.
    matched_term_count: int  # Query terms that the item contains.
    term_score: float  # BM25, scaled so that a term which is frequent in this item and in no other adds 1.
    coverage: float  # `term_score` as a fraction of the total weight of the query terms.
    lead: float  # Its BM25 score divided by the third best. 0 if too few items matched.
    similarity: float | None  # Cosine of its nearest passage. None if it or the query has no embedding.
    anchor_weight: float  # The highest weight among its anchors.
    recency: float  # Decays from 1 for today to 0.

    @property
    def has_enough_terms(self) -> bool:
        return self.term_counts.total() >= MIN_TERM_COUNTS.get(self.item.kind, 0)

    @cached_property
    def relevance(self) -> float:
        """A score on the scale of a cosine, also for a candidate that has no embedding."""
        if self.similarity is not None:
            match = self.similarity + self.coverage / 2
        elif self.matched_term_count > 1 or self.coverage > 0.5:
            match = 0.1 + 1.2 * self.coverage + 0.05 * self.term_score
        else:  # One matching term out of several is usually a coincidence.
            match = self.coverage / 2
        penalty = 0 if self.has_enough_terms else SHORT_ITEM_PENALTY
        bonus = USER_AUTHORED_BONUS * (self.item.kind in ("note", "adr") and not self.item.by_agent)
        return match + bonus + 0.15 * self.anchor_weight + 0.02 * self.recency - penalty


def compute_match_features(candidates: list[CandidateFeatures]) -> list[dict[str, float]]:
    """Returns the inputs of the "match" model for each of `candidates`.

    In a memory of one project everything resembles everything, so `background` gives the relevance of a typical match.
    """
    by_source = {
        each.item.session or each.item.ref: each.relevance for each in sorted(candidates, key=attrgetter("relevance"))
    }
    relevances = [*sorted(by_source.values(), reverse=True), *[0.0] * BACKGROUND_RANK]
    background = max(relevances[BACKGROUND_RANK - 1], MIN_BACKGROUND)
    return [
        {
            "relevance": each.relevance,
            "background": background,
            "lead": min(max(each.lead, 1), MAX_LEAD),
            "anchor": each.anchor_weight,
        }
        for each in candidates
    ]


def compute_features(candidates: MemoryCandidates) -> list[CandidateFeatures]:
    matches, features = candidates.matches, []
    total_weight, lowest_cosine = sum(matches.term_weights.values()) or 1, min(matches.cosines.values(), default=None)
    for item_id, (indexed_terms, is_embedded) in candidates.view.get_indexed_terms(candidates.items).items():
        item, counts = candidates.items[item_id], Counter(indexed_terms.split())
        shared_terms = matches.term_weights.keys() & counts.keys()
        saturation = SATURATION * (1 + min(counts.total(), MAX_TERM_COUNT) / AVERAGE_TERM_COUNT)
        score = sum(matches.term_weights[term] * counts[term] / (counts[term] + saturation) for term in shared_terms)
        locations = (key for anchor in item.anchors for key in (anchor.path, f"{anchor.path}::{anchor.symbol}"))
        features.append(
            CandidateFeatures(
                item=item,
                term_counts=counts,
                matched_term_count=len(shared_terms),
                term_score=score,
                coverage=score / total_weight,
                lead=matches.bm25_scores.get(item_id, 0) / candidates.third_bm25_score,
                similarity=matches.cosines.get(item_id, lowest_cosine if is_embedded else None),
                anchor_weight=max((candidates.anchor_weights.get(location, 0) for location in locations), default=0),
                recency=0.5 ** (max(time.time() - item.at, 0) / RECENCY_HALF_LIFE_SECONDS),
            )
        )
    return features
