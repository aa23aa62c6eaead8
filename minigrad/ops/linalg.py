"""The differentiable part of ``np.linalg``. All of it works on stacks of matrices."""

import math
from typing import Any, NamedTuple

import numpy as np

from minigrad.ops import piecewise, reductions, shapes
from minigrad.ops.indexing import getitem, pad, tril
from minigrad.ops.logic import gate
from minigrad.ops.op import Kink, Tensor, as_tensor, as_tensors, op
from minigrad.ops.piecewise import nonzero_or_one
from minigrad.ops.shapes import Axis, Shape, axes_of, kept, matrix_transpose as T

__all__ = ["norm", "solve", "inv", "det", "slogdet", "cholesky", "eigh", "eigvalsh"]


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class EighResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


def _per_matrix(x: Tensor) -> Tensor:
    return x[..., None, None] if x.ndim else x


@op(
    lambda g, y, x, axis, keepdims: kept(g / nonzero_or_one(y), x, axis) * x,
    kink=Kink(lambda y, *_: y == 0, "the gradient of the zero vector's length is taken as 0"),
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
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2)):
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
    # The singular values of x are the largest eigenvalues of [[0, xᵀ], [x, 0]].
    rows, columns = x.shape[-2:]
    bordered = pad(x, [(0, 0)] * (x.ndim - 2) + [(columns, 0), (0, rows)])
    singular = eigvalsh(bordered)[..., max(rows, columns) :]
    return shapes.sum(singular, -1) if ord == "nuc" else _extreme(singular, ord, -1)


@op(lambda g, x, a, b: -_solve(T(a), g) @ T(x), lambda g, x, a, b: _solve(T(a), g))
def _solve(a: Tensor, b: Tensor) -> Tensor:
    return np.linalg.solve(a, b)


def solve(a: Tensor, b: Tensor) -> Tensor:
    """The x for which ``a @ x`` is ``b``.

    >>> mg.linalg.solve(Value([[2, 0], [0, 4]]), [2, 2]).data
    array([1. , 0.5])
    """
    a, b = as_tensors(a, b)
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
def _large_cofactors(a: Tensor) -> Tensor:
    determinant = np.linalg.det(a)[..., None, None]
    if not np.any(np.abs(determinant) < np.finfo(a.dtype).tiny):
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


def _half_diagonal(x: Tensor) -> Tensor:
    """The lower triangle with its diagonal halved."""
    return tril(x) * (1 - np.eye(x.shape[-1], dtype=x.dtype) / 2)


def _onto_lower(g: Tensor) -> Tensor:
    """NumPy reads one triangle of a symmetric matrix, so an entry there stands for two."""
    return _half_diagonal(g + T(g))


def _cholesky_rule(g: Tensor, low: Tensor, a: Tensor) -> Tensor:
    inverse = inv(low)
    return _onto_lower(T(inverse) @ _half_diagonal(T(low) @ tril(g)) @ inverse)


@op(_cholesky_rule)
def _cholesky(a: Tensor) -> Tensor:
    return np.linalg.cholesky(a)


def cholesky(a: Tensor, *, upper: bool = False) -> Tensor:
    """The triangular L with ``L @ L.T`` equal to ``a``, of which only one triangle is read.

    >>> mg.linalg.cholesky(Value([[4, 2], [2, 10]])).data
    array([[2., 0.],
           [1., 3.]])
    """
    return T(_cholesky(T(a))) if upper else _cholesky(a)


# An op has one result. So one op decomposes, and two more each give a part of it a gradient.
@op()
def _decompose(a: Tensor) -> Tensor:
    values, vectors = np.linalg.eigh(a)
    return np.concatenate([values[..., None, :], vectors], axis=-2)


def _eigenvalues_rule(g: Tensor, values: Tensor, a: Tensor, both: Tensor) -> Tensor:
    vectors = _eigenvectors(a, both)
    return _onto_lower((vectors * g[..., None, :]) @ T(vectors))


def _eigenvectors_rule(g: Tensor, vectors: Tensor, a: Tensor, both: Tensor) -> Tensor:
    values, eye = _eigenvalues(a, both), np.eye(a.shape[-1], dtype=a.dtype)
    gaps = values[..., None, :] - values[..., None] + eye
    return _onto_lower(vectors @ ((T(vectors) @ g) * (1 - eye) / gaps) @ T(vectors))


@op(
    _eigenvalues_rule,
    notation="eigenvalues(a)",
    kink=Kink(lambda y, *_: np.diff(y) == 0, "equal eigenvalues follow the vectors NumPy chose"),
)
def _eigenvalues(a: Tensor, both: Tensor) -> Tensor:
    return both[..., 0, :]


@op(_eigenvectors_rule, notation="eigenvectors(a)")
def _eigenvectors(a: Tensor, both: Tensor) -> Tensor:
    return both[..., 1:, :]


def eigh(a: Tensor, UPLO: str = "L") -> EighResult:
    """The rising eigenvalues of a symmetric matrix, and its eigenvectors as columns.

    >>> mg.linalg.eigh(Value([[2, 1], [1, 2]])).eigenvalues.data
    array([1., 3.])
    """
    if UPLO.upper() not in ("L", "U"):
        raise ValueError(f"UPLO is 'L' or 'U', not {UPLO!r}")
    a = as_tensor(a) if UPLO.upper() == "L" else T(a)
    both = _decompose(a)
    return EighResult(_eigenvalues(a, both), _eigenvectors(a, both))


def eigvalsh(a: Tensor, UPLO: str = "L") -> Tensor:
    """The rising eigenvalues of a symmetric matrix.

    >>> mg.linalg.eigvalsh(Value([[2, 1], [1, 2]])).data
    array([1., 3.])
    """
    return eigh(a, UPLO).eigenvalues
