"""The numbers that an op sees: private, real, and no wider than they should be."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import ndarray

from minigrad.engine.numbers import FLOATS, as_floats
from minigrad.ops.op import Op, Operand, as_tensor


def read_operands(op: Op, args: tuple[Any, ...]) -> tuple[tuple[Any, ...], list[Any], bool]:
    """For each argument its Value or None, and its numbers; and whether any needs a gradient."""
    inputs: list[Any] = []
    numbers = []
    needs_grad = False
    ready = True
    for arg in args:
        if isinstance(arg, Operand):
            value: Any = arg
            if value.requires_grad:
                needs_grad = True
                if op.rules and len(inputs) not in op.operands:
                    raise TypeError(_not_an_operand(op, len(inputs)))
            elif value._data.dtype not in FLOATS:
                ready = False
            numbers.append(value._data if value._lent is None else value._numbers())
            inputs.append(value)
            continue
        if type(arg) is ndarray:
            arg = arg.copy(order="K")  # the user may write to theirs before the backward pass
            ready = ready and arg.dtype in FLOATS
        elif len(inputs) in op.operands and not (op.elementwise and type(arg) in (int, float)):
            if isinstance(arg, list | tuple) and isinstance(stacked := as_tensor(arg), Operand):
                return read_operands(op, (*args[: len(inputs)], stacked, *args[len(inputs) + 1 :]))
            ready = False
        elif isinstance(arg, ndarray | list):
            arg = np.array(as_tensor(arg))
        numbers.append(arg)
        inputs.append(None)
    if not ready:
        _make_floats(op, inputs, numbers)
    return tuple(inputs), numbers, needs_grad


def _make_floats(op: Op, inputs: list[Any], numbers: list[Any]) -> None:
    """Bring the operands that are not float arrays to the dtype of those that are."""
    weak, dtypes = [], []
    for i in op.operands:
        x = numbers[i]
        if inputs[i] is None and not isinstance(x, np.generic | int | float):
            x = _checked(x)
        typed = inputs[i] is not None or not isinstance(numbers[i], _UNTYPED)
        numbers[i] = x
        if typed and x.dtype in FLOATS:
            dtypes.append(x.dtype)
        else:
            weak.append(i)
    for i in weak:
        x = numbers[i]
        if op.elementwise and inputs[i] is None and isinstance(x, np.generic | int | float):
            numbers[i] = x if type(x) is int else float(as_floats(x))
            if isinstance(x, np.integer):
                numbers[i] = int(x)
        elif dtypes:
            numbers[i] = as_floats(x, np.result_type(*dtypes))
        else:  # indices and masks among themselves stay what they are, as in NumPy
            numbers[i] = np.asarray(x)[()]


_UNTYPED = (np.generic, int, float, list, tuple)


def _checked(x: Any) -> Any:
    floats = as_floats(x)
    return np.array(x) if np.asarray(x).dtype.kind in "biu" else floats


def _not_an_operand(op: Op, position: int) -> str:
    names = list(op.signature.parameters)
    return (
        f"{op.name} has no derivative by {names[min(position, len(names) - 1)]}, but got a Value "
        "that needs one there. Pass its .data or .detach()."
    )
