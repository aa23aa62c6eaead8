"""Compile the steps of a kernel, and run them on the arrays of a call."""

from __future__ import annotations

import ctypes
import functools
import threading
from collections.abc import Callable, Iterable
from typing import Any

import llvmlite.binding as binding
import numpy as np

from minigrad.compiler.backends.native.llvm import FEATURES

_compiling = threading.Lock()

#: How `run` takes each argument
ARRAY, FLOAT64, FLOAT32, INTEGER, BOOLEAN = range(5)
#: What it gives: all is well, an array is not what the loops expect, or a check has failed
DONE, REFUSED, INVALID = range(3)
_C_ORDER_AND_ALIGNED = 0x101  # among the flags of an array


def _python(name: str) -> str:
    """A function of Python's C API."""
    address = ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value
    return f"inttoptr (i64 {address} to ptr)"


class _Array(ctypes.Structure):
    """The start of NumPy's C struct, which ``%array`` below repeats."""

    _fields_ = (
        ("head", ctypes.c_byte * (object.__basicsize__ - 8)),
        ("type", ctypes.c_size_t),
        ("data", ctypes.c_size_t),
        ("ndim", ctypes.c_int),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.c_size_t),
        ("base", ctypes.c_size_t),
        ("dtype", ctypes.c_size_t),
        ("flags", ctypes.c_int),
    )


def can_read_arrays() -> bool:
    """Whether this NumPy keeps the fields of an array where `run` looks for them."""
    x = np.zeros((2, 3))
    seen = _Array.from_address(id(x))
    found = seen.type, seen.data, seen.ndim, seen.dtype, seen.flags
    expected = id(np.ndarray), x.ctypes.data, x.ndim, id(x.dtype), x.flags.num
    return found == expected and seen.shape[:2] == [2, 3]


