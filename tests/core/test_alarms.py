"""From findings to events: thresholds, delays, and rules 8 to 13."""

import math

import msgspec
import pytest

import oracle
from bayesd.core import finish
from bayesd_engine import load
from networks import STORM
from sites import MODEL, STORM_CONFIG, WALL, Scenario

UPS, WEATHER = "sites/north/s1/ups", "weather/north/alert"
ON_BATTERY, ON_LINE = {"status": "OB DISCHRG"}, {"status": "OL"}
DAMAGE = "transformer_damage"

SIGNS = """
[sensors]
a = { topic = "{asset}/a", max_age = "1m" }
b = { topic = "{asset}/b", max_age = "never" }
[evidence]
A.sensor = "a"
B.sensor = "b"
[alarms.fault]
when = { Fault = "true" }
raise_at = 0.7
clear_at = 0.3
"""


@pytest.fixture
def storm(tmp_path):
    return Scenario(tmp_path, STORM_CONFIG)


@pytest.fixture
def damaged(storm):
    storm.send(WEATHER, {"active": True}).send(UPS, ON_BATTERY).repeat(UPS, ON_BATTERY, until=960)
    assert storm.transitions() == ["raised"]
    return storm


def test_a_long_outage_raises_with_its_probability_and_weights(damaged):
    network, findings = load(STORM), {"WeatherAlert": "true", "BatteryPower": "true", "LongOutage": "true"}

    def odds(without=None):
        table = oracle.posterior(
            network, {n: s for n, s in findings.items() if n != without}, ["TransformerDamage"]
        )
        return table[1] / table[0]

    weights = {node: pytest.approx(10 * math.log10(odds() / odds(node)), abs=1e-9) for node in findings}
    expected = {
        "id": "test-1",
        "instance": damaged.site.instance,
        "epoch": "test",
        "seq": 1,
        "time": "2027-01-15T08:15:10.000Z",
        "asset": "s1",
        "alarm": DAMAGE,
        "event": "raised",
        "active": True,
        "degraded": False,
        "probability": pytest.approx(odds() / (1 + odds()), abs=1e-12),
        "severity": "critical",
        "summary": "Probable transformer damage",
        "evidence": [
            {"node": node, "state": "true", "age_s": age, "weight_db": weights[node]}
            for node, age in (("LongOutage", 10), ("WeatherAlert", 910), ("BatteryPower", 10))
        ],
        "missing": [],
        "held": [],
    }
    assert {key: msgspec.to_builtins(getattr(damaged.events[0], key)) for key in expected} == expected


@pytest.mark.parametrize("alert", [True, False, None])
def test_neither_weather_nor_a_brief_outage_raises(storm, alert):
    storm.send(WEATHER, {"active": alert}).repeat(UPS, ON_LINE, until=600)
    storm.repeat(UPS, ON_BATTERY, until=1440).repeat(UPS, ON_LINE, until=3000)
    assert storm.events == []


@pytest.mark.parametrize("alert", [True, False, None])
def test_a_long_outage_raises_in_any_weather_and_clears_with_the_power(storm, alert):
    storm.send(WEATHER, {"active": alert}).repeat(UPS, ON_BATTERY, until=1000).send(UPS, ON_LINE)
    assert storm.transitions() == ["raised", "cleared"]


def test_between_the_thresholds_nothing_changes(tmp_path):
    site = Scenario(tmp_path, SIGNS).send("x/b", "on")
    assert (site.transitions(), site.state().probabilities["fault"]) == ([], pytest.approx(0.4))
    config = SIGNS.replace("0.3", "0.05")
    site = Scenario(tmp_path, config).send("x/b", "on").send("x/a", "on").send("x/a", "off")
    assert (site.transitions(), site.state().probabilities["fault"]) == (
        ["raised"],
        pytest.approx(0.063, abs=1e-3),
    )
    assert site.send("x/b", "off").transitions() == ["raised", "cleared"]


