"""A network with its beliefs, as an SVG file."""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations, pairwise
from xml.etree.ElementTree import Element, tostring

from bayesd.drawing.elements import add, clipped
from bayesd.drawing.layout import MARGIN, Box, lay_out
from bayesd.notation.text import percent, printable
from bayesd_engine import Network, Node

WIDTH, TITLE_HEIGHT, ROW_HEIGHT, MOST_ROWS = 190, 24, 16, 8
TITLE_LETTERS, STATE_LETTERS = 25, 16
GAP = 24
# A file's positions serve if they need be spread no further than this, and are few enough to compare.
MOST_SPREAD, MOST_PLACED = 6.0, 300

STYLE = """
svg { font: 12px sans-serif; background: white }
.node { fill: white; stroke: #8a94a0 } .found .node { fill: #fff6dd; stroke: #a87400; stroke-width: 2 }
.bar { fill: #b5d1ee } .found .bar { fill: #f0cf7a } .name { font-weight: bold }
.link { fill: none; stroke: #8a94a0; marker-end: url(#arrow) } marker path { fill: #8a94a0 }
"""


def draw_beliefs(network: Network, marginals: Mapping[str, Sequence[float]], found: Collection[str]) -> bytes:
    nodes = network.nodes
    sizes = {
        n: (WIDTH, TITLE_HEIGHT + ROW_HEIGHT * min(len(node.states), MOST_ROWS) + 4)
        for n, node in nodes.items()
    }
    if boxes := _as_placed(network, sizes):
        paths = [
            _straight(boxes[parent], boxes[name]) for name, node in nodes.items() for parent in node.parents
        ]
        width, height = (
            max(map(far, boxes.values())) + MARGIN
            for far in (lambda b: b.x + b.width, lambda b: b.y + b.height)
        )
    else:
        layout = lay_out({name: node.parents for name, node in nodes.items()}, sizes)
        boxes, paths = layout.boxes, [_curved(edge.points) for edge in layout.edges]
        width, height = layout.width, layout.height
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", width=str(width), height=str(height))
    svg.set("viewBox", f"0 0 {width} {height}")
    add(svg, "style", STYLE)
    arrow = add(svg, "marker", id="arrow", refX=8, refY=4, markerWidth=8, markerHeight=8, orient="auto")
    add(arrow, "path", d="M0 0L8 4L0 8z")
    for path in paths:
        add(svg, "path", style_class="link", d=path)
    for name, node in nodes.items():
        _draw_node(svg, node, boxes[name], marginals[name], name in found)
    return bytes(tostring(svg, "utf-8"))


def _as_placed(network: Network, sizes: Mapping[str, tuple[int, int]]) -> dict[str, Box]:
    """Where the file has them, spread until no two touch. Empty if that will not do."""
    places = {name: node.position for name, node in network.nodes.items() if node.position}
    if not len(network.nodes) == len(places) <= MOST_PLACED:
        return {}
    spread = 1.0
    for (one, (x, y)), (other, (u, v)) in combinations(places.items(), 2):
        across, down = WIDTH + GAP, (sizes[one][1] + sizes[other][1]) / 2 + GAP
        spread = max(spread, min(across / (abs(x - u) or 1e-9), down / (abs(y - v) or 1e-9)))
    if spread > MOST_SPREAD:
        return {}
    # Hugin's y runs up, and causes read best at the top.
    falls = sum(places[name][1] - places[p][1] for name, node in network.nodes.items() for p in node.parents)
    corners = {
        n: (x * spread, (y if falls >= 0 else -y) * spread - sizes[n][1] / 2) for n, (x, y) in places.items()
    }
    left, top = (min(axis) - MARGIN for axis in zip(*corners.values(), strict=True))
    return {name: Box(round(x - left), round(y - top), *sizes[name]) for name, (x, y) in corners.items()}


def _straight(start: Box, end: Box) -> str:
    """From centre to centre, stopping at the rim of the end."""
    (x, y), (u, v) = ((box.x + box.width / 2, box.y + box.height / 2) for box in (start, end))
    inside = 1 / max(abs(x - u) / (end.width / 2), abs(y - v) / (end.height / 2))
    return f"M{x:.0f} {y:.0f}L{u + (x - u) * inside:.0f} {v + (y - v) * inside:.0f}"


def _curved(points: Sequence[tuple[int, int]]) -> str:
    curves = (f"C{(x + u) // 2} {y} {(x + u) // 2} {v} {u} {v}" for (x, y), (u, v) in pairwise(points))
    return f"M{points[0][0]} {points[0][1]}{''.join(curves)}"


def _draw_node(svg: Element, node: Node, box: Box, marginal: Sequence[float], found: bool) -> None:
    group = add(svg, "g", style_class="found" * found, transform=f"translate({box.x} {box.y})")
    add(group, "title", printable(" — ".join(filter(None, (node.name, node.label, node.description)))))
    add(group, "rect", style_class="node", width=box.width, height=box.height, rx=5)
    add(group, "text", clipped(node.label or node.name, TITLE_LETTERS), style_class="name", x=8, y=16)
    likeliest = sorted(sorted(range(len(marginal)), key=lambda state: -marginal[state])[:MOST_ROWS])
    for row, state in enumerate(likeliest):
        y, length = TITLE_HEIGHT + ROW_HEIGHT * row, round(marginal[state] * (box.width - 10), 1)
        add(group, "rect", style_class="bar", x=5, y=y, width=length, height=ROW_HEIGHT - 2)
        add(group, "text", clipped(node.states[state], STATE_LETTERS), x=8, y=y + 11)
        add(group, "text", percent(marginal[state]), x=box.width - 8, y=y + 11).set("text-anchor", "end")
