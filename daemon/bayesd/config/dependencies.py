"""Which sensors an asset's alarms depend on, for `sensor_lost`."""

from collections.abc import Sequence

from bayesd.config.specs import AlarmSpec, EvidenceSpec, SensorSpec
from bayesd_engine import Network

# The absence of messages is what these measure.
EVENT_STATS = ("count", "sum", "silence")


def find_monitored_sensors(
    network: Network,
    sensors: Sequence[SensorSpec],
    evidence: Sequence[EvidenceSpec],
    alarms: Sequence[AlarmSpec],
) -> tuple[int, ...]:
    """Return the indexes of the asset's own sensors whose current reading an alarm depends on."""
    relevant = _find_connected_nodes(network, {n for a in alarms for n in a.when}, {e.node for e in evidence})
    needed = {use.sensor for use in evidence if use.node in relevant and use.stat not in EVENT_STATS}
    counted = {use.sensor for use in evidence if use.node in relevant}
    for sensor in reversed(sensors):  # followers first
        inputs = sensor.baseline.of.inputs if sensor.baseline else sensor.expr.inputs if sensor.expr else []
        needed.update(inputs if sensor.name in needed else ())
        counted.update(inputs if sensor.name in counted else ())
        needed.update(sensor.requires if sensor.name in needed | counted else ())
    return tuple(
        index
        for index, sensor in enumerate(sensors)
        if sensor.name in needed and sensor.topic and sensor.is_own and not sensor.hidden
    )


def _find_connected_nodes(network: Network, targets: set[str], observed: set[str]) -> set[str]:
    """Return the nodes that some set of findings makes dependent on `targets`."""
    neighbours: dict[str, set[str]] = {}
    pending, visited = list(targets | observed), set[str]()
    while pending:
        if (name := pending.pop()) not in visited:
            visited.add(name)
            for parent in (*network.nodes[name].parents, *network.nodes[name].previous):
                neighbours.setdefault(name, set()).add(parent)
                neighbours.setdefault(parent, set()).add(name)
                pending.append(parent)
    connected, pending = set(targets), list(targets)
    while pending:
        pending += (reached := neighbours.get(pending.pop(), set()) - connected)
        connected |= reached
    return connected
