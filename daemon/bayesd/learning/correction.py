"""Correcting the overconfidence that comes of counting correlated sensors as independent.

The tables of the fault's children are first tempered, which weakens all their evidence alike. They are then
moved to make the true faults likelier, against a pull back to the tempered ones; that shares the weight out
among sensors that say the same. Held-out cases choose how far both go. The result is an ordinary network with
the same prior, so inference on it is exact and costs the same.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesd.learning.arrays import normalised
from bayesd.learning.descent import minimise
from bayesd_engine import Discrimination, Floats, Labelled, Network

POWERS = (1.0, 0.8, 0.6, 0.45, 0.33, 0.25, 0.18, 0.12, 0.08, 0.05)
PULLS = (20.0, 5.0, 1.25, 0.3, 0.08, 0.02)
USUAL_PULL = 1.25
HEADROOM = 0.65  # moving the tables makes them surer again, so they start weaker
MARGIN = 0.02  # held-out losses are noisy: a rival must win by this share


class Correction(NamedTuple):
    power: float = 1.0  # to which the evidence is raised
    pull: float = math.inf  # a log-probability that moves by d costs pull * d² / 2


class Corrector:
    """For one network, and the cases that its tables were counted from."""

    def __init__(self, network: Network, fault: str, sample: Labelled) -> None:
        self.network, self.fault, self._sample = network, fault, sample
        self.discrimination = Discrimination(network, fault, sample.likelihoods)
        self._children = self.discrimination.children

    def corrected(self, correction: Correction) -> Network:
        tables = self.tables(correction)
        changed = {node.name: replace(node, distribution=tables[node.name]) for node in self._children}
        return Network(
            {**self.network.nodes, **changed}.values(), self.network.description, step=self.network.step
        )

    def tables(self, correction: Correction) -> dict[str, Floats]:
        tempered = {}
        for node in self._children:
            usual = node.table.mean(node.parents.index(self.fault), keepdims=True)
            tempered[node.name] = normalised(node.table**correction.power * usual ** (1 - correction.power))
        if correction.pull == math.inf or not tempered:
            return tempered
        return self._discriminating(tempered, correction.pull)

    def _discriminating(self, start: dict[str, Floats], pull: float) -> dict[str, Floats]:
        ends = np.cumsum([table.size for table in start.values()])

        def moved(shifts: Floats) -> dict[str, Floats]:
            factors = np.split(np.exp(shifts.clip(-30, 30)), ends[:-1])
            return {
                n: normalised(t * f.reshape(t.shape))
                for (n, t), f in zip(start.items(), factors, strict=True)
            }

        def objective(shifts: Floats) -> tuple[float, Floats]:
            tables = moved(shifts)
            loss, slopes = self.discrimination.loss_and_slopes(tables, self._sample)
            by_shift = [slopes[n] - t * slopes[n].sum(-1, keepdims=True) for n, t in tables.items()]
            return loss + pull * float(shifts @ shifts) / 2, np.concatenate(by_shift, None) + pull * shifts

        return moved(minimise(objective, np.zeros(ends[-1])))


class Trials:
    """Corrections tried on cases that the tables were not counted from."""

    def __init__(self, splits: Sequence[tuple[Corrector, Labelled]]) -> None:
        self._splits = splits
        self._losses: dict[Correction, float] = {}
        self._tempered = min(map(Correction, POWERS), key=self.loss)
        self._moved = [Correction(round(HEADROOM * self._tempered.power, 3), pull) for pull in PULLS]

    def loss(self, correction: Correction) -> float:
        if correction not in self._losses:
            self._losses[correction] = sum(
                each.discrimination.loss(each.tables(correction), held) for each, held in self._splits
            )
        return self._losses[correction]

    def promise(self) -> float:
        """A quick estimate of the loss with the best correction."""
        return min(self.loss(self._tempered), self.loss(self._moved[PULLS.index(USUAL_PULL)]))

    def best(self) -> Correction:
        """Walks from the usual pull for as long as the loss falls."""
        moved, at = self._moved, PULLS.index(USUAL_PULL)
        for step in (-1, 1):
            while 0 <= at + step < len(moved) and self._beats(moved[at + step], moved[at]):
                at += step
        return moved[at] if self._beats(moved[at], self._tempered) else self._tempered

    def _beats(self, rival: Correction, holder: Correction) -> bool:
        return self.loss(rival) < (1 - MARGIN) * self.loss(holder)
