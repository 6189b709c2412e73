"""What the page, the API, `watch` and `explain` state while sensors fail and delays run."""

import re

import pytest

from bayesd.web import history
from commands import bayesd
from programs import LOOPBACK
from web.browser import ENTER, TAB, eventually, show
from web.served import CONFIG, MODEL

DELAYED_CONFIG = CONFIG.replace("latch = true", 'raise_after = "5m"\nclear_after = "5m"')
# `flood` is independent of every other node.
TWO_PART_MODEL = f"""{MODEL}
nodes.Flood.table = [0.99, 0.01]
nodes.Wet = {{ parents = ["Flood"], table = [[0.999, 0.001], [0.1, 0.9]] }}
"""
TWO_PART_CONFIG = f"""{CONFIG}
[sensors.wet]
topic = "pumps/{{zone}}/{{asset}}"
field = "wet"
max_age = "10m"
[evidence.Wet]
sensor = "wet"
[alarms.flood]
when.Flood = true
raise_at = 0.5
"""
TEMPORAL_MODEL = 'step = "1m"\n' + MODEL.replace(
    "nodes.Fault.table = [0.99, 0.01]", 'nodes.Fault = { mttf = "100h", mttr = "1h" }'
)


def run_command(site, command, *arguments):
    result = bayesd(command, f"{LOOPBACK}:{site.port}", *arguments)
    assert (result.status, result.err) == (0, "")
    return re.sub(" +", " ", result.out)


def get_alarm(site, name, asset="p1"):
    return next(each for each in site.get("asset", asset=asset)["row"]["alarms"] if each["alarm"] == name)


def get_sensors(site):
    return {each["sensor"]: each for each in site.get("asset", asset="p1")["sensors"]}


def search_fleet(site, text):
    return [row["asset"] for row in site.get("fleet", find=text)["rows"]]


def test_asset_with_held_findings_keeps_its_rank_and_probability(page, serve):
    site = serve().report("p1", hot=True, noisy=True, shaking=True).wait(500)
    site.report("p1", noisy=True).wait(200).report("p2", hot=True, noisy=True, shaking=False)
    alarm = get_alarm(site, "fault")
    assert (alarm["tags"], alarm["held"], alarm["degraded"]) == (["held"], ["Hot", "Shaking"], False)
    assert alarm["probability"] < 0.5 < 0.99 < alarm["effective_probability"]
    show(page, site)
    assert page.texts(".row .name") == ["p1", "p2"]
    assert page.texts(".line.critical :is(.tag, .chance)") == ["held", "99.9%", "90%"]
    assert "p1 fault held at 99.9% critical ACTIVE, held" in run_command(site, "watch")
    assert "based on current and held findings: 99.9%" in run_command(site, "explain", "p1")


@pytest.mark.parametrize("cause", ["never_reported", "expired", "withdrawn", "only_unused_sensor"])
def test_asset_without_readings_has_no_verdict(page, serve, tmp_path, cause):
    (tmp_path / "assets.csv").write_text("asset,zone\np1,north\n")
    model = TEMPORAL_MODEL if cause in ("never_reported", "withdrawn") else MODEL
    site = serve(config=f'fleet.inventory = "assets.csv"\n{CONFIG}', model=model).report("p2", hot=False)
    if cause == "only_unused_sensor":
        site.report("p1", says="hello")
    elif cause != "never_reported":
        site.report("p1", hot=False).wait(500).report("p2", hot=False)
        site.wait(200) if cause == "expired" else site.report("p1", hot=None)
    show(page, site)
    assert page.text("h1").endswith(", 1 with no data")
    assert page.texts(".row .name") == ["p1", "p2"]
    assert "no data" in page.texts(".row")[0]
    assert page.texts("li:first-child .line.quiet") == []
    for alarm in ("", "fault"):
        reasons = site.get("asset", asset="p1", alarm=alarm)["reasons"].values()
        assert {(each["advice"]["decision"], each["advice"]["explanation"]) for each in reasons} == {
            (None, None)
        }
    page.click(".row")
    page.wait_for("main .banner", "No data")
    assert not re.search("Wait|Nothing unusual|No active alarm|%", page.text(".alarms, .action, .causes"))
    output = run_command(site, "explain", "p1") + run_command(site, "watch", "--find", "no data")
    assert "fault: no data" in output
    assert "p1 no data" in output
    assert not re.search(r"\bok\b|Wait|nothing unusual|%", output)


