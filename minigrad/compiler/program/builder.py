"""NumPy's operations on views: each adds a few instructions to a program.

An operand is a View, or else an array or a number that is already known. A buffer is complete
before anything reads it, and never changes afterwards.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.compiler.program.graph import is_uniform
from minigrad.compiler.program.instructions import (
    Buffer,
    Instruction,
    Shape,
    View,
    contiguous_strides,
)
from minigrad.compiler.program.strides import broadcast, transposed, view_of

DTYPES = ("float64", "float32", "bool", "int64", "int32", "int16", "int8", "uint16", "uint8")
LONGEST_FLOAT32_SUM = 4096  # a longer one would lose digits that NumPy keeps


class CannotLower(Exception):
    """The instructions cannot express something, which the message names."""


class Builder:
    """Collects the buffers and instructions of a program."""

    def __init__(self) -> None:
        self.buffers: list[Buffer] = []
        self.instructions: list[Instruction] = []
        self._known: dict[Any, View] = {}  # so that nothing is stored or computed twice
        self.sparse: dict[View, Instruction] = {}  # zeros, but for what this instruction adds
        self.valid = self.full((), True, "bool")

    # Memory

    def empty(self, shape: Shape, dtype: Any, data: Any = None) -> View:
        dtype = str(dtype)
        if dtype not in DTYPES or 0 in shape:
            raise CannotLower(f"an array of {dtype} with shape {shape}")
        self.buffers.append(Buffer(math.prod(shape), dtype, data))
        return View(len(self.buffers) - 1, dtype, shape, contiguous_strides(shape))

    def full(self, shape: Shape, x: Any, dtype: Any) -> View:
        """A new buffer with the entries of ``x``, broadcast and converted."""
        out = self.empty(shape, dtype)
        self.emit("copy", out, x if type(x) is View else self.cast(x, dtype))
        return out

    def cast(self, x: Any, dtype: Any) -> View:
        """Any operand as a View of this dtype."""
        if type(x) is View:
            return x if x.dtype == str(dtype) else self.compute("copy", dtype, x)
        try:
            array = np.asarray(x, dtype)
        except OverflowError:
            raise CannotLower(f"{x} as {dtype}") from None
        if array.size > 1 and is_uniform(array):
            return broadcast(self.cast(array.flat[0], dtype), array.shape)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._known:
            self._known[key] = self.empty(array.shape, array.dtype, array.flatten())
        return self._known[key]

    def viewed(self, x: View, rearrange: Callable[[Any], Any]) -> View:
        """What a function such as `reshape` or `flip` makes of ``x``. It copies only if it must."""
        view = view_of(x, rearrange) or view_of(self.compute("copy", x.dtype, x), rearrange)
        if view is None:
            raise CannotLower("a rearrangement that is no view")
        return view

    def reshaped(self, x: View, shape: Any) -> View:
        return self.viewed(x, lambda array: array.reshape(shape))

    # Arithmetic

    def emit(self, name: str, out: View, *args: View) -> None:
        operands = tuple(broadcast(x, out.shape) for x in args)
        self.instructions.append(Instruction(name, out, operands))

    def compute(self, name: str, dtype: Any, *args: View) -> View:
        """The result of an elementwise instruction."""
        key = name, str(dtype), args
        if key not in self._known:
            shapes = {x.shape for x in args}
            shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
            self._known[key] = self.empty(shape, dtype)
            self.emit(name, self._known[key], *args)
        return self._known[key]

    def apply(self, ufunc: np.ufunc, *args: Any) -> Any:
        """A ufunc with NumPy's choice of dtypes."""
        if View not in map(type, args):
            return ufunc(*args)
        return self.apply_as(ufunc, tuple(map(_dtype_or_weak, args)), args)

    def apply_as(self, ufunc: np.ufunc, dtypes: tuple[Any, ...], args: Any) -> View:
        *wanted, dtype = _resolved(ufunc, *dtypes)
        views = list(map(self.cast, args, wanted))
        if ufunc is np.add and (total := self._sparse_sum(*views)):
            return total
        return self.compute(ufunc.__name__, dtype, *views)

    def where(self, condition: Any, x: Any, y: Any, dtype: Any) -> View:
        args = self.cast(condition, "bool"), self.cast(x, dtype), self.cast(y, dtype)
        return self.compute("where", dtype, *args)

    def reduce(self, name: str, x: View, axes: Shape) -> View:
        """The sum, max or min along some axes, which are kept."""
        count = math.prod(x.shape[i] for i in axes)
        if count == 1:
            return x
        if name == "sum" and x.dtype == "float32" and count > LONGEST_FLOAT32_SUM:
            return self.cast(self.reduce(name, self.cast(x, "float64"), axes), x.dtype)
        key = name, x, axes
        if key not in self._known:
            shape = tuple(1 if i in axes else n for i, n in enumerate(x.shape))
            self._known[key] = self.full(shape, neutral(name, x.dtype), x.dtype)
            self.emit(name, broadcast(self._known[key], x.shape), x)
        return self._known[key]

    def require(self, condition: Any) -> None:
        """The program's results count only if this holds everywhere."""
        if type(condition) is View:
            self.emit("min", broadcast(self.valid, condition.shape), condition)
        elif not np.all(condition):
            raise CannotLower("a check that always fails")

    def matmul(self, a: View, b: View) -> View:
        """The product of two matrices, or of stacks of them."""
        stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = broadcast(a, stack + a.shape[-2:]), broadcast(b, stack + b.shape[-2:])
        (rows, inner), columns = a.shape[-2:], b.shape[-1]
        # The instruction is for real matrices. With a vector, plain loops are as good.
        if inner == 1:
            return self.compute("multiply", a.dtype, a, b)
        if columns == 1:
            terms = self.compute("multiply", a.dtype, a, transposed(b))
            return self.reduce("sum", terms, (len(stack) + 1,))
        if rows == 1 and b.strides[-1] != 1:
            return transposed(self.matmul(transposed(b), transposed(a)))
        out = self.empty((*stack, rows, columns), a.dtype)
        self.instructions.append(Instruction("matmul", out, (a, b)))
        return out

    def _sparse_sum(self, x: View, y: View) -> View | None:
        """The gradient of a read is mostly zeros, which need not be added."""
        for sparse, other in ((y, x), (x, y)):
            if sparse in self.sparse and other.shape == sparse.shape:
                name, region, args = self.sparse[sparse]
                total = self.full(other.shape, other, other.dtype)
                self.emit(name, region._replace(buffer=total.buffer), *args)
                return total
        return None


def neutral(reduction: str, dtype: str) -> Any:
    """What a reduction starts from."""
    if reduction == "sum":
        return 0
    if dtype == "bool":
        return reduction == "min"
    if dtype.startswith("float"):
        return math.inf if reduction == "min" else -math.inf
    return np.iinfo(dtype).max if reduction == "min" else np.iinfo(dtype).min


@functools.lru_cache(maxsize=None, typed=True)
def _resolved(ufunc: np.ufunc, *dtypes: Any) -> tuple[str, ...]:
    given = [np.dtype(dtype) if type(dtype) is str else dtype for dtype in dtypes]
    return tuple(dtype.name for dtype in ufunc.resolve_dtypes((*given, None)))


def _dtype_or_weak(x: Any) -> Any:
    if type(x) in (int, float):
        return type(x)
    return x.dtype if type(x) is View else np.asarray(x).dtype.name
