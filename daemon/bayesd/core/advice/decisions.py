"""What to do, and what to look at first."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from bayesd.config.specs import AdviceSpec, CheckSpec
from bayesd.core.advice.inquiry import Inquiry
from bayesd.core.advice.schema import Decision, FirstCheck, NextCheck
from bayesd_engine import mutual_information

LEAST_BITS = 0.01
LEAST_WORTH = 0.001  # as a share of the largest expected cost


def next_check(inquiry: Inquiry, when: Mapping[str, str], checks: Collection[CheckSpec]) -> NextCheck | None:
    survey, holds = inquiry.survey, inquiry.jointly(when)
    joints = np.array([holds, np.maximum(inquiry.marginals - holds, 0.0)])
    bits = dict(zip(survey.spans, mutual_information(joints, survey.sizes), strict=True))
    best = max(checks, key=lambda check: bits[check.node], default=None)
    return (
        NextCheck(best.node, best.summary, bits[best.node])
        if best and bits[best.node] >= LEAST_BITS
        else None
    )


def decide(inquiry: Inquiry, spec: AdviceSpec, checks: Sequence[CheckSpec]) -> Decision | None:
    if not spec.actions:
        return None
    survey = inquiry.survey
    conditions = {tuple(cost.when.items()): cost.when for action in spec.actions for cost in action.costs}
    joints = {key: inquiry.jointly(when) for key, when in conditions.items()}
    # For each action and each state of each node: the cost expected in that state, times its probability.
    shares = np.array(
        [
            sum(cost.amount * joints[tuple(cost.when.items())] for cost in action.costs)
            for action in spec.actions
        ]
    )
    expected = shares[:, : survey.sizes[0]].sum(axis=1).tolist()
    ranked = sorted(zip(expected, spec.actions, strict=True), key=lambda pair: pair[0])
    least, best = ranked[0]
    informed = np.add.reduceat(shares.min(axis=0), survey.starts[:-1]).tolist()
    worths = {node: least - cost for node, cost in zip(survey.spans, informed, strict=True)}
    useful = (check for check in checks if worths[check.node] > LEAST_WORTH * max(map(abs, expected)))
    first = max(useful, key=lambda check: worths[check.node] - check.cost, default=None)
    return Decision(
        best.name,
        best.summary,
        {action.name: cost for cost, action in ranked},
        FirstCheck(first.node, first.summary, worths[first.node], first.cost) if first else None,
    )
