"""The shipped settings and access list, on real Mosquitto."""

import getpass
import os
import re
import subprocess

import pytest

from bayesd.config import load_site
from bayesd.core import Core
from bayesd.mqtt import BrokerError, Publication, connect
from brokers import Inbox, address, subscriber
from networks import ROOT
from programs import free_port, program, until
from storm_site import STORM

DEPLOY = ROOT / "deploy"
SETTINGS = (DEPLOY / "mosquitto.conf").read_text()
ACCESS = (DEPLOY / "mosquitto-access.conf").read_text()
# The security and listener settings that thin-edge.io generates. Mosquitto reads them before conf.d.
THIN_EDGE_SETTINGS = "per_listener_settings true\nlistener 1883 127.0.0.1\nallow_anonymous true\n"
USERS = ("bayesd", "dispatch", "operator", "homeassistant", "weather", "s1")


class ConfiguredBroker:
    """Mosquitto with its own main configuration file, since some settings must precede any listener."""

    def __init__(self, directory):
        self.port, self._directory, self._process = free_port(), directory, None
        passwords = directory / "bayesd.passwords"
        passwords.write_text("".join(f"{user}:secret\n" for user in (*USERS, "tedge")))
        subprocess.run([program("mosquitto_passwd"), "-U", passwords], check=True, capture_output=True)
        (directory / "bayesd.acl").write_text((DEPLOY / "mosquitto.acl").read_text())

    async def start(self, settings):
        """Start or restart, with `self.port` in place of 1883."""
        self.stop()
        config, log = self._directory / "main.conf", self._directory / "main.log"
        settings = settings.replace("/etc/mosquitto", str(self._directory))
        settings = settings.replace("listener 1883", f"listener {self.port}")
        config.write_text(f"user {getpass.getuser()}\n{settings}")
        command = [os.environ.get("BAYESD_TEST_MOSQUITTO") or program("mosquitto"), "-c", config]
        with log.open("w") as output:
            self._process = subprocess.Popen(command, cwd=self._directory, stdout=output, stderr=output)
        await until(lambda: " running\n" in log.read_text() or self._process.poll() is not None)
        assert self._process.poll() is None, log.read_text()

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait()

    def get_address(self, user):
        return address(self.port, username=user, password=user and "secret")


@pytest.fixture
def configured_broker(tmp_path):
    broker = ConfiguredBroker(tmp_path)
    yield broker
    broker.stop()


@pytest.fixture
async def login(configured_broker):
    """Start Mosquitto on the shipped files, and return a way to get each user's address for it."""
    await configured_broker.start(SETTINGS + ACCESS)
    return configured_broker.get_address


async def publish_as(broker, *topics):
    async with subscriber(broker) as (connection, _):
        for topic in topics:
            await connection.publish(Publication(topic, broker.username.encode()))


async def test_nobody_gets_in_without_a_password(login):
    with pytest.raises(BrokerError, match="refused the connection"):
        await publish_as(login(None))


async def test_each_user_can_use_its_own_topics_and_no_others(login):
    ups, alert, event = "sites/north/s1/ups", "weather/north/alert", "bayesd/events/s1/transformer_damage"
    filters = Core(load_site(STORM / "bayesd.toml"), epoch="e").subscriptions
    async with (
        subscriber(login("bayesd"), *filters, "bayesd/#") as (_, bayesd),
        subscriber(login("dispatch"), "#") as (_, dispatch),
    ):
        for user in USERS:
            await publish_as(login(user), ups, "sites/north/s2/ups", alert, event)
        await publish_as(login("bayesd"), "bayesd/status/gw1")
        await until(lambda: bayesd.payloads("bayesd/status/gw1") and dispatch.payloads("bayesd/status/gw1"))

    def heard(inbox):
        return [(topic.decode(), sender.decode()) for topic, sender, _ in inbox.messages[:-1]]

    assert heard(bayesd) == [(event, "bayesd"), (alert, "weather"), (ups, "s1")]
    assert heard(dispatch) == [(event, "bayesd")]


