"""Real processes on loopback, what the kernel says that they cost, and a very cheap client."""

import getpass
import select
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Self

from bayesd.mqtt.splitter import Splitter

LOOPBACK, PATIENCE_S = "127.0.0.1", 300
BAYESD = Path(sys.executable).with_name("bayesd")
MOSQUITTO = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
SHIPPED_SETTINGS = Path(__file__).parent.parent / "deploy/mosquitto.conf"


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def until(condition: Callable[[], object], every: float = 0.005) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(every)


class Process:
    def __init__(self, log: Path, *command: str | Path) -> None:
        self.log = log
        with log.open("w") as output:
            self.popen = subprocess.Popen(command, stdout=output, stderr=output)
        self._proc = Path(f"/proc/{self.popen.pid}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.popen.terminate()
        self.popen.wait()

    def await_line(self, text: str) -> None:
        until(lambda: text in self.log.read_text() or self.popen.poll() is not None)
        if self.popen.poll() is not None:
            sys.exit(self.log.read_text())

    def cpu_seconds(self) -> float:
        """User and system time, of every thread that it has had. This is clock_getcpuclockid(3)."""
        return time.clock_gettime(~self.popen.pid << 3 | 2)

    def megabytes(self, field: str) -> float:
        return int((self._proc / "status").read_text().partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


class Daemon(Process):
    """`bayesd run` on a copy of the configuration that has its ports and its state folder filled in."""

    def __init__(self, config: Path, port: int, log: Path | None = None) -> None:
        self.config, self.http_port = config.with_name("running.toml"), free_port()
        self.config.write_text(
            f'mqtt.url = "mqtt://{LOOPBACK}:{port}"\nhttp.listen = "{LOOPBACK}:{self.http_port}"\n'
            f'state.dir = "state"\n{config.read_text()}'
        )
        began = time.perf_counter()
        super().__init__(log or config.with_name("log"), BAYESD, "run", self.config)
        self.await_line("connected to the broker")
        self.ready_after = time.perf_counter() - began
        until(lambda: not metric(self.http_port, "mqtt_catching_up"))

    @contextmanager
    def watched(self) -> Iterator[list[float]]:
        """Gives how long each of a steady series of health checks waited for the event loop."""
        waits, done = [0.0], threading.Event()

        def check() -> None:
            while not done.wait(0.01):
                began = time.perf_counter()
                fetch(self.http_port, "/healthz")
                waits.append(time.perf_counter() - began)

        (thread := threading.Thread(target=check)).start()
        try:
            yield waits
        finally:
            done.set()
            thread.join()


@contextmanager
def mosquitto(folder: Path, program: str = MOSQUITTO) -> Iterator[int]:
    """With the shipped settings, less persistence. Gives its port."""
    port, config = free_port(), folder / "mosquitto.conf"
    settings = SHIPPED_SETTINGS.read_text().replace("persistence true", "")
    config.write_text(
        f"user {getpass.getuser()}\nallow_anonymous true\nlistener {port} {LOOPBACK}\n{settings}"
    )
    with Process(folder / "mosquitto.log", program, "-c", config) as broker:
        broker.await_line(" running")
        yield port


def fetch(port: int, path: str) -> bytes:
    with closing(HTTPConnection(LOOPBACK, port, timeout=PATIENCE_S)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read()


def metric(port: int, name: str) -> float:
    return float(fetch(port, "/metrics").decode().partition(f"\nbayesd_{name} ")[2].split()[0])


def packet(first_byte: int, body: bytes) -> bytes:
    length, rest = bytearray(), len(body)
    while rest > 0x7F:
        length.append(rest & 0x7F | 0x80)
        rest >>= 7
    return bytes([first_byte, *length, rest]) + body


def publish_packet(topic: bytes, payload: bytes, qos: int, number: int = 0) -> bytes:
    packet_id = (number % 65535 + 1).to_bytes(2) if qos else b""
    return packet(0x30 | qos << 1, len(topic).to_bytes(2) + topic + packet_id + payload)


class Wire:
    """Sends packets that were encoded beforehand, and notes when each message of one filter arrives."""

    def __init__(self, port: int, listen_to: str) -> None:
        self.heard: list[tuple[float, bytes, bytes]] = []  # the time, the topic and the payload
        self._splitter = Splitter()
        self._socket = socket.create_connection((LOOPBACK, port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.sendall(packet(0x10, b"\0\4MQTT\4\2\0\0\0\0"))
        self._socket.sendall(packet(0x82, b"\0\1" + len(listen_to).to_bytes(2) + listen_to.encode() + b"\0"))
        self._socket.recv(9, socket.MSG_WAITALL)  # CONNACK and SUBACK
        self._socket.setblocking(False)

    def close(self) -> None:
        self._socket.close()

    def send(self, packets: bytes) -> None:
        rest = memoryview(packets)
        while rest:
            readable, writable, _ = select.select([self._socket], [self._socket], [])
            if readable:
                self._read()
            if writable:
                rest = rest[self._socket.send(rest) :]

    def listen(self, seconds: float, enough: float = float("inf")) -> None:
        """For so long, or until so many messages have been heard in all."""
        ends = time.perf_counter() + seconds
        while len(self.heard) < enough and (left := ends - time.perf_counter()) > 0:
            if select.select([self._socket], [], [], left)[0]:
                self._read()

    def _read(self) -> None:
        chunk, now = self._socket.recv(2**18), time.perf_counter()
        if not chunk:
            raise ConnectionError("the broker hung up")
        self.heard += [(now, topic, payload) for topic, payload, _ in self._splitter.feed(chunk)[0].messages]


def print_table(titles: Sequence[str], columns: Sequence[dict[str, float]]) -> None:
    print(f"{'':50}" + "".join(f"{title:>14}" for title in titles))
    for name in columns[0]:
        print(f"{name:50}" + "".join(f"{column[name]:14,.2f}" for column in columns), flush=True)
