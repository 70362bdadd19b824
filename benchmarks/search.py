"""Fits the code search's model, and scores each repository with a model that was fitted without it.

CASES has the format of locate.py, and fix_commits.py derives more. The results include a plain BM25 baseline, and the
effect of removing each signal.
"""

import argparse
import json
import math
import re
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np

from afterword import config
from afterword.code.index.terms import tokenize_code
from afterword.code.model import Focus
from afterword.code.search.model import WEIGHTS_PATH, SearchModel, load_model
from afterword.code.search.paths import is_auxiliary_file
from afterword.code.search.query import SearchQuery
from afterword.code.search.ranking import Search
from afterword.project import Project
from afterword.workspace.identity import find_workspace
from driver import download_release, use_empty_data_directory
from fix_commits import METADATA, read_git
from locate import check_out_commit

SIGNALS = list(load_model().signal_weights)
L2_PENALTY = 0.3
PROBABILITY_FLOOR = 0.02  # Bounds the loss of a case, since some reports give no hint of the changed file.
COMMIT_CASE_WEIGHT = 0.4  # Relative to an issue report.
MISSING_RANK = 99

ISSUE_NUMBER = re.compile(r"\d{3,}")
MESSAGE_COUNT = 3000  # For each repository.
MIN_REPOSITORY_SHARE = 0.25  # A term that fewer repositories use is specific to their domain, and keeps its weight.
FREQUENCY_SCALE, FREQUENCY_EXPONENT = 0.01, 1 / 3


@dataclass
class Sample:
    repository: str
    group: str  # The language and the kind of case.
    weight: float
    signals: list[list[float]]  # For each candidate file, in the order of SIGNALS.
    labels: list[bool]  # Whether the fix changed each candidate.
    baseline_rank: int


def compute_message_frequencies(clone):
    """For each term, the share of the newest commit messages that contain it."""
    messages = read_git(clone, "log", f"-{MESSAGE_COUNT}", "--no-merges", "-z", "--format=%B").split("\0")
    texts = (ISSUE_NUMBER.sub("", METADATA.sub("", message)) for message in messages)
    counts = Counter(term for text in texts for term in set(tokenize_code(text)))
    return {term: count / len(messages) for term, count in counts.items()}


def fit_term_factors(frequencies):
    """`frequencies` has one mapping for each repository. Averaging square roots limits the influence of any one."""
    roots = defaultdict(list)
    for repository_frequencies in frequencies:
        for term, frequency in repository_frequencies.items():
            roots[term].append(math.sqrt(frequency))
    return {
        term: round((1 + sum(values) / len(frequencies) / FREQUENCY_SCALE) ** -FREQUENCY_EXPONENT * 20) / 20
        for term, values in sorted(roots.items())
        if len(values) >= MIN_REPOSITORY_SHARE * len(frequencies)
    }


@lru_cache(20_000)
def count_terms(text):
    return Counter(tokenize_code(text))


def load_documents(view):
    """The term counts of the path and text of each source file that is not auxiliary."""
    paths = (path for path in view.list_paths() if not is_auxiliary_file(path))
    return {path: count_terms(f"{path}\n{view.read_file(path)}") for path in paths}


def rank_with_bm25(documents_by_path, case, k1=1.2, b=0.75):
    """The rank of a changed file by Okapi BM25."""
    paths, documents = list(documents_by_path), documents_by_path.values()
    lengths = np.array([document.total() for document in documents])
    saturations, scores = k1 * (1 - b + b * lengths / lengths.mean()), np.zeros(len(paths))
    for term, query_count in count_terms(case["report"]).items():
        counts = np.array([document.get(term, 0) for document in documents])
        frequency = np.count_nonzero(counts)
        idf = math.log(1 + (len(paths) - frequency + 0.5) / (frequency + 0.5))
        scores += query_count * idf * counts / (counts + saturations)
    return find_rank(scores, [path in case["changed"] for path in paths])


def get_repository(case):
    return case.get("repo") or case["release"].partition("==")[0]


def create_sample(case, view, commits, model, documents):
    files = Search(view, SearchQuery(case["report"]), Focus(), commits, model).score_candidates()
    language = "Python" if any(path.endswith(".py") for path in case["changed"]) else "Other"
    is_commit = case.get("kind") == "commit"
    return Sample(
        get_repository(case),
        f"{language} {'commits' if is_commit else 'issues'}",
        COMMIT_CASE_WEIGHT if is_commit else 1,
        [[file.signals[name] for name in SIGNALS] for file in files],
        [file.path in case["changed"] for file in files],
        rank_with_bm25(documents, case),
    )


def collect_samples(cases, clones, frequencies):
    """Each clone has one work tree, so that its index is updated between checkouts instead of rebuilt."""
    for source, group in groupby(cases, lambda case: case.get("release") or (case["repo"], case["commit"])):
        root = download_release(source) if isinstance(source, str) else check_out_commit(clones[source[0]], *source)
        project = Project(find_workspace(root), config.load_settings())
        project.code.refresh()
        (memory := project.memory).index_pending()
        commits = memory.recent_commits.load_index(memory.get_view())
        view, checkout_cases = project.code._view, list(group)
        others = [values for name, values in frequencies.items() if name != get_repository(checkout_cases[0])]
        model, documents = SearchModel(load_model().signal_weights, fit_term_factors(others)), load_documents(view)
        yield from (create_sample(case, view, commits, model, documents) for case in checkout_cases)
        project.close()


