"""The core's probabilities in a temporal model equal those of a forward filter written with plain arrays."""

import random
from collections import defaultdict

import numpy as np
import pytest

from bayesd.core import finish
from sites import WALL, Scenario

STEP_S = 60
# Load causes Worn and explains Rattle. Hot is not carried, and Door is independent of the carried nodes.
MODEL = """
step = "1m"
[nodes]
Load = { table = [0.7, 0.3] }
Rattle = { parents = ["Load", "Worn"], table = [[0.9, 0.1], [0.3, 0.7], [0.5, 0.5], [0.2, 0.8]] }
Test = { parents = ["Seized"], table = [[0.99, 0.01], [0, 1]] }
Hot = { parents = ["Worn"], table = [[0.8, 0.2], [0.4, 0.6]] }
Probe = { parents = ["Hot"], table = [[0.9, 0.1], [0.15, 0.85]] }
Door = { table = [0.9, 0.1] }
Switch = { parents = ["Door"], table = [[0.99, 0.01], [0.05, 0.95]] }
[nodes.Worn]
parents = ["Load"]
previous = ["Worn"]
table = [[0.9, 0.1], [0.8, 0.2]]
transition = [[0.99, 0.01], [0.05, 0.95], [0.9, 0.1], [0.02, 0.98]]
[nodes.Seized]
parents = ["Worn"]
previous = ["Seized"]
table = [[0.99, 0.01], [0.7, 0.3]]
transition = [[0.999, 0.001], [0.1, 0.9], [0.95, 0.05], [0.01, 0.99]]
"""
WORN_FIRST, SEIZED_FIRST = np.array([[0.9, 0.1], [0.8, 0.2]]), np.array([[0.99, 0.01], [0.7, 0.3]])
WORN = np.reshape([0.99, 0.01, 0.05, 0.95, 0.9, 0.1, 0.02, 0.98], (2, 2, 2))
SEIZED = np.reshape([0.999, 0.001, 0.1, 0.9, 0.95, 0.05, 0.01, 0.99], (2, 2, 2))
RATTLE = np.reshape([0.9, 0.1, 0.3, 0.7, 0.5, 0.5, 0.2, 0.8], (2, 2, 2))
TEST = np.array([[0.99, 0.01], [0, 1]])
HOT, PROBE = np.array([[0.8, 0.2], [0.4, 0.6]]), np.array([[0.9, 0.1], [0.15, 0.85]])
SWITCH = np.array([[0.99, 0.01], [0.05, 0.95]])

PERIODS_S = {"Rattle": 25, "Load": 200, "Test": 900, "Probe": 400, "Switch": 500}
MAX_AGES_S = {"Rattle": 40, "Load": 600, "Test": 7200, "Probe": 600, "Switch": 600}


def build_config(has_timestamps):
    source = ', field = "v", time = "t", each = "samples"' if has_timestamps else ""
    return "".join(
        f'sensors.{node} = {{ topic = "{{asset}}/{node}", max_age = "{max_age}s"{source} }}\n'
        f'evidence.{node}.sensor = "{node}"\n'
        for node, max_age in MAX_AGES_S.items()
    ) + "".join(
        f"alarms.{node} = {{ when.{node} = true, raise_at = 0.7 }}\n"
        for node in ("Worn", "Seized", "Hot", "Door")
    )


