"""One loop nest for several instructions of one shape. What stays inside it is never stored."""

from __future__ import annotations

import math
from collections.abc import Sequence

from minigrad.compiler.backends.native.arithmetic import computed
from minigrad.compiler.backends.native.llvm import (
    VECTOR_BYTES,
    Function,
    Vector,
    constant,
    itemsize,
    lanes,
)
from minigrad.compiler.program.builder import neutral
from minigrad.compiler.program.instructions import REDUCTIONS, Buffer, Instruction, View
from minigrad.compiler.program.strides import permuted


def merged_axes(views: Sequence[View]) -> list[View]:
    """The same views with as few axes as all of them allow, and at least one."""
    lengths: list[int] = []
    strides: list[tuple[int, ...]] = []  # for each axis, that of each view
    for axis, n in enumerate(views[0].shape):
        own = tuple(x.strides[axis] for x in views)
        if strides and strides[-1] == tuple(n * stride for stride in own):
            lengths[-1] *= n
            strides[-1] = own
        elif n > 1:
            lengths.append(n)
            strides.append(own)
    if not lengths:
        return [x._replace(shape=(1,), strides=(0,)) for x in views]
    return [
        x._replace(shape=tuple(lengths), strides=tuple(axis[i] for axis in strides))
        for i, x in enumerate(views)
    ]


