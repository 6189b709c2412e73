"""From a feature's values to a node's states."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from bayesd.learning.arrays import Indexes, normalised
from bayesd.learning.features import Feature
from bayesd.learning.structure import Coded
from bayesd_engine import Floats

NOISE = 0.6  # of a typical bin's width
DEEPEST_CUT = 4

_DEVIATIONS = np.linspace(-8, 8, 1601)
_NORMAL_MASS = np.array([math.erfc(-z / math.sqrt(2)) / 2 for z in _DEVIATIONS])


@dataclass(frozen=True)
class Binned:
    """`edges` and `noise` mean what an evidence section's `bins` and `noise` do."""

    feature: Feature
    edges: tuple[float, ...] = ()
    noise: float = 0.0

    @property
    def size(self) -> int:
        return len(self.feature.categories) or len(self.edges) + 1

    @cached_property
    def states(self) -> tuple[str, ...]:
        return self.feature.categories or _ranges([self.feature.plain(edge) for edge in self.edges])

    def coded(self, values: Floats) -> Coded:
        codes = values if self.feature.categories else np.searchsorted(self.edges, values, side="right")
        return Coded(np.where(np.isnan(values), -1, codes).astype(np.intp), self.size)

    def likelihoods(self, values: Floats) -> Floats:
        """A row per value, which sums to one. An unknown value makes all states alike."""
        if self.noise:
            edges = self.edges
            bounds = np.array([2 * edges[0] - edges[1], *edges, 2 * edges[-1] - edges[-2]])
            near = np.clip(values, bounds[0] - 3 * self.noise, bounds[-1] + 3 * self.noise)
            below = np.interp((bounds - near[:, None]) / self.noise, _DEVIATIONS, _NORMAL_MASS)
            rows = np.diff(below) / np.diff(bounds)
        else:
            rows = np.eye(self.size)[self.coded(values).codes]
        return normalised(np.where(np.isnan(values)[:, None], 1.0, rows))


def even_bins(feature: Feature, values: Floats, count: int) -> Binned:
    """About as many cases in each, with soft edges. Up to `count` distinct values get a hard bin each."""
    distinct, cases = np.unique(values[~np.isnan(values)], return_counts=True)
    if feature.categories or len(distinct) < 2:
        return Binned(feature)
    if len(distinct) <= count:
        return Binned(feature, _edges(distinct, range(1, len(distinct))))
    below = np.cumsum(cases)[:-1] / cases.sum()
    edges = _edges(distinct, [1 + int(np.abs(below - n / count).argmin()) for n in range(1, count)])
    noise = float(f"{NOISE * np.median(np.diff(edges)):.2g}") if len(edges) > 1 else 0.0
    return Binned(feature, edges, noise)


def supervised_bins(feature: Feature, values: Floats, fault: Coded) -> Binned:
    """Hard edges where the fault changes, for as long as each shortens its description (Fayyad and Irani)."""
    if feature.categories:
        return Binned(feature)
    known = ~np.isnan(values)
    distinct, ranks = np.unique(values[known], return_inverse=True)
    counts = np.zeros((len(distinct), fault.size))
    np.add.at(counts, (ranks, fault.codes[known]), 1)
    cuts = _cuts(counts, DEEPEST_CUT)
    return Binned(feature, _edges(distinct, cuts)) if cuts else even_bins(feature, values, 2)


def _cuts(counts: Floats, depth: int) -> list[int]:
    """`counts` has a row per distinct value and a column per fault. A cut is the first row above it."""
    if len(counts) < 2 or not depth:
        return []
    whole, lower = counts.sum(0), counts.cumsum(0)[:-1]
    lengths = _nats(lower) + _nats(whole - lower)
    best = int(lengths.argmin())
    parts = np.array([whole, lower[best], whole - lower[best]])
    faults: Indexes = (parts > 0).sum(1)
    tables = faults * _nats(parts) / parts.sum(1)
    cost = math.log(whole.sum() - 1) + math.log(3 ** int(faults[0]) - 2) - tables[0] + tables[1:].sum()
    if _nats(whole) - lengths[best] <= cost:
        return []
    cut = best + 1
    return [*_cuts(counts[:cut], depth - 1), cut, *(cut + n for n in _cuts(counts[cut:], depth - 1))]


def _nats(counts: Floats) -> Floats:
    nats: Floats = -(counts * np.log(np.maximum(normalised(counts), 1e-300))).sum(-1)
    return nats


def _edges(distinct: Floats, cuts: Sequence[int]) -> tuple[float, ...]:
    return tuple(_round_between(distinct[cut - 1], distinct[cut]) for cut in sorted(set(cuts)))


def _round_between(low: float, high: float) -> float:
    """The shortest number near the middle."""
    middle = (low + high) / 2
    spellings = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next((n for n in spellings if low < n and abs(n - middle) <= (high - low) / 4), float(high))


def _ranges(edges: Sequence[float]) -> tuple[str, ...]:
    for digits in range(3, 18):
        ends = [f"{float(f'{edge:.{digits}g}'):.15g}" for edge in edges]
        if len(set(ends)) == len(ends):
            return f"under {ends[0]}", *(f"{a} to {b}" for a, b in pairwise(ends)), f"from {ends[-1]}"
    return tuple(f"bin {n + 1}" for n in range(len(edges) + 1))
