"""How the gradient fares on its way back through the layers: whether it vanishes or explodes."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from minigrad import ops
from minigrad.engine.graph import saved_of, sources_of
from minigrad.study.diagnose.wording import ranges
from minigrad.study.maths.text import norm, number
from minigrad.study.record.layers import Layer, activation_name, is_piecewise, layer_name
from minigrad.study.record.record import Record

_FAR = 1000  # a layer's gradient is this many times smaller or larger than what reached the last


class LayerGradient(NamedTuple):
    """The size of the gradient in a layer, or in the neurons, gates or samples that make one up."""

    number: int  # its depth: from 1, at the inputs
    name: str
    arriving: float  # the norm of the gradient at its output
    gradient: float  # the norm of δ, the gradient at its net input
    start: float  # the norm of the gradient that reached the last layer after it
    parts: list[Layer]

    @property
    def vanishes(self) -> bool:
        return 0 < self.start < math.inf and self.gradient < self.start / _FAR

    @property
    def explodes(self) -> bool:
        return 0 < self.start < math.inf and self.gradient > self.start * _FAR

    def __repr__(self) -> str:
        return f"<layer {self.number} ({self.name}): gradient {number(self.gradient)}>"


def measure(record: Record, layers: list[Layer]) -> list[LayerGradient]:
    """The gradient in each layer, from the inputs on."""
    groups = _side_by_side(layers)
    starts = _starts(record, groups)
    found = []
    for group in groups:
        arriving = _norm([record.grads[layer.out] for layer in group])
        gradient = _norm([record.grads[layer.net] for layer in group])
        start = max(starts.get(layer.net, 0.0) for layer in group)
        name = layer_name(record, group)
        found.append(LayerGradient(group[0].depth, name, arriving, gradient, start, group))
    return sorted(found, key=lambda layer: layer.number)


def _side_by_side(layers: list[Layer]) -> list[list[Layer]]:
    """Of equal depth: all scalar neurons, and the tensor layers that share weights or an input.

    One neuron may well be off. But of two separate towers, a healthy one must not hide the other.
    """
    groups: list[list[Layer]] = []
    by_key: dict[tuple[int, int], list[Layer]] = {}
    for layer in layers:
        shared = [*layer.weights, *(product.input.node for product in layer.products)]
        marks = [id(x) for x in shared if x is not None] if layer.net.ndim else [0]
        keys = [(layer.depth, mark) for mark in marks]
        group = next((by_key[key] for key in keys if key in by_key), [])
        if not group:
            groups.append(group)
        group.append(layer)
        by_key.update(dict.fromkeys(keys, group))
    return groups


def _starts(record: Record, groups: list[list[Layer]]) -> dict[Any, float]:
    """For each node, the largest gradient that reached a last layer which depends on it."""
    starts: dict[Any, float] = {}
    for group in groups:
        last = [layer for layer in group if layer.is_last]
        if last:
            start = _norm([_start_of(record, layer) for layer in last])
            starts.update(dict.fromkeys((layer.net for layer in last), start))
    for node in reversed(record.graph.values):
        if node in starts:
            for source in sources_of(node):
                starts[source] = max(starts[node], starts.get(source, 0.0))
    return starts


def _start_of(record: Record, last: Layer) -> Any:
    """The gradient with which the way back starts. A saturated output counts as a loss on it."""
    arriving, delta = record.grads[last.out], record.grads[last.net]
    may_saturate = last.is_elementwise and (bool(last.products) or _is_flat_beyond(last))
    return arriving if may_saturate and _norm([arriving]) > _norm([delta]) else delta


@np.errstate(all="ignore")
def _is_flat_beyond(curve: Layer) -> bool:
    """Whether a lone curve's slope stays gentle a step further out. That of cos at 0 does not."""
    node, position = (
        curve.out,
        next(i for i, x in enumerate(sources_of(curve.out)) if x is curve.net),
    )
    arguments = list(saved_of(node)[1:])
    arguments[position] = arguments[position] + np.copysign(1, arguments[position])
    slope = node.op.rules[position](np.ones(node.shape), node.op.compute(arguments), *arguments)
    return bool(np.all(np.abs(slope) <= 0.25))


def _norm(parts: list[Any]) -> float:
    return math.hypot(*(norm(part) if part.ndim else part for part in parts))