def find_rank(scores, labels):
    """Ties count against the changed file."""
    labels = np.array(labels, bool)
    return 1 + int((scores[~labels] >= scores[labels].max()).sum()) if labels.any() else MISSING_RANK


def fit_weights(samples, columns):
    """Maximizes the log of the softmax probability of a changed file, with Gauss-Newton steps.

    A repository's cases are weighted so that their total grows with the square root of their number.
    """
    samples = [sample for sample in samples if any(sample.labels)]
    case_counts = Counter((sample.repository, sample.weight) for sample in samples)
    case_weights = np.array([each.weight * (20 / case_counts[each.repository, each.weight]) ** 0.5 for each in samples])
    signals = np.zeros((len(samples), max(len(sample.labels) for sample in samples), len(columns)))
    labels, padding = np.zeros(signals.shape[:2]), np.full(signals.shape[:2], -1e3)
    for row, sample in enumerate(samples):
        count = len(sample.labels)
        signals[row, :count] = np.array(sample.signals)[:, columns]
        labels[row, :count], padding[row, :count] = sample.labels, 0
    weights = np.ones(len(columns))
    for _ in range(20):
        logits = signals @ weights + padding
        probabilities = np.exp(logits - logits.max(1, keepdims=True))
        probabilities /= probabilities.sum(1, keepdims=True)
        success = (probabilities * labels).sum(1, keepdims=True)
        scaled = probabilities * case_weights[:, None] / (success + PROBABILITY_FLOOR)
        centered = (signals - probabilities[:, None] @ signals).reshape(-1, len(columns))
        gradient = (scaled * labels).ravel() @ centered - L2_PENALTY * weights
        hessian = (centered.T * (scaled * success).ravel()) @ centered + L2_PENALTY * np.eye(len(columns))
        weights += np.linalg.solve(hessian, gradient)
    return weights


def rank_held_out(samples, columns):
    weights = {
        repository: fit_weights([sample for sample in samples if sample.repository != repository], columns)
        for repository in {sample.repository for sample in samples}
    }
    return [rank_sample(sample, weights[sample.repository], columns) for sample in samples]


def rank_sample(sample, weights, columns):
    return find_rank(np.reshape(sample.signals, (-1, len(SIGNALS)))[:, columns] @ weights, sample.labels)


def print_results(samples):
    groups = np.array([sample.group for sample in samples])
    case_counts = Counter(sorted(groups))

    def print_row(name, ranks):
        ranks_by_group = (np.array(ranks)[groups == group] for group in case_counts)
        cells = (f"{np.mean(each == 1):.3f} {np.mean(each <= 5):.3f}" for each in ranks_by_group)
        print(f"{name:28}", *(f"{cell:22}" for cell in cells), flush=True)

    print(f"{'First, and first five':28}", *(f"{f'{count} {group}':22}" for group, count in case_counts.items()))
    columns = list(range(len(SIGNALS)))
    print_row("BM25", [sample.baseline_rank for sample in samples])
    print_row("held out", rank_held_out(samples, columns))
    for removed, name in enumerate(SIGNALS):
        print_row(f"held out, without {name}", rank_held_out(samples, [each for each in columns if each != removed]))


def write_model(samples, frequencies):
    weights = dict(zip(SIGNALS, fit_weights(samples, list(range(len(SIGNALS)))).tolist(), strict=True))
    scale = 2 / (weights["words"] + weights["passages"])  # The scale that the weight of `focus` assumes.
    terms_by_factor = defaultdict(list)
    for term, factor in fit_term_factors(list(frequencies.values())).items():
        terms_by_factor[factor].append(term)
    model = {
        "signals": {name: round(weight * scale, 2) for name, weight in weights.items()},
        "terms": {factor: " ".join(terms) for factor, terms in sorted(terms_by_factor.items())},
    }
    WEIGHTS_PATH.write_text(json.dumps(model, indent=2) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--clone", action="append", default=[], metavar="OWNER/NAME=GIT_DIR")
    parser.add_argument("--samples", type=Path, required=True, help="caches the signals; delete it after changing one")
    parser.add_argument("--write", action="store_true", help=f"fit on all repositories, and write {WEIGHTS_PATH.name}")
    options = parser.parse_args()
    clones = dict(each.split("=", 1) for each in options.clone)
    frequencies = {name: compute_message_frequencies(clone) for name, clone in clones.items()}
    if not options.samples.exists():
        cases = [case for file in options.cases for case in json.loads(file.read_text())]
        cases = [case for case in cases if "release" in case or case["repo"] in clones]
        with use_empty_data_directory():
            options.samples.write_text(json.dumps(list(map(asdict, collect_samples(cases, clones, frequencies)))))
    samples = [Sample(**fields) for fields in json.loads(options.samples.read_text())]
    print_results(samples)
    if options.write:
        write_model(samples, frequencies)


if __name__ == "__main__":
    main()