def test_each_delay_needs_its_condition_without_a_break(tmp_path):
    site = Scenario(tmp_path, SIGNS + 'raise_after = "10s"\nclear_after = "20s"')
    for now, value in ((0, "on"), (9, "off"), (10, "on"), (25, "off"), (44, "on"), (45, "off")):
        site.at(now).send("x/a", value)
    events = site.at(100).events
    assert [(event.event, event.time[17:23]) for event in events] == [
        ("raised", "20.000"),
        ("cleared", "05.000"),
    ]


def test_an_alarm_on_several_nodes_uses_their_joint_probability(tmp_path):
    site = Scenario(tmp_path, SIGNS.replace('Fault = "true"', 'Level = "low", B = "true"')).send("x/a", "on")
    expected = oracle.probability(
        site.site.kinds[0].plan.network, {"A": "true"}, {"Level": "low", "B": "true"}
    )
    assert site.state().probabilities["fault"] == pytest.approx(expected, abs=1e-12)


def test_a_short_gap_in_a_run_is_bridged(storm):
    storm.send(UPS, ON_BATTERY).at(890)
    assert storm.finding("LongOutage") is None
    assert storm.send(UPS, ON_BATTERY).finding("LongOutage") == "false"
    assert storm.at(900).finding("LongOutage") == "true"


def test_after_a_long_gap_there_is_no_finding_until_the_new_run_is_long_or_ends(storm):
    storm.send(UPS, ON_BATTERY).at(910).send(UPS, ON_BATTERY).repeat(UPS, ON_BATTERY, until=1809)
    assert storm.state().findings == {"WeatherAlert": None, "BatteryPower": "true", "LongOutage": None}
    assert storm.at(1810).finding("LongOutage") == "true"
    assert storm.at(5000).send(UPS, ON_BATTERY).send(UPS, ON_LINE).finding("LongOutage") == "false"


def test_a_withdrawal_does_not_shorten_a_gap(storm):
    storm.send(UPS, ON_BATTERY).at(110).send(UPS, {"status": "COMMLOST"}).at(1000).send(UPS, ON_BATTERY)
    assert storm.finding("LongOutage") is None


def test_too_few_messages_raise_only_once_a_whole_window_was_observed(tmp_path):
    config = SIGNS.replace(
        'A.sensor = "a"', 'A = { sensor = "a", stat = "count", window = "10m", bins = [5] }'
    )
    site = Scenario(tmp_path, config.replace('Fault = "true"', 'A = "false"')).send(
        "ghost/a", "1", retained=True
    )
    site.send("slow/a", "1").send("well/a", "1").repeat("well/a", "1", until=900)
    raised = [(event.asset, event.time[14:19]) for event in site.events if event.alarm == "fault"]
    assert raised == [("slow", "10:00")]


def test_silence_degrades_an_alarm_and_never_clears_it(damaged):
    _, degraded, silent = damaged.at(1e6).events
    assert (degraded.event, degraded.active, degraded.degraded) == ("degraded", True, True)
    assert degraded.probability < 0.3
    assert degraded.missing == ["BatteryPower", "LongOutage"]
    assert [entry.node for entry in degraded.held] == ["LongOutage"]
    assert (silent.alarm, silent.event, silent.severity, silent.probability) == (
        "silent",
        "raised",
        "major",
        None,
    )
    assert {entry.node: entry.age_s for entry in silent.evidence}["LongOutage"] == 120


@pytest.mark.parametrize(("payload", "last"), [(ON_BATTERY, "restored"), (ON_LINE, "cleared")])
def test_the_sensors_return_settles_a_degraded_alarm(damaged, payload, last):
    damaged.at(1200).send(UPS, payload)
    assert damaged.transitions(DAMAGE) == ["raised", "degraded", last]
    assert damaged.transitions("silent") == ["raised", "cleared"]
    assert not any(event.degraded for event in damaged.events[-2:])


def test_a_return_on_battery_after_a_long_gap_does_not_clear(damaged):
    damaged.at(9000).repeat(UPS, ON_BATTERY, until=9900)
    assert damaged.transitions(DAMAGE) == ["raised", "degraded"]
    assert damaged.repeat(UPS, ON_BATTERY, until=10_000).transitions(DAMAGE)[-1] == "restored"


