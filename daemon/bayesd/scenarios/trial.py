"""Running a scenario, and comparing what happens with what it expects."""

import heapq
import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from operator import itemgetter
from typing import NamedTuple

from bayesd.config.specs import EVIDENCE_CONFLICT, SENSOR_LOST, Site
from bayesd.core import Core, Event, Moment, Trace
from bayesd.scenarios.script import Expect, Order, ScenarioError, Script, Send
from bayesd.scenarios.timeline import timeline
from bayesd_engine import unknown


class Difference(NamedTuple):
    subject: str
    expected: str
    got: str


class Failure(NamedTuple):
    expect: Expect
    differences: list[Difference]
    trace: Trace
    history: list[Event]


class Trial:
    def __init__(self, site: Site, script: Script) -> None:
        self.core = Core(site, epoch="test")
        self._script = script
        # A scenario is about the model, so these two count only in one that names them.
        lists = (each for e in script.expects for each in (e.active, e.attention, e.events))
        named = {item.partition(" ")[0] for items in lists for item in items or ()}
        self._ignored_alarms = {SENSOR_LOST, EVIDENCE_CONFLICT} - named
        self._ignored_alarms -= {alarm.name for kind in site.kinds for alarm in kind.alarms}
        self._history: defaultdict[str, list[Event]] = defaultdict(list)

    def run(self) -> list[Failure]:
        """Raises ScenarioError for a topic or an asset that the site turns out not to have."""
        failures: list[Failure] = []
        self.core.advance(Moment(0.0, self._script.start))
        for at, step in _steps(self._script):
            moment = Moment(at, self._script.start + at)
            if isinstance(step, Send):
                self._send(step, moment)
            elif isinstance(step, Order):
                if not (reply := self.core.command(step.command, moment)).ok:
                    raise self._fault(step, reply.message)
            else:
                failures += self._check(step, moment)
        return failures

    def _send(self, send: Send, moment: Moment) -> None:
        for message in send.messages:
            self.core.receive([message], moment)
            # Otherwise a slip in a topic would pass every expectation that nothing happens.
            if self.core.counts.rejected["unrouted"]:
                listening = ", ".join(self.core.subscriptions)
                raise self._fault(send, f'no sensor reads "{message[0].decode()}"; they read {listening}')

    def _check(self, expect: Expect, moment: Moment) -> Iterator[Failure]:
        self.core.advance(moment)
        for event in self.core.take_events():
            if event.alarm not in self._ignored_alarms:
                self._history[event.asset].append(event)
        for asset in expect.assets:
            if (trace := self.core.inspect(asset, moment)) is None:
                known = {name for name, asset in self.core.viewer.assets.items() if asset.is_known()}
                cause = unknown("asset", asset, sorted(known)) if known else f'"{asset}" has sent nothing yet'
                raise self._fault(expect, cause)
            if differences := list(_differences(expect, trace, self._history[asset])):
                yield Failure(expect, differences, trace, self._history[asset].copy())

    def _fault(self, step: Send | Order | Expect, cause: str) -> ScenarioError:
        return ScenarioError(f"{self._script.path}: {step.place}: {cause}")


def _steps(script: Script) -> Iterator[tuple[float, Send | Order | Expect]]:
    """Up to the last expectation, each of which comes after all else of its instant."""
    checks = sorted(((round(expect.at, 6), expect) for expect in script.expects), key=itemgetter(0))
    inputs = takewhile(lambda step: step[0] <= checks[-1][0], timeline(script))
    return iter(heapq.merge(inputs, checks, key=itemgetter(0)))


def _differences(expect: Expect, trace: Trace, history: list[Event]) -> Iterator[Difference]:
    latest = {event.alarm: event for event in history}.values()
    for subject, expected, got in (
        ("active", expect.active, [event.alarm for event in latest if event.active]),
        ("attention", expect.attention, [event.alarm for event in latest if event.attention]),
        ("degraded", expect.degraded, [event.alarm for event in latest if event.degraded]),
        ("missing", expect.missing, [node for node, state in trace.findings.items() if state is None]),
    ):
        if expected is not None and set(expected) != set(got):
            yield Difference(subject, _shown(expected), _shown(got))
    events = tuple(f"{event.alarm} {event.event}" for event in history)
    if expect.events not in (None, events):
        yield Difference("events", _shown(expect.events), _shown(events))
    action = next((event.decision.action for event in reversed(history) if event.decision), None)
    if expect.action not in (None, action):
        yield Difference("action", _shown(expect.action), _shown(action) if action else "none")
    for alarm, (low, high) in expect.probability.items():
        chance = trace.probabilities.get(alarm)
        if chance is None or not low <= chance <= high:
            shown = "none" if chance is None else f"{chance:.6g}"
            yield Difference(f"probability.{alarm}", f"{low:g} to {high:g}", shown)
    for node, state in expect.findings.items():
        if (found := trace.findings.get(node)) != state:
            yield Difference(f"findings.{node}", _shown(state), _shown(found) if found else "no finding")


def _shown(value: object) -> str:
    """As it would be written in the file."""
    return json.dumps(value, ensure_ascii=False)
