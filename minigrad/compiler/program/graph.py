"""The traced program as a list of nodes, kept free of repeated and needless work."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from minigrad import ops
from minigrad.ops import shapes
from minigrad.ops.op import Op

_MOST_SHARED = 256  # entries of a constant that is looked up, so that equal ones are one node


class TensorType(NamedTuple):
    """All that is known of a tensor before the program runs."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    weak: bool = False  # it is a Python number, which takes the dtype of the array that it meets

    @staticmethod
    def of(example: Any) -> TensorType:
        array = example if isinstance(example, np.generic) else np.asarray(example)
        return TensorType(array.shape, array.dtype, type(example) in (float, int, bool))

    def example(self) -> Any:
        """Ones for floats, which can be divided by. Else zeros, which are valid indices."""
        array = np.full(self.shape, self.dtype.kind == "f", self.dtype)
        return array.item() if self.weak else array[()]


class Node:
    """An input, a constant or the result of an op. Arguments are Nodes or literal settings."""

    __slots__ = (  # noqa: RUF023
        "op", "args", "operands", "type", "shape", "dtype", "weak",
        "constant", "fresh", "is_random", "name", "may_inline", "phase",
    )  # fmt: skip

    def __init__(self, example: Any, op: Op | None = None, args: tuple[Any, ...] = ()) -> None:
        self.type = TensorType.of(example)
        self.shape, self.dtype, self.weak = self.type
        self.define(op, args)
        self.constant: Any = None
        self.fresh = False  # whether it is sure to be a new array, and no view of another
        self.is_random = False
        self.name: str | None = None
        self.may_inline = False  # whether its name is too slight to deserve a line
        self.phase = "forward"

    def define(self, op: Op | None, args: tuple[Any, ...]) -> None:
        self.op: Any = op
        self.args = args
        operands = [arg for arg in args if type(arg) is Node]
        self.operands: tuple[Node, ...] = args if len(operands) == len(args) else tuple(operands)

    def is_like(self, other: Any) -> bool:
        return type(other) is Node and self.type == other.type


class Listing(NamedTuple):
    """A whole program: ``def name(inputs): nodes; return results``."""

    name: str
    inputs: list[Node]
    nodes: list[Node]
    results: list[Node]

    def copy(self) -> Listing:
        """With nodes of its own, which a back end may redefine. Constants are shared."""
        new = {node: copy.copy(node) for node in self.inputs + self.nodes}
        for node in self.inputs:
            new[node].define(None, ())
            new[node].fresh = False
        for node in self.nodes:
            args = [new.get(x, x) if type(x) is Node else x for x in node.args]
            new[node].define(node.op, tuple(args))
        inputs, nodes = [new[x] for x in self.inputs], [new[x] for x in self.nodes]
        return Listing(self.name, inputs, nodes, [new.get(x, x) for x in self.results])


class Graph:
    """Collects nodes as they are traced. It folds constants, and reuses a node that it has seen."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.phase = "forward"
        self.generators: set[Node] = set()  # of random numbers
        self._known: dict[Any, Node] = {}

    def constant(self, data: Any) -> Node:
        node = Node(data)
        node.constant = data
        if node.weak or data.size > _MOST_SHARED:
            return node
        return self._known.setdefault((node.shape, node.dtype, data.tobytes()), node)

    def add(self, op: Op, args: Iterable[Any], out: Any) -> Node:
        """The node for ``op(*args)``, whose value in this trace is ``out``."""
        node = Node(out, op, tuple(args))
        if all(x.constant is not None for x in node.operands):
            return self.constant(out)
        if op.built_in and (simpler := _simplified(node, op)) is not None:
            return simpler
        key = (op, *map(key_of, node.args))
        if not self.generators.isdisjoint(node.operands):
            node.is_random = True
        elif key in self._known:
            return self._known[key]
        node.phase = self.phase
        node.fresh = type(out) is np.ndarray and op.allocates
        self._known[key] = node
        self.nodes.append(node)
        return node

    def needed_for(self, results: list[Node]) -> list[Node]:
        """The ops that the results depend on, all random draws and all checks, in order."""
        needed = set(results)
        kept = []
        for node in reversed(self.nodes):
            if node in needed or node.is_random or _may_raise(node):
                needed.update(node.operands)
                kept.append(node)
        return kept[::-1]


def _may_raise(node: Node) -> bool:
    """Whether eager code would refuse some numbers here: a bad target, say, or a bad index."""
    op = node.op
    if not op.rearranges:
        return bool(op.checks_numbers)
    varying = {i for i, x in enumerate(node.args) if type(x) is Node and x.constant is None}
    return 0 in varying and not varying <= op.operands


def _simplified(node: Node, op: Op) -> Node | None:
    """An existing node with exactly the numbers of ``node``, if there is one."""
    if op in (ops.add, ops.subtract, ops.multiply, ops.divide):
        left, right = node.args
        left = _without_copies(left, right, node)
        right = _without_copies(right, left, node)
        if left is not node.args[0] or right is not node.args[1]:
            node.define(op, (left, right))
    same = _unchanged_operand(op, *node.args)
    return same if node.is_like(same) else None


def _unchanged_operand(op: Op, first: Any, second: Any = None, *_: Any) -> Any:
    """The node that is the op's result too, provided that the two have one shape and dtype."""
    if op.is_identity or op is shapes._reshape or op is shapes._broadcast_to:
        return first
    if op is shapes._sum and second == ():
        return first
    if op in (ops.multiply, ops.divide, ops.power) and _is_one(second):
        return first
    if op is ops.multiply and _is_one(first):
        return second
    if op in (shapes._transpose, ops.negative) and first.op is op:
        return first.args[0]
    return None


def is_literal(x: Any) -> bool:
    """Whether it is a setting or a number that its ``repr`` describes in full."""
    if type(x) in (tuple, list):
        return all(map(is_literal, x))
    if type(x) is slice:
        return is_literal((x.start, x.stop, x.step))
    if x is None or x is ...:
        return True
    return type(x) in (bool, int, float, str) or isinstance(x, np.number | np.bool_ | np.dtype)


def key_of(arg: Any) -> Any:
    """Equal only for arguments that are sure to be the same: 1, 1.0 and True are not."""
    if type(arg) is Node:
        return arg
    return repr(arg) if is_literal(arg) else id(arg)


def _is_one(x: Any) -> bool:
    return type(x) in (int, float) and x == 1


def _without_copies(x: Any, other: Any, result: Node) -> Any:
    """One number in place of an operand full of it, where the other operand sets the shape."""
    if type(x) is not Node:
        return x
    if x.op is shapes._broadcast_to:
        number = x.args[0]
    elif x.constant is not None and result.dtype.kind == "f" and is_uniform(x.constant):
        number = np.asarray(x.constant).item(0)
    else:
        return x
    return number if result.is_like(other) and other.constant is None else x


def is_uniform(data: Any) -> bool:
    array = np.asarray(data)
    return array.size > 0 and array.tobytes() == bytes(array.flat[0].tobytes()) * array.size
