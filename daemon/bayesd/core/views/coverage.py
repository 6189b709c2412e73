"""Which alarms have no data: no finding that is relevant to them, so that their probability is a prior."""

from collections.abc import Collection
from typing import NamedTuple

from bayesd.config.specs import Kind
from bayesd.core.advice.relevance import find_ancestors
from bayesd.core.assets import Asset


class _Inputs(NamedTuple):
    """The nodes that are relevant to an alarm, as indexes into `Kind.nodes`."""

    sensor_nodes: tuple[int, ...]  # those with a sensor of the asset's own, or else with a shared one
    is_own: bool
    all_nodes: frozenset[int]  # a manual finding on any of these counts


class Coverage:
    """The inputs of one kind's alarms."""

    def __init__(self, kind: Kind) -> None:
        network = kind.plan.network
        ancestors = [find_ancestors(network, [node]) for node in kind.nodes]
        own_sensors = {sensor.name for sensor in kind.sensors if sensor.is_own}
        own_nodes = {
            i for i, use in enumerate(kind.evidence) if use.sensor in own_sensors and not use.neighbours
        }
        self._inputs: list[_Inputs] = []
        alarm_indexes: dict[_Inputs, list[int]] = {}
        for alarm_index, alarm in enumerate(kind.alarms):
            targets = find_ancestors(network, alarm.when)
            relevant = [index for index, each in enumerate(ancestors) if not targets.isdisjoint(each)]
            observed = tuple(index for index in relevant if index < len(kind.evidence))
            own = tuple(index for index in observed if index in own_nodes)
            self._inputs.append(inputs := _Inputs(own or observed, bool(own), frozenset(relevant)))
            alarm_indexes.setdefault(inputs, []).append(alarm_index)
        self._groups = [(*inputs, tuple(indexes)) for inputs, indexes in alarm_indexes.items()]

    def list_alarms_without_data(self, asset: Asset) -> tuple[int, ...]:
        """Return indexes into `asset.alarms`. Ranking calls this for the whole fleet."""
        findings = asset.list_findings() if asset.conflict else asset.findings
        result: tuple[int, ...] = ()
        for sensor_nodes, is_own, all_nodes, alarm_indexes in self._groups:
            for index in sensor_nodes if asset.reporting or not is_own else ():
                if findings[index]:
                    break
            else:
                if not asset.entered or all_nodes.isdisjoint(asset.entered):
                    result += alarm_indexes
        return result

    def has_input(self, asset: Asset, alarm_index: int | None, nodes: Collection[str]) -> bool:
        """Return whether findings on `nodes` are data for an alarm, or for any alarm if the index is None."""
        return any(
            asset.kind.nodes[index] in nodes
            for inputs in (self._inputs if alarm_index is None else [self._inputs[alarm_index]])
            for index in (*inputs.sensor_nodes, *inputs.all_nodes.intersection(asset.entered))
        )


def has_data(asset: Asset, alarms_without_data: Collection[int]) -> bool:
    return len(alarms_without_data) < len(asset.alarms) if asset.alarms else asset.reporting > 0
