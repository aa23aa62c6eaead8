"""Call the C loop of a ufunc from inside a kernel: any ufunc, with NumPy's speed and digits.

NumPy hands these loops out for compilers, in a capsule whose name has the version of its layout.
"""

from __future__ import annotations

import ctypes
import functools
from typing import Any

import numpy as np

from minigrad.compiler.backends.native.llvm import Function, itemsize
from minigrad.compiler.backends.native.loops import merged_axes
from minigrad.compiler.program.instructions import Instruction, ufunc_named

_LAYOUT = b"numpy_1.24_ufunc_call_info"
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def has_loop(step: Instruction) -> bool:
    """Only for floats, whose loops never raise. A later NumPy may hand out none."""
    has_floats = any(x.dtype.startswith("float") for x in step.args)
    return has_floats and _loop(step.name, *(x.dtype for x in (*step.args, step.out))) is not None


@functools.cache  # which also keeps the capsule, and so the loop's data, alive
def _loop(name: str, *dtypes: str) -> Any:
    """The capsule, and the addresses of the loop, of its context and of its data."""
    ufunc = ufunc_named(name)
    try:
        _, capsule = ufunc._resolve_dtypes_and_context(tuple(map(np.dtype, dtypes)))
        call_info = _capsule_pointer(capsule, _LAYOUT)  # a ValueError if it has another name
        ufunc._get_strided_loop(capsule)
    except (AttributeError, TypeError, ValueError):
        return None
    return capsule, *(ctypes.c_size_t * 3).from_address(call_info)


def write_call(f: Function, step: Instruction) -> None:
    """Our own loops go over the outer axes, and NumPy's over the last, or over one product."""
    views = [*step.args, step.out]
    _, loop, context, data = _loop(step.name, *(x.dtype for x in views))
    if step.name == "matmul":  # its loop goes over a stack too, which we give one matrix
        outer = len(step.out.shape) - 2
        lengths = [1, *views[0].shape[outer:], step.out.shape[-1]]
        strides = [0, 0, 0]
    else:
        views = merged_axes(views)
        outer = len(views[0].shape) - 1
        lengths, strides = [views[0].shape[-1]], []
    strides += [stride * itemsize(x.dtype) for x in views for stride in x.strides[outer:]]
    pointers = f.once(f"alloca [{len(views)} x ptr]")
    args = [_at(context), pointers, _integers(f, lengths), _integers(f, strides), _at(data)]

    def call(indices: list[str]) -> None:
        for i, x in enumerate(views):
            start = f.moved(f.address(x), x.dtype, indices, x.strides[:outer])
            slot = f.let(f"getelementptr ptr, ptr {pointers}, i64 {i}")
            f.do(f"store ptr {start}, ptr {slot}")
        f.let(f"call i32 {_at(loop)}({', '.join(f'ptr {arg}' for arg in args)})")

    f.nest(views[0].shape[:outer], call)


def _at(address: int) -> str:
    return f"inttoptr (i64 {address} to ptr)"


def _integers(f: Function, numbers: list[int]) -> str:
    kind = f"[{len(numbers)} x i64]"
    array = f.once(f"alloca {kind}")
    f.do(f"store {kind} [{', '.join(f'i64 {n}' for n in numbers)}], ptr {array}")
    return array
