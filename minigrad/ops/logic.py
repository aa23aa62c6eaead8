"""Comparisons and other ops that carry no gradient, and `where`, which chooses by them."""

from typing import Any

import numpy as np

from minigrad.ops.op import Tensor, as_tensor, elementwise, op
from minigrad.ops.shapes import astype, broadcast_to


@elementwise(notation="x < y")
def less(x: Tensor, y: Tensor) -> Tensor:
    """``x < y``.

    >>> bool(mg.less(Value(1), 2))
    True
    """
    return x < y


@elementwise(notation="x <= y")
def less_equal(x: Tensor, y: Tensor) -> Tensor:
    """``x <= y``.

    >>> bool(mg.less_equal(Value(2), 2))
    True
    """
    return x <= y


@elementwise(notation="x > y")
def greater(x: Tensor, y: Tensor) -> Tensor:
    """``x > y``.

    >>> mg.greater(Value([1, 3]), 2).data
    array([False,  True])
    """
    return x > y


@elementwise(notation="x >= y")
def greater_equal(x: Tensor, y: Tensor) -> Tensor:
    """``x >= y``.

    >>> bool(mg.greater_equal(Value(1), 2))
    False
    """
    return x >= y


@elementwise(notation="x == y")
def equal(x: Tensor, y: Tensor) -> Tensor:
    """``x == y``, entry by entry.

    >>> mg.equal(Value([1, 2]), 2).data
    array([False,  True])
    """
    return x == y


@elementwise(notation="x != y")
def not_equal(x: Tensor, y: Tensor) -> Tensor:
    """``x != y``, entry by entry.

    >>> bool(mg.not_equal(Value(1), 2))
    True
    """
    return x != y


@elementwise(notation="x & y")
def logical_and(x: Tensor, y: Tensor) -> Tensor:
    """True where both are; ``x & y`` for masks.

    >>> bool(mg.logical_and(Value(1) > 0, Value(1) > 2))
    False
    """
    return np.logical_and(x, y)


@elementwise(notation="x | y")
def logical_or(x: Tensor, y: Tensor) -> Tensor:
    """True where either is; ``x | y`` for masks.

    >>> bool(mg.logical_or(Value(1) > 0, Value(1) > 2))
    True
    """
    return np.logical_or(x, y)


@elementwise(notation="x != y")
def logical_xor(x: Tensor, y: Tensor) -> Tensor:
    """True where just one is; ``x ^ y`` for masks.

    >>> bool(mg.logical_xor(Value(1) > 0, Value(1) < 2))
    False
    """
    return np.logical_xor(x, y)


@elementwise(notation="~x")
def logical_not(x: Tensor) -> Tensor:
    """True where ``x`` is not; ``~x`` for a mask.

    >>> bool(mg.logical_not(Value(1) > 2))
    True
    """
    return np.logical_not(x)


@elementwise()
def isnan(x: Tensor) -> Tensor:
    """True where ``x`` is NaN.

    >>> mg.isnan(Value([1, np.nan])).data
    array([False,  True])
    """
    return np.isnan(x)


@elementwise()
def isinf(x: Tensor) -> Tensor:
    """True where ``x`` is infinite.

    >>> bool(mg.isinf(Value(-np.inf)))
    True
    """
    return np.isinf(x)


@elementwise()
def isfinite(x: Tensor) -> Tensor:
    """True where ``x`` is neither infinite nor NaN.

    >>> bool(mg.isfinite(Value(1)))
    True
    """
    return np.isfinite(x)


