"""The back end of ``jit(native=True)``: the lowered program, as machine code.

Start at fusing.py, which chooses the nodes that go into each kernel and leaves the rest to NumPy.
kernel.py then takes the instructions of one kernel through these, in order:

preparing.py    rewrites instructions into forms that run faster
scheduling.py   gathers them into steps, each of which is one nest of loops
loops.py        writes a step as LLVM IR, with arithmetic.py for its instructions and llvm.py for
                the syntax. products.py and numpy_loops.py write the other kinds of step.
memory.py       gives each buffer a place
runtime.py      compiles the steps, and at each call runs them in turn

Before any of that, self_test.py makes sure that kernels work on this machine.
"""

try:
    import llvmlite.binding  # noqa: F401
except ImportError as error:
    raise ImportError(
        'jit(native=True) needs llvmlite: pip install llvmlite, or ".[native]" in the checkout'
    ) from error
