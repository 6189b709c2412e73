"""Publishes readings to one broker and records its events, with no code of the daemon's MQTT adapter."""

import json
from collections import defaultdict, deque

from paho.mqtt.client import CallbackAPIVersion, Client

from programs import LOOPBACK


class SiteClient:
    """A context manager. It has a persistent session, reconnects, and resends until acknowledged."""

    def __init__(self, name, port):
        self.name, self.is_subscribed = name, False
        self.events = []  # without duplicates, in the order of first arrival
        self.events_by_asset = defaultdict(list)
        self._port, self._events_by_id = port, {}
        self._payloads = deque()  # appended by paho's thread
        self._deferred = None  # a list while publishing is paused
        self._published_count = self._acknowledged_count = 0
        self._client = Client(CallbackAPIVersion.VERSION2, "site", clean_session=False)
        self._client.reconnect_delay_set(0.05, 0.05)
        self._client.on_connect = lambda client, *_: client.subscribe("bayesd/events/#", qos=1)
        self._client.on_subscribe = lambda *_: setattr(self, "is_subscribed", True)
        self._client.on_disconnect = lambda *_: setattr(self, "is_subscribed", False)
        self._client.on_publish = self._count_acknowledgement
        self._client.on_message = lambda _client, _data, message: self._payloads.append(message.payload)

    def __enter__(self):
        self._client.connect(LOOPBACK, self._port)
        self._client.loop_start()
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()

    def publish(self, topic, fields):
        if self._deferred is not None:
            self._deferred.append((topic, fields))
        else:
            self._published_count += 1
            self._client.publish(topic, json.dumps(fields), qos=1)

    def pause_publishing(self):
        self._deferred = []

    def resume_publishing(self):
        deferred, self._deferred = self._deferred, None
        for topic, fields in deferred:
            self.publish(topic, fields)

    def create_flush_condition(self):
        """Return a predicate: has the broker acknowledged all that was sent before this call?"""
        published_count = self._published_count
        return lambda: self._acknowledged_count >= published_count

    def collect_events(self):
        """Add the events that have arrived to `events`, and assert that each id has one payload."""
        while self._payloads:
            event = json.loads(self._payloads[0])
            first = self._events_by_id.setdefault(event["id"], event)
            assert first == event, f"{self.name} run: id {event['id']} has two payloads:\n{first}\n{event}"
            self._payloads.popleft()  # after the assertion, so that it fails in every calling task
            if first is event:
                self.events.append(event)
                self.events_by_asset[event["asset"]].append(event)

    def _count_acknowledgement(self, *_):
        self._acknowledged_count += 1
