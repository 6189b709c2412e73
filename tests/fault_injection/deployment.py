"""One Mosquitto, one daemon behind a proxy, and one client."""

from contextlib import AsyncExitStack, asynccontextmanager

from brokers import Mosquitto, address
from fault_injection.daemon_process import DaemonProcess
from fault_injection.disk import mount_disk
from fault_injection.site_client import SiteClient
from tcp_proxy import TcpProxy


class Deployment:
    def __init__(self, directory, broker_settings):
        directory.mkdir()
        self.broker, self.broker_database = Mosquitto(directory), directory / "mosquitto.db"
        self.proxy = TcpProxy(self.broker.port)
        self.client = SiteClient(directory.name, self.broker.port)
        self.daemon = self.disk = None
        self._broker_settings = broker_settings

    async def start_broker(self):
        await self.broker.start(self._broker_settings)


@asynccontextmanager
async def deploy(directory, broker_settings, is_disturbed):
    """Yield a `Deployment` whose daemon is starting. Only a disturbed one uses the proxy and a tmpfs."""
    deployment = Deployment(directory, broker_settings)
    async with AsyncExitStack() as stack:
        stack.callback(deployment.broker.kill)
        await deployment.start_broker()
        stack.enter_context(deployment.client)
        endpoint = await stack.enter_async_context(deployment.proxy) if is_disturbed else deployment.broker
        daemon = DaemonProcess(directory / "daemon", deployment.broker, str(address(endpoint.port)))
        deployment.daemon = daemon
        if is_disturbed:
            deployment.disk = stack.enter_context(mount_disk(daemon.state))
        stack.callback(daemon.kill)
        daemon.launch()
        yield deployment
