"""Find out, once, whether kernels work with this Python, this NumPy and this processor."""

import ctypes
import functools
import sys
from typing import Any

import numpy as np

from minigrad import ops
from minigrad.compiler.backends.native import runtime
from minigrad.compiler.backends.native.kernel import Kernel
from minigrad.compiler.backends.native.numpy_loops import has_loop
from minigrad.compiler.program.graph import Graph, Listing, Node
from minigrad.compiler.program.instructions import Instruction, View
from minigrad.ops.op import Op


@functools.cache
def obstacle() -> str | None:
    """Why kernels cannot be used here, or None if they can."""
    if ctypes.sizeof(ctypes.c_void_p) != 8 or sys.byteorder != "little":
        return "it needs a 64-bit, little-endian processor"
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        return "it needs the GIL, which keeps two threads out of one workspace"
    if not runtime.can_read_arrays():
        return f"it does not know how NumPy {np.__version__} lays its arrays out"
    try:
        is_right = _computes_an_example()
    except (OSError, RuntimeError) as error:  # such as a system that forbids generated code
        return f"LLVM cannot make code here ({error})"
    return None if is_right else "its code gives wrong numbers on this machine"


def _computes_an_example() -> bool:
    """A product, our own tanh, a gather, a reduction, and one of NumPy's loops if there is one."""
    inputs = np.linspace(-1, 1, 99).reshape(9, 11), np.array([3, -1]), np.float64(0.5)
    matrix, rows, number = nodes = [Node(x) for x in inputs]
    numbers: dict[Node, Any] = dict(zip(nodes, inputs, strict=True))
    graph = Graph()

    def apply(op: Op, *args: Any) -> Node:
        out = op(*(numbers[x] if type(x) is Node else x for x in args))
        node = graph.add(op, args, out)
        numbers[node] = out
        return node

    y = apply(ops.shapes._transpose, matrix)
    y = apply(ops.tanh, apply(ops.matmul, y, matrix))
    y = apply(ops.multiply, apply(ops.indexing.getitem, y, rows), number)
    entry = View(0, "float64", (), ())
    if has_loop(Instruction("sin", entry, (entry,))):
        y = apply(ops.sin, y)
    y = apply(ops.shapes._sum, y, (1,), False)
    (result,) = Kernel(Listing("example", nodes, graph.nodes, [y])).run(*inputs)
    return np.allclose(result, numbers[y], rtol=1e-12, atol=1e-12)