def test_a_lost_finding_that_weighed_against_is_not_held(tmp_path):
    site = Scenario(tmp_path, SIGNS).send("x/a", "on").send("x/b", "off").send("x/b", "unknown").at(61)
    assert [entry.node for entry in site.list_events("fault")[1].held] == ["A"]


def test_other_findings_can_outweigh_a_held_one(tmp_path):
    site = Scenario(tmp_path, SIGNS, MODEL.replace("[0.4, 0.6]", "[0.01, 0.99]")).send("x/a", "on").at(61)
    assert site.send("x/b", "off").transitions("fault") == ["raised", "degraded", "cleared"]


def test_of_two_findings_that_say_the_same_one_is_held(tmp_path):
    model = MODEL.replace("[0.99, 0.01]", "[1, 0]").replace("[[0.9, 0.1], [0.4", "[[1, 0], [0.4")
    site = Scenario(tmp_path, SIGNS.replace("never", "1m"), model).send("x/a", "on").send("x/b", "on")
    assert site.at(100).transitions("fault") == ["raised", "degraded"]
    assert all(math.isfinite(entry.weight_db) for entry in site.events[0].evidence)


def test_current_findings_decide_if_the_held_ones_make_them_impossible(tmp_path):
    model = MODEL.replace("[0.99, 0.01]", "[1, 0]").replace("[0.4, 0.6]", "[0, 1]")
    site = Scenario(tmp_path, SIGNS, model).send("x/a", "on").at(61).send("x/b", "off")
    assert site.transitions("fault") == ["raised", "degraded", "cleared"]


def test_a_degraded_alarm_that_goes_on_to_clear_is_not_called_restored(tmp_path):
    site = Scenario(tmp_path, SIGNS + 'clear_after = "30s"').send("x/a", "on").at(61).send("x/a", "off")
    assert site.at(100).transitions("fault") == ["raised", "degraded", "cleared"]


def test_shared_sensors_do_not_keep_a_dark_site_from_being_reported(storm):
    storm.send(UPS, ON_LINE).repeat(WEATHER, {"active": False}, until=600)
    assert [(event.alarm, event.time) for event in storm.events] == [("silent", "2027-01-15T08:02:00.000Z")]


def test_a_site_never_heard_from_has_not_gone_silent(storm):
    assert storm.send(UPS, ON_LINE, retained=True).send(UPS, "junk").at(1e4).events == []


def test_time_cut_off_from_the_broker_is_nobodys_silence(storm):
    storm.send(UPS, ON_LINE).send("sites/north/s2/ups", ON_LINE).at(30).core.disconnected(storm.moment)
    storm.at(1000).core.connected(storm.moment)
    assert storm.repeat(UPS, ON_LINE, until=1119).events == []
    assert [(event.asset, event.alarm) for event in storm.at(1120).events] == [("s2", "silent")]


def test_impossible_evidence_changes_no_alarm_and_names_the_conflict(tmp_path):
    model = MODEL.replace("[0.99, 0.01]", "[1, 0]").replace("[0.4, 0.6]", "[0, 1]")
    config = SIGNS + '[sensors.c]\ntopic = "{asset}/c"\nmax_age = "1h"\n[evidence.Level]\nsensor = "c"'
    site = Scenario(tmp_path, config, model).send("x/c", "low").send("x/a", "on").send("x/b", "off")
    assert (site.transitions("fault"), site.state().probabilities) == (["raised"], {"fault": None})
    assert site.notices[0].fields == {"asset": "x", "findings": {"A": "true", "B": "false"}}
    assert finish(site.core.census(9)).probabilities == []
    assert site.send("x/a", "off").transitions("fault") == ["raised", "cleared"]


def test_a_step_of_the_wall_clock_raises_and_clears_nothing(storm):
    storm.wall_offset = 0
    storm.send(UPS, ON_BATTERY).repeat(UPS, ON_BATTERY, until=300)
    storm.wall_offset = WALL
    assert storm.repeat(UPS, ON_BATTERY, until=909).events == []
    assert [event.time for event in storm.at(910).events] == ["2027-01-15T08:15:10.000Z"]