class LoopNest:
    """Its innermost loop takes a vector of entries at a time."""

    def __init__(
        self, f: Function, instructions: list[Instruction], buffers: list[Buffer], local: set[int]
    ) -> None:
        self.f, self.instructions, self.buffers, self.local = f, instructions, buffers, local
        views = list(dict.fromkeys(x for step in instructions for x in (step.out, *step.args)))
        floats = [itemsize(x.dtype) for x in views if x.dtype.startswith("float")]
        self.width = VECTOR_BYTES // max(floats, default=8)

        stored = [x for x in views if x.buffer not in local and not self._is_number(x)]
        #: Each view in memory, with one axis for each of our loops
        self.layout = dict(zip(stored, self._in_best_order(merged_axes(stored)), strict=True))
        *self.outer, self.length = self.layout[stored[0]].shape
        while self.width // 2 >= self.length:
            self.width //= 2
        if instructions[0].name in ("scatter", "put") and not self._writes_rows(instructions[0]):
            self.width = 1

        #: The reductions along the innermost loop, each of which keeps a vector of running totals
        self.totals = [
            step
            for step in instructions
            if step.name in REDUCTIONS and self.length > 1 and self._is_fixed(step.out)
        ]

    def write(self) -> None:
        self.f.nest(self.outer, self._row)

    def _is_number(self, x: View) -> bool:
        """Whether it is one constant, which is then written into the code."""
        return self.buffers[x.buffer].size == 1 and self.buffers[x.buffer].data is not None

    def _is_fixed(self, x: View) -> bool:
        """Whether it is one and the same entry all along the innermost loop."""
        return x in self.layout and self.layout[x].strides[-1] == 0

    def _in_best_order(self, views: list[View]) -> list[View]:
        """With the axis last along which vectors are fullest, and their entries neighbours."""
        shape = views[0].shape
        if self.instructions[0].name == "put":  # the last of several writes must stay
            return views

        def cost(axis: int) -> float:
            scattered = sum(abs(x.strides[axis]) > 1 for x in views)
            vectors = math.ceil(shape[axis] / self.width)
            each = len(self.instructions) + len(views) + scattered * min(self.width, shape[axis])
            return vectors * each / shape[axis]

        last = min(reversed(range(len(shape))), key=cost)
        order = [axis for axis in range(len(shape)) if axis != last] + [last]
        return [permuted(x, order) for x in views]

    def _writes_rows(self, step: Instruction) -> bool:
        """Whether one index serves the whole innermost loop, so that no two lanes collide."""
        index = step.args[1]
        return not self._is_fixed(step.out) and (self._is_fixed(index) or self._is_number(index))

    def _row(self, indices: list[str]) -> None:
        """The innermost loop: whole vectors, and then one shorter one for what is left."""
        f, width = self.f, self.width
        starts = {
            x: f.moved(f.address(x), x.dtype, indices, layout.strides[:-1])
            for x, layout in self.layout.items()
        }
        totals = [constant(neutral(s.name, s.out.dtype), s.out.dtype, width) for s in self.totals]
        count, rest = divmod(self.length, width)
        totals = f.loop(count, lambda i, totals: self._vector(starts, i, width, totals), totals)
        if rest:
            totals = self._vector(starts, str(count), rest, totals)
        for step, total in zip(self.totals, totals, strict=True):
            self._store_total(REDUCTIONS[step.name], total, starts[step.out])

    def _store_total(self, ufunc: str, total: Vector, pointer: str) -> None:
        """Fold the lanes in half until one is left, and combine that with the entry in memory."""
        f, dtype = self.f, total.dtype
        while total.width > 1:
            half = total.width // 2
            low, high = f.shuffle(total, range(half)), f.shuffle(total, range(half, total.width))
            total = computed(f, ufunc, dtype, low, high)
        f.store(pointer, computed(f, ufunc, dtype, f.load(pointer, dtype, 1), total))

    def _vector(
        self, starts: dict[View, str], i: str, width: int, carried: list[Vector]
    ) -> list[Vector]:
        """The instructions on the i-th vector of a row, of which ``width`` lanes are in use."""
        f = self.f
        values: dict[View, Vector] = {}
        totals: list[Vector] = []

        def place(x: View) -> tuple[str, int]:
            stride = self.layout[x].strides[-1]
            return f.moved(starts[x], x.dtype, [i], [stride * self.width]), stride

        def read(x: View) -> Vector:
            if self._is_number(x):
                return constant(self.buffers[x.buffer].data[0], x.dtype, width)
            if x not in values:
                pointer, stride = place(x)
                values[x] = f.load(pointer, x.dtype, width, stride)
            return values[x]

        for step in self.instructions:
            name, out, args = step
            if step in self.totals:
                totals.append(self._take_in(step, carried[len(totals)], read(args[0])))
                continue
            if name in ("scatter", "put"):
                self._scatter(name, *place(out), *map(read, args))
                continue
            if name in REDUCTIONS:
                values[out] = computed(f, REDUCTIONS[name], out.dtype, read(out), read(args[0]))
            elif name == "gather" and not self._is_number(args[0]):
                values[out] = self._gather(step, *place(args[0]), read(args[1]))
            elif name == "gather":
                values[out] = read(args[0])
            else:
                values[out] = computed(f, name, out.dtype, *map(read, args))
            if out.buffer not in self.local:
                pointer, stride = place(out)
                f.store(pointer, values[out], stride)
        return totals

    def _take_in(self, step: Instruction, total: Vector, x: Vector) -> Vector:
        if x.width < total.width:  # the end of a row
            padding = constant(neutral(step.name, x.dtype), x.dtype, x.width)
            x = self.f.shuffle(x, [min(i, x.width) for i in range(total.width)], padding)
        return computed(self.f, REDUCTIONS[step.name], x.dtype, total, x)

    def _gather(self, step: Instruction, pointer: str, stride: int, index: Vector) -> Vector:
        f, dtype, width = self.f, step.out.dtype, index.width
        if width == 1 or self._is_fixed(step.args[1]):  # a row of a table, say
            return f.load(self._further(pointer, dtype, index), dtype, width, stride)
        distances = f.let(f"add {lanes([i * stride for i in range(width)], 'i64')}, {index.name}")
        return f.gather(pointer, dtype, width, f"{index.type} {distances}")

    def _scatter(self, name: str, pointer: str, stride: int, x: Vector, index: Vector) -> None:
        pointer = self._further(pointer, x.dtype, index)
        if name == "scatter":
            x = computed(self.f, "add", x.dtype, self.f.load(pointer, x.dtype, x.width, stride), x)
        self.f.store(pointer, x, stride)

    def _further(self, pointer: str, dtype: str, index: Vector) -> str:
        """The pointer, moved on by the index in the first lane."""
        entries = self.f.let(f"extractelement {index}, i32 0")
        return self.f.moved(pointer, dtype, [entries], [1])
