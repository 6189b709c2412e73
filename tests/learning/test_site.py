"""`bayesd learn DATA.csv --fault COLUMN`: a whole site from raw measurements."""

import csv
import io
import json
import tomllib
from xml.etree import ElementTree

import numpy as np
import pytest

from bayesd_engine import load
from commands import bayesd
from gateways import full_only
from networks import ROOT

GASES = ROOT.parent / "shared/data/dga.csv"


def table(path, **columns):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def learn(data, *options, folds=0):
    return bayesd(
        "learn", data, "--fault", "fault", "--out", data.parent / "site", "--folds", folds, *options
    )


def report_on(data, *options):
    status, out, err = learn(data, "--json", *options, folds=3)
    assert status == 0, err
    return json.loads(out)


def parents_in(folder):
    return {name: set(node.parents) for name, node in load(folder / "site/model.toml").nodes.items()}


def pumps(cases=240):
    """Only the ratio of the two flows tells of a leak. Heat comes with a jam."""
    rng = np.random.default_rng(0)
    fault = rng.choice(["normal", "leak", "jam"], cases)
    flow = np.exp(rng.normal(3, 1.5, cases))
    return {
        "Flow (in)": flow.round(3),
        "Flow (out)": (flow * np.exp(rng.normal(-0.6 * (fault == "leak"), 0.15))).round(3),
        "Température (°C)": rng.normal(8.0 * (fault == "jam"), 4).round(1),
        "class": np.where(rng.random(cases) < np.where(fault == "jam", 0.8, 0.2), "Loud", "none"),
        "fault": fault,
    }


@pytest.fixture
def data(tmp_path):
    return table(tmp_path / "pumps.csv", **pumps())


def test_the_site_works_and_gives_live_what_was_evaluated(tmp_path):
    columns = {heading: cells.tolist() for heading, cells in pumps().items()}
    columns["Flow (out)"][:3], columns["class"][3] = ["", 0, "N/A"], ""
    data, config = table(tmp_path / "pumps.csv", **columns), tmp_path / "site/bayesd.toml"
    assert learn(data, "--topic", "plant/{hall}/{asset}").status == 0
    assert (bayesd("check", config).status, bayesd("test", config).status) == (0, 0)
    evaluated = list(csv.DictReader(io.StringIO(bayesd("evaluate", config, data, "--predictions", "-").out)))

    messages = (
        {
            "tst": 1.8e9,
            "topic": f"plant/a/{row}",
            "payload": json.dumps({h: c[row] for h, c in columns.items()}),
        }
        for row in range(len(evaluated))
    )
    (tmp_path / "recording").write_text("\n".join(map(json.dumps, messages)))
    lines = map(json.loads, bayesd("replay", config, tmp_path / "recording", "--trace").out.splitlines())
    live = {int(line["asset"]): line["probabilities"] for line in lines if "probabilities" in line}
    assert len(live) == len(evaluated) == 240
    for row, scored in enumerate(evaluated):
        assert live[row] == pytest.approx({s: float(scored[f"P({s})"]) for s in ("leak", "jam")}, abs=1e-9)


def test_ratios_find_what_no_column_shows(data):
    assert report_on(data)["accuracy"] > 0.85
    assert "Flow_in_per_Flow_out" in parents_in(data.parent)
    assert ElementTree.parse(data.parent / "site/calibration.svg").getroot().tag.endswith("svg")
    assert learn(data, "--no-ratios", "--force").status == 0
    assert not any("_per_" in name for name in parents_in(data.parent))
    assert not (data.parent / "site/report.json").exists()


def test_a_held_out_fault_has_no_bearing_on_its_own_prediction(tmp_path, monkeypatch):
    """With the folds held still, relabelling one fold changes the others' predictions and not its own."""
    halves = np.arange(0, 240, 2), np.arange(1, 240, 2)
    monkeypatch.setattr("bayesd.learning.site.stratified_folds", lambda *_: [halves, halves[::-1]])
    columns, said = pumps(), []
    for _ in range(2):
        out = learn(table(tmp_path / "d.csv", **columns), "--force", "--predictions", "-", folds=2).out
        said.append([line.split(",")[3:] for line in out.splitlines()[1:]])
        columns["fault"][1:60:2] = "jam"
    assert said[0][1::2] == said[1][1::2]
    assert said[0][::2] != said[1][::2]


