"""The units view: a small dense network as textbooks draw it, with each unit's δ.

Units stand in columns, so their places are worked out here and Graphviz only draws them. Each line
into a unit ends at a row with its weight, so no label lies on another line.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from minigrad.study.pictures import wording
from minigrad.study.pictures.figure import Figure
from minigrad.study.pictures.markup import centred, clipped, fixed, table, width_of, wrapped
from minigrad.study.pictures.measuring import WIDTH
from minigrad.study.pictures.network.dense import DenseLayer, Entries, Network

if TYPE_CHECKING:
    from graphviz import Digraph

_ROW, _STEM, _SPACE = 31, 14, 12  # points: a row of text, from weights to their unit, between units
_TIGHT_ROW = 27  # in a network that is both wide and deep
_MOST_LINES = 3  # of a column's heading


class _Column:
    """The units of one layer, or the inputs, with the room that they take."""

    def __init__(self, figure: Figure, network: Network, number: int) -> None:
        self.figure, self.network, self.number = figure, network, number
        self.layer = network.layers[number - 1] if number else None
        self.units = range(network.widths[number])
        self.is_round = not figure.style.narrow
        self.is_flat = figure.style.narrow and len(network.layers) <= 4
        texts = [self.texts(unit) for unit in self.units]
        self.cell_width = max(width_of(text) for unit in texts for text in unit.values()) + 8
        lines = len(texts[0])
        self.cell_height = _ROW if self.is_round or self.is_flat else _TIGHT_ROW
        if self.is_round:
            self.width = self.height = math.hypot(self.cell_width, lines * _ROW) + 4
        elif self.is_flat:
            self.width, self.height = lines * self.cell_width + 4, _ROW + 4
        else:
            self.width, self.height = self.cell_width + 4, lines * _TIGHT_ROW + 2
        self.rows = [self.weight_rows(unit) for unit in self.units]
        cells = [row[1:] for rows in self.rows for row in rows]
        self.row_widths = [max(map(width_of, texts)) + 14 for texts in zip(*cells, strict=True)]
        self.lead = sum(self.row_widths) + _STEM if cells else 0
        space = _SPACE if self.is_round else 2
        self.pitch = max(self.height, _ROW * len(self.rows[0])) + space
        self.left = 0.0  # where the lines from the column before end

    @property
    def right(self) -> float:
        return self.left + self.lead + self.width

    def y(self, unit: int) -> float:
        return ((len(self.units) - 1) / 2 - unit) * self.pitch

    def line_end(self, unit: int, source: int) -> float:
        rows = len(self.rows[unit])
        return self.y(unit) + (((rows - 1) / 2 - source) * _ROW if rows else 0)

    def texts(self, unit: int) -> dict[str, str]:
        """What a unit says, by the last part of each cell's key."""
        figure, network, subject = self.figure, self.network, self.figure.subject
        show = subject.number if self.is_round else subject.brief
        value = network.value(self.number, unit)
        texts = {"name": _short(network.names[self.number][unit])} if self.is_round else {}
        texts["value"] = (
            figure.answer(show(value)) if self.layer else figure.given(value, not self.is_round)
        )
        if self.layer:
            delta = figure.answer(subject.brief(network.delta(self.number, unit)))
            texts["grad"] = "δ = " * self.is_round + delta
        return texts

    def weight_rows(self, unit: int) -> list[tuple[str, str, str]]:
        """For each weight into a unit, and then its bias: a key, the number and its gradient."""
        layer = self.layer
        if layer is None or not self.figure.style.side_labels:
            return []
        rows = [
            (f"w{self.number}_{unit}_{i}", *self._numbers(layer.weights, (unit, i)))
            for i in range(layer.weights.value.shape[1])
        ]
        if layer.biases:
            value, grad = self._numbers(layer.biases, (unit,))
            rows.append((f"b{self.number}_{unit}", f"bias {value}", grad))
        return rows

    def _numbers(self, entries: Entries, index: tuple[int, ...]) -> tuple[str, str]:
        figure, brief = self.figure, self.figure.subject.brief
        grad = "" if entries.grad is None else figure.answer(brief(entries.grad[index]))
        return figure.given(entries.value[index], brief=True), grad


