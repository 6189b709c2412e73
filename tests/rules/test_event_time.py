"""Samples take effect at their timestamps, however they arrive."""

import random
from itertools import batched

import pytest

from bayesd.core.sensors import history
from sites import WALL, Scenario

CONFIG = """
sensors.v = { topic = "v/{asset}", each = "@", field = "v", time = "t", max_age = "2m" }
sensors.w = { topic = "w/{asset}", each = "@", field = "v", time = "t", max_age = "2m" }
sensors.difference.expr = "v - w"
alarms.fault = { when.Fault = true, raise_at = 0.7 }
evidence.A = { sensor = "%s", %s }
"""
STATISTICS = [
    "bins = [1], deadband = 2",
    *(f'stat = "{stat}", window = "10m", bins = [1]' for stat in ("mean", "min", "max", "slope", "increase")),
    *(f'stat = "{stat}", window = "10m", bins = [30]' for stat in ("sum", "count")),
    'stat = "mean", window = "10m", bins = [1], deadband = 0.5',
    'stat = "duration", bins = [400]',
    'stat = "cusum", slack = 1, bins = [500]',
]


def create_samples(rng):
    times = [time for time in range(0, 900, 10) if rng.random() < 0.8 and not 300 < time < 450]
    return [(topic, {"t": WALL + t, "v": rng.choice([0, 1, 2, 5, None])}) for t in times for topic in "vw"]


def get_outcome(site):
    [evidence] = site.core.viewer.assets["x"].evidence
    value = evidence.statistic.value(site.now) if hasattr(evidence, "statistic") else None
    return evidence.finding, value


@pytest.mark.parametrize("sensor", ["v", "difference"])
@pytest.mark.parametrize("statistic", STATISTICS)
def test_batched_shuffled_and_repeated_samples_give_same_statistic(tmp_path, sensor, statistic):
    for seed in range(3):
        samples = create_samples(rng := random.Random(seed))
        samples += [(topic, {"t": WALL + 900, "v": value}) for topic, value in (("v", 3), ("w", 1))]
        singly, disordered = (Scenario(tmp_path, CONFIG % (sensor, statistic)) for _ in range(2))
        for topic, sample in samples:
            singly.at(sample["t"] - WALL).send(f"{topic}/x", [sample])
        parts = [part for part in batched(samples, 12, strict=False) for _ in range(rng.randint(1, 2))]
        for index in range(len(parts) - 1):
            if rng.random() < 0.5:
                parts[index : index + 2] = parts[index + 1], parts[index]
        for part in parts:
            disordered.at(max(disordered.now, part[-1][1]["t"] - WALL))
            for name in rng.sample("vw", 2):
                disordered.send(f"{name}/x", [sample for topic, sample in part if topic == name])
        assert get_outcome(disordered.at(905)) == pytest.approx(get_outcome(singly.at(905)))


def test_stale_sample_counts_in_window_but_is_no_reading(tmp_path):
    site = Scenario(tmp_path, CONFIG % ("v", 'stat = "count", window = "1h", bins = [2]'))
    site.send("v/x", [{"t": WALL - 600, "v": 1}]).send("v/x", [{"t": WALL - 900, "v": 1}])
    assert (site.reading("v"), site.finding("A"), site.rejected) == (None, "true", {"stale": 2})


def test_forwarded_backlog_of_single_messages_raises_nothing_midway(tmp_path):
    site = Scenario(tmp_path, (CONFIG % ("v", "bins = [1]")).replace('"2m"', '"1h"'))
    for index, value in enumerate([0, 5, 5, 0, 0]):
        site.at(index / 100).send("v/x", [{"t": WALL - 600 + 60 * index, "v": value}])
    assert site.at(10).events == []


def test_constant_lag_of_fast_sensor_does_not_defer_alarm(tmp_path):
    site = Scenario(tmp_path, CONFIG % ("v", "bins = [1]"))
    for index in range(30):
        site.at(index / 10).send("v/x", [{"t": WALL - 30 + site.now, "v": 5 * (index == 29)}])
    assert site.transitions() == ["raised"]


def test_silent_event_states_how_far_behind_timestamps_are(tmp_path):
    site = Scenario(tmp_path, CONFIG % ("v", "bins = [1]")).send("v/x", [{"t": WALL - 6 * 3600, "v": 5}])
    [event] = site.at(121).events
    assert (event.alarm, event.sensors[0].reason) == ("silent", "its timestamps are 6 h (21600 s) behind")


def test_unparsable_timestamp_is_counted_and_dated_by_arrival(tmp_path):
    site = Scenario(tmp_path, CONFIG % ("v", "bins = [1]")).send("v/x", [{"t": "soon", "v": 5}, {"v": 5}])
    assert (site.reading("v"), site.core.counts.unparsable_timestamps, len(site.notices)) == (5, 1, 1)


def test_history_is_bounded_and_sample_beyond_it_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "MAX_ENTRIES", 100)
    site = Scenario(tmp_path, CONFIG % ("v", 'stat = "count", window = "1h", bins = [1001]'))
    for index in range(1000):
        site.at(index / 10).send("v/x", [{"t": WALL + site.now, "v": 1}])
    assert len(site.core.viewer.assets["x"].sensors[0].history.times) < 120
    assert (site.send("v/x", [{"t": WALL + 0.05, "v": 1}]).finding("A"), site.rejected) == (
        "false",
        {"stale": 1},
    )
    assert site.send("v/x", [{"t": WALL + 95.05, "v": 1}]).finding("A") == "true"


def test_queued_reading_accumulates_time_only_from_arrival(tmp_path):
    config = """
    sensors.v = { topic = "v", max_age = "1h" }
    evidence.A = { sensor = "v", stat = "cusum", slack = 1, bins = [500] }
    """
    site = Scenario(tmp_path, config).send("v", 0)
    site.core.disconnected(site.moment)
    site.at(1800).send("v", 5).core.connected(site.moment)
    assert [site.at(time).finding("A") for time in (1801, 1930, 3601)] == ["false", "true", None]