def test_links_are_made_where_they_pay_and_noise_is_dropped(tmp_path):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 500))
    data = table(tmp_path / "d.csv", noise=noise, a=a, b=b, fault=a * b > 0)
    assert report_on(data)["accuracy"] > 0.9
    parents = parents_in(tmp_path)
    assert (parents["a"] | parents["b"]) - {"a", "b"} == {"fault"}
    assert "a" in parents["b"] or "b" in parents["a"]
    assert "noise" not in parents
    assert learn(data, "--force", "--forbid", "a", "b").status == 0
    assert parents_in(tmp_path)["a"] == {"fault", "b"}


def test_records_that_tell_nothing_give_no_site(tmp_path):
    status, _, err = learn(table(tmp_path / "d.csv", level=[1, 1, 2, 2] * 20, fault=["a", "b"] * 40))
    assert (status, "no column tells enough" in err) == (2, True)


def test_an_edge_lands_on_a_sharp_limit(tmp_path):
    heat = np.random.default_rng(0).uniform(0, 100, 400)
    assert learn(table(tmp_path / "d.csv", heat=heat, fault=heat > 83)).status == 0
    config = tomllib.loads((tmp_path / "site/bayesd.toml").read_text())
    assert config["evidence"]["heat"]["bins"] == [pytest.approx(83, abs=0.5)]
    assert list(config["alarms"]) == ["fault_True"]


def test_required_and_forbidden_links(data):
    links = (
        "--require",
        "class",
        "fault",
        "--require",
        "Flow (in)",
        "Température",
        "--forbid",
        "fault",
        "Flow (out)",
    )
    assert learn(data, *links).status == 0
    parents = parents_in(data.parent)
    assert parents["fault"] == {"_class"}
    assert "Flow_in" in parents["Température"]
    assert "fault" not in parents.get("Flow_out", ())
    assert bayesd("test", data.parent / "site/bayesd.toml").status == 0


def test_a_required_table_beyond_the_budget_is_refused(tmp_path):
    rng = np.random.default_rng(0)
    columns = {name: rng.choice(list("abcdefghijklmnopqrst"), 200) for name in "wxyz"}
    links = [word for name in "wxy" for word in ("--require", name, "z")]
    status, _, err = learn(
        table(tmp_path / "d.csv", **columns, fault=["a", "b"] * 100), *links, "--memory", 1
    )
    assert (status, "budget" in err) == (2, True), err


def test_correlated_sensors_are_measured_and_corrected_where_no_link_may_tie_them(tmp_path):
    rng = np.random.default_rng(0)
    fault = rng.random(900) < 0.4
    copies = dict(zip("abcde", fault + rng.normal(size=900) + rng.normal(0, 0.1, (5, 900)), strict=True))
    forbidden = [word for a in copies for b in copies for word in ("--forbid", a, b)]
    report = report_on(table(tmp_path / "d.csv", **copies, fault=fault), *forbidden)
    assert report["uncorrected"]["overconfidence"] > 0.15
    assert abs(report["overconfidence"]) < 0.04
    assert load(tmp_path / "site/model.toml").nodes["fault"].table[1] == pytest.approx(
        fault.mean(), abs=0.002
    )


