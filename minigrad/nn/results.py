"""Results in a module. An output may be kept for a later look, but none may pose as a weight.

A result holds the numbers of the moment when it was computed. Used as a weight, it would follow
neither training nor loading.
"""

import inspect
import traceback
from collections.abc import Iterator
from typing import Any

from minigrad.engine.graph import Kind, calls_of, kind_of, order_of, view_of
from minigrad.engine.kinds import mark_constant
from minigrad.engine.value import Value

_LONGEST_VIEW = 16  # ops
_PLAIN_ARITHMETIC = "For a new parameter, write Value(0.1 * w), not 0.1 * Value(w)."


def is_parameter(x: Any) -> bool:
    """Whether it was made by ``Value(...)``. It may be frozen."""
    return isinstance(x, Value) and kind_of(x) is Kind.PARAMETER


def is_result(x: Any) -> bool:
    return isinstance(x, Value) and kind_of(x) not in (Kind.PARAMETER, Kind.CONSTANT)


def in_place_of_parameter(name: str) -> TypeError:
    return TypeError(
        f"{name} is a parameter, and a result in its place would be neither trained nor saved. "
        f"To change its numbers, set {name}.data, or write {name} -= ... under mg.no_grad(). "
        "To run the model on other weights, use nn.functional_call. To tie it to w.T, write w.T "
        "in forward(). If it is state that forward() replaces, start it as mg.constant(...). "
        + _PLAIN_ARITHMETIC
    )


def is_from_forward(value: Value) -> bool:
    """Whether a `forward` is running, and this is a result or one of its arguments."""
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code.co_name == "forward":
            if is_result(value):
                return True
            arguments = inspect.getargvalues(frame)
            return any(arguments.locals.get(name) is value for name in arguments.args)
    return False


def refuse_tied_view(name: str, value: Value) -> None:
    """Refuse ``self.tied = w.T``."""
    view = view_of(value, _LONGEST_VIEW)
    if view is not None and is_parameter(view.base):
        raise _computed_once(name)


def settle_after_init(path: str, value: Value, began: int) -> None:
    """What an ``__init__`` that ``began`` at that time has computed is a constant, or refused."""
    refuse_tied_view(path, value)
    if not is_result(value) or order_of(value) < began:
        return
    if not value.requires_grad:  # as (2 * w).detach(), which must be saved
        mark_constant(value)
        return
    behind = list(_behind(value))
    is_from_trial_run = any(map(_is_from_a_layer, behind))
    if any(map(is_parameter, behind)) and not is_from_trial_run:
        raise _computed_once(path)


def refuse_orphan(path: str, value: Value, parameters: set[Value]) -> None:
    """Refuse a result that comes neither from the model's parameters nor from a call of a layer."""
    if not any(source in parameters or _is_from_a_layer(source) for source in _behind(value)):
        raise ValueError(
            f"{path} is computed from a Value, so it would be neither trained nor saved. "
            + _PLAIN_ARITHMETIC
        )


def _computed_once(path: str) -> ValueError:
    return ValueError(
        f"{path} is computed from a Value once, so it would follow neither training nor loading. "
        "Compute it in forward(), or in a property; or keep its numbers in an mg.constant. "
        + _PLAIN_ARITHMETIC
    )


def _is_from_a_layer(value: Value) -> bool:
    return any(hasattr(callee, "parameters") for callee, _ in calls_of(value))


def _behind(value: Value) -> Iterator[Value]:
    """The Value and those behind it, nearest first, so that a search can stop early."""
    found, seen = [value], {value}
    for node in found:
        yield node
        for source in node.inputs:
            if source not in seen:
                seen.add(source)
                found.append(source)
