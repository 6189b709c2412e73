"""The store is damaged, its disk is full, or someone else has it."""

import asyncio
import errno
import os
import subprocess
from collections import defaultdict

import pytest

from bayesd.service.keeper import RETRY_S
from gateways import FULL, assert_numbered_in_order, retains
from programs import BAYESD, PATIENCE_S, until


def halve(path):
    """Of what is written: a journal's segment is mostly reserved space."""
    os.truncate(path, len(path.read_bytes().rstrip(b"\0")) // 2)
    return path.read_bytes()


@pytest.mark.parametrize("part", ["state.sqlite", "state.sqlite-wal", "journal/*.log"])
async def test_a_truncated_store_is_set_aside_and_strands_no_alarm(broker, gateway, client, part):
    await gateway.start()
    for asset in ("s1", "s2", "s3", "s4"):
        await client.mark(asset)
    await retains(broker, before := client.events)
    gateway.stop() if part == "state.sqlite" else gateway.kill()  # a stop folds the WAL into the database
    [path] = gateway.state.glob(part)
    if part.endswith("wal"):
        os.truncate(path, 8000)  # within its first transaction
    remains = halve(path)

    await gateway.start()
    assert await gateway.metric("store_set_aside_total") == 1
    assert "set aside" in gateway.errors()[0]
    assert remains in [kept.read_bytes() for kept in gateway.state.glob(f"damaged-*-{part}")]
    for event in before:
        await client.hears(event["asset"], "fault", "degraded")
        await client.send(event["asset"], bad=False)
        await client.hears(event["asset"], "fault", "cleared")
    assert len(client.events) == 3 * len(before)
    await retains(broker, client.events)


async def test_what_a_truncated_wal_has_lost_comes_back_from_the_journal(broker, gateway, client):
    await gateway.start()
    started = (wal := gateway.state / "state.sqlite-wal").stat().st_size
    for number in range(20):
        await client.mark(f"s{number}")
    await until(lambda: wal.stat().st_size > started + 20_000)
    gateway.kill()
    os.truncate(wal, started + 10_000)

    await gateway.start()
    await client.send("s19", bad=False)
    await client.hears("s19", "fault", "cleared")
    assert [event["event"] for event in client.events] == ["raised"] * 20 + ["cleared"]
    assert_numbered_in_order(client.events)
    await retains(broker, client.events)


@pytest.fixture
def small_disk(gateway):
    gateway.state.mkdir()
    mount = subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", gateway.state], capture_output=True
    )
    if mount.returncode:
        pytest.skip("this user may not mount a tmpfs")
    yield gateway.state
    gateway.kill()
    subprocess.run(["umount", gateway.state], check=True)


def fill(ballast):
    with ballast.open("ab", buffering=0) as file, pytest.raises(OSError, match=f"Errno {errno.ENOSPC}"):
        file.writelines([bytes(4096)] * 4096)


@pytest.mark.parametrize("ending", ["kill", "stop"] if FULL else ["kill"])
async def test_a_full_disk_stops_neither_diagnosis_nor_publishing(
    broker, gateway, client, small_disk, ending
):
    gateway.skew_clock()
    await gateway.start()
    await client.mark("lasting")
    await client.mark("before")
    fill(ballast := small_disk / "ballast")
    await client.mark("during")
    await client.send("before", bad=False)
    await asyncio.gather(*(client.send("well", bad=False, padding="x" * 50_000) for _ in range(50)))
    await client.mark("beyond the reserve")
    assert await gateway.metric("store_ok") == 0
    await retains(broker, client.events)

    getattr(gateway, ending)()
    fill(ballast)
    await gateway.start()
    await client.mark("restarted")
    assert await gateway.metric("store_ok") == 0
    ballast.unlink()
    gateway.skip(RETRY_S)
    await gateway.reaches("store_ok", 1)
    await gateway.logs("can be written again")
    await gateway.reaches("mqtt_catching_up", 0)
    gateway.kill()

    await gateway.start()
    for asset in ("lasting", "during", "beyond the reserve", "restarted"):
        await client.send(asset, bad=False)
        await client.hears(asset, "fault", "cleared")
    stories = defaultdict(list)
    for asset, _, event in client.transitions():
        stories[asset].append(event)
    assert stories == {
        **{asset: ["raised", "cleared"] for asset in ("before", "restarted")},
        **{asset: ["raised", "degraded", "cleared"] for asset in ("lasting", "during", "beyond the reserve")},
    }
    numbers = [event["seq"] for event in client.events]
    assert numbers == sorted(set(numbers))
    await retains(broker, client.events)
    assert list(small_disk.glob("damaged-*")) == []


async def test_a_second_daemon_on_the_folder_is_refused(gateway, client):
    await gateway.start()
    second = subprocess.run([BAYESD, "run", gateway.config], capture_output=True, timeout=PATIENCE_S)
    assert second.returncode == 1
    assert b"another bayesd is using the state folder" in second.stderr
    await client.mark("s1")
    assert await gateway.metric("mqtt_connections_total") == 1
