"""The fleet with the worst first. It is sorted only while someone looks, and in slices."""

import asyncio
import math
import time
from collections.abc import Callable, Collection, Sequence

from bayesd.config.specs import SENSOR_LOST
from bayesd.core.alarms import Alarm
from bayesd.core.assets import Asset
from bayesd.core.built_in_alarms import list_lost_sensors
from bayesd.core.views.alarm_states import list_tags
from bayesd.core.views.coverage import has_data
from bayesd.core.views.priority import ACTIVE, ATTENTION, compute_max_priority
from bayesd.core.views.viewer import Viewer

SLICE = 200  # assets between turns of the event loop
REST_RATIO = 50  # so that it takes at most a fiftieth of the daemon's time
MOST_WORDS = 8  # of a search, as each costs a pass over the fleet


class Ranking:
    def __init__(self, viewer: Callable[[], Viewer]) -> None:
        self.assets: list[Asset] = []
        self.attention = self.active = 0  # how many assets have such an alarm
        self.no_data_count = self.conflict_count = 0  # of assets, with or without an active alarm
        self._texts: dict[Asset, str] = {}  # what a search looks through
        self._viewer = viewer
        self._ranked: Viewer | None = None  # a reload brings another
        self._fresh_until = -math.inf
        self._ranking = asyncio.Lock()

    async def refresh(self) -> None:
        async with self._ranking:
            if time.monotonic() >= self._fresh_until:
                await self._rank(self._viewer())
            while self._viewer() is not self._ranked:
                await self._rank(self._viewer())

    def matching(self, search: str) -> list[Asset]:
        """Those with every word somewhere in their name, kind, labels, tags or notable alarms."""
        found, texts = self.assets, self._texts
        for word in search.casefold().split()[:MOST_WORDS]:
            found = [asset for asset in found if word in texts[asset]]
        return found

    async def _rank(self, viewer: Viewer) -> None:
        assets, urgencies, texts = list(viewer.assets.values()), dict[Asset, float](), dict[Asset, str]()
        attention, active, no_data_count, conflict_count, spent = 0, 0, 0, 0, 0.0
        for start in range(0, len(assets), SLICE):
            began = time.thread_time()
            for asset in filter(Asset.is_known, assets[start : start + SLICE]):
                without_data = viewer.list_alarms_without_data(asset)
                urgency, notable_alarms = compute_max_priority(asset, without_data)
                urgencies[asset] = urgency
                texts[asset] = _build_search_text(asset, notable_alarms, without_data)
                no_data_count += not has_data(asset, without_data)
                conflict_count += bool(asset.conflict)
                attention += urgency >= ATTENTION
                active += urgency >= ACTIVE
            spent += time.thread_time() - began
            await asyncio.sleep(0)
        self.assets = sorted(urgencies, key=urgencies.__getitem__, reverse=True)
        self.attention, self.active, self._texts, self._ranked = attention, active, texts, viewer
        self.no_data_count, self.conflict_count = no_data_count, conflict_count
        self._fresh_until = time.monotonic() + REST_RATIO * spent


def _build_search_text(asset: Asset, notable_alarms: Sequence[Alarm], without_data: Collection[int]) -> str:
    """Return the words that the asset's row shows. A tag with an underscore matches each of its words."""
    words = [asset.name, asset.kind.name, *asset.labels, *asset.labels.values()]
    if without_data or not (asset.alarms or asset.reporting):
        words.append("no_data" if has_data(asset, without_data) else "no_data usable reading")
    if asset.conflict:
        words += "conflict", *asset.describe_conflict()
        words += (f"blocked {asset.alarms[index].spec.name}" for index in asset.blocked_alarms)
    for alarm in notable_alarms:
        words += alarm.spec.name, *list_tags(asset, alarm, without_data)
        if alarm.active or alarm.is_pending:
            words += alarm.spec.summary, alarm.spec.severity
        if alarm.active and alarm.spec.name == SENSOR_LOST:
            words += (sensor.reader.spec.name for sensor in list_lost_sensors(asset))
    return " ".join(words).casefold()
