"""Writes the ops of a graph as formulas, down to the nodes that have a symbol."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from minigrad import ops
from minigrad.engine.graph import derivative_of, node as new_node, numbers_of, saved_of, sources_of
from minigrad.engine.value import Value
from minigrad.study.maths.formula import Formula, call, combine, derivative, literal, symbol
from minigrad.study.maths.notation import setting, written
from minigrad.study.maths.simplify import simplified
from minigrad.study.record.composites import Composite
from minigrad.study.record.folding import is_filler, short_formula_behind
from minigrad.study.record.names import Names


class Terms:
    """The nodes that are ``shown`` are written by name, or as ``symbols``; the others as ops."""

    def __init__(
        self,
        names: Names,
        shown: Container[Value],
        composites: Mapping[Value, Composite],
        symbols: Mapping[Any, Formula] | None = None,
        untidy: Container[Value] = (),
    ) -> None:
        self.names = names
        self.shown = shown
        self.composites = composites
        self._symbols = symbols or {}
        self._untidy = untidy
        self._arguments: dict[Value, list[Formula]] = {}
        self._results = {call.as_node: result for result, call in composites.items()}

    def original(self, node: Value) -> Value:
        """The node of the graph, for a composite's stand-in or a `linked` copy. Any other as is."""
        return self._results.get(node, node)

    def linked(self, chain: list[tuple[Any, int]]) -> list[tuple[Any, int]]:
        """A chain of ops in which each has the next as its argument, composites included.

        No node of the graph has a composite's stand-in as an input, so those above one are copied.
        """
        if not any(link in self._results for link, _ in chain[1:]):
            return chain
        linked = [chain[-1]]
        for link, position in reversed(chain[:-1]):
            sources = list(sources_of(link))
            sources[position] = linked[-1][0]
            copy = new_node(link.op, tuple(sources), saved_of(link), True)
            self._results[copy], self._arguments[copy] = self.original(link), self.arguments(link)
            linked.append((copy, position))
        return linked[::-1]

    def sources(self, node: Value) -> Sequence[Any]:
        """The Value that each argument was, as a formula shows them."""
        return self.composites[node].sources if node in self.composites else sources_of(node)

    def formula_of(self, node: Any) -> Formula:
        """A node's op, written in variables."""
        formula = self._as_it_ran(node)
        # The rules leave factors of 1 about, which the user did not write.
        return simplified(formula) if node in self._untidy else formula

    def _as_it_ran(self, node: Any) -> Formula:
        if node in self.composites:
            return self._call(self.composites[node])
        parts = self.arguments(node)
        if node.op is ops.identity:
            return parts[0]
        if node.op is ops.add and parts[0] == literal(0):  # how Python's sum() starts
            return parts[1]
        if node.op is ops.add and parts[0].kind == "+":  # a long sum is no deep tree
            return combine("+", *parts[0].parts, parts[1])
        return written(node.op, parts, np.shape(saved_of(node)[0]))

    def symbol(self, node: Value, seen: Any) -> Formula:
        """A node by its name. A result of `gradients` that has none is written ∂y/∂x."""
        as_derivative = None if node in self.names.given else self.derivative(node, seen)
        return as_derivative or symbol(self.names.of(node, seen), seen)

    def derivative(self, node: Value, seen: Any) -> Formula | None:
        """∂y/∂x, for a result of `gradients`."""
        parts = derivative_of(node)
        if parts is None:
            return None
        of, by = parts
        return derivative(self._differentiated(of), self.symbol(by, numbers_of(by)), seen)

    def _differentiated(self, y: Value) -> Formula:
        """The y of ∂y/∂x. The derivative need not use it, so nothing else may say what it is."""
        is_known = y in self.shown or y in self.names.given or derivative_of(y)
        if not is_known and (nodes := short_formula_behind(y)):
            shown = {
                x for x in nodes if x in self.names.given or (x.op is None and x.requires_grad)
            }
            return Terms(self.names, shown, {}).term(y, numbers_of(y))
        self.names.suggest(y, "f")
        return self.symbol(y, numbers_of(y))

    def of_rule(self, node: Value) -> list[Formula]:
        """How a rule's ``(out, *arguments)`` are written."""
        return [self.term(self.original(node), saved_of(node)[0]), *self.arguments(node)]

    def arguments(self, node: Value) -> list[Formula]:
        if node not in self._arguments:
            pairs = zip(sources_of(node), saved_of(node)[1:], strict=True)
            is_rule = node in self._untidy and node.op is not None and node.op.elementwise
            self._arguments[node] = [
                literal(seen.flat[0])
                if is_rule and source not in self.shown and is_filler(source, seen)
                else self.term(source, seen)
                for source, seen in pairs
            ]
        return self._arguments[node]

    def term(self, node: Value | None, seen: Any) -> Formula:
        """An argument, of which its op saw these numbers."""
        if node in self._symbols:
            return self._symbols[node]
        if node is not None and node in self.shown:
            return self.symbol(node, seen)
        if node is None or node.op is None:
            return setting(seen, self.names.array)
        return self.formula_of(node)

    def _call(self, composite: Composite) -> Formula:
        terms = self.arguments(composite.as_node)
        count = composite.count_by_position()
        keywords = zip(list(composite.arguments)[count:], terms[count:], strict=True)
        parts = [*terms[:count], *(Formula("keyword", (term,), name) for name, term in keywords)]
        whole = call(composite.name, *parts, shape=composite.result.shape)
        # An op of the same name may be only its first step, as a loss before its mean.
        return whole if composite.is_elementwise else replace(whole, op=None)
