"""Making a kind's sensors and their evidence."""

from bayesd.config.specs import Kind, SensorSpec
from bayesd.core.agenda import Agenda
from bayesd.core.assets import Asset
from bayesd.core.findings.evidence import DurationEvidence, Evidence, WindowedEvidence
from bayesd.core.findings.finders import finder_for
from bayesd.core.findings.neighbours import Neighbour
from bayesd.core.intake.alerts import AlertReader
from bayesd.core.intake.converter import uses_of
from bayesd.core.intake.reader import AvailabilityReader, Reader
from bayesd.core.sensors.alert_feeds import AlertFeed
from bayesd.core.sensors.baselines import Baseline
from bayesd.core.sensors.derived import Derived
from bayesd.core.sensors.history import History
from bayesd.core.sensors.horizons import compute_horizons
from bayesd.core.sensors.sensor import Availability, Sensor


class Blueprint:
    """Holds what all assets of a kind, with the same overrides, can have in common."""

    def __init__(self, kind: Kind, agenda: Agenda) -> None:
        self.readers = [_reader(spec, kind) for spec in kind.sensors]
        numbers = {spec.name: number for number, spec in enumerate(kind.sensors)}
        self.upstream = [tuple(numbers[name] for name in spec.upstream) for spec in kind.sensors]
        evidence = [(number, spec, finder_for(spec)) for number, spec in enumerate(kind.evidence)]
        self._evidence = [[use for use in evidence if use[1].sensor == spec.name] for spec in kind.sensors]
        self._horizons = compute_horizons(kind)
        self._agenda, self._temporal = agenda, kind.step is not None

    def sensor(self, number: int, assets: list[Asset], now: float) -> Sensor:
        """`assets` is the one that owns it, or an empty list for those that come to share it."""
        reader = self.readers[number]
        reports = assets and reader.spec.topic and not reader.spec.hidden
        owner = assets[0] if reports else None
        if isinstance(reader, AlertReader):
            sensor: Sensor = AlertFeed(reader, self._agenda, assets, owner)
        elif reader.spec.baseline:
            sensor = Baseline(reader, self._agenda, assets, reader.spec.baseline)
        else:
            make = Derived if reader.spec.expr else Availability if reader.spec.hidden else Sensor
            sensor = make(reader, self._agenda, assets, owner)
        if (horizon := self._horizons.get(reader.spec.name)) is not None:
            sensor.history, sensor.minds_repeats = History(horizon), True
        for index, spec, finder in self._evidence[number]:
            if spec.neighbours:
                Neighbour(spec, spec.neighbours, finder, index, sensor)
            elif spec.stat == "last":
                Evidence(spec, finder, index, sensor)
            else:
                (DurationEvidence if spec.stat == "duration" else WindowedEvidence)(
                    spec, finder, index, sensor, now
                )
        sensor.stepped = self._temporal and bool(sensor.evidence)
        sensor.minds_repeats |= sensor.stepped
        return sensor


def _reader(spec: SensorSpec, kind: Kind) -> Reader:
    if spec.extraction.alerts:
        return AlertReader(spec, spec.extraction.alerts)
    return (AvailabilityReader if spec.hidden else Reader)(spec, uses_of(spec, kind))
