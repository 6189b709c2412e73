"""The network that learns normal behaviour, `bayesd learn --predict`, and the sensor that uses it."""

import json
import re
import shutil
from functools import partial

import msgspec
import numpy as np
import pytest

from bayesd.config import load_site
from bayesd.errors import ConfigError
from bayesd.learning.normal.training import objective, train
from bayesd.normal.predictor import Predictor
from bayesd.normal.weights import Layer, read_weights
from commands import bayesd
from networks import ROOT
from sites import Scenario, write_site

PUMP = ROOT / "config/pump"
CONFIG = """
[sensors]
bearing = { topic = "{asset}", field = "t", max_age = "1m" }
speed = { topic = "{asset}", field = "speed", max_age = "1m" }
outside = { topic = "air", max_age = "1h" }
odd = { surprise = "bearing.json", columns = { air = "outside" } }
[evidence]
A = { sensor = "odd", bins = [4] }
"""


def noise_at(x):
    return 0.25 + 0.1 * x


def wave(seed, rows):
    """There is no x between 0.5 and 1.5."""
    random = np.random.default_rng(seed)
    x = random.uniform(-2, 2, rows)
    x += x > 0.5
    return np.column_stack([np.sin(2 * x) + random.normal(0, noise_at(x)), x])


@pytest.fixture(scope="module")
def weights():
    return train(["y", "x"], wave(0, 2000))


def test_the_gradient_agrees_with_finite_differences():
    random = np.random.default_rng(0)
    inputs, units, batch = 3, 5, 7
    parameters = random.normal([[0], [-1]], 0.5, (2, (inputs + 1) * units + (units + 1) * 2))
    given, readings = random.normal(size=(batch, inputs)), random.normal(size=batch)
    loss = partial(
        objective, given=given, readings=readings, draws=random.normal(size=(batch, units + 2)), rows=20
    )
    steps = 1e-6 * np.eye(parameters.size).reshape(-1, *parameters.shape)
    numerical = [(loss(parameters + step)[0] - loss(parameters - step)[0]) / 2e-6 for step in steps]
    assert loss(parameters)[1].ravel() == pytest.approx(numerical, rel=1e-5, abs=1e-7)


@pytest.mark.parametrize("x", [-1, 1, 6])
def test_the_prediction_agrees_with_drawing_whole_networks(weights, x):
    random, [column] = np.random.default_rng(0), weights.given
    # A trained unit that is all but always off would need millions of draws.
    vague = Layer(weights.hidden.means, np.full_like(weights.hidden.means, 0.3).tolist())
    weights = msgspec.structs.replace(weights, hidden=vague)
    hidden, output = (
        random.normal(layer.means, layer.deviations, (20_000, *np.shape(layer.means)))
        for layer in (weights.hidden, weights.output)
    )
    units = np.maximum(hidden[:, 0] * (x - column.centre) / column.scale + hidden[:, 1], 0)
    means, log_noises = (np.einsum("nu,nuo->no", units, output[:, :-1]) + output[:, -1]).T
    found, scale = Predictor(weights).predict([x]), weights.reading.scale
    assert found.mean == pytest.approx(
        weights.reading.centre + scale * means.mean(), abs=found.of_weights / 30
    )
    assert found.of_weights == pytest.approx(scale * means.std(), rel=0.03)
    assert found.noise == pytest.approx(
        scale * np.exp(log_noises.mean() / 2 + log_noises.var() / 4), rel=0.05
    )


def test_the_90_percent_intervals_hold_87_to_93_percent_where_it_is_quiet_and_where_it_is_noisy(weights):
    predictor, held_out = Predictor(weights), wave(1, 10_000)
    within = np.array([abs(predictor.predict([x]).surprise(y)) < 1.645 for y, x in held_out])
    for part in (held_out[:, 1] < 0, held_out[:, 1] >= 0):
        assert 0.87 <= within[part].mean() <= 0.93
    for x in (-1.5, 0, 2.5):
        assert predictor.predict([x]).deviation == pytest.approx(noise_at(x), rel=0.2)


def test_the_intervals_widen_outside_the_history_and_in_a_gap(weights):
    predict = Predictor(weights).predict
    for path in ((-1.5, -2.5, -3, -5), (2.5, 3.5, 4, 6)):
        for part in ("deviation", "of_weights"):
            widths = [getattr(predict([x]), part) for x in path]
            assert (widths, widths[-1] > 3 * widths[0]) == (sorted(widths), True)
    assert predict([1]).deviation > 1.25 * predict([1]).noise
    assert max(abs(predict([x]).surprise(np.sin(2 * x))) for x in np.linspace(-10, 10, 200)) < 2


def test_the_seed_settles_the_weights():
    first, again, other = (train(["y", "x"], wave(0, 200), seed, steps=50).as_json() for seed in (1, 1, 2))
    assert first == again != other


