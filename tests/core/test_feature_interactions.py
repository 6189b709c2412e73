"""Regression tests for disagreements with the reference implementation in tests/support/reference."""

import pytest

from bayesd.core import Core
from sites import MODEL, WALL, Scenario

SENSOR = """
[sensors.s]
topic = "s/{asset}"
each = "@"
field = "v"
time = "t"
max_age = "100s"
availability = "status/{asset}"
"""
ALARM = "[alarms.fault]\nwhen.Fault = true\nraise_at = 0.7\n"
TIMESTAMPED = SENSOR + '[evidence.A]\nsensor = "s"\n' + ALARM
UNTIMESTAMPED = TIMESTAMPED.replace('each = "@"\nfield = "v"\ntime = "t"\n', "")
SECOND_SENSOR = '[sensors.u]\ntopic = "u/{asset}"\nmax_age = "1h"\n[evidence.B]\nsensor = "u"\n'


def send_samples(site, *samples, retained=False):
    """Each sample is a time and a value."""
    return site.send("s/x", [{"t": WALL + time, "v": value} for time, value in samples], retained)


def create_untraced_scenario(directory, config):
    site = Scenario(directory, config)
    site.core = Core(site.site, "test")
    return site


def test_null_after_expiry_does_not_postpone_sensor_lost(tmp_path):
    site = Scenario(tmp_path, UNTIMESTAMPED + SECOND_SENSOR).send("s/x", "false").at(200)
    site.send("s/x", "null").send("u/x", "false")
    assert site.transitions("sensor_lost") == ["raised"]


def test_null_after_last_will_raises_silent_without_tracer(tmp_path):
    site = create_untraced_scenario(tmp_path, UNTIMESTAMPED).send("s/x", "false").send("status/x", "offline")
    assert site.at(10).send("s/x", "null").transitions("silent") == ["raised"]


def test_deferred_clears_of_built_in_alarms_keep_their_time(tmp_path):
    site = send_samples(Scenario(tmp_path, TIMESTAMPED + SECOND_SENSOR), (0, False))
    send_samples(site.at(120), (110, False)).at(130).send("u/x", "false").send("u/x", "null")
    send_samples(site.at(150), (140, None)).at(160)
    assert [(event.alarm, event.event, event.time[14:19]) for event in site.events[1:]] == [
        ("silent", "cleared", "02:00"),
        ("sensor_lost", "raised", "02:10"),
        ("silent", "raised", "02:30"),
        ("sensor_lost", "cleared", "02:30"),
    ]


CONFLICT_MODEL = (
    MODEL
    + "[nodes.Switch]\ntable = [0.9, 0.1]\n"
    + "".join(f'[nodes.{name}]\nparents = ["Switch"]\ntable = [[1, 0], [0, 1]]\n' for name in "PQ")
)
CONFLICT_CONFIG = (
    "".join(
        f'sensors.{name} = {{ topic = "{name}/{{asset}}", max_age = "1m" }}\n'
        f'evidence.{name}.sensor = "{name}"\n'
        for name in "APQ"
    )
    + ALARM
    + "[alarms.switch]\nwhen.Switch = true\nraise_at = 0.7\n"
)


@pytest.mark.parametrize(("first", "second"), ["PQ", "QP"])
def test_silence_during_conflict_clears_no_alarm(tmp_path, first, second):
    site = Scenario(tmp_path, CONFLICT_CONFIG, CONFLICT_MODEL).send("A/x", "true")
    site.send(f"{first}/x", "true").send(f"{second}/x", "false").at(100)
    assert site.transitions("fault") == site.transitions("switch") == ["raised", "degraded"]


def test_first_batch_that_ends_in_null_is_a_lost_sensor(tmp_path):
    site = Scenario(tmp_path, TIMESTAMPED + SECOND_SENSOR).send("u/x", "false").at(20)
    assert send_samples(site, (10, False), (20, None)).transitions("sensor_lost") == ["raised"]


def test_stale_null_from_sensor_without_readings_is_no_loss(tmp_path):
    site = Scenario(tmp_path, TIMESTAMPED + SECOND_SENSOR).send("u/x", "false")
    assert send_samples(site, (-200, None)).at(500).transitions() == []


def test_stale_sample_before_withdrawal_does_not_postpone_sensor_lost(tmp_path):
    site = send_samples(Scenario(tmp_path, TIMESTAMPED + SECOND_SENSOR).send("u/x", "false"), (0, None))
    assert send_samples(site, (-200, False)).at(2).transitions("sensor_lost") == ["raised"]


