"""A plug-in for `pull`: the small reads of a loop over ``v[i]`` go back as one.

The gradient of ``v[i]`` is as large as ``v``, so n of them would cost n². All but the first wait
until the gradient of ``v`` is needed, and then count as a single read of all their entries.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from minigrad.engine.backward import Pull
from minigrad.engine.notes import Node
from minigrad.ops.indexing import getitem
from minigrad.ops.joining import concatenate
from minigrad.ops.op import Tensor
from minigrad.ops.shapes import ravel, reshape

_LARGE = 1024  # entries: below this, a whole gradient costs no more than the bookkeeping
_SMALL = 1 / 32  # of the tensor


class _Read(NamedTuple):
    g: Tensor
    key: tuple[Any, ...]


def is_small_read(node: Node) -> bool:
    if node._op is not getitem:
        return False
    size = node._saved[1].size
    return bool(size >= _LARGE and node._data.size <= size * _SMALL)


class DeferredReads:
    def __init__(self, pull: Pull, arguments: Callable[[Node], tuple[Any, ...]]) -> None:
        self._pull, self._arguments = pull, arguments
        self._reads: dict[Node, list[_Read]] = {}
        self._totals: dict[Node, Tensor] = {}  # the whole gradients of those that were flushed

    def pull(self, node: Node, i: int, g: Tensor) -> Tensor:
        if node in self._reads:
            g = self._flushed(node, g)
        if is_small_read(node):
            source = node._inputs[0]
            if source in self._reads:
                self._reads[source].append(_Read(g, self._arguments(node)[2:]))
                return None
            self._reads[source] = []  # the first goes back at once, so that the loop gets there
        return self._pull(node, i, g)

    def flush_reads(self, grads: dict[Node, Tensor]) -> None:
        """Complete the gradients that a pass has found."""
        for node in self._reads:
            if node in grads:
                grads[node] = self._flushed(node, grads[node])

    def _flushed(self, node: Node, g: Tensor) -> Tensor:
        if self._reads[node]:
            self._totals[node] = g + _as_one_read(node, self._reads[node])
            self._reads[node] = []
        return self._totals.get(node, g)


def _as_one_read(source: Node, reads: list[_Read]) -> Tensor:
    places = np.arange(source.size).reshape(source.shape)
    key = concatenate([ravel(getitem(places, *read.key)) for read in reads])
    g = concatenate([ravel(read.g) for read in reads])
    rule: Any = getitem.rules[0]
    return reshape(rule(g, None, places.ravel(), key), source.shape)
