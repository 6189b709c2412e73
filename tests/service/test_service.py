"""The whole service in this process, on a clock that the test moves, against a scripted broker."""

import asyncio
import json
import socket

import pytest
from prometheus_client.parser import text_string_to_metric_families
from structlog.testing import capture_logs

from bayesd.config import load_site
from bayesd.core import Moment
from bayesd.mqtt import requests
from bayesd.service import (
    Service,
    backlog,
    driver,
    echoes,
    keeper,
    link,
    metrics,
    outbox,
    retained,
    subscriptions,
)
from bayesd.service.systemd import Notifier
from bayesd.store import journal
from bayesd.store.store import Store
from brokers import PUBACK, SUBSCRIBE, UNSUBSCRIBE, packet, publish_packet
from programs import LOOPBACK, PATIENCE_S, fetch, until
from storm_site import ON_BATTERY, ON_MAINS, write_config

UPS = "sites/north/s1/ups"
ONLINE = ("bayesd/status/gw1", b'{"status": "online"}')
OFFLINE = ("bayesd/status/gw1", b'{"status": "offline"}')


class Rig:
    def __init__(self, broker, folder):
        self.broker = broker
        self.seconds = 0.0
        listener = socket.create_server((LOOPBACK, 0))
        self.http_port = listener.getsockname()[1]
        self.config = write_config(folder, str(broker.address), self.http_port)
        site = load_site(self.config)
        store = Store(site.state_dir, site.journal_bytes)
        self.service = Service(site, store, listener, self.clock, reload=lambda: load_site(self.config))
        self.serving = asyncio.create_task(self.service.serve())

    def clock(self):
        return Moment(self.seconds, 1.8e9 + self.seconds)

    async def subscribe(self, *codes, session_present=False):
        """`codes` answer the sensors' filters."""
        await self.broker.accept(code=None)
        self.broker.send(packet(0x20, bytes([session_present, 0])))
        await self.broker.answer_subscribe(0)  # its own events
        await self.broker.answer_subscribe(1, *codes)

    async def accept(self, session_present=False, echo=True):
        """Return the marker."""
        await self.subscribe(1, 1, session_present=session_present)
        marker = await self.take_marker(is_after_backlog=session_present)
        if echo:
            await self.echo_marker(marker)
        await until(lambda: self.service.ready)
        return marker

    async def take_marker(self, is_after_backlog=True):
        if is_after_backlog:
            await self.answer_unsubscribe()  # the round trip that ends the quiet interval
        topic, payload = await self.broker.take_publish()
        assert (topic, json.loads(payload)) == (ONLINE[0], {"status": "online"})
        return topic, payload

    async def echo_marker(self, marker):
        self.say(marker)
        if marker != ONLINE:
            assert await self.broker.take_publish() == ONLINE
        await until(lambda: self.service.core.listening and not self.service.link._status._marker)

    async def answer_unsubscribe(self):
        self.broker.send(packet(0xB0, (await self.broker.expect(UNSUBSCRIBE))[:2]))

    def say(self, message, **flags):
        self.broker.send(publish_packet(message[0].encode(), message[1], **flags))

    def reading(self, asset):
        trace = self.service.core.inspect(asset, self.clock())
        return trace and trace.readings["on_battery"]

    async def report(self, payload, *assets):
        for asset in assets:
            self.broker.send(publish_packet(f"sites/north/{asset}/ups".encode(), payload, 1))
        for _ in assets:
            await self.broker.expect(PUBACK)

    async def fall_silent(self, *assets):
        """Make each asset raise `silent`, by timer."""
        await self.report(ON_MAINS, *assets)
        self.seconds += 121
        await self.answer_unsubscribe()
        await until(lambda: self.service.outbox.added >= len(assets))

    async def take(self, count, acknowledge=True):
        """The events among so many publications, and the retained states by topic."""
        taken = [await self.broker.take_publish(acknowledge) for _ in range(count)]
        events = [json.loads(payload) for topic, payload in taken if topic.startswith("bayesd/events/")]
        return events, {topic: json.loads(payload) for topic, payload in taken if "/alarms/" in topic}

    async def samples(self, name):
        _, body = await fetch(self.http_port, "/metrics")
        families = text_string_to_metric_families(body.decode())
        return [sample for family in families for sample in family.samples if sample.name == name]


