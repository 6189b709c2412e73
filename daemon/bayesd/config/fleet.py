"""The [fleet] section, and the inventory matched to the kinds."""

import math
import unicodedata
from collections.abc import Mapping, Sequence

from bayesd.config.inventory import Entry
from bayesd.config.kinds import KindReader
from bayesd.config.section import Section, from_text, one_or_more, text, truth, whole_number
from bayesd.config.specs import ASSET, FleetSpec, Kind, Listing
from bayesd.errors import ConfigError
from bayesd.notation.topics import Choices, is_chosen, topic_level
from bayesd.notation.values import fold
from bayesd_engine import unknown

FLEET_KEYS = ("inventory", "only", "only_listed", "ignore", "max_assets")
MAX_ASSETS, MOST_CHOSEN = 200_000, 1000


def read_fleet(section: Section, entries: Sequence[Entry], kinds: Mapping[str, KindReader]) -> FleetSpec:
    section.depend("only_listed", on="inventory")
    max_assets = section.get("max_assets", whole_number(1, 10**9), MAX_ASSETS)
    only = _read_share(section, [reader.kind for reader in kinds.values()])
    entries, others = _divide(entries, only)
    if others and not entries and section.get("only_listed", truth, False):
        raise section.fault("no asset in the inventory is chosen, so nothing would be diagnosed", "only")
    if len(entries) > max_assets:
        raise section.fault(
            f"the inventory lists {len(entries)} assets, which is more than {max_assets}", "max_assets"
        )
    listed: dict[str, Listing] = {}
    owners: dict[tuple[str, str], str] = {}
    spellings: dict[tuple[str, str], str] = {}
    for entry in entries:
        try:
            listing = _listing(entry, kinds)
            for name in dict.fromkeys((entry.name, *entry.aliases)):
                if (listing.kind.name, name) in owners or entry.name in listed:
                    raise ValueError(f'the name "{name}" is listed twice')
                owners[listing.kind.name, name] = entry.name
            for label, value in listing.labels.items():
                if (first := spellings.setdefault((label, fold(value)), value)) != value:
                    raise ValueError(f'{label}: "{value}" and "{first}" would be different; spell them alike')
            listed[entry.name] = listing
        except ValueError as error:
            raise ConfigError(f"{entry.place}: {error}") from None
    return FleetSpec(
        listed=listed,
        aliases={key: owner for key, owner in owners.items() if key[1] != owner},
        only_listed=section.get("only_listed", truth, False),
        ignored=frozenset(section.get("ignore", one_or_more(text), ())).union(others),
        only=only,
        max_assets=max_assets,
    )


def _read_share(fleet: Section, kinds: Sequence[Kind]) -> Choices:
    """Whatever names an asset must show whose it is, or several daemons would diagnose the same one."""
    section = fleet.section("only")
    only = {label: section.need(label, one_or_more(from_text(_label))) for label in section.entries}
    if not 0 < math.prod(map(len, only.values())) <= MOST_CHOSEN:
        raise section.fault(f"expected 1 to {MOST_CHOSEN} values, or combinations of them")
    if ASSET in only:
        raise section.fault("choose single assets with an inventory and only_listed", ASSET)
    for sensor in (
        sensor for kind in kinds for sensor in kind.sensors if sensor.topic and sensor.names_asset
    ):
        lacking = only.keys() - (sensor.topic.captures if sensor.topic else ())
        if lacking and not fleet.get("only_listed", truth, False):
            cause = f'the topic of "{sensor.name}" has no {{{min(lacking)}}}'
            raise section.fault(f"{cause}; add that, or give it in an inventory and set only_listed = true")
    return only


def _label(value: str) -> str:
    if set("{},") & set(value):
        raise ValueError('expected a value without braces or commas, or a list such as ["a", "b"]')
    return topic_level(value)


def _divide(entries: Sequence[Entry], only: Choices) -> tuple[list[Entry], list[str]]:
    """The entries that are this daemon's, and every name of the others."""
    ours, others = list[Entry](), list[str]()
    loose = {label: {_loosely(value): value for value in values} for label, values in only.items()}
    for entry in entries:
        if lacking := [label for label in only if fold(label) not in entry.labels]:
            raise ConfigError(f"{entry.place}: give its {lacking[0]}, by which fleet.only chooses")
        labels = {label: entry.labels[fold(label)] for label in only}
        for label, value in labels.items():  # a slip would leave the asset to no daemon at all
            if value not in only[label] and (meant := loose[label].get(_loosely(value))):
                raise ConfigError(
                    f'{entry.place}: {label}: "{value}" is "{meant}" in fleet.only; spell them alike'
                )
        if is_chosen(labels, only):
            ours.append(entry)
        else:
            others += entry.name, *entry.aliases
    return ours, others


def _loosely(value: str) -> str:
    return fold(unicodedata.normalize("NFKC", value)).rstrip(".")


def _listing(entry: Entry, kinds: Mapping[str, KindReader]) -> Listing:
    # Without [kinds], a column of that name is just one more thing that the spreadsheet knows.
    if len(kinds) == 1 and "" in kinds:
        name = ""
    elif entry.kind is None:
        if len(kinds) > 1 and "" not in kinds:
            raise ValueError(f"say which kind it is: {', '.join(kinds)}")
        name = next(iter(kinds))
    elif (name := next((known for known in kinds if fold(known) == fold(entry.kind)), "")) == "":
        raise ValueError(unknown("kind", entry.kind, filter(None, kinds)))
    kind = kinds[name].with_overrides(entry.overrides)
    if kind.only_asset not in (None, entry.name):
        raise ValueError(f'no message names an asset, so the only one is "{kind.only_asset}"')
    if not kind.only_asset and not entry.name.endswith(kind.suffix):
        raise ValueError(f'assets of this kind have a suffix, so list it as "{entry.name}{kind.suffix}"')
    return Listing(
        kind, {label: entry.labels[fold(label)] for label in kind.labels if fold(label) in entry.labels}
    )
