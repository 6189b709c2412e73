"""One corrupt bit in any file: the daemon starts, stores again, and publishes nothing that is corrupt."""

import random
import shutil

import pytest

from bayesd.service import keeper
from brokerless import Gateway
from gateways import CONFIG, MODEL, size

FLIP_COUNT = size(8, 400)
ASSETS = ("s1", "s2", "s3")


async def create_store(directory, monkeypatch, ending):
    monkeypatch.setattr(keeper, "RETRY_S", 0)
    gateway = Gateway(directory, monkeypatch, CONFIG, MODEL).send_reading("s1", bad=True).stop().start()
    for asset in ASSETS[1:]:
        await gateway.send_reading(asset, bad=False).send_reading(asset, bad=True).write()
    return getattr(gateway, ending)()


async def check_flips(gateway, pattern, bit_indexes):
    """Start from a copy of the store for each bit. Return how many of the starts kept every event."""
    original, events, intact_count = gateway.state, gateway.events, 0
    for bit_index in bit_indexes:
        gateway.lives += 1
        path = max(shutil.copytree(original, gateway.state).glob(pattern))
        content = bytearray(path.read_bytes())
        content[bit_index // 8] ^= 1 << bit_index % 8
        path.write_bytes(content)

        await gateway.start().write()
        context = f"bit {bit_index} of {path.name}: {gateway.lines}"
        assert gateway.service.keeper.store.ok, context
        for event in [*gateway.events, *gateway.service.outbox.latest_events()]:
            assert event in events or (event.event, event.asset in ASSETS) == ("degraded", True), context
        is_intact = gateway.events[: len(events)] == events
        assert is_intact or gateway.errors(), context
        has_readings = all(
            (trace := gateway.service.core.inspect(asset, gateway.now)) and trace.readings["bad"]
            for asset in ASSETS
        )
        assert has_readings or gateway.errors(), context
        assert has_readings or pattern != "mark", context
        intact_count += is_intact

        await gateway.send_reading("new", bad=True).write()
        recovered_events = gateway.events
        gateway.stop().start().stop()
        assert (gateway.events, gateway.errors()) == (recovered_events, []), context
        shutil.rmtree(gateway.state)
    return intact_count


@pytest.mark.parametrize(
    ("ending", "pattern", "min_intact_fraction"),
    [
        ("stop", "state.sqlite", 0.2),
        ("kill", "state.sqlite-wal", 1),
        ("kill", "journal/*.log", 1),
        ("kill", "mark", 1),
    ],
)
async def test_random_bit_flips(tmp_path, monkeypatch, ending, pattern, min_intact_fraction):
    gateway = await create_store(tmp_path, monkeypatch, ending)
    content = max(gateway.state.glob(pattern)).read_bytes()
    # Most zero bytes are unused space.
    offsets = [offset for offset, byte in enumerate(content) if byte or offset < 100]
    rng = random.Random(1)
    bit_indexes = [8 * rng.choice(offsets) + rng.randrange(8) for _ in range(FLIP_COUNT)]
    assert await check_flips(gateway, pattern, bit_indexes) >= min_intact_fraction * FLIP_COUNT


@pytest.mark.parametrize(
    ("ending", "pattern", "bit_index"),
    [
        pytest.param("kill", "journal/*.log", 31, id="deflate_flag"),
        pytest.param("stop", "state.sqlite", 63 * 8 + 1, id="user_version"),
        pytest.param("stop", "state.sqlite", 18 * 8 + 2, id="sqlite_write_version"),
    ],
)
async def test_flip_in_a_header_loses_no_event(tmp_path, monkeypatch, ending, pattern, bit_index):
    gateway = await create_store(tmp_path, monkeypatch, ending)
    assert await check_flips(gateway, pattern, [bit_index]) == 1


async def test_flip_in_an_asset_name_is_not_published(tmp_path, monkeypatch):
    gateway = await create_store(tmp_path, monkeypatch, "stop")
    content = (gateway.state / "state.sqlite").read_bytes()
    offset = content.index(b'"asset":"s3"') + len(b'"asset":"s')
    # These make "s2" and "s#".
    assert await check_flips(gateway, "state.sqlite", [8 * offset, 8 * offset + 4]) == 0


async def test_wal_that_lost_a_whole_run_does_not_revive_an_old_reading(tmp_path, monkeypatch):
    gateway = Gateway(tmp_path, monkeypatch, CONFIG, MODEL).send_reading("s1", used=1).stop().start()
    wal = gateway.send_reading("s1", used=2).kill().state / "state.sqlite-wal"
    wal.write_bytes(b"\0" + wal.read_bytes()[1:])
    assert gateway.start().stop().service.core.inspect("s1", gateway.now).readings["used"] is None
    assert gateway.errors() == ["the journal is damaged, and has been set aside"]
