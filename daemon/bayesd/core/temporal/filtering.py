"""One update of the forward filter: from a step's findings to the belief that the next step begins with."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from bayesd.core.findings.finders import Finding, enter_finding
from bayesd_engine import ImpossibleEvidence, Plan

Past = NDArray[np.float64] | None  # the interface belief; None in the first step
Findings = Mapping[int, Finding | None]  # by node index


def filter_step(plan: Plan, past: Past, findings: Findings) -> Past:
    """Return the interface belief after a step. Findings that are impossible together are left out."""
    remaining = {index: finding for index, finding in findings.items() if finding}
    while (posterior := _compute_posterior(plan, past, remaining)) is None and remaining:
        conflict = remaining
        for candidate in remaining:
            others = {index: finding for index, finding in conflict.items() if index != candidate}
            if others and _compute_posterior(plan, past, others) is None:
                conflict = others
        remaining = {index: finding for index, finding in remaining.items() if index not in conflict}
    return posterior


def _compute_posterior(plan: Plan, past: Past, findings: Findings) -> Past:
    belief = plan.start()
    belief.past = past
    for index, finding in findings.items():
        enter_finding(belief, plan.observed[index], finding)
    try:
        return belief.carried()
    except ImpossibleEvidence:
        return None
