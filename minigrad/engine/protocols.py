"""How ``np.f(value)`` becomes ``mg.f(value)``.

NumPy hands the call to us. If we have an op of that name, it runs. If not, NumPy gets the plain
numbers, but only where no gradient is lost by that.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad import ops, trees
from minigrad.engine.access import plain_numbers
from minigrad.engine.errors import refuse_for_solver
from minigrad.engine.loans import current_numbers
from minigrad.engine.notes import Node
from minigrad.engine.rearranging import REARRANGING, rearranged
from minigrad.engine.tracer import check_readable
from minigrad.ops.op import Operand, Tensor, as_tensors, unsupported

Function = Callable[..., Any]
Keywords = dict[str, Any]

#: NumPy's and SciPy's other names for our ops
ALIASES = {
    "absolute": "abs", "fabs": "abs", "amax": "max", "amin": "min", "around": "round",
    "rint": "round", "remainder": "mod", "radians": "deg2rad", "degrees": "rad2deg",
    "positive": "identity", "copy": "identity", "real": "identity", "conjugate": "identity",
    "expit": "sigmoid", "psi": "digamma",
}  # fmt: skip

#: The methods of ufuncs that are ops of their own
UFUNC_METHODS: dict[str, Function] = {
    "add.reduce": ops.sum, "multiply.reduce": ops.prod, "maximum.reduce": ops.max,
    "minimum.reduce": ops.min, "logaddexp.reduce": ops.logsumexp,
    "add.accumulate": ops.cumsum, "multiply.accumulate": ops.cumprod,
}  # fmt: skip

#: These give indices, counts or masks, which have no gradient to lose.
DISCRETE = (
    np.nonzero, np.flatnonzero, np.argwhere, np.count_nonzero, np.searchsorted, np.digitize,
    np.argpartition, np.nanargmax, np.nanargmin, np.lexsort, np.isin, np.signbit, np.isposinf,
    np.isneginf, np.linalg.matrix_rank,
)  # fmt: skip

#: These do not even read the numbers.
_SHAPE_ONLY = (
    np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj, np.empty_like,
    np.diag_indices_from, np.tril_indices_from, np.triu_indices_from,
)  # fmt: skip

# `array & value` reaches us as np.bitwise_and. The order of its operands does not matter.
_MASK_OPERATORS = {
    "bitwise_and": "__and__", "bitwise_or": "__or__", "bitwise_xor": "__xor__",
    "invert": "__invert__",
}  # fmt: skip


def mask_for_np_ma(value: Node) -> Any:
    """np.ma takes the ``_data`` of any object that has one, and then asks for its ``_mask``."""
    if value._requires_grad:
        raise unsupported("the masked arrays of np.ma")
    return np.False_


def to_array(value: Node, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
    if copy is False:
        raise ValueError("a Value hands out only copies of its array: use v.data")
    return np.array(plain_numbers(value, "np.array(v)"), dtype)


def call_ufunc(value: Node, ufunc: np.ufunc, method: str, *args: Any, **keywords: Any) -> Any:
    name, ours = ufunc.__name__, counterpart(ufunc)
    if method == "__call__" and not keywords:
        if ours is not None:
            return ours(*args)
        if name in _MASK_OPERATORS:
            others = args[1:] if args[0] is value else args[:1]
            return getattr(value, _MASK_OPERATORS[name])(*others)
    if method == "outer" and ours is not None and not keywords:
        return _on_every_pair(ours, *args)
    if method != "__call__":
        name = f"{name}.{method}"
    if name in UFUNC_METHODS and keywords.keys() <= {"axis", "keepdims"}:
        return UFUNC_METHODS[name](*args, **{"axis": 0, **keywords})

    what = f"np.{name}" if hasattr(np, ufunc.__name__) else f"the ufunc {name}"  # or SciPy's
    if "out" in keywords:
        what += (
            " with out= (for `array += v`, write `array = array + v`, or else `array += v.data`)"
        )
    elif extra := [word for word in keywords if word != "axis" or method == "__call__"]:
        what += f" with {extra[0]}="
    function = ufunc if method == "__call__" else getattr(ufunc, method)
    return _left_to_numpy(function, what, args, keywords)


def call_function(value: Node, function: Any, types: Any, args: Any, keywords: Any) -> Any:
    if function is np.atleast_2d and value._requires_grad:  # as SciPy does to a Jacobian
        refuse_for_solver()
    if function is np.where and len(args) == 1:
        function = np.nonzero
    ours = counterpart(function)
    if ours is not None and len(args) == 1 and not keywords:
        return ours(*args)
    if function in REARRANGING:
        return rearranged(function, args, keywords)
    if function in _SHAPE_ONLY:
        return function(*(x._data if _is_value(x) else x for x in args), **keywords)

    what = f"{function.__module__}.{function.__name__}".replace("numpy", "np", 1)
    if ours is not None:
        positional, named = _by_name(function, ours, args, keywords)
        lacking = [name for name in named if name not in _parameters(ours)]
        if not lacking:
            return ours(*positional, **named)
        what += f" with {lacking[0]}="
    return _left_to_numpy(function, what, args, keywords)


@functools.cache
def counterpart(function: Any) -> Function | None:
    """Our op for a function of NumPy's or a ufunc, if there is one."""
    name = ALIASES.get(function.__name__, function.__name__)
    home = "numpy" if isinstance(function, np.ufunc) else function.__module__
    family = {"numpy": ops, "numpy.linalg": ops.linalg}.get(home)
    return getattr(family, name) if family and name in family.__all__ else None


def _by_name(theirs: Function, ours: Function, args: Any, keywords: Keywords) -> tuple[Any, Any]:
    """A call with every argument after the first named, and without those that change nothing.

    Our ops have NumPy's names for their parameters but lack some, so positions would not line up.
    """
    known, offered = _parameters(ours), _parameters(theirs)
    if not any(p.kind is p.VAR_POSITIONAL for p in known.values()):
        names = list(offered) or [*known, "out"]
        args, keywords = args[:1], dict(zip(names[1:], args[1:], strict=False)) | keywords

    def matters(name: str, value: Any) -> bool:
        default = offered[name].default if name in offered else None
        is_default = value is default or (type(value) is type(default) and value == default)
        return name in known or not (is_default or name == "stable")  # every sort here is stable

    return args, {name: value for name, value in keywords.items() if matters(name, value)}


@functools.cache
def _parameters(function: Function) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:  # before NumPy 2.4, those written in C have no signature
        return {}


def _on_every_pair(op: Function, a: Tensor, b: Tensor) -> Tensor:
    a, b = as_tensors(a, b)
    return op(ops.reshape(a, a.shape + (1,) * b.ndim), b)


def _left_to_numpy(function: Function, what: str, args: Any, keywords: Keywords) -> Any:
    """Run NumPy's own function on the plain numbers, unless that would lose a gradient."""

    def plain(x: Any) -> Any:
        if not _is_value(x):
            return x
        if x.requires_grad and function not in DISCRETE:
            raise unsupported(what)
        check_readable(x, what)
        shared = np.asarray(current_numbers(x)).view()
        shared.flags.writeable = False
        return shared

    return function(*trees.mapped(plain, args), **trees.mapped(plain, keywords))


def _is_value(x: Any) -> bool:
    return isinstance(x, Operand)
