"""bayesd query"""

import json
import re
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from bayesd.cli.files import open_model, write_file
from bayesd.config.states import state_parser
from bayesd.core.advice.schema import Uncertainty
from bayesd.drawing.picture import draw_beliefs
from bayesd.errors import InputError
from bayesd.narration import describe_doubt
from bayesd.notation.text import aligned, percent, printable
from bayesd_engine import (
    Belief,
    Doubts,
    ImpossibleEvidence,
    Network,
    OverBudget,
    QueryError,
    parse_duration,
    steps_in,
)

MOST_TOP, MOST_OBSERVATIONS, BAR = 1000, 10, 20
DRAWS = (2000, 400, 100)  # of the tables, as many as fit

_NUMBER = r" *-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)? *"
_LIKELIHOOD = re.compile(rf"{_NUMBER}(?:,{_NUMBER})+")

Given = dict[str, str | list[float]]
Answers = dict[str, Any]


def run(options: Namespace) -> int:
    _check_usage(options)
    network = open_model(options.model)
    try:
        given = _assignments(network, options.given, soft=True)
        answers = {"given": given, **_answer(network, given, options)}
    except QueryError as error:
        raise InputError(printable(str(error))) from None
    except OverBudget as error:
        raise InputError(f"{error}; ask about fewer nodes, or raise --memory") from None
    except ImpossibleEvidence as error:
        print(printable(str(error)), file=sys.stderr)
        return 1
    if options.json:
        print(json.dumps(answers, ensure_ascii=False))
        return 0
    shown = {"marginals": partial(_marginals, doubts=answers.get("doubts", {})), **_SHOWN}
    if sections := ["\n".join(shown[key](value)) for key, value in answers.items() if key in shown]:
        print(*sections, sep="\n\n")
    return 0


def _check_usage(options: Namespace) -> None:
    if bool(options.independent) != bool(options.of) or (options.knowing and not options.of):
        raise InputError("--independent and --of need each other, and --knowing needs both")
    if not 1 <= options.top <= MOST_TOP or (options.top > 1 and not (options.mpe or options.map)):
        raise InputError(f"--top is from 1 to {MOST_TOP}, and goes with --mpe or --map")
    if options.within and not options.probability:
        raise InputError("--within goes with --probability")
    if options.draw and options.draw.suffix.lower() != ".svg":
        raise InputError(f"--draw: {options.draw} must end in .svg")


def _assignments(network: Network, texts: Sequence[str], soft: bool) -> Given:
    given: Given = {}
    for text in texts:
        # Either side may itself hold an equals sign.
        splits = [(text[:at].strip(), text[at + 1 :].strip()) for at, mark in enumerate(text) if mark == "="]
        if not splits:
            raise QueryError(f'expected NODE=STATE, not "{text}"; nodes to ask about go before the options')
        name, value = next((split for split in splits if split[0] in network.nodes), splits[0])
        if name in given:
            raise QueryError(f"{name} is given twice")
        node = network.node(name)
        try:
            given[name] = state_parser(node)(value)
        except ValueError as no_state:
            if not (soft and _LIKELIHOOD.fullmatch(value)):
                raise QueryError(str(no_state)) from None
            given[name] = list(map(float, value.split(",")))
    return given


def _answer(network: Network, given: Given, options: Namespace) -> Answers:
    for name in (*options.nodes, *options.map, *options.independent, *options.of, *options.knowing):
        network.node(name)
    numeric = (
        options.nodes or options.probability or options.mpe or options.map or options.next or options.draw
    )
    answers: Answers = {}
    if numeric or given or not options.of:
        unknowns = [name for name in network.nodes if not isinstance(given.get(name), str)]
        shown = options.nodes if numeric or options.of else unknowns
        belief = _belief(network, given, list(network.nodes) if options.draw else shown, options.memory)
        answers = dict(_ask(network, belief, shown, options))
        if network.has_counts:
            _add_doubts(network, given, answers, options.memory * 2**20)
    if options.of:
        known = list(
            dict.fromkeys(
                [*(n for n, finding in given.items() if isinstance(finding, str)), *options.knowing]
            )
        )
        soft = [name for name in given if name not in known]
        holds = network.independent(options.independent, options.of, known, partly=soft)
        answers["independence"] = {
            "these": options.independent,
            "of": options.of,
            "known": known,
            "independent": holds,
        }
    return answers


def _belief(network: Network, given: Given, targets: list[str], memory_mib: int) -> Belief:
    belief = network.compile(
        given, dict.fromkeys(targets), memory_budget=memory_mib * 2**20, updates=100
    ).start()
    for name, finding in given.items():
        belief.observe(name, finding)
    try:
        belief.log_evidence()
    except ImpossibleEvidence:
        culprits = [name for name, effect in belief.effects().items() if effect.marginals_without is not None]
        hint = f"; they are possible without {' or '.join(culprits)}" if culprits else ""
        raise ImpossibleEvidence(f"the model rules out these findings together{hint}") from None
    return belief


