"""Fits the weights of the decision extractor, and prints its precision and recall on each repository.

    python benchmarks/fit_decisions.py LABELS.json OWNER/NAME=TURNS.json ... [--write]

TURNS.json lists a repository's turns in time order, each with `id`, `conversation`, `prompt` and `reply`. LABELS.json
maps OWNER/NAME to the lists `decision` and `unsure`, of the first eight characters of turn ids. The model is fitted on
every second conversation and on `decision_examples.txt`. The other conversations, which the replay uses, are held out.
"""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from afterword.memory.decisions.cues import WEIGHTS_FILE
from afterword.memory.decisions.sentences import split_typed_sentences
from afterword.memory.decisions.statements import MIN_PROBABILITY, compute_features

LABELLED_LENGTHS = range(20, 601)
L2_PENALTY = 0.7
# Sample weights, against 1 for a long written prompt. A short one is usually a plain rule, which must not be missed.
REAL_WEIGHT, SHORT_WEIGHT, MAX_SHORT_LENGTH = 3, 2, 80
UNSURE_LABEL = 0.5
FOLD_COUNT = 5


class Example(NamedTuple):
    conversation: str
    sentence_features: list[set[str]]
    label: float
    weight: float


def build_example(prompt: str, previous_reply: str, label: float, conversation: str = "") -> Example:
    features = compute_features(split_typed_sentences(prompt), prompt, previous_reply)
    written_weight = SHORT_WEIGHT if len(prompt) <= MAX_SHORT_LENGTH else 1
    return Example(conversation, features, label, REAL_WEIGHT if conversation else written_weight)


def load_written_examples() -> list[Example]:
    lines = Path(__file__).with_name("decision_examples.txt").read_text(encoding="utf-8").splitlines()
    rows = [(line[0] == "+", *line[2:].rpartition(" => ")) for line in lines if line[0] != "#"]
    return [build_example(prompt, previous_reply, is_decision) for is_decision, previous_reply, _, prompt in rows]


def load_real_examples(path: Path, labels: dict[str, list[str]]) -> tuple[list[Example], list[Example]]:
    """Returns the training examples and the held-out ones."""
    turns = json.loads(path.read_bytes())
    held_out = set(list(dict.fromkeys(turn["conversation"] for turn in turns))[::2])
    examples: tuple[list[Example], list[Example]] = ([], [])
    previous_replies: dict[str, str] = {}
    for turn in turns:
        conversation, turn_id = turn["conversation"], turn["id"][:8]
        if len(" ".join(turn["prompt"].split())) in LABELLED_LENGTHS:
            label = UNSURE_LABEL if turn_id in labels["unsure"] else turn_id in labels["decision"]
            example = build_example(turn["prompt"], previous_replies.get(conversation, ""), label, conversation)
            examples[conversation in held_out].append(example)
        previous_replies[conversation] = turn["reply"]
    return examples


def fit_weights(examples: list[Example]) -> dict[str, float]:
    """Labels are per prompt, so each Newton step fits the highest-scoring sentence of each prompt."""
    examples = [example for example in examples if example.sentence_features]
    names = ["bias", *sorted({name for each in examples for features in each.sentence_features for name in features})]
    matrices = [
        np.array([[name == "bias" or name in features for name in names] for features in each.sentence_features], float)
        for each in examples
    ]
    targets, sample_weights = np.array([(each.label, each.weight) for each in examples], float).T
    weights, penalty = np.zeros(len(names)), L2_PENALTY * np.eye(len(names))
    for step in range(40):
        rows = np.array([matrix[np.argmax(matrix @ weights)] if step else matrix.mean(0) for matrix in matrices])
        predicted = 1 / (1 + np.exp(-rows @ weights))
        gradient = rows.T @ (sample_weights * (predicted - targets)) + penalty @ weights
        hessian = (rows.T * sample_weights * predicted * (1 - predicted)) @ rows + penalty
        weights -= 0.5 * np.linalg.solve(hessian, gradient)
    return dict(zip(names, weights.round(2).tolist(), strict=True))


def compute_logit(example: Example, weights: dict[str, float]) -> float:
    sums = (sum(weights.get(name, 0) for name in features) for features in example.sentence_features)
    return weights["bias"] + max(sums, default=-np.inf)


def print_scores(title: str, outcomes: list[tuple[float, float]]) -> None:
    """`outcomes` are (label, logit) pairs. Unsure labels are not scored."""
    ranked = sorted((each for each in outcomes if each[0] != UNSURE_LABEL), key=lambda each: -each[1])
    labels, logits = np.array(ranked, float).T
    extracted = labels[logits >= np.log(MIN_PROBABILITY / (1 - MIN_PROBABILITY))]
    average_precision = (labels.cumsum() / np.arange(1, len(labels) + 1))[labels > 0].mean()
    print(
        f"{title}: recall {extracted.sum():.0f}/{labels.sum():.0f}, precision {extracted.sum():.0f}/{len(extracted)},"
        f" average precision {average_precision:.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("repositories", nargs="+", metavar="OWNER/NAME=TURNS.json")
    parser.add_argument("--write", action="store_true", help=f"replace {WEIGHTS_FILE.name}")
    options = parser.parse_args()
    labels, written = json.loads(options.labels.read_bytes()), load_written_examples()
    pairs = (argument.split("=", 1) for argument in options.repositories)
    real = {name: load_real_examples(Path(path), labels[name]) for name, path in pairs}
    training = [example for examples, _ in real.values() for example in examples]

    def evaluate(examples: list[Example], fitted_on: list[Example]) -> list[tuple[float, float]]:
        weights = fit_weights(written + fitted_on)
        return [(example.label, compute_logit(example, weights)) for example in examples]

    conversations = list(dict.fromkeys(example.conversation for example in training))
    folds = [set(conversations[index::FOLD_COUNT]) for index in range(FOLD_COUNT)]
    splits = [
        [[each for each in training if (each.conversation in fold) == is_tested] for is_tested in (True, False)]
        for fold in folds
    ]
    print_scores("cross-validation", [outcome for split in splits for outcome in evaluate(*split)])
    print_scores("written examples (fitted)", evaluate(written, training))
    if options.write:
        WEIGHTS_FILE.write_text(json.dumps(fit_weights(written + training), indent=2) + "\n", encoding="utf-8")
    print_scores("held-out conversations", evaluate([each for _, held in real.values() for each in held], training))
    for name, (own, held_out) in real.items():
        others = [example for other in real.keys() - {name} for example in real[other][0]]
        print_scores(f"{name}, fitted without it", evaluate(own + held_out, others))


if __name__ == "__main__":
    main()
