"""``.data`` and ``.grad``: how users read and write a Value's numbers without harming a graph.

Users never hold an array that the engine holds, and the engine never writes into one that a graph
holds. So nodes share arrays freely, and nothing can corrupt a recorded graph.
"""

import sys
from typing import Any

import numpy as np
from numpy import float64, ndarray

from minigrad.engine.modes import NORMAL, current
from minigrad.engine.numbers import SCALARS, like
from minigrad.ops.op import Operand

_mode = current.get


class NumberAccess(Operand):
    __slots__ = ("_data", "_grad", "_lent", "_lent_grad", "requires_grad")
    _data: Any
    _grad: Any  # None stands for zero
    _lent: Any  # the copy of _data that .data handed out, which users may write to
    _lent_grad: Any  # the array that .grad handed out; unset until then
    requires_grad: bool

    @property
    def data(self) -> Any:
        """The numbers: a float or an array. Changing them affects later ops, never earlier ones."""
        if _mode() is not NORMAL:
            self._look(".data")
        if type(self._data) is not ndarray:
            return self._data
        if self._lent is None:
            self._lent = self._data.copy()
        return self._lent

    @data.setter
    def data(self, new: Any) -> None:
        if _mode() is not NORMAL:
            self._look("assigning .data")
        if type(new) is float64 is type(self._data):
            self._data = new
        elif new is None or new is not self._lent:  # `p.data -= x` has already written to it
            self._data, self._lent = like(new, self._data, ".data"), None

    @property
    def grad(self) -> Any:
        """The gradient, in the shape and dtype of the data; zero before any backward pass."""
        if _mode() is not NORMAL:
            self._look(".grad")
        grad = self._grad
        if type(grad) is float64:
            return grad
        if type(self._data) is not ndarray:
            return self._data.dtype.type(0 if grad is None else grad)
        if grad is None or grad is not getattr(self, "_lent_grad", None):
            own = np.zeros_like(self._data) if grad is None else np.array(grad, order="C")
            self._grad = self._lent_grad = own
        return self._grad

    @grad.setter
    def grad(self, new: Any) -> None:
        if _mode() is not NORMAL:
            self._look("assigning .grad")
        if (type(new) in SCALARS and not new) or new is None:
            self._grad = None
        elif new is not self._grad:
            self._grad = like(new, self._data, ".grad")

    def _numbers(self) -> Any:
        """The engine's own array, brought up to date with what was written through `.data`."""
        if self._lent is not None:
            still_held = sys.getrefcount(self._lent) > 2  # beyond this slot and this call
            lent = self._lent
            if lent is not None and lent.tobytes() != self._data.tobytes():
                self._data = lent.copy() if still_held else lent
            if not still_held:
                self._lent = None
        return self._data

    def _look(self, how: str) -> None:
        guard = _mode().guard
        if guard is not None:
            guard(self, how)

    def _plain(self, how: str) -> Any:
        """The numbers for code outside the graph, unless that would lose a gradient unnoticed."""
        self._look(how)
        if self.requires_grad:
            raise TypeError(
                f"{how} would cut this Value out of its graph. Use v.item() or v.data for plain "
                "numbers, mg.exp(v) and the like for maths, and mg.stack for a list of Values."
            )
        return self._numbers()
