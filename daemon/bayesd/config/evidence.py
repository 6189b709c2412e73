"""The [evidence.*] sections."""

from collections.abc import Collection, Mapping

from bayesd.config.cusum import CUSUM_KEYS, read_cusum
from bayesd.config.rules import RULE_KEYS, read_bins, read_distributions, read_noise, read_picks
from bayesd.config.section import (
    Section,
    duration,
    name_of,
    one_of,
    positive,
    positive_duration,
    probability,
    truth,
    whole_number,
)
from bayesd.config.signatures import sign_evidence
from bayesd.config.specs import (
    ANY_NUMBER,
    Bins,
    Distributions,
    EvidenceSpec,
    NeighboursSpec,
    Noise,
    Picks,
    SensorSpec,
)
from bayesd_engine import Network, Node, unknown

WINDOWED = ("mean", "min", "max", "sum", "count", "fraction", "any", "all", "slope", "increase")
STATS = ("last", *WINDOWED, "duration", "silence", "neighbours", "cusum")
NEED_NO_BINS = ("last", "any", "all")
IN_THE_SENSORS_UNIT = ("last", "mean", "min", "max")

NEIGHBOUR_KEYS = ("label", "fewest", "hold", "linger")
STATS_OF_KEY = {
    "window": WINDOWED,
    "wraps_at": ("increase",),
    **dict.fromkeys(NEIGHBOUR_KEYS, ("neighbours",)),
    **dict.fromkeys(CUSUM_KEYS, ("cusum",)),
}
FEWEST_NEIGHBOURS, LINGER = 2, 900.0


def read_evidence(
    network: Network, sensors: Mapping[str, SensorSpec], labels: Collection[str], name: str, section: Section
) -> EvidenceSpec:
    section.allow("sensor", "stat", "reliability", "corrected", *RULE_KEYS, *STATS_OF_KEY)
    if name not in network.nodes:
        raise section.fault(unknown("node", name, network.nodes))
    node = network.nodes[name]
    sensor = sensors[section.need("sensor", name_of("sensor", [n for n in sensors if not sensors[n].hidden]))]
    stat = section.get("stat", one_of("statistic", STATS), "last")
    for key, stats in STATS_OF_KEY.items():
        if key in section and stat not in stats:
            raise section.fault(f'the statistic "{stat}" takes no {key}', key)
    if (
        (reliability := section.get("reliability", probability, 1.0)) * len(node.states)
        <= 1
        < len(node.states)
    ):
        raise section.fault(
            f"{reliability} is no better than a guess among {len(node.states)} states", "reliability"
        )
    spec = EvidenceSpec(
        node=name,
        states=node.states,
        sensor=sensor.name,
        stat=stat,
        window=section.need("window", positive_duration) if stat in WINDOWED else 0.0,
        rule=(rule := _rule(section, node, sensor, stat)),
        reliability=reliability,
        settings=section.entries,
        wraps_at=section.get("wraps_at", positive, None),
        neighbours=_neighbours(section, sensor, labels) if stat == "neighbours" else None,
        cusum=read_cusum(section, rule) if stat == "cusum" else None,
        corrected=section.get("corrected", truth, False),
    )
    return sign_evidence(spec)


def _rule(
    section: Section, node: Node, sensor: SensorSpec, stat: str
) -> Bins | Picks | Noise | Distributions:
    if stat != "neighbours" and (distributions := read_distributions(section, node)):
        return distributions
    gives_truth = sensor.conversion.gives_truth
    if stat in NEED_NO_BINS and not any(key in section for key in ("bins", "deadband", "noise")):
        return read_picks(section, node, of_truth=gives_truth or stat != "last")
    bins = read_bins(section, node)
    if stat in ("duration", "silence") and min(bins.edges, default=1) <= 0:
        raise section.fault(f"a {stat} starts at 0, so each edge must be above 0", "bins")
    if not all(0 < edge <= 1 for edge in bins.edges):
        if stat in ("fraction", "neighbours"):
            raise section.fault("the value is a share, so each edge must be above 0 and at most 1", "bins")
        if stat == "last" and gives_truth:
            raise section.fault(
                'the reading is true or false; did you mean to add stat = "duration"?', "bins"
            )
    if "noise" in section:
        return read_noise(
            section, bins.edges, sensor.conversion.valid if stat in IN_THE_SENSORS_UNIT else ANY_NUMBER
        )
    return bins


def _neighbours(section: Section, sensor: SensorSpec, labels: Collection[str]) -> NeighboursSpec:
    section.exclude("hold", *(key for key in RULE_KEYS if key != "bins"))
    if sensor.shared_by is not None:
        raise section.fault("neighbours need a sensor that each asset has for itself", "sensor")
    return NeighboursSpec(
        label=section.get("label", name_of("label", labels), None),
        fewest=section.get("fewest", whole_number(1, 1_000_000), FEWEST_NEIGHBOURS),
        hold=section.need("hold", duration),
        linger=section.get("linger", duration, LINGER),
    )
