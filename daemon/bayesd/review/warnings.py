"""The modelling mistakes that load without a fault. None of these stops the daemon."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations, islice

from bayesd.config.specs import AlarmSpec, Bins, EvidenceSpec, Kind, Site
from bayesd.core.findings.finders import Finding, state_of
from bayesd.normal.predictor import Surprise
from bayesd.notation.text import percent
from bayesd.notation.values import TRUTHS, fold
from bayesd.review.cases import MOST_EVIDENCE, Cases
from bayesd.review.state_coverage import warn_of_unmapped_states

MOST_PAIRED, MOST_TOLD, MOST_VARIANTS = 100, 5, 20


def doubts(site: Site, kind: Kind) -> Iterator[str]:
    yield from (f"model: {remark}" for remark in kind.plan.network.remarks)
    yield from _of_sensors(kind)
    yield from warn_of_unmapped_states(kind)
    yield from _counted_twice(kind)
    yield from _lonely(site, kind)
    yield from _of_alarms(kind)
    if kind.step:  # evidence adds up over steps, so one step does not show what an alarm can reach
        yield from _of_zeros(kind, Cases(kind)) if kind.alarms and len(kind.evidence) <= MOST_EVIDENCE else ()
    elif kind.alarms and len(kind.evidence) > MOST_EVIDENCE:
        yield f"evidence: with more than {MOST_EVIDENCE} nodes, what the alarms can reach was not tried"
    elif kind.alarms:
        cases = Cases(kind)
        yield from _out_of_reach(kind, cases)
        yield from _without_bearing(kind, cases)
        yield from _of_zeros(kind, cases)
        yield from _of_overrides(site, kind)
    if not kind.advice.survey:
        yield "model: it is too large for advice, so events will have only their findings and weights"
    elif kind.plan.network.has_counts and kind.alarms and not kind.advice.doubts:
        yield "model: it is too large for credible intervals in events"
    elif kind.advice.causes and not kind.advice.explains:
        yield "causes: events will have no joint explanation, as that is too costly; list fewer nodes here"


def _of_sensors(kind: Kind) -> Iterator[str]:
    used = {use.sensor for use in kind.evidence} | {name for each in kind.sensors for name in each.upstream}
    for sensor in kind.sensors:
        if sensor.name not in used:
            yield f"sensors.{sensor.name}: no evidence uses it"
    for spec in kind.evidence:
        if isinstance(spec.rule, Bins) and TRUTHS.get(fold(spec.states[0])):
            yield f'evidence.{spec.node}: the lowest values give the first state, "{spec.states[0]}"'


def _roots(kind: Kind) -> dict[str, dict[int, str]]:
    """For each sensor, the fields behind it, with a sensor that reads each."""
    roots: dict[str, dict[int, str]] = {}
    for sensor in kind.sensors:
        formula = sensor.baseline.of if sensor.baseline else sensor.expr
        inputs = formula.inputs if formula else []
        inputs = inputs[:1] if isinstance(formula, Surprise) else inputs  # the others are allowed for
        behind = [roots[name] for name in inputs] if formula else [{sensor.field_signature: sensor.name}]
        roots[sensor.name] = {field: name for each in behind for field, name in each.items()}
    return roots


def _counted_twice(kind: Kind) -> Iterator[str]:
    roots = _roots(kind)
    fed: dict[int, list[EvidenceSpec]] = {}
    for spec in kind.evidence:
        for field in () if spec.neighbours or spec.stat == "silence" else roots[spec.sensor]:
            fed.setdefault(field, []).append(spec)
    told = set[str]()
    for field, uses in fed.items():
        family = {use.node for use in uses}
        for first, second in combinations(uses[:MOST_EVIDENCE], 2):
            if first.corrected and second.corrected:  # their tables were fitted to allow for it
                continue
            if second.node not in told and _is_doubled(kind, first.node, second.node, family):
                told.add(second.node)
                yield (
                    f"evidence.{second.node}: one field ({roots[first.sensor][field]}) feeds it and "
                    f"{first.node}, which the model treats as independent, so it counts twice; make one a "
                    "parent of the other"
                )


def _is_doubled(kind: Kind, first: str, second: str, family: set[str]) -> bool:
    """Whether both bear on one alarm, and no links among the field's own nodes tie them together."""
    network, evidence = kind.plan.network, kind.plan.observed

    def lineage(name: str) -> set[str]:
        found, pending = {name}, [name]
        while pending:
            fresh = family.intersection(network.nodes[pending.pop()].parents) - found
            found |= fresh
            pending += fresh
        return found

    return lineage(first).isdisjoint(lineage(second)) and any(
        not any(network.independent(node, alarm.when, partly=evidence) for node in (first, second))
        for alarm in kind.alarms
    )


