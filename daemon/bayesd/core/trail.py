"""An asset's recent alarm probabilities, for the page: a time, and a byte for each alarm, at each change."""

import struct
from collections.abc import Iterator, Sequence

MOST_POINTS = 240
SLOT_S = 15.0  # of the changes within one, only the last is kept, so the trail spans at least an hour

_TIME = struct.Struct("<d")
_CERTAIN, _IMPOSSIBLE = 250, 255


def extend(trail: bytearray, probabilities: Sequence[float | None], now: float) -> None:
    levels = bytes([_IMPOSSIBLE if p is None else int(p * _CERTAIN + 0.5) for p in probabilities])
    if trail.endswith(levels):
        return
    size = _TIME.size + len(levels)
    if trail and _TIME.unpack_from(trail, -size)[0] // SLOT_S == now // SLOT_S:
        del trail[-size:]
    elif len(trail) >= MOST_POINTS * size:
        del trail[:size]
    trail += _TIME.pack(now) + levels


def points(trail: bytearray, alarms: int) -> Iterator[tuple[float, list[float | None]]]:
    for time, *levels in struct.iter_unpack(f"{_TIME.format}{alarms}B", trail):
        yield time, [level / _CERTAIN if level <= _CERTAIN else None for level in levels]


def select_alarms(trail: bytearray, stored_names: list[str], names: list[str]) -> bytearray:
    """Convert a trail of the alarms `stored_names` to one of `names`. A new alarm has no probabilities."""
    if stored_names == names:
        return trail
    converted = bytearray()
    for time, *levels in struct.iter_unpack(f"{_TIME.format}{len(stored_names)}B", trail):
        by_name = dict(zip(stored_names, levels, strict=True))
        converted += _TIME.pack(time) + bytes(by_name.get(name, _IMPOSSIBLE) for name in names)
    return converted
