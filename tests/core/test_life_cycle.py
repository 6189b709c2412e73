"""Acknowledging, latching, shelving, suppressing and closing, and findings entered by hand."""

import math
import random

import pytest

import every_part
import oracle
from bayesd.config import load_site
from bayesd.core import Command, Core, finish
from gateways import size
from sites import MODEL, STORM_CONFIG, WALL, Scenario, write_site

FUSED = (
    MODEL
    + '[nodes.Fuse]\nstates = ["intact", "blown"]\nparents = ["Fault"]\ntable = [[1, 0], [0.01, 0.99]]\n'
)
CONFIG = """
sensors.a = { topic = "{asset}/a", max_age = "10m" }
sensors.b = { topic = "{asset}/b", max_age = "never" }
evidence.A.sensor = "a"
evidence.B.sensor = "b"
[alarms.fault]
when.Fault = true
raise_at = 0.7
"""
CONSEQUENCE = '[alarms.b]\nwhen.B = true\nraise_at = 0.9\nsuppressed_by = "fault"\n'


@pytest.fixture
def site(tmp_path):
    return Scenario(tmp_path, CONFIG, FUSED).send("x/a", 1)


def story(site):
    return [(event.alarm, event.event, event.attention) for event in site.events]


def test_a_probability_that_swings_around_the_threshold_for_an_hour_gives_one_alarm(tmp_path):
    config = CONFIG + '[evidence.Level]\nsensor = "v"\nbins = [200, 250]\nnoise = 5\n'
    site = Scenario(
        tmp_path, 'sensors.v = { topic = "{asset}/v", max_age = "1m" }' + config.replace("0.7", "0.35")
    )
    for second in range(3600):
        site.at(second).send("x/v", 193.5 + 1.5 * math.sin(second / 3))
    above = [trace.probabilities["fault"] >= 0.35 for trace in site.traces]
    assert sum(map(bool.__ne__, above, above[1:], strict=False)) > 300
    assert site.transitions() == ["raised"]


def test_an_acknowledgement_lasts_for_one_occurrence(site):
    assert site.command("ack", alarm="fault", by="dispatch", note="crew 4").ok
    assert site.command("ack", alarm="fault").message == "fault is acknowledged already"
    site.send("x/a", 0)
    assert site.command("ack", alarm="fault").message == "fault is not active"
    assert [(e.event, e.attention, e.by, e.note) for e in site.send("x/a", 1).events] == [
        ("raised", True, None, None),
        ("acknowledged", False, "dispatch", "crew 4"),
        ("cleared", False, None, None),
        ("raised", True, None, None),
    ]


def test_a_latched_alarm_clears_once_it_is_both_over_and_acknowledged(tmp_path):
    site = Scenario(tmp_path, CONFIG + "latch = true").send("x/a", 1).send("x/a", 0).send("x/a", 1)
    assert site.send("x/a", 0).repeat("x/a", 0, until=3600).transitions() == ["raised"]
    site.command("ack", alarm="fault")
    assert [(e.event, e.latched) for e in site.events[1:]] == [("acknowledged", True), ("cleared", False)]
    site.send("x/a", 1).command("ack", alarm="fault")
    assert site.transitions()[3:] == ["raised", "acknowledged"]
    assert site.send("x/a", 0).transitions()[-1] == "cleared"


def test_an_alarm_that_only_its_latch_keeps_up_is_not_degraded(tmp_path):
    site = Scenario(tmp_path, CONFIG + "latch = true").send("x/a", 1).at(700).send("x/a", 0).send("x/b", 0)
    steps = [(event.event, event.latched) for event in site.events if event.alarm == "fault"]
    assert steps == [("raised", False), ("degraded", False), ("restored", True)]


def test_a_shelved_alarm_records_its_transitions_and_comes_back_by_timer(site):
    site.command("shelve", alarm="fault", lasts="5m")
    site.send("x/a", 0).send("x/a", 1).at(299)
    assert [event.shelved_until for event in site.events[1:]] == ["2027-01-15T08:05:00.000Z"] * 3
    assert story(site.at(300))[1:] == [
        ("fault", "shelved", False),
        ("fault", "cleared", False),
        ("fault", "raised", False),
        ("fault", "unshelved", True),
    ]


