"""Convolution, as a matrix product of the kernels with the patches that they pass over."""

import math
from typing import Any

import numpy as np

from minigrad.ops import shapes
from minigrad.ops.op import Tensor, as_tensor, as_tensors, op
from minigrad.ops.shapes import Shape, flip, reshape, swapaxes, transpose
from minigrad.ops.windows import (
    Padding,
    Pair,
    Size,
    as_batch,
    fold,
    on_both_sides,
    padded,
    pair,
    places,
    span,
)


def _patches(
    x: Tensor, size: Shape, groups: int, stride: Pair, padding: Padding, dilation: Pair
) -> Tensor:
    """For each output row and group, a matrix with a column for each patch on that row.

    Its shape is (row, group, kernel row × channel × kernel column, column, batch).
    """
    x = padded(x, padding).transpose(2, 1, 3, 0)
    shifts = [x[:, :, place] for place in places(x.shape[2], size[1], stride[1], dilation[1])]
    height, channels, width, batch = shifts[0].shape
    channels //= groups
    strips = np.empty((groups, height, channels, size[1], width, batch), x.dtype)
    for i, shift in enumerate(shifts):
        strips[:, :, :, i] = shift.reshape(height, groups, channels, width, batch).swapaxes(0, 1)
    # A patch is a few strips in a row, so the matrices can overlap in memory with no more copying.
    rows = (height - span(size, dilation)[0]) // stride[0] + 1
    to_next_group, step, *rest = strips.strides
    steps = (step * stride[0], to_next_group, step * dilation[0], *rest)
    patches = np.ndarray((rows, groups, size[0], *strips.shape[2:]), x.dtype, strips, 0, steps)
    return patches.reshape(rows, groups, size[0] * channels * size[1], width, batch)


def _matrices(rows: Tensor) -> Tensor:
    """Merge the last two axes, column and batch."""
    return rows.reshape(*rows.shape[:-2], rows.shape[-2] * rows.shape[-1])


def _back_to_images(g: Tensor, weight: Tensor, shape: Shape, groups: int, *slide: Any) -> Tensor:
    """Send each output's gradient back through the kernel, to the pixels of its patch."""
    stride, padding, dilation = slide
    outputs, inputs, size = len(weight) // groups, weight.shape[1], weight.shape[2:]
    reaches = zip(span(size, dilation), padding, strict=True)
    border = tuple((n - 1 - before, n - 1 - after) for n, (before, after) in reaches)
    if stride == (1, 1) and min(map(min, border)) >= 0:  # a convolution, with the kernel turned
        turned = swapaxes(reshape(flip(weight, (2, 3)), (groups, outputs, inputs, *size)), 1, 2)
        turned = reshape(turned, (shape[1], outputs, *size))
        return _conv2d(g, turned, 0.0, groups, stride, border, dilation)
    g = transpose(g, (1, 2, 3, 0))
    kernels = reshape(weight, (groups, outputs, inputs * math.prod(size)))
    parts = kernels.mT @ reshape(g, (groups, outputs, math.prod(g.shape[1:])))
    parts = reshape(parts, (shape[1], math.prod(size), *g.shape[1:]))
    return fold(transpose(parts, (1, 4, 0, 2, 3)), shape, size, *slide)


@op(
    lambda g, y, x, weight, bias, *slide: _back_to_images(g, weight, x.shape, *slide),
    lambda g, y, x, weight, bias, *slide: _correlate(x, g, weight.shape[2:], *slide),
    lambda g, y, x, weight, bias, *slide: shapes.sum(g, (0, 2, 3)),
    is_product=True,
    rule_notation=("conv2d_transposed(g, weight, x, groups, stride, padding, dilation)",),
    tangent_notation=("conv2d(g, weight, 0, groups, stride, padding, dilation)",),
)
def _conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    groups: int,
    stride: Pair,
    padding: Padding,
    dilation: Pair,
) -> Tensor:
    patches = _patches(x, weight.shape[2:], groups, stride, padding, dilation)
    rows, _, length, columns, batch = patches.shape
    kernels = weight.swapaxes(1, 2).astype(np.result_type(x, weight, bias), order="C")
    out = kernels.reshape(groups, len(weight) // groups, length) @ _matrices(patches)
    if np.ndim(bias):  # a plain 0 stands for no bias
        out += bias.reshape(*out.shape[1:3], 1)
    return out.reshape(rows, len(weight), columns, batch).transpose(3, 1, 0, 2)


@op(
    lambda g, y, x, signal, size, *slide: _back_to_images(signal, g, x.shape, *slide),
    lambda g, y, x, signal, size, *slide: _conv2d(x, g, 0.0, *slide),
)
def _correlate(
    x: Tensor,
    signal: Tensor,
    size: Shape,
    groups: int,
    stride: Pair,
    padding: Padding,
    dilation: Pair,
) -> Tensor:
    """For each channel of ``signal``, the sum of the patches of ``x``, each times its signal."""
    patches = _matrices(_patches(x, size, groups, stride, padding, dilation))
    signals = _matrices(np.ascontiguousarray(signal.transpose(2, 1, 3, 0)))
    rows, outputs, length = signals.shape
    signals = signals.reshape(rows, groups, outputs // groups, length)
    total = (patches @ signals.mT).sum(axis=0).mT
    return total.reshape(outputs, size[0], x.shape[1] // groups, size[1]).swapaxes(1, 2).copy()


def border_for(padding: Size | str, size: Shape, stride: Pair, dilation: Pair) -> Padding:
    """The rows and columns of zeros that ``padding`` asks for on each side."""
    if not isinstance(padding, str):
        return on_both_sides(padding)
    if padding == "valid":
        return on_both_sides(0)
    if padding != "same":
        raise ValueError(f"padding is 'same', 'valid' or a number, not {padding!r}")
    if stride != (1, 1):
        raise ValueError(f"padding='same' needs a stride of 1, not {stride}")
    height, width = span(size, dilation)
    return ((height - 1) // 2, height // 2), ((width - 1) // 2, width // 2)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> Tensor:
    """Slide kernels of shape (outputs, inputs / groups, height, width) over images.

    >>> mg.conv2d(Value([[[1, 2, 4], [0, 3, 9]]]), [[[[-1, 1]]]]).data
    array([[[1., 2.],
            [3., 6.]]])
    """
    x, weight, *biases = as_tensors(input, weight, *([] if bias is None else [bias]))
    if weight.ndim != 4 or 0 in weight.shape[2:]:
        raise ValueError(f"weight has shape (outputs, inputs, height, width), not {weight.shape}")
    (outputs, inputs), size = weight.shape[:2], weight.shape[2:]
    stride, dilation = pair(stride, "stride"), pair(dilation, "dilation")
    border = border_for(padding, size, stride, dilation)
    images = as_batch(x, size, border, dilation)
    if groups < 1 or outputs % groups:
        raise ValueError(f"{outputs} output channels do not divide into {groups} groups")
    if images.shape[1] != inputs * groups:
        raise ValueError(
            f"this convolution takes {inputs * groups} channels, "
            f"but got {images.shape[1]} (shape {x.shape})"
        )
    if biases and biases[0].shape != (outputs,):
        raise ValueError(f"{outputs} kernels cannot take a bias of shape {as_tensor(bias).shape}")
    out = _conv2d(images, weight, biases[0] if biases else 0.0, groups, stride, border, dilation)
    return out if x.ndim == 4 else reshape(out, out.shape[1:])
