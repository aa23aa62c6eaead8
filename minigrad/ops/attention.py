"""Attention: each query takes a mean of the values, weighted by how well their keys match it."""

import numpy as np

from minigrad.ops.activations import _softmax, softmax_rule
from minigrad.ops.noise import dropout
from minigrad.ops.op import Tensor, as_tensor, as_tensors, op
from minigrad.ops.shapes import astype, matrix_transpose


# The −∞ that hides a key stays inside this op, so that `diagnose` finds none in a healthy graph.
@op(lambda g, y, scores, allowed: softmax_rule(g, y, scores, (y.ndim - 1,)))
def _masked_softmax(scores: Tensor, allowed: Tensor) -> Tensor:
    """Softmax over the keys that are allowed. A query with none of them gets weights of 0."""
    powers = scores + np.where(allowed, 0, -np.inf).astype(scores.dtype)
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


def attention_weights(
    query: Tensor, key: Tensor, masks: list[Tensor], is_causal: bool, scale: float | None = None
) -> Tensor:
    """How much each query takes from each key: (..., queries, keys), in rows that add up to 1."""
    scale = max(query.shape[-1], 1) ** -0.5 if scale is None else float(scale)
    scores = (query * scale) @ matrix_transpose(key)
    allowed = np.tri(*scores.shape[-2:]) > 0 if is_causal else True
    for mask in masks:
        lengths = zip(mask.shape[::-1], scores.shape[::-1], strict=False)
        if mask.ndim > scores.ndim or any(n not in (1, wanted) for n, wanted in lengths):
            raise ValueError(f"a mask of shape {mask.shape} does not fit scores {scores.shape}")
        if mask.dtype == bool:
            allowed = mask & allowed
        elif mask.dtype.kind == "f":
            mask = mask if getattr(mask, "requires_grad", False) else _offsets(mask)
            scores = scores + (mask if mask.dtype == scores.dtype else astype(mask, scores.dtype))
        else:
            raise TypeError(f"a mask holds booleans, or floats to add to scores, not {mask.dtype}")
    return (
        _masked_softmax(scores, allowed)
        if masks or is_causal
        else _softmax(scores, (scores.ndim - 1,))
    )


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
    q, k, v = as_tensors(query, key, value)
    if min(q.ndim, k.ndim, v.ndim) < 2 or q.shape[-1] != k.shape[-1] or k.shape[-2] != v.shape[-2]:
        raise ValueError(
            "attention takes query (..., L, E), key (..., S, E) and value (..., S, V), "
            f"but got {q.shape}, {k.shape} and {v.shape}"
        )
    masks = [] if attn_mask is None else [as_tensor(attn_mask)]
    return dropout(attention_weights(q, k, masks, is_causal, scale), dropout_p, rng=rng) @ v
