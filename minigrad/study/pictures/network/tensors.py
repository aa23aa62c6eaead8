"""The dense layers of a graph that is written with matrix products.

A batch may lie along either axis, and be reshaped on its way. So each tensor comes with its
*places*: an array [row, unit] that says where in the flattened tensor each unit's number is.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad.engine.graph import saved_of, view_of, walk
from minigrad.engine.value import Value
from minigrad.study.pictures.network.dense import (
    DenseLayer,
    Entries,
    NotANetwork,
    check_size,
    unit_activation,
)
from minigrad.study.record.layers import Layer
from minigrad.study.record.record import Record
from minigrad.study.record.weighted_sums import Operand, Product


def tensor_layers(record: Record, layers: list[Layer]) -> list[DenseLayer]:
    if any(len(layer.products) > 1 or len(layer.offsets) > 1 for layer in layers):
        raise NotANetwork("a layer adds more than a bias to its product, as a skip connection does")
    operands = [_operands(record, layer.products[0]) for layer in layers]
    check_size([operands[0][0].value.shape[1], *(len(w.value) for _, w, _ in operands)])
    dense: list[DenseLayer] = []
    for layer, (inputs, weights, places) in zip(layers, operands, strict=True):
        if dense:
            _check_feeds(record, dense[-1].out, layer.products[0], inputs, len(dense))
        biases = _biases(record, layer, places, operands[0][0])
        places = _followed(record, layer.products[0].node, places, layer.net)
        net, out = (_entries(record, n, saved_of(n)[0], places) for n in (layer.net, layer.out))
        formula = unit_activation(record, layer)
        dense.append(DenseLayer(inputs, weights, biases, net, out, formula, [[layer]]))
    return dense


def _operands(record: Record, product: Product) -> tuple[Entries, Entries, Any]:
    """The inputs, the weights, and the places of the units in the product."""
    x, weight = np.asarray(product.input.numbers), np.asarray(product.weight.numbers)
    is_left = product.input.position == 0
    refusal = NotANetwork(f"its {product.node.op.name} is no dense layer")
    if weight.ndim not in (1, 2) or not x.size or not x.ndim or (x.ndim > 2 and not is_left):
        raise refusal
    x_places = _numbered(x) if is_left else _numbered(x).T
    inputs = _entries(record, product.input.node, x, x_places.reshape(-1, x_places.shape[-1]))
    # x @ W keeps a unit's weights in a column. W @ x and linear keep them in a row.
    in_columns = is_left and len(product.node.op.operands) == 2
    weight_places = np.atleast_2d(_numbered(weight).T if in_columns else _numbered(weight))
    weights = _entries(record, product.weight.node, weight, weight_places)
    out = saved_of(product.node)[0]
    places = _numbered(out) if is_left else _numbered(out).T
    if not _is_their_product(product.node, inputs.value, weights.value, places):
        raise refusal
    return inputs, weights, places.reshape(len(inputs.value), -1)


@np.errstate(all="ignore")
def _is_their_product(product: Any, inputs: Any, weights: Any, places: Any) -> bool:
    """A check of how the operands were read, since einsum can pair their axes in any way."""
    out, *seen = saved_of(product)
    if inputs.shape[1] != weights.shape[1] or places.size != len(inputs) * len(weights):
        return False
    expected = inputs @ weights.T + (seen[2] if len(product.op.operands) == 3 else 0)
    room = 1e-4 * (np.abs(inputs) @ np.abs(weights.T) + np.abs(expected))
    return not np.any(np.abs(np.ravel(out)[places].reshape(expected.shape) - expected) > room)


def _numbered(array: Any) -> Any:
    return np.arange(np.size(array)).reshape(np.shape(array))


def _entries(record: Record, node: Value | None, seen: Any, places: Any) -> Entries:
    """Entries of an operand. Those of a view of a leaf, such as W.T, are traced to the leaf."""
    value = np.ravel(seen)[places]
    view = view_of(node) if node is not None else None
    if view is not None and view.base.op is None and view.base in record.grads:
        node = view.base
        places = np.ravel(view.part_of(_numbered(record.grads[node])))[places]
    grad = np.ravel(record.grads[node])[places] if node in record.grads else None
    return Entries(value, grad, [node] * value.size, places)


def _followed(record: Record, node: Any, places: Any, end: Value) -> Any:
    """The places of the units at ``end``, after any reshaping on the way there from ``node``."""
    while node is not end:
        user: Any = record.graph.user[node]
        if user.op.is_view:
            moved = np.ravel(user.op(_numbered(saved_of(node)[0]), *saved_of(user)[2:]))
            if not np.array_equal(np.sort(moved), np.arange(places.size)):
                raise NotANetwork("only some units of a layer go on")
            places = np.argsort(moved)[places]
        node = user
    return places


def _biases(record: Record, layer: Layer, places: Any, first_inputs: Entries) -> Entries | None:
    if not layer.offsets:
        return None
    operand, sign = layer.offsets[0]
    if _comes_from(operand, first_inputs.nodes[0]):
        raise NotANetwork("an earlier result is added to a layer, as by a skip connection")
    places = _followed(record, layer.products[0].node, places, operand.user)
    spread = np.broadcast_to(_numbered(operand.numbers), operand.user.shape).ravel()[places]
    if np.any(spread != spread[0]):
        raise NotANetwork("what is added to a layer differs from row to row, so it is no bias")
    biases = _entries(record, operand.node, operand.numbers, spread[0])
    if sign > 0:
        return biases
    grad = None if biases.grad is None else -biases.grad
    return biases._replace(value=-biases.value, grad=grad, sign=-1)


def _comes_from(operand: Operand, earlier: Value | None) -> bool:
    return operand.node is not None and any(node is earlier for node in walk(operand.node))


def _check_feeds(record: Record, out: Entries, product: Product, inputs: Entries, n: int) -> None:
    """A hidden layer must go into the next product whole, in its order, and nowhere else."""
    start: Any = out.nodes[0]
    node = start
    while (user := record.graph.user[node]) is not product.node:
        if user is None:
            raise NotANetwork(f"layer {n} is used more than once, as by a skip connection")
        if not user.op.is_view:  # type: ignore[union-attr]
            raise NotANetwork(f"more than a bias and an activation lies after layer {n}")
        node = user
    is_input = node is product.input.node
    if not (is_input and np.array_equal(_followed(record, start, out.places, node), inputs.places)):
        raise NotANetwork(f"the units of layer {n} are not the inputs of the next")
