"""Cholesky's factor, eigenvalues and singular values, and least squares, which rests on them."""

from typing import Any, NamedTuple

import numpy as np

from minigrad.ops import shapes
from minigrad.ops.indexing import tril
from minigrad.ops.joining import concatenate
from minigrad.ops.linalg.inverses import inv
from minigrad.ops.logic import ones_like, where
from minigrad.ops.op import Kink, Tensor, as_tensors, elementwise, op
from minigrad.ops.piecewise import nonzero_or_one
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


@op()
def _ties(values: Tensor) -> Tensor:
    """For each two values, whether they are equal as far as rounding lets us tell."""
    largest = np.abs(values).max(axis=-1, keepdims=True, initial=0)
    rounding = 4 * values.shape[-1] ** 0.5 * np.finfo(values.dtype).eps * largest
    return np.abs(values[..., None, :] - values[..., None]) <= rounding[..., None]


def _over_gaps(turning: Tensor, values: Tensor, ties: Tensor) -> Tensor:
    """Two vectors turn towards each other the faster, the closer their values are."""
    gaps = values[..., None, :] - values[..., None]
    return turning / where(ties, np.inf, gaps)  # for ties, see `_unless_tied`


# The vectors of equal values can be chosen in many ways, so they have no derivative. Saying so
# entry by entry lets the engine clear the NaN of those that an index leaves out.
@elementwise(
    lambda g, out, vectors, is_tied: g * where(is_tied, np.nan, ones_like(vectors)),
    notation="vectors",
    has_poles=True,
    advice="the vectors of equal eigenvalues or singular values have no derivative: "
    "index the others out, as in U[:, :k], before you compute with them",
)
def _unless_tied(vectors: Tensor, is_tied: Tensor) -> Tensor:
    return vectors.copy()


def _is_tied(values: Tensor) -> Tensor:
    """For each column of vectors, whether its value equals another."""
    return shapes.sum(_ties(values), -2, keepdims=True) > 1


# An op has one result. So one op decomposes, and two more each give a part of it a gradient.
@op()
def _decompose(a: Tensor, triangle: Any) -> Tensor:
    values, vectors = np.linalg.eigh(a, triangle)
    return np.concatenate([values[..., None, :], vectors], axis=-2)


def _eigenpairs(a: Tensor, both: Tensor) -> EighResult:
    values = _eigenvalues(a, both)
    return EighResult(values, _unless_tied(_eigenvectors(a, both), _is_tied(values)))


def _eigenvalues_rule(g: Tensor, out: Tensor, a: Tensor, both: Tensor) -> Tensor:
    _, vectors = _eigenpairs(a, both)
    return _onto_lower((vectors * g[..., None, :]) @ T(vectors))


def _eigenvectors_rule(g: Tensor, out: Tensor, a: Tensor, both: Tensor) -> Tensor:
    values, vectors = _eigenpairs(a, both)
    return _onto_lower(vectors @ _over_gaps(T(vectors) @ g, values, _ties(values)) @ T(vectors))


@op(
    _eigenvalues_rule,
    notation="eigenvalues(a)",
    kink=Kink(
        lambda y, *_: _is_tied(y)[..., 0, :], "equal eigenvalues follow the vectors NumPy chose"
    ),
)
def _eigenvalues(a: Tensor, both: Tensor) -> Tensor:
    return both[..., 0, :]


@op(_eigenvectors_rule, notation="eigenvectors(a)")
def _eigenvectors(a: Tensor, both: Tensor) -> Tensor:
    return both[..., 1:, :]


def _decomposed(a: Tensor, UPLO: str) -> tuple[Tensor, Tensor]:
    """``a`` with the triangle that counts as its lower one, and its decomposition."""
    a, triangle = shapes.floating(a), UPLO.upper()
    if triangle not in ("L", "U"):
        raise ValueError(f"UPLO is 'L' or 'U', not {UPLO!r}")
    return a if triangle == "L" else T(a), _decompose(a, triangle)


def eigh(a: Tensor, UPLO: str = "L") -> EighResult:
    """The rising eigenvalues of a symmetric matrix, and its eigenvectors as columns.

    >>> mg.linalg.eigh(Value([[2, 1], [1, 2]])).eigenvalues.data
    array([1., 3.])
    """
    return _eigenpairs(*_decomposed(a, UPLO))