async def skip_inspection(self):
    """The scripted broker takes one connection at a time. Tests with Mosquitto cover the inspection."""
    self._retained._is_scan_complete = True


@pytest.fixture
async def rig(scripted, tmp_path, monkeypatch):
    monkeypatch.setattr(driver, "LONGEST_SLEEP_S", 0.02)
    monkeypatch.setattr(driver, "PAUSE_S", 1000)
    monkeypatch.setattr(link, "FIRST_RETRY_S", 0.01)
    monkeypatch.setattr(link, "LONGEST_RETRY_S", 0.01)
    monkeypatch.setattr(backlog, "QUIET_INTERVAL_S", 0)
    monkeypatch.setattr(backlog, "MARKER_INTERVAL_S", 1000)
    monkeypatch.setattr(requests, "RETRY_INTERVAL_S", 1000)
    monkeypatch.setattr(retained, "VERIFY_INTERVAL_S", 1000)
    monkeypatch.setattr(link.Link, "_inspect_broker", skip_inspection)
    rig = Rig(scripted, tmp_path)
    yield rig
    scripted.hang_up()
    rig.serving.cancel()
    await asyncio.wait([rig.serving])


@pytest.fixture
def told_systemd(monkeypatch):
    told = []
    monkeypatch.setattr(Notifier, "_send", lambda _, message: told.append(message))
    return told


async def test_systemd_hears_ready_at_once_and_then_how_the_broker_is(told_systemd, rig):
    await rig.accept()
    assert told_systemd == ["READY=1", f"STATUS=Connected to {rig.broker.address}"]
    rig.broker.hang_up()
    await until(lambda: told_systemd[-1].startswith(f"STATUS=Waiting for {rig.broker.address}: "))


async def test_a_timer_raises_an_alarm_on_both_topics(rig):
    await rig.accept()
    await rig.fall_silent("s1")
    [event], states = await rig.take(2)
    assert (event["asset"], event["alarm"], event["event"]) == ("s1", "silent", "raised")
    assert states == {"bayesd/alarms/s1/silent": event}


async def test_unacknowledged_events_are_resent_unchanged_and_in_order(rig):
    await rig.accept()
    await rig.fall_silent("s1", "s2", "s3")
    await rig.take(2)
    unacknowledged, _ = await rig.take(4, acknowledge=False)
    await until(lambda: rig.service.outbox.depth == 2)

    await rig.accept()
    resent, states = await rig.take(5)
    assert resent == unacknowledged
    assert len(states) == 3
    await until(lambda: rig.service.outbox.depth == 0)


async def test_events_are_pipelined_up_to_a_limit(rig):
    await rig.accept()
    await rig.fall_silent(*range(200))
    await rig.take(outbox.MAX_IN_FLIGHT, acknowledge=False)
    await rig.report(b"{}", 0)  # the next packet is this message's acknowledgement, not a further event
    assert rig.service.outbox.depth == 200


