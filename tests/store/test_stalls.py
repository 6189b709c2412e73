"""A disk that hangs or fails, simulated in this process so that it needs no root."""

import asyncio
import os
import threading
from contextlib import asynccontextmanager, contextmanager

import pytest

from bayesd.service import disk_monitor, keeper
from bayesd.store import journal, store
from bayesd.store.database import Database
from brokerless import Gateway
from gateways import CONFIG, MODEL
from programs import PATIENCE_S, until


@pytest.fixture
def gateway(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_monitor, "POLL_INTERVAL_S", 0.02)
    monkeypatch.setattr(keeper, "RETRY_S", 0)
    monkeypatch.setattr(keeper, "CHECK_FILES_S", 0)
    gateway = Gateway(tmp_path, monkeypatch, CONFIG, MODEL)
    yield gateway
    gateway.stop()


@contextmanager
def block_calls(owner, name):
    """Make the method wait until the block ends. Yield an event that is set once it is called."""
    is_called, is_thawed, method = threading.Event(), threading.Event(), getattr(owner, name)

    def wait_and_call(*arguments):
        is_called.set()
        assert is_thawed.wait(PATIENCE_S)
        return method(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, wait_and_call)
        try:
            yield is_called
        finally:
            is_thawed.set()


@asynccontextmanager
async def run_keeper(gateway):
    async with asyncio.TaskGroup() as group:
        loops = gateway.service.keeper.keep(), gateway.service.keeper.disk.detect_stalls()
        tasks = list(map(group.create_task, loops))
        yield gateway.service.keeper
        for task in tasks:
            task.cancel()


def get_reading(gateway, asset):
    trace = gateway.service.core.inspect(asset, gateway.now)
    return trace and trace.readings["bad"]


@pytest.mark.parametrize("overflows", [False, True])
async def test_stall_holds_back_no_event_or_reply_and_all_is_stored_afterwards(
    gateway, monkeypatch, overflows
):
    if overflows:
        monkeypatch.setattr(store, "MAX_UNWRITTEN_BYTES", 20_000)
    assets = [f"s{index}" for index in range(40)]
    async with run_keeper(gateway) as running:
        with block_calls(journal.Journal, "write"):
            gateway.send_reading(assets[0], bad=True)
            await running.flush_journal()
            assert (len(gateway.events), running.is_healthy) == (1, False)
            for asset in assets[1:]:
                gateway.send_reading(asset, bad=True)
                assert running.flush_journal() is None
            gateway.run_command("ack", "s0", alarm="fault")
            await running.synced()
            assert running.store.ok is not overflows
            published = gateway.events
        await until(lambda: running.is_healthy)
        await running.synced()
        await until(lambda: not running.store.folder.read_mark().gap)
    assert [event.seq for event in published] == list(range(1, len(assets) + 2))
    assert (gateway.kill().start().events, gateway.errors()) == (published, [])
    assert all(get_reading(gateway, asset) for asset in assets)


async def test_input_that_is_dropped_during_the_recovery_commit_leaves_a_gap(gateway, monkeypatch):
    gateway.send_reading("s1", bad=False)
    (gateway.state / "state.sqlite").unlink()
    with block_calls(Database, "commit") as is_committing:
        writing = asyncio.create_task(gateway.write())
        await until(is_committing.is_set)
        with monkeypatch.context() as patch:
            patch.setattr(store, "MAX_UNWRITTEN_BYTES", -1)
            gateway.send_reading("s1", bad=True)
    await writing
    assert get_reading(gateway.kill().start(), "s1") is None


@pytest.mark.parametrize("pattern", ["state.sqlite", "state.sqlite-wal", "journal/*.log"])
async def test_deleted_file_is_recreated(gateway, pattern):
    await gateway.send_reading("s1", bad=True).write()
    max(gateway.state.glob(pattern)).unlink()
    await gateway.send_reading("s2", bad=True).write()
    assert list(gateway.state.glob(pattern))
    published = gateway.events
    assert (gateway.kill().start().events, gateway.errors()) == (published, [])
    assert (len(published), get_reading(gateway, "s2")) == (2, True)


async def test_fault_in_the_mapped_segment_fails_the_store_instead_of_the_process(gateway):
    """A truncated file faults as a full copy-on-write file system does: a direct store raises SIGBUS."""
    os.truncate(max(gateway.state.glob("journal/*.log")), 0)
    gateway.send_reading("s1", bad=True).service.keeper.flush_journal()
    await until(lambda: not gateway.service.keeper.store.ok)
    await gateway.write()
    assert gateway.service.keeper.store.ok
    assert (gateway.kill().start().transitions(), get_reading(gateway, "s1")) == (
        [(1, "fault", "raised")],
        True,
    )


async def test_failing_retries_leak_no_segment_or_descriptor(gateway, monkeypatch):
    def fail_commit(*_):
        raise OSError("read-only file system")

    def count_resources():
        with os.scandir("/proc/self/fd") as descriptors:
            targets = [os.path.realpath(each) for each in descriptors]
        return sum(str(gateway.state) in each for each in targets), len(list(gateway.state.glob("journal/*")))

    counts = []
    with monkeypatch.context() as patch:
        patch.setattr(Database, "commit", fail_commit)
        for index in range(6):
            await gateway.send_reading(f"s{index}", bad=True).write()
            counts.append(count_resources())
    assert len(set(counts[1:])) == 1
    assert (await gateway.write()).service.keeper.store.ok
    assert len(gateway.kill().start().events) == 6
