"""How ``np.f(value)`` becomes ``mg.f(value)``."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad import ops
from minigrad.engine.access import NumberAccess
from minigrad.ops.op import unsupported

# NumPy's and SciPy's other names for our ops
_ALIASES = {
    "absolute": "abs", "fabs": "abs", "amax": "max", "amin": "min", "around": "round",
    "rint": "round", "remainder": "mod", "positive": "identity", "copy": "identity",
    "expit": "sigmoid",
}  # fmt: skip
_MASK_OPERATORS = {
    "bitwise_and": "__and__", "bitwise_or": "__or__", "bitwise_xor": "__xor__",
    "invert": "__invert__",
}  # fmt: skip
_REDUCTIONS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
_SHAPE_ONLY = (
    np.shape,
    np.ndim,
    np.size,
    np.result_type,
    np.iscomplexobj,
    np.isrealobj,
    np.empty_like,
)


class NumPyProtocols(NumberAccess):
    __slots__ = ()
    __pandas_priority__ = 5000  # so that `series * value` comes to us

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        if copy is False:
            raise ValueError("a Value hands out only copies of its array: use v.data")
        return np.array(self._plain("np.array(v)"), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **keywords: Any) -> Any:
        name = ufunc.__name__
        if method == "__call__" and not keywords:
            if name in _MASK_OPERATORS:
                others = list(args)
                del others[0 if args[0] is self else 1]
                return getattr(self, _MASK_OPERATORS[name])(*others)
            if (ours := _counterpart(ufunc)) is not None:
                return ours(*args)
        if method == "reduce" and name in _REDUCTIONS and keywords.keys() <= {"axis", "keepdims"}:
            return getattr(ops, _REDUCTIONS[name])(*args, **{"axis": 0, **keywords})
        what = f"np.{name}" + ("" if method == "__call__" else f".{method}")
        if "out" in keywords:
            what = f"{what} with out= (which is also what `array += value` does)"
        elif keywords and method == "__call__":
            what = f"{what} with {next(iter(keywords))}="
        return _on_constants(getattr(ufunc, method), what, args, keywords)

    def __array_function__(self, function: Any, types: Any, args: Any, keywords: Any) -> Any:
        if function in _SHAPE_ONLY:
            return function(
                *(a._data if isinstance(a, NumPyProtocols) else a for a in args), **keywords
            )
        what = f"{function.__module__}.{function.__name__}".replace("numpy", "np", 1)
        ours = _counterpart(function)
        if ours is None:
            return _on_constants(function, what, args, keywords)
        if len(args) == 1 and not keywords:
            return ours(*args)
        try:
            our_args, our_keywords = _translated(function, ours, args, keywords)
        except KeyError as refused:
            return _on_constants(function, f"{what} with {refused.args[0]}=", args, keywords)
        return ours(*our_args, **our_keywords)


@functools.cache
def _counterpart(function: Any) -> Callable[..., Any] | None:
    name = _ALIASES.get(function.__name__, function.__name__)
    home = "numpy" if isinstance(function, np.ufunc) else function.__module__
    family = {"numpy": ops, "numpy.linalg": ops.linalg}.get(home)
    return getattr(family, name) if family and name in family.__all__ else None


@functools.cache
def _parameters(function: Any) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:  # before NumPy 2.4, those written in C have no signature
        return {}


def _translated(theirs: Any, ours: Any, args: Any, keywords: Any) -> tuple[Any, dict[str, Any]]:
    """A call of NumPy's function as a call of ours. KeyError names an argument that we lack."""
    known, offered = _parameters(ours), _parameters(theirs)
    if not any(p.kind is p.VAR_POSITIONAL for p in known.values()):
        # Ours take the same leading arguments. Later ones, such as `out`, go by name.
        shared = sum(p.kind is not p.KEYWORD_ONLY for p in known.values())
        names = list(offered) or [*known, "out"]
        shared = min(shared, names.index("out")) if "out" in names else shared
        keywords = dict(zip(names[shared:], args[shared:], strict=False)) | keywords
        args = args[:shared]
    for name, value in keywords.items():
        default = offered[name].default if name in offered else None
        if name not in known and value is not default:
            raise KeyError(name)
    return args, {name: value for name, value in keywords.items() if name in known}


def _on_constants(function: Any, what: str, args: Any, keywords: dict[str, Any]) -> Any:
    """Leave to NumPy what we have no op for, as long as no gradient is lost by that."""

    def plain(x: Any) -> Any:
        if type(x) in (list, tuple):
            return type(x)(map(plain, x))
        if not isinstance(x, NumPyProtocols):
            return x
        if x.requires_grad:
            raise unsupported(what)
        x._look(what)
        shared = np.asarray(x._numbers()).view()
        shared.flags.writeable = False
        return shared

    return function(*map(plain, args), **{name: plain(x) for name, x in keywords.items()})
