"""Trying a model that exists on a table of cases: as it is, or fitted to the other folds."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from bayesd.learning.arrays import Indexes
from bayesd.learning.cases import UNKNOWN, Cases
from bayesd.learning.correction import Corrector, Trials
from bayesd.learning.findings import as_likelihoods
from bayesd.learning.folds import inner_folds, stratified_folds
from bayesd.learning.scores import Predictions, posterior
from bayesd_engine import Floats, Labelled, Network, fit


@dataclass(frozen=True)
class ModelTrial:
    network: Network
    cases: Cases
    fault: str
    withheld: Collection[str]  # nodes that are learnt from, but unknown when the fault is to be told
    prior_weight: float | None = None
    say: Callable[[str], None] = lambda progress: None

    @property
    def truths(self) -> Indexes:
        return self.cases.columns.get(self.fault, np.full(len(self.cases.lines), UNKNOWN)).astype(np.intp)

    @property
    def _all(self) -> Indexes:
        return np.arange(len(self.cases.lines))

    def as_it_is(self) -> Predictions:
        return self._predictions(self._posterior(self.network, self._all), None)

    def cross_validate(self, folds: int, seed: int, correct: bool) -> Predictions:
        plain, corrected = np.empty((2, len(self.truths), len(self.network.nodes[self.fault].states)))
        for number, (learnt, held) in enumerate(stratified_folds(self.truths, folds, seed), 1):
            self.say(f"fold {number} of {folds}")
            plain[held] = self._posterior(fitted := self._fitted(learnt), held)
            if correct:
                corrected[held] = self._posterior(self.corrected(fitted, learnt), held)
        return self._predictions(corrected, plain) if correct else self._predictions(plain, None)

    def corrected(self, fitted: Network, rows: Indexes | None = None) -> Network:
        """`fitted` is the network as learnt from these rows; by default, all."""
        rows = self._all if rows is None else rows
        splits = [
            (self._corrector(self._fitted(rows[learnt]), rows[learnt]), self._sample(rows[held]))
            for learnt, held in inner_folds(self.truths[rows])
        ]
        return self._corrector(fitted, rows).corrected(Trials(splits).best())

    def _fitted(self, rows: Indexes) -> Network:
        columns = {name: column[rows] for name, column in self.cases.columns.items()}
        return fit(self.network, columns, self.cases.weights[rows], self.prior_weight).network

    def _corrector(self, fitted: Network, rows: Indexes) -> Corrector:
        return Corrector(fitted, self.fault, self._sample(rows))

    def _sample(self, rows: Indexes) -> Labelled:
        known = rows[self.truths[rows] != UNKNOWN]
        return Labelled(self._findings(known), self.truths[known], self.cases.weights[known])

    def _findings(self, rows: Indexes) -> dict[str, Floats]:
        return {
            name: as_likelihoods(column[rows].astype(np.intp), len(self.network.nodes[name].states))
            for name, column in self.cases.columns.items()
            if name != self.fault and name not in self.withheld
        }

    def _posterior(self, network: Network, rows: Indexes) -> Floats:
        return posterior(network, self.fault, self._findings(rows), len(rows))

    def _predictions(self, probabilities: Floats, uncorrected: Floats | None) -> Predictions:
        states, lines = self.network.nodes[self.fault].states, self.cases.lines.astype(np.intp)
        return Predictions(
            self.fault, states, lines, self.truths, self.cases.weights, probabilities, uncorrected
        )
