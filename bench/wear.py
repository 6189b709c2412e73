"""How many bytes a day `bayesd run` writes for one site that sends two messages a second.

For the figure at the device, put the folder on a file system that nothing else writes to:

    truncate -s 256M flash.img
    mkfs.ext4 -b 4096 -E lazy_itable_init=0,lazy_journal_init=0 flash.img
    mount -o loop flash.img /mnt
    python bench/wear.py /mnt --device-stat /sys/block/loop0/stat

The figure depends on how soon the kernel writes dirty pages back unasked, and on `lazytime`.
A run of under four hours misses the zeros that fill each new megabyte of the journal.
"""

import argparse
import itertools
import json
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import rig

STORM = Path(__file__).parent.parent / "config/storm"
PERIOD_S = 0.5
WARM_UP_S = 40  # past the start and the first sync
SECTOR_BYTES, SECTORS_WRITTEN = 512, 6  # the unit and the column in a block device's stat file


def write_config(folder: Path) -> Path:
    """The storm example, with an outage that is long after a second."""
    shutil.copy(STORM / "storm.toml", folder)
    text = re.sub(r"\[mqtt]\nurl.*", "", (STORM / "bayesd.toml").read_text())
    (path := folder / "bayesd.toml").write_text(text.replace("[900]", "[1]"))
    return path


def bytes_written(pid: int, device_stat: Path | None) -> dict[str, int]:
    io = dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
    written = {"by the process": int(io["write_bytes"])}
    if device_stat:
        written["at the device"] = int(device_stat.read_text().split()[SECTORS_WRITTEN]) * SECTOR_BYTES
    return written


def reports(event_every: float) -> Iterator[tuple[float, bytes]]:
    """Seconds since the warm-up, and a payload to publish then. The power fails and returns in turn."""
    began = time.monotonic() + WARM_UP_S
    for count in itertools.count():
        elapsed = count * PERIOD_S - WARM_UP_S
        time.sleep(max(began + elapsed - time.monotonic(), 0))
        status = "OB DISCHRG" if (elapsed / event_every + 0.5) % 2 >= 1 and elapsed > 0 else "OL"
        report = {"status": status, "battery_charge": 100 - count % 7, "input_voltage": 228 + count % 5}
        yield elapsed, json.dumps(report).encode()


def measure(options: argparse.Namespace, scratch: Path, stack: ExitStack) -> None:
    port = stack.enter_context(rig.mosquitto(scratch, options.mosquitto))
    config = write_config(Path(stack.enter_context(tempfile.TemporaryDirectory(dir=options.folder))))
    daemon = stack.enter_context(rig.Daemon(config, port, log := scratch / "bayesd.log"))
    site = stack.enter_context(closing(rig.Wire(port, "nothing")))
    before: dict[str, int] = {}
    for elapsed, payload in reports(options.event_every):
        site.send(rig.publish_packet(b"sites/north/s1/ups", payload, qos=1))
        if elapsed == 0:
            before = bytes_written(daemon.popen.pid, options.device_stat)
        elif elapsed > 0 and elapsed % 60 == 0:
            rates = (
                f"{(total - before[where]) / elapsed * 86400 / 1e6:.1f} MB a day {where}"
                for where, total in bytes_written(daemon.popen.pid, options.device_stat).items()
            )
            events = log.read_text().count('"event": "alarm ')
            print(f"{elapsed / 60:3.0f} min, {events} events: {', '.join(rates)}", flush=True)
            if elapsed >= 60 * options.minutes:
                return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to keep the state")
    parser.add_argument("--device-stat", type=Path, help="the stat file of the folder's block device")
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--event-every", type=float, default=600, metavar="SECONDS")
    parser.add_argument("--mosquitto", default=rig.MOSQUITTO)
    options = parser.parse_args()
    print("vm.dirty_expire_centisecs is", Path("/proc/sys/vm/dirty_expire_centisecs").read_text().strip())
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        measure(options, Path(scratch), stack)


if __name__ == "__main__":
    main()
