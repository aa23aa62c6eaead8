"""A window that slides over images: the geometry that convolution and pooling share.

Images have the shape (batch, channels, height, width), but the ones made here lie in memory as
(height, channels, width, batch). NumPy is quick on long runs of neighbouring numbers, and a row of
a small image is short; a row of a whole batch is not. Elementwise ops keep that layout.
"""

from typing import Any, TypeAlias

import numpy as np

from minigrad.ops.op import Tensor, op
from minigrad.ops.shapes import Shape, reshape

Pair: TypeAlias = tuple[int, int]  # for height and width
Padding: TypeAlias = tuple[Pair, Pair]  # (top, bottom), (left, right)
Size: TypeAlias = int | tuple[int, int]


def pair(setting: Any, name: str, least: int = 1) -> Pair:
    """A setting for height and width, from one whole number or two."""
    both = tuple(setting) if isinstance(setting, tuple | list) else (setting, setting)
    if len(both) != 2 or not all(isinstance(n, int | np.integer) and n >= least for n in both):
        raise ValueError(f"{name} is one or two whole numbers of at least {least}, not {setting!r}")
    return int(both[0]), int(both[1])


def on_both_sides(padding: Size) -> Padding:
    rows, columns = pair(padding, "padding", 0)
    return (rows, rows), (columns, columns)


def span(size: Shape, dilation: Pair) -> Pair:
    """How many rows and columns a window reaches over."""
    return (size[0] - 1) * dilation[0] + 1, (size[1] - 1) * dilation[1] + 1


def as_batch(x: Tensor, size: Shape, padding: Padding, dilation: Pair) -> Tensor:
    """One image or many as a batch, if the window fits into them."""
    if x.ndim not in (3, 4):
        raise ValueError(
            "images have shape (batch, channels, height, width) or (channels, height, width), "
            f"but got {x.shape}"
        )
    height, width = span(size, dilation)
    if height > x.shape[-2] + sum(padding[0]) or width > x.shape[-1] + sum(padding[1]):
        raise ValueError(
            f"a window of {height} × {width} does not fit into images of "
            f"{x.shape[-2]} × {x.shape[-1]} with padding {padding}"
        )
    return x if x.ndim == 4 else reshape(x, (1, *x.shape))


def blank_images(shape: Shape, dtype: Any) -> Tensor:
    """Uninitialised images, batch last in memory. More axes may stand in front."""
    *front, batch, channels, height, width = shape
    memory = np.empty((*front, height, channels, width, batch), dtype)
    return memory.swapaxes(-1, -4).swapaxes(-1, -2)


def padded(x: Tensor, padding: Padding, fill: float = 0) -> Tensor:
    """``x`` with a border, batch last in memory."""
    (top, bottom), (left, right) = padding
    if top == bottom == left == right == 0 and x.transpose(2, 1, 3, 0).flags.c_contiguous:
        return x
    batch, channels, height, width = x.shape
    result = blank_images((batch, channels, top + height + bottom, left + width + right), x.dtype)
    result[:, :, :top] = result[:, :, top + height :] = fill
    result[..., :left] = result[..., left + width :] = fill
    result[:, :, top : top + height, left : left + width] = x
    return result


def places(length: int, size: int, stride: int, dilation: int) -> list[slice]:
    """For each place in a window, the entries of an axis that it passes over."""
    return [slice(i * dilation, length - (size - 1 - i) * dilation, stride) for i in range(size)]


def views(x: Tensor, size: Shape, stride: Pair, dilation: Pair) -> list[Tensor]:
    """For each place in a window, row by row, the pixels that it passes over. Nothing is copied."""
    rows = places(x.shape[2], size[0], stride[0], dilation[0])
    columns = places(x.shape[3], size[1], stride[1], dilation[1])
    return [x[:, :, row, column] for row in rows for column in columns]


@op(lambda g, y, x, *window: fold(g, x.shape, *window), rearranges=True)
def unfold(x: Tensor, size: Shape, stride: Pair, padding: Padding, dilation: Pair) -> Tensor:
    """What each place in the window sees: a stack of batches of images."""
    return np.stack(views(padded(x, padding), size, stride, dilation))


@op(lambda g, y, parts, shape, *window: unfold(g, *window), keeps_integers=True)
def fold(
    parts: Tensor, shape: Shape, size: Shape, stride: Pair, padding: Padding, dilation: Pair
) -> Tensor:
    """The reverse of `unfold`: each pixel is the sum of the parts that lie on it."""
    (top, bottom), (left, right) = padding
    batch, channels, height, width = shape
    total = blank_images(
        (batch, channels, top + height + bottom, left + width + right), parts.dtype
    )
    if parts.size != total.size or stride != size or dilation != (1, 1):  # unless they tile it
        total[...] = 0
    overlap = any(reach > step for reach, step in zip(span(size, dilation), stride, strict=True))
    for view, part in zip(views(total, size, stride, dilation), parts, strict=True):
        if overlap:
            view += part
        else:
            view[...] = part
    return total[:, :, top : top + height, left : left + width]
