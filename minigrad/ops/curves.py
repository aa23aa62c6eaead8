"""Curves given by samples or coefficients: grids, interpolation, areas, slopes and filters."""

from typing import Any

import numpy as np

from minigrad.ops import shapes
from minigrad.ops.indexing import along, getitem, pad
from minigrad.ops.joining import concatenate
from minigrad.ops.logic import isfinite, where
from minigrad.ops.op import Tensor, as_tensors, op
from minigrad.ops.reductions import diff
from minigrad.ops.shapes import Axis, all_floating, atleast_1d, axes_of, flip, moveaxis


def linspace(start: Tensor, stop: Tensor, num: int = 50, endpoint: bool = True) -> Tensor:
    """``num`` evenly spaced numbers.

    >>> mg.linspace(0, Value(1), 3).data
    array([0. , 0.5, 1. ])
    """
    start, stop = all_floating(start, stop)
    shares = np.linspace(0, 1, num, endpoint, dtype=np.result_type(start.dtype, stop.dtype))
    shares = shares.reshape(num, *[1] * max(start.ndim, stop.ndim))
    return start * (1 - shares) + stop * shares


def polyval(p: Tensor, x: Tensor) -> Tensor:
    """The polynomial with coefficients ``p``, highest power first, at ``x``.

    >>> print(mg.polyval([1, 0, -1], Value(3)).data)
    8.0
    """
    p, x = all_floating(p, x)
    y = np.zeros(x.shape, x.dtype)[()]
    for coefficient in p:
        y = y * x + coefficient
    return y


@op()
def _knots_passed(knots: Tensor, x: Tensor) -> Tensor:
    if (knots[1:] < knots[:-1]).any():
        raise ValueError("interp needs an xp that rises: sort the points by xp first")
    return np.searchsorted(knots, x, side="right")


def interp(x: Tensor, xp: Tensor, fp: Tensor, left: Tensor = None, right: Tensor = None) -> Tensor:
    """The broken line through the points (xp, fp), at ``x``. ``xp`` must rise.

    >>> print(mg.grad(mg.interp)(0.5, [0, 1, 2], [0, 10, 0]))
    10.0
    """
    x, xp, fp = all_floating(x, xp, fp)
    if xp.ndim != 1 or xp.shape != fp.shape or xp.size == 0:
        raise ValueError(f"xp and fp are vectors of one length, not {xp.shape} and {fp.shape}")
    # A flat piece at each end, so that every x lies on some piece
    starts, heights = concatenate([xp[:1], xp]), concatenate([fp[:1], fp])
    widths, rises = concatenate([xp, xp[-1:]]) - starts, concatenate([fp, fp[-1:]]) - heights
    piece = _knots_passed(xp, x)
    start, height, width, rise = (getitem(a, piece) for a in (starts, heights, widths, rises))
    is_outside = (x < xp[0]) | (x >= xp[-1])
    rise = where((is_outside | (x == start)) & ~isfinite(rise), 0, rise)  # a knot beside a gap
    y = height + rise * where(is_outside, 0, x - start) / where(is_outside, 1, width)
    y = y if left is None else where(x < xp[0], left, y)
    return y if right is None else where(x > xp[-1], right, y)


def trapezoid(y: Tensor, x: Tensor = None, dx: Tensor = 1.0, axis: int = -1) -> Tensor:
    """The area under samples that are taken at ``x``, or ``dx`` apart.

    >>> print(mg.trapezoid(Value([0, 2, 2])).data)
    3.0
    """
    y, places = all_floating(y, dx if x is None else x)
    (summed,) = axes_of(y, axis)
    if x is not None and places.ndim == 1:
        places = shapes.expand_dims(places, tuple(i for i in range(y.ndim) if i != summed))
    widths = places if x is None else diff(places, axis=axis)
    right, left = (y[along(summed, part)] for part in np.s_[1:, :-1])
    return shapes.sum(widths * (right + left), axis) / 2


def gradient(f: Tensor, *spacings: Tensor, axis: Axis = None) -> Any:
    """The slopes of samples along each axis, by finite differences. For derivatives, see `grad`.

    >>> mg.gradient(Value([0, 1, 4, 9])).data
    array([1., 2., 4., 5.])
    """
    f, *steps = all_floating(f, *(spacings or [1.0]))
    axes = axes_of(f, axis)
    if len(steps) == 1 and steps[0].ndim == 0:
        steps *= len(axes)
    if len(steps) != len(axes):
        raise TypeError(f"gradient takes one spacing, or one for each of {len(axes)} axes")
    slopes = tuple(
        moveaxis(_slopes(moveaxis(f, i, -1), step), -1, i)
        for i, step in zip(axes, steps, strict=True)
    )
    return slopes[0] if len(slopes) == 1 else slopes


def _slopes(f: Tensor, spacing: Tensor) -> Tensor:
    """Along the last axis. ``spacing`` is a step, or the place of each sample."""
    if f.shape[-1] < 2 or spacing.shape not in ((), f.shape[-1:]):
        raise ValueError(f"{f.shape[-1]} samples at places of shape {spacing.shape} have no slope")
    steps = spacing[1:] - spacing[:-1] if spacing.ndim else spacing
    chords = (f[..., 1:] - f[..., :-1]) / steps
    share = steps[1:] / (steps[1:] + steps[:-1]) if steps.ndim else 0.5  # the shorter counts more
    inner = share * chords[..., :-1] + (1 - share) * chords[..., 1:]
    return concatenate([chords[..., :1], inner, chords[..., -1:]], -1)


def _convolve_rule(g: Tensor, a: Tensor, other: Tensor, mode: str) -> Tensor:
    """By ``a``, from the gradient of the full convolution, of which each mode is a part."""
    short = min(len(a), len(other))
    left_out = {"full": 0, "same": ((short - 1) // 2, short // 2), "valid": short - 1}[mode]
    return _convolve(pad(g, left_out), flip(other), "valid")


@op(
    lambda g, y, a, v, mode: _convolve_rule(g, a, v, mode),
    lambda g, y, a, v, mode: _convolve_rule(g, v, a, mode),
)
def _convolve(a: Tensor, v: Tensor, mode: Any) -> Tensor:
    return np.convolve(a, v, mode)


def convolve(a: Tensor, v: Tensor, mode: str = "full") -> Tensor:
    """The convolution of two vectors. Modes: full, same, valid.

    >>> mg.convolve(Value([1, 2, 3]), [1, 1]).data
    array([1., 3., 5., 3.])
    """
    a, v = map(atleast_1d, as_tensors(a, v))
    if a.ndim != 1 or v.ndim != 1 or a.size == 0 or v.size == 0:
        raise ValueError(f"convolve takes two vectors, not {a.shape} and {v.shape}")
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"mode is 'full', 'same' or 'valid', not {mode!r}")
    return _convolve(a, v, mode)


def correlate(a: Tensor, v: Tensor, mode: str = "valid") -> Tensor:
    """The dot product of ``v`` with each stretch of ``a``. Modes: full, same, valid.

    >>> mg.correlate(Value([1, 2, 4]), [-1, 1]).data
    array([1., 2.])
    """
    a, v = as_tensors(a, v)
    return convolve(a, flip(v), mode) if a.size >= v.size else flip(convolve(v, flip(a), mode))
