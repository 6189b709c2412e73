"""Events, their reasons and traces in words, for a terminal."""

import json
import textwrap
from collections.abc import Iterator, Sequence

from bayesd.core import Event, Trace
from bayesd.core.advice.schema import Advice, Decision, Uncertainty
from bayesd.core.built_in_alarms import LostSensor
from bayesd.core.events import Weighed
from bayesd.core.views.schema import AlarmState, Basis, EvidenceSource, Reasons
from bayesd.notation.text import percent, printable, spell_duration

LEAST_WEIGHT_DB, WIDTH = 0.05, 90
EVIDENCE_SOURCES = {
    EvidenceSource.CURRENT: "current findings",
    EvidenceSource.HELD: "current and held findings",
    EvidenceSource.LAST: "the last findings before it went silent",
}


def describe(record: Event | Trace) -> str:
    if isinstance(record, Trace):
        return printable(f"{record.time}  {record.asset}  " + "  |  ".join(trace_columns(record).values()))
    headline = f"{record.time}  {record.asset}  {record.alarm} {record.event.upper()}{_chance(record)}"
    lines = [
        f"{headline}: {record.summary}{remarks(record)}",
        *(f"    {line}" for line in event_reasons(record)),
    ]
    return "\n".join(map(printable, lines))


def _chance(event: Event) -> str:
    return "" if event.probability is None else f", {event.probability:.1%}"


def remarks(event: Event) -> str:
    """Why nobody should be paged, and who acted."""
    quiet = {"suppressed": event.suppressed, "shelved": event.shelved_until}
    words = [word for word, holds in quiet.items() if holds and word != event.event]
    return "".join(f" [{remark}]" for remark in (*words, event.by and f"by {event.by}", event.note) if remark)


def event_reasons(event: Event) -> Iterator[str]:
    yield from map(_format_lost_sensor, event.sensors)
    if event.conflict:
        yield _line("conflict", ", ".join(f"{node}={state}" for node, state in event.conflict.items()))
    yield from findings(event.evidence, event.held, event.missing)
    if event.event in ("raised", "degraded", "unsuppressed") and not event.suppressed:
        yield from advice(event, event.runbook)


def format_reasons(alarm: AlarmState, reasons: Reasons | None) -> Iterator[str]:
    """Yield the lines that explain `alarm` as of now. All figures are on one evidence set."""
    yield from map(_format_lost_sensor, alarm.sensors)
    if alarm.due:
        yield _line("clear due" if alarm.active else "raise due", alarm.due)
    if reasons:
        basis = reasons.basis
        if reasons.findings or reasons.probability is not None:
            probability = "" if reasons.probability is None else f": {reasons.probability:.1%}"
            yield _line("based on", _format_basis(basis) + probability)
        held_nodes = basis.held if basis.source is EvidenceSource.HELD else ()
        current = [entry for entry in reasons.findings if entry.node not in held_nodes]
        yield from findings(current, [entry for entry in reasons.findings if entry.node in held_nodes], ())
        yield from advice(reasons.advice, reasons.runbook)


def _format_basis(basis: Basis) -> str:
    text = EVIDENCE_SOURCES[basis.source]
    if basis.excluded:
        text += f", without the conflicting {', '.join(basis.excluded)}"
    return f"{text}, and earlier time steps" if basis.includes_earlier_steps else text


def _format_lost_sensor(lost: LostSensor) -> str:
    return _line("lost", f"{lost.sensor}: {lost.reason}")


def findings(evidence: Sequence[Weighed], held: Sequence[Weighed], missing: Sequence[str]) -> Iterator[str]:
    weighty = [entry for entry in evidence if abs(entry.weight_db or 0) >= LEAST_WEIGHT_DB]
    for entry in weighty:
        yield _line("for" if (entry.weight_db or 0) > 0 else "against", _weighed(entry))
    others = ", ".join(f"{entry.node}={entry.state}" for entry in evidence if entry not in weighty)
    for index, line in enumerate(textwrap.wrap(others, WIDTH)):
        yield _line("" if index else "also", line)
    for entry in held:
        yield _line("held", _weighed(entry))
    if missing:
        yield _line("no finding", ", ".join(missing))


def advice(given: Advice | Event, runbook: str | None) -> Iterator[str]:
    if given.doubt:
        yield _line("how sure", describe_doubt(given.doubt))
    if given.explanation:
        states = " and ".join(_state(*pair) for pair in given.explanation.states.items()) or "nothing unusual"
        yield _line("likeliest", f"{states} ({given.explanation.probability:.0%})")
    if given.causes:
        yield _line(
            "causes", ", ".join(f"{_state(c.node, c.state)} {c.probability:.0%}" for c in given.causes)
        )
    for dissent in given.disagrees:
        yield _line("disagrees", f"{dissent.sensor}, which the others give {dissent.probability:.1%}")
    if check := given.check_next:
        yield _line("check next", f"{check.summary or check.node} ({check.bits:.2f} bits)")
    if given.decision:
        yield from _decision(given.decision)
    if runbook:
        yield _line("runbook", runbook)
    if given.omitted:
        yield _line("too costly", ", ".join(given.omitted))


def describe_doubt(doubt: Uncertainty) -> str:
    share = doubt.reducible_bits / max(doubt.reducible_bits + doubt.irreducible_bits, 1e-6)
    interval = " to ".join(map(percent, doubt.interval))
    return f"90% within {interval}; more history would remove {share:.0%} of the doubt"


def trace_columns(trace: Trace) -> dict[str, str]:
    chances = {alarm: "-" if p is None else f"{p:.3g}" for alarm, p in trace.probabilities.items()}
    return {
        "readings": " ".join(f"{sensor}={json.dumps(value)}" for sensor, value in trace.readings.items()),
        "findings": " ".join(f"{node}={state or '-'}" for node, state in trace.findings.items()),
        "probabilities": " ".join(f"{alarm}={chance}" for alarm, chance in chances.items()),
    }


def _decision(decision: Decision) -> Iterator[str]:
    costs = ", ".join(f"{action} {_amount(cost)}" for action, cost in decision.expected_costs.items())
    yield _line("action", f"{decision.summary} (expected costs: {costs})")
    if first := decision.check_first:
        figures = f"worth {_amount(first.worth)}, costs {_amount(first.cost)}"
        yield _line(
            "check first" if first.worth > first.cost else "not worth",
            f"{first.summary or first.node} ({figures})",
        )


def _amount(cost: float) -> str:
    return f"{cost:,.0f}" if abs(cost) >= 100 else f"{cost:.3g}"


def _weighed(entry: Weighed) -> str:
    details = [
        "" if entry.weight_db is None else f"{round(entry.weight_db, 1) + 0:+.1f} dB",
        "" if entry.age_s is None else f"{spell_duration(round(entry.age_s))} old",
        entry.entered_by and f"entered by {entry.entered_by}",
    ]
    return f"{entry.node} is {entry.state} ({', '.join(filter(None, details))})".removesuffix(" ()")


def _state(node: str, state: str) -> str:
    return node if state == "true" else f"{node} is {state}"


def _line(heading: str, text: str) -> str:
    return f"{heading:12}{text}"
