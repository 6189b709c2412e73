"""The backup-power example against simulated sites, with random timings, noise and missing sensors."""

import json
import math
import os
import random
from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import pytest

from bayesd.config import load_site
from bayesd.core import Core, Moment
from networks import ROOT

SITE = load_site(ROOT / "config/backup-power/bayesd.toml")
SEEDS = range(int(os.environ.get("BAYESD_TEST_STORIES", "4")))
START = 1_800_000_000
NEVER = (math.inf, math.inf)
DAMAGE = "transformer_damage"


def during(span, minute):
    return span[0] <= minute < span[1]


@dataclass
class Station:
    """The equipment, simulated with no regard to the model. Times are in minutes."""

    rng: random.Random
    devices: set
    outage: tuple = NEVER  # at the transformer's secondary
    phases_out: int = 3
    overheats: bool = False
    breaker_open: tuple = NEVER
    battery_test: tuple = NEVER
    exercise: tuple = NEVER
    misread_phases: int = 0  # from minute 20
    generator: str = "sound"
    drain: float = 0.0  # percent a minute
    silent_from: float = math.inf
    going_silent: frozenset = frozenset({"ups", "meter", "transformer", "generator"})
    charge: float = 100.0
    oil: float = 0.0
    mains_lost_at: float = math.inf
    mains_back_at: float = -math.inf

    def __post_init__(self):
        rng = self.rng
        self.oil = self.usual_oil = rng.uniform(35, 75)
        self.start_delay, self.return_delay = rng.uniform(0.1, 1.5), rng.uniform(1, 30)
        self.volts, self.open_phase_volts = rng.uniform(218, 245), rng.choice([0, rng.uniform(0, 150)])
        self.test_flag = rng.choice(["", " CAL"])

    def reports(self, minute, step):
        out, noise = during(self.outage, minute), self.rng.gauss
        mains = not (out or during(self.breaker_open, minute))
        self.mains_lost_at = math.inf if mains else min(self.mains_lost_at, minute)
        called = minute >= self.mains_lost_at + self.start_delay
        self.mains_back_at = minute if called else self.mains_back_at
        wanted = minute < self.mains_back_at + self.return_delay or during(self.exercise, minute)
        running = wanted and "generator" in self.devices and self.generator in ("sound", "stuck")
        carried, testing = running and self.generator == "sound", during(self.battery_test, minute)
        on_battery = testing or not (mains or carried)
        self.charge = min(100, self.charge + step * (-self.drain if on_battery else 0.3))
        heating = self.overheats and during((self.outage[0] - 15, self.outage[0]), minute)
        target, lag = (125, 5) if heating else (10, 90) if out else (self.usual_oil, 90)
        self.oil += (target - self.oil) * step / lag
        lost = self.phases_out if out else self.misread_phases * (minute >= 20)
        volts = [self.open_phase_volts * (lost < 3) if n < lost else self.volts for n in range(3)]
        payloads = {
            "ups": {
                "status": ("OB DISCHRG" if on_battery else "OL") + self.test_flag * testing,
                "charge": min(100, round(self.charge + noise(0, 0.7))),
            },
            "meter": {f"l{n + 1}": abs(noise(value, 3)) for n, value in enumerate(volts)},
            "transformer": {"oil_c": noise(self.oil, 1.5)},
            "generator": {
                "running": running,
                "fault": called and self.generator == "failed",
                "source": "generator" if carried else "mains",
            },
        }
        working = self.devices - self.going_silent if minute >= self.silent_from else self.devices
        devices = working if self.charge > 0 else ()
        return {device: payload for device, payload in payloads.items() if device in devices}


class Region:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.stations, self.events = {}, defaultdict(list)
        self.storm = self.rng.choice([None, False, True])
        self.onset = self.rng.uniform(20, 40)

    def add(self, name="site", having=(), lacking=(), **state):
        """It has a UPS, a meter and any of the rest. Its battery lasts the story unless told otherwise."""
        some = {device for device in ("transformer", "generator") if self.rng.random() < 0.6}
        devices = {"ups", "meter", *some, *having} - {*lacking}
        state.setdefault("drain", self.rng.uniform(0.02, 0.15))
        self.stations[name] = Station(self.rng, devices, **state)
        return self.stations[name]

    def add_neighbours(self, fewest=2, **state):
        return [self.add(f"n{n}", **state) for n in range(self.rng.randint(fewest, 5))]

    def lasting(self, *between):
        return self.onset, self.onset + (self.rng.uniform(*between) if between else math.inf)

    def play(self, minutes):
        """Returns the events of "site". A message in fifty is lost, and a round's order is random."""
        core, step = Core(SITE, "test"), self.rng.choice([0.5, 1])
        for tick in range(int(minutes / step)):
            reports = [
                (f"sites/r/{name}/{device}", payload)
                for name, station in self.stations.items()
                for device, payload in station.reports(tick * step, step).items()
            ]
            reports += [] if self.storm is None else [("weather/r/alert", {"active": self.storm})]
            self.rng.shuffle(reports)
            for place, (topic, payload) in enumerate(reports):
                if self.rng.random() > 0.02:
                    now = (tick + place / len(reports)) * step * 60
                    core.receive(
                        [(topic.encode(), json.dumps(payload).encode(), False)], Moment(now, START + now)
                    )
        assert not core.counts.impossible
        for event in core.take_events():
            self.events[event.asset].append(event)
        return [f"{event.alarm} {event.event}" for event in self.events["site"]]

    def raised(self):
        return {event.alarm for events in self.events.values() for event in events}


