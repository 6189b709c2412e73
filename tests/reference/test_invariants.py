"""Changes to an input sequence that must not change the result."""

from dataclasses import replace

from hypothesis import strategies as st

from support.comparisons import apply_inputs, compare_transitions
from support.core_adapter import CoreAdapter
from support.properties import counts, run_property
from support.reference.asset import ReferenceAsset
from support.reference.findings import compute_allowed_findings
from support.reference.inference import compute_probability
from support.reference.inputs import Outage, Publish, Reload, Wait
from support.strategies import EDGES, START_S, TICK_S, MessageGenerator, generate_case, generate_config

ALL_STATISTICS = tuple(EDGES)
CASES = generate_case(("last",), ALL_STATISTICS, ALL_STATISTICS)


@run_property(30, config=generate_config(*[ALL_STATISTICS] * 4), data=st.data())
def test_splitting_or_merging_batches_changes_no_final_finding(config, data, mode):
    config = replace(config, sensors=tuple(replace(sensor, has_timestamps=True) for sensor in config.sensors))
    generator, end = MessageGenerator(data.draw, config), START_S + 10 * TICK_S
    first = generator.draw_first_message(START_S)
    batches = [generator.draw_message(time, is_queued=True) for time in range(START_S + TICK_S, end, TICK_S)]
    singles = [replace(batch, samples=(sample,)) for batch in batches for sample in batch.samples]
    merged = [Publish(batches[-1].time, tuple(sample for batch in batches for sample in batch.samples))]
    reference = apply_inputs(ReferenceAsset(config), [first, *batches])
    expected, *others = (
        apply_inputs(CoreAdapter(config, mode), [first, *messages, Wait(end)]).get_state()[1]
        for messages in (batches, singles, merged)
    )
    for evidence in config.evidence:
        allowed = compute_allowed_findings(reference.log, evidence, end)
        for findings in others:
            pair = {findings[evidence.node], expected[evidence.node]}
            assert len(pair) == 1 or pair <= allowed, evidence
            counts["comparisons"] += 1


def check_insertions(case, data, mode, create_input):
    """Insert `create_input(time)` after some inputs, and compare with a core that never stops."""
    config, inputs = case
    steady = [
        replace(item, is_restart=False) if isinstance(item, Outage) else item
        for item in inputs
        if not isinstance(item, Reload)
    ]
    indexes = data.draw(st.sets(st.integers(0, len(inputs) - 1), min_size=1, max_size=4))
    delay_s = data.draw(st.sampled_from((0, 0.5, 1.2)))  # also while transitions wait for more old samples
    interrupted = []
    for index, item in enumerate(inputs):
        interrupted += [item, create_input(item.time + delay_s)] if index in indexes else [item]
    end = Wait(inputs[-1].time + TICK_S)
    actual, expected = (
        apply_inputs(CoreAdapter(config, mode), [*each, end]) for each in (interrupted, steady)
    )
    compare_transitions(config, actual.transitions, expected.transitions)


@run_property(30, case=CASES, data=st.data())
def test_restart_changes_no_more_than_a_disconnection_of_the_same_length(case, data, mode):
    check_insertions(case, data, mode, lambda time: Outage(time, time, is_restart=True))


@run_property(20, case=CASES, data=st.data())
def test_reload_with_unrelated_edit_changes_no_transition(case, data, mode):
    check_insertions(case, data, mode, lambda time: Reload(time, "unrelated"))


@run_property(15, case=CASES, data=st.data())
def test_reload_with_equivalent_spelling_changes_no_transition(case, data, mode):
    check_insertions(case, data, mode, lambda time: Reload(time, "spelling"))


@run_property(15, case=CASES, data=st.data())
def test_reload_with_renames_changes_no_transition(case, data, mode):
    check_insertions(case, data, mode, lambda time: Reload(time, "rename"))


def list_fault_transitions(config, inputs, mode):
    transitions = apply_inputs(CoreAdapter(config, mode), inputs).transitions
    return [
        (time, event)
        for time, alarm, event in transitions
        if alarm == "fault" and event in ("raised", "cleared")
    ]


def compute_reference_log(config, inputs, time):
    """Return the log of the inputs up to `time`, with all of an outage that has begun."""
    applied = [item for item in inputs if getattr(item, "start", item.time) <= time]
    return apply_inputs(ReferenceAsset(config), applied).log


def is_clear_supported(config, inputs, raised_at, cleared_at):
    """Whether a finding from a reading or a fully observed window has weakened since the raise."""
    times = [raised_at, *(item.time for item in inputs if raised_at < item.time <= cleared_at), cleared_at]
    logs = [(compute_reference_log(config, inputs, time + 0.001), time + 0.001) for time in times]
    for evidence in config.evidence:
        strongest = None
        for log, time in logs:
            findings = compute_allowed_findings(log, evidence, time)
            probabilities = {
                state: compute_probability(config, "Fault", {evidence.node: state}) for state in findings
            }
            strongest = max([strongest or 0, *probabilities.values()])
            gap_ends = [log.created_at, *(end for start, end in log.outages if end <= time)]
            is_observed = (
                evidence.statistic not in ("count", "sum") or time >= max(gap_ends) + 0.98 * evidence.window
            )
            if is_observed and any(p < strongest for state, p in probabilities.items() if state is not None):
                return True
    return False


@run_property(40, case=generate_case(("last", "count", "sum"), ALL_STATISTICS), data=st.data())
def test_removing_messages_causes_no_unsupported_clear(case, data, mode):
    """Every clear needs support, so this also covers those that the full sequence does not have."""
    config, (first, *inputs) = case
    cut_index = data.draw(st.integers(0, len(inputs)))
    removed = data.draw(st.sets(st.integers(0, len(inputs)))) | set(range(cut_index, len(inputs)))
    remaining = [
        first,
        *(
            Wait(item.time) if index in removed and isinstance(item, Publish) else item
            for index, item in enumerate(inputs)
        ),
    ]
    transitions = list_fault_transitions(config, remaining, mode)
    for (raised_at, _), (cleared_at, _) in zip(transitions[::2], transitions[1::2], strict=False):
        assert is_clear_supported(config, remaining, raised_at, cleared_at), transitions
    counts["comparisons"] += len(transitions[::2])
