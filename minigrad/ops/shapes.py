"""Ops that move or repeat entries, and `sum`, which undoes a broadcast."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, Never, TypeAlias

import numpy as np
from numpy import float64
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from minigrad.ops.op import (
    Tensor,
    as_tensor,
    as_tensors,
    check_keywords,
    check_real,
    elementwise,
    float_dtype,
    op,
    unsupported,
)

Axis: TypeAlias = int | Sequence[int] | None
Shape: TypeAlias = tuple[int, ...]


def axes_of(x: Tensor, axis: Axis) -> Shape:
    """The axes that ``axis`` names, counted from the front."""
    if axis is None:
        return tuple(range(x.ndim))
    if type(axis) is bool:
        raise TypeError(f"an axis is a number, not {axis}: pass ddof= and keepdims= by name")
    if type(axis) is int and x.ndim:
        return (normalize_axis_index(axis, x.ndim),)
    if x.ndim == 0 and axis in (0, -1):  # NumPy lets a scalar be reduced along these
        return ()
    return normalize_axis_tuple(axis, x.ndim)


def kept(reduced: Tensor, x: Tensor, axes: Shape) -> Tensor:
    """Line a reduction of ``x`` up with ``x`` again, as ``keepdims`` would have."""
    if reduced.ndim in (0, x.ndim):
        return reduced
    return _reshape(reduced, tuple([1 if i in axes else n for i, n in enumerate(x.shape)]))


def as_shape(shape: Any) -> Shape:
    if isinstance(shape, (tuple, list)) or getattr(shape, "shape", ()) != ():
        return tuple(map(operator.index, shape))
    return (operator.index(shape),)


@elementwise(lambda g, y, x: g, is_identity=True)
def identity(x: Tensor) -> Tensor:
    """``x`` itself, as a node of its own: the activation of a linear unit.

    >>> print(mg.grad(mg.identity)(3.0))
    1.0
    """
    return x


@elementwise(notation="x", is_identity=True)
def stop_gradient(x: Tensor) -> Tensor:
    """``x`` as a constant. ``x.detach()`` is the same.

    >>> print(mg.grad(lambda x: x * mg.stop_gradient(x))(3.0))
    3.0
    """
    return x


# The backward loop casts each gradient to its input's dtype, so this rule has nothing to do.
@elementwise(lambda g, y, x, dtype: g, notation="x", is_identity=True)
def _cast(x: Tensor, dtype: str) -> Tensor:
    return np.asarray(x, dtype)[()]


@elementwise(notation="trunc(x)")
def _cast_to_discrete(x: Tensor, dtype: str) -> Tensor:
    return np.asarray(x).astype(dtype)[()]


def astype(x: Tensor, dtype: Any, *, copy: bool = True) -> Tensor:
    """``x`` as float32 or float64, or, with no gradient, as integers or booleans.

    >>> mg.astype(Value([1, 2]), np.float32).dtype
    dtype('float32')
    """
    dtype = np.dtype(dtype)
    if dtype.kind in "biu":
        return _cast_to_discrete(x, dtype.name)
    if dtype not in (np.float32, np.float64):
        raise TypeError(f"a Value is float32 or float64, and cannot become {dtype}")
    return _cast(x, dtype.name)


def floating(x: Tensor) -> Tensor:
    """``x`` as a tensor of floats. Small integers would wrap around, and masks cannot subtract."""
    x = as_tensor(x)
    return x if x.dtype.kind == "f" else _to_floats(x, np.float64)


def all_floating(*xs: Tensor) -> list[Tensor]:
    """`floating` for the operands of one op, whose integers do not widen float32."""
    tensors = as_tensors(*xs)
    dtype = float_dtype(*tensors)
    return [x if x.dtype.kind == "f" else _to_floats(x, dtype) for x in tensors]


def _to_floats(x: Tensor, dtype: Any) -> Tensor:
    check_real(x)
    return astype(x, dtype)


@op(lambda g, y, x, shape: _reshape(g, x.shape), is_view=True)
def _reshape(x: Tensor, shape: Shape) -> Tensor:
    return x.reshape(shape)


def reshape(a: Tensor, shape: int | Sequence[int], order: str = "C") -> Tensor:
    """The entries of ``a`` in a new shape.

    >>> mg.reshape(Value(np.ones(6)), (2, -1)).shape
    (2, 3)
    """
    if order == "F":
        return transpose(reshape(transpose(a), as_shape(shape)[::-1]))
    if order != "C":
        raise unsupported(f"reshape with order={order!r}")
    a, shape = as_tensor(a), as_shape(shape)
    try:
        return _reshape(a, shape)
    except ValueError:
        raise ValueError(
            f"cannot reshape the {a.size} entries of shape {a.shape} into shape {shape}"
        ) from None


def ravel(a: Tensor, order: str = "C") -> Tensor:
    """The entries of ``a`` as a vector.

    >>> mg.ravel(Value(np.ones((2, 3)))).shape
    (6,)
    """
    return reshape(a, -1, order)


@op(lambda g, y, x: _transpose(g), notation="x.T", is_view=True)
def _transpose(x: Tensor) -> Tensor:
    return x.T


@op(lambda g, y, x, axes: _permute(g, tuple(map(axes.index, range(len(axes))))), is_view=True)
def _permute(x: Tensor, axes: Shape) -> Tensor:
    return x.transpose(axes)


def transpose(a: Tensor, axes: Sequence[int] | None = None, **unknown: Never) -> Tensor:
    """``a`` with its axes reversed, or in the order given.

    >>> mg.transpose(Value(np.ones((2, 3, 4))), (1, 0, 2)).shape
    (3, 2, 4)
    """
    check_keywords("transpose", unknown)
    a = as_tensor(a)
    if axes is None:
        return _transpose(a)
    axes = normalize_axis_tuple(axes, a.ndim)
    if len(axes) != a.ndim:
        raise ValueError(
            f"transpose takes an order for all axes of shape {a.shape}, not {axes}: "
            "to exchange two, use swapaxes"
        )
    return _in_order(a, axes)


def _in_order(a: Tensor, axes: Shape) -> Tensor:
    return _transpose(a) if axes == (1, 0) else _permute(a, axes)


def swapaxes(a: Tensor, axis1: int, axis2: int) -> Tensor:
    """``a`` with two axes exchanged.

    >>> mg.swapaxes(Value(np.ones((2, 3, 4))), 0, -1).shape
    (4, 3, 2)
    """
    a = as_tensor(a)
    axes = list(range(a.ndim))
    i, j = normalize_axis_index(axis1, a.ndim), normalize_axis_index(axis2, a.ndim)
    axes[i], axes[j] = j, i
    return _in_order(a, tuple(axes))


def matrix_transpose(x: Tensor) -> Tensor:
    """Each matrix of a stack, transposed.

    >>> mg.matrix_transpose(Value(np.ones((5, 2, 3)))).shape
    (5, 3, 2)
    """
    return swapaxes(x, -1, -2)


def moveaxis(a: Tensor, source: int | Sequence[int], destination: int | Sequence[int]) -> Tensor:
    """``a`` with some axes moved, and the others in their old order.

    >>> mg.moveaxis(Value(np.ones((2, 3, 4))), 0, -1).shape
    (3, 4, 2)
    """
    a = as_tensor(a)
    # Let NumPy move the axes of an empty array whose axis i has length i.
    return transpose(a, np.moveaxis(np.empty(range(a.ndim)), source, destination).shape)


def squeeze(a: Tensor, axis: Axis = None, **unknown: Never) -> Tensor:
    """``a`` without its axes of length one.

    >>> mg.squeeze(Value(np.ones((1, 3, 1)))).shape
    (3,)
    """
    check_keywords("squeeze", unknown)
    a = as_tensor(a)
    if axis is not None and any(a.shape[i] != 1 for i in axes_of(a, axis)):
        raise ValueError(f"axis {axis} of shape {a.shape} cannot be squeezed: it is not 1 long")
    return _reshape_as(np.squeeze, a, axis)


def expand_dims(a: Tensor, axis: int | Sequence[int]) -> Tensor:
    """``a`` with new axes of length one.

    >>> mg.expand_dims(Value([1, 2, 3]), 0).shape
    (1, 3)
    """
    return _reshape_as(np.expand_dims, a, axis)


def atleast_1d(a: Tensor) -> Tensor:
    """``a``, or a vector of one entry if it is a scalar.

    >>> mg.atleast_1d(Value(2)).shape
    (1,)
    """
    return _reshape_as(np.atleast_1d, a)


def atleast_2d(a: Tensor) -> Tensor:
    """``a``, or a matrix of one row if it has fewer than two axes.

    >>> mg.atleast_2d(Value([1, 2])).shape
    (1, 2)
    """
    return _reshape_as(np.atleast_2d, a)


def _reshape_as(numpy_function: Any, a: Tensor, *settings: Any) -> Tensor:
    """Reshape ``a`` as NumPy's function reshapes a blank array."""
    a = as_tensor(a)
    return _reshape(a, numpy_function(np.empty(a.shape, bool), *settings).shape)