def test_withdrawal_counts_in_batch_that_creates_asset(tmp_path):
    site = send_samples(create_untraced_scenario(tmp_path, TIMESTAMPED), (0, None), (-10, True))
    assert site.core.inspect("x", site.moment).readings == {"s": None}


def test_retained_message_while_offline_does_not_withdraw_live_reading(tmp_path):
    site = send_samples(Scenario(tmp_path, TIMESTAMPED), (0, False)).send("status/x", "offline")
    send_samples(site.at(10), (10, True))
    assert send_samples(site.at(20), (20, False), retained=True).reading("s") is True


def test_queued_reading_after_queued_null_ages_from_disconnection(tmp_path):
    site = Scenario(tmp_path, UNTIMESTAMPED).send("s/x", "false")
    site.core.disconnected(site.moment)
    site.at(50).send("s/x", "null").send("s/x", "true")
    site.core.connected(site.moment)
    assert (site.at(99).reading("s"), site.at(101).reading("s")) == (True, None)


def test_queued_reading_past_max_age_enters_count(tmp_path):
    config = UNTIMESTAMPED.replace('sensor = "s"', 'sensor = "s"\nstat = "count"\nwindow = "1h"\nbins = [2]')
    site = Scenario(tmp_path, config).send("s/x", "true")
    site.core.disconnected(site.moment)
    site.at(200).send("s/x", "true")
    assert (site.reading("s"), site.finding("A")) == (None, "true")


def test_silence_after_late_sample_includes_time_before_outage(tmp_path):
    config = TIMESTAMPED.replace('sensor = "s"', 'sensor = "s"\nstat = "silence"\nbins = [30]')
    site = send_samples(Scenario(tmp_path, config), (0, True)).at(60)
    site.core.disconnected(site.moment)
    site.core.connected(site.at(70).moment)
    assert send_samples(site, (10, True)).finding("A") == "true"


@pytest.mark.parametrize(
    ("first_time", "late_time", "arrival"),
    [(0, 10, 30), (0, 10, 50), (0, 30, 50), (-70, 10, 50)],
    ids=["arrives offline", "arrives online", "taken offline", "first reading expires offline"],
)
def test_late_sample_replaces_reading_that_reconnection_restores(tmp_path, first_time, late_time, arrival):
    site = send_samples(Scenario(tmp_path, TIMESTAMPED + SECOND_SENSOR), (first_time, False))
    actions = {
        20: lambda: site.send("status/x", "offline"),
        40: lambda: site.send("status/x", "online"),
        arrival: lambda: send_samples(site, (late_time, True)),
    }
    for time in sorted(actions):
        site.at(time)
        actions[time]()
    assert (site.at(late_time + 99).reading("s"), site.at(late_time + 101).reading("s")) == (True, None)


@pytest.mark.parametrize("sensor", ["s", "doubled"])
def test_deadband_keeps_state_across_reconnection(tmp_path, sensor):
    scale = 2 if sensor == "doubled" else 1
    evidence = f'[evidence.A]\nsensor = "{sensor}"\nbins = [{10 * scale}]\ndeadband = {2 * scale}\n'
    site = Scenario(tmp_path, f'{SENSOR}[sensors.doubled]\nexpr = "2 * s"\n{evidence}{ALARM}')
    send_samples(site, (-1, 15), (0, 9))
    site.at(10).send("status/x", "offline").at(20).send("status/x", "online")
    send_samples(site, (-0.5, 9)).at(30)
    assert site.transitions("fault") == ["raised", "degraded", "restored"]


def test_reconnection_does_not_confirm_counter_restart(tmp_path):
    keys = 'sensor = "s"\nstat = "increase"\nwindow = "1h"\nbins = [10]'
    site = send_samples(Scenario(tmp_path, TIMESTAMPED.replace('sensor = "s"', keys)), (-1, 100), (0, 50))
    site.at(10).send("status/x", "offline").at(20).send("status/x", "online")
    assert site.finding("A") == "false"


def test_late_sample_from_long_before_window_holds_into_it(tmp_path):
    config = TIMESTAMPED.replace('sensor = "s"', 'sensor = "s"\nstat = "any"\nwindow = "10s"')
    site = send_samples(Scenario(tmp_path, config), (0, False))
    assert send_samples(site, (-60, True)).finding("A") == "true"


def test_stale_sensor_that_times_out_with_the_others_raises_only_silent(tmp_path):
    site = Scenario(tmp_path, TIMESTAMPED + SECOND_SENSOR.replace("1h", "100s")).send("u/x", "false")
    assert [event.alarm for event in send_samples(site, (-200, False)).at(200).events] == ["silent"]


