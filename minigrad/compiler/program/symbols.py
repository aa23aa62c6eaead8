"""Find out what an op's forward function does, by running it once on symbols.

A symbol knows its shape and dtype, and notes what is done to it. So the compiler needs no source
code, and an op may use any `if` on its shapes and settings.
"""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import CodeType, FunctionType
from typing import Any, NamedTuple, NoReturn

import numpy as np

from minigrad.compiler.program.expressions import (
    OPERATORS,
    Argument,
    Expression,
    Term,
    assigned,
    call,
    items_of,
    substituted,
)
from minigrad.compiler.program.functions import RULES, VIEWS
from minigrad.compiler.program.graph import Node, TensorType, is_literal
from minigrad.ops.indexing import getitem
from minigrad.ops.logic import gate

#: The methods of an array that leave it as it is
_METHODS = (
    "all", "any", "argmax", "argmin", "astype", "copy", "cumsum", "dot", "max", "mean", "min",
    "prod", "ravel", "reshape", "squeeze", "std", "sum", "swapaxes", "transpose", "var",
)  # fmt: skip

_QUESTIONS = (np.shape, np.ndim, np.size, np.result_type)  # which a symbol can answer
_FUNCTIONS = {*_QUESTIONS, *VIEWS, *RULES, np.argmax, np.argmin, np.cumsum, np.isclose}


class NeedsNumbers(Exception):
    """The function does something that cannot be followed on symbols."""


def expression_of(node: Node, *, on_entries: bool = False) -> Expression | None:
    """What the node's op does to arguments like its own, or None if that cannot be followed.

    With ``on_entries``, it is meant for one number at a time, where tricks on arrays do not pay.
    """
    if not node.op.built_in or node.is_random:
        return None
    if node.op is getitem:  # on a symbol, a mask would give no shape
        return _indexing(node)
    if not all(type(x) is Node or is_literal(x) for x in node.args):
        return None
    forward = _gate if on_entries and node.op is gate else node.op.forward
    if node.op.elementwise:  # one expression serves for x + 0.1, x + 0.2 and so on
        args = [TensorType.of(x) if type(x) is float else x for x in node.args]
        if found := _expand(forward, args, node.type):
            return found
    return _expand(forward, node.args, node.type)


def _gate(x: Any, mask: Any) -> Any:
    return np.where(mask, x, 0)


def _indexing(node: Node) -> Expression:
    x, *key = (Argument(x.type, i) if type(x) is Node else x for i, x in enumerate(node.args))
    term = Term(node.type, operator.getitem, (x, tuple(key)))
    return Expression(term, [term], [])


def _expand(function: Callable[..., Any], args: Any, result: TensorType) -> Expression | None:
    """The expression of a function, where Nodes and TensorTypes in ``args`` stand for tensors."""
    found = _expanded(function, *map(_described, args))
    return found if found and found.result.type == result else None


@dataclass(frozen=True)
class _Setting:
    """Tells 1 from 1.0 and True, and makes a slice hashable."""

    text: str
    value: Any = field(compare=False)


def _described(arg: Any) -> TensorType | _Setting:
    if type(arg) is Node:
        return arg.type
    return arg if type(arg) is TensorType else _Setting(repr(arg), arg)


@functools.lru_cache(maxsize=4096)
def _expanded(function: Callable[..., Any], *described: Any) -> Expression | None:
    notes = _Notes([], [])
    token = _notes.set(notes)
    args = [
        x.value if type(x) is _Setting else _Symbol(Argument(x, i), x.example())
        for i, x in enumerate(described)
    ]
    try:
        with np.errstate(all="ignore"):
            result = _for_symbols(function)(*args)
    except NeedsNumbers:
        return None
    except (TypeError, ValueError, IndexError, AttributeError, ArithmeticError):
        return None  # a library has refused a symbol, or NumPy an example
    finally:
        _notes.reset(token)
    return Expression(result.term, *notes) if type(result) is _Symbol else None


class _Notes(NamedTuple):
    terms: list[Term]
    assumptions: list[tuple[Term, bool]]


_notes: ContextVar[_Notes] = ContextVar("notes")


