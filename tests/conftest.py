"""Broker fixtures. They import late, so that the engine's tests load nothing of the daemon."""

import logging

import pytest


@pytest.fixture
def idle_mosquitto(tmp_path):
    """A Mosquitto with a port of its own, for the test to start."""
    from brokers import Mosquitto

    broker = Mosquitto(tmp_path)
    yield broker
    broker.kill()


@pytest.fixture
async def mosquitto(idle_mosquitto):
    """A running Mosquitto with its default limits."""
    await idle_mosquitto.start()
    return idle_mosquitto


@pytest.fixture
async def scripted():
    from brokers import ScriptedBroker

    async with ScriptedBroker() as broker:
        yield broker


@pytest.fixture
async def broker(idle_mosquitto, caplog):
    """With roomy limits."""
    from gateways import ROOMY

    caplog.set_level(logging.ERROR, "mqtt")  # aiomqtt warns of each publication that a test has in flight
    await idle_mosquitto.start(ROOMY)
    return idle_mosquitto


@pytest.fixture
def gateway(tmp_path, broker):
    from gateways import Gateway

    gateway = Gateway(tmp_path / "gateway", broker)
    yield gateway
    gateway.kill()


@pytest.fixture
async def client(broker):
    from gateways import client_of

    async with client_of(broker) as client:
        yield client
