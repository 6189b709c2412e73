"""Two live assets never merge."""

import pytest

from sites import Scenario

CONFIG = """
sensors.a = { topic = "{region}/{asset}/a", max_age = "%s" }
sensors.b = { topic = "{region}/{rack}/{asset}/b", max_age = "%s" }
evidence.A.sensor = "a"
evidence.B.sensor = "b"
"""


def list_readings(site):
    return {name: site.core.inspect(name, site.moment).readings for name in site.core.viewer.assets}


def test_each_topic_reaches_its_own_namesake(tmp_path):
    site = Scenario(tmp_path, CONFIG % ("1m", "1m")).send("north/t/a", "true").send("south/t/a", "false")
    site.send("south/2/t/b", "true").send("north/1/t/b", "false").send("east/t/a", "true")
    assert list_readings(site) == {
        "t": {"a": True, "b": False},
        "t@south": {"a": False, "b": True},
        "t@east": {"a": True, "b": None},
    }


@pytest.mark.parametrize(
    ("max_age", "elapsed_s", "asset_count"),
    [("1m", 60, 2), ("1m", 61, 1), ("never", 3600, 2), ("never", 3601, 1)],
)
def test_asset_moves_only_after_max_age(tmp_path, max_age, elapsed_s, asset_count):
    site = Scenario(tmp_path, CONFIG % (max_age, max_age)).send("north/t/a", "true")
    assert site.at(elapsed_s).send("south/t/a", "false").core.asset_count == asset_count


@pytest.mark.parametrize("payload", ["junk", "null", ""])
def test_payload_without_reading_in_other_region_changes_nothing(tmp_path, payload):
    site = Scenario(tmp_path, CONFIG % ("1m", "1m")).send("north/t/a", "true").send("south/t/a", payload)
    assert list_readings(site) == {"t": {"a": True, "b": None}}
