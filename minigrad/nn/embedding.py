"""A table with a learned vector for each token."""

from typing import Any

from minigrad.engine.value import Value
from minigrad.nn import init
from minigrad.nn.checks import count
from minigrad.nn.module import Module
from minigrad.ops.lookup import embedding, padding_row
from minigrad.ops.op import Tensor


class Embedding(Module):
    """Turn each index into its row of ``weight``. The row ``padding_idx`` is 0 and learns nothing.

    >>> mg.nn.Embedding(26, 4)([[7, 8], [0, 0]]).shape
    (2, 2, 4)
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        dtype: Any = None,
        rng: init.Seed = None,
    ) -> None:
        self.num_embeddings = count("num_embeddings", num_embeddings)
        self.embedding_dim = count("embedding_dim", embedding_dim)
        self.padding_idx = None if padding_idx is None else padding_row(padding_idx, num_embeddings)
        rows = init.generator(rng).normal(size=(num_embeddings, embedding_dim))
        if padding_idx is not None:
            rows[padding_idx] = 0
        self.weight = Value(rows, dtype=dtype)

    def forward(self, input: Tensor) -> Value:
        out: Value = embedding(input, self.weight, self.padding_idx)
        return out

    def extra_repr(self) -> str:
        padding = "" if self.padding_idx is None else f", padding_idx={self.padding_idx}"
        return f"{self.num_embeddings}, {self.embedding_dim}{padding}"
