"""Ops that boil an axis down, run along it or put it in order. `sum` is with the shapes."""

import math

import numpy as np

from minigrad.ops import shapes
from minigrad.ops.indexing import along, axis_or_flat, getitem, take_along_axis
from minigrad.ops.joining import concatenate
from minigrad.ops.logic import gate
from minigrad.ops.op import Kink, Tensor, as_tensor, op
from minigrad.ops.piecewise import nonzero_or_one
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


def mean(a: Tensor, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """The average of all entries, or along some axes.

    >>> mg.grad(mg.mean)(np.ones(4))
    array([0.25, 0.25, 0.25, 0.25])
    """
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


def max(a: Tensor, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """The largest entry.

    >>> mg.grad(mg.max)(np.array([1, 3, 3]))
    array([0. , 0.5, 0.5])
    """
    a = as_tensor(a)
    return _max(a, axes_of(a, axis), keepdims)


def min(a: Tensor, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """The smallest entry.

    >>> mg.grad(mg.min)(np.array([1, 3, 3]))
    array([1., 0., 0.])
    """
    a = as_tensor(a)
    return _min(a, axes_of(a, axis), keepdims)


def as_lines(a: Tensor, axis: Axis, keepdims: bool) -> tuple[Tensor, Shape]:
    """``a`` with the axes to reduce merged into its first, and the shape of the result."""
    a = as_tensor(a)
    axes = axes_of(a, axis)
    rest = tuple(n for i, n in enumerate(a.shape) if i not in axes)
    lines = reshape(moveaxis(a, axes, range(len(axes))), (_count(a, axes), *rest))
    return lines, tuple(1 if i in axes else n for i, n in enumerate(a.shape)) if keepdims else rest


def _deviations(x: Tensor, axis: Shape) -> Tensor:
    # The mean of equal entries may be rounded. Measured from one of them, they are exactly 0.
    x = x - getitem(x, *(slice(1) if i in axis else slice(None) for i in range(x.ndim)))
    return x - _mean(x, axis, True)


def _var_rule(g: Tensor, y: Tensor, x: Tensor, axis: Shape, ddof: float, keepdims: bool) -> Tensor:
    return kept(2 * g / (_count(x, axis) - ddof), x, axis) * _deviations(x, axis)


@op(_var_rule, reduces=True, allocates=True)
def _var(x: Tensor, axis: Shape, ddof: float, keepdims: bool) -> Tensor:
    return x.var(axis=axis, ddof=ddof, keepdims=keepdims)


@op(
    lambda g, y, x, *settings: _var_rule(g / (2 * nonzero_or_one(y)), y, x, *settings),
    kink=Kink(
        lambda y, x, axis, *_: (_deviations(x, axis) == 0).all(axis),
        "the gradient at equal entries is taken as 0",
    ),
    reduces=True,
    allocates=True,
)
def _std(x: Tensor, axis: Shape, ddof: float, keepdims: bool) -> Tensor:
    return x.std(axis=axis, ddof=ddof, keepdims=keepdims)


def var(a: Tensor, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
    """The variance: the summed squares of the deviations, over n − ``ddof``.

    >>> print(mg.var(Value([1, 3])).data)
    1.0
    """
    a = as_tensor(a)
    return _var(a, axes_of(a, axis), ddof, keepdims)


def std(a: Tensor, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
    """The standard deviation.

    >>> mg.grad(mg.std)(np.array([0.1, 0.1, 0.1]))
    array([0., 0., 0.])
    """
    a = as_tensor(a)
    return _std(a, axes_of(a, axis), ddof, keepdims)


@op(lambda g, y, x, axis: flip(_cumsum(flip(g, axis), axis), axis), keeps_integers=True)
def _cumsum(x: Tensor, axis: int) -> Tensor:
    return x.cumsum(axis=axis)


def cumsum(a: Tensor, axis: int | None = None) -> Tensor:
    """The running total along an axis.

    >>> mg.cumsum(Value([1, 2, 3])).data
    array([1., 3., 6.])
    """
    return _cumsum(*axis_or_flat(a, axis))


def diff(
    a: Tensor, n: int = 1, axis: int = -1, prepend: Tensor = None, append: Tensor = None
) -> Tensor:
    """The differences between neighbours along an axis, taken ``n`` times.

    >>> mg.diff(Value([1, 4, 9])).data
    array([3., 5.])
    """
    a = as_tensor(a)
    if n < 0 or a.ndim == 0:
        raise ValueError(f"diff needs n ≥ 0 and at least one axis, got n={n} and shape {a.shape}")
    a, axis = axis_or_flat(a, axis)
    if n and (prepend is not None or append is not None):
        edge = np.zeros((*a.shape[:axis], 1, *a.shape[axis + 1 :]), a.dtype)
        parts = [part for part in (prepend, a, append) if part is not None]
        a = concatenate([p if as_tensor(p).ndim else edge + p for p in parts], axis)
    for _ in range(n):
        a = getitem(a, *along(axis, slice(1, None))) - getitem(a, *along(axis, slice(-1)))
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


def sort(a: Tensor, axis: int | None = -1, kind: str | None = None) -> Tensor:
    """``a`` in rising order along an axis. Each gradient goes back to where its entry came from.

    >>> mg.sort(Value([3, 1, 2])).data
    array([1., 2., 3.])
    """
    return take_along_axis(a, argsort(a, axis, kind), axis)
