"""The frames of the units view: a layer at a time, with each unit's arithmetic."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad.engine.graph import saved_of
from minigrad.study.maths.digits import sum_of_products, with_numbers
from minigrad.study.maths.formula import symbol
from minigrad.study.pictures import wording
from minigrad.study.pictures.network.dense import Network
from minigrad.study.pictures.script import Frame, at_most
from minigrad.study.pictures.subject import Subject

_MOST_TERMS = 4  # rows of a batch that a sum spells out


class UnitScript:
    """The lines of arithmetic of one network. Column 0 holds its inputs."""

    def __init__(self, subject: Subject, network: Network) -> None:
        self.subject, self.network = subject, network

    def frames(self) -> list[Frame]:
        network, root = self.network, self.subject.root
        columns = range(1, len(network.widths))
        inputs = [self.value_line(0, unit) for unit in range(network.widths[0])]
        name = wording.name(root)
        loss = f"{name} = {self.subject.number(root.value.item())}"
        frames = [Frame("forward", "The inputs", at_most(inputs), [])]
        frames += map(self._forward, columns)
        frames.append(Frame("forward", f"Compute {name}", [loss], ["loss-value"]))
        frames += [frame for column in reversed(columns) for frame in self._backward(column)]
        frames[-1].reveals.append("answer")
        return frames

    def _forward(self, column: int) -> Frame:
        units = range(self.network.widths[column])
        lines = at_most([self.value_line(column, unit) for unit in units])
        return Frame("forward", f"Layer {column}", lines, [f"u{column}_{j}-value" for j in units])

    def _backward(self, column: int) -> list[Frame]:
        layer, units = self.network.layers[column - 1], range(self.network.widths[column])
        lines = at_most([self.delta_line(column, unit) for unit in units]) + self.notes(column)
        keys = [f"u{column}_{unit}-grad" for unit in units]
        frames = [Frame("backward", f"The δs of layer {column}", lines, keys)]
        lines, keys = [], []
        if layer.weights.grad is not None:
            pairs = list(np.ndindex(layer.weights.value.shape))
            lines += [self.weight_line(column, j, i) for j, i in pairs]
            keys += [f"w{column}_{j}_{i}-grad" for j, i in pairs]
        if layer.biases and layer.biases.grad is not None:
            lines += [self.bias_line(column, unit) for unit in units]
            keys += [f"b{column}_{unit}-grad" for unit in units]
        if keys:
            frames.append(
                Frame("backward", f"The weights into layer {column}", at_most(lines), keys)
            )
        return frames

    def worked(self, terms: list[list[Any]], result: Any) -> str:
        number = self.subject.number(result)
        if len(terms) == len(terms[0]) == 1:
            return number
        return f"{sum_of_products(terms, result, self.subject.digits)} = {number}"

    def value_line(self, column: int, unit: int) -> str:
        network = self.network
        name, value = network.names[column][unit], network.value(column, unit)
        if column == 0:
            return f"{name} = {self.subject.number(value)}"
        layer = network.layers[column - 1]
        net = layer.net.value[network.row, unit]
        inputs = layer.inputs.value[network.row]
        terms = [list(pair) for pair in zip(layer.weights.value[unit], inputs, strict=True)]
        terms += [[layer.biases.value[unit]]] if layer.biases else []
        if layer.activation is None:
            return f"{name} = {self.worked(terms, net)}"
        formula = layer.activation
        if layer.is_elementwise:
            at_net = formula.rewritten(lambda z: symbol(z.name, net))
            working = with_numbers(at_net, value, self.subject.digits).text
        else:
            working = f"entry {unit} of {formula}"
        return f"z = {self.worked(terms, net)};   {name} = {working} = {self.subject.number(value)}"

    def delta_line(self, column: int, unit: int) -> str:
        network, layer = self.network, self.network.layers[column - 1]
        terms = [[network.delta(column, unit)]]
        if layer.activation and layer.is_elementwise:
            terms = [[layer.out.grad[network.row, unit], layer.slope(network.row, unit)]]
        working = self.worked(terms, network.delta(column, unit))
        return f"δ of {network.names[column][unit]} = {working}"

    def weight_line(self, column: int, j: int, i: int) -> str:
        network, layer = self.network, self.network.layers[column - 1]
        pairs = zip(layer.net.grad[:, j], layer.inputs.value[:, i], strict=True)
        working = self._over_rows(
            [list(pair) for pair in pairs], layer.from_elsewhere[j, i], layer.weights.grad[j, i]
        )
        return f"{network.names[column - 1][i]} → {network.names[column][j]}: {working}"

    def bias_line(self, column: int, unit: int) -> str:
        layer = self.network.layers[column - 1]
        assert layer.biases is not None
        terms = [[delta] for delta in layer.net.grad[:, unit]]
        working = self._over_rows(terms, layer.bias_from_elsewhere[unit], layer.biases.grad[unit])
        return f"the bias of {self.network.names[column][unit]}: {working}"

    def _over_rows(self, terms: list[list[Any]], elsewhere: Any, total: Any) -> str:
        """A term for each row of the batch, and one for any other use."""
        other = " (the last term is from its other uses)" if elsewhere else ""
        if len(terms) <= _MOST_TERMS:
            return self.worked(terms + [[elsewhere]] * bool(elsewhere), total) + other
        rule = "Σ δ × input" if len(terms[0]) == 2 else "Σ δ"
        return f"{rule}{' + its other uses' if elsewhere else ''} = {self.subject.number(total)}"

    @np.errstate(all="ignore")
    def notes(self, column: int) -> list[str]:
        """The conventions that the δs of a layer rest on."""
        layer, row = self.network.layers[column - 1], self.network.row
        notes = []
        for unit, name in enumerate(self.network.names[column]):
            for node in layer.layer_of(row, unit).activation:
                kink = node.op.kink
                hits = np.broadcast_to(kink.at(*saved_of(node)) if kink else False, node.shape)
                if node.shape == layer.layer_of(row, unit).net.shape:
                    hits = np.ravel(hits)[layer.net.places[row, unit]]
                if np.any(hits):
                    notes.append(f"At {name}, {node.op.name} has no derivative: {kink.convention}.")
        return at_most(notes)
