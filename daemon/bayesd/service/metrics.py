"""Prometheus metrics, read from the running parts at scrape time so that a message pays nothing."""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import accumulate
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from bayesd.config.specs import SEVERITIES, AlarmSpec
from bayesd.core import Census, Histogram
from bayesd.service.turns import in_slices
from bayesd.web.history import FLOOD_ABOVE

if TYPE_CHECKING:
    from bayesd.service.service import Service

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
MAX_PROBABILITY_SERIES = MAX_ATTENTION_SERIES = 2_000

_STATES = (
    ("active", "is active", attrgetter("active")),
    ("attention", "calls for attention", attrgetter("needs_attention")),
    ("shelved", "is shelved", attrgetter("shelved_until")),
    ("suppressed", "is active but suppressed", attrgetter("suppressed")),
)


class Metrics(Collector):
    def __init__(self, service: Service) -> None:
        self._service, self._census = service, Census()
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    async def prepare(self, query: object) -> None:
        self._census = await in_slices(self._service.core.census(MAX_PROBABILITY_SERIES))

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        service = self._service
        core, link, outbox, store = service.core, service.link, service.outbox, service.keeper.store
        counts = core.counts
        for name, meaning, value in (
            ("messages", "Messages received.", counts.messages),
            ("inferences", "Times that an asset's probabilities were recomputed.", counts.inferences),
            ("impossible_evidence", "Times that the model ruled the findings out.", counts.impossible),
            ("route_cache_overflows", "Times that too many topics were remembered.", counts.route_overflows),
            (
                "timestamps_unparsable",
                "Samples dated by arrival, as their time is unreadable.",
                counts.unparsable_timestamps,
            ),
            ("events", "Alarm events produced.", outbox.added),
            ("events_dropped", "Events dropped because the outbox was full.", outbox.dropped),
            (
                "events_unconfirmed",
                "Events that never came back from the broker.",
                service.echoes.missing_count + service.retained.missing_count,
            ),
            ("events_refused", "Events on which the broker closed the connection.", outbox.refused_count),
            (
                "messages_redelivered",
                "Messages that came twice, and were applied once.",
                service.redelivery.count,
            ),
            ("store_set_aside", "Times that a damaged store was set aside.", store.set_aside_count),
            ("mqtt_connections", "Connections to the broker that became ready.", link.connections),
        ):
            yield CounterMetricFamily(f"bayesd_{name}", meaning, value)
        for name, meaning, level in (
            ("assets", "Assets being diagnosed.", core.asset_count),
            ("outbox_events", "Events that the broker has yet to acknowledge.", outbox.depth),
            ("sensors_stale", "Sensors that had a reading, and now have none.", self._census.stale_sensors),
            ("loop_lag_seconds", "How late the event loop's timer last woke.", service.driver.loop_lag),
            ("config_ok", "0 if the last reload failed.", service.reloader.config_ok),
            ("store_ok", "0 while the store cannot be written.", service.keeper.is_healthy),
            ("store_bytes", "The size of the state folder.", store.folder.size() if store.folder else 0),
            (
                "mqtt_catching_up",
                "1 while the broker's backlog is being read.",
                link.is_connected and not core.listening,
            ),
            (
                "mqtt_subscriptions_refused",
                "Sensor filters that the broker refuses.",
                link.subscriptions.count_refused(),
            ),
            ("instance_conflict", "1 while another daemon has this instance name.", link.has_rival),
            ("mqtt_connected", "1 while connected to the broker and subscribed.", link.ready),
        ):
            yield GaugeMetricFamily(f"bayesd_{name}", meaning, level)

        for name, meaning, label, values in (
            ("messages_rejected", "Messages not used.", "reason", counts.rejected),
            ("reloads", "Reloads of the configuration.", "result", service.reloader.results),
            ("commands", "Operators' commands.", "result", service.control.results),
        ):
            yield _family(CounterMetricFamily, name, meaning, label, values)

        yield _histogram("bayesd_message_lag_seconds", "The age of timed readings on arrival.", counts.lags)
        yield _histogram(
            "bayesd_update_seconds", "The time to store and apply a batch.", service.driver.update_times
        )

        yield from self._alarms()
        yield from self._collect_lost_diagnosis()
        yield from self._rates()
        yield from self._probabilities()

    def _alarms(self) -> Iterator[Metric]:
        standing = self._census.standing
        none = {(spec.name, spec.severity): 0 for spec in self._specs()}
        for name, meaning, holds in _STATES:
            counts = Counter((alarm.spec.name, alarm.spec.severity) for _, alarm in standing if holds(alarm))
            yield _family(
                GaugeMetricFamily,
                f"alarms_{name}",
                f"Assets on which the alarm {meaning}.",
                "alarm severity",
                none | counts,
            )
        calling = (
            (asset, alarm.spec.name, alarm.spec.severity)
            for asset, alarm in standing
            if alarm.needs_attention
        )
        gravest = heapq.nsmallest(
            MAX_ATTENTION_SERIES, calling, key=lambda labels: SEVERITIES.index(labels[2])
        )
        meaning = "1 for an active alarm that is not acknowledged, shelved or suppressed."
        yield _family(
            GaugeMetricFamily, "alarm_attention", meaning, "asset alarm severity", dict.fromkeys(gravest, 1)
        )

    def _collect_lost_diagnosis(self) -> Iterator[Metric]:
        kinds, census = self._service.core.site.kinds, self._census
        sensors = {kind.sensors[index].name: 0 for kind in kinds for index in kind.monitored_sensors}
        meaning = "Assets on which this sensor, which an alarm depends on, has lost its reading."
        yield _family(GaugeMetricFamily, "sensors_lost", meaning, "sensor", sensors | census.lost_sensors)
        alarms = {spec.name: 0 for kind in kinds for spec in kind.alarms}
        meaning = "Assets on which conflicting findings keep the alarm from changing."
        yield _family(GaugeMetricFamily, "alarms_blocked", meaning, "alarm", alarms | census.blocked_alarms)

    def _rates(self) -> Iterator[Metric]:
        history = self._service.history
        yield _family(
            CounterMetricFamily, "alarm_events", "Events of each kind.", "alarm event", history.counts
        )
        chattering = {spec.name: 0 for spec in self._specs()} | history.chattering()
        meaning = "Assets on which the alarm was raised three times or more in the last ten minutes."
        yield _family(GaugeMetricFamily, "alarms_chattering", meaning, "alarm", chattering)
        raises = history.recent_raises()
        meaning = "Alarms raised in the last ten minutes that called for attention."
        yield GaugeMetricFamily("bayesd_alarms_raised_recently", meaning, raises)
        yield GaugeMetricFamily(
            "bayesd_alarm_flood", "1 while those are more than ten.", raises > FLOOD_ABOVE
        )

    def _specs(self) -> list[AlarmSpec]:
        return [
            spec for kind in self._service.core.site.kinds for spec in (*kind.alarms, *kind.built_in_alarms)
        ]

    def _probabilities(self) -> Iterator[Metric]:
        family = GaugeMetricFamily(
            "bayesd_alarm_probability",
            "The alarm's probability on current findings.",
            labels=["asset", "alarm"],
        )
        for asset, alarm, probability in self._census.probabilities:
            family.add_metric([asset, alarm], probability)
        yield family
        yield GaugeMetricFamily(
            "bayesd_alarm_probability_omitted",
            "Series of bayesd_alarm_probability left out by the cap.",
            self._census.omitted,
        )


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
    labels: str,
    values: Mapping[Any, int],
) -> Metric:
    family = kind(f"bayesd_{name}", meaning, labels=labels.split())
    for key, value in values.items():
        family.add_metric([key] if isinstance(key, str) else key, value)
    return family


def _histogram(name: str, meaning: str, histogram: Histogram) -> Metric:
    buckets = list(zip(map(floatToGoString, histogram.bounds), accumulate(histogram.counts), strict=True))
    return HistogramMetricFamily(name, meaning, buckets=buckets, sum_value=histogram.total)
