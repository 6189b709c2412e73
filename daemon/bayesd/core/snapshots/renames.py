"""Matches the sensors, nodes and states of a snapshot to those of the current configuration."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from bayesd.core.findings.finders import Finding, Soft, state_of
from bayesd.core.snapshots.outlines import KindOutline, NodeOutline, SensorOutline
from bayesd.core.snapshots.schema import as_finding
from bayesd.notation.expressions import canonicalize_expression
from bayesd_engine import Node

type Features = dict[str, Hashable]

# Combinations of features that identify a sensor or a node, the most reliable first.
_SENSOR_CRITERIA = (
    ("definition", "name"),
    ("definition", "dependents"),
    ("definition", "tuning"),
    ("definition",),
    ("name",),
    ("dependents",),
    ("field",),
)
_NODE_CRITERIA = (
    ("name", "table"),
    ("evidence", "bins", "table"),
    ("name",),
    ("evidence", "bins"),
    ("evidence",),
    ("table", "edges"),
    ("sensor",),
    ("edges", "state_count"),
)
# Candidates that tie on these features are interchangeable, and are paired in their order.
_INTERCHANGEABLE = {("definition",), ("evidence", "bins")}


@dataclass
class Renames:
    """Each mapping is keyed by current names, and has the unchanged ones too."""

    sensors: dict[str, str]  # to the stored name
    nodes: dict[str, str]  # to the stored name
    # By node, from each stored state in its order to the current one. Format 1 has no list of states.
    states: dict[str, dict[str, str | None]] = field(default_factory=dict)
    edited_formulas: set[str] = field(default_factory=set)  # derived sensors that compute something else
    edited_relearn_on: set[str] = field(default_factory=set)  # baselines that watch another sensor

    @cached_property
    def current_nodes(self) -> dict[str, str]:
        """By stored name."""
        return {stored: current for current, stored in self.nodes.items()}

    def rename_keys[Value](self, by_node: Mapping[str, Value]) -> dict[str, Value]:
        """Key `by_node` by current node names, and omit the nodes that no longer exist."""
        names = self.current_nodes
        return {names[stored]: value for stored, value in by_node.items() if stored in names}

    def rename_axes(self, axes: Mapping[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        """Rename the nodes and states of a joint distribution, in their order. Removed ones stay distinct."""
        renamed = {}
        for stored, states in axes.items():
            name = self.current_nodes.get(stored, f"{stored} (removed)")
            renamed[name] = tuple(self.states.get(name, {}).get(state) or state for state in states)
        return renamed

    def convert_state(self, state: str, node: Node) -> str | None:
        converted = self.states[node.name].get(state) if node.name in self.states else state
        return converted if converted in node.states else None

    def convert_finding(self, value: Any, node: Node) -> Finding | None:
        """Return a stored finding in terms of the current states of `node`, or None if it has no meaning."""
        finding = as_finding(value)
        if finding is None or (state := self.convert_state(state_of(finding), node)) is None:
            return None
        if isinstance(finding, str):
            return state
        states = list(self.states[node.name].values() if node.name in self.states else node.states)
        if len(finding.likelihood) != len(states) or {*states} != {*node.states}:
            return None
        return Soft(state, tuple(finding.likelihood[states.index(each)] for each in node.states))


def find_renames(stored: KindOutline, current: KindOutline) -> Renames:
    renames = Renames({}, {})
    _match_sensors(stored.sensors, current.sensors, renames)
    _match_nodes(stored.nodes, current.nodes, renames)
    for name, stored_name in renames.nodes.items():
        renames.states[name] = _match_states(stored.nodes[stored_name], current.nodes[name])
    return renames


def _match_sensors(
    stored: dict[str, SensorOutline], current: dict[str, SensorOutline], renames: Renames
) -> None:
    """A formula is compared once its inputs are matched, so this proceeds by depth."""
    matches, depths, identity = renames.sensors, dict[str, int](), {name: name for name in current}
    for name, sensor in current.items():
        depths[name] = max((depths[each] + 1 for each in sensor.inputs), default=0)
    for depth in sorted({*depths.values()}):
        names = {stored_name: name for name, stored_name in matches.items()}
        old = {name: _describe_sensor(name, sensor, names) for name, sensor in stored.items()}
        new = {
            n: _describe_sensor(n, sensor, identity) for n, sensor in current.items() if depths[n] == depth
        }
        for criterion in _SENSOR_CRITERIA:
            _match_features(old, new, criterion, matches)
        renames.edited_formulas |= {
            name for name in new.keys() & matches if new[name]["formula"] != old[matches[name]]["formula"]
        }
    for name, stored_name in matches.items():
        if (trigger := current[name].relearn_on) and matches.get(trigger) != stored[stored_name].relearn_on:
            renames.edited_relearn_on.add(name)


def _describe_sensor(name: str, sensor: SensorOutline, current_names: Mapping[str, str]) -> Features:
    inputs = {each: current_names.get(each, "") for each in sensor.inputs}
    formula = canonicalize_expression(sensor.expression, inputs) if sensor.expression else (*inputs.values(),)
    return {
        "name": name,
        "formula": formula,
        "definition": (sensor.signature, formula),
        "tuning": sensor.tuning_signature,
        "field": None if sensor.inputs else sensor.field_signature,
        "dependents": tuple(sensor.dependents) or None,
    }


def _match_nodes(stored: dict[str, NodeOutline], current: dict[str, NodeOutline], renames: Renames) -> None:
    """Each match can tell apart the nodes that are adjacent to it, so this repeats until there is none."""
    matches = renames.nodes
    while len(matches) < min(len(stored), len(current)):
        old = _describe_nodes(stored, {name: name for name in matches.values()}, lambda sensor: sensor)
        new = _describe_nodes(current, matches, lambda sensor: renames.sensors.get(sensor))
        if not any(_match_features(old, new, criterion, matches) for criterion in _NODE_CRITERIA):
            return


def _describe_nodes(
    nodes: dict[str, NodeOutline], stored_names: Mapping[str, str], get_sensor: Callable[[str], str | None]
) -> dict[str, Features]:
    """Sensors and adjacent nodes appear under their stored names, and only if they are matched."""
    edges: dict[str, set[tuple[str, str]]] = {name: set() for name in nodes}
    for name, node in nodes.items():
        for parent in node.parents:
            if parent in stored_names:
                edges[name].add(("parent", stored_names[parent]))
            if name in stored_names:
                edges[parent].add(("child", stored_names[name]))
    return {
        name: {
            "name": name,
            "table": node.table_checksum,
            "sensor": (sensor := get_sensor(node.sensor) if node.sensor else None),
            "evidence": sensor and (sensor, node.evidence_signature),
            "bins": (node.bins_signature,),
            "edges": frozenset(edges[name]) or None,
            "state_count": len(node.states),
        }
        for name, node in nodes.items()
    }


def _match_features(
    stored: dict[str, Features],
    current: dict[str, Features],
    criterion: tuple[str, ...],
    matches: dict[str, str],
) -> bool:
    """Add to `matches` the unmatched pairs that agree on `criterion`. Return whether there were any."""
    match_count = len(matches)
    candidates = _group_names(stored, criterion, matches.values())
    for key, names in _group_names(current, criterion, matches).items():
        stored_names = candidates.get(key, [])
        if len(names) == len(stored_names) == 1 or criterion in _INTERCHANGEABLE:
            matches.update(zip(names, stored_names, strict=False))
    return len(matches) > match_count


def _group_names(
    features: dict[str, Features], criterion: tuple[str, ...], matched: Iterable[str]
) -> dict[Hashable, list[str]]:
    groups: dict[Hashable, list[str]] = {}
    excluded = set(matched)
    for name, values in features.items():
        if name not in excluded and None not in (key := tuple(values[each] for each in criterion)):
            groups.setdefault(key, []).append(name)
    return groups


def _match_states(stored: NodeOutline, current: NodeOutline) -> dict[str, str | None]:
    removed = [state for state in stored.states if state not in current.states]
    added = [state for state in current.states if state not in stored.states]
    if len(removed) != len(added):
        return {state: None if state in removed else state for state in stored.states}
    # Under the same table, a state is its index. A symmetric table could also hide a reordering.
    if stored.table_checksum == current.table_checksum and (added or current.bins_signature is not None):
        return dict(zip(stored.states, current.states, strict=True))
    replacements = dict(zip(removed, added, strict=True))
    return {state: replacements.get(state, state) for state in stored.states}
