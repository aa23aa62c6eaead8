"""A record's graph in forward mode: each variable's tangent, from one input towards the root."""

from __future__ import annotations

import unicodedata
from typing import Any

import numpy as np

from minigrad.calculus.forward_mode import tangents
from minigrad.engine.graph import numbers_of
from minigrad.engine.numbers import like
from minigrad.study.maths.formula import Formula, combine, symbol
from minigrad.study.record.record import Edge, Record, Variable

_SHORT = 12  # ops


def is_one_short_formula(record: Record) -> bool:
    """Whether it is a few ops on scalars, which the user has not divided into named steps.

    Forward mode shows those op by op: a table with one row would hide how a tangent travels.
    """
    results = [node for node in record.graph.values if node.op is not None]
    if len(results) > _SHORT or any(node.ndim for node in results):
        return False
    if record.composites or record.graph.untidy:  # their ops are not what the user typed
        return False
    return all(v.is_leaf or v.generated or v is record.root for v in record.variables)


class ForwardMode:
    """One forward-mode pass, in which ``wrt`` has the tangent ``seed``: by default 1.

    A variable's tangent is how fast it changes as ``wrt`` moves along the seed.

    >>> x = Value(3.0)
    >>> y = mg.sin(x) * x
    >>> record = Record(y, x, every_op=True)
    >>> forward = ForwardMode(record, record.wrt)
    >>> print(forward.symbol(record.root), "=", round(forward.tangents[record.root], 3))
    ẏ = -2.829
    """

    def __init__(self, record: Record, wrt: Variable, seed: Any = None) -> None:
        if seed is None and wrt.value.size != 1:
            raise ValueError(
                f"forward mode moves one number at a time, but {wrt.name} has shape {wrt.shape}: "
                f"choose an entry, such as {wrt.name}[{', '.join('0' * len(wrt.shape))}]"
            )
        seed = np.ones_like(wrt.value)[()] if seed is None else like(seed, wrt.value, "the seed")
        self.record = record
        self.wrt = wrt
        #: The tangent of each node that depends on ``wrt``, be it a variable or not.
        self.of_nodes = tangents(record.graph.values, {wrt.node: seed})
        #: The variables by way of which ``wrt`` moves the root, in the order of the forward pass.
        self.steps = record.between(wrt)[::-1][1:]
        #: The tangent of every variable. It is 0 for those that do not depend on ``wrt``.
        self.tangents = {v: self._tangent_of(v) for v in record.variables}
        self._symbols: dict[Variable, Formula] = {}

    def _tangent_of(self, variable: Variable) -> Any:
        if variable.node in self.of_nodes:
            return numbers_of(self.of_nodes[variable.node])
        return np.zeros(variable.shape)[()]

    def edges(self, variable: Variable) -> list[Edge]:
        """The uses in a variable's formula that bring it a tangent, from left to right."""
        if variable is self.wrt:
            return []
        moving = [edge for edge in variable.outgoing if edge.source.node in self.of_nodes]
        return sorted(moving, key=Edge.place_in_formula)

    def contribution(self, edge: Edge) -> Any:
        """What an edge adds to its result's tangent: the local derivative times its source's."""
        return edge.jvp(self.tangents[edge.source])

    def symbol(self, variable: Variable) -> Formula:
        """ẋ, for the tangent of x."""
        if variable not in self._symbols:
            first, rest = variable.name[0], variable.name[1:]
            dotted = unicodedata.normalize("NFC", first + "\N{COMBINING DOT ABOVE}") + rest
            if variable.symbol.kind == "∂":  # which has no letter to put a dot on
                dotted = f"d({variable.name})"
            name = self.record.names.fresh(dotted) if dotted in self.record.names.taken else dotted
            self._symbols[variable] = symbol(name, self.tangents[variable])
        return self._symbols[variable]

    def formula(self, variable: Variable) -> Formula:
        """The tangent of one of the `steps`, in terms of the tangents before it."""
        terms = [edge.pushed(self.symbol(edge.source)) for edge in self.edges(variable)]
        return combine("+", *terms)
