"""From a value to a finding: a state, or a likelihood for each."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from bayesd.config.specs import Bins, EvidenceSpec, Noise, Picks
from bayesd.core.findings import likelihoods
from bayesd.notation.values import Reading
from bayesd_engine import Belief

# A measurement makes no state impossible, however far off it is.
LOG_LEAST_LIKELIHOOD = math.log(1e-300)


class Soft(NamedTuple):
    state: str  # the likeliest
    likelihood: tuple[float, ...]


Finding = str | Soft


def state_of(finding: Finding) -> str:
    return finding if isinstance(finding, str) else finding.state


def enter_finding(belief: Belief, node: str, finding: Finding | None) -> None:
    if finding is None:
        belief.retract(node)
    else:
        belief.observe(node, finding if isinstance(finding, str) else finding.likelihood)


class Finder:
    """One per configured evidence, for all assets."""

    has_deadband = False
    landmarks: Sequence[float] = ()  # ascending values, near which the finding is typical of another state

    def find(self, value: Reading, previous: Finding | None) -> Finding | None:
        raise NotImplementedError

    def convert_finding(self, finding: Finding | None) -> Finding | None:
        """Return what to pass as `previous`, given a finding from an earlier configuration."""
        return None

    def bounds(self, value: float, finding: Finding) -> tuple[float, float]:
        """The finding stays from the first of these up to, but not at, the second."""
        return value, value


class ByName(Finder):
    def __init__(self, spec: EvidenceSpec, picks: Picks) -> None:
        findings = dict(zip(spec.states, reports(spec), strict=True))
        self._findings = {reading: findings[state] for reading, state in picks.states.items()}

    def find(self, value: Reading, previous: Finding | None) -> Finding | None:
        return self._findings.get(value)


class ByBin(Finder):
    def __init__(self, spec: EvidenceSpec, bins: Bins) -> None:
        self.landmarks = bins.edges
        self._findings, self.has_deadband = reports(spec), bins.deadband > 0
        lows = [-math.inf, *(edge - bins.deadband for edge in bins.edges)]
        highs = [*(edge + bins.deadband for edge in bins.edges), math.inf]
        self._ranges = dict(zip(self._findings, zip(lows, highs, strict=True), strict=True))

    def find(self, value: Reading, previous: Finding | None) -> Finding | None:
        if isinstance(value, str):  # it gets this far only if other evidence on the sensor has a use for it
            return None
        if self.has_deadband and previous and self._ranges[previous][0] <= value < self._ranges[previous][1]:
            return previous
        return self._findings[bisect_right(self.landmarks, value)]

    def convert_finding(self, finding: Finding | None) -> Finding | None:
        return next((own for own in self._findings if finding and state_of(own) == state_of(finding)), None)

    def bounds(self, value: float, finding: Finding) -> tuple[float, float]:
        return self._ranges[finding]


class ByLikelihood(Finder):
    def __init__(
        self,
        states: Sequence[str],
        score: Callable[[float], Sequence[float] | None],
        landmarks: Sequence[float],
    ) -> None:
        self._states, self._score, self.landmarks = states, score, sorted(landmarks)

    def find(self, value: Reading, previous: Finding | None) -> Finding | None:
        if isinstance(value, str) or (logs := self._score(value)) is None:
            return None
        peak = max(logs)
        likelihood = tuple([math.exp(max(log - peak, LOG_LEAST_LIKELIHOOD)) for log in logs])
        return Soft(self._states[logs.index(peak)], likelihood)


def finder_for(spec: EvidenceSpec) -> Finder:
    rule = spec.rule
    if isinstance(rule, Picks):
        return ByName(spec, rule)
    if isinstance(rule, Bins):
        return ByBin(spec, rule)
    if isinstance(rule, Noise):
        return ByLikelihood(spec.states, partial(likelihoods.within_bins, rule), rule.bounds[1:-1])
    score = partial(likelihoods.under_distributions, rule, still_running=spec.stat in ("duration", "silence"))
    return ByLikelihood(spec.states, score, [parameters[0] for parameters in rule.parameters])


def reports(spec: EvidenceSpec) -> list[Finding]:
    """The finding when the sensor reports each state. An unreliable one errs towards the others evenly."""
    if spec.reliability == 1 or len(spec.states) == 1:
        return list(spec.states)
    wrong = (1 - spec.reliability) / (len(spec.states) - 1)
    return [
        Soft(state, tuple(spec.reliability if other == state else wrong for other in spec.states))
        for state in spec.states
    ]
