"""The two parts of a record: variables, and the edges along which gradients went between them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from minigrad.calculus.forward_mode import push_forward
from minigrad.engine.graph import numbers_of, order_of, sources_of
from minigrad.engine.listening import BackwardStep
from minigrad.engine.value import Value
from minigrad.study.maths.formula import Formula, derivative, literal, symbol
from minigrad.study.maths.rules import Chain, Tracing
from minigrad.study.maths.tensors import repeated, unrepeated
from minigrad.study.record.conventions import conventions_of
from minigrad.study.record.steps import contribution_of
from minigrad.study.record.terms import Terms


@dataclass
class Shared:
    """What all the variables and edges of one record have in common."""

    terms: Terms
    variables: Mapping[Any, Variable]
    delta: str  # the name of an upstream gradient in a rule
    #: The step that leads into each folded node, from the one op that uses it.
    into: dict[Value, BackwardStep] = field(default_factory=dict)
    #: The step that leads out of each node that only repeats a variable, however often it is used.
    out_of_copy: dict[Value, BackwardStep] = field(default_factory=dict)
    #: For each composite, as a node, the steps through its inside.
    within: dict[Value, list[BackwardStep]] = field(default_factory=dict)
    #: The variables of which some uses went back as one: small reads, or the uses of a copy.
    read_in_parts: set[Variable] = field(default_factory=set)


class Variable:
    """A named node: its formula, the value that the forward pass saw, and its gradient."""

    def __init__(self, shared: Shared, node: Value, name: str, value: Any, grad: Any) -> None:
        self._shared = shared
        self.node = node
        self.name = name
        self.value = value
        self.shape: tuple[int, ...] = value.shape
        self.is_leaf = node.op is None
        self.grad = grad  # None if no gradient reaches it
        self.step: int | None = None  # 1 for the first variable to pass its gradient back
        self.outgoing: list[Edge] = []  # one for each use of an input in its formula
        self.incoming: list[Edge] = []  # their contributions add up to its gradient

    @property
    def generated(self) -> bool:
        """Whether the name was made up."""
        return self.node not in self._shared.terms.names.given

    @cached_property
    def symbol(self) -> Formula:
        return self._shared.terms.symbol(self.node, self.value)

    @property
    def derivative(self) -> Formula | None:
        """∂y/∂x, if this is a result of `gradients`, whatever the user has named it."""
        return self._shared.terms.derivative(self.node, self.value)

    @cached_property
    def formula(self) -> Formula | None:
        """How it was computed from other variables. A leaf has none."""
        return None if self.is_leaf else self._shared.terms.formula_of(self.node)

    @property
    def nodes(self) -> list[Any]:
        """The ops in its formula, outermost first. A composite counts as the ops inside it."""
        found = [] if self.is_leaf else [self.node]
        seen = set(found)
        for user in found:
            for node in sources_of(user):
                is_folded = node is not None and node.op and node not in self._shared.variables
                if is_folded and node not in seen:
                    seen.add(node)
                    found.append(node)
        return found

    @cached_property
    def inputs(self) -> list[Variable]:
        """The variables in its formula, from left to right, each once."""
        variables, sources = self._shared.variables, self._shared.terms.sources
        found, waiting = {}, list(sources(self.node)[::-1])
        while waiting:
            node = waiting.pop()
            if node in variables:
                found[variables[node]] = True
            elif node is not None:
                waiting += sources(node)[::-1]
        return list(found)

    def depends_on(self, other: Variable) -> bool:
        """Whether a gradient goes from this variable to the ``other``, by any path."""
        oldest = order_of(other.node)
        found, seen = [self], {self}
        for variable in found:
            for edge in variable.outgoing:
                if edge.source is other:
                    return True
                if edge.source not in seen and order_of(edge.source.node) > oldest:
                    seen.add(edge.source)
                    found.append(edge.source)
        return False

    def __repr__(self) -> str:
        return f"<variable {self.name}>"


class Edge:
    """One use of ``source`` in the formula of ``result``, along which a gradient went back."""

    def __init__(
        self, shared: Shared, order: int, result: Variable, source: Variable, step: BackwardStep
    ) -> None:
        self._shared = shared
        self.order = order
        self.result = result
        self.source = source
        #: The step of the backward pass that arrived at ``source``, or at a copy of it.
        self.last_step = step
        self._is_general = False

    @cached_property
    def in_general(self) -> Edge:
        """This edge, with formulas that hold for any inputs: for both branches of a `where`."""
        edge = Edge(self._shared, self.order, self.result, self.source, self.last_step)
        edge._is_general = True
        return edge

    @property
    def upstream(self) -> Any:
        return self.result.grad

    @property
    def contribution(self) -> Any:
        """What this edge added to the gradient of ``source``."""
        return contribution_of(self.last_step)

    @cached_property
    def total(self) -> Any:
        """The gradient of ``source`` once this edge was added."""
        edges = self.source.incoming
        if self is edges[-1]:
            return self.source.grad
        if self.source not in self._shared.read_in_parts:
            return self.last_step.total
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
        return self.last_step.node

    @property
    def name(self) -> Formula:
        """∂result/∂source."""
        return derivative(self.result.symbol, self.source.symbol)

    @cached_property
    def is_partial(self) -> bool:
        """Whether ``source`` also reaches ``result`` by way of another variable."""
        if len(self.source.incoming) == 1:
            return False
        others = {edge.source for edge in self.result.outgoing} - {self.source}
        return any(other.depends_on(self.source) for other in others)

    @property
    def which(self) -> str:
        """Words to put after `name`, where the name alone would say more than this edge is.

        x·x uses x twice, and the uses count from the left. In h·x, where h depends on x, the use
        of x is only the direct part.
        """
        twins = [edge for edge in self.result.outgoing if edge.source is self.source]
        if len(twins) > 1:
            twins.sort(key=Edge.place_in_formula)
            return f" (use {twins.index(self) + 1})"
        return " (direct)" if self.is_partial else ""

    @property
    def is_elementwise(self) -> bool:
        return all(step.op.elementwise for step in self.steps)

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
        return self.applied_to(symbol(self._shared.delta, self.upstream))

    def applied_to(self, upstream: Formula) -> Formula:
        """The contribution, with ``upstream`` written for the upstream gradient."""
        return self._traced(upstream, self.upstream, True)[0]

    def pushed(self, tangent: Formula) -> Formula:
        """What forward mode adds to the tangent of ``result``, given that of ``source``."""
        tracing = self._tracing()
        return tracing.formula(tracing.tangent(self.chain, tangent))

    @np.errstate(all="ignore")
    def jvp(self, tangent: Any) -> Any:
        """The numbers of `pushed`: the local Jacobian times a tangent of ``source``."""
        for step in reversed(self.steps):
            tangent = numbers_of(push_forward(step.node, step.position, tangent))
        return tangent

    def place_in_formula(self) -> list[int]:
        """A key that sorts a variable's edges as its formula reads, from left to right."""
        return [step.position for step in self.steps]

    @property
    def summed(self) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
        """The shapes before and after each sum over axes along which an input was broadcast."""
        shapes = [(np.shape(step.vjp), np.shape(step.contribution)) for step in self.steps]
        return [(before, after) for before, after in shapes if before != after]

    @cached_property
    def notes(self) -> list[str]:
        """The conventions that this edge relied on."""
        notes = (note for step in self.inner_steps for note in conventions_of(step))
        return list(dict.fromkeys(notes))

    @property
    def inner_steps(self) -> list[BackwardStep]:
        """`steps`, with the steps through its inside in place of each composite op."""
        within = self._shared.within
        return [inner for step in self.steps for inner in within.get(step.node, [step])]

    @cached_property
    def steps(self) -> list[BackwardStep]:
        """A step for each op that is folded into this edge, from ``result`` back to ``source``."""
        original = self._shared.terms.original
        steps = [self.last_step]
        while (node := original(steps[-1].node)) is not self.result.node:
            steps.append(self._shared.into[node])
        steps.reverse()
        while step := self._shared.out_of_copy.get(steps[-1].source):
            steps.append(step)
        return steps

    @cached_property
    def chain(self) -> Chain:
        """The ops of `steps`, each with the position of the argument that leads on."""
        return self._shared.terms.linked([(step.node, step.position) for step in self.steps])

    @cached_property
    def _local(self) -> tuple[Formula | None, Any]:
        elementwise, value = self.is_elementwise, self.result.value
        if value.size != 1 and not elementwise:
            return None, None
        ones = np.ones_like(value)[()]
        formula, numbers = self._traced(repeated(literal(1), value.shape), ones, not elementwise)
        return unrepeated(formula), numbers

    def _traced(self, upstream: Formula, seed: Any, summing: bool) -> tuple[Formula, Any]:
        tracing = self._tracing()
        graph = tracing.gradient(self.chain, upstream, seed, summing)
        return tracing.formula(graph), numbers_of(graph)

    def _tracing(self) -> Tracing:
        terms = self._shared.terms
        return Tracing(terms.of_rule, terms.names.array, self._is_general)

    def __repr__(self) -> str:
        return f"<edge {self.order}: {self.name}>"
