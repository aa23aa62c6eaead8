"""Matrix products, and the dense layer that is made of one."""

import math
from typing import Any, Never

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from minigrad.ops import shapes
from minigrad.ops.arithmetic import multiply
from minigrad.ops.indexing import diagonal
from minigrad.ops.op import Tensor, as_tensor, as_tensors, check_keywords, op
from minigrad.ops.shapes import matrix_transpose, reshape, transpose

_INNER_AXES = (
    "the left operand needs as many columns as the right one has rows, "
    "and any axes in front of those must broadcast"
)


def _rows(x: Tensor) -> Tensor:
    """All the vectors along the last axis, as the rows of one matrix."""
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _dot(a: Tensor, b: Tensor) -> Tensor:
    """``a @ b`` for vectors and matrices, on which ``dot`` starts sooner."""
    if a.size == 1 or b.size == 1:  # dot would take a lone 0 to mean zeros, even beside a NaN
        return a @ b
    return a.dot(b)


def _by_left(g: Tensor, out: Tensor, a: Tensor, b: Tensor) -> Tensor:
    if b.ndim == 1:
        return g * b if a.ndim == 1 else g[..., None] * b
    if b.ndim == 2:
        return _dot(g, b.T) if g.ndim <= 2 else matmul(g, b.T)
    return (g[..., None, :] if a.ndim == 1 else g) @ b.mT


def _by_right(g: Tensor, out: Tensor, a: Tensor, b: Tensor) -> Tensor:
    if a.ndim == 1:
        return g * a if b.ndim == 1 else a[:, None] * g[..., None, :]
    if b.ndim == 1:
        return _rows(a).T @ (g if g.ndim == 1 else reshape(g, -1))
    if b.ndim == 2:  # one large product, not one for each matrix of a stack
        return matmul(_rows(a).T, _rows(g))
    return a.mT @ g


@op(
    _by_left,
    _by_right,
    notation="a @ b",
    is_product=True,
    allocates=True,
    shapes=_INNER_AXES,
)
def matmul(a: Tensor, b: Tensor) -> Tensor:
    """``a @ b``, for vectors, matrices and stacks of matrices.

    >>> mg.matmul(Value([[1, 2], [3, 4]]), [1, 1]).data
    array([3., 7.])
    """
    if 0 < a.ndim <= 2 and 0 < b.ndim <= 2:
        return _dot(a, b)
    if a.ndim > 2 and b.ndim == 2:  # one large product, not one for each matrix of a stack
        return _dot(_rows(a), b).reshape(*a.shape[:-1], b.shape[1])
    return a @ b


@op(
    lambda g, y, x, weight, bias: _dot(g, weight),
    lambda g, y, x, weight, bias: _dot(g.T, x) if x.ndim == 2 else _outer(g, x),
    lambda g, y, x, weight, bias: g,
    notation="x @ weight.T + bias",
    is_product=True,
    allocates=True,
)
def _linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return _dot(x, weight.T) + bias


def linear(input: Tensor, weight: Tensor, bias: Tensor = None) -> Tensor:
    """``input @ weight.T + bias``, where ``weight[j, i]`` leads to unit j from input i.

    >>> mg.linear([1, 2], Value([[1, 1], [0, 3]]), Value([0, 1])).data
    array([3., 7.])
    """
    shape, layer = getattr(input, "shape", ()), getattr(weight, "shape", ())
    if len(layer) == 2 and shape[1:] == layer[1:] and getattr(bias, "shape", ()) == layer[:1]:
        return _linear(input, weight, bias)  # the usual call: rows, and a bias for each unit
    x, weight = (input, as_tensor(weight)) if shape else as_tensors(input, weight)
    shape, layer = x.shape, weight.shape
    if len(layer) != 2:
        raise ValueError(f"weight must have shape (outputs, inputs), got {layer}")
    if shape[-1:] != layer[1:]:
        got = f"{shape[-1]} (shape {shape})" if shape else "a scalar"
        raise ValueError(f"this layer takes {layer[1]} inputs per row, but got {got}")
    if len(shape) > 2:
        return reshape(linear(_rows(x), weight, bias), (*shape[:-1], layer[0]))
    if bias is None:
        return matmul(x, weight.T)
    if (biases := as_tensor(bias).shape) not in (layer[:1], (), (1,)):
        raise ValueError(f"a layer of {layer[0]} units cannot take a bias of shape {biases}")
    return _linear(x, weight, bias)


@op(lambda g, out, a, b: g @ b, lambda g, out, a, b: a @ g, allocates=True)
def _outer(a: Tensor, b: Tensor) -> Tensor:
    return a[:, None] * b


def outer(a: Tensor, b: Tensor) -> Tensor:
    """The matrix of every entry of ``a`` times every entry of ``b``.

    >>> mg.outer(Value([1, 2]), [1, 10]).data
    array([[ 1., 10.],
           [ 2., 20.]])
    """
    return _outer(*(v if v.ndim == 1 else reshape(v, -1) for v in as_tensors(a, b)))


