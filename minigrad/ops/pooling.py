"""Pooling: one number for each window of an image."""

import math
from typing import Any

import numpy as np

from minigrad.ops.logic import gate
from minigrad.ops.op import Kink, Op, Tensor, op
from minigrad.ops.reductions import mean
from minigrad.ops.shapes import broadcast_to, floating, reshape
from minigrad.ops.windows import (
    Padding,
    Pair,
    Size,
    as_batch,
    blank_images,
    fold,
    on_both_sides,
    padded,
    pair,
    views,
)


@op(lambda g, y, x: g, notation="x")
def _batch_last(x: Tensor) -> Tensor:
    """The same images, in the layout of windows.py. Mixing two layouts in one op is slow."""
    return padded(x, ((0, 0), (0, 0)))


@op()
def _winners(
    x: Tensor, largest: Tensor, size: Pair, stride: Pair, padding: Padding, dilation: Pair
) -> Tensor:
    """For each place in the window, whether it is the first to hold the largest entry."""
    if np.isnan(largest).any():  # a NaN beats every number, but would equal nothing
        x, largest = np.where(np.isnan(x), np.inf, x), np.where(np.isnan(largest), np.inf, largest)
    seen = views(padded(x, padding, np.nan), size, stride, dilation)  # so padding never wins
    wins = blank_images((len(seen), *largest.shape), bool)
    undecided = wins[-1]  # the last place takes what is left
    undecided[...] = True
    for view, won in zip(seen[:-1], wins, strict=False):
        np.equal(view, largest, out=won)
        won &= undecided
        undecided ^= won
    return wins


def _tied(out: Tensor, x: Tensor, size: Pair, stride: Pair, padding: Padding, gaps: Pair) -> Tensor:
    return sum(view == out for view in views(padded(x, padding, np.nan), size, stride, gaps)) > 1


@op(
    lambda g, y, x, *window: fold(gate(_batch_last(g), _winners(x, y, *window)), x.shape, *window),
    kink=Kink(_tied, "the first of tied entries gets the whole gradient"),
    rule_notation=("to_largest(g, x, size, stride, padding, dilation)",),
    tangent_notation=("at_largest(g, x, size, stride, padding, dilation)",),
)
def _max_pool2d(x: Tensor, size: Pair, stride: Pair, padding: Padding, dilation: Pair) -> Tensor:
    first, *others = views(padded(x, padding, -np.inf), size, stride, dilation)
    largest = first.copy(order="K")
    for view in others:
        np.maximum(largest, view, out=largest)
    return largest


def _shared_out(g: Tensor, out: Tensor, x: Tensor, size: Pair, *slide: Any) -> Tensor:
    count = math.prod(size)
    return fold(broadcast_to(_batch_last(g) / count, (count, *g.shape)), x.shape, size, *slide)


@op(
    _shared_out,
    rule_notation=("to_window(g, x, size, stride, padding, dilation)",),
    tangent_notation=("avg_pool2d(g, size, stride, padding, dilation)",),
)
def _avg_pool2d(x: Tensor, size: Pair, stride: Pair, padding: Padding, dilation: Pair) -> Tensor:
    first, *others = views(padded(x, padding), size, stride, dilation)
    total = first.copy(order="K")
    for view in others:
        total += view
    return total / (size[0] * size[1])


def pooling_window(
    kernel_size: Size, stride: Size | None, padding: Size, dilation: Size = 1
) -> tuple[Pair, Pair, Padding, Pair]:
    """The settings of a pooling op, checked and spelled out."""
    size, border = pair(kernel_size, "kernel_size"), on_both_sides(padding)
    if 2 * border[0][0] > size[0] or 2 * border[1][0] > size[1]:
        raise ValueError(f"padding {padding} is more than half of kernel_size {kernel_size}")
    steps = size if stride is None else pair(stride, "stride")
    return size, steps, border, pair(dilation, "dilation")


def _pooled(pool: Op, input: Tensor, *settings: Any) -> Tensor:
    x = floating(input)
    size, stride, padding, dilation = pooling_window(*settings)
    out = pool(as_batch(x, size, padding, dilation), size, stride, padding, dilation)
    return out if x.ndim == 4 else reshape(out, out.shape[1:])


def max_pool2d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
) -> Tensor:
    """The largest entry of each window. By default the windows lie side by side.

    >>> mg.max_pool2d(Value([[[1, 2, 5, 0], [4, 3, 0, 0]]]), 2).data
    array([[[4., 5.]]])
    """
    return _pooled(_max_pool2d, input, kernel_size, stride, padding, dilation)


def avg_pool2d(
    input: Tensor, kernel_size: Size, stride: Size | None = None, padding: Size = 0
) -> Tensor:
    """The mean of each window, in which padding counts as zeros.

    >>> mg.avg_pool2d(Value([[[1, 2, 5, 0], [4, 3, 0, 0]]]), 2).data
    array([[[2.5 , 1.25]]])
    """
    x, (size, _, border, _) = floating(input), pooling_window(kernel_size, stride, padding)
    if x.ndim == 4 and size == x.shape[2:] and border == on_both_sides(0):
        return mean(x, (2, 3), keepdims=True)  # one window: no need to visit its places in turn
    return _pooled(_avg_pool2d, x, kernel_size, stride, padding)
