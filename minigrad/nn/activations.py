"""The activation functions as layers, and by name."""

from collections.abc import Callable
from typing import Any, TypeAlias

from minigrad import ops
from minigrad.nn.module import Module
from minigrad.ops.op import Tensor, as_tensor

#: The name of an activation, or any function or layer from one Value to another.
Activation: TypeAlias = str | Callable[[Tensor], Tensor]

_NAMES = ("identity", "sigmoid", "tanh", "relu", "leaky_relu", "elu", "gelu", "silu", "softplus")
BY_NAME: dict[str, Callable[[Tensor], Tensor]] = {name: getattr(ops, name) for name in _NAMES}


def checked(activation: Activation) -> Activation:
    """An activation as a model keeps it: by name where it has one, so that the model pickles."""
    if isinstance(activation, type):  # nn.Tanh for nn.Tanh()
        activation = activation()
    if callable(activation):
        return next((name for name, known in BY_NAME.items() if known is activation), activation)
    if activation not in _NAMES:
        raise ValueError(f"activation is a function or one of {_NAMES}, not {activation!r}")
    return activation


def function(activation: Activation) -> Callable[[Tensor], Tensor]:
    return BY_NAME[activation] if isinstance(activation, str) else activation


class ActivationLayer(Module):
    """A layer without parameters, whose attributes are its settings."""

    def extra_repr(self) -> str:
        names = [name for name in vars(self) if name not in ("training", "_columns")]
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in names)


class Identity(ActivationLayer):
    """A layer that does nothing, to stand in for one that you take out.

    >>> mg.nn.Identity()(3)
    3
    """

    def forward(self, input: Any) -> Any:
        return input


class Sigmoid(ActivationLayer):
    """`mg.sigmoid` as a layer.

    >>> print(mg.nn.Sigmoid()(Value(0)).data)
    0.5
    """

    def forward(self, input: Tensor) -> Tensor:
        return ops.sigmoid(input)


class Tanh(ActivationLayer):
    """`mg.tanh` as a layer.

    >>> print(mg.nn.Tanh()(Value(100)).data)
    1.0
    """

    def forward(self, input: Tensor) -> Tensor:
        return ops.tanh(input)


class ReLU(ActivationLayer):
    """`mg.relu` as a layer.

    >>> mg.nn.ReLU()(Value([-1, 2])).data
    array([0., 2.])
    """

    def forward(self, input: Tensor) -> Tensor:
        return ops.relu(input)


class LeakyReLU(ActivationLayer):
    """`mg.leaky_relu` as a layer.

    >>> mg.nn.LeakyReLU(0.1)(Value([-1, 2])).data
    array([-0.1,  2. ])
    """

    def __init__(self, negative_slope: float = 0.01) -> None:
        self.negative_slope = float(negative_slope)

    def forward(self, input: Tensor) -> Tensor:
        return ops.leaky_relu(input, self.negative_slope)


class ELU(ActivationLayer):
    """`mg.elu` as a layer.

    >>> mg.nn.ELU()(Value([-100, 2])).data
    array([-1.,  2.])
    """

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = float(alpha)

    def forward(self, input: Tensor) -> Tensor:
        return ops.elu(input, self.alpha)


class GELU(ActivationLayer):
    """`mg.gelu` as a layer.

    >>> mg.nn.GELU()(Value([0, 100])).data
    array([  0., 100.])
    """

    def __init__(self, approximate: str = "none") -> None:
        self.approximate = approximate

    def forward(self, input: Tensor) -> Tensor:
        return ops.gelu(input, self.approximate)


class SiLU(ActivationLayer):
    """`mg.silu` as a layer.

    >>> mg.nn.SiLU()(Value([0, 100])).data
    array([  0., 100.])
    """

    def forward(self, input: Tensor) -> Tensor:
        return ops.silu(input)


class Softplus(ActivationLayer):
    """`mg.softplus` as a layer.

    >>> print(mg.nn.Softplus()(Value(0)).data)
    0.693...
    """

    def __init__(self, beta: float = 1.0, threshold: float | None = None) -> None:
        self.beta, self.threshold = float(beta), threshold

    def forward(self, input: Tensor) -> Tensor:
        return ops.softplus(input, self.beta, self.threshold)


def _axis(scores: Tensor, dim: int | None) -> int:
    if dim is not None:
        return dim
    if (shape := as_tensor(scores).shape)[2:]:  # libraries differ on which axis that would be
        raise ValueError(f"say which axis of shape {shape} has the classes, as in Softmax(dim=-1)")
    return -1


class Softmax(ActivationLayer):
    """`mg.softmax` as a layer. For more than two axes, it needs ``dim``.

    >>> mg.nn.Softmax()(Value([3, 3])).data
    array([0.5, 0.5])
    """

    def __init__(self, dim: int | None = None) -> None:
        self.dim = dim

    def forward(self, input: Tensor) -> Tensor:
        return ops.softmax(input, _axis(input, self.dim))


class LogSoftmax(ActivationLayer):
    """`mg.log_softmax` as a layer.

    >>> mg.nn.LogSoftmax()(Value([0, -1000])).data
    array([    0., -1000.])
    """

    def __init__(self, dim: int | None = None) -> None:
        self.dim = dim

    def forward(self, input: Tensor) -> Tensor:
        return ops.log_softmax(input, _axis(input, self.dim))
