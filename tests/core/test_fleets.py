"""Inventories, overrides and several kinds of asset."""

import gc
import tracemalloc

import pytest

from bayesd.config import load_site
from bayesd.core import Core, Moment
from bayesd.errors import ConfigError
from gateways import full_only
from sites import WALL, Scenario, write_site

CONFIG = """
[fleet]
inventory = "sites.%s"
%s
[sensors]
volts = { topic = "v/{asset}", max_age = "1m" }
storm = { topic = "storm/{region}", max_age = "1h" }
[evidence]
Level = { sensor = "volts", bins = [180, 253] }
B.sensor = "storm"
[alarms.fault]
when.Fault = true
raise_at = 0.5
"""
CSV = """asset,region,aliases,evidence.Level.bins,alarms.fault.raise_at,sensors.volts.max_age
plain,north,,,,
odd,south,dev/1|00AA,"[99.5, 132]",0.25,10m
"""
SAVED_BY_A_SPREADSHEET = (
    "\ufeffOur sites;;;\r\n\r\nAsset;Region;Aliases;"
    "evidence.Level.bins;ALARMS.FAULT.RAISE_AT;sensors.volts.max_age;Lat. (deg.)\r\n"
    "plain; north ;;;;;by the gate\r\n;;;;;;\r\nodd;south;dev/1, 00AA;99,5 132;0,25;10 min;\r\n"
)
TOML = """
plain.region = "north"
[odd]
region = "south"
aliases = ["dev/1", "00AA"]
evidence.Level.bins = [99.5, 132]
alarms.fault.raise_at = 0.25
sensors.volts.max_age = "10m"
"""


def listed(folder, inventory=CSV, keys=""):
    suffix = "toml" if inventory is TOML else "csv"
    (folder / f"sites.{suffix}").write_bytes(inventory.encode())
    return Scenario(folder, CONFIG % (suffix, keys)).at(0)


@pytest.mark.parametrize("inventory", [CSV, SAVED_BY_A_SPREADSHEET, TOML], ids=["csv", "spreadsheet", "toml"])
def test_an_inventory_gives_labels_other_names_and_overrides(tmp_path, inventory):
    site = listed(tmp_path, inventory).send("storm/north", "off").send("v/plain", 230).send("v/00AA", 99.6)
    assert site.state("plain").findings == {"Level": "normal", "B": "false"}
    assert site.state("odd").findings == {"Level": "normal", "B": None}
    site.send("v/plain", 260).send("v/odd", 140).at(599)
    assert [(event.asset, event.alarm) for event in site.events] == [("odd", "fault"), ("plain", "silent")]


def test_a_listed_asset_that_never_reports_is_noticed(tmp_path):
    site = listed(tmp_path).at(600).send("v/plain", 230).at(601)
    seen = [(event.asset, event.event, event.time[14:19]) for event in site.events]
    assert seen == [("plain", "raised", "01:00"), ("plain", "cleared", "10:00"), ("odd", "raised", "10:00")]


@pytest.mark.parametrize(("keys", "assets"), [("", 4), ("only_listed = true", 2), ('ignore = ["bridge"]', 3)])
def test_other_assets_appear_unless_they_are_kept_out(tmp_path, keys, assets):
    site = listed(tmp_path, keys=keys).send("v/new", 230).send("v/bridge", 230)
    assert (site.core.asset_count, site.rejected.get("unlisted", 0)) == (assets, 4 - assets)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("asset,", "site,", 'sites.csv: no row has a column named "asset"'),
        ("odd,", "plain,", 'sites.csv: line 3: the name "plain" is listed twice'),
        ("00AA", "plain", 'sites.csv: line 3: the name "plain" is listed twice'),
        ("odd,", ",", "sites.csv: line 3: the asset has no name"),
        ("odd,", "o/d,", "sites.csv: line 3: 'o/d' must be"),
        ("0.25", "25", "sites.csv: line 3: alarms.fault.raise_at: expected a probability"),
        ("10m", "600", "sites.csv: line 3: sensors.volts.max_age: expected a duration"),
        ("alarms.fault", "alarms.falt", 'alarms.falt.raise_at: unknown name "falt"; did you mean "fault"?'),
        ("alarms.fault", "alarm.fault", 'unknown section "alarm"; did you mean "alarms"?'),
        ("alarms.fault.", "alarms.", "an override looks like alarms.NAME.raise_at"),
        ("volts.max_age", "volts.topic", "an asset can override only max_age"),
        ("volts.max_age", "storm.max_age", "this is shared with other assets"),
        ("south", "North", 'region: "North" and "north" would be different'),
        ("alarms.fault.raise_at", "raise_at", "an override looks like alarms.NAME.raise_at"),
        ("region", "area", "no topic has both {asset} and {region}, and no inventory gives that label"),
    ],
)
def test_a_faulty_inventory_names_the_line_and_the_cause(tmp_path, old, new, message):
    with pytest.raises(ConfigError) as caught:
        listed(tmp_path, CSV.replace(old, new))
    assert message in str(caught.value)