def test_a_spreadsheets_export_gives_the_same_site(data, tmp_path):
    learn(data, "--no-ratios")
    header, *rows = data.read_text().replace(",", ";").replace(".", ",").splitlines()
    dated = [f"2027-01-15 08:00;{n};{row}" for n, row in enumerate(rows)]
    (other := tmp_path / "other").mkdir()
    lines = ["\ufeffPump log", "", f"Time;No;{header}", *dated, "2027-01-16 08:00;1;1;1;1;Loud;"]
    (other / "d.csv").write_bytes("\r\n".join(lines).encode())
    err = learn(other / "d.csv", "--no-ratios").err
    assert all(remark in err for remark in ('left out "Time"', 'left out "No"', "1 row with no fault"))
    assert (other / "site/model.toml").read_text() == (tmp_path / "site/model.toml").read_text()


def test_nothing_is_overwritten_unasked(data):
    (data.parent / "site").mkdir()
    (data.parent / "site/model.toml").write_text("mine")
    assert "exists already" in learn(data).err
    assert [path.read_text() for path in (data.parent / "site").iterdir()] == ["mine"]
    assert f"{data} exists already" in learn(data, "--predictions", data, folds=2).err


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1", "trace"], 'line 3, column "Flow (in)": "trace" is not a number'),
        (["5 kV", "500 V"], 'line 3, column "Flow (in)": "500 V" has another unit'),
        (["1,234", "1"], 'line 2, column "Flow (in)": the comma'),
    ],
)
def test_a_faulty_cell_is_placed(tmp_path, cells, cause):
    columns = pumps()
    columns["Flow (in)"] = [*cells, *columns["Flow (in)"][2:]]
    status, _, err = learn(table(tmp_path / "d.csv", **columns))
    assert (status, cause in err) == (2, True), err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--fault", "fualt"], 'did you mean "fault"'),
        (["--fault", "Flow (in)"], "must name from 2 to 30 states"),
        (["--require", "class", "fault", "--require", "fault", "class"], "go round in a circle"),
        (["--require", "fault", "class", "--forbid", "fault", "class"], "both required and forbidden"),
        (["--ignore", "class", "--require", "fault", "class"], "was left out"),
        (["--normal", "fine"], 'unknown state "fine"'),
        (["--normal", "normal", "leak", "jam"], "leaves no alarm"),
        (["--topic", "plant/pump"], "needs {asset}"),
        (["--prior-weight", "3"], "need a MODEL"),
    ],
)
def test_faulty_options(data, options, cause):
    status, _, err = learn(data, *options)
    assert (status, cause in err, (data.parent / "site").exists()) == (2, True, False), err


@full_only
@pytest.mark.skipif(not GASES.exists(), reason="the gas records are not in the repository")
def test_the_target_on_real_transformers(tmp_path):
    report = json.loads(bayesd("learn", GASES, "--fault", "fault", "--out", tmp_path, "--json").out)
    assert (report["folds"], report["cases"]) == (5, 548)
    assert report["accuracy"] >= 0.82
    assert report["calibration_error"] <= 0.05


def test_bookkeeping_that_gives_the_fault_away_is_no_evidence(tmp_path):
    columns = pumps()
    columns = {heading: cells[np.argsort(columns["fault"])] for heading, cells in columns.items()}
    days = 45000 + np.random.default_rng(0).integers(0, 5, 240).cumsum()
    weights = np.where(columns["fault"] == "normal", 50, 1)
    columns["fault"][100] = ""
    status, _, err = learn(
        table(tmp_path / "d.csv", No=range(240), Taken=days, case_weight=weights, **columns)
    )
    assert status == 0
    assert all(f'left out "{heading}"' in err for heading in ("No", "Taken", "case_weight"))


def test_blanks_that_may_be_the_healthy_rows_are_refused(tmp_path):
    columns = pumps()
    columns["fault"][columns["fault"] == "normal"] = "-"
    assert 'write "normal" in those' in learn(table(tmp_path / "d.csv", **columns)).err
    assert not (tmp_path / "site").exists()


def test_points_that_may_group_thousands_are_refused(tmp_path):
    (tmp_path / "d.csv").write_text("Fault;report\nHeat;Flow;Fault\n" + "60;950;normal\n70;1.262;jam\n" * 9)
    assert 'column "Flow": 1.262 could be in the thousands' in learn(tmp_path / "d.csv").err
