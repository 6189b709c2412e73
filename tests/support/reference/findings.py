"""Findings as state indexes: the exact one, and all that the documented tolerance allows."""

from bisect import bisect_right
from itertools import pairwise

from support.reference import statistics

WINDOW_TOLERANCE = 0.02
CONTINUOUS_STATISTICS = ("mean", "fraction", "slope")


def compute_exact_findings(log, evidence, now):
    return {get_state(evidence, value) for value in list_values(log, evidence, now)}


def compute_allowed_findings(log, evidence, now):
    """Both the edge of the window and the time of a change may be off by 2% of the window."""
    shifts = [sign * WINDOW_TOLERANCE * evidence.window for sign in (-1, 0, 1)]
    time_shifts = [0]
    if evidence.statistic in CONTINUOUS_STATISTICS:
        time_shifts = shifts + [time - now for time in log.list_change_times() if shifts[0] < time - now < 0]
    states = {
        get_state(evidence, value)
        for edge_shift in set(shifts)
        for time_shift in time_shifts
        for value in list_values(log, evidence, now, edge_shift, time_shift)
    }
    known_states = states - {None}
    return states | set(range(min(known_states, default=0), max(known_states, default=0)))


def get_state(evidence, value):
    if value is None:
        return None
    return bisect_right(evidence.edges, value) if evidence.edges else int(bool(value))


def list_values(log, evidence, now, edge_shift=0, time_shift=0):
    """Return the statistic's value, or several if the documentation allows several."""
    statistic, sensor = evidence.statistic, evidence.sensor
    start = now + time_shift - evidence.window + edge_shift
    counted_records = log.records.get(sensor, []) + log.expired_records.get(sensor, [])
    if statistic in ("count", "sum"):
        return [statistics.compute_total(statistic, counted_records, start)]
    if statistic == "silence":
        times = [record.event_time for record in counted_records if record.value is not None]
        since = max(times, default=log.created_at)
        # An outage restarts the timeout, but must not lower the value, since that could clear an alarm.
        ends = [now, *(outage_start for outage_start, _ in log.outages)]
        silence = max(end - log.get_timeout_start(since, end) for end in ends)
        return [silence if times or silence >= evidence.edges[0] else None]
    reading = log.get_reading(sensor, now)
    if reading is None or (statistic == "last" and not evidence.deadband):
        return [reading]
    segments = log.list_segments(sensor, now)
    if statistic == "increase":
        # The rise during a gap as long as the window may have preceded the window.
        gap_ends = [b[0] for a, b in pairwise(segments) if b[0] - a[1] >= evidence.window]
        records = log.records[sensor]
        recent_records = [record for record in records if record.start >= max(gap_ends, default=0)]
        return [
            value for each in (records, recent_records) for value in statistics.compute_increases(each, start)
        ]
    if statistic == "last":
        return [apply_deadband(log, evidence, segments)]
    if statistic == "duration":
        # A gap may be measured from the loss of a reading, or from the last sample before it.
        gap_starts = (lambda end: end, lambda end: log.get_last_sample_time(sensor, end))
        return [statistics.compute_duration(segments, now, evidence.edges[-1], each) for each in gap_starts]
    if statistic == "cusum":
        return [statistics.compute_cusum(segments, 2 * evidence.edges[-1])]
    segments.append((now, now + max(time_shift, 0), reading))
    return [statistics.compute_window_statistic(statistic, segments, start, now + time_shift)]


def apply_deadband(log, evidence, segments):
    """Return the last reading that selected a state. A gap resets that, unless a reconnection ends it."""
    reconnections = {will.online_time for wills in log.wills.values() for will in wills if will.is_brief}
    selected, previous_end = None, None
    for start, end, value in segments:
        if start != previous_end and start not in reconnections:
            selected = None
        previous_end = end
        lowest, highest = (get_state(evidence, value + sign * evidence.deadband) for sign in (-1, 1))
        if selected is None or not lowest <= get_state(evidence, selected) <= highest:
            selected = value
    return selected
