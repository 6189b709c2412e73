"""A real daemon whose file system is frozen, read-only, full or deleted, or whose log is not read."""

import asyncio
import json
import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from bayesd.service.keeper import RETRY_S
from brokers import subscriber
from disks import Disk
from gateways import assert_numbered_in_order, retains
from programs import BAYESD, fetch, until


@pytest.fixture
def mount_disk(gateway):
    disks = []

    def mount(file_system, size_mib=16):
        disks.append(Disk(gateway.state, file_system, size_mib))
        return disks[0]

    yield mount
    gateway.kill()
    for disk in disks:
        disk.unmount()


async def clear_alarm(client, asset):
    await client.send(asset, bad=False)
    await client.hears(asset, "fault", "cleared")


async def wait_for_store_retry(gateway):
    gateway.skip(RETRY_S)
    await gateway.logs("can be written again")
    await gateway.reaches("mqtt_catching_up", 0)


async def assert_survives_kill(gateway, client, *assets):
    """The alarms of `assets` must clear after a restart, without having been degraded or raised again."""
    await gateway.reaches("mqtt_catching_up", 0)
    gateway.kill()
    await gateway.start()
    for asset in assets:
        await clear_alarm(client, asset)
        assert [event for name, _, event in client.transitions() if name == asset] == ["raised", "cleared"]
    assert list(gateway.state.glob("damaged-*")) == []


async def test_frozen_file_system_stops_neither_http_nor_alarms(broker, gateway, client, mount_disk):
    disk = mount_disk("ext4", 32)
    await gateway.start()
    await client.mark("before")
    async with subscriber(broker.address, "bayesd/status/#") as (_, inbox):
        with disk.freeze_writes():
            await client.mark("during")
            # These make the process map memory, which waits for any page fault that is blocked.
            for _ in range(8):
                await client.send("healthy", bad=False, padding="x" * 900_000)
            await client.mark("last")
            assert await fetch(gateway.http_port, "/healthz") == (200, b"ok\n")
            assert await gateway.metric("store_ok") == 0
        await gateway.reaches("store_ok", 1)
        await client.mark("after")
        assert inbox.messages
        assert not [payload for _, payload, _ in inbox.messages if b"offline" in payload]
    await assert_survives_kill(gateway, client, "before", "during", "last")
    assert_numbered_in_order(client.events)


async def test_read_only_run_uses_the_store_and_is_not_overwritten(broker, gateway, client, mount_disk):
    disk = mount_disk("tmpfs")
    await gateway.start()
    await client.mark("cleared")
    await client.send("raised", bad=False)
    await client.mark("unchanged")
    gateway.kill()
    disk.remount("ro")
    await gateway.start()
    await clear_alarm(client, "cleared")
    await client.mark("raised")
    assert (await gateway.metric("store_ok"), len(client.events)) == (0, 4)
    await retains(broker, client.events)
    gateway.stop()

    disk.remount("rw")
    await gateway.start()
    await client.mark("last")
    later_events = [each for each in client.transitions()[4:] if each[2] != "degraded"]
    assert later_events == [("last", "fault", "raised")]
    await retains(broker, client.events)
    assert_numbered_in_order(client.events)


async def test_store_recovers_when_remounted_writable(gateway, client, mount_disk):
    disk = mount_disk("tmpfs")
    gateway.skew_clock()
    await gateway.start()
    await client.mark("before")
    gateway.kill()
    disk.remount("ro")
    await gateway.start()
    disk.remount("rw")
    await wait_for_store_retry(gateway)
    await clear_alarm(client, "before")
    assert (await gateway.metric("store_ok"), len(client.events)) == (1, 2)
    assert (len(list(gateway.state.glob("journal/*"))), list(gateway.state.glob("damaged-*"))) == (2, [])