def _short(name: str) -> str:
    return name if len(name) <= 12 else f"…{name[-11:]}"


def draw_units(figure: Figure) -> Digraph:
    network = figure.network
    assert network is not None
    columns = [_Column(figure, network, i) for i in range(len(network.widths))]
    taken = sum(column.lead + column.width for column in columns)
    gap = min(max((WIDTH - 120 - taken) / len(network.layers), 60), 240)
    left = -(taken + gap * len(network.layers)) / 2
    for column in columns:
        column.left = left
        left = column.right + gap
    top = max(column.pitch * len(column.units) for column in columns) / 2
    for column in columns:  # a short column spreads out, as far as the others do
        column.pitch = min(max(other.pitch for other in columns), 2 * top / len(column.units))
    headings = [_heading(column, gap) for column in columns]
    heading_height = _ROW * max(heading.count("\n") + 1 for heading in headings) + 6
    graph = figure.placed(top + heading_height, [*_legend(figure), *_remarks(figure, network)])
    graph.graph_attr["outputorder"] = "edgesfirst"
    for column, heading in zip(columns, headings, strict=True):
        label = table([figure.pen.cell(heading, ink=figure.theme.muted)], cellpadding=0)
        place = f"{(column.left + column.right) / 2},{top + heading_height / 2}"
        graph.node(f"layer{column.number}", f"<{label}>", pos=place)
        for unit in column.units:
            _unit(figure, graph, column, unit)
        if column.layer:
            _lines(figure, graph, columns[column.number - 1], column, column.layer)
    return graph


def _heading(column: _Column, gap: float) -> str:
    if column.layer is None:
        return "inputs"
    activation = column.layer.activation
    characters = int((column.lead + column.width + gap) / 14)
    return wrapped(activation.text if activation else "z", characters, _MOST_LINES)


def _unit(figure: Figure, graph: Digraph, column: _Column, unit: int) -> None:
    pen, key, y = figure.pen, f"u{column.number}_{unit}", column.y(unit)
    size = fixed(column.cell_width, column.cell_height)
    cells = [
        pen.cell(
            text,
            f"{key}-{part}",
            bold=part == "name",
            bgcolor=figure.theme.gradient if part == "grad" else None,
            **size,
        )
        for part, text in column.texts(unit).items()
    ]
    label = table(
        ["".join(cells)] if column.is_flat else cells,
        border=int(not column.is_round),
        cellpadding=0,
    )
    circle = {"shape": "circle", "fixedsize": "shape", "width": f"{column.width / 72:.3f}"}
    shape = {**circle, "penwidth": "2"} if column.is_round else {}
    graph.node(key, f"<{label}>", pos=f"{column.right - column.width / 2},{y}", id=key, **shape)
    if column.rows[unit]:
        end = column.left + column.lead
        place = f"{(column.left + end - _STEM) / 2},{y}"
        graph.node(f"{key}_weights", f"<{_weights(figure, column, unit)}>", pos=place)
        stem = _straight((end - _STEM, y), (end, y), False)
        graph.edge(f"{key}_weights", key, penwidth="2", color=figure.theme.ink, **stem)


def _weights(figure: Figure, column: _Column, unit: int) -> str:
    theme, cell = figure.theme, figure.pen.cell
    blue = {"ink": theme.local, "bgcolor": theme.local_pale, **fixed(column.row_widths[0], _ROW)}
    amber = {"bgcolor": theme.gradient, **fixed(column.row_widths[1], _ROW)}
    rows = []
    for i, (key, value, grad) in enumerate(column.rows[unit]):
        bold = column.layer is not None and _is_wrt(figure, column.layer, unit, i)
        rows.append(
            cell(value, f"{key}-value", bold=bold, **blue)
            + cell(grad, f"{key}-grad", bold=bold, **amber)
        )
    return table(rows, cellpadding=0, cellborder=1, color=theme.paper)


