"""Each recipe in docs/devices.md, against messages in the shapes that its devices send."""

import re
from datetime import UTC, datetime, timedelta, timezone
from itertools import product
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from sites import MODEL, WALL, Scenario

PAGE = (Path(__file__).parent.parent / "docs" / "devices.md").read_text()
RECIPES = dict(re.findall(r"^## ([^\n]+)\n\n```toml\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL))
NODES = MODEL + "".join(
    f'[nodes.{name}]\nparents = ["Fault"]\ntable = [[0.9, 0.1], [0.2, 0.8]]\n'
    for name in ("Lightning", "NearLightning")
)
SUMMER = 180 * 86400  # from WALL to a day on which Lisbon is ahead of UTC
LISBON = ZoneInfo("Europe/Lisbon")


@pytest.fixture
def recipe(tmp_path):
    return lambda title, more="": Scenario(tmp_path, f'model = "model.toml"\n{RECIPES[title]}{more}', NODES)


def stamp(seconds=0, zone=UTC, style="%Y-%m-%dT%H:%M:%S%z"):
    return datetime.fromtimestamp(WALL + seconds, zone).strftime(style)


def lowest(sensor):
    return f'[evidence.Level]\nsensor = "{sensor}"\nstat = "min"\nwindow = "5m"\nbins = [200, 250]\n'


def test_every_block_on_the_page_is_a_recipe():
    assert len(RECIPES) == PAGE.count("```toml") == PAGE.count("\n## ")


@pytest.mark.parametrize("title", RECIPES)
def test_each_recipe_loads(recipe, title):
    assert recipe(title).core.subscriptions


@pytest.fixture
def plug(recipe):
    return recipe("Tasmota").send("tele/mill/STATE", {"POWER": "ON"})


@pytest.mark.parametrize(("voltage", "reading"), [(236, 236), ([238, 234, 97], 97)])
def test_tasmota_reads_the_lowest_phase(plug, voltage, reading):
    assert plug.send("tele/mill/SENSOR", {"ENERGY": {"Voltage": voltage}}).reading("volts") == reading


def test_tasmota_has_no_voltage_with_the_relay_off(plug):
    plug.send("tele/mill/SENSOR", {"ENERGY": {"Voltage": 236}}).send("tele/mill/STATE", {"POWER": "OFF"})
    assert plug.reading("volts") is None
    assert plug.send("tele/mill/SENSOR", {"ENERGY": {"Voltage": 0}}).reading("volts") is None


def test_tasmota_last_will_withdraws(plug):
    plug.send("tele/mill/SENSOR", {"ENERGY": {"Voltage": 236}})
    assert plug.send("tele/mill/LWT", "Offline").reading("volts") is None


def test_tasmota_local_time_dates_the_reading(recipe):
    site = recipe("Tasmota").at(SUMMER).send("tele/mill/STATE", {"POWER": "ON"})
    local = stamp(SUMMER - 600, LISBON, "%Y-%m-%dT%H:%M:%S")
    assert site.send("tele/mill/SENSOR", {"Time": local, "ENERGY": {"Voltage": 236}}).reading("volts") == 236
    assert site.at(SUMMER + 61).reading("volts") is None


def test_tasmota_probe_lapses_while_the_device_talks(plug):
    ours, other = {"Id": "3C01D607A1B2", "Temperature": 44.5}, {"Id": "3C01D607FFFF", "Temperature": 12.0}
    plug.send("tele/mill/SENSOR", {"DS18B20-1": other, "DS18B20-2": ours, "TempUnit": "C"})
    assert plug.reading("probe") == 44.5
    assert plug.repeat("tele/mill/SENSOR", {"DS18B20": other}, until=720).reading("probe") is None
    assert not plug.rejected


@pytest.mark.parametrize("topic", ["zigbee2mqtt/hatch/availability", "zigbee2mqtt/bridge/state"])
@pytest.mark.parametrize("payload", ["offline", {"state": "offline"}])
def test_zigbee_device_or_bridge_going_offline_withdraws(recipe, topic, payload):
    site = recipe("Zigbee2MQTT").send("zigbee2mqtt/hatch", {"contact": False})
    assert site.reading("closed") is False
    assert site.send(topic, payload).reading("closed") is None
    assert site.core.asset_count == 1


def test_zigbee_cached_state_is_stale(recipe):
    site = recipe("Zigbee2MQTT").send("zigbee2mqtt/hatch", {"contact": True, "last_seen": stamp(-86400)})
    assert site.reading("closed") is None
    assert site.rejected == {"stale": 1}


def test_shelly_1_reads_one_phase_until_offline(recipe):
    site = recipe("Shelly, generation 1").send("shellies/em-7f/emeter/0/voltage", "171.06")
    assert site.send("shellies/em-7f/emeter/2/voltage", "233.10").reading("volts") == 171.06
    assert site.send("shellies/em-7f/online", "false").reading("volts") is None


def test_shelly_1_missing_probe(recipe):
    site, topic = recipe("Shelly, generation 1"), "shellies/relay-7f/ext_temperature/0"
    assert site.send(topic, "18.4").reading("probe") == 18.4
    assert site.send(topic, "999").reading("probe") is None


def test_shelly_2_reads_the_voltage_that_a_notification_omits(recipe):
    site = recipe("Shelly, generation 2").send("pm-7f/status/switch:0", {"id": 0, "voltage": 241.3})
    site.send("pm-7f/events/rpc", {"params": {"ts": WALL, "switch:0": {"apower": 12.0}}})
    assert site.send("pm-7f/status/switch:0", {"apower": 12.0, "voltage": 188.0}).reading("volts") == 188
    assert site.send("pm-7f/online", "false").reading("volts") is None


def test_shelly_2_voltage_expires_while_notifications_continue(recipe):
    site, topic = recipe("Shelly, generation 2"), "pm-7f/events/rpc"
    site.send("pm-7f/status/switch:0", {"id": 0, "voltage": 241.3})
    site.send(topic, {"params": {"ts": WALL, "switch:0": {"voltage": 241.3}}})
    assert site.reading("volts") == 241.3
    assert site.repeat(topic, {"params": {"switch:0": {"apower": 12.0}}}, until=240).reading("volts") is None


@pytest.mark.parametrize(("external", "reading"), [(True, None), (False, 0)])
def test_shelly_2_battery_counts_only_without_external_power(recipe, external, reading):
    power = {"battery": {"percent": 0}, "external": {"present": external}}
    site = recipe("Shelly, generation 2").send("ht-7f/events/rpc", {"params": {"devicepower:0": power}})
    assert site.reading("battery") == reading


@pytest.mark.parametrize("ending", [("well/sensor/tank_level/state", "nan"), ("well/status", "offline")])
def test_esphome_counts_only_live_numbers(recipe, ending):
    site, topic = recipe("ESPHome"), "well/sensor/tank_level/state"
    assert site.send(topic, "61.5", retained=True).reading("level") is None
    assert site.send(topic, "61.5").reading("level") == 61.5
    assert site.send(*ending).reading("level") is None


@pytest.mark.parametrize("payload", ["online", "offline"])
def test_esphome_creates_no_asset_for_home_assistant(recipe, payload):
    site = recipe("ESPHome").send("homeassistant/status", payload)
    assert site.core.asset_count == 0


def test_victron_null_withdraws(recipe):
    site, topic = recipe("Victron"), "N/c0ffee/system/0/Dc/Battery/Voltage"
    assert site.send(topic, {"value": 26.31}).reading("battery_volts") == 26.31
    assert site.send(topic, {"value": None}).reading("battery_volts") is None


@pytest.mark.parametrize(("code", "no_mains"), [(0, False), (1, False), (240, True)])
def test_victron_input_is_a_code(recipe, code, no_mains):
    site = recipe("Victron").send("N/c0ffee/vebus/288/Ac/ActiveIn/ActiveInput", {"value": code})
    assert site.reading("no_mains") is no_mains


@pytest.mark.parametrize(("status", "reading"), [("FSD OB LB", True), ("OL DISCHRG", False), ("WAIT", None)])
def test_nut_status_words_and_dotted_keys(recipe, status, reading):
    site = recipe("NUT").send("nut/attic", {"ups.status": status, "battery.charge": "037"})
    assert site.state().readings == {"on_battery": reading, "charge": 37}


def test_apcupsd_units_and_lost_link(recipe):
    date = stamp(-4, timezone(timedelta(hours=9)), "%Y-%m-%d %H:%M:%S %z")
    report = {"UPSNAME": "cellar", "DATE": date, "STATUS": "ONBATT LOWBATT", "TIMELEFT": "4.5 Minutes"}
    site = recipe("apcupsd").send("apcupsd/status", report)
    assert site.state("cellar").readings == {"on_battery": True, "runtime": 270}
    site.send("apcupsd/status", report | {"STATUS": "COMMLOST", "TIMELEFT": "0.0 Minutes"})
    assert site.state("cellar").readings == {"on_battery": None, "runtime": None}


def test_telegraf_lines_name_their_own_assets(recipe):
    nanoseconds = int(WALL) * 10**9
    lines = (
        f'upsd,ups_name=east\\ wing ups_status="OB DISCHRG",status_flags=16u {nanoseconds}\n'
        f"upsd,ups_name=west status_flags=8i {nanoseconds}\n"
        f"apcupsd,ups_name=other status_flags=16i {nanoseconds}\n"
    )
    site = recipe("Telegraf, line protocol").send("telegraf/edge", lines)
    assert site.reading("on_battery", "east wing") is True
    assert site.reading("on_battery", "west") is False
    assert site.core.asset_count == 2


def metric(volts, ago):
    tags, fields = {"ups_name": "west"}, {"input_voltage": volts}
    return {"name": "upsd", "tags": tags, "fields": fields, "timestamp": WALL - ago}


def test_telegraf_json_single_metric(recipe):
    assert recipe("Telegraf, JSON").send("telegraf/edge", metric(224, 0)).reading("volts", "west") == 224


def test_telegraf_json_dropout_inside_a_batch(recipe):
    site = recipe("Telegraf, JSON", lowest("volts"))
    site.send("telegraf/edge", {"metrics": [metric(224, 45), metric(3, 30), metric(226, 15)]})
    assert (site.reading("volts"), site.finding("Level")) == (226, "low")


def test_rtl_433_picks_its_model_from_the_shared_topic(recipe):
    time = stamp(-3, LISBON, "%Y-%m-%d %H:%M:%S")
    frame = {"time": time, "model": "Fineoffset-WH24", "id": 140, "wind_max_m_s": 17.9}
    site = recipe("rtl_433").send("rtl_433/roof/events", frame)
    site.send("rtl_433/roof/events", frame | {"model": "Cotech-367959", "id": 9})
    assert site.reading("gust", "140") == 17.9
    assert site.core.asset_count == 1


def test_rtl_433_fahrenheit(recipe):
    site = recipe("rtl_433").send("rtl_433/roof/devices/Ambientweather-F007TH/2/201/temperature_F", "95.0")
    assert site.reading("celsius", "201") == pytest.approx(35, abs=1e-3)


def test_things_stack_uplink_without_data_renews_nothing(recipe):
    site, topic = recipe("The Things Stack"), "v3/wells@ttn/devices/north/up"
    site.send(topic, {"received_at": stamp(), "uplink_message": {"decoded_payload": {"level": 0}}})
    site.at(7000).send(topic, {"received_at": stamp(7000), "uplink_message": {"f_cnt": 12}})
    assert site.reading("level", "north") == 0
    assert site.at(7201).reading("level", "north") is None


def chirp(site, event, **keys):
    time = stamp(-1, style="%Y-%m-%dT%H:%M:%S.123456789+00:00")
    envelope = {"time": time, "deviceInfo": {"tags": {"station": "weir"}}}
    return site.send(f"application/5/device/70b3d5/event/{event}", envelope | keys)


def test_chirpstack_tag_names_the_asset(recipe):
    assert chirp(recipe("ChirpStack"), "up", object={"winding_c": 78.5}).reading("winding", "weir") == 78.5


@pytest.mark.parametrize("flag", ["batteryLevelUnavailable", "externalPowerSource"])
def test_chirpstack_flag_voids_the_battery_level(recipe, flag):
    site = chirp(recipe("ChirpStack"), "status", batteryLevel=43.7, **{flag: False})
    assert site.reading("battery") == 43.7
    assert chirp(site, "status", batteryLevel=0, **{flag: True}).reading("battery") is None


def test_senml_resolves_base_fields(recipe):
    pack = [
        {"bn": "urn:dev:dam:", "bt": WALL - 40, "bv": 200, "n": "bus", "v": -15},
        {"n": "bus", "t": 20, "v": 27.5},
        {"n": "door", "t": 40, "vb": True},
    ]
    site = recipe("SenML", lowest("volts")).send("senml/dam", pack)
    assert (site.reading("volts"), site.finding("Level")) == (227.5, "low")


def test_senml_small_times_are_relative(recipe):
    site = recipe("SenML").send("senml/dam", [{"n": "dam:bus", "t": -240, "v": 219}])
    assert site.reading("volts") == 219
    assert site.at(61).reading("volts") is None


def nws(*changes):
    alert = {"status": "Actual", "messageType": "Alert", "event": "High Wind Warning", "severity": "Severe"}
    alert |= {"id": "w1", "onset": stamp(-60), "ends": None, "expires": stamp(600)}
    return {"features": [{"properties": alert | change} for change in changes]}


def storms(site, *times):
    """Asks the core, since a timer leaves no trace of a reading that no evidence uses."""
    return [site.at(now).core.inspect(site.site.instance, site.moment).readings["storm"] for now in times]


def test_nws_takes_the_highest_real_alert_of_interest(recipe):
    feed = nws(
        {"id": "drill", "status": "Test", "severity": "Extreme"},
        {"id": "heat", "event": "Extreme Heat Warning", "severity": "Extreme"},
        {"id": "breeze", "event": "Wind Advisory", "severity": "Minor", "ends": stamp(900)},
        {},
    )
    site = recipe("NWS alerts").send("alerts/nws", feed)
    assert storms(site, 0, 601, 901) == ["severe", "minor", "none"]


@pytest.mark.parametrize(
    ("hazard", "expected"),
    [
        *product(
            ["Hurricane", "Typhoon", "Tropical Storm", "Storm Surge", "Tornado", "Severe Thunderstorm"],
            ["severe"],
        ),
        *product(["Ice Storm", "Winter Storm", "Blizzard", "Snow Squall", "Dust Storm"], ["severe"]),
        *product(["Extreme Wind", "High Wind", "Gale", "Storm", "Special Marine"], ["severe"]),
        *product(["Extreme Heat", "Extreme Cold", "Wind Chill", "Freeze", "Red Flag"], ["none"]),
    ],
)
def test_nws_filter_keeps_every_storm_and_no_other_hazard(recipe, hazard, expected):
    site = recipe("NWS alerts").send("alerts/nws", nws({"event": f"{hazard} Warning"}))
    assert site.reading("storm") == expected


def test_nws_alert_starts_by_timer_and_outlives_its_message(recipe):
    feed = nws({"expires": stamp(100), "onset": stamp(300), "ends": stamp(900)})
    site = recipe("NWS alerts").send("alerts/nws", feed)
    assert storms(site, 299, 301) == ["none", "severe"]


def test_nws_cancellation(recipe):
    feed = nws({}, {"id": "w2", "messageType": "Cancel", "references": [{"identifier": "w1"}]})
    assert recipe("NWS alerts").send("alerts/nws", feed).reading("storm") == "none"


def test_nws_empty_list_is_a_reading_and_silence_is_not(recipe):
    site = recipe("NWS alerts").send("alerts/nws", nws())
    assert storms(site, 0, 1201) == ["none", None]


@pytest.mark.parametrize(
    ("level", "ends", "reading"),
    [("4; Red; Extreme", 900, 4), ("1; green; Minor", 900, 1), ("4; red; Extreme", -900, 0)],
)
def test_meteoalarm_level_replaces_the_one_before(recipe, level, ends, reading):
    site, topic = recipe("Meteoalarm alerts"), "alerts/meteoalarm/thunderstorm"
    site.send(topic, {"awareness_level": "2; yellow; Moderate", "onset": stamp(-60), "expires": stamp(900)})
    site.send(topic, {"awareness_level": level, "onset": stamp(-3600), "expires": stamp(ends)})
    assert site.reading("storm") == reading


def observation(gust, distance, strikes):
    row = [WALL, 0.4, 2.0, gust, 210, 3, 987.0, 11.5, 76, 900, 0.1, 8, 0, 0, distance, strikes, 2.6, 1]
    return {"type": "obs_st", "obs": [row]}


def test_tempest_observation(recipe):
    site = recipe("Tempest").send("tempest/ridge", observation(9.3, 12, 2))
    site.send("tempest/ridge", {"type": "rapid_wind", "ob": [WALL, 1.1, 200]})
    assert site.state().readings == {"gust": 9.3, "strike_km": 12}
    site.send("tempest/ridge", observation(None, 0, 0))
    assert site.state().readings == {"gust": None, "strike_km": None}


def test_lightning_counter_wraps_and_repeated_frames_add_nothing(recipe):
    site, findings = recipe("Lightning counts"), []
    for count in (255, 1, 1, 1, 2):
        site.send("rtl_433/ridge/events", {"model": "Acurite-6045M", "strike_count": count})
        findings.append(site.finding("Lightning"))
    assert findings == ["false"] * 4 + ["true"]


def test_lightning_events_count_when_near_and_then_fall_silent(recipe):
    site, findings = recipe("Lightning counts"), []
    for now, km in enumerate((8, 8, 31, 8)):
        site.at(now).send("tempest/ridge", {"type": "evt_strike", "evt": [WALL + now, km, 1500]})
        findings.append(site.finding("NearLightning"))
    assert findings == ["false"] * 3 + ["true"]
    assert site.at(1000).finding("NearLightning") == "false"
    assert site.transitions("silent") == ["raised"]
