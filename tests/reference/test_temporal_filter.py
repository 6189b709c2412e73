"""The belief over a carried node equals that of a plain forward filter."""

import pytest
from hypothesis import strategies as st

from support.core_adapter import CoreAdapter
from support.properties import counts, run_property
from support.reference.asset import ReferenceAsset
from support.reference.inference import compute_filtered_probability
from support.reference.inputs import Outage, Publish, Reload, Sample, Wait
from support.strategies import NUMBERS, START_S, TICK_S, draw_choice, generate_temporal_config


def compare_beliefs(config, inputs, mode):
    core, reference = CoreAdapter(config, mode), ReferenceAsset(config)
    for item in inputs:
        core.apply(item)
        reference.apply(item)
        expected = compute_filtered_probability(config, "Fault", reference.log, item.time)
        assert core.get_state()[2]["fault"] == pytest.approx(expected), f"after {item}"
        counts["comparisons"] += 1


def draw_interruptions(draw, time):
    return draw_choice(draw, [], [], [], [Reload(time, "unrelated")], [Outage(time, time, is_restart=True)])


@run_property(15, config=generate_temporal_config(has_timestamps=False), data=st.data())
def test_sensors_that_report_in_every_step_match_forward_filter(config, data, mode):
    inputs = []
    for time in range(START_S + 5, START_S + 16 * TICK_S, TICK_S):
        samples = tuple(Sample(name, draw_choice(data.draw, *NUMBERS)) for name in "ab")
        inputs += [Publish(time, samples), *draw_interruptions(data.draw, time)]
    compare_beliefs(config, inputs, mode)


def draw_sparse_inputs(draw, lags):
    """`lags` holds the possible ages of samples in ticks, or only None. No sample predates the first."""
    time, inputs, values = START_S + 5, [], {}
    for _ in range(12):
        name, lag = draw_choice(draw, "a", "b"), draw_choice(draw, *lags)
        timestamp = None if lag is None else max(time - lag * TICK_S, START_S + 5)
        value = values.setdefault((name, timestamp or time), draw_choice(draw, *NUMBERS))
        inputs += [Publish(time, (Sample(name, value, timestamp),)), *draw_interruptions(draw, time)]
        time += TICK_S * draw_choice(draw, 1, 2, 5, 12)
        inputs.append(Wait(time - 1))
    return inputs


@run_property(20, config=generate_temporal_config(has_timestamps=False), data=st.data())
def test_slow_sensors_match_forward_filter(config, data, mode):
    compare_beliefs(config, draw_sparse_inputs(data.draw, [None]), mode)


@run_property(20, config=generate_temporal_config(has_timestamps=True), data=st.data())
def test_late_samples_match_forward_filter(config, data, mode):
    compare_beliefs(config, draw_sparse_inputs(data.draw, [0, 1, 3, 7]), mode)
