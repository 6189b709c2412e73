"""bayesd replay"""

import math
import sys
from argparse import Namespace
from contextlib import closing, nullcontext
from datetime import UTC
from pathlib import Path

import msgspec

from bayesd.cli.files import write_file
from bayesd.config import load_site
from bayesd.config.specs import SILENT, Site
from bayesd.core import Core, Event, Trace
from bayesd.errors import InputError
from bayesd.logs import configure_logging, log_notices
from bayesd.narration import describe
from bayesd.notation.text import counted, spell_duration
from bayesd.notation.times import format_instant, parse_instant
from bayesd.progress import Progress
from bayesd.replay.chart import svg
from bayesd.replay.chart.axes import Period
from bayesd.replay.chart.history import History
from bayesd.replay.chart.strips import Panel
from bayesd.replay.player import VirtualClock, play
from bayesd.replay.sheets.sheet import Sheet
from bayesd.replay.source import open_source
from bayesd.replay.summary import Summary
from bayesd_engine import unknown

MOST_PANELS = 4


def run(options: Namespace) -> int:
    configure_logging()
    if (chart := options.chart) and (chart.suffix.lower() != ".svg" or not chart.parent.is_dir()):
        raise InputError(f"--chart: {chart} must end in .svg, and be in a folder that exists")
    site = load_site(options.config, options.model)
    try:
        until = math.inf if options.until is None else parse_instant(options.until, site.timezone or UTC)
    except ValueError as error:
        raise InputError(f"--until: {error}") from None
    with closing(History(options.asset)) if chart else nullcontext() as history:
        replay = _Replay(site, options, history)
        replay.play(until)
        replay.sum_up()
        if history:
            replay.draw(history)
    return 0


class _Replay:
    def __init__(self, site: Site, options: Namespace, history: History | None) -> None:
        self._site, self._options, self._history = site, options, history
        self._core = Core(site, epoch="replay", tracer=self._take_trace if options.trace or history else None)
        self._clock, self._progress = VirtualClock(), Progress()
        self._summary = Summary([*(alarm.name for kind in site.kinds for alarm in kind.alarms), SILENT])
        self._readable = sys.stdout.isatty()

    def play(self, until: float) -> None:
        sheet = Sheet(self._site, self._options.asset, self._options.dates)
        with open_source(self._options.recording, sheet, self._progress) as recording:
            for _ in play(self._core, self._clock, recording, until):
                self._take_events()
                if notices := self._core.take_notices():
                    self._progress.clear()
                    log_notices(notices)

    def sum_up(self) -> None:
        counts, (length, end) = self._core.counts, self._clock.now
        replayed = f"{counted(counts.messages, 'message')} for {counted(self._core.asset_count, 'asset')}"
        rejected = "".join(f", {count} {reason}" for reason, count in counts.rejected.items() if count)
        span = f", over {spell_duration(round(length))} to {format_instant(end)}" if counts.messages else ""
        sys.stdout.flush()  # so that the summary comes last where both streams go to one file
        print(f"replayed {replayed}{rejected}{span}", *self._summary.lines(length), sep="\n", file=sys.stderr)

    def draw(self, history: History) -> None:
        path, chosen, known = self._options.chart, self._options.asset, history.assets
        if not known:
            raise InputError("--chart: there is nothing to draw, as no asset had a reading")
        if chosen and chosen not in known:
            raise InputError(f"--asset: {unknown('asset', chosen, known)}")
        assets = [chosen] if chosen else history.most_alarming(MOST_PANELS)
        panels = [Panel(asset, self._core.alarms_of(asset)) for asset in assets]
        elapsed, end = self._clock.now
        period = Period(end - elapsed, max(elapsed, 1.0), self._site.timezone or UTC)
        history.fill(panels, period.length)
        title = "Standard input" if self._options.recording == "-" else Path(self._options.recording).name
        if not chosen and len(assets) < len(known):
            title += f": the {len(assets)} most alarming of {len(known)} assets"
        write_file(path, svg.draw(title, period, panels))
        print(f"drew {', '.join(assets)} in {path}", file=sys.stderr)

    def _take_trace(self, trace: Trace) -> None:
        if self._history:
            self._history.note_trace(trace, self._clock.elapsed(trace.time))
        if self._options.trace:
            self._show(trace)
            self._take_events()

    def _take_events(self) -> None:
        for event in self._core.take_events():
            self._show(event)
            self._summary.note(event, at := self._clock.elapsed(event.time))
            if self._history:
                self._history.note_event(event, at)

    def _show(self, record: Event | Trace) -> None:
        if self._readable:
            self._progress.clear()
        print(describe(record) if self._readable else msgspec.json.encode(record).decode())
