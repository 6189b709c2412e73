"""The calibration chart: how often what was said came true, for the likeliest state and then for each."""

import math
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from bayesd.drawing.elements import add
from bayesd.learning.report import Report
from bayesd.learning.scores import Band, Score

SIDE, GAP, TOP, ACROSS = 200, 64, 104, 4
LONGEST_TITLE = 28
STYLE = """
text { font: 11px Helvetica, Arial, sans-serif; fill: #59636e }
.title { font-size: 18px; font-weight: bold; fill: #1f2328 }
.name { font-size: 12px; font-weight: bold; fill: #1f2328 }
.ideal { stroke: #8c959f; stroke-dasharray: 4 4 }
"""
COLOUR, UNCORRECTED = "#0b62c4", "#d9730d"


def calibration_chart(report: Report) -> str:
    titles = ["The likeliest state", *report.score.states]
    width = GAP + min(max(len(titles), 3), ACROSS) * (SIDE + GAP)
    height = TOP + math.ceil(len(titles) / ACROSS) * (SIDE + GAP)
    page = Element(
        "svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}", width=f"{width}"
    )
    SubElement(page, "style").text = STYLE
    add(page, "rect", width=width, height=height, fill="#fff")
    add(page, "text", report.title, x=GAP, y=30, class_="title")
    note = "Below the diagonal, the model is too sure. A dot's area shows its share of the cases."
    add(page, "text", note, x=GAP, y=50)
    curves = [(report.score, COLOUR, "corrected, " if report.uncorrected else "")]
    curves += [(report.uncorrected, UNCORRECTED, "uncorrected, ")] if report.uncorrected else []
    for number, (score, colour, name) in enumerate(curves):
        x, legend = GAP + number * (SIDE + GAP), f"{name}calibration error {score.calibration_error:.3f}"
        add(page, "circle", cx=x + 5, cy=66, r=5, fill=colour)
        add(page, "text", legend, x=x + 15, y=70)
    for number, title in enumerate(titles):
        row, column = divmod(number, ACROSS)
        panel = add(
            page, "g", transform=f"translate({GAP + column * (SIDE + GAP)} {TOP + row * (SIDE + GAP)})"
        )
        _frame(panel, title)
        for score, colour, _ in reversed(curves):
            _curve(panel, _all_bands(score)[number], colour)
    return tostring(page, encoding="unicode")


def _all_bands(score: Score) -> list[list[Band]]:
    return [score.calibration, *(state.calibration for state in score.states.values())]


def _frame(panel: Element, title: str) -> None:
    add(panel, "rect", width=SIDE, height=SIDE, fill="#f6f8fa")
    add(panel, "path", d=f"M0 {SIDE}L{SIDE} 0", class_="ideal")
    add(panel, "text", title[:LONGEST_TITLE], y=-10, class_="name")
    for share in (0, 0.5, 1):
        add(panel, "text", f"{share:.0%}", x=share * SIDE, y=SIDE + 16, text_anchor="middle")
        add(panel, "text", f"{share:.0%}", x=-8, y=(1 - share) * SIDE + 4, text_anchor="end")
    add(panel, "text", "said", x=SIDE / 2, y=SIDE + 30, text_anchor="middle")
    add(panel, "text", "came true", transform=f"translate(-40 {SIDE / 2}) rotate(-90)", text_anchor="middle")


def _curve(panel: Element, bands: Sequence[Band], colour: str) -> None:
    points = [(round(band.predicted * SIDE, 1), round((1 - band.observed) * SIDE, 1)) for band in bands]
    path = " ".join(f"{x},{y}" for x, y in points)
    add(panel, "polyline", points=path, fill="none", stroke=colour, stroke_opacity=0.5)
    cases = sum(band.cases for band in bands)
    for (x, y), band in zip(points, bands, strict=True):
        radius = round(max(9 * math.sqrt(band.cases / cases), 1.5), 1)
        dot = add(panel, "circle", cx=x, cy=y, r=radius, fill=colour, fill_opacity=0.8)
        add(dot, "title", f"said {band.predicted:.0%}, came true {band.observed:.0%} of {band.cases:,.0f}")
