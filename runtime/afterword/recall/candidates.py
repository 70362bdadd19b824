"""Stage 2: retrieves the code and the memories that may be relevant to a query."""

import heapq
import math
import re
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate

from afterword.code.model import Definition, Hit
from afterword.code.search.history import CommitIndex
from afterword.errors import UserError
from afterword.memory.catalog.store import CatalogView
from afterword.memory.decisions.anchors import AnchorResolver
from afterword.memory.items import Item
from afterword.project import HISTORY_INCOMPLETE_WARNING, OtherRepository, Project
from afterword.recall.answers import Answer, answer_question
from afterword.recall.model import RecallContext
from afterword.recall.query import FILLER_TERMS, MAX_NAMED_DEFINITIONS, CodeScope, Query
from afterword.recall.repositories import is_recalled_elsewhere
from afterword.storage.background import run_in_background
from afterword.text.languages import remove_foreign_stop_words
from afterword.text.tokenizer import tokenize

# Anchor weights of code that is attached to the prompt, named in it, or in the conversation's focus.
ATTACHED_WEIGHT, NAMED_WEIGHT, FOCUS_WEIGHT = 1.0, 0.8, 0.5
LAST_TURN_WEIGHT = 0.7  # Only the files of the last turn have a higher weight in the focus.

MAX_HITS = 12
MAX_IMPLIED_NOTES = 3
MAX_TERMS = 32
MAX_MATCHES = 12  # By terms, and again by embedding.
MAX_ANCHORED = 6  # Paths to look up, and memories for each path.
MAX_POSTINGS = 4000  # Only the rarest terms are searched. Frequent ones are slow and barely change the ranking.
MIN_CORPUS_SIZE = 200  # For the IDF: a smaller memory has too few items to show which terms are frequent.

_MERGE_SUBJECT = re.compile(r"Merged? (?:pull request|PR \d|(?:remote-tracking )?branch|tag|commit|\S+ into \S+$)")
_BOT_AUTHOR = re.compile(r"(?i)\[bot\]|[ _-]bot\b|\b(?:dependabot|renovate|github-actions|pre-commit-ci)\b")
_DEMONSTRATIVE = re.compile(
    r"\b(?:this|that|these|those|same)\s+(?:function|method|class|file|module|code)|[这那]个|该(?:函数|方法|类)"
)


@dataclass(frozen=True)
class CodeCandidates:
    answer: Answer | None
    recent: list[Definition]  # What "that function" refers to, when nothing is selected.
    hits: list[Hit]


@dataclass(frozen=True)
class MemoryMatches:
    """Search results from one catalog. Both score maps are keyed by item id, best first."""

    term_weights: dict[str, float]  # IDF of each query term, scaled to 1 for a term in at most one item.
    bm25_scores: dict[int, float]
    cosines: dict[int, float]
    found_term_weights: dict[str, float]  # Of the terms that some item contains.


@dataclass(frozen=True)
class MemoryCandidates:
    """The candidates of one repository."""

    view: CatalogView
    items: dict[int, Item]  # By item id.
    matches: MemoryMatches
    anchor_weights: dict[str, float]  # By path, or by `path::name`.
    third_bm25_score: float  # Infinite if fewer than MAX_MATCHES items matched.


def find_code_candidates(project: Project, query: Query, scope: CodeScope) -> CodeCandidates:
    focus = scope.focus
    answer = answer_question(project, query.code_question, scope.selected, focus) if query.code_question else None
    needs_search = scope.needs_search and not (answer and answer.is_found)
    hits = project.code.search(query.text, focus, MAX_HITS, _load_commit_index(project)) if needs_search else []
    symbols = sorted(focus.symbols, key=lambda symbol: -focus.symbols[symbol])[:3]
    recent = [
        definition
        for symbol in (symbols if _DEMONSTRATIVE.search(query.text) and not scope.selected else ())
        for definition in project.code.list_definitions(symbol.partition("::")[0])
        if definition.symbol == symbol
    ]
    return CodeCandidates(answer, recent, hits)


