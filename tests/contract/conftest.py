"""Each test gets its own broker, so that it starts with no sessions and no retained messages."""

import pytest

from contract.daemon_process import DaemonProcess
from contract.launchers import create_launcher
from contract.raw_client import open_client


@pytest.fixture
async def stock_broker(tmp_path):
    launcher = create_launcher(tmp_path)
    try:
        await launcher.start()
        yield launcher
    finally:
        launcher.kill()


@pytest.fixture
def daemon(tmp_path, stock_broker):
    """Configured, but not started."""
    daemon = DaemonProcess(tmp_path / "daemon", stock_broker)
    daemon.write_config()
    yield daemon
    daemon.kill()


@pytest.fixture
async def observer(stock_broker):
    """A client that receives all events, and publishes the readings."""
    async with open_client(stock_broker, "bayesd/events/#") as client:
        yield client
