"""The numbers that an op sees: private, real, and no wider than they should be."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import ndarray

from minigrad.engine.loans import current_numbers
from minigrad.engine.notes import Node
from minigrad.engine.numbers import FLOATS, as_floats, as_real
from minigrad.ops.op import Op, Operand, as_tensor, float_dtype

_NUMBER = np.generic | int | float
_SETTINGS = frozenset((int, float, bool, str, tuple, slice, type(None)))


def read_operands(op: Op, args: tuple[Any, ...]) -> tuple[tuple[Any, ...], list[Any], bool]:
    """For each argument its Value or None, and its numbers; and whether any needs a gradient."""
    inputs: list[Any] = []
    numbers = []
    needs_grad = False
    all_floats = True
    for arg in args:
        if isinstance(arg, Operand):
            value: Node = arg
            if value._requires_grad:
                needs_grad = True
                if op.rules and len(inputs) not in op.operands:
                    raise TypeError(_not_an_operand(op, len(inputs)))
            elif getattr(value._data, "dtype", FLOATS[0]) not in FLOATS:  # or a Python number
                all_floats = False
            numbers.append(current_numbers(value) if "loan" in value._notes else value._data)
            inputs.append(arg)
            continue
        if type(arg) is ndarray:
            arg = arg.copy(order="K")  # the user may write to theirs before the backward pass
            all_floats = all_floats and arg.dtype in FLOATS
        elif len(inputs) in op.operands and not (op.elementwise and type(arg) in (int, float)):
            if isinstance(arg, list | tuple) and isinstance(stacked := as_tensor(arg), Operand):
                return read_operands(op, (*args[: len(inputs)], stacked, *args[len(inputs) + 1 :]))
            all_floats = False
        elif _is_array_like(arg):
            arg = np.array(as_tensor(arg))
        numbers.append(arg)
        inputs.append(None)
    if not all_floats:
        _make_floats(op, inputs, numbers)
    return tuple(inputs), numbers, needs_grad


def _is_array_like(arg: Any) -> bool:
    """True of a list or a pandas Series, say, whose own arithmetic is not NumPy's."""
    if type(arg) in _SETTINGS:
        return False
    return isinstance(arg, list) or (hasattr(arg, "__array__") and not isinstance(arg, np.generic))


def _make_floats(op: Op, inputs: list[Any], numbers: list[Any]) -> None:
    """Float arrays and Values set the dtype. Numbers, lists, indices and masks follow them."""
    leaders: list[int] = []
    followers: list[int] = []
    for i in op.operands:
        x, plain = numbers[i], inputs[i] is None
        if op.elementwise and type(x) in (int, float):
            continue  # NumPy lets a Python number follow by itself
        if plain and op.elementwise and isinstance(x, _NUMBER):
            numbers[i] = int(x) if isinstance(x, int | np.integer) else float(as_floats(x))
            continue
        numbers[i] = as_real(x) if plain else x
        leads = numbers[i].dtype in FLOATS and not (plain and isinstance(x, _NUMBER | list | tuple))
        (leaders if leads else followers).append(i)
    if leaders or not op.keeps_integers:  # else indices and masks stay what they are, as in NumPy
        dtype = float_dtype(*(numbers[i] for i in leaders))
        for i in followers:
            numbers[i] = as_floats(numbers[i], dtype)


def _not_an_operand(op: Op, position: int) -> str:
    names = list(op.signature.parameters)
    return (
        f"{op.name} has no derivative by {names[min(position, len(names) - 1)]}, but got a Value "
        "that needs one there. Pass its .data or .detach()."
    )
