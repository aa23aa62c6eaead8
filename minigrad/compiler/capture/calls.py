"""The arguments of a call: which of them are traced, and what a program assumes about them."""

import inspect
from typing import Any

import numpy as np

from minigrad import trees
from minigrad.engine.graph import is_leaf, numbers_of
from minigrad.engine.value import Value


def is_traced(x: Any, optimizer: Any) -> bool:
    """Whether an argument is read afresh at each call. Any other is part of the program."""
    if not isinstance(x, Value):
        return type(x) in (np.ndarray, float) or isinstance(x, np.number | np.bool_)
    if optimizer is None or not x.requires_grad:
        return True
    if not is_leaf(x):
        raise TypeError(
            "an argument was computed from parameters, and a compiled step cannot pass a gradient "
            "back to them. Compute it inside the function, or detach it."
        )
    return not any(x is p for p in optimizer.params)


def kind_of(x: Any, optimizer: Any, data: list[Any]) -> Any:
    """All that a program may assume about an argument. Its traced numbers are put in ``data``."""
    if isinstance(x, dict):
        return dict, *((name, kind_of(item, optimizer, data)) for name, item in x.items())
    if isinstance(x, list | tuple):
        return type(x), *(kind_of(item, optimizer, data) for item in x)
    if not is_traced(x, optimizer):
        if type(x).__hash__ is None:
            raise TypeError(
                f"a compiled function cannot take a {type(x).__name__}: pass arrays, Values and "
                "numbers, alone or in tuples, lists and dicts"
            )
        return type(x), id(x) if isinstance(x, Value) else x
    if isinstance(x, Value):
        data.append(numbers_of(x))
        return Value, x.shape, x.dtype, x.requires_grad
    data.append(x)
    return (x.shape, x.dtype) if type(x) is np.ndarray else type(x)


def argument_names(function: Any, args: Any, keywords: dict[str, Any]) -> list[str]:
    """A name for each leaf of the call."""
    try:
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except ValueError:  # written in C
        parameters = {}.values()
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    named = [*zip(names + ["x"] * len(args), args, strict=False), *keywords.items()]
    return [path for name, x in named for path, _ in trees.leaves_with_paths(x, name)]
