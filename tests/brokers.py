"""Brokers on loopback: real Mosquitto, and one that says exactly what a test tells it to."""

import asyncio
import getpass
import os
import re
import signal
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

from bayesd.config import Broker
from bayesd.mqtt import connect, requests
from programs import LOOPBACK, PATIENCE_S, free_port, program, skip_for, until

CONNECT, PUBLISH, PUBACK, SUBSCRIBE, UNSUBSCRIBE, PINGREQ, DISCONNECT = 1, 3, 4, 8, 10, 12, 14


def address(port, scheme="mqtt", host=LOOPBACK, username=None, password=None):
    path = "/mqtt" if scheme.startswith("ws") else ""
    return Broker(scheme=scheme, host=host, port=port, path=path, username=username, password=password)


def packet(first_byte, body=b""):
    length, rest = bytearray(), len(body)
    while rest > 0x7F:
        length.append(rest & 0x7F | 0x80)
        rest >>= 7
    return bytes([first_byte, *length, rest]) + body


def publish_packet(topic, payload, packet_id=None, retain=False, dup=False):
    flags = 0x30 | dup << 3 | (packet_id is not None) << 1 | retain
    identifier = b"" if packet_id is None else packet_id.to_bytes(2)
    return packet(flags, len(topic).to_bytes(2) + topic + identifier + payload)


def puback_packet(packet_id):
    return packet(0x40, packet_id.to_bytes(2))


async def read_packet(reader):
    """Return the first byte and the body of the next packet."""
    [first_byte] = await reader.readexactly(1)
    length = 0
    for shift in (0, 7, 14, 21):
        [byte] = await reader.readexactly(1)
        length |= (byte & 0x7F) << shift
        if byte <= 0x7F:
            break
    return first_byte, await reader.readexactly(length)


class Inbox:
    """A batch handler that keeps everything."""

    def __init__(self):
        self.messages = []
        self.oversized = []
        self.packet_ids = []
        self.redelivered = []

    def __call__(self, batch):
        self.redelivered += [len(self.messages) + index for index in batch.redelivered]
        self.packet_ids += batch.packet_ids
        self.messages += batch.messages
        self.oversized += batch.oversized

    def payloads(self, topic):
        return [payload for each, payload, _ in self.messages if each == topic.encode()]


@asynccontextmanager
async def subscriber(broker, *filters):
    inbox = Inbox()
    async with connect(broker, f"test-{os.urandom(4).hex()}", inbox) as connection:
        await connection.subscribe(filters)
        yield connection, inbox


class BrokerProcess:
    """A broker on a free loopback port. A subclass's `start` sets `_process`."""

    def __init__(self):
        self._process = None
        self.port = free_port()
        self.address = address(self.port)

    def stop(self):
        self._process.terminate()
        self._process.wait(PATIENCE_S)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()


class Mosquitto(BrokerProcess):
    def __init__(self, folder, executable=None):
        super().__init__()
        self._program = executable or os.environ.get("BAYESD_TEST_MOSQUITTO") or program("mosquitto")
        self._folder = folder

    async def start(self, settings="", anonymous=True):
        """`settings` follow the first listener's line. Only `persistence` keeps anything from before."""
        config, log = self._folder / "mosquitto.conf", self._folder / "mosquitto.log"
        config.write_text(
            f"user {getpass.getuser()}\nallow_anonymous {str(anonymous).lower()}\n"
            f"listener {self.port} {LOOPBACK}\n{settings}\n"
        )
        with log.open("w") as output:
            self._process = subprocess.Popen(
                [self._program, "-c", config], cwd=self._folder, stdout=output, stderr=output
            )
        # The newline matters: 2.1 logs "running mosquitto as user" before it listens.
        await until(lambda: " running\n" in log.read_text() or self._process.poll() is not None)
        if "Websockets support not available" in log.read_text():
            skip_for("this Mosquitto was built without WebSockets")
        assert self._process.poll() is None, log.read_text()

    async def start_listener(self, scheme, certificate, settings=""):
        """Start with a second listener, and return its address. The certificate's key lies beside it."""
        listener = address(free_port(), scheme)
        lines = [f"listener {listener.port} {LOOPBACK}", settings]
        if scheme in ("ws", "wss"):
            lines += ["protocol websockets", "socket_domain ipv4"]
        if listener.tls:
            lines += [f"certfile {certificate}", f"keyfile {certificate.with_suffix('.key')}"]
        await self.start("\n".join(lines))
        return listener

    def read_version(self):
        """Return the major and minor version."""
        usage = subprocess.run([self._program, "-h"], capture_output=True, text=True, check=False).stdout
        return tuple(map(int, re.search(r"version (\d+)\.(\d+)", usage).groups()))

    def plugin(self, name):
        prefix = Path(self._program).resolve().parents[1]
        found = [*prefix.glob(f"lib/{name}.so"), *prefix.glob(f"lib/*/{name}.so")]
        return found[0] if found else skip_for(f"this Mosquitto has no {name}")

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)


class ScriptedBroker:
    """Accepts connections and leaves every packet to the test."""

    async def __aenter__(self):
        self._arrivals = asyncio.Queue()
        self._writer = None
        self._server = await asyncio.start_server(lambda *ends: self._arrivals.put_nowait(ends), LOOPBACK, 0)
        self.address = address(self._server.sockets[0].getsockname()[1])
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.hang_up()
        while not self._arrivals.empty():
            self._arrivals.get_nowait()[1].close()

    async def accept(self, code=0):
        """Answer the next client's CONNECT, and return its body."""
        self.hang_up()
        self._reader, self._writer = await asyncio.wait_for(self._arrivals.get(), PATIENCE_S)
        body = await self.expect(CONNECT)
        if code is not None:
            self.send(packet(0x20, bytes([0, code])))
        return body

    async def answer_subscribe(self, *codes):
        body = await self.expect(SUBSCRIBE)
        self.send(packet(0x90, body[:2] + bytes(codes)))
        return body[2:]

    async def take_publish(self, acknowledge=True):
        """Return the topic and payload of the next packet, a PUBLISH at QoS 1."""
        body = await self.expect(PUBLISH)
        topic_end = 2 + int.from_bytes(body[:2])
        if acknowledge:
            self.send(packet(0x40, body[topic_end : topic_end + 2]))
        return body[2:topic_end].decode(), body[topic_end + 2 :]

    async def expect(self, kind):
        async with asyncio.timeout(PATIENCE_S):
            first_byte, body = await read_packet(self._reader)
        assert first_byte >> 4 == kind, (first_byte, body)
        return body

    async def rest(self):
        """Everything that the client sends until it closes."""
        return await asyncio.wait_for(self._reader.read(), PATIENCE_S)

    def send(self, data):
        self._writer.write(data)

    def hang_up(self):
        if self._writer:
            self._writer.close()


def set_answer_timeout(monkeypatch, seconds):
    monkeypatch.setattr(requests, "ANSWER_TIMEOUT_S", seconds)
    monkeypatch.setattr(requests, "RETRY_INTERVAL_S", seconds / 2)