@op()
def isclose(
    a: Tensor, b: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """True where ``a`` and ``b`` agree within a tolerance.

    >>> bool(mg.isclose(Value(0.1) + 0.2, 0.3))
    True
    """
    return np.isclose(a, b, rtol, atol, equal_nan)


def allclose(
    a: Tensor, b: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Whether ``a`` and ``b`` agree everywhere within a tolerance.

    >>> bool(mg.allclose(Value([1, 2]), [1, 2]))
    True
    """
    return all(isclose(a, b, rtol, atol, equal_nan))


@op()
def array_equal(a1: Tensor, a2: Tensor, equal_nan: bool = False) -> Tensor:
    """Whether two tensors have the same shape and entries.

    >>> bool(mg.array_equal(Value([1, 2]), [1, 2]))
    True
    """
    return np.bool_(np.array_equal(a1, a2, equal_nan))


@op()
def any(a: Tensor, axis: Any = None, keepdims: bool = False) -> Tensor:
    """Whether some entry is true.

    >>> bool(mg.any(Value([1, 3]) > 2))
    True
    """
    return np.any(a, axis=axis, keepdims=keepdims)


@op()
def all(a: Tensor, axis: Any = None, keepdims: bool = False) -> Tensor:
    """Whether every entry is true.

    >>> bool(mg.all(Value([1, 3]) > 2))
    False
    """
    return np.all(a, axis=axis, keepdims=keepdims)


def full_like(a: Tensor, fill_value: Tensor, dtype: Any = None) -> Tensor:
    """``fill_value`` with the shape and dtype of ``a``.

    >>> mg.full_like(Value([1, 2]), 7)
    array([7., 7.])
    """
    a = as_tensor(a)
    fill_value = astype(as_tensor(fill_value), dtype or a.dtype)
    return ones_like(a, dtype) * broadcast_to(fill_value, a.shape)


def zeros_like(a: Tensor, dtype: Any = None) -> Tensor:
    """A plain array of zeros with the shape and dtype of ``a``.

    >>> mg.zeros_like(Value([1, 2]))
    array([0., 0.])
    """
    a = as_tensor(a)
    return np.zeros(a.shape, dtype or a.dtype)[()]


def ones_like(a: Tensor, dtype: Any = None) -> Tensor:
    """A plain array of ones with the shape and dtype of ``a``.

    >>> mg.ones_like(Value([1, 2]))
    array([1., 1.])
    """
    a = as_tensor(a)
    return np.ones(a.shape, dtype or a.dtype)[()]


@elementwise(lambda g, y, x, mask: gate(g, mask), notation="x * mask", keeps_integers=True)
def gate(x: Tensor, mask: Tensor) -> Tensor:
    """``x`` where ``mask`` holds and exactly 0 elsewhere, even if ``x`` is infinite or NaN."""
    if type(x) is np.float64 and type(mask) is np.bool_:
        return x if mask else np.float64(0)
    # Multiplying the bits is exact, and many times quicker than np.where on an irregular mask.
    x = np.asarray(x)
    return (x.view(f"i{x.itemsize}") * mask).view(x.dtype)


@elementwise(
    None,
    lambda g, out, condition, x, y: gate(g, condition),
    lambda g, out, condition, x, y: gate(g, logical_not(condition)),
    keeps_integers=True,
)
def _where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return np.where(condition, x, y)


def where(condition: Tensor, x: Tensor = None, y: Tensor = None) -> Tensor:
    """``x`` where the condition holds, else ``y``. An entry not chosen adds nothing to a gradient.

    >>> print(mg.grad(lambda x: mg.where(x > 0, x * x, -x))(-2.0))
    -1.0
    """
    if x is None or y is None:
        raise TypeError("where takes a condition, x and y. For the indices, use np.nonzero.")
    condition = as_tensor(condition)
    return _where(condition if condition.dtype == bool else astype(condition, bool), x, y)


def select(condlist: Any, choicelist: Any, default: Tensor = 0) -> Tensor:
    """For each entry, the choice of the first condition that holds.

    >>> x = Value([-2, 0, 2])
    >>> mg.select([x < -1, x > 1], [-x, x * x]).data
    array([2., 0., 4.])
    """
    if len(condlist) != len(choicelist):
        raise ValueError(f"{len(condlist)} conditions cannot take {len(choicelist)} choices")
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = where(condition, choice, default)
    return default


def nan_to_num(x: Tensor, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Tensor:
    """``x`` with numbers in place of NaN and ±∞, by default 0 and the ends of its dtype.

    >>> mg.nan_to_num(Value([1, np.nan])).data
    array([1., 0.])
    """
    x = as_tensor(x)
    largest = float(np.finfo(np.result_type(x.dtype, 1.0)).max)
    above, below = largest if posinf is None else posinf, -largest if neginf is None else neginf
    return select([isnan(x), x == np.inf, x == -np.inf], [nan, above, below], x)
