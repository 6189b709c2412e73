"""The assets of one kind, and the sensors and neighbourhoods that they share."""

import math
from collections.abc import Iterator, Mapping

from bayesd.config.specs import FleetSpec, Kind
from bayesd.core.agenda import Agenda
from bayesd.core.assets import Asset
from bayesd.core.blueprints import Blueprint
from bayesd.core.findings.neighbours import Neighbour, Neighbourhood
from bayesd.core.sensors.sensor import GRACE, Sensor
from bayesd.core.work import Work
from bayesd.errors import Rejected
from bayesd.notation.topics import is_chosen, topic_level

NEVER_MAX_AGE_S = 3600.0  # for how long a reading with no max_age keeps its asset from moving
TWIN_MARK = "@"
FEWEST_GROUPS = 200_000  # shared sensors and neighbourhoods that there is always room for


class Fleet:
    def __init__(self, kind: Kind, spec: FleetSpec, assets: dict[str, Asset], agenda: Agenda) -> None:
        """`assets` holds those of every kind, as their names must be unique."""
        self.kind = kind
        self.sensor_count = 0
        self._spec, self._assets, self._agenda = spec, assets, agenda
        self._blueprints = {kind: Blueprint(kind, agenda)}
        self.readers = self._blueprints[kind].readers
        self._label_names = kind.labels | spec.only.keys()
        self._selectors = {n: s.shared_by for n, s in enumerate(kind.sensors) if s.shared_by is not None}
        self._shared: dict[tuple[int, tuple[str, ...]], Sensor] = {}
        self._twins: dict[str, list[Asset]] = {}  # by the asset whose name their messages use
        self._neighbourhoods: dict[tuple[int, str], Neighbourhood] = {}

    def start(self, now: float) -> Work[None]:
        for name, listing in self._spec.listed.items():
            if listing.kind.plan is self.kind.plan:
                self._new_asset(name, listing.kind, listing.labels, now).listed_at = now
                yield

    def takes(self, labels: Mapping[str, str]) -> bool:
        """Whether these are within this daemon's share of the fleet."""
        return is_chosen(labels, self._spec.only)

    def find(self, given: str | None) -> Asset | None:
        return self._assets.get(self._name_for(given))

    def find_matching(self, given: str | None, captures: Mapping[str, str]) -> Asset | None:
        """Return the asset of this name whose topics so far agree with `captures`."""
        if (first := self.find(given)) is None:
            return None
        candidates = (first, *self._twins.get(first.name, ()))
        return next((asset for asset in candidates if not _list_differences(asset, captures)), None)

    def create_twin(self, first: Asset, captures: Mapping[str, str], now: float) -> Asset | None:
        """Return a second asset for `captures`, or None if `first` is not live and so may have moved."""
        if not any(_is_live(sensor, now) for sensor in first.sensors if sensor and sensor.reader.spec.is_own):
            return None
        given = TWIN_MARK.join(
            [first.name.removesuffix(self.kind.suffix), *_list_differences(first, captures)]
        )
        while self.find(given):
            given += TWIN_MARK
        self.check_new_asset(given)
        self.register_twin(twin := self._new_asset(self._name_for(given), self.kind, {}, now), first.name)
        return twin

    def register_twin(self, twin: Asset, first_name: str) -> None:
        twin.twin_of = first_name
        self._twins.setdefault(first_name, []).append(twin)

    def _name_for(self, given: str | None) -> str:
        return (
            self.kind.only_asset
            or self._spec.aliases.get((self.kind.name, given or ""))
            or f"{given or ''}{self.kind.suffix}"
        )

    def asset(self, given: str | None, now: float) -> Asset:
        """The asset that a message means by this name. It appears now if it is new."""
        if asset := self.find(given):
            if asset.kind.plan is not self.kind.plan:
                raise Rejected("other_kind")
            return asset
        self.check_new_asset(given)
        return self._new_asset(self._name_for(given), self.kind, {}, now)

    def check_new_asset(self, given: str | None) -> None:
        """Raise Rejected if no asset can be created under this name."""
        if given in self._spec.ignored or (self._spec.only_listed and not self.kind.only_asset):
            raise Rejected("unlisted")
        try:
            topic_level(self.kind.only_asset or given or "")
        except ValueError as error:
            raise Rejected("bad_name", str(error)) from None
        if len(self._assets) >= self._spec.max_assets:
            raise Rejected("too_many_assets")

    def revive(self, name: str, labels: Mapping[str, str], was_listed: bool, now: float) -> Asset | None:
        """An asset that existed before, unless the configuration no longer has room for it."""
        try:
            if name not in self._spec.listed and (was_listed or not self.takes(labels)):
                return None
            given = name if name in self._spec.listed else name.removesuffix(self.kind.suffix)
            asset = self._assets.get(name) or (
                self.asset(given, now) if self._name_for(given) == name else None
            )
        except Rejected:
            return None
        if asset is None or asset.kind.plan is not self.kind.plan:
            return None
        self.label(asset, self.labels_for(asset, labels), now)
        return asset

    def revive_shared(self, name: str, labels: Mapping[str, str], now: float) -> Sensor | None:
        for number, names in self._selectors.items():
            if self.kind.sensors[number].name == name and {*names} == labels.keys():
                return self.shared_sensor(number, labels, now)
        return None

    def shared_sensors(self) -> Iterator[tuple[dict[str, str], Sensor]]:
        """Each with the labels that select it."""
        for (number, values), sensor in self._shared.items():
            yield dict(zip(self._selectors[number], values, strict=True)), sensor

    def shared_sensor(self, number: int, labels: Mapping[str, str], now: float) -> Sensor:
        if (key := self._key(number, labels)) not in self._shared:
            blueprint = self._blueprints[self.kind]
            upstream = tuple(self.shared_sensor(above, labels, now) for above in blueprint.upstream[number])
            self._shared[key] = blueprint.sensor(number, [], now)
            self._shared[key].follow(upstream)
            self.sensor_count += 1
        return self._shared[key]

    def check_room(self) -> None:
        """Topics can bring new labels without end, so what those select is limited as assets are."""
        if len(self._shared) + len(self._neighbourhoods) >= max(self._spec.max_assets, FEWEST_GROUPS):
            raise Rejected("too_many_assets")

    def has_shared_sensor(self, number: int, labels: Mapping[str, str]) -> bool:
        return self._key(number, labels) in self._shared

    def _key(self, number: int, labels: Mapping[str, str]) -> tuple[int, tuple[str, ...]]:
        return number, tuple(labels[name] for name in self._selectors[number])

    def labels_for(self, asset: Asset, captures: Mapping[str, str]) -> dict[str, str]:
        """The captures that matter as labels, less those that the inventory has settled."""
        listing = self._spec.listed.get(asset.name)
        names = self._label_names - listing.labels.keys() if listing else self._label_names
        return {name: value for name, value in captures.items() if name in names}

    def label(self, asset: Asset, labels: Mapping[str, str], now: float) -> None:
        """Give the asset these labels, and with them its shared sensors and its neighbours."""
        asset.labels = labels = {**asset.labels, **labels}
        for number, names in self._selectors.items():
            if all(name in labels for name in names):
                sensor, before = self.shared_sensor(number, labels, now), asset.sensors[number]
                if sensor is not before:
                    if before:
                        before.assets.remove(asset)
                    sensor.assets.append(asset)
                    self._attach(asset, number, sensor)
        # Followers first, so that their need for repeats passes all the way up.
        for number, upstream in reversed(list(enumerate(self._blueprints[asset.kind].upstream))):
            if upstream and number not in self._selectors and (own := asset.sensors[number]):
                own.follow(tuple(asset.sensors[above] for above in upstream))
        for evidence in asset.evidence:
            if isinstance(evidence, Neighbour) and (label := evidence.rules.label) in (None, *labels):
                key = evidence.number, labels[label] if label else ""
                if key not in self._neighbourhoods:
                    self._neighbourhoods[key] = Neighbourhood(evidence.rules, evidence.finder)
                evidence.join(self._neighbourhoods[key])

    def _new_asset(self, name: str, kind: Kind, labels: Mapping[str, str], now: float) -> Asset:
        if kind not in self._blueprints:
            self._blueprints[kind] = Blueprint(kind, self._agenda)
        asset = self._assets[name] = Asset(name, kind, self._agenda)
        alone = [asset]
        for number in range(len(kind.sensors)):
            if number not in self._selectors:
                self._attach(asset, number, self._blueprints[kind].sensor(number, alone, now))
                self.sensor_count += 1
        self.label(asset, labels, now)
        return asset

    def _attach(self, asset: Asset, number: int, sensor: Sensor) -> None:
        asset.sensors[number] = sensor
        for evidence in sensor.evidence:
            asset.evidence[evidence.number] = evidence
            self._agenda.touched.setdefault(asset, []).append(evidence.number)


def _list_differences(asset: Asset, captures: Mapping[str, str]) -> list[str]:
    """Return the values of `captures` that contradict the asset's."""
    return [value for name, value in captures.items() if asset.captures.get(name, value) != value]


def _is_live(sensor: Sensor, now: float) -> bool:
    spec = sensor.reader.spec
    has_reported = sensor.reading if spec.hidden else sensor.last_reading is not None
    max_age = spec.max_age if spec.max_age < math.inf else NEVER_MAX_AGE_S
    return bool(spec.topic and has_reported) and now - sensor.dated <= max_age + GRACE
