"""From messages to readings and findings: rules 1 to 6."""

import random

import pytest

from sites import MODEL, WALL, Scenario

VOLTS = """
[sensors.volts]
topic = "site/{asset}"
max_age = "1m"
%s
[evidence.Level]
sensor = "volts"
bins = [200, 250]
"""
FIELD = VOLTS % 'field = "v"\nvalid = [0, 500]'
TIMED = VOLTS % 'field = "v"\ntime = "ts"'
SWITCH = '[sensors.s]\ntopic = "s"\nmax_age = "1m"\n%s\n[evidence.A]\nsensor = "s"\n%s'

PAIR = """
[sensors]
a = { topic = "{asset}", field = "a", max_age = "1m" }
b = { topic = "{asset}", field = "b", max_age = "1m" }
[evidence]
A.sensor = "a"
B.sensor = "b"
[alarms.fault]
when = { Fault = true }
raise_at = 0.85
"""


def test_a_repeated_fact_is_no_more_certain_and_costs_no_inference(tmp_path):
    site = Scenario(tmp_path, PAIR).send("x", {"b": True})
    once, inferences = site.state().probabilities, site.core.counts.inferences
    site.repeat("x", {"b": True}, until=10, every=1)
    assert site.state().probabilities == once == {"fault": pytest.approx(0.4)}
    assert site.core.counts.inferences == inferences


def test_all_sensors_of_a_message_are_applied_before_alarms_are_judged(tmp_path):
    assert Scenario(tmp_path, PAIR).send("x", {"a": True}).transitions() == ["raised"]
    assert Scenario(tmp_path, PAIR).send("x", {"a": True, "b": False}).transitions() == []


def test_each_sensor_lapses_by_its_own_timer(tmp_path):
    site = Scenario(tmp_path, PAIR).send("x", {"a": False, "b": True}).at(40).send("x", {"a": False})
    assert site.at(60).state().findings == {"A": "false", "B": "true"}
    assert site.at(61).state().findings == {"A": "false", "B": None}
    assert site.at(101).state().readings == {"a": None, "b": None}


def test_a_sender_whose_period_is_max_age_never_drops_out(tmp_path):
    assert Scenario(tmp_path, PAIR).repeat("x", {"a": False}, until=600, every=60).events == []


@pytest.mark.parametrize(
    "payload",
    [
        *(f'{{"v": {value}}}' for value in ["null", "NaN", "nan", "-Infinity", "501", "-1", '"999"', '""']),
        *({"v": word} for word in ["None", "unknown", "Unavailable", "N/A", "offline", "COMMLOST", "NaN"]),
        *["", "null", "unavailable", "Offline", "nan"],
    ],
    ids=str,
)
def test_no_value_withdraws_the_reading_at_once(tmp_path, payload):
    site = Scenario(tmp_path, FIELD).send("site/x", {"v": 230}).send("site/x", payload)
    assert (site.reading("volts"), site.finding("Level"), site.rejected) == (None, None, {})


@pytest.mark.parametrize("word", ["None", "offline", "unknown"])
def test_a_state_or_a_map_may_name_such_a_value(tmp_path, word):
    model = MODEL.replace('"low"', '"none"').replace('"high"', '"Unknown"')
    config = SWITCH.replace("evidence.A", "evidence.Level") % ("", 'map = { offline = "normal" }')
    expected = {"None": "none", "offline": "normal", "unknown": "Unknown"}[word]
    assert Scenario(tmp_path, config, model).send("s", word).finding("Level") == expected


@pytest.mark.parametrize(
    ("field", "payload"),
    [
        ("v", {"other": 1}),
        ("a.b[1]", {"a": {"b": [1]}}),
        ("a[0]", {"a": "123"}),
        ("min(v)", {"w": []}),
        ("v || w", {}),
    ],
)
def test_a_missing_key_changes_nothing(tmp_path, field, payload):
    first = {"v": [230] if "min" in field else 230, "a": [230] if field == "a[0]" else {"b": [0, 230]}}
    site = (
        Scenario(tmp_path, VOLTS % f'field = "{field}"').send("site/x", first).at(30).send("site/x", payload)
    )
    assert (site.reading("volts"), site.rejected) == (230, {})
    assert site.at(61).reading("volts") is None


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        *((malformed, 230) for malformed in (b'{"v": 1', b"\xff\xfe", b"12")),
        *(({"v": unusable}, None) for unusable in ("high", [1], "1,234", "1h30m", "404 Not Found")),
    ],
    ids=lambda payload: str(payload)[:20],
)
def test_malformed_payload_changes_nothing_and_unusable_value_withdraws(tmp_path, payload, expected):
    site = Scenario(tmp_path, FIELD).send("site/x", {"v": 230}).send("site/x", payload)
    assert (site.reading("volts"), site.rejected) == (expected, {"unreadable": 1})
    assert site.notices[0].fields["topic"] == "site/x"


