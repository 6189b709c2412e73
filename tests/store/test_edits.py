"""A crash followed by an edit or an upgrade has the same result as a clean stop followed by it."""

import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

from bayesd.config import load_site, loader
from bayesd.store.folder import Mark
from bayesd.store.records import Disconnected
from brokerless import Gateway
from gateways import CONFIG, MODEL

INVENTORY = "asset,region\nlisted,north\nremoved,south\n"
SITE = f'fleet.inventory = "assets.csv"\n{CONFIG}'
ASSETS = ("listed", "removed", "withdrawn", "entered", "shelved", "retried", "marginal", "new")
EDITS = {
    "summary": ("site.toml", 'raise_after = "0s"', 'raise_after = "0s", summary = "Edited"'),
    "threshold": ("site.toml", "raise_at = 0.7, raise_after", "raise_at = 0.9999, raise_after"),
    "alarm_name": ("site.toml", "\nfault =", "\nrenamed ="),
    "topic": ("site.toml", "sites/", "north/"),
    "model": ("model.toml", "[0.9, 0.1]", "[0.8, 0.2]"),
    "inventory": ("assets.csv", "removed,south\n", ""),
    "none": ("site.toml", "", ""),
}


def create_gateway(directory, monkeypatch):
    directory.mkdir()
    (directory / "assets.csv").write_text(INVENTORY)
    return Gateway(directory, monkeypatch, SITE, MODEL)


def apply_edit(gateway, edit):
    name, old, new = EDITS[edit]
    text = (gateway.folder / name).read_text()
    assert old in text
    (gateway.folder / name).write_text(text.replace(old, new))


def enter_finding(gateway, asset):
    gateway.run_command("enter", asset, node="Bad", state=False, lasts="1h")


async def run_history(gateway):
    """Leave a manual finding in the snapshot, and one input of every type in the journal only."""
    gateway.send_reading("withdrawn", bad=False)
    enter_finding(gateway, "withdrawn")
    gateway.stop().start()
    for asset in ASSETS[:-1]:
        gateway.send_reading(asset, bad=True)
    gateway.run_command("withdraw", "withdrawn", node="Bad")
    enter_finding(gateway, "entered")
    gateway.run_command("shelve", "shelved", alarm="fault", lasts="10m")
    gateway.run_command("ack", "retried", alarm="fault")
    gateway.send_reading("retried", bad=False).send_reading("retried", bad=True)
    await gateway.write()
    gateway.send_reading("marginal", bad=False).send_reading("new", bad=False)


async def describe_outcome(gateway):
    """Retry a command, and run until the shelf has ended."""
    gateway.run_command("ack", "retried", alarm="fault")
    traces = {asset: gateway.service.core.inspect(asset, gateway.now) for asset in ASSETS}
    await gateway.run_timers(900).write()
    gateway.stop()
    return {
        "inputs": {asset: trace and (trace.readings, trace.findings) for asset, trace in traces.items()},
        "events": [(e.seq, e.asset, e.alarm, e.event, e.acknowledged, e.time) for e in gateway.events],
        "errors": gateway.errors(),
    }


@pytest.mark.parametrize(
    ("edit", "is_upgrade"),
    [*((edit, False) for edit in EDITS if edit != "none"), ("none", True), ("inventory", True)],
)
async def test_crash_and_edit_equals_clean_stop_and_edit(tmp_path, monkeypatch, edit, is_upgrade):
    outcomes = {}
    for ending in ("stop", "kill"):
        with monkeypatch.context() as patch:
            await run_history(gateway := create_gateway(tmp_path / ending, patch))
            apply_edit(getattr(gateway, ending)().wait(5), edit)
            if is_upgrade:
                patch.setattr(loader, "version", lambda _: "99")
            outcomes[ending] = await describe_outcome(gateway.start())
    assert outcomes["kill"] == outcomes["stop"]
    assert outcomes["kill"]["inputs"]["new"]


