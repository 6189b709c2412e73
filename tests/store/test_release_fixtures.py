"""Files written by release 0.1.0 (commit c1882e0) open in the current code with the same contents.

Never regenerate or edit `formats/1`: it stands for the files that users have on disk. If a test here fails,
fix the reader or add a migration. The release recorded every expected value, and all input data is synthetic.

config/
    The configuration of both state directories. One kind has every statistic and every type of sensor and of
    soft evidence; the other has a temporal model. `weights.json` is from `bayesd learn --predict`.
sigterm/, sigkill/
    `state/` was left by a `bayesd run` process on a simulated clock, which received that signal after its
    broker had stopped. `contents.json` is what the process held at that time. In `sigterm` the snapshot has
    all of it. In `sigkill` the last 200 s are only in the journal, including new assets and the commands
    ack, shelve, enter, withdraw and inspected, and the SQLite WAL is not checkpointed. Open only copies:
    even the `sqlite3` shell checkpoints and deletes the WAL.
continuation.json
    Further inputs, and the release's response to them after it reopened either directory. This checks state
    that no current value shows, such as window samples, delay deadlines and partial baselines.
learned/
    `model.toml` and its draws are from `bayesd learn MODEL DATA.csv`, and `site/` is from
    `bayesd learn --fault`. `expected.json` has the release's results for them and for `weights.json`.
"""

import csv
import itertools
import json
import re
import shutil
from pathlib import Path

import msgspec
import pytest

from bayesd.core import Command, Moment
from bayesd.core.temporal.step_log import StepLog
from bayesd.normal.predictor import Predictor
from bayesd.normal.weights import read_weights
from bayesd.outputs.places import PlacesFile
from bayesd.store.casebook import CASES, read_cases
from bayesd_engine import load
from brokerless import Gateway
from commands import bayesd

FIXTURES = Path(__file__).parent / "formats" / "1"
LEARNED = FIXTURES / "learned"
TOLERANCE = 1e-9  # floating-point results differ between CPUs and between numpy versions
ALARM_FIELDS = (
    *("probability", "with_held", "since", "shelved_until"),
    *("active", "attention", "degraded", "acknowledged", "latched", "suppressed"),
)

# Values that the rules of evidence have changed since the release, as regular expressions over a path:
# /STAGE/ASSET/..., where STAGE is "contents", the index of a continuation step, or "final".
VOLTS_NODES = "(Low|Any|All|Fraction|Mean|Min|Duration|Cusum|Noise)"
FAULT_PROBABILITY = "(probabilities/fault|alarms/fault/probability)"
# Rule 2 (an old timestamp is old): the clock of north-2 is 400 s slow, so no new `volts` sample counts.
SLOW_CLOCK_VALUES = (
    f"north-2/(sensors/(volts|low|shift)/.*|(findings|window_values)/{VOLTS_NODES}"
    "|(probabilities|alarms)/(fault|undervoltage)(/.*)?)"
)
CHANGED_VALUES = [
    rf"/(\d+|final)/{SLOW_CLOCK_VALUES}",
    # Rule 2: nor does north-2 vote in its neighbourhood again.
    f"/(9|10|final)/north-[13]/({FAULT_PROBABILITY}|findings/Neighbours)",
    # Rule 7 (a counter's restart): the last reading of these steps is a wraparound that is not yet confirmed.
    "/(2/north-3|5/south-3|6/north-2|8/south-2|(10|final)/north-[13])/window_values/Increase",
    "/final/north-3/findings/Increase",
    # Rule 1 (event time): a timestamped sample ends this warm-up, 28 s after the release's timer did.
    "/2/north-3/window_values/Cusum",
    # The release gave a withdrawn reading the age of its withdrawal.
    "/final/(north-4/sensors/door|south-2/sensors/shift)/age_s",
]
# After SIGKILL, the current rules also apply to the last 200 s, which are replayed from the journal.
CHANGED_BY_REPLAY = [
    f"/contents/{SLOW_CLOCK_VALUES}",
    f"/(7|8)/north-[13]/{FAULT_PROBABILITY}",  # rule 2: the vote of north-2 ends earlier
    # Rule 1: the release's block timers ran ahead of samples of this warm-up, and cut their weight.
    r"/(\d+|final)/north-3/(window_values/Cusum|baselines/0/.*|sensors/shift/(last_)?reading)",
]
# Rule 2: without `volts`, these alarms are degraded where the release raised or cleared them.
SLOW_CLOCK_ALARMS = {("north-2", "fault"), ("north-2", "undervoltage")}
# Rule 11 (a slow reading ages): findings that the release had not yet counted are filtered into the belief.
TEMPORAL_VALUES = [
    r"/contents/pump-\d/(alarms/\w+/(probability|with_held)|(held_beliefs/\d+/)?interface_belief/\d+)",
    r"/(\d+|final)/pump-\d/(probabilities|alarms|interface_belief|held_beliefs)/.*",
]

