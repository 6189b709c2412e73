"""Hypothesis strategies for configurations and input sequences.

Inputs and timestamps are multiples of TICK_S. Each `max_age` ends in 3, each window in 5, each edge of a
duration in 6 and each delay in a fraction, so that no result depends on the order of simultaneous changes.
"""

import math

from hypothesis import strategies as st

from support.reference.expressions import EXPRESSIONS
from support.reference.inputs import (
    MISSING_KEY,
    Alarm,
    Availability,
    Config,
    Evidence,
    Node,
    Outage,
    Publish,
    Reload,
    Sample,
    Sensor,
    Wait,
)
from support.reference.readings import TEXT_READINGS

TICK_S = 10
AVAILABILITY_LEAD_S = 1 / 16  # before a tick, so that no timestamp coincides with a will
START_S = 200  # so that old timestamps are positive
NUMBERS = (9, 0, 5, 1)
VALUES = (*NUMBERS * 6, *TEXT_READINGS, None, MISSING_KEY)
COUNTER_VALUES = (100, 104, 110, 96, 98, 101, 130, 0, 3, 20, None)
LEVEL_EDGES = (0.7, 5)
EDGES = {
    "last": LEVEL_EDGES,
    "any": (),
    "all": (),
    "min": LEVEL_EDGES,
    "max": LEVEL_EDGES,
    "duration": (16, 36),
    "count": (1, 3),
    "sum": (5, 15),
    "mean": (2.1, 6.1),
    "fraction": (0.31, 0.71),
    "slope": (-0.03, 0.03),
    "cusum": (41.3, 121.3),
    "silence": (26, 56),
    "increase": (5, 25),
}
UNWINDOWED_STATISTICS = ("last", "duration", "cusum", "silence")
RAW_SENSOR_STATISTICS = ("count", "sum", "silence")
# These change only at the time of a sample, an expiry, or a fixed interval after one.
STEPWISE_STATISTICS = ("last", "any", "all", "min", "max", "duration")
TABLES = {
    2: (((0.95, 0.05), (0.1, 0.9)), ((0.7, 0.3), (0.25, 0.75))),
    3: (((0.8, 0.15, 0.05), (0.05, 0.2, 0.75)), ((0.6, 0.3, 0.1), (0.2, 0.25, 0.55))),
}
FAULT = Node("Fault", ((0.8, 0.2),))
IDENTITY_TABLE = ((1, 0), (0, 1))


def draw_choice(draw, *options):
    return draw(st.sampled_from(options))


def draw_sensor(draw, name):
    return Sensor(
        name,
        max_age=draw_choice(draw, 43, 23, 93, 193, math.inf),
        has_timestamps=draw_choice(draw, True, True, False),
        has_availability=draw_choice(draw, True, True, False),
        trusts_retained=draw_choice(draw, False, False, False, True),
    )


def draw_evidence(draw, node, statistics):
    statistic = draw_choice(draw, *statistics)
    sensors = ("a", "b") if statistic in RAW_SENSOR_STATISTICS else ("a", "b", "derived")
    return Evidence(
        node,
        "counter" if statistic == "increase" else draw_choice(draw, *sensors),
        statistic,
        EDGES[statistic],
        window=0 if statistic in UNWINDOWED_STATISTICS else draw_choice(draw, 45, 25, 85),
        deadband=draw_choice(draw, 0, 0.8) if statistic == "last" else 0,
    )


@st.composite
def generate_config(draw, *statistics_by_node):
    """Generate a fault with one child for each tuple of statistics, and sometimes nodes that can conflict."""
    evidence = [draw_evidence(draw, f"N{index}", each) for index, each in enumerate(statistics_by_node)]
    nodes = [FAULT]
    nodes += [Node(e.node, draw_choice(draw, *TABLES[3 if e.edges else 2]), "Fault") for e in evidence]
    thresholds = draw_choice(draw, (0.51, 0.31), (0.37, 0.23), (0.71, 0.41))
    delays = draw_choice(draw, 0, 14.25, 34.25), draw_choice(draw, 0, 0, 24.375)
    alarms = [Alarm("fault", "Fault", *thresholds, *delays)]
    if draw_choice(draw, False, False, True):
        nodes += [Node("Switch", ((0.9, 0.1),)), *(Node(name, IDENTITY_TABLE, "Switch") for name in "PQ")]
        evidence += [Evidence("P", "a", edges=(3,)), Evidence("Q", "b", edges=(3,))]
        alarms.append(Alarm("switch", "Switch", 0.8, 0.4))
    used_sensors = {each.sensor for each in evidence}
    sensors = [draw_sensor(draw, name) for name in sorted({"a", "b"} | used_sensors - {"derived"})]
    expression = draw_choice(draw, *EXPRESSIONS) if "derived" in used_sensors else None
    return Config(tuple(nodes), tuple(sensors), tuple(evidence), tuple(alarms), expression)


