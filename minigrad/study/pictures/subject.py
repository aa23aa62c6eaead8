"""What a picture is about: one record, and the derivatives that are shown of it.

Pictures read and write every number through their `Subject`, and so every sentence that depends on
one. The live page can then draw the same picture with a subject that leaves slots for them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from minigrad.engine.value import Value
from minigrad.study.explain.entries import indexed, one_hot
from minigrad.study.maths import text
from minigrad.study.maths.digits import enough_digits, sum_of_products, with_numbers
from minigrad.study.maths.formula import Formula, derivative
from minigrad.study.record.conventions import kinks_at
from minigrad.study.record.faults import Fault, first_fault, is_spoiled
from minigrad.study.record.forward_mode import ForwardMode
from minigrad.study.record.record import Record
from minigrad.study.record.variables import Edge, Variable

MOST_PATHS = 4
CAUSE = "⚠ An infinity or NaN has its cause at {name}: {summary}."


def size(*arrays: Any) -> float:
    """The norm of all these entries together."""
    if len(arrays) == 1 and isinstance(arrays[0], float):  # a graph of scalars has very many
        return abs(float(arrays[0]))
    return text.norm(arrays[0] if len(arrays) == 1 else list(map(text.norm, arrays)))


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

    @cached_property
    def wrt_symbol(self) -> Formula:
        assert self.wrt is not None
        return indexed(self.wrt.symbol, self.entry)

    @cached_property
    def between(self) -> set[Variable]:
        """The variables on the paths from the root to ``wrt``."""
        return set(self.record.between())

    @cached_property
    def paths(self) -> list[tuple[Edge, ...]]:
        """Each path from the root to ``wrt``, if they are few enough to write out."""
        return self.record.paths(limit=MOST_PATHS) or []

    @cached_property
    def is_smooth(self) -> bool:
        """Whether the paths to ``wrt`` pass no kink, jump or infinity."""
        is_finite = not any(is_spoiled(variable.value) for variable in self.between)
        return is_finite and self.between.isdisjoint(self.record.kinked)

    @cached_property
    def has_constants(self) -> bool:
        return any(node.op is None and not node.requires_grad for node in self.record.graph.values)

    @cached_property
    def _forward_mode(self) -> ForwardMode:
        assert self.wrt is not None
        return ForwardMode(self.record, self.wrt, one_hot(self.wrt.value, self.entry))

    def followed(self, variable: Variable) -> Any:
        """Which entries of a variable lie on the paths of the entry that is followed."""
        if not self.entry or variable not in self.between:
            return np.zeros(variable.shape, bool)
        return self._forward_mode.tangents[variable] != 0

    def value(self, variable: Variable) -> Any:
        return variable.value

    def value_of(self, symbol: Formula) -> Any:
        return symbol.value

    def gradient(self, variable: Variable) -> Any:
        return variable.grad

    def multiplier(self, edge: Edge) -> Any:
        return edge.multiplier

    def size(self, *arrays: Any) -> Any:
        return size(*arrays)

    def recorded(self, x: Any) -> Any:
        """What was read from this subject, as plain numbers by which to choose a scale."""
        return x

    def kinks(self, node: Value) -> Any:
        return kinks_at(node)

    def rules_of(self, edge: Edge) -> Edge:
        """The edge to ask for formulas."""
        return edge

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
        return self.rules_of(edge).pushed(self.tangent_symbol(edge.source))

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

    # Numbers as text

    def number(self, x: Any) -> str:
        return text.number(x, self.digits)

    def brief(self, x: Any) -> str:
        """A number where many stand together."""
        return text.number(x, self.asked_digits or 3)

    def numbers(self, x: Any) -> str:
        return text.numbers(x, self.digits)

    def factor(self, x: Any) -> str:
        return text.factor(x, self.digits)

    def with_numbers(self, formula: Formula, result: Any) -> str:
        """A formula whose symbols hold numbers that were read from this subject, in numbers."""
        return with_numbers(formula, result, self.digits).text

    def sum_of_products(self, terms: Sequence[Sequence[Any]], result: Any) -> str:
        return sum_of_products(terms, result, self.digits)

    def factors(self, terms: Sequence[Sequence[Any]], result: Any) -> list[str]:
        """Each factor of a sum of products by itself. They all get the digits that any needs."""

        def compute(*numbers: Any) -> Any:
            each = iter(numbers)
            return sum(math.prod(next(each) for _ in term) for term in terms)

        numbers = [x for term in terms for x in term]
        digits = enough_digits(compute, numbers, result, self.digits)
        return [text.factor(x, digits) for x in numbers]

    # Sentences that depend on numbers

    def either(self, condition: Any, if_any: str, otherwise: str = "") -> str:
        return if_any if np.any(condition) else otherwise

    def paragraph(self, sentences: Sequence[str]) -> str:
        return " ".join(sentences)

    def as_recorded(self, words: str) -> str:
        """Words that are true only of the numbers in the record."""
        return words

    def notes(self, edge: Edge, before: str = "", after: str = "") -> list[str]:
        """The conventions that an edge relied on."""
        return [before + note + after for note in edge.notes]

    def notes_on_a_card(self, edge: Edge) -> str:
        return "; ".join(edge.notes)

    def by_slope(self, slope: Any, flat: str, rises: str, falls: str) -> str:
        """One of three sentences, or none if the slope rests on a convention or an infinity."""
        if not (np.isfinite(slope) and self.is_smooth):
            return ""
        return flat if slope == 0 else rises if slope > 0 else falls

    def causes(self, variables: Sequence[Variable], phase: Literal["forward", "backward"]) -> str:
        """A sentence, if an infinity or NaN has its cause in this pass through these variables."""
        fault = self._first_fault
        if fault is None or fault.variable not in variables:
            return ""
        is_now = (fault.phase in ("input", "forward")) == (phase == "forward")
        return CAUSE.format(name=fault.variable.name, summary=fault.summary) if is_now else ""

    @cached_property
    def _first_fault(self) -> Fault | None:
        return first_fault(self.record)
