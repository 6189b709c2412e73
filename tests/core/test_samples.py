"""The general mechanisms for payloads: several samples, other formats, conversions, and their limits."""

import math
import random

import pytest

from bayesd.core.intake.records import decode_influx, decode_senml
from bayesd.errors import Unreadable
from sites import WALL, Scenario

CONFIG = """
timezone = "America/Chicago"
[sensors.s]
topic = "t"
max_age = "1m"
%s
[evidence.Level]
sensor = "s"
stat = "%s"
window = "10m"
bins = %s
"""
BATCH = 'each = "rows"\nfield = "v"\ntime = "t"'
NAMED = 'field = "v"\nasset = "id"'


def site_with(folder, keys, stat="min", bins=(180, 253)):
    return Scenario(folder, CONFIG % (keys, stat, list(bins)))


def rows(*samples, clock=WALL):
    return {"rows": [{"t": clock + when, "v": value} for when, value in samples]}


@pytest.mark.parametrize("clock", [WALL, WALL + 3600, 5000], ids=["right", "fast", "never set"])
def test_every_sample_enters_the_window_at_its_own_time_in_any_order(tmp_path, clock):
    site = site_with(tmp_path, BATCH).send("t", rows((0, 231), (-100, 0), (-90, 229), clock=clock))
    assert site.reading("s") == 231
    site.repeat("t", {"rows": [{"v": 230}]}, until=509, every=30)
    assert (site.finding("Level"), site.at(511).finding("Level")) == ("low", "normal")


def test_overlapping_batches_count_each_sample_once(tmp_path):
    site = site_with(tmp_path, BATCH, "count", [4, 5]).send("t", rows((-2, 1), (-1, 1), (0, 1)))
    assert site.at(1).send("t", rows((-1, 1), (0, 1), (1, 1))).finding("Level") == "normal"
    assert site.send("t", rows((-1, 1), (0, 1), (1, 1))).finding("Level") == "normal"


def test_a_batch_whose_newest_sample_is_too_old_counts_for_nothing(tmp_path):
    site = site_with(tmp_path, BATCH).send("t", rows((-200, 0), (-100, 0)))
    assert (site.reading("s"), site.rejected) == (None, {"stale": 1})


def test_one_bad_sample_does_not_cost_the_others(tmp_path):
    site = site_with(tmp_path, BATCH).send("t", {"rows": [{"v": 0}, {"v": "x"}, 7, "junk", None, {"v": 230}]})
    assert (site.reading("s"), site.finding("Level"), site.rejected) == (230, "low", {"unreadable": 1})


def test_the_payload_can_name_the_asset(tmp_path):
    site = site_with(tmp_path, f'each = "@"\n{NAMED}')
    site.send("t", [{"id": "a", "v": 1}, {"id": 7, "v": 2}, {"id": "thermometer", "c": 20}])
    assert {trace.asset: trace.readings["s"] for trace in site.traces} == {"a": 1, "7": 2}


@pytest.mark.parametrize("name", ["a/b", "+", "a#", "", "a\nb", "\0", "x" * 201, 1.5, True, ["a"], None])
def test_a_name_from_a_payload_cannot_shape_a_topic(tmp_path, name):
    site = site_with(tmp_path, NAMED).send("t", {"id": name, "v": 1})
    assert (site.core.asset_count, site.rejected) == (0, {"bad_name": 1})


@pytest.mark.parametrize(
    ("keys", "payload", "reading"),
    [
        ("scale = 0.1", "2300", 230),
        ("scale = 0.5\noffset = -10\nvalid = [0, 100]", "200", 90),
        ("scale = 0.5\noffset = -10\nvalid = [0, 100]", "10", None),
        ("scale = 0.1\nunavailable = [65535, 'ERR']", "65535.0", None),
        ("scale = 0.1\nunavailable = [65535, 'ERR']", "err", None),
        ("bit = 4", "80", True),
        ("bit = 5", "0x50", False),
        ("bit = 63", str(2**63 + 1), True),
        ("bit = 0", str(2**63 + 1), True),
        ("pattern = 'level=(\\d+)'", "x 9 LEVEL=3;", 3),
        ('field = "v"\nvalid_if = "!failed"', '{"v": 0, "failed": true}', None),
        ('field = "v"\nvalid_if = "!failed"', '{"v": 0}', 0),
        ('field = "v"\nvalid_if = "ok"', '{"v": 0, "ok": 0}', None),
        ('field = "v"\nvalid_if = "ok"', '{"v": 0, "ok": "yes"}', 0),
    ],
)
def test_conversions(tmp_path, keys, payload, reading):
    site = site_with(tmp_path, keys).send("t", payload)
    assert (site.reading("s"), site.rejected) == (reading, {})


@pytest.mark.parametrize(
    ("wall", "zone", "local"),
    [
        (WALL, "", "2027-01-15 01:59:40"),
        (WALL, 'timezone = "+02:00"', "2027-01-15T09:59:40"),
        (1825569020, "", "2027-11-07T01:30:00"),
        (1825572620, "", "2027-11-07T01:30:00"),
    ],
)
def test_a_time_with_no_zone_is_read_in_the_configured_one(tmp_path, wall, zone, local):
    site = site_with(tmp_path, f'field = "v"\ntime = "t"\n{zone}')
    site.wall_offset = wall
    site.send("t", {"v": 230, "t": local})
    assert (site.at(39).reading("s"), site.at(41).reading("s")) == (230, None)


