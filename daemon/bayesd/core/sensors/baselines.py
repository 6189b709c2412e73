"""A sensor that compares a value with what was usual for its own asset during a warm-up."""

import math
import statistics
from array import array
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from bayesd.config.specs import BaselineSpec
from bayesd.core.agenda import Agenda
from bayesd.core.intake.reader import Reader
from bayesd.core.sensors.derived import Derived
from bayesd.core.sensors.sensor import Sensor
from bayesd.core.windows.base import ROUNDING
from bayesd.notation.values import LARGEST, Reading

if TYPE_CHECKING:
    from bayesd.core.assets import Asset

BLOCKS = 32  # into which a warm-up is cut, so that the odd ones can be left out
ODD = 3.0  # times as far from the usual level as three blocks in four are
STEADY_SPREAD = 0.01  # as a share of the level, for a value that never varied


class Baseline(Derived):
    """Has no reading while it warms up. After that nothing moves the level, so no fault becomes normal."""

    __slots__ = (
        "covered",
        "held",
        "level",
        "mark",
        "mean",
        "means",
        "rules",
        "spread",
        "squares",
        "variances",
    )

    def __init__(self, reader: Reader, agenda: Agenda, assets: list[Asset], rules: BaselineSpec) -> None:
        super().__init__(reader, agenda, assets, None)
        self.rules = rules
        self.mark: Reading | None = None  # the last reading of `relearn_on`
        self._start_over()

    def inputs(self) -> Sequence[Sensor | None]:
        return self.upstream[: len(self.rules.of.inputs)]

    def wake(self, now: float) -> None:
        self.agenda.outdated[self] = None

    def compute(self, readings: Sequence[Any], at: float, now: float) -> float | None:
        value = self.rules.of.evaluate(readings[: len(self.rules.of.inputs)])
        if at >= self.dated:  # a late sample is compared, but not learned from
            if self.rules.relearn_on and (mark := readings[-1]) is not None:
                if self.mark not in (None, mark):
                    self._start_over()
                self.mark = mark
            if self.level is None:
                self._warm_up(value if value is not None and abs(value) <= LARGEST else None, at, now)
        if value is None or self.level is None:
            return None
        if self.rules.compare == "ratio":
            return value / self.level if self.level else None
        if self.rules.compare == "difference":
            return value - self.level
        spread = max(self.spread, self.rules.least_spread) or STEADY_SPREAD * abs(self.level) or 1.0
        return (value - self.level) / spread

    def _start_over(self) -> None:
        self.level: float | None = None
        self.spread = 0.0
        self.held: float | None = None  # the value since `dated`, while warming up
        self.means, self.variances = array("d"), array("d")  # of the finished blocks
        self.covered = self.mean = self.squares = 0.0  # of the open one

    def _warm_up(self, value: float | None, at: float, now: float) -> None:
        """Values weigh by the time for which they held, and not at all while the asset has an alarm."""
        block = self.rules.warm_up / BLOCKS
        in_alarm = any(alarm.active for asset in self.assets for alarm in asset.alarms)
        if self.held is not None and not in_alarm:
            self._weigh(self.held, at - self.dated, block)
        self.held = value
        if len(self.means) == BLOCKS:
            self.level, self.spread = _usual(self.means, self.variances, self.rules.least_spread)
            self.means, self.variances, self.held = array("d"), array("d"), None
        elif value is not None and not self._is_driven_by_samples():
            # A steady value brings no update, so a timer ends the block. In an alarm it only looks again.
            self.agenda.wake_by(self, max(at + (block if in_alarm else block - self.covered), now))

    def _is_driven_by_samples(self) -> bool:
        """A timer would run ahead of timestamped samples, which may come in batches."""
        specs = (sensor.reader.spec for sensor in self.inputs() if sensor)
        return bool(self.history) and not any(spec.topic and spec.max_age == math.inf for spec in specs)

    def _weigh(self, value: float, seconds: float, block: float) -> None:
        while len(self.means) < BLOCKS:
            if (share := min(seconds, block - self.covered)) > 0:  # a reload can shorten the blocks
                seconds -= share
                self.covered += share
                offset = value - self.mean
                self.mean += offset * (share / self.covered)
                self.squares += share * offset * (value - self.mean)
            if self.covered < block - ROUNDING:
                return
            self.means.append(self.mean)
            self.variances.append(max(self.squares, 0.0) / self.covered)
            self.covered = self.mean = self.squares = 0.0


def _usual(means: Sequence[float], variances: Sequence[float], least_spread: float) -> tuple[float, float]:
    """The mean and standard deviation over the blocks, less up to a quarter that stand out."""
    middle = statistics.median(means)
    blocks = sorted(
        (math.hypot(m - middle, math.sqrt(v)), m, v) for m, v in zip(means, variances, strict=True)
    )
    limit = ODD * max(blocks[len(blocks) * 3 // 4 - 1][0], least_spread)
    kept = [(mean, variance) for distance, mean, variance in blocks if distance <= limit]
    level = middle + statistics.fmean(mean - middle for mean, _ in kept)
    return level, math.sqrt(statistics.fmean(variance + (mean - level) ** 2 for mean, variance in kept))
