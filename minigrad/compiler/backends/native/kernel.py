"""A kernel: a part of the program that runs as machine code, in one call from Python."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.compiler.backends.native import products, runtime
from minigrad.compiler.backends.native.llvm import Function
from minigrad.compiler.backends.native.loops import LoopNest
from minigrad.compiler.backends.native.memory import WORKSPACE, Memory
from minigrad.compiler.backends.native.numpy_loops import write_call
from minigrad.compiler.backends.native.preparing import prepared
from minigrad.compiler.backends.native.scheduling import can_share_a_loop, local_buffers, scheduled
from minigrad.compiler.backends.tuning import TunedPrinter
from minigrad.compiler.program.graph import Listing, Node
from minigrad.compiler.program.instructions import Instruction, Program, View
from minigrad.compiler.program.lowering import lowered


class Kernel:
    """`run` takes the inputs of the listing, and gives its results in new arrays."""

    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        program = prepared(lowered(listing))
        steps = scheduled(program)
        local = local_buffers(program, steps)
        functions = [_written(step, program, local) for step in steps]

        arrays = [x for x in program.inputs if x.shape] + program.outputs
        self._memory = Memory(program, arrays, [list(f.operands) for f in functions])
        self._tables: list[Any] = []  # the machine code has only their addresses
        self._plan = self._planned(program, arrays, functions)
        self._shapes = [x.shape for x in listing.results]
        self._dtypes = [np.dtype(x.dtype) for x in program.outputs]
        self._scalars = [(i, x.weak) for i, x in enumerate(listing.results) if not x.shape]
        self._run = runtime.runner()

    def run(self, *inputs: Any) -> list[Any]:
        outputs = list(map(np.empty, self._shapes, self._dtypes))
        status = self._run(self._plan, (*inputs, *outputs))
        if status == runtime.REFUSED:
            copies = map(_in_c_order, inputs, self.listing.inputs)
            status = self._run(self._plan, (*copies, *outputs))
        if status != runtime.DONE:
            return self._through_numpy(*inputs)
        for i, is_pythons in self._scalars:
            outputs[i] = outputs[i].item() if is_pythons else outputs[i][()]
        return outputs

    @functools.cached_property
    def _through_numpy(self) -> Callable[..., list[Any]]:
        """The ops themselves, which know what to do or say when one of their checks fails."""
        printer = TunedPrinter(self.listing)
        function, extras = printer.function(), printer.extras.values()
        return lambda *inputs: function(*inputs, *extras)

    def _planned(self, program: Program, arrays: list[View], functions: list[Function]) -> int:
        """Lay out the tables that `runtime.runner` goes through, and give the plan's address."""
        steps = []
        for f, code in zip(functions, self._compiled(functions), strict=True):
            places = [self._memory.place(x) for x in f.operands]
            steps.append((code, self._table(places)))
        bases = self._table([self._memory.workspace.ctypes.data] + [0] * len(arrays))
        arguments = [self._argument(x, bases) for x in (*program.inputs, *program.outputs)]
        valid = self._memory.address_of(program.valid)
        return self._table(
            [len(arguments), self._table(arguments), len(steps), self._table(steps), bases, valid]
        )

    def _compiled(self, functions: list[Function]) -> list[int]:
        """The address of each function's machine code, which those with the same text share."""
        bodies = [f.body() for f in functions]
        distinct = list(dict.fromkeys(bodies))
        declarations = set().union(*(f.declarations for f in functions))
        self._code, addresses = runtime.compiled(distinct, declarations)
        address_of = dict(zip(distinct, addresses, strict=True))
        return [address_of[body] for body in bodies]

    def _argument(self, x: View, bases: int) -> tuple[int, int, int, int]:
        """An array stays where it is, and becomes a base. A number is put into the workspace."""
        base, _ = self._memory.place(x)
        if base != WORKSPACE:
            return runtime.ARRAY, id(np.dtype(x.dtype)), x.size, bases + 8 * base
        kinds = {"float64": runtime.FLOAT64, "float32": runtime.FLOAT32, "bool": runtime.BOOLEAN}
        return kinds.get(x.dtype, runtime.INTEGER), 0, 0, self._memory.address_of(x)

    def _table(self, words: list[Any]) -> int:
        """The address of these 64-bit words, which stay there as long as the kernel lives."""
        self._tables.append(np.array(words, np.int64))
        return int(self._tables[-1].ctypes.data)


def _written(step: list[Instruction], program: Program, local: set[int]) -> Function:
    """The LLVM IR of one step."""
    f, first = Function(), step[0]
    if first.name == "product":
        products.write_product(f, first)
    elif first.name == "transpose":
        products.write_transpose(f, first)
    elif first.name in ("scatter", "put") or can_share_a_loop(first):
        LoopNest(f, step, program.buffers, local).write()
    else:
        write_call(f, first)
    return f


def _in_c_order(x: Any, node: Node) -> Any:
    dtype = np.dtype(node.dtype.name)  # the very object that `run` compares with
    if not node.shape or (x.flags.c_contiguous and x.flags.aligned and x.dtype is dtype):
        return x
    copy = np.empty(node.shape, dtype)
    copy[...] = x
    return copy
