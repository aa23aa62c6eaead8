"""A dense network as the units view needs it: plain arrays, each tied to the graph it came from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from minigrad.engine.value import Value
from minigrad.study.maths.formula import Formula
from minigrad.study.record.layers import Layer, activation_formula
from minigrad.study.record.record import Record

MOST_UNITS, MOST_LAYERS = 16, 8


class NotANetwork(ValueError):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f'view="units" draws a chain of dense layers, but {reason}. Use the default view.'
        )


def check_size(widths: list[int]) -> None:
    if max(widths) > MOST_UNITS or len(widths) - 1 > MOST_LAYERS or not min(widths):
        shape = "-".join(map(str, widths[:12])) + "-…" * (len(widths) > 12)
        raise NotANetwork(
            f"at most {MOST_LAYERS} of up to {MOST_UNITS} units, and this network is {shape}"
        )


def unit_activation(record: Record, layer: Layer) -> Formula | None:
    """A layer's activation in the symbol z, unless that is z itself."""
    formula = activation_formula(record, layer)
    if formula.is_symbol:
        return None
    return _of_one_unit(formula) if layer.is_elementwise else formula


def _of_one_unit(formula: Formula) -> Formula:
    """z·Φ(z), where the whole layer has z ⊙ Φ(z)."""
    return replace(formula, shape=(), parts=tuple(map(_of_one_unit, formula.parts)))


class Entries(NamedTuple):
    """An array of numbers from a graph. Each is entry ``places[i]`` of a flattened node."""

    value: Any
    grad: Any  # None if they are constants
    nodes: list[Value | None]  # in the flat order of ``value``; None for a plain number
    places: Any
    sign: int = 1  # −1 for a bias that the graph subtracts

    def origin(self, *index: int) -> tuple[Value | None, int]:
        """The node that holds an entry, and its place there."""
        flat = int(np.ravel_multi_index(index, self.value.shape))
        return self.nodes[flat], int(self.places[index])


@dataclass(frozen=True, eq=False)
class DenseLayer:
    """out = activation(net), where net = inputs·weightsᵀ + biases."""

    inputs: Entries  # [row, from unit]
    weights: Entries  # [to unit, from unit]
    biases: Entries | None  # [to unit]
    net: Entries  # [row, to unit], as is ``out``; its gradient is δ
    out: Entries
    activation: Formula | None  # in the symbol z
    found: list[list[Layer]]  # what the record has: one for all, or one for each [row][unit]

    @cached_property
    @np.errstate(all="ignore")
    def from_elsewhere(self) -> Any:
        """What each weight's gradient has beyond Σ δ × input, as from weight decay."""
        terms = self.net.grad[:, :, None] * self.inputs.value[:, None, :]
        return _beyond(self.weights.grad, terms)

    @cached_property
    def bias_from_elsewhere(self) -> Any:
        """What each bias's gradient has beyond Σ δ, as when units share one bias."""
        return _beyond(self.biases.grad if self.biases else None, self.net.grad)

    @property
    def is_elementwise(self) -> bool:
        """False where the activation mixes the units, as softmax does."""
        return self.found[0][0].is_elementwise

    def layer_of(self, row: int, unit: int) -> Layer:
        return (
            self.found[0][0]
            if len(self.found) == len(self.found[0]) == 1
            else self.found[row][unit]
        )

    def slope(self, row: int, unit: int) -> Any:
        """The derivative of a unit's output by its net input, if that is elementwise."""
        return np.ravel(self.layer_of(row, unit).slope())[self.net.places[row, unit]]


@np.errstate(all="ignore")
def _beyond(grad: Any, terms: Any) -> Any:
    """How much a gradient exceeds the sum of these terms, or 0 where that is only rounding."""
    if grad is None:
        return np.zeros(terms.shape[1:])
    rest = grad - terms.sum(axis=0)
    rounding = 100 * np.finfo(grad.dtype).eps * np.abs(terms).sum(axis=0)
    return np.where(np.abs(rest) > rounding, rest, 0.0)


@dataclass(frozen=True, eq=False)
class Network:
    """The layers, seen for one row of the batch. Column 0 holds the inputs."""

    layers: list[DenseLayer]
    names: list[list[str]]  # by column and unit
    row: int

    @property
    def columns(self) -> list[Entries]:
        return [self.layers[0].inputs, *(layer.out for layer in self.layers)]

    @property
    def widths(self) -> list[int]:
        return [len(names) for names in self.names]

    @property
    def rows(self) -> int:
        return len(self.layers[0].inputs.value)

    def value(self, column: int, unit: int) -> Any:
        return self.columns[column].value[self.row, unit]

    def delta(self, column: int, unit: int) -> Any:
        return self.layers[column - 1].net.grad[self.row, unit]
