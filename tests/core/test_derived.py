"""Sensors that depend on other sensors: expr, requires and availability. And silence as evidence."""

import pytest

from bayesd.notation.expressions import Expression
from sites import WALL, Scenario

PHASES = """
[sensors]
spread = { expr = "worst / rated" }
worst = { expr = "abs(a - b)" }
a = { topic = "{asset}/v", field = "a", max_age = "1m" %s }
b = { topic = "{asset}/v", field = "b", max_age = "2m" %s }
rated = { topic = "rated", max_age = "never" }
[evidence.A]
sensor = "spread"
stat = "max"
window = "1h"
bins = [0.1]
"""


@pytest.mark.parametrize(
    ("text", "value"),
    {
        "1 - a / 8": 0.5,
        "-a ** 2 + 7 // 2 + 7 % 4": -10,
        "min(a, z, 9) + max(a, 1) + mean(a, z) + abs(-1)": 7,
        "sqrt(a) + round(2.6) + log(exp(1)) + log10(100)": 8,
        "0 <= z < a and not z": True,
        "z or a > 5": False,
        "a if word == 'On Line' else z": 4,
        "word != 'on line'": False,
        "a / z": None,
        "a % z": None,
        "sqrt(-a)": None,
        "(-a) ** 0.5": None,
        "a ** 9 ** 9 ** 9": None,
        "a * 1e299 * 1e299 > 0": None,
        "word * 1000000000": None,
        "word": None,
        "1 if z == 0 else a / z": 1,
    }.items(),
)
def test_an_expressions_value(text, value):
    readings = {"a": 4, "z": 0.0, "word": "on line"}
    expression = Expression(text, readings)
    assert expression.evaluate([readings[name] for name in expression.inputs]) == value


@pytest.mark.parametrize(
    ("text", "message"),
    {
        "a.__class__": "is not arithmetic",
        "__import__('os')": "is not arithmetic",
        "open(a)": 'unknown function "open"',
        "__builtins__": "unknown sensor",
        "[a][0]": "is not arithmetic",
        "(lambda: a)()": "is not arithmetic",
        "min(a, key=a)": "is not arithmetic",
        "f'{a}'": "is not arithmetic",
        "a << 99": "is not arithmetic",
        "a ^ 2": "write a power as",
        "sqrt(a, a)": "takes one argument",
        "a +": "not a valid expression",
        "1 + 1": "uses no sensor",
        "-" * 500 + "a": "nested at most",
        "(" * 900 + "a" + ")" * 900: "not a valid expression",
    }.items(),
    ids=lambda given: given[:20],
)
def test_an_expression_reaches_nothing_but_sensors(text, message):
    with pytest.raises(ValueError, match=message):
        Expression(text, ["a"])


def test_a_derived_sensor_has_a_value_only_while_all_its_inputs_do(tmp_path):
    site = Scenario(tmp_path, PHASES % ("", "")).send("x/v", {"a": 230, "b": 220})
    assert (site.reading("worst"), site.reading("spread")) == (10, None)
    assert site.send("rated", 200).reading("spread") == 0.05
    assert site.send("rated", 0).reading("spread") is None
    assert site.send("rated", 100).at(61).state().readings == {
        "a": None,
        "b": 220,
        "rated": 100,
        "worst": None,
        "spread": None,
    }
    assert site.at(121).transitions() == ["raised"]


def test_a_derived_sensor_never_sees_half_of_a_message(tmp_path):
    site = Scenario(tmp_path, PHASES % ("", "")).send("rated", 230).send("x/v", {"a": 230, "b": 230})
    assert site.at(1).send("x/v", {"a": 0, "b": 0}).finding("A") == "false"


@pytest.mark.parametrize(("dip", "finding"), [((0, 0), "false"), ((0, 230), "true")])
def test_a_derived_sensor_sees_each_sample_of_a_batch_whole(tmp_path, dip, finding):
    keys = ', each = "@", time = "t"'
    samples = [
        {"t": WALL - age, "a": a, "b": b} for age, (a, b) in ((9, (230, 230)), (6, dip), (3, (230, 230)))
    ]
    site = Scenario(tmp_path, PHASES % (keys, keys)).at(-10).send("rated", 230)
    assert site.at(0).send("x/v", samples).finding("A") == finding


def test_a_count_of_a_derived_sensor_takes_its_repeats(tmp_path):
    config = (PHASES % ("", "")).replace('"max"', '"count"').replace("[0.1]", "[3]")
    site = Scenario(tmp_path, config).send("rated", 230)
    assert [site.send("x/v", {"a": 1, "b": 1}).finding("A") for _ in range(3)] == ["false", "false", "true"]


GATED = """
[sensors.volts]
topic = "tele/{asset}/volts"
max_age = "never"
%s
[evidence.Level]
sensor = "volts"
stat = "min"
window = "1h"
bins = [180, 253]
"""
WILL = 'availability = ["tele/{asset}/LWT", "bridge/state"]'


