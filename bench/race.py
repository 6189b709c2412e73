"""Race bayesd_engine against the fastest installable exact-inference engines.

One update is: one sensor's evidence changes, then every target's posterior is read.
Each engine runs in its own process, on one thread, on the same seeded stream, and its
answers must match pyAgrum's. A peer counts with the best of its configurations.
Files are BIF in bnlearn's row form, plain or gzipped.
compiled-knowledge has no wheel for Python 3.15, so it runs in the interpreter given by --ck-python.
"""

import one_thread  # noqa: F401  # isort: skip

import argparse
import math
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

from contestants import CK, PYAGRUM, Contestant, bayesd
from workload import Job, make_job

CHECKED, TIMED_S = 6, 0.5
RATIO_CAP = 100  # in the mean, so that one network where a peer collapses cannot carry it
TOLERANCE = 1e-6  # the files' rows are rounded, and engines renormalise them differently

Build = Callable[[Job], Contestant]
Result = tuple[np.ndarray, float] | None


def flatten(answer: Any) -> np.ndarray:
    return np.hstack([part.toarray() if hasattr(part, "toarray") else part for part in answer])


def contest(build: Build, job: Job, pipe: Connection) -> None:
    """Send that the build is done, then the first answers and the CPU seconds per update."""
    update, translate = build(job)
    pipe.send("built")
    for event in job.start:
        update(*translate(*event))
    stream = [translate(*event) for event in job.stream]
    answers = [flatten(update(*event)) for event in stream[:CHECKED]]
    done, batch, began = CHECKED, 4, time.process_time()
    while done < len(stream) and time.process_time() - began < TIMED_S:
        for sensor, evidence in stream[done : done + batch]:
            update(sensor, evidence)
        done, batch = min(done + batch, len(stream)), 2 * batch
    pipe.send((np.array(answers), (time.process_time() - began) / (done - CHECKED)))


def serve_contest(descriptor: int) -> None:
    """The child process: receive an engine's builder and a job on `descriptor`, and run the contest."""
    pipe = Connection(descriptor)
    contest(*pipe.recv(), pipe)


def run(build: Build, job: Job, build_s: float, python: str = sys.executable) -> Result:
    """Return (answers, seconds per update), or None if the engine failed or ran out of time.

    The engine runs in a child process of the interpreter `python`.
    """
    ours, theirs = multiprocessing.Pipe()
    child = subprocess.Popen(
        [python, "-c", f"import race; race.serve_contest({theirs.fileno()})"],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)},
        pass_fds=[theirs.fileno()],
        stderr=None if build is bayesd else subprocess.DEVNULL,
    )
    theirs.close()
    try:
        ours.send((build, job))
        return ours.recv() if ours.poll(build_s) and ours.recv() and ours.poll(90) else None
    except (EOFError, ConnectionError):
        return None
    finally:
        child.kill()
        child.wait()


def best(results: list[Result], reference: np.ndarray) -> float:
    right = [r for r in results if r and np.abs(r[0] - reference).max() < TOLERANCE]
    return min((seconds for _, seconds in right), default=math.inf)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("networks", nargs="+", type=Path)
    parser.add_argument("--ck-python", required=True, help="an interpreter that has compiled-knowledge")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kinds", nargs="+", choices=["hard", "soft"], default=["hard", "soft"])
    parser.add_argument("--peer-build-s", type=float, default=20, help="a peer's time to compile")
    parser.add_argument("--mean", type=float, default=0, help="fail below this geometric-mean ratio")
    parser.add_argument("--worst", type=float, default=0, help="fail below this ratio on any row")
    options = parser.parse_args()
    # A peer that fails counts as infinitely slow, so one that cannot start would inflate the ratio.
    for python, module in [(options.ck_python, "ck"), (sys.executable, "pyagrum")]:
        if not shutil.which(python) or subprocess.call([python, "-c", f"import {module}"]):
            parser.error(f"{python} cannot import {module}")

    print(f"{'us per update':22}{'bayesd':>12}{'pyAgrum':>12}{'comp.-knowl.':>14}{'best/bayesd':>13}")
    ratios, over_pyagrum = [], []
    for path in options.networks:
        for kind in options.kinds:
            job, label = make_job(path, kind, options.seed), f"{path.name.split('.')[0]} {kind}"
            agrum = [r for build in PYAGRUM if (r := run(build, job, options.peer_build_s))]
            if not agrum:
                print(f"{label:22}  skipped: pyAgrum gave no reference answer")
                continue
            reference = agrum[0][0]
            ck = best([run(build, job, options.peer_build_s, options.ck_python) for build in CK], reference)
            ours, agrum = best([run(bayesd, job, 120)], reference), best(agrum, reference)
            ratios.append(min(agrum, ck) / ours)
            over_pyagrum.append(agrum / ours)
            times = f"{ours * 1e6:12.1f}{agrum * 1e6:12.1f}{ck * 1e6:14.1f}"
            print(f"{label:22}{times}{ratios[-1]:13.1f}", flush=True)
    if not ratios or not all(ratios):
        sys.exit("no ratio: bayesd failed or gave a wrong answer where its column says inf")
    capped = geometric_mean(np.minimum(ratios, RATIO_CAP))
    print(f"best peer: mean {capped:.1f}x, worst {min(ratios):.1f}x")
    print(f"pyAgrum: mean {geometric_mean(over_pyagrum):.0f}x")
    sys.exit(capped < options.mean or min(ratios) < options.worst)


if __name__ == "__main__":
    main()