def generate_samples(seed, duration_s=3000):
    """Return (time, node, value) in time order, with a gap of 10 minutes and some on a step boundary."""
    generator, samples = random.Random(seed), []
    for node, period_s in PERIODS_S.items():
        time = 0
        while (time := time + 5 * generator.randint(1, 2 * period_s // 5)) < duration_s:
            if not 1200 < time < 1800:
                samples.append((time, node, generator.randint(0, 1)))
    return sorted(samples)


def compute_expected(samples, now):
    """Return each alarm's probability at `now`, given `samples` in time order."""
    by_step, current = defaultdict(dict), {}
    for time, node, value in samples:
        by_step[time // STEP_S][node] = value
        if now - time <= MAX_AGES_S[node]:
            current[node] = value

    def get_likelihood(findings, node):
        return np.eye(2)[findings[node]] if node in findings else np.ones(2)

    belief = None  # over Worn and Seized
    for step in range(min(by_step), int(now // STEP_S) + 1):
        load, rattle, test, probe = (
            get_likelihood(by_step[step], n) for n in ("Load", "Rattle", "Test", "Probe")
        )
        if belief is None:
            joint = np.einsum("lw,ws->lws", WORN_FIRST, SEIZED_FIRST)
        else:
            joint = np.einsum("ab,law,wbs->lws", belief, WORN, SEIZED)
        factors = load * [0.7, 0.3], RATTLE @ rattle, TEST @ test, HOT @ PROBE @ probe
        belief = np.einsum("lws,l,lw,s,w->ws", joint, *factors)
        belief /= belief.sum()
    hot = HOT * (PROBE @ get_likelihood(current, "Probe"))
    door = [0.9, 0.1] * (SWITCH @ get_likelihood(current, "Switch"))
    probabilities = {
        "Worn": belief[1].sum(),
        "Seized": belief[:, 1].sum(),
        "Hot": belief.sum(1) @ (hot[:, 1] / hot.sum(1)),
        "Door": door[1] / door.sum(),
    }
    return pytest.approx(probabilities, abs=1e-9)


def send_samples(scenario, node, samples):
    scenario.send(f"x/{node}", {"samples": [{"t": WALL + time, "v": value} for time, _, value in samples]})


def get_probabilities(scenario):
    return scenario.core.inspect("x", scenario.moment).probabilities


def restart_core(scenario):
    scenario.core = finish(scenario.core.reconfigured(scenario.site, []))


@pytest.mark.parametrize("seed", range(4))
def test_live_readings_match_forward_filter(tmp_path, seed):
    scenario, samples = Scenario(tmp_path, build_config(False), MODEL), generate_samples(seed)
    for count, (time, node, value) in enumerate(samples, 1):
        if count > 1:
            assert get_probabilities(scenario.at(time)) == compute_expected(samples[: count - 1], time)
        scenario.at(time).send(f"x/{node}", value)
        if count % 7 == seed:
            restart_core(scenario)
        assert get_probabilities(scenario) == compute_expected(samples[:count], time)
    assert scenario.transitions("evidence_conflict") == []


@pytest.mark.parametrize("seed", range(4))
def test_late_and_batched_samples_match_forward_filter(tmp_path, seed):
    scenario, generator = Scenario(tmp_path, build_config(True), MODEL), random.Random(seed)
    messages, received = defaultdict(list), []
    for time, node, value in generate_samples(seed):
        arrival = generator.choice([time, time + 3, time + generator.randint(0, 900), time + -time % 700])
        messages[arrival, node].append((time, node, value))
    for (arrival, node), samples in sorted(messages.items()):
        send_samples(scenario.at(arrival), node, samples)
        received += samples
        if generator.random() < 0.1:
            restart_core(scenario)
        assert get_probabilities(scenario) == compute_expected(sorted(received), arrival)


@pytest.mark.parametrize("sensor", ["Rattle", "copy"])
def test_backlog_after_downtime_matches_forward_filter(tmp_path, sensor):
    config = build_config(True).replace('Rattle.sensor = "Rattle"', f'Rattle.sensor = "{sensor}"')
    scenario = Scenario(tmp_path, config + 'sensors.copy.expr = "Rattle > 0"', MODEL)
    samples = generate_samples(0, duration_s=20000)
    for sample in samples:
        if sample[0] < 1000:
            send_samples(scenario.at(sample[0]), sample[1], [sample])
    scenario.core.disconnected(scenario.moment)
    restart_core(scenario)
    scenario.at(20000)
    for node in PERIODS_S:
        send_samples(scenario, node, [each for each in samples if each[0] >= 1000 and each[1] == node])
    scenario.core.connected(scenario.moment)
    assert get_probabilities(scenario) == compute_expected(samples, 20000)


@pytest.mark.parametrize(
    "evidence",
    [
        'sensor = "both"',
        'sensor = "Rattle", stat = "mean", window = "5m", bins = [0.45]',
        'sensor = "Rattle", stat = "count", window = "2m", bins = [5]',
        'sensor = "Rattle", stat = "duration", bins = [32]',
    ],
)
@pytest.mark.parametrize("batch_s", [130, 1000])
def test_statistics_and_expressions_count_equally_in_batches(tmp_path, evidence, batch_s):
    config = build_config(True).replace('Rattle.sensor = "Rattle"', f"Rattle = {{ {evidence} }}")
    config = config.replace('"40s"', '"15m"') + 'sensors.both.expr = "Rattle or Load"\n'
    samples = [each for each in generate_samples(1, duration_s=1200) if each[1] in ("Rattle", "Load")]
    single, batched = (Scenario(tmp_path, config, MODEL) for _ in range(2))
    batches = defaultdict(list)
    for time, node, value in samples:
        send_samples(single.at(time), node, [(time, node, value)])
        batches[min(time + -time % batch_s, 1210), node].append((time, node, value))
    for (arrival, node), batch in sorted(batches.items()):
        send_samples(batched.at(arrival), node, batch)
    assert get_probabilities(batched.at(1330)) == pytest.approx(get_probabilities(single.at(1330)), abs=1e-9)
