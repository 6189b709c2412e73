"""A state folder of each format still opens whole.

`formats/N/minimal` was left by a clean stop of the version that introduced format N, and is never made again.
Its `held.json` is what that daemon held just before it stopped.
`test_release_fixtures.py` covers the other files in `formats/1`.
"""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from bayesd.core import Moment
from brokerless import Gateway

RELEASED_FORMATS = [1]
FORMATS = Path(__file__).parent / "formats"


def held_by(gateway):
    traces = [gateway.service.core.inspect(str(asset), gateway.now) for asset in range(4)]
    return {
        "readings": [trace.readings for trace in traces],
        "findings": [trace.findings for trace in traces],
        "undelivered": json.loads(msgspec.json.encode(gateway.events)),
    }


@pytest.mark.parametrize("number", RELEASED_FORMATS)
async def test_a_stored_format_opens_whole(tmp_path, monkeypatch, number):
    stored = FORMATS / str(number) / "minimal"
    held = json.loads((stored / "held.json").read_text())
    shutil.copytree(stored / "state", tmp_path / "state0")
    config, model = ((stored / name).read_text() for name in ("site.toml", "model.toml"))
    gateway = Gateway(tmp_path, monkeypatch, config, model, now=Moment(*held.pop("now")))
    actual = held_by(gateway)
    # Later versions add fields to an event, and new events after the stored ones.
    pairs = zip(actual["undelivered"], held["undelivered"], strict=False)
    actual["undelivered"] = [{key: event[key] for key in stored} for event, stored in pairs]
    assert (actual, gateway.errors()) == (held, [])
    gateway.stop()
