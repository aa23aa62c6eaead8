"""The record of one backward pass, as a graph of variables.

A variable is a node that has a name. Unnamed results fold into the formula of the variable that
uses them, so that the record matches the written maths. Every number comes from the real backward
loop. Formulas are worked out only when they are asked for.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from minigrad.engine.collector import collector_paused
from minigrad.engine.graph import calls_of, numbers_of, order_of, saved_of, sources_of
from minigrad.engine.listening import BackwardStep, listened_pass
from minigrad.engine.value import Value
from minigrad.ops.op import Op
from minigrad.study.maths.formula import Formula, derivative, literal, symbol
from minigrad.study.maths.notation import setting, written
from minigrad.study.maths.rules import MOVES
from minigrad.study.record.names import Names
from minigrad.study.record.variables import Edge, Variable

__all__ = ["Record", "Variable", "Edge"]

_ROOM = 9  # in one formula, in the units of `_bulk`
_ARITHMETIC = frozenset(("add", "subtract", "multiply", "divide", "negative", "power", "square"))
_COUNTLESS = 10**18


class Record:
    """One backward pass from ``root``. No Value is changed.

    ``wrt`` is a Value of special interest. With ``every_op``, nothing is folded.

    >>> x = Value(3.0)
    >>> y = (x + 2) ** 2
    >>> (edge,) = Record(y).edges
    >>> print(edge.result.formula, "gives", edge.name, "=", edge.local, "=", edge.multiplier)
    (x + 2)² gives ∂y/∂x = 2(x + 2) = 10.0
    """

    @collector_paused()
    def __init__(
        self, root: Value, wrt: Value | None = None, *, every_op: bool = False, seed: Any = None
    ) -> None:
        for role, given in ("root", root), ("wrt", root if wrt is None else wrt):
            if not isinstance(given, Value):
                raise TypeError(f"{role} must be a Value, not {type(given).__name__}")
        if seed is None and root.size != 1:
            raise ValueError(
                f"a backward pass starts from a scalar, but the root has shape {root.shape}: "
                "take its .sum() or .mean(), or one of its entries"
            )
        heard, grads = listened_pass(root, seed)
        if wrt is not None and wrt not in grads:
            raise ValueError(_no_gradient(wrt))
        values, self._user = _walk(root)
        self.names = Names(values, root)
        self._delta = self.names.fresh("δ")
        self._terms: dict[Value, list[Formula]] = {}
        shown = self._unfolded(values, {root, wrt}, every_op)
        self._variables: dict[Any, Variable] = {
            node: Variable(self, node, self._name(node, root), value, grads.get(node))
            for node, value in values.items()
            if node in shown
        }
        #: In the order of the forward pass.
        self.variables = list(self._variables.values())
        #: In the order of the backward pass.
        self.edges: list[Edge] = []
        self.root = self._variables[root]
        self.wrt = self._variables.get(wrt)
        self._connect(heard)

    def _unfolded(self, values: dict[Value, Any], kept: set[Any], every_op: bool) -> set[Value]:
        """The nodes that are variables: named ones, forks, and enough to keep formulas short."""
        shown = kept | self.names.given.keys()
        bulks: dict[Value | None, int] = {}
        for node, value in values.items():
            if node.op is None:
                if node.requires_grad or value.ndim:  # the rest are plain numbers
                    shown.add(node)
                continue
            bulk = _bulk(node.op, value.ndim > 0)
            folded = [source for source in sources_of(node) if source in bulks]
            if folded:
                folded.sort(key=bulks.__getitem__)
                total = sum([bulks[source] for source in folded])
                # A rule repeats its function's argument, so tanh(w·x + b) ends a formula.
                if total > 1 and _is_a_curve(node.op):
                    shown.add(node)
                while folded and bulk + total > _ROOM:
                    total -= bulks[folded[-1]]
                    shown.add(folded.pop())
                bulk += total
            if every_op or self._user[node] is None or calls_of(node):
                shown.add(node)
            elif node not in shown:
                bulks[node] = bulk
        return shown

    def _name(self, node: Value, root: Value) -> str:
        names = self.names
        if node in names.given:
            return names.given[node]
        if node is root:
            return names.fresh("out")
        if calls_of(node):
            # The outermost module that returned it says most, unless that is a mere container.
            kinds = [type(module).__name__.lower() for module, _ in calls_of(node)]
            kind = next((kind for kind in kinds[::-1] if kind != "sequential"), kinds[0])
            return names.numbered(kind if kind.isalpha() else kind + "_")  # linear1, conv2d_1
        if node.op is not None or node.requires_grad:
            return names.numbered("v" if node.op else "p")
        if name := names.of_numbers(numbers_of(node)):
            names.given[node] = name
        return name or names.numbered("c")

    def _connect(self, heard: list[BackwardStep]) -> None:
        self._into: dict[Value, BackwardStep] = {}  # the one hop that leads into each folded node
        self._read_in_parts: set[Variable] = set()
        owners = dict(self._variables)
        for hop in heard:
            result, node = owners[hop[0]], sources_of(hop[0])[hop[1]]
            source = self._variables.get(node)
            if source is None:
                owners[node], self._into[node] = result, hop
                continue
            edge = Edge(len(self.edges) + 1, result, source, hop)
            self.edges.append(edge)
            result.outgoing.append(edge)
            source.incoming.append(edge)
            if hop[4] is None:
                self._read_in_parts.add(source)
        for step, variable in enumerate([v for v in self.variables[::-1] if v.outgoing], 1):
            variable.step = step

    def owner(self, node: Any) -> Variable:
        """The variable that a node is, or in whose formula it stands."""
        while node not in self._variables:
            node = self._user[node]
        return self._variables[node]

    @cached_property
    @np.errstate(all="ignore")
    def kinked(self) -> set[Variable]:
        """The variables in whose formula some op sits on a kink or a tie."""
        nodes: Any = (node for node in self._user if node.op and node.op.kink)
        hits = ((node, node.op.kink.at(*saved_of(node))) for node in nodes)
        return {self.owner(node) for node, hit in hits if hit is not np.False_ and np.any(hit)}

    def gradient_name(self, variable: Variable) -> Formula:
        """∂root/∂variable."""
        return derivative(self.root.symbol, variable.symbol, variable.grad)

    def formula_of(self, node: Any) -> Formula:
        """A node's op, written in variables."""
        parts = self._arguments(node)
        if node.op.name == "add" and parts[0] == literal(0):  # how Python's sum() starts
            return parts[1]
        return written(node.op, parts, np.shape(saved_of(node)[0]))

    def terms(self, node: Value) -> list[Formula]:
        """How a rule's ``(out, *arguments)`` are written."""
        return [self._term(node, saved_of(node)[0]), *self._arguments(node)]

    def _arguments(self, node: Value) -> list[Formula]:
        if node not in self._terms:
            self._terms[node] = list(map(self._term, sources_of(node), saved_of(node)[1:]))
        return self._terms[node]

    def _term(self, node: Value | None, seen: Any) -> Formula:
        if node in self._variables:
            return symbol(self._variables[node].name, seen)
        if node is None or node.op is None:
            return setting(seen, self.names.array)
        return self.formula_of(node)

    # Paths. Each method follows the record's own `wrt` unless it is given another variable.

    def between(self, wrt: Variable | None = None) -> list[Variable]:
        """The variables on some path from the root to ``wrt``, in the backward pass's order."""
        wrt = wrt or self.wrt
        found = [wrt] if wrt else []
        seen = set(found)
        for variable in found:
            for edge in variable.incoming:
                if edge.result not in seen:
                    seen.add(edge.result)
                    found.append(edge.result)
        return sorted(found, key=lambda variable: order_of(variable.node), reverse=True)

    def count_paths(self, wrt: Variable | None = None) -> int:
        """How many paths lead from the root to ``wrt``, up to 10¹⁸. None is listed to count it."""
        counts: dict[Variable, int] = {}
        count = 0
        for variable in self.between(wrt):
            count = min(sum([counts[edge.result] for edge in variable.incoming]) or 1, _COUNTLESS)
            counts[variable] = count
        return count

    def paths(self, limit: int = 8, wrt: Variable | None = None) -> list[tuple[Edge, ...]] | None:
        """Each path from the root to ``wrt``, or None if there are more than ``limit``."""
        wrt = wrt or self.wrt
        if self.count_paths(wrt) > limit:
            return None
        paths, path = [], list[Edge]()
        waiting = [(0, edge) for edge in wrt.incoming[::-1]] if wrt else []
        while waiting:
            depth, edge = waiting.pop()
            path[depth:] = [edge]
            waiting += [(depth + 1, earlier) for earlier in edge.result.incoming[::-1]]
            if edge.result is self.root:
                paths.append(tuple(path[::-1]))
        return paths


