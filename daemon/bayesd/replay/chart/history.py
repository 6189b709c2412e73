"""A replay's changes, kept on disk, since the assets to draw and the scale are known only at the end."""

import heapq
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import msgspec

from bayesd.config.specs import BUILT_IN_ALARMS, SILENT
from bayesd.core import Event, Trace
from bayesd.replay.chart.strips import ACTIVE, COLUMNS, DEGRADED, Panel

READING, PROBABILITY, SPAN = range(3)


@dataclass
class _Seen:
    readings: Mapping[str, object] = field(default_factory=dict)
    probabilities: Mapping[str, float | None] = field(default_factory=dict)
    raised: bool = False  # any alarm of the model
    went_silent: bool = False
    peak: float = 0.0


class History:
    def __init__(self, only_asset: str | None) -> None:
        self.assets: defaultdict[str, _Seen] = defaultdict(_Seen)
        self._only_asset = only_asset
        self._scratch = tempfile.TemporaryFile()  # noqa: SIM115

    def close(self) -> None:
        self._scratch.close()

    def note_trace(self, trace: Trace, at: float) -> None:
        seen = self.assets[trace.asset]
        for sensor, reading in trace.readings.items():
            if sensor not in seen.readings or seen.readings[sensor] != reading:
                self._write(trace.asset, at, READING, sensor, reading)
        for alarm, probability in trace.probabilities.items():
            if seen.probabilities.get(alarm) != probability:
                self._write(trace.asset, at, PROBABILITY, alarm, probability)
                seen.peak = max(seen.peak, probability or 0)
        seen.readings, seen.probabilities = trace.readings, trace.probabilities

    def note_event(self, event: Event, at: float) -> None:
        seen = self.assets[event.asset]
        seen.raised |= event.alarm not in BUILT_IN_ALARMS
        seen.went_silent |= event.alarm == SILENT
        level = DEGRADED if event.degraded else ACTIVE if event.active else None
        self._write(event.asset, at, SPAN, event.alarm, level)

    def most_alarming(self, count: int) -> list[str]:
        ranks = {asset: (seen.raised, seen.peak, seen.went_silent) for asset, seen in self.assets.items()}
        return heapq.nlargest(count, ranks, key=ranks.__getitem__)

    def fill(self, panels: Iterable[Panel], length: float) -> None:
        by_asset = {panel.asset: panel for panel in panels}
        self._scratch.seek(0)
        for asset, at, what, name, value in map(msgspec.json.decode, self._scratch):
            if panel := by_asset.get(asset):
                series = (panel.readings, panel.probabilities, panel.spans)[what]
                series[name].add(round(at / length * COLUMNS), value)

    def _write(self, asset: str, at: float, what: int, name: str, value: object) -> None:
        if self._only_asset in (None, asset):
            self._scratch.write(msgspec.json.encode((asset, round(at, 3), what, name, value)) + b"\n")