def _lonely(site: Site, kind: Kind) -> Iterator[str]:
    listed = {name: entry.labels for name, entry in site.fleet.listed.items() if entry.kind.plan is kind.plan}
    for spec in kind.evidence:
        if spec.neighbours and (label := spec.neighbours.label):
            sizes = Counter(labels.get(label) for labels in listed.values())
            few = {value for value, size in sizes.items() if value is None or size <= spec.neighbours.fewest}
            names = [name for name, labels in listed.items() if labels.get(label) in few]
            if names and set(sizes) != {None}:
                yield f"evidence.{spec.node}: too few listed neighbours for {', '.join(names[:10])}"


def _of_alarms(kind: Kind) -> Iterator[str]:
    if not kind.alarms:
        yield "alarms: there are none, so only silence can raise one"
    for alarm, prior in zip(kind.alarms, kind.plan.start().conditions(), strict=True):
        if prior >= alarm.raise_at:
            yield f"alarms.{alarm.name}: it is raised with no evidence at all, on a prior of {prior:.2g}"
        for cause in (kind.alarms[index] for index in alarm.suppressors):
            if cause.raise_after > alarm.raise_after:
                yield f"alarms.{alarm.name}: it can page before {cause.name}, which has a longer raise_after"


def _out_of_reach(kind: Kind, cases: Cases) -> Iterator[str]:
    tried = "" if cases.exhaustive else " that a search found"
    for alarm, (lowest, highest) in zip(kind.alarms, cases.ranges(), strict=True):
        if highest < alarm.raise_at:
            reach = f"the most{tried} is {percent(highest)}, and raise_at is {percent(alarm.raise_at)}"
            yield f"alarms.{alarm.name}: no evidence can raise it: {reach}"
        elif lowest >= alarm.clear_at:
            reach = f"the least{tried} is {percent(lowest)}, and clear_at is {percent(alarm.clear_at)}"
            yield f"alarms.{alarm.name}: it can never clear: {reach}"


def _is_plain(kind: Kind, alarm: AlarmSpec, nodes: set[str]) -> bool:
    """An alarm on the findings themselves, or on logic over findings alone, is meant to be certain."""
    network = kind.plan.network
    behind = network.ancestry(alarm.when) - alarm.when.keys()
    is_logic = behind <= {*kind.plan.observed} and all(network.nodes[name].is_logic for name in alarm.when)
    return bool(nodes & alarm.when.keys() or (nodes & behind and is_logic))


def _without_bearing(kind: Kind, cases: Cases) -> Iterator[str]:
    for number, spec in enumerate(kind.evidence):
        if not cases.has_bearing(number):
            yield f"evidence.{spec.node}: it has no bearing on any alarm"


def _of_zeros(kind: Kind, cases: Cases) -> Iterator[str]:
    harmless: list[tuple[int, Finding]] = []
    for single in ((number, finding) for number, each in enumerate(cases.options) for finding in each):
        if effect := _effect_of_zeros(kind, cases, dict([single])):
            node, state = kind.evidence[single[0]].node, state_of(single[1])
            yield f'evidence.{node}: a zero in the model lets "{state}" alone {effect}'
        else:
            harmless.append(single)
    # Two findings from one field may well rule each other out, as they never come together.
    roots = _roots(kind)
    fields = [roots[spec.sensor].keys() for spec in kind.evidence]
    pairs = (
        dict(pair)
        for pair in combinations(harmless[:MOST_PAIRED], 2)
        if fields[pair[0][0]].isdisjoint(fields[pair[1][0]])
    )
    for pair, effect in islice(((p, e) for p in pairs if (e := _effect_of_zeros(kind, cases, p))), MOST_TOLD):
        both = " and ".join(
            f"{kind.evidence[number].node}={state_of(finding)}" for number, finding in pair.items()
        )
        yield f"evidence: a zero in the model lets {both} together {effect}"


def _effect_of_zeros(kind: Kind, cases: Cases, findings: dict[int, Finding]) -> str | None:
    if (chances := cases.only(findings)) is None:
        return "be impossible, which would stop the diagnosis"
    nodes = {kind.evidence[number].node for number in findings}
    for alarm, prior, chance in zip(kind.alarms, cases.priors, chances, strict=True):
        if chance in (0, 1) and chance != prior and not _is_plain(kind, alarm, nodes):
            return f"force certainty: {alarm.name} is then {percent(chance)}, whatever the other sensors say"
    return None


def _of_overrides(site: Site, kind: Kind) -> Iterator[str]:
    """An asset's own thresholds and reliabilities can put an alarm out of reach."""
    told = {*_of_alarms(kind), *_out_of_reach(kind, Cases(kind))} if site.fleet.listed else set()
    variants = {
        (
            tuple((a.raise_at, a.clear_at) for a in own.alarms),
            tuple(use.reliability for use in own.evidence),
        ): (name, own)
        for name, listing in reversed(list(site.fleet.listed.items()))
        if (own := listing.kind).plan is kind.plan and own is not kind
    }
    for name, own in islice(variants.values(), MOST_VARIANTS):
        yield from (
            f"{doubt}, for {name}"
            for doubt in (*_of_alarms(own), *_out_of_reach(own, Cases(own)))
            if doubt not in told
        )