class _Symbol:
    """Stands for an array or a number. NumPy finds the type of each result from the examples."""

    def __init__(self, term: Term | Argument, example: Any) -> None:
        self.term, self.example = term, example
        self.is_shared = type(term) is Argument  # a write to it would show elsewhere too

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "ndim", "size", "dtype", "itemsize"):
            return getattr(self.example, name)
        if name in _METHODS:
            return lambda *args, **keywords: _apply(name, self, *args, **keywords)
        if name == "T":
            return _apply(name, self)
        raise NeedsNumbers(name)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **keywords: Any) -> Any:
        if method != "__call__":
            raise NeedsNumbers(method)
        return _apply(ufunc, *args, **keywords)

    def __array_function__(self, function: Any, types: Any, args: Any, keywords: Any) -> Any:
        if function not in _FUNCTIONS:  # the shape of its result might depend on the numbers
            raise NeedsNumbers(function.__name__)
        return _apply(function, *args, **keywords)

    def __len__(self) -> int:
        return len(self.example)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __abs__(self) -> Any:
        return _apply(np.abs, self)

    def __getitem__(self, key: Any) -> Any:
        if any(type(part) is _Symbol and part.dtype == bool for part in items_of(key)):
            raise NeedsNumbers("the shape depends on a mask")
        return _apply(operator.getitem, self, key)

    def __setitem__(self, key: Any, values: Any) -> None:
        self.overwrite(_apply(assigned, self, key, values))

    def __bool__(self) -> bool:
        """A check is taken to pass: ``ok.all()`` is true, and ``bad.any()`` is false."""
        term = self.term
        if type(term) is not Term or term.function not in ("all", "any", np.all, np.any):
            raise NeedsNumbers("a branch on the numbers")
        outcome = term.function in ("all", np.all)
        _notes.get().assumptions.append((term, outcome))
        return outcome

    def _refuse(self, *args: Any, **keywords: Any) -> NoReturn:
        raise NeedsNumbers("a symbol has no numbers")

    __array__ = __float__ = __index__ = __repr__ = _refuse

    def overwrite(self, new: _Symbol) -> _Symbol:
        if self.is_shared or new.term.type != self.term.type:
            raise NeedsNumbers("a write that changes other arrays, or their dtype")
        self.term, self.example = new.term, new.example
        return self


def _define_operator(function: Any) -> None:
    def in_place(x: _Symbol, y: Any) -> Any:
        result = _apply(function, x, y)
        return x.overwrite(result) if type(x.example) is np.ndarray else result

    name = function.__name__.rstrip("_")
    setattr(_Symbol, f"__{name}__", lambda *args: _apply(function, *args))
    setattr(_Symbol, f"__r{name}__", lambda x, y: _apply(function, y, x))
    setattr(_Symbol, f"__i{name}__", in_place)


for _function in OPERATORS:
    _define_operator(_function)


def _apply(function: Any, /, *args: Any, **keywords: Any) -> Any:
    """Note a call on symbols, and give the symbol for its result."""
    if "out" in keywords:
        (out,) = items_of(keywords.pop("out"))
        if type(out) is not _Symbol or "where" in keywords:
            raise NeedsNumbers("a write to a real array")
        return out.overwrite(_apply(function, *args, **keywords))
    example = call(function, *substituted((args, keywords), _example))
    if function in _QUESTIONS:
        return example
    if not isinstance(example, np.ndarray | np.generic | int | float):
        raise NeedsNumbers("the result is no tensor")
    symbols = [x for x in items_of((args, keywords)) if type(x) is _Symbol]
    term = Term(TensorType.of(example), function, *substituted((args, keywords), _term))
    result = _Symbol(term, example)
    _notes.get().terms.append(term)
    for x in symbols:
        if example is x.example or np.may_share_memory(example, x.example):
            x.is_shared = result.is_shared = True
    return result


def _example(x: Any) -> Any:
    return x.example if type(x) is _Symbol else x


def _term(x: Any) -> Any:
    return x.term if type(x) is _Symbol else x


class _NumPy:
    """NumPy, with those of its functions that would never hand a call over to a symbol."""

    def __getattr__(self, name: str) -> Any:
        function = getattr(np, name)
        if name == "zeros":  # which a function may go on to write symbols into
            return functools.partial(_apply, function)
        if name not in ("array", "asarray", "full"):
            return function

        def noted(*args: Any, **keywords: Any) -> Any:
            if _Symbol in map(type, items_of(args)):
                return _apply(function, *args, **keywords)
            return function(*args, **keywords)

        return noted


_REPLACED = {
    "np": _NumPy(),
    "type": lambda x: type(_example(x)),
    "isinstance": lambda x, kinds: isinstance(_example(x), kinds),
}


@functools.cache
def _for_symbols(function: Any) -> Callable[..., Any]:
    """A copy of a function, and of its helpers, to which a symbol looks like what it stands for."""
    function = inspect.unwrap(function)
    if type(function) is not FunctionType:
        raise NeedsNumbers("no Python function")
    namespace = function.__globals__ | _REPLACED
    for name in _global_names(function.__code__):
        helper = function.__globals__.get(name)
        if type(helper) is FunctionType:
            namespace[name] = functools.partial(_call_helper, helper)
    copy = FunctionType(
        function.__code__, namespace, None, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _call_helper(helper: Any, /, *args: Any, **keywords: Any) -> Any:
    return _for_symbols(helper)(*args, **keywords)


def _global_names(code: CodeType) -> set[str]:
    """All names that a function may look up in its module, and some names of attributes too."""
    inner = [_global_names(part) for part in code.co_consts if type(part) is CodeType]
    return set(code.co_names).union(*inner)
