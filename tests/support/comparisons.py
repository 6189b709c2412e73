"""Assertions that compare the core with the reference, or with another run of the core."""

import math
from dataclasses import replace
from functools import partial

import pytest

from support.core_adapter import CoreAdapter
from support.properties import counts
from support.reference.asset import ReferenceAsset
from support.reference.findings import WINDOW_TOLERANCE, compute_allowed_findings
from support.reference.inference import compute_probability
from support.reference.inputs import Outage, Wait

BACKLOG_WAIT_S = 1.2  # transitions wait a second after an old sample


def apply_inputs(target, inputs):
    for item in inputs:
        target.apply(item)
    return target


def compare_states(config, inputs, mode):
    """Compare readings, findings and probabilities after each input."""
    core, reference = CoreAdapter(config, mode), ReferenceAsset(config)
    for item in inputs:
        core.apply(item)
        reference.apply(item)
        state, log = core.get_state(), reference.log
        if log.created_at is None:
            continue
        readings, findings, probabilities = state
        for name, reading in readings.items():
            expected = log.get_reading(name, item.time)
            assert reading == expected, f"reading {name} at {item.time}: {reading}, expected {expected}"
        for evidence in config.evidence:
            finding, allowed = findings[evidence.node], compute_allowed_findings(log, evidence, item.time)
            assert finding in allowed, f"finding {evidence} at {item.time}: {finding}, expected {allowed}"
        # The core's findings are now known to be within the tolerance.
        expected = {alarm.name: compute_probability(config, alarm.node, findings) for alarm in config.alarms}
        assert probabilities == pytest.approx(expected), f"probabilities at {item.time}"
        counts["comparisons"] += len(readings) + len(findings) + len(probabilities)


def limit_backlog(outage, mode):
    """Only the daemon's backlog of timestamped samples is certain to be evaluated once, at its end."""
    is_timestamped = all(sample.timestamp for message in outage.backlog for sample in message.samples)
    return outage if mode == "daemon" and is_timestamped else replace(outage, backlog=outage.backlog[:1])


def compare_alarms(config, inputs, mode):
    """Compare transitions up to the first time at which the documentation allows two findings."""
    create_reference = partial(ReferenceAsset, config, evaluates_alarms=True, awaits_backlog=mode == "daemon")
    inputs = [limit_backlog(item, mode) if isinstance(item, Outage) else item for item in inputs]
    reference = apply_inputs(create_reference(), inputs)
    if reference.ambiguous_from < math.inf:
        inputs = [item for item in inputs if item.time + BACKLOG_WAIT_S < reference.ambiguous_from]
        inputs += [Wait(item.time + BACKLOG_WAIT_S) for item in inputs[-1:]]
        reference = apply_inputs(create_reference(), inputs)
    core = apply_inputs(CoreAdapter(config, mode), inputs)
    compare_transitions(config, core.transitions, reference.transitions)


def compare_transitions(config, actual, expected):
    """Compare each alarm's events in order, and the times of its raises and clears."""
    tolerance_s = 0.05 + WINDOW_TOLERANCE * max(evidence.window for evidence in config.evidence)
    for alarm in sorted({name for _, name, _ in actual + expected}):
        actual_events, expected_events = (
            [(event, time) for time, name, event in transitions if name == alarm]
            for transitions in (actual, expected)
        )
        message = f"transitions of {alarm}: {actual_events}, expected {expected_events}"
        assert [event for event, _ in actual_events] == [event for event, _ in expected_events], message
        for (event, time), (_, expected_time) in zip(actual_events, expected_events, strict=True):
            if event in ("raised", "cleared"):
                assert abs(time - expected_time) <= tolerance_s, message
        counts["comparisons"] += len(expected_events)
