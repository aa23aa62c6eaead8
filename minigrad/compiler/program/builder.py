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

DTYPES = ("float64", "float32", "bool", "int64", "int32", "int16", "int8", "uint16", "uint8")
_LONGEST_FLOAT32_SUM = 4096  # a longer one would lose digits that NumPy keeps


class CannotLower(Exception):
    """The instructions cannot express something, which the message names."""


class Builder:
    def __init__(self) -> None:
        self.buffers: list[Buffer] = []
        self.instructions: list[Instruction] = []
        self._known: dict[Any, View] = {}  # so that nothing is stored or computed twice
        self._padded: dict[View, tuple[View, View]] = {}  # zeros but for a region, and its entries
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
        return view_of(x, rearrange) or self._viewed_copy(x, rearrange)

    def _viewed_copy(self, x: View, rearrange: Callable[[Any], Any]) -> View:
        view = view_of(self.compute("copy", x.dtype, x), rearrange)
        if view is None:
            raise CannotLower("a rearrangement that is no view")
        return view

    def reshaped(self, x: View, shape: Any) -> View:
        return self.viewed(x, lambda array: array.reshape(shape))

    # Arithmetic

    def emit(self, name: str, out: View, *args: View) -> None:
        self.instructions.append(
            Instruction(name, out, tuple(broadcast(x, out.shape) for x in args))
        )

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
        if ufunc is np.add and (total := self._add_to_region(*views)):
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
        if name == "sum" and x.dtype == "float32" and count > _LONGEST_FLOAT32_SUM:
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
        if inner == 1:
            return self.apply(np.multiply, a, b)
        if columns == 1:
            terms = self.apply(np.multiply, a, transposed(b))
            return self.reduce("sum", terms, (len(stack) + 1,))
        if rows == 1 and b.strides[-1] != 1:
            return transposed(self.matmul(transposed(b), transposed(a)))
        out = self.empty((*stack, rows, columns), a.dtype)
        self.instructions.append(Instruction("matmul", out, (a, b)))
        return out

    # Indexing

    def read(self, x: View, key: tuple[Any, ...]) -> View:
        """``x[key]``."""
        region, index = self._locate(x, key)
        return region if index is None else self.compute("gather", x.dtype, region, index)

    def assigned(self, x: View, key: tuple[Any, ...], values: Any) -> View:
        """A copy of ``x`` with ``x[key] = values``."""
        out = self.full(x.shape, x, x.dtype)
        region, index = self._locate(out, key)
        if index is None:
            self.emit("copy", region, self.cast(values, x.dtype))
        else:
            self.emit("put", region, self.cast(values, x.dtype), index)
        return out

    def scattered(self, x: View, shape: Shape, key: tuple[Any, ...]) -> View:
        """Zeros with ``x`` added at ``key``."""
        out = self.full(shape, 0, x.dtype)
        region, index = self._locate(out, key)
        if index is None:
            self.emit("copy", region, x)
            self._padded[out] = region, x
        else:
            self.emit("scatter", region, x, index)
        return out

    def _add_to_region(self, x: View, y: View) -> View | None:
        """The gradient of a slice is mostly zeros, which need not be added."""
        for padded, other in ((y, x), (x, y)):
            if padded in self._padded and other.shape == padded.shape:
                region, entries = self._padded[padded]
                total = self.full(other.shape, other, other.dtype)
                self.emit("sum", region._replace(buffer=total.buffer), entries)
                return total
        return None

    def _locate(self, x: View, key: tuple[Any, ...]) -> tuple[View, View | None]:
        """Where ``x[key]`` lies: a view and, if arrays index it, how much further each entry is."""
        parts = _without_masks(key)
        if not any(type(part) in (View, np.ndarray) for part in parts):
            whole = parts if ... in parts else (*parts, ...)  # then one entry is a view too
            return self.viewed(x, lambda array: array[whole]), None

        # NumPy's rule: slices apply first. The axes of the other parts give way to their common
        # shape, in the same place if the parts are neighbours, and else in front.
        chosen = [i for i, part in enumerate(parts) if not _is_slicing(part)]
        slices = tuple(slice(None) if i in chosen else part for i, part in enumerate(parts))
        x = self.viewed(x, lambda array: array[slices])
        ellipsis = slices.index(...) if ... in slices else len(slices)
        axes = [i if i < ellipsis else i + len(x.shape) - len(parts) for i in chosen]
        steps = [self._step(parts[i], x, axis) for i, axis in zip(chosen, axes, strict=True)]
        index = self.cast(functools.reduce(functools.partial(self.apply, np.add), steps), "int64")

        rest = [(n, x.strides[i]) for i, n in enumerate(x.shape) if i not in axes]
        at = axes[0] if chosen[-1] - chosen[0] < len(chosen) else 0
        layout = [*rest[:at], *((n, 0) for n in index.shape), *rest[at:]]
        region = x._replace(shape=tuple(n for n, _ in layout), strides=tuple(s for _, s in layout))
        return region, self.reshaped(index, index.shape + (1,) * (len(rest) - at))

    def _step(self, position: Any, x: View, axis: int) -> Any:
        """How far into ``x`` a position along an axis leads. A bad one is noted, and leads to 0."""
        length = x.shape[axis]
        if type(position) is not View:
            position = np.asarray(position, np.int64)
            self.require((-length <= position) & (position < length))
            return position % length * x.strides[axis]
        position = self.cast(position, "int64")
        from_end = self.apply(np.add, position, length)
        position = self.where(self.apply(np.less, position, 0), from_end, position, "int64")
        not_below = self.apply(np.greater_equal, position, 0)
        inside = self.apply(np.logical_and, not_below, self.apply(np.less, position, length))
        self.require(inside)
        return self.apply(np.multiply, self.where(inside, position, 0, "int64"), x.strides[axis])


