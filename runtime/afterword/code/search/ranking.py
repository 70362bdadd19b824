"""Ranked search: selects candidate files from the postings, then ranks them and their definitions by passage."""

import heapq
import math
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from operator import itemgetter

from afterword.code.index.record import encode_key
from afterword.code.index.terms import tokenize_code
from afterword.code.index.view import IndexView
from afterword.code.languages import is_text_file
from afterword.code.model import WEIGHT_LEVELS, Focus, Hit
from afterword.code.parsing.facts import DEFINES, DefinitionFact, get_last_name
from afterword.code.search.history import CommitIndex
from afterword.code.search.model import SearchModel, load_model
from afterword.code.search.paths import LARGE_WORKSPACE_FILES, get_path_index, is_auxiliary_file, tokenize_path
from afterword.code.search.query import SearchQuery
from afterword.text.tokenizer import has_han

_FOCUS_WEIGHT = 0.6  # Not fitted, since an issue report has no focus.
_JOINED_TERM_FACTOR = 0.5  # For a term such as `parsedate`, since the parts of the identifier also count.
_AUXILIARY_FACTOR = 0.5  # Scales the text signals of auxiliary files, such as tests and documents.
_MAX_CANDIDATES = 24
_MAX_DEFINING_FILES = 16  # A name that more files define is no signal.
_MAX_TERMS = 40
_MAX_DEFINITIONS = 20
_MAX_DOCUMENT_FREQUENCY = 2500  # A term in more files is too slow for candidate selection. Passages still score it.
_SHORT_PROMPT_TERMS = 20

# BM25 over passages.
_BM25_K1 = 2.5
_BM25_B = 0.4
_AVERAGE_LENGTH = 60
_PATH_TERM_WEIGHT = 0.7  # The weight with which a term of the path counts in every passage of the file.
_NON_FUNCTION_FACTOR = 0.5  # Functions implement behavior; imports and class bodies only mention names.
_PASSAGE_DECAY = 0.4  # The weight of each of a file's three best passages, relative to the previous one.

_COMMENT_LENGTH_SCALE = 100  # In terms. A match in longer comments counts less.
_MAX_ARTICLE_SHARE = 0.075  # Occurrences of "the" per term, in a file that is all prose.
_AUXILIARY_PROSE = 0.5  # A typical value for source files. The file factor already ranks a document lower.

# Parameters of `_is_on_topic`.
_LEADING_TERMS = 12
_ON_TOPIC_THRESHOLD = 1.45

Pair = tuple[str, str]


@dataclass
class _Candidate:
    path: str
    factor: float  # 1, or _AUXILIARY_FACTOR.
    signals: dict[str, float]
    passage_scores: list[float] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    score: float = 0


def search_files(view: IndexView, text: str, focus: Focus, limit: int, commits: CommitIndex | None) -> list[Hit]:
    return Search(view, SearchQuery(text), focus, commits or CommitIndex(), load_model()).rank_files(limit)


