"""The service killed, stopped, rebooted and damaged, in this process and with no broker."""

import asyncio
import errno
import os
import sqlite3

import pytest

import every_part
from bayesd.cli import main
from bayesd.config import load_site
from bayesd.core import Core, Moment
from bayesd.errors import InputError
from bayesd.mqtt import Batch
from bayesd.service import keeper, turns
from bayesd.store import journal
from bayesd.store.folder import InUse
from bayesd.store.store import Store
from brokerless import Gateway
from sites import STORM_CONFIG, WALL

ON_BATTERY = (b"sites/north/s1/ups", b'{"status": "OB"}', False)
ON_LINE = (b"sites/north/s1/ups", b'{"status": "OL"}', False)


RAISED = (1, "transformer_damage", "raised")


@pytest.fixture
async def damaged(tmp_path, monkeypatch):
    gateway = await Gateway(tmp_path, monkeypatch).send(ON_BATTERY, 17).write()
    assert gateway.transitions() == [RAISED]
    yield gateway
    gateway.service.keeper.store.close()


@pytest.mark.parametrize("seed", range(3))
async def test_the_journal_and_a_snapshot_rebuild_the_core_and_its_unstored_events(
    tmp_path, monkeypatch, seed
):
    monkeypatch.setattr(keeper, "LEAST_JOURNAL_BYTES", 0)
    monkeypatch.setattr(keeper, "JOURNAL_PER_SNAPSHOT", 1)
    monkeypatch.setattr(journal, "SEGMENT_BYTES", 4096)
    gateway = Gateway(tmp_path, monkeypatch, every_part.CONFIG)
    steady = Core(gateway.service.core.site, gateway.service.keeper.header.epoch, wary=True)
    steady.disconnected(gateway.now, still=True)
    steady.connected(gateway.now)
    for index, (gateway.now, message) in enumerate(every_part.traffic(seed, 400)):
        gateway.service.driver.receive([message], [0])
        steady.receive([message], gateway.now)
        if index % 3 == 0:
            gateway.service.driver.answered()
            steady.answered(gateway.now)
        if index % 7 == 0:
            await gateway.write()
        if index % 45 == 44:
            gateway.kill().start()
            steady.disconnected(gateway.now)
            steady.connected(gateway.now)
            steady.answered(gateway.now)
    expected = [(event.seq, event.asset, event.alarm, event.event) for event in steady.take_events()]
    assert len(expected) > 30
    assert "silent" in [alarm for _, _, alarm, _ in expected]
    assert [(e.seq, e.asset, e.alarm, e.event) for e in (await gateway.write()).events] == expected


@pytest.mark.parametrize("end", ["kill", "stop"])
async def test_a_restart_pages_nobody_again_and_the_clear_still_comes(damaged, end):
    before = damaged.events
    getattr(damaged, end)().wait(10).start()
    assert (damaged.events, damaged.reading(), damaged.errors()) == (before, True, [])
    assert (await damaged.send(ON_LINE).write()).transitions() == [
        RAISED,
        (2, "transformer_damage", "cleared"),
    ]


@pytest.mark.parametrize(
    ("boot", "uptime", "wall", "wall_is_set", "reading"),
    [
        ("first", 1020 + 100, -1e9, True, True),
        ("first", 1020 + 121, 5, True, None),
        ("second", 30, 100, True, True),
        ("second", 30, 121, True, None),
        ("second", 30, 100, False, None),
        ("second", 30, 20, True, None),
        ("second", 30, -WALL, True, None),
    ],
)
async def test_readings_age_by_the_downtime_or_lapse_if_it_is_unknown(
    damaged, boot, uptime, wall, wall_is_set, reading
):
    damaged.kill()
    damaged.boot, damaged.now, damaged.wall_is_set = (
        boot,
        Moment(uptime, damaged.now.wall + wall),
        wall_is_set,
    )
    assert (await damaged.start().write()).reading() is reading
    assert damaged.transitions() == [RAISED] + [(2, "transformer_damage", "degraded")] * (not reading)


