"""Alerts that start, end and are cancelled."""

import pytest

from bayesd.notation.times import format_instant
from sites import MODEL, WALL, Scenario

CONFIG = """
[sensors.alert]
topic = "w"
max_age = "2h"
%s
[evidence.%s]
sensor = "alert"
"""
LISTED = CONFIG % ('alerts = "list"', "A")
SINGLE = CONFIG % ('alerts = "@"', "A")
RANKED = CONFIG % ('alerts = "list"\nfield = "severity"\nlevels = ["none", "Minor", "Severe"]', "Level")
RANKED_MODEL = MODEL.replace('"low", "normal", "high"', '"none", "minor", "severe"')


def alert(name, onset, expires, **more):
    times = {"onset": format_instant(WALL + onset), "expires": format_instant(WALL + expires)}
    return {"id": name, "status": "Actual", "messageType": "Alert", **times, **more}


def test_an_alert_starts_and_lapses_by_timer_and_a_silent_feed_says_nothing(tmp_path):
    site = Scenario(tmp_path, LISTED).send("w", {"list": [alert("a", 600, 1800)]})
    seen = [site.at(now).reading("alert") for now in (599, 600, 1799, 1800, 7200, 7201)]
    assert seen == [False, True, True, False, False, None]


def test_an_empty_list_is_no_alert_and_a_missing_one_is_no_news(tmp_path):
    site = Scenario(tmp_path, LISTED).send("w", {"list": [alert("a", -60, 1800)]})
    payloads = [{"error": 503}, {"list": []}, {"list": None}]
    assert [site.send("w", payload).reading("alert") for payload in payloads] == [True, False, None]


def test_the_events_end_outlasts_the_messages_expiry(tmp_path):
    site = Scenario(tmp_path, LISTED).send(
        "w", {"list": [alert("a", 900, 300, ends=format_instant(WALL + 1200))]}
    )
    assert [site.at(now).reading("alert") for now in (100, 1000, 1200)] == [False, True, False]


@pytest.mark.parametrize("keys", [{"status": "Test"}, {"status": "EXERCISE"}, {"messageType": "Cancel"}])
def test_a_test_or_a_cancellation_never_counts(tmp_path, keys):
    assert (
        Scenario(tmp_path, LISTED).send("w", {"list": [alert("a", -60, 600, **keys)]}).reading("alert")
        is False
    )


@pytest.mark.parametrize("references", [[{"identifier": "a"}], ["a"], "me,z,2027-01-01 me,a,2027-01-01"])
def test_a_cancelled_alert_stays_cancelled_though_it_is_still_listed(tmp_path, references):
    original, cancel = alert("a", -60, 600), alert("b", -60, 600, messageType="Cancel", references=references)
    site = Scenario(tmp_path, LISTED).send("w", {"list": [original, cancel | {"status": "Test"}]})
    assert site.reading("alert") is True
    assert site.send("w", {"list": [original, cancel]}).reading("alert") is False
    assert site.send("w", {"list": [original]}).reading("alert") is False


def test_single_alerts_add_up_and_each_speaks_for_itself(tmp_path):
    site = Scenario(tmp_path, SINGLE).send("w", alert("a", 0, 600)).send("w", alert("b", -900, -600))
    assert site.send("w", alert("t", 0, 9000, status="Test")).send("w", {"hello": 1}).reading("alert") is True
    site.send("w", alert("c", 0, 300, messageType="Update", references=["a"]))
    assert [site.at(now).reading("alert") for now in (299, 300)] == [True, False]


def test_the_reading_is_the_highest_level_in_force(tmp_path):
    alerts = [
        alert("a", 0, 900, severity="Minor"),
        alert("b", 300, 600, severity="SEVERE"),
        alert("c", 0, 9000, severity="Unknown"),
    ]
    site = Scenario(tmp_path, RANKED, RANKED_MODEL).send("w", {"list": alerts})
    assert [site.at(now).finding("Level") for now in (0, 300, 600, 900)] == [
        "minor",
        "severe",
        "minor",
        None,
    ]


@pytest.mark.parametrize(
    "odd", [{"severity": "Catastrophic"}, {}, {"severity": "Minor", "expires": "tonight"}]
)
def test_an_alert_that_cannot_be_ranked_or_timed_is_not_taken_for_fair_weather(tmp_path, odd):
    site = Scenario(tmp_path, RANKED, RANKED_MODEL).send("w", {"list": [alert("a", 0, 900) | odd]})
    assert (site.reading("alert"), site.rejected) == (None, {"unreadable": 1})
    site.send("w", {"list": [alert("a", 0, 900) | odd, alert("b", 0, 900, severity="Severe")]})
    assert site.reading("alert") == "severe"


def test_news_of_others_keeps_no_endless_alert_in_force(tmp_path):
    site = Scenario(tmp_path, SINGLE).send("w", {"id": "req-7", "status": 503})
    assert site.core.asset_count == 0
    site.send("w", {"id": "a", "status": "Actual"}).repeat("w", alert("b", -90, -60), until=7100, every=3000)
    assert (site.reading("alert"), site.at(7300).reading("alert")) == (True, False)


def test_alerts_are_judged_once_the_clock_is_set(tmp_path):
    site = Scenario(tmp_path, LISTED)
    site.wall_offset = 0
    assert site.send("w", {"list": [alert("a", 0, 900)]}).reading("alert") is None
    site.wall_offset = WALL
    assert [site.at(now).reading("alert") for now in (10, 900)] == [True, False]
