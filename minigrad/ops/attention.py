"""Attention: each query takes a mean of the values, weighted by how well their keys match it."""

import numpy as np

from minigrad.ops import logic
from minigrad.ops.activations import softmax, softmax_rule
from minigrad.ops.logic import gate
from minigrad.ops.noise import dropout
from minigrad.ops.op import Tensor, as_tensor, op
from minigrad.ops.shapes import all_floating, astype, broadcasts_to, matrix_transpose


# The −∞ that hides a key stays inside this op, so that `diagnose` finds none in a healthy graph.
@op(lambda g, y, scores, allowed: softmax_rule(g, y, scores, (y.ndim - 1,)))
def _masked_softmax(scores: Tensor, allowed: Tensor) -> Tensor:
    """Softmax over the keys that are allowed. A query with none of them gets weights of 0."""
    # This is where(allowed, scores, −∞) at several times the speed: fmin passes over a NaN.
    powers = np.fmin(scores, np.where(allowed, np.nan, -np.inf).astype(scores.dtype))
    powers -= powers.max(axis=-1, keepdims=True, initial=np.finfo(scores.dtype).min)
    np.exp(powers, out=powers)
    powers /= np.maximum(np.einsum("...k->...", powers), 1)[..., None]  # the largest power is 1
    return powers


@op(notation="mask")
def _offsets(mask: Tensor) -> Tensor:
    """A fixed mask of floats, unless it was surely meant as booleans."""
    if mask.max(initial=0) == 1 and mask.min() == 0 and ((mask == 0) | (mask == 1)).all():
        raise ValueError("a mask of 0.0 and 1.0 would be added to the scores: pass mask > 0")
    return mask


def _allowed(query: Tensor, key: Tensor, masks: list[Tensor], is_causal: bool) -> Tensor:
    """Where each query may look, in a shape that broadcasts to (..., queries, keys)."""
    pairs = query.shape[-2], key.shape[-2]
    scores = (*np.broadcast_shapes(query.shape[:-2], key.shape[:-2]), *pairs)
    allowed = np.tri(*pairs, dtype=bool) if is_causal else np.ones((1, 1), bool)
    for mask in masks:
        if not broadcasts_to(mask.shape, scores):
            raise ValueError(f"a mask of shape {mask.shape} does not fit scores {scores}")
        if mask.dtype.kind not in "bf":
            raise TypeError(f"a mask holds booleans, or floats to add to scores, not {mask.dtype}")
        allowed = allowed & (mask if mask.dtype == bool else mask != -np.inf)
    return allowed


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    masks: list[Tensor],
    is_causal: bool,
    scale: float | None = None,
) -> tuple[Tensor, Tensor]:
    """The weights (..., queries, keys), in rows that add up to 1, and the values to weigh."""
    scale = max(query.shape[-1], 1) ** -0.5 if scale is None else float(scale)
    if not masks and not is_causal:
        return softmax((query * scale) @ matrix_transpose(key)), value
    allowed = _allowed(query, key, masks, is_causal)
    if masks or key.shape[-2] > query.shape[-2]:
        # Padding may hold anything, and a weight of 0 times NaN would be NaN.
        is_seen = logic.any(allowed, -2)[..., None]
        key, value = gate(key, is_seen), gate(value, is_seen)
    scores = (query * scale) @ matrix_transpose(key)
    for mask in masks:
        if mask.dtype != bool:
            mask = mask if getattr(mask, "requires_grad", False) else _offsets(mask)
            scores = scores + (mask if mask.dtype == scores.dtype else astype(mask, scores.dtype))
    return _masked_softmax(scores, allowed), value


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    rng: "np.random.Generator | None" = None,
) -> Tensor:
    """softmax(query·keyᵀ/√features)·value, on shapes (..., positions, features).

    A boolean ``attn_mask`` is true where a query may look; a float one is added to the scores.
    With ``is_causal``, no query sees a later position.

    >>> same = np.ones((2, 1))
    >>> mg.scaled_dot_product_attention(same, same, Value([[2], [4]]), is_causal=True).data
    array([[2.],
           [3.]])
    """
    q, k, v = all_floating(query, key, value)
    if min(q.ndim, k.ndim, v.ndim) < 2 or q.shape[-1] != k.shape[-1] or k.shape[-2] != v.shape[-2]:
        raise ValueError(
            "attention takes query (..., L, E), key (..., S, E) and value (..., S, V), "
            f"but got {q.shape}, {k.shape} and {v.shape}"
        )
    masks = [] if attn_mask is None else [as_tensor(attn_mask)]
    weights, v = attend(q, k, v, masks, is_causal, scale)
    return dropout(weights, dropout_p, rng=rng) @ v
