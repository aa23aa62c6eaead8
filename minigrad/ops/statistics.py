"""Summaries of samples, all composed of other ops."""

from typing import Any, Never

import numpy as np

from minigrad.ops import reductions, shapes
from minigrad.ops.exponentials import sqrt
from minigrad.ops.indexing import diagonal, getitem
from minigrad.ops.joining import concatenate
from minigrad.ops.logic import isnan, where
from minigrad.ops.op import Tensor, as_tensors, check_keywords
from minigrad.ops.shapes import Axis, astype, atleast_2d, axes_of, broadcast_to, reshape, squeeze


def average(
    a: Tensor, axis: Axis = None, weights: Tensor = None, *, keepdims: bool = False
) -> Tensor:
    """The mean, with ``weights`` in the shape of ``a`` or of the axes that are averaged.

    >>> print(mg.average(Value([1, 5]), weights=[3, 1]).data)
    2.0
    """
    if weights is None:
        return reductions.mean(a, axis, keepdims=keepdims)
    a, weights = shapes.all_floating(a, weights)
    if weights.shape != a.shape:
        axes = axes_of(a, axis)
        if weights.shape != tuple(a.shape[i] for i in axes):
            raise ValueError(f"weights of shape {weights.shape} do not fit {a.shape}, axis={axis}")
        weights = reshape(weights, weights.shape + (1,) * (a.ndim - len(axes)))
        weights = broadcast_to(shapes.moveaxis(weights, range(len(axes)), axes), a.shape)
    total = shapes.sum(a * weights, axis, keepdims=keepdims)
    return total / shapes.sum(weights, axis, keepdims=keepdims)


def nansum(a: Tensor, axis: Axis = None, *, keepdims: bool = False, **unknown: Never) -> Tensor:
    """The total of the entries that are not NaN. The others add nothing to a gradient.

    >>> print(mg.grad(lambda w: mg.nansum(w * np.array([2, np.nan])))(1.0))
    2.0
    """
    check_keywords("nansum", unknown)
    return shapes.sum(where(isnan(a), 0, a), axis, keepdims=keepdims)


def nanmean(a: Tensor, axis: Axis = None, *, keepdims: bool = False, **unknown: Never) -> Tensor:
    """The mean of the entries that are not NaN.

    >>> print(mg.nanmean(Value([1, np.nan, 3])).data)
    2.0
    """
    check_keywords("nanmean", unknown)
    total = nansum(a, axis, keepdims=keepdims)
    return total / shapes.sum(astype(~isnan(a), total.dtype), axis, keepdims=keepdims)


def ptp(a: Tensor, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """The largest entry less the smallest.

    >>> print(mg.ptp(Value([1, 5, 2])).data)
    4.0
    """
    a = shapes.floating(a)
    return reductions.max(a, axis, keepdims=keepdims) - reductions.min(a, axis, keepdims=keepdims)


def quantile(
    a: Tensor, q: Any, axis: Axis = None, *, keepdims: bool = False, **unknown: Never
) -> Tensor:
    """The number below which a share ``q`` of the entries lies, interpolated linearly.

    >>> mg.quantile(Value([0, 10]), [0.25, 0.5]).data
    array([2.5, 5. ])
    """
    check_keywords("quantile", unknown)
    lines, shape = reductions.as_lines(a, axis, keepdims)
    if len(lines) == 0:
        raise ValueError("an empty sample has no quantiles")
    places = np.quantile(np.arange(len(lines)), np.asarray(q))
    ranked = reductions.sort(lines, 0)
    below, above = (getitem(ranked, end(places).astype(np.intp)) for end in (np.floor, np.ceil))
    share = np.where(places % 1, places % 1, 0.5)  # at a whole place the two are one: avoid 0·∞
    share = share.reshape(places.shape + (1,) * (lines.ndim - 1))
    share = share.astype(np.result_type(lines.dtype, 1.0))
    between = (1 - share) * below + share * above
    # NaN sorts last, and makes every quantile NaN.
    return reshape(where(isnan(ranked[-1]), ranked[-1], between), places.shape + shape)


def percentile(a: Tensor, q: Any, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """`quantile`, with ``q`` from 0 to 100.

    >>> print(mg.percentile(Value([0, 10]), 25).data)
    2.5
    """
    return quantile(a, np.divide(q, 100), axis, keepdims=keepdims)


def median(a: Tensor, axis: Axis = None, *, keepdims: bool = False, **unknown: Never) -> Tensor:
    """The middle entry, or the mean of the middle two.

    >>> mg.grad(mg.median)(np.array([9, 1, 5]))
    array([0., 0., 1.])
    """
    check_keywords("median", unknown)
    return quantile(a, 0.5, axis, keepdims=keepdims)


def cov(
    m: Tensor, y: Tensor = None, rowvar: bool = True, bias: bool = False, ddof: int | None = None
) -> Tensor:
    """The covariance matrix of the rows of ``m`` and ``y``, or of their columns.

    >>> mg.cov(Value([1, 3]), [4, 0]).data
    array([[ 2., -4.],
           [-4.,  8.]])
    """
    tables = as_tensors(m) if y is None else as_tensors(m, y)
    if any(table.ndim > 2 for table in tables):
        raise ValueError(f"cov takes vectors and matrices, not {[t.shape for t in tables]}")
    rows = concatenate([atleast_2d(table if rowvar else table.T) for table in tables])
    deviations = rows - reductions.mean(rows, 1, keepdims=True)
    freedom = rows.shape[1] - (int(not bias) if ddof is None else ddof)
    return squeeze(deviations @ deviations.T / max(freedom, 0))


def corrcoef(x: Tensor, y: Tensor = None, rowvar: bool = True) -> Tensor:
    """The correlation matrix, of the same variables as in `cov`.

    >>> print(f"{mg.corrcoef(Value([1, 2, 3]), [6, 4, 2])[0, 1]:.1f}")
    -1.0
    """
    covariance = atleast_2d(cov(x, y, rowvar))
    spread = sqrt(diagonal(covariance))
    return squeeze(covariance / spread[:, None] / spread)
