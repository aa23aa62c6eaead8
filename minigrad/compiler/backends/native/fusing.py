"""Gather the nodes that a kernel can do into as few kernels as possible."""

from collections import defaultdict
from typing import Any

from minigrad.compiler.backends.native.building import built
from minigrad.compiler.backends.native.kernels import Kernel
from minigrad.compiler.backends.native.lowering import kind, lowered
from minigrad.compiler.program.graph import Listing, Node
from minigrad.ops.op import Op

MOST_NODES = 1500  # Numba needs about a second per hundred: a longer program runs as plain NumPy


def _item(results: Any, i: int) -> Any:
    return results[i]


_ITEM = Op(_item, ())


def fused(listing: Listing) -> Listing:
    """The same program, with a call to a kernel in place of each run of nodes that one can do."""
    if len(listing.nodes) > MOST_NODES:
        return listing
    nodes, results = lowered(listing)
    readers: dict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        for operand in node.operands:
            readers[operand].append(node)
    stages = _stages(nodes, _native(nodes, readers, set(results)))
    program = []
    for stage, members in sorted(stages.items()):
        if stage % 2:
            inside = set(members)
            wanted = [n for n in members if n in results or not inside.issuperset(readers[n])]
            members = _call(Kernel(members, wanted))
        program += members
    return listing._replace(nodes=program, results=results)


def _native(nodes: list[Node], readers: dict[Node, list[Node]], results: set[Node]) -> set[Node]:
    native: set[Node] = set()
    for node in reversed(nodes):
        how = kind(node)
        # A view costs NumPy nothing, whereas a kernel would have to copy it out.
        if how and (how != "view" or native.issuperset(readers[node])):
            native.add(node)
    return native


def _stages(nodes: list[Node], native: set[Node]) -> dict[int, list[Node]]:
    """Each node in the earliest stage that can have it. Odd stages are kernels."""
    stage_of: dict[Node, int] = {}
    stages: dict[int, list[Node]] = defaultdict(list)
    last_draw = 0
    for node in nodes:
        stage = max((stage_of.get(x, 0) for x in node.operands), default=0)
        if node.is_random:  # draws keep their order
            stage = last_draw = max(stage + stage % 2, last_draw)
        stage_of[node] = stage + (stage % 2 != (node in native))
        stages[stage_of[node]].append(node)
    return stages


def _call(kernel: Kernel) -> list[Node]:
    """A node that runs the kernel. The nodes that it computes now only pick out their results."""
    op = Op(built(kernel), ())
    op.built_in = False
    call = Node(None, op, tuple(kernel.inputs.values()))
    call.name = "results"
    for i, node in enumerate(kernel.outputs.values()):
        node.define(_ITEM, (call, i))
        node.fresh = True
    return [call, *kernel.outputs.values()]
