"""Elementwise ops with corners and jumps."""

import math

import numpy as np

from minigrad.ops.logic import gate, where, zeros_like
from minigrad.ops.op import Kink, Tensor, elementwise

_JUMP = "the slope at a jump is taken as 0"
_TIE = Kink(lambda out, x, y: x == y, "tied inputs get half of the gradient each")


def _flat(g: Tensor, *_: Tensor) -> Tensor:
    return zeros_like(g)


@elementwise(_flat, kink=Kink(lambda y, x: x == 0, _JUMP), keeps_integers=True)
def sign(x: Tensor) -> Tensor:
    """−1, 0 or 1.

    >>> mg.sign(Value([-3, 0, 2])).data
    array([-1.,  0.,  1.])
    """
    return np.sign(x)


@elementwise(_flat, kink=Kink(lambda y, x: x == y, _JUMP), keeps_integers=True)
def floor(x: Tensor) -> Tensor:
    """The largest whole number that is not above ``x``.

    >>> print(mg.floor(2.7))
    2.0
    """
    return np.floor(x)


@elementwise(_flat, kink=Kink(lambda y, x: x == y, _JUMP), keeps_integers=True)
def ceil(x: Tensor) -> Tensor:
    """The smallest whole number that is not below ``x``.

    >>> print(mg.ceil(2.2))
    3.0
    """
    return np.ceil(x)


@elementwise(
    _flat,
    kink=Kink(lambda y, a, decimals: a * 10.0**decimals % 1 == 0.5, _JUMP),
    keeps_integers=True,
)
def round(a: Tensor, decimals: int = 0) -> Tensor:
    """``a`` rounded to some decimal places.

    >>> print(mg.round(2.46, 1))
    2.5
    """
    return np.round(a, decimals)


def _undefined_if_moved(g: Tensor, out: Tensor, part: Tensor, x: Tensor, at: Tensor) -> Tensor:
    # An x that stays put does no harm, as on the diagonal of a table of distances.
    return g * where(at & (g != 0), math.nan, zeros_like(g))


@elementwise(
    lambda g, out, part, x, at: g,
    _undefined_if_moved,
    notation="part",
    is_identity=True,
    advice="write x ** 2, sum(x ** 2) or var(x) for the square of abs, norm or std, "
    "which have no second derivative at 0",
)
def corner(part: Tensor, x: Tensor, at: Tensor) -> Tensor:
    """A rule's result, whose own derivative by ``x`` is NaN ``at`` a corner.

    A slope of 0 there is a fair convention, but would give the smooth |x|² a curvature of 0, not 2.
    """
    return part


@elementwise(
    lambda g, y, x: corner(g * sign(x), x, x == 0),
    kink=Kink(lambda y, x: x == 0, "the slope at 0 is taken as 0"),
)
def abs(x: Tensor) -> Tensor:
    """|x|.

    >>> print(mg.grad(mg.abs)(-3.0))
    -1.0
    """
    return np.abs(x)


def _share(g: Tensor, wins: Tensor, ties: Tensor) -> Tensor:
    return gate(g, wins) + gate(g, ties) / 2


@elementwise(
    lambda g, out, x, y: _share(g, x > y, x == y),
    lambda g, out, x, y: _share(g, y > x, x == y),
    kink=_TIE,
    keeps_integers=True,
)
def maximum(x: Tensor, y: Tensor) -> Tensor:
    """The larger of the two, entry by entry.

    >>> print(mg.grad(mg.maximum)(3.0, 3.0))
    0.5
    """
    return np.maximum(x, y)


@elementwise(
    lambda g, out, x, y: _share(g, x < y, x == y),
    lambda g, out, x, y: _share(g, y < x, x == y),
    kink=_TIE,
    keeps_integers=True,
)
def minimum(x: Tensor, y: Tensor) -> Tensor:
    """The smaller of the two, entry by entry.

    >>> print(mg.grad(mg.minimum)(2.0, 3.0))
    1.0
    """
    return np.minimum(x, y)


@elementwise(
    lambda g, out, x, low, high: gate(g, (x >= low) & (x <= high)),
    lambda g, out, x, low, high: gate(g, (x < low) & (low <= high)),
    lambda g, out, x, low, high: gate(g, (x > high) | (low > high)),
    kink=Kink(
        lambda out, x, low, high: (x == low) | (x == high), "on a bound, x gets the whole gradient"
    ),
    keeps_integers=True,
)
def _clip(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return np.minimum(np.maximum(x, low), high)


def clip(
    a: Tensor, a_min: Tensor = None, a_max: Tensor = None, *, min: Tensor = None, max: Tensor = None
) -> Tensor:
    """``a`` held between two bounds, either of which may be ``None``.

    >>> mg.clip(Value([-1, 0.5, 2]), 0, 1).data
    array([0. , 0.5, 1. ])
    """
    if (a_min is not None and min is not None) or (a_max is not None and max is not None):
        raise ValueError("clip got one bound twice: pass a_min and a_max, or min and max")
    low = min if a_min is None else a_min
    high = max if a_max is None else a_max
    return _clip(a, -math.inf if low is None else low, math.inf if high is None else high)


def nonzero_or_one(length: Tensor) -> Tensor:
    """A divisor that turns the 0/0 of a zero vector's direction into 0."""
    return where(length == 0, 1, length)


def _by_side(g: Tensor, length: Tensor, side: Tensor) -> Tensor:
    return corner(g * (side / nonzero_or_one(length)), side, length == 0)


@elementwise(
    lambda g, out, x, y: _by_side(g, out, x),
    lambda g, out, x, y: _by_side(g, out, y),
    notation="sqrt(x ** 2 + y ** 2)",
    kink=Kink(lambda out, x, y: out == 0, "the gradient at the origin is taken as 0"),
)
def hypot(x: Tensor, y: Tensor) -> Tensor:
    """√(x² + y²), without overflow on the way.

    >>> print(mg.grad(mg.hypot)(3.0, 4.0))
    0.6
    """
    return np.hypot(x, y)