KINDS = """
[kinds.ups]
model = "model.toml"
sensors.s = { topic = "ups/{asset}", max_age = "never" }
evidence.A.sensor = "s"
alarms.fault = { when.Fault = true, raise_at = 0.5 }
[kinds.pump]
model = "pump.toml"
sensors.s = { topic = "%s/{asset}", max_age = "never" }
evidence.Dry.sensor = "s"
alarms.dry = { when.Dry = true, raise_at = 0.5, severity = "minor" }
%s
"""


def two_kinds(folder, topic="pump", keys=""):
    (folder / "pump.toml").write_text("nodes.Dry.table = [0.9, 0.1]")
    return Scenario(folder, KINDS % (topic, keys))


def test_each_kind_has_its_own_model(tmp_path):
    site = two_kinds(tmp_path).send("ups/a", "on").send("pump/b", "on").send("pump/a", "on")
    assert [(event.asset, event.alarm) for event in site.events] == [("a", "fault"), ("b", "dry")]
    assert sorted(alarm.spec.name for _, alarm in site.core.standing_alarms()) == ["dry", "fault"]
    assert site.rejected == {"other_kind": 1}


def test_a_suffix_tells_two_kinds_at_one_site_apart(tmp_path):
    site = two_kinds(tmp_path, keys='suffix = "-pump"').send("ups/a", "on").send("pump/a", "on")
    assert [event.asset for event in site.events] == ["a", "a-pump"]


def test_the_inventory_decides_between_kinds_on_the_same_topics(tmp_path):
    (tmp_path / "k.csv").write_text("asset,kind\na,UPS\nb,pump\n")
    site = two_kinds(tmp_path, "ups", '[fleet]\ninventory = "k.csv"').send("ups/a", "on").send("ups/b", "on")
    assert ([event.alarm for event in site.events], site.rejected) == (["fault", "dry"], {})


def test_on_a_shared_topic_the_kind_that_gets_a_reading_has_the_asset(tmp_path):
    config = KINDS % ("ups", "")
    for field in ("battery", "dry"):
        config = config.replace(
            '"never" }', f'"never", field = "{field}", availability = "{{asset}}/LWT" }}', 1
        )
    (tmp_path / "pump.toml").write_text("nodes.Dry.table = [0.9, 0.1]")
    site = (
        Scenario(tmp_path, config)
        .send("b/LWT", "online")
        .send("ups/b", {"dry": True})
        .send("b/LWT", "offline")
        .at(60)
    )
    assert ([event.alarm for event in site.events], site.rejected) == (["dry", "dry", "silent"], {})


def test_a_table_enters_values_by_the_sensors_name(tmp_path):
    site = listed(tmp_path)
    site.core.receive_row({"asset": "plain"}, {"volts": "170 V", "storm": "yes"}, site.moment)
    site.core.receive_row({"asset": "new"}, {"volts": "junk", "storm": "no"}, site.moment)
    assert site.core.inspect("plain", site.moment).findings == {"Level": "low", "B": "true"}
    assert site.core.inspect("new", site.moment).findings == {"Level": None, "B": "false"}
    assert site.rejected == {"unreadable": 1}


BUSY = """
[sensors]
v = { topic = "{zone}/{asset}", field = "v", time = "t", max_age = "5m" }
low = { expr = "v < 200" }
[evidence]
Level = { sensor = "v", stat = "mean", window = "1h", bins = [200, 230], noise = 3 }
A = { sensor = "low", stat = "fraction", window = "20m", bins = [0.5] }
B = { sensor = "low", stat = "neighbours", label = "zone", bins = [0.5], hold = "1h" }
[alarms.fault]
when.Fault = true
raise_at = 0.5
raise_after = "1m"
"""


@full_only
def test_memory_stays_flat_over_a_week(tmp_path, monkeypatch):
    monkeypatch.setattr("bayesd.core.advice.adviser.REMEMBERED", 1)  # or it would take days to fill
    core, used, events = Core(load_site(write_site(tmp_path, BUSY)), "test"), [], 0
    tracemalloc.start()
    for minute in range(0, 7 * 1440, 3):
        payloads = [
            b'{"t": %d, "v": %d}' % (WALL + 60 * minute, 170 + (minute + 9 * n) % 77) for n in range(3)
        ]
        messages = [
            (b"z/%d" % n, payload, False) for n, payload in enumerate(payloads) if (minute // 45 + n) % 7
        ]
        core.receive([*messages, (b"z/0", b"junk", False)], Moment(60.0 * minute, WALL + 60 * minute))
        events += len(core.take_events())
        core.take_notices()
        if minute % 1440 == 1437:
            gc.collect()
            used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert events > 500
    assert max(used) < used[0] + 10_000


def test_a_shared_column_that_every_assets_row_repeats_counts_once(tmp_path):
    config = (CONFIG % ("csv", "")).replace(
        'B.sensor = "storm"', 'B = { sensor = "storm", stat = "count", window = "1h", bins = [2] }'
    )
    (tmp_path / "sites.csv").write_text("asset,region\na,north\nb,north\n")
    site = Scenario(tmp_path, config)
    for now, finding in ((0, "false"), (1, "true")):
        for asset in "ab":
            site.core.receive_row({"asset": asset}, {"storm": "1"}, site.at(now).moment)
        assert site.finding("B", "a") == finding
