"""Circular and hyperbolic functions, and their inverses."""

import math

import numpy as np

from minigrad.ops.arithmetic import multiply
from minigrad.ops.exponentials import sqrt
from minigrad.ops.op import Domain, Kink, Tensor, elementwise

_WITHIN_ONE = Domain(lambda x: abs(x) <= 1, "its argument is not between −1 and 1")
_CLIP = "clip its argument to just inside −1 and 1"


@elementwise(lambda g, y, x: g * cos(x))
def sin(x: Tensor) -> Tensor:
    """The sine of an angle in radians.

    >>> print(mg.grad(mg.sin)(0.0))
    1.0
    """
    return np.sin(x)


@elementwise(lambda g, y, x: -g * sin(x))
def cos(x: Tensor) -> Tensor:
    """The cosine of an angle in radians.

    >>> print(mg.grad(mg.cos)(np.pi / 2))
    -1.0
    """
    return np.cos(x)


@elementwise(lambda g, y, x: g * (1 + y * y))
def tan(x: Tensor) -> Tensor:
    """The tangent of an angle in radians.

    >>> print(mg.grad(mg.tan)(0.0))
    1.0
    """
    return np.tan(x)


@elementwise(lambda g, y, x: g / sqrt(1 - x * x), domain=_WITHIN_ONE, advice=_CLIP)
def arcsin(x: Tensor) -> Tensor:
    """The inverse of the sine.

    >>> print(mg.grad(mg.arcsin)(0.6))
    1.25
    """
    return np.arcsin(x)


@elementwise(lambda g, y, x: -g / sqrt(1 - x * x), domain=_WITHIN_ONE, advice=_CLIP)
def arccos(x: Tensor) -> Tensor:
    """The inverse of the cosine.

    >>> print(mg.grad(mg.arccos)(0.6))
    -1.25
    """
    return np.arccos(x)


@elementwise(lambda g, y, x: g / (1 + x * x))
def arctan(x: Tensor) -> Tensor:
    """The inverse of the tangent.

    >>> print(mg.grad(mg.arctan)(1.0))
    0.5
    """
    return np.arctan(x)


@elementwise(
    lambda g, out, a, b: g * (_over_squares(b, a) ** 2 - out**2),
    lambda g, out, a, b: -2 * g * out * _over_squares(b, a),
    notation="a / (a ** 2 + b ** 2)",
)
def _over_squares(a: Tensor, b: Tensor) -> Tensor:
    # In units of the larger, the squares neither overflow nor vanish. At the origin this gives 0.
    larger = np.maximum(np.abs(a), np.abs(b))
    unit = larger + (larger == 0)
    return a / unit / np.maximum((a / unit) ** 2 + (b / unit) ** 2, 1) / unit


@elementwise(
    lambda g, out, y, x: g * _over_squares(x, y),
    lambda g, out, y, x: -g * _over_squares(y, x),
    kink=Kink(lambda out, y, x: (x == 0) & (y == 0), "the gradient at the origin is taken as 0"),
)
def arctan2(y: Tensor, x: Tensor) -> Tensor:
    """The angle of the point (x, y).

    >>> print(mg.grad(mg.arctan2)(1.0, 1.0))
    0.5
    """
    return np.arctan2(y, x)


@elementwise(lambda g, y, x: g * cosh(x))
def sinh(x: Tensor) -> Tensor:
    """The hyperbolic sine.

    >>> print(mg.grad(mg.sinh)(0.0))
    1.0
    """
    return np.sinh(x)


@elementwise(lambda g, y, x: g * sinh(x))
def cosh(x: Tensor) -> Tensor:
    """The hyperbolic cosine.

    >>> print(mg.cosh(0.0))
    1.0
    """
    return np.cosh(x)


@elementwise(lambda g, y, x: g * (1.0 - y * y))
def tanh(x: Tensor) -> Tensor:
    """The hyperbolic tangent, between −1 and 1.

    >>> print(mg.grad(mg.tanh)(0.0))
    1.0
    """
    return np.tanh(x)


@elementwise(lambda g, y, x: g / cosh(y))
def arcsinh(x: Tensor) -> Tensor:
    """The inverse of the hyperbolic sine.

    >>> print(mg.grad(mg.arcsinh)(0.0))
    1.0
    """
    return np.arcsinh(x)


@elementwise(
    lambda g, y, x: g / sinh(y),
    domain=Domain(lambda x: x >= 1, "its argument is below 1"),
    advice="keep its argument above 1",
)
def arccosh(x: Tensor) -> Tensor:
    """The inverse of the hyperbolic cosine.

    >>> print(mg.arccosh(1.0))
    0.0
    """
    return np.arccosh(x)


@elementwise(lambda g, y, x: g / (1 - x * x), domain=_WITHIN_ONE, advice=_CLIP)
def arctanh(x: Tensor) -> Tensor:
    """The inverse of the hyperbolic tangent.

    >>> print(mg.grad(mg.arctanh)(0.0))
    1.0
    """
    return np.arctanh(x)


def deg2rad(x: Tensor) -> Tensor:
    """Degrees as radians.

    >>> print(f"{mg.deg2rad(180.0):.4f}")
    3.1416
    """
    return multiply(x, math.pi / 180)


def rad2deg(x: Tensor) -> Tensor:
    """Radians as degrees.

    >>> print(mg.rad2deg(np.pi))
    180.0
    """
    return multiply(x, 180 / math.pi)
