"""A core that is restored, reconfigured, or told what was announced. And rules 13 and 14."""

import json
import random

import msgspec
import pytest

import every_part
from bayesd.config import load_site
from bayesd.core import Core, Moment, finish
from bayesd.core.snapshots.schema import FIELDS
from gateways import size
from sites import MODEL, STORM_CONFIG, WALL, Scenario, write_site

UPS, ON_BATTERY, ON_LINE = "sites/north/s1/ups", {"status": "OB"}, {"status": "OL"}
DAMAGE = "transformer_damage"
STRIKES = """
[sensors.s]
topic = "{asset}"
max_age = "never"
[evidence.A]
sensor = "s"
stat = "count"
window = "10m"
bins = [3]
[alarms.fault]
when.Fault = true
raise_at = 0.7
"""


def comparable(events):
    """Probabilities may differ in their last bits, with the history of the engine's caches."""
    return [
        (e.id, e.time, e.asset, e.alarm, e.event, pytest.approx(e.probability), e.missing) for e in events
    ]


@pytest.mark.parametrize("seed", range(size(2, 6)))
def test_a_core_restored_at_any_point_goes_on_exactly_as_the_original(tmp_path, seed):
    site = load_site(write_site(tmp_path, every_part.CONFIG, every_part.MODEL))
    steady, restored = Core(site, "e"), Core(site, "e")
    expected, found = [], []
    for index, (moment, message) in enumerate(every_part.traffic(seed, 500)):
        for core, events in ((steady, expected), (restored, found)):
            if index % 97 in (90, 95):
                (core.disconnected if core.listening else core.connected)(moment)
            core.receive([message], moment)
            events += core.take_events()
        if index % 3 == 0:
            restored = finish(restored.reconfigured(site, []))
    assert len(expected) > 40
    assert comparable(found) == comparable(expected)


FORMAT_2_MODEL = (
    MODEL
    + """
[nodes.Copy]
parents = ["B"]
table = [[1, 0], [0, 1]]
[nodes.Rise]
parents = ["Fault"]
table = [[0.6, 0.4], [0.4, 0.6]]
"""
)
FORMAT_2_CONFIG = """
[sensors]
v = { topic = "{zone}/{asset}/v", field = "v", time = "t", max_age = "20s", availability = "will/{asset}" }
b = { topic = "{zone}/{asset}/b", max_age = "40s", availability = "will/{asset}" }
copy = { topic = "{zone}/{asset}/copy", max_age = "10s" }
[evidence]
A = { sensor = "v", bins = [5], deadband = 2 }
Level = { sensor = "v", stat = "mean", window = "30s", bins = [3, 7] }
Rise = { sensor = "v", stat = "increase", window = "30s", bins = [8] }
B.sensor = "b"
Copy.sensor = "copy"
[alarms]
fault = { when.Fault = true, raise_at = 0.5, raise_after = "15s" }
evidence_conflict.raise_after = "2s"
"""


def generate_format_2_traffic(seed, count):
    """Yield (moment, message), for two assets with one name and one other asset."""
    rng, now = random.Random(seed), 0.0
    for _ in range(count):
        now += rng.expovariate(0.7)
        zone, asset = rng.choice([("north", "x"), ("south", "x"), ("north", "y")])
        sample = {"v": rng.choice([1, 4, 6, 9, 9, 9]), "t": WALL + now - rng.choice([0, 0, 3, 12, 25])}
        [(topic, payload, retained)] = rng.choices(
            [
                (f"{zone}/{asset}/v", sample, False),
                (f"{zone}/{asset}/b", rng.random() < 0.7, rng.random() < 0.5),
                (f"{zone}/{asset}/copy", rng.random() < 0.7, False),
                (f"will/{asset}", rng.choice([True, True, False, None]), False),
            ],
            weights=[5, 2, 1, 2],
        )
        yield Moment(now, WALL + now), (topic.encode(), json.dumps(payload).encode(), retained)


def list_format_2_state(core):
    """Return the names of the state that format 2 added and that `core` has now."""
    assets = core.viewer.assets.values()
    sensors = [sensor for asset in assets for sensor in asset.sensors if sensor]
    presence = {
        "history": any(sensor.history and sensor.history.times for sensor in sensors),
        "suspension": any(sensor.suspension for sensor in sensors),
        "pending_retained": any(sensor.pending_retained for sensor in sensors),
        "pause": any(alarm.pause for asset in assets for alarm in asset.alarms),
        "twin": any(asset.twin_of for asset in assets),
        "conflict": any(asset.conflict for asset in assets),
    }
    return {name for name, is_present in presence.items() if is_present}