def test_a_shelf_can_be_lengthened_and_ended_early(site):
    site.command("shelve", alarm="fault", lasts="1m")
    site.command("shelve", alarm="fault", lasts="1h")
    assert site.at(120).command("unshelve", alarm="fault").ok
    assert site.repeat("x/a", 1, until=7200).transitions() == ["raised", "shelved", "shelved", "unshelved"]


@pytest.mark.parametrize("first", [True, False])
def test_a_consequence_is_suppressed_while_its_cause_is_active(tmp_path, first):
    cause = CONFIG[CONFIG.index("[alarms") :]
    config = CONFIG.replace(cause, CONSEQUENCE + cause if first else cause + CONSEQUENCE)
    site = (
        Scenario(tmp_path, config).send("x/b", 1).send("x/a", 1).send("x/b", 0).send("x/b", 1).send("x/a", 0)
    )
    assert story(site) == [
        ("b", "raised", True),
        ("fault", "raised", True),
        ("b", "suppressed", False),
        ("b", "cleared", False),
        ("b", "raised", False),
        ("fault", "cleared", False),
        ("b", "unsuppressed", True),
    ]


def test_a_consequence_that_is_about_to_clear_does_not_page_as_its_cause_clears(tmp_path):
    site = Scenario(tmp_path, CONFIG + CONSEQUENCE + 'clear_after = "1m"').send("x/a", 1).send("x/b", 1)
    site.send("x/b", 0).send("x/a", 0).at(100)
    assert [step for step in story(site) if step[0] == "b"] == [
        ("b", "raised", False),
        ("b", "cleared", False),
    ]


def test_a_cause_that_is_only_latched_hides_nothing(tmp_path):
    site = Scenario(tmp_path, f"{CONFIG}latch = true\n{CONSEQUENCE}").send("x/a", 1).send("x/b", 1)
    assert story(site.send("x/a", 0))[-1] == ("b", "unsuppressed", True)


def test_only_what_silence_keeps_up_can_be_closed(site):
    assert "not degraded" in site.command("close", alarm="fault").message
    assert site.at(700).command("close", alarm="fault").ok
    assert site.command("close", alarm="silent").ok
    assert [(e.event, e.active) for e in site.at(10**6).events[3:]] == [("closed", False)] * 2
    assert story(site.send("x/a", 0).at(2 * 10**6))[5:] == [("silent", "raised", True)]


def test_a_finding_by_hand_counts_for_its_time(site):
    assert site.at(10).command("enter", node="Fuse", state="INTACT", lasts="1h", by="crew 4").ok
    network, cleared = site.site.kinds[0].plan.network, site.events[-1]
    expected = oracle.probability(network, {"A": "true", "Fuse": "intact"}, {"Fault": "true"})
    assert (cleared.event, cleared.probability) == ("cleared", pytest.approx(expected))
    assert {entry.node: entry.entered_by for entry in cleared.evidence} == {"Fuse": "crew 4", "A": None}
    assert site.repeat("x/a", 1, until=3609).transitions() == ["raised", "cleared"]
    assert site.at(3610).transitions() == ["raised", "cleared", "raised"]


def test_it_overrules_a_sensor_until_it_is_withdrawn(site):
    site.command("enter", node="A", state=False, lasts="1h")
    assert site.send("x/a", 0).send("x/a", 1).transitions() == ["raised", "cleared"]
    assert site.command("withdraw", node="A").ok
    assert site.transitions() == ["raised", "cleared", "raised"]


def test_one_that_runs_out_is_held_only_while_the_asset_is_silent(site):
    site.send("x/a", 0).command("enter", node="Fuse", state="blown", lasts="1m")
    assert site.at(60).transitions()[2:] == ["raised", "cleared"]
    site.command("enter", node="Fuse", state="blown", lasts="1h")
    assert site.at(7200).transitions("fault")[4:] == ["raised", "degraded"]
    assert site.send("x/a", 0).transitions("fault")[6:] == ["cleared"]


