"""The core gives the reference's readings, findings, probabilities and transitions."""

from support.comparisons import compare_alarms, compare_states
from support.properties import run_property
from support.strategies import EDGES, STEPWISE_STATISTICS, generate_case

ALL_STATISTICS = tuple(EDGES)


@run_property(60, case=generate_case(("last",), *[ALL_STATISTICS] * 4))
def test_readings_findings_and_probabilities_match(case, mode):
    compare_states(*case, mode)


@run_property(40, case=generate_case(("last",), ALL_STATISTICS, frequent_kind="offline"))
def test_findings_match_with_frequent_reconnections(case, mode):
    compare_states(*case, mode)


@run_property(30, case=generate_case(("increase",), ("increase",), frequent_kind="publish"))
def test_findings_of_counters_match(case, mode):
    compare_states(*case, mode)


# With only one window, its tolerance cannot change the order of two findings.
@run_property(100, case=generate_case(("last",), ("last",), STEPWISE_STATISTICS))
def test_alarm_transitions_match(case, mode):
    compare_alarms(*case, mode)
