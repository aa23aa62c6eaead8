"""The layers view: a row for each stage, with the size of its gradient on a log scale.

Rows stand in one column, so their places are worked out here and Graphviz only draws them.
"""

from __future__ import annotations

import math
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from minigrad.engine.graph import order_of
from minigrad.study.pictures import boxes, grids, wording
from minigrad.study.pictures.chain_rule import chain_rule
from minigrad.study.pictures.figure import Figure
from minigrad.study.pictures.markup import clipped, cut_to, fixed, holder, table, width_of
from minigrad.study.pictures.measuring import WIDTH
from minigrad.study.pictures.scene import Arrow, Box, Scene
from minigrad.study.pictures.subject import size
from minigrad.study.record.variables import Edge, Variable

if TYPE_CHECKING:
    from graphviz import Digraph

BAR, _ARCS, _LEAST_HEADING = 300, 170, 420  # points across
_MOST_SUMMED = 500  # variables in a row that lists what it sends to parameters
_FEW, _ROOMY = 9, 20  # rows


class Row(NamedTuple):
    module: str
    heading: str
    value: str
    derivative: str
    parameters: str


def draw_layers(figure: Figure) -> Digraph:
    return _Table(figure).graph()


class _Table:
    def __init__(self, figure: Figure) -> None:
        self.figure, self.subject, self.boxes = figure, figure.subject, figure.scene.boxes
        self.has_tensors = any(box.shown.shape for box in self.boxes)
        self.has_maps = any(grids.shows_inside(figure, box.shown.shape) for box in self.boxes)
        self.map_room = (128, 96) if len(self.boxes) <= _FEW else (96, 48)
        self.map_width = 2 * (self.map_room[0] + 16) * self.has_maps
        self._fit([self._row(box, listed=3) for box in self.boxes])
        if self.is_cramped:
            self._fit([self._row(box, listed=1) for box in self.boxes])
        self.ticks = ticks_of(figure.scene)
        self.gap = 2 if len(self.boxes) <= _ROOMY else 1
        self.heights = {box: self._height(box) for box in self.boxes}
        bottoms = accumulate(height + 2 * self.gap for height in self.heights.values())
        self.y = {b: self.heights[b] / 2 - y for b, y in zip(self.boxes, bottoms, strict=True)}

    def _fit(self, rows: list[Row]) -> None:
        """Give each column its width. The formulas get what the others leave, and are cut to it."""
        self.header = self._header(rows)
        columns = zip(self.header, *rows, strict=True)
        self.widths = [max(map(width_of, texts)) + 20 for texts in columns]
        left = WIDTH - _ARCS - BAR - self.map_width - sum(self.widths) + self.widths[1]
        self.is_cramped = left < min(self.widths[1], 1.5 * _LEAST_HEADING)
        self.widths[1] = int(min(self.widths[1], max(left, _LEAST_HEADING)))
        self.rows = [row._replace(heading=cut_to(row.heading, self.widths[1] - 20)) for row in rows]

    def _height(self, box: Box) -> int:
        if grids.shows_inside(self.figure, box.shown.shape):
            return self.map_room[1] + 6
        return 34 if len(self.boxes) <= _ROOMY else 28

    def _header(self, rows: list[Row]) -> Row:
        noun = "tangent" if self.subject.is_forward else "gradient"
        sent = "norm sent to parameters" if self.has_tensors else "gradient to its inputs"
        is_recurrent = any(box.kind == "step" for box in self.boxes)
        return Row(
            "module" if any(row.module for row in rows) and not is_recurrent else "",
            "forward ↓" if self.subject.is_forward else "forward ↓   backward ↑",
            "shape" if self.has_tensors else "value",
            f"‖{noun}‖" if self.has_tensors else noun,
            sent if any(row.parameters for row in rows) else "",
        )

    def _row(self, box: Box, listed: int) -> Row:
        figure, subject, shown = self.figure, self.subject, box.shown
        heading = "⚠ " * (subject.fault in box.members) + wording.heading(subject, box)
        is_number = self.has_tensors and np.size(shown.value) == 1
        derivative = subject.derivative(shown)
        return Row(
            "" if box.path == shown.name else clipped(box.path, 28),
            clipped(heading.replace("\n", "↵"), 90),
            "= " * is_number + boxes.value_text(figure, box),
            "" if derivative is None else self._magnitude(derivative),
            self._parameters(box, listed),
        )

    def _magnitude(self, derivative: Any) -> str:
        amount = self.subject.size(derivative) if np.shape(derivative) else derivative
        return self.figure.answer(self.subject.brief(amount))

    def _parameters(self, box: Box, listed: int) -> str:
        """What this row sends back to leaves: to each, if they are no more than ``listed``."""
        if self.subject.is_forward or len(box.members) > _MOST_SUMMED:
            return ""
        sent: dict[Variable, list[Edge]] = {}
        for member in box.members:
            for edge in sorted(member.outgoing, key=lambda edge: order_of(edge.source.node)):
                if edge.source.is_leaf:
                    sent.setdefault(edge.source, []).append(edge)
        totals = [self.subject.total(edges) for edges in sent.values()]
        if len(sent) > listed:
            return f"all {len(sent):,}: {self._magnitude(self.subject.size(*totals))}"
        paths = (leaf.name.removeprefix(f"{box.path}.").replace("\n", "↵") for leaf in sent)
        names = (path if len(path) <= 18 else f"…{path[-17:]}" for path in paths)
        return ",   ".join(map("{}: {}".format, names, map(self._magnitude, totals)))

    def graph(self) -> Digraph:
        figure, scene = self.figure, self.figure.scene
        graph = figure.placed(32, [*chain_rule(figure), *grids.legend(figure, self._legend())])
        graph.node("header", f"<{self._header_label()}>", pos="0,16")
        for box, row in zip(self.boxes, self.rows, strict=True):
            graph.node(box.key, f"<{self._label(box, row)}>", pos=f"0,{self.y[box]}", id=box.key)
        for arrow in scene.arrows:
            # A parameter is listed in each row that uses it, and needs no arrow as well.
            if arrow.edges and (scene.on_path(arrow) or not arrow.source.shown.is_leaf):
                self._arc(graph, arrow)
        return graph

    def _legend(self) -> str:
        wrt = self.subject.wrt
        thick = f" Thick arrows: the paths of {clipped(wrt.name, 24)}." if wrt else ""
        return (
            f"Bars: the size of the {wording.derivatives_are(self.subject)}, on a log scale.{thick}"
        )

    def _header_label(self) -> str:
        remark = self.figure.pen.remark
        cells = [remark(t, **fixed(w, 30)) for t, w in zip(self.header, self.widths, strict=True)]
        places = [BAR * i // (len(self.ticks) - 1) for i in range(len(self.ticks))]
        mark: dict[str, Any] = {"align": "right", "border": 1, "sides": "R"}
        marks = [
            remark(f"{_power(self.ticks[i])} ", f"tick{i}", **mark, **fixed(b - a, 30))
            for i, (a, b) in enumerate(pairwise(places), 1)
        ]
        nouns = "values", "tangents" if self.subject.is_forward else "gradients"
        maps = [remark(noun, **fixed(self.map_width / 2, 30)) for noun in nouns] * self.has_maps
        return table(["".join(cells[:3] + maps + cells[3:4] + marks + cells[4:])], cellpadding=0)

    def _label(self, box: Box, row: Row) -> str:
        figure, theme, cell = self.figure, self.figure.theme, self.figure.pen.cell
        bold = box.shown in (self.subject.wrt, self.subject.root)
        module, heading, value, derivative, sent = (
            fixed(w, self.heights[box]) for w in self.widths
        )
        cells = [
            cell(f" {row.module}", ink=theme.local, bgcolor=theme.heading, align="left", **module),
            cell(f" {row.heading}", align="left", **heading, **figure.heading_colours(box)),
            cell(row.value, None if self._is_mapped(box) else f"{box.key}-value", **value),
            self._maps(box),
            cell(
                row.derivative, f"{box.key}-grad", bold=bold, bgcolor=theme.gradient, **derivative
            ),
            self._bar(box),
            cell(f"  {row.parameters}", f"{box.key}-more", align="left", **sent),
        ]
        return table(["".join(cells)], cellpadding=0, bgcolor=theme.paper)

    def _is_mapped(self, box: Box) -> bool:
        return grids.shows_inside(self.figure, box.shown.shape)

    def _maps(self, box: Box) -> str:
        if not self.has_maps:
            return ""
        extent, tag = fixed(self.map_width / 2, self.heights[box]), self.figure.pen.tag
        if not self._is_mapped(box):
            return 2 * holder(**extent)
        values, derivatives = grids.insides(self.figure, box, self.map_room)
        return holder(values, **extent, **tag(f"{box.key}-value")) + holder(
            derivatives, **extent, **tag(f"{box.key}-entries")
        )

    def _bar(self, box: Box) -> str:
        figure, theme, ticks = self.figure, self.figure.theme, self.ticks
        key, derivative = f"{box.key}-bar", self.subject.derivative(box.shown)
        is_shown = derivative is not None and not figure.blanks and key not in figure.pen.waiting
        length = 0
        if is_shown and size(derivative) > 0:
            share = (math.log10(size(derivative)) - ticks[0]) / (ticks[-1] - ticks[0])
            length = max(2, round(BAR * min(share, 1)))
        height, cells = self.heights[box], ""
        if length:
            cells += holder(
                bgcolor=theme.gradient_bar, **fixed(length, height), **figure.pen.tag(key)
            )
        if length < BAR:
            cells += holder(bgcolor=theme.gradient_part, **fixed(BAR - length, height))
        return cells

    def _arc(self, graph: Digraph, arrow: Arrow) -> None:
        """An arrow up the left side, which swings wider the more rows it passes."""
        figure, left = self.figure, -(sum(self.widths) + BAR + self.map_width) / 2
        start, end = self.y[arrow.result] + 6, self.y[arrow.source] - 6
        if figure.points_forward:
            start, end = end, start
        wide = round(left - 14 - min(4 * math.sqrt(abs(end - start)), _ARCS - 70))
        curve = f"e,{left},{end} {left},{start} {wide},{start} {wide},{end} {left - 9},{end}"
        is_thick = figure.scene.on_path(arrow)
        colour = figure.theme.local if is_thick or not self.subject.wrt else figure.theme.muted
        style = {"penwidth": "3" if is_thick else "1.5", "arrowsize": "0.8"}
        line = figure.line(arrow, "out", colour)
        graph.edge(arrow.result.key, arrow.source.key, pos=curve, **style, **line)


def ticks_of(scene: Scene) -> range:
    """Powers of ten at even steps, from below the least size to the greatest or above."""
    derivatives = (scene.subject.derivative(box.shown) for box in scene.boxes)
    sizes = [size(scene.subject.recorded(x)) for x in derivatives if x is not None]
    powers = [math.log10(x) for x in sizes if 0 < x < math.inf] or [0]
    high = math.ceil(max(powers))
    low = min(math.ceil(min(powers)) - 1, high - 2)  # it takes two marks to tell a scale
    step = math.ceil((high - low) / 4)
    return range(high - step * math.ceil((high - low) / step), high + 1, step)


def _power(exponent: int) -> str:
    return f"{10.0**exponent:g}" if -3 <= exponent <= 3 else f"1e{exponent}"
