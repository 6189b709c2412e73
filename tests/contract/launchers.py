"""Starts the broker that BAYESD_TEST_BROKER names, on loopback, with stock settings except ports and paths.

The names are those of `.ci/install-broker`, and BAYESD_TEST_BROKER_DIRECTORY is its DIRECTORY.
Without a name, the tests use the same Mosquitto as all other tests.
"""

import os
import subprocess
from functools import cached_property
from pathlib import Path

from brokers import BrokerProcess, Mosquitto
from contract.traits import DISCONNECTED, REFUSED, Traits
from programs import LOOPBACK, free_port, until

DEFAULT_INSTALL_DIRECTORY = Path(__file__).parents[2] / ".venv" / "brokers"


class MosquittoLauncher(Mosquitto):
    @cached_property
    def traits(self):
        sends_duplicates = self.read_version() >= (2, 1)
        return Traits(
            queue_limit=1000,
            persists_sessions=False,
            persists_retained=False,
            duplicates_on_overlap=sends_duplicates,
            duplicates_on_mixed_qos_overlap=sends_duplicates,
        )


class Launcher(BrokerProcess):
    """A restart keeps the port and `data_directory`."""

    traits: Traits
    ready_text: str

    def __init__(self, data_directory, executable):
        super().__init__()
        self.data_directory, self.executable = data_directory, executable

    def prepare_command(self):
        """Write the configuration, and return the command line and additional environment variables."""
        raise NotImplementedError

    async def start(self):
        command, environment = self.prepare_command()
        log_path = self.data_directory / "broker.log"
        with log_path.open("w") as log:
            self._process = subprocess.Popen(
                command,
                cwd=self.data_directory,
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        await until(lambda: self.ready_text in log_path.read_text() or self._process.poll() is not None)
        assert self._process.poll() is None, log_path.read_text()


class NatsLauncher(Launcher):
    traits = Traits(
        orders_across_topics=False,
        duplicates_on_overlap=True,
        duplicates_on_mixed_qos_overlap=True,
        altered_topics={"a b": DISCONNECTED},
        altered_filters={"a b": REFUSED, "*": ["x"], ">": ["a/b", "x"]},
        rejected_client_ids=("a.b", "a b", "a*b", "a>b"),
    )
    ready_text = "Server is ready"

    def prepare_command(self):
        """MQTT requires JetStream. Port -1 selects a free port for the NATS protocol."""
        config_path = self.data_directory / "nats.conf"
        config_path.write_text(
            f'server_name: contract\nhost: "{LOOPBACK}"\nport: -1\n'
            f'jetstream {{ store_dir: "{self.data_directory}" }}\n'
            f'mqtt {{ listen: "{LOOPBACK}:{self.port}" }}\n'
        )
        return [self.executable, "--config", config_path], {}


class AedesLauncher(Launcher):
    traits = Traits(orders_across_topics=False, persists_sessions=False, persists_retained=False)
    ready_text = "aedes is listening"

    def prepare_command(self):
        return [self.executable, str(self.port)], {}


class RabbitMqLauncher(Launcher):
    traits = Traits(
        sends_retained_to_wildcards=False,
        duplicates_on_mixed_qos_overlap=True,
        altered_topics={"a.b": "a/b", "a*b": "a+b", "*": "+"},
        altered_filters={"a.b": ["a/b"], "*": ["x"]},
    )
    ready_text = "Server startup complete"

    def __init__(self, data_directory, executable):
        super().__init__(data_directory, executable)
        self._erlang_bin = executable.parents[4] / "erlang" / "bin"
        # Otherwise RabbitMQ starts an epmd that listens on all interfaces and outlives the test.
        self._epmd_port = free_port()
        self._epmd = subprocess.Popen(
            [self._erlang_bin / "epmd", "-address", LOOPBACK, "-port", str(self._epmd_port)]
        )

    def prepare_command(self):
        directory = self.data_directory
        (directory / "enabled_plugins").write_text("[rabbitmq_mqtt].\n")
        (directory / "rabbitmq.conf").write_text(
            f"listeners.tcp = none\nmqtt.listeners.tcp.default = {LOOPBACK}:{self.port}\n"
        )
        interface = LOOPBACK.replace(".", ",")
        return [self.executable], {
            "PATH": f"{self._erlang_bin}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(directory),
            "ERL_EPMD_ADDRESS": LOOPBACK,
            "ERL_EPMD_PORT": str(self._epmd_port),
            # Busy-waiting schedulers make the start take minutes on a loaded machine.
            "ERL_FLAGS": "+S 1 +sbwt none +sbwtdcpu none +sbwtdio none "
            f"-kernel inet_dist_use_interface {{{interface}}}",
            # Makes the start script exec the VM, so that signals reach it.
            "RUNNING_UNDER_SYSTEMD": "true",
            "RABBITMQ_NODENAME": "contract@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONFIG_FILE": str(directory / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(directory / "enabled_plugins"),
            "RABBITMQ_MNESIA_BASE": str(directory / "data"),
            "RABBITMQ_LOG_BASE": str(directory / "log"),
            "RABBITMQ_LOGS": "-",
        }

    def kill(self):
        super().kill()
        self._epmd.kill()
        self._epmd.wait()


LAUNCHERS = {
    "mosquitto-2.0": MosquittoLauncher,
    "mosquitto-2.1": MosquittoLauncher,
    "nats": NatsLauncher,
    "rabbitmq": RabbitMqLauncher,
    "aedes": AedesLauncher,
}


def create_launcher(data_directory):
    if not (name := os.environ.get("BAYESD_TEST_BROKER")):
        return MosquittoLauncher(data_directory)
    if name not in LAUNCHERS:
        raise ValueError(f"BAYESD_TEST_BROKER must be one of {', '.join(LAUNCHERS)}, got {name!r}")
    install_directory = Path(os.environ.get("BAYESD_TEST_BROKER_DIRECTORY", DEFAULT_INSTALL_DIRECTORY))
    executable = install_directory / name / "broker"
    if not executable.exists():
        raise FileNotFoundError(f"{executable} is missing; run .ci/install-broker {name} {install_directory}")
    return LAUNCHERS[name](data_directory, executable.resolve())
