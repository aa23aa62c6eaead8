"""From the lines of a kernel to a Python function that runs them as machine code."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from minigrad.compiler.backends.native import machine
from minigrad.compiler.backends.native.kernels import Kernel


def built(kernel: Kernel) -> Callable[..., Any]:
    """A function from the kernel's inputs to a list of its outputs, in fresh arrays."""
    work = kernel.workspace.arrays()
    arrays = {name: x for name, x in kernel.outputs.items() if x.shape}
    scalars = "".join(f"{name}, " for name in kernel.outputs if name not in arrays)
    passed = kernel.inputs | arrays | work
    # The loops hold the GIL, so no other thread can be using the workspace.
    call = f"{scalars}{'= ' if scalars else ''}loops({', '.join(passed)})"
    results = [
        name if x.shape or x.weak else f"{x.dtype}_.type({name})"
        for name, x in kernel.outputs.items()
    ]
    body = [
        *(f"{name} = empty({x.shape}, {x.dtype}_)" for name, x in arrays.items()),
        "try:",
        f"    {call}",
        "except TypeError:",  # Numba refuses an array that is read-only or not in C order
        *(f"    {name} = np.array({name}, order='C')[()]" for name in kernel.inputs),
        f"    {call}",
        f"return [{', '.join(results)}]",
    ]
    namespace = {"np": np, "empty": np.empty, "loops": _loops(kernel, passed, scalars), **work}
    namespace |= {f"{x.dtype}_": x.dtype for x in kernel.outputs.values()}
    return _defined("kernel", list(kernel.inputs), body, namespace)


def _loops(kernel: Kernel, passed: dict[str, Any], returned: str) -> Any:
    """The kernel in Numba. It has one signature, so no other dtype or layout gets to a pointer."""
    parameters = [f"{name}_" if x.shape else name for name, x in passed.items()]
    pointers = [f"{name} = pointer({name}_)" for name, x in passed.items() if x.shape]
    namespace = {"np": np, "pointer": machine.pointer, **kernel.tools}
    loops = _defined(
        "loops", parameters, [*pointers, *kernel.lines, f"return {returned}"], namespace
    )
    signature = tuple(map(_numba_type, passed.values()))
    return numba.njit([signature], **machine.OPTIONS)(loops)


def _defined(
    name: str, parameters: list[str], body: list[str], namespace: dict[str, Any]
) -> Callable[..., Any]:
    exec("\n    ".join([f"def {name}({', '.join(parameters)}):", *body]), namespace)
    return namespace[name]  # type: ignore[no-any-return]


def _numba_type(x: Any) -> Any:
    entry = numba.from_dtype(x.dtype)
    return numba.types.Array(entry, len(x.shape), "C") if x.shape else entry