@pytest.mark.parametrize("payload", ["Offline", "0", "false", {"state": "offline"}, {"online": False}])
@pytest.mark.parametrize(("topic", "others"), [("tele/x/LWT", 230), ("bridge/state", None)])
def test_a_last_will_withdraws_the_readings_behind_it(tmp_path, topic, others, payload):
    site = Scenario(tmp_path, GATED % WILL).send("tele/x/volts", 230).send("tele/y/volts", 230)
    assert site.send(topic, "Online").events == []
    site.send(topic, payload)
    assert (site.state("x").readings, site.reading("volts", "y")) == ({"volts": None}, others)
    assert site.at(59).events == []
    assert (site.at(60).events[0].asset, site.events[0].alarm) == ("x", "silent")


@pytest.mark.parametrize("will_first", [True, False])
def test_an_offline_devices_retained_reading_does_not_count_but_a_live_one_does(tmp_path, will_first):
    site, retained = Scenario(tmp_path, GATED % WILL), [("tele/x/volts", 230), ("tele/x/LWT", "offline")]
    for topic, payload in retained[::-1] if will_first else retained:
        site.send(topic, payload, retained=True)
    assert site.reading("volts") is None
    assert site.send("tele/x/volts", 231).send("bridge/state", "online").reading("volts") == 231
    assert site.send("tele/x/LWT", "offline").reading("volts") is None


def test_wills_are_subscribed_to_first_and_retained_messages_are_judged_together(tmp_path):
    site = Scenario(tmp_path, GATED % WILL + '[alarms.low]\nwhen.Level = "low"\nraise_at = 0.9')
    assert site.core.subscriptions[-1] == "tele/+/volts"
    site.core.receive([(b"tele/x/volts", b"0", True), (b"tele/x/LWT", b"offline", True)], site.moment)
    assert site.at(1).events == []


def test_a_required_sensor_keeps_readings_out_of_the_window_while_it_is_not_true(tmp_path):
    config = GATED % 'requires = "relay"\n[sensors.relay]\ntopic = "tele/{asset}/relay"\nmax_age = "1h"'
    site = (
        Scenario(tmp_path, config)
        .send("tele/x/volts", 0)
        .send("tele/x/relay", "ON")
        .send("tele/x/volts", 230)
    )
    assert site.finding("Level") == "normal"
    assert site.at(1).send("tele/x/relay", "OFF").reading("volts") is None
    site.at(2).send("tele/x/volts", 0).at(3).send("tele/x/relay", "ON")
    assert site.send("tele/x/volts", 230).finding("Level") == "normal"


QUIET = """
[sensors]
beat = { topic = "{asset}/beat", max_age = "1m" }
other = { topic = "{asset}/other", max_age = "never" }
[evidence.A]
sensor = "beat"
stat = "silence"
bins = [300]
"""


def test_a_sensors_silence_is_evidence(tmp_path):
    site = Scenario(tmp_path, QUIET).repeat("x/beat", "ping", until=600).send("x/beat", "unavailable")
    assert [site.at(now).finding("A") for now in (899, 900)] == ["false", "true"]
    assert site.send("x/beat", "ping").finding("A") == "false"
    assert site.at(1200).finding("A") == "true"


def test_so_is_that_of_a_sensor_never_heard_from(tmp_path):
    site = Scenario(tmp_path, QUIET).at(50).send("x/other", 1)
    assert [site.at(now).finding("A") for now in (349, 350)] == [None, "true"]


def test_an_outage_of_the_broker_is_no_sensors_silence_and_ends_none(tmp_path):
    site = Scenario(tmp_path, QUIET).send("dead/beat", 1).at(400).send("x/beat", 1).at(500)
    site.core.disconnected(site.moment)
    site.at(5000).core.connected(site.moment)
    assert [site.at(5299).finding("A", asset) for asset in ("x", "dead")] == ["false", "true"]
    assert site.at(5300).finding("A", "x") == "true"


def test_a_gate_derived_from_the_same_message_judges_that_message(tmp_path):
    config = """
    sensors.speed = { topic = "{asset}", field = "speed", max_age = "5m" }
    sensors.running.expr = "speed >= 20"
    sensors.s = { topic = "{asset}", field = "s", requires = "running", max_age = "5m" }
    evidence.A = { sensor = "s", stat = "any", window = "10m" }
    alarms.fault = { when.Fault = true, raise_at = 0.8 }
    """
    site = Scenario(tmp_path, config)
    sent = (
        site.at(60 * n).send("x", {"speed": speed, "s": not speed}) for n, speed in enumerate([80, 0, 80])
    )
    assert [each.finding("A") for each in sent] == ["false", None, "false"]
