"""Convolution and pooling in the textbooks' notation: X ⋆ K, pad(δ) ⋆ flip(K), max_pool(X, 2).

Each function takes the formulas of the arguments that an op's notation gives to the word of the
same name. In a "⋆", ``name`` says which axis the two grids share, and ``axes`` holds the stride.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from minigrad.study.maths.formula import Formula, Shape, call, combine, keyword, literal
from minigrad.study.maths.tensors import is_call, whole_numbers


def conv2d(shape: Shape, x: Formula, weight: Formula, bias: Formula, *settings: Any) -> Formula:
    _groups, stride, padding, dilation = (setting.value for setting in settings)
    out = _star(_padded(x, padding), _dilated(weight, dilation), stride, "channels", shape)
    if bias == literal(0):
        return out
    if bias.shape and bias.shape != (1,):  # one for each kernel
        bias = Formula("repeat", (bias,), shape=(1, *bias.shape, 1, 1), axes=(0, 2, 3))
    return combine("+", out, bias)


def correlate(shape: Shape, x: Formula, g: Formula, _: Formula, *settings: Any) -> Formula:
    """The gradient of the kernels: the gradient of the output, slid over the input."""
    _groups, stride, padding, dilation = (setting.value for setting in settings)
    spaced = _dilated(g, stride)
    border = []
    for axis, (before, _after) in zip((-2, -1), padding, strict=True):
        # A stride may leave rows at the end that the kernel never reached.
        reached = (shape[axis] - 1) * dilation[axis] + spaced.shape[axis]
        border.append((before, reached - before - x.shape[axis]))
    return _star(_padded(x, tuple(border)), spaced, dilation, "images", shape)


def conv2d_transposed(
    shape: Shape, g: Formula, weight: Formula, _: Formula, *settings: Any
) -> Formula:
    """The gradient of the images: the kernels, turned half way round, slid over the gradient."""
    _groups, stride, padding, dilation = (setting.value for setting in settings)
    spaced, kernel = _dilated(g, stride), _dilated(weight, dilation)
    full = tuple((n - 1, n - 1) for n in kernel.shape[-2:])
    border = []
    for axis, (cut, _after) in zip((-2, -1), padding, strict=True):
        before = kernel.shape[axis] - 1 - cut
        border.append((before, shape[axis] + cut - spaced.shape[axis]))
    padded = _padded(spaced, tuple(border))
    if is_call(padded, "pad") and tuple(border) == full:
        padded = replace(padded, parts=padded.parts[:1])  # the usual border goes without saying
    return _star(padded, call("flip", kernel, shape=kernel.shape), (1, 1), "kernels", shape)


def _star(left: Formula, right: Formula, stride: Shape, shared: str, shape: Shape) -> Formula:
    steps = () if stride == (1, 1) else tuple(dict.fromkeys(stride))
    return Formula("⋆", (left, right), shared, shape, axes=steps)


def _grids(f: Formula) -> Formula:
    """Images without the reshape that makes a batch of one."""
    adds_axes = f.kind == "index" and all(part.name == "None" for part in f.parts[1:])
    if (adds_axes or is_call(f, "reshape")) and _same_grids(f.parts[0].shape, f.shape):
        return _grids(f.parts[0])
    return f


def _same_grids(a: Shape, b: Shape) -> bool:
    """Whether two shapes of grids differ only by leading axes of length 1."""
    return {len(a), len(b)} <= {2, 3, 4} and (1, 1, *a)[-4:] == (1, 1, *b)[-4:]


def _padded(x: Formula, border: Any) -> Formula:
    """Its ``axes`` are the rows above and the columns to the left."""
    x = _grids(x)
    if not np.any(border):
        return x
    grid = (n + sum(ends) for n, ends in zip(x.shape[-2:], border, strict=True))
    padded = call("pad", x, _brief(border), shape=(*x.shape[:-2], *grid))
    return replace(padded, axes=(border[0][0], border[1][0]))


def _dilated(x: Formula, gaps: Shape) -> Formula:
    x = _grids(x)
    if gaps == (1, 1):
        return x
    grid = ((n - 1) * gap + 1 for n, gap in zip(x.shape[-2:], gaps, strict=True))
    return replace(call("dilate", x, _brief(gaps), shape=(*x.shape[:-2], *grid)), axes=gaps)


def _brief(setting: Any) -> Formula:
    """One number for a setting that is the same on all sides."""
    first, *others = np.ravel(setting).tolist()
    return whole_numbers(first if all(n == first for n in others) else setting)


def _pooling(name: str, shape: Shape, *parts: Formula) -> Formula:
    *images, size, stride, padding, dilation = parts
    usual = {"stride": size.value, "padding": ((0, 0), (0, 0)), "dilation": (1, 1)}
    given = zip(usual, (stride, padding, dilation), strict=True)
    settings = [keyword(key, _brief(f.value)) for key, f in given if f.value != usual[key]]
    return call(name, *map(_grids, images), _brief(size.value), *settings, shape=shape)


def max_pool2d(shape: Shape, *parts: Formula) -> Formula:
    return _pooling("max_pool", shape, *parts)


def avg_pool2d(shape: Shape, *parts: Formula) -> Formula:
    return _pooling("avg_pool", shape, *parts)


def to_largest(shape: Shape, *parts: Formula) -> Formula:
    return _pooling("to_largest", shape, *parts)


def at_largest(shape: Shape, *parts: Formula) -> Formula:
    return _pooling("at_largest", shape, *parts)


def to_window(shape: Shape, *parts: Formula) -> Formula:
    return _pooling("to_window", shape, *parts)


def unbatched(f: Formula, shape: Shape) -> Formula | None:
    """A result of this file without the axes of length 1 in front, which its notation ignores."""
    if not _same_grids(f.shape, shape):
        return None
    if f.kind == "+" and f.parts[0].kind == "⋆" and _is_bias(f.parts[1]):
        out, bias = f.parts
        if len(bias.shape) == 4:
            bias = replace(bias, shape=bias.shape[1:], axes=(1, 2))
        return combine("+", replace(out, shape=shape, value=None), bias)
    poolings = "max_pool", "avg_pool", "to_largest", "at_largest", "to_window"
    is_ours = any(is_call(f, name) for name in poolings)
    return replace(f, shape=shape, value=None) if is_ours or f.kind == "⋆" else None


def _is_bias(f: Formula) -> bool:
    return len(f.shape) < 2 or (f.kind == "repeat" and f.axes == (0, 2, 3))


#: By the word that stands for it in a notation
WORDS: dict[str, Any] = {
    word.__name__: word
    for word in (
        conv2d,
        correlate,
        conv2d_transposed,
        max_pool2d,
        avg_pool2d,
        to_largest,
        at_largest,
        to_window,
    )
}
