"""Notices a QoS 1 message that the broker dropped from a live connection, by the gap in its packet ids.

While a QoS 0 flood fills a client's queue, Mosquitto drops QoS 1 packets too, but counts them as sent. It
resends them only on the next connection, where they would overwrite newer readings. Reconnecting before any
later message is applied recovers them in order.
"""

import math
from collections import deque
from itertools import pairwise

from bayesd.mqtt import Batch, BrokerError
from bayesd.service.clock import uptime

OVERFLOW_MESSAGES = 1000  # Mosquitto's default queue
PACKET_ID_COUNT = 65535
# MQTT does not require consecutive ids, and reconnecting does not cure a lasting overload.
MAX_RECONNECTS, RECONNECT_PERIOD_S = 10, 3600.0


class GapDetector:
    def __init__(self) -> None:
        self._reconnect_times = deque([-math.inf] * MAX_RECONNECTS, MAX_RECONNECTS)
        self.start_connection()

    def start_connection(self) -> None:
        self._last_ids: list[int] = []  # at most one
        self._qos0_count = 0
        self._are_ids_ascending = True

    def check_batch(self, batch: Batch) -> None:
        """Raise BrokerError if `batch` follows a dropped message, and so must not be applied."""
        self._qos0_count += batch.packet_ids.count(0)
        if batch.oversized:  # their ids are not listed
            self._last_ids = []
        elif ids := [*self._last_ids, *filter(None, batch.packet_ids)]:
            self._last_ids = ids[-1:]
            if ids[-1] - ids[0] != len(ids) - 1 and self._are_ids_ascending:
                self._check_steps([(later - earlier) % PACKET_ID_COUNT for earlier, later in pairwise(ids)])

    def _check_steps(self, steps: list[int]) -> None:
        self._are_ids_ascending = all(0 < step < PACKET_ID_COUNT // 2 for step in steps)
        is_dropped = self._are_ids_ascending and max(steps) > 1 and self._qos0_count >= OVERFLOW_MESSAGES
        if is_dropped and uptime() - self._reconnect_times[0] >= RECONNECT_PERIOD_S:
            self._reconnect_times.append(uptime())
            raise BrokerError("the broker dropped QoS 1 messages; raise its max_queued_messages")
