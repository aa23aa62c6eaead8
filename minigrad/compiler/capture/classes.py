"""The kinds of object whose state we know in full."""

import argparse
import contextlib
import dataclasses
import functools
import inspect
import types
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable
from fractions import Fraction
from types import FunctionType
from typing import Any

import numpy as np

from minigrad.compiler.capture.libraries import is_library, module_of
from minigrad.nn.module import Module
from minigrad.nn.state import StateDict
from minigrad.optim.optimizer import Optimizer

CONTAINERS = (dict, list, set, deque, OrderedDict, defaultdict, Counter, StateDict)
RECORDS = (types.SimpleNamespace, argparse.Namespace)
CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
_NEVER_CALLED = (*CONSTRUCTORS, "__init_subclass__", "__annotate_func__", "__orig_class__")
_FIXED = (
    np.number, np.bool_, np.str_, np.dtype, np.finfo, np.iinfo, np.errstate, Fraction,
    *map(type, [np.s_, np.r_, np.c_, dataclasses.MISSING]),
)  # fmt: skip

#: Immutable wrappers, and the attributes in which they keep what they wrap
WRAPPERS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    functools.cached_property: ("func",),
    functools.partial: ("func", "args", "keywords"),
    functools.partialmethod: ("func", "args", "keywords"),
    slice: ("start", "stop", "step"),
    contextlib._GeneratorContextManager: ("func", "args", "kwds"),  # as in @mg.no_grad()
    types.UnionType: ("__args__",),
    dataclasses.Field: ("default_factory",),
}


class Wrapper:
    """The base of what `jit` returns. Inside a trace it only calls its function."""

    _function: Any
    _optimizer: Any


def is_fixed(kind: type) -> bool:
    """Whether such an object never changes, and holds nothing that does."""
    is_annotation = kind.__module__ == "typing" and not issubclass(kind, type)
    return is_annotation or (issubclass(kind, _FIXED) and is_library(kind))


def is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def is_ours(cls: type) -> bool:
    """Whether it is one of our layers, optimizers or records, whose attributes we can follow."""
    is_known = issubclass(cls, Module | Optimizer) or dataclasses.is_dataclass(cls)
    return is_known and module_of(cls).startswith("minigrad.")


def is_plain_base(cls: type) -> bool:
    """Whether a library's class adds no hidden state to a class of the user's."""
    if cls in (*CONTAINERS, *RECORDS, object, tuple, int, float, str, argparse._AttributeHolder):
        return True
    homes = ("abc", "collections.abc", "typing", "enum", "minigrad.engine.watched")
    return module_of(cls) in homes or issubclass(cls, BaseException)


def methods(cls: type, names: Iterable[str]) -> list[Any]:
    """The methods under these names, less those that dataclass and the like have generated."""
    found = []
    for name in names:
        member = vars(cls).get(name)
        f = getattr(member, "__func__", member)
        if type(f) is FunctionType:
            is_generated = f.__code__.co_qualname.startswith("__create_fn__") or is_library(f)
            if is_generated or module_of(f).startswith("namedtuple_"):
                found += [inspect.unwrap(f)] if module_of(f).startswith("minigrad") else []
                continue
        if callable(f) and not isinstance(f, type):
            found.append(f)
    return found


def special_methods(cls: type) -> list[Any]:
    """Those that Python calls without their being named, as __call__ or __getitem__."""
    return methods(cls, [key for key in vars(cls) if is_special(key) and key not in _NEVER_CALLED])
