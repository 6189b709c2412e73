"""Keeps events, and each alarm's latest state, until the broker has acknowledged them."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import NamedTuple

import msgspec

from bayesd.core import Event
from bayesd.logs import log
from bayesd.mqtt import Connection, Publication
from bayesd.service.clock import uptime
from bayesd.service.refusals import RefusalDetector

# Beyond so many events, the oldest are dropped. No acknowledgement is read during a fan-out, so there is
# also room for one event of every alarm that has ever had one.
CAPACITY = 100_000
MAX_IN_FLIGHT = 100
MAX_REFUSED_EVENTS = 1000
REFUSED_RETRY_S = 600.0  # each retry costs a few reconnections


class Letter(NamedTuple):
    """An event, encoded, as that takes a third of the memory."""

    seq: int
    subject: str  # the topic's end: asset/alarm
    payload: bytes

    @classmethod
    def of(cls, event: Event) -> Letter:
        return cls(event.seq, f"{event.asset}/{event.alarm}", msgspec.json.encode(event))

    def event(self) -> Event:
        return msgspec.json.decode(self.payload, type=Event)


class Delivery(NamedTuple):
    letter: Letter
    branch: str  # the topic's start
    retain: bool  # false for an event

    def create_publication(self) -> Publication:
        return Publication(self.branch + self.letter.subject, self.letter.payload, self.retain)


DeliveryListener = Callable[[Letter, Publication], None]


class Outbox:
    def __init__(self, prefix: str, events: Iterable[Event] = (), latest: Iterable[Event] = ()) -> None:
        self.added = self.dropped = self.refused_count = 0
        self.on_event_sent: DeliveryListener = lambda letter, publication: None
        self.on_state_delivered: DeliveryListener = lambda letter, publication: None
        self.refusals = RefusalDetector()
        self._events_branch, self._alarms_branch = f"{prefix}/events/", f"{prefix}/alarms/"
        self._events = deque(map(Letter.of, events))
        # By subject; never dropped, so the present always gets out.
        self._states = {letter.subject: letter for letter in map(Letter.of, latest)}
        self._unsent_states: dict[str, None] = {}
        self._removals = deque[Delivery]()
        self._in_flight: dict[int, tuple[Delivery, Publication]] = {}
        self._refused_topics: set[str] = set()
        self._refused_events = deque[Letter]()
        self._refused_at = 0.0
        self._send: Callable[[Publication], int] | None = None
        self._overflowing = False
        self._idle = asyncio.Event()

    @property
    def depth(self) -> int:
        """How many events the broker has yet to acknowledge, less those that it has refused."""
        return len(self._events) + len(self._events_in_flight())

    def delivered_before(self, otherwise: int) -> int:
        """The `seq` of the oldest event that is still queued, if there is one."""
        return next(
            (letter.seq for part in (self._events_in_flight(), self._events) for letter in part), otherwise
        )

    def undelivered(self) -> list[Event]:
        return [each.event() for each in (*self._refused_events, *self._events_in_flight(), *self._events)]

    def list_refused_seqs(self) -> tuple[int, ...]:
        return tuple(letter.seq for letter in self._refused_events)

    def list_subjects(self) -> list[str]:
        return list(self._states)

    def get_state(self, subject: str) -> Letter | None:
        return self._states.get(subject)

    def latest_events(self) -> Iterator[Event]:
        return map(Letter.event, list(self._states.values()))

    def latest_event(self, asset: str, alarm: str) -> Event | None:
        letter = self._states.get(f"{asset}/{alarm}")
        return letter.event() if letter else None

    def add(self, event: Event) -> None:
        self._events.append(letter := Letter.of(event))
        self._states[letter.subject] = letter
        self._unsent_states[letter.subject] = None
        self.added += 1
        if len(self._events) > CAPACITY + len(self._states):
            self._drop_oldest(self._events)
        self._pump()

    def remember(self, event: Event) -> None:
        """An alarm's latest state, which the broker has already."""
        letter = Letter.of(event)
        self._states[letter.subject] = letter

    def republish(self, subjects: Iterable[str]) -> None:
        """Send these alarms' latest states again."""
        self._unsent_states |= dict.fromkeys(subjects)
        self._pump()

    def remove_retained(self, branch: str, subjects: Iterable[str]) -> None:
        """Delete what the broker retains on these topics. A disconnection cancels the remainder."""
        self._removals += (Delivery(Letter(0, subject, b""), branch, True) for subject in subjects)
        self._pump()

    def retry_refused(self) -> None:
        """Queue what the broker refused, if that was long enough ago."""
        if self._refused_topics and uptime() - self._refused_at >= REFUSED_RETRY_S and self._idle.is_set():
            topics, self._refused_topics = self._refused_topics, set()
            self._events += sorted(self._refused_events, key=attrgetter("seq"))
            self._refused_events.clear()
            self.republish(subject for subject in self._states if self._alarms_branch + subject in topics)

    @contextmanager
    def sending_on(self, connection: Connection) -> Iterator[None]:
        """Deliver while the block lasts. What is unacknowledged by then goes first on the next connection."""
        self._send = connection.pipeline(self._delivered)
        try:
            self._pump()
            yield
        finally:
            self._send = None
            self._requeue_in_flight()

    async def drain(self) -> None:
        await self._idle.wait()

    def _events_in_flight(self) -> list[Letter]:
        return [delivery.letter for delivery, _ in self._in_flight.values() if not delivery.retain]

    def _requeue_in_flight(self) -> None:
        deliveries = [delivery for delivery, _ in self._in_flight.values()]
        self._events.extendleft(reversed(self._events_in_flight()))
        states = (each.letter.subject for each in deliveries if each.retain and each.letter.payload)
        self._unsent_states |= dict.fromkeys(states)  # the last are sent first
        self._in_flight.clear()
        self._removals.clear()
        if self.refusals.record_disconnect([(each.branch, each.create_publication()) for each in deliveries]):
            self._refused_topics.add(topic := deliveries[0].create_publication().topic)
            self._refused_at = uptime()
            text = "the broker disconnects on a topic, so its messages are set aside and retried later"
            log.error(text, topic=topic, retry_s=REFUSED_RETRY_S)

    def _drop_oldest(self, events: deque[Letter]) -> None:
        events.popleft()
        self.dropped += 1
        if not self._overflowing:
            self._overflowing = True
            log.error("the outbox is full; dropping the oldest events", events=len(events))

    def _delivered(self, packet_id: int) -> None:
        if entry := self._in_flight.pop(packet_id, None):
            delivery, sent = entry
            self.refusals.record_delivery(original := delivery.create_publication(), sent)
            if not delivery.retain:
                self.refused_count += sent != original
            elif sent.payload:
                self.on_state_delivered(delivery.letter, sent)
        self._pump()

    def _pump(self) -> None:
        while self._has_room() and (self._events or self._unsent_states or self._removals):
            # An acknowledgement frees one slot, so one of each is sent even if that exceeds MAX_IN_FLIGHT.
            # Otherwise a flood of events would starve the states.
            if self._events:
                self._transmit(Delivery(self._events.popleft(), self._events_branch, False))
            if self._unsent_states and not self._is_awaiting_isolated():
                subject, _ = self._unsent_states.popitem()
                self._transmit(Delivery(self._states[subject], self._alarms_branch, True))
            if self._removals and not self._is_awaiting_isolated():
                self._transmit(self._removals.popleft())
        if self._in_flight or self._events or self._unsent_states or self._removals:
            self._idle.clear()
        else:
            self._idle.set()
            self._overflowing = False

    def _has_room(self) -> bool:
        return bool(self._send) and len(self._in_flight) < MAX_IN_FLIGHT and not self._is_awaiting_isolated()

    def _is_awaiting_isolated(self) -> bool:
        return self.refusals.is_isolating and bool(self._in_flight)

    def _transmit(self, delivery: Delivery) -> None:
        assert self._send
        publication = delivery.create_publication()
        if publication.topic not in self._refused_topics:
            sent = self.refusals.adapt_publication(delivery.branch, publication)
            self._in_flight[self._send(sent)] = delivery, sent
            if not delivery.retain:
                self.on_event_sent(delivery.letter, sent)
        elif not delivery.retain:
            self._refused_events.append(delivery.letter)
            self.refused_count += 1
            if len(self._refused_events) > MAX_REFUSED_EVENTS:
                self._drop_oldest(self._refused_events)
