"""Ops that boil an axis down, run along it or put it in order. `sum` is with the shapes."""

import builtins
import math
from typing import Never

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from minigrad.ops import shapes
from minigrad.ops.indexing import along, axis_or_flat, getitem, take_along_axis
from minigrad.ops.joining import concatenate
from minigrad.ops.logic import gate
from minigrad.ops.op import Kink, Tensor, as_tensor, check_keywords, op
from minigrad.ops.piecewise import corner, nonzero_or_one
from minigrad.ops.shapes import Axis, Shape, astype, axes_of, flip, kept, moveaxis, reshape, spread


def _count(x: Tensor, axes: Shape) -> int:
    return math.prod([x.shape[i] for i in axes])


@op(
    lambda g, y, x, axis, keepdims: spread(g / _count(x, axis), x, axis),
    reduces=True,
    allocates=True,
)
def _mean(x: Tensor, axis: Shape, keepdims: bool) -> Tensor:
    return x.mean(axis=axis, keepdims=keepdims)


def mean(a: Tensor, axis: Axis = None, *, keepdims: bool = False, **unknown: Never) -> Tensor:
    """The average of all entries, or along some axes.

    >>> mg.grad(mg.mean)(np.ones(4))
    array([0.25, 0.25, 0.25, 0.25])
    """
    check_keywords("mean", unknown)
    a = as_tensor(a)
    return _mean(a, axes_of(a, axis), keepdims)


def _to_winners(g: Tensor, out: Tensor, x: Tensor, axis: Shape, keepdims: bool) -> Tensor:
    wins = x == kept(out, x, axis)
    winners = astype(shapes.sum(wins, axis, keepdims=True), x.dtype)
    return gate(kept(g, x, axis) / winners, wins)


_TIE = Kink(
    lambda out, x, axis, keepdims: (x == kept(out, x, axis)).sum(axis) > 1,
    "tied entries share the gradient equally",
)


@op(_to_winners, kink=_TIE, reduces=True, allocates=True, keeps_integers=True)
def _max(x: Tensor, axis: Shape, keepdims: bool) -> Tensor:
    return x.max(axis=axis, keepdims=keepdims)


@op(_to_winners, kink=_TIE, reduces=True, allocates=True, keeps_integers=True)
def _min(x: Tensor, axis: Shape, keepdims: bool) -> Tensor:
    return x.min(axis=axis, keepdims=keepdims)


def _axes_to_search(a: Tensor, axis: Axis, pairwise: str) -> Shape:
    if a.ndim == 0 and axis is not None and axis != ():  # as in max(x, 0), meant as Python's
        raise ValueError(f"a scalar has no axis {axis}: to compare two numbers, use {pairwise}")
    return axes_of(a, axis)


def max(a: Tensor, axis: Axis = None, *, keepdims: bool = False, **unknown: Never) -> Tensor:
    """The largest entry.

    >>> mg.grad(mg.max)(np.array([1, 3, 3]))
    array([0. , 0.5, 0.5])
    """
    check_keywords("max", unknown)
    a = as_tensor(a)
    return _max(a, _axes_to_search(a, axis, "maximum"), keepdims)


def min(a: Tensor, axis: Axis = None, *, keepdims: bool = False, **unknown: Never) -> Tensor:
    """The smallest entry.

    >>> mg.grad(mg.min)(np.array([1, 3, 3]))
    array([1., 0., 0.])
    """
    check_keywords("min", unknown)
    a = as_tensor(a)
    return _min(a, _axes_to_search(a, axis, "minimum"), keepdims)


def as_lines(a: Tensor, axis: Axis, keepdims: bool) -> tuple[Tensor, Shape]:
    """``a`` with the axes to reduce merged into its first, and the shape of the result."""
    a = as_tensor(a)
    axes = axes_of(a, axis)
    rest = tuple(n for i, n in enumerate(a.shape) if i not in axes)
    lines = reshape(moveaxis(a, axes, range(len(axes))), (_count(a, axes), *rest))
    return lines, tuple(1 if i in axes else n for i, n in enumerate(a.shape)) if keepdims else rest


def first_along(axis: Shape, ndim: int) -> tuple[slice, ...]:
    """The index of the first entry along some axes, which keeps them."""
    return tuple([slice(1) if i in axis else slice(None) for i in range(ndim)])


def _deviations(x: Tensor, axis: Shape) -> Tensor:
    # The mean of equal entries may be rounded. Measured from one of them, they are exactly 0.
    x = x - getitem(x, *first_along(axis, x.ndim))
    return x - _mean(x, axis, True)


def _var_rule(g: Tensor, y: Tensor, x: Tensor, axis: Shape, ddof: float, keepdims: bool) -> Tensor:
    return kept(2 * g / builtins.max(_count(x, axis) - ddof, 0), x, axis) * _deviations(x, axis)


def is_within_range(root: Tensor) -> bool:
    """Whether the squares under this root are sure to have neither overflowed nor vanished."""
    return bool(((root > 1e-15) & (root < np.inf)).all())


def magnitude(x: Tensor, axis: Shape) -> Tensor:
    """A power of two near the largest entry. Dividing by it is exact, and makes squares safe."""
    _, exponent = np.frexp(np.abs(x).max(axis=axis, keepdims=True, initial=0))
    return np.ldexp(x.dtype.type(0.5), exponent)


