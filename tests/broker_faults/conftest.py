"""Real daemons on a Mosquitto with its default limits."""

import pytest

from contract.daemon_process import DaemonProcess
from contract.raw_client import open_client
from gateways import size
from tcp_proxy import TcpProxy

SHORT_TIMEOUTS = {
    "backlog.FULL_PIPE_TIMEOUT_S": 0.2,
    "backlog.MARKER_INTERVAL_S": 0.25,
    "backlog.MARKER_TIMEOUT_S": 1,
    "backlog.QUIET_INTERVAL_S": 0.05,
    "backlog.WINDOW_CHECK_INTERVAL_S": 1,
    "link.FIRST_RETRY_S": 0.05,
    "link.LONGEST_RETRY_S": 0.2,
    "retained.INCOMPLETE_STORE_SCAN_TIMEOUT_S": 0.05,
    "retained.LOOKUP_INTERVAL_S": 0.1,
    "retained.QUIET_INTERVAL_S": 0.02,
    "retained.SCAN_TIMEOUT_S": 0.05,
    "retained.VERIFY_INTERVAL_S": 0.5,
}


@pytest.fixture
def create_daemon(tmp_path):
    """Takes a broker or a proxy. The daemon is configured, but not started."""
    daemons = []

    def create_daemon(broker, **config):
        daemons.append(daemon := DaemonProcess(tmp_path / f"daemon{len(daemons)}", broker))
        daemon.constants = size(SHORT_TIMEOUTS, {})
        daemon.write_config(**config)
        return daemon

    yield create_daemon
    for daemon in daemons:
        daemon.kill()


@pytest.fixture
async def proxy(idle_mosquitto):
    async with TcpProxy(idle_mosquitto.port) as proxy:
        yield proxy


@pytest.fixture
async def observer(mosquitto):
    async with open_client(mosquitto, "bayesd/events/#") as client:
        yield client
