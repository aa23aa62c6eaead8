"""The special functions of probability. SciPy computes them, and is loaded on first use."""

import math

import numpy as np

from minigrad.ops.exponentials import exp, log
from minigrad.ops.logic import equal, isinf, less_equal, where
from minigrad.ops.op import Domain, Kink, Tensor, elementwise


def _erf_rule(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * (2 / math.sqrt(math.pi)) * exp(-x * x)


@elementwise(_erf_rule)
def erf(x: Tensor) -> Tensor:
    """The error function.

    >>> print(f"{mg.erf(1.0):.4f}")
    0.8427
    """
    import scipy.special

    return scipy.special.erf(x)


@elementwise(lambda g, y, x: _erf_rule(-g, y, x))
def erfc(x: Tensor) -> Tensor:
    """1 − erf(x), accurate for large x.

    >>> print(f"{mg.erfc(10.0):.3g}")
    2.09e-45
    """
    import scipy.special

    return scipy.special.erfc(x)


@elementwise(lambda g, y, x: g * exp(-0.5 * x * x) / math.sqrt(2 * math.pi), notation="Φ(x)")
def _normal_cdf(x: Tensor) -> Tensor:
    import scipy.special

    return scipy.special.ndtr(x)


def ndtr(x: Tensor) -> Tensor:
    """Φ(x): the probability that a standard normal variable is below ``x``.

    >>> print(mg.ndtr(0.0))
    0.5
    """
    return _normal_cdf(x)


@elementwise(
    lambda g, y, x: g / (x * (1 - x)),
    notation="log(x / (1 - x))",
    domain=Domain(lambda x: (x >= 0) & (x <= 1), "its argument is not between 0 and 1"),
    advice="clip its argument to just inside 0 and 1",
)
def logit(x: Tensor) -> Tensor:
    """The inverse of `sigmoid`.

    >>> print(mg.grad(mg.logit)(0.5))
    4.0
    """
    import scipy.special

    return scipy.special.logit(x)


@elementwise(lambda g, y, x: g * digamma(x), has_poles=True)
def gammaln(x: Tensor) -> Tensor:
    """ln |Γ(x)|, where Γ(n + 1) is the factorial of n.

    >>> print(f"{mg.exp(mg.gammaln(5.0)):.1f}")
    24.0
    """
    import scipy.special

    return scipy.special.gammaln(x)


@elementwise(lambda g, y, x: g * _polygamma(x, 1), has_poles=True)
def digamma(x: Tensor) -> Tensor:
    """The derivative of `gammaln`.

    >>> print(f"{mg.digamma(1.0):.4f}")
    -0.5772
    """
    import scipy.special

    return scipy.special.digamma(x)


@elementwise(lambda g, y, x, n: g * _polygamma(x, n + 1), has_poles=True)
def _polygamma(x: Tensor, n: int) -> Tensor:
    """The n-th derivative of `digamma`."""
    import scipy.special

    return scipy.special.polygamma(n, x).astype(np.result_type(x, 1.0))[()]


def _unless_unweighted(x: Tensor, y: Tensor) -> Tensor:
    """``y``, or 1 where its logarithm is not finite and is multiplied by 0."""
    return where(equal(x, 0) & (less_equal(y, 0) | isinf(y)), 1, y)


@elementwise(
    lambda g, out, x, y: g * log(_unless_unweighted(x, y)),
    lambda g, out, x, y: g * x / _unless_unweighted(x, y),
    notation="x * log(y)",
    kink=Kink(lambda out, x, y: (x == 0) & (y == 0), "both derivatives of 0·ln 0 are taken as 0"),
    domain=Domain(lambda x, y: (y >= 0) | (x == 0), "its second argument is negative"),
)
def xlogy(x: Tensor, y: Tensor) -> Tensor:
    """x·ln y, where 0·ln 0 is 0, as in an entropy.

    >>> mg.xlogy(Value([0, 1]), [0, 1]).data
    array([0., 0.])
    """
    import scipy.special

    return scipy.special.xlogy(x, y)
