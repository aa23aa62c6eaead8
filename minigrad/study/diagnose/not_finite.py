"""What to say of an infinity or a NaN: where it began, what it spoiled, and what to try."""

from __future__ import annotations

import linecache
from typing import Any

import numpy as np

from minigrad.engine.debugging import line_of
from minigrad.engine.graph import saved_of, sources_of
from minigrad.study.diagnose.wording import LISTED, NAMED, definition, some, where
from minigrad.study.maths.text import number, numbers, shape_text
from minigrad.study.record.faults import Fault, backward_fault, forward_fault, is_spoiled
from minigrad.study.record.record import Record

_OVERFLOW = "smaller inputs or a lower learning rate, since the numbers overflowed"


def report(record: Record, fault: Fault, with_source: bool, damage: str | None = None) -> list[str]:
    phase = "Forward" if fault.phase in ("input", "forward") else "Backward"
    lines = [f"{phase} pass: {fault.summary}.", f"In {_place(record, fault)}"]
    lines += where(fault.variable)
    if np.ndim(fault.numbers):
        others = np.sum(fault.spoiled) - 1
        more = f", and at {others:,} more of {fault.numbers.size:,} entries" if others else ""
        lines.append(f"At {list(fault.entry)}{more}")
    if fault.op is not None:
        lines.append(_operands(record, fault))
    if fault.phase == "backward":
        lines.append(f"Upstream gradient: {_shown(fault, fault.upstream)}")
    lines.append(f"Spoiled: {damage or _damage(record)}")
    if with_source and fault.node.op is not None and fault.phase != "sum":
        lines += _source_line(fault.node)
    advice = _advice(fault)
    return [*lines, f"Try: {advice}."] if advice else lines


def report_harmless(record: Record, fault: Fault | None) -> list[str]:
    if fault is None:
        return []
    return [
        f"Harmless: {fault.summary} in {_place(record, fault)}.",
        "It reaches neither the result nor the gradient of any input.",
    ]


def hidden_fault(record: Record) -> Fault | None:
    """An infinity or a NaN that was masked or saturated away on its way to the result."""
    for node in record.graph.values:
        if node.op is not None and is_spoiled(saved_of(node)[0]):
            return forward_fault(record, node, saved_of(node)[0])
    for variable in reversed(record.variables):
        if is_spoiled(variable.grad):
            return backward_fault(record, [variable.node])
    return None


@np.errstate(all="ignore")
def absorbed_overflow(record: Record) -> Fault | None:
    """An overflow that left the result finite but wrong, as in x/√∞ = 0.

    The forward pass is run again, with the largest float in place of each ∞ from an overflow.
    Where that changes nothing, as in tanh(∞), the true number would not have either.
    """
    new: dict[Any, Any] = {}
    first: dict[Any, Any] = {}  # the overflow from which each of those numbers follows
    for node in record.graph.values:
        if node.op is None or not node.op.is_differentiable:
            continue
        out, *arguments = saved_of(node)
        moved = [source for source in sources_of(node) if source in new]
        if moved:
            pairs = zip(sources_of(node), arguments, strict=True)
            again = node.op.compute([new.get(source, seen) for source, seen in pairs])
        elif is_spoiled(out) and "overflow" in _flags(node.op.compute, arguments):
            again = out
        else:
            continue
        largest = np.finfo(out.dtype).max
        again = np.clip(again, -largest, largest)
        if not np.allclose(again, out, rtol=1e-5, atol=1e-30, equal_nan=True):
            new[node], first[node] = again, first[moved[0]] if moved else node
    culprit = first.get(record.root.node)
    return None if culprit is None else forward_fault(record, culprit, saved_of(culprit)[0])


def _place(record: Record, fault: Fault) -> str:
    variable = fault.variable
    if fault.phase == "sum":
        return str(record.gradient_name(variable))
    if fault.phase == "input" and fault.node.op and np.ndim(fault.numbers):
        return f"{record.terms(fault.node)[fault.position + 1]}, used by {definition(variable)}"
    return definition(variable)


def _operands(record: Record, fault: Fault) -> str:
    node = fault.node
    terms = record.terms(node)[1:]
    shown = []
    for i in sorted(node.op.operands)[:LISTED]:
        value = _shown(fault, saved_of(node)[i + 1])
        shown.append(value if terms[i].kind == "number" else f"{terms[i]} = {value}")
    return f"Operand{'s' * (len(shown) > 1)}: {'; '.join(shown)}"


def _damage(record: Record) -> str:
    names = [record.root.name] if is_spoiled(record.root.value) else []
    for variable in record.variables:
        if variable.is_leaf and is_spoiled(variable.grad):
            names.append(str(record.gradient_name(variable)))
    return some(names, NAMED)


def _met(fault: Fault, x: Any) -> Any:
    """An operand as the faulty op met it: the entry to blame if there is one, else all of it."""
    is_by_entry = fault.node.op.elementwise and np.shape(fault.numbers) == fault.node.shape
    if is_by_entry and isinstance(x, np.ndarray):
        return np.broadcast_to(x, fault.node.shape)[fault.entry]
    return x


def _shown(fault: Fault, x: Any) -> str:
    x = _met(fault, x)
    if np.size(x) <= LISTED // 2:
        return numbers(x)
    return f"shape {shape_text(np.shape(x))}, from {number(np.min(x))} to {number(np.max(x))}"


def _source_line(node: Any) -> list[str]:
    if (place := line_of(node)) is None:
        return ["For the line of your program, build the graph inside `with mg.debug():`."]
    file, line = place
    code = linecache.getline(file, line).strip()
    return [f'File "{file}", line {line}', *([f"  {code}"] if code else [])]


def _advice(fault: Fault) -> str | None:
    if fault.phase == "input":
        if fault.node.op is None and fault.node.requires_grad:
            return "if an update put it there, a lower learning rate"
        return "check the data, and what was computed from constants alone"
    if fault.phase == "sum":
        return _OVERFLOW
    op = fault.node.op
    out, *arguments = (_met(fault, x) for x in saved_of(fault.node))
    if fault.phase == "forward":
        flags = _flags(op.compute, arguments)
        if op.domain and np.isnan(out).any() and not np.all(op.domain.holds(*arguments)):
            return f"find out why {op.domain.otherwise}, where {op.name} is not defined"
    else:
        upstream = _met(fault, fault.upstream)
        flags = _flags(lambda saved: op.rules[fault.position](upstream, *saved), [out, *arguments])
    # The advice of an op with poles is about those. That of any other, as of exp, is about size.
    if op.advice and not (op.has_poles and "overflow" in flags):
        return str(op.advice)
    can_only_overflow = op.is_arithmetic or op.is_product
    return _OVERFLOW if "overflow" in flags or can_only_overflow else None


def _flags(compute: Any, arguments: list[Any]) -> set[str]:
    """What NumPy would warn of in a computation, such as "overflow" or "divide by zero"."""
    raised: set[str] = set()
    with np.errstate(all="call", call=lambda kind, _: raised.add(kind)):
        compute(arguments)
    return raised
