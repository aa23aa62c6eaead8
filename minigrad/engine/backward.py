"""The backward pass: the chain rule, applied along each edge of the graph that value.py recorded.

The root is the Value that we differentiate, such as a loss. A `Node` is any Value in its graph, and
a node's gradient is ∂root/∂node. Two facts give them all.

1. Along one edge, multiply: ∂root/∂node · ∂node/∂input is what the node contributes to its input.
2. Where a Value was used more than once, add: its gradient is the sum of those contributions.
"""

from collections.abc import Callable, Container
from heapq import heappop, heappush
from typing import TypeAlias

from minigrad.engine.notes import Node
from minigrad.ops.op import Tensor
from minigrad.ops.shapes import sum_to_match


def pull_back(node: Node, i: int, g: Tensor) -> Tensor:
    """What the gradient ``g`` of a node contributes to its input number ``i``.

    This is fact 1, and each op has a rule for it. For tensors, ∂node/∂input is a Jacobian matrix,
    and the rule gives the vector-Jacobian product (VJP) without ever building that matrix.
    """
    rule = node._op.rules[i]
    return rule(g, *node._saved)


#: The second hook: a function like `pull_back`, most often a wrapper around it, as one that writes
#: each step down. It may return None, to send nothing along an edge.
Pull: TypeAlias = Callable[[Node, int, Tensor], Tensor | None]


def chain_rule(
    root: Node, seed: Tensor, pull: Pull = pull_back, keep: Container[Node] | None = None
) -> dict[Node, Tensor]:
    """∂root/∂node for each node behind ``root``, starting from the ``seed``: 1 for a scalar root.

    A node may pass its gradient on only once it is complete, that is, after all the nodes that used
    it have had their turn. Those were all made later than it was. So we always take the newest node
    that is waiting. That is a reverse topological order, with no recursion and no sorting first.

    A caller who wants only some gradients names them in ``keep``, and so saves memory.
    """
    grads = {root: seed}  # the sums so far. As a key, a Value goes by identity.
    waiting = [(-root._order, root)]  # a heap pops its smallest entry, and no two orders are equal
    while waiting:
        _, node = heappop(waiting)
        g = grads[node]

        for i, source in enumerate(node._inputs):
            if source is None or not source._requires_grad:
                continue  # this input is a plain number or a constant
            part = pull(node, i, g)
            if part is None:
                continue
            # Broadcasting uses an entry many times, which is fact 2. For a bias of shape (10,) that
            # was added to 32 rows, this sums a part of shape (32, 10) over those rows.
            part = sum_to_match(part, source._data)
            if source in grads:
                grads[source] = grads[source] + part  # fact 2. In x * x, both edges lead to x.
            else:
                grads[source] = part
                if source._inputs:  # a leaf has nothing to pass its gradient on to
                    heappush(waiting, (-source._order, source))

        if keep is not None and node not in keep:
            del grads[node]  # it has been passed on, so nothing else will need it
    return grads