@pytest.mark.parametrize("end", ["kill", "stop"])
async def test_redefined_sensor_loses_its_reading_and_clears_no_alarm(damaged, end):
    getattr(damaged, end)().config.write_text(STORM_CONFIG.replace('token = "OB"', 'token = "XX"'))
    assert (await damaged.start().write()).transitions() == [RAISED, (2, "transformer_damage", "degraded")]
    assert (damaged.reading(), damaged.service.core.counts.messages) == (None, 0)


async def test_after_a_clean_stop_another_configuration_keeps_the_readings(damaged):
    damaged.stop().config.write_text(STORM_CONFIG.replace("0.7", "0.6"))
    assert (damaged.start().transitions(), damaged.reading()) == ([RAISED], True)


@pytest.mark.parametrize("keep", [0, 100, 0.6, "garbage", "absent"])
async def test_a_damaged_database_is_set_aside_whole(damaged, keep):
    epoch, path = damaged.events[0].epoch, damaged.stop().state / "state.sqlite"
    content = path.read_bytes()
    content = (
        os.urandom(9000)
        if isinstance(keep, str)
        else content[: keep if keep > 1 else int(keep * len(content))]
    )
    path.unlink() if keep == "absent" else path.write_bytes(content)
    assert damaged.start().errors() == ["the store is damaged, and has been set aside"]
    assert keep == "absent" or next(damaged.state.glob("damaged-*-state.sqlite")).read_bytes() == content
    assert list(next(damaged.state.glob("damaged-*-journal")).iterdir())
    assert (await damaged.send(ON_BATTERY, 17).write()).events[0].epoch != epoch


async def test_a_journal_that_lost_its_end_takes_no_announced_alarm_with_it(damaged):
    os.truncate(list(journal.segments(damaged.kill().state / "journal").values())[-1], 200)
    assert damaged.start().errors() == ["the journal is damaged, and has been set aside"]
    [(asset, alarm)] = damaged.service.core.standing_alarms()
    assert (asset, alarm.spec.name, alarm.degraded) == ("s1", "transformer_damage", True)
    assert (await damaged.send(ON_LINE).write()).transitions()[-1][1:] == ("transformer_damage", "cleared")
    assert [event.event for event in damaged.events].count("raised") == 1


async def test_a_power_cut_costs_readings_but_no_event(damaged):
    stored_to = damaged.service.keeper.store.position
    path = journal.segments(damaged.send(ON_LINE).kill().state / "journal")[stored_to.segment]
    with path.open("r+b") as file:
        file.seek(stored_to.offset + 11)
        file.write(bytes(9))
    assert (damaged.start().transitions(), damaged.reading(), damaged.errors()) == ([RAISED], True, [])


async def test_a_later_format_is_refused_and_left_alone(damaged):
    with sqlite3.connect(damaged.stop().state / "state.sqlite") as database:
        database.execute("PRAGMA user_version = 99")
    database.close()
    with pytest.raises(InputError, match="written by a later bayesd"):
        damaged.start()
    assert not list(damaged.state.glob("damaged-*"))
    damaged.service.keeper.store.close = lambda: None


