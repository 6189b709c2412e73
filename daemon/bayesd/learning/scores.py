"""How good a set of predictions is."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesd.learning.arrays import Indexes
from bayesd_engine import Floats, Network

BANDS = 10
LEAST_PROBABILITY = 1e-15  # so that one impossible case leaves the log loss finite
THRESHOLDS = tuple(n / 20 for n in range(1, 20))


class Predictions(NamedTuple):
    fault: str
    states: tuple[str, ...]
    lines: Indexes  # of the table
    truths: Indexes
    weights: Floats
    probabilities: Floats  # a row per case, of zeros where the model rules its findings out
    uncorrected: Floats | None = None


@dataclass(frozen=True)
class Band:
    """The cases that were given about the same probability, and how often that came true."""

    cases: float
    predicted: float
    observed: float


@dataclass(frozen=True)
class Threshold:
    threshold: float
    misses: float
    false_alarms: float


@dataclass(frozen=True)
class StateScore:
    cases: float
    taken_for: dict[str, float]
    calibration: list[Band]
    thresholds: list[Threshold]


@dataclass(frozen=True)
class Score:
    """Calibration and overconfidence are of the likeliest state. Numbers of cases are weighted."""

    cases: float
    impossible: float  # these count as wrong
    accuracy: float
    brier: float
    log_loss: float
    calibration_error: float
    overconfidence: float
    calibration: list[Band]
    states: dict[str, StateScore]


def posterior(network: Network, fault: str, likelihoods: Mapping[str, Floats], cases: int) -> Floats:
    plan = network.compile(likelihoods, [fault], updates=cases)
    return (
        plan.score(likelihoods).marginals
        if likelihoods
        else np.tile(plan.start().marginal(fault), (cases, 1))
    )


def score(predictions: Predictions, probabilities: Floats) -> Score:
    """Over the cases whose fault is known, of which there must be some."""
    known = (predictions.truths >= 0) & (predictions.weights > 0)
    chances, weights = probabilities[known], predictions.weights[known]
    is_true = np.eye(len(predictions.states), dtype=bool)[predictions.truths[known]]
    possible = chances.max(1) > 0
    is_chosen = np.eye(len(predictions.states), dtype=bool)[chances.argmax(1)] & possible[:, None]
    confidence, right = chances.max(1), (is_true & is_chosen).any(1)

    def mean(values: Floats) -> float:
        return float(np.average(values, weights=weights))

    def of_state(own: Floats, true: Floats) -> StateScore:
        present, absent = weights * true, weights * (1 - true)
        return StateScore(
            float(present.sum()),
            dict(zip(predictions.states, (present @ is_chosen).tolist(), strict=True)),
            _bands(own, true, weights),
            [Threshold(at, float(present @ (own < at)), float(absent @ (own >= at))) for at in THRESHOLDS],
        )

    bands = _bands(confidence, right.astype(float), weights)
    return Score(
        cases=float(weights.sum()),
        impossible=float(weights[~possible].sum()),
        accuracy=mean(right.astype(float)),
        brier=mean(((chances - is_true) ** 2).sum(1)),
        log_loss=mean(-np.log(np.maximum(chances[is_true], LEAST_PROBABILITY))),
        calibration_error=sum(b.cases * abs(b.predicted - b.observed) for b in bands) / float(weights.sum()),
        overconfidence=mean(confidence - right),
        calibration=bands,
        states={
            s: of_state(chances[:, n], is_true[:, n].astype(float)) for n, s in enumerate(predictions.states)
        },
    )


def _bands(chances: Floats, outcomes: Floats, weights: Floats) -> list[Band]:
    bands = np.minimum((chances * BANDS).astype(int), BANDS - 1)
    sums = (np.bincount(bands, weights * each).tolist() for each in (1, chances, outcomes))
    return [Band(cases, said / cases, seen / cases) for cases, said, seen in zip(*sums, strict=True) if cases]
