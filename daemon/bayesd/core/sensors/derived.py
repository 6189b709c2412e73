"""A sensor that is computed from others."""

import math
from collections.abc import Sequence
from typing import Any

from bayesd.core.sensors.history import EXPIRY, NO_ENTRY, NOT_A_SAMPLE, UNSTAMPED, Entry, History
from bayesd.core.sensors.sensor import Sensor


class Derived(Sensor):
    """Has a reading whenever its formula has a value."""

    __slots__ = ()

    def inputs(self) -> Sequence[Sensor | None]:
        return self.upstream

    def oldest_input(self) -> float:
        times = (sensor.oldest_input() for sensor in self._list_contributing_inputs())
        return min(times, default=-math.inf)

    def counted_until(self) -> float:
        times = (sensor.counted_until() for sensor in self._list_contributing_inputs())
        return min(times, default=-math.inf)

    def compute(self, readings: Sequence[Any], at: float, now: float) -> float | None:
        """`readings` has a value or None for each sensor upstream."""
        formula = self.reader.spec.expr
        return formula.evaluate(readings) if formula else None

    def update(self, at: float, now: float) -> None:
        start, self.revised_since = self.revised_since, math.inf
        if self.history and (start < math.inf or at <= self.history.last_time):
            self._recompute_history(self.history, min(start, at), now)
            return
        inputs = [sensor for sensor in self.inputs() if sensor]
        sampled = [s.counted_at for s in inputs if s.sampled_at == at and s.reading is not None]
        at = max(at, self.dated)
        value = self._compute_valid([sensor and sensor.reading for sensor in self.upstream], at, now)
        self.dated = at
        if value is not None:
            self._take(value, at, now, UNSTAMPED if sampled else NOT_A_SAMPLE, max(sampled, default=at))
        else:
            self._lose(min((each.dated for each in inputs if each.lapsed), default=at), at, now)

    def get_last_reading_time(self) -> float:
        """Until it has had a reading, as in a warm-up, this is that of its oldest input."""
        if self.last_reading is not None:
            return super().get_last_reading_time()
        return min((each.get_last_reading_time() for each in self.inputs() if each), default=-math.inf)

    def _record_reading_time(self) -> None:
        """The inputs have changed already. Of those without a reading, the last to lose it contributed."""
        if self.reading is not None:
            inputs = [sensor for sensor in self.inputs() if sensor]
            times = [each.get_last_reading_time() for each in inputs if each.reading is not None]
            lost_times = [each.get_last_reading_time() for each in inputs if each.reading is None]
            times.append(max(lost_times, default=-math.inf))
            self.last_reading_at = min(filter(math.isfinite, times), default=self.dated)

    def _compute_valid(self, readings: Sequence[Any], at: float, now: float) -> float | None:
        return self.reader.spec.conversion.within_valid(self.compute(readings, at, now))

    def _list_contributing_inputs(self) -> list[Sensor]:
        """A formula can have a value without some of its inputs."""
        inputs = [sensor for sensor in self.inputs() if sensor]
        return inputs if self.reading is None else [each for each in inputs if each.reading is not None]

    def _recompute_history(self, history: History, start: float, now: float) -> None:
        """Evaluate the formula once for each instant from `start` at which an input changed."""
        self._record_reading_time()
        sources = [sensor.history if sensor else None for sensor in self.upstream]
        anchors = (each.anchor.time for each in (history, *sources) if each)
        start = max(start, math.nextafter(max(anchors), math.inf))
        before = math.nextafter(start, -math.inf)
        current = [
            source.get_entry_at(before)
            if source
            else NO_ENTRY._replace(value=sensor.reading if sensor else None)
            for sensor, source in zip(self.upstream, sources, strict=True)
        ]
        changes: dict[float, list[tuple[int, Entry]]] = {start: []}
        for index, source in enumerate(sources):
            for entry in source.list_entries(start) if source else ():
                changes.setdefault(entry.time, []).append((index, entry))
        history.remove_from(start)
        input_count = len(self.inputs())
        for time in sorted(changes):
            for index, entry in changes[time]:
                current[index] = entry
            value = self._compute_valid([entry.value for entry in current], time, now)
            self.dated = max(self.dated, time)
            if value is None:
                expired = (each.heard_at for each in current[:input_count] if each.stamp == EXPIRY)
                history.append(time, None, min(expired, default=time), NOT_A_SAMPLE)
            else:
                samples = (e for i, e in changes[time] if i < input_count and e.is_sample)
                sampled = [sample.heard_at for sample in samples if sample.value is not None]
                history.append(
                    time, value, max(sampled, default=time), UNSTAMPED if sampled else NOT_A_SAMPLE
                )
        self._apply_history(start, now)
