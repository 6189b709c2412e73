"""Which sequences of packet ids count as a dropped message. Id 0 is a message at QoS 0."""

import pytest

from bayesd.mqtt import Batch, BrokerError
from bayesd.service.gaps import MAX_RECONNECTS, OVERFLOW_MESSAGES, GapDetector

FLOOD = [0] * OVERFLOW_MESSAGES


def is_gap_detected(detector, *id_lists):
    """None stands for a batch with one oversized message."""
    detector.start_connection()
    try:
        for packet_ids in id_lists:
            detector.check_batch(Batch([], [] if packet_ids else [b"t"], packet_ids or [], []))
    except BrokerError:
        return True
    return False


@pytest.mark.parametrize(
    ("id_lists", "expected"),
    [
        pytest.param([[1], FLOOD, [3]], True, id="between_batches"),
        pytest.param([FLOOD, [1, 0, 2, 4]], True, id="within_batch"),
        pytest.param([[65535], FLOOD, [2]], True, id="across_wraparound"),
        pytest.param([[65534], FLOOD, [65535, 1], [2]], False, id="wraparound"),
        pytest.param([[1], [5], FLOOD, [6]], False, id="without_flood"),
        pytest.param([[1], FLOOD, None, [3]], False, id="oversized_message"),
        pytest.param([[1, 2], [1], FLOOD, [3]], False, id="broker_reuses_ids"),
    ],
)
def test_gap_detection(id_lists, expected):
    assert is_gap_detected(GapDetector(), *id_lists) == expected


def test_reconnections_are_limited():
    detector = GapDetector()
    results = [is_gap_detected(detector, FLOOD, [1, 3]) for _ in range(MAX_RECONNECTS + 1)]
    assert results == [True] * MAX_RECONNECTS + [False]
