"""The latest events in brief, for the page, and the rates that show chattering and floods."""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from itertools import islice
from operator import attrgetter

from msgspec import Struct

from bayesd.core import Event

MOST_ENTRIES, MOST_RAISES = 20_000, 100_000
RECENT_S = 600.0
CHATTERING_RAISES = 3  # of one alarm on one asset
FLOOD_ABOVE = 10  # alarms that call for attention: more than one operator can handle


class Entry(Struct, gc=False):
    time: str
    asset: str
    alarm: str
    event: str
    probability: float | None
    attention: bool
    by: str | None
    note: str | None

    @classmethod
    def of(cls, event: Event) -> Entry:
        return cls(*(getattr(event, name) for name in cls.__struct_fields__))


class History:
    def __init__(
        self,
        earlier: Iterable[Event],
        clock: Callable[[], float],
        get_latest_event: Callable[[str, str], Event | None] = lambda asset, alarm: None,
    ) -> None:
        """`get_latest_event` looks up an alarm's latest event, which is stored however old it is."""
        self._get_latest_event = get_latest_event
        self.counts = Counter[tuple[str, str]]()  # by alarm and event
        self._entries = deque(map(Entry.of, earlier), MOST_ENTRIES)
        self._raises = deque[tuple[float, Entry]](maxlen=MOST_RAISES)
        self._clock = clock

    def note(self, event: Event) -> None:
        self._entries.append(entry := Entry.of(event))
        self.counts[event.alarm, event.event] += 1
        if event.event == "raised":
            self._recent().append((self._clock(), entry))

    def list_entries(self, asset: str | None, alarms: Iterable[str], limit: int) -> list[Entry]:
        """Return at most `limit` entries, newest first, with the latest of each of `alarms` that fits."""
        entries = list(
            islice((each for each in reversed(self._entries) if asset in (None, each.asset)), limit)
        )
        if asset is None:
            return entries
        latest_entries = {entry.alarm: entry for entry in reversed(entries)}
        events = (self._get_latest_event(asset, alarm) for alarm in alarms if alarm not in latest_entries)
        older = [
            Entry.of(event) for event in sorted(filter(None, events), key=attrgetter("time"), reverse=True)
        ]
        # One chattering alarm must not displace the only entry of another.
        for index in reversed(range(len(entries))):
            if (
                len(entries) + len(older) > limit
                and latest_entries[entries[index].alarm] is not entries[index]
            ):
                del entries[index]
        return [*entries, *older][:limit]

    def recent_raises(self) -> int:
        """Of those that called for attention."""
        return sum(entry.attention for _, entry in self._recent())

    def chattering(self) -> Counter[str]:
        """For each alarm, the number of assets."""
        raises = Counter((entry.asset, entry.alarm) for _, entry in self._recent())
        return Counter(alarm for (_, alarm), count in raises.items() if count >= CHATTERING_RAISES)

    def _recent(self) -> deque[tuple[float, Entry]]:
        since = self._clock() - RECENT_S
        while self._raises and self._raises[0][0] < since:
            self._raises.popleft()
        return self._raises
