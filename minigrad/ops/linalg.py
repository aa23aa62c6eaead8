"""The differentiable part of ``np.linalg``. All of it works on stacks of matrices."""

import functools
import math
import operator
from typing import Any, NamedTuple

import numpy as np

from minigrad.ops import piecewise, reductions, shapes
from minigrad.ops.indexing import getitem, tril
from minigrad.ops.logic import gate
from minigrad.ops.op import Kink, Operand, Tensor, as_tensor, as_tensors, op, unsupported
from minigrad.ops.piecewise import nonzero_or_one
from minigrad.ops.products import dot
from minigrad.ops.shapes import Axis, Shape, axes_of, kept, matrix_transpose as T

__all__ = [
    "norm", "solve", "inv", "det", "slogdet", "cholesky", "eigh", "eigvalsh",
    "svd", "svdvals", "pinv", "lstsq", "matrix_power", "multi_dot",
]  # fmt: skip


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class EighResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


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


# As for eigh, one op decomposes. Its result is U above S above V.
@op()
def _singular_parts(a: Tensor) -> Tensor:
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return np.concatenate([u, s[..., None, :], vh.mT], axis=-2)


def _usv(a: Tensor, parts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return _left_vectors(a, parts), _singular_values(a, parts), _right_vectors(a, parts)


def _singular_values_rule(g: Tensor, s: Tensor, a: Tensor, parts: Tensor) -> Tensor:
    return (_left_vectors(a, parts) * g[..., None, :]) @ T(_right_vectors(a, parts))


def _singular_vectors_rule(g: Tensor, u: Tensor, s: Tensor, v: Tensor) -> Tensor:
    """By U S Vᵀ, given the gradient of U. The transpose has U and V exchanged."""
    s, eye = s[..., None, :], np.eye(s.shape[-1], dtype=s.dtype)
    inside = T(u) @ g
    turning = (inside - T(inside)) / (s * s - T(s * s) + eye)
    gradient = u @ (turning * s)
    if u.shape[-2] > u.shape[-1]:  # U can also leave the space that it spans
        gradient = gradient + (g - u @ inside) / s
    return gradient @ T(v)


@op(
    _singular_values_rule,
    kink=Kink(
        lambda y, *_: np.diff(y, append=0) == 0,
        "equal or zero singular values follow the vectors NumPy chose",
    ),
)
def _singular_values(a: Tensor, parts: Tensor) -> Tensor:
    return parts[..., a.shape[-2], :]


@op(lambda g, u, a, parts: _singular_vectors_rule(g, *_usv(a, parts)))
def _left_vectors(a: Tensor, parts: Tensor) -> Tensor:
    return parts[..., : a.shape[-2], :]


@op(lambda g, v, a, parts: T(_singular_vectors_rule(g, *_usv(a, parts)[::-1])))
def _right_vectors(a: Tensor, parts: Tensor) -> Tensor:
    return parts[..., a.shape[-2] + 1 :, :]


def svd(a: Tensor, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    """U, S and Vh with ``U * S @ Vh`` equal to ``a``. Unless square, pass ``full_matrices=False``.

    >>> mg.linalg.svd(Value([[0, 2], [3, 0]])).S.data
    array([3., 2.])
    """
    a = as_tensor(a)
    if not compute_uv:
        return svdvals(a)
    u, s, v = _usv(a, _singular_parts(a))
    if full_matrices and a.shape[-2] != a.shape[-1]:
        raise ValueError("the extra vectors of a full SVD are arbitrary: pass full_matrices=False")
    return SVDResult(u, s, T(v))


def svdvals(x: Tensor) -> Tensor:
    """The falling singular values of a matrix.

    >>> mg.linalg.svdvals(Value([[3, 4]])).data
    array([5.])
    """
    x = as_tensor(x)
    return _singular_values(x, _singular_parts(x))


def _pinv_rule(g: Tensor, p: Tensor, a: Tensor, rcond: float) -> Tensor:
    from_rows, from_columns = T(g) @ p @ T(p), T(p) @ p @ T(g)
    return from_rows - a @ (p @ from_rows) + from_columns - from_columns @ (p @ a) - T(p) @ g @ T(p)


@op(_pinv_rule)
def pinv(a: Tensor, rcond: float | None = None) -> Tensor:
    """The pseudo-inverse. Its gradient is for changes that keep the rank.

    >>> mg.linalg.pinv(Value([[0, 2]])).data
    array([[0. ],
           [0.5]])
    """
    return np.linalg.pinv(a, rcond)


def lstsq(a: Tensor, b: Tensor, rcond: float | None = None) -> tuple[Tensor, ...]:
    """The x that brings ``a @ x`` closest to ``b``, squared errors, rank and singular values.

    Unlike NumPy's, the errors are given for every tall ``a``, whatever its rank.

    >>> print(f"{mg.linalg.lstsq([[1], [1]], Value([1, 3]))[0][0]:.1f}")
    2.0
    """
    a, b = as_tensors(a, b)
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b):
        raise ValueError(f"lstsq takes a matrix and as many targets, not {a.shape} and {b.shape}")
    eps = float(np.finfo(np.result_type(a.dtype, 1.0)).eps)
    rcond = eps * max(a.shape) if rcond is None else eps if rcond < 0 else rcond
    x, singular = pinv(a, rcond) @ b, svdvals(a)
    errors = shapes.atleast_1d(shapes.sum((a @ x - b) ** 2, 0))
    rank = shapes.sum(singular > rcond * singular[:1])
    return x, errors if a.shape[0] > a.shape[1] else errors[:0], rank, singular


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
    if n <= 1:
        return a if n else np.zeros(a.shape, a.dtype) + np.eye(a.shape[-1], dtype=a.dtype)
    even = matrix_power(a @ a, n // 2)
    return even @ a if n % 2 else even


def multi_dot(arrays: Any) -> Tensor:
    """The product of several matrices, taken from the left.

    >>> print(mg.linalg.multi_dot([[1, 1], Value([[1, 2], [3, 4]]), [1, 0]]).data)
    4.0
    """
    return functools.reduce(dot, as_tensors(*arrays))
