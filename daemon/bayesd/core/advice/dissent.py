"""Finding a sensor that disagrees with all the others."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from bayesd.core.advice.inquiry import Inquiry
from bayesd.core.advice.schema import Dissent
from bayesd.core.findings.finders import state_of

SURPRISING = 0.1
SHARE_OF_EVEN = 0.4  # among many states each is unlikely, so it must also be this far below an even share
# The log of the factor by which another sensor's findings make these more likely.
OPPOSES_BELOW, SUPPORTS_ABOVE = math.log(0.99), math.log(1.2)
FEWEST_OPPONENTS = 2


def dissenters(inquiry: Inquiry, sensors: Mapping[str, str]) -> Iterator[Dissent]:
    """`sensors` has the one behind each node's finding, where there is one.

    The first sign of a rare fault is surprising too. So others must speak against it, and none for it.
    """
    groups: dict[tuple[str, str], list[str]] = {}
    for node in inquiry.findings:
        groups.setdefault((sensors[node], "") if node in sensors else ("", node), []).append(node)
    if len(groups) <= FEWEST_OPPONENTS:
        return
    log_probability = cache(lambda *nodes: inquiry.log_probability(nodes))

    def support(own: Sequence[str], other: Sequence[str]) -> float:
        return log_probability(*own, *other) - log_probability(*own) - log_probability(*other)

    chances = list(inquiry.chances_given_the_rest(groups.values()))
    for ((sensor, _), own), chance in zip(groups.items(), chances, strict=True):
        if (
            sensor
            and chance < SURPRISING
            and all(chance * len(inquiry.survey.states[n]) < SHARE_OF_EVEN for n in own)
        ):
            supports = [support(own, other) for other in groups.values() if other is not own]
            if (
                max(supports) <= SUPPORTS_ABOVE
                and sum(s < OPPOSES_BELOW for s in supports) >= FEWEST_OPPONENTS
            ):
                yield Dissent(sensor, {node: state_of(inquiry.findings[node]) for node in own}, chance)
