"""The arguments of a call: which of them are traced, and what a program assumes about them."""

import inspect
from collections import OrderedDict
from collections.abc import Callable, Container, Iterator
from types import MethodType
from typing import Any

import numpy as np

from minigrad.compiler.capture.libraries import ATOMS
from minigrad.engine.graph import is_leaf, kind_of
from minigrad.engine.value import Value
from minigrad.nn.state import StateDict

DICTS = (dict, OrderedDict, StateDict)
_NUMPYS_NUMBERS = (np.floating, np.integer, np.bool_)


def is_traced(x: Any, captured: Container[Value]) -> bool:
    """Whether an argument is read afresh at each call. Any other is part of the program."""
    if type(x) is Value:
        return x not in captured  # or the function would meet it under two identities
    return type(x) in (np.ndarray, float) or issubclass(type(x), _NUMPYS_NUMBERS)


def is_branch(x: Any) -> bool:
    """Whether it is a container that can be rebuilt just as it was."""
    if type(x) in (tuple, list, *DICTS):
        return True
    return isinstance(x, tuple) and hasattr(x, "_make") and not hasattr(x, "__dict__")


def mapped(function: Callable[[Any, str], Any], x: Any, path: str = "") -> Any:
    """``x`` with ``function(leaf, path)`` in the place of each leaf."""
    if not is_branch(x):
        return function(x, path)
    if type(x) in DICTS:
        return refilled(x, [mapped(function, item, f"{path}[{key!r}]") for key, item in x.items()])
    items = [mapped(function, item, f"{path}[{i}]") for i, item in enumerate(x)]
    return refilled(x, items)


def refilled(branch: Any, items: list[Any]) -> Any:
    """A container like ``branch`` that holds other items."""
    if type(branch) not in DICTS:
        return getattr(branch, "_make", type(branch))(items)
    new = branch.copy()
    new.update(zip(branch, items, strict=True))
    return new


def branches_of(x: Any) -> Iterator[Any]:
    if is_branch(x):
        yield x
        for item in x.values() if type(x) in DICTS else x:
            yield from branches_of(item)


def signature_of(x: Any, captured: Container[Value], traced: list[Any]) -> Any:
    """All that a program may assume about an argument. Its traced leaves are put in ``traced``."""
    if type(x) is np.ndarray:
        traced.append(x)
        return x.shape, x.dtype
    if is_traced(x, captured):
        traced.append(x)
        if type(x) is not Value:
            return type(x)
        return x.shape, x.dtype, x.requires_grad, kind_of(x), is_leaf(x)
    if is_branch(x):
        if type(x) in DICTS:
            keys = tuple([_identity(key) for key in x])
            if type(x) is not dict:
                keys = (type(x), repr(vars(x)), *keys)
            return keys, *[signature_of(item, captured, traced) for item in x.values()]
        return type(x), *[signature_of(item, captured, traced) for item in x]
    return _identity(x)


def repeats_in(traced: list[Any]) -> tuple[int, ...]:
    """For each Value, where it first occurs: a gradient by one argument may include another's."""
    first: dict[Value, int] = {}
    return tuple([first.setdefault(x, i) for i, x in enumerate(traced) if type(x) is Value])


def _identity(x: Any) -> Any:
    """The program keeps the object alive, so no other can get its id."""
    if type(x) in (int, str):
        return type(x), x
    if type(x) in (*ATOMS, slice):
        return type(x), repr(x)
    if type(x) is tuple:
        return tuple(map(_identity, x))
    return (id(x.__func__), id(x.__self__)) if type(x) is MethodType else id(x)


def parameter_names(function: Any, count: int) -> list[str]:
    """A name for each of so many positional arguments."""
    try:
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except ValueError:  # written in C
        parameters = {}.values()
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return (names + ["x"] * count)[:count]
