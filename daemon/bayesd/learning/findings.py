"""The findings that a site would have, were each row of a table an asset's current readings.

Cells go through the daemon's own converters, expressions and finders, so what is scored is what runs.
"""

from typing import Any, NamedTuple

import numpy as np

from bayesd.config.evidence import IN_THE_SENSORS_UNIT
from bayesd.config.specs import EvidenceSpec, Kind, SensorSpec
from bayesd.config.states import state_parser
from bayesd.core.findings.finders import Finding, finder_for
from bayesd.core.intake.converter import Converter, uses_of
from bayesd.errors import Unreadable
from bayesd.learning.arrays import Indexes
from bayesd.learning.records import Records, is_blank, is_missing_value, names_for
from bayesd.notation.values import Reading
from bayesd.replay.sheets.columns import Names
from bayesd_engine import Floats, Node

Readings = list[Reading | None]


class Findings(NamedTuple):
    likelihoods: dict[str, Floats]  # by node, a row per case; all ones where there is no finding
    without_column: list[str]  # evidence that the table has nothing for


def findings_in(records: Records, kind: Kind) -> Findings:
    """A column is a sensor's. For evidence that needs a history, such as a duration, it can be the node's."""
    sensors = _headings(records, [sensor.name for sensor in kind.sensors if sensor.topic])
    nodes = _headings(records, [spec.node for spec in kind.evidence])
    readings: dict[str, Readings] = {}
    for sensor in kind.sensors:
        if sensor.expr and not readings.keys().isdisjoint(sensor.upstream):
            missing: Readings = [None] * len(records)
            inputs = zip(*(readings.get(name, missing) for name in sensor.upstream), strict=True)
            derived = [_derived(sensor, each) for each in inputs]
            # If an absent column leaves every row unknown, the evidence is reported as having no column.
            if derived != missing or readings.keys() >= {*sensor.upstream}:
                readings[sensor.name] = derived
        elif sensor.name in sensors:
            gates = [readings[name] for name in sensor.requires if name in readings]
            own = _converted(
                records, sensors[sensor.name], Converter(sensor.conversion, uses_of(sensor, kind))
            )
            readings[sensor.name] = [
                value if all(rest) else None for value, *rest in zip(own, *gates, strict=True)
            ]
    likelihoods = {}
    for spec in kind.evidence:
        if spec.stat in IN_THE_SENSORS_UNIT and spec.sensor in readings:
            likelihoods[spec.node] = _found(spec, readings[spec.sensor])
        elif spec.node in nodes and nodes[spec.node] not in sensors.values():
            states = states_in(records, nodes[spec.node], kind.plan.network.nodes[spec.node])
            likelihoods[spec.node] = as_likelihoods(states, len(spec.states))
    return Findings(likelihoods, [spec.node for spec in kind.evidence if spec.node not in likelihoods])


def states_in(records: Records, heading: str, node: Node) -> Indexes:
    parse = state_parser(node)

    def index(cell: str) -> int:
        try:
            return -1 if is_blank(cell) and cell not in node.states else node.index(parse(cell))
        except ValueError:
            if is_missing_value(cell):
                return -1
            raise

    return np.array(records.parsed(heading, index), np.intp)


def as_likelihoods(states: Indexes, size: int) -> Floats:
    return np.vstack([np.eye(size), np.ones(size)])[states]


def _headings(records: Records, names: list[str]) -> dict[str, str]:
    """For each name that has a column. A column that is spelt just so comes before one that is alike."""
    columns = {h: name for h, name in names_for(list(records.columns)).items() if h != records.fault}
    exact, alike = {name: heading for heading, name in columns.items() if name in names}, Names(names)
    found = {alike.find(heading): heading for heading in columns if heading not in exact.values()}
    return {name: heading for name, heading in found.items() if name} | exact


def _converted(records: Records, heading: str, converter: Converter) -> Readings:
    def convert(cell: str) -> Reading | None:
        try:
            return converter.convert(cell) if cell else None
        except Unreadable:
            if is_missing_value(cell):
                return None
            raise

    return records.parsed(heading, convert)


def _derived(sensor: SensorSpec, inputs: tuple[Any, ...]) -> Reading | None:
    value = sensor.expr.evaluate(inputs) if sensor.expr else None
    return sensor.conversion.within_valid(value)


def _found(spec: EvidenceSpec, readings: Readings) -> Floats:
    finder = finder_for(spec)

    def likelihood(finding: Finding | None) -> tuple[float, ...]:
        if finding is None or isinstance(finding, str):
            return tuple(float(finding in (None, state)) for state in spec.states)
        return finding.likelihood

    rows = {each: likelihood(None if each is None else finder.find(each, None)) for each in set(readings)}
    return np.array([rows[each] for each in readings])