def test_unreadable_payloads_are_logged_at_a_bounded_rate(tmp_path):
    site = Scenario(tmp_path, FIELD).repeat("site/x", "{", until=100, every=0.125)
    assert (site.rejected, len(site.notices)) == ({"unreadable": 800}, 10)
    assert site.notices[5].fields["not_logged"] == 475


@pytest.mark.parametrize(
    ("text", "value"),
    {
        "228": 228,
        '"228"': 228,
        "00420": 420,
        "13.5 Volts": 13.5,
        "13,5": 13.5,
        "0,125": 0.125,
        " -4.5°C\r\n": -4.5,
        "1.234,5": 1234.5,
        "1,234.5": 1234.5,
        "2.3e2": 230,
        "12 m3/h": 12,
        "0x1F": 31,
    }.items(),
)
def test_numbers_count_however_they_are_spelt(tmp_path, text, value):
    assert Scenario(tmp_path, VOLTS % "").send("site/x", text).reading("volts") == value


def test_a_zero_padded_number_is_read_inside_json(tmp_path):
    assert Scenario(tmp_path, FIELD).send("site/x", '{"id": "a 007", "v": 00420}').reading("volts") == 420


@pytest.mark.parametrize(
    ("words", "state"), [("true True ON yes 1 1.0", "true"), ("False off NO 0", "false")]
)
def test_truth_values_count_however_they_are_spelt(tmp_path, words, state):
    site = Scenario(tmp_path, SWITCH % ("", ""))
    for word in words.split():
        assert site.send("s", "").send("s", word).finding("A") == state


def test_a_truth_value_picks_a_state_named_for_any_of_its_spellings(tmp_path):
    model = MODEL.replace("[nodes.A]", '[nodes.A]\nstates = ["Yes", "No"]')
    assert Scenario(tmp_path, SWITCH % ("", ""), model).send("s", "off").finding("A") == "No"


def test_a_map_takes_numbers_and_words_and_overrides_the_names(tmp_path):
    site = Scenario(tmp_path, SWITCH % ("", 'map = { 240 = true, Open = "true", true = "false" }'))
    assert [site.send("s", value).finding("A") for value in ("240.0", "ON", "OPEN")] == [
        "true",
        "false",
        "true",
    ]


@pytest.mark.parametrize(("volts", "state"), [(199.9, "low"), (200, "normal"), (250, "high")])
def test_an_edge_belongs_to_the_upper_state(tmp_path, volts, state):
    assert Scenario(tmp_path, FIELD).send("site/x", {"v": volts}).finding("Level") == state


@pytest.mark.parametrize(
    ("status", "alone", "paired"),
    [
        ("OB DISCHRG", True, True),
        ("OL CHRG", False, False),
        ("BOB OBX", False, None),
        ("COMMLOST", None, None),
        (["LB", "OB"], True, True),
    ],
)
def test_a_token_is_a_whole_word(tmp_path, status, alone, paired):
    for keys, expected in (('token = "OB"', alone), ('token = "OB"\nfalse_token = "OL"', paired)):
        site = Scenario(tmp_path, SWITCH % (keys, "")).send("s", "OB").send("s", status)
        assert site.reading("s") is expected


def test_where_keeps_other_messages_from_the_sensor(tmp_path):
    site = Scenario(tmp_path, VOLTS % 'field = "v"\nwhere = "id == `1`"')
    assert site.send("site/x", {"id": 1, "v": 230}).send("site/x", {"id": 2, "v": 0}).reading("volts") == 230


def test_a_retained_message_of_unknown_age_is_ignored_and_the_log_says_how_to_change_that(tmp_path):
    site = Scenario(tmp_path, FIELD).send("site/x", {"v": 230}, retained=True)
    assert (site.reading("volts"), site.rejected) == (None, {"retained": 1})
    assert 'retained = "trust"' in site.notices[0].text


@pytest.mark.parametrize(("age", "lapses_at"), [(20, 40), (61, 0), (-3600, 0), (WALL, 0)])
def test_a_retained_message_counts_from_a_believable_time_of_its_own(tmp_path, age, lapses_at):
    site = Scenario(tmp_path, TIMED).send("site/x", {"v": 230, "ts": WALL - age}, retained=True)
    assert site.at(lapses_at).reading("volts") == (230 if lapses_at else None)
    assert site.at(lapses_at + 1).reading("volts") is None


def test_a_trusted_retained_message_counts_once(tmp_path):
    config = (
        VOLTS % 'retained = "trust"'
        + '[evidence.A]\nsensor = "volts"\nstat = "count"\nwindow = "1h"\nbins = [2]'
    )
    site = Scenario(tmp_path, config).send("site/x", "230", retained=True)
    assert site.at(50).send("site/x", "230", retained=True).state().findings == {
        "Level": "normal",
        "A": "false",
    }
    assert site.at(61).send("site/x", "230", retained=True).reading("volts") is None
    assert site.send("site/x", "190").send("site/x", "230", retained=True).reading("volts") == 190


