"""Fits the three logistic models of recall, and writes runtime/afterword/recall/weights.json.

"file" and "work" are fitted on the conversations that replay.py skips. "match" is fitted on the tasks of decisions.py,
in large and small memories, with those conversations as further negatives. A feature of "work" depends on the "file"
model, so run the script twice after changing that model's features.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from contextlib import closing, contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np

from afterword.recall import logistic, recall
from decisions import build_repository
from driver import use_empty_data_directory
from replay import SOURCE_PATH, replay_turns, send_turn
from support.user import User
from transcripts import Turn

L2_PENALTY = {"file": 1.0, "work": 1.0, "match": 0.1}
TASK_WEIGHT = 5  # There are far fewer tasks than replayed prompts.
SMALL_TASK_COUNT, SMALL_DECOY_COUNT = 3, 6
RANKERS = {"file": "rank_files", "work": "rank_episodes", "match": "score_candidates"}


@contextmanager
def capture_rankings():
    """Yields a dict that receives each model's latest ranking."""
    rankings = {}

    def wrap_ranker(model, ranker):
        def run_ranker(*arguments):
            rankings[model] = ranker(*arguments)
            return rankings[model]

        return run_ranker

    with patch.multiple(recall, **{name: wrap_ranker(model, getattr(recall, name)) for model, name in RANKERS.items()}):
        yield rankings


def collect_replay_samples(clone):
    """Yields (model, features, label, weight)."""
    with capture_rankings() as rankings:
        for expected, _ in replay_turns(clone, offset=1):
            for file in rankings.pop("file", ()):
                if SOURCE_PATH.search(file.path):
                    yield "file", file.features, file.path in expected.opened_later, 1
            for episode in rankings.pop("work", ()):
                yield "work", episode.features, episode.item.session in expected.related, 1
            for match in rankings.pop("match", ()):
                # The replay does not say whether a related conversation or a commit is the prompt's subject.
                if (session := match.candidate.item.session) and session not in expected.related:
                    yield "match", match.features, False, 1


def collect_task_samples(stored_tasks, asked_tasks, decoys, commits):
    """Yields (model, features, label, weight) for `asked_tasks`, in a memory of `stored_tasks` and the noise."""
    with use_empty_data_directory(), tempfile.TemporaryDirectory() as directory, capture_rankings() as rankings:
        build_repository(root := Path(directory).resolve() / "host", commits, stored_tasks)
        chats = [("", chat) for chat in decoys] + [
            (task["module"], chat) for task in stored_tasks for chat in task["chats"]
        ]
        with closing((user := User(root)).project):
            for number, (module, chat) in enumerate(chats):
                conversation = user.open_conversation(f"{number} {module}")
                for turn_number, (prompt, answer) in enumerate(chat, 1):
                    edits = [module] if module and turn_number == len(chat) else []
                    send_turn(user, conversation, Turn("", "", 0, None, prompt, answer, edits=edits))
            for task, field in ((task, field) for task in asked_tasks for field in ("report", "reworded")):
                user.preview_recall(task[field])
                for match in rankings.pop("match", ()):
                    item = match.candidate.item
                    is_commit = item.title[:40] == task.get("commit", "")[:40] != ""
                    is_expected = is_commit or item.session.partition(" ")[2] == task["module"]
                    yield "match", match.features, is_expected, TASK_WEIGHT


def collect_decision_samples(tasks, noise):
    by_source = defaultdict(list)
    for task in tasks:
        by_source[task["source"]].append(task)
    asked = by_source["conversation"]
    for source, stored in by_source.items():
        yield from collect_task_samples(
            stored, stored if source == "history" else asked, noise["chats"], noise["commits"]
        )
    for start in range(0, len(asked), SMALL_TASK_COUNT):
        stored, decoys = asked[start : start + SMALL_TASK_COUNT], noise["chats"][start : start + SMALL_DECOY_COUNT]
        yield from collect_task_samples(
            stored, asked[max(start - SMALL_TASK_COUNT, 0) :][: 3 * SMALL_TASK_COUNT], decoys, []
        )


def build_arrays(samples, model):
    """Returns the feature names, the design matrix, the labels and the sample weights."""
    rows = [({"intercept": 1} | features, label, weight) for name, features, label, weight in samples if name == model]
    features, labels, weights = zip(*rows, strict=True)
    return (
        list(features[0]),
        np.array([[*row.values()] for row in features], float),
        np.array(labels),
        np.array(weights),
    )


def fit_weights(samples, model):
    """Newton's method on the L2-regularized log loss."""
    names, matrix, labels, sample_weights = build_arrays(samples, model)
    weights, penalty = np.zeros(len(names)), np.diag([0, *[L2_PENALTY[model]] * (len(names) - 1)])
    for _ in range(25):
        predicted = 1 / (1 + np.exp(-matrix @ weights))
        hessian = (matrix.T * (sample_weights * predicted * (1 - predicted))) @ matrix + penalty
        weights -= np.linalg.solve(hessian, matrix.T @ (sample_weights * (predicted - labels)) + penalty @ weights)
    return dict(zip(names, weights.round(2).tolist(), strict=True))


def compute_log_loss(samples, model, weights):
    _, matrix, labels, _ = build_arrays(samples, model)
    return float(np.logaddexp(0, (matrix @ [*weights.values()]) * np.where(labels, -1, 1)).mean())


def print_validation(samples_by_repository):
    for name, held_out in samples_by_repository.items():
        others = [sample for other, samples in samples_by_repository.items() if other != name for sample in samples]
        for model in ("file", "work") if others else ():
            losses = [compute_log_loss(held_out, model, fit_weights(samples, model)) for samples in (others, held_out)]
            print(f"{model} on {name}: log loss {losses[0]:.3f} if fitted on the others, {losses[1]:.3f} on itself")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("noise", type=Path)
    parser.add_argument("--clone", action="append", required=True, metavar="OWNER/NAME=GIT_DIR")
    options = parser.parse_args()
    replayed = {clone.partition("=")[0]: list(collect_replay_samples(clone)) for clone in options.clone}
    print_validation(replayed)
    samples = [sample for each in replayed.values() for sample in each]
    samples += collect_decision_samples(json.loads(options.tasks.read_text()), json.loads(options.noise.read_text()))
    weights = {model: fit_weights(samples, model) for model in RANKERS}
    logistic.WEIGHTS_PATH.write_text(json.dumps(weights, indent=2) + "\n")


if __name__ == "__main__":
    main()
