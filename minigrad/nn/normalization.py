"""Layers that bring their inputs to a mean of 0 and a variance of 1, then scale and shift them."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from minigrad.engine.numbers import as_floats
from minigrad.engine.updates import as_input, assign
from minigrad.engine.value import Value
from minigrad.nn.checks import amount, count
from minigrad.nn.module import Module
from minigrad.ops.normalization import batch_norm, batch_statistics, layer_norm
from minigrad.ops.op import Tensor
from minigrad.ops.shapes import astype


class LayerNorm(Module):
    """Normalise each sample over its last axes.

    >>> mg.nn.LayerNorm(2, eps=0)([[1, 3], [10, 50]]).data
    array([[-1.,  1.],
           [-1.,  1.]])
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        *,
        dtype: Any = None,
    ) -> None:
        lengths = normalized_shape if isinstance(normalized_shape, Sequence) else [normalized_shape]
        self.normalized_shape = shape = tuple(count("normalized_shape", n) for n in lengths)
        self.eps = amount("eps", eps)
        self.weight: Any = Value(np.ones(shape), dtype=dtype) if elementwise_affine else None
        self.bias: Any = (
            Value(np.zeros(shape), dtype=dtype) if elementwise_affine and bias else None
        )

    def forward(self, input: Tensor) -> Tensor:
        if self.weight is not None:
            input = as_input(input, self.weight.dtype)
        return layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, eps={self.eps}"


class _BatchNorm(Module):
    has_modes = True
    _shapes: ClassVar[dict[int, str]]  # what the layer takes, by number of axes
    running_mean: Any
    running_var: Any
    num_batches_tracked: Any

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        *,
        dtype: Any = None,
    ) -> None:
        if momentum is not None and not 0 <= momentum <= 1:
            raise ValueError(f"momentum is between 0 and 1, or None, not {momentum}")
        self.num_features = count("num_features", num_features)
        self.eps, self.momentum = amount("eps", eps), momentum
        self.track_running_stats = track_running_stats
        zeros, ones = np.zeros(num_features), np.ones(num_features)
        self.weight: Any = Value(ones, dtype=dtype) if affine else None
        self.bias: Any = Value(zeros, dtype=dtype) if affine else None
        starts = {"running_mean": zeros, "running_var": ones, "num_batches_tracked": 0}
        for name, start in starts.items():
            buffer = as_floats(start, dtype)
            self.register_buffer(name, buffer if track_running_stats else None)

    def forward(self, input: Tensor) -> Tensor:
        own = self.weight if self.running_mean is None else self.running_mean
        x = as_input(input, None if own is None else own.dtype)
        if x.ndim not in self._shapes or x.shape[1] != self.num_features:
            wanted = " or ".join(self._shapes.values()).format(self.num_features)
            raise ValueError(f"this {type(self).__name__} takes shape {wanted}, but got {x.shape}")
        if self.track_running_stats and not self.training:
            statistics = self.running_mean, self.running_var
            return batch_norm(x, *statistics, self.weight, self.bias, eps=self.eps)
        out = batch_norm(x, None, None, self.weight, self.bias, training=True, eps=self.eps)
        if self.track_running_stats:
            self._remember(*batch_statistics(x))
        return out

    def _remember(self, mean: Value, variance: Value) -> None:
        batches = self.num_batches_tracked + 1
        share = 1 / batches if self.momentum is None else self.momentum
        for running, latest in (self.running_mean, mean), (self.running_var, variance):
            assign(running, astype(running + share * (latest - running), running.dtype))
        assign(self.num_batches_tracked, batches)

    def extra_repr(self) -> str:
        return f"{self.num_features}, eps={self.eps}, momentum={self.momentum}"


class BatchNorm1d(_BatchNorm):
    """Normalise each feature over the batch, and after `eval` by the statistics seen in training.

    Each batch moves those by the share ``momentum``; with None they are the mean of all batches.

    >>> norm = mg.nn.BatchNorm1d(1, eps=0)
    >>> print(norm([[1], [3]]).data.ravel(), norm.running_mean.data)
    [-1.  1.] [0.2]
    """

    _shapes: ClassVar = {2: "(batch, {0})", 3: "(batch, {0}, length)"}


class BatchNorm2d(_BatchNorm):
    """`BatchNorm1d` for images: each channel is normalised over the batch and all its pixels.

    >>> mg.nn.BatchNorm2d(1, eps=0)([[[[1, 3]]]]).data
    array([[[[-1.,  1.]]]])
    """

    _shapes: ClassVar = {4: "(batch, {0}, height, width)"}