async def test_flood_of_events_does_not_starve_states(rig, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_IN_FLIGHT", 2)
    await rig.accept()
    await rig.fall_silent(*range(20))
    events, states = await rig.take(20)
    assert len(events) == len(states) == 10


async def test_a_full_outbox_drops_its_oldest_events_but_no_state(rig, monkeypatch):
    monkeypatch.setattr(outbox, "CAPACITY", 3)
    monkeypatch.setattr(outbox, "MAX_IN_FLIGHT", 2)
    await rig.accept()
    await rig.fall_silent(*range(10))
    assert rig.service.outbox.dropped == 0  # a fan-out always fits
    for asset in range(10):
        rig.say((f"sites/north/{asset}/ups", ON_MAINS))
    await until(lambda: rig.service.outbox.added == 20)
    events, states = await rig.take(25)
    assert [event["seq"] for event in events] == [1, *range(8, 21)]
    assert [state["event"] for state in states.values()] == ["cleared"] * 10
    assert [sample.value for sample in await rig.samples("bayesd_events_dropped_total")] == [6]


async def test_delay_completes_without_broker_only_after_confirmation_timeout(rig, monkeypatch):
    await rig.accept()
    for rig.seconds in range(0, 900, 60):
        await rig.report(ON_BATTERY, "s1")
    rig.broker.hang_up()
    await until(lambda: not rig.service.ready)
    rig.seconds = 915
    await until(lambda: rig.service.link._disconnected_s and rig.service.driver.awaits_confirmation.is_set())
    assert rig.service.core.seq == 0
    monkeypatch.setattr(link, "CONFIRMATION_TIMEOUT_S", 0)
    await until(lambda: rig.service.outbox.depth)

    await rig.accept()
    [event], _ = await rig.take(2)
    assert (event["alarm"], event["event"]) == ("transformer_damage", "raised")
    assert event["time"] == "2027-01-15T08:15:10.000Z"


async def test_delay_waits_for_round_trip_that_delivers_contradicting_message(rig):
    await rig.accept()
    for rig.seconds in range(0, 900, 60):
        await rig.report(ON_BATTERY, "s1")
    rig.seconds = 915
    probe = await rig.broker.expect(UNSUBSCRIBE)
    await rig.report(ON_MAINS, "s1")
    rig.broker.send(packet(0xB0, probe[:2]))
    await until(lambda: not rig.service.driver.awaits_confirmation.is_set())
    assert rig.service.core.seq == 0


async def test_a_pause_of_the_process_is_nobodys_silence(rig, monkeypatch):
    await rig.accept()
    await rig.report(ON_MAINS, "s1")
    resumed = driver.uptime() + 3600
    monkeypatch.setattr(driver, "uptime", lambda: resumed)
    rig.seconds += 3600
    await rig.echo_marker(await rig.take_marker())
    await rig.report(ON_MAINS, "s2")
    assert (rig.service.core.seq, rig.reading("s2")) == (0, False)


async def test_a_broker_that_stalls_is_nobodys_silence(rig, monkeypatch):
    monkeypatch.setattr(link, "STALL_S", 0)
    await rig.accept()
    await rig.report(ON_MAINS, "s1")
    rig.seconds += 121
    await rig.answer_unsubscribe()
    await rig.echo_marker(await rig.take_marker())
    assert rig.service.core.seq == 0


async def test_refused_subscription_is_reported_and_retried_while_others_work(rig, monkeypatch):
    monkeypatch.setattr(subscriptions, "REFUSED_RETRY_S", 0.2)
    assert (await fetch(rig.http_port, "/readyz"))[0] == 503
    with capture_logs() as lines:
        await rig.subscribe(0x80, 1)
        await rig.take_marker(is_after_backlog=False)
        await rig.broker.answer_subscribe(0x80)
        retry = await rig.broker.expect(SUBSCRIBE)
    assert [line["filter"] for line in lines if line["log_level"] == "error"] == ["weather/+/alert"]
    await rig.report(ON_BATTERY, "s1")
    assert (rig.reading("s1"), (await fetch(rig.http_port, "/readyz"))[0]) == (True, 200)
    assert [sample.value for sample in await rig.samples("bayesd_mqtt_subscriptions_refused")] == [1]
    rig.broker.send(packet(0x90, retry[:2] + b"\1"))
    await until(lambda: not rig.service.link.subscriptions.count_refused())


async def test_a_stop_delivers_waiting_events_before_offline(rig, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_IN_FLIGHT", 2)
    monkeypatch.setattr(link, "DRAIN_TIMEOUT_S", 60)
    await rig.accept()
    await rig.fall_silent(*range(5))
    await until(lambda: rig.service.outbox.depth == 5)
    rig.serving.cancel()
    events, _ = await rig.take(10)
    assert len(events) == 5
    assert await rig.broker.take_publish() == OFFLINE


async def test_a_fault_in_the_core_takes_the_service_down(rig, monkeypatch):
    await rig.accept()
    monkeypatch.setattr(type(rig.service.core), "receive", lambda *_: 1 / 0)
    rig.broker.send(publish_packet(b"sites/north/s1/ups", ON_MAINS))
    await until(rig.serving.done)
    assert rig.serving.exception().subgroup(ZeroDivisionError)


async def test_the_cap_on_series_keeps_active_alarms(rig, monkeypatch):
    monkeypatch.setattr(metrics, "MAX_PROBABILITY_SERIES", 3)
    await rig.accept()
    for rig.seconds in range(0, 901, 60):
        await rig.report(ON_MAINS, *range(9))
        await rig.report(ON_BATTERY, "damaged")
    rig.seconds += 15
    await rig.answer_unsubscribe()
    await until(lambda: rig.service.outbox.added)
    assets = [sample.labels["asset"] for sample in await rig.samples("bayesd_alarm_probability")]
    assert len(assets) == 3
    assert "damaged" in assets
    assert [sample.value for sample in await rig.samples("bayesd_alarm_probability_omitted")] == [7]


async def test_a_message_that_brings_the_deadline_forward_wakes_the_timer(rig, monkeypatch):
    await rig.accept()
    monkeypatch.setattr(driver, "LONGEST_SLEEP_S", 10 * PATIENCE_S)
    await until(lambda: rig.service.driver._wake_at == 10 * PATIENCE_S)
    await rig.report(ON_MAINS, "s1")
    await until(lambda: rig.service.driver._wake_at == pytest.approx(120))


@pytest.mark.parametrize(("away", "counts"), [(100, True), (121, None)])
async def test_a_backlog_dates_from_the_disconnection_until_our_own_status_returns(rig, away, counts):
    await rig.accept()
    rig.broker.hang_up()
    await until(lambda: not rig.service.core.listening)
    rig.seconds = away
    marker = await rig.accept(session_present=True, echo=False)
    rig.say(marker, retain=True)
    await rig.report(ON_BATTERY, "queued")
    rig.say(ONLINE)  # an earlier connection's, as the will that follows it shows
    rig.say(OFFLINE)
    rig.say(("sites/north/behind/ups", ON_BATTERY))
    await until(lambda: rig.service.core.counts.messages == 2)
    rig.say(marker)
    rig.say(("sites/north/live/ups", ON_BATTERY))
    await until(lambda: rig.service.core.counts.messages == 3)
    assert [rig.reading(asset) for asset in ("queued", "behind", "live")] == [counts, counts, True]
    rig.seconds = 122
    await until(lambda: rig.reading("queued") is None)
    assert (rig.reading("live"), rig.service.core.seq) == (True, 0)


async def test_an_online_that_a_broken_connection_left_in_the_backlog_does_not_end_it(rig):
    await rig.accept()
    earlier_marker = await rig.accept(session_present=True, echo=False)
    rig.seconds = 121
    marker = await rig.accept(session_present=True, echo=False)
    for message in (earlier_marker, ("sites/north/queued/ups", ON_BATTERY), marker, (UPS, ON_BATTERY)):
        rig.say(message)
    assert await rig.broker.take_publish() == ONLINE
    assert (rig.reading("queued"), rig.reading("s1")) == (None, True)


async def test_an_online_that_comes_before_we_have_said_it_does_not_end_the_backlog(rig):
    await rig.accept()
    await rig.broker.accept(code=None)
    rig.seconds = 121
    rig.broker.send(packet(0x20, bytes([1, 0])))
    rig.say(ONLINE)
    rig.say((UPS, ON_BATTERY))
    await until(lambda: rig.service.core.counts.messages)
    assert rig.reading("s1") is None


async def test_a_message_that_comes_again_is_acknowledged_and_not_applied_twice(rig):
    await rig.accept()
    rig.say((UPS, ON_BATTERY), packet_id=7)
    rig.say((UPS, ON_MAINS), packet_id=8)
    await until(lambda: rig.reading("s1") is False)
    await rig.accept(session_present=True)
    rig.say((UPS, ON_BATTERY), packet_id=7, dup=True)
    await rig.broker.expect(PUBACK)
    assert (rig.reading("s1"), rig.service.redelivery.count) == (False, 1)
    rig.say((UPS, ON_BATTERY), packet_id=8, dup=True)  # the same id, but another message
    await until(lambda: rig.reading("s1"))


@pytest.mark.parametrize("quick_sync_s", [0, 1000])
async def test_an_event_is_synced_before_it_is_published(rig, monkeypatch, quick_sync_s):
    await rig.accept()
    synced, on_disk, sync, add = [], [], journal.Journal.sync, outbox.Outbox.add

    def publish(*given):
        entries = journal.read(rig.service.keeper.store.folder.journal, synced[-1]._replace(offset=0))
        on_disk.extend(entry for end, entry in entries if end <= synced[-1])
        add(*given)

    monkeypatch.setattr(keeper, "QUICK_SYNC_S", quick_sync_s)
    monkeypatch.setattr(journal.Journal, "sync", lambda *given: (sync(*given), synced.append(given[1])))
    monkeypatch.setattr(outbox.Outbox, "add", publish)
    await rig.fall_silent("s1")
    [event], _ = await rig.take(2)
    assert any(event["id"].encode() in entry for entry in on_disk)
    assert rig.service.keeper.store._database._sqlite.execute("PRAGMA synchronous").fetchone() == (2,)


async def test_an_event_that_never_comes_back_is_noticed(rig, monkeypatch):
    await rig.accept()
    await rig.fall_silent("s1", "s2")
    echoed = await rig.broker.take_publish()
    await rig.take(3)
    rig.say(echoed)
    await rig.fall_silent("s3")
    await rig.take(2, acknowledge=False)  # a broker that has frozen denies nothing
    await rig.report(b"{}", "s1")
    monkeypatch.setattr(echoes, "ECHO_WITHIN_S", 0)
    rig.service.echoes.count_overdue()
    assert [sample.value for sample in await rig.samples("bayesd_events_unconfirmed_total")] == [1]


async def test_a_reload_follows_new_topics_and_a_faulty_one_changes_nothing(rig):
    await rig.accept()
    await rig.report(ON_BATTERY, "s1")
    text = rig.config.read_text()
    for count, faulty in enumerate((text.replace("max_age", "maxage"), text.replace('"gw1"', '"gw2"')), 1):
        rig.config.write_text(faulty)
        rig.service.reloader.request()
        await until(lambda count=count: rig.service.reloader.results["failed"] == count)
    assert [sample.value for sample in await rig.samples("bayesd_config_ok")] == [0]

    rig.config.write_text(text.replace("weather/", "storms/"))
    rig.service.reloader.request()
    await rig.broker.answer_subscribe(0)
    assert b"storms/+/alert" in await rig.broker.answer_subscribe(1, 1, 1)
    assert (await rig.broker.expect(UNSUBSCRIBE))[4:] == b"weather/+/alert"
    assert (rig.reading("s1"), rig.service.core.counts.messages) == (True, 1)


async def test_being_thrown_off_again_and_again_names_the_client_id(rig):
    with capture_logs() as lines:
        for _ in range(link.RIVAL_AFTER + 1):
            await rig.accept()
    assert any("using the client id bayesd-gw1" in line.get("reason", "") for line in lines)
