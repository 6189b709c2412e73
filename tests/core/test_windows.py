"""Every statistic against a naive reference that keeps all readings: rule 7."""

import bisect
import math
import random
import sys
from itertools import pairwise

import numpy as np
import pytest

from bayesd.config import load_site
from bayesd.core import Core, Moment
from bayesd.notation.times import parse_instant
from sites import WALL, Scenario, write_site

WINDOW, MAX_AGE = 100.0, 30.0
CONFIG = f"""
[sensors.s]
topic = "s"
max_age = "{MAX_AGE}s"
[evidence.Level]
sensor = "s"
stat = "%s"
window = "{WINDOW}s"
bins = %s
"""
EDGES = {
    "mean": [3, 5],
    "fraction": [0.6, 0.85],
    "min": [1, 3],
    "max": [6, 8],
    "any": [0.5, 2],
    "all": [0.5, 2],
    "slope": [-0.02, 0.02],
    "sum": [40, 200],
    "count": [10, 50],
    "increase": [15, 60],
}
STATES = ["low", "normal", "high"]


def reference(stat, readings, now, start):
    """`readings` are (time, value or None), and the window is from `start` to `now`."""
    readings = [reading for reading in readings if reading[0] <= now]
    if stat in ("sum", "count"):
        return sum(1 if stat == "count" else v for t, v in readings if t > start and v is not None)
    if not readings or readings[-1][1] is None or now - readings[-1][0] > MAX_AGE:
        return None
    ends = [t for t, _ in readings[1:]] + [now]
    held = [
        (t, min(end, t + MAX_AGE), v) for (t, v), end in zip(readings, ends, strict=True) if v is not None
    ]
    if stat == "increase":
        total, level, drop = 0, None, None
        for previous, (time, _, value) in pairwise([None, *held]):
            if previous is None or time - previous[1] >= WINDOW:
                level, drop = value, None
            if drop and value <= 0.9 * level:  # the restart is confirmed
                total, level = total + drop[1] * (drop[0] > start), drop[1]
            drop = (time, value) if value <= 0.9 * level and value < level else None
            total, level = total + max(value - level, 0) * (time > start), max(level, value)
        return total
    begin, end, value = np.array([(max(t, start), end, v) for t, end, v in held if end > start]).T
    if stat in ("fraction", "any", "all"):
        value = (value != 0) * 1.0
    if stat in ("max", "any", "min", "all"):
        return value.max() if stat in ("max", "any") else value.min()
    weight = end - begin
    mean = np.average(value, weights=weight)
    if stat != "slope":
        return mean
    middle = (begin + end) / 2 - np.average((begin + end) / 2, weights=weight)
    variance = (weight * (middle**2 + weight**2 / 12)).sum()
    return (weight * middle * value).sum() / variance if weight.sum() >= WINDOW / 10 else None


def random_readings(rng):
    readings, now, level = [], 0.0, 4
    for _ in range(14):
        every, level = rng.choice([0.1, 1, 7, 25, 60]), rng.choice([0, 1, 4, 7, level])
        for _ in range(min(int(120 / every), 120)):
            now += every * rng.uniform(0.2, 1.8)
            value = level and level + rng.choice([0, 0, 0.5, 2])
            readings.append((now, None if rng.random() < 0.02 else value))
    return readings


@pytest.mark.parametrize("stat", EDGES)
@pytest.mark.parametrize("seed", range(3))
def test_findings_agree_with_the_reference_to_within_two_percent_of_the_window(tmp_path, stat, seed):
    rng, site = random.Random(seed), Scenario(tmp_path, CONFIG % (stat, EDGES[stat]))
    readings, seen = random_readings(rng), set()
    looks = [(rng.uniform(readings[0][0], readings[-1][0] + 150), "look") for _ in range(150)]

    def expected(now, slack):
        value = reference(stat, readings, now, now - WINDOW - slack)
        return None if value is None else STATES[bisect.bisect_right(EDGES[stat], value)]

    for now, value in sorted(readings + looks, key=lambda entry: entry[0]):
        site.at(now)
        if value != "look":
            site.send("s", value)
        elif (found := site.finding("Level")) != expected(now, 0):
            slacks = np.linspace(0, 1, 9)
            assert found in {expected(now - 0.5 * late, 1.5 * wide) for late in slacks for wide in slacks}, (
                now
            )
        else:
            seen.add(found)
    assert len(seen) >= 2


