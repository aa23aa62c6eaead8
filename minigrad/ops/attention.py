"""Attention: each query takes a mean of the values, weighted by how well their keys match it."""

from typing import Any

import numpy as np

from minigrad.ops.activations import _softmax
from minigrad.ops.logic import where
from minigrad.ops.noise import dropout
from minigrad.ops.op import Tensor, as_tensor, as_tensors, op
from minigrad.ops.shapes import astype, matrix_transpose


@op(lambda g, y, scores: _softmax.rules[0](g, y, scores, (y.ndim - 1,)), notation="softmax(scores)")
def _attend(scores: Tensor) -> Tensor:
    """Softmax over the keys. A query from which all of them are hidden gets weights of 0."""
    lowest = np.finfo(scores.dtype).min
    powers = scores - scores.max(axis=-1, keepdims=True, initial=lowest)
    np.exp(powers, out=powers)
    powers /= np.maximum(np.einsum("...k->...", powers), 1)[..., None]  # the largest power is 1
    return powers


def as_penalty(mask: Tensor, dtype: Any, *, hides: bool) -> Tensor:
    """A mask as what it adds to the scores. The entries that equal ``hides`` become −∞."""
    mask = as_tensor(mask)
    if mask.dtype.kind == "f":
        return mask if mask.dtype == dtype else astype(mask, dtype)
    if mask.dtype != bool:
        raise TypeError(f"a mask holds booleans, or floats to add to the scores, not {mask.dtype}")
    hidden, shown = np.array(-np.inf, dtype), np.array(0, dtype)
    return where(mask, hidden, shown) if hides else where(mask, shown, hidden)


def attention_weights(
    query: Tensor, key: Tensor, mask: Tensor, is_causal: bool, scale: float | None = None
) -> Tensor:
    """How much each query takes from each key: (..., queries, keys), in rows that add up to 1."""
    scale = max(query.shape[-1], 1) ** -0.5 if scale is None else float(scale)
    scores = (query * scale) @ matrix_transpose(key)
    if mask is not None:
        penalty = as_penalty(mask, scores.dtype, hides=False)
        lengths = zip(penalty.shape[::-1], scores.shape[::-1], strict=False)
        if penalty.ndim > scores.ndim or any(n not in (1, wanted) for n, wanted in lengths):
            raise ValueError(f"a mask of shape {penalty.shape} does not fit scores {scores.shape}")
        scores = scores + penalty
    if is_causal:
        earlier = np.tri(*scores.shape[-2:], dtype=bool)
        scores = scores + as_penalty(earlier, scores.dtype, hides=False)
    return _attend(scores)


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
    return dropout(attention_weights(q, k, attn_mask, is_causal, scale), dropout_p, rng=rng) @ v
