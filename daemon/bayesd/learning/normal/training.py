"""Fitting the network to healthy history by variational inference.

Each weight has a Gaussian of its own, and the prior is the standard normal. A unit's input is then Gaussian
too, so that is what is drawn, anew for each row: the local form of the reparameterisation trick.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesd.normal.forward import LEAST_VARIANCE, LOG_NOISE, MEAN, MOST_LOG_NOISE, OUTPUTS
from bayesd.normal.weights import FORMAT, Column, Layer, Weights
from bayesd_engine import Floats

HIDDEN_UNITS, LANDMARKS = 32, 128
FEWEST_STEPS, MOST_STEPS, STEPS_PER_ROW = 6000, 40_000, 2
BATCH, RATE = 128, 0.02
FIRST_LOG_DEVIATION = -5.0  # weights that start out vague are pruned before they have found a use
MOMENTUM, MEMORY = 0.9, 0.99  # Adam's


class Posterior(NamedTuple):
    """Of one layer: a row per input and a last for the bias, and a column per unit."""

    means: Floats
    log_deviations: Floats


def layers_in(parameters: Floats, inputs: int, units: int) -> tuple[Posterior, Posterior]:
    """Views of the hidden and output layers. `parameters` has a row of means, and one of log deviations."""
    split = (inputs + 1) * units
    return (
        Posterior(*(row[:split].reshape(inputs + 1, units) for row in parameters)),
        Posterior(*(row[split:].reshape(units + 1, OUTPUTS) for row in parameters)),
    )


class _Draw:
    """A layer's outputs for a batch, as a differentiable function of standard normal `draws`."""

    def __init__(self, layer: Posterior, inputs: Floats, draws: Floats) -> None:
        self._means, self._variances = layer.means, np.exp(2 * layer.log_deviations)
        self._inputs = np.concatenate((inputs, np.ones((len(inputs), 1))), axis=1)
        self._squares = self._inputs**2
        deviations = np.sqrt(self._squares @ self._variances)
        self._leverage = draws / deviations
        self.outputs = self._inputs @ self._means + deviations * draws

    def back(self, slopes: Floats, gradient: Posterior) -> Floats:
        """From the loss's slopes at the outputs, add to `gradient` and return those at the inputs."""
        through_spread = slopes * self._leverage
        gradient.means[:] += self._inputs.T @ slopes
        gradient.log_deviations[:] += self._variances * (self._squares.T @ through_spread)
        below: Floats = slopes @ self._means.T + self._inputs * (through_spread @ self._variances.T)
        return below[:, :-1]


def objective(
    parameters: Floats, given: Floats, readings: Floats, draws: Floats, rows: float
) -> tuple[float, Floats]:
    """The negative evidence lower bound per row, less a constant, and its gradient.

    It is estimated from a batch out of `rows`. `draws` has a column per hidden unit, then one per output.
    """
    shape = given.shape[1], draws.shape[1] - OUTPUTS
    hidden_layer, output_layer = layers_in(parameters, *shape)
    hidden = _Draw(hidden_layer, given, draws[:, :-OUTPUTS])
    output = _Draw(output_layer, np.maximum(hidden.outputs, 0), draws[:, -OUTPUTS:])
    errors, log_noise = output.outputs[:, MEAN] - readings, output.outputs[:, LOG_NOISE]
    noise = np.exp(np.minimum(log_noise, MOST_LOG_NOISE))
    variances = noise + LEAST_VARIANCE
    misfit = (np.log(variances) + errors**2 / variances).mean() / 2

    means, log_deviations = parameters
    weight_variances = np.exp(2 * log_deviations)
    divergence = ((weight_variances + means**2 - 1) / 2 - log_deviations).sum()

    gradient = np.stack((means, weight_variances - 1)) / rows
    hidden_gradient, output_gradient = layers_in(gradient, *shape)
    slopes = np.empty_like(output.outputs)
    slopes[:, MEAN] = errors / variances
    slopes[:, LOG_NOISE] = (1 - errors**2 / variances) * noise / variances / 2 * (log_noise < MOST_LOG_NOISE)
    hidden.back(output.back(slopes / len(readings), output_gradient) * (hidden.outputs > 0), hidden_gradient)
    return float(misfit + divergence / rows), gradient


def train(names: Sequence[str], table: Floats, seed: int = 0, steps: int | None = None) -> Weights:
    """The first column is predicted from the others. Each must be finite, and vary."""
    centres, scales = table.mean(0), table.std(0)
    standard = (table - centres) / scales
    readings, given = standard[:, 0], standard[:, 1:]
    steps = steps or min(max(STEPS_PER_ROW * len(table), FEWEST_STEPS), MOST_STEPS)
    parameters = _descend(given, readings, np.random.default_rng(seed), steps)
    hidden, output = (
        Layer(_plain(layer.means), _plain(np.exp(layer.log_deviations)))
        for layer in layers_in(parameters, given.shape[1], HIDDEN_UNITS)
    )
    reading, *conditions = map(Column, names, centres.tolist(), scales.tolist(), strict=True)
    landmarks, reach = _cover(given)
    return Weights(FORMAT, len(table), reading, conditions, hidden, output, _plain(landmarks), reach)


def _descend(given: Floats, readings: Floats, random: np.random.Generator, steps: int) -> Floats:
    rows, inputs = given.shape
    size = (inputs + 1) * HIDDEN_UNITS + (HIDDEN_UNITS + 1) * OUTPUTS
    parameters = np.stack((random.standard_normal(size), np.full(size, FIRST_LOG_DEVIATION)))
    hidden, output = layers_in(parameters, inputs, HIDDEN_UNITS)
    hidden.means[:-1] /= math.sqrt(inputs)
    # Each unit's kink starts at a row of the history, where it can be of use.
    hidden.means[-1] = -(given[random.integers(rows, size=HIDDEN_UNITS)].T * hidden.means[:-1]).sum(0)
    output.means[:] /= HIDDEN_UNITS
    drift, power = np.zeros_like(parameters), np.zeros_like(parameters)
    for step in range(1, steps + 1):
        batch, draws = (
            random.integers(rows, size=BATCH),
            random.standard_normal((BATCH, HIDDEN_UNITS + OUTPUTS)),
        )
        pull = min(2 * step / steps, 1.0) ** 2  # the prior comes in slowly, lest it prune units too soon
        _, gradient = objective(parameters, given[batch], readings[batch], draws, rows / pull)
        drift += (1 - MOMENTUM) * (gradient - drift)
        power += (1 - MEMORY) * (gradient**2 - power)
        rate = RATE * (1 + math.cos(math.pi * step / steps)) / 2
        parameters -= rate * drift / (1 - MOMENTUM**step) / (np.sqrt(power / (1 - MEMORY**step)) + 1e-8)
    return parameters


def _cover(given: Floats) -> tuple[Floats, float]:
    """Rows that are far apart, and the distance within which every row has one of them."""
    chosen, distances = list[Floats](), np.full(len(given), np.inf)
    while len(chosen) < LANDMARKS and distances.max() > 0:
        chosen.append(given[distances.argmax()])
        distances = np.minimum(distances, np.linalg.norm(given - chosen[-1], axis=1))
    return np.array(chosen), float(distances.max())


def _plain(matrix: Floats) -> list[list[float]]:
    return [[float(f"{value:.6g}") for value in row] for row in matrix]
