"""The frames of the units view: a layer at a time, with each unit's arithmetic."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from minigrad.engine.graph import order_of
from minigrad.study.maths.formula import symbol
from minigrad.study.maths.scalars import in_scalars
from minigrad.study.pictures import wording
from minigrad.study.pictures.network.dense import Network
from minigrad.study.pictures.script import Frame, at_most, causes, computed, stated
from minigrad.study.pictures.subject import Subject
from minigrad.study.record.variables import Variable

_MOST_TERMS = 4  # rows of a batch that a sum spells out
_MOST_OF_A_LOSS = 6  # variables


class UnitScript:
    """The lines of arithmetic of one network. Column 0 holds its inputs."""

    def __init__(self, subject: Subject, network: Network) -> None:
        self.subject, self.network = subject, network

    def frames(self) -> list[Frame]:
        network, root = self.network, self.subject.root
        columns = range(1, len(network.widths))
        inputs = [self.value_line(0, unit) for unit in range(network.widths[0])]
        leaves = [variable for variable in self.subject.record.variables if variable.is_leaf]
        frames = [Frame("forward", "The inputs", inputs + causes(self.subject, leaves), [])]
        frames += map(self._forward, columns)
        frames.append(
            Frame("forward", f"Compute {wording.name(root)}", self._loss(), ["loss-value"])
        )
        frames += [frame for column in reversed(columns) for frame in self._backward(column)]
        frames[-1].reveals.append("answer")
        return frames

    def _forward(self, column: int) -> Frame:
        units = range(self.network.widths[column])
        lines = [self.value_line(column, unit) for unit in units]
        lines += causes(self.subject, self._variables_of(column))
        return Frame("forward", f"Layer {column}", lines, [f"u{column}_{j}-value" for j in units])

    def _variables_of(self, column: int) -> list[Variable]:
        found = (layer for row in self.network.layers[column - 1].found for layer in row)
        nodes = (n for x in found for n in (*(p.node for p in x.products), x.net, *x.activation))
        return list(dict.fromkeys(map(self.subject.record.owner, nodes)))

    @cached_property
    def _of_the_loss(self) -> list[Variable]:
        """The variables that are computed after the layers, or beside them."""
        record, columns = self.subject.record, range(1, len(self.network.widths))
        in_layers = {variable for column in columns for variable in self._variables_of(column)}
        found = [record.root]
        for variable in found:
            found += (v for v in variable.inputs if not (v.is_leaf or v in in_layers or v in found))
        return sorted(found, key=lambda variable: order_of(variable.node))

    def _loss(self) -> list[str]:
        """The loss, from the outputs and the targets."""
        subject, shown = self.subject, self._of_the_loss[-_MOST_OF_A_LOSS:]
        given = dict.fromkeys(v for variable in shown for v in variable.inputs if v not in shown)
        lines = at_most([stated(subject, wording.name(v), subject.value(v)) for v in given])
        lines += [line for variable in shown for line in computed(subject, variable)]
        return lines + causes(subject, self._of_the_loss)

    def from_the_loss(self, units: Iterable[int]) -> list[str]:
        """How the gradient gets to some units of the last layer, if that takes one step."""
        subject, row, out = self.subject, self.network.row, self.network.layers[-1].out
        lines = []
        for unit in units:
            node, place = out.origin(row, unit)
            output = subject.record.variable(node)
            if output is None or len(output.incoming) != 1:
                continue
            edge = subject.rules_of(output.incoming[0])
            name, gradient = wording.derivative_name(subject, output), out.grad[row, unit]
            if edge.result is subject.root and edge.local is not None:
                rule = edge.local
            else:
                rule = edge.applied_to(subject.derivative_name(edge.result))
            lines.append(f"{name} = {rule}")
            index = tuple(map(int, np.unravel_index(place, output.shape)))
            is_direct = edge.result is subject.root and rule.shape == output.shape
            numbers = in_scalars(rule, subject.value_of, index) if is_direct else None
            sides = [] if numbers is None else [subject.with_numbers(numbers, gradient)]
            at = f"At {self.network.names[-1][unit]}, it is "
            lines.append(at + " = ".join([*sides, subject.number(gradient)]))
        return list(dict.fromkeys(lines))

    def _backward(self, column: int) -> list[Frame]:
        layer, units = self.network.layers[column - 1], range(self.network.widths[column])
        lines, passed = [], self._variables_of(column)
        if layer is self.network.layers[-1]:
            lines, passed = self.from_the_loss(units), passed + self._of_the_loss
        lines += [self.delta_line(column, unit) for unit in units] + self.notes(column)
        lines += causes(self.subject, passed, is_backward=True)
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
            frames.append(Frame("backward", f"The weights into layer {column}", lines, keys))
        return frames

    def worked(self, terms: list[list[Any]], result: Any) -> str:
        number = self.subject.number(result)
        if len(terms) == len(terms[0]) == 1:
            return number
        return f"{self.subject.sum_of_products(terms, result)} = {number}"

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
            applied = self.subject.with_numbers(at_net, value)
        else:
            applied = f"entry {unit} of {formula}"
        return f"z = {self.worked(terms, net)};   {name} = {applied} = {self.subject.number(value)}"

    def delta_line(self, column: int, unit: int) -> str:
        network, layer = self.network, self.network.layers[column - 1]
        terms = [[network.delta(column, unit)]]
        if layer.activation and layer.is_elementwise:
            terms = [[layer.out.grad[network.row, unit], layer.slope(network.row, unit)]]
        numbers = self.worked(terms, network.delta(column, unit))
        return f"δ of {network.names[column][unit]} = {numbers}"

    def weight_line(self, column: int, j: int, i: int) -> str:
        network, layer = self.network, self.network.layers[column - 1]
        pairs = zip(layer.net.grad[:, j], layer.inputs.value[:, i], strict=True)
        numbers = self._over_rows(
            [list(pair) for pair in pairs], layer.from_elsewhere[j, i], layer.weights.grad[j, i]
        )
        return f"{network.names[column - 1][i]} → {network.names[column][j]}: {numbers}"

    def bias_line(self, column: int, unit: int) -> str:
        layer = self.network.layers[column - 1]
        assert layer.biases is not None
        terms = [[delta] for delta in layer.net.grad[:, unit]]
        numbers = self._over_rows(terms, layer.bias_from_elsewhere[unit], layer.biases.grad[unit])
        return f"the bias of {self.network.names[column][unit]}: {numbers}"

    def _over_rows(self, terms: list[list[Any]], elsewhere: Any, total: Any) -> str:
        """A term for each row of the batch, and one for any other use."""
        either = self.subject.either
        if len(terms) > _MOST_TERMS:
            rule = "Σ δ × input" if len(terms[0]) == 2 else "Σ δ"
            return f"{rule}{either(elsewhere, ' + its other uses')} = {self.subject.number(total)}"
        alone = self.worked(terms, total)
        if not elsewhere:
            return alone
        shared = self.worked([*terms, [elsewhere]], total)
        return either(elsewhere, f"{shared} (the last term is from its other uses)", alone)

    @np.errstate(all="ignore")
    def notes(self, column: int) -> list[str]:
        """The conventions that the δs of a layer rest on."""
        layer, row = self.network.layers[column - 1], self.network.row
        notes = []
        for unit, name in enumerate(self.network.names[column]):
            for node in layer.layer_of(row, unit).activation:
                if (kink := node.op.kink) is None:
                    continue
                hits = np.broadcast_to(self.subject.kinks(node), node.shape)
                if node.shape == layer.layer_of(row, unit).net.shape:
                    hits = np.ravel(hits)[layer.net.places[row, unit]]
                note = f"At {name}, {node.op.name} has no derivative: {kink.convention}."
                notes.append(self.subject.either(hits, note))
        return list(filter(None, notes))
