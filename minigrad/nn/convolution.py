"""Layers for images, of shape (batch, channels, height, width)."""

import math
from typing import Any

from numpy.lib.array_utils import normalize_axis_index

from minigrad.engine.updates import as_input
from minigrad.engine.value import Value
from minigrad.nn import init
from minigrad.nn.checks import count
from minigrad.nn.module import Module, unusual_settings
from minigrad.ops.convolution import border_for, conv2d
from minigrad.ops.op import Tensor, as_tensor
from minigrad.ops.pooling import avg_pool2d, max_pool2d, pooling_window
from minigrad.ops.shapes import reshape
from minigrad.ops.windows import Size, pair


class Conv2d(Module):
    """Kernels that slide over images. ``padding`` may also be "same" or "valid".

    >>> mg.nn.Conv2d(1, 4, 3, padding=1)(np.ones((10, 1, 8, 8))).shape
    (10, 4, 8, 8)
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size | str = 0,
        dilation: Size = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        dtype: Any = None,
        rng: init.Seed = None,
    ) -> None:
        self.in_channels = count("in_channels", in_channels)
        self.out_channels = count("out_channels", out_channels)
        self.groups = count("groups", groups)
        if in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{in_channels} and {out_channels} channels must both divide into {groups} groups"
            )
        self.kernel_size = pair(kernel_size, "kernel_size")
        self.stride, self.dilation = pair(stride, "stride"), pair(dilation, "dilation")
        self.padding = padding if isinstance(padding, str) else pair(padding, "padding", 0)
        border_for(padding, self.kernel_size, self.stride, self.dilation)  # refuse it now
        kernel = (in_channels // groups, *self.kernel_size)
        fan_in, rng = math.prod(kernel), init.generator(rng)
        self.weight = init.default((out_channels, *kernel), fan_in, dtype, rng)
        self.bias: Any = init.default((out_channels,), fan_in, dtype, rng) if bias else None

    def forward(self, input: Tensor) -> Value:
        settings = self.stride, self.padding, self.dilation, self.groups
        out: Value = conv2d(as_input(input, self.weight.dtype), self.weight, self.bias, *settings)
        return out

    def extra_repr(self) -> str:
        usual = {"stride": (1, 1), "padding": (0, 0), "dilation": (1, 1), "groups": 1}
        sizes = f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}"
        bias = ", bias=False" if self.bias is None else ""
        return ", ".join([sizes, *unusual_settings(self, usual)]) + bias


class _Pool(Module):
    def __init__(self, kernel_size: Size, stride: Size | None = None, padding: Size = 0) -> None:
        pooling_window(kernel_size, stride, padding)  # refuse bad settings now
        self.kernel_size, self.padding = kernel_size, padding
        self.stride = kernel_size if stride is None else stride

    def extra_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, padding={self.padding}"


class MaxPool2d(_Pool):
    """The largest entry of each window.

    >>> mg.nn.MaxPool2d(2)(Value(np.ones((10, 4, 8, 8)))).shape
    (10, 4, 4, 4)
    """

    def __init__(
        self, kernel_size: Size, stride: Size | None = None, padding: Size = 0, dilation: Size = 1
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.dilation = pair(dilation, "dilation")

    def forward(self, input: Tensor) -> Tensor:
        return max_pool2d(input, self.kernel_size, self.stride, self.padding, self.dilation)

    def extra_repr(self) -> str:
        dilation = "" if self.dilation == (1, 1) else f", dilation={self.dilation}"
        return super().extra_repr() + dilation


class AvgPool2d(_Pool):
    """The mean of each window.

    >>> mg.nn.AvgPool2d(2)(Value([[[1, 2], [3, 4]]])).data
    array([[[2.5]]])
    """

    def forward(self, input: Tensor) -> Tensor:
        return avg_pool2d(input, self.kernel_size, self.stride, self.padding)


class Flatten(Module):
    """Merge the axes from ``start_dim`` to ``end_dim``: by default, all but the batch.

    >>> mg.nn.Flatten()(Value(np.ones((10, 4, 2, 2)))).shape
    (10, 16)
    """

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor) -> Tensor:
        x = as_tensor(input)
        first, last = (normalize_axis_index(i, x.ndim) for i in (self.start_dim, self.end_dim))
        if first > last:
            raise ValueError(f"in shape {x.shape}, start_dim {first} comes after end_dim {last}")
        merged = math.prod(x.shape[first : last + 1])
        return reshape(x, (*x.shape[:first], merged, *x.shape[last + 1 :]))

    def extra_repr(self) -> str:
        axes = self.start_dim, self.end_dim
        return "" if axes == (1, -1) else f"start_dim={axes[0]}, end_dim={axes[1]}"