def _walk(root: Value) -> tuple[dict[Value, Any], dict[Value, Value | None]]:
    """Each node's value as the forward pass saw it, oldest first; and its user, if it has one."""
    values = {root: saved_of(root)[0] if root.op else numbers_of(root)}
    user: dict[Value, Value | None] = {root: None}
    found = [root]
    for node in found:
        for i, source in enumerate(sources_of(node), 1):
            if source in user:
                user[source] = None
            elif source is not None:
                user[source], values[source] = node, saved_of(node)[i]
                found.append(source)
    found.sort(key=order_of)
    return {node: values[node] for node in found}, user


def _bulk(op: Op, is_tensor: bool) -> int:
    """The room that an op takes in a formula. Two layers never fit into one."""
    if op.name in _ARITHMETIC or op.name in MOVES:
        return 1
    return 5 if is_tensor and not op.elementwise and op.name not in ("sum", "mean") else 2


def _is_a_curve(op: Op) -> bool:
    return op.elementwise and bool(op.rules) and op.name not in _ARITHMETIC


def _no_gradient(wrt: Value) -> str:
    name = f"wrt ({wrt.label!r})" if wrt.label else "wrt"
    if not wrt.requires_grad:
        return f"{name} is a constant, so it has no gradient: make it with Value, not constant"
    hint = "; only explain follows one entry" if wrt.op and wrt.op.name == "getitem" else ""
    return f"no gradient reaches {name}: the root was not computed from this Value{hint}"
