"""Normalisation: shift to a mean of 0, then scale to a variance of 1."""

import math
from collections.abc import Sequence

import numpy as np

from minigrad.ops.exponentials import sqrt
from minigrad.ops.op import Tensor, as_tensors, composite, op
from minigrad.ops.reductions import first_along, magnitude
from minigrad.ops.shapes import Shape, as_shape, floating, reshape, stop_gradient


def _average(axis: Shape, *factors: Tensor) -> Tensor:
    """The mean of a product, with its axes kept."""
    shape, dtype = factors[0].shape, np.result_type(*factors)
    every, kept, count = list(range(len(shape))), list(shape), 1
    for i in axis:
        kept[i], count = 1, count * shape[i]
    # einsum needs no array for the product, and is several times quicker than mean on short axes.
    total = np.einsum(
        *[part for factor in factors for part in (factor, every)],
        [i for i in every if i not in axis],
        dtype=np.float64 if count > 2**16 else dtype,  # a long float32 sum would lose digits
    )
    return (total.reshape(kept) / max(count, 1)).astype(dtype, copy=False)


def _share(g: Tensor, x: Tensor, axis: Shape) -> Tensor:
    return g / math.prod(x.shape[i] for i in axis) * x


@op(
    lambda g, out, x, y, axis: _share(g, y, axis),
    lambda g, out, x, y, axis: _share(g, x, axis),
    notation="mean(x * y, axis, keepdims=True)",
)
def _mean_product(x: Tensor, y: Tensor, axis: Shape) -> Tensor:
    return _average(axis, x, y)


@op(lambda g, y, x, axis: _center(g, axis), notation="x - mean(x, axis, keepdims=True)")
def _center(x: Tensor, axis: Shape) -> Tensor:
    # The mean of large entries is rounded by more than they may differ. That of offsets is not.
    offsets = x - x[first_along(axis, x.ndim)]
    offsets -= _average(axis, offsets)
    return offsets


def _rescale_rule(g: Tensor, y: Tensor, x: Tensor, eps: float, axis: Shape) -> Tensor:
    # Scaling x changes nothing, so the part of g that lies along y is taken out.
    return (g - y * _mean_product(g, y, axis)) / sqrt(_mean_product(x, x, axis) + eps)


@op(_rescale_rule, notation="(x̂ := x / (σ := sqrt(mean(x ** 2, axis, keepdims=True) + eps)))")
def _rescale(x: Tensor, eps: float, axis: Shape) -> Tensor:
    """``x`` over the root of its mean square."""
    root = np.sqrt(_average(axis, x, x) + eps)
    if np.isinf(root).any():  # the squares overflowed
        unit = magnitude(x, axis)
        root = np.sqrt(_average(axis, x / unit, x / unit) + eps / unit / unit) * unit
    return x / root


def _lined_up(numbers: Tensor, name: str, x: Tensor, shape: Shape, trailing: int) -> Tensor:
    """Numbers of ``shape``, made to broadcast over the ``trailing`` last axes of ``x``."""
    numbers = as_tensors(x, numbers)[1]
    if numbers.shape != shape:
        raise ValueError(
            f"{name} has shape {numbers.shape}, but an input of shape {x.shape} needs {shape}"
        )
    return reshape(numbers, shape + (1,) * trailing) if trailing else numbers


def _affine(x: Tensor, weight: Tensor, bias: Tensor, shape: Shape, trailing: int = 0) -> Tensor:
    if weight is not None:
        x = x * _lined_up(weight, "weight", x, shape, trailing)
    return x if bias is None else x + _lined_up(bias, "bias", x, shape, trailing)


@composite
def layer_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor = None,
    bias: Tensor = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise over the last axes, which have ``normalized_shape``; then scale and shift.

    >>> mg.layer_norm(Value([[1, 3], [10, 50]]), 2, eps=0).data
    array([[-1.,  1.],
           [-1.,  1.]])
    """
    x, shape = floating(input), as_shape(normalized_shape)
    if not shape or x.shape[-len(shape) :] != shape:
        raise ValueError(f"this layer norm takes shapes that end in {shape}, but got {x.shape}")
    axis = tuple(range(x.ndim - len(shape), x.ndim))
    return _affine(_rescale(_center(x, axis), float(eps), axis), weight, bias, shape)


def _all_but_channels(x: Tensor) -> Shape:
    return (0, *range(2, x.ndim))


def batch_statistics(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and unbiased variance, as constants."""
    x, axis, count = stop_gradient(x), _all_but_channels(x), x.size // x.shape[1]
    centered = _center(x, axis)
    first = first_along(axis, x.ndim)
    variance = _mean_product(centered, centered, axis) * count / (count - 1)
    return reshape(x[first] - centered[first], -1), reshape(variance, -1)


@composite
def batch_norm(
    input: Tensor,
    running_mean: Tensor = None,
    running_var: Tensor = None,
    weight: Tensor = None,
    bias: Tensor = None,
    training: bool = False,
    *,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel (axis 1): by the batch in training, else by the running statistics.

    No op changes its arguments, so it is `nn.BatchNorm1d` and `nn.BatchNorm2d` that keep those.

    >>> mg.batch_norm(Value([[1, 10], [3, 50]]), training=True, eps=0).data
    array([[-1., -1.],
           [ 1.,  1.]])
    """
    x = floating(input)
    if x.ndim < 2:
        raise ValueError(f"batch norm takes shape (batch, channels, ...), but got {x.shape}")
    if training != (running_mean is None) or training != (running_var is None):
        raise ValueError(
            "batch_norm takes either running_mean and running_var, or training=True. "
            "To keep running statistics while training, use nn.BatchNorm1d or nn.BatchNorm2d."
        )
    channels, trailing, axis = x.shape[1:2], x.ndim - 2, _all_but_channels(x)
    if not training:
        middle = _lined_up(running_mean, "running_mean", x, channels, trailing)
        variance = _lined_up(running_var, "running_var", x, channels, trailing)
        normal = (x - middle) / sqrt(variance + float(eps))
    elif x.size > x.shape[1]:
        normal = _rescale(_center(x, axis), float(eps), axis)
    else:
        raise ValueError(
            f"batch norm needs more than one value per channel to train, but got shape {x.shape}: "
            "use a larger batch, or call model.eval() to predict"
        )
    return _affine(normal, weight, bias, channels, trailing)
