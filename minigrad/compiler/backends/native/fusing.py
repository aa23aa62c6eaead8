"""Gather the nodes that a kernel can do into as few kernels as possible."""

import warnings
from collections import defaultdict
from typing import Any

from minigrad.compiler.backends.native.kernel import Kernel
from minigrad.compiler.backends.native.numpy_loops import has_loop
from minigrad.compiler.backends.native.scheduling import can_share_a_loop
from minigrad.compiler.backends.native.self_test import obstacle
from minigrad.compiler.backends.tuning import ITEM
from minigrad.compiler.program.builder import DTYPES, Builder, CannotLower
from minigrad.compiler.program.graph import Graph, Listing, Node, key_of
from minigrad.compiler.program.instructions import Instruction
from minigrad.compiler.program.lowering import lower_node
from minigrad.ops.op import Op

MOST_NODES = 20_000  # a longer program would take too long to compile, and runs as plain NumPy


def fused(listing: Listing) -> Listing:
    """The same program, with a call to a kernel in place of each run of nodes that one can do."""
    if len(listing.nodes) > MOST_NODES:
        return listing
    if reason := obstacle():
        warnings.warn(f"native=True has no effect here: {reason}", stacklevel=2)
        return listing
    listing = _with_early_draws(listing)
    readers: dict[Node, list[Node]] = defaultdict(list)
    for node in listing.nodes:
        for operand in node.operands:
            readers[operand].append(node)
    stages = _stages(listing.nodes, _native(listing.nodes, readers))
    results = set(listing.results)
    nodes = []
    for stage, members in sorted(stages.items()):
        inside = set(members)
        wanted = [x for x in members if x in results or not inside.issuperset(readers[x])]
        if _is_for_a_kernel(stage) and wanted and not all(x.op.is_view for x in members):
            nodes += _call(members, wanted)
        else:
            nodes += members
    return listing._replace(nodes=nodes)


def _with_early_draws(listing: Listing) -> Listing:
    """A copy in which no draw waits for its first argument, of which it needs only the shape."""
    listing = listing.copy()
    for node in listing.nodes:
        like = node.args[0] if node.op.is_random else None
        if type(like) is Node and like.op is not None:
            blank = Graph().constant(like.type.example())
            node.define(node.op, (blank, *node.args[1:]))
    return listing


def _native(nodes: list[Node], readers: dict[Node, list[Node]]) -> set[Node]:
    """The nodes that go into kernels."""
    native: set[Node] = set()
    images: set[Node] = set()
    verdicts: dict[Any, bool] = {}
    for node in nodes:
        key = node.op, *map(_signature, node.args)
        if key not in verdicts:
            verdicts[key] = _is_supported(node)
        if verdicts[key] and images.isdisjoint(node.operands):
            native.add(node)
        elif len(node.shape) >= 4 and not node.is_random:
            # Convolutions lay images out in an order of their own. NumPy's ops keep to it,
            # whereas a kernel would have to copy them there and back.
            images.add(node)
    for node in reversed(nodes):
        # A view costs NumPy nothing, whereas a kernel would have to copy it out.
        if node.op.is_view and not native.issuperset(readers[node]):
            native.discard(node)
    return native


def _signature(arg: Any) -> Any:
    """All about an argument on which it depends whether its op can be lowered."""
    return arg.type if type(arg) is Node and arg.constant is None else key_of(arg)


def _is_supported(node: Node) -> bool:
    """Try it. Arithmetic on Python's own numbers stays with Python, which raises on 1/0."""
    if node.weak and not (node.op.is_identity and node.dtype.kind == "f"):
        return False
    if not node.op.built_in or node.dtype.name not in DTYPES or 0 in node.shape:
        return False
    builder = Builder()

    def blank(x: Any) -> Any:
        if type(x) is not Node:
            return x
        return builder.empty(x.shape, x.dtype) if x.constant is None else x.constant

    try:
        lower_node(builder, node, list(map(blank, node.args)))
    except CannotLower:
        return False
    return all(map(_has_code, builder.instructions))


def _has_code(instruction: Instruction) -> bool:
    is_ours = instruction.name in ("matmul", "scatter", "put") or can_share_a_loop(instruction)
    return is_ours or has_loop(instruction)


def _is_for_a_kernel(stage: int) -> bool:
    """NumPy and kernels take turns, and NumPy begins."""
    return stage % 2 == 1


def _stages(nodes: list[Node], native: set[Node]) -> dict[int, list[Node]]:
    """Each node in the earliest stage that can have it."""
    stage_of: dict[Node, int] = {}
    stages: dict[int, list[Node]] = defaultdict(list)
    last_draw = 0
    for node in nodes:
        stage = max((stage_of.get(x, 0) for x in node.operands), default=0)
        if _is_for_a_kernel(stage) != (node in native):
            stage += 1
        if node.is_random:  # draws keep their order
            stage = last_draw = max(stage, last_draw)
        stage_of[node] = stage
        stages[stage].append(node)
    return stages


def _call(members: list[Node], wanted: list[Node]) -> list[Node]:
    """A node that runs the kernel. The nodes that it computes now only pick out their results."""
    inside = set(members)
    operands = dict.fromkeys(x for node in members for x in node.operands)
    inputs = [x for x in operands if x not in inside and x.constant is None]
    kernel = Kernel(Listing("kernel", inputs, members, wanted).copy())
    call = Node(None, Op(kernel.run, (), built_in=False), tuple(inputs))
    call.name = "results"
    for i, node in enumerate(wanted):
        node.define(ITEM, (call, i))
        node.fresh = True
    return [call, *wanted]
