"""What each alarm did over a whole replay."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from bayesd.core import Event
from bayesd.notation.text import aligned, spell_duration

HEADINGS = ("alarm", "assets", "raises", "time active", "longest", "still active")


@dataclass
class _Tally:
    assets: set[str] = field(default_factory=set)
    raises: int = 0
    total: float = 0.0  # this and `longest` cover the spans that have ended
    longest: float = 0.0
    raised_at: dict[str, float] = field(default_factory=dict)  # by asset, while it is active


class Summary:
    def __init__(self, alarms: Iterable[str]) -> None:
        """Each of `alarms` has a row, and any other alarm has one from its first event."""
        self._tallies = {alarm: _Tally() for alarm in alarms}

    def note(self, event: Event, at: float) -> None:
        tally = self._tallies.get(event.alarm) or self._tallies.setdefault(event.alarm, _Tally())
        if event.event == "raised":
            tally.assets.add(event.asset)
            tally.raises += 1
            tally.raised_at[event.asset] = at
        elif not event.active and event.asset in tally.raised_at:
            length = at - tally.raised_at.pop(event.asset)
            tally.total += length
            tally.longest = max(tally.longest, length)

    def lines(self, end: float) -> Iterator[str]:
        rows: list[tuple[str, ...]] = [HEADINGS]
        for alarm, tally in self._tallies.items():
            running = [end - at for at in tally.raised_at.values()]
            lengths = tally.total + sum(running), max([tally.longest, *running])
            times = [spell_duration(round(length)) if tally.raises else "-" for length in lengths]
            rows.append((alarm, str(len(tally.assets)), str(tally.raises), *times, str(len(running))))
        return aligned(rows, right=range(1, len(HEADINGS)))