@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_format_2_snapshot_restores_identical_behaviour(tmp_path, seed, is_edited):
    configs = (
        FORMAT_2_CONFIG,
        FORMAT_2_CONFIG.replace("0.5,", "0.5, latch = false,") if is_edited else FORMAT_2_CONFIG,
    )
    sites = [load_site(write_site(tmp_path, config, FORMAT_2_MODEL)) for config in configs]
    steady, restored, covered = Core(sites[0], "e"), Core(sites[0], "e"), set()
    expected, actual = [], []
    for index, (moment, message) in enumerate(generate_format_2_traffic(seed, 500)):
        for core, events in ((steady, expected), (restored, actual)):
            core.receive([message], moment)
            events += core.take_events()
        covered |= list_format_2_state(restored)
        snapshot, restored = finish(restored.snapshot()), Core(sites[index % 2], "e")
        finish(restored.restore(snapshot))
        restored.reconcile([])
        for name in (name for name, asset in steady.viewer.assets.items() if asset.is_known()):
            original, copy = steady.inspect(name, moment), restored.inspect(name, moment)
            assert (copy.readings, copy.findings) == (original.readings, original.findings)
    assert covered == {"history", "suspension", "pending_retained", "pause", "twin", "conflict"}
    assert comparable(actual) == comparable(expected)
    assert [(e.sensors, e.conflict) for e in actual] == [(e.sensors, e.conflict) for e in expected]


def test_pending_retained_reading_of_an_unknown_asset_survives_a_reload(tmp_path):
    scenario = Scenario(tmp_path, FORMAT_2_CONFIG, FORMAT_2_MODEL).send("north/x/b", True, retained=True)
    scenario.core = finish(scenario.core.reconfigured(scenario.site, []))
    assert scenario.send("will/x", "online", retained=True).reading("b") is True


def test_every_changing_attribute_is_in_the_snapshot_or_known_to_be_rebuilt():
    rebuilt = {
        *(
            "agenda",
            "assets",
            "counters",
            "evidence",
            "followers",
            "minds_repeats",
            "owner",
            "history",
            "reader",
        ),
        *("upstream", "quiet", "finder", "number", "sensor", "spec", "measure", "statistic", "neighbourhood"),
        *("rules", "length", "longest_gap", "wraps_at", "shortest", "belief", "judged", "kind", "name"),
        *("probabilities", "reporting", "stepped", "steps", "conflict", "blocked_alarms", "horizon"),
        *("counts_readings", "is_additive", "checkpoint", "revised_since", "sampled_at", "counted_at"),
    }
    apart = {
        "wakes_at",
        "held",
        "low",
        "high",
        "alarms",
        "built_in_alarms",
        "base",
        "entered",
        "trail",
        "findings",
        "last_findings",
        "labels",
        "sensors",
    }
    for kind, fields in FIELDS.items():
        slots = {name for base in kind.__mro__ for name in getattr(base, "__slots__", ())}
        assert slots - rebuilt - apart <= set(fields), kind


def reload(site, folder, config):
    latest = {(event.asset, event.alarm): event for event in site.events}
    site.site = load_site(write_site(folder, config))
    site.core = finish(site.core.reconfigured(site.site, latest.values()))
    return site.at(site.now)


@pytest.fixture
def damaged(tmp_path):
    site = Scenario(tmp_path, STORM_CONFIG).send(UPS, ON_BATTERY).repeat(UPS, ON_BATTERY, until=960)
    assert site.transitions() == ["raised"]
    return site


def test_a_reload_keeps_windows_and_alarms_that_still_apply(tmp_path, damaged):
    reload(
        damaged,
        tmp_path,
        STORM_CONFIG.replace('"2m"', '"3m"').replace("0.7", "0.75").replace("[900]", "[950]"),
    )
    assert (damaged.at(1130).transitions(), damaged.finding("LongOutage")) == (["raised"], "true")
    assert reload(
        damaged, tmp_path, STORM_CONFIG.replace('"2m"', '"3m"').replace("[900]", "[2000]")
    ).transitions() == [
        "raised",
        "cleared",
    ]


def test_a_new_window_starts_from_the_current_reading(tmp_path, damaged):
    config = STORM_CONFIG.replace(
        "[evidence.BatteryPower]", '[evidence.BatteryPower]\nstat = "any"\nwindow = "1m"'
    )
    assert reload(damaged, tmp_path, config).finding("BatteryPower") == "true"


def test_a_redefined_sensor_starts_anew_and_neither_clears_nor_falls_silent(tmp_path, damaged):
    reload(damaged, tmp_path, STORM_CONFIG.replace('field = "status"', 'field = "state"'))
    damaged.repeat(UPS, {"state": "OB"}, until=2000)
    assert damaged.transitions() == ["raised", "degraded", "restored"]


def test_a_removed_alarm_is_closed_and_its_successor_raised(tmp_path, damaged):
    events = reload(damaged, tmp_path, STORM_CONFIG.replace(DAMAGE, "renamed")).at(980).events
    assert [(e.seq, e.alarm, e.event, e.active) for e in events[1:]] == [
        (2, DAMAGE, "closed", False),
        (3, "renamed", "raised", True),
    ]


