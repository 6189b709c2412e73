"""Work that is paused at every chance gives what it would have in one go, and leaves the loop its turns."""

import asyncio
import gc

import pytest

import every_part
from bayesd.config import load_site
from bayesd.core import Core, finish
from bayesd.service import turns
from brokerless import Gateway
from sites import MODEL, write_site

FAN_OUT = """
sensors.all = { topic = "all", max_age = "1h" }
sensors.own = { topic = "own/{asset}", max_age = "1h" }
evidence = { A.sensor = "all", B.sensor = "own" }
alarms.fault = { when.Fault = true, raise_at = 0.7 }
"""
ASSETS = [f"{number:02}" for number in range(40)]


@pytest.fixture(autouse=True)
def shortest_slices(monkeypatch):
    monkeypatch.setattr(turns, "SLICE_S", -1)


@pytest.fixture
def half_alarmed(tmp_path, monkeypatch):
    gateway = Gateway(tmp_path, monkeypatch, FAN_OUT, MODEL)
    gateway.service.driver.receive([(f"own/{name}".encode(), b"1", False) for name in ASSETS], [0] * 40)
    gateway.send((b"all", b"1", False))
    while gateway.service.core.seq < 20:
        gateway.service.turns._do_slice(-1)
    yield gateway
    gateway.service.keeper.store.close()


@pytest.mark.parametrize("seed", range(2))
async def test_paused_work_tells_the_same_story(tmp_path, monkeypatch, seed):
    gateway = Gateway(tmp_path, monkeypatch, every_part.CONFIG)
    service, steady = gateway.service, Core(gateway.service.core.site, "e", wary=True)
    steady.disconnected(gateway.now, still=True)
    steady.connected(gateway.now)
    serving = asyncio.create_task(service.turns.serve())
    for index, (gateway.now, message) in enumerate(every_part.traffic(seed, 300)):
        service.driver.receive([message], [0])
        steady.receive([message], gateway.now)
        if index % 5 == 0:
            service.driver.answered()
            steady.answered(gateway.now)
        for _ in range(index % 9):
            await asyncio.sleep(0)
        if index % 50 == 49:
            await service.driver.reconfigure(service.core.site)
            await gateway.write()
    serving.cancel()
    expected = [(event.time, event.asset, event.alarm, event.event) for event in steady.take_events()]
    assert len(expected) > 20
    assert [(e.time, e.asset, e.alarm, e.event) for e in gateway.events] == expected
    gateway.stop()


async def test_the_first_events_of_a_fan_out_leave_before_the_last_is_decided(half_alarmed):
    assert [event.asset for event in (await half_alarmed.write()).events] == ASSETS[:20]


@pytest.mark.parametrize("saved", [False, True])
async def test_a_kill_half_way_through_a_fan_out_loses_and_repeats_nothing(half_alarmed, saved):
    before = (await half_alarmed.write()).events if saved else []
    events = half_alarmed.kill().start().events
    assert [(event.seq, event.asset) for event in events] == list(enumerate(ASSETS, 1))
    assert events[: len(before)] == before


async def test_a_stop_half_way_through_a_snapshot_loses_no_event(half_alarmed):
    half_alarmed.service.turns.finish()
    half_alarmed.service.keeper.start_anew()
    writing = asyncio.create_task(half_alarmed.write())
    await asyncio.sleep(0)
    assert not half_alarmed.service.turns.idle.is_set()
    writing.cancel()
    assert [event.asset for event in half_alarmed.stop().start().events] == ASSETS


def test_a_dismantled_core_leaves_nothing_for_the_collector(tmp_path):
    core = Core(load_site(write_site(tmp_path, every_part.CONFIG, every_part.MODEL)), "e")
    for moment, message in every_part.traffic(0, 300):
        core.receive([message], moment)
    gc.collect()
    finish(core.dismantle())
    del core
    assert gc.collect() == 0
