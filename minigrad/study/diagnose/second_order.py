"""Kinks at which a gradient exists by convention, but a Hessian is NaN."""

from typing import Any, NamedTuple

import numpy as np

from minigrad.engine.graph import derivative_of, order_of, saved_of, sources_of, wrap
from minigrad.engine.higher_order import pass_on_values
from minigrad.engine.no_grad import recording
from minigrad.engine.value import Value
from minigrad.study.diagnose.wording import definition, where
from minigrad.study.record.conventions import kinks_at
from minigrad.study.record.faults import Fault, first_fault, is_spoiled
from minigrad.study.record.record import Record, Variable


class Corner(NamedTuple):
    """An op on a kink, where its second derivative is NaN."""

    node: Any
    variable: Variable
    advice: str | None

    def report(self) -> list[str]:
        op = self.node.op
        return [
            f"Second derivatives, as in a Hessian, are NaN here: {op.name} is at a kink.",
            f"In {definition(self.variable)}",
            *where(self.variable),
            f"Even its first derivative is only a convention: {op.kink.convention}.",
            f"Try: {self.advice or 'a smooth formula, or a point off the kink'}.",
        ]


def find_corner(record: Record) -> Corner | None:
    """The first op of a graph that would put a NaN into its Hessian."""
    tried = set()
    for node in record.graph.values:
        op = node.op
        if op and op.kink and op not in tried and node in record.grads and np.any(kinks_at(node)):
            tried.add(op)
            if fault := _second_derivative_fault(node):
                return Corner(node, record.owner(node), fault.node.op and fault.node.op.advice)
    return None


def corner_behind(record: Record, fault: Fault) -> Corner | None:
    """The kink to blame for a fault that lies in the graph of a result of `gradients`."""
    if fault.phase == "backward":
        for derivative in filter(None, map(derivative_of, record.graph.values)):
            is_in_rules = order_of(fault.node) > order_of(derivative.of)
            if is_in_rules and (corner := find_corner(Record(derivative.of))):
                return corner
    return None


@np.errstate(all="ignore")
def _second_derivative_fault(node: Any) -> Fault | None:
    """Differentiate one op twice, on its own."""
    pairs = zip(sources_of(node), saved_of(node)[1:], strict=True)
    arguments = [wrap(x, True) if s is not None and s.requires_grad else x for s, x in pairs]
    with recording():
        grads = pass_on_values(node.op(*arguments), np.ones(node.shape, node.dtype)[()])
    for x in arguments:
        slope = grads.get(x) if isinstance(x, Value) else None
        if not isinstance(slope, Value) or not slope.requires_grad or is_spoiled(slope.data):
            continue
        if fault := first_fault(Record(slope, seed=np.ones(slope.shape))):
            return fault
    return None
