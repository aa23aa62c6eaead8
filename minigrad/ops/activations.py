"""The activations of neural networks, none of which overflows."""

import math
from typing import Never

import numpy as np

from minigrad.ops import shapes
from minigrad.ops.arithmetic import multiply
from minigrad.ops.exponentials import exp
from minigrad.ops.logic import gate, where
from minigrad.ops.op import Kink, Tensor, check_keywords, composite, elementwise, op
from minigrad.ops.shapes import Axis, Shape, axes_of, floating, kept
from minigrad.ops.special import ndtr

_ZERO = np.float64(0)


def _at_zero(convention: str) -> Kink:
    return Kink(lambda y, x, *_: x == 0, f"the slope at 0 is taken as {convention}")


@elementwise(lambda g, y, x: g * y * (1 - y))
@np.errstate(over="ignore")  # far to the left, 1/∞ is the right 0
def sigmoid(x: Tensor) -> Tensor:
    """1/(1 + e⁻ˣ), between 0 and 1.

    >>> print(mg.grad(mg.sigmoid)(0.0))
    0.25
    """
    return 1 / (1 + np.exp(-x))


@elementwise(
    lambda g, y, x: gate(g, x > 0), kink=_at_zero("0"), on_scalar=lambda x: _ZERO if x <= 0 else x
)
def relu(x: Tensor) -> Tensor:
    """max(x, 0).

    >>> mg.relu(Value([-1, 2])).data
    array([0., 2.])
    """
    return np.maximum(x, 0)


@elementwise(
    lambda g, y, x, slope: gate(g, x > 0) + gate(g, x <= 0) * slope,
    kink=_at_zero("that on the left"),
)
def leaky_relu(x: Tensor, negative_slope: float = 0.01) -> Tensor:
    """``x`` above 0, and a small multiple of it below.

    >>> print(mg.grad(mg.leaky_relu)(-3.0))
    0.01
    """
    return np.maximum(x, 0) + negative_slope * np.minimum(x, 0)


@elementwise(
    lambda g, y, x, alpha: gate(g, x > 0) + gate(g * (y + alpha), x <= 0),
    kink=Kink(lambda y, x, alpha: (x == 0) & (alpha != 1), "the slope at 0 is that on the left"),
)
def elu(x: Tensor, alpha: float = 1.0) -> Tensor:
    """``x`` above 0, and α(eˣ − 1) below.

    >>> print(mg.elu(-1000.0))
    -1.0
    """
    return np.maximum(x, 0) + alpha * np.expm1(np.minimum(x, 0))


@elementwise(lambda g, y, x: g * sigmoid(x))
def _softplus(x: Tensor) -> Tensor:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


@composite
def softplus(x: Tensor, beta: float = 1.0, threshold: float | None = None) -> Tensor:
    """ln(1 + eᵝˣ)/β, a smooth `relu`. It needs no ``threshold``, above which it is just ``x``.

    >>> print(mg.grad(mg.softplus)(0.0))
    0.5
    """
    is_plain = isinstance(beta, int | float) and beta == 1  # a Value's gradient must not be lost
    smooth = _softplus(x) if is_plain else _softplus(multiply(x, beta)) / beta
    return smooth if threshold is None else where(multiply(x, beta) > threshold, x, smooth)


def _unless_impossible(x: Tensor, log_total: Tensor) -> Tensor:
    """Where all terms are ln 0 their shares are 0/0. Equal ones keep NaN out of other gradients."""
    return where(log_total == -math.inf, 0, x)


_IMPOSSIBLE = Kink(lambda y, *_: y == -np.inf, "terms that are all −∞ share the gradient equally")


@elementwise(
    lambda g, out, x, y: g * sigmoid(_unless_impossible(x - y, out)),
    lambda g, out, x, y: g * sigmoid(_unless_impossible(y - x, out)),
    notation="log(exp(x) + exp(y))",
    kink=_IMPOSSIBLE,
)
def logaddexp(x: Tensor, y: Tensor) -> Tensor:
    """ln(eˣ + eʸ).

    >>> print(mg.logaddexp(1000.0, 0.0))
    1000.0
    """
    return np.logaddexp(x, y)


