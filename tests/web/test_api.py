import asyncio
import json
import re
import socket
from pathlib import Path

import pytest

from bayesd.config import advice, load_site
from bayesd.core import finish
from bayesd.service import Service
from bayesd.store.store import Store
from bayesd.web import api, layouts, ranking, static
from programs import LOOPBACK, fetch
from sites import write_site
from storm_site import write_config
from web.served import CONFIG, MODEL


def fault_given(hot=None, noisy=None, shaking=None, overload=0.02):
    """By Bayes' rule, on the figures in MODEL."""

    def weight(fault):
        heat = 1 - 0.999 * (0.1 if fault else 1) * (1 - 0.9 * overload)
        signs = (hot, heat), (noisy, 0.9 if fault else 0.01), (shaking, 0.8 if fault else 0.05)
        product = 0.01 if fault else 0.99
        for seen, chance in signs:
            product *= 1 if seen is None else chance if seen else 1 - chance
        return product

    return pytest.approx(weight(True) / (weight(True) + weight(False)))


def names(site, **query):
    return [row["asset"] for row in site.get("fleet", **query)["rows"]]


def test_the_fleet_has_the_worst_first(serve):
    site = serve().report("silent", hot=False).wait(601)
    site.report("calm", hot=False).report("doubtful", noisy=True).report("absurd", noisy=True, quiet=True)
    for name in ("acknowledged", "critical"):
        site.report(name, hot=True, noisy=True)
    site.command("ack", "acknowledged", alarm="fault").report("warning", hot=True, noisy=False)
    assert names(site) == ["critical", "silent", "absurd", "warning", "acknowledged", "doubtful", "calm"]
    fleet = site.get("fleet")
    assert (fleet["assets"], fleet["active"], fleet["attention"]) == (7, 5, 4)
    assert [row["asset"] for row in fleet["rows"] if row["impossible"]] == ["absurd"]


@pytest.mark.parametrize(
    ("find", "found"),
    [
        ("P", ["p1", "p2"]),
        ("south", ["p2"]),
        ("bearing", ["p1"]),
        ("critical north", ["p1"]),
        ("p2 north", []),
    ],
)
def test_a_search_needs_every_word_in_a_name_a_label_or_an_active_alarm(site, find, found):
    assert names(site, find=find) == found


def test_a_brief_row_has_the_standing_alarms_or_else_the_nearest(site):
    def alarms(**query):
        return [[each["alarm"] for each in row["alarms"]] for row in site.get("fleet", **query)["rows"]]

    assert list(map(len, alarms())) == [5, 5]
    assert alarms(brief="") == [["fault", "heat"], ["fault"]]
    site.command("shelve", "p2", alarm="silent", lasts="1h")
    assert alarms(brief="")[1] == ["fault", "silent"]


def test_pages_cover_the_fleet_once_and_have_a_largest_size(serve, monkeypatch):
    monkeypatch.setattr(ranking, "SLICE", 7)
    monkeypatch.setattr(api, "MOST_ROWS", 10)
    site, everyone = serve(), [f"p{number}" for number in range(25)]
    for name in everyone:
        site.report(name, hot=False)
    assert [name for offset in (0, 10, 20, 30) for name in names(site, offset=offset, limit=99)] == everyone


def test_a_ranking_is_reused_until_a_reload(site, monkeypatch, tmp_path):
    monkeypatch.setattr(ranking, "REST_RATIO", 1e12)
    assert names(site) == names(site.report("p3", hot=False)) == ["p1", "p2"]
    site.core = finish(site.core.reconfigured(load_site(write_site(tmp_path, CONFIG, MODEL)), []))
    assert names(site) == ["p1", "p2", "p3"]