def test_an_asset_taken_off_the_inventory_has_its_alarms_closed(tmp_path):
    config = STRIKES + '[fleet]\ninventory = "sites.csv"'
    (tmp_path / "sites.csv").write_text("asset\na\nb\n")
    site = Scenario(tmp_path, config).at(0).at(4000)
    (tmp_path / "sites.csv").write_text("asset\na\nc\n")
    reload(site, tmp_path, config)
    assert [(e.asset, e.event) for e in site.events] == [("a", "raised"), ("b", "raised"), ("b", "closed")]


@pytest.mark.parametrize(("payload", "outcome"), [(ON_LINE, "cleared"), (ON_BATTERY, "restored")])
def test_an_adopted_alarm_is_degraded_until_its_sensor_settles_it(tmp_path, damaged, payload, outcome):
    site = Scenario(tmp_path, STORM_CONFIG).at(0)
    site.core.reconcile([msgspec.structs.replace(damaged.events[0], epoch="earlier", seq=99)])
    [event] = site.at(0).events
    assert (event.seq, event.event, event.active, event.degraded) == (1, "degraded", True, True)
    site.at(100).send(UPS, payload).repeat(UPS, payload, until=1100)
    assert site.transitions() == ["degraded", outcome]


def test_an_adopted_alarm_with_nothing_to_hold_still_waits_for_a_reading(tmp_path, damaged):
    site = Scenario(tmp_path, STORM_CONFIG).at(0)
    site.core.reconcile([msgspec.structs.replace(damaged.events[0], epoch="earlier", evidence=[])])
    assert [(e.alarm, e.event) for e in site.at(1e5).events] == [(DAMAGE, "degraded"), ("silent", "raised")]


def test_a_count_over_unobserved_time_clears_nothing(tmp_path):
    site = Scenario(tmp_path, STRIKES).repeat("x", 1, until=180).at(200)
    site.core.disconnected(site.moment)
    site.at(1000).core.connected(site.moment)
    assert site.at(1599).transitions() == ["raised", "degraded"]
    assert site.at(1600).transitions() == ["raised", "degraded", "cleared"]


def test_a_six_hour_backlog_raises_nothing_and_fills_no_window(tmp_path):
    storm, strikes = (
        Scenario(tmp_path, STORM_CONFIG).send(UPS, ON_LINE),
        Scenario(tmp_path, STRIKES).send("x", 1),
    )
    for site, topic, payload in ((storm, UPS, ON_BATTERY), (strikes, "x", 1)):
        site.core.disconnected(site.moment)
        site.at(6 * 3600)
        for _ in range(720):
            site.send(topic, payload)
        site.core.connected(site.moment)
        assert site.at(site.now + 100).events == []
    assert (storm.rejected, strikes.finding("A")) == ({"stale": 720}, "false")


def test_a_queued_change_counts_but_its_duration_starts_now(tmp_path):
    site = Scenario(tmp_path, STORM_CONFIG.replace('"2m"', '"never"')).send(UPS, ON_LINE)
    site.core.disconnected(site.moment)
    site.at(6 * 3600).send(UPS, ON_BATTERY).core.connected(site.moment)
    assert (site.at(6 * 3600 + 899).reading("on_battery"), site.events) == (True, [])
    assert site.at(6 * 3600 + 910).transitions() == ["raised"]


def test_a_broker_outage_across_500_sites_raises_no_silent(tmp_path):
    site, topics = Scenario(tmp_path, STORM_CONFIG), [f"sites/north/{number}/ups" for number in range(500)]
    for topic in topics:
        site.send(topic, ON_LINE)
    site.core.disconnected(site.moment)
    site.at(3600).core.connected(site.moment)
    for number, topic in enumerate(topics):
        site.at(3600 + number / 5).send(topic, ON_LINE)
    assert site.at(3715).events == []


def test_a_renamed_sensor_gets_its_time_to_report_and_another_sites_assets_are_dropped(tmp_path):
    config = 'sensors.NAME = { topic = "{asset}", max_age = "1m" }\nevidence.NODE.sensor = "NAME"'

    def under(name, node, model=MODEL):
        site = Scenario(tmp_path, config.replace("NAME", "s").replace("NODE", "A")).send("x", 1).at(10)
        edited = config.replace("NAME", name).replace("NODE", node).replace("{asset}", "new/{asset}")
        other = load_site(write_site(tmp_path, edited, model))
        site.core = finish(site.core.reconfigured(other, []))
        return site.at(60).transitions(), site.at(100).transitions()

    assert under("t", "A") == ([], ["raised"])
    assert under("t", "Other", "nodes.Other.table = [0.5, 0.5]") == ([], [])