@op(_var_rule, reduces=True, allocates=True)
def _var(x: Tensor, axis: Shape, ddof: float, keepdims: bool) -> Tensor:
    return x.var(axis=axis, ddof=ddof, keepdims=keepdims)


def _std_rule(g: Tensor, y: Tensor, x: Tensor, axis: Shape, ddof: float, keepdims: bool) -> Tensor:
    part = _var_rule(g / (2 * nonzero_or_one(y)), y, x, axis, ddof, keepdims)
    if _count(x, axis) == 1:  # a lone entry never deviates, so it has no corner either
        return part
    return corner(part, x, kept(y, x, axis) == 0)


@op(
    _std_rule,
    kink=Kink(
        lambda y, x, axis, *_: (_deviations(x, axis) == 0).all(axis),
        "the gradient at equal entries is taken as 0",
    ),
    reduces=True,
    allocates=True,
)
@np.errstate(over="ignore")
def _std(x: Tensor, axis: Shape, ddof: float, keepdims: bool) -> Tensor:
    deviation = x.std(axis=axis, ddof=ddof, keepdims=keepdims)
    if is_within_range(deviation):
        return deviation
    unit = magnitude(x, axis)
    return (x / unit).std(axis=axis, ddof=ddof, keepdims=keepdims) * unit.reshape(deviation.shape)


def var(
    a: Tensor, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False, **unknown: Never
) -> Tensor:
    """The variance: the summed squares of the deviations, over n − ``ddof``.

    >>> print(mg.var(Value([1, 3])).data)
    1.0
    """
    check_keywords("var", unknown)
    a = as_tensor(a)
    return _var(a, axes_of(a, axis), ddof, keepdims)


def std(
    a: Tensor, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False, **unknown: Never
) -> Tensor:
    """The standard deviation.

    >>> mg.grad(mg.std)(np.array([0.1, 0.1, 0.1]))
    array([0., 0., 0.])
    """
    check_keywords("std", unknown)
    a = as_tensor(a)
    return _std(a, axes_of(a, axis), ddof, keepdims)


@op(lambda g, y, x, axis: flip(_cumsum(flip(g, axis), axis), axis), keeps_integers=True)
def _cumsum(x: Tensor, axis: int) -> Tensor:
    return x.cumsum(axis=axis)


def cumsum(a: Tensor, axis: int | None = None, **unknown: Never) -> Tensor:
    """The running total along an axis.

    >>> mg.cumsum(Value([1, 2, 3])).data
    array([1., 3., 6.])
    """
    check_keywords("cumsum", unknown)
    return _cumsum(*axis_or_flat(a, axis))


def diff(
    a: Tensor,
    n: int = 1,
    axis: int = -1,
    prepend: Tensor = None,
    append: Tensor = None,
    **unknown: Never,
) -> Tensor:
    """The differences between neighbours along an axis, taken ``n`` times.

    >>> mg.diff(Value([1, 4, 9])).data
    array([3., 5.])
    """
    check_keywords("diff", unknown)
    a = as_tensor(a)
    if n < 0 or a.ndim == 0:
        raise ValueError(f"diff needs n ≥ 0 and at least one axis, got n={n} and shape {a.shape}")
    a, axis = axis_or_flat(a, axis)
    if n and (prepend is not None or append is not None):
        edge = np.zeros((*a.shape[:axis], 1, *a.shape[axis + 1 :]), a.dtype)
        parts = [part for part in (prepend, a, append) if part is not None]
        a = concatenate([p if as_tensor(p).ndim else edge + p for p in parts], axis)
    for _ in range(n):
        after, before = (getitem(a, *along(axis, part)) for part in np.s_[1:, :-1])
        a = after != before if a.dtype == bool else after - before
    return a


@op()
def argmax(a: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The index of the first largest entry.

    >>> int(mg.argmax(Value([1, 3, 2])))
    1
    """
    return np.argmax(a, axis=axis, keepdims=keepdims)


@op()
def argmin(a: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The index of the first smallest entry.

    >>> int(mg.argmin(Value([1, 3, 2])))
    0
    """
    return np.argmin(a, axis=axis, keepdims=keepdims)


@op()
def argsort(a: Tensor, axis: int | None = -1, kind: str | None = None) -> Tensor:
    """The indices that sort an axis. Equal entries keep their order, whatever the ``kind``.

    >>> mg.argsort(Value([3, 1, 2])).data
    array([1, 2, 0])
    """
    order = np.argsort(a, axis=axis)  # several times quicker than a stable sort
    ranked = np.take_along_axis(np.atleast_1d(a), order, axis)
    ranked = np.moveaxis(ranked, -1 if axis is None else axis, 0)
    return order if (ranked[1:] > ranked[:-1]).all() else np.argsort(a, axis=axis, kind="stable")


def sort(a: Tensor, axis: int | None = -1, kind: str | None = None, **unknown: Never) -> Tensor:
    """``a`` in rising order along an axis. Each gradient goes back to where its entry came from.

    >>> mg.sort(Value([3, 1, 2])).data
    array([1., 2., 3.])
    """
    check_keywords("sort", unknown)
    a = as_tensor(a)
    if axis is not None:
        axis = normalize_axis_index(axis, a.ndim)  # a scalar has none
    return take_along_axis(a, argsort(a, axis, kind), axis)
