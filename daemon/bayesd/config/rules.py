"""The keys of an evidence section that turn a value into a finding."""

import math
from collections.abc import Callable

from bayesd.config.section import Section, ascending, finite, positive, positive_duration
from bayesd.config.specs import Bins, Distributions, Noise, Picks
from bayesd.config.states import picks_for, state_parser
from bayesd.notation.values import fold, plain_meaning
from bayesd_engine import Node


def _mean_and_deviation(value: object) -> tuple[float, ...]:
    if not isinstance(value, list) or len(value) != 2:
        raise ValueError("expected a mean and a standard deviation, such as [230, 4]")
    return finite(value[0]), positive(value[1])


FAMILIES: dict[str, Callable[[object], tuple[float, ...]]] = {
    "normal": _mean_and_deviation,
    "poisson": lambda mean: (positive(mean),),
    "exponential": lambda mean: (positive_duration(mean) if isinstance(mean, str) else positive(mean),),
}
RULE_KEYS = ("bins", "deadband", "noise", "map", *FAMILIES)


def read_distributions(section: Section, node: Node) -> Distributions | None:
    family = next((key for key in FAMILIES if key in section), None)
    if family is None:
        return None
    section.exclude(family, "reliability", *(key for key in RULE_KEYS if key != family))
    table, parameters = section.section(family), {}
    for key in table.entries:
        try:
            parameters[state_parser(node)(key)] = table.need(key, FAMILIES[family])
        except ValueError as error:
            raise table.fault(str(error)) from None
    if absent := [state for state in node.states if state not in parameters]:
        raise table.fault(f'every state needs an entry, and "{absent[0]}" has none')
    return Distributions(family, tuple(parameters[state] for state in node.states))


def read_bins(section: Section, node: Node) -> Bins:
    section.exclude("bins", "map")
    edges = section.need("bins", ascending)
    if len(edges) != len(node.states) - 1 or not all(map(math.isfinite, edges)):
        cause = f"expected {len(node.states) - 1} finite edge(s), between the states {', '.join(node.states)}"
        raise section.fault(cause, "bins")
    return Bins(edges, section.get("deadband", positive, 0.0))


def read_noise(section: Section, edges: tuple[float, ...], valid: tuple[float, float]) -> Noise:
    """An end bin stops at `valid`, or else is as wide as its neighbour."""
    section.exclude("noise", "deadband", "reliability")
    if not edges or not (valid[0] < edges[0] and edges[-1] < valid[1]):
        raise section.fault("with noise, the edges must lie inside the sensor's valid range", "bins")
    bounds = [valid[0], *edges, valid[1]]
    low = bounds[0] if math.isfinite(bounds[0]) else bounds[1] - (bounds[2] - bounds[1])
    high = bounds[-1] if math.isfinite(bounds[-1]) else bounds[-2] + (bounds[-2] - bounds[-3])
    return Noise((low, *edges, high), *section.need("noise", _deviation_and_share))


def _deviation_and_share(value: object) -> tuple[float, float]:
    if not isinstance(value, str):
        return positive(value), 0.0
    try:
        if value.strip().endswith("%"):
            return 0.0, positive(float(value.strip()[:-1])) / 100
    except ValueError:
        pass
    raise ValueError(
        f'expected a standard deviation such as 4.0, or a share of the value such as "2%", not "{value}"'
    )


def read_picks(section: Section, node: Node, of_truth: bool) -> Picks:
    mapping = section.section("map")
    mapped = [(reading, mapping.need(reading, state_parser(node))) for reading in mapping.entries]
    overridden = {plain_meaning(fold(reading)) for reading, _ in mapped}
    named = [(state, state) for state in node.states if plain_meaning(fold(state)) not in overridden]
    picks = picks_for([*mapped, *named])
    if of_truth and not (True in picks and False in picks):
        example = f'map = {{ false = "{node.states[0]}", true = "{node.states[-1]}" }}'
        raise section.fault(f"the value is true or false, so say which states those are, as in {example}")
    return Picks(picks, frozenset(overridden))
