"""From a table's row and column to a sensor, as `routes` goes from a topic."""

from collections.abc import Mapping, Sequence

from bayesd.config.specs import ASSET
from bayesd.core.fleet import Fleet
from bayesd.core.intake.routes import Match, Router
from bayesd.core.sensors.sensor import Sensor
from bayesd.errors import Rejected


class Columns:
    def __init__(self, fleets: Sequence[Fleet], router: Router) -> None:
        self._fleets, self._router = fleets, router
        # By asset: the names in its last row, and the sensors found under those.
        self._found: dict[str | None, tuple[Mapping[str, str], dict[str, Sensor]]] = {}

    def sensor(self, names: Mapping[str, str], column: str, now: float) -> Sensor:
        """`names` has the row's asset and labels."""
        last_names, sensors = self._found.get(names.get(ASSET), (None, {}))
        if last_names != names:
            sensors = {}
        if column not in sensors:
            sensors[column] = self._find(names, column, now)
            self._found[names.get(ASSET)] = dict(names), sensors
        return sensors[column]

    def _find(self, names: Mapping[str, str], column: str, now: float) -> Sensor:
        rejection = Rejected("unrouted")
        for fleet in self._fleets:
            for number, reader in enumerate(fleet.readers):
                if reader.spec.name == column and reader.spec.topic:
                    try:
                        return self._locate(Match(fleet, number, names), now)
                    except Rejected as refusal:
                        rejection = refusal
        raise rejection

    def _locate(self, match: Match, now: float) -> Sensor:
        fleet, number, names = match
        labels = match.reader.spec.shared_by
        if labels is None or (ASSET not in names and names.keys() >= {*labels}):
            return self._router.locate(match, names.get(ASSET), False, now)[0]
        # A table may leave labels out. The asset then keeps its own, or all such assets share blank ones.
        asset = self._router.locate_asset(fleet, names.get(ASSET), names, False, now)
        fleet.label(asset, dict.fromkeys(labels, "") | asset.labels | fleet.labels_for(asset, names), now)
        return fleet.shared_sensor(number, asset.labels, now)
