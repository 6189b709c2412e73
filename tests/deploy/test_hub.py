"""Two daemons share a gateway's broker by region, and a hub diagnoses their word over the shipped bridge."""

import asyncio
import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from bayesd.core.sensors.sensor import RECONNECTION_TIMEOUT_S
from bayesd.mqtt import Publication
from brokers import Mosquitto, subscriber
from gateways import Gateway, client_of, metric_at
from networks import ROOT
from programs import BAYESD, LOOPBACK, PATIENCE_S, free_port, until
from storm_site import write_config

SITES = {"coast": ["harbour", "marina"], "upland": ["hilltop", "quarry"]}


@pytest.fixture
def launch(tmp_path):
    """As bayesd@.service would, and then waits until it is connected."""
    unit = (ROOT / "deploy/bayesd@.service").read_text()

    async def start(name):
        filled = unit.replace("%i", name).replace("%H", "host").replace("/etc/bayesd", str(tmp_path))
        [state], [command] = (
            re.findall(rf"^{key}=(.*)", filled, re.M) for key in ("StateDirectory", "ExecStart")
        )
        environment = dict(re.findall(r"^Environment=(BAYESD\w+)=(.*)", filled, re.M))
        environment["STATE_DIRECTORY"] = str(tmp_path / state)
        log = tmp_path / f"{name}.log"
        output = stack.enter_context(log.open("w"))
        process = subprocess.Popen(
            [BAYESD, *command.split()[1:]], env=os.environ | environment, stderr=output
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        await until(lambda: "connected to the broker" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()

    with ExitStack() as stack:
        yield start


def get_bridge_settings(hub_broker):
    """The shipped bridge, for the region "north" and without TLS."""
    text = (ROOT / "deploy/mosquitto-bridge.conf").read_text()
    text = text.replace("hub.example.net:8883", f"{LOOPBACK}:{hub_broker.port}")
    return re.sub("bridge_capath.*", "", text).replace("coast", "north")


def get_hub_config(hub_broker):
    text = (ROOT / "config/hub/bayesd.toml").read_text().replace(":1883", f":{hub_broker.port}")
    return f'{text}\n[http]\nlisten = "{LOOPBACK}:{free_port()}"'


@pytest.fixture
async def bridged(tmp_path, mosquitto):
    """A gateway's broker, with the shipped bridge to the test's other one."""
    (folder := tmp_path / "gateway").mkdir()
    await (broker := Mosquitto(folder)).start(get_bridge_settings(mosquitto))
    yield broker
    broker.kill()


@pytest.fixture
def hub_daemon(tmp_path, mosquitto):
    daemon = Gateway(tmp_path / "hub", mosquitto)
    yield daemon
    daemon.kill()


async def publish_and_wait(gateway_broker, hub_broker, suffix, payload, retain=False):
    """Publish under bayesd/ until the hub's broker has the message: the bridge may still be connecting."""
    publication = Publication(f"bayesd/{suffix}", json.dumps(payload).encode(), retain)
    async with (
        asyncio.timeout(PATIENCE_S),
        subscriber(hub_broker.address, f"gateways/north/{suffix}") as (_, inbox),
        subscriber(gateway_broker.address) as (connection, _),
    ):
        while not inbox.messages:
            await connection.publish(publication)
            await asyncio.sleep(0.2)


async def test_each_instance_takes_its_regions_and_the_hub_sees_them_all(
    tmp_path, mosquitto, bridged, launch
):
    shutil.copy(ROOT / "config/hub/hub.toml", tmp_path)
    # The gateways here speak ten times as often.
    (tmp_path / "centre.toml").write_text(get_hub_config(mosquitto).replace('window = "1m"', 'window = "6s"'))
    await launch("centre")
    ports = {region: free_port() for region in SITES}
    for region, port in ports.items():
        text = write_config(tmp_path, str(bridged.address), port, 1, raise_after="0s").read_text()
        text = text.replace('instance = "gw1"', "").replace('dir = "state"', "")
        (tmp_path / f"{region}.toml").write_text(
            f'{text}\n[fleet]\nonly.region = ["{region}", "{region}-isles"]\n[outputs]\nbeliefs_every = "1s"'
        )
        await launch(region)

    async with (
        client_of(bridged) as gateway,
        client_of(mosquitto, prefix="hub") as centre,
        client_of(mosquitto, prefix="gateways/north") as bridge,
    ):
        for region, sites in {"elsewhere": ["stray"], **SITES}.items():
            for site in sites:
                await gateway.send(f"{region}/{site}/ups", status="OB")
        await centre.hears("north", "storm_damage", "raised")
        await centre.hears("north", "grid_down", "raised")
        await until(lambda: len(gateway.events) == len(bridge.events) == 4)
    assert {(e["instance"], e["asset"]) for e in gateway.events} == {
        (f"host-{region}", site) for region, sites in SITES.items() for site in sites
    }
    assert [await metric_at(port, "messages_total") for port in ports.values()] == [2, 2]
    await until(lambda: (tmp_path / "bayesd-coast/state.sqlite").exists())


async def test_the_hub_raises_silent_when_a_gateways_broker_stops(tmp_path, mosquitto, bridged, launch):
    shutil.copy(ROOT / "config/hub/hub.toml", tmp_path)
    (tmp_path / "centre.toml").write_text(get_hub_config(mosquitto))
    await launch("centre")
    belief = {"findings": {"BatteryPower": "false"}, "active": {"transformer_damage": False}}
    async with (
        client_of(mosquitto, prefix="hub") as centre,
        subscriber(mosquitto.address, "gateways/north/bridge") as (_, notifications),
        asyncio.timeout(RECONNECTION_TIMEOUT_S + 30),  # far below the sensors' max_age
    ):
        await publish_and_wait(bridged, mosquitto, "beliefs/harbour", belief)
        bridged.stop()
        await bridged.start(get_bridge_settings(mosquitto))
        await publish_and_wait(bridged, mosquitto, "beliefs/harbour", belief)
        bridged.kill()
        await centre.hears("north", "silent", "raised")
        await bridged.start(get_bridge_settings(mosquitto))
        await publish_and_wait(bridged, mosquitto, "beliefs/harbour", belief)
        await centre.hears("north", "silent", "cleared")
    assert notifications.payloads("gateways/north/bridge") == [b"1", b"0", b"1", b"0", b"1"]


async def replay_retained_alarm(gateway_broker, hub_broker, hub_daemon, sensor):
    """Start the hub, connect the bridge with an old retained alarm, and return the hub's transitions.

    `sensor` is the TOML of [sensors.damaged]. A live message for "marina" marks the end of the replay.
    """
    old_alarm = {"active": True, "time": "2026-01-01T00:00:00Z"}
    gateway_broker.stop()
    await gateway_broker.start("persistence true")
    async with subscriber(gateway_broker.address) as (connection, _):
        topic = "bayesd/alarms/harbour/transformer_damage"
        await connection.publish(Publication(topic, json.dumps(old_alarm).encode(), retain=True))
    gateway_broker.stop()

    hub_daemon.configure(
        f'evidence.Bad.sensor = "damaged"\nalarms.fault = {{ when.Fault = true, raise_at = 0.7, '
        f'raise_after = "0s" }}\n{sensor}'
    )
    await hub_daemon.start()
    async with (
        client_of(hub_broker) as client,
        subscriber(hub_broker.address, "gateways/north/alarms/harbour/+") as (_, replayed),
    ):
        await gateway_broker.start(f"persistence true\n{get_bridge_settings(hub_broker)}")
        await until(lambda: replayed.messages)
        assert not any(is_retained for _, _, is_retained in replayed.messages)
        await publish_and_wait(
            gateway_broker, hub_broker, "alarms/marina/transformer_damage", {"active": True}
        )
        belief = {"active": {"transformer_damage": True}}
        await publish_and_wait(gateway_broker, hub_broker, "beliefs/marina", belief)
        await client.hears("marina", "fault", "raised")
        return client.transitions()


async def test_the_documented_sensor_for_single_sites_ignores_a_replayed_alarm(
    mosquitto, bridged, hub_daemon
):
    [sensor] = re.findall(r"```toml\n(\[sensors.*?)```", (ROOT / "docs/scaling.md").read_text(), re.DOTALL)
    transitions = await replay_retained_alarm(bridged, mosquitto, hub_daemon, sensor)
    assert transitions == [("marina", "fault", "raised")]


@pytest.mark.parametrize(
    ("time_key", "expected_assets"), [("", ["harbour", "marina"]), ('time = "time"', ["marina"])]
)
async def test_a_replayed_message_counts_as_fresh_unless_the_sensor_has_a_time(
    mosquitto, bridged, hub_daemon, time_key, expected_assets
):
    sensor = (
        '[sensors.damaged]\ntopic = "gateways/+/alarms/{asset}/transformer_damage"\n'
        f'field = "active"\nmax_age = "1m"\n{time_key}'
    )
    transitions = await replay_retained_alarm(bridged, mosquitto, hub_daemon, sensor)
    assert transitions == [(asset, "fault", "raised") for asset in expected_assets]