each_signal = pytest.mark.parametrize("signal_name", ["sigterm", "sigkill"])


def read_json(path):
    return json.loads(path.read_text())


def convert_to_json(value):
    return json.loads(msgspec.json.encode(value, enc_hook=lambda array: array.tolist()))


def flatten_json(value, path=""):
    """Yield (path, scalar) for each leaf of `value`, and for the length of each list."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from flatten_json(item, f"{path}/{key}")
    elif isinstance(value, list):
        yield f"{path}/length", len(value)
        for index, item in enumerate(value):
            yield from flatten_json(item, f"{path}/{index}")
    else:
        yield path, value


def assert_matches(actual, expected, tolerance=TOLERANCE, excluded=()):
    """Compare every leaf of `expected`. Objects in `actual` may have keys that the release did not have.

    `excluded` has regular expressions for the paths to skip.
    """
    actual_leaves, mismatches = dict(flatten_json(convert_to_json(actual))), []
    for path, expected_leaf in flatten_json(expected):
        if any(re.fullmatch(pattern, path) for pattern in excluded):
            continue
        actual_leaf = actual_leaves.get(path, "<missing>")
        is_float = isinstance(expected_leaf, float)
        # The release restarted a silence at every outage. It now accumulates, and so can only be longer.
        if path.endswith("/window_values/Silence") and is_float and isinstance(actual_leaf, float):
            actual_leaf = min(actual_leaf, expected_leaf)
        if actual_leaf != (pytest.approx(expected_leaf, tolerance, tolerance) if is_float else expected_leaf):
            mismatches.append(f"{path}: expected {expected_leaf!r}, got {actual_leaf!r}")
    assert mismatches == [], "\n".join(mismatches[:20])


def select_comparable_events(events, is_continuation):
    """Omit the events that the rules of evidence have added or changed."""

    def is_comparable(event):
        if event["alarm"] == "sensor_lost":  # rule 15: the release had no such alarm
            return False
        if (event["asset"], event["alarm"]) in SLOW_CLOCK_ALARMS:
            return not is_continuation and event["event"] != "degraded"
        return not (is_continuation and event["asset"].startswith("pump-"))

    return list(filter(is_comparable, convert_to_json(events)))


def key_by_name(assets):
    return {asset["asset"]: asset for asset in assets}


def get_window_values(asset, now):
    return {
        evidence.spec.node: evidence.statistic.value(now)
        for evidence in asset.evidence
        if hasattr(evidence, "statistic")
    }


def describe_asset(core, asset):
    detail, trace = core.viewer.detail(asset), core.inspect(asset.name, core.moment)
    return {
        "asset": asset.name,
        "kind": detail.row.kind,
        "labels": detail.row.labels,
        "sensors": {
            view.sensor: {"reading": view.reading, "last_reading": view.last_reading, "age_s": view.age_s}
            for view in detail.sensors
        },
        "findings": trace.findings,
        "manual_findings": detail.entered,
        "window_values": get_window_values(asset, core.moment.monotonic),
        "baselines": [
            {"level": sensor.level, "spread": sensor.spread}
            for sensor in asset.sensors
            if hasattr(sensor, "level")
        ],
        "alarms": {
            alarm.alarm: {field: getattr(alarm, field) for field in ALARM_FIELDS}
            for alarm in detail.row.alarms
        },
        "interface_belief": asset.belief.past,
        "held_beliefs": [
            {"alarm": alarm, "interface_belief": shadow.past, "has_diverged": shadow.parted}
            for alarm, shadow in sorted(asset.steps.shadows.items() if asset.steps else ())
        ],
    }


class RestoredService:
    """The service, started with no downtime on a copy of a fixture. Only this class accesses the service."""

    def __init__(self, directory, monkeypatch, signal_name, edits=()):
        self.expected = read_json(FIXTURES / signal_name / "contents.json")
        self.excluded = [
            *CHANGED_VALUES,
            *(CHANGED_BY_REPLAY if signal_name == "sigkill" else ()),
            *TEMPORAL_VALUES,
        ]
        shutil.copytree(FIXTURES / "config", directory, dirs_exist_ok=True)
        shutil.copytree(FIXTURES / signal_name / "state", directory / "state0")
        config = (directory / "site.toml").read_text()
        model = (directory / "model.toml").read_text()
        for old, new in edits:
            assert old in config
            config = config.replace(old, new)
        self.gateway = Gateway(directory, monkeypatch, config, model, now=Moment(*self.expected["now"]))

    def describe_assets(self):
        core = self.gateway.service.core
        return {name: describe_asset(core, asset) for name, asset in core.viewer.assets.items()}

    def send_command(self, fields):
        return self.gateway.service.driver.command(msgspec.convert(fields, Command))

    async def get_undelivered_events(self):
        return (await self.gateway.write()).events

    async def apply_step(self, step):
        """Apply the inputs of one step of `continuation.json`, and return what its `expected` describes."""
        event_count = len(await self.get_undelivered_events())
        messages = [(topic.encode(), text.encode(), retained) for topic, text, retained in step["messages"]]
        self.gateway.run_timers(step["elapsed_s"]).service.driver.receive(messages, [0] * len(messages))
        self.gateway.confirm()
        accepted = [self.send_command(fields).ok for fields in step["commands"]]
        core = self.gateway.service.core
        return {
            "commands_accepted": accepted,
            "events": (await self.get_undelivered_events())[event_count:],
            "assets": {
                name: {
                    "probabilities": core.inspect(name, core.moment).probabilities,
                    "window_values": get_window_values(asset, core.moment.monotonic),
                }
                for name, asset in core.viewer.assets.items()
            },
        }

    def assert_assets_match(self, stage, actual, expected):
        """Both are by asset name."""
        assert actual.keys() == expected.keys()
        assert_matches({stage: actual}, {stage: expected}, excluded=self.excluded)

    def assert_store_is_intact(self):
        assert list(self.gateway.state.rglob("damaged-*")) == []
        assert self.gateway.errors() == []


@pytest.fixture
def restore_service(tmp_path, monkeypatch):
    services = []

    def start_service(signal_name, **options):
        services.append(service := RestoredService(tmp_path, monkeypatch, signal_name, **options))
        service.assert_store_is_intact()
        return service

    yield start_service
    for service in services:
        service.gateway.stop()


async def assert_contents_match(service):
    service.assert_assets_match(
        "contents", service.describe_assets(), key_by_name(service.expected["assets"])
    )
    events = select_comparable_events(await service.get_undelivered_events(), is_continuation=False)
    assert_matches(events, service.expected["undelivered"], tolerance=0)


async def assert_continuation_matches(service):
    continuation = read_json(FIXTURES / "continuation.json")
    for index, step in enumerate(continuation["steps"]):
        actual, expected = await service.apply_step(step), step["expected"]
        assert actual["commands_accepted"] == expected["commands_accepted"]
        assert_matches(*(select_comparable_events(each["events"], True) for each in (actual, expected)))
        service.assert_assets_match(str(index), actual["assets"], expected["assets"])
    service.assert_assets_match("final", service.describe_assets(), key_by_name(continuation["final_assets"]))
    events = await service.get_undelivered_events()
    sequence_numbers = [event.seq for event in events]
    assert sequence_numbers == sorted(set(sequence_numbers))
    assert len({event.id for event in events}) == len(events)
    service.assert_store_is_intact()


@each_signal
async def test_state_directory_restores_recorded_contents(restore_service, signal_name):
    await assert_contents_match(restore_service(signal_name))


def test_stored_temporal_beliefs_are_read_unchanged(restore_service, monkeypatch):
    monkeypatch.setattr(StepLog, "refilter", lambda log, asset: None)
    service = restore_service("sigterm")
    fields, actual = ("interface_belief", "held_beliefs"), service.describe_assets()
    pumps = [asset for asset in service.expected["assets"] if asset["interface_belief"]]
    assert pumps
    for expected in pumps:
        assert_matches(actual[expected["asset"]], {field: expected[field] for field in fields})


@each_signal
async def test_restored_state_produces_recorded_transitions(restore_service, signal_name):
    await assert_continuation_matches(restore_service(signal_name))


@each_signal
async def test_state_survives_changed_configuration_fingerprint(restore_service, signal_name):
    """An upgrade changes the fingerprint in the same way as this edit, which affects no inference."""
    service = restore_service(signal_name, edits=[("Supply fault", "Edited summary")])
    await assert_contents_match(service)
    await assert_continuation_matches(service)


async def test_state_survives_equivalent_spellings(restore_service):
    edits = [
        ("volts < 200", "volts<200.0"),
        ('window = "4m"', 'window = "240s"'),
        ("wraps_at = 256", "wraps_at = 256.0"),
        ('stat = "slope"', 'stat = "Slope"'),
        ('field = "volts"', 'field = "volts", scale = 1, format = "json"'),
        ("deadband = 8", 'deadband = 8, stat = "last"'),
        ("slack = 0.5", 'slack = 0.5, direction = "both"'),
    ]
    service = restore_service("sigterm", edits=edits)
    await assert_contents_match(service)
    await assert_continuation_matches(service)


def test_renamed_sensors_keep_their_readings_windows_and_baselines(restore_service):
    edits = [
        ("\nvolts =", "\nvoltage ="),
        ("\nlow =", "\nsag ="),
        ('sensor = "volts"', 'sensor = "voltage"'),
        ('sensor = "low"', 'sensor = "sag"'),
        ('baseline = "volts"', 'baseline = "voltage"'),
        ("volts < 200", "voltage < 200"),
    ]
    service = restore_service("sigterm", edits=edits)
    actual = service.describe_assets()["north-1"]
    expected = key_by_name(service.expected["assets"])["north-1"]
    assert actual["sensors"]["voltage"] == expected["sensors"]["volts"]
    assert_matches(actual, expected, excluded=["/sensors/(volts|low)/.*"])


def test_inventory_label_that_differs_from_the_topic_creates_no_second_asset(restore_service):
    service = restore_service("sigterm")
    service.gateway.send((b"stations/coast/north-1", b'{"load": 12}', False))
    assets = service.describe_assets()
    assert assets.keys() == key_by_name(service.expected["assets"]).keys()
    assert assets["north-1"]["sensors"]["load"]["reading"] == 12


@each_signal
async def test_stored_command_ids_return_original_outcome(restore_service, signal_name):
    service = restore_service(signal_name)
    expected_outcomes, outcomes = service.expected["command_outcomes"], {}
    event_count = len(await service.get_undelivered_events())
    for command_id, was_accepted in expected_outcomes.items():
        # Under an unknown id, this command would have the opposite outcome.
        asset = "nonexistent" if was_accepted else "north-1"
        fields = {"id": command_id, "command": "shelve", "asset": asset, "alarm": "fault", "for": "1h"}
        outcomes[command_id] = service.send_command(fields).ok
    assert outcomes == expected_outcomes
    assert len(await service.get_undelivered_events()) == event_count


@each_signal
async def test_cases_and_output_targets_survive_recovery(restore_service, signal_name):
    service = restore_service(signal_name)
    state_directory = service.gateway.state
    assert_matches(list(read_cases(state_directory / CASES)), service.expected["cases"])
    assert_matches(PlacesFile(state_directory).places, service.expected["output_targets"])


@each_signal
def test_export_reads_stored_journal(tmp_path, signal_name):
    state_directory = shutil.copytree(FIXTURES / signal_name / "state", tmp_path / "state")
    result = bayesd("export", FIXTURES / "config" / "site.toml", "--state", state_directory)
    assert result.status == 0, result.err
    messages = [json.loads(line) for line in result.out.splitlines()]
    assert_matches(
        {"count": len(messages), "first": messages[0], "last": messages[-1]},
        read_json(FIXTURES / signal_name / "contents.json")["journal_messages"],
    )


def test_learned_model_loads_its_draws():
    network = load(LEARNED / "model.toml")
    assert network.remarks == ()
    assert_matches(
        {"count": len(network.draws), "first": network.draws[0], "last": network.draws[-1]},
        read_json(LEARNED / "expected.json")["draws"],
        tolerance=0,
    )


def test_learned_model_returns_recorded_posteriors_and_credible_intervals():
    queries = read_json(LEARNED / "expected.json")["queries"]
    results = [bayesd("query", LEARNED / "model.toml", *query["arguments"], "--json") for query in queries]
    assert [(result.status, result.err) for result in results] == [(0, "")] * len(queries)
    assert_matches([json.loads(result.out) for result in results], [query["result"] for query in queries])


def parse_predictions(output):
    """Parse the CSV that precedes the report in the output of `bayesd evaluate --predictions -`."""
    rows = csv.DictReader(itertools.takewhile(lambda line: "," in line, output.splitlines()))
    return [{key: float(cell) if key.startswith("P(") else cell for key, cell in row.items()} for row in rows]


def test_learned_site_returns_recorded_predictions():
    config_path = LEARNED / "site" / "bayesd.toml"
    result = bayesd("evaluate", config_path, LEARNED / "holdout.csv", "--predictions", "-")
    assert result.status == 0, result.err
    assert_matches(parse_predictions(result.out), read_json(LEARNED / "expected.json")["site_predictions"])


def test_learned_site_passes_its_stored_scenarios():
    result = bayesd("test", LEARNED / "site" / "bayesd.toml")
    assert result.status == 0, result.out + result.err


def test_normal_behaviour_weights_return_recorded_predictions():
    predictor = Predictor(read_weights(FIXTURES / "config" / "weights.json"))
    expected = read_json(LEARNED / "expected.json")["weights_predictions"]
    predictions = [predictor.predict(inputs)._asdict() for inputs in expected["inputs"]]
    assert_matches(predictions, expected["predictions"])
