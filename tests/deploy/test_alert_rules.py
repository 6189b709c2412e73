"""Each rule, under `promtool test rules`, on a gateway in trouble and on one that only had a hiccup."""

import json
import re
import subprocess

import pytest

from networks import ROOT
from programs import program

FOLDER = ROOT / "deploy" / "prometheus"
RULES = FOLDER / "bayesd-alerts.yml"

# One sample a minute, and the verdict at minute 90. "1x9" is ten ones, and "0+2x9" rises by twos.
HEALTHY = {
    "up": "1x90",
    "process_start_time_seconds": "0x90",
    "bayesd_mqtt_connected": "1x90",
    "bayesd_mqtt_connections_total": "1x90",
    "bayesd_mqtt_catching_up": "0x90",
    "bayesd_messages_total": "0+100x90",
    'bayesd_messages_rejected_total{reason="unreadable"}': "0x90",
    'bayesd_messages_rejected_total{reason="unrouted"}': "0+50x90",
    'bayesd_message_lag_seconds_bucket{le="1"}': "0+100x90",
    'bayesd_message_lag_seconds_bucket{le="300"}': "0+100x90",
    'bayesd_message_lag_seconds_bucket{le="+Inf"}': "0+100x90",
    "bayesd_outbox_events": "0x90",
    "bayesd_events_dropped_total": "0x90",
    "bayesd_events_unconfirmed_total": "0x90",
    "bayesd_impossible_evidence_total": "0x90",
    "bayesd_events_refused_total": "0x90",
    "bayesd_mqtt_subscriptions_refused": "0x90",
    "bayesd_instance_conflict": "0x90",
    'bayesd_alarms_blocked{alarm="fault"}': "0x90",
    'bayesd_sensors_lost{sensor="volts"}': "0x90",
    "bayesd_store_ok": "1x90",
    "bayesd_store_set_aside_total": "0x90",
    "bayesd_config_ok": "1x90",
    "bayesd_loop_lag_seconds": "0.01x90",
    "bayesd_sensors_stale": "0x90",
    "bayesd_alarm_flood": "0x90",
    'bayesd_alarms_chattering{alarm="fault"}': "0x90",
    # Acknowledged, shelved or suppressed.
    'bayesd_alarms_active{alarm="fault",severity="major"}': "3x90",
}
ATTENTION = 'bayesd_alarm_attention{asset="s1",alarm="fault",severity="major"}'

# The alert, the series that it watches, values that must fire it and no other, and values that fire none.
CASES = [
    ("Alarm", ATTENTION, "_x90 1", "1x89 stale"),
    ("AlarmFlood", "bayesd_alarm_flood", "0x89 1", "1x85 0x4"),
    ("AlarmChattering", 'bayesd_alarms_chattering{alarm="fault"}', "0x89 2", "1x85 0x4"),
    ("Down", "up", "1x80 0x9", "1x87 0x2"),
    ("Down", "up", "1x70", "1x88"),
    ("ImpossibleEvidence", "bayesd_impossible_evidence_total", "0x80 1x9", "0x10 1x79"),
    ("Restarting", "process_start_time_seconds", "0x80 4860+60x9", "0x80 4860x9"),
    ("Disconnected", "bayesd_mqtt_connected", "1x80 0x9", "1x88 0x1"),
    ("Disconnected", "bayesd_mqtt_connected", "1x78 0 0 0 1 0 0 0 1 0 0 0 1", "1x84 0 1 1 1 0 1"),
    ("HearsNothing", "bayesd_messages_total", "0x90", "0+100x80 8000x9"),
    ("EventsStuck", "bayesd_outbox_events", "0x75 3x14", "0x82 900 3 0 900 3 0 900 3"),
    ("EventsDropped", "bayesd_events_dropped_total", "0x80 5x9", "0x10 5x79"),
    ("EventsUnconfirmed", "bayesd_events_unconfirmed_total", "0x80 1x9", "0x10 1x79"),
    ("EventsRefused", "bayesd_events_refused_total", "0x80 1x9", "0x10 1x79"),
    ("SubscriptionRefused", "bayesd_mqtt_subscriptions_refused", "0x85 1x4", "0x89 1"),
    ("InstanceConflict", "bayesd_instance_conflict", "0x85 1x4", "0x89 1"),
    ("EvidenceConflict", 'bayesd_alarms_blocked{alarm="fault"}', "0x70 1x19", "0x85 1x4"),
    ("SensorLost", 'bayesd_sensors_lost{sensor="volts"}', "0x20 2x69", "0x60 2x29"),
    ("StoreFailing", "bayesd_store_ok", "1x85 0x4", "1x89 0"),
    ("StoreSetAside", "bayesd_store_set_aside_total", "0x80 1x9", "1x90"),
    ("ReloadFailed", "bayesd_config_ok", "1x80 0x9", "1x70 0x9 1x9"),
    ("Reconnecting", "bayesd_mqtt_connections_total", "1x80 2+1x9", "1x80 3x9"),
    ("CatchingUp", "bayesd_mqtt_catching_up", "0x70 1x19", "0x85 1x4"),
    ("Overloaded", "bayesd_loop_lag_seconds", "0x70 3x19", "0x88 30 0"),
    ("ReadingsLate", 'bayesd_message_lag_seconds_bucket{le="1"}', "0x90", "0+100x80 8000x9"),
    ("SensorsStale", "bayesd_sensors_stale", "0x20 2x69", "0x60 2x29"),
    ("MessagesRejected", 'bayesd_messages_rejected_total{reason="unreadable"}', "0+20x90", "0+5x90"),
]


