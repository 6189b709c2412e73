"""The quantities that could become evidence: columns, ratios between them, and shares of their sum."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from bayesd.learning.arrays import Indexes
from bayesd.learning.measurements import Column, Measurements
from bayesd.learning.records import unused_name
from bayesd.learning.structure import Coded, saving
from bayesd_engine import Floats

FEWEST_VALUES = 8  # a column with no more than this is a count or a code, and is not divided
MOST_DIVIDED, MOST_IN_A_SUM, MOST_DERIVED = 24, 10, 30
LOW_QUANTILE = 0.02


@dataclass(frozen=True)
class Term:
    """A column on a log scale. Lower values count as `floor`, so that a zero has a logarithm."""

    column: str
    floor: float

    def __str__(self) -> str:
        return f"max({self.column}, {self.floor!r})"


@dataclass(frozen=True)
class Feature:
    """A column as it is; or else the logarithm of `above`, over the sum of `below` if there is any."""

    name: str
    label: str
    categories: tuple[str, ...] = ()
    above: Term | None = None
    below: tuple[Term, ...] = ()

    @property
    def columns(self) -> list[str]:
        return [term.column for term in (self.above, *self.below)] if self.above else [self.name]

    @property
    def expr(self) -> str:
        """What the daemon computes, where `above` is set. `values` is the same over many rows."""
        below = " + ".join(map(str, self.below))
        divisor = f" / ({below})" if len(self.below) > 1 else f" / {below}" if below else ""
        return f"log10({self.above}{divisor})"

    def values(self, data: Measurements) -> Floats:
        columns = {column.name: column.values for column in data.columns}
        if not self.above:
            return columns[self.name]
        above, *below = (np.maximum(columns[t.column], t.floor) for t in (self.above, *self.below))
        logs: Floats = np.log10(above / sum(below) if below else above)
        return logs

    def plain(self, value: float) -> float:
        """A value as a person would give it: not its logarithm, and a share in place of its odds."""
        ratio = 10**value if self.above else value
        return ratio / (1 + ratio) if len(self.below) > 1 else ratio


def plain_features(data: Measurements) -> list[Feature]:
    return [
        Feature(column.name, column.heading, column.categories, _term(column) if _is_skewed(column) else None)
        for column in data.columns
    ]


def derived_features(data: Measurements, allowed: Collection[str]) -> list[Feature]:
    """Of the `allowed` columns. Where there are many, those that tell most beyond their own columns."""
    worth = _appraiser(data)
    columns = [column for column in data.columns if column.name in allowed and _is_amount(column)]
    alone = {column.name: worth(column.values) for column in columns}
    telling = sorted(alone, key=alone.__getitem__)[-MOST_DIVIDED:]
    features = list(_quotients([column for column in columns if column.name in telling]))
    if len(features) > MOST_DERIVED:
        features.sort(key=lambda f: max(alone[name] for name in f.columns[:2]) - worth(f.values(data)))
    taken, named = {column.name for column in (data.fault, *data.columns)}, []
    for feature in features[:MOST_DERIVED]:
        named.append(replace(feature, name=unused_name(feature.name, taken)))
        taken.add(named[-1].name)
    return named


def _quotients(columns: Sequence[Column]) -> Iterator[Feature]:
    terms = {column.name: _term(column) for column in columns}
    for a, b in combinations(columns, 2):
        yield Feature(f"{a.name}_per_{b.name}", f"{a.name} / {b.name}", (), terms[a.name], (terms[b.name],))
    if 2 < len(columns) <= MOST_IN_A_SUM:
        for name, term in terms.items():
            others = tuple(other for other in terms.values() if other is not term)
            yield Feature(f"{name}_share", f"Share of {name}", (), term, others)


def _appraiser(data: Measurements) -> Callable[[Floats], float]:
    fault = Coded(data.truths, len(data.fault.categories))

    def worth(values: Floats) -> float:
        if not len(known := _known(values)):
            return -np.inf
        codes: Indexes = np.searchsorted(np.quantile(known, np.arange(1, 8) / 8), values)
        return saving(Coded(np.where(np.isnan(values), -1, codes), 8), [fault], coarsen=True)

    return worth


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _is_amount(column: Column) -> bool:
    values = np.unique(_known(column.values))
    return not column.categories and len(values) > FEWEST_VALUES and values[0] >= 0


def _is_skewed(column: Column) -> bool:
    """Whether it is an amount whose middle lies more evenly between its ends on a log scale."""
    if not _is_amount(column):
        return False
    low, middle, high = np.quantile(column.values[column.values > 0], [0.1, 0.5, 0.9])
    return bool(high > 4 * low and middle < (low + high + 2 * np.sqrt(low * high)) / 4)


def _term(column: Column) -> Term:
    """Half of a low amount stands for none. The very lowest may itself be a stand-in, such as 0.0001."""
    low = np.quantile(np.unique(column.values[column.values > 0]), LOW_QUANTILE)
    return Term(column.name, float(f"{low / 2:.2g}"))
