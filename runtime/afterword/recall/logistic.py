"""The fitted logistic models. `benchmarks/fit_ranking.py` writes their weights to `weights.json`."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

ModelName = Literal["match", "file", "work"]
WEIGHTS_PATH = Path(__file__).with_name("weights.json")
WEIGHTS: dict[ModelName, dict[str, float]] = json.loads(WEIGHTS_PATH.read_bytes())


def compute_probability(model: ModelName, features: Mapping[str, float]) -> float:
    weights = WEIGHTS[model]
    logit = weights["intercept"] + sum(weights[name] * value for name, value in features.items())
    return (1 + math.tanh(logit / 2)) / 2