def test_an_asset_has_its_beliefs_reasons_and_sensors(site):
    detail = site.wait(30).get("asset", asset="p1")
    expected = fault_given(hot=True, noisy=True, shaking=False)
    assert detail["beliefs"]["Fault"]["true"] == expected == detail["probabilities"]["fault"]
    assert detail["findings"] == {"Hot": "true", "Noisy": "true", "Shaking": "false"}
    reasons = detail["reasons"]["fault"]
    weights = {each["node"]: each["weight_db"] > 0 for each in reasons["evidence"]}
    assert weights == {"Hot": True, "Noisy": True, "Shaking": False}
    assert reasons["advice"]["decision"]["action"] == "crew"
    assert reasons["runbook"] == "https://example.org/fault?site=p1"
    sensors = {each["sensor"]: (each["reading"], each["age_s"], each["shared"]) for each in detail["sensors"]}
    assert (sensors["hot"], sensors["rain"]) == ((True, 30, False), (None, None, True))
    assert [each["suppressed_by"] for each in detail["row"]["alarms"]] == [[], ["fault"], [], [], []]


def test_a_lapsed_sensor_keeps_its_last_reading_and_the_trail_shows_the_fall(site):
    detail = site.wait(700).get("asset", asset="p1")
    hot = next(each for each in detail["sensors"] if each["sensor"] == "hot")
    assert (hot["reading"], hot["last_reading"], hot["age_s"]) == (None, True, 700)
    levels = [point["fault"] for _, point in detail["trail"]]
    assert levels == pytest.approx([site.events[0].probability, 0.01], abs=0.003)


def test_the_reasons_for_a_quiet_alarm_come_on_request(site):
    assert len(site.get("asset", asset="p2")["reasons"]) == 1
    assert all(alarm in site.get("asset", asset="p2", alarm=alarm)["reasons"] for alarm in ("fault", "heat"))


def test_both_views_say_when_the_broker_is_lost(site):
    assert site.get("fleet")["connected"] is site.get("asset", asset="p1")["connected"] is True
    site.core.disconnected(site.moment)
    assert site.get("fleet")["connected"] is site.get("asset", asset="p1")["connected"] is False


def test_a_what_if_sets_replaces_and_leaves_out_findings(site):
    answer = site.get(
        "whatif", asset="p1", **{"set.Overload": "yes", "set.Noisy": "false", "set.Shaking": ""}
    )
    assert answer["findings"] == {"Hot": "true", "Noisy": "false", "Overload": "true"}
    assert answer["probabilities"]["fault"] == fault_given(hot=True, noisy=False, overload=1)
    assert answer["advice"]["decision"]["action"] == "wait"


def test_an_empty_what_if_advises_as_a_degraded_alarm_does(site):
    site.wait(500).report("p1", shaking=False).wait(200)
    live = site.get("asset", asset="p1")
    assert live["row"]["alarms"][0]["degraded"]
    assert site.get("whatif", asset="p1")["advice"] == live["reasons"]["fault"]["advice"]


def test_a_degraded_alarm_has_its_probability_with_held_findings_and_keeps_its_rank(site):
    site.wait(500).report("p1", shaking=False).wait(200).report("p3", hot=True, noisy=True)
    row = site.get("fleet")["rows"][0]
    assert (row["asset"], row["alarms"][0]["probability"]) == ("p1", fault_given(shaking=False))
    assert row["alarms"][0]["with_held"] == fault_given(hot=True, noisy=True, shaking=False)


def test_an_impossible_what_if_says_so(site):
    answer = site.get("whatif", asset="p1", **{"set.Quiet": "true"})
    assert (answer["impossible"], answer["beliefs"], answer["probabilities"]["fault"]) == (True, None, None)


def test_looking_changes_nothing(site):
    before, detail = finish(site.core.snapshot()), site.get("asset", asset="p1")
    for name in ("fleet", "model", "history", "whatif"):
        site.get(name, asset="p1", **{"set.Noisy": "false", "set.Overload": "true"})
    assert (finish(site.core.snapshot()), site.core.take_events()) == (before, [])
    assert site.get("asset", asset="p1") == detail


def test_a_model_is_laid_out_once(site, monkeypatch):
    calls, lay_out = [], layouts.lay_out
    monkeypatch.setattr(layouts, "lay_out", lambda parents: calls.append(parents) or lay_out(parents))
    model = site.get("model", asset="p1")
    assert (site.get("model", asset="p2"), len(calls)) == (model, 1)
    fault = model["nodes"][0]
    assert (fault["node"], fault["alarms"], fault["priors"]["true"]) == (
        "Fault",
        ["fault"],
        pytest.approx(0.01),
    )
    assert model["layout"]["boxes"].keys() == {node["node"] for node in model["nodes"]}


