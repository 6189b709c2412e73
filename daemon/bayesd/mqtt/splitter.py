"""Splits the PUBLISH packets out of an MQTT 3.1.1 byte stream, many at a time.

A packet is a byte of type and flags, a length of one to four bytes, and a body. A PUBLISH body is
a two-byte topic length, the topic, a two-byte packet id (except at QoS 0) and the payload.
"""

import struct
from typing import NamedTuple

MAX_PACKET_BYTES = 1 << 20
PUBACK_BYTES = 4

_PUBLISH = 3
_RETAIN = 0b0001
_QOS_1 = 0b0010
_QOS_2 = 0b0100
_DUP = 0b1000
_PUBACK_HEADER = 0x4002


class ProtocolError(Exception):
    """The stream is not what a broker may send to a subscriber at QoS 1."""


class Batch(NamedTuple):
    """The PUBLISH packets that one read completed."""

    messages: list[tuple[bytes, bytes, bool]]  # topic, payload, retained
    oversized: list[bytes]  # the topics of those that were skipped
    packet_ids: list[int]  # one for each of `messages`; 0 at QoS 0
    redelivered: list[int]  # the indexes in `messages` of those that the broker says it has sent before


class Splitter:
    def __init__(self) -> None:
        self._partial = b""
        self._to_skip = 0

    def feed(self, chunk: bytes) -> tuple[Batch, bytes, bytes]:
        """Return the batch, the PUBACK packets that it is owed, and every other whole packet."""
        data = self._partial + chunk
        size = len(data)
        messages, oversized, packet_ids, redelivered = batch = Batch([], [], [], [])
        owed: list[int] = []
        others: list[bytes] = []

        start = self._to_skip
        while start + 1 < size:
            flags, length, body = data[start], data[start + 1], start + 2
            if length > 0x7F:
                length, body = _long_length(data, start + 1)
                if body > size:
                    break
            end = body + length

            if flags >> 4 != _PUBLISH:
                if length > MAX_PACKET_BYTES:
                    raise ProtocolError(f"a control packet of {length} bytes")
                if end > size:
                    break
                others.append(data[start:end])
            else:
                if flags & _QOS_2 or length < 2:
                    raise ProtocolError("a PUBLISH that is empty or above QoS 1")
                topic = body + 2
                if topic > size:
                    break
                topic_end = topic + (data[body] << 8 | data[body + 1])
                payload = topic_end + 2 if flags & _QOS_1 else topic_end
                if payload > end:
                    raise ProtocolError("a PUBLISH that is shorter than its topic")
                if end > size and (length <= MAX_PACKET_BYTES or payload > size):
                    break
                packet_id = 0
                if flags & _QOS_1:
                    packet_id = data[topic_end] << 8 | data[topic_end + 1]
                    owed.append(packet_id)
                if length > MAX_PACKET_BYTES:
                    oversized.append(data[topic:topic_end])
                else:
                    if flags & _DUP:
                        redelivered.append(len(messages))
                    messages.append((data[topic:topic_end], data[payload:end], flags & _RETAIN != 0))
                    packet_ids.append(packet_id)
            start = end

        self._partial = data[start:]
        self._to_skip = max(start - size, 0)
        return batch, _acknowledgements(owed), b"".join(others)


def _acknowledgements(packet_ids: list[int]) -> bytes:
    if not packet_ids:
        return b""
    words = [_PUBACK_HEADER] * (2 * len(packet_ids))
    words[1::2] = packet_ids
    return struct.pack(f">{len(words)}H", *words)


def _long_length(data: bytes, at: int) -> tuple[int, int]:
    """Decode the length at `at`, and say where it ends: beyond `data` if it is incomplete."""
    length = 0
    for shift in (0, 7, 14, 21):
        if at == len(data):
            return 0, at + 1
        length |= (data[at] & 0x7F) << shift
        at += 1
        if data[at - 1] <= 0x7F:
            return length, at
    raise ProtocolError("a length of more than four bytes")
