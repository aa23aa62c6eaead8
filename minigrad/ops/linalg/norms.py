"""The lengths of vectors, and the norms of matrices."""

import math
from typing import Any

import numpy as np

from minigrad.ops import piecewise, reductions, shapes
from minigrad.ops.linalg.decompositions import svdvals
from minigrad.ops.logic import gate
from minigrad.ops.op import Kink, Operand, Tensor, as_tensor, op, unsupported
from minigrad.ops.piecewise import nonzero_or_one
from minigrad.ops.shapes import Axis, Shape, axes_of, kept


@op(
    lambda g, y, x, axis, keepdims: kept(g / nonzero_or_one(y), x, axis) * x,
    kink=Kink(lambda y, *_: y == 0, "the gradient of the zero vector's length is taken as 0"),
    reduces=True,
)
def _norm(x: Tensor, axis: Shape, keepdims: bool) -> Tensor:
    return np.sqrt((x * x).sum(axis=axis, keepdims=keepdims))


def norm(x: Tensor, ord: Any = None, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The norm of a vector or a matrix, in any of NumPy's orders.

    >>> mg.grad(mg.linalg.norm)(np.array([3.0, 4.0])).round(3)
    array([0.6, 0.8])
    """
    x = as_tensor(x)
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
        return shapes.sum(piecewise.abs(piecewise.sign(x)), axis)
    if math.isinf(ord):
        return _extreme(piecewise.abs(x), ord, axis)
    if ord == 1:
        return shapes.sum(piecewise.abs(x), axis)
    total = shapes.sum(piecewise.abs(x) ** ord, axis)
    return gate(nonzero_or_one(total) ** (1 / ord), total != 0)


def _matrix_norm(x: Tensor, ord: Any) -> Tensor:
    if ord in (1, -1, math.inf, -math.inf):
        return _extreme(shapes.sum(piecewise.abs(x), -2 if ord in (1, -1) else -1), ord, -1)
    singular = svdvals(x)
    return shapes.sum(singular, -1) if ord == "nuc" else _extreme(singular, ord, -1)
