"""What may be behind the findings: the likeliest joint explanation, and each cause on its own."""

from collections.abc import Sequence
from operator import itemgetter

from bayesd.config.specs import AdviceSpec
from bayesd.core.advice.inquiry import Inquiry, TooCostly
from bayesd.core.advice.schema import Cause, Explanation

MOST_CAUSES, LEAST_PROBABILITY = 8, 0.01


def explanation(inquiry: Inquiry, spec: AdviceSpec) -> Explanation | None:
    if not spec.causes:
        return None
    if not spec.explains:
        raise TooCostly
    states, probability = inquiry.likeliest(spec.causes)
    return Explanation(
        {n: state for n, state in states.items() if state != inquiry.survey.usual[n]}, probability
    )


def competing(inquiry: Inquiry, nodes: Sequence[str]) -> tuple[Cause, ...]:
    """The unusual states of these nodes, likeliest first."""
    survey, marginals = inquiry.survey, inquiry.marginals.tolist()
    causes = [
        (node, state, marginals[n], prior) for node in nodes for n, state, prior in survey.unusual[node]
    ]
    causes.sort(key=itemgetter(2), reverse=True)
    return tuple([Cause(*cause) for cause in causes[:MOST_CAUSES] if cause[2] >= LEAST_PROBABILITY])
