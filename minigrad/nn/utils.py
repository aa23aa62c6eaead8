"""Clipping gradients by their norm."""

from collections.abc import Iterable, Sequence

import numpy as np

from minigrad import ops
from minigrad.engine.access import refuse_if_stepped
from minigrad.engine.graph import check_readable, stored_grad
from minigrad.engine.updates import set_stored_grad
from minigrad.engine.value import Value
from minigrad.nn.checks import amount
from minigrad.ops.op import Tensor


def clip_grad_norm_(parameters: Iterable[Value] | Value, max_norm: float) -> float:
    """Shrink the gradients alike until their joint norm is at most ``max_norm``.

    Returns the norm that they had. An optimizer does this by itself if you set its ``clip_norm``.

    >>> w = Value([1, 1])
    >>> w.grad = [30, 40]
    >>> mg.nn.utils.clip_grad_norm_([w], 5), w.grad.round(3)
    (50.0, array([3., 4.]))
    """
    params = [parameters] if isinstance(parameters, Value) else list(dict.fromkeys(parameters))
    for p in params:
        check_readable(p, "clip_grad_norm_")
        refuse_if_stepped(p)
    limit = max_norm if max_norm == np.inf else amount("max_norm", max_norm)
    grads, norm = clipped([stored_grad(p) for p in params], limit)
    for p, grad in zip(params, grads, strict=True):
        set_stored_grad(p, grad)
    return float(norm)


def clipped(grads: Sequence[Tensor], max_norm: float) -> tuple[list[Tensor], Tensor]:
    """The clipped gradients, and their norm before. Written in ops, so that it compiles."""
    # In float64, since it is exploding gradients that get clipped, and their squares overflow.
    squares = [ops.sum(ops.square(ops.astype(g, np.float64))) for g in grads if g is not None]
    norm = ops.sqrt(sum(squares))
    scale = ops.minimum(max_norm / (norm + 1e-6), 1.0)
    return [None if g is None else g * ops.astype(scale, g.dtype) for g in grads], norm
