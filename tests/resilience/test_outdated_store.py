"""A real daemon starts from a store that is older than its configuration, or than what it has published."""

import asyncio
import json
import shutil
import signal

import pytest

from bayesd.notation.addresses import control_socket
from gateways import CONFIG, assert_numbered_in_order, retains, size
from programs import LOOPBACK


async def run_command(gateway, verb, asset, **fields):
    """The same verb and asset give the same command id, as a retry has."""
    reader, writer = await asyncio.open_unix_connection(control_socket((LOOPBACK, gateway.http_port)))
    writer.write(
        json.dumps({"id": f"{verb}-{asset}", "command": verb, "asset": asset, **fields}).encode() + b"\n"
    )
    reply = json.loads(await reader.read())
    writer.close()
    assert reply["ok"], reply


def list_event_types(client, asset):
    return [event for name, _, event in client.transitions() if name == asset]


async def test_crash_and_edit_keeps_readings_and_commands(gateway, client):
    await gateway.start()
    await client.mark("withdrawn")
    await run_command(gateway, "enter", "withdrawn", node="Bad", state=False, **{"for": "1h"})
    gateway.configure(CONFIG.replace('"0s"', '"0s", summary = "Reloaded"'))
    gateway.process.send_signal(signal.SIGHUP)
    await gateway.logs("reloaded the configuration")
    await run_command(gateway, "withdraw", "withdrawn", node="Bad")
    await client.mark("retried")
    await run_command(gateway, "ack", "retried", alarm="fault")
    await client.send("retried", bad=False)
    await client.send("retried", bad=True)
    await client.mark("before")
    gateway.kill()

    gateway.configure(CONFIG.replace('"0s"', '"0s", summary = "Edited"'))
    await gateway.start()
    await run_command(gateway, "ack", "retried", alarm="fault")
    await client.mark("after")
    assert list_event_types(client, "withdrawn") == ["raised", "cleared", "raised"]
    assert list_event_types(client, "retried") == ["raised", "acknowledged", "cleared", "raised"]
    assert list_event_types(client, "before") == ["raised"]
    assert_numbered_in_order(client.events)


@pytest.mark.parametrize("downtime_s", size([7200], [0, 7200]))
async def test_restored_copy_repeats_no_transition_and_no_id(broker, gateway, client, tmp_path, downtime_s):
    """After 7200 s the copy's readings have expired, which must not overwrite the newer retained states."""
    gateway.skew_clock()
    await gateway.start()
    await client.send("raised", bad=False)
    for asset in ("cleared", "acknowledged"):
        await client.mark(asset)
    async with gateway.paused():
        shutil.copytree(gateway.state, backup := tmp_path / "backup")
    await client.send("cleared", bad=False)
    await run_command(gateway, "ack", "acknowledged", alarm="fault")
    for asset in ("raised", "new"):
        await client.mark(asset)
    await retains(broker, client.events)
    gateway.stop()

    shutil.rmtree(gateway.state)
    backup.rename(gateway.state)
    gateway.skip(downtime_s)
    await gateway.start()
    for asset in ("raised", "new", "acknowledged"):
        await client.send(asset, bad=True)
    await client.mark("last")
    later_events = client.events[6:-1]
    assert {event["event"] for event in later_events} <= {"degraded", "restored"}
    assert all(event["acknowledged"] == (event["asset"] == "acknowledged") for event in later_events)
    assert list_event_types(client, "cleared") == ["raised", "cleared"]
    assert_numbered_in_order(client.events)
    await retains(broker, client.events)
