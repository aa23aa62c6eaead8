"""Products of many factors. No rule divides by a factor, so zeros are safe at any order."""

from typing import Never

import numpy as np

from minigrad.ops.indexing import axis_or_flat
from minigrad.ops.joining import concatenate
from minigrad.ops.op import Tensor, as_tensor, check_keywords, op
from minigrad.ops.reductions import as_lines
from minigrad.ops.shapes import Axis, Shape, axes_of, flip, kept, moveaxis, reshape


def _prod_rule(g: Tensor, y: Tensor, x: Tensor, axis: Shape, keepdims: bool) -> Tensor:
    """The entries before each, times those after it."""
    lines, _ = as_lines(x, axis, keepdims)
    others = _product_before(lines) * flip(_product_before(flip(lines, 0)), 0)
    front = range(len(axis))
    return kept(g, x, axis) * moveaxis(reshape(others, moveaxis(x, axis, front).shape), front, axis)


@op(_prod_rule, reduces=True, keeps_integers=True)
def _prod(x: Tensor, axis: Shape, keepdims: bool) -> Tensor:
    return x.prod(axis=axis, keepdims=keepdims)


def prod(a: Tensor, axis: Axis = None, *, keepdims: bool = False, **unknown: Never) -> Tensor:
    """The product of the entries.

    >>> mg.grad(mg.prod)(np.array([0, 2, 3]))
    array([6., 0., 0.])
    """
    check_keywords("prod", unknown)
    a = as_tensor(a)
    return _prod(a, axes_of(a, axis), keepdims)


def _delayed(x: Tensor, first: int) -> Tensor:
    """``x`` moved one place along its first axis."""
    return concatenate([np.full(x[:1].shape, first, x.dtype), x[:-1]])


def _product_before(x: Tensor) -> Tensor:
    return _delayed(_cumprod(x, 0), 1)


def _carried_back(g: Tensor, factors: Tensor) -> Tensor:
    """The recurrence run from its end: r[i] = g[i] + factors[i + 1]·r[i + 1]."""
    return flip(_recurrence(_delayed(flip(factors, 0), 0), flip(g, 0)), 0)


def _solved_in_pairs(factors: Tensor, terms: Tensor) -> Tensor:
    """Two steps of the recurrence are one step of another, which is half as long."""
    s = terms.astype(np.result_type(factors, terms))
    if len(s) > 1:
        odd = factors[1::2]
        s[1::2] = _solved_in_pairs(odd * factors[:-1:2], odd * terms[:-1:2] + terms[1::2])
        s[2::2] += factors[2::2] * s[1:-1:2]
    return s


@op(
    lambda g, s, factors, terms: _carried_back(g, factors) * _delayed(s, 0),
    lambda g, s, factors, terms: _carried_back(g, factors),
)
def _recurrence(factors: Tensor, terms: Tensor) -> Tensor:
    """s[0] = terms[0], and s[i] = factors[i]·s[i − 1] + terms[i]."""
    return _solved_in_pairs(factors, terms)


def _cumprod_rule(g: Tensor, y: Tensor, x: Tensor, axis: int) -> Tensor:
    g, y, x = (moveaxis(a, axis, 0) for a in (g, y, x))
    return moveaxis(_carried_back(g, x) * _delayed(y, 1), 0, axis)


@op(_cumprod_rule, keeps_integers=True)
def _cumprod(x: Tensor, axis: int) -> Tensor:
    return np.multiply.accumulate(x, axis=axis)


def cumprod(a: Tensor, axis: int | None = None, **unknown: Never) -> Tensor:
    """The running product along an axis.

    >>> mg.cumprod(Value([2, 3, 4])).data
    array([ 2.,  6., 24.])
    """
    check_keywords("cumprod", unknown)
    return _cumprod(*axis_or_flat(a, axis))
