"""The memory that an asset takes."""

import tracemalloc
from dataclasses import replace

from bayesd.config.specs import Kind, Site
from bayesd.core.agenda import Agenda
from bayesd.core.fleet import Fleet

TRIED = 20
FULL_WINDOW_BYTES = 6_000


def bytes_per_asset(site: Site, kind: Kind) -> tuple[float, float]:
    """Measured on new assets, and reckoned for when their windows are full."""
    anyone = replace(site.fleet, listed={}, only_listed=False, ignored=frozenset(), max_assets=TRIED + 1)
    fleet = Fleet(replace(kind, only_asset=None), anyone, {}, Agenda())
    fleet.asset("first", 0.0)  # it pays for what they all share
    tracemalloc.start()
    for number in range(TRIED):
        fleet.asset(f"asset-{number}", 0.0)
    new = tracemalloc.get_traced_memory()[0] / TRIED
    tracemalloc.stop()
    own = {sensor.name for sensor in kind.sensors if sensor.is_own}
    return new, new + FULL_WINDOW_BYTES * sum(
        spec.window > 0 and spec.sensor in own for spec in kind.evidence
    )
