"""An alert in force is never "no alert", whatever its severity or key spelling."""

import pytest

from sites import WALL, Scenario

CONFIG = """
[sensors.alert]
topic = "w"
max_age = "2h"
alerts = "%s"
field = "severity"
levels = ["none", "minor", "severe"]
[evidence.A]
sensor = "alert"
map = { none = "false", minor = "false", severe = "true" }
"""
SEVERE = {"id": "a", "severity": "Severe"}
UPDATE = {"id": "b", "severity": "Unknown", "msgType": "Update", "references": ["a"]}


def read_messages(tmp_path, path, *messages):
    site = Scenario(tmp_path, CONFIG % path)
    return [site.send("w", message).reading("alert") for message in messages]


@pytest.mark.parametrize(
    ("start_key", "end_key"),
    [("start", "end"), ("Onset", "Expires"), ("start_time", "endTime"), ("cap:effective", "valid_until")],
)
def test_the_period_is_read_under_any_spelling(tmp_path, start_key, end_key):
    site = Scenario(tmp_path, CONFIG % "@")
    site.send("w", {"Severity": "Severe", start_key: WALL + 100, end_key: WALL + 200})
    assert [site.at(now).reading("alert") for now in (99, 100, 200)] == ["none", "severe", "none"]


@pytest.mark.parametrize("severity", ["Unknown", None, "", "Catastrophic", "Error: timeout"])
def test_an_unknown_severity_gives_no_reading_only_within_its_period(tmp_path, severity):
    site = Scenario(tmp_path, CONFIG % "@")
    site.send("w", [{"severity": severity, "start": WALL + 100, "end": WALL + 200}, {"severity": "none"}])
    assert [site.at(now).reading("alert") for now in (99, 100, 200)] == ["none", None, "none"]


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ([SEVERE, UPDATE, UPDATE], "severe"),
        ([[SEVERE], [UPDATE], [UPDATE]], "severe"),
        ([[UPDATE | {"id": "c", "references": ["b"]}, UPDATE, SEVERE]], "severe"),
        ([SEVERE, SEVERE | {"severity": "Unknown"}], "severe"),
        ([SEVERE, UPDATE | {"id": "a"}], "severe"),
        ([{"severity": "Severe"}, {"severity": "Unknown"}], "severe"),
        ([SEVERE, UPDATE | {"severity": "Minor"}], "minor"),
        ([[SEVERE], [{"id": "z", "severity": "Unknown"}]], None),
        ([[{"id": "z", "severity": "Minor"}, UPDATE]], "minor"),
    ],
)
def test_an_update_of_unknown_severity_keeps_the_level_that_it_replaces(tmp_path, messages, expected):
    assert read_messages(tmp_path, "@", *messages)[-1] == expected


@pytest.mark.parametrize(
    "message",
    [
        UPDATE | {"response": "AllClear"},
        UPDATE | {"responseType": ["Monitor", "AllClear"]},
        UPDATE | {"info": [{"responseType": "AllClear"}]},
        {"id": "b", "message_type": "cancel", "references": "sender,a,2027-01-01"},
        SEVERE | {"status": "All Clear", "expires": "tonight"},
        SEVERE | {"cancelled": True},
        {"id": "a", "severity": "all_clear"},
        {"type": "AllClear"},
        [SEVERE, SEVERE | {"msgType": "Cancel"}],
    ],
)
def test_a_cancellation_ends_the_alert_under_any_key(tmp_path, message):
    assert read_messages(tmp_path, "@", SEVERE, message) == ["severe", "none"]


def test_an_all_clear_for_one_info_block_leaves_the_alert_in_force(tmp_path):
    message = SEVERE | {"info": [{"responseType": "AllClear"}, {"responseType": "Monitor"}]}
    assert read_messages(tmp_path, "@", message) == ["severe"]


def test_a_cancellation_in_the_envelope_ends_its_info_blocks(tmp_path):
    messages = [{"msgType": word, "info": [{"severity": "Severe"}]} for word in ("Alert", "Cancel")]
    assert read_messages(tmp_path, "info", *messages) == ["severe", "none"]
