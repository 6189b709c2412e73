"""One set of findings in a scratch belief, with a limit on the work that questions about it may take."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise

from bayesd.core.advice.aged_findings import Overrides, fit_corrections
from bayesd.core.findings.finders import Finding, Soft, enter_finding
from bayesd_engine import Floats, Plan

Findings = Mapping[str, Finding]

# Work is reckoned, not timed, so that a replay gives the same advice. These are seconds on an x86 server.
PASS_S, PASS_S_PER_BYTE = 1e-5, 1e-10


class TooCostly(Exception):
    """The inquiry has used up its allowance."""


class Survey:
    """A plan whose targets are all the nodes. `spans` find a node in its array of marginals."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.states = {name: plan.network.nodes[name].states for name in plan.targets}
        self.sizes = [len(states) for states in self.states.values()]
        self.starts = [0, *accumulate(self.sizes)]
        self.spans = {
            name: slice(*ends) for name, ends in zip(self.states, pairwise(self.starts), strict=True)
        }
        self.pass_s = PASS_S + PASS_S_PER_BYTE * plan.bytes
        self.belief, self._entered = plan.start(), dict[str, Finding]()  # serves each inquiry in turn
        self.priors = self.belief.marginals()
        self.usual = {
            name: self.states[name][self.priors[span].argmax()] for name, span in self.spans.items()
        }
        # For each node: its other states, each with its place among the marginals, and its prior.
        self.unusual = {
            name: [
                (n, state, float(self.priors[n]))
                for n, state in enumerate(states, self.spans[name].start)
                if state != self.usual[name]
            ]
            for name, states in self.states.items()
        }

    def enter(self, findings: Findings) -> None:
        """In place of all that the belief had."""
        belief, entered = self.belief, self._entered
        for node in entered.keys() - findings.keys():
            belief.retract(node)
        for node, finding in findings.items():
            if entered.get(node) is not finding:
                enter_finding(belief, node, finding)
        self._entered = dict(findings)

    def correct_carried_nodes(self, overrides: Overrides) -> dict[str, Soft]:
        """Enter and return the likelihoods that keep aged findings from counting twice."""
        corrections = fit_corrections(self.belief, self._entered, overrides)
        self._entered |= corrections
        return corrections


class Inquiry:
    def __init__(self, survey: Survey, findings: Findings, past: Floats | None, overrides: Overrides) -> None:
        """Raises ImpossibleEvidence."""
        self.survey, self.findings = survey, findings
        self.spent_s, self.limit_s = survey.pass_s, math.inf
        self._belief = survey.belief
        self._belief.past = past
        survey.enter(findings)
        self._corrections = survey.correct_carried_nodes(overrides) if overrides else {}
        self.marginals = self._belief.marginals()

    def jointly(self, states: Mapping[str, str]) -> Floats:
        """Like `marginals`, but each entry is the probability of its state together with all of `states`."""
        chance, marginals, given = 1.0, self.marginals, dict(self.findings)
        for node, state in states.items():
            chance *= marginals[self.survey.spans[node]][self.survey.states[node].index(state)]
            if not chance:
                break
            given[node] = state
            self._begin_pass(given)
            marginals = self._belief.marginals()
        return chance * marginals

    def log_probability(self, nodes: Iterable[str]) -> float:
        """Of the findings on just these nodes, each with its likelihood scaled to peak at 1."""
        chosen = {node: self.findings[node] for node in nodes}
        log_scale = 0.0
        if self._corrections:
            self._begin_pass({})
            log_scale = self._belief.log_evidence()
        self._begin_pass(chosen)
        return self._belief.log_evidence() - log_scale - sum(map(_log_peak, chosen.values()))

    def chances_given_the_rest(self, groups: Iterable[Sequence[str]]) -> Iterator[float]:
        """Of the findings on each group of nodes, scaled likewise. Ask nothing else until it has ended."""
        self._begin_pass(self.findings)
        belief, findings, log_all = self._belief, self.findings, self._belief.log_evidence()
        for nodes in groups:
            self.spend(self.survey.pass_s)
            for node in nodes:
                belief.retract(node)
            log_chance = log_all - belief.log_evidence()
            for node in nodes:
                enter_finding(belief, node, findings[node])
                log_chance -= _log_peak(findings[node])
            yield math.exp(log_chance)

    def likeliest(self, nodes: Iterable[str]) -> tuple[dict[str, str], float]:
        self._begin_pass(self.findings)
        return self._belief.map(nodes)

    def spend(self, seconds: float) -> None:
        self.spent_s += seconds
        if self.spent_s > self.limit_s:
            raise TooCostly

    def _begin_pass(self, findings: Findings) -> None:
        self.spend(self.survey.pass_s)
        self.survey.enter({**self._corrections, **findings} if self._corrections else findings)


def _log_peak(finding: Finding) -> float:
    return 0.0 if isinstance(finding, str) else math.log(max(finding.likelihood))
