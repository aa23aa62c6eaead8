"""Losses: how far predictions are from their targets."""

import numpy as np

from minigrad.ops import shapes
from minigrad.ops.arithmetic import square, subtract
from minigrad.ops.op import Tensor, as_tensor, as_tensors, elementwise, op
from minigrad.ops.piecewise import abs, clip
from minigrad.ops.reductions import mean


def paired(input: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Predictions and targets in one shape. A flat vector matches a column; nothing broadcasts."""
    input, given = shapes.floating(input), as_tensor(target)
    shape, other = input.shape, given.shape
    if shape != other and shape != (*other, 1) and other != (*shape, 1):
        raise ValueError(f"predictions of shape {shape} do not match targets of shape {other}")
    if given is not target or not other:  # a list or a number follows the predictions' dtype
        given = as_tensors(input, target)[1]
    return input, given if shape == other else given.reshape(shape)


def reduced(losses: Tensor, reduction: str) -> Tensor:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction is 'mean', 'sum' or 'none', not {reduction!r}")
    if reduction == "none":
        return losses
    return mean(losses) if reduction == "mean" else shapes.sum(losses)


@op(lambda g, y, x: g * 2 / x.size * x, notation="mean(x ** 2)")
def _mean_square(x: Tensor) -> Tensor:
    return x.ravel().dot(x.ravel()) / x.size


def mse_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """The mean squared error.

    >>> print(mg.mse_loss(Value([[1], [2], [3]]), [1, 2, 6]).data)
    3.0
    """
    error = subtract(*paired(input, target))
    return _mean_square(error) if reduction == "mean" else reduced(square(error), reduction)


def l1_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """The mean absolute error.

    >>> print(mg.l1_loss(Value([1, 2, 3]), [1, 2, 6]).data)
    1.0
    """
    return reduced(abs(subtract(*paired(input, target))), reduction)


@elementwise(lambda g, y, error, delta: g * clip(error, -delta, delta))
def _huber(error: Tensor, delta: float) -> Tensor:
    size = np.abs(error)
    near = np.minimum(size, delta)
    return near * (size - near / 2)


def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0
) -> Tensor:
    """Half the squared error up to an error of ``delta``, and a straight line beyond.

    >>> mg.huber_loss(Value([0.5, 3]), [0, 0], reduction="none").data
    array([0.125, 2.5  ])
    """
    if not delta > 0:
        raise ValueError(f"delta must be above 0, got {delta}")
    return reduced(_huber(subtract(*paired(input, target)), float(delta)), reduction)
