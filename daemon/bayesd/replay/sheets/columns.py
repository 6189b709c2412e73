"""What each column of a table of readings holds, going by its heading."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from bayesd.config.specs import ASSET
from bayesd.notation.values import plainly
from bayesd_engine import unknown

# Each role's usual headings, the likeliest first.
TIME = ("timestamp", "datetime", "time", "dateandtime", "ts", "tst", "utc", "localtime", "epoch", "date")
ASSET_NAME = (ASSET, "assetname", "assetid", "site", "device")
SENSOR = ("sensor", "tag", "tagname", "sensorname")

_UNIT = re.compile(r"\s*[(\[][^()\[\]]*[)\]]$")
_UTC = re.compile(r"utc[)\]]?$", re.IGNORECASE)


class Names:
    """Finds a name whatever its letter case and punctuation, and with a unit after it: "Volts (V)"."""

    def __init__(self, names: Iterable[str]) -> None:
        self.all = list(dict.fromkeys(names))
        self._by_spelling = {_plain(name): name for name in self.all} | {name: name for name in self.all}

    def find(self, text: str) -> str | None:
        return self._by_spelling.get(text) or self._by_spelling.get(_plain(text))


@dataclass(frozen=True)
class Long:
    """A row per reading."""

    sensor: int
    value: int
    quality: int | None


@dataclass(frozen=True)
class Layout:
    time: tuple[int, ...]  # one column, or the date's and the time of day's
    says_utc: bool
    names: dict[str, int]  # the asset's column, and those of labels
    readings: dict[str, int] | Long  # a wide table has a column per sensor
    unused: list[str]


def is_header(cells: list[str]) -> bool:
    # A report's settings, such as "Date, 2027-01-15", may come above the header.
    named = [_role(cell) for cell in cells if cell and not cell[0].isdigit() and not cell.endswith(":")]
    return len(named) > 1 and any(name in TIME for name in named)


def find_layout(columns: list[str], sensors: Names, labels: Names) -> Layout:
    """Raises ValueError unless some column holds readings."""
    free = {index: heading for index, heading in enumerate(columns) if heading}
    roles = {_role(heading): index for index, heading in reversed(free.items())}

    def take(*headings: str) -> int | None:
        for heading in headings:
            if roles.get(heading) in free:
                del free[roles[heading]]
                return roles[heading]
        return None

    def take_named(names: Names) -> dict[str, int]:
        found: dict[str, int] = {}
        for index in list(free):
            if name := names.find(free[index]):
                if name in found:
                    raise ValueError(
                        f'"{columns[found[name]]}" and "{free[index]}" are both columns of {name}'
                    )
                found[name] = index
                del free[index]
        return found

    parts = (take("date"), take("time")) if {"date", "time"} <= roles.keys() else (take(*TIME),)
    time = tuple(index for index in parts if index is not None)
    readings: dict[str, int] | Long
    if "value" in roles and (sensor := take(*SENSOR)) is not None and (value := take("value")) is not None:
        readings = Long(sensor, value, take("quality"))
    elif not (readings := take_named(sensors)):
        take(*ASSET_NAME)
        cause = 'no column is named after a sensor, and there are no columns "sensor" and "value"'
        raise ValueError(cause + strangers(free.values(), sensors))
    names = take_named(labels)
    if (asset := take(*ASSET_NAME)) is not None:
        names[ASSET] = asset
    return Layout(time, bool(_UTC.search(columns[time[-1]])), names, readings, list(free.values()))


def strangers(texts: Iterable[str], sensors: Names) -> str:
    """A line for each, with the sensor that may have been meant."""
    return "".join(f"\n  {unknown('sensor', text, sensors.all)}" for text in texts)


def _plain(heading: str) -> str:
    return plainly(_UNIT.sub("", heading))


def _role(heading: str) -> str:
    return _plain(heading).removesuffix("utc") or _plain(heading)