def test_a_counter_that_wraps(tmp_path):
    site = Scenario(tmp_path, CONFIG % ("", "increase", [5, 6]) + "wraps_at = 256")
    assert site.send("t", 254).send("t", 3).send("t", 3).finding("Level") == "normal"


def test_line_protocol():
    payload = (
        b"# a comment\r\nmy\\ ups,site=a\\,b,k\\=1=x\\ y "
        b'v=-1.5e2,n=80i,u=3u,on=T,s="O\\"B, x=1\\\\" 1800000000000000000\r\n'
        b"\n  bare v=1\n"
    )
    assert decode_influx(payload) == [
        {
            "measurement": "my ups",
            "tags": {"site": "a,b", "k=1": "x y"},
            "fields": {"v": -150, "n": 80, "u": 3, "on": True, "s": 'O"B, x=1\\'},
            "time": 1800000000000000000,
        },
        {"measurement": "bare", "tags": {}, "fields": {"v": 1}, "time": None},
    ]


@pytest.mark.parametrize(
    "payload", [b"ups", b"ups v=", b"ups v=x", b'ups v="a', b"ups v=1 soon", b'{"v": 1}']
)
def test_what_is_not_line_protocol_is_unreadable(payload):
    with pytest.raises(Unreadable):
        decode_influx(payload)


def test_senml_bases_carry_over_until_they_are_given_again():
    pack = b'[{"bn":"a:","bt":1e9,"bu":"V","bv":10,"n":"x","v":1},'
    pack += b'{"n":"y","t":5,"vb":false},{"bn":"b:"},{"v":2,"u":"A"}]'
    assert [tuple(record.values()) for record in decode_senml(pack)] == [
        ("a:x", "V", 1e9, 11),
        ("a:y", "V", 1e9 + 5, False),
        ("b:", "A", 1e9, 12),
    ]


def test_a_relative_senml_time_counts_from_a_live_arrival_only(tmp_path):
    site, pack = site_with(tmp_path, 'format = "senml"'), [{"n": "x", "t": -20, "v": 230}]
    assert site.send("t", pack, retained=True).rejected == {"retained": 1}
    assert (site.send("t", pack).at(39).reading("s"), site.at(41).reading("s")) == (230, None)


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b'{"rows":' + b"[" * 64 + b"]" * 64 + b"}", "too_deep"),
        (b"[" * 1_000_000, "too_deep"),
        (b" " * (2**20 + 1), "too_large"),
        (b'{"rows":[' + b"{}," * 20_000 + b"{}]}", "too_large"),
    ],
    ids=["nested", "open", "long", "many"],
)
def test_input_past_a_limit_is_refused_counted_and_logged(tmp_path, payload, reason):
    site = site_with(tmp_path, BATCH).send("t", payload)
    assert (site.rejected, len(site.notices)) == ({reason: 1}, 1)


def test_brackets_in_strings_and_side_by_side_are_not_nesting(tmp_path):
    payload = {"note": '\\"' + "[" * 200, "rows": [{"v": 230, "x": [[]]}] * 200}
    assert site_with(tmp_path, BATCH).send("t", payload).reading("s") == 230


EVERYTHING = """
timezone = "Europe/Berlin"
[sensors]
rows = { topic = "t", max_age = "1m", each = "v", field = "v", time = "t", asset = "id", scale = 2 }
flux = { topic = "{asset}", max_age = "1m", format = "influx", field = "fields.v", bit = 1 }
pack = { topic = "{asset}", max_age = "1m", format = "senml", valid_if = "unit", requires = "flux" }
text = { topic = "{asset}", max_age = "1m", field = "id", pattern = "(.)x?", availability = "{asset}" }
many = { topic = "t", max_age = "1m", alerts = "v", field = "v" }
lone = { topic = "t", max_age = "1m", alerts = "@", where = "id", field = "id", levels = ["no", "x"] }
both = { expr = "rows / pack + many ** text" }
[evidence]
A = { sensor = "rows", stat = "slope", window = "1m", bins = [0], noise = "5%" }
B = { sensor = "both", stat = "increase", window = "1m", poisson = { false = 1, true = 9 } }
Level = { sensor = "pack", stat = "mean", window = "1m", bins = [1, 2], deadband = 1 }
[alarms.fault]
when.Fault = true
raise_at = 0.3
"""


def test_no_payload_stops_any_mechanism(tmp_path):
    rng, site = random.Random(0), Scenario(tmp_path, EVERYTHING)
    keys = ["v", "t", "id", "n", "u", "bt", "bv", "bn", "onset", "ends", "references", "messageType"]
    scalars = [0, 2, -1, 1e308, 10**400, 5e-324, math.nan, None, True, "", "x", "Cancel", "offline", "\ud800"]
    scalars += ["0001-01-01T00:00", "9999-12-31T23:59:59", "9999-12-31T23:59:59-23:00", WALL]

    def junk(depth):
        shape = rng.randrange(4) if depth else 0
        if shape == 1:
            return [junk(depth - 1) for _ in range(rng.randrange(4))]
        members = rng.sample(keys[:3], 2) + rng.sample(keys, 2)
        return {key: junk(depth - 1) for key in members} if shape else rng.choice([*scalars, WALL + site.now])

    for _ in range(6000):
        line = f"m v={rng.choice([*scalars, 3, 3, 3])} {rng.choice([*scalars, int(WALL)])}".encode(
            errors="replace"
        )
        site.at(site.now + rng.random()).send(
            rng.choice("tx"), rng.choice([junk(3), junk(3), line]), rng.random() < 0.1
        )
    assert len(site.rejected) >= 3
    assert all(0 <= trace.probabilities["fault"] <= 1 for trace in site.traces)
