"""Other assets as evidence."""

import random

import pytest

from networks import ROOT
from sites import Scenario

EXAMPLE = ROOT / "config" / "region"
REGION = (
    (EXAMPLE / "bayesd.toml")
    .read_text()
    .replace('"region.toml"', f'"{EXAMPLE}/region.toml"')
    .replace('inventory = "sites.csv"', "")
    .replace("sites/{asset}/ups", "{region}/{asset}")
)
SHARE = """
[sensors.s]
topic = "{zone}/{asset}"
max_age = "never"
[evidence.Level]
sensor = "s"
stat = "neighbours"
label = "zone"
bins = [0.3, 0.7]
fewest = 3
hold = "0s"
linger = "0s"
"""


def play(folder, spans, until, config=REGION):
    """Each site is on battery for its span of minutes, and dark for any further one."""
    site = Scenario(folder, config)
    for minute in range(until):
        site.at(60 * minute)
        for name, (lost, back, *dark) in spans.items():
            if not (dark and dark[0] <= minute < back):
                site.send(f"r/{name}", {"status": "OB" if lost <= minute < back else "OL"})
    return site


def blamed(site):
    return [
        event.asset for event in site.events if (event.alarm, event.event) == ("transformer_damage", "raised")
    ]


@pytest.mark.parametrize("seed", range(5))
def test_each_asset_sees_the_share_of_the_others_with_its_label(tmp_path, seed):
    rng, site, assets = random.Random(seed), Scenario(tmp_path, SHARE), {}
    for _ in range(300):
        name = str(rng.randrange(12))
        zone = rng.choice("xy") if name not in assets or rng.random() < 0.1 else assets[name][0]
        site.at(site.now + 3601).send(
            f"{zone}/{name}", True
        )  # only a reading moves an asset, and only an idle one
        assets[name] = zone, rng.choice([True, False, None])
        site.send(f"{zone}/{name}", assets[name][1])
        for name, (zone, _) in assets.items():
            votes = [vote for other, (where, vote) in assets.items() if other != name and where == zone]
            known = [vote for vote in votes if vote is not None]
            share = sum(known) / max(len(known), 1)
            expected = (
                None if len(known) < 3 else "low" if share < 0.3 else "normal" if share < 0.7 else "high"
            )
            assert site.finding("Level", name) == expected


def test_a_reading_touches_the_neighbours_only_when_their_bin_changes(tmp_path):
    site = Scenario(tmp_path, SHARE)
    for number in range(1000):
        site.send(f"x/{number}", False)
    site.traces.clear()
    for number in range(1000):
        site.send(f"x/{number}", True)
    assert len(site.traces) < 4 * 1000


def test_one_site_alone_on_battery_is_blamed(tmp_path):
    spans = {"a": (5, 99), "b": (99, 99), "c": (99, 99), "d": (99, 99)}
    assert blamed(play(tmp_path, spans, until=30)) == ["a"]


@pytest.mark.parametrize("hold", ["12h", "30m"])
def test_in_a_staggered_blackout_the_last_site_standing_is_not_blamed(tmp_path, hold):
    spans = {"a": (5, 999), "b": (7, 999, 40), "c": (9, 999, 70), "d": (12, 999, 100)}
    site = play(tmp_path, spans, until=900, config=REGION.replace("12h", hold))
    assert site.finding("NeighboursOnBattery", "a") is None
    assert site.state("a").probabilities["transformer_damage"] > 0.6
    assert blamed(site) == []


def test_in_a_staggered_return_only_a_site_left_far_behind_is_blamed(tmp_path):
    spans = {"a": (5, 125), "b": (5, 100, 40), "c": (5, 105, 70), "d": (5, 115), "e": (5, 999)}
    site = play(tmp_path, spans, until=200)
    assert blamed(site) == ["e"]


def test_a_blip_across_the_region_does_not_excuse_a_site_that_stays_down(tmp_path):
    spans = {"a": (5, 99), "b": (5, 6), "c": (5, 6), "d": (5, 6)}
    assert blamed(play(tmp_path, spans, until=22)) == ["a"]


def test_neighbours_that_are_gone_for_good_do_not_excuse_a_later_fault(tmp_path):
    spans = {"a": (5, 200), "b": (5, 999, 20), "c": (5, 999, 20)}
    site = play(tmp_path, spans, until=210, config=REGION.replace("12h", "30m"))
    assert blamed(site) == []
    assert blamed(site.repeat("r/a", {"status": "OB"}, until=site.now + 1200)) == ["a"]


def test_a_site_with_no_neighbours_is_judged_on_its_own_evidence(tmp_path):
    assert blamed(play(tmp_path, {"a": (5, 99)}, until=30)) == ["a"]


def test_the_end_of_the_hold_blames_nobody_where_some_kept_their_power(tmp_path):
    spans = {"a": (5, 999), "m": (999, 999), "n": (999, 999)} | dict.fromkeys("bcdef", (5, 999, 20))
    site = play(tmp_path, spans, until=120, config=REGION.replace("12h", "30m"))
    assert (site.finding("NeighboursOnBattery", "a"), blamed(site)) == ("few", [])


def test_neighbours_linger_after_a_flicker_and_after_their_hold_has_ended(tmp_path):
    spans = {"a": (5, 999), "b": (5, 100, 20), "c": (5, 100, 20)}
    site = play(tmp_path, spans, until=101, config=REGION.replace("12h", "30m"))
    for name in "bc":
        site.send(f"r/{name}", {"status": "OB"})
    for minute in range(101, 135):
        assert blamed(site) == ["a"] * (minute > 132)
        for name in "abc":
            site.at(60 * minute).send(f"r/{name}", {"status": "OB" if name == "a" else "OL"})
