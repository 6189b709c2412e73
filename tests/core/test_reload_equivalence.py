"""A reload changes only what was edited: equivalent spellings, unrelated edits and renames."""

import re
from pathlib import Path

import pytest

import every_part
from bayesd.config import load_site
from bayesd.core import Core, finish
from sites import MODEL, WALL, Scenario, write_site


def reload(scenario, directory, config, model=MODEL):
    latest = {(event.asset, event.alarm): event for event in scenario.events}
    scenario.site = load_site(write_site(directory, config, model))
    scenario.core = finish(scenario.core.reconfigured(scenario.site, latest.values()))
    return scenario.at(scenario.now)


def rename_words(text, **names):
    return re.sub(r"\w+", lambda match: names.get(match[0], match[0]), text)


def get_signatures(directory, sensor, evidence="bins = [1]"):
    config = f"""
    sensors.v = {{ topic = "v/{{asset}}", max_age = "1m" }}
    sensors.w = {{ topic = "w/{{asset}}", max_age = "1m" }}
    sensors.s = {{ {sensor} }}
    evidence.A = {{ sensor = "s", {evidence} }}
    """
    [kind] = load_site(write_site(directory, config)).kinds
    return [spec.signature for spec in (*kind.sensors, *kind.evidence)]


SOURCE = 'topic = "s/{asset}", max_age = "1m"'


@pytest.mark.parametrize(
    ("before", "after", "is_equivalent"),
    [
        ("scale = 10", "scale = 10.0", True),
        ('field = "a"', 'field = "a", scale = 1, offset = -0.0, format = "JSON", valid = [-inf, inf]', True),
        ('format = "senml"', 'format = "senml", each = "@", field = "value", time = "time"', True),
        ('field = "a.b[0]"', """field = ' @."a".b[ 0 ]'""", True),
        ('''where = "a=='x'&&b>`1`"''', '''where = "(a == 'x') && b > `1.0`"''', True),
        ('token = "OB"', 'token = "ob"', True),
        ("pattern = 'V=(\\d+)'", "pattern = 'v=(\\d+)'", True),
        ("unavailable = -1", "unavailable = [-1.0]", True),
        ('unavailable = ["Err", 0]', 'unavailable = [0, "ERR"]', True),
        ('text_values = { ND = "<1", hi = 9 }', "text_values = { HI = 9.0, nd = 0.5 }", True),
        ("scale = 10", "scale = 11", False),
        ('field = "a"', 'field = "A"', False),
        ('field = "a[1:]"', 'field = "a[2:]"', False),
        ("pattern = '(\\d+)'", "pattern = '(\\D+)'", False),
        ('''where = "a == 'x'"''', '''where = "a == 'X'"''', False),
    ],
)
def test_sensor_signature_depends_only_on_parsed_values(tmp_path, before, after, is_equivalent):
    first, second = (
        get_signatures(tmp_path, f"{SOURCE}, {keys}", 'stat = "last"') for keys in (before, after)
    )
    assert (first == second) is is_equivalent


@pytest.mark.parametrize(
    ("before", "after", "is_equivalent"),
    [
        ('stat = "mean", window = "1h", bins = [1]', 'bins = [1.0], window = "60m", stat = "MEAN"', True),
        ("bins = [1]", 'bins = [1], stat = "last"', True),
        ('stat = "any", window = "1m"', 'stat = "any", window = "1m", map = { ON = true }', True),
        ('stat = "any", window = "1m"', 'stat = "any", window = "1m", map = { open = true }', False),
        ('stat = "mean", window = "1h", bins = [1]', 'stat = "mean", window = "61m", bins = [1]', False),
    ],
)
def test_evidence_signature_depends_only_on_parsed_values(tmp_path, before, after, is_equivalent):
    first, second = (get_signatures(tmp_path, SOURCE, keys) for keys in (before, after))
    assert (first == second) is is_equivalent


@pytest.mark.parametrize(
    ("before", "after", "is_kept"),
    [
        ("v*2 + w", "( v * 2.0 ) + (w)", True),
        ("v*2 + w", "w + 2*v", True),
        ("v > w or (w > 9 or v == 'OB')", "(w < v or w > 9) or v == 'ob'", True),
        ("max(v, w)", "max(w, v)", True),
        ("v - w", "w - v", False),
        ("coalesce(v, w)", "coalesce(w, v)", False),
        ("v*2 + w", "v*3 + w", False),
    ],
)
def test_window_of_derived_sensor_survives_only_an_equivalent_expression(tmp_path, before, after, is_kept):
    config = """
    sensors.v = { topic = "{asset}", field = "v", max_age = "1h" }
    sensors.w = { topic = "{asset}", field = "w", max_age = "1h" }
    sensors.s.expr = "EXPR"
    evidence.A = { sensor = "s", stat = "max", window = "1h", bins = [1] }
    """
    scenario = Scenario(tmp_path, config.replace("EXPR", before)).send("x", {"v": 5, "w": 1})
    scenario.at(10).send("x", {"v": 0, "w": 0}).at(20)
    reload(scenario, tmp_path, config.replace("EXPR", after))
    assert scenario.finding("A") == ("true" if is_kept else "false")