def report(
    record: Record, kind: str, found: list[LayerGradient], layers: list[LayerGradient]
) -> list[str]:
    """What to say of the layers ``found``, whose gradients are "Vanishing" or "Exploding"."""
    if not found:
        return []
    numbers = sorted({layer.number for layer in found})
    extreme = min if kind == "Vanishing" else max
    worst = extreme(reversed(found), key=lambda layer: layer.gradient / layer.start)
    path = _path_from(record, worst, layers)
    return [
        f"{kind} gradient in layer{'s' * (len(numbers) > 1)} {ranges(numbers)} "
        f"of {layers[-1].number}.",
        f"Its norm is {number(worst.start)} on reaching layer {path[-1].number}, "
        f"and {number(worst.gradient)} behind layer {worst.number} ({worst.name}).",
        *_cause(record, path),
    ]


def _path_from(
    record: Record, first: LayerGradient, layers: list[LayerGradient]
) -> list[LayerGradient]:
    """The layers through which the gradient came to this one, from it on."""
    after = {part.out for part in first.parts}
    for node in record.graph.values:
        if not after.isdisjoint(sources_of(node)):
            after.add(node)
    path = [first]
    for layer in layers:
        if layer.number > path[-1].number and any(part.net in after for part in layer.parts):
            path.append(layer)
    return path


def _cause(record: Record, path: list[LayerGradient]) -> list[str]:
    worst = path[0]
    if worst.gradient == 0 and worst.arriving:
        return [f"The slope of {_activation(record, worst)} is 0 throughout that layer."]
    if worst.gradient == 0:
        after = f"layer {path[1].number} ({path[1].name})" if path[1:] else "what follows"
        return [f"Nothing comes back through {after}.", "Try: check for weights that are all 0."]
    if not all(0 < x < math.inf for layer in path for x in (layer.gradient, layer.arriving)):
        return []

    # In logarithms, the whole change is a sum: of each activation's part and each layer's weights'.
    whole = math.log(worst.gradient) - math.log(worst.start)
    for before, layer in pairwise(path):
        part = math.log(before.arriving) - math.log(layer.gradient)
        if part / whole > 0.75:
            return [
                f"The weights of layer {layer.number} ({layer.name}) alone multiply it by "
                f"{number(before.arriving / layer.gradient, 2)}.",
                f"Try: {'smaller' if whole > 0 else 'larger'} initial weights in that layer.",
            ]
    slopes: dict[str, float] = {}
    curved = [layer for layer in path if layer.parts[0].activation]
    for layer in curved:
        name = _activation(record, layer)
        slopes[name] = slopes.get(name, 0) + math.log(layer.gradient) - math.log(layer.arriving)
    count = max(1, len(path) - (not path[-1].parts[0].activation))
    each, slope = math.exp(whole / count), math.exp(sum(slopes.values()) / count)
    line = f"A layer multiplies it by about {number(each, 2)}"
    if not slopes:
        return [f"{line}.", f"Try: {_remedy(each, slope, '', worst.parts[0])}."]
    chief = max(slopes, key=lambda name: abs(slopes[name]))
    example = next(layer.parts[0] for layer in curved if _activation(record, layer) == chief)
    if count > 1:
        source = chief if len(slopes) == 1 else f"the activations (mostly {chief})"
        line += f": {number(slope, 2)} from {source} and {number(each / slope, 2)} from the weights"
    return [f"{line}.", f"Try: {_remedy(each, slope, chief, example)}."]


def _activation(record: Record, layer: LayerGradient) -> str:
    return activation_name(record, layer.parts[0])


def _remedy(each: float, slope: float, activation: str, example: Layer) -> str:
    if each > 1:
        return "smaller initial weights, normalisation, or optim.clip_grad_norm_"
    if slope < 0.1 and is_piecewise(example.activation):
        return f"leaky_relu or a lower learning rate, since {activation} is off nearly everywhere"
    if slope < 0.1:
        return f"smaller weights or scaled inputs, since {activation} is saturated"
    if example.out.op is ops.sigmoid:
        return "tanh or relu, since the slope of sigmoid is at most 0.25"
    if slope <= 0.25:
        return f"tanh or relu, which are steeper than {activation}"
    return "larger initial weights (Glorot's or He's), normalisation, or residual connections"