def _load_commit_index(project: Project) -> CommitIndex | None:
    """None if the memory is unusable, which the memory stage reports."""
    with suppress(UserError, sqlite3.Error):
        return project.memory.recent_commits.load_index(project.memory.get_view())
    return None


def search_memory(project: Project, text: str, warnings: list[str], *, use_embeddings: bool) -> MemoryMatches:
    """Searches by terms and by embedding in parallel. Appends to `warnings` if the catalog is incomplete."""
    memory = project.memory
    embedding = run_in_background(lambda: memory.vectors.embed_query(text) if use_embeddings else None)
    if not memory.index_pending(vectors=use_embeddings):
        warnings.append(HISTORY_INCOMPLETE_WARNING)
    term_weights, found_weights, bm25_scores = _search_terms(memory.get_view(), text)
    vector = embedding.result()
    if vector is None and use_embeddings:  # `index_pending` may have stored the catalog's first vectors.
        vector = memory.vectors.embed_query(text)
    return MemoryMatches(term_weights, bm25_scores, memory.vectors.find_nearest(vector, MAX_MATCHES * 8), found_weights)


@dataclass(frozen=True)
class MemoryRetriever:
    project: Project
    query: Query
    scope: CodeScope
    context: RecallContext
    resolver: AnchorResolver

    def iterate_candidates(
        self, view: CatalogView, matches: MemoryMatches, hits: list[Hit], warnings: list[str]
    ) -> Iterator[MemoryCandidates]:
        """Yields the candidates of each nested repository in scope, then those of `view` and its `matches`.

        It is lazy so that a damaged nested memory does not discard the entries that are already packed.
        """
        if self.scope.needs_search:
            paths = self.resolver.extract_paths(self.query.text)
            repositories = self._select_repositories(paths, hits)
            for repository in repositories:
                nested_matches = search_memory(repository.project, self.query.text, warnings, use_embeddings=True)
                yield self._collect(repository.get_view(shared_only=view.shared_only), nested_matches, paths, None)
            yield self._collect(view, matches, paths, repositories)

    def find_implied_notes(self, view: CatalogView) -> list[tuple[Item, str]]:
        """Returns notes that need no search, each with its reason: on a routine step, or on a file just changed."""
        notes = []
        if not self.query.has_subject and (terms := [term for term in self.query.terms if term not in FILLER_TERMS]):
            for kind in ("note", "decision"):
                items = view.list_decisions(MAX_IMPLIED_NOTES, query=" ".join(terms), kind=kind)
                # One word of a derived decision is no evidence, unless the decision is a general rule.
                notes += [
                    (item, "it has every word of the prompt")
                    for item in items
                    if kind == "note" or item.is_rule or len(terms) > 1
                ][:MAX_IMPLIED_NOTES]
        paths = [path for path, weight in self.context.focus.paths.items() if weight > LAST_TURN_WEIGHT]
        anchored = view.find_anchored_to(paths, MAX_ANCHORED).values() if paths else ()
        notes += [(item, "a note on a file of the last turn") for item in anchored if item.kind == "note"]
        return notes[:MAX_IMPLIED_NOTES]

    def select_episodes_in_scope(self, episodes: list[Item], hits: list[Hit]) -> list[Item]:
        """Omits those that changed only other repositories than the prompt's. A prompt about no file keeps all."""
        project = self.project
        foreign = [each for each in episodes if each.changed and all(map(project.find_repository, each.changed))]
        if not foreign or not (paths := self._list_scope_paths(self.resolver.extract_paths(self.query.text), hits)):
            return episodes
        in_scope = set(project.find_repositories(paths))
        omitted_refs = {each.ref for each in foreign if in_scope.isdisjoint(project.find_repositories(each.changed))}
        return [each for each in episodes if each.ref not in omitted_refs]

    def _select_repositories(self, named_paths: list[str], hits: list[Hit]) -> list[OtherRepository]:
        if self.query.is_search and not (self.query.attachments or named_paths or self.scope.named):
            return self.project.list_nested_repositories()
        return self.project.find_repositories(self._list_scope_paths(named_paths, hits))

    def _list_scope_paths(self, named_paths: list[str], hits: list[Hit]) -> list[str]:
        """Returns the files of the attached or named code, else of the focus, else of the best hit."""
        attached_paths = [attachment.path for attachment in self.query.attachments]
        paths = [*attached_paths, *named_paths, *(definition.path for definition in self.scope.named)]
        return paths or list(self.scope.focus.paths) or [hit.path for hit in hits[:1]]

    def _collect(
        self, view: CatalogView, matches: MemoryMatches, named_paths: list[str], nested: list[OtherRepository] | None
    ) -> MemoryCandidates:
        """`nested` holds the nested repositories in scope, and is None if `view` belongs to one of them."""
        weights = self._compute_anchor_weights(view, named_paths)
        by_terms = view.get_visible_items(list(matches.bm25_scores), MAX_MATCHES)
        by_embedding = view.get_visible_items(list(matches.cosines), MAX_MATCHES)
        # A conversation and the decisions extracted from it count once.
        sources = {item.source or item.ref: matches.bm25_scores[row] for row, item in reversed(by_terms.items())}
        third_score = min(heapq.nlargest(3, sources.values())) if len(by_terms) == MAX_MATCHES else math.inf

        # The best matches' files are looked up too: an amendment may share no term with the prompt.
        best_items = [*list(by_terms.values())[:1], *list(by_embedding.values())[:1]]
        paths = [location.partition("::")[0] for location in weights][:MAX_ANCHORED]
        items = by_terms | by_embedding
        for path in dict.fromkeys([*paths, *(anchor.path for item in best_items for anchor in item.anchors[-2:])]):
            items |= view.find_anchored_to([path], MAX_ANCHORED)
        numbers = self.query.ticket_numbers
        items = {
            item_id: item
            for item_id, item in items.items()
            if not (item.session and item.session == self.context.excluded_session)
            and not _is_automatic_commit(item)
            and (not numbers or not numbers.isdisjoint(re.findall(r"\d+", item.text)))
            and (nested is None or not is_recalled_elsewhere(self.project, item, nested))
        }
        return MemoryCandidates(view, items, matches, weights, third_score)

    def _compute_anchor_weights(self, view: CatalogView, named_paths: list[str]) -> dict[str, float]:
        named, focus = self.scope.named, self.scope.focus
        weights = dict.fromkeys((attachment.path for attachment in self.query.attachments), ATTACHED_WEIGHT)
        for location in [*named_paths, *(definition.symbol for definition in named)]:
            weights.setdefault(location, NAMED_WEIGHT)
        for location, weight in list(weights.items())[:MAX_NAMED_DEFINITIONS]:
            path, _, name = location.partition("::")
            for former_location in self.resolver.find_former_locations(path, view, name):
                weights.setdefault(former_location, weight)
        for location, weight in {**focus.paths, **focus.symbols, **{each.path: 1 for each in named}}.items():
            weights.setdefault(location, weight * FOCUS_WEIGHT)
        return weights


def _is_automatic_commit(item: Item) -> bool:
    return item.kind == "commit" and bool(_MERGE_SUBJECT.match(item.title) or _BOT_AUTHOR.search(item.origin))


def _search_terms(view: CatalogView, text: str) -> tuple[dict[str, float], dict[str, float], dict[int, float]]:
    """Returns `term_weights`, `found_term_weights` and `bm25_scores`."""
    size = max(view.estimate_item_count(), MIN_CORPUS_SIZE)
    counts = view.get_document_frequencies(
        list(dict.fromkeys(tokenize(remove_foreign_stop_words(text))))[: MAX_TERMS * 8]
    )
    rarest = sorted(filter(counts.__getitem__, counts), key=counts.__getitem__)[:MAX_TERMS]
    search_terms = [
        term
        for term, total in zip(rarest, accumulate(map(counts.__getitem__, rarest)), strict=True)
        if total <= MAX_POSTINGS
    ]
    weights = {term: math.log(size / max(count, 1)) / math.log(size) for term, count in counts.items()}
    return weights, {term: weights[term] for term in rarest}, view.search_terms(search_terms, MAX_MATCHES * 5)
