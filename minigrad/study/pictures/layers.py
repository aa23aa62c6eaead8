"""The layers view: a row for each stage, with the size of its gradient on a log scale.

Rows stand in one column, so their places are worked out here and Graphviz only draws them.
"""

from __future__ import annotations

import math
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from minigrad.engine.graph import order_of
from minigrad.study.maths.text import number, shape_text
from minigrad.study.pictures import wording
from minigrad.study.pictures.markup import (
    AMBER,
    BLUE,
    DARK_AMBER,
    GREY,
    PALE_AMBER,
    PALE_GREY,
    RED,
    clipped,
    holder,
    table,
    width_of,
)
from minigrad.study.pictures.scene import Box, Link, size, total
from minigrad.study.pictures.sheet import Sheet
from minigrad.study.record.variables import Edge, Variable

if TYPE_CHECKING:
    from graphviz import Digraph

_FONT, _HEIGHT, _PITCH, _BAR = 22, 34, 38, 330  # points


class Row(NamedTuple):
    module: str
    heading: str
    value: str
    gradient: str
    parameters: str


def draw_layers(sheet: Sheet) -> Digraph:
    scene = sheet.scene
    tensors = any(box.face.shape for box in scene.boxes)
    rows = [_row(sheet, box, tensors) for box in scene.boxes]
    listed = "gradient to its inputs" if any(row.parameters for row in rows) else ""
    header = Row(
        "module" * any(row.module for row in rows),
        "forward ↓   backward ↑",
        "value",
        "gradient",
        listed,
    )
    if tensors:
        listed = listed and "norm sent to parameters"
        header = header._replace(value="shape", gradient="gradient norm", parameters=listed)
    widths = [
        max(width_of(t, _FONT) for t in texts) + 20 for texts in zip(header, *rows, strict=True)
    ]
    ticks = _ticks([size(box.face.grad) for box in scene.boxes if box.face.grad is not None])
    legend = sheet.pen.cell(_legend(sheet), size=20, ink=GREY)
    graph = sheet.placed(1.5 * _PITCH, [*sheet.chain_rule(), legend, *sheet.remarks()])
    graph.attr("node", fontsize=str(_FONT))
    graph.node("header", f"<{_header(sheet, header, widths, ticks)}>", pos=f"0,{_PITCH}")
    heights = {box: -i * _PITCH for i, box in enumerate(scene.boxes)}
    for box, row in zip(scene.boxes, rows, strict=True):
        label = f"<{_cells(sheet, box, row, widths, ticks)}>"
        graph.node(box.key, label, pos=f"0,{heights[box]}", id=box.key)
    for link in scene.links:
        # A parameter is listed in each row that uses it, and needs no arrow as well.
        if link.edges and (scene.on_path(link) or not link.source.face.is_leaf):
            _arc(sheet, graph, link, -(sum(widths) + _BAR) / 2, heights)
    return graph


def _legend(sheet: Sheet) -> str:
    root, wrt = clipped(sheet.scene.record.root.name, 24), sheet.scene.wrt
    thick = f" Thick arrows lead to {clipped(wrt.name, 24)}." if wrt else ""
    return f"Bars: the size of the gradient of {root} by each row, on a log scale.{thick}"


def _row(sheet: Sheet, box: Box, tensors: bool) -> Row:
    face = box.face
    heading = "⚠ " * (sheet.fault in box.members) + wording.heading(box)
    value = shape_text(face.shape) if face.shape else "= " * tensors + number(face.value)
    gradient = "" if face.grad is None else _magnitude(face.grad)
    return Row(
        clipped(box.path, 28),
        clipped(heading.replace("\n", "↵"), 64),
        value if face.is_leaf or face.shape else sheet.answer(value),
        gradient and sheet.answer(gradient),
        _parameters(sheet, box),
    )


def _magnitude(gradient: Any) -> str:
    return number(size(gradient) if gradient.shape else gradient, 3)


def _parameters(sheet: Sheet, box: Box) -> str:
    """What this row sends back to leaves."""
    sent: dict[Variable, list[Edge]] = {}
    for member in box.members if box.kind != "run" else []:
        for edge in sorted(member.outgoing, key=lambda edge: order_of(edge.source.node)):
            if edge.source.is_leaf:
                sent.setdefault(edge.source, []).append(edge)
    if len(sent) > 3:
        return f"all {len(sent):,}: {sheet.answer(number(size(*map(total, sent.values())), 3))}"
    paths = (leaf.name.removeprefix(f"{box.path}.").replace("\n", "↵") for leaf in sent)
    names = (path if len(path) <= 18 else f"…{path[-17:]}" for path in paths)
    amounts = (sheet.answer(_magnitude(total(edges))) for edges in sent.values())
    return ",   ".join(map("{}: {}".format, names, amounts))


