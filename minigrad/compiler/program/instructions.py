"""The lowered program: a few kinds of instruction on flat memory, as plain data.

An instruction visits every index of its operands, which all have one shape. An operand that
NumPy would broadcast has a stride of 0 instead.

    add, exp, less, ...   out = f(*args), for the ufunc of that name in NumPy or SciPy
    copy                  out = x, converted to the dtype of out
    where                 out = x if condition else y, for args (condition, x, y)
    sum, max, min         out = out + x, and so on. Where out has a stride of 0, this reduces.
    gather                out = x, read `index` entries further on, for args (x, index)
    scatter, put          out += x or out = x, written `index` entries further on
    matmul                out = a @ b. Here only the axes before the last two are alike.

Nothing relies on what a buffer held before the run, unless it is an input or has `data`.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, ...]

#: Each reduction, and the ufunc with which it takes in one more entry
REDUCTIONS = {"sum": "add", "max": "maximum", "min": "minimum"}


class Buffer(NamedTuple):
    size: int
    dtype: str
    data: Any = None  # for a constant, its entries as a flat array


class View(NamedTuple):
    """A tensor whose entry (i, j, ...) is at offset + i·strides[0] + j·strides[1] + ..."""

    buffer: int
    dtype: str
    shape: Shape
    strides: Shape
    offset: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_contiguous(self) -> bool:
        axes = zip(self.shape, self.strides, contiguous_strides(self.shape), strict=True)
        return all(n == 1 or stride == expected for n, stride, expected in axes)


class Instruction(NamedTuple):
    name: str
    out: View
    args: tuple[View, ...]


class Program(NamedTuple):
    """Each input and each output is a whole buffer of its own, in C order."""

    buffers: list[Buffer]
    inputs: list[View]
    instructions: list[Instruction]
    outputs: list[View]
    #: One boolean. If it ends up false, a check has failed (a label or an index is out of range,
    #: say), and the outputs mean nothing: the ops themselves must run, and will say why.
    valid: View

    def as_json(self) -> dict[str, Any]:
        """Dicts, lists, numbers and text. JavaScript's ``Number`` reads "NaN" and "Infinity"."""
        return {name: _plain(part) for name, part in self._asdict().items()}


def contiguous_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[i + 1 :]) if n > 1 else 0 for i, n in enumerate(shape))


def ufunc_named(name: str) -> Any:
    """The ufunc that an instruction stands for, or None."""
    if hasattr(np, name):
        return getattr(np, name)
    import scipy.special

    return getattr(scipy.special, name, None)


def _plain(x: Any) -> Any:
    if isinstance(x, Buffer | View | Instruction):
        return {name: _plain(part) for name, part in x._asdict().items()}
    if isinstance(x, list | tuple | np.ndarray):
        return [_plain(item) for item in x]
    if isinstance(x, np.generic):
        if math.isnan(x):
            return "NaN"
        if math.isinf(x):
            return "Infinity" if x.item() > 0 else "-Infinity"
        return int(x) if x.dtype == bool else x.item()
    return x
