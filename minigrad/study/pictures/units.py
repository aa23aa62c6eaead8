"""The units view: a small dense network as textbooks draw it, with each unit's δ."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from minigrad.study.maths.text import number
from minigrad.study.pictures import wording
from minigrad.study.pictures.markup import AMBER, BLUE, GREY, PALE_BLUE, clipped, holder, table
from minigrad.study.pictures.network import Layer, Network
from minigrad.study.pictures.sheet import Sheet

if TYPE_CHECKING:
    from graphviz import Digraph

_RADIUS, _PITCH = 84, 215  # points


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