def _ticks(sizes: list[float]) -> range:
    """Powers of ten at even steps, from below the least size to the greatest or above."""
    powers = [math.log10(x) for x in sizes if 0 < x < math.inf] or [0]
    high = math.ceil(max(powers))
    low = min(math.ceil(min(powers)) - 1, high - 2)  # it takes two marks to tell a scale
    step = math.ceil((high - low) / 5)
    return range(high - step * math.ceil((high - low) / step), high + 1, step)


def _fixed(width: float) -> dict[str, Any]:
    return {"fixedsize": "true", "width": round(width), "height": _HEIGHT}


def _header(sheet: Sheet, header: Row, widths: list[int], ticks: range) -> str:
    cells = [
        sheet.pen.cell(text, ink=GREY, size=20, **_fixed(width))
        for text, width in zip(header, widths, strict=True)
    ]
    spans = [b - a for a, b in pairwise(_tick_places(ticks))]
    marks = [
        sheet.pen.cell(
            f"{_power(tick)} ",
            size=18,
            ink=GREY,
            align="right",
            border=1,
            sides="R",
            **_fixed(span),
        )
        for tick, span in zip(ticks[1:], spans, strict=True)
    ]
    return table(["".join(cells[:4] + marks + cells[4:])], cellpadding=0)


def _power(exponent: int) -> str:
    return f"{10.0**exponent:g}" if -3 <= exponent <= 3 else f"1e{exponent}"


def _tick_places(ticks: range) -> list[int]:
    return [_BAR * i // (len(ticks) - 1) for i in range(len(ticks))]


def _cells(sheet: Sheet, box: Box, row: Row, widths: list[int], ticks: range) -> str:
    cell, scene = sheet.pen.cell, sheet.scene
    strong = box.face is scene.wrt or box.face is scene.record.root
    module, heading, value, gradient, parameters = map(_fixed, widths)
    heading |= (
        {"bgcolor": RED, "ink": "white"} if sheet.fault in box.members else {"bgcolor": PALE_GREY}
    )
    cells = [
        cell(f" {row.module}", ink=BLUE, bgcolor=PALE_GREY, align="left", **module),
        cell(f" {row.heading}", bold=strong, align="left", **heading),
        cell(row.value, f"{box.key}-value", **value),
        cell(row.gradient, f"{box.key}-grad", bold=strong, bgcolor=AMBER, **gradient),
        _bar(sheet, box, ticks),
        cell(f"  {row.parameters}", f"{box.key}-more", align="left", **parameters),
    ]
    return table(["".join(cells)], cellpadding=0)


def _bar(sheet: Sheet, box: Box, ticks: range) -> str:
    key, grad = f"{box.key}-bar", box.face.grad
    length = 0
    if grad is not None and not sheet.blanks and key not in sheet.pen.waiting and size(grad) > 0:
        share = (math.log10(size(grad)) - ticks[0]) / (ticks[-1] - ticks[0])
        length = max(2, round(_BAR * min(share, 1)))
    bar = holder(bgcolor=DARK_AMBER, **_fixed(length), **sheet.pen.tag(key)) if length else ""
    return bar + (holder(bgcolor=PALE_AMBER, **_fixed(_BAR - length)) if length < _BAR else "")


def _arc(sheet: Sheet, graph: Digraph, link: Link, left: float, heights: dict[Box, int]) -> None:
    """An arrow up the left side, which swings wider the more rows it passes."""
    start, end = heights[link.result] + 7, heights[link.source] - 7
    wide = left - 14 - 26 * math.sqrt(abs(end - start) / _PITCH)
    curve = f"e,{left},{end} {left},{start} {wide:.0f},{start} {wide:.0f},{end} {left - 9},{end}"
    thick = sheet.scene.on_path(link)
    line = sheet.pen.line(f"{link.key}-out", BLUE if thick or not sheet.scene.wrt else GREY)
    width = "3" if thick else "1.5"
    graph.edge(link.result.key, link.source.key, pos=curve, penwidth=width, arrowsize="0.8", **line)
