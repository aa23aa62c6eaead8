"""Pickling and copying. A copy has the numbers, gradient and kind of a Value, and no graph."""

from typing import Any

from minigrad.engine.graph import Kind, is_leaf, kind_of, numbers_of, stored_grad, wrap
from minigrad.engine.kinds import is_buffer
from minigrad.engine.notes import NO_NOTES
from minigrad.engine.tracer import check_readable
from minigrad.engine.value import Value


def install() -> None:
    Value.__reduce__ = _reduce  # type: ignore[method-assign, assignment]


def _reduce(value: Value) -> tuple[Any, ...]:
    check_readable(value, "copying a Value")
    if value._op is not None and not is_leaf(value):
        raise TypeError(
            f"only a leaf can be pickled or copied, and this Value is the result of "
            f"{value._op.name}: use .detach() or .data"
        )
    grad, kind = stored_grad(value), kind_of(value)
    notes = NO_NOTES if kind is Kind.PARAMETER else {"kind": kind}
    slots = {
        "label": value.label,
        "_grad": None if grad is None else grad.copy(),
        "_notes": {**notes, "buffer": True} if is_buffer(value) else notes,
    }
    return wrap, (numbers_of(value), value._requires_grad), (None, slots)
