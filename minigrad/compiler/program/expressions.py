"""What an op's forward function does, as an expression of NumPy calls."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minigrad.compiler.program.graph import TensorType

#: Python's operators: how each is written, and the ufunc that it stands for
OPERATORS: dict[Any, tuple[str, np.ufunc]] = {
    operator.add: ("+", np.add),
    operator.sub: ("-", np.subtract),
    operator.mul: ("*", np.multiply),
    operator.truediv: ("/", np.divide),
    operator.floordiv: ("//", np.floor_divide),
    operator.mod: ("%", np.remainder),
    operator.pow: ("**", np.power),
    operator.matmul: ("@", np.matmul),
    operator.and_: ("&", np.bitwise_and),
    operator.or_: ("|", np.bitwise_or),
    operator.xor: ("^", np.bitwise_xor),
    operator.lt: ("<", np.less),
    operator.le: ("<=", np.less_equal),
    operator.gt: (">", np.greater),
    operator.ge: (">=", np.greater_equal),
    operator.eq: ("==", np.equal),
    operator.ne: ("!=", np.not_equal),
    operator.neg: ("-", np.negative),
    operator.invert: ("~", np.invert),
}


@dataclass(eq=False)
class Term:
    """``function(*args, **keywords)``, where terms may stand among the arguments."""

    type: TensorType
    function: Any  # an operator, one of NumPy's functions, or the name of a method
    args: tuple[Any, ...] = ()
    keywords: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False)
class Argument:
    type: TensorType
    position: int


@dataclass(eq=False)
class Expression:
    result: Term | Argument
    terms: list[Term]  # each after those that it uses
    assumptions: list[tuple[Term, bool]]  # what the function's checks of its numbers must find


def ufunc_of(function: Any) -> Any:
    """The ufunc that an operator stands for. Any other function as it is."""
    return OPERATORS[function][1] if function in OPERATORS else function


def call(function: Any, args: Any, keywords: dict[str, Any]) -> Any:
    """What a term's function gives for real arrays."""
    if type(function) is not str:
        return function(*args, **keywords)
    method = getattr(args[0], function)
    return method(*args[1:], **keywords) if callable(method) else method


def substituted(x: Any, replace: Callable[[Any], Any]) -> Any:
    """Arguments with each item replaced, inside tuples, lists and dicts too."""
    if type(x) in (tuple, list):
        return type(x)([substituted(item, replace) for item in x])
    if type(x) is dict:
        return {key: substituted(item, replace) for key, item in x.items()}
    return replace(x)


def items_of(x: Any) -> list[Any]:
    found: list[Any] = []
    substituted(x, found.append)
    return found


def assigned(x: Any, key: Any, values: Any) -> Any:
    """``x[key] = values`` as a function."""
    x = x.copy()
    x[key] = values
    return x
