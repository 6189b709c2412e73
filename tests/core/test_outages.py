"""Time without a broker: it is no silence, it completes no delay, and it disables no alarm."""

import math
import random

import pytest

from bayesd.core import Core
from bayesd.core.outages import MAX_OUTAGE_COUNT, OutageLog
from sites import Scenario

CONFIG = """
sensors.s = { topic = "s/{asset}", max_age = "10m" }
evidence.A.sensor = "s"
alarms.fault = { when.Fault = true, raise_at = 0.7 }
"""
DELAYED = CONFIG.replace("0.7", '0.7, raise_after = "5s", clear_after = "5s"')


class LiveScenario(Scenario):
    """As in the daemon, the core is not traced, and waits for the broker before a timer changes an alarm."""

    def __init__(self, directory, config):
        super().__init__(directory, config)
        self.core = Core(self.site, "test", wary=True)

    def run_until(self, end):
        while self.core.deadline <= end:
            self.at(self.core.deadline).confirm()
        return self.at(end)

    def confirm(self):
        self.core.answered(self.moment)
        return self._collect()

    def interrupt(self, duration, backlog=(), undetected_s=0.0):
        self.core.disconnected(self.moment, undetected_s=undetected_s)
        self.at(self.now + duration)
        for topic, payload in backlog:
            self.send(topic, payload)
        self.core.connected(self.moment)
        return self.confirm()


def test_backlog_that_contradicts_running_delays_changes_no_alarm(tmp_path):
    site = LiveScenario(tmp_path, DELAYED).send("s/b", "true").run_until(10)
    site.command("ack", asset="b", alarm="fault")
    site.send("s/a", "true").send("s/b", "false")
    site.interrupt(6, [("s/a", "true"), ("s/a", "false"), ("s/b", "true")]).run_until(100)
    assert [(event.asset, event.event) for event in site.events] == [("b", "raised"), ("b", "acknowledged")]


def test_uncontradicted_delay_completes_after_backlog_with_its_own_time(tmp_path):
    site = LiveScenario(tmp_path, DELAYED).send("s/a", "true").interrupt(60)
    assert [(event.event, event.time) for event in site.events] == [("raised", "2027-01-15T08:00:05.000Z")]


def test_duration_that_passes_its_edge_during_outage_waits_for_backlog(tmp_path):
    config = CONFIG.replace('A.sensor = "s"', 'A = { sensor = "s", stat = "duration", bins = [30] }')
    site = LiveScenario(tmp_path, config).send("s/a", "true").send("s/b", "true")
    site.interrupt(60, [("s/a", "true"), ("s/b", "true"), ("s/a", "false")])
    assert [(event.asset, event.event) for event in site.events] == [("b", "raised")]


def test_transitions_without_delay_in_backlog_are_all_kept(tmp_path):
    site = LiveScenario(tmp_path, CONFIG).send("s/a", "false")
    assert site.interrupt(60, [("s/a", "true"), ("s/a", "false")]).transitions() == ["raised", "cleared"]


@pytest.mark.parametrize(
    ("evidence", "alarm"),
    [('A.sensor = "s"', "silent"), ('A = { sensor = "s", stat = "silence", bins = [500] }', "fault")],
)
def test_frequent_reconnections_do_not_disable_silence(tmp_path, evidence, alarm):
    site = LiveScenario(tmp_path, CONFIG.replace('A.sensor = "s"', evidence)).send("s/a", "false")
    while not site.transitions(alarm) and site.now < 5000:
        site.run_until(site.now + 5).interrupt(5)
    connected_s = site.now / 2
    assert site.transitions(alarm) == ["raised"]
    assert connected_s == pytest.approx(600 if alarm == "silent" else 500, rel=0.05)


def test_first_outage_restarts_silent_timeout(tmp_path):
    site = LiveScenario(tmp_path, CONFIG).send("s/a", "false").run_until(590).interrupt(20)
    assert site.run_until(1209).transitions() == []
    assert site.run_until(1211).transitions("silent") == ["raised"]


def test_silence_evidence_does_not_count_undetected_outage(tmp_path):
    config = CONFIG.replace('A.sensor = "s"', 'A = { sensor = "s", stat = "silence", bins = [15] }')
    site = LiveScenario(tmp_path, config).send("s/a", "false").at(20).interrupt(1, undetected_s=18)
    assert site.run_until(35).transitions() == []
    assert site.run_until(37).transitions() == ["raised"]


def test_brief_reconnections_do_not_hold_count_for_ever(tmp_path):
    config = CONFIG.replace(
        'A.sensor = "s"', 'A = { sensor = "s", stat = "count", window = "1h", bins = [1] }'
    )
    site = LiveScenario(tmp_path, config).send("s/a", "true")
    for _ in range(3):
        site.run_until(site.now + 1800).interrupt(2)
    assert site.transitions("fault") == ["raised", "cleared"]


def test_merged_outages_keep_connected_time_within_a_fifth():
    rng, log, now, outages = random.Random(1), OutageLog(), 0.0, []
    for _ in range(5000):
        log.begin_outage(start := now + rng.uniform(10, 30))
        log.end_outage(now := start + rng.uniform(0, 5))
        outages.append((start, now))
    assert len(log.outages) == MAX_OUTAGE_COUNT
    for since in (0.0, now / 2, now - 5000, now - 500):
        first, *later = [outage for outage in outages if outage[1] > since]
        expected = now - first[1] - math.fsum(end - start for start, end in later)
        assert 0.8 * expected <= now - log.get_timeout_start(since) <= expected + 1e-6


@pytest.mark.parametrize("payload", ["junk", "", "null", b"\xff"])
def test_payload_without_reading_creates_no_asset_or_shared_sensor(tmp_path, payload):
    config = (
        'fleet.max_assets = 2\nsensors.w = { topic = "w/{zone}", max_age = "1m" }\nevidence.B.sensor = "w"\n'
    )
    site = LiveScenario(tmp_path, config + CONFIG.replace("s/{asset}", "s/{zone}/{asset}"))
    for index in range(10):
        site.send(f"s/z/junk{index}", payload).send(f"w/junk{index}", payload)
    assert site.send("s/z/real", "true").transitions() == ["raised"]
    assert (site.core.asset_count, site.core._fleets[0].sensor_count) == (1, 2)


def test_asset_with_only_stale_readings_raises_silent(tmp_path):
    site = LiveScenario(tmp_path, CONFIG.replace("max_age", 'field = "v", time = "t", max_age'))
    site.send("s/a", {"v": True, "t": "2026-01-01T00:00:00Z"})
    assert [(event.alarm, event.event) for event in site.run_until(601).events] == [("silent", "raised")]
