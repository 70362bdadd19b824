"""Ranks files by the probability that the agent will open them."""

import math
from collections import defaultdict
from dataclasses import dataclass

from afterword.code.code_index import CodeIndex
from afterword.code.model import Hit
from afterword.code.search.paths import get_path_index, is_auxiliary_file, tokenize_path
from afterword.memory.catalog.cochange import find_cochanged_files
from afterword.memory.catalog.store import CatalogView
from afterword.recall.features import CandidateFeatures
from afterword.recall.logistic import compute_probability
from afterword.recall.query import CodeScope, Query
from afterword.recall.working_set import WorkingSet

MAX_SIMILAR_ITEMS = 6
MAX_COCHANGE_SOURCES = 4
MIN_COCHANGE_PROBABILITY, MIN_COCHANGE_COMMITS = 0.15, 2

MAX_FILES = 5
# A first prompt gets the likeliest files even if each is uncertain, since the agent must otherwise search for them.
MIN_OPENING_PROBABILITY, MIN_RATIO_TO_BEST = 0.03, 0.12
MIN_FOLLOW_UP_PROBABILITY = 0.4

_REASONS = {
    "named": "the prompt names it",
    "defines": "it defines a name in the prompt",
    "search_score": "search found it",
    "recency": "it was changed lately",
    "similar_episodes": "similar conversations were about it",
    "similar_commits": "similar commits changed it",
    "cochange": "it changes together with the files in question",
}


@dataclass(frozen=True)
class RankedFile:
    path: str
    features: dict[str, float]
    probability: float

    @property
    def is_mentioned(self) -> bool:
        """Whether the prompt has the file's path, a word of its name or one of its definitions."""
        return any(self.features[name] for name in ("named", "name_match", "defines"))

    @property
    def why(self) -> str:
        return "; ".join(reason for name, reason in _REASONS.items() if self.features[name])


def rank_files(
    code: CodeIndex,
    view: CatalogView | None,
    query: Query,
    scope: CodeScope,
    hits: list[Hit],
    memories: list[CandidateFeatures],
    working_set: WorkingSet,
) -> list[RankedFile]:
    """Returns the indexed files that this conversation has not opened, most probable first."""
    path_index = get_path_index(code.list_paths())
    named, frames = path_index.find_cited_files(query.text)
    sources = [*working_set.edited_paths][:MAX_COCHANGE_SOURCES] or [hit.path for hit in hits[:2]]
    cochanges = find_cochanged_files(view, sources) if view else {}
    recency = {
        path: 1 / (1 + age) for age, item in reversed(list(enumerate(working_set.episodes))) for path in item.changed
    }
    signals: dict[str, dict[str, float]] = {
        "search_rank": {hit.path: 1 / rank for rank, hit in enumerate(hits, 1)},
        "search_score": {hit.path: hit.score / (hits[0].score or 1) for hit in hits},
        "named": {path: max(named.get(path, 0), frames.get(path, 0)) for path in named | frames}
        | {attachment.path: 1 for attachment in query.attachments},
        "defines": {definition.path: 1 for definition in scope.named},
        "recency": recency | dict.fromkeys(working_set.changed_paths, 1),
        "similar_episodes": _sum_relevance_by_path(memories, "chat"),
        "similar_commits": _sum_relevance_by_path(memories, "commit"),
        "cochange": {
            path: each.probability
            for path, each in cochanges.items()
            if each.probability >= MIN_COCHANGE_PROBABILITY and each.commit_count >= MIN_COCHANGE_COMMITS
        },
    }
    files, terms = [], set(query.terms)
    any_named = max((weight for path, weight in signals["named"].items() if path in path_index.paths), default=0)
    for path in path_index.paths & {path for values in signals.values() for path in values}:
        # Documents such as a changelog change with everything, so only the prompt can select one.
        if path in working_set.opened_paths or (is_document(path) and path not in signals["search_rank"]):
            continue
        name_terms = tokenize_path(path.rpartition("/")[2])
        features = {name: values.get(path, 0) for name, values in signals.items()} | {
            "name_match": len(name_terms & terms) / (len(name_terms) or 1),
            "auxiliary": is_auxiliary_file(path),
            "any_named": any_named,
            "opened_count": math.log1p(len(working_set.opened_paths)),
        }
        files.append(RankedFile(path, features, compute_probability("file", features)))
    return sorted(files, key=lambda file: (-file.probability, file.path))


def select_files(files: list[RankedFile], *, is_opening: bool) -> list[RankedFile]:
    """Returns up to `MAX_FILES` source files, and a document if it ranks first."""
    threshold = MIN_FOLLOW_UP_PROBABILITY
    if is_opening and files:
        threshold = max(MIN_OPENING_PROBABILITY, MIN_RATIO_TO_BEST * files[0].probability)
    likely = [file for file in files if file.probability >= threshold and (is_opening or file.is_mentioned)]
    documents = [file for file in likely[:1] if is_document(file.path)]
    return documents + [file for file in likely if not is_document(file.path)][:MAX_FILES]


def is_document(path: str) -> bool:
    return path.endswith((".md", ".mdx", ".markdown"))


def _sum_relevance_by_path(memories: list[CandidateFeatures], kind: str) -> dict[str, float]:
    """Each of the best memories of `kind` adds its relevance to its files, discounted by rank and by file count."""
    anchored = [each for each in memories if each.item.kind == kind and each.item.anchors]
    sums: dict[str, float] = defaultdict(float)
    for rank, memory in enumerate(sorted(anchored, key=lambda each: -each.relevance)[:MAX_SIMILAR_ITEMS], 1):
        paths = {anchor.path for anchor in memory.item.anchors}
        for path in paths:
            sums[path] += max(memory.relevance, 0) / rank**0.5 / len(paths) ** 0.25
    return sums