def test_alarm_without_readings_has_no_data_while_others_work(page, serve):
    site = serve(config=TWO_PART_CONFIG, model=TWO_PART_MODEL).report("p1", hot=False)
    show(page, site)
    assert page.text(".gap") == "no data for flood"
    assert "p1 partial data No data for flood" in run_command(site, "watch")
    show(page, site, asset="p1", **{"set.Noisy": "true"})
    page.wait_for(".outcome tr.faint", "flood no data no data")
    site.command("enter", "p1", node="Flood", state="false", lasts="1h")
    assert get_alarm(site, "flood")["tags"] == []


@pytest.mark.parametrize("model", [MODEL, TEMPORAL_MODEL], ids=["static", "temporal"])
def test_each_view_uses_one_named_evidence_set(page, serve, model):
    site = serve(model=model).report("p1", hot=True, noisy=True, shaking=False)

    def assert_consistent(alarm, source):
        detail = site.get("asset", asset="p1", alarm=alarm)
        what_if = site.get("whatif", asset="p1", alarm=alarm, **{"set.Overload": "true"})
        reasons = detail["reasons"][alarm]
        for view, advice in ((detail["explained"], reasons["advice"]), (what_if, what_if["advice"])):
            probability = pytest.approx(view["probabilities"]["fault"])
            assert view["beliefs"]["Fault"]["true"] == probability
            assert {each["node"]: each["probability"] for each in advice["causes"]}["Fault"] == probability
            assert alarm == "silent" or advice["decision"]["expected_costs"]["wait"] / 1000 == probability
        assert what_if["baseline"]["fault"] == pytest.approx(detail["explained"]["probabilities"]["fault"])
        assert (what_if["basis"], what_if["basis"]["source"]) == (reasons["basis"], source)
        if alarm == "fault":
            assert get_alarm(site, alarm)["effective_probability"] == pytest.approx(reasons["probability"])

    site.wait(150)
    assert_consistent("fault", "current")
    site.wait(350).report("p1", shaking=False).wait(200)
    assert_consistent("fault", "held")
    site.wait(600)
    assert_consistent("fault", "held")
    show(page, site, asset="p1", **{"set.Overload": "true"})
    assert "Based on current and held findings" in page.text(".outcome .basis")
    assert ("earlier time steps" in page.text(".outcome .basis")) == (model is TEMPORAL_MODEL)
    assert page.text('.node[data-node="Noisy"] .figure') == "held"
    site.report("p1", hot=True, noisy=True).wait(700)
    assert_consistent("silent", "last")


def test_tags_follow_the_delays(page, serve):
    site = serve(config=DELAYED_CONFIG).report("p1", hot=True, noisy=True, shaking=False)
    show(page, site, asset="p1", alarm="fault")
    card = '.alarm[aria-pressed="true"]'
    assert "pending Raises in 5 min" in page.text(card)
    site.wait(60).report("p1", noisy=None)
    page.wait_for(card, "paused")
    assert get_alarm(site, "fault")["tags"] == ["paused", "held"]
    site.report("p1", noisy=True).wait(300).report("p1", hot=None, noisy=None)
    assert get_alarm(site, "fault")["tags"] == ["held", "degraded"]
    site.report("p1", hot=False, noisy=False)
    page.wait_for(card, "clearing")
    assert page.texts(f"{card} .tag") == ["clearing"]
    assert "p1 fault 0.0% critical ACTIVE, clearing " in run_command(site, "watch")


def test_incomplete_window_is_not_called_a_delay(page, serve):
    config = CONFIG.replace('sensor = "noisy"', 'sensor = "noisy"\nstat = "count"\nwindow = "1h"\nbins = [3]')
    config += "[alarms.stopped]\nwhen.Noisy = false\nraise_at = 0.9\n"
    site = serve(config=config).report("p1", hot=False, noisy=True)
    show(page, site)
    assert page.texts(".row .tag") == ["incomplete window"]
    assert get_sensors(site.wait(500).report("p1", hot=False).wait(200))["noisy"]["status"] == "idle"


