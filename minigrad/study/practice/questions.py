"""A recorded pass as numbered questions: values, tangents or gradients, then the update."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from minigrad.study.explain.entries import one_hot
from minigrad.study.maths.formula import Formula, combine, derivative, symbol
from minigrad.study.maths.terminal import for_terminal
from minigrad.study.record.forward_mode import ForwardMode
from minigrad.study.record.record import Edge, Record, Variable

MAX_QUESTIONS = 200
MAX_ENTRIES = 36  # in one variable

Kind = Literal["value", "tangent", "local", "gradient", "update"]
Mode = Literal["reverse", "forward", "both"]

_LESSONS = {
    "value": "The forward pass",
    "tangent": "Forward mode",
    "local": "The local derivative",
    "gradient": "The chain rule",
    "update": "Gradient descent",
}


class Sweep(NamedTuple):
    """One pass in forward mode, which moves one entry of one input."""

    forward: ForwardMode
    entry: tuple[int, ...]

    @property
    def name(self) -> str:
        return self.forward.wrt.name + (str(list(self.entry)) if self.entry else "")


@dataclass(frozen=True, eq=False)
class Question:
    """One blank: ``target = rule = answer``."""

    record: Record
    kind: Kind
    variable: Variable  # for a local derivative, the input that it is taken by
    target: Formula
    rule: Formula
    answer: Any
    number: int = 0
    remark: str = ""  # tells apart two questions about one target
    edge: Edge | None = None  # of a local derivative
    sweep: Sweep | None = None  # of a tangent

    @property
    def name(self) -> str:
        return f"{self.target}{self.remark}"

    @property
    def is_stated(self) -> bool:
        """Whether the sheet gives the rule. The learner finds the others."""
        return self.kind in ("value", "update")

    @property
    def lesson(self) -> str:
        """The rule, for one who got it wrong."""
        return f"{_LESSONS[self.kind]}: {self.name} = {self.rule}"

    @property
    def start(self) -> Any:
        """What the answer is measured from: a new weight is judged by its change."""
        return self.variable.value if self.kind == "update" else 0.0

    def __repr__(self) -> str:
        return for_terminal(f"<question {self.number}: {self.name}>")


def questions(
    record: Record, wanted: list[Variable], rate: Formula | None, mode: Mode
) -> list[Question]:
    """All that must be worked out to get the gradients of ``wanted``, and to update them."""
    if mode not in ("reverse", "forward", "both"):
        raise ValueError(f'mode is "reverse", "forward" or "both", not {mode!r}')
    _check_shapes(record)
    parts = [_values(record)]
    if mode != "reverse":
        parts.append(_tangents(record, wanted))
    if mode != "forward":
        parts.append(_gradients(record, wanted))
    if rate is not None:
        parts.append(_updates(record, wanted, rate))
    found: list[Question] = []
    for part in parts:
        for question in part:
            if len(found) == MAX_QUESTIONS:
                raise ValueError(
                    f"a worksheet has at most {MAX_QUESTIONS} questions, and this one would have "
                    "more: use a smaller graph, or name one weight as wrt"
                )
            found.append(replace(question, number=len(found) + 1))
    return found


def _check_shapes(record: Record) -> None:
    for variable in record.variables:
        if variable.value.size > MAX_ENTRIES:
            raise ValueError(
                f"a worksheet is worked by hand, so a tensor has at most {MAX_ENTRIES} entries, "
                f"as 6 by 6 does, but {variable.name} has shape {variable.shape}: use fewer rows "
                "or units"
            )


def _values(record: Record) -> Iterator[Question]:
    for v in record.variables:
        if v.formula is not None:
            yield Question(record, "value", v, v.symbol, v.formula, v.value)


def _tangents(record: Record, wanted: list[Variable]) -> Iterator[Question]:
    """Forward mode takes a sweep for each number that is wanted."""
    entries = [(wrt, entry) for wrt in wanted for entry in np.ndindex(wrt.shape)]
    for wrt, entry in entries:
        forward = ForwardMode(record, wrt, one_hot(wrt.value, entry))
        sweep = Sweep(forward, entry)
        remark = f" (for {sweep.name})" if len(entries) > 1 else ""
        for v in forward.steps:
            target, rule, answer = forward.symbol(v), forward.formula(v), forward.tangents[v]
            yield Question(record, "tangent", v, target, rule, answer, remark=remark, sweep=sweep)


def _gradients(record: Record, wanted: list[Variable]) -> Iterator[Question]:
    needed = set(wanted)
    for variable in record.variables:
        if any(edge.source in needed for edge in variable.outgoing):
            needed.add(variable)
    for edge in record.edges:
        v = edge.source
        if v not in needed:
            continue
        if edge.local is not None and _has_own_question(record, edge):
            slope = edge.name, edge.local, edge.multiplier
            yield Question(record, "local", v, *slope, remark=edge.which, edge=edge)
        if edge is v.incoming[-1]:
            rule = _chain_rule(record, v)
            yield Question(record, "gradient", v, record.gradient_name(v), rule, v.grad)


def _updates(record: Record, wanted: list[Variable], rate: Formula) -> Iterator[Question]:
    for weight in wanted:
        if weight.is_leaf:
            rule = combine("-", weight.symbol, combine("*", rate, record.gradient_name(weight)))
            with np.errstate(all="ignore"):
                new = weight.value - rate.value * weight.grad
            yield Question(record, "update", weight, symbol(f"new {weight.name}", new), rule, new)


def _has_own_question(record: Record, edge: Edge) -> bool:
    """Whether the contribution is plainly upstream × local, and more than the gradient itself."""
    if edge.result is record.root and len(edge.source.incoming) == 1:
        return False
    return edge.local is not None and edge.result.shape == edge.source.shape and edge.is_elementwise


def _chain_rule(record: Record, variable: Variable) -> Formula:
    """The sum over the uses of a variable, each its upstream gradient times a local derivative."""
    terms = []
    uses = Counter(edge.result for edge in variable.incoming)
    for edge in variable.incoming:
        upstream = record.gradient_name(edge.result)
        times = "*" if variable.shape else "chain"  # between tensors, · is the matrix product
        if edge.result is record.root and edge.local is not None:
            terms.append(edge.local)
        elif not _has_own_question(record, edge):
            terms.append(edge.applied_to(upstream))
        elif uses[edge.result] > 1 and edge.local is not None:  # one name would not tell them apart
            terms.append(combine(times, upstream, edge.local))
        else:
            local = derivative(edge.result.symbol, variable.symbol, edge.multiplier)
            local = combine("direct", local) if edge.is_partial else local
            terms.append(combine(times, upstream, local))
    return combine("+", *terms)