@pytest.fixture(params=SEEDS)
def region(request):
    return Region(f"{request.node.originalname} {request.param}")


def test_damage_raises_one_alarm_which_stands_until_the_repair(region):
    site = region.add(outage=region.lasting(90, 300), phases_out=region.rng.randint(1, 3))
    site.overheats = region.rng.random() < 0.5
    region.add_neighbours()
    assert region.play(site.outage[1] + 45) == [f"{DAMAGE} raised", f"{DAMAGE} cleared"]
    raised, cleared = region.events["site"]
    assert raised.decision.action == "send_crew"
    assert {each.node: each.state for each in cleared.evidence}["PhasesLost"] == "none"
    assert region.raised() == {DAMAGE}


def test_with_no_neighbours_hot_oil_tells_damage_long_after_it_has_cooled(region):
    region.add(having=["transformer", "generator"], outage=region.lasting(), overheats=True)
    assert region.play(600) == [f"{DAMAGE} raised"]


def test_damage_stays_damage_when_the_heat_has_left_its_window():
    region = Region("days")
    region.add(having=["transformer", "generator"], outage=region.lasting(), overheats=True)
    assert region.play(3 * 24 * 60) == [f"{DAMAGE} raised"]


@pytest.mark.parametrize("neighbours", [0, 2])
def test_an_outage_does_not_become_damage_by_lasting_for_days(neighbours):
    region = Region("days")
    for name in ["site", *map(str, range(neighbours))]:
        region.add(name, having=["transformer", "generator"], outage=region.lasting())
    assert region.play(3 * 24 * 60) == ["utility_outage raised"]


def test_with_no_neighbours_and_no_other_clue_the_utility_is_blamed(region):
    region.add(outage=region.lasting(), lacking=region.rng.choice([[], ["meter", "generator"]]))
    assert region.play(180) == ["utility_outage raised"]


def test_with_no_meters_a_lone_outage_still_sends_a_crew(region):
    region.add(outage=region.lasting(), lacking=["meter"])
    region.add_neighbours(lacking=["meter"])
    assert region.play(120) == [f"{DAMAGE} raised"]


def test_tests_and_brief_interruptions_raise_nothing(region):
    rng, drain = region.rng, region.rng.uniform(0.1, 1.6)
    region.add("tested", battery_test=region.lasting(0.5, 12), drain=drain)
    region.add("exercised", having=["generator"], exercise=region.lasting(10, 40))
    region.add("interrupted", outage=(100, 100 + rng.uniform(0.5, 10)), drain=drain)
    region.add_neighbours(fewest=0)
    region.play(160)
    assert region.raised() == set()


@pytest.mark.parametrize("lacking", [[], ["meter"]], ids=["metered", "unmetered"])
def test_a_blackout_blames_no_transformer(region, lacking):
    rng, (onset, end) = region.rng, region.lasting(60, 200)
    for station in region.add_neighbours(fewest=3, lacking=lacking):
        station.outage = onset + rng.uniform(0, 12), end + rng.uniform(0, 45)
        station.drain = rng.choice([0.1, rng.uniform(0.5, 1.6)])
        station.overheats = rng.random() < 0.2
    region.play(end + 100)
    assert {"utility_outage"} <= region.raised() <= {"utility_outage", "low_battery", "sensor_lost", "silent"}


def test_a_site_that_stays_out_after_a_blackout_is_blamed(region):
    region.add(outage=region.lasting())
    region.add_neighbours(outage=region.lasting(30, 60))
    assert region.play(190)[:2] == ["utility_outage raised", f"{DAMAGE} raised"]


