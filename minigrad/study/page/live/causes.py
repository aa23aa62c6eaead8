"""Where an infinity or a NaN has its cause, for inputs that are not known yet.

As in record/faults.py, one counts only if it gets through to the root or to a leaf's gradient. So
each node has a number that is not 0 while that is so: whether it is *harmful*.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from minigrad import ops
from minigrad.engine.graph import sources_of
from minigrad.engine.listening import BackwardStep
from minigrad.engine.value import Value
from minigrad.ops.logic import _where
from minigrad.study.page.live.slots import Slots
from minigrad.study.pictures.subject import CAUSE
from minigrad.study.record.faults import SUMMARIES
from minigrad.study.record.variables import Variable


class Cause(NamedTuple):
    holds: Any  # a tag, as is ``number``
    number: Any
    phase: str  # as a `Fault` has it
    op: str


class Causes:
    def __init__(self, slots: Slots, digits: int) -> None:
        self.slots, self.digits = slots, digits
        self.places, self.replay = slots.places, slots.places.replay
        self.record = self.replay.record
        self._sentences: dict[tuple[Variable, str], str] = {}

    def sentence(self, variable: Variable, phase: str) -> str:
        """A slot that names the cause, while one lies in this pass through a variable."""
        if (variable, phase) not in self._sentences:
            cases = []
            for cause in (self._forward if phase == "forward" else self._backward)(variable):
                what = self.slots.number(cause.number, self.digits)
                summary = SUMMARIES[cause.phase].format(op=cause.op, what=what)
                cases.append((cause.holds, CAUSE.format(name=variable.name, summary=summary)))
            self._sentences[variable, phase] = self.slots.choice(cases)
        return self._sentences[variable, phase]

    def _forward(self, variable: Variable) -> Iterator[Cause]:
        for node in variable.nodes[::-1] or [variable.node]:
            read = [self._value(source) for source in sources_of(node) if source is not None]
            number = self.places.origin(self._value(node), read if node.op else [])
            holds = self.places.count(nonzero=self._harms_the_root[node], spoiled=number)
            yield Cause(holds, number, *(("forward", node.op.name) if node.op else ("input", "")))

    def _backward(self, variable: Variable) -> Iterator[Cause]:
        root = self._value(self.record.root.node)
        for step in (step for edge in variable.outgoing for step in edge.inner_steps):
            upstream = self.places.tags(self.replay.gradient, step.node)
            number = self.places.origin(self._vjp(step), [upstream, root])
            holds = self.places.count(nonzero=self._harms_a_leaf[step.source], spoiled=number)
            yield Cause(holds, number, "backward", step.op.name)

    def _value(self, node: Value) -> Any:
        return self.places.of(self.replay.value(node))

    def _vjp(self, step: BackwardStep) -> Any:
        return self.places.tags(self.replay.vjp, step)

    def _any(self, counts: list[Any]) -> Any:
        return counts[0] if len(counts) == 1 else self.places.count(nonzero=np.array(counts))

    @cached_property
    def _harms_the_root(self) -> dict[Value, Any]:
        count, root = self.places.count, self.record.root.node
        uses: dict[Value, list[Any]] = defaultdict(list, {root: [count(spoiled=self._value(root))]})
        harmful = {}
        for node in reversed(self.record.graph.values):
            harmful[node] = self._any(uses[node])
            for i, source in enumerate(sources_of(node)):
                if source is not None:
                    uses[source].append(count(nonzero=harmful[node], spoiled=self._taken(node, i)))
        return harmful

    def _taken(self, node: Value, i: int) -> Any:
        """An argument, without the entries that a `where` leaves out."""
        condition, *_ = arguments = self.replay.arguments(node)
        if node.op is not _where or i == 0:
            return self.places.of(arguments[i])
        branches = (arguments[1], 0) if i == 1 else (0, arguments[2])
        return self.places.of(self.replay.traced(ops.where, condition, *branches))

    @cached_property
    def _harms_a_leaf(self) -> dict[Value, Any]:
        count, steps = self.places.count, defaultdict(list)
        for step in self.record.steps:
            steps[step.node].append(step)
        harmful: dict[Value, Any] = {}
        for node in filter(self.record.grads.__contains__, self.record.graph.values):
            onward = [count(nonzero=harmful[s.source], spoiled=self._vjp(s)) for s in steps[node]]
            own = self.places.tags(self.replay.gradient, node)
            harmful[node] = self._any(onward or [count(spoiled=own)])
        return harmful
