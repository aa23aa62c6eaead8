"""What a picture is about: one record, and the derivatives that are shown of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from minigrad.study.explain.entries import indexed
from minigrad.study.maths import text
from minigrad.study.maths.formula import Formula, derivative
from minigrad.study.record.forward_mode import ForwardMode
from minigrad.study.record.record import Record
from minigrad.study.record.variables import Edge, Variable


@dataclass(frozen=True, eq=False)
class Subject:
    """The *derivative* of v is its gradient ∂root/∂v, or in forward mode its tangent ∂v/∂wrt."""

    record: Record
    entry: tuple[int, ...] = ()  # the one entry of ``wrt`` that is followed
    is_forward: bool = False
    asked_digits: int | None = None
    fault: Variable | None = None  # where an infinity or NaN has its cause

    @property
    def root(self) -> Variable:
        return self.record.root

    @property
    def wrt(self) -> Variable | None:
        return self.record.wrt

    @property
    def digits(self) -> int:
        return self.asked_digits or 4

    def number(self, x: Any) -> str:
        return text.number(x, self.digits)

    def brief(self, x: Any) -> str:
        """A number where many stand together."""
        return text.number(x, self.asked_digits or 3)

    @cached_property
    def wrt_symbol(self) -> Formula:
        assert self.wrt is not None
        return indexed(self.wrt.symbol, self.entry)

    @cached_property
    def between(self) -> set[Variable]:
        """The variables on the paths from the root to ``wrt``."""
        return set(self.record.between())

    @cached_property
    def is_smooth(self) -> bool:
        """Whether the paths to ``wrt`` pass no kink, jump or infinity."""
        is_finite = all(np.isfinite(variable.value).all() for variable in self.between)
        return is_finite and self.between.isdisjoint(self.record.kinked)

    @cached_property
    def has_constants(self) -> bool:
        return any(node.op is None and not node.requires_grad for node in self.record.graph.values)

    @cached_property
    def _forward_mode(self) -> ForwardMode:
        assert self.wrt is not None
        direction = np.zeros_like(self.wrt.value)
        direction[self.entry] = 1
        return ForwardMode(self.record, self.wrt, direction[()])

    def followed(self, variable: Variable) -> Any:
        """Which entries of a variable lie on the paths of the entry that is followed."""
        if not self.entry or variable not in self.between:
            return np.zeros(variable.shape, bool)
        return self._forward_mode.tangents[variable] != 0

    def derivative(self, variable: Variable) -> Any:
        """None for a variable that counts as a constant."""
        if not self.is_forward:
            return variable.grad
        return self._forward_mode.tangents[variable] if variable in self.between else None

    def derivative_name(self, variable: Variable) -> Formula:
        if self.is_forward:
            return derivative(variable.symbol, self.wrt_symbol)
        return self.record.gradient_name(variable)

    def carries(self, edge: Edge) -> bool:
        return not self.is_forward or edge.source in self.between

    def ends(self, edge: Edge) -> tuple[Variable, Variable]:
        """Where a derivative sets out along this edge, and where it arrives."""
        return (edge.source, edge.result) if self.is_forward else (edge.result, edge.source)

    def arriving(self, variable: Variable) -> list[Edge]:
        """The edges whose contributions add up to a variable's derivative."""
        if self.is_forward:
            return self._forward_mode.edges(variable)
        return variable.incoming

    def contribution(self, edge: Edge) -> Any:
        return self._forward_mode.contribution(edge) if self.is_forward else edge.contribution

    def tangent_symbol(self, variable: Variable) -> Formula:
        return self._forward_mode.symbol(variable)

    def tangent_rule(self, edge: Edge) -> Formula:
        """What an edge adds to its result's tangent, in terms of `tangent_symbol` of its source."""
        return edge.pushed(self.tangent_symbol(edge.source))

    @np.errstate(all="ignore")
    def total(self, edges: Sequence[Edge]) -> Any:
        """What these edges, which arrive at one variable, contribute together."""
        variable = self.ends(edges[0])[1]
        if len(edges) == len(self.arriving(variable)):
            return self.derivative(variable)
        return sum(map(self.contribution, edges))

    @cached_property
    def steps(self) -> dict[Variable, int]:
        """The turn of each variable whose local derivatives are used, from 1."""
        if self.is_forward:
            return {v: i for i, v in enumerate(self.record.between()[::-1]) if i}
        return {v: v.step for v in self.record.variables if v.step}