class Search:
    def __init__(
        self, view: IndexView, query: SearchQuery, focus: Focus, commits: CommitIndex, model: SearchModel
    ) -> None:
        self.view, self.query, self.focus = view, query, focus
        self.signal_weights = model.signal_weights | {"focus": _FOCUS_WEIGHT}
        self.path_index = get_path_index(view.list_paths())
        keys = {name: encode_key(DEFINES + name) for name in query.names}
        self.postings = view.load_postings([*query.term_weights, *keys.values()])
        matched_weights = {
            term: weight * self._compute_idf(file_count) * model.term_factors.get(term, 1)
            for term, weight in query.term_weights.items()
            if (file_count := self.postings.count_files(term))
        }
        weights = matched_weights | {
            term: matched_weights[term] * _JOINED_TERM_FACTOR for term in query.joined_terms & matched_weights.keys()
        }
        self.weights = {term: weights[term] for term in heapq.nlargest(_MAX_TERMS, weights, key=weights.__getitem__)}

        max_weight = max(matched_weights.values(), default=1)
        self.name_weights: dict[str, float] = {}  # For the query's identifiers that the workspace defines.
        defines: dict[str, float] = defaultdict(float)
        for name, key in keys.items():
            paths = self.postings.get_file_weights(key)
            if files := [path for path in paths if not is_text_file(path)] or list(paths):  # Code before keys.
                self.name_weights[name] = matched_weights.get(["", *tokenize_code(name)][-1], 0) / max_weight
            for path in files if len(files) <= _MAX_DEFINING_FILES else ():
                defines[path] = max(defines[path], self.name_weights[name] / len(files))

        named_weights, frame_weights = self.path_index.find_cited_files(query.text)
        focused = {symbol.partition("::")[0]: weight for symbol, weight in focus.symbols.items()} | {**focus.paths}
        self.prior_signals: dict[str, Mapping[str, float]] = {
            "named": named_weights,
            "frame": frame_weights,
            "defines": defines,
        }
        self.has_code_reference = any(self.prior_signals.values())
        # Auxiliary files are excluded, because a changelog or a test changes in almost every commit.
        history = commits.score_files(
            {term: query.term_weights[term] for term in self.weights},
            lambda path: path in self.path_index.paths and not is_auxiliary_file(path),
        )
        self.prior_signals |= {"focus": focused, "history": history}

    def rank_files(self, limit: int) -> list[Hit]:
        files = self.score_candidates(max(_MAX_CANDIDATES, limit))
        if not (self.has_code_reference or self._is_on_topic(files[:8])):
            # A short follow-up prompt may still refer to the files in focus.
            files = [file for file in files if file.signals["focus"] and file.signals["words"]]
        return [self._create_hit(file) for file in files[:limit]]

    def score_candidates(self, count: int = _MAX_CANDIDATES) -> list[_Candidate]:
        """The `count` best files with all their signals, best first."""
        files = self._select_candidates(count)
        for file in files:
            self._score_passages(file)
        pair_file_counts = Counter(pair for file in files for pair in file.pairs)
        for file in files:
            file.signals["pairs"] = sum(math.log((len(files) + 1) / pair_file_counts[pair]) for pair in file.pairs)
        for name in ("passages", "pairs", "comments"):
            max_score = max((file.signals[name] * file.factor for file in files), default=0) or 1
            for file in files:
                file.signals[name] *= file.factor / max_score
        for (
            file
        ) in files:  # `prose` has a negative weight. As a fraction of the text signals, it keeps scores positive.
            file.signals["prose"] *= (file.signals["words"] + file.signals["passages"]) / 2
        return self._sort_candidates(files)

    def _sort_candidates(self, files: list[_Candidate]) -> list[_Candidate]:
        """Updates each score from the signals that are known so far."""
        for file in files:
            file.score = sum(self.signal_weights[name] * value for name, value in file.signals.items())
        return sorted(files, key=lambda file: (-file.score, file.path))

    def _compute_idf(self, file_count: int) -> float:
        return math.log(1 + (len(self.path_index.paths) + 1) / (file_count + 0.5))

    def _get_file_factor(self, path: str) -> float:
        return _AUXILIARY_FACTOR if self.path_index.primary_count and is_auxiliary_file(path) else 1

    def _select_candidates(self, count: int) -> list[_Candidate]:
        selective_weights = {
            term: weight
            for term, weight in self.weights.items()
            if self.postings.count_files(term) <= _MAX_DOCUMENT_FREQUENCY
        }
        sums = self.postings.sum_weights(selective_weights or self.weights)
        term_scores = dict(self._select_top_files(sorted(sums.items(), key=itemgetter(1), reverse=True), count))
        max_score = max(term_scores.values(), default=1)
        term_scores |= {
            path: sums.get(path, 0) * self._get_file_factor(path)
            for values in self.prior_signals.values()
            for path in values
        }
        files = [
            _Candidate(
                path,
                self._get_file_factor(path),
                {"words": score / max_score}
                | {name: values.get(path, 0) for name, values in self.prior_signals.items()},
            )
            for path, score in term_scores.items()
            if path in self.path_index.paths
        ]
        return self._sort_candidates(files)[:count]

    def _select_top_files(self, scores: Iterable[tuple[str, float]], count: int) -> list[tuple[str, float]]:
        """The `count` best of the descending `scores` after scaling by the file factor, which is computed lazily."""
        best: list[tuple[float, str]] = []
        for path, score in scores:
            if len(best) >= count and score < -best[count - 1][0]:
                break
            insort(best, (-score * self._get_file_factor(path), path))
        return [(path, -score) for score, path in best[:count]]

    def _score_passages(self, file: _Candidate) -> None:
        passages, path_terms = self.view.get_passages(file.path), tokenize_path(file.path)
        saturations = [_BM25_K1 * (1 - _BM25_B + _BM25_B * size / _AVERAGE_LENGTH) for size in passages.lengths]
        path_weights = {term: self.weights[term] for term in self.weights.keys() & path_terms}
        path_score = math.fsum(path_weights.values()) * _PATH_TERM_WEIGHT
        remaining_weights = {term: weight * (1 - _PATH_TERM_WEIGHT) for term, weight in path_weights.items()}
        scores = passages.score_passages(self.weights | remaining_weights, saturations)
        kinds = zip(scores, passages.are_functions, strict=True)
        file.passage_scores = [score if is_function else score * _NON_FUNCTION_FACTOR for score, is_function in kinds]
        file.pairs = passages.find_adjacent_pairs(self.query.pairs)
        best = [*sorted(file.passage_scores, reverse=True)[:3], 0, 0][:3]
        file.signals["passages"] = sum((path_score + score) * _PASSAGE_DECAY**index for index, score in enumerate(best))
        saturation = 1 + passages.comment_length / _COMMENT_LENGTH_SCALE
        file.signals["comments"] = passages.score_comments(self.weights, saturation)
        prose = math.sqrt(min(1, passages.article_count / (passages.total_length + 100) / _MAX_ARTICLE_SHARE))
        file.signals["prose"] = prose if file.factor == 1 else _AUXILIARY_PROSE

    def _is_on_topic(self, files: list[_Candidate]) -> bool:
        """Whether the query is about this workspace's code. A term match is not enough: most words occur somewhere.

        Its rarer terms must each have a high weight in some file, and several must co-occur in one definition.
        """
        leading = [term for term in self.query.term_weights if not term.isdigit()][:_LEADING_TERMS]
        # Every second Chinese bigram spans two words, and is not expected to match.
        leading = [
            term
            for index, term in enumerate(leading)
            if self.postings.count_files(term) or index % 2 or not has_han(term)
        ]
        if not leading:
            return False
        idf = {term: self._compute_idf(self.postings.count_files(term)) / self._compute_idf(0) for term in leading}
        prominence = sum(idf[term] * self._get_max_term_weight(term) for term in leading) / math.sqrt(sum(idf.values()))
        size_factor = math.log(self.path_index.primary_count + 1) / math.log(LARGE_WORKSPACE_FILES)
        min_count = (_ON_TOPIC_THRESHOLD * min(1, max(0.4, size_factor)) - prominence) * math.sqrt(len(leading))
        return min_count <= 0 or any(self._count_cooccurring_terms(file.path, leading) >= min_count for file in files)

    def _get_max_term_weight(self, term: str) -> float:
        best = self._select_top_files(self.postings.iterate_by_weight(term), 1)
        return best[0][1] / WEIGHT_LEVELS if best else 0

    def _count_cooccurring_terms(self, path: str, terms: list[str]) -> float:
        """The maximum count of `terms` in one passage. A term counts half unless it is in the path, name or summary."""
        passages, definitions = self.view.get_passages(path), self.view.get_definition_facts(path)
        path_terms = tokenize_path(path)
        terms_by_passage: dict[int, list[str]] = defaultdict(list)
        for term in terms:
            for passage in passages.find_passages(term) if term not in path_terms else ():
                terms_by_passage[passage].append(term)
        max_count = 0.0
        for index, passage_terms in terms_by_passage.items():
            if len(passage_terms) > max_count:
                title = (
                    tokenize_code(f"{definitions[index].name} {definitions[index].doc}")
                    if index < len(definitions)
                    else []
                )
                max_count = max(max_count, sum(1 if term in title else 0.5 for term in passage_terms))
        return max_count + sum(term in path_terms for term in terms)

    def _create_hit(self, file: _Candidate) -> Hit:
        definitions, max_score = self.view.get_definition_facts(file.path), max(file.passage_scores) or 1
        in_frames = self.query.frame_names if file.signals["frame"] else ()
        scores = {}
        for index, (definition, passage_score) in enumerate(zip(definitions, file.passage_scores, strict=False)):
            score = passage_score / max_score
            if passage_score or in_frames:  # A passage includes the definition's name.
                name = get_last_name(definition.name)
                score += 0.5 * self.name_weights.get(name, 0) + 0.3 * (name in in_frames)
            if file.signals["focus"]:
                score += self.focus.symbols.get(f"{file.path}::{definition.name}", 0)
            if score:
                scores[index] = score
        # With no matching definition, returns the outline.
        scores = scores or dict.fromkeys(range(len(definitions)), 0)
        best = sorted(scores, key=scores.__getitem__, reverse=True)[:_MAX_DEFINITIONS]
        if len(self.query.term_weights) <= _SHORT_PROMPT_TERMS:
            best.sort(key=lambda index: -scores[index] - 2 * self._score_name_match(definitions[index]))
        return Hit(
            file.path, file.score, [self.view.create_definition(file.path, definitions[index]) for index in best]
        )

    def _score_name_match(self, definition: DefinitionFact) -> float:
        """The fraction of the query that the name and summary of `definition` match.

        Finds a function by description.
        """
        name = get_last_name(definition.name)
        name_terms, summary = tokenize_code(name), tokenize_code(definition.doc)
        joined_name = name.lower().replace("_", "")
        in_name = [term for term in self.weights if term in name_terms or (len(term) > 3 and term in joined_name)]
        matched_weight = sum(
            weight * (1 if term in in_name else 0.7 * (term in summary)) for term, weight in self.weights.items()
        )
        name_coverage = min(1, sum(map(len, in_name)) / (len(joined_name) or 1))
        return matched_weight / (sum(self.weights.values()) or 1) * (1 + name_coverage) / 2
