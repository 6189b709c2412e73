"""Each statistic from its definition in docs/configuration.md. None means no finding."""

import math

CUSUM_TARGET, CUSUM_SLACK = 3, 1


def compute_window_statistic(statistic, segments, start, end):
    segments = [(max(a, start), min(b, end), value) for a, b, value in segments if b > start and a <= end]
    if not segments:
        return None
    values = [value for _, _, value in segments]
    if statistic in ("any", "all", "min", "max"):
        return {"any": any, "all": all, "min": min, "max": max}[statistic](values)
    if statistic == "fraction":
        segments = [(a, b, bool(value)) for a, b, value in segments]
    covered_s = sum(b - a for a, b, _ in segments)
    if statistic == "slope":
        return compute_slope(segments, covered_s) if covered_s >= (end - start) / 10 else None
    return sum((b - a) * value for a, b, value in segments) / covered_s if covered_s else segments[-1][2]


def compute_slope(segments, covered_s):
    mean_time = sum((b - a) * (a + b) / 2 for a, b, _ in segments) / covered_s
    covariance = sum((b - a) * ((a + b) / 2 - mean_time) * value for a, b, value in segments)
    variance = sum(((b - mean_time) ** 3 - (a - mean_time) ** 3) / 3 for a, b, _ in segments)
    return covariance / variance


def compute_total(statistic, records, start):
    values = [record.value for record in records if record.event_time > start and record.value is not None]
    return len(values) if statistic == "count" else sum(values)


def compute_increases(records, start):
    """Return the increase twice: the rise from zero of a restart dates from the drop or its confirmation."""
    level, drop, earliest, latest = None, None, 0, 0
    for record in records:
        if record.value is None:
            continue
        if drop and record.value < 0.9 * level:
            earliest += drop.value * (drop.event_time > start)
            latest += drop.value * (record.event_time > start)
            level = drop.value
        drop = None
        if level is None:
            level = record.value
        elif record.value >= level:
            rise = (record.value - level) * (record.event_time > start)
            level, earliest, latest = record.value, earliest + rise, latest + rise
        elif record.value < 0.9 * level:
            drop = record
    return [earliest, latest]


def compute_duration(segments, now, last_edge, get_gap_start):
    run_start, previous_end, is_start_known = None, math.inf, True
    for start, end, value in segments:
        if not value:
            run_start, is_start_known = None, True
        elif run_start is None:
            run_start = start
        elif start > previous_end and start - get_gap_start(previous_end) >= last_edge:
            run_start, is_start_known = start, False
        previous_end = end
    duration = 0 if run_start is None else now - run_start
    return duration if is_start_known or duration >= last_edge else None


def compute_cusum(segments, ceiling):
    upper = lower = 0
    for start, end, value in segments:
        upper = min(max(upper + (value - CUSUM_TARGET - CUSUM_SLACK) * (end - start), 0), ceiling)
        lower = min(max(lower + (CUSUM_TARGET - value - CUSUM_SLACK) * (end - start), 0), ceiling)
    return max(upper, lower)