async def test_file_system_error_leaks_no_descriptor_or_segment(gateway, client, mount_disk):
    disk = mount_disk("ext4")
    gateway.skew_clock()
    await gateway.start()
    await client.mark("before")
    descriptors = Path(f"/proc/{gateway.process.pid}/fd")
    disk.inject_ext4_error()
    await client.mark("during")
    await gateway.reaches("store_ok", 0)
    for index in range(3):
        gateway.skip(RETRY_S)
        await gateway.reaches("mqtt_catching_up", 0)
        await client.mark(f"retry{index}")
    gateway.process.send_signal(signal.SIGSTOP)
    targets = [path.readlink() for path in descriptors.iterdir()]
    assert len([each for each in targets if each.is_relative_to(gateway.state)]) <= 3
    assert len(list(gateway.state.glob("journal/*"))) == 1


async def test_store_survives_a_start_with_no_free_inodes(gateway, client, mount_disk):
    disk = mount_disk("tmpfs")
    gateway.skew_clock()
    await gateway.start()
    await client.mark("before")
    gateway.stop()
    disk.exhaust_inodes()
    await gateway.start()
    await client.mark("during")
    assert (await gateway.metric("store_ok"), await gateway.metric("store_set_aside_total")) == (0, 0)
    disk.remove_fillers()
    await wait_for_store_retry(gateway)
    await clear_alarm(client, "before")
    assert (len(client.events), list(gateway.state.glob("damaged-*"))) == (3, [])


async def test_journal_fits_a_16_mib_partition(gateway, client, mount_disk):
    mount_disk("ext4")
    await gateway.start()
    for index in range(12):
        await asyncio.gather(*(client.send("healthy", bad=False, padding="x" * 100_000) for _ in range(20)))
        await client.mark(f"s{index}")
    assert (await gateway.metric("store_ok"), gateway.errors()) == (1, [])


async def test_full_btrfs_does_not_kill_the_daemon(gateway, client, mount_disk):
    disk = mount_disk("btrfs", 32)
    gateway.skew_clock()
    await gateway.start()
    await client.mark("before")
    disk.exhaust_blocks()
    for _ in range(9):  # within the first segment
        await client.send("healthy", bad=False, padding="x" * 100_000)
    await client.send("during", bad=True)
    await until(lambda: len(client.events) == 2 or gateway.process.poll() is not None)
    assert gateway.process.poll() is None
    assert await gateway.metric("store_ok") == 0
    disk.remove_fillers()
    await gateway.skip_until("store_ok", 1)
    await clear_alarm(client, "during")


async def test_deleted_state_directory_is_recreated(gateway, client):
    gateway.skew_clock()
    await gateway.start()
    await client.mark("before")
    shutil.rmtree(gateway.state)
    await client.mark("during")
    await wait_for_store_retry(gateway)
    await assert_survives_kill(gateway, client, "before", "during")


async def test_locked_database_exits_with_status_1_and_is_kept(gateway, client):
    await gateway.start()
    await client.mark("s1")
    gateway.stop()
    with closing(sqlite3.connect(gateway.state / "state.sqlite")) as shell:
        shell.execute("SELECT * FROM alarms").fetchall()
        gateway.launch()
        await until(lambda: gateway.process.poll() is not None or "started" in gateway.said())
    assert gateway.process.poll() == 1
    assert "close any program that has it open" in gateway.said()
    assert list(gateway.state.glob("damaged-*")) == []


@pytest.mark.parametrize("is_blocking", [True, False])
async def test_unread_stderr_pipe_stops_no_alarm_and_loses_no_line(gateway, client, is_blocking):
    asset_count = 600  # their log lines exceed a pipe's 64 KiB
    read_end, write_end = os.pipe()
    os.set_blocking(write_end, is_blocking)
    gateway.process = subprocess.Popen([BAYESD, "run", gateway.config], stderr=write_end)
    os.close(write_end)
    with os.fdopen(read_end, "rb") as pipe:
        assert await asyncio.to_thread(any, (b"connected to the broker" in line for line in pipe))
        await gateway.reaches("mqtt_catching_up", 0)
        await asyncio.gather(*(client.send(f"s{index}", bad=True) for index in range(asset_count)))
        await client.mark("last")
        assert await fetch(gateway.http_port, "/healthz") == (200, b"ok\n")
        gateway.process.terminate()
        lines = await asyncio.to_thread(pipe.readlines)
    assert [json.loads(line)["event"] for line in lines].count("alarm raised") == asset_count + 1
