"""Carrying the core across the time for which the daemon was stopped."""

from bayesd.config import Site
from bayesd.config.specs import Bins, Distributions, EvidenceSpec, Noise
from bayesd.core import Moment
from bayesd.logs import log
from bayesd.service.clock import downtime
from bayesd.store.recovery import Recovered


def resume(recovered: Recovered, now: Moment) -> float:
    """Age the core to the clock's `now`. Returns what to add to the clock's monotonic time from here on."""
    core, header = recovered.core, recovered.header
    if header is None:
        core.disconnected(now, still=True)  # we cannot know how old a backlog is
        return 0.0
    last = core.moment
    core.disconnected(last)
    elapsed = downtime(last, header.boot_id, header.clock_offset, now)
    if elapsed is None:
        log.warning("the clock cannot say how long the daemon was stopped, so every max_age has passed")
        elapsed = _longest_memory(core.site) + 1
        core.skip_unknown_downtime(Moment(last.monotonic + elapsed, now.wall))
    else:
        log.info("resumed from the store", stopped_s=round(elapsed, 1), assets=core.asset_count)
        core.advance(Moment(last.monotonic + elapsed, now.wall))
    return last.monotonic + elapsed - now.monotonic


def _longest_memory(site: Site) -> float:
    """After this long, nothing that was heard still counts."""
    kinds = {*site.kinds, *(listing.kind for listing in site.fleet.listed.values())}
    ages = [sensor.max_age for kind in kinds for sensor in kind.sensors if sensor.max_age < float("inf")]
    return max([0.0, *ages, *(_memory(spec) for kind in kinds for spec in kind.evidence)])


def _memory(spec: EvidenceSpec) -> float:
    if spec.neighbours:
        return max(spec.neighbours.hold, spec.neighbours.linger)
    match spec.rule if spec.stat == "duration" else None:
        case Bins(edges) if edges:
            return edges[-1]
        case Noise(bounds):
            return bounds[-2]
        case Distributions(_, parameters):
            return max(parameters)[0]
    return spec.window
