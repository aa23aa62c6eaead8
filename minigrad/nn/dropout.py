"""The layer that silences random units in training."""

from minigrad.nn import init
from minigrad.nn.module import Module
from minigrad.ops.noise import dropout, probability
from minigrad.ops.op import Tensor


class Dropout(Module):
    """Zero each entry with probability ``p`` and scale up the others. After `eval`, do nothing.

    >>> mg.nn.Dropout(0.5, rng=0)(Value([1, 1, 1, 1])).data
    array([2., 2., 2., 0.])
    """

    has_modes = True

    def __init__(self, p: float = 0.5, *, rng: init.Seed = None) -> None:
        self.p = probability(p)
        self.rng = init.own_generator(rng)

    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p, self.training, rng=self.rng)

    def extra_repr(self) -> str:
        return f"p={self.p}"
