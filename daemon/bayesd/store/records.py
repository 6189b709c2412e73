"""The core's inputs and events, as the journal holds them. This is a stored format.

A record can gain fields at its end, with defaults.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec import DecodeError, Struct, msgpack

from bayesd.core import Command, Core, Event, Message, Moment

encode = msgpack.Encoder().encode


class Tick(Struct, array_like=True, tag=0, gc=False):
    moment: Moment

    def apply(self, core: Core) -> None:
        core.advance(self.moment)


class Received(Tick, tag=1):
    messages: list[Message]
    packet_ids: list[int]

    def apply(self, core: Core) -> None:
        core.receive(self.messages, self.moment)


class Connected(Tick, tag=2):
    new_session: bool = False  # if so, the broker numbers its packets anew

    def apply(self, core: Core) -> None:
        core.connected(self.moment)


class Disconnected(Tick, tag=3):
    still: bool = False
    undetected_s: float = 0.0

    def apply(self, core: Core) -> None:
        core.disconnected(self.moment, self.still, self.undetected_s)


class Adopted(Tick, tag=4):
    event: Event

    def apply(self, core: Core) -> None:
        core.advance(self.moment)
        core.adopt(self.event)


class Answered(Tick, tag=5):
    def apply(self, core: Core) -> None:
        core.answered(self.moment)


class Commanded(Tick, tag=6):
    command: Command

    def apply(self, core: Core) -> None:
        core.command(self.command, self.moment)


class Decided(Tick, tag=7):
    """No input, but what the inputs so far led to. Once it is synced, these may be published."""

    events: list[Event]

    def apply(self, core: Core) -> None:
        pass


class Reconfigured(Tick, tag=8):
    """What follows was applied under another configuration than the last snapshot's."""

    fingerprint: str = ""


Record = Tick | Received | Connected | Disconnected | Adopted | Answered | Commanded | Decided | Reconfigured

_decode = msgpack.Decoder(Record).decode


def decode_records[Key](entries: Iterable[tuple[Key, bytes]]) -> Iterator[tuple[Key, Record]]:
    """Decode each entry, up to the first that cannot be read."""
    with suppress(DecodeError, UnicodeDecodeError):
        for key, entry in entries:
            yield key, _decode(entry)
