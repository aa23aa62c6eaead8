"""Several heads of attention side by side: the heart of a transformer."""

from typing import Any

import numpy as np

from minigrad.engine.updates import as_input
from minigrad.engine.value import Value
from minigrad.nn import init
from minigrad.nn.checks import count
from minigrad.nn.linear import Linear
from minigrad.nn.module import Module
from minigrad.ops.attention import attend
from minigrad.ops.noise import dropout, probability
from minigrad.ops.op import Tensor, as_tensor
from minigrad.ops.products import linear
from minigrad.ops.reductions import mean
from minigrad.ops.shapes import moveaxis, reshape


class MultiheadAttention(Module):
    """Attention on sequences of shape (time, batch, features), or (batch, time, features) with
    ``batch_first``, or (time, features). It returns the result and the attention weights.

    >>> attention = mg.nn.MultiheadAttention(8, num_heads=2)
    >>> x = np.ones((2, 8))
    >>> out, weights = attention(x, x, x, is_causal=True)
    >>> weights.data
    array([[1. , 0. ],
           [0.5, 0.5]])
    """

    has_modes = True

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        *,
        batch_first: bool = False,
        dtype: Any = None,
        rng: init.Seed = None,
    ) -> None:
        self.embed_dim = count("embed_dim", embed_dim)
        self.num_heads = count("num_heads", num_heads)
        if embed_dim % num_heads:
            raise ValueError(f"embed_dim {embed_dim} does not divide into {num_heads} heads")
        self.dropout, self.batch_first = probability(dropout), batch_first
        self.rng = init.own_generator(rng)
        # The weights that make queries, keys and values, one above the other.
        self.in_proj_weight = Value(np.zeros((3 * embed_dim, embed_dim)), dtype=dtype)
        self.in_proj_bias: Any = Value(np.zeros(3 * embed_dim), dtype=dtype) if bias else None
        self.out_proj = Linear(embed_dim, embed_dim, bias, dtype=dtype, rng=self.rng)
        init.xavier_uniform_(self.in_proj_weight, rng=self.rng)
        if self.out_proj.bias is not None:
            init.zeros_(self.out_proj.bias)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor = None,
        need_weights: bool = True,
        attn_mask: Tensor = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Value, Any]:
        """A mask is true where attention is *forbidden*, or holds floats to add to the scores."""
        inputs = [as_input(x, self.in_proj_weight.dtype) for x in (query, key, value)]
        time = 1 if self.batch_first and inputs[0].ndim == 3 else 0  # the axis
        self._check(time, *(x.shape for x in inputs))
        q, k, v = (self._heads(x, part, time) for part, x in enumerate(inputs))
        masks = _masks(attn_mask, key_padding_mask, (*q.shape[:-1], k.shape[-2]))
        weights, v = attend(q, k, v, masks, is_causal)
        weights = dropout(weights, self.dropout, self.training, rng=self.rng)
        out = self.out_proj(reshape(moveaxis(weights @ v, -2, time), inputs[0].shape))
        if not need_weights:
            return out, None
        return out, mean(weights, -3) if average_attn_weights else weights

    def _heads(self, x: Value, part: int, time: int) -> Tensor:
        """Queries, keys or values (``part`` 0, 1 or 2), as (batch, head, time, features)."""
        rows = slice(part * self.embed_dim, (part + 1) * self.embed_dim)
        bias = None if self.in_proj_bias is None else self.in_proj_bias[rows]
        projected = linear(x, self.in_proj_weight[rows], bias)
        by_head = (*x.shape[:-1], self.num_heads, self.embed_dim // self.num_heads)
        return moveaxis(reshape(projected, by_head), time, -2)

    def _check(self, time: int, query: Any, key: Any, value: Any) -> None:
        fits = len(query) in (2, 3) and query[-1] == self.embed_dim
        differ_in_time_alone = query[:time] == key[:time] and query[time + 1 :] == key[time + 1 :]
        if not (fits and differ_in_time_alone and key == value):
            axes = "batch, time" if self.batch_first else "time, batch"
            raise ValueError(
                f"query, key and value have shape ({axes}, {self.embed_dim}) or (time, "
                f"{self.embed_dim}), and only the query may differ, in time; "
                f"but got {query}, {key} and {value}"
            )

    def extra_repr(self) -> str:
        settings = f"dropout={self.dropout}, batch_first={self.batch_first}"
        return f"{self.embed_dim}, num_heads={self.num_heads}, {settings}"


def _masks(attn_mask: Tensor, key_padding_mask: Tensor, scores: tuple[int, ...]) -> list[Tensor]:
    """The masks, lined up with scores of shape (batch, head, query, key), and true to allow."""
    *batch, heads, queries, keys = scores
    masks = []
    if attn_mask is not None:
        mask = as_tensor(attn_mask)
        shapes = (queries, keys), (heads * (batch[0] if batch else 1), queries, keys)
        if mask.shape not in shapes:
            raise ValueError(f"attn_mask has shape {shapes[0]} or {shapes[1]}, not {mask.shape}")
        masks.append(mask if mask.ndim == 2 else reshape(mask, scores))
    if key_padding_mask is not None:
        mask = as_tensor(key_padding_mask)
        if mask.shape != (*batch, keys):
            raise ValueError(f"key_padding_mask has shape {(*batch, keys)}, not {mask.shape}")
        masks.append(reshape(mask, (*batch, 1, 1, keys)))
    return [~mask if mask.dtype == bool else mask for mask in masks]