def test_a_model_too_costly_to_survey_still_has_probabilities(serve, monkeypatch):
    monkeypatch.setattr(advice, "SURVEY_BUDGET", 1)
    site = serve().report("p1", hot=True)
    assert site.get("asset", asset="p1")["beliefs"] is None
    assert all(node["settable"] == node["has_evidence"] for node in site.get("model", asset="p1")["nodes"])
    answer = site.get("whatif", asset="p1", **{"set.Noisy": "true"})
    assert answer["probabilities"]["fault"] == fault_given(hot=True, noisy=True)
    assert "too large" in site.get("whatif", 400, asset="p1", **{"set.Fault": "true"})["error"]


def test_the_history_is_newest_first_and_can_be_for_one_asset(site):
    site.command("ack", "p1", alarm="fault", by="dana").report("p2", "south", hot=True)
    assert [(each["asset"], each["event"]) for each in site.get("history", limit=1)] == [("p2", "raised")]
    assert [each["by"] for each in site.get("history", asset="p1")] == ["dana", None, None]


@pytest.mark.parametrize("payload", [rb'{"says": "\ud800"}', b'{"says": "\xff"}', b'{"says": 1e999}'])
def test_a_reading_that_json_cannot_carry_does_not_break_the_view(site, payload):
    assert site.send("pumps/north/p1", payload).get("asset", asset="p1")["asset"] == "p1"


@pytest.mark.parametrize(
    ("name", "query", "status", "error"),
    [
        ("asset", {}, 400, "name an asset"),
        ("model", {"asset": "p9"}, 404, 'no asset "p9"'),
        ("asset", {"asset": b"\xff"}, 404, "no asset"),
        ("asset", {"asset": "p1", "alarm": "fualt"}, 400, 'did you mean "fault"'),
        ("whatif", {"asset": "p1", "set.Hott": "true"}, 400, 'did you mean "Hot"'),
        ("whatif", {"asset": "p1", "set.Hot": "very"}, 400, "state of Hot"),
        ("fleet", {"offset": -1}, 400, "offset: expected a whole number"),
        ("history", {"limit": "9" * 5000}, 400, "limit: expected a whole number"),
    ],
)
def test_a_bad_request_is_told_why(site, name, query, status, error):
    assert error in site.get(name, status, **query)["error"]


@pytest.mark.parametrize(("host", "status"), [("localhost:1", 200), ("[::1]", 200), ("example.org", 403)])
def test_on_loopback_it_answers_only_to_names_that_need_no_lookup(site, host, status):
    assert {site.request(path, Host=host)[0] for path in ("/", "/api/fleet")} == {status}


async def test_the_service_serves_the_page_and_says_that_it_has_no_broker_yet(tmp_path, scripted):
    with socket.create_server((LOOPBACK, 0)) as listener:
        port = listener.getsockname()[1]
        site = load_site(write_config(tmp_path, str(scripted.address), port))
        serving = asyncio.create_task(
            Service(site, Store(site.state_dir, site.journal_bytes), listener).serve()
        )
        (_, page), (_, fleet) = await fetch(port, "/"), await fetch(port, "/api/fleet")
        serving.cancel()
        await asyncio.wait([serving])
    assert b"page/main.js" in page
    assert json.loads(fleet)["connected"] is False


def test_only_the_page_s_own_files_are_served(site):
    status, headers, _ = site.request("/page/main.js")
    assert (status, headers.get_content_type()) == (200, "text/javascript")
    assert "default-src 'self'" in headers["Content-Security-Policy"]
    assert site.request("/page/../static.py")[0] == 404


def test_every_file_of_the_page_is_used():
    files = {file.name: file.read_text() for file in (Path(static.__file__).parent / "page").iterdir()}
    used = {name for text in files.values() for name in re.findall(r'"(?:\.|page)/([\w.]+)"', text)}
    assert used == files.keys() - {"index.html"}