def test_suppression_names_no_cause_that_has_cleared(page, serve):
    config = CONFIG.replace("latch = true", "").replace(
        "raise_at = 0.95", 'raise_at = 0.95, clear_after = "5m"'
    )
    site = serve(config=config).report("p1", hot=True, noisy=True).report("p1", hot=False, noisy=False)
    show(page, site, asset="p1")
    assert page.texts(".alarm.warning .tag") == ["clearing", "cause cleared"]
    assert "consequence" not in page.text(".alarms")


def test_warm_up_and_gating_are_not_losses(page, serve):
    config = CONFIG.replace('field = "shaking"', 'field = "shaking"\nrequires = "hot"')
    site = serve(config=f'sensors.drift = {{ baseline = "says", warm_up = "1d" }}\n{config}')
    site.report("p1", hot=True, says=3).report("p1", shaking=False).wait(5).report("p1", hot=False)
    show(page, site, asset="p1")
    assert {"warming up", "gated"} <= set(page.texts(".reading .tag"))
    assert "lost" not in page.text(".sensors")
    assert "gated: it requires hot to be true" in run_command(site, "explain", "p1")
    assert get_sensors(site.wait(3000).report("p1", hot=True))["shaking"]["status"] == "waiting"


def test_shelved_alarm_does_not_hide_a_pending_one(page, serve):
    site = serve(config=DELAYED_CONFIG).report("p1", noisy=True, shaking=True)
    show(page, site.command("shelve", "p1", alarm="heat", lasts="1h"))
    assert page.texts(".line :is(.level, .summary, .tag)") == [
        "critical",
        "fault",
        "pending",
        "ok",
        "heat",
        "shelved",
    ]


def test_history_keeps_the_latest_event_of_an_active_alarm(page, serve, monkeypatch):
    monkeypatch.setattr(history, "MOST_ENTRIES", 4)
    site = serve().report("p1", hot=True, noisy=True).wait(5).command("ack", "p1", alarm="fault")
    for index in range(2, 6):
        site.report(f"p{index}", hot=True, noisy=True)
    show(page, site, asset="p1")
    assert page.texts(".history .what") == ["fault acknowledged", "heat raised"]
    assert "fault was raised at" in page.text(".history .note")
    for _ in range(4):
        site.command("shelve", "p1", alarm="heat", lasts="1h")
    assert [each["alarm"] for each in site.get("history", asset="p1", limit=2)] == ["heat", "fault"]


def test_withdrawn_reading_keeps_its_own_age(page, serve):
    site = serve(config=f'sensors.double.expr = "says * 2"\n{CONFIG}')
    site.report("p1", hot=True, noisy=True, says=1).wait(60).report("p1", noisy=True, says=1)
    site.wait(240).report("p1", noisy=None, says=None).wait(60).report("p1", noisy=None, says=None)
    assert [get_sensors(site)[name]["age_s"] for name in ("noisy", "says", "double")] == [300] * 3
    show(page, site, asset="p1")
    assert "noisy lost was true it reports no value 5 min" in page.text(".sensors")
    assert re.search(r"Noisy is true held \S+ dB 5 min", page.text(".findings"))
    assert "noisy none, was true 5m lost" in run_command(site, "explain", "p1")


def test_timestamped_reading_keeps_its_own_age_after_a_withdrawal(serve):
    config = CONFIG.replace('sensor = "noisy"', 'sensor = "noisy"\nstat = "mean"\nwindow = "1h"\nbins = [3]')
    site = serve(config=config.replace('field = "noisy"', 'field = "noisy"\ntime = "at"')).wait(300)
    for value, age_s in ((1, 200), (None, 50), (2, 100)):
        site.report("p1", noisy=value, at=site.moment.wall - age_s)
    sensor = get_sensors(site)["noisy"]
    assert (sensor["reading"], sensor["last_reading"], sensor["age_s"]) == (None, 2, 100)


