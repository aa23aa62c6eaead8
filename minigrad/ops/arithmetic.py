"""The four operations, powers and remainders."""

import numpy as np

from minigrad.ops.exponentials import log
from minigrad.ops.logic import where, zeros_like
from minigrad.ops.op import Domain, Kink, Tensor, elementwise
from minigrad.ops.piecewise import corner

_NONZERO_DIVISOR = Domain(lambda x, y: y != 0, "its divisor is 0")


@elementwise(
    lambda g, out, x, y: g,
    lambda g, out, x, y: g,
    notation="x + y",
    is_arithmetic=True,
    keeps_integers=True,
)
def add(x: Tensor, y: Tensor) -> Tensor:
    """``x + y``.

    >>> print(mg.add(Value(1), 2).data)
    3.0
    """
    return x + y


@elementwise(
    lambda g, out, x, y: g,
    lambda g, out, x, y: -g,
    notation="x - y",
    is_arithmetic=True,
    keeps_integers=True,
)
def subtract(x: Tensor, y: Tensor) -> Tensor:
    """``x - y``.

    >>> print(mg.subtract(Value(1), 2).data)
    -1.0
    """
    return x - y


@elementwise(
    lambda g, out, x, y: g * y,
    lambda g, out, x, y: g * x,
    notation="x * y",
    is_arithmetic=True,
    keeps_integers=True,
)
def multiply(x: Tensor, y: Tensor) -> Tensor:
    """``x * y``.

    >>> print(mg.grad(mg.multiply)(3.0, 2.0))
    2.0
    """
    return x * y


@elementwise(
    lambda g, out, x, y: g / y,
    lambda g, out, x, y: -g * out / y,
    notation="x / y",
    is_arithmetic=True,
    advice="keep the divisor away from 0, as in x / (y + 1e-12)",
    domain=_NONZERO_DIVISOR,
)
def divide(x: Tensor, y: Tensor) -> Tensor:
    """``x / y``.

    >>> print(mg.grad(mg.divide)(3.0, 2.0))
    0.5
    """
    return x / y


@elementwise(lambda g, y, x: -g, notation="-x", is_arithmetic=True, keeps_integers=True)
def negative(x: Tensor) -> Tensor:
    """``-x``.

    >>> print(mg.grad(mg.negative)(3.0))
    -1.0
    """
    return -x


def _lacks_mixed_derivative(x: Tensor, y: Tensor) -> Tensor:
    return (x == 0) & (y <= 1)


def _by_base(g: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Tensor:
    # x⁰ is flat even at x = 0, where y·xʸ⁻¹ would read 0·∞: leave the exponent at 0 there.
    if type(y) is not int and type(y) is not float:  # data, not a number in the program's text
        part = g * y * x ** where((x == 0) & (y == 0), 0, y - 1)
        return corner(part, y, _lacks_mixed_derivative(x, y))
    if y == 2:
        return g * y * x
    return g * y * power(x, y - 1 if y else 0)


def _by_exponent(g: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Tensor:
    # 0ʸ is flat for y ≥ 0, where out·ln x would read 0·∞.
    part = g * out * log(where((x == 0) & (y >= 0), 1, x))
    return corner(part, x, _lacks_mixed_derivative(x, y))


@elementwise(
    _by_base,
    _by_exponent,
    notation="x ** y",
    kink=Kink(lambda out, x, y: (x == 0) & (y == 0), "both derivatives of 0⁰ are taken as 0"),
    is_arithmetic=True,
    domain=Domain(
        lambda x, y: (x >= 0) | (y % 1 == 0), "its base is negative, and its exponent is not whole"
    ),
    advice="a negative base needs a whole, constant exponent, and a base of 0 one of 1 or more",
)
def power(x: Tensor, y: Tensor) -> Tensor:
    """``x ** y``. A negative base with a fractional exponent gives NaN, never a complex number.

    >>> print(mg.grad(mg.power)(3.0, 2))
    6.0
    """
    # NumPy's general power is 30 times slower than these products where x is negative.
    if type(y) is int and y == 3:
        return x * x * x
    if type(y) is int and y == 4:
        return (x * x) ** 2
    return x**y


@elementwise(lambda g, y, x: g * 2 * x, notation="x ** 2", is_arithmetic=True, keeps_integers=True)
def square(x: Tensor) -> Tensor:
    """x².

    >>> print(mg.grad(mg.square)(3.0))
    6.0
    """
    return np.square(x)


def reciprocal(x: Tensor) -> Tensor:
    """1/x.

    >>> print(mg.grad(mg.reciprocal)(2.0))
    -0.25
    """
    return divide(1.0, x)


@elementwise(
    lambda g, out, x, y: zeros_like(g),
    lambda g, out, x, y: zeros_like(g),
    kink=Kink(lambda out, x, y: x % y == 0, "the slope at a jump is taken as 0"),
    keeps_integers=True,
    domain=_NONZERO_DIVISOR,
)
def floor_divide(x: Tensor, y: Tensor) -> Tensor:
    """``x // y``, whose derivative is 0.

    >>> print(mg.floor_divide(Value(7), 2).data)
    3.0
    """
    return x // y


@elementwise(
    lambda g, out, x, y: g,
    lambda g, out, x, y: -g * (x // y),
    kink=Kink(lambda out, x, y: out == 0, "a jump has the slope of the piece that it belongs to"),
    keeps_integers=True,
    domain=_NONZERO_DIVISOR,
)
def mod(x: Tensor, y: Tensor) -> Tensor:
    """``x % y``, with the sign of ``y``.

    >>> print(mg.mod(Value(7), 4).data)
    3.0
    """
    return x % y
