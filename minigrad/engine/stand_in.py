"""The Value that a tracer passes to a function in place of a plain array or number."""

import operator
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from minigrad import ops
from minigrad.engine.graph import numbers_of
from minigrad.engine.interpreters import setting
from minigrad.engine.tracer import check_readable
from minigrad.engine.value import Value

PYTHON_NUMBERS = (float, int, bool)

#: While an operator runs on Python's numbers alone, what Python makes of it. `1 / k` and
#: `np.divide(1, k)` are the same op, but only the first is a Python float, or raises at 0.
python_result: ContextVar[Any] = ContextVar("python_result", default=None)


class StandIn(Value):
    """It keeps NumPy's rules for what it stands for, dtype and all."""

    __slots__ = ()
    _stands_for_plain = True

    def __init__(self, data: Any) -> None:
        super().__init__(0.0, requires_grad=False)
        self._data = data

    shape = property(lambda self: np.shape(self._data))
    ndim = property(lambda self: np.ndim(self._data))
    size = property(lambda self: np.size(self._data))
    dtype = property(lambda self: np.asarray(self._data).dtype)

    def max(self, axis: Any = None, *, keepdims: bool = False, initial: Any = -np.inf) -> Any:
        """With NumPy's ``initial``, which softmax uses."""
        largest = super().max(axis, keepdims=keepdims)
        return largest if initial == -np.inf else ops.maximum(largest, initial)

    def _in_place(self, other: Any) -> Any:
        if type(self._data) is np.ndarray:
            check_readable(self, "changing an array in place")
        return NotImplemented  # so Python makes it x = x + y


def _operator(name: str, compute: Callable[..., Any], reflected: bool) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        numbers = list(map(numbers_of, operands[::-1] if reflected else operands))
        if type(numbers[0]) not in PYTHON_NUMBERS or type(numbers[-1]) not in PYTHON_NUMBERS:
            return getattr(Value, name)(*operands)
        with setting(python_result, compute(*numbers)):
            return getattr(Value, name)(*operands)

    return method


_ARITHMETIC = ("add", "sub", "mul", "truediv", "pow", "mod", "floordiv")
for _name in (*_ARITHMETIC, "neg", "pos", "abs", "lt", "le", "gt", "ge", "eq", "ne"):
    setattr(StandIn, f"__{_name}__", _operator(f"__{_name}__", getattr(operator, _name), False))
for _name in _ARITHMETIC:
    setattr(StandIn, f"__r{_name}__", _operator(f"__r{_name}__", getattr(operator, _name), True))
for _name in (*_ARITHMETIC, "matmul", "and", "or", "xor"):
    setattr(StandIn, f"__i{_name}__", StandIn._in_place)
