"""How well `bayesd learn --predict` knows its own uncertainty, and how fast its network is.

python bench/normal.py [--seeds 10]
python bench/normal.py --history > config/pump/healthy.csv
"""

import argparse
import time
import timeit
from collections.abc import Callable

import one_thread  # noqa: F401  # isort: skip
import numpy as np

from bayesd.learning.normal.calibration import share_within
from bayesd.learning.normal.training import train
from bayesd.normal.predictor import Predictor, Surprise
from bayesd_engine import Floats

Source = Callable[[np.random.Generator, int], Floats]  # rows of a reading, then its conditions


def wave(random: np.random.Generator, rows: int) -> Floats:
    """The noise grows eightfold across the range."""
    x = random.uniform(-2, 2, rows)
    return np.column_stack([np.sin(2 * x) + x / 2 + random.normal(0, 0.225 + 0.0875 * x), x])


def bearing(random: np.random.Generator, rows: int) -> Floats:
    """A pump's bearing in °C, from its speed in per cent and the air's temperature."""
    speed, air = random.uniform(40, 100, rows), random.uniform(-5, 35, rows)
    return np.column_stack([air + 8 + 40 * (speed / 100) ** 2 + random.normal(0, speed / 60), speed, air])


def six_inputs(random: np.random.Generator, rows: int) -> Floats:
    """Two of them have no bearing on the reading."""
    x = random.normal(size=(6, rows))
    mean = x[0] * x[1] + np.tanh(2 * x[2])
    return np.column_stack([mean + random.normal(0, 0.3 * np.exp(x[3] / 2)), *x])


def measure(source: Source, rows: int, seeds: int) -> str:
    shares, widenings, started = [], [], time.process_time()
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        table, held_out = source(random, rows), source(random, 5000)
        names = [f"c{column}" for column in range(table.shape[1])]
        predictor = Predictor(train(names, table, seed))
        shares.append(share_within(predictor, held_out))
        middle, top = table[:, 1:].mean(0), table[:, 1].max()
        edge, beyond = (predictor.predict([x, *middle[1:]]) for x in (top, top + np.ptp(table[:, 1]) / 2))
        widenings.append((beyond.deviation / edge.deviation, beyond.of_weights / edge.of_weights))
    fitting = (time.process_time() - started) / seeds
    surprise, row = Surprise(predictor, names), held_out[0].tolist()
    micros = min(timeit.repeat(lambda: surprise.evaluate(row), number=10_000, repeat=5)) * 100
    whole, of_weights = np.median(widenings, axis=0)
    return (
        f"{source.__name__:<11}{rows:>6} rows  90% intervals hold {min(shares):.1%} to {max(shares):.1%}"
        f"  half a range outside, {whole:.1f} times as wide (the weights' part {of_weights:.1f})"
        f"  fit {fitting:.1f} s  evaluation {micros:.1f} µs"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--history", action="store_true", help="print the pump example's simulated history")
    options = parser.parse_args()
    if options.history:
        rows = (",".join(f"{value:.1f}" for value in row) for row in bearing(np.random.default_rng(0), 1000))
        print("bearing,speed,air", *rows, sep="\n")
        return
    for source, rows in ((wave, 300), (wave, 2000), (bearing, 2000), (six_inputs, 5000)):
        print(measure(source, rows, options.seeds), flush=True)


if __name__ == "__main__":
    main()
