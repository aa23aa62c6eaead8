"""Where a kernel keeps the numbers of each node."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from minigrad.compiler.program.graph import Node


class Place(NamedTuple):
    """Memory behind the pointer ``name``, or for one number just the variable of that name."""

    name: str
    offset: int | None = None  # None for a variable
    strides: tuple[int, ...] = ()  # in entries

    def at(self, shape: tuple[int, ...], indices: list[str]) -> str:
        """The entry for these loop indices. Axes that ``shape`` lacks are broadcast."""
        if self.offset is None:
            return self.name
        terms = [str(self.offset)] if self.offset else []
        for n, stride, i in zip(shape[::-1], self.strides[::-1], indices[::-1], strict=False):
            if n > 1 and stride:
                terms.append(i if stride == 1 else f"{i} * {stride}")
        return f"{self.name}[{' + '.join(terms) or 0}]"

    def is_packed(self, shape: tuple[int, ...]) -> bool:
        axes = zip(shape, self.strides, _packed(shape), strict=False)
        return self.offset is not None and all(n == 1 or a == b for n, a, b in axes)

    def viewed_by(self, node: Node) -> Place:
        """The place of a view. NumPy works out its strides, on an array that has ours.

        Raises ValueError for a reshape that cannot do without a copy.
        """
        if self.offset is None:
            return self
        byte = np.zeros(1, np.int8)  # never read, so the strides may lead anywhere
        probe = np.lib.stride_tricks.as_strided(byte, node.args[0].shape, self.strides)
        view = _view(node, probe)
        return Place(self.name, self.offset + view.ctypes.data - probe.ctypes.data, view.strides)

    def for_blas(self, shape: tuple[int, ...]) -> tuple[int, int] | None:
        """How BLAS can read a matrix as its transpose: its flag, and the leading stride."""
        if self.offset is None:
            return None
        (rows, columns), (down, across) = shape, self.strides
        if (across == 1 or columns == 1) and (down >= columns or rows == 1):
            return ord("N"), down if rows > 1 else columns
        if (down == 1 or rows == 1) and (across >= rows or columns == 1):
            return ord("T"), across if columns > 1 else rows
        return None


def outside(name: str, node: Node) -> Place:
    """The place of an input or an output."""
    return Place(name, 0, _packed(node.shape)) if node.shape else Place(name)


class Workspace:
    """One array for each dtype, with all of a kernel's constants and its room to work."""

    def __init__(self) -> None:
        self._blocks: dict[str, list[Any]] = {}

    def room(self, node: Node, contents: Any = 0) -> Place:
        name = f"work_{node.dtype}"
        blocks = self._blocks.setdefault(name, [])
        place = Place(name, sum(map(len, blocks)), _packed(node.shape))
        blocks.append(np.full(node.shape, contents, node.dtype).ravel())
        return place

    def arrays(self) -> dict[str, Any]:
        return {name: np.concatenate(blocks) for name, blocks in self._blocks.items()}


def _packed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[i + 1 :]) for i in range(len(shape)))


def _view(node: Node, probe: Any) -> Any:
    name, settings = node.op.name, node.args[1:]
    if name == "reshape":
        return np.reshape(probe, settings[0], copy=False)
    if name == "broadcast_to":
        return np.broadcast_to(probe, settings[0])
    if name == "getitem":  # the ellipsis keeps a single entry a view
        return probe[settings if ... in settings else (*settings, ...)]
    return node.op.forward(probe, *settings) if probe.ndim else probe
