"""A sensor's recent readings in event time, from which its evidence is recomputed when a sample is late."""

import math
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from bayesd.notation.values import Reading

MAX_ENTRIES = 4096  # a sample that is later than this many others cannot be placed
MIN_EVICTED_ENTRIES = 8

# In place of a source timestamp.
UNSTAMPED = math.nan  # a sample that is dated by its arrival
EXPIRY = -math.inf  # the reading passed max_age, which a late sample can undo
NOT_A_SAMPLE = math.inf  # any other change


class Entry(NamedTuple):
    """This is a stored format. Times are monotonic."""

    time: float
    value: Reading | None
    heard_at: float  # from when the reading ages; for a loss, when the lost reading was last confirmed
    stamp: float

    @property
    def is_sample(self) -> bool:
        return not math.isinf(self.stamp)

    @property
    def is_resumption(self) -> bool:
        """Whether the last sample applies again from here, as after a reconnection. It may have expired."""
        return self.stamp == NOT_A_SAMPLE and (self.value is not None or self.heard_at == math.inf)


NO_ENTRY = Entry(-math.inf, None, -math.inf, NOT_A_SAMPLE)


class History:
    """Entries in time order, stored by column. `anchor` is the newest one that has been evicted."""

    __slots__ = ("anchor", "arrived_at", "heard_times", "horizon", "stamps", "times", "values")

    def __init__(self, horizon: float) -> None:
        self.horizon = horizon  # how far a sample may lie behind the newest, and still count
        self.anchor = NO_ENTRY
        self.arrived_at = -math.inf  # of the last message with a source timestamp
        self.times, self.heard_times, self.stamps = array("d"), array("d"), array("d")
        self.values: list[Reading | None] = []

    @property
    def last_time(self) -> float:
        return self.times[-1] if self.times else self.anchor.time

    def get_entry_at(self, time: float) -> Entry:
        """Return the entry that is in effect at `time`."""
        index = bisect_right(self.times, time)
        return self._list_slice(index - 1, index)[0] if index else self.anchor

    def get_last_sample(self) -> Entry:
        """Return the newest sample, or the anchor if there is none after it."""
        indexes = (i for i in reversed(range(len(self.times))) if not math.isinf(self.stamps[i]))
        return next((self._list_slice(index, index + 1)[0] for index in indexes), self.anchor)

    def get_last_sample_time(self) -> float:
        return self.get_last_sample().time

    def list_entries(self, start: float = -math.inf, end: float = math.inf) -> list[Entry]:
        """Return the entries from `start` up to, but not at, `end`."""
        return self._list_slice(bisect_left(self.times, start), bisect_left(self.times, end))

    def append(self, time: float, value: Reading | None, heard_at: float, stamp: float) -> None:
        self.times.append(max(time, self.last_time))
        self.values.append(value)
        self.heard_times.append(heard_at)
        self.stamps.append(stamp)

    def remove_from(self, start: float) -> list[Entry]:
        """Remove and return the entries at `start` and after it."""
        index = bisect_left(self.times, start)
        return self._remove_slice(index, len(self.times))

    def insert_samples(self, samples: Iterable[Entry], start: float, lifetime: float, now: float) -> None:
        """Merge `samples`, none of which is before `start`. A reading expires after `lifetime`."""
        kept = [entry for entry in self.remove_from(start) if entry.stamp != EXPIRY]
        previous, last_sample = self.get_entry_at(math.inf), self.get_last_sample()
        for entry in sorted([*kept, *samples], key=lambda entry: entry.time):
            self._expire_before(previous, lifetime, entry.time)
            if entry.value is None and entry.is_sample and lifetime < math.inf:
                entry = entry._replace(heard_at=previous.heard_at)
            if entry.is_sample:
                last_sample = entry
            elif entry.is_resumption:
                is_current = last_sample.value is not None and entry.time < last_sample.heard_at + lifetime
                value, heard_at = (
                    (last_sample.value, last_sample.heard_at) if is_current else (None, math.inf)
                )
                entry = Entry(entry.time, value, heard_at, NOT_A_SAMPLE)
            self.append(*entry)
            previous = entry
        self._expire_before(previous, lifetime, now)

    def evict_entries(self, keep_from: float = math.inf) -> list[Entry]:
        """Remove and return the entries beyond the horizon or the limit, once they are worth a call."""
        times = self.times
        least_count = max(MIN_EVICTED_ENTRIES, len(times) // 8)
        if len(times) <= least_count:
            return []
        oldest_kept = times[-1] - self.horizon
        if times[least_count] >= oldest_kept and len(times) - least_count < MAX_ENTRIES:
            return []
        count = max(bisect_left(times, oldest_kept), len(times) - MAX_ENTRIES)
        if evicted := self._remove_slice(0, min(count, bisect_left(times, keep_from))):
            self.anchor = evicted[-1]
        return evicted

    def _expire_before(self, previous: Entry, lifetime: float, time: float) -> None:
        if previous.value is not None and previous.heard_at + lifetime <= time:
            self.append(previous.heard_at + lifetime, None, previous.heard_at, EXPIRY)

    def _list_slice(self, start: int, end: int) -> list[Entry]:
        columns = self.times[start:end], self.values[start:end], self.heard_times[start:end]
        return list(map(Entry, *columns, self.stamps[start:end], strict=True))

    def _remove_slice(self, start: int, end: int) -> list[Entry]:
        entries = self._list_slice(start, end)
        del self.times[start:end], self.values[start:end], self.heard_times[start:end], self.stamps[start:end]
        return entries
