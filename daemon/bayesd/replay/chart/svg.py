"""Drawing panels, one under another: a lane per alarm, a lane per sensor, and the time."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from xml.etree.ElementTree import Element, SubElement, tostring

from bayesd.config.specs import SILENT, AlarmSpec
from bayesd.drawing.elements import add, clipped
from bayesd.replay.chart.axes import Period, time_ticks, value_ticks
from bayesd.replay.chart.strips import ACTIVE, COLUMNS, DEGRADED, Panel, Readings, Strip

LEFT, RIGHT = 90, 110  # margins; x is 0 where the lanes begin
INSET = 7  # between a lane's edge and its outermost values
STYLE = """
text { font: 11px Helvetica, Arial, sans-serif; fill: #59636e }
.title { font-size: 18px; font-weight: bold; fill: #1f2328 }
.asset { font-size: 15px; font-weight: bold; fill: #1f2328 }
.name { font-size: 12px; font-weight: bold; fill: #1f2328 }
.end { text-anchor: end }
.middle { text-anchor: middle }
.paper { fill: #fff }
.lane { fill: #f6f8fa }
path { fill: none; stroke-linejoin: round; stroke-linecap: round }
.grid { stroke: #dde2e7 }
.reading { stroke: #0b62c4; stroke-width: 1.4 }
.probability { stroke: #1f2328; stroke-width: 1.6 }
.threshold { stroke: #c62828; stroke-dasharray: 4 4 }
.active { fill: #e5484d; fill-opacity: 0.25 }
.degraded { fill: #f0a500; fill-opacity: 0.3 }
.silent { fill: #59636e; fill-opacity: 0.3 }
.faint { opacity: 0.4 }
"""
LEGEND = {"active": "alarm active", "degraded": "active, on lost findings", "silent": "asset silent"}


def draw(title: str, period: Period, panels: Sequence[Panel]) -> bytes:
    page = _Page(time_ticks(period))
    first, last = (datetime.fromtimestamp(period.start + at, period.zone) for at in (0, period.length))
    page.heading(title, f"{first:%Y-%m-%d %H:%M:%S} to {last:%Y-%m-%d %H:%M:%S}, {period.zone}")
    for panel in panels:
        page.panel(panel)
    return page.finish()


class _Page:
    """Each method draws below what is there."""

    def __init__(self, times: list[tuple[float, datetime]]) -> None:
        self._root = Element("svg", xmlns="http://www.w3.org/2000/svg")
        SubElement(self._root, "style").text = STYLE
        self._add("rect", "paper", x=-LEFT, width="100%", height="100%")
        self._times = times
        self._y = 0.0

    def finish(self) -> bytes:
        width, height = LEFT + COLUMNS + RIGHT, round(self._y + 10)
        self._root.attrib |= {
            "width": f"{width}",
            "height": f"{height}",
            "viewBox": f"{-LEFT} 0 {width} {height}",
        }
        page: bytes = tostring(self._root, encoding="utf-8")
        return page

    def heading(self, title: str, subtitle: str) -> None:
        self._text(title, "title", 0, 32)
        self._text(subtitle, "", 0, 52)
        x = 0
        for style, meaning in LEGEND.items():
            self._add("rect", style, x=x, y=62, width=18, height=11)
            self._text(meaning, "", x + 24, 71)
            x += 50 + 5 * len(meaning)
        self._text("A gap in a line is a time with no value.", "", x, 71)
        self._y = 80

    def panel(self, panel: Panel) -> None:
        self._y += 32
        self._text(panel.asset, "asset", 0, self._y)
        for alarm in panel.alarms:
            self._alarm(alarm, panel.probabilities[alarm.name], panel.spans[alarm.name])
        if SILENT in panel.spans:
            self._lane(SILENT, 14, {0: ""})
            self._shade(panel.spans[SILENT], 14, {ACTIVE: "silent"})
        alarming = [panel.spans[alarm.name] for alarm in panel.alarms]
        for sensor, readings in panel.readings.items():
            self._sensor(sensor, readings, alarming)
        self._time_axis()

    def _alarm(self, alarm: AlarmSpec, probability: Strip, spans: Strip) -> None:
        height, name = 110, alarm.name if alarm.summary == alarm.name else f"{alarm.name}: {alarm.summary}"
        y_of = self._lane(name, height, {0: "0%", 0.5: "50%", 1: "100%"})
        self._shade(spans, height, {ACTIVE: "active", DEGRADED: "degraded"})
        raising, clearing = y_of(alarm.raise_at), y_of(alarm.clear_at)
        self._add("path", "threshold", d=f"M0 {raising}H{COLUMNS}M0 {clearing}H{COLUMNS}")
        self._text(f"raise at {alarm.raise_at * 100:.4g}%", "", COLUMNS + 8, raising + 4)
        self._text(
            f"clear below {alarm.clear_at * 100:.4g}%", "", COLUMNS + 8, max(clearing, raising + 12) + 4
        )
        self._line(probability, "probability", y_of)

    def _sensor(self, name: str, readings: Readings, alarming: list[Strip]) -> None:
        lanes = []
        if extent := readings.numbers.extent():
            lanes.append((readings.numbers, 76, value_ticks(*extent)))
        if readings.words:
            levels = {float(level): clipped(word, 13) for word, level in readings.words.items()}
            lanes.append((readings.levels, 16 * len(levels) + 4, levels))
        for strip, height, ticks in lanes:
            y_of = self._lane(name, height, ticks)
            for spans in alarming:
                self._shade(spans, height, {ACTIVE: "active faint", DEGRADED: "degraded faint"})
            self._line(strip, "reading", y_of)
        if not lanes:
            self._y += 22
            self._text(f"{name}: no reading", "", 0, self._y - 5)

    def _lane(self, name: str, height: int, ticks: Mapping[float, str]) -> Callable[[float], float]:
        """Returns the function from a value to its y."""
        self._text(clipped(name, 130), "name", 0, self._y + 19)
        top = self._y + 24
        self._y = bottom = top + height
        low, high = min(ticks), max(ticks)

        def y_of(value: float) -> float:
            share = (value - low) / (high - low) if high > low else 0.5
            return round(bottom - INSET - share * (height - 2 * INSET), 1)

        self._add("rect", "lane", y=top, width=COLUMNS, height=height)
        grid = [f"M{x:.1f} {top}V{bottom}" for x, _ in self._times]
        for value, label in ticks.items():
            if label:
                grid.append(f"M0 {y_of(value)}H{COLUMNS}")
                self._text(label, "end", -8, y_of(value) + 4)
        self._add("path", "grid", d="".join(grid))
        return y_of

    def _shade(self, spans: Strip, height: int, styles: Mapping[float, str]) -> None:
        """Over the last lane. A span within one column is still drawn."""
        for x, end, column in spans.steps():
            if style := styles.get(column.last or column.high):
                width = max(2, end - x) if column.last else 2
                self._add("rect", style, x=x, y=self._y - height, width=width, height=height)

    def _line(self, strip: Strip, style: str, y_of: Callable[[float], float]) -> None:
        moves, joined = [], False
        for x, end, column in strip.steps():
            if column.low <= column.high:
                moves.append(f"{'V' if joined else f'M{x} '}{y_of(column.low)}V{y_of(column.high)}")
            if column.last is not None:
                moves.append(f"V{y_of(column.last)}H{end}")
            joined = column.last is not None
        self._add("path", style, d="".join(moves))

    def _time_axis(self) -> None:
        pattern = "%H:%M:%S" if any(time.second for _, time in self._times) else "%H:%M"
        day = None
        for x, time in self._times:
            self._text(f"{time:{pattern}}", "middle", x, self._y + 16)
            if time.date() != day:
                self._text(str(day := time.date()), "middle", x, self._y + 30)
        self._y += 36

    def _text(self, text: str, style: str, x: float, y: float) -> None:
        add(self._root, "text", text, style, x=round(x, 1), y=round(y, 1))

    def _add(self, tag: str, style: str, **attributes: object) -> Element:
        return add(self._root, tag, None, style, **attributes)
