"""Wires the parts of the shell together and runs them in one task group."""

import asyncio
import random
import socket
from collections.abc import Callable
from http import HTTPStatus

from bayesd.config import Site
from bayesd.core import Core, Moment
from bayesd.outputs import Outputs, Source
from bayesd.service.chronicler import Chronicler
from bayesd.service.clock import Clock, boot_id, system_clock
from bayesd.service.control import Control
from bayesd.service.driver import Driver
from bayesd.service.echoes import EchoMonitor
from bayesd.service.inbox import Inbox
from bayesd.service.keeper import Keeper
from bayesd.service.link import Link
from bayesd.service.metrics import CONTENT_TYPE, Metrics
from bayesd.service.outbox import Outbox
from bayesd.service.redelivery import REMEMBERED_BYTES, Redelivery
from bayesd.service.reloading import Reloader
from bayesd.service.resumption import resume
from bayesd.service.retained import RetainedAlarms
from bayesd.service.status import StatusChannel
from bayesd.service.subscriptions import Subscriptions
from bayesd.service.systemd import Notifier
from bayesd.service.turns import Turns
from bayesd.store import journal
from bayesd.store.database import FORMAT_VERSION, Header
from bayesd.store.recovery import recover
from bayesd.store.store import Store
from bayesd.web.api import Api
from bayesd.web.history import History
from bayesd.web.http import HttpServer, Page, Response


class Service:
    def __init__(
        self,
        site: Site,
        store: Store,
        http_listener: socket.socket,
        clock: Clock = system_clock,
        reload: Callable[[], Site] | None = None,
    ) -> None:
        recovered = recover(site, store)
        offset = resume(recovered, clock())

        def core_clock() -> Moment:
            monotonic, wall = clock()
            return Moment(monotonic + offset, wall)

        previous = recovered.header
        header = Header(
            recovered.epoch,
            0,
            journal.START,
            journal.START,
            boot_id(),
            offset,
            filters=previous.filters if previous else (),
            format_version=FORMAT_VERSION,
            id_prefix=recovered.id_prefix,
            topic_prefixes=tuple({site.prefix, *(previous.topic_prefixes if previous else ())}),
        )
        self.outbox = Outbox(site.prefix, recovered.undelivered(), recovered.alarms)
        self.turns = Turns()
        self.keeper = Keeper(store, header, self.outbox, lambda: self.core, self.turns)
        self.redelivery = Redelivery(
            journal.tail(store.folder.journal, REMEMBERED_BYTES) if store.folder else ()
        )
        self.driver = Driver(recovered.core, core_clock, self.keeper, self.redelivery, self.turns)
        self.chronicler = Chronicler(lambda: self.core, store.path, random.Random())
        self.control = Control(site, self.driver, self._stored)
        status = StatusChannel(site, on_marker=self.driver.listen)
        self.retained = RetainedAlarms(site, self.driver, self.keeper, self.outbox, recovered.is_complete)
        self.echoes = EchoMonitor(self.driver, self.outbox, self.retained)
        self.inbox = Inbox(
            site, self.driver, self.keeper, self.redelivery, status, self.echoes, self.retained, self.control
        )
        self._notifier = Notifier()
        self.turns.after_slice.append(self._notifier.alive)
        subscriptions = Subscriptions(site, self.driver, self.keeper, status.topic)
        self.link = Link(
            site, self.driver, self.inbox, self.outbox, status, subscriptions, self.retained, self._notifier
        )
        self.reloader = Reloader(reload or (lambda: site), self.driver, self._notifier)
        self.link.chores.append(self.control.serve_on)
        self.history = History(recovered.events, lambda: clock().monotonic, self.outbox.latest_event)
        self.keeper.listeners.append(self.history.note)
        source = Source(lambda: self.core, self.outbox.latest_event, recovered.epoch, lambda: self.link.qos)
        self.outputs = Outputs(source, store.folder.path if store.folder else None)
        self.keeper.listeners.append(self.outputs.note)
        self.link.chores.append(lambda _: self.outputs.serve())
        self.reloader.followers += (subscriptions.follow_configuration, self.outputs.follow_configuration)
        metrics = Metrics(self)
        pages = {
            "/metrics": Page(
                lambda _: Response(HTTPStatus.OK, metrics.render(), CONTENT_TYPE), metrics.prepare
            ),
            "/healthz": Page(lambda _: Response(HTTPStatus.OK, b"ok\n"), paced=False),
            "/readyz": Page(lambda _: self._readiness(), paced=False),
            **Api(lambda: self.core, self.history).pages(),
        }
        self._address = site.listen[0], http_listener.getsockname()[1]
        self._http = HttpServer(http_listener, pages)
        self.keeper.open([*recovered.unstored, *self.core.take_events()])
        self.retained.mark_outdated(self.outbox.undelivered())

    @property
    def core(self) -> Core:
        return self.driver.core

    @property
    def ready(self) -> bool:
        return self.link.ready

    async def serve(self) -> None:
        """Run until cancelled. A task that fails takes the others, and so the process, down with it."""
        self._notifier.ready()
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self.driver.keep_time(), name="timers")
                tasks.create_task(self.turns.serve(), name="turns")
                tasks.create_task(self.keeper.keep(), name="store")
                tasks.create_task(self.keeper.keep_log(), name="log")
                tasks.create_task(self.link.maintain(), name="mqtt")
                tasks.create_task(self.link.confirm_while_disconnected(), name="confirmations")
                tasks.create_task(self.echoes.watch_echoes(), name="echoes")
                tasks.create_task(self.keeper.keep_flushing(), name="journal")
                tasks.create_task(self.keeper.disk.detect_stalls(), name="disk")
                tasks.create_task(self.reloader.serve(), name="reload")
                tasks.create_task(self._http.serve(), name="http")
                tasks.create_task(self.control.serve_locally(self._address), name="commands")
                tasks.create_task(self.chronicler.serve(), name="cases")
        except asyncio.CancelledError:
            # Only after a clean stop: after a fault, the core may be half-way through a message.
            self._notifier.stopping()
            self.keeper.close()
            raise

    async def _stored(self) -> None:
        cases_written = self.keeper.disk.limit_wait(asyncio.ensure_future(self.chronicler.catch_up()))
        await asyncio.gather(cases_written, self.keeper.synced())

    def _readiness(self) -> Response:
        if self.ready:
            return Response(HTTPStatus.OK, b"ready\n")
        return Response(HTTPStatus.SERVICE_UNAVAILABLE, b"waiting for the broker\n")
