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
    arguments: Callable[[Value, Tensor], tuple[Any, ...]] | None = None,
    listen: Listener | None = None,
) -> dict[Value, Tensor]:
    """The gradient of ``root`` by each Value that it depends on. No Value is changed.

    Values made before the time ``since`` count as constants. Rules run on the saved arrays, unless
    ``arguments`` supplies Values: then the gradients are graphs, and can be differentiated again.
    """
    grads = {root: seed}
    # A node is newer than its inputs. So when it is the newest left, its gradient is complete.
    # Most nodes turn up in rising order and wait on a stack; a heap sorts the stragglers.
    stack: list[Any] = [root] if root._op else []
    heap: list[tuple[int, Any]] = []
    selected: dict[Value, Tensor] = {}  # see unselected.py
    reads: dict[Value, list[Any]] = {}  # see small_reads.py
    while stack or heap:
        if heap and (not stack or -heap[0][0] > stack[-1]._order):
            node = heappop(heap)[1]
        else:
            node = stack.pop()
        if reads:
            take_up(reads, node, grads)
        op = node._op
        args = arguments(node, grads[node]) if arguments else (grads[node],) + node._saved  # noqa: RUF005
        rules: Any = (
            masked_rules(node, args, selected, grads) if selected or op is _where else op.rules
        )

        i = -1
        for source in node._inputs:
            i += 1
            if source is None or not source.requires_grad or source._order < since:
                continue
            reached = source in grads
            if not reached and source._op is not None:
                if stack and stack[-1]._order > source._order:
                    heappush(heap, (-source._order, source))
                else:
                    stack.append(source)
            if op is getitem and put_off(reads, node, args, grads):
                given = part = total = None
            else:
                given = part = rules[i](*args)
                data = source._data
                if type(part) is not float64 or type(data) is not float64:
                    if part.shape != data.shape:
                        part = unbroadcast(part, data.shape)
                    if part.dtype is not data.dtype:
                        part = astype(part, data.dtype)
                grads[source] = total = grads[source] + part if reached else part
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
