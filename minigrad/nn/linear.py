"""The dense layer, and a stack of them."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

from minigrad.engine.updates import as_input
from minigrad.engine.value import Value
from minigrad.nn import activations, init as initial
from minigrad.nn.activations import Activation
from minigrad.nn.checks import count
from minigrad.nn.init import Seed
from minigrad.nn.module import Module
from minigrad.ops.op import Tensor
from minigrad.ops.products import linear

_SCHEMES: dict[str, Callable[..., Value]] = {
    "glorot": initial.xavier_uniform_,
    "he": initial.kaiming_normal_,
    "normal": initial.normal_,
}


class Linear(Module):
    """``x @ weight.T + bias``, where ``weight[j, i]`` leads to unit j from input i.

    Weights start as in PyTorch, or by ``init``: "glorot" and "he" have zero biases, and "normal"
    draws everything from N(0, 1).

    >>> mg.nn.Linear(3, 2, rng=0)(np.ones((5, 3))).shape
    (5, 2)
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        init: str | None = None,
        dtype: Any = None,
        rng: Seed = None,
    ) -> None:
        if init is not None and init not in _SCHEMES:
            raise ValueError(f"init is one of {tuple(_SCHEMES)} or None, not {init!r}")
        self.in_features = inputs = count("in_features", in_features)
        self.out_features = outputs = count("out_features", out_features)
        rng = initial.generator(rng)
        self.weight = initial.default((outputs, inputs), inputs, dtype, rng)
        self.bias: Any = initial.default((outputs,), inputs, dtype, rng) if bias else None
        if init is not None:
            _SCHEMES[init](self.weight, rng=rng)
            if self.bias is not None:
                self.bias.data = rng.normal(size=outputs) if init == "normal" else 0

    def forward(self, input: Tensor) -> Value:
        if type(input) is not Value:
            if self._columns is not None:  # forward() may have been called directly
                input = self._columns.inputs(input)
            input = as_input(input, self.weight.dtype)
        out: Value = linear(input, self.weight, self.bias)
        return out

    def extra_repr(self) -> str:
        bias = ", bias=False" if self.bias is None else ""
        return f"{self.in_features}, {self.out_features}{bias}"


class MLP(Module):
    """Dense layers of these sizes, with an activation after each but the last.

    >>> mg.nn.MLP(2, [16, 1], activation="tanh")
    MLP(
      activation='tanh'
      (layers.0): Linear(2, 16)
      (layers.1): Linear(16, 1)
    )
    """

    def __init__(
        self,
        inputs: int,
        sizes: Iterable[int],
        activation: Activation = "relu",
        *,
        init: str | None = None,
        dtype: Any = None,
        rng: Seed = None,
    ) -> None:
        if not isinstance(sizes, Iterable):
            raise TypeError(f"sizes is a list that ends with the outputs, such as [{sizes!r}, 1]")
        widths = [count("the size of a layer", size) for size in (inputs, *sizes)]
        if len(widths) < 2:
            raise ValueError("sizes must end with the number of outputs, but it is empty")
        rng = initial.generator(rng)
        self.activation = activations.checked(activation)
        self.layers = [Linear(*pair, init=init, dtype=dtype, rng=rng) for pair in pairwise(widths)]

    def forward(self, x: Tensor) -> Value:
        activation = activations.function(self.activation)
        for layer in self.layers[:-1]:
            x = activation(layer(x))
        out: Value = self.layers[-1](x)
        return out

    def extra_repr(self) -> str:
        return "" if isinstance(self.activation, Module) else f"activation={self.activation!r}"