async def test_a_full_disk_stops_nothing_and_the_store_recovers(damaged, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(journal.Journal, "write", full)
        patch.setattr(os, "posix_fallocate", full)
        assert len((await damaged.send(ON_LINE).write()).events) == 2
        assert not damaged.service.keeper.store.ok
        assert damaged.kill().start().reading() is None  # what the store has is known to be behind
        assert (await damaged.write()).transitions()[-1] == (3, "transformer_damage", "degraded")
    monkeypatch.setattr(keeper, "RETRY_S", 0)
    before = (await damaged.send(ON_LINE).write()).events
    assert damaged.service.keeper.store.ok
    assert (damaged.kill().start().events, damaged.reading()) == (before, False)


async def test_the_journal_is_not_replayed_across_a_gap(damaged, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    store = damaged.service.keeper.store
    with monkeypatch.context() as patch:
        patch.setattr(type(store._database), "commit", full)
        await damaged.send(ON_LINE).write()
        await damaged.send(ON_BATTERY, 17).write()
        store.reopen()  # the journal has room, but the snapshot that must come first will fail
        published = {event.id: event for event in (await damaged.send(ON_BATTERY, 17).write()).events}
    assert all(published.get(event.id, event) == event for event in damaged.kill().start().events)


def test_the_packet_ids_of_a_lost_session_are_forgotten_across_a_restart(damaged):
    damaged.service.driver.receive([ON_LINE], [7])
    damaged.service.driver.stop_listening()
    damaged.service.inbox.open(session_present=False)
    damaged.service.driver.receive([ON_LINE], [6])
    again = Batch(messages=[ON_LINE, ON_LINE], packet_ids=[6, 7], redelivered=[0, 1], oversized=[])
    assert damaged.kill().start().service.redelivery.without_repeats(again).packet_ids == [7]


def test_filters_are_on_disk_before_the_broker_is_asked_for_them(damaged):
    damaged.kill().config.write_text(STORM_CONFIG.replace("weather/", "storms/"))
    assert {"weather/+/alert", "storms/+/alert"} < set(damaged.start().service.keeper.header.filters)


async def test_the_folder_stays_within_its_bound(tmp_path, monkeypatch):
    gateway = Gateway(tmp_path, monkeypatch, STORM_CONFIG + "[state]\njournal_mib = 4")
    for _ in range(300):
        await gateway.send((b"sites/north/s1/ups", b'{"status": "OL"}' + b" " * 50_000, False)).write()
    assert gateway.service.keeper.store.folder.size() < 7 * 2**20
    assert gateway.kill().start().reading() is False


def test_a_second_daemon_is_refused(tmp_path):
    first = Store(tmp_path, 0)
    with pytest.raises(InUse):
        Store(tmp_path, 0)
    first.close()
    Store(tmp_path, 0).close()


async def test_an_export_replays_to_the_same_alarm(damaged, capsys):
    damaged.send((b"sites/north/s1/ups", b"\xff\0", False))
    capsys.readouterr()
    assert main(["export", str(damaged.config), "--state", str(damaged.state)]) == 0
    (damaged.folder / "recording").write_text(capsys.readouterr().out)
    assert main(["replay", str(damaged.config), str(damaged.folder / "recording")]) == 0
    assert f'"time":"{damaged.events[0].time}"' in capsys.readouterr().out
    main(["export", str(damaged.config), "--state", str(damaged.state), "--last", "150s"])
    assert len(capsys.readouterr().out.splitlines()) == 3


async def test_a_stop_during_the_first_snapshot_after_a_full_disk_loses_no_event(damaged, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(type(damaged.service.keeper.store._database), "commit", full)
        before = (await damaged.send(ON_LINE).write()).events
    monkeypatch.setattr(keeper, "RETRY_S", 0)
    with monkeypatch.context() as patch:
        patch.setattr(turns, "SLICE_S", -1)
        writing = asyncio.create_task(damaged.write())
        await asyncio.sleep(0)
        writing.cancel()
    assert (len(before), damaged.stop().start().events) == (2, before)


async def test_a_reload_that_is_rolled_back_after_a_kill_is_not_replayed_under_the_old_file(damaged):
    damaged.config.write_text(STORM_CONFIG.replace("alarms.transformer_damage", "alarms.renamed"))
    await damaged.service.driver.reconfigure(load_site(damaged.config))
    damaged.kill().config.write_text(STORM_CONFIG)
    announced = {event.alarm for event in damaged.start().service.outbox.latest_events() if event.active}
    assert announced == {alarm.spec.name for _, alarm in damaged.service.core.standing_alarms()}
