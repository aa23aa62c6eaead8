"""The record of one backward pass, as a graph of variables.

A variable is a node that has a name. Unnamed results fold into the formula of the variable that
uses them, so that the record matches the written maths. Every number comes from the real backward
loop. Formulas are worked out only when they are asked for.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Container, Iterable, Mapping
from functools import cache, cached_property
from typing import Any

import numpy as np

from minigrad.engine.graph import numbers_of, order_of, sources_of
from minigrad.engine.listening import BackwardStep, listened_pass
from minigrad.engine.value import Value
from minigrad.naming import callers_variables, find_names
from minigrad.ops.indexing import getitem
from minigrad.study.maths import text
from minigrad.study.maths.formula import Formula, derivative
from minigrad.study.record import paths
from minigrad.study.record.collector import collector_paused
from minigrad.study.record.composites import Composite, find_composites
from minigrad.study.record.conventions import jumps_at, kinks_at
from minigrad.study.record.folding import Folding, copies_of, leaves_shown, short_formula_behind
from minigrad.study.record.graph import Graph, differ
from minigrad.study.record.loops import Loop, find_loops
from minigrad.study.record.names import Names
from minigrad.study.record.paths import Link
from minigrad.study.record.steps import steps_within, with_composites_whole
from minigrad.study.record.terms import Terms
from minigrad.study.record.time_steps import Recurrence, recurrence_of, series_in
from minigrad.study.record.variables import Edge, Shared, Variable

__all__ = ["Record", "Variable", "Edge"]


class Record:
    """One backward pass from ``root``. No Value is changed.

    ``wrt`` is a Value of special interest. With ``every_op``, nothing is folded. ``named`` gives
    nodes names, ahead of the caller's; with ``only_named``, all other results but forks are folded.

    >>> x = Value(3.0)
    >>> y = (x + 2) ** 2
    >>> (edge,) = Record(y).edges
    >>> print(edge.result.formula, "gives", edge.name, "=", edge.local, "=", edge.multiplier)
    (x + 2)² gives ∂y/∂x = 2(x + 2) = 10.0
    """

    @collector_paused()
    def __init__(
        self,
        root: Value,
        wrt: Value | None = None,
        *,
        every_op: bool = False,
        seed: Any = None,
        named: Mapping[Value, str] | None = None,
        only_named: bool = False,
    ) -> None:
        _check_arguments(root, wrt, seed)
        #: Each step of the backward loop, op by op, and the gradient of each node that got one.
        self.steps, self.grads = listened_pass(root, seed)
        self.graph = Graph(root)
        if wrt is not None and wrt not in self.grads:
            raise ValueError(_no_gradient(root, wrt, self.graph))
        self.names = Names(_nameable(self.graph), root, named or {})
        self._check_one_value_each()

        kept = {root, *([] if wrt is None else [wrt]), *(named or ())}
        shown = self._called_by_name(kept)
        #: The calls of composite ops that stand as one step, by their results.
        self.composites: dict[Value, Composite] = {}
        if not (every_op or only_named):
            self.composites = find_composites(self.graph, shown)
        shown |= self._leaves_shown()
        copies = {} if every_op else self._copies(shown)
        shown.update(copies)  # for now: each takes the room of a name
        self._loops: list[Loop] = []
        if only_named:
            shown.update(fork for fork in self.graph.forks if fork.op is not None)
        else:
            self._unfold(shown, kept, every_op, named or {})
        shown.difference_update(copies)

        self._terms = Terms(self.names, shown, self.composites, None, self.graph.untidy)
        self._variables: dict[Any, Variable] = {}
        shared = Shared(self._terms, self._variables, self.names.fresh("δ"))
        self._add_variables(shared, shown)
        #: In the order of the forward pass.
        self.variables = list(self._variables.values())
        #: In the order of the backward pass.
        self.edges: list[Edge] = []
        self.root = self._variables[root]
        self.wrt = self._variables.get(wrt)
        self._connect(shared, copies)
        self._between = cache(paths.between)  # pictures ask for it once for each layout they try

    def _called_by_name(self, kept: set[Value]) -> set[Value]:
        """Those, the nodes that have names, and each ∂y/∂x with its y and x."""
        found = {*kept, *self.names.given}
        for node, (of, by) in self.graph.derivatives.items():
            found.update((node, of, by))
        return {node for node in found if node in self.graph.values}

    def _add_variables(self, shared: Shared, shown: set[Value]) -> None:
        for node, value in self.graph.values.items():
            if node not in shown:
                continue
            if node in self.graph.derivatives:
                name = self._terms.symbol(node, value).text
            else:
                name = self.names.of(node, value)
            self._variables[node] = Variable(shared, node, name, value, self.grads.get(node))

    def _check_one_value_each(self) -> None:
        for node in self.graph.seen_twice:
            name = self.names.given.get(node, "a Value")
            raise ValueError(
                f"{name} was changed between two of its uses in this graph, so no one number can "
                "be shown for it. Compute the root again, or detach what is from before the update."
            )

    def _unfold(
        self, shown: set[Value], kept: set[Value], every_op: bool, named: Container[Value]
    ) -> None:
        """Add to ``shown`` the results that need a name, and name those of loops."""
        given, nodes = self.names.given, self.graph.values
        held = [x for x, name in given.items() if x.op and x in nodes and name.isidentifier()]
        held = [x for x in held if x not in named]  # such a name was no variable of a loop
        self._loops = find_loops(self.graph, held)
        all_series = series_in(self._loops, self.names, held)
        if every_op:
            shown.update(node for node in nodes if node.op is not None)
        else:
            hidden = {inner for call in self.composites.values() for inner in call.inside[:-1]}
            for series in all_series:
                if series.is_worth_showing and hidden.isdisjoint(series.nodes):
                    shown.update(series.nodes)
            Folding(self.graph, shown, self.composites)
        for series in all_series:
            series.suggest_names(self.names, shown, kept)

    def _leaves_shown(self) -> set[Value]:
        """The leaves that are variables. A composite's own constants are not."""
        leaves = leaves_shown(self.graph)
        for call in self.composites.values():
            own = call.inputs.keys() - set(call.sources)
            leaves -= {leaf for leaf in own if self.graph.user[leaf] is not None}
        return leaves

    def _copies(self, shown: set[Value]) -> dict[Value, Value]:
        """The nodes that are written as the variable that they repeat. A composite's are not."""
        calls = self.composites.values()
        theirs = {node for call in calls for node in (*call.inside, *call.sources)}
        return copies_of(shown, theirs, self.graph)

    def _connect(self, shared: Shared, copies: Mapping[Value, Value]) -> None:
        steps: Iterable[BackwardStep] = self.steps
        if self.composites:
            shared.within = steps_within(self.steps, self.composites)
            steps = with_composites_whole(self.steps, self.composites, shared.within)
        variables, original = self._variables, self._terms.original
        owners = dict(variables)
        for step in steps:
            if step.node in copies:
                shared.out_of_copy[step.node] = step
                continue
            result, node = owners[original(step.node)], step.source
            source = variables.get(copies.get(node, node))
            if source is None:
                owners[node], shared.into[node] = result, step
                continue
            edge = Edge(shared, len(self.edges) + 1, result, source, step)
            self.edges.append(edge)
            result.outgoing.append(edge)
            source.incoming.append(edge)
            if step.total is None or node in copies:
                shared.read_in_parts.add(source)
        for number, variable in enumerate([v for v in self.variables[::-1] if v.outgoing], 1):
            variable.step = number

    def variable(self, node: Value | None) -> Variable | None:
        """The variable that a node is, if it is one."""
        return self._variables.get(node)

    def owner(self, node: Any) -> Variable:
        """The variable that a node is, or in whose formula it stands."""
        node = self._terms.original(node)
        while node not in self._variables:
            user = self.graph.user[node]
            node = self.graph.forks[node][0] if user is None else user
        return self._variables[node]

    @cached_property
    def kinked(self) -> set[Variable]:
        """The variables in whose formula some op sits on a kink, a tie or a jump."""
        kinked: set[Variable] = set()
        for node in self.graph.values:
            op = node.op
            if op is None or (op.is_differentiable and op.kink is None):
                continue
            hits = kinks_at(node) if op.kink else jumps_at(node)
            if hits is not np.False_ and np.any(hits):
                # No gradient passes through a condition, but one does through its users.
                users = [] if node.requires_grad else self.graph.users[node]
                kinked.update(map(self.owner, [node, *users]))
        return kinked

    @cached_property
    def recurrences(self) -> list[Recurrence]:
        """The loops in which each pass uses the same weights, in the order in which they ran."""
        found = (recurrence_of(loop, self.variables) for loop in self._loops if loop.is_recurrence)
        return [recurrence for recurrence in found if recurrence]

    @cached_property
    def changed(self) -> list[Variable]:
        """The leaves that now hold other numbers than the forward pass saw."""
        leaves = [variable for variable in self.variables if variable.is_leaf]
        pairs = ((leaf, numbers_of(leaf.node)) for leaf in leaves)
        return [leaf for leaf, now in pairs if now is not leaf.value and differ(now, leaf.value)]

    @property
    def changed_note(self) -> str:
        """A sentence on the leaves that have `changed`, or "" if none has."""
        names = [leaf.name for leaf in self.changed]
        if not names:
            return ""
        if len(names) > 3:
            names[2:] = [f"{len(names) - 2:,} more"]
        listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
        verb = "has" if len(names) == 1 else "have"
        return f"{listed} {verb} changed since the forward pass. These are the earlier numbers."

    def gradient_name(self, variable: Variable) -> Formula:
        """∂root/∂variable."""
        return derivative(self.root.symbol, variable.symbol, variable.grad)

    def formula_of(self, node: Value) -> Formula:
        """A node's op, written in variables."""
        return self._terms.formula_of(node)

    def terms(self, node: Value) -> list[Formula]:
        """How a rule's ``(out, *arguments)`` are written."""
        return self._terms.of_rule(node)

    # Paths. Each method follows the record's own `wrt` unless it is given another variable.

    def between(self, wrt: Variable | None = None) -> list[Variable]:
        """The variables on some path from the root to ``wrt``, in the backward pass's order."""
        wrt = wrt or self.wrt
        return list(self._between(wrt)) if wrt else []

    def count_paths(self, wrt: Variable | None = None) -> int:
        """How many paths lead from the root to ``wrt``, up to 10¹⁸."""
        wrt = wrt or self.wrt
        return paths.count_paths(self._between(wrt)) if wrt else 0

    def paths(self, limit: int = 8, wrt: Variable | None = None) -> list[tuple[Edge, ...]] | None:
        """Each path from the root to ``wrt``, or None if there are more than ``limit``."""
        wrt = wrt or self.wrt
        found = paths.list_paths(wrt, paths.each_alone, limit, math.inf) if wrt else []
        return None if found is None else [tuple(edge for (edge,) in path) for path in found]

    def linked_paths(self, wrt: Variable, limit: int, longest: int) -> list[list[Link]] | None:
        """As `paths`, but the edges between two variables are one link, of at most ``longest``."""
        return paths.list_paths(wrt, paths.links_into, limit, longest)


