"""The layers of a recorded graph, and how the gradient fares on its way back through them."""

from __future__ import annotations

import math
from collections import defaultdict
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from minigrad.engine.graph import saved_of, sources_of
from minigrad.engine.listening import BackwardStep
from minigrad.study.maths.text import norm
from minigrad.study.record.record import Record

_ACTIVATIONS = ("sigmoid", "tanh", "relu", "leaky_relu", "elu", "softplus", "normal_cdf")
_WEIGHINGS = ("linear", "matmul", "conv2d")
_NEAR = 8  # nodes behind an activation, among whose inputs its weights are sought
_ENOUGH_ROWS = 16  # a healthy unit is off for half of the rows, so a few rows prove nothing


class Layer(NamedTuple):
    """The activations that stand equally deep in a graph."""

    number: int  # from 1, at the inputs
    name: str
    op: str
    arriving: float  # the norm of the gradient at its output
    gradient: float  # the norm of δ, the gradient at its input


class DeadUnits(NamedTuple):
    """The ReLU units of one layer that are off for every row, and so get no gradient."""

    name: str
    units: list[int]
    width: int
    rows: int

    @property
    def are_many(self) -> bool:
        """Whether chance cannot explain them. At worst, each new unit is off on a coin's toss."""
        count = len(self.units)
        return count == self.width or count > self.width / 2 + 3 * math.sqrt(self.width / 4)


def by_depth(record: Record) -> list[list[BackwardStep]]:
    """The steps back through each layer, the inputs' end first.

    A layer is found by its activation, so that modules, raw ops, scalars and the steps of a
    recurrence all count. A network without activations has a layer for each matrix product.
    """
    heard = record.steps[::-1]
    names = {hop.op.name for hop in heard}
    marks = _WEIGHINGS if names.isdisjoint(_ACTIVATIONS) else _ACTIVATIONS
    depths: dict[Any, int] = defaultdict(int)
    marked = {}
    for hop in heard:
        node, is_mark = hop[0], hop.op.name in marks
        depths[node] = max(depths[node], depths[sources_of(node)[hop[1]]] + is_mark)
        if is_mark:
            marked[node] = hop
    layers = defaultdict(list)
    for node, hop in marked.items():
        layers[depths[node]].append(hop)
    return [layers[depth] for depth in sorted(layers)]


def measured(record: Record, number: int, steps: list[BackwardStep]) -> Layer:
    op = steps[0].op
    arriving = _norm([hop[2] for hop in steps])
    gradient = _norm([hop[3] for hop in steps]) if op.elementwise else arriving
    return Layer(number, _name(record, steps), op.name, arriving, gradient)


def _norm(parts: list[Any]) -> float:
    return math.hypot(*(norm(part) if part.ndim else part for part in parts))


def _name(record: Record, steps: list[BackwardStep]) -> str:
    """A layer's name. If the user gave its result none, the weights that feed it are named."""
    node, given = steps[0][0], record.names.given
    near = [node]
    for user in islice(near, _NEAR):
        near += [source for source in sources_of(user) if source is not None]
    leaves = [n for n in near if n in given and n.op is None and n.requires_grad]
    weights = max(leaves, key=lambda leaf: leaf.ndim > 1, default=node)  # rather than a bias
    name = given.get(node) or given.get(weights) or record.owner(node).name
    return name if len(steps) == 1 else f"{name} and {len(steps) - 1:,} more"


def dead_units(record: Record, steps: list[BackwardStep]) -> list[DeadUnits]:
    relus = [hop for hop in steps if hop.op.name == "relu"]
    scalars = [hop for hop in relus if not hop[0].ndim]
    found = [_dead(_name(record, [hop]), saved_of(hop[0])[0]) for hop in relus if hop[0].ndim]
    if scalars:  # nothing tells which of them are one unit on different rows
        found.append(_dead(_name(record, scalars), np.array([saved_of(h[0])[0] for h in scalars])))
    return [d for d in found if d.units and (d.rows >= _ENOUGH_ROWS or len(d.units) == d.width)]


def _dead(name: str, out: Any) -> DeadUnits:
    """Units lie along the last axis, except that an image's are its channels."""
    by_unit = np.moveaxis(out, 1, -1) if out.ndim == 4 else out
    off = (by_unit == 0).all(axis=tuple(range(out.ndim - 1))) & bool(out.size)
    return DeadUnits(name, np.flatnonzero(off).tolist(), off.size, out.size // max(off.size, 1))
