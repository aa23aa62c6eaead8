"""The traced program as a list of nodes, kept free of repeated and needless work."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from minigrad.ops.op import Op

_ARITHMETIC = {"add", "subtract", "multiply", "divide"}
_MAY_CHANGE_NOTHING = {"identity", "stop_gradient", "cast", "reshape", "broadcast_to"}
_ALLOCATING = {"matmul", "linear", "sum", "sum_of_rows", "mean", "outer", "scatter"}
_PYTHONS_NUMBERS = (float, int, bool)


class Node:
    """An input, a constant or the result of an op. Arguments are Nodes or literal settings."""

    __slots__ = (  # noqa: RUF023
        "op", "args", "operands", "shape", "dtype", "weak",
        "constant", "fresh", "is_random", "name", "may_join", "phase",
    )  # fmt: skip

    def __init__(self, example: Any, op: Op | None = None, args: tuple[Any, ...] = ()) -> None:
        self.weak = type(example) in _PYTHONS_NUMBERS  # and so widens nothing
        example = example if isinstance(example, np.generic) else np.asarray(example)
        self.shape: tuple[int, ...] = example.shape
        self.dtype: np.dtype[Any] = example.dtype
        self.define(op, args)
        self.constant: Any = None
        self.fresh = False  # whether it is sure to be a new array, and no view of another
        self.is_random = False
        self.name: str | None = None
        self.may_join = False  # whether its name is too slight to deserve a line
        self.phase = "forward"

    def define(self, op: Op | None, args: tuple[Any, ...]) -> None:
        self.op: Any = op
        self.args = args
        operands = [arg for arg in args if type(arg) is Node]
        self.operands: tuple[Node, ...] = args if len(operands) == len(args) else tuple(operands)

    def is_like(self, other: Any) -> bool:
        return (
            type(other) is Node
            and self.shape == other.shape
            and self.dtype == other.dtype
            and self.weak == other.weak
        )


class Listing(NamedTuple):
    """A whole program: ``def name(inputs): nodes; return results``."""

    name: str
    inputs: list[Node]
    nodes: list[Node]
    results: list[Node]


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.phase = "forward"
        self.generators: set[Node] = set()  # of random numbers
        self._known: dict[Any, Node] = {}

    def constant(self, data: Any) -> Node:
        node = Node(data)
        node.constant = data
        if node.weak or data.size > 256:
            return node
        return self._known.setdefault((node.shape, node.dtype, data.tobytes()), node)

    def add(self, op: Op, args: Iterable[Any], out: Any) -> Node:
        """The node for ``op(*args)``, whose value in this trace is ``out``."""
        node = Node(out, op, tuple(args))
        if all(x.constant is not None for x in node.operands):
            return self.constant(out)
        if op.built_in and (simpler := _simplified(node, op)) is not None:
            return simpler
        key = (op, *[x if type(x) is Node else repr(x) for x in node.args])
        if not self.generators.isdisjoint(node.operands):
            node.is_random = True
        elif key in self._known:
            return self._known[key]
        node.phase = self.phase
        node.fresh = type(out) is np.ndarray and _allocates(op)
        self._known[key] = node
        self.nodes.append(node)
        return node

    def needed_for(self, results: list[Node]) -> list[Node]:
        """The ops that the results depend on, and all random draws, in order."""
        needed = set(results)
        kept = []
        for node in reversed(self.nodes):
            if node in needed or node.is_random:
                needed.update(node.operands)
                kept.append(node)
        return kept[::-1]


def _allocates(op: Op) -> bool:
    if op.elementwise:
        return op.built_in and op.name not in _MAY_CHANGE_NOTHING
    return op.built_in and op.name in _ALLOCATING


def _simplified(node: Node, op: Op) -> Node | None:
    """An existing node with exactly the numbers of ``node``, if there is one."""
    if op.name in _ARITHMETIC:
        left, right = node.args
        left = _without_copies(left, right, node)
        right = _without_copies(right, left, node)
        if left is not node.args[0] or right is not node.args[1]:
            node.define(op, (left, right))
    first = node.args[0]
    same = None
    if (
        op.name in _MAY_CHANGE_NOTHING
        or (op.name == "sum" and node.args[1] == ())
        or (op.name in ("multiply", "divide", "power") and _is_one(node.args[1]))
    ):
        same = first
    elif op.name == "multiply" and _is_one(first):
        same = node.args[1]
    elif op.name in ("transpose", "negative") and first.op is op:
        same = first.args[0]
    return same if node.is_like(same) else None


def _is_one(x: Any) -> bool:
    return type(x) in (int, float) and x == 1


def _without_copies(x: Any, other: Any, result: Node) -> Any:
    """One number in place of an operand full of it, where the other operand sets the shape."""
    if type(x) is not Node:
        return x
    if x.op is not None and x.op.name == "broadcast_to" and x.op.built_in:
        number = x.args[0]
    elif x.constant is not None and result.dtype.kind == "f" and is_uniform(x.constant):
        number = np.asarray(x.constant).item(0)
    else:
        return x
    return number if result.is_like(other) and other.constant is None else x


def is_uniform(data: Any) -> bool:
    array = np.asarray(data)
    return array.size > 0 and array.tobytes() == bytes(array.flat[0].tobytes()) * array.size
