"""A plug-in for `pull`: an entry that `where` did not select adds exactly nothing to a gradient.

`where` sends such an entry a gradient of 0. If the op behind it has an infinite or NaN slope there,
as √x has in ``where(x > 0, sqrt(x), x)`` at −1, the product is NaN. Calling every 0·∞ zero would
hide real ones. So we follow the mask of selected entries back through the ops that work entry by
entry, rearrange or reduce, and clear only the other entries. Indexing, as in ``log(x)[x > 0]``,
selects in the same way.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from minigrad.engine.backward import Pull
from minigrad.engine.notes import Node
from minigrad.ops.indexing import getitem
from minigrad.ops.logic import _where, logical_not, logical_or
from minigrad.ops.op import Tensor
from minigrad.ops.shapes import astype, broadcast_to, kept, unbroadcast

_NEAR = 4  # views in a row


class _Use(NamedTuple):
    """An edge from ``node`` to its input ``i``, along which only some entries count."""

    node: Node
    i: int
    mask: Tensor  # of the node's own entries; None if they all count


class Masks:
    def __init__(
        self, root: Node, pull: Pull, arguments: Callable[[Node], tuple[Any, ...]]
    ) -> None:
        self._root, self._pull, self._arguments = root, pull, arguments
        self._masked_uses: dict[Node, list[_Use]] = {}
        self._use_counts: Counter[Node] | None = None
        self._node, self._mask = None, None  # the node whose turn it is

    def pull(self, node: Node, i: int, g: Tensor) -> Tensor:
        part = self._pull(node, i, g)
        if node is not self._node:
            self._node = node
            self._mask = self._mask_of(node) if node in self._masked_uses else None
        mask, op = self._mask, node._op
        if mask is None and not selects(node):
            return part
        source = node._inputs[i]
        if _follows_masks(source._op):
            self._masked_uses.setdefault(source, []).append(_Use(node, i, mask))
        if op is _where or op.rearranges or part is g:  # these multiply by no slope
            return part
        return _where(self._lined_up(node, mask), part, 0)

    def _mask_of(self, node: Node) -> Tensor:
        """The entries that count, which are those that count in any use. None stands for all."""
        uses = self._masked_uses.pop(node)
        if self._use_counts is None:
            self._use_counts = _count_uses(self._root)
        if len(uses) < self._use_counts[node]:
            return None
        mask = self._mask_along(uses[0])
        for use in uses[1:]:
            mask = logical_or(mask, self._mask_along(use))
        return mask

    def _mask_along(self, use: _Use) -> Tensor:
        """The entries of the input that count in one use."""
        node, i, mask = use
        shape = node._inputs[i].shape
        if node._op.rearranges:  # its rule moves any tensor back to where the entries came from
            ones = astype(broadcast_to(True if mask is None else mask, node.shape), node.dtype)
            return unbroadcast(self._pull(node, i, ones), shape) > 0
        if node._op.reduces:
            return self._lined_up(node, mask)
        if node._op is _where:
            condition = self._arguments(node)[1]
            chosen = condition if i == 1 else logical_not(condition)
            mask = chosen if mask is None else chosen & mask
        if shape == node.shape:
            return mask
        return unbroadcast(broadcast_to(mask, node.shape), shape) > 0

    def _lined_up(self, node: Node, mask: Tensor) -> Tensor:
        """A node's mask, in a shape that broadcasts against what its rule gives."""
        if not node._op.reduces or mask.ndim == 0:
            return mask
        _, x, axes, *_ = node._saved
        return kept(broadcast_to(mask, node.shape), x, axes)


def selects(node: Node) -> bool:
    """Whether a mask starts here. Indexing is common, so it counts only where a NaN is near."""
    if node._op is not getitem:
        return node._op is _where
    for _ in range(_NEAR):
        node = node._inputs[0]
        if node is None or node._op is None:
            return False
        if not node._op.is_view:
            return bool(node._op.has_poles)
    return False


def _follows_masks(op: Any) -> bool:
    return op is not None and (op.elementwise or op.rearranges or op.reduces)


def _count_uses(root: Node) -> Counter[Node]:
    """How many edges bring a gradient to each node."""
    counts: Counter[Node] = Counter()
    found = [root]
    for node in found:
        for source in node._inputs:
            if source is not None and source._requires_grad and source._op is not None:
                if source not in counts:
                    found.append(source)
                counts[source] += 1
    return counts
