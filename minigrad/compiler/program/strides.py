"""Other views of the same memory. None of these costs an instruction."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.compiler.program.instructions import Shape, View


def view_of(x: View, rearrange: Callable[[Any], Any]) -> View | None:
    """NumPy works the new strides out, on an array that has ours. None if it makes a copy."""
    array = _laid_out_as(x)
    result = rearrange(array)
    if type(result) is not np.ndarray:  # NumPy's scalars are never views
        return x._replace(shape=(), strides=()) if x.size == 1 else None
    if not np.may_share_memory(array, result):
        return None
    moved = result.__array_interface__["data"][0] - array.__array_interface__["data"][0]
    strides = tuple(s if n > 1 else 0 for n, s in zip(result.shape, result.strides, strict=True))
    return View(x.buffer, x.dtype, result.shape, strides, x.offset + moved)


def _laid_out_as(x: View) -> Any:
    """An array of bytes, so that its strides count entries as ours do."""
    furthest = sum(max(0, (n - 1) * s) for n, s in zip(x.shape, x.strides, strict=True))
    memory = np.empty(x.offset + furthest + 1, np.int8)
    return np.ndarray(x.shape, np.int8, memory, x.offset, x.strides)


def broadcast(x: View, shape: Shape) -> View:
    if x.shape == shape:
        return x
    strides = (0,) * len(shape) + x.strides  # an axis of length 1 has a stride of 0 already
    return x._replace(shape=shape, strides=strides[len(x.shape) :])


def permuted(x: View, axes: Any) -> View:
    shape = tuple(x.shape[i] for i in axes)
    return x._replace(shape=shape, strides=tuple(x.strides[i] for i in axes))


def transposed(x: View) -> View:
    """With its last two axes exchanged."""
    return permuted(x, [*range(len(x.shape) - 2), -1, -2])
