"""Stage 4: selects the memories that match the prompt: those to inject whole, in brief, or not at all."""

import math
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from afterword.memory.catalog.store import get_anchor_terms
from afterword.recall.candidates import ATTACHED_WEIGHT, NAMED_WEIGHT
from afterword.recall.features import CandidateFeatures, compute_match_features
from afterword.recall.logistic import compute_probability

MAX_WHOLE = 4
MAX_WHOLE_EPISODES = 2
MAX_AMENDMENTS = 2
MAX_ATTACHED = 3  # When an attached file has more memories, the anchor alone selects only this many, and no commit.


class Thresholds(NamedTuple):
    """The minimum probabilities for injecting a memory."""

    whole: float
    brief: float


# A first prompt accepts more, since the agent knows least then. So does a memory that costs little text.
OPENING_THRESHOLDS = Thresholds(0.4, 0.05)
FOLLOW_UP_THRESHOLDS = Thresholds(0.7, 0.55)
SHORT_DECISION_THRESHOLD, SHORT_LENGTH = 0.3, 400
NOTE_THRESHOLD = 0.17  # For a pointer to a note or an ADR, which somebody chose to write.
MIN_RELEVANCE = 0.33  # Even an unrelated item stands out in a small memory, or if it repeats one word of the prompt.
MIN_LEAD, MIN_LEAD_TERM_SCORE, MIN_LEAD_SIMILARITY = 1.8, 2.0, 0.25

MIN_SEARCH_RELEVANCE, MIN_BEST_SEARCH_RELEVANCE = 0.3, 0.36
# The cosine of term counts from which two memories have the same subject, with and without a file in common.
MIN_SUBJECT_COSINE_SAME_FILE, MIN_SUBJECT_COSINE = 0.15, 0.4
MAX_AMENDMENT_GAP = 0.3  # In relevance, below the memory that it amends.


class Match(NamedTuple):
    candidate: CandidateFeatures
    features: dict[str, float]
    probability: float  # That the prompt is about this memory.
    why: str = ""


@dataclass
class RankingResult:
    """Each list is ordered best first."""

    whole: list[Match] = field(default_factory=list)
    brief: list[Match] = field(default_factory=list)
    rejected: list[Match] = field(default_factory=list)


def score_candidates(candidates: list[CandidateFeatures]) -> list[Match]:
    """Returns the distinct `candidates`, most probable first."""
    unique = _deduplicate_chats(candidates)
    matches = [
        Match(candidate, features, compute_probability("match", features))
        for candidate, features in zip(unique, compute_match_features(unique), strict=True)
    ]
    return sorted(matches, key=lambda match: (-match.probability, -match.candidate.item.at))


def select_matches(ranked: list[Match], *, is_opening: bool = False, is_search: bool = False) -> RankingResult:
    """An explicit search also gets its best match whole, and weaker matches in brief."""
    thresholds = OPENING_THRESHOLDS if is_opening or is_search else FOLLOW_UP_THRESHOLDS
    strong = _select_strong_matches(ranked, thresholds.whole, is_search)
    result, whole = RankingResult(), _add_amendments(strong, ranked)
    for match in whole.values():
        episode_count = sum(each.candidate.item.kind == "chat" for each in [*result.whole, match])
        fits = len(result.whole) < MAX_WHOLE and (is_search or episode_count <= MAX_WHOLE_EPISODES)
        (result.whole if fits else result.brief).append(match)
    for match in (each for each in ranked if each.candidate.item.ref not in whole):
        candidate = match.candidate
        threshold = min(thresholds.brief, NOTE_THRESHOLD if candidate.item.kind in ("note", "adr") else 1)
        is_probable = match.probability >= threshold and candidate.relevance >= MIN_RELEVANCE
        if is_probable or (is_search and candidate.relevance >= MIN_SEARCH_RELEVANCE):
            result.brief.append(match._replace(why="a possible match"))
        elif candidate.anchor_weight >= NAMED_WEIGHT and candidate.item.kind == "adr":
            result.brief.append(match._replace(why="tied to code that the prompt names"))
        else:
            result.rejected.append(match)
    return result


def _deduplicate_chats(candidates: list[CandidateFeatures]) -> list[CandidateFeatures]:
    """Drops each conversation whose terms are all in a newer one that matches as many query terms."""
    unique: list[CandidateFeatures] = []
    for candidate in sorted(candidates, key=lambda each: -each.item.at):
        if not any(
            newer.item.kind == candidate.item.kind == "chat"
            and newer.matched_term_count == candidate.matched_term_count
            and candidate.term_counts.keys() <= newer.term_counts.keys()
            for newer in unique
        ):
            unique.append(candidate)
    return unique