@pytest.mark.parametrize(("node", "state"), [("Fuse", "blown"), ("A", "true")])
def test_it_does_not_let_silence_clear_an_alarm(site, node, state):
    site.command("enter", node=node, state=state, lasts="1h")
    assert site.at(900 if node == "Fuse" else 7200).command("withdraw", node=node).ok == (node == "Fuse")
    assert site.transitions("fault") == ["raised", "degraded"]


def test_taking_back_a_finding_leaves_what_was_held_before(site):
    site.at(700).command("enter", node="A", state="true", lasts="1h")
    site.command("withdraw", node="A")
    assert site.transitions("fault") == ["raised", "degraded", "restored", "degraded"]


@pytest.mark.parametrize(
    ("verb", "fields", "message"),
    [
        ("akc", {}, 'unknown command "akc"; did you mean "ack"?'),
        ("ack", {"asset": "xx"}, 'unknown asset "xx"; did you mean "x"?'),
        ("ack", {"alarm": "falt"}, 'unknown alarm "falt"; did you mean "fault"?'),
        ("shelve", {"alarm": "fault"}, "for: expected a duration"),
        ("shelve", {"alarm": "fault", "lasts": "0s"}, "for: it must last"),
        ("shelve", {"alarm": "fault", "lasts": "91d"}, "for: it must last"),
        ("unshelve", {"alarm": "fault"}, "fault is not shelved"),
        (
            "enter",
            {"node": "fuse", "state": "blown", "lasts": "1h"},
            'unknown node "fuse"; did you mean "Fuse"?',
        ),
        ("enter", {"node": "Fuse", "state": "gone", "lasts": "1h"}, 'unknown state of Fuse "gone"'),
        ("enter", {"node": "Fault", "state": "false", "lasts": "1h"}, "the model rules out Fault = false"),
        ("withdraw", {"node": "A"}, "no finding on A was entered by hand"),
    ],
)
def test_a_faulty_command_says_why_and_changes_nothing(site, verb, fields, message):
    site.command("enter", node="Fuse", state="blown", lasts="1h")
    before = site.core.inspect("x", site.moment)
    reply = site.command(verb, **fields)
    assert (reply.ok, reply.message[: len(message)]) == (False, message)
    assert (site.core.inspect("x", site.moment), site.transitions()) == (before, ["raised"])


def test_a_repeated_command_does_nothing_even_to_a_later_occurrence(site):
    assert site.command("ack", alarm="fault", id="1").ok
    site.send("x/a", 0).send("x/a", 1)
    site.core = finish(site.core.reconfigured(site.site, []))
    assert "came before, and was carried out" in site.command("ack", alarm="fault", id="1").message
    assert site.events[-1].attention


@pytest.mark.parametrize("seed", range(size(2, 4)))
def test_a_restored_core_goes_on_exactly_through_any_commands(tmp_path, seed):
    config = every_part.CONFIG.replace(
        "raise_at = 0.3", 'raise_at = 0.3, latch = true, suppressed_by = "fault"'
    )
    site, rng = load_site(write_site(tmp_path, config, every_part.MODEL)), random.Random(seed)
    cores, stories = [Core(site, "e"), Core(site, "e")], ([], [])
    for index, (moment, message) in enumerate(every_part.traffic(seed, 600)):
        command = Command(
            id=str(rng.randrange(2000)),
            command=rng.choice(["ack", "shelve", "unshelve", "close", "enter", "withdraw"]),
            asset=str(rng.randrange(4)),
            alarm=rng.choice(["fault", "both", "silent"]),
            node=rng.choice(["Fault", "Long", "Soft"]),
            state=rng.random() < 0.5,
            lasts=f"{rng.randrange(1, 90)}s",
        )
        for core, told in zip(cores, stories, strict=True):
            core.receive([message], moment)
            told.append(core.command(command, moment).message)
            told += [
                (e.id, e.time, e.alarm, e.event, e.attention, e.since, e.missing) for e in core.take_events()
            ]
        if index % 3 == 0:
            cores[1] = finish(cores[1].reconfigured(site, []))
    assert len({step[3] for step in stories[0] if isinstance(step, tuple)}) >= 9
    assert stories[0] == stories[1]


