"""A learner's sheet so far, from which the engine works out what the next line should be."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad.calculus.forward_mode import push_forward
from minigrad.engine.graph import node, numbers_of, saved_of, sources_of, walk
from minigrad.engine.value import Value
from minigrad.ops.shapes import sum_to_match
from minigrad.study.practice.questions import Question, Sweep
from minigrad.study.record.record import Edge, Record, Variable


class Working:
    """The numbers written so far. Whatever has not been written is taken from the record."""

    def __init__(self, record: Record, lr: float | None) -> None:
        self.record = record
        self.lr = lr
        self.values: dict[Variable, Any] = {}
        self._gradients: dict[Variable, Any] = {}
        self._tangents: dict[tuple[Sweep, Variable], Any] = {}
        self._locals: dict[Edge, Any] = {}

    def write(self, question: Question, numbers: Any) -> None:
        if question.kind == "value":
            self.values[question.variable] = numbers
        elif question.kind == "gradient":
            self._gradients[question.variable] = numbers
        elif question.edge is not None:
            self._locals[question.edge] = numbers
        elif question.sweep is not None:
            self._tangents[question.sweep, question.variable] = numbers
            if question.variable is self.record.root:  # its tangent is one entry of a gradient
                wrt = question.sweep.forward.wrt
                gradient = self._gradients.setdefault(wrt, np.array(wrt.grad, np.float64))
                gradient[question.sweep.entry] = np.asarray(numbers).item()

    @np.errstate(all="ignore")
    def expect(self, question: Question) -> Any:
        """The answer that follows from what is written."""
        variable = question.variable
        try:
            if question.kind == "value":
                return self._replay(variable)[variable.node]
            if question.edge is not None:
                return self._passed_back(question.edge, np.ones_like(question.answer)[()])
            if question.kind == "gradient":
                return sum(map(self._contribution, variable.incoming))
            if sweep := question.sweep:
                return sum(self._pushed(edge, sweep) for edge in sweep.forward.edges(variable))
        except (ValueError, IndexError):  # the learner's matrix is singular, say
            return question.answer
        return self._value(variable) - self.lr * self._gradients[variable]

    def _value(self, variable: Variable) -> Any:
        numbers = self.values.get(variable, variable.value)
        if variable.value.dtype.kind == "f":
            return np.asarray(numbers, np.float64)[()]
        return np.asarray(numbers).astype(variable.value.dtype)[()]  # a mask is written as 0 or 1

    def _contribution(self, edge: Edge) -> Any:
        upstream = self._gradients.get(edge.result, edge.upstream)
        if edge in self._locals:
            return upstream * self._locals[edge]
        return self._passed_back(edge, upstream)

    def _passed_back(self, edge: Edge, g: Any) -> Any:
        for step, again in zip(edge.steps, self._nodes_along(edge), strict=True):
            rule: Any = step.op.rules[step.position]
            saved = saved_of(again)
            g = sum_to_match(rule(g, *saved), saved[step.position + 1])
            # The branch that `where` did not take adds 0, even if its slope is NaN.
            g = np.where(np.isnan(g) & (step.contribution == 0), 0, g)[()]
        return g

    def _pushed(self, edge: Edge, sweep: Sweep) -> Any:
        tangent = self._tangents.get((sweep, edge.source), sweep.forward.tangents[edge.source])
        for step, again in zip(edge.steps[::-1], self._nodes_along(edge)[::-1], strict=True):
            tangent = numbers_of(push_forward(again, step.position, np.asarray(tangent)[()]))
        return tangent

    def _nodes_along(self, edge: Edge) -> list[Value]:
        """The ops of an edge, from its result back to its source, on the written numbers."""
        numbers = self._replay(edge.result)
        out = self._value(edge.result)  # a rule such as y(1 − y) reads the written y
        nodes = []
        for step in edge.steps:
            arguments = _arguments(step.node, numbers)
            nodes.append(node(step.op, sources_of(step.node), (out, *arguments), True))
            out = arguments[step.position]
        return nodes

    def _replay(self, variable: Variable) -> dict[Value, Any]:
        """Each result in a variable's formula, from the written values of its inputs."""

        def is_inside(value: Value) -> bool:
            return value is variable.node or self.record.variable(value) is None

        numbers = {}
        for value in walk(variable.node, follow=is_inside):
            used = self.record.variable(value)
            if used is not None and used is not variable:
                numbers[value] = self._value(used)
            elif value.op is not None:
                numbers[value] = value.op.compute(_arguments(value, numbers))
        return numbers


def _arguments(result: Value, numbers: dict[Any, Any]) -> list[Any]:
    pairs = zip(sources_of(result), saved_of(result)[1:], strict=True)
    return [numbers.get(source, seen) for source, seen in pairs]
