"""Hypothesis settings for the reference suite, and the counts that it reports."""

import os
from collections import Counter
from functools import wraps

import hypothesis
from hypothesis import strategies as st

from support.core_adapter import MODES

# BAYESD_REFERENCE_RUN=SEED:EXAMPLES selects a long run, with that many examples for each property.
# Only a long run shrinks a failing example, which can take minutes.
LONG_RUN = os.environ.get("BAYESD_REFERENCE_RUN")
counts = Counter()


def run_property(ci_example_count, **strategies):
    """Decorate a test like `hypothesis.given`, with a fixed seed. The argument `mode` is generated too."""
    seed, example_count = map(int, LONG_RUN.split(":")) if LONG_RUN else (None, ci_example_count)
    settings = hypothesis.settings(
        max_examples=example_count,
        derandomize=seed is None,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        phases=[hypothesis.Phase.generate, *([hypothesis.Phase.shrink] if LONG_RUN else [])],
        suppress_health_check=[hypothesis.HealthCheck.too_slow],
    )

    def decorate(test):
        @wraps(test)
        def run_example(**arguments):
            counts["examples"] += 1
            test(**arguments)

        run = settings(hypothesis.given(**strategies, mode=st.sampled_from(MODES))(run_example))
        return run if seed is None else hypothesis.seed(seed)(run)

    return decorate