def test_with_the_state_lost_it_adopts_acknowledgements_and_shelves(site, tmp_path):
    site.command("ack", alarm="fault")
    site.command("shelve", alarm="silent", lasts="1h")
    fresh = Scenario(tmp_path, CONFIG, FUSED).at(60)
    fresh.core.reconcile(site.events[1:])
    assert story(fresh.at(3599)) == [("fault", "degraded", False), ("silent", "raised", False)]
    assert story(fresh.at(3600))[2:] == [("silent", "unshelved", True)]


def test_a_finding_by_hand_that_the_sensors_come_to_rule_out_does_not_stop_the_diagnosis(tmp_path):
    site = Scenario(tmp_path, STORM_CONFIG).send("sites/n/x/ups", {"status": "OL"})
    assert site.command("enter", node="BatteryPower", state="false", lasts="30d").ok
    assert site.repeat("sites/n/x/ups", {"status": "OB"}, until=1200).transitions() == ["raised"]
    assert "by hand is withdrawn" in site.notices[-1].text


def test_taking_a_finding_back_does_not_let_silence_clear_an_alarm(site):
    site.command("enter", node="A", state="true", lasts="8h")
    assert site.at(3600).command("withdraw", node="A").ok
    assert site.transitions("fault") == ["raised", "degraded"]


def test_a_shelf_is_closed_with_its_asset(tmp_path):
    (tmp_path / "sites.csv").write_text("asset\nx\n")
    site = Scenario(tmp_path, f'fleet.inventory = "sites.csv"\n{CONFIG}').at(0)
    site.command("shelve", alarm="fault", lasts="1h")
    site.core = finish(site.core.reconfigured(load_site(write_site(tmp_path, CONFIG)), site.events))
    assert (site.at(1).transitions(), site.events[-1].shelved_until) == (["shelved", "closed"], None)


def test_with_the_state_lost_a_consequence_stays_suppressed_whichever_is_adopted_first(tmp_path):
    site = Scenario(tmp_path, CONFIG + CONSEQUENCE).send("x/a", 1).send("x/b", 1)
    fresh = Scenario(tmp_path, CONFIG + CONSEQUENCE).at(1)
    for event in reversed(site.events):
        fresh.core.reconcile([event])
    assert [step for step in story(fresh.at(2)) if step[0] == "b"] == [("b", "degraded", False)]


def test_with_the_state_lost_an_asset_keeps_its_kind(tmp_path):
    kind = 'model = "model.toml"\nsensors.a = {{ topic = "{}/{{asset}}", max_age = "1m" }}\n'
    config = "".join(f"[kinds.{name}]\n{kind.format(name)}" for name in ("ups", "pump"))
    site, fresh = Scenario(tmp_path, config).send("pump/x", 1).at(100), Scenario(tmp_path, config).at(100)
    fresh.core.reconcile(site.events)
    assert story(fresh.send("pump/x", 1)) == [("silent", "cleared", False)]


def test_its_times_follow_a_clock_that_is_set_late(tmp_path):
    site = Scenario(tmp_path, CONFIG)
    site.wall_offset = 0
    site.send("x/a", 1).command("shelve", alarm="fault", lasts="1h")
    site.wall_offset = WALL
    site.at(60).core = finish(site.core.reconfigured(site.site, site.events[-1:]))
    site.command("ack", alarm="fault")
    assert (site.events[-1].since, site.events[-1].shelved_until) == (
        "2027-01-15T08:00:00.000Z",
        "2027-01-15T09:00:00.000Z",
    )
