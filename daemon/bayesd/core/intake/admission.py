"""Gives each sample its event time, and rejects those that cannot count."""

import math
import zlib
from typing import Any

from bayesd.core.agenda import Agenda
from bayesd.core.reports import Reports
from bayesd.core.sensors.history import NOT_A_SAMPLE, UNSTAMPED, Entry, History
from bayesd.core.sensors.sensor import Sensor
from bayesd.errors import Rejected
from bayesd.notation.times import EARLIEST_BELIEVABLE

SKEW = 5.0  # two clocks that are both right may still differ by this much
MAX_BATCH_SPAN_S = 86400.0  # a sample further behind an implausible timestamp has a clock of its own

Sample = tuple[float | None, Any]  # its source timestamp, and the reading


def believable(stamp: float, wall: float) -> bool:
    return EARLIEST_BELIEVABLE <= stamp <= wall + SKEW


class Admission:
    def __init__(self, agenda: Agenda, reports: Reports) -> None:
        self.now = self.wall = 0.0
        self.rejection: Rejected | None = None  # of the last call, which may still have admitted samples
        self._agenda, self._reports = agenda, reports

    def admit(self, sensor: Sensor, samples: list[Sample], retained: bytes | None) -> list[Entry]:
        """Return the entries for one message's samples, oldest first. `retained` is a retained payload."""
        self.rejection = None
        if len(samples) > 1:
            samples.sort(key=lambda sample: math.inf if sample[0] is None else sample[0])
        latest = max((stamp for stamp, _ in samples if stamp is not None), default=None)
        try:
            if retained is not None and False in sensor.list_availability():
                raise Rejected("retained")
            if latest is not None and believable(latest, self.wall):
                entries = self._date_by_source(sensor, samples, latest, is_live=retained is None)
            elif retained is None:
                entries = self._date_by_arrival(sensor, samples, latest, self._get_age_start(sensor))
            else:
                entries = self._date_retained(sensor, samples, latest, retained)
        except Rejected as rejection:
            self.rejection = rejection
            for _, reading in samples if rejection.reason == "stale" else ():
                if reading is not None:
                    sensor.count_expired_reading(reading, self._agenda.cut_off_at, self.now)
            return []
        if sensor.history:
            return self._select_new(sensor, sensor.history, entries)
        return self._select_in_order(sensor, entries)

    def _date_by_source(
        self, sensor: Sensor, samples: list[Sample], latest: float, is_live: bool
    ) -> list[Entry]:
        age_s, now = max(self.wall - latest, 0.0), self.now
        self._reports.counts.lags.observe(age_s)
        if age_s > sensor.reader.spec.max_age:
            self.rejection = Rejected("stale", f"{age_s:.0f} s old, which is past max_age")
            if any(reading is not None for _, reading in samples):
                sensor.record_stale_sample(f"its timestamps are {_describe_lag(age_s)} behind", now, is_live)
        entries = []
        for stamp, reading in samples:
            if stamp is not None:
                time = self._agenda.convert_timestamp(stamp)
                entries.append(Entry(time, reading, time, stamp))
            elif is_live:
                entries.append(Entry(now, reading, self._get_age_start(sensor), UNSTAMPED))
        return entries

    def _date_by_arrival(
        self, sensor: Sensor, samples: list[Sample], latest: float | None, age_start: float
    ) -> list[Entry]:
        """With a wrong clock, the samples keep their distance from the newest."""
        if len(samples) == 1 or latest is None:
            sensor.stamp = latest
            return [Entry(self.now, reading, age_start, UNSTAMPED) for _, reading in samples]
        previous, sensor.stamp = sensor.stamp, latest
        if (latest, samples[-1][1]) == (previous, sensor.reading):
            return []
        seen_until = previous if previous is not None and previous <= latest else -math.inf
        entries = []
        for stamp, reading in samples:
            if stamp is None or stamp == latest:
                entries.append(Entry(self.now, reading, age_start, UNSTAMPED))
            elif believable(stamp, self.wall) and latest - stamp > MAX_BATCH_SPAN_S:
                time = self._agenda.convert_timestamp(stamp)
                entries.append(Entry(time, reading, time, stamp))
            elif stamp > seen_until:
                entries.append(
                    Entry(self.now - latest + stamp, reading, age_start - latest + stamp, UNSTAMPED)
                )
        return entries

    def _date_retained(
        self, sensor: Sensor, samples: list[Sample], latest: float | None, payload: bytes
    ) -> list[Entry]:
        reading, checksum, availability = samples[-1][1], zlib.crc32(payload), sensor.list_availability()
        if not (sensor.reader.spec.trusts_retained or (availability and all(availability))):
            is_plain = not sensor.reader.spec.extraction.alerts
            if is_plain and availability:  # retained messages have no order
                sensor.pending_retained = reading, self.now, checksum
            raise Rejected("retained")
        if sensor.is_retained_repeat(reading, checksum):
            return []
        return self._date_by_arrival(sensor, samples, latest, self.now)

    def _get_age_start(self, sensor: Sensor) -> float:
        """A queued message may date from the disconnection."""
        if self._agenda.listening:
            return self.now
        if self.now - self._agenda.cut_off_at > sensor.reader.spec.max_age:
            raise Rejected("stale", "queued while the daemon was away, for what may be longer than max_age")
        return self._agenda.cut_off_at if self._agenda.cut_off_at > -math.inf else self.now

    def _select_new(self, sensor: Sensor, history: History, entries: list[Entry]) -> list[Entry]:
        """Drop repeats, and samples that are too late for the history."""
        stamps = [entry.stamp for entry in entries if not math.isnan(entry.stamp)]
        previous_stamp = (
            sensor.stamp if sensor.stamp is not None and believable(sensor.stamp, self.wall) else None
        )
        newest_sample = sensor.stamp, sensor.last_reading  # it may have been dated by its arrival
        if stamps:
            sensor.stamp = max(stamps[-1], previous_stamp or -math.inf)
        is_newer = not stamps or previous_stamp is None or stamps[0] > previous_stamp
        if len(entries) == 1 and is_newer and entries[0].time > history.last_time:
            return entries
        known = [history.anchor, *history.list_entries(entries[0].time - SKEW - 1)] if entries else []
        seen = {(entry.stamp, entry.value) for entry in known} | {newest_sample}
        last_sample_time = history.get_last_sample_time()
        # A withdrawal or a reading that was dated by our clock must not hide a sample that came after it.
        last = history.get_entry_at(math.inf)
        is_last_by_arrival = math.isnan(last.stamp) or last.stamp == NOT_A_SAMPLE
        selected = []
        for entry in entries:
            if (key := (entry.stamp, entry.value)) in seen and not math.isnan(entry.stamp):
                continue
            seen.add(key)
            if is_last_by_arrival and is_newer and last.time - SKEW <= entry.time < last.time:
                entry = entry._replace(time=last.time)
            is_in_history = entry.time > history.anchor.time or entry.time >= history.last_time
            # A sample from before the horizon can still hold into a window.
            if is_in_history and (history.horizon or entry.time >= last_sample_time):
                selected.append(entry)
            elif entry is entries[-1]:
                self.rejection = self.rejection or Rejected("stale", "older than the current reading")
        return selected

    def _select_in_order(self, sensor: Sensor, entries: list[Entry]) -> list[Entry]:
        """For a sensor with no history, such as a feed of alerts, only what can be current counts."""
        if self.rejection:
            return []
        if entries and entries[-1].time < sensor.dated:
            self.rejection = Rejected("stale", "older than the current reading")
            return []
        return entries


def _describe_lag(seconds: float) -> str:
    for unit, unit_s in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= unit_s:
            return f"{seconds / unit_s:.3g} {unit} ({seconds:.0f} s)"
    return f"{seconds:.0f} s"