def _ask(
    network: Network, belief: Belief, shown: list[str], options: Namespace
) -> Iterator[tuple[str, object]]:
    marginals = {name: belief.marginal(name).tolist() for name in belief.plan.targets}
    if shown:
        yield "marginals", {n: dict(zip(network.nodes[n].states, marginals[n], strict=True)) for n in shown}
    if options.probability:
        states = {
            n: str(state) for n, state in _assignments(network, options.probability, soft=False).items()
        }
        if options.within:
            chance = belief.forecast(states, _steps(network, options.within))
            yield "probability", {"states": states, "within": options.within, "probability": chance}
        else:
            yield "probability", {"states": states, "probability": belief.probability(states)}
    for key, nodes in (("mpe", network.nodes if options.mpe else ()), ("map", dict.fromkeys(options.map))):
        if nodes:
            yield key, [explanation._asdict() for explanation in belief.likeliest(options.top, nodes)]
    if options.next:
        network.node(options.next)
        others = [name for name in network.nodes if name != options.next and name not in belief.plan.observed]
        yield (
            "next",
            {"about": options.next, "bits": belief.information(options.next, others) if others else {}},
        )
    if options.draw:
        write_file(options.draw, draw_beliefs(network, marginals, belief.plan.observed))
        print(f"drew {options.draw}", file=sys.stderr)


def _steps(network: Network, within: str) -> int:
    try:
        return steps_in(parse_duration(within), network.step)
    except ValueError as error:
        raise InputError(printable(f"--within: {error}")) from None


def _add_doubts(network: Network, given: Given, answers: Answers, budget: int) -> None:
    states = [(name, state) for name, marginal in answers.get("marginals", {}).items() for state in marginal]
    conditions = [dict([state]) for state in states] + [
        answers[key]["states"] for key in answers.keys() & {"probability"}
    ]
    for draws in DRAWS if conditions else ():
        with suppress(OverBudget):
            doubts = Doubts(network, given, conditions, draws, budget).given(given)
            shown = [msgspec.to_builtins(Uncertainty(doubt[:2], *doubt[2:])) for doubt in doubts]
            for (name, state), doubt in zip(states, shown, strict=False):
                answers.setdefault("doubts", {}).setdefault(name, {})[state] = doubt
            answers.get("probability", {})["doubt"] = shown[-1]
            return
    if conditions:
        print("the intervals are left out, as they need more than --memory", file=sys.stderr)


def _marginals(marginals: dict[str, dict[str, float]], doubts: Answers) -> Iterator[str]:
    rows = [
        (
            "" if index else name,
            state,
            percent(chance),
            f"{'█' * round(chance * BAR):{BAR}}",
            _doubt(doubts.get(name, {}).get(state)),
        )
        for name, states in marginals.items()
        for index, (state, chance) in enumerate(states.items())
    ]
    return aligned(rows, right={2})


def _doubt(doubt: Answers | None) -> str:
    return "" if doubt is None else describe_doubt(msgspec.convert(doubt, Uncertainty))


def _probability(answer: Answers) -> Iterator[str]:
    states = ", ".join(f"{name}={state}" for name, state in answer["states"].items())
    within = f" within {answer['within']}" if "within" in answer else ""
    yield printable(f"P({states}{within}) = {answer['probability']:.6g}")
    yield from filter(None, [_doubt(answer.get("doubt"))])


def _likeliest(explanations: list[Answers]) -> Iterator[str]:
    rows = [(name, *(each["states"][name] for each in explanations)) for name in explanations[0]["states"]]
    return aligned([("Likeliest together", *(percent(each["probability"]) for each in explanations)), *rows])


def _next(answer: Answers) -> Iterator[str]:
    rows = [(name, f"{bits:.4f}") for name, bits in answer["bits"].items() if bits > 1e-12][
        :MOST_OBSERVATIONS
    ]
    if not rows:
        return iter([printable(f"No other node would tell anything about {answer['about']}.")])
    return aligned([("Observe next", f"Bits about {answer['about']}"), *rows])


def _independence(answer: Answers) -> Iterator[str]:
    these, those, known = (", ".join(answer[key]) for key in ("these", "of", "known"))
    verdict = "independent of" if answer["independent"] else "not independent, by the links, of"
    yield printable(f"{these}: {verdict} {those}{known and ' given '}{known}")


_SHOWN: dict[str, Any] = {
    "probability": _probability,
    "mpe": _likeliest,
    "map": _likeliest,
    "next": _next,
    "independence": _independence,
}
