"""From starting `bayesd run` until it is connected and subscribed, beside `python -c "import numba"`.

Install bayesd with pip first, or compile its sources, as otherwise Python does that on every start.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import plant
import rig

EXAMPLES = Path(__file__).parent.parent / "config"


def seconds_for(*command: str | Path) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def seconds_to_ready(site: str) -> float:
    with tempfile.TemporaryDirectory() as name, rig.mosquitto(folder := Path(name)) as port:
        config = plant.write_site(folder, seed=1)
        if site != "plant":
            shutil.copytree(EXAMPLES / site, folder, dirs_exist_ok=True)
            config.write_text(re.sub(r"\[mqtt]\nurl.*", "", config.read_text()))
        with rig.Daemon(config, port) as daemon:
            return daemon.ready_after


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--cold", action="store_true", help="also start once with an empty cache")
    options, sites = parser.parse_args(), ("storm", "backup-power", "pump", "plant")
    rounds = [
        {
            "import numba": seconds_for(sys.executable, "-c", "import numba"),
            "--help": seconds_for(rig.BAYESD, "--help"),
            **{f"ready: {site}": seconds_to_ready(site) for site in sites},
        }
        for _ in range(options.rounds)
    ]
    seconds = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        seconds |= {"ready: storm, with an empty cache": seconds_to_ready("storm")} if options.cold else {}
    rig.print_table(
        ["seconds", "ratio"], [seconds, {n: s / seconds["import numba"] for n, s in seconds.items()}]
    )


if __name__ == "__main__":
    main()
