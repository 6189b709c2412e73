"""Baselines, and cumulative sums of deviations."""

import itertools
import random
import statistics

import pytest

from bayesd.config import load_site
from bayesd.config.specs import CusumSpec
from bayesd.core import finish
from bayesd.core.windows.cusum import Cusum
from bayesd.errors import ConfigError
from sites import Scenario, write_site

BASELINE = """
[sensors]
v = { topic = "{asset}/v", max_age = "1m" }
trip = { topic = "{asset}/trip", max_age = "never" }
services = { topic = "{asset}/services", max_age = "never" }
[sensors.shift]
baseline = "v"
warm_up = "320s"
relearn_on = "services"
[evidence]
B = { sensor = "shift", bins = [3] }
A = { sensor = "trip" }
[alarms.fault]
when.Fault = true
raise_at = 0.7
"""
CUSUM = """
[sensors]
v = { topic = "{asset}/v", max_age = "1h" }
[evidence.A]
sensor = "v"
stat = "cusum"
target = 10
slack = 1
bins = [600]
"""


def with_key(line):
    return BASELINE.replace("[evidence]", f"{line}\n[evidence]")


def feed(site, values, seconds, every=1, asset="x"):
    for value in itertools.islice(itertools.cycle(values), round(seconds / every)):
        site.send(f"{asset}/v", value).at(site.now + every)
    return site


def shift_at(site, value, asset="x"):
    return site.send(f"{asset}/v", value).core.inspect(asset, site.moment).readings["shift"]


def reload(site, folder, config):
    site.core = finish(site.core.reconfigured(load_site(write_site(folder, config)), []))
    return site.at(site.now)


def test_each_asset_has_its_own_baseline_and_no_reading_before_it(tmp_path):
    site = Scenario(tmp_path, BASELINE)
    assert feed(site, [9, 11], 318).reading("shift") is None
    feed(site, [9, 11], 2)
    feed(site, [96, 104], 320, asset="y")
    assert (shift_at(site, 20), shift_at(site, 20, "y")) == pytest.approx((10, -20))


@pytest.mark.parametrize(
    ("key", "expected"),
    [('compare = "ratio"', 1.5), ('compare = "difference"', 5), ("least_spread = 2", 2.5)],
)
def test_the_other_comparisons(tmp_path, key, expected):
    assert shift_at(feed(Scenario(tmp_path, with_key(key)), [9, 11], 320), 15) == pytest.approx(expected)


def test_readings_weigh_by_time_and_not_by_number(tmp_path):
    site = Scenario(tmp_path, BASELINE)
    for _ in range(32):
        feed(feed(site, [9], 5, every=0.25), [11], 5, every=5)
    assert shift_at(site, 13) == pytest.approx(3)


@pytest.mark.parametrize(("level", "later", "expected"), [(200, 206, 3), (0, 2, 2), (0.1, 0.1, 0)])
def test_one_steady_reading_ends_the_warm_up_by_timer(tmp_path, level, later, expected):
    site = Scenario(tmp_path, BASELINE.replace('"1m"', '"never"')).send("x/v", level)
    assert [site.at(time).reading("shift") for time in (319, 320.01)] == [None, 0]
    assert shift_at(site, later) == pytest.approx(expected)


def test_time_without_a_reading_is_no_warm_up(tmp_path):
    site = feed(Scenario(tmp_path, BASELINE), [9, 11], 200).send("x/v", "null").at(10_000)
    assert feed(site, [9, 11], 118).reading("shift") is None
    assert shift_at(feed(site, [9, 11], 4), 12) == pytest.approx(2)


def test_a_lasting_or_creeping_fault_never_becomes_normal(tmp_path):
    site = feed(Scenario(tmp_path, BASELINE), [9, 11], 320)
    feed(site, [10 + step / 500 for step in range(5000)], 250_000, every=50)
    assert shift_at(site, 20) == pytest.approx(10)


@pytest.mark.parametrize(("values", "seconds"), [([30, 32], 60), ([9999, 11], 2)])
def test_a_passing_fault_or_a_glitch_in_the_warm_up_is_left_out(tmp_path, values, seconds):
    site = feed(Scenario(tmp_path, BASELINE), [9, 11], 100)
    feed(feed(site, values, seconds), [9, 11], 220 - seconds)
    assert shift_at(site, 15) == pytest.approx(5)


def test_ordinary_noise_is_all_kept(tmp_path):
    noise = random.Random(1)
    values = [noise.gauss(1e9, 3) for _ in range(320)]
    expected = (1e9 + 9 - statistics.fmean(values)) / statistics.pstdev(values)
    assert shift_at(feed(Scenario(tmp_path, BASELINE), values, 320), 1e9 + 9) == pytest.approx(expected)


def test_the_warm_up_waits_while_the_asset_has_an_alarm(tmp_path):
    site = feed(Scenario(tmp_path, BASELINE), [9, 11], 100).send("x/trip", True)
    assert feed(site, [30, 32], 1000).reading("shift") is None
    site.send("x/v", 10).send("x/trip", False)
    assert shift_at(feed(site, [9, 11], 222), 15) == pytest.approx(5, rel=0.02)


def test_only_a_change_of_the_count_starts_a_new_warm_up(tmp_path):
    site = feed(Scenario(tmp_path, BASELINE), [9, 11], 320)
    site.send("x/services", 4).send("x/services", "null").send("x/services", 4)
    assert shift_at(site, 12) == pytest.approx(2)
    assert site.send("x/services", 5).reading("shift") is None
    assert shift_at(feed(site, [48, 52], 320), 56) == pytest.approx(3)


