"""The activation functions as layers, and by name."""

from collections.abc import Callable
from typing import Any, TypeAlias

from minigrad import ops
from minigrad.nn.module import Module
from minigrad.ops.op import Tensor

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


class _Activation(Module):
    """A layer without parameters, whose attributes are its settings."""

    def extra_repr(self) -> str:
        settings = vars(self).items()
        return ", ".join(f"{name}={value!r}" for name, value in settings if name != "training")


class Identity(_Activation):
    """A layer that does nothing, to stand in for one that you take out.

    >>> mg.nn.Identity()(3)
    3
    """

    def forward(self, x: Any) -> Any:
        return x


class Sigmoid(_Activation):
    """`mg.sigmoid` as a layer.

    >>> print(mg.nn.Sigmoid()(Value(0)).data)
    0.5
    """

    def forward(self, x: Tensor) -> Tensor:
        return ops.sigmoid(x)


class Tanh(_Activation):
    """`mg.tanh` as a layer.

    >>> print(mg.nn.Tanh()(Value(100)).data)
    1.0
    """

    def forward(self, x: Tensor) -> Tensor:
        return ops.tanh(x)


class ReLU(_Activation):
    """`mg.relu` as a layer.

    >>> mg.nn.ReLU()(Value([-1, 2])).data
    array([0., 2.])
    """

    def forward(self, x: Tensor) -> Tensor:
        return ops.relu(x)


class LeakyReLU(_Activation):
    """`mg.leaky_relu` as a layer.

    >>> mg.nn.LeakyReLU(0.1)(Value([-1, 2])).data
    array([-0.1,  2. ])
    """

    def __init__(self, negative_slope: float = 0.01) -> None:
        self.negative_slope = float(negative_slope)

    def forward(self, x: Tensor) -> Tensor:
        return ops.leaky_relu(x, self.negative_slope)


class ELU(_Activation):
    """`mg.elu` as a layer.

    >>> mg.nn.ELU()(Value([-100, 2])).data
    array([-1.,  2.])
    """

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = float(alpha)

    def forward(self, x: Tensor) -> Tensor:
        return ops.elu(x, self.alpha)


class GELU(_Activation):
    """`mg.gelu` as a layer.

    >>> mg.nn.GELU()(Value([0, 100])).data
    array([  0., 100.])
    """

    def __init__(self, approximate: str = "none") -> None:
        self.approximate = approximate

    def forward(self, x: Tensor) -> Tensor:
        return ops.gelu(x, self.approximate)


class SiLU(_Activation):
    """`mg.silu` as a layer.

    >>> mg.nn.SiLU()(Value([0, 100])).data
    array([  0., 100.])
    """

    def forward(self, x: Tensor) -> Tensor:
        return ops.silu(x)


class Softplus(_Activation):
    """`mg.softplus` as a layer.

    >>> print(mg.nn.Softplus()(Value(0)).data)
    0.693...
    """

    def __init__(self, beta: float = 1.0, threshold: float | None = None) -> None:
        self.beta, self.threshold = float(beta), threshold

    def forward(self, x: Tensor) -> Tensor:
        return ops.softplus(x, self.beta, self.threshold)


class Softmax(_Activation):
    """`mg.softmax` as a layer.

    >>> mg.nn.Softmax()(Value([3, 3])).data
    array([0.5, 0.5])
    """

    def __init__(self, dim: int = -1) -> None:
        self.dim = dim

    def forward(self, x: Tensor) -> Tensor:
        return ops.softmax(x, self.dim)


class LogSoftmax(_Activation):
    """`mg.log_softmax` as a layer.

    >>> mg.nn.LogSoftmax()(Value([0, -1000])).data
    array([    0., -1000.])
    """

    def __init__(self, dim: int = -1) -> None:
        self.dim = dim

    def forward(self, x: Tensor) -> Tensor:
        return ops.log_softmax(x, self.dim)
