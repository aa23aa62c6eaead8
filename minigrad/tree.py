"""``mg.tree``: work on nested parameters and gradients, under JAX's names."""

from minigrad.trees import leaves, mapped as map

__all__ = ["leaves", "map"]
