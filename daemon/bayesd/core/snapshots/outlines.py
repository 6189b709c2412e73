"""What a snapshot records of a kind's configuration, to recognize renames. This is a stored format."""

import zlib

from msgspec import Struct

from bayesd.config.signatures import compute_signature
from bayesd.config.specs import Bins, EvidenceSpec, Kind, SensorSpec
from bayesd.notation.expressions import Expression
from bayesd_engine import Node, NoisyMax


class SensorOutline(Struct, array_like=True):
    signature: int
    field_signature: int
    tuning_signature: int
    inputs: list[str]  # of a derived sensor
    expression: str  # empty for a sensor with a topic, and for `surprise`
    relearn_on: str | None
    dependents: list[str]  # the nodes that it is evidence for, and the sensors derived from it


class NodeOutline(Struct, array_like=True):
    states: tuple[str, ...]
    parents: tuple[str, ...]
    table_checksum: int
    sensor: str | None = None
    evidence_signature: int | None = None
    bins_signature: int | None = None


class KindOutline(Struct, array_like=True):
    sensors: dict[str, SensorOutline]  # each after those upstream of it
    nodes: dict[str, NodeOutline]


def outline_kind(kind: Kind) -> KindOutline:
    evidence = {spec.node: spec for spec in kind.evidence}
    dependents: dict[str, list[str]] = {sensor.name: [] for sensor in kind.sensors}
    for spec in kind.evidence:
        dependents[spec.sensor].append(spec.node)
    for sensor in kind.sensors:
        for name in sensor.formula.inputs if sensor.formula else ():
            dependents[name].append(sensor.name)
    return KindOutline(
        {sensor.name: _outline_sensor(sensor, dependents[sensor.name]) for sensor in kind.sensors},
        {name: _outline_node(node, evidence.get(name)) for name, node in kind.plan.network.nodes.items()},
    )


def _outline_sensor(sensor: SensorSpec, dependents: list[str]) -> SensorOutline:
    formula = sensor.formula
    return SensorOutline(
        sensor.signature,
        sensor.field_signature,
        sensor.tuning_signature,
        formula.inputs if formula else [],
        formula.text if isinstance(formula, Expression) else "",
        sensor.baseline.relearn_on if sensor.baseline else None,
        sorted(dependents),
    )


def _outline_node(node: Node, evidence: EvidenceSpec | None) -> NodeOutline:
    distribution, checksum = node.distribution, 0
    tables = (
        [*distribution.effects, distribution.leak] if isinstance(distribution, NoisyMax) else [distribution]
    )
    for table in (*tables, node.transition):
        if table is not None:
            checksum = zlib.crc32(table.tobytes(), checksum)
    outline = NodeOutline(node.states, node.parents, checksum)
    if evidence:
        outline.sensor, outline.evidence_signature = evidence.sensor, evidence.signature
        if isinstance(evidence.rule, Bins):
            outline.bins_signature = compute_signature(evidence.rule.edges, evidence.rule.deadband)
    return outline