def tensordot(a: Tensor, b: Tensor, axes: Any = 2) -> Tensor:
    """The sum of products over some axes of ``a`` and as many of ``b``.

    >>> print(mg.tensordot(Value(np.ones((2, 3))), np.ones((2, 3))).data)
    6.0
    """
    a, b = as_tensors(a, b)
    if isinstance(axes, int | np.integer):
        axes = range(a.ndim - axes, a.ndim), range(axes)
    summed_a, summed_b = (
        normalize_axis_tuple(axes[0], a.ndim),
        normalize_axis_tuple(axes[1], b.ndim),
    )
    lengths = [a.shape[i] for i in summed_a]
    if lengths != [b.shape[i] for i in summed_b]:
        raise ValueError(f"cannot sum axes {summed_a} of {a.shape} with {summed_b} of {b.shape}")
    free_a = [i for i in range(a.ndim) if i not in summed_a]
    free_b = [i for i in range(b.ndim) if i not in summed_b]
    rows, columns = [a.shape[i] for i in free_a], [b.shape[i] for i in free_b]
    left = reshape(transpose(a, [*free_a, *summed_a]), (math.prod(rows), math.prod(lengths)))
    right = reshape(transpose(b, [*summed_b, *free_b]), (math.prod(lengths), math.prod(columns)))
    return reshape(left @ right, rows + columns)


def dot(a: Tensor, b: Tensor) -> Tensor:
    """The dot product of vectors, or the product of matrices.

    >>> print(mg.dot(Value([1, 2]), [3, 4]).data)
    11.0
    """
    ndim_a, ndim_b = as_tensor(a).ndim, as_tensor(b).ndim
    if ndim_a == 0 or ndim_b == 0:
        return multiply(a, b)
    return matmul(a, b) if ndim_b <= 2 else tensordot(a, b, (-1, -2))


def inner(a: Tensor, b: Tensor) -> Tensor:
    """The sum of products over the last axis of both.

    >>> print(mg.inner(Value([1, 2]), [3, 4]).data)
    11.0
    """
    return dot(a, matrix_transpose(b) if as_tensor(a).ndim and as_tensor(b).ndim > 1 else b)


def trace(a: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The sum of a diagonal.

    >>> print(mg.trace(Value([[1, 2], [3, 4]])).data)
    5.0
    """
    return shapes.sum(diagonal(a, offset, axis1, axis2), -1)


def vdot(a: Tensor, b: Tensor) -> Tensor:
    """The dot product of two tensors, both flattened.

    >>> print(mg.vdot(Value([[1, 2], [3, 4]]), np.eye(2)).data)
    5.0
    """
    return matmul(*map(shapes.ravel, as_tensors(a, b)))


def vecdot(x1: Tensor, x2: Tensor) -> Tensor:
    """The dot product of each pair of vectors along the last axis.

    >>> mg.vecdot(Value([[1, 2], [3, 4]]), [1, 1]).data
    array([3., 7.])
    """
    x1, x2 = as_tensors(x1, x2)
    if x1.shape[-1:] != x2.shape[-1:]:
        raise ValueError(f"vecdot cannot take shapes {x1.shape} and {x2.shape}: last axes differ")
    return matmul(x1[..., None, :], x2[..., None])[..., 0, 0]


def cross(a: Tensor, b: Tensor, *, axis: int | None = None, **unknown: Never) -> Tensor:
    """The cross product of vectors of three entries, which lie along the last axis by default.

    >>> mg.cross(Value([1, 0, 0]), [0, 1, 0]).data
    array([0., 0., 1.])
    """
    check_keywords("cross", unknown)
    axis = -1 if axis is None else axis
    a, b = (shapes.moveaxis(x, axis, -1) for x in as_tensors(a, b))
    if not a.shape[-1] == b.shape[-1] == 3:
        raise ValueError(f"cross takes vectors of 3 entries, not {a.shape[-1]} and {b.shape[-1]}")
    after, before = [1, 2, 0], [2, 0, 1]
    product = a[..., after] * b[..., before] - a[..., before] * b[..., after]
    return shapes.moveaxis(product, -1, axis)


def kron(a: Tensor, b: Tensor) -> Tensor:
    """The Kronecker product: a copy of ``b`` for each entry of ``a``, times that entry.

    >>> mg.kron(Value([1, 10]), [1, 2]).data
    array([ 1.,  2., 10., 20.])
    """
    a, b = as_tensors(a, b)
    ndim = max(a.ndim, b.ndim)
    blocks, block = ((1,) * (ndim - x.ndim) + x.shape for x in (a, b))
    left = reshape(a, [n for length in blocks for n in (length, 1)])
    right = reshape(b, [n for length in block for n in (1, length)])
    return reshape(left * right, [m * n for m, n in zip(blocks, block, strict=True)])
