"""What a replay says on standard error."""

import io
import json
import sys

from bayesd import progress
from commands import bayesd
from sheets import CONFIG, replay
from sites import WALL, write_site


def rows(err):
    return {line.split()[0]: line.split()[1:] for line in err.splitlines()}


def test_the_summary_counts_spans_that_ended_and_those_that_have_not(tmp_path):
    table = "time,asset,tripped\n0,p1,TRIP\n60,p1,RUN\n100,p2,TRIP\n120,p1,TRIP\n150,p1,RUN\n400,p3,RUN\n"
    summary = rows(replay(tmp_path, table).err)
    assert summary["fault"] == ["2", "3", "6m30s", "5m", "1"]
    assert summary["silent"] == ["0", "0", "-", "-", "0"]


def test_a_step_of_the_clock_adds_nothing_to_the_time_active(tmp_path):
    messages = [(100, "TRIP"), (160, "TRIP"), (WALL, "TRIP"), (WALL + 60, "RUN")]
    lines = [json.dumps({"tst": at, "topic": "plant/n/p1", "payload": {"status": s}}) for at, s in messages]
    (tmp_path / "recording").write_text("\n".join(lines))
    err = bayesd("replay", write_site(tmp_path, CONFIG), tmp_path / "recording").err
    assert rows(err)["fault"] == ["1", "1", "2m", "2m", "0"]


def test_progress_shows_on_a_terminal_only_and_is_erased(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "FIRST_AFTER", 0)
    assert "\r" not in replay(tmp_path, "time,asset,volts\n0,p1,230\n").err

    monkeypatch.setattr(sys, "stderr", terminal := io.StringIO())
    terminal.isatty = lambda: True
    line = progress.Progress()
    assert list(line.track("a", "reading", lambda: 0.25)) == ["a"]
    line.clear()
    assert terminal.getvalue() == "reading: 25%\x1b[K\r\x1b[K\r"
