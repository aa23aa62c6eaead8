"""The steps of the units view: a layer at a time, with each unit's arithmetic."""

from __future__ import annotations

import numpy as np

from minigrad.study.maths.text import factor, number
from minigrad.study.page.script import Notes, Step, at_most
from minigrad.study.pictures import wording
from minigrad.study.pictures.network import Network, op_name


def unit_steps(network: Network) -> list[Step]:
    def keys(column: int, part: str) -> list[str]:
        return [f"u{column}_{unit}-{part}" for unit in range(network.widths[column])]

    def values(column: int) -> list[str]:
        return at_most([_value_line(network, column, i) for i in range(network.widths[column])])

    forward, backward = [Step("forward", "The inputs", values(0), [])], []
    for column, layer in enumerate(network.layers, 1):
        lines = values(column)
        forward.append(Step("forward", f"Layer {column}", lines, keys(column, "value")))
        pairs = list(np.ndindex(network.widths[column], network.widths[column - 1]))
        if layer.weight.grad is not None:
            lines = at_most([_weight_line(network, column, j, i) for j, i in pairs])
            cells = [f"w{column}_{j}_{i}-grad" for j, i in pairs]
            backward.append(Step("backward", f"The weights into layer {column}", lines, cells))
        lines = at_most([_delta_line(network, column, j) for j in range(network.widths[column])])
        backward.append(Step("backward", f"The δs of layer {column}", lines, keys(column, "grad")))
    return forward + backward[::-1]


def _value_line(network: Network, column: int, unit: int) -> str:
    working = ""
    if column and (layer := network.layers[column - 1]).out is not layer.net:
        working = f"{op_name(layer.out)}({number(network.at(layer.net.value, unit))}) = "
    value = network.at(network.columns[column].value, unit)
    return f"{network.name(column, unit)} = {working}{number(value)}"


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


def unit_notes(network: Network) -> Notes:
    notes = {}
    for column, layer in enumerate(network.layers, 1):
        for unit in range(network.widths[column]):
            name = network.name(column, unit)
            arriving = f"∂{wording.name(layer.out.record.root)}/∂{name}"
            lines = [arriving]
            if column < len(network.layers) and len(layer.out.incoming) == 1:
                after = network.layers[column]
                weights = enumerate(after.by_unit(after.weight.value)[:, unit])
                terms = (
                    f"{factor(network.delta(column + 1, k))} × {factor(w)}" for k, w in weights
                )
                lines = [f"{arriving} = Σ δ × weight", f"= {' + '.join(terms)}"]
            lines[-1] += f" = {number(network.at(layer.out.grad, unit))}"
            if layer.out is not layer.net:
                lines += ["", f"δ = {arriving} × the slope of {op_name(layer.out)}"]
            lines.append(_delta_line(network, column, unit))
            notes[f"u{column}_{unit}"] = f"The chain rule for {name}", "\n".join(lines)
    return notes
