"""Fitting a network's tables to cases."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayesd_engine.errors import QueryError
from bayesd_engine.kernels.evidence import NO_FINDING
from bayesd_engine.learning.doubts import uncertain_tables
from bayesd_engine.learning.em import maximise
from bayesd_engine.learning.mcmc import CHAINS, FIRST_SWEEPS, KEPT, Chains, equivalent_counts, run_chains
from bayesd_engine.learning.runner import States
from bayesd_engine.learning.sample import Sample
from bayesd_engine.learning.tables import Tables
from bayesd_engine.model.graph import Graph
from bayesd_engine.model.node import Floats, Node, NoisyMax
from bayesd_engine.model.spreading import gathered, spread
from bayesd_engine.network import MAX_DRAWN_ENTRIES, MEMORY_BUDGET, Network

PRIOR_WEIGHT = 10.0
MOST_ROWS_EXPANDED = 64  # a larger noisy-MAX keeps its form, as no history would fill its table
# Reckoned seconds: for all chains, for a node in one sweep, and for a blank.
MCMC_S, NODE_S, BLANK_S, BLANK_S_PER_BYTE = 40.0, 7e-5, 1e-6, 5e-11
MOST_SWEEPS = 12_800


class Fit(NamedTuple):
    network: Network
    objectives: list[float]  # at each round of EM; empty if the cases needed none
    converged: bool
    chains: Chains | None
    impossible: list[int]  # cases with blanks that the model rules out: the first of each kind


def fit(
    network: Network,
    cases: Mapping[str, ArrayLike],
    weights: ArrayLike | None = None,
    prior_weight: float | None = None,
    *,
    sweeps: int | None = 0,
    report: Callable[[str], None] = lambda progress: None,
    memory_budget: int = MEMORY_BUDGET,
) -> Fit:
    """The posterior mean, where each row counts beforehand as `prior_weight` cases, or as its saved counts.

    `cases` has, for each node, a state's index or -1 per case. Where blanks matter, each MCMC chain
    gets up to `sweeps`; with None, as many as about half a minute affords.
    """
    columns, weighted = _checked(network, cases, weights, prior_weight)
    given, network = network, network.first_step()  # cases have no order, so transitions stay as they are
    bearing = network.ancestry(name for name, column in columns.items() if (column != NO_FINDING).any())
    nodes = [_expanded(node) if name in bearing else node for name, node in network.nodes.items()]
    parts = [part for n in nodes if n.name in bearing for part in ([n] if _is_gate(n) else spread(n))]
    tables = Tables(part for part in parts if not isinstance(part.distribution, NoisyMax))
    if not tables.nodes:
        raise QueryError("the cases have no state for any node with a table to learn")
    counts = tables.counts(PRIOR_WEIGHT)
    prior = tables.values * (tables.by_entry(counts) if prior_weight is None else prior_weight)
    sample = Sample(Graph(parts), tables, columns, weighted, memory_budget)
    posterior, objectives, converged, impossible, chains = prior + sample.known, list[float](), True, [], None
    if not sample.is_complete:
        start = _start(
            tables, sample, prior, {name for name, c in columns.items() if (c != NO_FINDING).any()}
        )
        impossible = sample.drop_impossible(start)
        posterior, objectives, converged = maximise(tables, sample, prior, start, report)
    values, counts = tables.normalised(posterior), tables.row_sums(posterior)
    if not sample.is_complete and (sweeps := _affordable(sample, len(parts)) if sweeps is None else sweeps):
        chains = run_chains(tables, sample, prior, values, sweeps, report)
        counts = equivalent_counts(tables, chains.draws, counts)
    changed = {node.name: node for node in tables.as_nodes(values, counts)}
    fitted = Network((gathered(node, changed) for node in nodes), network.description)
    if given.linking:
        return Fit(_over_time(fitted, given), objectives, converged, chains, impossible)
    fitted.draws = _for_every_table(fitted, tables, chains.draws) if chains else None
    return Fit(fitted, objectives, converged, chains, impossible)


def _checked(
    network: Network, cases: Mapping[str, ArrayLike], weights: ArrayLike | None, prior_weight: float | None
) -> tuple[dict[str, States], Floats]:
    if prior_weight is not None and not 0 <= prior_weight <= 1e12:
        raise QueryError(f"the prior's weight is a number of cases, 0 or more, not {prior_weight}")
    columns = {name: np.asarray(column) for name, column in cases.items()}
    count = len(next(iter(columns.values()), ()))
    for name, column in columns.items():
        most = len(network.node(name).states) - 1
        if column.shape != (count,) or column.dtype.kind != "i" or ((column < -1) | (column > most)).any():
            raise QueryError(f"{name}: expected {count} whole numbers from -1 to {most}")
    weighted = np.ones(count) if weights is None else np.asarray(weights, float)
    if weighted.shape != (count,) or not ((weighted >= 0) & (weighted <= 1e12)).all():
        raise QueryError(f"expected {count} weights from 0 to 1e12")
    return {n: np.where(weighted > 0, c, NO_FINDING).astype(np.int32) for n, c in columns.items()}, weighted


def _over_time(fitted: Network, given: Network) -> Network:
    nodes = (
        replace(fitted.nodes[name], previous=node.previous, transition=node.transition)
        for name, node in given.nodes.items()
    )
    return Network(nodes, given.description, step=given.step)


def _is_gate(node: Node) -> bool:
    return isinstance(node.distribution, NoisyMax) and node.is_logic


def _expanded(node: Node) -> Node:
    noisy = node.distribution
    small = isinstance(noisy, NoisyMax) and math.prod(map(len, noisy.effects)) <= MOST_ROWS_EXPANDED
    return replace(node, distribution=node.table, counts=None) if small and not _is_gate(node) else node


def _start(tables: Tables, sample: Sample, prior: Floats, seen: set[str]) -> Floats:
    """It allows whatever a case shows, and tells a hidden node's states apart where the model does not."""
    weights, rng = prior + tables.values + sample.partly_known, np.random.default_rng(0)
    for node, span in zip(tables.nodes, tables.spans, strict=True):
        hidden = (axis for axis, parent in enumerate(node.parents) if parent not in seen)
        if any(node.table.shape[axis] > 1 and not np.ptp(node.table, axis).any() for axis in hidden):
            weights[span] *= rng.uniform(0.5, 1.5, node.table.size)
    return tables.normalised(weights)


def _affordable(sample: Sample, nodes: int) -> int:
    sweep_s = nodes * NODE_S + sample.blanks * (BLANK_S + BLANK_S_PER_BYTE * sample.families.circuit.bytes)
    sweeps = min(int(MCMC_S / CHAINS / sweep_s), MOST_SWEEPS)
    return sweeps if sweeps >= FIRST_SWEEPS and CHAINS * KEPT * len(sample.known) <= MAX_DRAWN_ENTRIES else 0


def _for_every_table(network: Network, sampled: Tables, draws: Floats) -> Floats | None:
    """Tables that these cases said nothing of are drawn by their own counts."""
    every, spans = (
        uncertain_tables(network),
        {n.name: s for n, s in zip(sampled.nodes, sampled.spans, strict=True)},
    )
    if len(draws) * len(every.values) > MAX_DRAWN_ENTRIES:
        return None
    drawn = every.draw(every.values * every.by_entry(every.counts(0)), np.random.default_rng(0), len(draws))
    for node, span in zip(every.nodes, every.spans, strict=True):
        if node.name in spans:
            drawn[:, span] = draws[:, spans[node.name]]
    return drawn
