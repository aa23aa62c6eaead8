"""The lengths of vectors, and the norms of matrices."""

import math
from typing import Any, Never

import numpy as np

from minigrad.ops import piecewise, reductions, shapes
from minigrad.ops.linalg.decompositions import svdvals
from minigrad.ops.logic import gate, isnan, where
from minigrad.ops.op import Kink, Operand, Tensor, check_keywords, op, unsupported
from minigrad.ops.piecewise import corner, nonzero_or_one
from minigrad.ops.reductions import is_within_range, magnitude
from minigrad.ops.shapes import Axis, Shape, axes_of, kept


def _norm_rule(g: Tensor, y: Tensor, x: Tensor, axis: Shape, keepdims: bool) -> Tensor:
    return corner(kept(g / nonzero_or_one(y), x, axis) * x, x, kept(y, x, axis) == 0)


@op(
    _norm_rule,
    kink=Kink(lambda y, *_: y == 0, "the gradient of the zero vector's length is taken as 0"),
    reduces=True,
)
@np.errstate(over="ignore")
def _norm(x: Tensor, axis: Shape, keepdims: bool) -> Tensor:
    length = np.sqrt((x * x).sum(axis=axis, keepdims=keepdims))
    if is_within_range(length):
        return length
    unit = magnitude(x, axis)
    return np.sqrt(((x / unit) ** 2).sum(axis=axis, keepdims=keepdims)) * unit.reshape(length.shape)


def _p_norm_rule(g: Tensor, y: Tensor, x: Tensor, axis: Shape, p: float) -> Tensor:
    length = kept(y, x, axis)
    shares = x / nonzero_or_one(length)
    sizes, at_corner = piecewise.abs(shares), length == 0
    if p < 2:  # then |x|ᵖ has no second derivative at 0
        sizes, at_corner = nonzero_or_one(sizes), at_corner | (x == 0)
    slopes = piecewise.sign(shares) * sizes ** (p - 1)
    if p < 0:  # a single 0 makes the norm 0, whatever the other entries are
        slopes = gate(slopes, length != 0)
    return corner(kept(g, x, axis) * slopes, x, at_corner)


@op(
    _p_norm_rule,
    notation="sum(abs(x) ** p, axis) ** (1 / p)",
    kink=Kink(
        lambda y, x, axis, p: (y == 0) | ((p < 1) & (x == 0).any(axis)),
        "where an entry of 0 makes a corner, its gradient is taken as 0",
    ),
    reduces=True,
)
@np.errstate(divide="ignore")
def _p_norm(x: Tensor, axis: Shape, p: float) -> Tensor:
    sizes = np.abs(x)
    # In units of the entry that counts most, no power overflows.
    if p > 0:
        unit = sizes.max(axis=axis, keepdims=True, initial=0)
    else:
        unit = sizes.min(axis=axis, keepdims=True, initial=np.inf)
    unit = np.where((unit > 0) & (unit < np.inf), unit, 1)
    return ((sizes / unit) ** p).sum(axis=axis) ** (1 / p) * unit.squeeze(axis)


def norm(
    x: Tensor, ord: Any = None, axis: Axis = None, keepdims: bool = False, **unknown: Never
) -> Tensor:
    """The norm of a vector or a matrix, in any of NumPy's orders.

    >>> mg.grad(mg.linalg.norm)(np.array([3.0, 4.0])).round(3)
    array([0.6, 0.8])
    """
    check_keywords("norm", unknown)
    x = shapes.floating(x)
    axes = axes_of(x, axis)
    if isinstance(ord, Operand):
        raise unsupported("norm by its order")
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2), ("f", 2)):
        return _norm(x, axes, keepdims)
    if len(axes) == 1 and not isinstance(ord, str):
        result = _vector_norm(x, ord, axes)
    elif len(axes) == 2 and ord in (1, -1, 2, -2, math.inf, -math.inf, "nuc"):
        result = _matrix_norm(shapes.moveaxis(x, axes, (-2, -1)), ord)
    else:
        raise ValueError(f"there is no norm of order {ord!r} over {len(axes)} axes")
    return shapes.expand_dims(result, axes) if keepdims else result


def _extreme(x: Tensor, ord: float, axis: Axis) -> Tensor:
    return reductions.max(x, axis) if ord > 0 else reductions.min(x, axis)


def _vector_norm(x: Tensor, ord: float, axis: Shape) -> Tensor:
    if ord == 0:
        return shapes.sum(where(isnan(x), 1, piecewise.sign(x) ** 2), axis)
    if math.isinf(ord):
        return _extreme(piecewise.abs(x), ord, axis)
    if ord == 1:
        return shapes.sum(piecewise.abs(x), axis)
    return _p_norm(x, axis, float(ord))


def _matrix_norm(x: Tensor, ord: Any) -> Tensor:
    if ord in (1, -1, math.inf, -math.inf):
        return _extreme(shapes.sum(piecewise.abs(x), -2 if ord in (1, -1) else -1), ord, -1)
    singular = svdvals(x)
    return shapes.sum(singular, -1) if ord == "nuc" else _extreme(singular, ord, -1)
