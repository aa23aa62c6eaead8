"""Finds the weighted sums of a graph, whether one op computes them or many scalars do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from minigrad import ops
from minigrad.engine.graph import Kind, kind_of, saved_of, sources_of, view_of
from minigrad.engine.value import Value
from minigrad.ops.shapes import _sum
from minigrad.study.record.graph import Graph

# What a node was computed from: weights and data alone, their entrywise product, a matrix product.
_NO_PRODUCT, _ENTRYWISE, _MATRIX = range(3)


class Operand(NamedTuple):
    """Argument number ``position`` of the op that made ``user``."""

    user: Any
    position: int

    @property
    def node(self) -> Any:
        """The Value that it was, or None if it was plain."""
        return sources_of(self.user)[self.position]

    @property
    def numbers(self) -> Any:
        return saved_of(self.user)[self.position + 1]

    @property
    def parameter(self) -> Value | None:
        """The parameter, frozen or not, that it is or is a view of."""
        node = self.node
        if node is not None and (view := view_of(node)) is not None:
            node = view.base
        is_parameter = node is not None and kind_of(node) in (Kind.PARAMETER, Kind.VARIABLE)
        return node if is_parameter else None


class Product(NamedTuple):
    node: Any
    weight: Operand
    input: Operand


class Offset(NamedTuple):
    """What is added to the products: a bias, or a skip connection."""

    operand: Operand
    sign: int


@dataclass(eq=False)
class WeightedSum:
    """``stages`` are the nodes that hold the sum as it grows. The last holds all of it."""

    products: list[Product]
    stages: list[Any]
    offsets: list[Offset] = field(default_factory=list)


def weighted_sums(graph: Graph, names: Mapping[Value, str]) -> list[WeightedSum]:
    """Each weighted sum, taken as far as anything is added to it."""
    behind: dict[Any, int] = {None: _NO_PRODUCT}
    sums: dict[Any, WeightedSum] = {}  # by the last of their stages
    for node in graph.values:
        behind[node] = max([behind[source] for source in sources_of(node)], default=_NO_PRODUCT)
        op = node.op
        if op is None or not node.requires_grad or node in graph.made_by_rules:
            continue
        if product := _product_at(node, behind, names):
            behind[node] = max(behind[node], _MATRIX if op.is_product else _ENTRYWISE)
            if op.is_product and graph.user.get(product.weight.node) is node:
                _forget_entrywise(sums, product.weight.node)
            built_in_bias = [Offset(Operand(node, i), 1) for i in op.operands if i > 1]
            sums[node] = WeightedSum([product], [node], built_in_bias)
        elif op is ops.add or op is ops.subtract:
            _add(sums, graph, node)
        elif _carries_on(sums, graph, node):
            sums[node] = sums.pop(sources_of(node)[0])
            sums[node].stages.append(node)
    return list(sums.values())


def _product_at(node: Any, behind: Mapping[Any, int], names: Mapping[Value, str]) -> Product | None:
    """The node as weights times an input, if it is that."""
    if not (node.op.is_product or node.op is ops.multiply):
        return None
    left, right = Operand(node, 0), Operand(node, 1)
    if left.node is right.node and left.node is not None:
        return None
    if node.op is ops.multiply:
        weights = [x for x in (left, right) if x.parameter is not None]
        # 2·W only scales a matrix, where 2·w may be a neuron with the input 2.
        if node.ndim and any(x.node is None and not np.ndim(x.numbers) for x in (left, right)):
            return None
    elif len(node.op.operands) > 2:  # as in linear(x, weight, bias)
        weights = [right]
    else:  # in attention, both sides come from layers
        weights = [x for x in (left, right) if behind[x.node] < _MATRIX]
    if not weights:
        return None
    if len(weights) == 2:
        weights.sort(key=lambda x: _likeness_to_weights(x, behind, names), reverse=True)
    return Product(node, weights[0], right if weights[0] is left else left)


def _likeness_to_weights(
    operand: Operand, behind: Mapping[Any, int], names: Mapping[Value, str]
) -> tuple[Any, ...]:
    """The signs that tell weights from an input, the surest first."""
    parameter, shape = operand.parameter, np.shape(operand.numbers)
    name = "" if parameter is None else names.get(parameter, "")
    is_one_sample = len(shape) == 2 and shape[0 if operand.position == 0 else 1] == 1
    return (
        name.rpartition(".")[2].lower().startswith("w"),
        parameter is not None,
        operand.node is not None and operand.node.requires_grad,
        -behind[operand.node],
        len(shape) == 2,
        not is_one_sample,
        len(shape) == 2 and operand.position == 1,
    )


def _forget_entrywise(sums: dict[Any, WeightedSum], weight: Value) -> None:
    """W ⊙ mask looked like a layer, until it was used as the weights of one."""
    if weight in sums and not sums[weight].products[0].node.op.is_product:
        del sums[weight]


def _add(sums: dict[Any, WeightedSum], graph: Graph, node: Value) -> None:
    """Join the sums on the two sides of an addition, or give one of them an offset."""
    sides = [Operand(node, 0), Operand(node, 1)]
    is_sum = [x.node in sums and graph.user[x.node] is node for x in sides]
    is_sum = [fits and x.node.shape == node.shape for fits, x in zip(is_sum, sides, strict=True)]
    if not is_sum[0] and (node.op is ops.subtract or not is_sum[1]):
        return  # 1 − w·x is a margin or an error
    total, *others = [sums.pop(x.node) for fits, x in zip(is_sum, sides, strict=True) if fits]
    for other in others:
        total.products += other.products
        total.offsets += other.offsets
    if not others:
        offset = sides[is_sum.index(False)]
        starts_a_sum = offset.node is None and type(offset.numbers) is int and offset.numbers == 0
        if not starts_a_sum:
            total.offsets.append(Offset(offset, -1 if node.op is ops.subtract else 1))
    total.stages.append(node)
    sums[node] = total


def _carries_on(sums: dict[Any, WeightedSum], graph: Graph, node: Any) -> bool:
    """Whether an op only reshapes a sum, or adds up entrywise products, as in (w * x).sum()."""
    source: Any = sources_of(node)[0]
    is_only_use = source in sums and graph.user[source] is node
    if not is_only_use:
        return False
    if node.op.is_view:
        return bool(node.size == source.size)
    return node.op is _sum and source.op is ops.multiply
