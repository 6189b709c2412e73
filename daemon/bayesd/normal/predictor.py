"""Asking a trained network what is normal."""

import hashlib
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesd.normal.forward import moments
from bayesd.normal.weights import Weights


class Prediction(NamedTuple):
    """In the reading's unit. The last three are standard deviations, of independent errors."""

    mean: float
    noise: float
    of_weights: float
    of_novelty: float

    @property
    def deviation(self) -> float:
        return math.hypot(self.noise, self.of_weights, self.of_novelty)

    def surprise(self, reading: float) -> float:
        return (reading - self.mean) / self.deviation


class Predictor:
    def __init__(self, weights: Weights) -> None:
        self.names = weights.names
        self._reading, self._given = weights.reading, weights.given
        hidden, output = (
            np.array([layer.means, np.square(layer.deviations)]) for layer in (weights.hidden, weights.output)
        )
        self._network = hidden, output, np.array(weights.landmarks), weights.reach
        self._digest = hashlib.sha256(weights.as_json().encode()).hexdigest()[:16]
        self.predict([column.centre for column in weights.given])  # so that no message waits for the compiler

    def __repr__(self) -> str:
        """Signatures and the site's fingerprint are made of this."""
        return f"Predictor({self._digest})"

    def predict(self, given: Sequence[float]) -> Prediction:
        standard = [
            (value - column.centre) / column.scale for value, column in zip(given, self._given, strict=True)
        ]
        mean, of_noise, of_weights, of_novelty = moments(np.array(standard), *self._network)
        scale = self._reading.scale
        return Prediction(
            self._reading.centre + scale * mean,
            scale * math.sqrt(of_noise),
            scale * math.sqrt(of_weights),
            scale * math.sqrt(of_novelty),
        )


class Surprise:
    """A formula: by how many standard deviations the first input lies above what the others predict."""

    def __init__(self, predictor: Predictor, inputs: list[str]) -> None:
        self.inputs = inputs
        self.words: dict[str, set[str]] = {}
        self._predictor = predictor

    def evaluate(self, readings: Sequence[Any]) -> float | None:
        if None in readings or str in map(type, readings):
            return None
        surprise = self._predictor.predict(readings[1:]).surprise(readings[0])
        return surprise if math.isfinite(surprise) else None
