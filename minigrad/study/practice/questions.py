"""A recorded pass as numbered questions: forward, backward, then the update."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from minigrad.study.maths.formula import Formula, combine, derivative, symbol
from minigrad.study.maths.terminal import for_terminal
from minigrad.study.record.record import Edge, Record, Variable

MAX_QUESTIONS = 200
MAX_ENTRIES = 36  # in one variable

Kind = Literal["value", "local", "gradient", "update"]

_LESSONS = {
    "value": "The forward pass",
    "local": "The local derivative",
    "gradient": "The chain rule",
    "update": "Gradient descent",
}


@dataclass(frozen=True, eq=False)
class Question:
    """One blank: ``target = rule = answer``."""

    record: Record
    number: int
    kind: Kind
    target: Formula
    rule: Formula
    answer: Any
    variable: Variable  # for a local derivative, the input that it is taken by
    edge: Edge | None = None
    remark: str = ""  # tells apart two questions about one target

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
        return f"{_LESSONS[self.kind]}: {self.target} = {self.rule}"

    @property
    def start(self) -> Any:
        """What the answer is measured from: a new weight is judged by its change."""
        return self.variable.value if self.kind == "update" else 0.0

    def __repr__(self) -> str:
        return for_terminal(f"<question {self.number}: {self.name}>")


def questions(record: Record, wanted: list[Variable], rate: Formula | None) -> list[Question]:
    """All that must be worked out to get the gradients of ``wanted``, and to update them."""
    needed = set(wanted)
    for variable in record.variables:
        if any(edge.source in needed for edge in variable.outgoing):
            needed.add(variable)
    edges = [edge for edge in record.edges if edge.source in needed]
    computed = [variable for variable in record.variables if not variable.is_leaf]
    _check_size(record, len(computed) + max(len(edges), len(needed) - 1))
    found: list[Question] = []

    def ask(*fields: Any) -> None:
        found.append(Question(record, len(found) + 1, *fields))

    for variable in computed:
        ask("value", variable.symbol, variable.formula, variable.value, variable)
    for edge in edges:
        source = edge.source
        if _has_own_question(record, edge):
            ask("local", edge.name, edge.local, edge.multiplier, source, edge, edge.which)
        if edge is source.incoming[-1]:
            rule = chain_rule(record, source)
            ask("gradient", record.gradient_name(source), rule, source.grad, source)
    for variable in wanted:
        if rate is not None and variable.is_leaf:
            step = combine("*", rate, record.gradient_name(variable))
            with np.errstate(all="ignore"):
                new = variable.value - rate.value * variable.grad
            target = symbol(f"new {variable.name}", new)
            ask("update", target, combine("-", variable.symbol, step), new, variable)
    _check_size(record, len(found))
    return found


def _check_size(record: Record, count: int) -> None:
    if count > MAX_QUESTIONS:
        raise ValueError(
            f"a worksheet has at most {MAX_QUESTIONS} questions, and this one would have "
            f"{count:,} or more: use a smaller graph, or name one weight as wrt"
        )
    for variable in record.variables:
        if variable.value.size > MAX_ENTRIES:
            raise ValueError(
                f"a worksheet is worked by hand, so a tensor has at most {MAX_ENTRIES} entries, "
                f"as 6 by 6 does, but {variable.name} has shape {variable.shape}: use fewer rows "
                "or units"
            )


def _has_own_question(record: Record, edge: Edge) -> bool:
    """Whether the contribution is plainly upstream × local, and more than the gradient itself."""
    if edge.result is record.root and len(edge.source.incoming) == 1:
        return False
    return edge.local is not None and edge.result.shape == edge.source.shape and edge.is_elementwise


def chain_rule(record: Record, variable: Variable) -> Formula:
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
            terms.append(combine(times, upstream, local))
    return combine("+", *terms)