def test_late_reading_before_withdrawal_ends_silence(tmp_path):
    config = TIMESTAMPED.replace('sensor = "s"', 'sensor = "s"\nstat = "silence"\nbins = [30]')
    site = send_samples(send_samples(Scenario(tmp_path, config), (0, True)).at(40), (40, None))
    assert send_samples(site, (35, True)).finding("A") == "false"


def test_count_over_outage_does_not_clear_alarm_that_backlog_raised(tmp_path):
    keys = 'sensor = "s"\nstat = "count"\nwindow = "100s"\nbins = [2]'
    site = send_samples(Scenario(tmp_path, TIMESTAMPED.replace('sensor = "s"', keys)), (0, True)).at(200)
    site.core.disconnected(site.moment)
    send_samples(site.at(260), (210, True), (220, True))
    site.core.connected(site.moment)
    assert site.at(350).transitions("fault") == ["raised", "degraded"]
    assert site.at(361).transitions("fault")[-1] == "cleared"


@pytest.mark.parametrize("counted_sensor", ["s", "derived"])
@pytest.mark.parametrize("announces_return", [True, False])
def test_count_clears_no_alarm_until_a_window_after_its_device_is_online(
    tmp_path, counted_sensor, announces_return
):
    evidence = f'[evidence.A]\nsensor = "{counted_sensor}"\nstat = "count"\nwindow = "60s"\nbins = [3]\n'
    derived = '[sensors.derived]\nexpr = "s > 0"\n' if counted_sensor == "derived" else ""
    site = Scenario(tmp_path, UNTIMESTAMPED.split("[evidence")[0] + derived + evidence + ALARM)
    for time in range(1, 5):
        site.at(time).send("s/x", 1)
    site.at(10).send("status/x", "offline").at(600)
    assert site.transitions("fault") == ["raised", "degraded"]
    site.send(*(("status/x", "online") if announces_return else ("s/x", 1))).at(655)
    assert site.transitions("fault") == ["raised", "degraded"]
    assert site.at(665).transitions("fault") == ["raised", "degraded", "cleared"]


def create_window_scenario(directory, statistic, edge, alarm=ALARM):
    evidence = f'[evidence.A]\nsensor = "s"\nstat = "{statistic}"\nwindow = "300s"\nbins = [{edge}]\n'
    return Scenario(directory, UNTIMESTAMPED.split("[evidence")[0] + evidence + alarm)


def test_error_texts_clear_no_alarm_on_a_sum(tmp_path):
    site = create_window_scenario(tmp_path, "sum", 30)
    for time in range(0, 1200, 30):
        site.at(time).send("s/x", 10 if time < 400 else "I/O Timeout")
    assert site.transitions("fault") == ["raised", "degraded"]
    assert site.at(1200).repeat("s/x", 0, until=1530, every=30).transitions("fault")[-1] == "cleared"


@pytest.mark.parametrize(("statistic", "edge"), [("increase", 100), ("slope", 0.5)])
def test_first_readings_after_a_long_gap_clear_no_alarm_on_a_trend(tmp_path, statistic, edge):
    site = create_window_scenario(tmp_path, statistic, edge)
    for time in [*range(0, 400, 30), *range(900, 1500, 30)]:
        site.at(time).send("s/x", time)
    assert site.transitions("fault") == ["raised", "degraded", "restored"]
    assert site.repeat("s/x", 1470, until=1900, every=30).transitions("fault")[-1] == "cleared"


@pytest.mark.parametrize(("rate", "expected"), [(1, []), (0, ["raised"])])
def test_low_increase_raises_only_after_a_whole_window(tmp_path, rate, expected):
    site = create_window_scenario(tmp_path, "increase", 100, "[alarms.fault]\nwhen.A = false\nraise_at = 0.7")
    for time in range(0, 600, 30):
        site.at(time).send("s/x", rate * time)
    assert site.transitions("fault") == expected


@pytest.mark.parametrize("own_availability", ["", 'availability = "status/{asset}"'])
def test_reconnection_restores_a_reading_that_requires_another(tmp_path, own_availability):
    gate = '[sensors.on]\ntopic = "on/{asset}"\nmax_age = "never"\navailability = "status/{asset}"\n'
    sensor = f'[sensors.s]\ntopic = "s/{{asset}}"\nmax_age = "never"\nrequires = "on"\n{own_availability}\n'
    site = Scenario(tmp_path, f'{gate}{sensor}[evidence.A]\nsensor = "s"\n{ALARM}raise_after = "1m"')
    site.send("on/x", 1).at(1).send("s/x", 1).at(40).send("status/x", "offline")
    assert site.at(42).send("status/x", "online").at(70).transitions() == ["raised"]