def view_of(x: View, rearrange: Callable[[Any], Any]) -> View | None:
    """NumPy works the new strides out, on an array that has ours. None if it makes a copy."""
    array = as_strided(x)
    result = rearrange(array)
    if type(result) is not np.ndarray:  # NumPy's scalars are never views
        return x._replace(shape=(), strides=()) if x.size == 1 else None
    if not np.may_share_memory(array, result):
        return None
    moved = result.__array_interface__["data"][0] - array.__array_interface__["data"][0]
    strides = tuple(s if n > 1 else 0 for n, s in zip(result.shape, result.strides, strict=True))
    return View(x.buffer, x.dtype, result.shape, strides, x.offset + moved)


def as_strided(x: View, memory: Any = None) -> Any:
    """An array of bytes that is laid out as ``x`` is."""
    memory = np.empty(reach(x), np.int8) if memory is None else memory
    return np.ndarray(x.shape, np.int8, memory, x.offset, x.strides)


def reach(x: View) -> int:
    """How many entries its buffer must have."""
    return x.offset + 1 + sum(max(0, (n - 1) * s) for n, s in zip(x.shape, x.strides, strict=True))


def broadcast(x: View, shape: Shape) -> View:
    if x.shape == shape:
        return x
    strides = (0,) * len(shape) + x.strides  # an axis of length 1 has a stride of 0 already
    return x._replace(shape=shape, strides=strides[len(x.shape) :])


def permuted(x: View, axes: Any) -> View:
    return x._replace(
        shape=tuple(x.shape[i] for i in axes), strides=tuple(x.strides[i] for i in axes)
    )


def transposed(x: View) -> View:
    """With its last two axes exchanged."""
    return permuted(x, [*range(len(x.shape) - 2), -1, -2])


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


def _is_slicing(part: Any) -> bool:
    return part is None or part is ... or type(part) is slice


def _without_masks(key: tuple[Any, ...]) -> tuple[Any, ...]:
    """An index with positions in place of masks, and arrays in place of lists."""
    parts: list[Any] = []
    for part in key:
        if _is_slicing(part):
            parts.append(part)
        elif _dtype_or_weak(part) != "bool":
            parts.append(np.asarray(part) if type(part) in (list, tuple) else part)
        elif type(part) is View or not np.ndim(part):
            raise CannotLower("a mask as an index")
        else:
            parts += np.nonzero(part)
    return tuple(parts)
