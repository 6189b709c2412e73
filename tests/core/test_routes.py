"""From topics to assets, and to the sensors that they share."""

import itertools
import random

import pytest
from paho.mqtt.client import topic_matches_sub

from bayesd.core.intake import routes
from bayesd.notation.topics import Pattern, disjoint_filters
from sites import STORM_CONFIG, Scenario

ON_LINE = {"status": "OL"}
ONE = 'instance = "gw"\n[sensors.s]\ntopic = "%s"\nmax_age = "1m"\n[evidence.A]\nsensor = "s"'


def test_a_shared_sensor_reaches_its_regions_assets_also_later_ones(tmp_path):
    site = Scenario(tmp_path, STORM_CONFIG).send("sites/north/early/ups", ON_LINE)
    site.send("weather/north/alert", {"active": True}).at(3500)
    site.send("sites/north/late/ups", ON_LINE).send("sites/south/other/ups", ON_LINE)
    assert [site.finding("WeatherAlert", name) for name in ("early", "late", "other")] == [
        "true",
        "true",
        None,
    ]
    assert site.at(3601).finding("WeatherAlert", "late") is None


def test_asset_moves_to_another_region_once_its_readings_have_expired(tmp_path):
    site = Scenario(tmp_path, STORM_CONFIG).send("weather/north/alert", {"active": True})
    moves = [("north", False), ("south", False), ("north", True), ("north", False)]
    seen = [
        site.at(200 * index).send(f"sites/{to}/s1/ups", ON_LINE, retained).finding("WeatherAlert", "s1")
        for index, (to, retained) in enumerate(moves)
    ]
    assert (seen, site.core.asset_count) == (["true", None, None, "true"], 1)
    assert "an asset has moved" in site.notices[0].text


@pytest.mark.parametrize(
    ("pattern", "topic", "asset"),
    [("a/b", "a/b", "gw"), ("a/+/+", "a/1/2", "gw"), ("tele/{asset}-mains/#", "tele/s-1-mains/x/y", "s-1")],
)
def test_the_topic_or_else_the_instance_names_the_asset(tmp_path, pattern, topic, asset):
    assert Scenario(tmp_path, ONE % pattern).send(topic, "on").finding("A", asset) == "true"


@pytest.mark.parametrize(
    "topic", ["bayesd/status/gw", "$SYS/x/y", "/x/y", "a\tb/x/y", "a#/x/y", "x" * 201 + "/x"]
)
def test_a_wildcard_takes_neither_our_own_output_nor_an_unusable_name(tmp_path, topic):
    site = Scenario(tmp_path, ONE % "{asset}/#").send(topic, "on").send(topic, "on")
    assert (site.core.asset_count, site.rejected) == (0, {"bad_name" if topic[0] == "a" else "unrouted": 2})


def test_assets_past_the_limit_are_refused_and_the_others_carry_on(tmp_path):
    site = (
        Scenario(tmp_path, ONE % "{asset}" + "\n[fleet]\nmax_assets = 2")
        .send("a", "on")
        .send("b", "on")
        .send("c", "on")
        .send("a", "off")
    )
    assert (site.finding("A", "a"), site.rejected) == ("false", {"too_many_assets": 1})


def test_endless_topics_under_a_wildcard_do_not_pile_up(tmp_path, monkeypatch):
    monkeypatch.setattr(routes, "SPARE_ROUTES", 10)
    site = Scenario(tmp_path, ONE % "{asset}/+")
    for number in range(100):
        assert site.send(f"a/{number}", number % 2).reading("s") == number % 2
    assert len(site.core.router.routes) <= 14
    assert (site.core.counts.route_overflows, len(site.notices)) == (7, 5)


@pytest.mark.parametrize("seed", range(40))
def test_every_wanted_topic_matches_exactly_one_subscription(seed):
    rng = random.Random(seed)
    texts = [
        "/".join(rng.choices("aab+", k=rng.randint(1, 3)) + ["#"] * (rng.random() < 0.2)) for _ in range(4)
    ]
    patterns = list(map(Pattern, texts))
    filters = disjoint_filters(patterns, {})
    for topic in ("/".join(levels) for n in range(1, 5) for levels in itertools.product("abc", repeat=n)):
        wanted = [topic_matches_sub(text, topic) for text in texts]
        assert [pattern.match(topic) is not None for pattern in patterns] == wanted
        assert any(wanted) <= sum(topic_matches_sub(text, topic) for text in filters) <= 1


def test_a_misspelt_field_is_remarked_on_once(tmp_path):
    site = Scenario(tmp_path, 'sensors.s = { topic = "{asset}", field = "volts", max_age = "1m" }')
    site.send("good", {"volts": 1}).send("good", {}).send("odd", {"Volts": 1}).send("odd", {"Volts": 1})
    assert [notice.fields for notice in site.notices] == [{"topic": "odd"}]
