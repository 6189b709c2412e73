"""Rates in virtual time, sizes, and what a mirror does when the broker's word cannot be relied on."""

import asyncio
from itertools import product
from types import SimpleNamespace

import msgspec
import pytest
from structlog.testing import capture_logs

from bayesd.core.events import Weighed
from bayesd.mqtt import Publication
from bayesd.outputs import Source, mirror, pacing
from bayesd.outputs.beliefs import Beliefs
from bayesd.outputs.dialect import MAX_REASONS_BYTES, Place, identifier, reasons
from bayesd.outputs.places import PlacesFile
from bayesd.outputs.thin_edge import ThinEdge
from gateways import CONFIG, MODEL
from programs import until
from sites import Scenario

PLACE = Place("thin_edge", "te", "bayesd", "gw")


class Wire:
    """Stands for the connection, and for the pacer's clocks."""

    def __init__(self):
        self.now = self.cpu = self.cpu_per_message = 0.0
        self.sent, self.acknowledges = [], True

    def pipeline(self, on_delivered):
        def send(publication):
            self.sent.append((self.now, publication))
            self.cpu += self.cpu_per_message
            if self.acknowledges:
                asyncio.get_running_loop().call_soon(on_delivered, len(self.sent))
            return len(self.sent)

        return send

    async def subscribe(self, filters, qos):
        pass

    async def sleep(self, seconds):
        self.now += seconds
        await asyncio.sleep(0)

    async def run(self, work, condition):
        task = asyncio.create_task(work(pacing.Pacer(pacing.InFlight(self))))
        await until(lambda: condition() or task.done())
        assert task.cancel(), task.result()


@pytest.fixture
def wire(monkeypatch):
    wire = Wire()
    monkeypatch.setattr(
        pacing, "time", SimpleNamespace(monotonic=lambda: wire.now, thread_time=lambda: wire.cpu)
    )
    monkeypatch.setattr(pacing, "asyncio", SimpleNamespace(sleep=wire.sleep, Event=asyncio.Event))
    monkeypatch.setattr(mirror, "QUIET_S", 0)
    return wire


def fleet(folder, count, bad=True):
    scenario = Scenario(folder, CONFIG, MODEL)
    scenario.core.connected(scenario.moment)
    for number in range(count):
        scenario.send(f"sites/s{number}", {"bad": bad})

    def latest(*subject):
        return next((e for e in reversed(scenario.events) if (e.asset, e.alarm) == subject), None)

    return scenario, Source(lambda: scenario.core, latest, "test", lambda: 1)


@pytest.mark.parametrize(
    ("every", "cpu_per_message", "gap"),
    [(10, 0, 0.1), (0.01, 0, 1 / 500), (10, 0.01, 0.01 / 0.05)],
    ids=["spread over the period", "at most 500 a second", "at most 5% of the time"],
)
async def test_beliefs_keep_to_the_tightest_bound(tmp_path, wire, every, cpu_per_message, gap):
    beliefs, wire.cpu_per_message = Beliefs(fleet(tmp_path, 100, bad=False)[1]), cpu_per_message
    await wire.run(lambda pacer: beliefs.publish(pacer, every), lambda: len(wire.sent) >= 300)
    times = [at for at, _ in wire.sent[:300]]
    assert times == pytest.approx([number * gap for number in range(300)], abs=1.01 * pacing.SHORTEST_PAUSE_S)


async def test_a_broker_that_stops_answering_gets_no_queue_and_the_next_connection_carries_on(tmp_path, wire):
    beliefs, wire.acknowledges = Beliefs(fleet(tmp_path, 100, bad=False)[1]), False
    for connections in (1, 2):
        full = connections * pacing.MAX_IN_FLIGHT
        await wire.run(lambda pacer: beliefs.publish(pacer, 1), lambda full=full: len(wire.sent) >= full)
    assert [sent.topic for _, sent in wire.sent] == [f"bayesd/beliefs/s{number}" for number in range(full)]


async def test_a_new_event_overtakes_a_sweep(tmp_path, wire):
    _, source = fleet(tmp_path, 100)
    reflection = mirror.Mirror(ThinEdge(PLACE, source), source)

    async def note_midway(seconds):
        reflection.note("s99")
        await wire.sleep(seconds)

    pacing.asyncio.sleep = note_midway
    await wire.run(reflection.maintain, lambda: len(wire.sent) >= 100)
    devices = [sent.topic.split("/")[2] for _, sent in wire.sent]
    assert (len(devices), 0 < devices.index("s99") < 20) == (100, True)


@pytest.mark.parametrize(("others", "clears"), [(0, 1), (1, 0), (999, 0), (1000, 1)])
async def test_a_clear_is_repeated_where_the_broker_may_not_have_shown_everything(
    tmp_path, wire, others, clears
):
    scenario, source = fleet(tmp_path, 1)
    scenario.send("sites/s0", {"bad": False}).send("sites/s1", {"bad": True})
    reflection = mirror.Mirror(ThinEdge(PLACE, source), source)

    async def show_retained(filters, qos):
        for number in range(others):
            reflection.hear(f"te/device/d{number}///a/door", b"{}", retained=True)

    wire.subscribe = show_retained
    await reflection.survey(wire)
    await wire.run(reflection.maintain, lambda: wire.sent)
    clear = Publication("te/device/s0///a/bayesd_fault", b"", retain=True)
    assert [sent for _, sent in wire.sent[1:]] == [clear] * clears


async def test_an_output_that_the_broker_swallows_is_reported(tmp_path, wire, monkeypatch):
    monkeypatch.setattr(mirror, "ECHO_WITHIN_S", 0)
    _, source = fleet(tmp_path, 1)
    with capture_logs() as lines:
        await wire.run(mirror.Mirror(ThinEdge(PLACE, source), source).maintain, lambda: lines)
    assert [(line["log_level"], line["topics"]) for line in lines] == [("error", "te/device/+///a/+")]


def test_different_names_never_share_an_identifier():
    names = ["".join(letters) for length in (1, 2, 3) for letters in product("-_2dé", repeat=length)]
    assert len({identifier(*pair) for pair in product(names, names)}) == len(names) ** 2


def test_reasons_that_are_too_long_lose_parts_and_say_so(tmp_path):
    [event] = fleet(tmp_path, 1)[0].events
    assert reasons(event) == msgspec.structs.asdict(event)
    event.held = [Weighed(f"Node{number}", "true", 1.0, 1.0) for number in range(1000)]
    fields = reasons(event)
    assert len(msgspec.json.encode(fields)) <= MAX_REASONS_BYTES
    assert ("held" in fields["omitted"], fields["evidence"]) == (True, event.evidence)


def test_a_damaged_record_of_the_outputs_is_replaced(tmp_path):
    (tmp_path / "outputs.json").write_text('[["thin_')
    with capture_logs() as lines:
        PlacesFile(tmp_path).save([PLACE])
    assert (len(lines), PlacesFile(tmp_path).places) == (1, [PLACE])