# `run` goes through the arguments, and then calls each step. In Python it would be
#
#     for x, (kind, dtype, size, target) in zip(arguments, plan.wanted):
#         if kind == ARRAY and not (x.dtype is dtype and x.size == size and x is in C order):
#             return REFUSED
#         *target = the address of x's entries, or the number x
#     for code, places in plan.steps:
#         code(plan.bases, places)
#     return DONE if *plan.valid else INVALID
#
# but asking an array for its address takes Python longer than a small kernel needs to run.
_RUN = f"""
%array = type {{[{_Array.head.size} x i8], ptr, ptr, i32, ptr, ptr, ptr, ptr, i32}}
%argument = type {{i64, ptr, i64, ptr}}
%plan = type {{i64, ptr, i64, ptr, ptr, ptr}}

define i32 @run(ptr %plan_at, ptr %arguments) {{
entry:
  %plan = load %plan, ptr %plan_at
  %count = extractvalue %plan %plan, 0
  %wanted = extractvalue %plan %plan, 1
  %step_count = extractvalue %plan %plan, 2
  %steps = extractvalue %plan %plan, 3
  %bases = extractvalue %plan %plan, 4
  br label %argument
argument:
  %i = phi i64 [0, %entry], [%next_i, %taken]
  %object = call ptr {_python("PyTuple_GetItem")}(ptr %arguments, i64 %i)
  %how_at = getelementptr %argument, ptr %wanted, i64 %i
  %how = load %argument, ptr %how_at
  %kind = extractvalue %argument %how, 0
  %target = extractvalue %argument %how, 3
  switch i64 %kind, label %object_type [
    i64 {FLOAT64}, label %float64  i64 {FLOAT32}, label %float32
    i64 {INTEGER}, label %integer  i64 {BOOLEAN}, label %boolean]
float64:
  %double = call double {_python("PyFloat_AsDouble")}(ptr %object)
  store double %double, ptr %target
  br label %taken
float32:
  %wide = call double {_python("PyFloat_AsDouble")}(ptr %object)
  %float = fptrunc double %wide to float
  store float %float, ptr %target
  br label %taken
integer:
  %whole = call i64 {_python("PyLong_AsLongLong")}(ptr %object)
  store i64 %whole, ptr %target
  br label %taken
boolean:
  %truth = call i32 {_python("PyObject_IsTrue")}(ptr %object)
  store i32 %truth, ptr %target
  br label %taken
object_type:
  %type_at = getelementptr %array, ptr %object, i64 0, i32 1
  %type = load ptr, ptr %type_at
  %is_array = icmp eq ptr %type, inttoptr (i64 {id(np.ndarray)} to ptr)
  br i1 %is_array, label %layout, label %refuse
layout:
  %array = load %array, ptr %object
  %data = extractvalue %array %array, 2
  %ndim = extractvalue %array %array, 3
  %shape = extractvalue %array %array, 4
  %dtype = extractvalue %array %array, 7
  %flags = extractvalue %array %array, 8
  %wanted_dtype = extractvalue %argument %how, 1
  %wanted_size = extractvalue %argument %how, 2
  %has_dtype = icmp eq ptr %dtype, %wanted_dtype
  %c_and_aligned = and i32 %flags, {_C_ORDER_AND_ALIGNED}
  %has_layout = icmp eq i32 %c_and_aligned, {_C_ORDER_AND_ALIGNED}
  %suits = and i1 %has_dtype, %has_layout
  br i1 %suits, label %measure, label %refuse
measure:
  %axis = phi i32 [0, %layout], [%next_axis, %multiply]
  %size = phi i64 [1, %layout], [%next_size, %multiply]
  %is_measured = icmp eq i32 %axis, %ndim
  br i1 %is_measured, label %measured, label %multiply
multiply:
  %length_at = getelementptr i64, ptr %shape, i32 %axis
  %length = load i64, ptr %length_at
  %next_size = mul i64 %size, %length
  %next_axis = add i32 %axis, 1
  br label %measure
measured:
  store ptr %data, ptr %target
  %has_size = icmp eq i64 %size, %wanted_size
  br i1 %has_size, label %taken, label %refuse
taken:
  %next_i = add i64 %i, 1
  %has_all = icmp eq i64 %next_i, %count
  br i1 %has_all, label %step, label %argument
step:
  %j = phi i64 [0, %taken], [%next_j, %step]
  %step_at = getelementptr {{ptr, ptr}}, ptr %steps, i64 %j
  %pair = load {{ptr, ptr}}, ptr %step_at
  %code = extractvalue {{ptr, ptr}} %pair, 0
  %places = extractvalue {{ptr, ptr}} %pair, 1
  call void %code(ptr %bases, ptr %places)
  %next_j = add i64 %j, 1
  %is_done = icmp eq i64 %next_j, %step_count
  br i1 %is_done, label %done, label %step
done:
  %valid_at = extractvalue %plan %plan, 5
  %valid = load i8, ptr %valid_at
  %is_valid = icmp ne i8 %valid, 0
  %status = select i1 %is_valid, i32 {DONE}, i32 {INVALID}
  ret i32 %status
refuse:
  ret i32 {REFUSED}
}}
"""


def compiled(bodies: Iterable[str], declarations: Iterable[str]) -> tuple[Any, list[int]]:
    """What owns the machine code, and the address of each step's."""
    functions = [
        f"define void @step{i}(ptr %bases, ptr %places) nounwind {{\n{body}\n}}"
        for i, body in enumerate(bodies)
    ]
    engine = _engine("\n".join([*sorted(declarations), *functions]))
    return engine, [engine.get_function_address(f"step{i}") for i in range(len(functions))]


@functools.cache
def runner() -> Callable[[int, tuple[Any, ...]], int]:
    """``run(plan, arguments)``. It holds the GIL, so no two threads are in one workspace."""
    engine = _engine(_RUN)
    signature = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.py_object)
    run: Any = signature(engine.get_function_address("run"))
    run.engine = engine
    return run  # type: ignore[no-any-return]


def _engine(source: str) -> Any:
    """Our IR is vectorised and fused already, so it goes straight to LLVM's code generator."""
    with _compiling:
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        machine = binding.Target.from_default_triple().create_target_machine(
            binding.get_host_cpu_name(), FEATURES.flatten(), opt=1, jit=True
        )
        # The collector might free a context of our own before the engine that still needs it.
        module = binding.parse_assembly(source, binding.get_global_context())
        module.verify()
        engine = binding.create_mcjit_compiler(module, machine)
        engine.finalize_object()
        return engine
