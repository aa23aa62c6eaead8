"""The library code that is known to compute from its arguments alone, and to change nothing else.

Users' code, and that of other packages, is not listed here: reach.py reads it.
"""

import dataclasses
import operator
import sys
from types import EllipsisType, FunctionType, ModuleType, NoneType, NotImplementedType
from typing import Any

import numpy as np

#: Immutable, and with nothing inside to follow
ATOMS = (NoneType, bool, int, float, complex, str, bytes, range, EllipsisType, NotImplementedType)

#: These read attributes under names that the code does not spell out.
REFLECTION = (
    getattr, hasattr, setattr, delattr, vars, dir, operator.attrgetter, operator.methodcaller,
    dataclasses.asdict, dataclasses.astuple, dataclasses.replace,
)  # fmt: skip

#: These tell a stand-in from an array or a number, and the stand-in cannot notice.
TYPE_TESTS = (type, np.isscalar, np.iterable)

#: Attributes of known objects that lead to files, to raw memory or to the interpreter
UNSAFE_ATTRIBUTES = frozenset((
    "tofile", "dump", "ctypes", "bit_generator", "spawn", "__globals__", "__closure__",
    "__subclasses__", "__traceback__", "gi_frame",
))  # fmt: skip

_IMMUTABLE_TYPE = 1 << 8  # a flag that no class statement sets
_LIBRARIES = frozenset(("minigrad", "numpy", "scipy", *sys.stdlib_module_names))

_MODELS = ("minigrad.nn.", "minigrad.optim.", "minigrad.models")
_PURE_MODULES = (
    "minigrad.ops", "minigrad.engine", "minigrad.calculus", "minigrad.nn", "minigrad.optim",
    "minigrad.compiler", "minigrad.models", "minigrad.training.objective", "minigrad.tree",
    "minigrad.trees",
    "numpy", "scipy.special", "scipy.linalg",
    "builtins", "math", "cmath", "operator", "itertools", "functools", "collections", "contextlib",
    "dataclasses", "enum", "abc", "numbers", "typing", "fractions", "bisect", "heapq", "types",
)  # fmt: skip

#: The parts of those that do input or output, draw, keep state, or look behind a Value
_IMPURE = (
    *(f"builtins.{name}" for name in (
        "print", "input", "open", "eval", "exec", "compile", "globals", "locals", "id", "help",
        "breakpoint", "__import__", "memoryview",
    )),
    *(f"numpy.{name}" for name in (
        "random", "ma", "testing", "ctypeslib", "f2py", "lib.npyio", "lib.format", "load",
        "loadtxt", "genfromtxt", "fromfile", "fromregex", "memmap", "save", "savez", "savetxt",
        "savez_compressed", "datetime64", "info", "show_config", "show_runtime", "seterr",
        "seterrcall", "set_printoptions", "shares_memory", "may_share_memory",
    )),
    "contextlib.chdir", "contextlib.redirect_stdout", "contextlib.redirect_stderr",
    "minigrad.nn.init", "minigrad.optim.lr_scheduler", "minigrad.calculus.checking",
    "minigrad.engine.graph", "minigrad.engine.listening", "minigrad.engine.debugging",
)  # fmt: skip

#: The public methods of our layers and optimizers that do all their work on numbers through ops,
#: or else tell the tracer. Others, such as `state_dict` and `zero_grad`, go behind its back.
_TRACEABLE_METHODS = frozenset((
    "forward", "loss", "train", "eval", "apply", "append", "astype", "requires_grad_",
    "register_buffer", "parameters", "buffers", "modules", "children", "named_parameters",
    "named_buffers", "named_modules", "named_children", "update", "keep", "step", "state",
))  # fmt: skip


def module_of(x: Any) -> str:
    """The module that a function, a class or a module comes from."""
    if type(x) is FunctionType:  # whose __module__ may be that of a function which it wraps
        return str(x.__globals__.get("__name__"))
    if issubclass(type(x), ModuleType):
        return str(x.__name__)
    home = getattr(x, "__module__", None) or type(getattr(x, "__self__", x)).__module__
    return str(home)


def is_library(x: Any) -> bool:
    """Whether a function, a class or a module is ours, NumPy's, SciPy's or Python's own."""
    name = module_of(x)
    if name.partition(".")[0] not in _LIBRARIES:
        return False
    # Code from `exec` or a doctest may bear a library's name.
    namespace = getattr(sys.modules.get(name), "__dict__", {})
    if type(x) is FunctionType:
        return x.__globals__ is namespace
    if isinstance(x, type) and not is_written_in_c(x):
        return namespace.get(x.__name__) is x or name.startswith(("numpy.", "unittest."))
    return True


def is_written_in_c(cls: type) -> bool:
    return bool(cls.__flags__ & _IMMUTABLE_TYPE)


def is_installed(x: Any) -> bool:
    """Whether it comes from a package that pip or the like has installed."""
    return "-packages" in str(getattr(sys.modules.get(module_of(x)), "__file__", ""))


def is_pure(x: Any) -> bool:
    """Whether a library's function or class is known to be safe in a trace."""
    if isinstance(x, np.ufunc):  # np.frompyfunc makes one of any function, on objects alone
        return any("O" not in signature for signature in x.types)
    if type(x) is FunctionType and module_of(x).startswith(_MODELS):
        owner, _, name = x.__qualname__.rpartition(".")
        if owner.isidentifier() and not name.startswith("_") and name not in _TRACEABLE_METHODS:
            return False
    path = f"{module_of(x).lstrip('_')}.{getattr(x, '__name__', '')}."
    if path.startswith(tuple(f"{name}." for name in _IMPURE)):
        return False
    return path.startswith(tuple(f"{name}." for name in _PURE_MODULES))


def may_hold_pure(module: ModuleType) -> bool:
    """Whether it is worth looking at the members of a library's module one by one."""
    return module.__name__.startswith(("minigrad", "numpy", "scipy")) or is_pure(module)
