"""From raw measurements to bins, links and corrected tables. Every choice is made on these cases alone."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesd.learning.arrays import einsum, normalised
from bayesd.learning.binning import Binned, even_bins, supervised_bins
from bayesd.learning.correction import MARGIN, Correction, Corrector, Trials
from bayesd.learning.features import derived_features, plain_features
from bayesd.learning.folds import inner_folds
from bayesd.learning.measurements import Measurements
from bayesd.learning.structure import Coded, Constraints, Parents, choose_links, with_bearing
from bayesd_engine import Floats, Labelled, Network, Node, OverBudget

COARSE, FINE, FINEST, CASES_FOR_FINEST = 4, 12, 20, 3000
PRIOR_CASES = 2.0  # for each row of a table


@dataclass(frozen=True)
class Wishes:
    divisible: Collection[str]  # the columns that ratios may be made of
    constraints: Constraints
    memory_budget: int


class Recipe(NamedTuple):
    bins: int | None  # None for supervised ones
    ratios: bool
    links: bool = True  # between measurements, beyond the required ones


@dataclass(frozen=True)
class Design:
    fault: str
    evidence: Sequence[Binned]
    counted: Network
    corrected: Network
    recipe: Recipe
    correction: Correction


class Unlearnable(ValueError):
    """The cases cannot give the site that was asked for."""


def design(data: Measurements, wishes: Wishes, report: Callable[[float], None]) -> Design:
    """Tries each recipe on inner folds, the usual ones first. `report` is told the share that is done."""
    fine = FINE if len(data.truths) < CASES_FOR_FINEST else FINEST
    with_ratios = (False, True) if derived_features(data, wishes.divisible) else (False,)
    recipes = [Recipe(bins, ratios) for ratios in with_ratios for bins in (fine, None, COARSE)]
    tried = _tried(data, wishes, recipes, report)
    chosen, best = next(tried)
    for recipe, trials in tried:
        if trials.promise() < (1 - MARGIN) * best.promise():
            chosen, best = recipe, trials
    draft, correction = _Draft(data, wishes, chosen), best.best()
    corrected = draft.corrector.corrected(correction)
    return Design(data.fault.name, draft.evidence, draft.network, corrected, chosen, correction)


def _tried(
    data: Measurements, wishes: Wishes, recipes: Sequence[Recipe], report: Callable[[float], None]
) -> Iterator[tuple[Recipe, Trials]]:
    """Links that describe the sensors well can still blur the fault, so a recipe is also tried without."""
    folds = [(data.take(learnt), data.take(held)) for learnt, held in inner_folds(data.truths)]
    for done, linked in enumerate(recipes):
        report(done / (len(recipes) + 1))
        for recipe in (linked, linked._replace(links=False)):
            drafts = [(_Draft(learnt, wishes, recipe), held) for learnt, held in folds]
            yield recipe, Trials([(draft.corrector, draft.sample(held)) for draft, held in drafts])
            if all(
                {*node.parents} <= {data.fault.name} for d, _ in drafts for node in d.network.nodes.values()
            ):
                break


class _Draft:
    """One recipe's bins and links, with tables as they are counted."""

    def __init__(self, data: Measurements, wishes: Wishes, recipe: Recipe) -> None:
        self._data, self._fault = data, data.fault.name
        fault = Coded(data.truths, len(data.fault.categories))
        features = [
            *plain_features(data),
            *(derived_features(data, wishes.divisible) if recipe.ratios else ()),
        ]
        self._binned, coded = dict[str, Binned](), {self._fault: fault}
        wanted = {name for link in wishes.constraints.required for name in link}
        for feature in features:
            values = feature.values(data)
            binned = (
                even_bins(feature, values, recipe.bins)
                if recipe.bins
                else supervised_bins(feature, values, fault)
            )
            if binned.size > 1:
                self._binned[feature.name], coded[feature.name] = binned, binned.coded(values)
            elif feature.name in wanted:
                raise Unlearnable(f'"{feature.label}" varies in too few rows for a link to be required')
        most_linked = len(coded) if recipe.links else 0
        while True:
            links = choose_links(coded, self._fault, wishes.constraints, most_linked)
            parents = with_bearing(links, self._fault, wanted, [column.name for column in data.columns])
            self.evidence = [binned for name, binned in self._binned.items() if name in parents]
            sample = self.sample(data)
            try:
                self.network = self._counted(parents, sample, wishes.memory_budget)
                self.corrector = Corrector(self.network, self._fault, sample)
                return
            except OverBudget:
                if not most_linked:
                    raise
                most_linked //= 2

    def sample(self, data: Measurements) -> Labelled:
        likelihoods = {b.feature.name: b.likelihoods(b.feature.values(data)) for b in self.evidence}
        return Labelled(likelihoods, data.truths, np.ones(len(data.truths)))

    def _counted(self, parents: Parents, sample: Labelled, budget: int) -> Network:
        states = {self._fault: self._data.fault.categories} | {
            b.feature.name: b.states for b in self.evidence
        }
        labels = {self._fault: self._data.fault.heading} | {
            b.feature.name: b.feature.label for b in self.evidence
        }
        shares = {self._fault: np.eye(len(states[self._fault]))[sample.truths]}
        for binned in self.evidence:
            known = ~np.isnan(binned.feature.values(self._data))
            shares[binned.feature.name] = sample.likelihoods[binned.feature.name] * known[:, None]
        nodes = []
        for name, own in parents.items():
            needed = 8 * len(states[name]) * int(np.prod([len(states[each]) for each in own], dtype=float))
            if needed > budget:
                raise OverBudget(needed, budget)
            table, counts = _table(name, own, self._fault, shares)
            label = labels[name] if labels[name] != name else ""
            nodes.append(Node(name, states[name], own, table, label, counts=counts))
        network = Network(nodes)
        network.compile(sample.likelihoods, [self._fault], memory_budget=budget, updates=1)
        return network


def _table(
    name: str, parents: Sequence[str], fault: str, shares: Mapping[str, Floats]
) -> tuple[Floats, Floats]:
    """The table, and the cases behind each row. A thin row leans on the table that has one parent fewer.

    `shares` has each case's share in each state of a node, and zeros where it is unknown.
    """
    operands = [each for n, other in enumerate((*parents, name), 1) for each in (shares[other], [0, n])]
    counts = einsum(*operands, list(range(1, len(parents) + 2)))
    if parents:
        dropped = next((other for other in parents if other == fault), parents[-1])
        simpler, _ = _table(name, [other for other in parents if other != dropped], fault, shares)
        counts = counts + PRIOR_CASES * np.expand_dims(simpler, parents.index(dropped))
    else:
        counts = counts + PRIOR_CASES / len(counts)
    return normalised(counts), counts.sum(-1).ravel().round(3)