def reverse_entries(config):
    """Reverse the order of the entries within each table."""
    header, *tables = re.split(r"\n(?=\[)", config.strip())
    lines = [table.splitlines() for table in tables]
    return "\n".join([header, *(line for title, *rest in lines for line in (title, *reversed(rest)))])


def list_transitions(events):
    # The order of simultaneous events follows the order of the alarms.
    return sorted((event.time, event.asset, event.alarm, event.event) for event in events)


RENAMED_NODES = {node: f"{node}2" for node in (*every_part.NODES, "Fault")}
WITH_BASELINE = every_part.CONFIG.replace(
    "[evidence]", 'b = { baseline = "v", warm_up = "200s" }\n[evidence]'
).replace('Soft = { sensor = "v", bins = [5], noise = 2 }', 'Soft = { sensor = "b", bins = [0], noise = 2 }')
RENAMED_SENSORS = re.sub(
    r'(?<!field = )(^|")(v|low|w|b)(?=[ "])', r"\1\2_2", WITH_BASELINE, flags=re.MULTILINE
)
RENAMED_STATES = every_part.MODEL.replace("{ parents", '{ states = ["no", "yes"], parents')
EDITS = {
    "spelling": (WITH_BASELINE.replace('"1m"', '"60s"').replace("v < 4", "(4.0>v)"), every_part.MODEL),
    "order": (reverse_entries(WITH_BASELINE), every_part.MODEL),
    "added_sensor": (
        WITH_BASELINE.replace("[evidence]", 'u = { topic = "u/{asset}", max_age = "9s" }\n[evidence]'),
        every_part.MODEL,
    ),
    "sensor_names": (RENAMED_SENSORS, every_part.MODEL),
    "state_names": (WITH_BASELINE, RENAMED_STATES),
    "all_names": (
        rename_words(RENAMED_SENSORS, **RENAMED_NODES),
        rename_words(RENAMED_STATES, **RENAMED_NODES),
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_repeated_edit_changes_no_later_transition(tmp_path, edit):
    sites = [
        load_site(write_site(tmp_path, *files)) for files in ((WITH_BASELINE, every_part.MODEL), EDITS[edit])
    ]
    steady, reloaded = Core(sites[0], "e"), Core(sites[0], "e")
    expected, actual = [], []
    for index, (moment, message) in enumerate(every_part.traffic(len(edit), 400)):
        for core, events in ((steady, expected), (reloaded, actual)):
            core.receive([message], moment)
            events += core.take_events()
        if index % 5 == 0:
            reloaded = finish(reloaded.reconfigured(sites[index // 5 % 2], []))
    assert len(expected) > 30
    assert list_transitions(actual) == list_transitions(expected)


CONFIG = """
sensors.level = { topic = "{asset}/level", max_age = "1m" }
sensors.other = { topic = "{asset}/other", max_age = "never" }
evidence.Level = { sensor = "level", bins = [10, 20], deadband = 2 }
evidence.B.sensor = "other"
alarms.fault = { when.Fault = true, raise_at = 0.25, clear_at = 0.2 }
"""
NEW_NAMES = {"Level": "Depth", "Fault": "Leak", "low": "empty", "normal": "low", "A": "Seen"}
RENAMED_CONFIG = rename_words(CONFIG, **NEW_NAMES).replace(".level", ".depth").replace('"level"', '"depth"')
RENAMED_MODEL = rename_words(MODEL, **NEW_NAMES)


@pytest.fixture
def acknowledged(tmp_path):
    """An acknowledged alarm that only the deadband keeps active."""
    scenario = Scenario(tmp_path, CONFIG).send("x/other", False).send("x/level", 5).at(10).send("x/level", 11)
    scenario.command("ack", alarm="fault")
    assert scenario.transitions() == ["raised", "acknowledged"]
    return scenario


def list_acknowledged_alarms(scenario):
    return [alarm.spec.name for _, alarm in scenario.core.standing_alarms() if alarm.acknowledged]


def test_renames_keep_deadband_and_acknowledgement(tmp_path, acknowledged):
    reload(acknowledged, tmp_path, RENAMED_CONFIG, RENAMED_MODEL).at(20).send("x/level", 11.5)
    assert (acknowledged.finding("Depth"), acknowledged.transitions()) == (
        "empty",
        ["raised", "acknowledged"],
    )
    assert list_acknowledged_alarms(acknowledged) == ["fault"]
    assert acknowledged.at(30).send("x/level", 13).transitions()[2:] == ["cleared"]


def test_renames_keep_held_finding_and_sensor_lost(tmp_path, acknowledged):
    event_count = len(acknowledged.at(200).events)
    assert acknowledged.transitions("sensor_lost") == ["raised"]
    reload(acknowledged, tmp_path, RENAMED_CONFIG, RENAMED_MODEL).at(1000)
    assert acknowledged.events[event_count:] == []


def test_renames_keep_manual_finding(tmp_path):
    scenario = Scenario(tmp_path, CONFIG).send("x/other", False)
    assert scenario.command("enter", node="A", state=True, lasts="1h").ok
    reload(scenario, tmp_path, RENAMED_CONFIG, RENAMED_MODEL).at(3000)
    assert scenario.transitions() == ["raised"]
    assert scenario.at(3601).transitions() == ["raised", "cleared"]


@pytest.mark.parametrize("reload_at", [10, 200])
def test_unrecognizable_rename_clears_no_alarm_before_a_reading(tmp_path, acknowledged, reload_at):
    config = RENAMED_CONFIG.replace("/level", "/depth").replace("[10, 20]", "[10, 20, 30]")
    model = RENAMED_MODEL.replace('"high"', '"high", "full"').replace("0.05]", "0.04, 0.01]")
    reload(acknowledged.at(reload_at), tmp_path, config, model.replace("0.3]", "0.2, 0.1]")).at(500)
    assert "cleared" not in acknowledged.transitions()
    assert list_acknowledged_alarms(acknowledged) == ["fault"]
    assert acknowledged.send("x/depth", 15).transitions("fault")[-1] == "cleared"


def test_redefined_sensor_that_never_reported_is_not_lost(tmp_path):
    scenario = Scenario(tmp_path, CONFIG).send("x/other", False)
    assert reload(scenario, tmp_path, CONFIG.replace("/level", "/depth")).at(1000).events == []


def test_added_requirement_applies_at_once(tmp_path, acknowledged):
    reload(acknowledged, tmp_path, CONFIG.replace('max_age = "1m"', 'max_age = "1m", requires = "other"'))
    assert acknowledged.reading("level") is None


BASELINE = """
sensors.v = { topic = "{asset}", field = "v", time = "t", max_age = "1h" }
sensors.first = { topic = "{asset}", field = "first", max_age = "1h" }
sensors.second = { topic = "{asset}", field = "second", max_age = "1h" }
sensors.shift = { baseline = "v", warm_up = "100s", compare = "difference", relearn_on = "first" }
evidence.A = { sensor = "shift", bins = [5] }
"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('relearn_on = "first"', 'relearn_on = "second"', 20),
        ('"difference"', '"ratio"', 3),
        ('field = "v"', 'field = "v", scale = 2', None),
    ],
)
def test_only_a_change_of_units_restarts_a_baseline(tmp_path, old, new, expected):
    scenario = Scenario(tmp_path, BASELINE)
    for time, value in ((0, 10), (150, 30)):
        scenario.at(time).send("x", {"v": value, "t": WALL + time, "first": 1, "second": 2})
    assert reload(scenario.at(160), tmp_path, BASELINE.replace(old, new)).reading("shift") == expected


def test_renames_keep_the_temporal_belief(tmp_path):
    model = (Path(__file__).parents[1] / "store/formats/1/config/pump.toml").read_text()
    config = """
    sensors.rattle = { topic = "{asset}", max_age = "90s" }
    evidence.Rattle.sensor = "rattle"
    alarms.worn = { when.Worn = true, raise_at = 0.999 }
    """
    names = {"Worn": "Wear", "Rattle": "Noise", "rattle": "noise", "Seized": "Stuck"}
    steady, renamed = (Scenario(tmp_path, config, model).repeat("x", True, until=200) for _ in range(2))
    reload(renamed, tmp_path, rename_words(config, **names), rename_words(model, **names))
    for scenario in (steady, renamed):
        scenario.repeat("x", False, until=330)
    assert renamed.state().probabilities == pytest.approx(steady.state().probabilities)
