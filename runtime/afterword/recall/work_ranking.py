"""Ranks earlier conversations by the probability that they belong to the same piece of work as this one."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from afterword.code.languages import detect_language
from afterword.memory.items import Item
from afterword.recall.features import CandidateFeatures
from afterword.recall.file_ranking import RankedFile, is_document
from afterword.recall.logistic import compute_probability
from afterword.recall.working_set import MAX_RECENT_EPISODES, WorkingSet

MAX_PREDICTED_FILES = 10
READ_FILE_WEIGHT = 0.5  # The probability that a file which the agent has read is part of the work.
UNMATCHED_RELEVANCE = 0.2  # For an episode that the memory search did not return.
SAME_BRANCH_PROBABILITY = 0.6  # Not fitted: the replay has no branches.

MIN_OPENING_PROBABILITY, MIN_FOLLOW_UP_PROBABILITY = 0.13, 0.35


@dataclass(frozen=True)
class RankedEpisode:
    item: Item
    features: dict[str, float]
    probability: float
    why: str


def rank_episodes(
    memories: list[CandidateFeatures], files: list[RankedFile], working_set: WorkingSet, indexed_paths: Collection[str]
) -> list[RankedEpisode]:
    """Returns one episode for each conversation that changed files, most probable first."""
    chats = sorted((each for each in memories if each.item.kind == "chat"), key=lambda each: each.relevance)
    relevances = {each.item.session: each.relevance for each in chats}
    ages = {item.session: age for age, item in enumerate(working_set.episodes)}
    episodes = {item.session: item for item in [*(each.item for each in chats), *working_set.episodes]}
    edited = dict.fromkeys(working_set.edited_paths, 1.0)
    expected = {file.path: file.probability for file in files[:MAX_PREDICTED_FILES]}
    expected |= dict.fromkeys(working_set.opened_paths, READ_FILE_WEIGHT) | edited
    ranked = []
    for session, item in episodes.items():
        if not item.changed:
            continue
        sources = [path for path in item.changed if detect_language(path) and not is_document(path)]
        features = {
            "age": math.log1p(ages.get(session, MAX_RECENT_EPISODES)),
            "relevance": relevances.get(session, UNMATCHED_RELEVANCE),
            "file_overlap": math.sqrt(_compute_jaccard(item.changed, expected)),
            "edit_overlap": math.sqrt(_compute_jaccard(item.changed, edited)),
            "file_count": math.log1p(len(item.changed)),
            "unmerged": sum(path not in indexed_paths for path in sources) / (len(sources) or 1),
        }
        probability = compute_probability("work", features)
        why = "it changed the files in question" if features["file_overlap"] else "it is recent work"
        if working_set.branch and item.branch == working_set.branch:
            probability, why = max(probability, SAME_BRANCH_PROBABILITY), "it is work on this branch"
        ranked.append(RankedEpisode(item, features, probability, why))
    return sorted(ranked, key=lambda each: (-each.probability, -each.item.at))


def select_episodes(episodes: list[RankedEpisode], *, is_opening: bool) -> list[RankedEpisode]:
    threshold = MIN_OPENING_PROBABILITY if is_opening else MIN_FOLLOW_UP_PROBABILITY
    return [episode for episode in episodes if episode.probability >= threshold]


def _compute_jaccard(paths: list[str], weights: Mapping[str, float]) -> float:
    """The Jaccard index of `paths` and a set in which each path has the probability that `weights` gives."""
    shared = sum(weights.get(path, 0) for path in paths)
    return shared / (sum(weights.values()) + len(paths) - shared)
