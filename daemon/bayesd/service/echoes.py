"""Checks that published events come back, as MQTT 3.1.1 acknowledges what the access list denies."""

import asyncio
from typing import NoReturn

from bayesd.logs import log
from bayesd.mqtt import Publication
from bayesd.service.clock import uptime
from bayesd.service.driver import Driver
from bayesd.service.outbox import CAPACITY, Letter, Outbox
from bayesd.service.retained import RetainedAlarms

ECHO_WITHIN_S = 10.0


class EchoMonitor:
    def __init__(self, driver: Driver, outbox: Outbox, retained: RetainedAlarms) -> None:
        self.missing_count = 0
        self._driver, self._outbox, self._retained = driver, outbox, retained
        self._awaited: dict[int, tuple[int, str, float]] = {}  # by payload hash: seq, subject and time sent
        outbox.on_event_sent = self._expect_echo

    def handle_echo(self, payload: bytes) -> None:
        self._awaited.pop(hash(payload), None)

    def forget_all(self) -> None:
        """The echoes of an earlier connection cannot come."""
        self._awaited.clear()

    async def watch_echoes(self) -> NoReturn:
        while True:
            await asyncio.sleep(ECHO_WITHIN_S / 2)
            self._outbox.retry_refused()
            if self._driver.core.listening:
                self.count_overdue()

    def count_overdue(self) -> None:
        """One that the broker has not acknowledged is no sign of a denial, and will be sent again."""
        pending = self._outbox.delivered_before(self._driver.core.seq + 1)
        overdue = [
            self._awaited.pop(key)[1]
            for key, (seq, _, sent_at) in list(self._awaited.items())
            if seq < pending and uptime() - sent_at > ECHO_WITHIN_S
        ]
        if self._retained.are_dots_separators:  # such a topic has too many levels for our filter
            overdue = [subject for subject in overdue if "." not in subject]
        if overdue:
            self.missing_count += len(overdue)
            text = "events did not come back; the broker must let bayesd write and read them"
            log.error(text, events=len(overdue))

    def _expect_echo(self, letter: Letter, publication: Publication) -> None:
        if len(self._awaited) < CAPACITY:
            self._awaited[hash(publication.payload)] = letter.seq, letter.subject, uptime()
