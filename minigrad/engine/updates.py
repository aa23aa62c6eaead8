"""What layers and optimizers ask of the engine: to take an input, and to update their state."""

from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy import ndarray

from minigrad import ops
from minigrad.engine.graph import calls_of, is_plain, numbers_of, wrap
from minigrad.engine.kinds import RESULT_NOTES, Kind, kind_of
from minigrad.engine.loans import replace_numbers
from minigrad.engine.notes import add_note
from minigrad.engine.numbers import as_floats
from minigrad.engine.tracer import tracer
from minigrad.engine.value import Value
from minigrad.ops.op import Tensor, as_tensor

#: Whether `grad` or one of its kin is running a function in this thread
differentiating: ContextVar[bool] = ContextVar("differentiating", default=False)

RIGHT_SPELLINGS = (
    "For the gradient of a loss by a model's own weights, write mg.gradients(loss, weights). To "
    "run a model on other weights, write nn.functional_call(model, weights, args)."
)


def as_input(x: Any, dtype: Any) -> Value:
    """What a layer computes with: a Value as it is, anything else as a Value of ``dtype``."""
    if type(x) is ndarray:
        return wrap(as_floats(x, dtype))
    if type(x) is tuple and x and isinstance(x[0], Value) and _is_a_layers_batch(x[0]):
        raise TypeError(
            "a layer takes one tensor, but got a tuple, such as an LSTM or attention returns. "
            "Pass its first item; to join the items, use mg.stack."
        )
    if isinstance(x, list | tuple) and isinstance(stacked := as_tensor(x), Value):
        x = stacked
    if not is_plain(x):
        return x  # type: ignore[no-any-return]
    value = Value(x, requires_grad=False, dtype=dtype)
    value._notes = RESULT_NOTES  # a module that keeps its input must not take it for a parameter
    return value


def _is_a_layers_batch(x: Value) -> bool:
    return x.ndim > 1 and any(hasattr(callee, "parameters") for callee, _ in calls_of(x))


def as_variable(x: Any) -> Value:
    """A new node to differentiate by, so that it is not confused with any other use of ``x``."""
    if hasattr(x, "parameters"):
        raise TypeError(f"a derivative is taken by numbers, not by a model. {RIGHT_SPELLINGS}")
    if is_plain(x):
        variable = Value(x)
    else:
        variable = ops.identity(x) if x.dtype.kind == "f" else ops.astype(x, np.float64)
        variable._requires_grad = True
        if kind_of(x) is Kind.VARIABLE:
            add_note(x, "differentiated", True)
    add_note(variable, "kind", Kind.VARIABLE)
    return variable


def was_differentiated(variable: Value) -> bool:
    """Whether the function handed this variable on to a derivative of its own."""
    return "differentiated" in variable._notes


def assign(target: Value, new: Tensor) -> None:
    """Give a parameter or a layer's state new numbers, in a way that a tracer can follow.

    ``new`` is a Value or a fresh array, of the target's shape and dtype.
    """
    active = tracer.get()
    if active is None and type(new) is ndarray and not target._notes:  # as in most steps
        target._data = new
    elif active is None or not active.assign(target, new):
        replace_numbers(target, numbers_of(new))


def refuse_to_load(source: Any) -> None:
    """Raise if copying numbers from ``source`` into a parameter would lose a derivative."""
    if differentiating.get() and isinstance(source, Value) and source._requires_grad:
        raise TypeError(f"loading copies only numbers, so the gradient is lost. {RIGHT_SPELLINGS}")


def set_stored_grad(value: Value, grad: Any) -> None:
    """Replace a gradient with a fresh array of the same shape and dtype, or with None."""
    value._grad = grad