def promtool(*arguments):
    result = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


def scraped(series):
    name, _, labels = series.rstrip("}").partition("{")
    return f'{name}{{job="bayesd",instance="gw1",{labels}}}'


def judge(folder, changes, alerts):
    """Have promtool confirm that these alerts, and no others, are firing at the end."""
    series = [{"series": scraped(name), "values": values} for name, values in (HEALTHY | changes).items()]
    verdict = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "90m",
        "exp_samples": [{"labels": f'{{alertname="Bayesd{alert}"}}', "value": 1} for alert in alerts],
    }
    case = {"interval": "1m", "input_series": series, "promql_expr_test": [verdict]}
    (folder / "case.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [case]}))
    return promtool("test", "rules", folder / "case.yml")


@pytest.mark.parametrize(("alert", "series", "trouble", "hiccup"), CASES, ids=[case[0] for case in CASES])
def test_an_alert_fires_for_trouble_and_not_for_a_hiccup(tmp_path, alert, series, trouble, hiccup):
    for values, alerts in ((trouble, [alert]), (hiccup, [])):
        status, output = judge(tmp_path, {series: values}, alerts)
        assert status == 0, output


def test_a_store_set_aside_before_the_first_scrape_is_reported(tmp_path):
    changes = {"bayesd_store_set_aside_total": "_x80 1x10", "process_start_time_seconds": "_x80 4790x10"}
    status, output = judge(tmp_path, changes, ["StoreSetAside"])
    assert status == 0, output


@pytest.mark.parametrize(
    ("attention", "up", "alerts"),
    [
        ("1x69 stale", "1x69 0x20", ["Alarm", "Down"]),
        ("1x68 stale", "1x69 0x20", ["Down"]),
        ("1x69 stale", "1x69 0x19 1", []),
    ],
    ids=["still down", "acknowledged just before", "back, and the alarm is over"],
)
def test_a_daemon_that_does_not_answer_resolves_no_alarm(tmp_path, attention, up, alerts):
    status, output = judge(tmp_path, {ATTENTION: attention, "up": up}, alerts)
    assert status == 0, output


@pytest.mark.parametrize(("count", "alerts"), [(1, ["Alarm"]), (2, ["Alarm", "AlarmsUnlisted"])])
def test_alarms_beyond_the_cap_on_series_are_reported(tmp_path, count, alerts):
    changes = {ATTENTION: "1x90", 'bayesd_alarms_attention{alarm="fault",severity="major"}': f"{count}x90"}
    status, output = judge(tmp_path, changes, alerts)
    assert status == 0, output


def test_every_rule_has_a_case():
    tested = {"AlarmsUnlisted", *(case[0] for case in CASES)}
    assert set(re.findall(r"alert: Bayesd(\w+)", RULES.read_text())) == tested


def test_the_scrape_configuration_is_valid_and_loads_the_rules():
    status, output = promtool("check", "config", FOLDER / "prometheus.yml")
    assert (status, "1 rule files found" in output) == (0, True), output


def test_the_dashboards_queries_are_valid(tmp_path):
    panels = json.loads((ROOT / "deploy/grafana/bayesd.json").read_text())["panels"]
    queries = [
        each["expr"].replace("$__rate_interval", "2m") for panel in panels for each in panel["targets"]
    ]
    rules = [{"record": f"query_{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    status, output = promtool("check", "rules", tmp_path / "rules.yml")
    assert (status, f"{len(queries)} rules found" in output) == (0, True), output
