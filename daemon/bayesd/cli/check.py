"""bayesd check"""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

from bayesd.cli.files import is_model, open_model
from bayesd.config import load_site
from bayesd.config.specs import Kind, Site
from bayesd.notation.text import aligned, counted, percent, printable, spell_bytes, spell_duration
from bayesd.review.estimates import reliances
from bayesd.review.footprint import bytes_per_asset
from bayesd.review.warnings import doubts
from bayesd_engine import Influence, Network, OverBudget

MOST_FINDINGS = 12

Lines = Iterator[tuple[str, str]]


def run(options: Namespace) -> int:
    path: Path = options.config
    if is_model(path):
        _report(path, _model_summary(open_model(path)))
        return 0
    site = load_site(path)
    _report(path, _summary(site))
    for kind in site.kinds:
        for line in _estimates(kind):
            print(printable(line), flush=True)
    for kind in site.kinds:
        for doubt in doubts(site, kind):
            print(
                printable(f"{path}: warning: {kind.name and f'kinds.{kind.name}.'}{doubt}"), file=sys.stderr
            )
    return 0


def _report(path: Path, lines: Iterable[tuple[str, str]]) -> None:
    print(f"{path}: ok")
    for heading, text in lines:
        print(printable(f"  {heading:12}{text}"))


def _size(network: Network) -> str:
    links = sum(len(node.parents) for node in network.nodes.values())
    return ", ".join(
        map(
            counted,
            (len(network.nodes), links, network.parameters),
            ("node", "link", "parameter"),
            strict=True,
        )
    )


def _model_summary(network: Network) -> Lines:
    yield "model", _size(network)
    try:
        yield (
            "plan",
            f"{spell_bytes(network.compile(updates=1000).bytes)}, with every node observed and a target",
        )
    except OverBudget as error:
        yield "plan", f"with every node observed and a target, {error}"


def _summary(site: Site) -> Lines:
    yield "broker", str(site.broker)
    yield "subscribes", "  ".join(site.subscriptions)
    yield "publishes", f"{site.prefix}/events/…  {site.prefix}/alarms/…  {site.prefix}/status/{site.instance}"
    if site.fleet.listed:
        yield "inventory", f"{len(site.fleet.listed)} assets{', and no others' * site.fleet.only_listed}"
    for kind in site.kinds:
        yield from _kind_summary(site, kind)


def _kind_summary(site: Site, kind: Kind) -> Lines:
    network, survey = kind.plan.network, kind.advice.survey
    yield (
        "model",
        f"{kind.name and f'{kind.name}: '}{_size(network)}; {len(kind.evidence)} with evidence; {kind.model}",
    )
    yield (
        "plan",
        spell_bytes(kind.plan.bytes) + (f", and {spell_bytes(survey.bytes)} for advice" if survey else ""),
    )
    if kind.step:
        yield (
            "step",
            f"{spell_duration(kind.step)}, carrying {', '.join(network.linking)}; figures are for the first",
        )
    new, full = bytes_per_asset(site, kind)
    yield (
        "memory",
        f"{spell_bytes(new)} per asset" + f", and up to {spell_bytes(full)} with full windows" * (full > new),
    )
    for alarm, prior in zip(kind.alarms, kind.plan.start().conditions(), strict=True):
        yield "alarm", f"{alarm.name}: raised at {alarm.raise_at:.3g}; {prior:.2g} with no evidence"
    if actions := [action.name for action in kind.advice.actions]:
        yield "actions", ", ".join(actions)
    if kind.only_asset and any({"+", "#"} & {*s.topic.filter} for s in kind.sensors if s.topic):
        yield "note", f'no topic has {{asset}}, so all that + and # match is one asset, "{kind.only_asset}"'
    if wary := [s.name for s in kind.sensors if not (s.trusts_retained or s.extraction.time)]:
        yield "note", f"retained messages are of unknown age, and ignored by: {', '.join(wary)}"


def _estimates(kind: Kind) -> Iterator[str]:
    try:
        for alarm, findings, influences in reliances(kind):
            if influences:
                case = _states(dict(list(findings.items())[:MOST_FINDINGS])) + ", …" * (
                    len(findings) > MOST_FINDINGS
                )
                yield ""
                yield f"{alarm.name} is most sensitive to these entries, with {case or 'the usual findings'}:"
                rows = [
                    (_entry(i), f"{i.value:.3g}", percent(i.halved), percent(i.doubled)) for i in influences
                ]
                table = aligned([("Entry", "Value", "At half its odds", "At twice"), *rows], right={1, 2, 3})
                yield from (f"  {line}" for line in table)
    except OverBudget as error:
        yield f"  sensitivity left out: {error}"


def _entry(influence: Influence) -> str:
    own, given = f"{influence.node}={influence.state}", _states(influence.given)
    if influence.alone:
        return f"{own} from {f'{given} alone' if given else 'the leak'}"
    return f"{own} given {given}" if given else own


def _states(states: dict[str, str]) -> str:
    return ", ".join(f"{node}={state}" for node, state in states.items())
