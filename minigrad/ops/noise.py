"""Dropout and normal noise. Each draw is an op, so that compiled code repeats it on each call."""

import functools
from collections.abc import Callable, Sequence
from contextvars import ContextVar

import numpy as np

from minigrad.ops.op import Tensor, as_tensors, float_dtype, op
from minigrad.ops.shapes import as_shape, broadcasts_to, floating

#: The compiler sees only ops on Values. It sets this, so that a draw for a plain array is seen too.
make_visible: ContextVar[Callable[[Tensor], Tensor]] = ContextVar("visible", default=lambda x: x)


@functools.cache  # made on first use, so that importing minigrad does not load np.random
def shared() -> "np.random.Generator":
    """The stream for draws that get no generator."""
    return np.random.default_rng()


def _generator(rng: "np.random.Generator | None") -> "np.random.Generator":
    if rng is not None and not isinstance(rng, np.random.Generator):
        raise TypeError(f"rng is a Generator, such as np.random.default_rng(0), not {rng!r}")
    return rng or shared()


@op(notation="dropout_mask(p)", is_random=True)
def _dropout_mask(x: Tensor, p: float, rng: "np.random.Generator") -> Tensor:
    """For each entry of ``x``, 0 with probability ``p``, else what keeps the mean at 1."""
    kept = rng.random(x.shape, np.float32) >= np.float32(p)
    return np.multiply(kept, 1 / (1 - p) if p < 1 else 0, dtype=x.dtype)


def probability(p: float) -> float:
    if not 0 <= p <= 1:
        raise ValueError(f"a dropout probability is between 0 and 1, not {p}")
    return float(p)


def dropout(
    input: Tensor,
    p: float = 0.5,
    training: bool = True,
    *,
    rng: "np.random.Generator | None" = None,
) -> Tensor:
    """In training, zero each entry with probability ``p`` and divide the others by 1 − p.

    >>> mg.dropout(Value([1, 1, 1, 1]), 0.5, rng=np.random.default_rng(0)).data
    array([2., 2., 2., 0.])
    """
    x, p = floating(input), probability(p)
    if not training or p == 0:
        return x
    return x * _dropout_mask(make_visible.get()(x), p, _generator(rng))


@op(notation="normal()", is_random=True)
def _standard_normal(x: Tensor, rng: "np.random.Generator") -> Tensor:
    return rng.standard_normal(x.shape, x.dtype)


def normal(
    loc: Tensor = 0.0,
    scale: Tensor = 1.0,
    size: int | Sequence[int] | None = None,
    *,
    rng: "np.random.Generator | None" = None,
) -> Tensor:
    """Normal draws ``loc + scale * ε``, with gradients by both. `jit` draws anew on each call.

    >>> mg.normal(Value([0, 10]), 0.1, rng=np.random.default_rng(0)).data.round(2)
    array([0.01, 9.99])
    """
    loc, scale = as_tensors(loc, scale)
    shape = np.broadcast_shapes(loc.shape, scale.shape) if size is None else as_shape(size)
    if not (broadcasts_to(loc.shape, shape) and broadcasts_to(scale.shape, shape)):
        raise ValueError(f"loc {loc.shape} and scale {scale.shape} do not fit size {shape}")
    blank = np.zeros(shape, float_dtype(loc, scale))[()]
    return loc + scale * _standard_normal(make_visible.get()(blank), _generator(rng))
