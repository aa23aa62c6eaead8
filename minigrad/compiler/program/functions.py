"""NumPy's functions, and the methods of its arrays, as instructions.

Each rule gets the type of the result, and then NumPy's own arguments. What it returns is converted
and reshaped to that type.
"""

import functools
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from minigrad.compiler.program.builder import Builder, CannotLower
from minigrad.compiler.program.einsum import einsum
from minigrad.compiler.program.expressions import assigned, items_of
from minigrad.compiler.program.graph import TensorType, is_uniform
from minigrad.compiler.program.indexing import read, written
from minigrad.compiler.program.instructions import Shape, View
from minigrad.compiler.program.strides import broadcast


def _converted(builder: Builder, out: TensorType, x: Any, dtype: Any = None, **how: Any) -> Any:
    if type(x) is View:  # its layout, and whether it is a copy, make no difference here
        return x
    if any(type(part) in (list, tuple) for part in x):
        raise CannotLower("a nested list")
    return _stack(builder, out, x)


def _full(builder: Builder, out: TensorType, shape: Shape, x: View, dtype: Any = None) -> View:
    return broadcast(x, out.shape)


def _full_of(number: int) -> Any:
    def rule(builder: Builder, out: TensorType, x: View, dtype: Any = None) -> View:
        return broadcast(builder.cast(number, out.dtype), out.shape)

    return rule


def _where(builder: Builder, out: TensorType, condition: Any, x: Any, y: Any) -> View:
    return builder.where(condition, x, y, out.dtype)


def _clip(builder: Builder, out: TensorType, x: Any, low: Any, high: Any) -> Any:
    x = builder.cast(x, out.dtype)
    for ufunc, bound in ((np.maximum, low), (np.minimum, high)):
        if bound is not None:
            x = builder.apply(ufunc, x, builder.cast(bound, out.dtype))
    return x


def _round(builder: Builder, out: TensorType, x: Any, decimals: Any = 0) -> Any:
    if type(decimals) is not int or out.dtype.kind != "f":
        raise CannotLower("rounding integers, or to a varying number of places")
    there, back = (np.multiply, np.divide) if decimals >= 0 else (np.divide, np.multiply)
    scale = 10.0 ** abs(decimals)
    return builder.apply(back, builder.apply(np.rint, builder.apply(there, x, scale)), scale)


def _axes(x: View, axis: Any) -> Shape:
    if View in map(type, items_of(axis)):
        raise CannotLower("an axis that varies")
    everything = tuple(range(len(x.shape)))
    return everything if axis is None or not x.shape else normalize_axis_tuple(axis, len(x.shape))


def _reduction(name: str, ufunc: np.ufunc) -> Any:
    def rule(
        builder: Builder,
        out: TensorType,
        x: View,
        axis: Any = None,
        *,
        keepdims: bool = False,
        dtype: Any = None,
        initial: Any = None,
    ) -> Any:
        result = builder.reduce(name, builder.cast(x, out.dtype), _axes(x, axis))
        if initial is None:
            return result
        return builder.apply(ufunc, result, builder.cast(initial, out.dtype))

    return rule


