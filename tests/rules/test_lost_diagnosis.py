"""Gaps, reconnections and conflicts, and the built-in alarms that report them."""

import pytest

from bayesd.errors import ConfigError
from sites import MODEL, Scenario

CONFIG = """
sensors.a = { topic = "{asset}/a", max_age = "5m", availability = "{asset}/status" }
sensors.b = { topic = "{asset}/b", max_age = "1h" }
evidence.A.sensor = "a"
evidence.B.sensor = "b"
alarms.fault = { when.Fault = true, raise_at = 0.7 }
"""
DELAYED = CONFIG.replace("0.7", '0.7, raise_after = "100s"')
CONFLICT_MODEL = """
nodes.Fault.table = [0.9, 0.1]
nodes.A = { parents = ["Fault"], table = [[1, 0], [0, 1]] }
nodes.B = { parents = ["Fault"], table = [[1, 0], [0, 1]] }
nodes.C = { parents = ["Fault"], table = [[1, 0], [0, 1]] }
nodes.Other.table = [0.9, 0.1]
"""
CONFLICT_CONFIG = (
    CONFIG
    + """
sensors.c = { topic = "{asset}/c", max_age = "1h" }
sensors.other = { topic = "{asset}/other", max_age = "1h" }
evidence.C.sensor = "c"
evidence.Other.sensor = "other"
alarms.other = { when.Other = true, raise_at = 0.7 }
"""
)


def start_site(directory, config=CONFIG, a="false"):
    return Scenario(directory, config).send("x/b", "true").send("x/a", a)


@pytest.mark.parametrize(
    ("gap_value", "gap_s", "raised_at"), [("null", 30, 130), ("null", 101, 261), ("false", 30, 190)]
)
def test_gap_pauses_delay_and_contradiction_or_long_gap_restarts_it(tmp_path, gap_value, gap_s, raised_at):
    site = start_site(tmp_path, DELAYED, a="true").at(60).send("x/a", gap_value)
    site.at(60 + gap_s).send("x/a", "true")
    assert site.at(raised_at - 1).transitions("fault") == []
    assert site.at(raised_at).transitions("fault") == ["raised"]


def test_other_sensor_can_contradict_condition_during_gap(tmp_path):
    site = start_site(tmp_path, DELAYED.replace("0.7", "0.9"), a="true").at(60).send("x/a", "null")
    site.send("x/b", "false").send("x/b", "true").at(70).send("x/a", "true")
    assert [site.at(time).transitions("fault") for time in (169, 170)] == [[], ["raised"]]


def test_reading_returns_with_original_age_after_brief_reconnection(tmp_path):
    site = start_site(tmp_path).at(100).send("x/status", "offline")
    assert site.reading("a") is None
    assert site.at(159).send("x/status", "online").at(299).reading("a") is False
    assert site.events == []
    assert site.at(301).reading("a") is None


def test_reconnection_keeps_deadband_state(tmp_path):
    config = CONFIG.replace('A.sensor = "a"', 'A = { sensor = "a", bins = [10], deadband = 2 }')
    site = start_site(tmp_path, config, a=11).send("x/a", 9).send("x/status", "offline")
    assert site.at(2).send("x/status", "online").finding("A") == "true"


def test_longer_disconnection_raises_sensor_lost_and_restores_nothing(tmp_path):
    site = start_site(tmp_path).send("x/status", "offline").at(61).send("x/status", "online")
    [event] = site.events
    assert (event.alarm, event.severity, site.reading("a")) == ("sensor_lost", "minor", None)
    assert [(each.sensor, each.reason) for each in event.sensors] == [
        ("a", "its availability topic says offline")
    ]
    assert site.send("x/a", "false").transitions() == ["raised", "cleared"]


