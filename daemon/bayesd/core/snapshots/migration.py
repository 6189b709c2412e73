"""Relates a format 1 snapshot, which has no outlines and other signatures, to the current configuration."""

from collections.abc import Mapping

from bayesd.config.legacy_signatures import (
    list_evidence_signatures,
    list_sensor_signatures,
    revert_input_names,
)
from bayesd.config.specs import EvidenceSpec, Kind, SensorSpec
from bayesd.core.snapshots.renames import Renames
from bayesd.core.snapshots.schema import SensorState


class LegacyMatcher:
    """For one kind. Caches the candidate signatures of each spec, which many assets share."""

    def __init__(self) -> None:
        self._signatures: dict[object, set[int]] = {}
        self._stored_names: dict[str, str] = {}  # by current sensor name

    def is_same_sensor(self, spec: SensorSpec, kind: Kind, signature: int) -> bool:
        if spec not in self._signatures:
            sensors = {each.name: revert_input_names(each, self._stored_names) for each in kind.sensors}
            self._signatures[spec] = {*list_sensor_signatures(sensors[spec.name], sensors)}
        return signature in self._signatures[spec]

    def is_same_evidence(self, spec: EvidenceSpec, stored_sensor_name: str, signature: int) -> bool:
        if (key := (spec, stored_sensor_name)) not in self._signatures:
            self._signatures[key] = {*list_evidence_signatures(*key)}
        return signature in self._signatures[key]

    def find_renames(self, kind: Kind, stored: Mapping[str, SensorState]) -> Renames:
        """Recognize a new name by the signature of a name that is gone. `stored` is by sensor name."""
        sensors = self._stored_names = {spec.name: spec.name for spec in kind.sensors}
        nodes = {name: name for name in kind.plan.network.nodes}
        removed = {name: state for name, state in stored.items() if name not in sensors}
        for spec in kind.sensors:  # inputs first
            names = (n for n, state in removed.items() if self.is_same_sensor(spec, kind, state.signature))
            if spec.name not in stored and not spec.hidden and (name := next(names, None)):
                sensors[spec.name] = name
                del removed[name]
        for use in kind.evidence:
            sensor = sensors[use.sensor]
            evidence = stored[sensor].evidence if sensor in stored else {}
            for name, state in evidence.items() if use.node not in evidence else ():
                if name not in nodes.values() and self.is_same_evidence(use, sensor, state.signature):
                    nodes[use.node] = name
                    break
        return Renames(sensors, nodes)
