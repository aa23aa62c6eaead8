"""Write the LLVM IR of one step of a kernel. Every number in it is a vector of some width."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import llvmlite.binding as binding
import numpy as np

from minigrad.compiler.program.instructions import View

try:
    FEATURES = binding.get_host_cpu_features()
except RuntimeError:  # LLVM cannot ask every processor, and then goes by its name
    FEATURES = binding.FeatureMap()
HAS_AVX512 = FEATURES.get("avx512f", False)
VECTOR_BYTES = 64 if HAS_AVX512 else 32

#: In memory, where a boolean takes a byte. In a register it is an i1.
_STORED = {
    "float64": "double", "float32": "float", "int64": "i64", "int32": "i32", "int16": "i16",
    "int8": "i8", "uint16": "i16", "uint8": "i8", "bool": "i8",
}  # fmt: skip


class Vector(NamedTuple):
    name: str  # of a register, or a constant
    dtype: str
    width: int

    @property
    def type(self) -> str:
        return vector_type(self.dtype, self.width)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def vector_type(dtype: str, width: int) -> str:
    return f"<{width} x {'i1' if dtype == 'bool' else _STORED[dtype]}>"


def itemsize(dtype: str) -> int:
    return np.dtype(dtype).itemsize


def constant(number: Any, dtype: str, width: int) -> Vector:
    """The same number in every lane."""
    if dtype.startswith("float"):  # LLVM takes the bits of a double, for either size of float
        bits = struct.pack(">d", np.dtype(dtype).type(number)).hex()
        text = f"{_STORED[dtype]} 0x{bits}"
    else:
        text = f"{'i1' if dtype == 'bool' else _STORED[dtype]} {int(number)}"
    return Vector(f"splat ({text})", dtype, width)


def lanes(numbers: Sequence[int], kind: str = "i32") -> str:
    """A constant vector of integers."""
    return f"<{len(numbers)} x {kind}> <{', '.join(f'{kind} {n}' for n in numbers)}>"


class Function:
    """The body of ``void step(ptr %bases, ptr %places)``.

    It finds its operands through a table, so steps that differ only in where their operands lie
    have the same text, and are compiled once. That is what makes a long recurrence cheap.
    """

    def __init__(self) -> None:
        self.operands: dict[View, str] = {}  # in the order of the table, with their addresses
        self.declarations: set[str] = set()
        self._prologue = ["entry:"]
        self._lines: list[str] = []
        self._block = "entry"
        self._count = 0

    def body(self) -> str:
        return "\n".join([*self._prologue, *self._lines, "ret void"])

    def _name(self, prefix: str = "%v") -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def do(self, statement: str) -> None:
        self._lines.append(statement)

    def let(self, expression: str) -> str:
        name = self._name()
        self._lines.append(f"{name} = {expression}")
        return name

    def once(self, expression: str) -> str:
        """Like `let`, ahead of all loops."""
        name = self._name()
        self._prologue.append(f"{name} = {expression}")
        return name

    def intrinsic(self, name: str, *args: Vector) -> Vector:
        """A call of one of LLVM's functions from floats to floats."""
        x = args[0]
        callee = f"{x.type} @llvm.{name}.v{x.width}f{8 * itemsize(x.dtype)}"
        self.declarations.add(f"declare {callee}({', '.join(arg.type for arg in args)})")
        return x._replace(name=self.let(f"call {callee}({', '.join(map(str, args))})"))

    # Loops

    def loop(
        self,
        count: int,
        body: Callable[[str, list[Vector]], Any],
        carried: Sequence[Vector] = (),
    ) -> list[Vector]:
        """``for i in range(count): carried = body(i, carried)``."""
        if count == 0:
            return list(carried)
        if count == 1:
            return list(body("0", list(carried)) or ())
        before, head, after = self._block, self._name("loop"), self._name("end")
        i = self._name()
        self._lines += [f"br label %{head}", f"{head}:"]
        self._block, top = head, len(self._lines)
        current = [x._replace(name=self._name()) for x in carried]
        results = list(body(i, current) or ())
        following = self.let(f"add nsw nuw i64 {i}, 1")
        is_done = self.let(f"icmp eq i64 {following}, {count}")
        self._lines += [f"br i1 {is_done}, label %{after}, label %{head}", f"{after}:"]
        # A register is set only once. So a `phi` at the top takes each variable of the loop
        # from before it on the first round, and from the end of the body on the others.
        merges = [f"{i} = phi i64 [0, %{before}], [{following}, %{self._block}]"]
        for x, first, last in zip(current, carried, results, strict=True):
            sources = f"[{first.name}, %{before}], [{last.name}, %{self._block}]"
            merges.append(f"{x.name} = phi {x.type} {sources}")
        self._lines[top:top] = merges
        self._block = after
        return results

    def nest(self, counts: Sequence[int], body: Callable[[list[str]], Any]) -> None:
        """Loops inside each other. ``body`` gets their indices."""
        if not counts:
            body([])
        else:
            inner = counts[1:]
            self.loop(counts[0], lambda i, _: self.nest(inner, lambda rest: body([i, *rest])))

    def tiles(self, length: int, size: int, body: Callable[[str], Any]) -> None:
        """A loop over where tiles start. The last may overlap its neighbour, so none is cut."""

        def start(i: str, _: Any) -> None:
            at = i if i == "0" else self.let(f"mul nsw i64 {i}, {size}")
            if length % size:
                fits = self.let(f"icmp slt i64 {at}, {length - size}")
                at = self.let(f"select i1 {fits}, i64 {at}, i64 {length - size}")
            body(at)

        self.loop(math.ceil(length / size), start)

    # Memory

    def address(self, x: View) -> str:
        """Of the first entry of an operand: one of the bases, plus a number of bytes."""
        key = x._replace(shape=(), strides=())
        if key not in self.operands:
            row = len(self.operands)
            place_at = self.once(f"getelementptr {{i64, i64}}, ptr %places, i64 {row}")
            place = self.once(f"load {{i64, i64}}, ptr {place_at}")
            which = self.once(f"extractvalue {{i64, i64}} {place}, 0")
            distance = self.once(f"extractvalue {{i64, i64}} {place}, 1")
            base_at = self.once(f"getelementptr ptr, ptr %bases, i64 {which}")
            base = self.once(f"load ptr, ptr {base_at}")
            self.operands[key] = self.once(f"getelementptr i8, ptr {base}, i64 {distance}")
        return self.operands[key]

    def moved(
        self, pointer: str, dtype: str, indices: Sequence[Any], strides: Sequence[int]
    ) -> str:
        """``pointer + Σ index·stride``, counted in entries."""
        for i, stride in zip(indices, strides, strict=True):
            if stride and str(i) != "0":
                steps = i if stride == 1 else self.let(f"mul nsw i64 {i}, {stride}")
                pointer = self.let(f"getelementptr {_STORED[dtype]}, ptr {pointer}, i64 {steps}")
        return pointer

    def load(self, pointer: str, dtype: str, width: int, stride: int = 1) -> Vector:
        if stride == 0 and width > 1:
            return self.shuffle(self.load(pointer, dtype, 1), [0] * width)
        if stride == -1 and width > 1:
            last = self.moved(pointer, dtype, [1 - width], [1])
            return self.shuffle(self.load(last, dtype, width), range(width)[::-1])
        if stride != 1 and width > 1:
            distances = lanes(range(0, width * stride, stride), "i64")
            return self.gather(pointer, dtype, width, distances)
        loaded = self.let(f"load <{width} x {_STORED[dtype]}>, ptr {pointer}, align 1")
        return self._unpacked(loaded, dtype, width)

    def gather(self, pointer: str, dtype: str, width: int, distances: str) -> Vector:
        """The entries at a vector of distances."""
        stored, bits = f"<{width} x {_STORED[dtype]}>", 8 * itemsize(dtype)
        pointers = self.let(f"getelementptr {_STORED[dtype]}, ptr {pointer}, {distances}")
        kind = "f" if dtype.startswith("float") else "i"
        callee = f"{stored} @llvm.masked.gather.v{width}{kind}{bits}.v{width}p0"
        self.declarations.add(f"declare {callee}(<{width} x ptr>, i32, <{width} x i1>, {stored})")
        every_lane = constant(True, "bool", width)
        args = f"<{width} x ptr> {pointers}, i32 1, {every_lane}, {stored} poison"
        return self._unpacked(self.let(f"call {callee}({args})"), dtype, width)

    def _unpacked(self, name: str, dtype: str, width: int) -> Vector:
        if dtype == "bool":
            name = self.let(f"icmp ne <{width} x i8> {name}, zeroinitializer")
        return Vector(name, dtype, width)

    def store(self, pointer: str, x: Vector, stride: int = 1) -> None:
        if x.dtype == "bool":
            x = Vector(self.let(f"zext {x} to <{x.width} x i8>"), "int8", x.width)
        if stride == 1 or x.width == 1:
            self.do(f"store {x}, ptr {pointer}, align 1")
        else:
            for lane in range(x.width):
                self.store(self.moved(pointer, x.dtype, [lane], [stride]), self.shuffle(x, [lane]))

    def shuffle(self, x: Vector, order: Sequence[int], other: Vector | None = None) -> Vector:
        """The lanes of ``x``, numbered on through those of ``other``, in a new order."""
        name = self.let(f"shufflevector {x}, {other or f'{x.type} poison'}, {lanes(order)}")
        return Vector(name, x.dtype, len(order))
