"""Units that are off for every row, and so pass no gradient back: dead ReLUs and their like."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from minigrad import ops
from minigrad.engine.graph import order_of, sources_of
from minigrad.study.diagnose.wording import LISTED, ranges
from minigrad.study.record.layers import Layer, is_piecewise, layer_name, lone_curve
from minigrad.study.record.record import Record

_ENOUGH_ROWS = 16  # a healthy unit is off for half of the rows, so a few rows prove nothing


class DeadUnits(NamedTuple):
    """The units of one layer that are off for every row."""

    name: str
    units: list[int]
    width: int
    rows: int

    @property
    def are_many(self) -> bool:
        """Whether chance cannot explain them. At worst, each new unit is off on a coin's toss."""
        count = len(self.units)
        return count == self.width or count > self.width / 2 + 3 * math.sqrt(self.width / 4)

    @property
    def are_certain(self) -> bool:
        return self.rows >= _ENOUGH_ROWS or len(self.units) == self.width


def units_off(record: Record, layers: list[Layer]) -> list[DeadUnits]:
    """An entry for each layer whose activation can be off, even if none of its units is."""
    tensors: dict[Any, list[Layer]] = {}  # a loop over samples or time uses the same weights
    neurons: dict[int, list[Layer]] = {}
    for layer in [*layers, *_between_layers(record, layers)]:
        if not _can_be_off(layer):
            continue
        if layer.out.ndim:
            key = (*map(id, layer.weights), layer.out.shape) if layer.weights else layer
            tensors.setdefault(key, []).append(layer)
        else:
            neurons.setdefault(layer.depth, []).append(layer)
    return [
        *(_of_tensors(record, uses) for uses in tensors.values()),
        *(_of_neurons(record, column) for column in neurons.values()),
    ]


def _can_be_off(layer: Layer) -> bool:
    """False too for a step function, which has the rule of floor, and is never on."""
    has_step = any(node.op.rules == ops.floor.rules for node in layer.activation)
    is_gated = layer.is_elementwise and is_piecewise(layer.activation)
    return is_gated and not has_step and layer.out.size > 0


def _between_layers(record: Record, layers: list[Layer]) -> list[Layer]:
    """The ReLUs that follow no weighted sum directly, as after pooling."""
    known = {node for layer in layers for node in layer.activation}
    end = max((order_of(layer.net) for layer in layers), default=0)
    found = [
        node
        for node in record.grads
        if node.op and node.op.kink and node not in known and order_of(node) < end and node.ndim
    ]
    return [lone_curve(node, None) for node in sorted(found, key=order_of) if _is_gate(node)]


def _is_gate(node: Any) -> bool:
    moving = [x for x in sources_of(node) if x is not None and x.requires_grad]
    return is_piecewise([node]) and len(moving) == 1 and moving[0].shape == node.shape


def _of_tensors(record: Record, uses: list[Layer]) -> DeadUnits:
    off = np.array([layer.slope() == 0 for layer in uses])
    by_unit = [np.moveaxis(off, axis, 0) for axis in _unit_axes(uses[0])]
    dead = max((x.reshape(len(x), -1).all(axis=1) for x in by_unit), key=np.mean)
    name = layer_name(record, uses[:1])
    return DeadUnits(name, np.flatnonzero(dead).tolist(), dead.size, off.size // dead.size)


def _unit_axes(layer: Layer) -> list[int]:
    """Where the units may lie, from the back: an image's are its channels."""
    ndim = layer.out.ndim
    product = layer.products[0] if layer.products else None
    if product and product.node.op.is_product and np.ndim(product.weight.numbers) == 2:
        return [-2 if product.weight.position == 0 and ndim > 1 else -1]  # W @ X, or X @ W
    return {3: [-1, -3], 4: [-3]}.get(ndim, [-1])


def _of_neurons(record: Record, column: list[Layer]) -> DeadUnits:
    rows: dict[Any, list[bool]] = {}
    for neuron in column:
        rows.setdefault(tuple(map(id, neuron.weights)) or neuron, []).append(neuron.slope() == 0)
    dead = [unit for unit, off in enumerate(rows.values()) if all(off)]
    return DeadUnits(layer_name(record, column), dead, len(rows), min(map(len, rows.values())))


def report(dead: list[DeadUnits]) -> list[str]:
    if not dead:
        return []
    lines = ["Dead ReLUs, which pass no gradient back:", *map(describe, dead[:LISTED])]
    if len(dead) > LISTED:
        lines.append(f"and {len(dead) - LISTED:,} more layers")
    if not any(layer.are_many for layer in dead):
        return [*lines, "This many can come from the initial weights alone."]
    return [*lines, "Try: leaky_relu, a lower learning rate, or centred inputs."]


def report_uncertain(off: list[DeadUnits]) -> list[str]:
    """On the layers where more units are off than is usual, but on too few rows to be sure."""
    doubtful = [layer for layer in off if layer.are_many and not layer.are_certain]
    if not doubtful:
        return []
    heading = f"Too few rows to tell whether these ReLUs are dead. That takes {_ENOUGH_ROWS}:"
    return [heading, *map(describe, doubtful[:LISTED])]


def describe(dead: DeadUnits) -> str:
    rows = f"for all {dead.rows:,} rows" if dead.rows > 1 else "for this input"
    if len(dead.units) == dead.width:
        return f"{dead.name}: every unit is off {rows}"
    count = f"{len(dead.units):,} of {dead.width:,} units"
    return f"{dead.name}: {count} off {rows} ({ranges(dead.units)})"
