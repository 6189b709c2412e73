"""Runs the outputs that are on, over a connection of their own, so that no event waits behind them."""

import asyncio
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import NoReturn

from bayesd.config import Site
from bayesd.config.specs import OutputsSpec
from bayesd.core import Event
from bayesd.logs import log
from bayesd.mqtt import Batch, BrokerError, Connection, connect
from bayesd.outputs.beliefs import Beliefs
from bayesd.outputs.dialect import Dialect, Place
from bayesd.outputs.home_assistant import HomeAssistant
from bayesd.outputs.mirror import Mirror
from bayesd.outputs.pacing import InFlight, Pacer
from bayesd.outputs.places import PlacesFile
from bayesd.outputs.source import Source
from bayesd.outputs.thin_edge import ThinEdge
from bayesd.outputs.topic_index import TopicIndex, get_index_path

DIALECTS: dict[str, Callable[[Place, Source], Dialect]] = {
    "thin_edge": ThinEdge,
    "home_assistant": HomeAssistant,
}
LOOK_EVERY_S = 0.1
FIRST_RETRY_S, LONGEST_RETRY_S = 1.0, 60.0


class Outputs:
    def __init__(self, source: Source, state_folder: Path | None) -> None:
        self._source, self._file = source, PlacesFile(state_folder)
        self._state_directory = state_folder
        self._beliefs = Beliefs(source)
        self._reloaded = asyncio.Event()
        self._mirrors: dict[Place, Mirror] = {}
        self._add_mirrors([place for place in self._file.places if place.system in DIALECTS])

    def note(self, event: Event) -> None:
        for mirror in self._mirrors.values():
            mirror.note(event.asset)

    def follow_configuration(self) -> None:
        self._reloaded.set()

    async def serve(self) -> NoReturn:
        """For as long as the daemon's main connection lasts. Trouble here never ends that one."""
        while not self._source.core().listening:  # until then, the broker may have alarms for us to adopt
            await asyncio.sleep(LOOK_EVERY_S)
        while True:
            await self._serve_until_changed(self._source.core().site)

    async def _keep_connected(self, site: Site) -> None:
        """Retries inside the task group, which would drop a cancellation that came with an error."""
        retry_s, clock = FIRST_RETRY_S, asyncio.get_running_loop().time
        while True:
            began = clock()
            try:
                return await self._connect(site)
            except BrokerError as error:
                log.warning("the outputs are waiting for the broker", reason=str(error))
                retry_s = FIRST_RETRY_S if clock() - began > LONGEST_RETRY_S else retry_s
                await asyncio.sleep(retry_s)
                retry_s = min(2 * retry_s, LONGEST_RETRY_S)

    async def _serve_until_changed(self, site: Site) -> None:
        async with asyncio.TaskGroup() as tasks:
            work = tasks.create_task(self._keep_connected(site), name="outputs")
            while self._source.core().site.outputs == site.outputs:
                await self._reloaded.wait()
                self._reloaded.clear()
            work.cancel()

    async def _connect(self, site: Site) -> None:
        wanted = _places(site)
        self._add_mirrors(wanted)
        for place, mirror in self._mirrors.items():
            mirror.retired = place not in wanted
        self._file.save(list(self._mirrors))
        if self._mirrors or site.outputs.beliefs_every:
            client_id = f"{site.prefix}-{site.instance}-outputs".replace("/", "-")
            qos = self._source.get_publish_qos()
            async with connect(site.broker, client_id, self._hear, qos=qos) as connection:
                await self._use(connection, site.outputs)

    async def _use(self, connection: Connection, spec: OutputsSpec) -> None:
        # Before we send anything, as a broker whose queue for us overflows may drop acknowledgements too.
        for mirror in self._mirrors.values():
            await mirror.survey(connection)
        in_flight = InFlight(connection)
        work = [asyncio.create_task(self._mirror(system, Pacer(in_flight))) for system in DIALECTS]
        if spec.beliefs_every:
            work.append(asyncio.create_task(self._beliefs.publish(Pacer(in_flight), spec.beliefs_every)))
        holding = asyncio.create_task(connection.hold())
        try:
            for ended in islice(asyncio.as_completed([*work, holding]), len(work)):
                await ended
        finally:
            for task in (*work, holding):
                task.cancel()

    async def _mirror(self, system: str, pacer: Pacer) -> None:
        """The retired go first, as under a new instance's name we may take over the same topics."""
        places = [place for place in self._mirrors if place.system == system]
        for place in sorted(places, key=lambda place: not self._mirrors[place].retired):
            if (mirror := self._mirrors[place]).retired:
                await mirror.erase(pacer)
                del self._mirrors[place]
                self._file.save(list(self._mirrors))
                log.info("removed an output's retained messages", output=system, root=place.root)
            else:
                await mirror.maintain(pacer)

    def _add_mirrors(self, places: list[Place]) -> None:
        for place in places:
            if place not in self._mirrors:
                index = TopicIndex(self._state_directory and get_index_path(self._state_directory, place))
                self._mirrors[place] = Mirror(
                    DIALECTS[place.system](place, self._source), self._source, index
                )

    def _hear(self, batch: Batch) -> None:
        for topic, payload, retained in batch.messages:
            for mirror in self._mirrors.values():
                mirror.hear(topic.decode(errors="replace"), payload, retained)


def _places(site: Site) -> list[Place]:
    roots = {system: getattr(site.outputs, system) for system in DIALECTS}
    return [Place(system, root, site.prefix, site.instance) for system, root in roots.items() if root]
