"""Every sample of an asset in a list, and the reading at any time according to the samples so far."""

import math
from dataclasses import dataclass
from itertools import pairwise

from support.reference.expressions import EXPRESSIONS
from support.reference.inputs import MISSING_KEY

RECONNECTION_TIMEOUT_S = 60
# None withdraws the reading.
TEXT_READINGS = {"<2": 1, ">9": 9, "5 V": 5, "junk": None, "N/A": None, "-1": None, "Error: Data stale": None}


@dataclass(frozen=True)
class Record:
    start: float  # from when it holds
    event_time: float  # from when it ages
    arrival: float
    value: float | None
    order: int


@dataclass
class Will:
    time: float
    order: int
    online_time: float = math.inf
    is_brief: bool = False

    def hides(self, record, time):
        has_returned = self.is_brief and self.online_time <= time
        return (
            (record.start, record.order) < (self.time, self.order) and self.time <= time and not has_returned
        )


class SampleLog:
    def __init__(self, config):
        self.sensors = {sensor.name: sensor for sensor in config.sensors}
        self.records = {name: [] for name in self.sensors}
        self.expired_records = {name: [] for name in self.sensors}  # queued for longer than max_age
        self.wills = {name: [] for name in self.sensors}
        self.reporting_sensors = set()  # those that have had a current reading
        self.stale_since = {}  # arrival of the first sample, for sensors whose first message was stale
        self.outages = []
        self.created_at = None
        self._expression = EXPRESSIONS.get(config.expression)
        self._is_online = None
        self._retained_samples = {}
        self._pending_samples = {}  # retained, and older than the first availability message
        self._order = 0

    def add_message(self, message, disconnected_at=None):
        for sample in message.samples:
            sensor, records = self.sensors[sample.sensor], self.records[sample.sensor]
            value = TEXT_READINGS.get(sample.value, sample.value)
            if value == MISSING_KEY or (message.is_retained and not self._accept_retained(message, sample)):
                continue
            if sample.timestamp is None:
                start, event_time = message.time, message.time if disconnected_at is None else disconnected_at
                if start > event_time + sensor.max_age:
                    self.expired_records[sensor.name].append(Record(start, event_time, start, value, 0))
                    continue
            elif any((record.start, record.value) == (sample.timestamp, value) for record in records):
                continue
            else:
                start = event_time = sample.timestamp
            self._order += 1
            self.records[sensor.name].append(Record(start, event_time, message.time, value, self._order))
            records.sort(key=lambda record: (record.start, record.order))
            if self.created_at is None and value is not None:
                self.created_at = message.time
        self._update_reporting(message.time)

    def set_availability(self, time, is_online):
        self._order += 1
        for name, wills in self.wills.items():
            if is_online:
                for will in (will for will in wills if will.online_time > time):
                    will.online_time = time
                    will.is_brief = time < self.get_timeout_start(will.time) + RECONNECTION_TIMEOUT_S
            elif self.sensors[name].has_availability and self.get_reading(name, time) is not None:
                wills.append(Will(time, self._order))
        self._is_online = is_online
        pending_samples, self._pending_samples = self._pending_samples, {}
        for name, (message, sample) in pending_samples.items():
            is_current = time < message.time + self.sensors[name].max_age
            is_newest = all(record.start < message.time for record in self.records[name])
            if is_current and is_newest and self._accept_retained(message, sample):
                value = TEXT_READINGS.get(sample.value, sample.value)
                self.records[name].append(Record(time, message.time, time, value, self._order))
        self._update_reporting(time)

    def get_record(self, name, time):
        """Return the last record that has taken effect at `time`, whether or not it still holds."""
        return next((record for record in reversed(self.records[name]) if record.start <= time), None)

    def get_reading(self, name, time):
        if name == "derived":
            return self._expression(self.get_reading("a", time), self.get_reading("b", time))
        record = self.get_record(name, time)
        if record is None or time >= record.event_time + self.sensors[name].max_age:
            return None
        return None if any(will.hides(record, time) for will in self.wills[name]) else record.value

    def get_last_sample_time(self, name, end):
        """Return the event time of the last reading before `end`; of a derived sensor, its oldest input's."""
        if name == "derived":
            return min(self.get_last_sample_time(each, end) for each in "ab")
        records = (record for record in self.records[name] if record.start < end and record.value is not None)
        return max((record.event_time for record in records), default=-math.inf)

    def list_change_times(self):
        """Return every time at which a reading can change."""
        times = set()
        for name, sensor in self.sensors.items():
            times.update(time for will in self.wills[name] for time in (will.time, will.online_time))
            for record in self.records[name]:
                times |= {record.start, record.event_time + sensor.max_age}
        return times

    def list_segments(self, name, now):
        """Return (start, end, reading) for each interval with a reading. The last may be empty, at `now`."""
        bounds = [*sorted(time for time in self.list_change_times() if time <= now), now]
        segments = [(start, end, self.get_reading(name, start)) for start, end in pairwise(bounds)]
        return [segment for segment in segments if segment[2] is not None]

    def get_timeout_start(self, since, now=math.inf):
        """The first outage after `since` restarts a timeout, and later ones pause it."""
        outages = [(start, end) for start, end in self.outages if since < end <= now]
        return outages[0][1] + sum(end - start for start, end in outages[1:]) if outages else since

    def _update_reporting(self, now):
        for name, records in self.records.items():
            if self.get_reading(name, now) is not None:
                self.reporting_sensors.add(name)
            elif name not in self.reporting_sensors and any(r.value is not None for r in records):
                self.stale_since.setdefault(name, now)

    def _accept_retained(self, message, sample):
        sensor = self.sensors[sample.sensor]
        if sensor.has_availability and self._is_online is False:
            return False
        if sample.timestamp is not None:
            return True
        is_online = sensor.has_availability and self._is_online
        if not (is_online or sensor.trusts_retained or sensor.max_age == math.inf):
            if sensor.has_availability:
                self._pending_samples[sensor.name] = message, sample
            return False
        is_repeat = self._retained_samples.get(sensor.name) == message.samples
        self._retained_samples[sensor.name] = message.samples
        last_values = [record.value for record in self.records[sensor.name] if record.value is not None][-1:]
        return not is_repeat and TEXT_READINGS.get(sample.value, sample.value) not in last_values