@st.composite
def generate_temporal_config(draw, has_timestamps):
    transition = draw_choice(draw, ((0.99, 0.01), (0.05, 0.95)), ((0.9, 0.1), (0.3, 0.7)))
    children = [Node(name, draw_choice(draw, *TABLES[3]), "Fault") for name in "AB"]
    return Config(
        (Node("Fault", FAULT.table, transition=transition), *children),
        tuple(Sensor(name, draw_choice(draw, 93, 193), has_timestamps) for name in "ab"),
        tuple(Evidence(name, name.lower(), edges=LEVEL_EDGES) for name in "AB"),
        (Alarm("fault", "Fault", 0.71, 0.41),),
        step=draw_choice(draw, 20, 40),
    )


class MessageGenerator:
    """Gives each sensor one value per timestamp, since the rules do not order two different ones."""

    def __init__(self, draw, config):
        self._draw, self._config = draw, config
        self._samples = {}

    def draw_first_message(self, time):
        sensor = draw_choice(self._draw, *self._config.sensors[:2])
        timestamp = time - TICK_S * draw_choice(self._draw, 0, 1, 11) if sensor.has_timestamps else None
        sample = Sample(sensor.name, draw_choice(self._draw, *NUMBERS), timestamp)
        self._samples[sensor.name, timestamp] = sample
        return Publish(time, (sample,))

    def draw_message(self, time, is_retained=False, is_queued=False):
        draw, sensors = self._draw, self._config.sensors
        selected = draw_choice(draw, *((sensor,) for sensor in sensors), sensors)
        samples = []
        for sensor in selected:
            lags = [None]
            if sensor.has_timestamps and (is_queued or is_retained or draw_choice(draw, *[True] * 9, False)):
                lags = draw(st.lists(st.sampled_from((0, 0, 0, 1, 1, 2, 3, 5, 11)), min_size=1, max_size=3))
            for lag in lags:
                value = draw_choice(draw, *(COUNTER_VALUES if sensor.name == "counter" else VALUES))
                if value == "junk" and not self._needs_number(sensor):
                    continue
                sample = Sample(sensor.name, value, None if lag is None else int(time) - lag * TICK_S)
                earlier = self._samples.setdefault((sensor.name, sample.timestamp or int(time)), sample)
                if not sensor.has_timestamps or earlier is sample:
                    samples.append(sample)
                elif earlier.timestamp is not None:
                    samples.append(earlier)
        return Publish(time, tuple(samples), is_retained)

    def _needs_number(self, sensor):
        """Otherwise, any text is a reading."""
        uses = (each.statistic for each in self._config.evidence if each.sensor == sensor.name)
        return any(statistic not in ("count", "silence") for statistic in uses)


@st.composite
def generate_inputs(draw, config, frequent_kind=None):
    generator, time = MessageGenerator(draw, config), START_S
    # Nothing is stored about an asset before its first reading, so that comes first.
    inputs = [generator.draw_first_message(time)]
    kinds = ["publish"] * 10 + ["retained", "online", "offline", "wait", "reload", "outage"]
    # A feature that is frequent in one example interacts with the others more often.
    kinds += [frequent_kind or draw_choice(draw, *sorted(set(kinds)))] * 5
    for _ in range(24 if frequent_kind else draw_choice(draw, 4, 12, 24)):
        kind = draw_choice(draw, *kinds)
        is_offline = inputs[-1] == Availability(time - AVAILABILITY_LEAD_S, False)
        if is_offline and draw(st.booleans()):
            kind = "online"
        start, time = time, time + TICK_S * draw_choice(draw, 1, 1, 1, 2, 3, 7)
        # No input may coincide with the end of the 60 s timeout after a will.
        if any(item == Availability(time - 60 - AVAILABILITY_LEAD_S, False) for item in inputs):
            inputs.append(Wait(time + 1.5))
            time += TICK_S
            continue
        if kind in ("publish", "retained"):
            inputs.append(generator.draw_message(time, kind == "retained"))
        elif kind in ("online", "offline"):
            inputs.append(Availability(time - AVAILABILITY_LEAD_S, kind == "online"))
        elif kind == "outage":
            *arrivals, end = (time + index / 64 for index in range(1, draw(st.integers(2, 4))))
            backlog = tuple(generator.draw_message(arrival, is_queued=True) for arrival in arrivals)
            inputs.append(Outage(end, start + 1.5, backlog, is_restart=draw(st.booleans())))
        elif kind == "reload":
            inputs.append(Reload(time, draw_choice(draw, "none", "unrelated")))
        else:
            inputs.append(Wait(time))
    return (*inputs, *(Wait(time + delay) for delay in (7.5, 27.5, 107.5)))


@st.composite
def generate_case(draw, *statistics_by_node, frequent_kind=None):
    config = draw(generate_config(*statistics_by_node))
    return config, draw(generate_inputs(config, frequent_kind))
