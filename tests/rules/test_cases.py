"""Each directory in `cases/` is an input that once gave a wrong result. Its `case.json` is model-labelled."""

import json
from pathlib import Path

import pytest

from commands import bayesd

CASES = Path(__file__).parent / "cases"


def replay_case(name, file=None, *options):
    """Run the case's command, and return its events and its traces."""
    _, command, *arguments = json.loads((CASES / name / "case.json").read_text())["command"].split()
    arguments = [file if argument == "FILE" else argument for argument in arguments]
    result = bayesd(command, *(CASES / name / each for each in arguments[:2]), *arguments[2:], *options)
    assert result.status == 0, result.err
    records = list(map(json.loads, result.out.splitlines()))
    return [r for r in records if "event" in r], [r for r in records if "readings" in r]


def list_transitions(events, alarm=None):
    return [(e["asset"], e["alarm"], e["event"]) for e in events if alarm in (None, e["alarm"])]


@pytest.mark.parametrize(
    ("name", "file", "expected"),
    [
        ("count-duplicates-and-order", "resent.jsonl", []),
        ("count-duplicates-and-order", "swapped.jsonl", ["raised"]),
        ("error-text-with-token", None, ["raised", "degraded"]),
        ("old-timestamps-clear", None, ["raised", "degraded"]),
        ("old-timestamps-raise", None, []),
        ("or-with-missing-operand", None, ["raised", "raised"]),
        ("retained-while-online", None, ["raised"]),
        ("timestamped-batches", "spike-batched.jsonl", []),
        ("timestamped-batches", "spike-single.jsonl", []),
    ],
)
def test_fault_alarm_has_expected_transitions(name, file, expected):
    assert [event for *_, event in list_transitions(replay_case(name, file)[0], "fault")] == expected


def test_overload_is_raised_when_its_batch_arrives():
    first, *_ = replay_case("timestamped-batches", "overload-batched.jsonl")[0]
    assert (first["event"], first["time"][11:16]) == ("raised", "10:59")


def test_alert_does_not_count_before_its_start_key():
    assert replay_case("alert-period-keys")[1][0]["readings"]["storm"] is False


def test_alert_with_unknown_severity_is_not_read_as_none():
    assert replay_case("alert-unknown-severity")[1][-1]["readings"]["storm"] != "none"


def test_brief_reconnection_calls_for_no_attention():
    assert not any(event["attention"] for event in replay_case("brief-reconnect")[0])


@pytest.mark.parametrize("name", ["counter-rounding-dip", "counter-transient-drop"])
def test_counter_that_has_not_restarted_stays_normal(name):
    events, traces = replay_case(name)
    assert (events, {trace["findings"]["Sign"] for trace in traces}) == ([], {"normal"})


def test_value_below_detection_limit_raises_same_alarms_as_control():
    raised = {(e["asset"], e["alarm"], e["time"][:19]) for e in replay_case("detection-limit")[0]}
    assert {("t1", alarm, "2027-01-15T00:00:00") for alarm in ("gassing", "overheating_high")} <= raised


def test_conflict_is_reported_and_independent_alarm_raises():
    events = {event["alarm"]: event for event in replay_case("evidence-conflict")[0]}
    assert events["low_battery"]["event"] == "raised"
    assert events["evidence_conflict"]["conflict"] == {"Mains": "true", "OnBattery": "true"}


def test_historians_error_text_withdraws_reading():
    events, traces = replay_case("no-value-text")
    assert next(t for t in traces if t["time"][11:19] == "08:01:00")["readings"]["volts"] is None
    assert list_transitions(events, "fault") == []


def test_one_lost_sensor_is_named():
    [event] = [each for each in replay_case("one-sensor-lost")[0] if each["alarm"] == "sensor_lost"]
    assert (event["asset"], [each["sensor"] for each in event["sensors"]]) == ("tower1", ["on_battery"])


def test_missed_polls_only_pause_raise_after():
    first = next(event for event in replay_case("raise-after-dropout")[0] if event["alarm"] == "fault")
    assert (first["event"], first["time"] <= "2027-01-15T08:20:00.000Z") == ("raised", True)


def test_same_name_in_two_regions_is_two_assets():
    events, traces = replay_case("same-name-in-two-regions", None, "--trace")
    assert len({trace["asset"] for trace in traces}) == 2
    assert list_transitions(events) == [(traces[0]["asset"], "fault", "raised")]


def test_old_negative_test_does_not_block_later_fault():
    events, _ = replay_case("slow-reading-in-temporal-model")
    assert [event["event"] for event in events].count("raised") == 1


def test_unmapped_value_is_named_and_degrades_alarm():
    events, _ = replay_case("unmapped-value")
    assert [event for *_, event in list_transitions(events, "fault")] == ["raised", "degraded"]
    [lost] = next(event["sensors"] for event in events if event["alarm"] == "silent")
    assert (lost["sensor"], "closed" in lost["reason"]) == ("valve", True)
    result = bayesd("check", CASES / "unmapped-value" / "bayesd.toml")
    assert "false" in next(line for line in (result.out + result.err).splitlines() if "warning" in line)
