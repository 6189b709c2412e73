"""Applies the journal to a restored core, and reconciles the result with the events that were published."""

from collections import deque
from collections.abc import Iterable

from bayesd.config import Site
from bayesd.core import Core, Event, finish
from bayesd.store.records import Adopted, Decided, Reconfigured, Record


class JournalReplay:
    """The core is deterministic, so under the same version and configuration it repeats the recorded events.

    Otherwise the replay diverges. It still restores the readings and commands, but the recorded events
    then decide each alarm's state, and the core's own are discarded.
    """

    def __init__(self, core: Core, site: Site, latest: Iterable[Event], is_exact: bool) -> None:
        """`site` is the current configuration. `is_exact` says that `core` has the recorded one."""
        self.core = core
        self.latest = {(event.asset, event.alarm): event for event in latest}
        self.recorded: list[Event] = []
        self._site, self._is_exact = site, is_exact
        self._unmatched = deque[Event]()  # that the core has made, and the journal has not yet shown
        self._replayed_alarms: set[tuple[str, str]] = set()

    def apply_record(self, record: Record) -> None:
        if isinstance(record, Decided):
            self._match_events(record.events)
        elif isinstance(record, Reconfigured):
            self._is_exact &= record.fingerprint == self._site.fingerprint
            self.core = finish(self.core.reconfigured(self._site, self.latest.values()))
        else:
            record.apply(self.core)
        if isinstance(record, Adopted):
            self._update_latest([record.event])
        self._take_events()

    def record_events(self, events: list[Event]) -> None:
        self.recorded += events
        self._update_latest(events)

    def end_replay(self, id_prefix: str, last_seq: int) -> None:
        """Number further events from after `last_seq`, or after the last one in the journal."""
        self._take_events()
        if self._is_exact:  # the process ended before it could record these
            self.record_events(list(self._unmatched))
            last_seq = max(last_seq, self.core.seq)  # an adopted event may have advanced it
        self.core.set_event_ids(id_prefix, max([last_seq, *(event.seq for event in self.recorded)]))
        if not self._is_exact:
            announced = (event for key, event in self.latest.items() if key in self._replayed_alarms)
            self.core.revert_to(announced, self._replayed_alarms - self.latest.keys())
        self.record_new_events()

    def record_new_events(self) -> None:
        """Call after each step that follows the replay, or the next step would undo or repeat its events."""
        self.record_events(self.core.take_events())

    def _update_latest(self, events: list[Event]) -> None:
        for event in events:
            known = self.latest.get(key := (event.asset, event.alarm))
            if known is None or known.epoch != event.epoch or known.seq < event.seq:
                self.latest[key] = event

    def _take_events(self) -> None:
        events = self.core.take_events()
        self._unmatched += events
        self._replayed_alarms.update((event.asset, event.alarm) for event in events)

    def _match_events(self, events: list[Event]) -> None:
        self.record_events(events)
        self._replayed_alarms.update((event.asset, event.alarm) for event in events)
        made = [self._unmatched.popleft() for _ in range(min(len(events), len(self._unmatched)))]
        if list(map(_get_transition, made)) != list(map(_get_transition, events)):
            self._is_exact = False
            self._unmatched.clear()
            self.core.revert_to(events)  # at once, since later commands refer to this state


def _get_transition(event: Event) -> tuple[str, str, str]:
    return event.asset, event.alarm, event.event
