"""Operators' commands, against a real daemon and broker."""

import asyncio
import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from bayesd.mqtt import Publication
from brokers import subscriber
from commands import bayesd
from gateways import CONFIG
from programs import BAYESD, PATIENCE_S, free_port, until

COMMANDS, REPLIES = "bayesd/commands/gw", "bayesd/replies/gw"
ACK = {"id": "1", "command": "ack", "asset": "s1", "alarm": "fault"}


async def test_what_an_operator_did_survives_a_kill_and_a_changed_configuration(gateway, client):
    await gateway.start()
    await client.mark("s1")
    for verb, *rest in (
        ("ack", "fault", "--note", "crew 4 is out"),
        ("shelve", "worn", "--for", "1h"),
        ("enter", "Worn", "true", "--for", "2h", "--by", "dispatch"),
    ):
        assert bayesd(verb, gateway.config, "s1", *rest).status == 0
    gateway.kill()
    await gateway.start()
    gateway.stop()
    gateway.configure(CONFIG.replace("0.7", "0.8"))
    await gateway.start()
    await client.mark("s2")
    assert [(e["alarm"], e["event"], e["attention"]) for e in client.events if e["asset"] == "s1"] == [
        ("fault", "raised", True),
        ("fault", "acknowledged", False),
        ("worn", "shelved", False),
        ("worn", "raised", False),
    ]
    _, _, _, *rows = bayesd("watch", f"http://127.0.0.1:{gateway.http_port}/").out.splitlines()
    assert [row.split()[:2] for row in rows] == [["s2", "fault"], ["s1", "worn"], ["s1", "fault"]]
    assert ("shelved" in rows[1], "acknowledged" in rows[2]) == (True, True)
    assert "entered by dispatch" in bayesd("explain", gateway.config, "s1").out
    assert await gateway.metric('alarm_attention{alarm="fault",asset="s2",severity="warning"}') == 1
    assert await gateway.metric('alarms_attention{alarm="fault",severity="warning"}') == 1
    assert await gateway.metric('alarms_shelved{alarm="worn",severity="warning"}') == 1
    assert bayesd("ack", gateway.config, "s1", "fault") == (1, "", "fault is acknowledged already\n")


async def test_over_mqtt_a_retained_a_repeated_or_a_faulty_command_does_nothing(gateway, client, broker):
    gateway.configure(f"mqtt.commands = true\n{CONFIG}")
    await client.publish(Publication(COMMANDS, json.dumps(ACK).encode(), retain=True))
    await gateway.start()
    await client.mark("s1")
    async with subscriber(broker.address, REPLIES) as (_, inbox):

        async def answer(payload, retain=False):
            inbox.messages.clear()
            await client.publish(Publication(COMMANDS, json.dumps(payload).encode(), retain))
            return json.loads((await until(lambda: inbox.payloads(REPLIES)))[0])

        assert "retained" in (await answer(ACK | {"id": "2"}, retain=True))["message"]
        assert "unknown field `alram`" in (await answer(ACK | {"alram": ""}))["message"]
        assert "at most 8192 bytes" in (await answer(ACK | {"note": "x" * 9000}))["message"]
        assert await answer(ACK | {"id": "3"}) == {
            "id": "3",
            "ok": True,
            "message": "s1: fault is acknowledged",
        }
        await client.send("s1", bad=False)
        await client.send("s1", bad=True)
        assert "came before" in (await answer(ACK | {"id": "3"}))["message"]
    await client.mark("s2")
    assert [event for _, _, event in client.transitions()] == [
        "raised",
        "acknowledged",
        "cleared",
        *["raised"] * 2,
    ]


async def test_by_default_mqtt_carries_no_commands(gateway, client):
    gateway.configure(f"mqtt.commands = true\n{CONFIG}")
    await gateway.start()
    gateway.stop()  # the broker's session still has the subscription
    gateway.configure(CONFIG)
    await gateway.start()
    await client.mark("s1")
    await client.publish(Publication(COMMANDS, json.dumps(ACK).encode()))
    await client.mark("s2")
    assert bayesd("ack", gateway.config, "s1", "fault").status == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
async def test_another_user_cannot_give_commands(gateway, client):
    await gateway.start()
    await client.mark("s1")
    script = (
        "import os; from bayesd.cli.remote import send; os.setuid(65534); "
        f"print(send(('127.0.0.1', {gateway.http_port}), {ACK})['message'])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).startswith("only root")


async def test_metrics_show_chattering_and_a_flood(gateway, client):
    await gateway.start()
    for bad in [True, False] * 3:
        await client.send("s1", bad=bad)
    for number in range(7):
        await client.mark(f"t{number}")
    assert [await gateway.metric(name) for name in ('alarms_chattering{alarm="fault"}', "alarm_flood")] == [
        1,
        0,
    ]
    await client.mark("last")
    assert [await gateway.metric(name) for name in ("alarms_raised_recently", "alarm_flood")] == [11, 1]


async def test_the_live_table_shows_text_as_text_and_says_when_the_daemon_is_gone(gateway, client):
    gateway.configure(CONFIG.replace('raise_after = "0s"', 'summary = "bad\\u001b]0;title\\u0007"'))
    await gateway.start()
    await client.mark("s1")
    screen, terminal = pty.openpty()
    shown = bytearray()
    asyncio.get_running_loop().add_reader(screen, lambda: shown.extend(os.read(screen, 65536)))
    with subprocess.Popen([BAYESD, "watch", gateway.config], stdout=terminal) as watch:
        try:
            await until(lambda: rb"bad\x1b]0;title\x07" in shown)
            gateway.kill()
            await until(lambda: b"no bayesd answers" in shown)
        finally:
            watch.send_signal(signal.SIGINT)
        assert watch.wait(PATIENCE_S) == 0
    await until(lambda: shown.endswith(b"\x1b[?1049l"))
    asyncio.get_running_loop().remove_reader(screen)
    os.close(screen)
    os.close(terminal)
    assert b"\x1b]" not in shown


@pytest.mark.parametrize("arguments", [["watch"], ["ack", "s1", "fault"]])
def test_with_no_daemon_they_say_so_without_loading_the_engine(arguments):
    script = "import sys; from bayesd.cli import main; print(main(sys.argv[1:]), 'numba' in sys.modules)"
    command = [sys.executable, "-c", script, arguments[0], f"127.0.0.1:{free_port()}", *arguments[1:]]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.stdout, result.stderr[:30]) == ("1 False\n", "no bayesd answers at 127.0.0.1")