@pytest.mark.parametrize("stat", ["mean", "slope", "min", "max", "fraction"])
def test_one_signal_at_1_hz_and_at_100_hz_gives_the_same_alarms(tmp_path, stat):
    edges = {"slope": [-0.02, 0.02], "fraction": [0.2, 0.6]}.get(stat, [3, 5])
    alarms = "".join(f'[alarms.{state}]\nwhen.Level = "{state}"\nraise_at = 0.99\n' for state in STATES)

    def events(rate):
        core = Core(load_site(write_site(tmp_path, CONFIG % (stat, edges) + alarms)), "test")
        for now in np.arange(650 * rate) / rate:
            value = 4 + 3.5 * math.sin(now / 100)
            payload = b"%d" % (value > 3) if stat == "fraction" else b"%.6f" % value
            core.receive([(b"s", payload, False)], Moment(float(now), WALL + now))
        return [(event.alarm, event.event, parse_instant(event.time)) for event in core.take_events()]

    slow, fast = events(1), events(100)
    assert len(slow) >= 5
    assert slow == [(alarm, event, pytest.approx(time, abs=0.02 * WINDOW)) for alarm, event, time in fast]


@pytest.mark.parametrize("stat", EDGES)
def test_a_windows_memory_is_bounded_whatever_the_rate(tmp_path, stat):
    site = Scenario(tmp_path, CONFIG % (stat, EDGES[stat])).send("s", 1)
    for step in range(12_000):
        site.at(step / 50).send("s", None if step % 7 == 0 else (-step if stat == "max" else step))
    statistic = site.core._assets[site.site.instance].evidence[0].statistic
    parts = [getattr(statistic, name) for kind in type(statistic).__mro__[:-1] for name in kind.__slots__]
    assert sum(map(sys.getsizeof, parts)) < 6000
    assert len(site.core._agenda._timers) < 200


@pytest.mark.parametrize("stat", ["mean", "sum", "slope"])
def test_a_wild_reading_leaves_no_trace_once_it_has_left_the_window(tmp_path, stat):
    site = Scenario(
        tmp_path, CONFIG % (stat, {"mean": [4.4, 4.6], "sum": [440, 460], "slope": [-0.01, 0.01]}[stat])
    )
    for second in range(170):
        site.at(second).send("s", 3.4e38 if second == 50 else 4 + second % 2)
    assert site.finding("Level") == "normal"


def test_a_counters_rounding_is_not_a_reset(tmp_path):
    site = Scenario(tmp_path, CONFIG % ("increase", [1, 10]))
    seen = [site.send("s", value).finding("Level") for value in (5000.2, 5000.1, 5000.9, 3, 3, 12)]
    assert seen == ["low", "low", "low", "low", "normal", "high"]


@pytest.mark.parametrize("stat", ["mean", "min", "max", "slope", "sum"])
def test_noise_that_cannot_reach_an_edge_sets_no_timer(tmp_path, stat):
    edges = [-1, 1] if stat == "slope" else [-5, 5000]
    site, rng = Scenario(tmp_path, (CONFIG % (stat, edges)).replace(f"{MAX_AGE}s", "never")), random.Random(0)
    for second in range(50):
        site.at(second).send("s", rng.uniform(3, 5))
    assert (site.finding("Level"), site.core.deadline) == ("normal", math.inf)


def test_a_steady_signal_sets_no_timer_but_its_lapse(tmp_path):
    site = Scenario(tmp_path, (CONFIG % ("mean", [3, 5])).replace(f"{MAX_AGE}s", "never"))
    site.send("s", 1).at(10).send("s", 3).at(500)
    assert (site.finding("Level"), site.core.deadline) == ("normal", math.inf)