@pytest.mark.parametrize(
    ("topic", "reader", "writers"),
    [
        ("bayesd/commands/gw1", "bayesd", ["bayesd", "operator"]),
        ("bayesd/replies/gw1", "operator", ["bayesd"]),
        ("bayesd/beliefs/s1", "dispatch", ["bayesd"]),
        ("bayesd/status/gw1", "homeassistant", ["bayesd"]),
        ("homeassistant/binary_sensor/bayesd_gw1/s1/config", "bayesd", ["bayesd", "homeassistant"]),
        ("te/device/s1///a/bayesd_fault", "bayesd", ["bayesd"]),
    ],
)
async def test_who_can_write_commands_and_outputs(login, topic, reader, writers):
    async with subscriber(login(reader), topic) as (_, inbox):
        for user in USERS:
            await publish_as(login(user), topic)
        async with subscriber(login("bayesd")) as (connection, _):
            await connection.publish(Publication(topic, b"end"))
        await until(lambda: b"end" in inbox.payloads(topic))
    assert [sender.decode() for sender in inbox.payloads(topic)[:-1]] == writers


async def test_home_assistant_can_read_the_topic_of_the_documented_trigger(login):
    [topic_filter] = re.findall(r"^ +topic: (.*)", (ROOT / "docs/integrations.md").read_text(), re.M)
    async with subscriber(login("homeassistant"), topic_filter, "bayesd/status/+") as (_, inbox):
        await publish_as(login("bayesd"), "bayesd/events/s1/fault", "bayesd/status/gw1")
        await until(lambda: inbox.payloads("bayesd/status/gw1"))
    assert inbox.payloads("bayesd/events/s1/fault") == [b"bayesd"]


async def test_a_thin_edge_gateway_with_the_access_list_requires_logins(configured_broker):
    access = (DEPLOY / "mosquitto-thin-edge-access.conf").read_text()
    await configured_broker.start(THIN_EDGE_SETTINGS + access + SETTINGS)
    with pytest.raises(BrokerError, match="refused the connection"):
        await publish_as(configured_broker.get_address(None))
    alarm = "te/device/s1///a/bayesd_fault"
    async with subscriber(configured_broker.get_address("tedge"), "te/#") as (_, inbox):
        for user in ("s1", "bayesd"):
            await publish_as(configured_broker.get_address(user), alarm)
        assert await until(lambda: inbox.payloads(alarm)) == [b"bayesd"]


@pytest.mark.parametrize(
    ("file_name", "daemon_user", "sensor_user"),
    [("mosquitto-thin-edge-access.conf", "bayesd", "s1"), ("mosquitto-thin-edge.conf", None, None)],
)
async def test_a_thin_edge_gateway_queues_readings_for_a_disconnected_daemon(
    configured_broker, file_name, daemon_user, sensor_user
):
    settings = THIN_EDGE_SETTINGS + (DEPLOY / file_name).read_text() + SETTINGS
    daemon, sensor = map(configured_broker.get_address, (daemon_user, sensor_user))
    topic, inbox, sessions = "sites/north/s1/ups", Inbox(), []

    async def publish_reading(payload):
        async with subscriber(sensor) as (connection, _):
            await connection.publish(Publication(topic, payload))

    await configured_broker.start(settings)
    async with connect(daemon, "gw1", inbox, on_session=sessions.append) as connection:
        await connection.subscribe([topic])
    await publish_reading(b"before the restart")
    await configured_broker.start(settings)
    await publish_reading(b"after the restart")
    async with connect(daemon, "gw1", inbox, on_session=sessions.append):
        await publish_reading(b"live")
        await until(lambda: b"live" in inbox.payloads(topic))
    assert inbox.payloads(topic) == [b"before the restart", b"after the restart", b"live"]


async def test_six_hours_of_readings_survive_a_restart_of_the_broker(idle_mosquitto):
    """From 200 sites that report once a minute, which is more messages than there are packet ids."""
    payloads, inbox, present = [b"%0200d" % number for number in range(200 * 6 * 60)], Inbox(), []
    await idle_mosquitto.start(SETTINGS)
    async with connect(idle_mosquitto.address, "gw1", inbox, on_session=present.append) as connection:
        await connection.subscribe(["t"])

    async with subscriber(idle_mosquitto.address) as (sender, _):
        send = sender.pipeline(lambda number: None)
        for start in range(0, len(payloads), 500):
            for payload in payloads[start : start + 500]:
                send(Publication("t", payload))
            await sender.publish(Publication("pause", b""))
    idle_mosquitto.stop()
    await idle_mosquitto.start(SETTINGS)

    async with connect(idle_mosquitto.address, "gw1", inbox, on_session=present.append):
        await until(lambda: len(inbox.messages) >= len(payloads))
    assert present == [False, True]
    assert inbox.payloads("t") == payloads
