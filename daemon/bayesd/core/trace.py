"""An asset as the core sees it at one moment, for `replay --trace`."""

from msgspec import Struct

from bayesd.core.assets import Asset
from bayesd.core.findings.finders import state_of
from bayesd.notation.times import format_instant
from bayesd.notation.values import Reading


class Trace(Struct):
    time: str
    asset: str
    readings: dict[str, Reading | None]
    findings: dict[str, str | None]
    probabilities: dict[str, float | None]


def trace_of(asset: Asset, wall: float) -> Trace:
    kind = asset.kind
    return Trace(
        format_instant(wall),
        asset.name,
        {
            spec.name: s.reading if s else None
            for spec, s in zip(kind.sensors, asset.sensors, strict=True)
            if not spec.hidden
        },
        {
            node: finding and state_of(finding)
            for number, (node, finding) in enumerate(zip(kind.nodes, asset.list_findings(), strict=False))
            if finding or number < len(kind.evidence)
        },
        {spec.name: each for spec, each in zip(kind.alarms, asset.list_probabilities(), strict=True)},
    )