def eigvalsh(a: Tensor, UPLO: str = "L") -> Tensor:
    """The rising eigenvalues of a symmetric matrix.

    >>> mg.linalg.eigvalsh(Value([[2, 1], [1, 2]])).data
    array([1., 3.])
    """
    return _eigenvalues(*_decomposed(a, UPLO))


# As for eigh, one op decomposes. Its result is U above S above V.
@op()
def _singular_parts(a: Tensor) -> Tensor:
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return np.concatenate([u, s[..., None, :], vh.mT], axis=-2)


def _usv(a: Tensor, parts: Tensor) -> SVDResult:
    s = _singular_values(a, parts)
    rows, columns = a.shape[-2:]
    # The longer side has vectors beyond the last singular value, and their values are 0.
    is_tied = _is_tied(s)
    is_tied_or_zero = _is_tied(concatenate([s, np.zeros((*s.shape[:-1], 1), s.dtype)], -1))[
        ..., :-1
    ]
    u = _unless_tied(_left_vectors(a, parts), is_tied_or_zero if rows > columns else is_tied)
    vh = _unless_tied(
        T(_right_vectors(a, parts)), T(is_tied_or_zero if columns > rows else is_tied)
    )
    return SVDResult(u, s, vh)


def _singular_values_rule(g: Tensor, out: Tensor, a: Tensor, parts: Tensor) -> Tensor:
    u, _, vh = _usv(a, parts)
    return (u * g[..., None, :]) @ vh


def _singular_vectors_rule(g: Tensor, u: Tensor, s: Tensor, vh: Tensor) -> Tensor:
    """By U S Vᵀ, given the gradient of U."""
    inside, row = T(u) @ g, s[..., None, :]
    turning = _over_gaps(inside - T(inside), s, _ties(s))
    gradient = u @ (turning * (row / nonzero_or_one(row + T(row))))
    if u.shape[-2] > u.shape[-1]:  # U can also leave the space that it spans
        gradient = gradient + (g - u @ inside) / nonzero_or_one(row)
    return gradient @ vh


def _right_vectors_rule(g: Tensor, v: Tensor, a: Tensor, parts: Tensor) -> Tensor:
    u, s, vh = _usv(a, parts)
    return T(_singular_vectors_rule(g, T(vh), s, T(u)))  # V is the U of the transpose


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


@op(_right_vectors_rule)
def _right_vectors(a: Tensor, parts: Tensor) -> Tensor:
    return parts[..., a.shape[-2] + 1 :, :]


def svd(a: Tensor, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    """U, S and Vh with ``U * S @ Vh`` equal to ``a``. Unless square, pass ``full_matrices=False``.

    >>> mg.linalg.svd(Value([[0, 2], [3, 0]])).S.data
    array([3., 2.])
    """
    a = shapes.floating(a)
    if not compute_uv:
        return svdvals(a)
    if full_matrices and a.shape[-2] != a.shape[-1]:
        raise ValueError("the extra vectors of a full SVD are arbitrary: pass full_matrices=False")
    return _usv(a, _singular_parts(a))


def svdvals(x: Tensor) -> Tensor:
    """The falling singular values of a matrix.

    >>> mg.linalg.svdvals(Value([[3, 4]])).data
    array([5.])
    """
    x = shapes.floating(x)
    return _singular_values(x, _singular_parts(x))


def _pinv_rule(g: Tensor, p: Tensor, a: Tensor, rcond: float) -> Tensor:
    from_rows, from_columns = T(g) @ p @ T(p), T(p) @ p @ T(g)
    return from_rows - a @ (p @ from_rows) + from_columns - from_columns @ (p @ a) - T(p) @ g @ T(p)


def _lacks_rank(p: Tensor, a: Tensor, rcond: float) -> Tensor:
    return np.einsum("...ij,...ji", p, a).round() < min(a.shape[-2:])  # that trace is the rank


@op(_pinv_rule, kink=Kink(_lacks_rank, "the gradient is for changes that keep the rank"))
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
