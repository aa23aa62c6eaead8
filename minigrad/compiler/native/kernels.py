"""Write a run of nodes as one Numba function of loops over raw memory."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

from minigrad.compiler.graph import Node
from minigrad.compiler.native import machine
from minigrad.compiler.native.lowering import kind, scalar_template
from minigrad.compiler.preamble import literal
from minigrad.compiler.templates import ATOM


class Place(NamedTuple):
    """Where a node's numbers are: in memory behind the pointer ``name``, or in that variable."""

    name: str
    offset: int | None = None  # None for a variable
    strides: tuple[int, ...] = ()  # in entries

    def at(self, shape: tuple[int, ...], indices: list[str]) -> str:
        """The entry for these loop indices. Axes that ``shape`` lacks are broadcast."""
        if self.offset is None:
            return self.name
        axes = zip(shape[::-1], self.strides[::-1], indices[::-1], strict=False)
        terms = [
            i if stride == 1 else f"{i} * {stride}" for n, stride, i in axes if n > 1 and stride
        ]
        return f"{self.name}[{' + '.join([*filter(None, [str(self.offset or '')]), *terms]) or 0}]"


def _packed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[i + 1 :]) for i in range(len(shape)))


def _is_packed(place: Place, shape: tuple[int, ...]) -> bool:
    axes = zip(shape, place.strides, _packed(shape), strict=False)
    return place.offset is not None and all(n == 1 or a == b for n, a, b in axes)


