"""A record's two passes, run once more under a trace, so that programs can repeat them.

The engine's own loop and rules run here. The page gets only the arithmetic that they came to.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Container
from typing import Any, TypeVar

import numpy as np

from minigrad import ops
from minigrad.calculus.forward_mode import push_forward, tangents
from minigrad.engine.backward import Pull
from minigrad.engine.graph import numbers_of, saved_of, seed_for, sources_of, wrap
from minigrad.engine.higher_order import as_values, pass_on_values, pull_on_values
from minigrad.engine.listening import BackwardStep
from minigrad.engine.value import Value
from minigrad.ops.op import Tensor
from minigrad.ops.shapes import sum_to_match
from minigrad.study.page.live.programs import NotLive, Trace
from minigrad.study.record.layers import Layer
from minigrad.study.record.record import Record
from minigrad.study.record.variables import Edge, Variable

_MOST_NODES, _MOST_ENTRIES = 5000, 100_000

T = TypeVar("T")
Use = tuple[Value, int]  # a node, and the position of one of its arguments


class Replay:
    """Each method takes parts of the record, and gives a traced tensor. Call it while `active`."""

    def __init__(self, record: Record) -> None:
        _check(record)
        self.record, self.trace = record, Trace()
        self.active = self.trace.active
        self.leaves = [variable for variable in record.variables if variable.is_leaf]
        self._copies: dict[Value, Value] = {}
        self._vjps: dict[Use, Tensor] = {}
        self._composites = {call.as_node: call for call in record.composites.values()}
        with self.active():
            for node, seen in record.graph.values.items():
                self._copies[node] = self._again(node, seen)
            root = self._copies[record.root.node]
            self._grads = pass_on_values(root, seed_for(root), plug_in=self._listening)
        self.trace.check()
        self.inputs = [self._copies[leaf.node] for leaf in self.leaves]

    def _again(self, node: Value, seen: Any) -> Value:
        if node.op is None and self.record.variable(node):
            return self.trace.input(self._as_given(node, seen), node in self.record.grads)
        if node.op is None or node.op.is_random:
            return wrap(seen)
        return node.op(*self.arguments(node))  # type: ignore[no-any-return]

    def _as_given(self, leaf: Value, seen: Any) -> Any:
        """Whole numbers that any op took as such, as it does labels, must stay whole."""
        for user in self.record.graph.users[leaf]:
            for source, numbers in zip(sources_of(user), saved_of(user)[1:], strict=True):
                if source is leaf and np.asarray(numbers).dtype.kind != "f":
                    return numbers
        return seen

    def _listening(self, pull: Pull) -> Pull:
        def listening(node: Value, i: int, g: Tensor) -> Tensor:
            self._vjps[node, i] = vjp = pull(node, i, g)
            return vjp

        return listening

    def value(self, node: Value) -> Value:
        return self._copies[node]

    def arguments(self, node: Value) -> list[Any]:
        pairs = zip(sources_of(node), saved_of(node)[1:], strict=True)
        return [seen if source is None else self._copies[source] for source, seen in pairs]

    def gradient(self, node: Value) -> Tensor:
        if self._copies[node] not in self._grads:
            raise NotLive("a parameter was frozen after the forward pass")
        return self._grads[self._copies[node]]

    def vjp(self, step: BackwardStep) -> Tensor:
        vjp = self._vjps.get((self._copies[step.node], step.position))
        return self.unmasked(step) if vjp is None else vjp  # a read that was deferred

    def unmasked(self, step: BackwardStep) -> Tensor:
        """What the rule gives, before a `where` further on has cleared any entries."""
        node = self._copies[step.node]
        return pull_on_values(as_values, node, step.position, self.gradient(step.node))

    def kinks(self, node: Any) -> Tensor:
        return node.op.kink.at(self._copies[node], *self.arguments(node))

    def contribution(self, edge: Edge) -> Tensor:
        arriving = [step for step in edge.inner_steps if step.source is edge.source.node]
        if edge.last_node not in self._composites:
            arriving = [edge.last_step]
        parts = (sum_to_match(self.vjp(step), edge.source.value) for step in arriving)
        return functools.reduce(ops.add, parts)

    def multiplier(self, edge: Edge) -> Tensor:
        uses = {use for step in edge.steps for use in self._uses(step)}
        return self._slope(edge.result.node, edge.source.node, uses)

    def slope(self, layer: Layer) -> Tensor:
        uses = {(self._copies[n], i) for n in layer.activation for i in range(len(sources_of(n)))}
        return self._slope(layer.out, layer.net, uses)

    def _uses(self, step: BackwardStep) -> list[Use]:
        """For a composite op, those inside it that may lead to this one of its arguments."""
        if step.node not in self._composites:
            return [(self._copies[step.node], step.position)]
        inside = self._composites[step.node].inside
        ends = {*inside, step.source}
        return [
            (self._copies[node], i)
            for node in inside
            for i, source in enumerate(sources_of(node))
            if source in ends
        ]

    def _slope(self, result: Value, source: Value, uses: Container[Use]) -> Tensor:
        """What a backward pass that keeps to these uses makes of a gradient of 1."""

        def pruned(pull: Pull) -> Pull:
            return lambda node, i, g: pull(node, i, g) if (node, i) in uses else None

        end, start = self._copies[result], self._copies[source]
        grads = pass_on_values(end, _filled(end, 1), plug_in=pruned)
        return grads.get(start, _filled(start, 0))

    def tangents(self, wrt: Variable, entry: tuple[int, ...]) -> dict[Value, Tensor]:
        """By the nodes of the record."""
        direction = np.zeros_like(wrt.value)
        direction[entry] = 1
        seeds = {self._copies[wrt.node]: wrap(direction[()])}
        found = tangents(self._copies.values(), seeds, on_values=True)
        return {node: found[copy] for node, copy in self._copies.items() if copy in found}

    def pushed(self, edge: Edge, tangent: Tensor) -> Tensor:
        """What an edge makes of the tangent of its source."""
        for step in reversed(edge.steps):
            if call := self._composites.get(step.node):
                inside = [self._copies[node] for node in call.inside]
                tangent = tangents(inside, {self._copies[step.source]: tangent}, True)[inside[-1]]
            else:
                tangent = push_forward(self._copies[step.node], step.position, tangent, True)
        return tangent

    def program(self, results: list[Tensor]) -> dict[str, Any]:
        return self.trace.program(self.inputs, results)

    def update(self) -> dict[str, Any]:
        """A program from the inputs and a rate α to the root, and the inputs after one update."""
        rate = self.trace.input(0.1)

        def updated(leaf: Variable, x: Value) -> Tensor:
            if leaf.grad is None:
                return x
            return x - ops.astype(rate, x.dtype) * self.gradient(leaf.node)

        with self.active():
            results = list(map(updated, self.leaves, self.inputs))
        root = self._copies[self.record.root.node]
        return self.trace.program([*self.inputs, rate], [*results, root])

    def traced(self, compute: Callable[..., T], *args: Any) -> T:
        with self.active():
            return compute(*args)


def _filled(like: Value, number: float) -> Any:
    return np.full_like(numbers_of(like), number)[()]


def _check(record: Record) -> None:
    values = record.graph.values
    if len(values) > _MOST_NODES:
        raise NotLive(f"the graph has {len(values):,} nodes, and the most is {_MOST_NODES:,}")
    if (entries := sum(map(np.size, values.values()))) > _MOST_ENTRIES:
        raise NotLive(f"the graph has {entries:,} numbers, and the most is {_MOST_ENTRIES:,}")
    for node, value in values.items():
        if not np.size(value):
            raise NotLive("the graph has an empty tensor")
        if node.op is not None and not node.op.built_in:
            raise NotLive(f"{node.op.name} is a primitive whose code only Python can run")
