"""`fleet.only`: one daemon's share of a fleet."""

import pytest

from bayesd.config import load_site
from bayesd.core import finish
from bayesd.errors import ConfigError
from sites import STORM_CONFIG, Scenario, write_site

ON_BATTERY = {"status": "OB"}
BY_INVENTORY = STORM_CONFIG.replace("{region}/{asset}", "{asset}") + '[fleet]\ninventory = "sites.csv"\n'


def test_only_its_own_regions_are_subscribed_to_and_read(tmp_path):
    config = (
        STORM_CONFIG.replace("weather/{region}", "weather/r-{region}") + '[fleet]\nonly.region = ["a", "b"]'
    )
    site = Scenario(tmp_path, config).send("sites/c/x/ups", ON_BATTERY).send("sites/a/y/ups", ON_BATTERY)
    assert site.core.subscriptions == [
        "weather/r-a/alert",
        "weather/r-b/alert",
        "sites/a/+/ups",
        "sites/b/+/ups",
    ]
    assert (site.core.asset_count, site.rejected) == (1, {"unrouted": 1})
    assert site.send("weather/r-a/alert", {"active": True}).finding("WeatherAlert", "y") == "true"


def test_one_inventory_serves_every_daemon(tmp_path):
    (tmp_path / "sites.csv").write_text("Asset,Region\nx,a\ny,b\n")
    site = Scenario(tmp_path, BY_INVENTORY + 'only_listed = true\nonly.region = "a"').at(0)
    assert [event.asset for event in site.send("sites/y/ups", ON_BATTERY).at(9000).events] == ["x"]


@pytest.mark.parametrize("weather", ["weather/{region}/alert", "weather"])
def test_a_region_that_is_handed_over_closes_its_alarms_and_does_not_fall_silent(tmp_path, weather):
    config = STORM_CONFIG.replace("weather/{region}/alert", weather) + "[fleet]\nonly.region = %s"
    site = Scenario(tmp_path, config % '["a", "b"]').repeat("sites/b/x/ups", ON_BATTERY, until=1200)
    site.core = finish(site.core.reconfigured(load_site(write_site(tmp_path, config % '"a"')), site.events))
    assert site.at(9000).transitions() == ["raised", "closed"]


@pytest.mark.parametrize(
    ("config", "rows", "message"),
    [
        (STORM_CONFIG + '[fleet]\nonly.regoin = "a"', "", "has no {regoin}"),
        (STORM_CONFIG + "[fleet]\nonly.region = []", "", "expected 1 to 1000"),
        (STORM_CONFIG + '[fleet]\nonly.region = "a/+"', "", "without /"),
        (BY_INVENTORY + 'only.region = "a"', "x,a", "set only_listed"),
        (BY_INVENTORY + 'only.region = "a"\nonly_listed = true', "x,a\ny,", "give its region"),
        (BY_INVENTORY + 'only.region = "coast"\nonly_listed = true', "x,Coast", "spell them alike"),
        (BY_INVENTORY + 'only.region = "cost"\nonly_listed = true', "x,coast", "no asset in the inventory"),
    ],
    ids=range(7),
)
def test_a_share_that_could_overlap_or_be_empty_is_refused(tmp_path, config, rows, message):
    (tmp_path / "sites.csv").write_text(f"asset,region\n{rows}")
    with pytest.raises(ConfigError, match=message):
        load_site(write_site(tmp_path, config))