def _select_strong_matches(ranked: list[Match], threshold: float, is_search: bool) -> list[Match]:
    candidates = (match.candidate for match in ranked)
    attached = [each for each in candidates if each.anchor_weight >= ATTACHED_WEIGHT and each.has_enough_terms]
    if len(attached) > MAX_ATTACHED:
        attached = [each for each in attached if each.item.kind != "commit"][:MAX_ATTACHED]
    attached_refs = {each.item.ref for each in attached}
    explained = (each._replace(why=_explain_strong_match(each, threshold, attached_refs)) for each in ranked)
    if matches := [each for each in explained if each.why]:
        return matches
    best = ranked[:1] if is_search and ranked and ranked[0].candidate.relevance >= MIN_BEST_SEARCH_RELEVANCE else []
    return [match._replace(why="the best match of a search") for match in best]


def _explain_strong_match(match: Match, threshold: float, attached_refs: set[str]) -> str:
    """Returns the reason for injecting `match` whole, or "" if there is none."""
    candidate, item = match.candidate, match.candidate.item
    is_short = item.is_decision and len(item.text) <= SHORT_LENGTH
    is_relevant = candidate.relevance >= MIN_RELEVANCE or candidate.matched_term_count > 2
    if is_relevant and match.probability >= (SHORT_DECISION_THRESHOLD if is_short else threshold):
        return "it matches the prompt, and stands out from the other memories"
    has_lead = candidate.lead >= MIN_LEAD and candidate.term_score >= MIN_LEAD_TERM_SCORE
    if has_lead and item.kind != "chat" and (candidate.similarity or 1) >= MIN_LEAD_SIMILARITY:
        return "its words match far better than any other's"
    if item.ref in attached_refs:
        return "it is about the attached file"
    if item.kind == "note" and candidate.anchor_weight >= NAMED_WEIGHT:
        return "a note on code that the prompt names"
    return ""


def _add_amendments(matches: list[Match], ranked: list[Match]) -> dict[str, Match]:
    """Returns `matches` by ref, each followed by the members of `ranked` that have the same subject."""
    selected: dict[str, Match] = {}
    for match in matches[: MAX_WHOLE * 2]:
        selected.setdefault(match.candidate.item.ref, match)
        # Newest first, so that the budget drops an older version before the amendment.
        others = sorted(ranked, key=lambda each: -each.candidate.item.at) if len(selected) <= MAX_WHOLE else []
        amendments = (
            other
            for other in others
            if other.candidate.item.ref not in selected and _has_same_subject(match.candidate, other.candidate)
        )
        for other in islice(amendments, MAX_AMENDMENTS):
            why = f"on the same subject as {match.candidate.item.short_ref}"
            selected[other.candidate.item.ref] = other._replace(why=why)
    return selected


def _has_same_subject(match: CandidateFeatures, other: CandidateFeatures) -> bool:
    """Whether `other` may amend `match`, or be amended by it."""
    if not other.has_enough_terms or (other.item.session and other.item.session == match.item.session):
        return False
    match_anchors, other_anchors = ({anchor[:2] for anchor in each.item.anchors} for each in (match, other))
    match_paths, other_paths = ({path for path, _ in anchors} for anchors in (match_anchors, other_anchors))
    # Two long conversations share some file and many terms by chance, so most of their files must be the same.
    has_same_files = 2 * len(match_paths & other_paths) > max(len(match_paths), len(other_paths))
    if other.item.kind != "commit" and has_same_files:
        is_changed = any(symbol and path in other.item.changed for path, symbol in match_anchors & other_anchors)
        return (is_changed and other.item.at > match.item.at) or (
            other.relevance >= MIN_SEARCH_RELEVANCE
            and _compute_cosine(match.term_counts, other.term_counts) >= MIN_SUBJECT_COSINE_SAME_FILE
        )
    # Consecutive commits and conversations on one feature are all alike. Only a later commit can amend another.
    is_later_commit = match.item.kind == "commit" and other.item.at >= match.item.at
    if (other.item.kind == "chat" and other.item.changed) or (other.item.kind == "commit" and not is_later_commit):
        return False
    is_near = other.relevance >= max(MIN_BEST_SEARCH_RELEVANCE, match.relevance - MAX_AMENDMENT_GAP)
    return is_near and _compute_cosine(_count_text_terms(match), _count_text_terms(other)) >= MIN_SUBJECT_COSINE


def _count_text_terms(candidate: CandidateFeatures) -> Counter[str]:
    """Excludes the terms of anchor paths, which would make any two commits to one directory similar."""
    return candidate.term_counts - Counter(get_anchor_terms(candidate.item))


def _compute_cosine(first: Counter[str], second: Counter[str]) -> float:
    dot_product = sum(first[term] * second[term] for term in first.keys() & second.keys())
    return dot_product and dot_product / math.hypot(*first.values()) / math.hypot(*second.values())
