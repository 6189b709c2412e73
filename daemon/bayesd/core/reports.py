"""What the core has to say besides events: counts for metrics, and notices for the log."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

NOTICES_PER_PERIOD, PERIOD = 5, 60.0

REJECTIONS = {
    "unreadable": "ignored an unreadable payload or value",
    "too_large": "ignored a message over the size limit",
    "retained": 'ignored a retained message of unknown age; give the sensor a time, or retained = "trust"',
    "stale": "ignored a reading that is older than the sensor's max_age or its current reading",
    "unrouted": "ignored a message that is for no sensor",
    "too_deep": "ignored a payload that is nested past the limit",
    "bad_name": "ignored a message whose asset or label cannot be a level of a topic",
    "unlisted": "ignored a message for an asset that is ignored, or not in the inventory",
    "other_kind": "ignored a message for an asset of another kind; if they are two, give one kind a suffix",
    "too_many_assets": "ignored a message for a new asset or label, because the limit is reached",
}


class Notice(NamedTuple):
    level: str
    text: str
    fields: dict[str, object]


class Histogram:
    """Plain counts, as prometheus-client's own take a lock for each observation."""

    def __init__(self, bounds: Sequence[float]) -> None:
        self.bounds = (*bounds, math.inf)
        self.counts = [0] * len(self.bounds)
        self.total = 0.0

    def observe(self, value: float) -> None:
        self.counts[bisect_left(self.bounds, value)] += 1
        self.total += value


@dataclass
class Counts:
    messages: int = 0
    inferences: int = 0
    impossible: int = 0
    route_overflows: int = 0
    unparsable_timestamps: int = 0
    lags: Histogram = field(
        default_factory=lambda: Histogram((0.1, 1, 10, 60, 600, 3600))
    )  # of timed readings
    rejected: dict[str, int] = field(default_factory=lambda: dict.fromkeys(REJECTIONS, 0))

    def reset(self) -> None:
        vars(self).update(vars(Counts()))


@dataclass
class _Allowance:
    since: float
    used: int = 0


class Reports:
    def __init__(self) -> None:
        self.counts = Counts()
        self.notices: list[Notice] = []
        self._allowances: dict[str, _Allowance] = {}

    def reject(self, reason: str, topic: bytes, now: float, **fields: object) -> None:
        self.counts.rejected[reason] += 1
        level = "info" if reason in ("unrouted", "unlisted") else "warning"
        self.notify(level, REJECTIONS[reason], now, topic=topic[:200].decode(errors="replace"), **fields)

    def notify(self, level: str, text: str, now: float, **fields: object) -> None:
        """A few of each text get through in a period. The next to do so says how many did not."""
        allowance = self._allowances.get(text)
        if allowance is None or now - allowance.since >= PERIOD:
            if allowance and allowance.used > NOTICES_PER_PERIOD:
                fields["not_logged"] = allowance.used - NOTICES_PER_PERIOD
            allowance = self._allowances[text] = _Allowance(now)
        allowance.used += 1
        if allowance.used <= NOTICES_PER_PERIOD:
            self.notices.append(Notice(level, text, fields))