def test_learn_writes_a_network_that_knows_the_history(tmp_path):
    header, *rows = (PUMP / "healthy.csv").read_text().splitlines()
    lines = ["Bearing (°C),Pump speed,air", *rows, "9999,80,20", "50,N/A,20"]
    (data := tmp_path / "history.csv").write_text("\n".join(lines))
    out = tmp_path / "new/bearing.json"
    status, said, notes = bayesd(
        "learn", data, "--predict", "bearing", "--from", "Pump speed", "air", "--out", out
    )
    assert status == 0, notes
    assert 85 < float(re.search(r"intervals held ([\d.]+)%", said)[1]) < 95
    assert ("1 row with an empty cell" in notes, "first on line 1002" in notes) == (True, True)
    predictor = Predictor(read_weights(out))
    assert (header, predictor.names) == ("bearing,speed,air", ["Bearing", "Pump_speed", "air"])
    assert predictor.predict([80, 20]).mean == pytest.approx(53.6, abs=0.5)


ROWS = "y,x,z\n" + "".join(f"{n % 7},{n % 11},1\n" for n in range(120))


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (ROWS, "--predict y --from w", 'unknown column "w"'),
        (ROWS, "--predict w --from x", 'unknown column "w"'),
        (ROWS, "--predict y --from x y", "named twice"),
        (ROWS, "--predict y --from z", '"z" never varies'),
        (ROWS, "--predict y", "--from COLUMN"),
        (ROWS, "--from x", "--predict COLUMN"),
        (ROWS, "--predict y --from x --folds 0", "--folds does not go with --predict"),
        (ROWS, "--predict y --from x --out taken.json", "exists already"),
        (ROWS, "--predict y --from x --out history.csv --force", "must end in .json"),
        (ROWS + "1,high,1", "--predict y --from x", 'line 122, column "x"'),
        (ROWS + "1e60,1,1", "--predict y --from x", 'line 122, column "y"'),
        (ROWS[:60], "--predict y --from x", "needs 100 rows"),
        ("", "--predict y --from x", "no table"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_learn_refuses_with_the_cause_and_writes_nothing(tmp_path, monkeypatch, content, options, cause):
    monkeypatch.chdir(tmp_path)
    files = {"history.csv": content, "taken.json": "mine"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    status, _, err = bayesd("learn", "history.csv", "--out", "out.json", *options.split())
    assert (status, cause in err) == (2, True), err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


@pytest.fixture
def folder(tmp_path):
    shutil.copy(PUMP / "bearing.json", tmp_path)
    return tmp_path


def rewrite(folder, **changes):
    (folder / "bearing.json").write_text(
        json.dumps(json.loads((PUMP / "bearing.json").read_text()) | changes)
    )


def test_the_sensor_judges_a_reading_by_its_conditions_while_it_has_them_all(folder):
    site = Scenario(folder, CONFIG).send("x", {"t": 75, "speed": 100})
    assert site.reading("odd") is None
    assert abs(site.send("air", 27).reading("odd")) < 1
    assert site.send("air", 10).finding("A") == "true"
    assert site.send("air", -40).finding("A") == "false"
    assert site.send("air", 1e70).finding("A") == "false"
    assert site.at(61).reading("odd") is None


def test_the_weights_are_in_the_fingerprint_and_their_layout_is_not(folder):
    config = write_site(folder, CONFIG)
    before = load_site(config).fingerprint
    rewrite(folder)
    assert load_site(config).fingerprint == before
    rewrite(folder, reach=1.0)
    assert load_site(config).fingerprint != before


def test_a_kind_can_have_a_network(folder):
    config = '[kinds.pump]\nmodel = "model.toml"\n' + re.sub(r"(?m)^\[", "[kinds.pump.", CONFIG)
    assert Scenario(folder, config).send("air", 0).send("x", {"t": 75, "speed": 50}).finding("A") == "true"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": "other 2"}, 'its format is "other 2"'),
        ({"landmarks": [[1]]}, "landmarks should have 1 rows of 2"),
        ({"hidden": {"means": [], "deviations": []}}, "hidden.means should have 3 rows"),
        ({"reading": {"name": "bearing", "centre": 0, "scale": 0}}, "reading.scale"),
        ({"reading": {"name": "speed", "centre": 0, "scale": 1}}, "names a column twice"),
        ({"reach": float("nan")}, "malformed"),
    ],
)
def test_a_faulty_file_of_weights_is_named_with_its_fault(folder, changes, cause):
    rewrite(folder, **changes)
    with pytest.raises(ConfigError, match=f"sensors.odd.surprise: .*bearing.json: .*{cause}"):
        load_site(write_site(folder, CONFIG))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"bearing.json"', '"none.json"', "none.json: cannot be read"),
        ('"bearing.json"', "3", "expected text"),
        (', columns = { air = "outside" }', "", 'add columns = { air = "NAME" }'),
        ("{ air =", "{ ari =", 'unknown key "ari"'),
        ('air = "outside"', 'air = "speed"', "a sensor of its own"),
    ],
)
def test_a_faulty_sensor_is_named_with_its_fault(folder, old, new, cause):
    with pytest.raises(ConfigError, match=cause):
        load_site(write_site(folder, CONFIG.replace(old, new)))


def test_the_pump_example_draws_no_warning():
    status, out, err = bayesd("check", PUMP / "bayesd.toml")
    assert (status, "warning:" in out + err) == (0, False), out + err