def test_rejected_what_if_marks_nothing_as_hypothetical(page, site):
    show(page, site, asset="p1", **{"set.Hot": "bogus"})
    assert "state of Hot" in page.text(".what-if.rejected")
    assert page.texts(".hypothetical, .outcome, .supposed") == []
    assert "hypothetical" not in page.text("main").lower()
    page.click(".what-if .leave")
    assert page.texts(".what-if") == []


def test_rounding_error_is_not_a_change(page, site):
    supposed = {"set.Quiet": "false"}  # it follows from Noisy
    assert site.get("whatif", asset="p1", **supposed)["changed"] == []
    show(page, site, asset="p1", **supposed)
    assert page.texts(".outcome > table tr.faint") == ["fault 90% 90%", "heat 100% 100%"]


def test_search_matches_labels_and_tags_and_reports_a_failure(page, site):
    site.command("shelve", "p2", alarm="heat", lasts="1h").command("ack", "p1", alarm="fault")
    expected = {"zone south": ["p2"], "shelved": ["p2"], "acknowledged": ["p1"], "suppressed": ["p1"]}
    assert {text: search_fleet(site, text) for text in expected} == expected
    show(page, site, find="zone south")
    assert page.texts(".row .labels") == ["zone south"]
    site.stop()
    page.press("/x")
    page.wait_for(".assets", "need bayesd, which does not answer")
    assert page.texts(".row") == []


def test_what_if_banner_never_covers_the_focused_control_on_a_phone(page, site):
    page.emulate(360, 640)
    show(
        page,
        site,
        asset="p1",
        node="Quiet",
        **{f"set.{node}": "true" for node in ("Hot", "Shaking", "Overload")},
    )
    is_clear = """document.activeElement.closest('.what-if') !== null ||
        document.activeElement.getBoundingClientRect().bottom
        <= document.querySelector('.what-if').getBoundingClientRect().top"""
    option = "document.querySelector('.option')"
    page.evaluate(f"{option}.focus() ?? {option}.scrollIntoView({{block: 'end'}})")
    page.press(ENTER)
    page.wait_for(".what-if", "Quiet is false")
    assert page.evaluate(is_clear)
    page.evaluate("document.querySelector('.back').focus()")
    for _ in range(12):
        page.press(TAB)
        assert eventually(lambda: page.evaluate(is_clear))


def test_lost_sensors_are_named_with_their_reasons(page, serve):
    site = serve().report("p1", hot=False, noisy=False, shaking=False).wait(500)
    site.report("p1", hot=False, noisy="I/O Timeout").wait(200)
    show(page, site)
    assert "noisy, shaking" in page.text(".line.minor")
    page.click(".row")
    page.wait_for(".alarm.minor", "shaking: it has sent no reading within max_age")
    assert "is an error text" in page.texts(".alarm.minor .lost")[0]
    assert "shaking (it has sent no reading within max_age)" in run_command(site, "watch")
    assert "lost shaking: it has sent no reading" in run_command(site, "explain", "p1")


def test_conflict_names_its_findings_and_the_blocked_alarms(page, serve):
    site = serve(config=TWO_PART_CONFIG, model=TWO_PART_MODEL).report("p1", noisy=True, quiet=True, wet=True)
    show(page, site, find="blocked")
    assert page.text("h1") == "1 asset needs attention, 1 with conflicting findings"
    page.click(".row")
    page.wait_for("main .banner", "Noisy is true, Quiet is true. Blocked: fault, heat. Other alarms work.")
    assert page.text(".alarm.warning .chance") == "90%"
    advice = site.get("asset", asset="p1")["reasons"]["flood"]["advice"]
    assert (advice["decision"], advice["explanation"]) == (None, None)
    assert [cause["node"] for cause in advice["causes"]] == ["Overload"]
    for output in (run_command(site, "watch"), run_command(site, "explain", "p1")):
        assert "Noisy=true with Quiet=true, which blocks fault, heat; other alarms work" in output
    assert site.get("whatif", asset="p1", **{"set.Quiet": ""})["impossible"] is False