def test_a_retained_repeat_undoes_no_change_but_a_new_payload_is_news(tmp_path):
    site = Scenario(tmp_path, (SWITCH % ("", "")).replace('"1m"', '"never"'))
    assert site.send("s", "OFF", True).send("s", "ON").at(1e7).send("s", "OFF", True).finding("A") == "true"
    assert site.send("s", "unavailable").send("s", "ON", True).finding("A") is None
    assert site.send("s", "OFF", True).finding("A") == "false"


def test_the_retained_copy_of_a_message_from_the_future_is_a_repeat(tmp_path):
    site = Scenario(tmp_path, TIMED).send("site/x", message := {"v": 230, "ts": WALL + 30})
    assert site.at(50).send("site/x", message, retained=True).at(61).reading("volts") is None


@pytest.mark.parametrize("field", ["s == 'OB'", "contains(s, 'OB')", "!(s == 'OL' || t == 'OL')"])
def test_a_test_is_not_false_for_want_of_a_value(tmp_path, field):
    site = Scenario(tmp_path, SWITCH % (f'field = "{field}"', ""))
    payloads = [{"s": "OB"}, {"other": 1}, {"s": "COMMLOST"}, {"s": "OL"}]
    assert [site.send("s", payload).reading("s") for payload in payloads] == [True, True, None, False]


def test_any_applies_the_map_first(tmp_path):
    keys = 'stat = "any"\nwindow = "10s"\nmap = { open = true, closed = false }'
    site = Scenario(tmp_path, SWITCH % ("", keys)).send("s", "Open").at(1).send("s", "closed")
    assert (site.at(10).finding("A"), site.at(12).finding("A")) == ("true", "false")


def test_repeated_timestamp_renews_no_reading(tmp_path):
    site = Scenario(tmp_path, TIMED)
    for second in range(200):
        site.at(second).send("site/x", {"v": 230, "ts": WALL + min(second, 100)})
    assert site.reading("volts") is None


@pytest.mark.parametrize(
    "stamp",
    ["2027-01-15T07:59:40Z", "2027-01-15 02:59:40 -0500", *((WALL - 20) * 10**n for n in (0, 3, 6, 9))],
)
def test_its_own_time_dates_a_reading(tmp_path, stamp):
    site = Scenario(tmp_path, TIMED).send("site/x", {"v": 230, "ts": stamp})
    assert (site.at(39.9).reading("volts"), site.at(40.1).reading("volts")) == (230, None)


@pytest.mark.parametrize("stamp", [None, "soon", 1000, WALL + 3600, True])
def test_arrival_dates_a_live_reading_with_no_believable_time(tmp_path, stamp):
    site = Scenario(tmp_path, TIMED).send("site/x", {"v": 230, "ts": stamp})
    assert (site.at(60).reading("volts"), site.at(61).reading("volts")) == (230, None)


def test_an_older_reading_does_not_replace_a_newer(tmp_path):
    site = Scenario(tmp_path, TIMED).send("site/x", {"v": 230, "ts": WALL - 5})
    assert site.send("site/x", {"v": 0, "ts": WALL - 6}).reading("volts") == 230


@pytest.mark.parametrize(("pace", "every"), [(1, 20), (0, 20), (1000, 0.001)])
def test_old_timestamp_is_stale_at_any_pace(tmp_path, pace, every):
    site = Scenario(tmp_path, TIMED)
    for step in range(10):
        site.at(step * every).send("site/x", {"v": 230, "ts": WALL - 3600 + pace * site.now})
    assert (site.reading("volts"), site.rejected) == (None, {"stale": 10})


@pytest.mark.parametrize(
    "config", [FIELD, TIMED, VOLTS % 'field = "max(v[*].x)"', SWITCH % ('token = "OB"', "")]
)
def test_no_payload_stops_the_core(tmp_path, config):
    pieces = [
        *'{}[]:,"\\-e.',
        '"v"',
        '"ts"',
        '"x"',
        "1",
        "9" * 400,
        "null",
        "NaN",
        "true",
        "\\ud800",
        "\0",
        "٣",
    ]
    rng, site = random.Random(0), Scenario(tmp_path, config)
    for _ in range(3000):
        junk = "".join(rng.choices(pieces, k=rng.randrange(5)))
        payload = (
            rng.choice(["%s", '{"v":%s}', '{"v":"%s"}', '{"v":1,"ts":%s}', '{"v":[{"x":%s},{"x":1}]}']) % junk
        )
        site.send(
            rng.choice(["s", "site/x"]), rng.choice([payload, payload, rng.randbytes(8)]), rng.random() < 0.1
        )
    assert site.core.counts.messages == 3000
    assert site.rejected["unreadable"] > 100