@composite
def silu(x: Tensor) -> Tensor:
    """x·sigmoid(x).

    >>> print(mg.grad(mg.silu)(0.0))
    0.5
    """
    return multiply(x, sigmoid(x))


@composite
def gelu(x: Tensor, approximate: str = "none") -> Tensor:
    """x·Φ(x), where Φ is the normal distribution function. ``approximate="tanh"`` is quicker.

    >>> print(mg.grad(mg.gelu)(0.0))
    0.5
    """
    x = floating(x)
    if approximate == "none":
        return x * ndtr(x)
    if approximate == "tanh":  # (1 + tanh u)/2 is sigmoid(2u)
        return x * sigmoid(math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x))
    raise ValueError(f"approximate is 'none' or 'tanh', not {approximate!r}")


def _peak(x: Tensor, axis: Shape) -> Tensor:
    """What to subtract from ``x`` so that no exponential overflows."""
    peak = x.max(axis=axis, keepdims=True, initial=-np.inf)
    return np.where(np.isfinite(peak), peak, 0)


def softmax_rule(g: Tensor, y: Tensor, x: Tensor, axis: Shape) -> Tensor:
    return y * (g - shapes.sum(g * y, axis, keepdims=True))


@op(softmax_rule)
def _softmax(x: Tensor, axis: Shape) -> Tensor:
    powers = np.exp(x - x.max(axis=axis, keepdims=True, initial=-np.inf))
    return powers / powers.sum(axis=axis, keepdims=True)


def softmax(x: Tensor, axis: Axis = -1, **unknown: Never) -> Tensor:
    """Scores as probabilities that add up to 1 along an axis. −∞ masks an entry.

    >>> mg.softmax(Value([0, 0, -np.inf])).data
    array([0.5, 0.5, 0. ])
    """
    check_keywords("softmax", unknown)
    x = floating(x)
    return _softmax(x, axes_of(x, axis))


def _logsumexp_rule(g: Tensor, y: Tensor, x: Tensor, axis: Shape, keepdims: bool) -> Tensor:
    return kept(g, x, axis) * _softmax(_unless_impossible(x, kept(y, x, axis)), axis)


@op(_logsumexp_rule, kink=_IMPOSSIBLE, reduces=True)
@np.errstate(divide="ignore")  # the logarithm of an empty sum is −∞
def _logsumexp(x: Tensor, axis: Shape, keepdims: bool) -> Tensor:
    peak = _peak(x, axis)
    total = peak + np.log(np.exp(x - peak).sum(axis=axis, keepdims=True))
    return total if keepdims else total.squeeze(axis)[()]


def logsumexp(x: Tensor, axis: Axis = None, *, keepdims: bool = False, **unknown: Never) -> Tensor:
    """ln Σ eˣ.

    >>> mg.grad(mg.logsumexp)(np.array([-np.inf, 1]))
    array([0., 1.])
    """
    check_keywords("logsumexp", unknown)
    x = floating(x)
    return _logsumexp(x, axes_of(x, axis), keepdims)


@op(lambda g, y, x, axis: g - exp(y) * shapes.sum(g, axis, keepdims=True))
@np.errstate(divide="ignore")
def _log_softmax(x: Tensor, axis: Shape) -> Tensor:
    shifted = x - x.max(axis=axis, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))


def log_softmax(x: Tensor, axis: Axis = -1, **unknown: Never) -> Tensor:
    """The logarithm of `softmax`, accurate where that is tiny.

    >>> mg.log_softmax(Value([0, -1000])).data
    array([    0., -1000.])
    """
    check_keywords("log_softmax", unknown)
    x = floating(x)
    return _log_softmax(x, axes_of(x, axis))
