"""From a topic to the sensors that it feeds, matched once and then remembered."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from bayesd.config.specs import ASSET, ENTITY_MARK, THIN_EDGE_MARK
from bayesd.core.assets import Asset
from bayesd.core.fleet import Fleet
from bayesd.core.intake.payloads import Decoder
from bayesd.core.intake.reader import Reader
from bayesd.core.reports import Reports
from bayesd.core.sensors.sensor import Sensor
from bayesd.errors import Rejected
from bayesd.notation.topics import topic_level

# Wildcards can match without end, so only this many topics are remembered, beyond a few for each sensor.
SPARE_ROUTES, ROUTES_PER_SENSOR = 20_000, 4
MAX_UNROUTED, LONGEST_REMEMBERED_TOPIC = 20_000, 512

OWN_BRANCHES = ("events", "alarms", "status", "beliefs", "commands", "replies")


class Match(NamedTuple):
    """A configured sensor whose topic matched."""

    fleet: Fleet
    number: int
    captures: Mapping[str, str]

    @property
    def reader(self) -> Reader:
        return self.fleet.readers[self.number]


# The sensors that decode a topic's payloads alike: the simple ones, and the others, with a Match where
# only the payload can say which asset is meant. Last come those with another decoder, which are rare.
# It is one plain tuple, as each further object costs every message a fetch from memory.
Route = tuple[Decoder, tuple[Sensor, ...], tuple[Sensor | Match, ...], "Route | None"]


class Router:
    def __init__(self, fleets: Sequence[Fleet], prefix: str, reports: Reports) -> None:
        self.routes: dict[bytes, Route] = {}
        self._unrouted: dict[bytes, str] = {}  # with the reason
        self._labelling: dict[Asset, list[bytes]] = {}  # the remembered topics that gave each its labels
        self._fleets, self._reports = fleets, reports
        self._output = tuple(f"{prefix}/{branch}/" for branch in OWN_BRANCHES)
        topics = (sensor.topic for fleet in fleets for sensor in fleet.kind.sensors)
        self._reads_own_output = any(topic and topic.text.startswith(self._output) for topic in topics)

    def resolve(self, topic: bytes, retained: bool, now: float) -> Route | None:
        """For a topic that is not in `routes`. One that is for no sensor is counted as a rejection."""
        if (reason := self._unrouted.get(topic)) is None:
            try:
                return self._build(topic, retained, now)
            except Rejected as rejection:
                reason = rejection.reason
            if len(self._unrouted) >= MAX_UNROUTED:
                self._unrouted.clear()
            if len(topic) <= LONGEST_REMEMBERED_TOPIC:
                self._unrouted[topic] = reason
        self._reports.reject(reason, topic, now)
        return None

    def matches(self, topic: str) -> Iterator[Match]:
        ours = self._is_ours(topic)
        for fleet in self._fleets:
            for number, reader in enumerate(fleet.readers):
                # Our own output is read only by a topic that spells it out, never by a wildcard.
                pattern = reader.spec.topic
                if not pattern or (ours and not self._is_ours(pattern.text)):
                    continue
                if (captures := pattern.match(topic)) is not None and fleet.takes(captures):
                    yield Match(fleet, number, captures)

    def is_own_output_read(self, topic: str) -> bool:
        """Whether a sensor reads this topic of the daemon's own."""
        return self._reads_own_output and any(self.matches(topic))

    def reader_for(self, match: Match) -> Reader:
        """With the overrides of the asset that the topic names, if that exists."""
        asset = match.fleet.find(match.captures.get(ASSET))
        sensor = asset.sensors[match.number] if asset and asset.kind.plan is match.fleet.kind.plan else None
        return sensor.reader if sensor else match.reader

    def locate(
        self, match: Match, name: str | None, retained: bool, now: float
    ) -> tuple[Sensor, Asset | None]:
        """The sensor, and its asset unless it is shared."""
        fleet, number, captures = match
        if match.reader.spec.shared_by is not None:
            if not fleet.has_shared_sensor(number, captures):
                fleet.check_room()
            return fleet.shared_sensor(number, captures, now), None
        asset = self.locate_asset(fleet, name, captures, retained, now)
        sensor = asset.sensors[number]
        assert sensor is not None
        return sensor, asset

    def locate_asset(
        self, fleet: Fleet, name: str | None, captures: Mapping[str, str], retained: bool, now: float
    ) -> Asset:
        """Under other captures, a live asset's name means a second asset, and an idle one has moved."""
        first, captures = fleet.asset(name, now), _omit_asset(captures)
        asset = fleet.find_matching(name, captures) or self._create_twin(fleet, first, captures, now)
        if asset is None:
            if retained:  # it may be from before the move
                return first
            fleet.check_room()
            text = "an asset has moved, since its name has appeared in another topic"
            self._reports.notify(
                "warning", text, now, asset=first.name, before=first.captures, after=captures
            )
            for topic in self._labelling.pop(asset := first, ()):
                self.routes.pop(topic, None)
        if not captures.items() <= asset.captures.items():
            asset.captures = {**asset.captures, **captures}
        if not (labels := fleet.labels_for(asset, captures)).items() <= asset.labels.items():
            fleet.label(asset, labels, now)
        return asset

    def _create_twin(
        self, fleet: Fleet, first: Asset, captures: Mapping[str, str], now: float
    ) -> Asset | None:
        if twin := fleet.create_twin(first, captures, now):
            text = "two live assets have one name, so the second gets another"
            self._reports.notify("warning", text, now, asset=first.name, second=twin.name)
        return twin

    def has_sensor(self, match: Match, name: str | None) -> bool:
        """Whether `locate` would create and move nothing."""
        if match.reader.spec.shared_by is not None:
            return match.fleet.has_shared_sensor(match.number, match.captures)
        return match.fleet.find_matching(name, _omit_asset(match.captures)) is not None

    def _is_ours(self, topic: str) -> bool:
        """Whatever [outputs] says, as the broker may still retain what an earlier configuration sent."""
        return topic.startswith(self._output) or ENTITY_MARK in topic or THIN_EDGE_MARK in topic

    def _build(self, topic: bytes, retained: bool, now: float) -> Route | None:
        targets: dict[Decoder, list[Sensor | Match]] = {}
        labelled: set[Asset] = set()
        rejection = Rejected("unrouted")
        matches, undecided = list(self.matches(topic.decode(errors="replace"))), False
        contested = len({match.fleet for match in matches}) > 1
        for match in matches:
            try:
                _check_names(match.captures)
                target: Sensor | Match = match
                spec, name = match.reader.spec, match.captures.get(ASSET)
                if contested and name and not match.fleet.find(name):
                    undecided = True  # the kind that first gets a real reading has the asset
                    if spec.hidden:
                        continue
                elif not (spec.extraction.asset or self.has_sensor(match, name)):
                    _check_capacity(match, name)
                    undecided = True  # only a decodable reading creates an asset or a shared sensor
                elif not spec.extraction.asset:
                    target, asset = self.locate(match, name, retained, now)
                    if asset and _omit_asset(match.captures):
                        labelled.add(asset)
                targets.setdefault(match.reader.decode, []).append(target)
            except Rejected as refusal:
                rejection = refusal
        if not (targets or undecided):
            raise rejection
        route: Route | None = None
        for decode, found in reversed(targets.items()):
            simple = tuple(each for each in found if isinstance(each, Sensor) and each.reader.is_simple)
            route = decode, simple, tuple(each for each in found if each not in simple), route
        if route and not undecided and len(topic) <= LONGEST_REMEMBERED_TOPIC:
            if len(self.routes) >= SPARE_ROUTES + ROUTES_PER_SENSOR * sum(
                f.sensor_count for f in self._fleets
            ):
                self.routes.clear()
                self._labelling.clear()
                self._reports.counts.route_overflows += 1
                self._reports.notify("warning", "too many different topics to remember their routes", now)
            self.routes[topic] = route
            for asset in labelled:
                self._labelling.setdefault(asset, []).append(topic)
        return route


def _check_capacity(match: Match, name: str | None) -> None:
    """Raise Rejected if the match's sensor cannot be created."""
    if match.reader.spec.shared_by is not None:
        match.fleet.check_room()
    elif not match.fleet.find(name):
        match.fleet.check_new_asset(name)


def _omit_asset(captures: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in captures.items() if name != ASSET}


def _check_names(captures: Mapping[str, str]) -> None:
    try:
        for name in captures.values():
            topic_level(name)
    except ValueError:
        raise Rejected("bad_name") from None