@pytest.mark.parametrize("is_status_first", [True, False])
@pytest.mark.parametrize(("status", "expected"), [("online", True), ("offline", None)])
def test_retained_reading_counts_once_while_online(tmp_path, is_status_first, status, expected):
    site, messages = Scenario(tmp_path, CONFIG), [("x/status", status), ("x/a", "true")]
    for topic, payload in messages if is_status_first else reversed(messages):
        site.send(topic, payload, retained=True)
    assert site.reading("a") is expected
    assert site.at(200).send("x/a", "true", retained=True).at(301).reading("a") is None


def test_silent_replaces_sensor_lost(tmp_path):
    events = start_site(tmp_path).at(4000).events
    assert [(e.alarm, e.event) for e in events] == [
        ("sensor_lost", "raised"),
        ("silent", "raised"),
        ("sensor_lost", "cleared"),
    ]


@pytest.mark.parametrize(
    "evidence",
    ['A = { sensor = "a", stat = "count", window = "1h", bins = [5] }', 'Unrelated.sensor = "a"'],
)
def test_event_counter_or_irrelevant_sensor_is_no_loss(tmp_path, evidence):
    model = MODEL + "[nodes.Unrelated]\ntable = [0.5, 0.5]"
    site = Scenario(tmp_path, CONFIG.replace('A.sensor = "a"', evidence), model)
    assert site.send("x/b", "false").send("x/a", "true").at(1000).events == []


def test_required_sensor_that_is_false_is_no_loss(tmp_path):
    site = start_site(tmp_path, CONFIG.replace('max_age = "5m"', 'max_age = "5m", requires = "b"'))
    assert site.send("x/b", "false").at(1000).send("x/b", "true").at(1299).events == []
    assert site.at(1301).transitions("sensor_lost") == ["raised"]


def test_closed_sensor_lost_raises_again_only_for_new_loss(tmp_path):
    site = start_site(tmp_path).at(400)
    assert site.command("close", alarm="sensor_lost").ok
    assert site.at(500).transitions() == ["raised", "closed"]
    assert site.send("x/a", "false").send("x/a", "null").transitions() == ["raised", "closed", "raised"]


def test_built_in_alarms_take_severity_delay_and_enabled(tmp_path):
    settings = (
        'alarms.sensor_lost = { severity = "critical", raise_after = "1m" }\nalarms.silent.enabled = false'
    )
    site = start_site(tmp_path, CONFIG + settings).send("x/a", "null")
    assert site.at(59).events == []
    assert [(event.alarm, event.severity) for event in site.at(9000).events] == [("sensor_lost", "critical")]
    with pytest.raises(ConfigError, match=r"alarms\.silent.*raise_at"):
        Scenario(tmp_path, CONFIG + "alarms.silent.raise_at = 0.5")


def test_own_alarm_may_have_name_of_newer_built_in_alarm(tmp_path):
    site = start_site(tmp_path, CONFIG.replace("alarms.fault", "alarms.sensor_lost"), a="true")
    assert [(event.event, event.probability > 0.7) for event in site.events] == [("raised", True)]


def test_conflict_blocks_only_dependent_alarms_until_it_ends(tmp_path):
    site = Scenario(tmp_path, CONFLICT_CONFIG, CONFLICT_MODEL)
    for sensor, value in (("a", "true"), ("b", "false"), ("c", "false"), ("other", "true")):
        site.send(f"x/{sensor}", value)
    assert [event.alarm for event in site.events] == ["fault", "evidence_conflict", "other"]
    assert site.events[1].conflict == {"A": "true", "B": "false"}
    assert (site.state().probabilities, site.finding("A")) == ({"fault": None, "other": 1.0}, "true")
    site.send("x/a", "false")
    assert site.transitions("fault") == site.transitions("evidence_conflict") == ["raised", "cleared"]


def test_loss_of_conflicting_findings_clears_no_alarm(tmp_path):
    site = Scenario(tmp_path, CONFLICT_CONFIG, CONFLICT_MODEL).send("x/a", "true").send("x/b", "false")
    assert "cleared" not in site.send("x/b", "null").send("x/a", "null").transitions("fault")
