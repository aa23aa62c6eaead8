"""Exponentials, logarithms and roots."""

import math

import numpy as np

from minigrad.ops.op import Domain, Tensor, elementwise

_NOT_NEGATIVE = Domain(lambda x: x >= 0, "its argument is negative")
_ABOVE_ZERO = "keep its argument above 0, as in {}(x + 1e-12)"


@elementwise(
    lambda g, y, x: g * y,
    advice="use softmax, logsumexp, sigmoid or softplus, which do not overflow",
)
def exp(x: Tensor) -> Tensor:
    """eˣ.

    >>> print(mg.grad(mg.exp)(0.0))
    1.0
    """
    return np.exp(x)


@elementwise(lambda g, y, x: g * y * math.log(2), notation="2 ** x")
def exp2(x: Tensor) -> Tensor:
    """2ˣ.

    >>> print(mg.exp2(3.0))
    8.0
    """
    return np.exp2(x)


@elementwise(lambda g, y, x: g * exp(x), notation="exp(x) - 1")
def expm1(x: Tensor) -> Tensor:
    """eˣ − 1, accurate for small x.

    >>> print(mg.expm1(1e-20))
    1e-20
    """
    return np.expm1(x)


@elementwise(
    lambda g, y, x: g / x,
    domain=_NOT_NEGATIVE,
    advice=_ABOVE_ZERO.format("log") + ", or use log_softmax or a loss that takes logits",
)
def log(x: Tensor) -> Tensor:
    """The natural logarithm.

    >>> print(mg.grad(mg.log)(4.0))
    0.25
    """
    return np.log(x)


@elementwise(
    lambda g, y, x: g / (1 + x),
    notation="log(1 + x)",
    domain=Domain(lambda x: x >= -1, "its argument is below −1"),
    advice="keep its argument above −1",
)
def log1p(x: Tensor) -> Tensor:
    """ln(1 + x), accurate for small x.

    >>> print(mg.log1p(1e-20))
    1e-20
    """
    return np.log1p(x)


@elementwise(
    lambda g, y, x: g / (x * math.log(2)), domain=_NOT_NEGATIVE, advice=_ABOVE_ZERO.format("log2")
)
def log2(x: Tensor) -> Tensor:
    """The logarithm to base 2.

    >>> print(mg.log2(8.0))
    3.0
    """
    return np.log2(x)


@elementwise(
    lambda g, y, x: g / (x * math.log(10)), domain=_NOT_NEGATIVE, advice=_ABOVE_ZERO.format("log10")
)
def log10(x: Tensor) -> Tensor:
    """The logarithm to base 10.

    >>> print(mg.log10(100.0))
    2.0
    """
    return np.log10(x)


@elementwise(lambda g, y, x: g / (2 * y), domain=_NOT_NEGATIVE, advice=_ABOVE_ZERO.format("sqrt"))
def sqrt(x: Tensor) -> Tensor:
    """The square root.

    >>> print(mg.grad(mg.sqrt)(4.0))
    0.25
    """
    return np.sqrt(x)
