"""The back end of ``jit(native=True)``: the lowered program, as machine code.

fusing.py       which nodes go into which kernel; the others are left to NumPy
kernel.py       one kernel, from its nodes to a Python function
preparing.py    rewrites instructions into forms that run faster
scheduling.py   which instructions share a loop
memory.py       where each buffer lies
loops.py, arithmetic.py, products.py, numpy_loops.py    the LLVM IR of one step
runtime.py      compiles the steps, and runs them in turn
llvm.py         writing LLVM IR
"""

try:
    import llvmlite.binding  # noqa: F401
except ImportError as error:
    raise ImportError(
        'jit(native=True) needs llvmlite: pip install llvmlite, or ".[native]" in the checkout'
    ) from error
