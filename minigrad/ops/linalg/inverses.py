"""Solving, inverting, determinants, and powers of a matrix."""

import functools
import operator
from typing import Any, NamedTuple

import numpy as np

from minigrad.ops import shapes
from minigrad.ops.indexing import getitem
from minigrad.ops.op import Tensor, as_tensor, as_tensors, op
from minigrad.ops.products import dot
from minigrad.ops.shapes import matrix_transpose as T


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


def _per_matrix(x: Tensor) -> Tensor:
    return x[..., None, None] if x.ndim else x


@op(lambda g, x, a, b: -_solve(T(a), g) @ T(x), lambda g, x, a, b: _solve(T(a), g))
def _solve(a: Tensor, b: Tensor) -> Tensor:
    return np.linalg.solve(a, b)


def solve(a: Tensor, b: Tensor) -> Tensor:
    """The x for which ``a @ x`` is ``b``.

    >>> mg.linalg.solve(Value([[2, 0], [0, 4]]), [2, 2]).data
    array([1. , 0.5])
    """
    a, b = as_tensors(a, b)
    rows = b.shape if b.ndim == 1 else b.shape[-2:-1]
    if a.ndim >= 2 and rows != a.shape[-1:]:
        raise ValueError(f"solve cannot take shapes {a.shape} and {b.shape}: their rows must match")
    return _solve(a, b[:, None])[..., 0] if b.ndim == 1 else _solve(a, b)


@op(lambda g, y, a: -T(y) @ g @ T(y))
def inv(a: Tensor) -> Tensor:
    """The inverse of a matrix.

    >>> mg.linalg.inv(Value([[2, 0], [0, 4]])).data
    array([[0.5 , 0.  ],
           [0.  , 0.25]])
    """
    return np.linalg.inv(a)


@op(lambda g, y, a: _per_matrix(g) * _cofactors(a))
def det(a: Tensor) -> Tensor:
    """The determinant. Its gradient is right at singular matrices too.

    >>> mg.grad(mg.linalg.det)(np.array([[1, 2], [2, 4]])).round(9)
    array([[ 4., -2.],
           [-2.,  1.]])
    """
    return np.linalg.det(a)


def _cofactors(a: Tensor) -> Tensor:
    n = a.shape[-1]
    if n > 4:
        return _large_cofactors(a)
    # Signed determinants of the minors: exact to any order, but the cost grows as n⁵.
    others = np.nonzero(~np.eye(n, dtype=bool))[1].reshape(n, max(n - 1, 0))
    minors = getitem(a, ..., others[:, None, :, None], others[None, :, None, :])
    return det(minors) * ((-1) ** np.indices((n, n)).sum(0)).astype(a.dtype)


def _large_cofactors_rule(g: Tensor, c: Tensor, a: Tensor) -> Tensor:
    inverse = T(inv(_well_conditioned(a)))
    return shapes.sum(g * c, (-2, -1), keepdims=True) * inverse - c @ T(g) @ inverse


@op(_large_cofactors_rule)
@np.errstate(over="ignore")
def _large_cofactors(a: Tensor) -> Tensor:
    determinant = np.linalg.det(a)[..., None, None]
    if not np.any((np.abs(determinant) < np.finfo(a.dtype).tiny) | np.isinf(determinant)):
        return determinant * np.linalg.inv(a).mT
    u, s, vt = np.linalg.svd(a)
    others = np.where(np.eye(a.shape[-1], dtype=bool), 1, s[..., None, :]).prod(-1)
    return np.linalg.det(u @ vt)[..., None, None] * (u * others[..., None, :]) @ vt


@op(lambda g, y, a: g, notation="a")
def _well_conditioned(a: Tensor) -> Tensor:
    if np.any(np.linalg.cond(a) > np.finfo(a.dtype).eps ** -0.75):
        raise np.linalg.LinAlgError(
            "second derivatives of det are not available at a singular matrix larger than 4 × 4"
        )
    return a


@op()
def _sign_of_det(a: Tensor) -> Tensor:
    return np.linalg.slogdet(a).sign


@op(lambda g, y, a: _per_matrix(g) * T(inv(a)), notation="log(abs(det(a)))")
def _logabsdet(a: Tensor) -> Tensor:
    return np.linalg.slogdet(a).logabsdet


def slogdet(a: Tensor) -> SlogdetResult:
    """The sign of the determinant, and the logarithm of its size.

    >>> sign, size = mg.linalg.slogdet(Value([[0, 1], [1, 0]]))
    >>> print(sign.data, size.data)
    -1.0 0.0
    """
    return SlogdetResult(_sign_of_det(a), _logabsdet(a))


def matrix_power(a: Tensor, n: int) -> Tensor:
    """A matrix multiplied by itself, ``n`` times in all. A negative ``n`` inverts it.

    >>> mg.linalg.matrix_power(Value([[1, 1], [1, 0]]), 10).data[0]
    array([89., 55.])
    """
    a, n = as_tensor(a), operator.index(n)
    if a.ndim < 2 or a.shape[-2] != a.shape[-1]:
        raise np.linalg.LinAlgError(f"only a square matrix has powers, not shape {a.shape}")
    if n < 0:
        return matrix_power(inv(a), -n)
    if n == 0:
        return np.zeros(a.shape, a.dtype) + np.eye(a.shape[-1], dtype=a.dtype)
    if n == 1:
        return a
    even = matrix_power(a @ a, n // 2)
    return even @ a if n % 2 else even


def multi_dot(arrays: Any) -> Tensor:
    """The product of several matrices, taken from the left.

    >>> print(mg.linalg.multi_dot([[1, 1], Value([[1, 2], [3, 4]]), [1, 0]]).data)
    4.0
    """
    return functools.reduce(dot, as_tensors(*arrays))
