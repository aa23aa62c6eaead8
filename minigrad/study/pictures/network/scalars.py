"""The dense layers of a graph that is written in scalars, a unit at a time, as in micrograd."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from minigrad.engine.graph import saved_of
from minigrad.study.maths.formula import Formula
from minigrad.study.pictures.network.dense import (
    DenseLayer,
    Entries,
    NotANetwork,
    check_size,
    unit_activation,
)
from minigrad.study.record.layers import Layer
from minigrad.study.record.record import Record
from minigrad.study.record.weighted_sums import Operand


class Number(NamedTuple):
    identity: int  # of its node, since == on Values compares their numbers
    value: float
    node: Any  # None if it is plain


def _number(node: Any, value: Any) -> Number:
    return Number(id(node), float(value), node)


class Unit:
    """One neuron, for one row of the batch."""

    def __init__(self, layer: Layer) -> None:
        if any(np.size(product.node) != 1 for product in layer.products) or layer.net.shape:
            raise NotANetwork("it has no matrix product and is not written in scalars")
        biases = [offset.operand for offset in layer.offsets]
        is_computed = any(bias.node is not None and bias.node.op for bias in biases)
        if len(biases) > 1 or is_computed or any(offset.sign < 0 for offset in layer.offsets):
            raise NotANetwork("more than a bias is added to a weighted sum")
        self.layer = layer
        self.weights = _numbers(product.weight for product in layer.products)
        self.inputs = _numbers(product.input for product in layer.products)
        self.bias = _numbers(biases)


def _numbers(operands: Iterable[Operand]) -> tuple[Number, ...]:
    return tuple(_number(operand.node, operand.numbers) for operand in operands)


def scalar_layers(record: Record, found: list[Layer]) -> list[DenseLayer]:
    by_output = {layer.out: Unit(layer) for layer in found}
    hidden = {x.node for unit in by_output.values() for x in unit.inputs}
    last_layers: dict[tuple[Number, ...], list[Unit]] = {}
    for out, unit in by_output.items():
        if out not in hidden:
            last_layers.setdefault(unit.inputs, []).append(unit)
    rows = [_layers_behind(record, last, by_output) for last in last_layers.values()]
    if not rows:
        raise NotANetwork("it has no matrix product and no weighted sum")
    if len({_parameters(row) for row in rows}) > 1:
        raise NotANetwork("its weighted sums do not line up in layers")
    check_size([len(rows[0][0][0].inputs), *map(len, rows[0])])
    return [_layer(record, list(batch)) for batch in zip(*rows, strict=True)]


def _layers_behind(
    record: Record, last: list[Unit], by_output: dict[Any, Unit]
) -> list[list[Unit]]:
    """The layers that lead to these units, first to last."""
    layers = [last]
    while before := [by_output[x.node] for x in layers[-1][0].inputs if x.node in by_output]:
        is_whole = len(set(before)) == len(layers[-1][0].inputs)
        if not is_whole or any(unit.inputs != before[0].inputs for unit in before):
            raise NotANetwork("some unit does not take all of the layer before it, and only that")
        if any(len(record.graph.users[unit.layer.out]) != len(layers[-1]) for unit in before):
            raise NotANetwork("a hidden unit is also used elsewhere, as by a skip connection")
        layers.append(before)
    if any(x.node is not None and x.node.op and x.node.requires_grad for x in layers[-1][0].inputs):
        raise NotANetwork("something other than a layer computes an input of its weighted sums")
    return layers[::-1]


def _parameters(row: list[list[Unit]]) -> tuple[Any, ...]:
    return tuple(tuple((unit.weights, unit.bias) for unit in layer) for layer in row)


def _layer(record: Record, batch: list[list[Unit]]) -> DenseLayer:
    units = batch[0]
    found = [[unit.layer for unit in row] for row in batch]
    biases = [unit.bias[0] if unit.bias else _number(None, 0) for unit in units]
    return DenseLayer(
        _entries(record, [row[0].inputs for row in batch]),
        _entries(record, [unit.weights for unit in units]),
        _entries(record, [biases], flat=True) if any(unit.bias for unit in units) else None,
        _entries(record, [[_result(layer.net) for layer in row] for row in found]),
        _entries(record, [[_result(layer.out) for layer in row] for row in found]),
        _shared_activation(record, [layer for row in found for layer in row]),
        found,
    )


def _result(node: Any) -> Number:
    return _number(node, saved_of(node)[0])


def _shared_activation(record: Record, layers: list[Layer]) -> Formula | None:
    formulas = [unit_activation(record, layer) for layer in layers]
    if len(set(map(str, formulas))) > 1:
        raise NotANetwork("the units of one layer have different activations")
    return formulas[0]


def _entries(record: Record, table: list[Any], flat: bool = False) -> Entries:
    shape = (-1,) if flat else (len(table), -1)
    nodes = [x.node for row in table for x in row]
    value = np.reshape([x.value for row in table for x in row], shape)
    grad = None
    if all(node in record.grads for node in nodes):
        grad = np.reshape([record.grads[node] for node in nodes], shape)
    return Entries(value, grad, nodes, np.zeros(value.shape, int))
