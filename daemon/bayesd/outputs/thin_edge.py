"""thin-edge.io's alarms: retained on the asset's device while they stand, and cleared by an empty message."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.json import decode, encode

from bayesd.config.specs import THIN_EDGE_MARK
from bayesd.core import Event
from bayesd.core.assets import Asset
from bayesd.outputs.dialect import LONGEST_SUMMARY, Place, identifier, reasons
from bayesd.outputs.source import Source

MAIN_DEVICE = "main"


class _Signed(Struct):
    bayesd_sender: str


class ThinEdge:
    def __init__(self, place: Place, source: Source) -> None:
        self._source = source
        self._devices = f"{place.root}/device/"
        self.filter = f"{self._devices}+///a/+"
        self._sender = identifier(place.prefix, place.instance)

    def messages(self, asset: Asset) -> Iterator[tuple[str, bytes]]:
        is_the_gateway = asset.kind.only_asset and len(self._source.core().site.kinds) == 1
        device = MAIN_DEVICE if is_the_gateway else asset.name
        for alarm in asset.all_alarms():
            if event := self._source.latest_event(asset.name, alarm.spec.name):
                yield (
                    f"{self._devices}{device}{THIN_EDGE_MARK}{identifier(event.alarm)}",
                    self._payload(event),
                )

    def owns(self, topic: str, payload: bytes) -> bool:
        """Other programs, and other instances, raise alarms on the same devices."""
        if not (topic.startswith(self._devices) and THIN_EDGE_MARK in topic):
            return False
        try:
            return decode(payload, type=_Signed).bayesd_sender == self._sender
        except ValueError, RecursionError:
            return False

    def may_return(self, topic: str, payload: bytes) -> bool:
        return False

    def _payload(self, event: Event) -> bytes:
        """An alarm there can only stand or not, so one that is to be kept out of sight is cleared."""
        if not event.active or event.shelved_until or event.suppressed:
            return b""
        return encode(
            {
                "text": _text(event),
                "severity": event.severity,  # its four are ours
                "time": event.since or event.time,
                "bayesd_sender": self._sender,
                "bayesd": reasons(event),
            }
        )


def _text(event: Event) -> str:
    """A probability is given only where it is what keeps the alarm up."""
    summary = event.summary[:LONGEST_SUMMARY]
    if event.degraded:
        return f"{summary} (its evidence has stopped reporting)"
    return summary if event.probability is None or event.latched else f"{summary} ({event.probability:.0%})"
