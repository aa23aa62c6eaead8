"""A learner's sheet so far, from which the engine works out what the next line should be."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad.engine.graph import node, numbers_of, run_pass, saved_of, sources_of, walk, wrap
from minigrad.engine.value import Value
from minigrad.study.practice.questions import Question
from minigrad.study.record.record import Edge, Record, Variable


class Working:
    """The numbers written so far. Whatever has not been written is taken from the record."""

    def __init__(self, record: Record, lr: float | None) -> None:
        self.lr = lr
        self.values: dict[Variable, Any] = {}
        self._variables = {variable.node: variable for variable in record.variables}
        self._gradients: dict[Variable, Any] = {}
        self._locals: dict[Edge, Any] = {}

    def write(self, question: Question, numbers: Any) -> None:
        if question.kind == "value":
            self.values[question.variable] = numbers
        elif question.kind == "gradient":
            self._gradients[question.variable] = numbers
        elif question.edge is not None:
            self._locals[question.edge] = numbers

    @np.errstate(all="ignore")
    def expect(self, question: Question) -> Any:
        """The answer that follows from what is written."""
        variable = question.variable
        try:
            if question.kind == "value":
                return numbers_of(self._replay(variable))
            if question.edge is not None:
                return self._passed_back(question.edge, np.ones_like(question.answer)[()])
            if question.kind == "gradient":
                return sum(map(self._contribution, variable.incoming))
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

    def _passed_back(self, edge: Edge, upstream: Any) -> Any:
        source = wrap(self._value(edge.source), requires_grad=True)
        return run_pass(self._replay(edge.result, edge, source), upstream)[source]

    def _replay(
        self, variable: Variable, edge: Edge | None = None, source: Value | None = None
    ) -> Value:
        """A variable's ops, run on the written numbers, with ``source`` at the end of ``edge``."""

        def is_inside(value: Value) -> bool:
            return value is variable.node or value not in self._variables

        copies: dict[Value | None, Value] = {}
        for original in filter(is_inside, walk(variable.node, follow=is_inside)):
            if original.op is None:
                continue
            inputs: list[Value | None] = []
            arguments = list(saved_of(original)[1:])
            for i, used in enumerate(sources_of(original)):
                inputs.append(source if edge and _ends_at(edge, original, i) else copies.get(used))
                if used in copies:
                    arguments[i] = numbers_of(copies[used])
                elif used in self._variables:
                    arguments[i] = self._value(self._variables[used])
            if edge and original is variable.node:  # a rule such as y(1 − y) reads the written y
                out = self._value(variable)
            else:
                out = original.op.compute(arguments)
            leads_on = any(value is not None and value.requires_grad for value in inputs)
            takes_gradient = leads_on and original.requires_grad
            copies[original] = node(original.op, tuple(inputs), (out, *arguments), takes_gradient)
        return copies[variable.node]


def _ends_at(edge: Edge, user: Value, position: int) -> bool:
    """Whether this argument of an op in the edge's formula is the use that the edge stands for."""
    if sources_of(user)[position] is not edge.source.node:
        return False
    is_only_edge = sum(other.source is edge.source for other in edge.result.outgoing) == 1
    return is_only_edge or (edge._heard.node is user and edge._heard.position == position)