def _is_wrt(figure: Figure, layer: DenseLayer, unit: int, source: int) -> bool:
    """Whether this weight is the one number that was asked about. The bias follows the weights."""
    wrt, entry = figure.subject.wrt, figure.subject.entry
    if wrt is None or (wrt.shape and not entry):
        return False
    is_weight = source < layer.weights.value.shape[1]
    if not is_weight and layer.biases:
        node, place = layer.biases.origin(unit)
    else:
        node, place = layer.weights.origin(unit, source)
    return node is wrt.node and place == (np.ravel_multi_index(entry, wrt.shape) if entry else 0)


def thickest_line(layer: DenseLayer) -> int:
    return 4 if layer.weights.value.size <= 36 else 2


def _lines(
    figure: Figure, graph: Digraph, before: _Column, column: _Column, layer: DenseLayer
) -> None:
    theme, weights = figure.theme, layer.weights.value
    sizes = np.abs(np.nan_to_num(weights))
    thickest = thickest_line(layer)
    for (j, i), weight in np.ndenumerate(weights):
        colour = theme.local if weight >= 0 else theme.muted
        ends = (before.right, before.y(i)), (column.left, column.line_end(j, i))
        graph.edge(
            f"u{before.number}_{i}",
            f"u{column.number}_{j}",
            id=f"w{column.number}_{j}_{i}-line",
            color=theme.gradient_bar if _is_wrt(figure, layer, j, i) else colour,
            style="solid" if weight >= 0 else "dashed",
            penwidth=f"{0.7 + thickest * (sizes[j, i] / (sizes.max() or 1)):.1f}",
            **_straight(*ends, figure.pen.forward),
        )


def _straight(start: tuple[float, float], end: tuple[float, float], arrow: bool) -> dict[str, str]:
    tip = "{:.1f},{:.1f}".format(*end)
    short_of = np.array(end) - 9 * arrow * np.subtract(end, start) / math.dist(start, end)
    first, last = "{:.1f},{:.1f}".format(*start), "{:.1f},{:.1f}".format(*short_of)
    line = f"{first} {first} {last} {last}"
    return {"pos": f"e,{tip} {line}"} if arrow else {"pos": line, "dir": "none"}


def _legend(figure: Figure) -> list[str]:
    theme, swatch, root = figure.theme, figure.swatch, clipped(figure.subject.root.name, 24)
    swatches = [swatch("z: a unit's weighted sum"), swatch(f"δ = ∂{root}/∂z", theme.gradient)]
    if figure.style.side_labels:
        swatches.append(swatch("weight", theme.local_pale, theme.local))
        swatches.append(swatch(f"∂{root}/∂weight", theme.gradient))
    return figure.legend_rows([*swatches, swatch("thick: large weight,  dashed: negative")])


def _remarks(figure: Figure, network: Network) -> list[str]:
    subject, pen = figure.subject, figure.pen
    root, wrt = subject.root, subject.wrt
    results = f"{wording.name(root)} = {figure.answer(subject.number(subject.value(root).item()))}"
    cells = [pen.cell(results, "loss-value")]
    if wrt is not None and not np.ndim(slope := subject.gradient(wrt)[subject.entry]):
        name = clipped(f"∂{root.name}/∂{subject.wrt_symbol}", 80)
        text = f"{name} = {figure.answer(subject.number(slope))}"
        cells.append(pen.cell(text, "answer", bold=True, bgcolor=figure.theme.gradient))
    said = []
    if network.rows > 1:
        said.append(f"Units show row={network.row}, of the batch's rows 0 to {network.rows - 1:,}.")
    if not figure.style.side_labels:
        said.append("There is no room for the numbers of the weights and biases.")
    else:
        summed = ", summed over all rows" * (network.rows > 1)
        usual = f"A weight's gradient is δ × input{summed}." * figure.legend
        shared = "Some weights are used elsewhere too, and their gradients include that."
        others = np.concatenate([np.ravel(layer.from_elsewhere) for layer in network.layers])
        said.append(subject.either(others, shared, usual))
    return [centred(table(["".join(cells)], cellspacing=6, cellpadding=3)), *figure.remarks(*said)]