def test_a_site_that_goes_dark_is_reported_and_keeps_its_alarm(region):
    after = region.rng.choice([-5, 3, 30])
    region.add(outage=region.lasting(), silent_from=region.onset + after)
    region.add_neighbours()
    region.play(120)
    latest = {event.alarm: event for event in region.events["site"]}
    assert latest.keys() == {"sensor_lost", "silent", *[DAMAGE] * (after == 30)}
    assert all(event.active == (alarm != "sensor_lost") for alarm, event in latest.items())


def test_losing_any_one_device_neither_clears_damage_nor_raises_another_alarm(region):
    lost = {region.rng.choice(["ups", "meter", "generator"])}
    region.add(having=["generator"], outage=region.lasting(), silent_from=70, going_silent=lost)
    region.add_neighbours()
    region.play(180)
    assert region.raised() == {DAMAGE, "sensor_lost"}
    assert all(event.active for event in region.events["site"])


def test_a_tripped_breaker_is_not_taken_for_damage(region):
    region.add(breaker_open=region.lasting(70, 120))
    region.add_neighbours(fewest=0)
    assert region.play(210) == ["breaker_tripped raised", "breaker_tripped cleared"]


def test_a_lying_meter_sends_no_crew(region):
    region.add(misread_phases=region.rng.randint(1, 3))
    region.add_neighbours(fewest=0)
    assert region.play(120) == ["sensor_fault raised"]
    assert region.events["site"][0].decision.action == "wait"


def test_a_weak_battery_is_latched(region):
    region.add(lacking=["generator"], outage=region.lasting(9, 11), drain=region.rng.uniform(4.5, 6))
    region.add_neighbours(fewest=0)
    assert region.play(120) == ["weak_battery raised"]


@pytest.mark.parametrize(
    ("generator", "alarm", "action"),
    [
        ("failed", "generator_failed", "send_crew"),
        ("manual", "generator_not_running", "start_generator"),
        ("stuck", "transfer_failed", "send_crew"),
    ],
)
def test_a_generator_that_does_not_take_the_load(region, generator, alarm, action):
    region.add(having=["generator"], generator=generator, outage=region.lasting())
    region.add_neighbours(outage=region.lasting())
    region.play(70)
    latest = {event.alarm: event for event in region.events["site"]}
    assert {name for name, event in latest.items() if event.attention} == {"utility_outage", alarm}
    assert latest[alarm].decision.action == action


def test_the_low_battery_alarm_stands_apart_from_the_model():
    [kind] = SITE.kinds
    [alarm] = [alarm for alarm in kind.alarms if alarm.name == "low_battery"]
    apart = {"LowBattery", "LowCharge", "LowFlag"}
    for name, node in kind.plan.network.nodes.items():
        assert all((name in apart) == (parent in apart) for parent in node.parents)
    assert (alarm.when.keys(), alarm.suppressed_by, alarm.raise_after) == ({"LowBattery"}, (), 0)


def test_no_two_findings_make_a_fault_certain_or_rule_it_out():
    [kind] = SITE.kinds
    findings = [(use.node, use.sensor, state) for use in kind.evidence for state in use.states]
    for (node, sensor, state), (other, other_sensor, other_state) in product(findings, repeat=2):
        if sensor < other_sensor and {node, other} != {"SupplyUnused", "TimeOnGenerator"}:
            belief = kind.advice.survey.start()
            belief.observe(node, state)
            belief.observe(other, other_state)
            assert all(belief.marginal(cause).min() > 0 for cause in kind.advice.causes)


def test_no_lasting_loss_of_the_mains_falls_between_the_alarms():
    [kind] = SITE.kinds
    generator = {"Generator": "fitted", "GeneratorRunning": "true", "TimeOnGenerator": "long"}
    fed_by = [{"TimeOnBattery": "long"}, {"TimeOnBattery": "none", **generator}]
    meter = [{}, *({"PhasesLost": lost, "PhasesLostLong": "true"} for lost in ("some", "all"))]
    meter.append({"PhasesLost": "none", "PhasesLostLong": "false", "SupplyUnused": "true"})
    clues = [
        [{}, *({node: state} for state in kind.plan.network.nodes[node].states)]
        for node in ("StormWarning", "OilPeak", "NeighboursOut", "NeighboursOnBattery")
    ]
    for parts in product(fed_by, meter, *clues):
        findings = {node: state for part in parts for node, state in part.items()}
        if "TimeOnGenerator" not in findings:
            findings.pop("SupplyUnused", None)
        belief = kind.plan.start()
        for node, state in findings.items():
            belief.observe(node, state)
        assert any(belief.conditions() >= [alarm.raise_at for alarm in kind.alarms]), findings
