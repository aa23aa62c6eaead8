"""What layers and optimizers ask of the engine: to take an input, and to update their state."""

from typing import Any

from numpy import ndarray

from minigrad.engine.modes import current
from minigrad.engine.numbers import as_floats
from minigrad.engine.value import Value, wrap
from minigrad.ops.op import Tensor, as_tensor


def as_input(x: Any, dtype: Any) -> Value:
    """What a layer computes with: a Value as it is, anything else as a constant of ``dtype``."""
    if type(x) is ndarray:
        return wrap(as_floats(x, dtype))
    if isinstance(x, list | tuple) and isinstance(stacked := as_tensor(x), Value):
        x = stacked
    if isinstance(x, Value) and not x._stands_for_plain:
        return x
    return Value(x, requires_grad=False, dtype=dtype)


def assign(target: Value, new: Tensor) -> None:
    """Give a parameter or a layer's state new numbers, in a way that the compiler can follow.

    ``new`` is a Value or a fresh array, of the target's shape and dtype.
    """
    tracer = current.get().tracer
    if tracer is not None:
        tracer.assign(target, new)
    else:
        target._data = new._numbers() if isinstance(new, Value) else new
        target._lent = None