class Kernel:
    """Elementwise nodes of one shape share a loop, and only what is needed later is stored."""

    def __init__(self, nodes: list[Node], outputs: list[Node]) -> None:
        self.outputs = outputs
        inside = set(nodes)
        given = dict.fromkeys(x for node in nodes for x in node.operands if x not in inside)
        self.inputs = [x for x in given if x.constant is None]
        self._lines: list[str] = []
        self._variables = 0
        self._tools: dict[str, Any] = {"np": np, "pointer": machine.pointer, "gemm": machine.gemm}
        self._memory: dict[np.dtype[Any], list[Any]] = {}  # constants and room to work, by dtype
        self._places = {x: self._outside(f"a{i}", x) for i, x in enumerate(self.inputs)}
        self._places |= {x: self._constant(x) for x in given if x.constant is not None}
        self._homes = {x: self._outside(f"r{i}", x) for i, x in enumerate(outputs)}
        self._reads = Counter([*outputs, *(x for node in nodes for x in node.operands)])
        self._loop: list[Node] = []
        for node in nodes:
            self._add(node)
        self._end_loop()
        for node, home in self._homes.items():
            if self._places[node] != home:
                self._copy(node, home)

    # Memory

    def _outside(self, name: str, node: Node) -> Place:
        return Place(name, 0, _packed(node.shape)) if node.shape else Place(name)

    def _room(self, node: Node, contents: Any = 0) -> Place:
        blocks = self._memory.setdefault(node.dtype, [])
        place = Place(f"work_{node.dtype}", sum(map(len, blocks)), _packed(node.shape))
        blocks.append(np.full(node.shape, contents, node.dtype).ravel())
        return place

    def _constant(self, node: Node) -> Place:
        if node.shape:
            return self._room(node, node.constant)
        return Place(_number(np.asarray(node.constant).item(), node.dtype))

    def _home(self, node: Node) -> Place:
        home = self._homes.get(node)
        return home if home is not None and node.shape else self._room(node)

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
            self._lines.append(
                f"{self._places[node].name} = {self._expression(node, self._scalar)}"
            )

    def _scalar(self, node: Node) -> str:
        return self._places[node].at((), [])

    def _expression(self, node: Node, read: Callable[[Node], str]) -> str:
        op = node.op
        if kind(node) == "gather":
            source, places = node.args
            return self._places[source].at(source.shape, [read(places)])
        # As in NumPy, Python's numbers take the dtype of the arrays that they meet.
        floats = [x.dtype for x in (node, *node.operands) if x.dtype.kind == "f" and not x.weak]
        dtype = np.result_type(*floats) if floats else np.dtype(float)
        args = []
        for x in node.args:
            if type(x) is Node:
                args.append(f"np.{dtype}({read(x)})" if x.weak and dtype != x.dtype else read(x))
            else:
                is_exponent = op.name == "power" and x is node.args[1] and x == 2
                args.append(str(int(x)) if is_exponent else _number(x, dtype))
        text = scalar_template(node).fill([(arg, ATOM) for arg in args])[0]  # type: ignore[union-attr]
        if op.name == "power" and node.args[1] == 0.5 and node.shape:
            text = f"np.sqrt({args[0]})"  # as NumPy does, which differs from pow at −∞
        text = text.replace("np.exp(", "exp(").replace("np.tanh(", "tanh(")
        is_exact = all(x.dtype == np.float64 for x in (node, *node.operands))
        return (
            text if is_exact else f"np.{node.dtype.type.__name__.replace('bool', 'bool_')}({text})"
        )

    def _end_loop(self) -> None:
        members, self._loop = self._loop, []
        if not members:
            return
        inner_reads = Counter(x for node in members for x in node.operands)
        outer = [x for x in inner_reads if x in self._places]
        shape = members[0].shape
        names: dict[Node, str] = {}
        is_flat = not any(kind(node) == "gather" for node in members) and all(
            math.prod(x.shape) == 1 or (x.shape == shape and _is_packed(self._places[x], shape))
            for x in outer
        )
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

    def _nest(self, lengths: tuple[int, ...], indices: list[str], body: list[str]) -> None:
        for n, i in reversed(list(zip(lengths, indices, strict=True))):
            if n > 1:  # `while` compiles in half the time of `for`
                body = [
                    f"{i} = 0",
                    f"while {i} < {n}:",
                    *(f"    {s}" for s in [*body, f"{i} += 1"]),
                ]
        self._lines += body

    def _copy(self, node: Node, place: Place) -> None:
        indices = [f"i{axis}" for axis in range(len(node.shape))]
        target, source = (p.at(node.shape, indices) for p in (place, self._places[node]))
        self._nest(node.shape, indices, [f"{target} = {source}"])
        self._places[node] = place

    def _view(self, node: Node) -> None:
        """No work at all: NumPy tells us the strides of the view, on an array that has ours."""
        op = node.op
        source = node.args[0]
        if self._places[source].offset is None:
            self._places[node] = self._places[source]
            return
        for _ in range(2):
            place = self._places[source]
            probe = np.lib.stride_tricks.as_strided(
                np.zeros(1, np.int8), source.shape, place.strides
            )
            try:
                view = _viewed(op, probe, node.args[1:])
            except ValueError:  # this reshape needs its entries in order
                self._copy(source, self._room(source))
                continue
            offset = (place.offset or 0) + view.ctypes.data - probe.ctypes.data
            self._places[node] = Place(place.name, offset, view.strides)
            return

    def _matrix(self, node: Node) -> tuple[Place, int, int]:
        """A matrix as BLAS takes its transpose: place, whether to transpose, and leading stride."""
        place, (rows, columns) = self._places[node], node.shape
        if place.offset is not None:
            down, across = place.strides
            if (across == 1 or columns == 1) and (down >= columns or rows == 1):
                return place, ord("N"), down if rows > 1 else columns
            if (down == 1 or rows == 1) and (across >= rows or columns == 1):
                return place, ord("T"), across if columns > 1 else rows
        self._copy(node, self._room(node))
        return self._matrix(node)

    def _small_product(self, node: Node) -> None:
        left, right = node.args
        (rows, inner), columns = left.shape, right.shape[1]
        for x in (left, right):
            strides = self._places[x].strides
            if not strides or (x is right and columns > 1 and strides[1] != 1):
                self._copy(x, self._room(x))
        places = self._places[left], self._places[right], self._home(node)
        self._places[node] = places[2]
        name = self._variable()
        self._tools[name] = machine.small_product(rows, inner, columns, *places)
        self._lines.append(f"{name}({', '.join(place.name for place in places)})")

    def _product(self, node: Node) -> None:
        # BLAS stores columns and we store rows, so ask it for Cᵀ = Bᵀ·Aᵀ.
        (b, flip_b, lead_b), (a, flip_a, lead_a) = map(self._matrix, node.args[::-1])
        out = self._places[node] = self._home(node)
        (rows, columns), inner = node.shape, node.args[0].shape[1]
        sizes = b.offset, a.offset, out.offset, flip_b, flip_a, columns, rows, inner
        self._lines.append(
            f"gemm({b.name}, {a.name}, {out.name}, {(*sizes, lead_b, lead_a, columns)})"
        )

    def _extreme(self, node: Node, which: str) -> None:
        source, best = node.args[0], self._variable()
        out = self._places[node] = self._home(node)
        entry = self._places[source].at(source.shape, ["i0", "i1"])
        scan = ["i1 = 0", f"{best} = {entry}", f"while i1 < {source.shape[1]}:"]
        scan += [f"    {best} = np.{which}imum({best}, {entry})", "    i1 += 1"]
        self._nest(node.shape[:1], ["i0"], [*scan, f"{out.at(node.shape, ['i0', 'i1'])} = {best}"])

    # The finished function

    def compiled(self) -> Callable[..., Any]:
        """A Python function from the inputs to a list of the outputs, in fresh arrays."""
        work = {f"work_{dtype}": np.concatenate(blocks) for dtype, blocks in self._memory.items()}
        given = {f"a{i}": x for i, x in enumerate(self.inputs)}
        made = {f"r{i}": x for i, x in enumerate(self.outputs)}
        arrays = {name: x for name, x in (given | made).items() if x.shape}
        passed: dict[str, Any] = given | arrays | work
        scalars = "".join(f"{name}, " for name in made if name not in arrays)
        head = [f"{name} = pointer({name}_)" for name in (*arrays, *work)]
        parameters = ", ".join(name + "_" * bool(x.shape) for name, x in passed.items())
        body = [*head, *self._lines, f"return {scalars}"]
        namespace = self._tools
        for name in ("exp", "tanh"):
            if any(f"{name}(" in line for line in body):
                namespace[name] = machine.function(name)
        exec(_function("loops", parameters, body), namespace)
        signature = tuple(map(_numba_type, passed.values()))
        loops = numba.njit([signature], **machine.OPTIONS)(namespace["loops"])

        # The kernel holds the GIL, so no other thread can be using its room to work.
        call = f"{scalars}{'= ' * bool(scalars)}loops({', '.join(passed)})"
        in_order = [f"    {name} = np.array({name}, order='C')[()]" for name in given]
        body = [f"{name} = empty({x.shape}, {x.dtype}_)" for name, x in made.items() if x.shape]
        body += ["try:", f"    {call}", "except TypeError:", *in_order, f"    {call}"]
        results = (
            name if x.shape or x.weak else f"{x.dtype}_.type({name})" for name, x in made.items()
        )
        namespace = {"np": np, "empty": np.empty, "loops": loops, **work}
        namespace |= {f"{x.dtype}_": x.dtype for x in self.outputs}
        exec(
            _function("kernel", ", ".join(given), [*body, f"return [{', '.join(results)}]"]),
            namespace,
        )
        return namespace["kernel"]  # type: ignore[no-any-return]


def _is_small(product: Node) -> bool:
    """Whether BLAS would spend longer preparing this product than doing it."""
    (rows, inner), columns = product.args[0].shape, product.shape[1]
    return columns <= 64 and rows * inner * columns <= 2**18


def _viewed(op: Any, probe: Any, settings: tuple[Any, ...]) -> Any:
    if op.name == "reshape":
        return np.reshape(probe, settings[0], copy=False)
    if op.name == "broadcast_to":
        return np.broadcast_to(probe, settings[0])
    if op.name == "getitem":  # the ellipsis keeps a single entry a view
        return probe[settings if ... in settings else (*settings, ...)]
    return op.forward(probe, *settings) if probe.ndim else probe


def _number(x: Any, dtype: Any) -> str:
    if type(x) not in (int, float):
        return literal(x)[0]
    text = literal(float(x))[0]
    return f"np.float32({text})" if dtype == np.float32 else f"({text})"


def _function(name: str, parameters: str, body: list[str]) -> str:
    return "\n    ".join([f"def {name}({parameters}):", *body])


def _numba_type(x: Any) -> Any:
    entry = numba.from_dtype(x.dtype)
    return numba.types.Array(entry, len(x.shape), "C") if x.shape else entry