# The backward loop sums broadcast axes away, so this rule has nothing to do either.
@op(lambda g, y, x, shape: g, rearranges=True)
def _broadcast_to(x: Tensor, shape: Shape) -> Tensor:
    if math.prod(shape) > 4096:
        return np.broadcast_to(x, shape)
    return np.full(shape, x)  # quicker than making a view


def broadcast_to(array: Tensor, shape: int | Sequence[int]) -> Tensor:
    """``array`` repeated along new axes and axes of length one.

    >>> print(mg.grad(lambda x: mg.broadcast_to(x, (2, 3)).sum())(1.0))
    6.0
    """
    array, shape = as_tensor(array), as_shape(shape)
    if not broadcasts_to(array.shape, shape):
        raise ValueError(f"cannot broadcast shape {array.shape} to {shape}")
    return _broadcast_to(array, shape)


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    lengths = zip(shape[::-1], target[::-1], strict=False)
    return len(shape) <= len(target) and all(n in (1, wanted) for n, wanted in lengths)


def spread(g: Tensor, x: Tensor, axes: Shape) -> Tensor:
    """Hand the gradient of a total to each entry of ``x`` that went into it."""
    return _broadcast_to(kept(g, x, axes), x.shape)


@op(
    lambda g, y, x, axis, keepdims: spread(g, x, axis),
    reduces=True,
    allocates=True,
    keeps_integers=True,
)
def _sum(x: Tensor, axis: Shape, keepdims: bool) -> Tensor:
    return x.sum(axis=axis, keepdims=keepdims)


