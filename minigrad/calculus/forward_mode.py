"""Forward mode: one sweep from the inputs on, which gives each node its tangent.

A node's tangent is how fast it changes as the inputs move. It comes from the same rules as the
gradients do. A rule takes ``g`` to ``g·J``, where J is the op's Jacobian, and here we need ``J·t``.
"""

import functools
from collections.abc import Container, Iterable, Mapping
from typing import Any

import numpy as np

from minigrad import ops, trees
from minigrad.calculus.forward_pass import ForwardPass, active_nodes, gradients_within
from minigrad.engine.graph import numbers_of, saved_of, sources_of, wrap
from minigrad.engine.higher_order import as_values
from minigrad.engine.no_grad import recording
from minigrad.engine.value import Value
from minigrad.ops.op import Tensor
from minigrad.ops.shapes import sum_to_match


@np.errstate(all="ignore")  # as in a backward pass, an infinite slope is a result
def tangents(
    nodes: Iterable[Value],
    seeds: Mapping[Value, Tensor],
    on_values: bool = False,
    keep: Container[Value] | None = None,
) -> dict[Value, Tensor]:
    """The tangent of each of the ``nodes``, oldest first, that depends on a Value in ``seeds``.

    With ``on_values`` the tangents are graphs. With ``keep``, any other is freed once used.

    >>> x = Value(3.0)
    >>> y = x * x
    >>> print(tangents(mg.walk(y), {x: np.float64(1)})[y])
    6.0
    """
    nodes = list(nodes)
    found = dict(seeds)
    last_user = {source: node for node in nodes for source in sources_of(node)}
    for node in nodes:
        given = [found.get(source) for source in sources_of(node)]
        if node not in seeds and node.requires_grad and any(t is not None for t in given):
            found[node] = _tangent_of(node, given, on_values)
        for source in sources_of(node) if keep is not None else ():
            if last_user[source] is node and source not in keep:  # type: ignore[operator]
                found.pop(source, None)
    return found


def output_tangents(forward: ForwardPass, seeds: dict[Value, Tensor]) -> list[Tensor]:
    """The tangent of each output of a function, given those of variables."""
    on_values, outputs = forward.runs_on_values, trees.leaves(forward.output)
    if not on_values:
        seeds = {x: numbers_of(seed) for x, seed in seeds.items()}
    found = tangents(forward.active, seeds, on_values, keep=set(outputs))
    return [found[y] if y in found else ops.zeros_like(y) for y in outputs]


def _tangent_of(node: Value, given: list[Tensor], on_values: bool) -> Tensor:
    op: Any = node.op
    if op.rearranges:  # it is linear, so it does to the tangents what it did to the numbers
        arguments = list(_arguments(node, on_values)[1:])
        for i in op.operands:
            arguments[i] = ops.zeros_like(arguments[i]) if given[i] is None else given[i]
        return _like(op(*arguments), node)
    parts = [push_forward(node, i, t, on_values) for i, t in enumerate(given) if t is not None]
    return functools.reduce(ops.add, parts)


def push_forward(node: Value, i: int, tangent: Tensor, on_values: bool = False) -> Tensor:
    """The Jacobian-vector product (JVP): what the tangent of input ``i`` adds to a node's."""
    op: Any = node.op
    rule, arguments = op.rules[i], _arguments(node, on_values)
    if on_values and not isinstance(tangent, Value):
        tangent = wrap(tangent[()])
    if op.elementwise:  # its Jacobian is diagonal, so g·J and J·t are one formula
        return _like(rule(_like(tangent, node), *arguments), node)

    # Any rule is linear in g. So its own derivative by g, wherever g is, is J transposed again.
    with recording():
        g = wrap(ops.ones_like(node), requires_grad=True)
        part = sum_to_match(rule(g, *arguments), numbers_of(sources_of(node)[i]))
    active = active_nodes([part], [g])[0] if isinstance(part, Value) else {}
    grads = gradients_within(part, tangent, active, [g], on_values)
    return grads[g] if g in grads else ops.zeros_like(node)


def _arguments(node: Value, on_values: bool) -> tuple[Any, ...]:
    return as_values(node) if on_values else saved_of(node)


def _like(tangent: Tensor, node: Value) -> Tensor:
    if tangent.shape != node.shape:
        tangent = ops.broadcast_to(tangent, node.shape)
    return tangent if tangent.dtype == node.dtype else ops.astype(tangent, node.dtype)
