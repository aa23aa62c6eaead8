"""The two parts of a record: variables, and the edges along which gradients went between them."""

from __future__ import annotations

from bisect import bisect_left
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.engine.graph import numbers_of, saved_of, sources_of
from minigrad.engine.listening import BackwardStep
from minigrad.engine.value import Value
from minigrad.study.maths.formula import Formula, derivative, literal, symbol
from minigrad.study.maths.rules import Tracing, repeated, unrepeated

if TYPE_CHECKING:
    from minigrad.study.record.record import Record


class Variable:
    """A named node: its formula, the value that the forward pass saw, and its gradient."""

    def __init__(self, record: Record, node: Value, name: str, value: Any, grad: Any) -> None:
        self.record = record
        self.node = node
        self.name = name
        self.value = value
        self.grad = grad  # None if no gradient reaches it
        self.step: int | None = None  # 1 for the first variable to pass its gradient back
        self.outgoing: list[Edge] = []  # one for each use of an input in its formula
        self.incoming: list[Edge] = []  # their contributions add up to its gradient

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(np.shape(self.value))

    @property
    def is_leaf(self) -> bool:
        return self.node.op is None

    @property
    def generated(self) -> bool:
        """Whether the name was made up."""
        return self.node not in self.record.names.given

    @cached_property
    def symbol(self) -> Formula:
        return symbol(self.name, self.value)

    @cached_property
    def formula(self) -> Formula | None:
        """How it was computed from other variables. A leaf has none."""
        return None if self.is_leaf else self.record.formula_of(self.node)

    @property
    def nodes(self) -> list[Any]:
        """The ops in its formula, outermost first."""
        found = [] if self.is_leaf else [self.node]
        for user in found:
            folded = (
                n for n in sources_of(user) if n is not None and n not in self.record._variables
            )
            found += [node for node in folded if node.op]
        return found

    @cached_property
    def inputs(self) -> list[Variable]:
        """The variables in its formula, from left to right, each once."""
        found, waiting = {}, list(sources_of(self.node)[::-1])
        while waiting:
            node = waiting.pop()
            if node in self.record._variables:
                found[self.record._variables[node]] = True
            elif node is not None:
                waiting += sources_of(node)[::-1]
        return list(found)

    def __repr__(self) -> str:
        return f"<variable {self.name}>"


class Edge:
    """One use of ``source`` in the formula of ``result``, along which a gradient went back."""

    def __init__(self, order: int, result: Variable, source: Variable, heard: BackwardStep) -> None:
        self.order = order
        self.result = result
        self.source = source
        self._heard = heard

    @property
    def upstream(self) -> Any:
        return self.result.grad

    @property
    def contribution(self) -> Any:
        """What this edge added to the gradient of ``source``."""
        node, position, upstream, _, part, _ = self._heard
        rules: Any = self._heard.op.rules
        if part is None:  # the loop put this small read off, to take it with others
            return rules[position](upstream, *saved_of(node))
        return part

    @cached_property
    def total(self) -> Any:
        """The gradient of ``source`` once this edge was added."""
        edges = self.source.incoming
        if self.source not in self.result.record._read_in_parts:
            return self._heard[5]
        if self is edges[-1]:
            return self.source.grad
        return sum(edge.contribution for edge in edges if edge.order <= self.order)

    @property
    def previous(self) -> Any:
        """The gradient of ``source`` before this edge was added."""
        edges = self.source.incoming
        place = bisect_left(edges, self.order, key=attrgetter("order"))
        return edges[place - 1].total if place else np.zeros_like(self.source.value)[()]

    @property
    def last_node(self) -> Any:
        """The op's node that has ``source`` as an input."""
        return self._heard[0]

    @property
    def name(self) -> Formula:
        """∂result/∂source."""
        return derivative(self.result.symbol, self.source.symbol)

    @property
    def which(self) -> str:
        """Words to put after `name`, where the name alone would not single out this edge.

        x·x uses x twice. And an edge from the root may be only a part of the gradient of its name.
        """
        twins = [edge for edge in self.result.outgoing if edge.source is self.source]
        if len(twins) > 1:
            return f" (use {twins.index(self) + 1})"
        is_part = self.result is self.result.record.root and len(self.source.incoming) > 1
        return " (direct)" if is_part else ""

    @property
    def is_elementwise(self) -> bool:
        return all(hop.op.elementwise for hop in self._hops)

    @property
    def local(self) -> Formula | None:
        """The local derivative, unless it is a whole Jacobian: then there is only `rule`."""
        return self._local[0]

    @property
    def multiplier(self) -> Any:
        """The value of `local`."""
        return self._local[1]

    @cached_property
    def rule(self) -> Formula:
        """The contribution, in terms of the upstream gradient δ."""
        return self.applied_to(symbol(self.result.record._delta, self.upstream))

    def applied_to(self, upstream: Formula) -> Formula:
        """The contribution, with ``upstream`` written for the upstream gradient."""
        return self._traced(upstream, self.upstream, True)[0]

    @property
    def summed(self) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
        """The shapes before and after each sum over axes along which an input was broadcast."""
        shapes = [(np.shape(given), np.shape(part)) for *_, given, part, _ in self._hops]
        return [(before, after) for before, after in shapes if before != after]

    @cached_property
    @np.errstate(all="ignore")
    def notes(self) -> list[str]:
        """The conventions that this edge relied on."""
        notes = []
        for node, position, upstream, given, *_ in self._hops:
            op: Any = node.op
            if op.kink and np.any(hits := op.kink.at(*saved_of(node))):
                count = f" in {np.sum(hits)} of {hits.size} places" if np.size(hits) > 1 else ""
                notes.append(f"{op.name} has no derivative here{count}: {op.kink.convention}")
            if op.elementwise and not np.all(upstream):
                unmasked = op.rules[position](upstream, *saved_of(node))
                if np.any(np.isnan(unmasked) & (given == 0)):
                    notes.append(f"where() did not select this {op.name}, so it adds exactly 0")
        return list(dict.fromkeys(notes))

    @cached_property
    def _hops(self) -> list[BackwardStep]:
        """The ops that are folded into this edge, from ``result`` back to ``source``."""
        hops = [self._heard]
        while hops[-1][0] is not self.result.node:
            hops.append(self.result.record._into[hops[-1][0]])
        return hops[::-1]

    @cached_property
    def _local(self) -> tuple[Formula | None, Any]:
        elementwise, value = self.is_elementwise, self.result.value
        if value.size != 1 and not elementwise:
            return None, None
        ones = np.ones_like(value)[()]
        formula, numbers = self._traced(repeated(literal(1), value.shape), ones, not elementwise)
        return unrepeated(formula), numbers

    def _traced(self, upstream: Formula, seed: Any, summing: bool) -> tuple[Formula, Any]:
        record = self.result.record
        tracing = Tracing(record.terms, record.names.array)
        graph = tracing.gradient([hop[:2] for hop in self._hops], upstream, seed, summing)
        return tracing.formula(graph), numbers_of(graph)

    def __repr__(self) -> str:
        return f"<edge {self.order}: {self.name}>"