def sum(a: Tensor, axis: Axis = None, *, keepdims: bool = False, **unknown: Never) -> Tensor:
    """The total of all entries, or along some axes.

    >>> mg.sum(Value([[1, 2], [3, 4]]), axis=0).data
    array([4., 6.])
    """
    check_keywords("sum", unknown)
    a = as_tensor(a)
    return _sum(a, axes_of(a, axis), keepdims)


# For the gradient of a bias: BLAS adds rows up in half the time that `sum` takes.
@op(lambda g, y, x, ones: _broadcast_to(g, x.shape), notation="sum(x, axis=0)", allocates=True)
def _sum_of_rows(x: Tensor, ones: Tensor) -> Tensor:
    return ones.dot(x)


_ones = functools.lru_cache(64)(np.ones)


def sum_to_match(g: Tensor, x: Any) -> Tensor:
    """The gradient ``g`` in the shape and dtype of the input ``x`` that it is for."""
    if type(g) is float64 is type(x):
        return g
    if g.shape != x.shape:
        g = unbroadcast(g, x.shape)
    if g.dtype is not x.dtype and g.dtype != x.dtype:
        g = astype(g, x.dtype)
    return g


def unbroadcast(g: Tensor, shape: Shape) -> Tensor:
    """Sum ``g`` over the axes along which an input of ``shape`` was repeated."""
    if g.ndim == 2:
        (rows, columns), dtype = g.shape, g.dtype
        if shape == (columns,) and rows <= 4096 and dtype.kind == "f":
            return _sum_of_rows(g, _ones(rows, dtype))
    added = g.ndim - len(shape)
    if added > 0:
        g = _sum(g, tuple(range(added)), False)
    if g.shape != shape and added >= 0:
        g = _sum(g, tuple(i for i, n in enumerate(shape) if n == 1 != g.shape[i]), True)
    if g.shape != shape:
        raise ValueError(f"a rule gave a gradient of shape {g.shape} for an input of shape {shape}")
    return g


@op(lambda g, y, x, axis: _flip(g, axis), is_view=True)
def _flip(x: Tensor, axis: Shape) -> Tensor:
    return np.flip(x, axis)


def flip(m: Tensor, axis: Axis = None, **unknown: Never) -> Tensor:
    """``m`` in reverse order along some axes.

    >>> mg.flip(Value([1, 2, 3])).data
    array([3., 2., 1.])
    """
    check_keywords("flip", unknown)
    m = as_tensor(m)
    return _flip(m, axes_of(m, axis))


@op(lambda g, y, x, shift, axis: _roll(g, tuple(-n for n in shift), axis), rearranges=True)
def _roll(x: Tensor, shift: Shape, axis: Shape | None) -> Tensor:
    return np.roll(x, shift, axis)


def roll(a: Tensor, shift: int | Sequence[int], axis: Axis = None, **unknown: Never) -> Tensor:
    """``a`` shifted along an axis, with what leaves one end entering at the other.

    >>> mg.roll(Value([1, 2, 3]), 1).data
    array([3., 1., 2.])
    """
    check_keywords("roll", unknown)
    return _roll(as_tensor(a), as_shape(shift), None if axis is None else as_shape(axis))


def tile(A: Tensor, reps: int | Sequence[int]) -> Tensor:
    """Copies of ``A`` side by side.

    >>> mg.tile(Value([1, 2]), 2).data
    array([1., 2., 1., 2.])
    """
    A, reps = as_tensor(A), as_shape(reps)
    ndim = max(A.ndim, len(reps))
    reps, lengths = ((1,) * (ndim - len(shape)) + shape for shape in (reps, A.shape))
    pairs = list(zip(reps, lengths, strict=True))
    spaced = reshape(A, [n for _, length in pairs for n in (1, length)])
    copies = broadcast_to(spaced, [n for pair in pairs for n in pair])
    return reshape(copies, [math.prod(pair) for pair in pairs])
