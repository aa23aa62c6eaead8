"""Finds the dense layers in a record, for the units view."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from minigrad.study.pictures.markup import clipped
from minigrad.study.record.record import Record
from minigrad.study.record.variables import Variable

MOST_UNITS, MOST_LAYERS = 16, 8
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
                "x @ W + b, with at most one op, such as tanh or relu, between one and the next"
            )
        self.columns = [layers[0].inputs, *(layer.out for layer in layers)]
        self.widths = [column.shape[-1] for column in self.columns]
        if max(self.widths) > MOST_UNITS or len(layers) > MOST_LAYERS:
            raise ValueError(
                f'view="units" draws up to {MOST_LAYERS} layers of {MOST_UNITS} units, and this '
                f"network is {clipped('-'.join(map(str, self.widths)), 40)}: use the default view"
            )
        self.rows = int(np.prod(layers[0].inputs.shape[:-1]))
        if row not in range(self.rows):
            raise ValueError(f"row={row!r} is not in this batch of {self.rows}")
        self.row = int(row)

    def at(self, array: Any, unit: int) -> Any:
        return array.reshape(self.rows, -1)[self.row, unit]

    def name(self, column: int, unit: int) -> str:
        variable = self.columns[column]
        usual = "x" if column == 0 else "o" if column == len(self.layers) else f"h{column}"
        return f"{usual if variable.generated else clipped(variable.name, 9)}[{unit}]"

    def delta(self, column: int, unit: int) -> Any:
        return self.at(self.layers[column - 1].net.grad, unit)


def _layer_at(variable: Variable) -> Layer | None:
    """The dense layer whose product is this variable, if it is one."""
    op, inputs = variable.node.op, variable.inputs
    if op is None or op.name not in ("linear", "matmul") or len(inputs) < 2:
        return None
    x, weight, bias = [*inputs, None][:3]
    assert x and weight
    transposed = op.name == "matmul" and len(weight.shape) == 2
    if op.name == "matmul" and not transposed:  # W @ x
        x, weight = weight, x
    if op_name(weight) in ("transpose", "swapaxes") and len(weight.shape) == 2:  # x @ W.T
        weight, transposed = weight.inputs[0], not transposed
    if len(weight.shape) != 2 or not weight.is_leaf or variable.grad is None:
        return None
    net = variable
    if op.name == "matmul" and (after := _next(net, 2)) and op_name(after) == "add":
        other = next(v for v in after.inputs if v is not net)
        if other.is_leaf and other.value.size in (1, net.shape[-1]):
            net, bias = after, other
    after = _next(net, 1)
    out = after if after and op_name(after) not in _NOT_ACTIVATIONS else net
    return Layer(x, weight, transposed, bias, net, out)


def _next(variable: Variable, inputs: int) -> Variable | None:
    """The one user of this variable, if that is elementwise and has so many inputs."""
    if len(variable.incoming) != 1 or not (edge := variable.incoming[0]).is_elementwise:
        return None
    fits = len(edge.result.inputs) == inputs and edge.result.shape == variable.shape
    return edge.result if fits else None


def op_name(variable: Variable) -> str | None:
    return variable.node.op.name if variable.node.op else None