def _mean(
    builder: Builder, out: TensorType, x: View, axis: Any = None, *, keepdims: bool = False
) -> Any:
    total = builder.reduce("sum", builder.cast(x, out.dtype), _axes(x, axis))
    return builder.apply(np.divide, total, x.size // total.size)


def _var(
    builder: Builder,
    out: TensorType,
    x: View,
    axis: Any = None,
    *,
    ddof: Any = 0,
    keepdims: bool = False,
) -> Any:
    deviations = builder.apply(np.subtract, x, _mean(builder, out, x, axis))
    squares = builder.apply(np.multiply, deviations, deviations)
    total = builder.reduce("sum", squares, _axes(x, axis))
    count = builder.apply(np.maximum, builder.apply(np.subtract, x.size // total.size, ddof), 0)
    return builder.apply(np.divide, total, builder.cast(count, out.dtype))


@functools.wraps(_var)
def _std(builder: Builder, *args: Any, **keywords: Any) -> Any:
    return builder.apply(np.sqrt, _var(builder, *args, **keywords))


def _matmul(builder: Builder, out: TensorType, a: Any, b: Any) -> View:
    if out.dtype.kind != "f":
        raise CannotLower("a product of integers")
    if type(a) is not View and np.ndim(a) == 1 and is_uniform(a) and a[0] == 1:  # a sum of rows
        b = builder.cast(b, out.dtype)
        return builder.reduce("sum", b, (max(0, len(b.shape) - 2),))
    a, b = builder.cast(a, out.dtype), builder.cast(b, out.dtype)
    if len(a.shape) == 1:
        a = builder.reshaped(a, (1, -1))
    if len(b.shape) == 1:
        b = builder.reshaped(b, (-1, 1))
    return builder.matmul(a, b)


def _dot(builder: Builder, out: TensorType, a: Any, b: Any) -> View:
    ranks = [len(x.shape) if type(x) is View else np.ndim(x) for x in (a, b)]
    if 0 in ranks or ranks[1] > 2:
        raise CannotLower("a dot product that is no matrix product")
    return _matmul(builder, out, a, b)


def _getitem(builder: Builder, out: TensorType, x: Any, key: Any) -> View:
    return read(builder, builder.cast(x, out.dtype), key if type(key) is tuple else (key,))


def _setitem(builder: Builder, out: TensorType, x: Any, key: Any, values: Any) -> View:
    key = key if type(key) is tuple else (key,)
    return written(builder, builder.cast(x, out.dtype), key, values)


def _concatenate(builder: Builder, out: TensorType, parts: Any, axis: Any = 0) -> View:
    if type(axis) is not int or type(parts) is View:
        raise CannotLower("joining flattened parts, or the rows of an array")
    axis, start = normalize_axis_index(axis, len(out.shape)), 0
    result = builder.empty(out.shape, out.dtype)
    for part in parts:
        part = builder.cast(part, out.dtype)
        strides = tuple(s if n > 1 else 0 for n, s in zip(part.shape, result.strides, strict=True))
        offset = start * result.strides[axis]
        builder.emit("copy", View(result.buffer, result.dtype, part.shape, strides, offset), part)
        start += part.shape[axis]
    return result


def _stack(builder: Builder, out: TensorType, parts: Any, axis: Any = 0) -> View:
    if type(axis) is not int or type(parts) is View:
        raise CannotLower("stacking the rows of an array")
    shape = list(out.shape)
    shape[axis] = 1
    layers = [builder.reshaped(builder.cast(part, out.dtype), shape) for part in parts]
    return _concatenate(builder, out, layers, axis)


def _roll(builder: Builder, out: TensorType, x: Any, shift: Any, axis: Any = None) -> Any:
    if View in map(type, items_of((shift, axis))):
        raise CannotLower("a shift that varies")
    if axis is None:
        x, axis = builder.reshaped(x, -1), 0
    for steps, along in np.broadcast(shift, axis):
        along = normalize_axis_index(int(along), len(x.shape))
        if cut := int(-steps % x.shape[along]):
            before = (slice(None),) * along
            parts = [read(builder, x, (*before, part)) for part in (slice(cut, None), slice(cut))]
            x = _concatenate(builder, TensorType(x.shape, out.dtype), parts, along)
    return x


#: These only change strides.
VIEWS = {
    "T", "ravel", "reshape", "squeeze", "swapaxes", "transpose", np.broadcast_to, np.expand_dims,
    np.flip, np.moveaxis, np.ravel, np.reshape, np.squeeze, np.swapaxes, np.transpose,
}  # fmt: skip

_SUM = _reduction("sum", np.add)
_MAX = _reduction("max", np.maximum)  # which is `any` for booleans
_MIN = _reduction("min", np.minimum)

#: The rule for each function. A name stands for the method of that name.
RULES: dict[Any, Any] = {
    "astype": _converted, "copy": _converted, np.array: _converted, np.asarray: _converted,
    np.full: _full, np.zeros_like: _full_of(0), np.ones_like: _full_of(1),
    np.where: _where, np.clip: _clip, np.round: _round,
    "sum": _SUM, np.sum: _SUM,
    "max": _MAX, np.max: _MAX, "any": _MAX, np.any: _MAX,
    "min": _MIN, np.min: _MIN, "all": _MIN, np.all: _MIN,
    "mean": _mean, np.mean: _mean, "var": _var, np.var: _var, "std": _std, np.std: _std,
    np.matmul: _matmul, "dot": _dot, np.dot: _dot, np.einsum: einsum,
    operator.getitem: _getitem, assigned: _setitem,
    np.concatenate: _concatenate, np.stack: _stack, np.roll: _roll,
}  # fmt: skip