@pytest.mark.parametrize("stop", [104, 400])
def test_a_baseline_survives_a_restart_during_or_after_its_warm_up(tmp_path, stop):
    site = reload(feed(Scenario(tmp_path, BASELINE), [9, 11], stop), tmp_path, BASELINE)
    assert shift_at(feed(site, [9, 11], max(320 - stop, 0)), 14) == pytest.approx(4)


def test_a_baseline_outlasts_a_clock_that_lost_the_time(tmp_path):
    site = feed(Scenario(tmp_path, BASELINE), [9, 11], 320)
    site.core.reconcile([], readings_lapse=True)
    assert shift_at(site.at(10**6), 14) == pytest.approx(4)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('"320s"', '"1h"', 4),
        ('"320s"', '"320s"\ncompare = "ratio"', 1.4),
        ('"1m"', '"2m", valid = [0, 50]', 4),
        ('"1m"', '"1m", scale = 10', None),
        ('baseline = "v"', 'baseline = "2 * v"', None),
    ],
)
def test_a_reload_keeps_a_baseline_unless_the_value_has_another_meaning(tmp_path, old, new, expected):
    site = reload(feed(Scenario(tmp_path, BASELINE), [9, 11], 320), tmp_path, BASELINE.replace(old, new))
    assert shift_at(site, 14) == pytest.approx(expected)


def test_a_shortened_warm_up_carries_on(tmp_path):
    site = reload(feed(Scenario(tmp_path, BASELINE), [9, 11], 108), tmp_path, BASELINE.replace("320s", "64s"))
    assert shift_at(feed(site, [9, 11], 44), 14) == pytest.approx(4, rel=0.01)


def test_a_core_restored_at_every_message_reads_as_the_original(tmp_path):
    config = BASELINE.replace("bins = [3]", 'stat = "cusum", slack = 0.5, bins = [20]')
    steady, restored, noise = Scenario(tmp_path, config), Scenario(tmp_path, config), random.Random(3)
    seen = set()
    for _ in range(300):
        wait, value = noise.choice([0, 1, 5, 5, 20, 70]), noise.gauss(10, 2)
        message = noise.choices([("x/v", value), ("x/v", "null"), ("x/services", value)], [40, 2, 1])[0]
        restored.core = finish(restored.core.reconfigured(restored.site, []))
        first, second = (site.at(site.now + wait).send(*message).state() for site in (steady, restored))
        assert (first.readings, first.findings) == (second.readings, second.findings)
        seen.add(first.findings["B"])
    assert seen == {None, "false", "true"}


@pytest.mark.parametrize("direction", ["up", "down", "both"])
def test_a_cusum_is_pages_recursion(direction):
    noise, cusum = random.Random(2), Cusum(CusumSpec(5, 0.5, direction, 40))
    above = below = now = 0
    for _ in range(500):
        value, seconds = noise.gauss(5, 3), noise.randint(1, 6)
        cusum.add(value, now)
        for _ in range(seconds):
            above, below = min(max(above + value - 5.5, 0), 40), min(max(below + 4.5 - value, 0), 40)
        now += seconds
        assert cusum.value(now) == pytest.approx(
            {"up": above, "down": below}.get(direction, max(above, below))
        )


@pytest.mark.parametrize("every", [0.5, 30, 120])
@pytest.mark.parametrize("values", [[13, 13], [7, 7], [12, 14]])
def test_a_cusum_crosses_its_edge_on_time_at_any_rate(tmp_path, values, every):
    site = feed(Scenario(tmp_path, CUSUM), values, 240, every).send("x/v", statistics.mean(values))
    assert [site.at(time).finding("A") for time in (299.9, 300.1)] == ["false", "true"]


def test_a_cusum_recovers_from_its_ceiling_however_long_the_fault_was(tmp_path):
    site = Scenario(tmp_path, CUSUM).repeat("x/v", 50, until=86_400, every=1800).send("x/v", 10)
    assert [site.at(86_400 + time).finding("A") for time in (599.9, 600.1)] == ["true", "false"]


def test_a_cusum_rests_without_a_reading_and_survives_a_reload(tmp_path):
    site = Scenario(tmp_path, CUSUM).send("x/v", 13).at(200).send("x/v", "null").at(5000)
    assert site.finding("A") is None
    reload(site, tmp_path, CUSUM.replace("600", "500")).send("x/v", 13)
    assert [site.at(time).finding("A") for time in (5049.9, 5050.1)] == ["false", "true"]


def test_soft_evidence_follows_a_cusum_between_readings_and_then_rests(tmp_path):
    site = Scenario(tmp_path, CUSUM + "noise = 100").send("x/v", 13)
    assert [site.at(time).finding("A") for time in (290, 310)] == ["false", "true"]
    assert site.at(700).core.deadline > 3000


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (BASELINE.replace('warm_up = "320s"', ""), '"warm_up" is required'),
        (BASELINE.replace('baseline = "v"', 'baseline = "w"'), 'unknown sensor "w"'),
        (BASELINE.replace('baseline = "v"', 'baseline = "shift"'), "depend on each other"),
        (with_key('compare = "ration"'), 'did you mean "ratio"'),
        (with_key('max_age = "1m"'), 'unknown key "max_age"'),
        (CUSUM.replace("slack = 1", ""), '"slack" is required'),
        (CUSUM.replace("600", "0"), "must be above 0"),
        (CUSUM + "ceiling = 600", "this must be more"),
        (CUSUM + 'window = "1h"', "takes no window"),
        (CUSUM.replace("cusum", "last"), "takes no target"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_faults_name_their_cause(tmp_path, config, cause):
    with pytest.raises(ConfigError, match=cause):
        load_site(write_site(tmp_path, config))
