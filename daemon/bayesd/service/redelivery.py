"""Telling a message that was stored, but whose acknowledgement was lost, from a new one."""

from collections import deque
from collections.abc import Iterable

import msgspec

from bayesd.mqtt import Batch
from bayesd.store.records import Connected, Received, decode_records

# More than a broker can have in flight, or a socket can hold.
REMEMBERED_BYTES, REMEMBERED_MESSAGES = 4 * 2**20, 20_000


class Redelivery:
    """Keeps the journal's latest entries as they are, and looks into them only when a message has DUP set."""

    def __init__(self, entries: Iterable[bytes] = ()) -> None:
        self.count = 0
        self._entries: deque[tuple[bytes, int]] = deque()
        self._bytes = self._messages = 0
        self._stored: dict[int, tuple[bytes, bytes]] | None = None  # by packet id
        for entry, record in decode_records((entry, entry) for entry in entries):
            if isinstance(record, Received):
                self.note(entry, len(record.messages))
            elif isinstance(record, Connected) and record.new_session:
                self.reconnected(same_session=False)

    def note(self, entry: bytes, messages: int) -> None:
        self._entries.append((entry, messages))
        self._bytes += len(entry)
        self._messages += messages
        while len(self._entries) > 2 and (
            self._bytes > REMEMBERED_BYTES or self._messages > REMEMBERED_MESSAGES
        ):
            dropped, count = self._entries.popleft()
            self._bytes -= len(dropped)
            self._messages -= count

    def reconnected(self, same_session: bool) -> None:
        self._stored = None
        if not same_session:
            self._entries.clear()
            self._bytes = self._messages = 0

    def without_repeats(self, batch: Batch) -> Batch:
        if self._stored is None:
            records = (msgspec.msgpack.decode(entry, type=Received) for entry, _ in self._entries)
            self._stored = {
                n: m[:2] for r in records for n, m in zip(r.packet_ids, r.messages, strict=True) if n
            }
        repeats = {
            i for i in batch.redelivered if self._stored.get(batch.packet_ids[i]) == batch.messages[i][:2]
        }
        self.count += len(repeats)
        kept = [index for index in range(len(batch.messages)) if index not in repeats]
        return batch._replace(
            messages=[batch.messages[index] for index in kept],
            packet_ids=[batch.packet_ids[index] for index in kept],
            redelivered=[],
        )
