"""The units view: a small dense network as textbooks draw it, with each unit's δ."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from minigrad.study.pictures import wording
from minigrad.study.pictures.markup import AMBER, BLUE, GREY, PALE_BLUE, clipped, holder, table
from minigrad.study.pictures.scene import Scene
from minigrad.study.pictures.script import Notes, Step, at_most, note
from minigrad.study.pictures.sheet import Sheet
from minigrad.study.record import Record, Variable
from minigrad.study.text import factor, number

if TYPE_CHECKING:
    from graphviz import Digraph

MOST_UNITS, MOST_LAYERS = 16, 8
_RADIUS, _PITCH = 84, 215  # points
_NOT_ACTIVATIONS = ("power", "square", "abs", "log", "add", "subtract", "multiply", "divide")


class Layer(NamedTuple):
    inputs: Variable
    weight: Variable
    transposed: bool  # x @ W keeps a unit's weights in a column
    bias: Variable | None
    net: Variable
    out: Variable

    def by_unit(self, array: Any) -> Any:
        """Weights, or their gradients, as [to unit, from unit]."""
        return array.T if self.transposed else array


class Network:
    """The dense layers of a record, seen for one row of the batch."""

    def __init__(self, record: Record, row: int) -> None:
        self.layers = layers = [layer for v in record.variables if (layer := _layer_at(v))]
        if not layers or any(a.out is not b.inputs for a, b in pairwise(layers)):
            raise ValueError(
                'view="units" needs a chain of dense layers, made with mg.linear, nn.Linear or '
                "x @ W + b, with at most an activation between one and the next"
            )
        self.columns = [layers[0].inputs, *(layer.out for layer in layers)]
        self.widths = [column.shape[-1] for column in self.columns]
        if max(self.widths) > MOST_UNITS or len(layers) > MOST_LAYERS:
            raise ValueError(
                f'view="units" draws up to {MOST_LAYERS} layers of {MOST_UNITS} units, and this '
                f"network is {clipped('-'.join(map(str, self.widths)), 40)}: use the default view"
            )
        self.rows = int(np.prod(layers[0].inputs.shape[:-1]))
        if not 0 <= row < self.rows:
            raise ValueError(f"row={row} is not in this batch of {self.rows}")
        self.row = row

    def at(self, array: Any, unit: int) -> Any:
        return array.reshape(self.rows, -1)[self.row, unit]

    def name(self, column: int, unit: int) -> str:
        return f"{clipped(self.columns[column].name, 9)}[{unit}]"

    def delta(self, column: int, unit: int) -> Any:
        return self.at(self.layers[column - 1].net.grad, unit)


def _layer_at(variable: Variable) -> Layer | None:
    """The dense layer whose product is this variable, if it is one."""
    op, inputs = variable.node._op, variable.inputs
    if op is None or op.name not in ("linear", "matmul") or len(inputs) < 2:
        return None
    x, weight, bias = [*inputs, None][:3]
    assert x and weight
    transposed = op.name == "matmul" and len(weight.shape) == 2
    if op.name == "matmul" and not transposed:  # W @ x
        x, weight = weight, x
    if len(weight.shape) != 2 or not weight.is_leaf or variable.grad is None:
        return None
    net = variable
    if op.name == "matmul" and (after := _next(net, 2)) and _op_name(after) == "add":
        other = next(v for v in after.inputs if v is not net)
        if other.is_leaf and other.value.size in (1, net.shape[-1]):
            net, bias = after, other
    after = _next(net, 1)
    out = after if after and _op_name(after) not in _NOT_ACTIVATIONS else net
    return Layer(x, weight, transposed, bias, net, out)


def _next(variable: Variable, inputs: int) -> Variable | None:
    """The one user of this variable, if that is elementwise and has so many inputs."""
    if len(variable.incoming) != 1 or not (edge := variable.incoming[0]).is_elementwise:
        return None
    fits = len(edge.result.inputs) == inputs and edge.result.shape == variable.shape
    return edge.result if fits else None


def _op_name(variable: Variable) -> str | None:
    return variable.node._op.name if variable.node._op else None


def draw_units(sheet: Sheet, network: Network) -> Digraph:
    labelled = all(min(a, b) <= 4 and a * b <= 32 for a, b in pairwise(network.widths))
    gap = 2 * _RADIUS + (130 * (1 + max(map(min, pairwise(network.widths)))) if labelled else 300)
    places = [
        [
            ((column - len(network.layers) / 2) * gap, ((width - 1) / 2 - unit) * _PITCH)
            for unit in range(width)
        ]
        for column, width in enumerate(network.widths)
    ]
    below = [holder(_legend(sheet, labelled)), *_remarks(sheet, network), *sheet.remarks()]
    graph = sheet.placed((max(network.widths) - 1) / 2 * _PITCH + _RADIUS, below)
    graph.graph_attr["outputorder"] = "edgesfirst"
    circle = {"shape": "circle", "fixedsize": "shape", "width": f"{_RADIUS / 36:.3f}"}
    for column, units in enumerate(places):
        for unit, (x, y) in enumerate(units):
            key, label = f"u{column}_{unit}", f"<{_unit(sheet, network, column, unit)}>"
            graph.node(key, label, pos=f"{x},{y}", id=key, penwidth="2", **circle)
            if column and (bias := network.layers[column - 1].bias):
                text = f"bias {number(np.broadcast_to(bias.value.ravel(), len(units))[unit], 3)}"
                label = f"<{table([sheet.pen.cell(text, size=20, ink=BLUE)], cellpadding=0)}>"
                graph.node(f"{key}b", label, pos=f"{x},{y - _RADIUS - 16}")
        if column:
            _weights(sheet, graph, network.layers[column - 1], column, places, labelled)
    return graph


def _unit(sheet: Sheet, network: Network, column: int, unit: int) -> str:
    cell, key = sheet.pen.cell, f"u{column}_{unit}"
    value = number(network.at(network.columns[column].value, unit))
    rows = [cell(network.name(column, unit), bold=True)]
    rows.append(cell(sheet.answer(value) if column else value, f"{key}-value"))
    if column:
        delta = f"δ = {sheet.answer(number(network.delta(column, unit), 3))}"
        rows.append(cell(delta, f"{key}-grad", bgcolor=AMBER, size=21))
    return table(rows, cellpadding=3)


def _weights(
    sheet: Sheet,
    graph: Digraph,
    layer: Layer,
    column: int,
    places: list[list[tuple[float, float]]],
    labelled: bool,
) -> None:
    weights, grads = layer.by_unit(layer.weight.value), layer.weight.grad
    sizes = np.abs(np.nan_to_num(weights))
    targets, sources = weights.shape
    # This far along the lines, they are evenly spread, so that no two labels meet.
    share = 1 / (targets + 1) if targets <= sources else sources / (sources + 1)
    for (j, i), weight in np.ndenumerate(weights):
        (x0, y0), (x1, y1) = places[column - 1][i], places[column][j]
        x0, x1 = x0 + _RADIUS, x1 - _RADIUS
        graph.edge(
            f"u{column - 1}_{i}",
            f"u{column}_{j}",
            pos=f"{x0},{y0} {x0},{y0} {x1},{y1} {x1},{y1}",
            dir="none",
            color=BLUE if weight >= 0 else GREY,
            style="solid" if weight >= 0 else "dashed",
            penwidth=f"{0.7 + 4 * (sizes[j, i] / (sizes.max() or 1)):.1f}",
        )
        if labelled:
            key = f"w{column}_{j}_{i}"
            cells = sheet.pen.cell(number(weight, 3), size=20, ink=BLUE, bgcolor=PALE_BLUE)
            if grads is not None:
                grad = sheet.answer(number(layer.by_unit(grads)[j, i], 3))
                cells += sheet.pen.cell(grad, f"{key}-grad", size=20, bgcolor=AMBER)
            place = f"{x0 + share * (x1 - x0):.0f},{y0 + share * (y1 - y0):.0f}"
            graph.node(key, f"<{table([cells], cellpadding=4)}>", pos=place)


def _legend(sheet: Sheet, labelled: bool) -> str:
    cell, root = sheet.pen.cell, clipped(sheet.scene.record.root.name, 24)
    cells = [cell(f"δ = ∂{root}/∂(the unit's weighted input)", size=20, bgcolor=AMBER)]
    if labelled:
        cells.append(cell("weight", size=20, ink=BLUE, bgcolor=PALE_BLUE))
        cells.append(cell(f"∂{root}/∂weight = δ × input", size=20, bgcolor=AMBER))
    cells.append(cell("thick: large weight,  dashed: negative", size=20))
    return table(["".join(cells)], cellspacing=10, cellpadding=4)


def _remarks(sheet: Sheet, network: Network) -> list[str]:
    root = sheet.scene.record.root
    text = f"{wording.name(root)} = {sheet.answer(number(root.value.item()))}"
    if network.rows > 1:
        text += (
            f". Units show row {network.row} of {network.rows:,} (row= picks another);"
            " a weight's gradient sums over all rows."
        )
    return [sheet.pen.cell(text, size=20, ink=GREY)]


def unit_steps(network: Network) -> list[Step]:
    def keys(column: int, part: str) -> list[str]:
        return [f"u{column}_{unit}-{part}" for unit in range(network.widths[column])]

    def values(column: int) -> list[str]:
        units = range(network.widths[column])
        numbers = (number(network.at(network.columns[column].value, unit)) for unit in units)
        return [f"{network.name(column, i)} = {text}" for i, text in enumerate(numbers)]

    forward, backward = [Step("forward", "The inputs", at_most(values(0)), [])], []
    for column, layer in enumerate(network.layers, 1):
        lines = [wording.definition(v) for v in dict.fromkeys([layer.net, layer.out])]
        lines += at_most(values(column))
        forward.append(Step("forward", f"Layer {column}", lines, keys(column, "value")))
        pairs = list(np.ndindex(network.widths[column], network.widths[column - 1]))
        if layer.weight.grad is not None:
            lines = at_most([_weight_line(network, column, j, i) for j, i in pairs])
            cells = [f"w{column}_{j}_{i}-grad" for j, i in pairs]
            backward.append(Step("backward", f"The weights into layer {column}", lines, cells))
        lines = at_most([_delta_line(network, column, j) for j in range(network.widths[column])])
        backward.append(Step("backward", f"The δs of layer {column}", lines, keys(column, "grad")))
    return forward + backward[::-1]


def _delta_line(network: Network, column: int, unit: int) -> str:
    layer, working = network.layers[column - 1], ""
    if layer.out is not layer.net:
        edge = layer.net.incoming[0]
        working = " × ".join(factor(network.at(x, unit)) for x in (edge.upstream, edge.multiplier))
        working += " = "
    return f"δ of {network.name(column, unit)} = {working}{number(network.delta(column, unit))}"


def _weight_line(network: Network, column: int, j: int, i: int) -> str:
    layer = network.layers[column - 1]
    working = "Σ δ × input"
    if network.rows == 1 and len(layer.weight.incoming) == 1:
        working = (
            f"{factor(network.delta(column, j))} × {factor(network.at(layer.inputs.value, i))}"
        )
    ends = f"{network.name(column - 1, i)} → {network.name(column, j)}"
    return f"{ends}: {working} = {number(layer.by_unit(layer.weight.grad)[j, i])}"


def unit_notes(scene: Scene, network: Network) -> Notes:
    notes = {}
    for column, layer in enumerate(network.layers, 1):
        heading, text = note(scene, layer.net)
        for unit in range(network.widths[column]):
            notes[f"u{column}_{unit}"] = heading, f"{_delta_line(network, column, unit)}\n\n{text}"
    return notes
