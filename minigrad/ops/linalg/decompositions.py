"""Cholesky's factor, eigenvalues and singular values, and least squares, which rests on them."""

from typing import Any, NamedTuple

import numpy as np

from minigrad.ops import shapes
from minigrad.ops.indexing import tril
from minigrad.ops.linalg.inverses import inv
from minigrad.ops.op import Kink, Tensor, as_tensor, as_tensors, op
from minigrad.ops.shapes import matrix_transpose as T


class EighResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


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
