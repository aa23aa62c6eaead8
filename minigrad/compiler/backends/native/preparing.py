"""Rewrite instructions into forms that run faster. Two of those exist only in this back end.

transpose   a copy from matrices with contiguous columns to matrices with contiguous rows
product     a matmul by our own tiles, which may have a third operand to add
"""

from __future__ import annotations

from collections import Counter
from operator import methodcaller

from minigrad.compiler.backends.native.numpy_loops import has_loop
from minigrad.compiler.program import passes
from minigrad.compiler.program.builder import LONGEST_FLOAT32_SUM, Builder
from minigrad.compiler.program.instructions import Instruction, Program, View
from minigrad.compiler.program.strides import broadcast, permuted, view_of

_MOST_TERMS = 2**21  # of a product by our tiles. BLAS starts later, but then minds the caches.
_MOST_COPIED = 2**16  # entries of a factor that must first be transposed
_LEAST_TRANSPOSED = 128  # entries: fewer are read where they lie


def prepared(program: Program) -> Program:
    program = _Layouts(program).program
    program = _with_addends(program)
    program = passes.without_dead_code(program)  # the products that are now part of a sum
    program = passes.without_needless_copies(program)
    return passes.without_dead_code(program)


class _Layouts:
    """Vectors need neighbouring entries, so an operand that lies otherwise is copied, once."""

    def __init__(self, program: Program) -> None:
        self.builder = Builder()
        self.builder.buffers, self.builder.instructions = list(program.buffers), []
        self.copies: dict[View, View] = {}
        for step in program.instructions:
            step = self._product(step) if step.name == "matmul" else self._elementwise(step)
            self.builder.instructions.append(step)
        self.program = program._replace(
            buffers=self.builder.buffers, instructions=self.builder.instructions
        )

    def _product(self, step: Instruction) -> Instruction:
        out, (a, b) = step.out, step.args
        if len(out.shape) > 2 and not any(b.strides[:-2]):  # one tall matrix, and no stack
            a, out = (self._as_rows(x) for x in (a, out))
            b = b._replace(shape=b.shape[-2:], strides=b.strides[-2:])
        if _is_for_blas(a, b) and has_loop(step):
            a, b = (x if _suits_blas(x) else self._contiguous(x, everywhere=True) for x in (a, b))
            return Instruction("matmul", out, (a, b))
        return Instruction("product", out, (a, b if b.strides[-1] == 1 else self._contiguous(b)))

    def _as_rows(self, x: View) -> View:
        return self.builder.reshaped(x, (-1, x.shape[-1]))

    def _elementwise(self, step: Instruction) -> Instruction:
        name, out, args = step
        if name == "gather" or out.size < _LEAST_TRANSPOSED or out.strides[-1] != 1:
            return step
        if name == "copy" and out.dtype == args[0].dtype:
            return _copy(out, args[0])
        args = tuple(self._contiguous(x) if _column_axis(x) is not None else x for x in args)
        return Instruction(name, out, args)

    def _contiguous(self, x: View, everywhere: bool = False) -> View:
        """A copy in C order. What is broadcast along an outer axis may stay so."""
        outer = len(x.shape) - (2 if everywhere else 1)
        shape = tuple(n if x.strides[i] or i >= outer else 1 for i, n in enumerate(x.shape))
        source = x._replace(shape=shape)
        if source not in self.copies:
            self.copies[source] = self.builder.empty(shape, x.dtype)
            self.builder.instructions.append(_copy(self.copies[source], source))
        return broadcast(self.copies[source], x.shape)


def _is_for_blas(a: View, b: View) -> bool:
    rows, inner, columns = *a.shape[-2:], b.shape[-1]
    if a.dtype == "float32" and inner > LONGEST_FLOAT32_SUM:  # BLAS adds up in blocks
        return True
    is_costly_to_copy = b.strides[-1] != 1 and inner * columns > _MOST_COPIED
    return is_costly_to_copy or rows * inner * columns > _MOST_TERMS


def _suits_blas(x: View) -> bool:
    (rows, columns), (down, across) = x.shape[-2:], x.strides[-2:]
    return (across == 1 and (down >= columns or rows == 1)) or (down == 1 and across >= rows)


def _column_axis(x: View) -> int | None:
    """The axis along which entries are neighbours, if a transpose would bring it to the end."""
    if abs(x.strides[-1]) <= 1 or 1 not in x.strides or not x.dtype.startswith("float"):
        return None
    axis = x.strides.index(1)
    return axis if min(x.shape[axis], x.shape[-1]) >= 4 else None


def _copy(out: View, x: View) -> Instruction:
    axis = _column_axis(x)
    if axis is None:
        return Instruction("copy", out, (x,))
    order = [i for i in range(len(x.shape) - 1) if i != axis] + [axis, -1]
    return Instruction("transpose", permuted(out, order), (permuted(x, order),))


def _with_addends(program: Program) -> Program:
    """``a @ b + c`` as one product, which adds c before it stores a tile."""
    readers = Counter(x.buffer for step in program.instructions for x in step.args)
    products = {step.out.buffer: step for step in program.instructions if step.name == "product"}

    def fused(step: Instruction) -> Instruction:
        for x, addend in (step.args[::-1], step.args):
            if x.buffer in products and readers[x.buffer] == 1 and passes.is_whole(program, x):
                _, out, factors = products[x.buffer]
                c = view_of(addend, methodcaller("reshape", out.shape))
                if c is not None and c.strides[-1] in (0, 1):
                    total = out._replace(buffer=step.out.buffer)
                    return Instruction("product", total, (*factors, c))
        return step

    instructions = [fused(s) if s.name == "add" else s for s in program.instructions]
    return program._replace(instructions=instructions)
