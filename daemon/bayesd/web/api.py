"""The JSON interface under /api."""

from collections.abc import Callable
from http import HTTPStatus

import msgspec

from bayesd.core import Core
from bayesd.core.assets import Asset
from bayesd.core.views.schema import Detail, ModelView, Row, WhatIf
from bayesd.web import static
from bayesd.web.history import Entry, History
from bayesd.web.http import Page, Query, Response
from bayesd.web.layouts import Layouts
from bayesd.web.ranking import Ranking

USUAL_ROWS, MOST_ROWS = 50, 500


class Fleet(msgspec.Struct):
    time: str
    instance: str
    connected: bool  # if not, what follows is ageing
    assets: int
    attention: int
    active: int
    matching: int
    rows: list[Row]
    no_data: int
    conflicting: int


class NotFound(ValueError):
    pass


class Api:
    def __init__(self, core: Callable[[], Core], history: History) -> None:
        self._core, self._history = core, history
        self._ranking = Ranking(lambda: core().viewer)
        self._layouts = Layouts()

    def pages(self) -> dict[str, Page]:
        return {
            **static.pages(),
            "/api/fleet": _json(self._fleet)._replace(prepare=lambda _: self._ranking.refresh()),
            "/api/asset": _json(self._detail),
            "/api/model": _json(self._model)._replace(prepare=self._lay_out),
            "/api/whatif": _json(self._what_if),
            "/api/history": _json(self._list_history),
        }

    def _fleet(self, query: Query) -> Fleet:
        core, ranking, start = self._core(), self._ranking, _count(query, "offset", 0)
        matching = ranking.matching(query.get("find", ""))
        rows = [core.viewer.row(asset, "brief" in query) for asset in matching[start : start + _limit(query)]]
        counts = len(ranking.assets), ranking.attention, ranking.active, len(matching)
        undiagnosed_counts = ranking.no_data_count, ranking.conflict_count
        return Fleet(core.viewer.time, core.site.instance, core.listening, *counts, rows, *undiagnosed_counts)

    def _detail(self, query: Query) -> Detail:
        return self._core().viewer.detail(self._asset(query), query.get("alarm"))

    def _list_history(self, query: Query) -> list[Entry]:
        name = query.get("asset")
        alarms = asset.all_alarms() if (asset := self._core().viewer.assets.get(name or "")) else ()
        return self._history.list_entries(name, [alarm.spec.name for alarm in alarms], _limit(query))

    async def _lay_out(self, query: Query) -> None:
        if asset := self._core().viewer.assets.get(query.get("asset", "")):
            await self._layouts.prepare(asset.kind)

    def _model(self, query: Query) -> ModelView:
        kind = self._asset(query).kind
        return self._core().viewer.model(kind, self._layouts.of(kind))

    def _what_if(self, query: Query) -> WhatIf:
        changes = {key.removeprefix("set."): state for key, state in query.items() if key.startswith("set.")}
        return self._core().viewer.what_if(self._asset(query), changes, query.get("alarm"))

    def _asset(self, query: Query) -> Asset:
        if "asset" not in query:
            raise ValueError("name an asset, as in ?asset=hilltop")
        if not (asset := self._core().viewer.assets.get(query["asset"])) or not asset.is_known():
            raise NotFound(f'there is no asset "{query["asset"]}"')
        return asset


def _json(answer: Callable[[Query], object]) -> Page:
    def render(query: Query) -> Response:
        try:
            status, body = HTTPStatus.OK, answer(query)
        except ValueError as error:
            status = HTTPStatus.NOT_FOUND if isinstance(error, NotFound) else HTTPStatus.BAD_REQUEST
            body = {"error": str(error)}
        return Response(status, msgspec.json.encode(body), "application/json")

    return Page(render, private=True)


def _limit(query: Query) -> int:
    return min(_count(query, "limit", USUAL_ROWS), MOST_ROWS)


def _count(query: Query, key: str, default: int) -> int:
    if not (text := query.get(key, str(default))).isdecimal() or len(text) > 9:
        raise ValueError(f"{key}: expected a whole number")
    return int(text)
