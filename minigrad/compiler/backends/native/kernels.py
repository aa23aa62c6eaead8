"""Write a run of nodes as the lines of one Numba function: loops over raw memory."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.compiler.backends.native import machine
from minigrad.compiler.backends.native.lowering import kind, scalar_template
from minigrad.compiler.backends.native.places import Place, Workspace, outside
from minigrad.compiler.backends.native.templates import ATOM
from minigrad.compiler.backends.syntax import literal
from minigrad.compiler.program.graph import Node


class Kernel:
    """Elementwise nodes of one shape share a loop, and only what is needed later is stored."""

    def __init__(self, nodes: list[Node], outputs: list[Node]) -> None:
        operands, inside = [x for node in nodes for x in node.operands], set(nodes)
        given = [x for x in dict.fromkeys(operands) if x not in inside]
        self.inputs = {f"a{i}": x for i, x in enumerate(given) if x.constant is None}
        self.outputs = {f"r{i}": x for i, x in enumerate(outputs)}
        self.lines: list[str] = []
        self.tools: dict[str, Any] = {}  # the functions that the lines call
        self.workspace = Workspace()

        self._places = {x: outside(name, x) for name, x in self.inputs.items()}
        self._places |= {x: self._constant(x) for x in given if x.constant is not None}
        self._homes = {x: outside(name, x) for name, x in self.outputs.items()}
        self._reads = Counter(outputs + operands)
        self._variables = 0
        self._loop: list[Node] = []
        self._write(nodes)

    def _write(self, nodes: list[Node]) -> None:
        for node in nodes:
            self._add(node)
        self._end_loop()
        for node, home in self._homes.items():
            if self._places[node] != home:
                self._copy(node, home)

    # Memory

    def _constant(self, node: Node) -> Place:
        if node.shape:
            return self.workspace.room(node, node.constant)
        number = np.asarray(node.constant).item()
        return Place(f"({number})" if type(number) is int else _number(number, node.dtype))

    def _home(self, node: Node) -> Place:
        home = self._homes.get(node)
        return home if home is not None and node.shape else self.workspace.room(node)

    def _variable(self) -> str:
        self._variables += 1
        return f"v{self._variables}"

    # Nodes

    def _add(self, node: Node) -> None:
        how = kind(node)
        waits = any(x not in self._places for x in node.operands)
        if how in ("elementwise", "gather") and node.shape:
            reads_all = how == "gather" and node.args[0] not in self._places
            if self._loop and (node.shape != self._loop[0].shape or reads_all):
                self._end_loop()
            self._loop.append(node)
            return
        if waits:  # anything else can run ahead of the open loop
            self._end_loop()
        if how == "view":
            self._view(node)
        elif how == "matmul" and _is_small(node):
            self._small_product(node)
        elif how == "matmul":
            self._product(node)
        elif how in ("max", "min"):
            self._extreme(node, how)
        else:
            self._places[node] = Place(self._variable())
            self.lines.append(f"{self._places[node].name} = {self._expression(node, self._scalar)}")

    def _scalar(self, node: Node) -> str:
        return self._places[node].at((), [])

    def _expression(self, node: Node, read: Callable[[Node], str]) -> str:
        """One entry of a node, given how to read the matching entry of an operand."""
        if kind(node) == "gather":
            source, places = node.args
            return self._places[source].at(source.shape, [read(places)])
        text = _on_entries(node, read)
        for name in ("exp", "tanh"):
            if f"np.{name}(" in text:
                text = text.replace(f"np.{name}(", f"{name}(")
                self.tools[name] = machine.function(name)
        if all(x.dtype == np.float64 for x in (node, *node.operands)):
            return text
        return f"np.{'bool_' if node.dtype == bool else node.dtype}({text})"

    def _end_loop(self) -> None:
        members, self._loop = self._loop, []
        if not members:
            return
        inner_reads = Counter(x for node in members for x in node.operands)
        shape, names = members[0].shape, dict[Node, str]()
        is_flat = self._can_be_flat(members)
        lengths = (math.prod(shape),) if is_flat else shape
        indices = [f"i{axis}" for axis in range(len(lengths))]

        def entry(place: Place, own: tuple[int, ...]) -> str:
            if is_flat:
                place, own = place._replace(strides=(1,)), (math.prod(own),)
            return place.at(own, indices)

        body = []
        for node in members:
            text = self._expression(node, lambda x: names.get(x) or entry(self._places[x], x.shape))
            names[node] = self._variable()
            body.append(f"{names[node]} = {text}")
            if self._reads[node] > inner_reads[node]:
                self._places[node] = self._home(node)
                body.append(f"{entry(self._places[node], shape)} = {names[node]}")
        self._nest(lengths, indices, body)

    def _can_be_flat(self, loop: list[Node]) -> bool:
        """Whether one index can run over all axes: all that is read is packed, or one number."""
        shape = loop[0].shape
        outer = [x for node in loop for x in node.operands if x in self._places]
        return all(kind(node) != "gather" for node in loop) and all(
            math.prod(x.shape) == 1 or (x.shape == shape and self._places[x].is_packed(shape))
            for x in outer
        )

    def _nest(self, lengths: tuple[int, ...], indices: list[str], body: list[str]) -> None:
        for n, i in reversed(list(zip(lengths, indices, strict=True))):
            if n > 1:  # `while` compiles in half the time of `for`
                body = [
                    f"{i} = 0",
                    f"while {i} < {n}:",
                    *(f"    {s}" for s in [*body, f"{i} += 1"]),
                ]
        self.lines += body

    def _copy(self, node: Node, place: Place) -> None:
        indices = [f"i{axis}" for axis in range(len(node.shape))]
        target, source = (p.at(node.shape, indices) for p in (place, self._places[node]))
        self._nest(node.shape, indices, [f"{target} = {source}"])
        self._places[node] = place

    def _pack(self, node: Node) -> None:
        self._copy(node, self.workspace.room(node))

    def _view(self, node: Node) -> None:
        """No work at all, unless a reshape needs its entries put in order."""
        source = node.args[0]
        try:
            self._places[node] = self._places[source].viewed_by(node)
        except ValueError:
            self._pack(source)
            self._places[node] = self._places[source].viewed_by(node)

    def _matrix(self, node: Node) -> tuple[Place, int, int]:
        if (layout := self._places[node].for_blas(node.shape)) is not None:
            return self._places[node], *layout
        self._pack(node)
        return self._matrix(node)

    def _small_product(self, node: Node) -> None:
        left, right = node.args
        (rows, inner), columns = left.shape, right.shape[1]
        for x in (left, right):
            strides = self._places[x].strides
            if not strides or (x is right and columns > 1 and strides[1] != 1):
                self._pack(x)
        places = self._places[left], self._places[right], self._home(node)
        self._places[node] = places[2]
        name = self._variable()
        self.tools[name] = machine.small_product(rows, inner, columns, *places)
        self.lines.append(f"{name}({', '.join(place.name for place in places)})")

    def _product(self, node: Node) -> None:
        # BLAS stores columns and we store rows, so ask it for Cᵀ = Bᵀ·Aᵀ.
        (b, flip_b, lead_b), (a, flip_a, lead_a) = map(self._matrix, node.args[::-1])
        out = self._places[node] = self._home(node)
        (rows, columns), inner = node.shape, node.args[0].shape[1]
        sizes = b.offset, a.offset, out.offset, flip_b, flip_a, columns, rows, inner
        self.tools["gemm"] = machine.gemm
        self.lines.append(
            f"gemm({b.name}, {a.name}, {out.name}, {(*sizes, lead_b, lead_a, columns)})"
        )

    def _extreme(self, node: Node, which: str) -> None:
        source, best = node.args[0], self._variable()
        out = self._places[node] = self._home(node)
        entry = self._places[source].at(source.shape, ["i0", "i1"])
        scan = ["i1 = 0", f"{best} = {entry}", f"while i1 < {source.shape[1]}:"]
        scan += [f"    {best} = np.{which}imum({best}, {entry})", "    i1 += 1"]
        self._nest(node.shape[:1], ["i0"], [*scan, f"{out.at(node.shape, ['i0', 'i1'])} = {best}"])


def _is_small(product: Node) -> bool:
    """Whether BLAS would spend longer preparing this product than doing it."""
    return math.prod((*product.operands[0].shape, product.shape[1])) <= 2**18


def _on_entries(node: Node, read: Callable[[Node], str]) -> str:
    # As in NumPy, Python's numbers take the dtype of the arrays that they meet.
    floats = [x.dtype for x in (node, *node.operands) if x.dtype.kind == "f" and not x.weak]
    dtype = np.result_type(*floats) if floats else np.dtype(float)

    def argument(x: Any) -> str:
        if type(x) is not Node:
            return _number(x, dtype)
        # Integers become floats first, or Numba would raise on 0.0 ** -1.
        adapts = x.weak or (x.dtype.kind == "i" and node.dtype.kind == "f")
        return f"np.{dtype}({read(x)})" if adapts and dtype != x.dtype else read(x)

    args = list(map(argument, node.args))
    if node.op.name == "power" and node.args[1] == 2:
        args[1] = "2"  # a product, where 2.0 would call pow
    if node.op.name == "power" and node.args[1] == 0.5 and node.shape:
        return f"np.sqrt({args[0]})"  # as NumPy does, which differs from pow at −∞
    return scalar_template(node).fill([(arg, ATOM) for arg in args])[0]  # type: ignore[union-attr]


def _number(x: Any, dtype: Any) -> str:
    if type(x) not in (int, float):
        return literal(x)[0]
    text = literal(float(x))[0]
    return f"np.float32({text})" if dtype == np.float32 else f"({text})"
