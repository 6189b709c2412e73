"""One pass over the whole fleet, for the metrics."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from bayesd.core.alarms import Alarm
from bayesd.core.assets import Asset
from bayesd.core.built_in_alarms import list_lost_sensors
from bayesd.core.sensors.sensor import Sensor
from bayesd.core.work import Work

Probability = tuple[str, str, float]  # of an asset's alarm


@dataclass
class Census:
    standing: list[tuple[str, Alarm]] = field(default_factory=list)  # active or shelved, by asset's name
    probabilities: list[Probability] = field(default_factory=list)  # those of active alarms first
    omitted: int = 0  # from those
    stale_sensors: int = 0  # that had a reading, and now have none
    lost_sensors: Counter[str] = field(default_factory=Counter)  # of those that an alarm depends on, by name
    blocked_alarms: Counter[str] = field(default_factory=Counter)  # by conflicting findings


def take_census(assets: Sequence[Asset], shared: Iterable[Sensor], most_probabilities: int) -> Work[Census]:
    census, active, quiet = Census(stale_sensors=_stale(shared)), list[Probability](), list[Probability]()
    for asset in assets:
        census.standing += asset.standing_alarms()
        census.stale_sensors += _stale(
            [s for s in asset.sensors if s and s.reading is None and s.reader.spec.is_own]
        )
        for sensor in list_lost_sensors(asset):
            census.lost_sensors[sensor.reader.spec.name] += 1
        for index in asset.blocked_alarms:
            census.blocked_alarms[asset.alarms[index].spec.name] += 1
        for alarm, probability in zip(asset.alarms, asset.list_probabilities(), strict=True):
            if probability is not None and asset.is_known():
                census.omitted += 1
                if len(kept := active if alarm.active else quiet) < most_probabilities:
                    kept.append((asset.name, alarm.spec.name, probability))
        yield
    census.probabilities = (active + quiet)[:most_probabilities]
    census.omitted -= len(census.probabilities)
    return census


def _stale(sensors: Iterable[Sensor]) -> int:
    return sum([s.reading is None and s.dated > -math.inf and not s.reader.spec.hidden for s in sensors])