@pytest.mark.parametrize("edit", ["alarm_name", "inventory"])
async def test_kill_directly_after_reload_loses_nothing(tmp_path, monkeypatch, edit):
    outcomes = {}
    for ending in ("stop", "kill"):
        await run_history(gateway := create_gateway(tmp_path / ending, monkeypatch))
        apply_edit(gateway, edit)
        await gateway.service.driver.reconfigure(load_site(gateway.config))
        gateway.confirm().send_reading("listed", bad=False)
        outcomes[ending] = await describe_outcome(getattr(gateway, ending)().wait(5).start())
    assert outcomes["kill"] == outcomes["stop"]


@pytest.mark.parametrize("fault", ["no_sources", "gap"])
async def test_removed_alarm_is_closed_once_after_an_inexact_replay(tmp_path, monkeypatch, fault):
    gateway = create_gateway(tmp_path / "gateway", monkeypatch)
    await gateway.send_reading("s1", bad=True).write()
    if fault == "gap":
        gateway.service.keeper.store.folder.write_mark(Mark(1, gap=True))
    apply_edit(gateway.kill(), "alarm_name")
    if fault == "no_sources":  # as in a store of the first release
        with closing(sqlite3.connect(gateway.state / "state.sqlite", autocommit=True)) as database:
            database.execute("DELETE FROM state WHERE name = 'sources'")
    gateway.start().stop()
    assert [event.event for event in gateway.events if event.alarm == "fault"] == ["raised", "closed"]


async def test_crash_and_removed_region_closes_only_its_alarms(tmp_path, monkeypatch):
    config = 'fleet.only.region = ["north", "south"]\n' + CONFIG.replace("sites/", "sites/{region}/")
    gateway = Gateway(tmp_path, monkeypatch, config, MODEL)
    gateway.send_reading("north/kept", bad=True).send_reading("south/moved", bad=True).kill()
    gateway.config.write_text(gateway.config.read_text().replace(', "south"', ""))
    await gateway.start().write()
    transitions = [(event.asset, event.event) for event in gateway.stop().events]
    assert transitions == [("kept", "raised"), ("moved", "raised"), ("moved", "closed")]


async def test_journal_is_replayed_under_the_configured_prefix(tmp_path, monkeypatch):
    """Under the default prefix, this topic would be the daemon's own, which no wildcard reads."""
    config = 'mqtt.prefix = "hub"\n' + CONFIG.replace("sites/{asset}", "+/status/{asset}")
    gateway = Gateway(tmp_path, monkeypatch, config, MODEL)
    gateway.send((b"bayesd/status/s1", b'{"bad": false}', False))
    apply_edit(gateway.kill(), "summary")
    trace = gateway.start().stop().service.core.inspect("s1", gateway.now)
    assert trace.readings["bad"] is False


@pytest.mark.parametrize("edit", ["none", "summary"])
async def test_adopted_state_survives_a_crash(tmp_path, monkeypatch, edit):
    gateway = await create_gateway(tmp_path / "gateway", monkeypatch).send_reading("s1", bad=True).write()
    [raised] = gateway.events
    gateway.service.driver.adopt(replace(raised, seq=7, event="acknowledged", acknowledged=True))
    apply_edit(gateway.kill(), edit)
    [(_, alarm)] = gateway.start().service.core.standing_alarms()
    assert alarm.acknowledged
    await gateway.send_reading("s1", bad=False).write()
    assert gateway.stop().transitions()[1:] == [(8, "fault", "cleared")]


@pytest.mark.parametrize(("disconnected_s", "expected"), [(0, [(1, "fault", "raised")]), (7200, [])])
async def test_upgrade_from_the_first_release_dates_the_backlog(
    tmp_path, monkeypatch, disconnected_s, expected
):
    """That release stored no id prefix, and on SIGTERM recorded a disconnection with no time."""
    gateway = Gateway(tmp_path, monkeypatch, CONFIG, MODEL).send_reading("s1", bad=False)
    gateway.service.keeper.update_header(id_prefix="")
    gateway.service.driver._apply(Disconnected(gateway.now, still=True))
    gateway.wait(disconnected_s).stop().wait(5).start(backlog=[(b"sites/s1", b'{"bad": true}', False)])
    assert (await gateway.write()).stop().transitions() == expected
