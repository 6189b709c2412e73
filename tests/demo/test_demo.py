import json
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import pytest

from bayesd import demo
from bayesd.demo.stories import short_storm, stormy_night
from bayesd.notation.addresses import DEFAULT_LISTEN
from commands import bayesd
from programs import BAYESD, PATIENCE_S, fetch


def test_it_tells_the_story_and_leaves_nothing_behind(tmp_path):
    result = subprocess.run(
        [BAYESD, "demo"], cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE_S
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert re.findall(r"MQTT (bayesd/\S+)\n +(\w+)", result.stdout) == [
        ("bayesd/events/hilltop/transformer_damage", "RAISED"),
        ("bayesd/events/hilltop/transformer_damage", "CLEARED"),
    ]
    assert re.search(r"for +LongOutage is true \(\+16.5 dB, \d+s old\)", result.stdout)
    assert all(caption in result.stdout for caption in short_storm().captions.values())
    assert "alarm raised" not in result.stdout, "the log belongs on standard error"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("story", [short_storm(), stormy_night()], ids=lambda story: story.scenario.stem)
def test_its_stories_pass_as_scenarios(story):
    status, out, err = bayesd("test", story.config, story.scenario)
    assert status == 0, out + err


def test_without_the_extra_it_says_how_to_get_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "amqtt", None)
    assert demo.run(stay=False) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "pip install '.[demo]'" in line


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_in_the_middle_of_the_story(signal_number):
    command = [BAYESD, "demo", "--stay"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(stormy_night().captions[5] in line for line in process.stdout)
            process.send_signal(signal_number)
            _, errors = process.communicate(timeout=PATIENCE_S)
        finally:
            process.kill()
    assert (process.returncode, errors) == (0, "")


@pytest.fixture(scope="module")
def staying():
    """A demo that found the usual port taken, and has told its story."""
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(socket.create_server(DEFAULT_LISTEN))
        process = stack.enter_context(
            subprocess.Popen([BAYESD, "demo", "--stay"], stdout=subprocess.PIPE, text=True)
        )
        stack.callback(process.kill)
        told = ""
        for line in process.stdout:
            told += line
            if line.startswith("  bayesd ack"):
                break
        assert process.poll() is None, told
        yield SimpleNamespace(told=told, port=int(re.search(r"The page: http://127.0.0.1:(\d+)/", told)[1]))
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE_S) == 0


async def get(staying, path):
    status, body = await fetch(staying.port, path)
    assert status == 200
    return json.loads(body)


def test_it_gives_the_page_before_the_alarms(staying):
    assert staying.port != DEFAULT_LISTEN[1]
    assert staying.told.index("The page") < staying.told.index(
        "MQTT bayesd/events/harbour/transformer_damage"
    )
    assert all(caption in staying.told for caption in stormy_night().captions.values())


async def test_it_leaves_an_alarm_standing_in_each_state(staying):
    fleet = await get(staying, "/api/fleet")
    alarms = {(row["asset"], each["alarm"]): each for row in fleet["rows"] for each in row["alarms"]}
    for asset, alarm, state in [
        ("hilltop", "transformer_damage", "attention"),
        ("quarry", "transformer_damage", "degraded"),
        ("quarry", "generator_not_running", "suppressed"),
        ("mast", "silent", "attention"),
        ("ridge", "breaker_tripped", "acknowledged"),
        ("dunes", "weak_battery", "latched"),
        ("marina", "sensor_fault", "shelved_until"),
    ]:
        assert alarms[asset, alarm]["active"]
        assert alarms[asset, alarm][state]
    assert (fleet["assets"], fleet["active"]) == (18, 8)


async def test_it_leaves_reasons_to_look_at(staying):
    harbour, marina, weir = [
        await get(staying, f"/api/asset?asset={asset}") for asset in ("harbour", "marina", "weir")
    ]
    advice = harbour["reasons"]["transformer_damage"]["advice"]
    assert advice["explanation"]["states"] == {"TransformerDamage": "true"}
    assert (advice["decision"]["action"], advice["omitted"]) == ("send_crew", [])
    assert harbour["findings"]["TimeOnGenerator"] == "long"
    assert len({levels["transformer_damage"] for _, levels in harbour["trail"]}) >= 5
    assert all(sensor["reading"] is not None for sensor in harbour["sensors"])
    [dissent] = marina["reasons"]["sensor_fault"]["advice"]["disagrees"]
    assert dissent["sensor"] == "phases_lost"
    assert [entered["node"] for entered in weir["entered"]] == ["UtilityOutage"]


async def test_the_commands_that_it_suggests_work(staying):
    suggested = {verb: rest.split() for verb, rest in re.findall(r"^  bayesd (\w+) (.*)", staying.told, re.M)}
    assert suggested["watch"] == [f"127.0.0.1:{staying.port}"]
    for verb in ("explain", "ack"):
        assert bayesd(verb, *suggested[verb])[0] == 0
    harbour = await get(staying, "/api/asset?asset=harbour")
    assert harbour["row"]["alarms"][0]["acknowledged"]