def _nameable(graph: Graph) -> Collection[Value]:
    """The nodes of a graph, and those that a ∂y/∂x in it is written with."""
    more = []
    for of, by in graph.derivatives.values():
        more += [of, by, *short_formula_behind(of)]
    return dict.fromkeys([*graph.values, *more]) if more else graph.values


def _check_arguments(root: Value, wrt: Value | None, seed: Any) -> None:
    if isinstance(wrt, list | tuple):
        raise TypeError("wrt must be a Value, not several: leave it out to get every gradient")
    for role, given in ("root", root), ("wrt", root if wrt is None else wrt):
        if not isinstance(given, Value):
            raise TypeError(f"{role} must be a Value, not {type(given).__name__}")
    if seed is None and root.size != 1:
        raise ValueError(
            f"a backward pass starts from a scalar, but the root has shape {root.shape}: "
            "take its .sum() or .mean(), or one of its entries"
        )


def _no_gradient(root: Value, wrt: Value, graph: Graph) -> str:
    names = find_names([root, wrt], callers_variables(), root).values
    of = text.printable(names.get(root, "the root"))
    by = text.printable(names.get(wrt, "wrt"))
    if not wrt.requires_grad:
        return f"{by} is a constant, so it has no gradient: make it with Value, not constant"
    start = f"no gradient reaches {by} from {of}"
    if wrt in graph.values:
        return f"{start}, which uses it only in ops that carry none, such as a comparison"
    if wrt.op is getitem and sources_of(wrt)[0] in graph.values:
        return f"{start}, which was computed from the whole tensor: follow one entry with entry="
    if order_of(wrt) > order_of(root):
        return f"{start}: {by} was made after {of}. Re-run the lines or cells that compute {of}."
    return (
        f"{start}: {of} was not computed from this {by}. "
        f"If {by} was made anew, re-run the lines or cells that compute {of}."
    )
