"""The backward pass: the chain rule, applied to each edge of the graph, newest node first."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import Context
from heapq import heappop, heappush
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy import float64

from minigrad.engine.small_reads import put_off, take_up
from minigrad.engine.unselected import masked_rules
from minigrad.ops.indexing import getitem
from minigrad.ops.logic import _where
from minigrad.ops.op import Tensor
from minigrad.ops.shapes import astype, unbroadcast

if TYPE_CHECKING:
    from minigrad.engine.value import Value

#: Told of each edge as it is taken: (node, position of the input, upstream gradient, what the rule
#: gave, the contribution once broadcast axes are summed away, the input's running total).
#: The last three are None for an edge that small_reads.py put off.
Listener: TypeAlias = Callable[["Value", int, Any, Any, Any, Any], None]


def chain_rule(
    root: Value,
    seed: Tensor,
    since: int = 0,
    arguments: Callable[[Value], tuple[Any, ...]] | None = None,
    listen: Listener | None = None,
) -> dict[Value, Tensor]:
    """The gradient of ``root`` by each Value that it depends on. No Value is changed.

    Values made before the time ``since`` count as constants. Rules run on the saved arrays, unless
    ``arguments`` supplies Values: then the gradients are graphs, and can be differentiated again.
    """
    grads = {root: seed}
    # A node is newer than its inputs. So when it is the newest left, its gradient is complete.
    waiting: list[tuple[int, Any]] = [(-root._order, root)] if root._op else []
    selected: dict[Value, Tensor] = {}  # see unselected.py
    reads: dict[Value, list[Any]] = {}  # see small_reads.py
    while waiting:
        node = heappop(waiting)[1]
        op = node._op
        if reads:
            take_up(reads, node, grads)
        args = (grads[node],) + (node._saved if arguments is None else arguments(node))
        rules = op.rules
        if selected or op is _where:
            rules = masked_rules(node, args, selected, grads)
        i = -1
        for source in node._inputs:
            i += 1
            if source is None or not source.requires_grad or source._order < since:
                continue
            total = grads.get(source)
            if total is None and source._op is not None:
                heappush(waiting, (-source._order, source))
            if op is getitem and put_off(reads, node, args, grads):
                given = part = total = None
            else:
                given = part = rules[i](*args)
                if type(part) is not float64 or type(source._data) is not float64:
                    part = _fitted(part, source._data)
                grads[source] = total = part if total is None else total + part
            if listen is not None:
                listen(node, i, args[0], given, part, total)
    while reads:
        take_up(reads, next(iter(reads)), grads)
    return grads


# An infinite slope is a result, which `diagnose` can explain, so NumPy must not warn of it.
backpropagate = np.errstate(all="ignore")(chain_rule)
#: The same silence at a third of the cost, for a pass that needs no other context.
QUIET = Context()
QUIET.run(np.seterr, all="ignore")


def _fitted(gradient: Tensor, data: Any) -> Tensor:
    """A gradient in the shape and dtype of the data that it belongs to."""
    if gradient.shape != data.shape:
        gradient = unbroadcast(gradient, data.shape)
    return gradient if gradient.dtype is data.dtype else astype(gradient, data.dtype)
