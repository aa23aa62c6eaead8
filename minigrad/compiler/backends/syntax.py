"""Expressions as Python source, with no more brackets than they need."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.compiler.program.expressions import OPERATORS, Argument, Expression, Term, items_of
from minigrad.compiler.program.graph import is_literal

# The precedence of each kind of expression, from `a if b else c` up to names and calls
CONDITIONAL, COMPARISON, UNARY, POWER, ATOM = 1, 3, 10, 11, 12
_PRECEDENCE = {
    "|": 4, "^": 5, "&": 6, "+": 8, "-": 8, "*": 9, "/": 9, "//": 9, "%": 9, "@": 9, "**": POWER,
}  # fmt: skip
_MOST_TERMS, _MOST_SETTINGS = 6, 10  # a longer expression reads better as a function with a name

Text = tuple[str, int]  # an expression, and its precedence


def literal(x: Any) -> Text:
    """A setting or a number as source. ``repr`` keeps text from becoming code."""
    if type(x) is float and math.isnan(x):
        return "np.nan", ATOM
    if type(x) is float and math.isinf(x):
        return ("np.inf", ATOM) if x > 0 else ("-np.inf", UNARY)
    if type(x) in (tuple, list):
        return _sequence(type(x), [literal(item)[0] for item in x])
    if type(x) is slice:
        return f"slice{literal((x.start, x.stop, x.step))[0]}", ATOM
    if isinstance(x, np.generic):
        return f"np.{x.dtype.name}({literal(x.item())[0]})", ATOM
    if isinstance(x, np.dtype):
        return f"np.{x.name}", ATOM
    if x is ...:
        return "...", ATOM
    return repr(x), UNARY if repr(x).startswith("-") else ATOM


@functools.lru_cache(maxsize=4096)
def arguments_read(expression: Expression) -> list[int] | None:
    """The position of each argument that it spells out, or None if it is not fit for one line."""
    terms = expression.terms
    if expression.assumptions or len(terms) > _MOST_TERMS:
        return None
    items = items_of([expression.result, *((term.args, term.keywords) for term in terms)])
    if sum(type(x) is Term for x in items) > len(terms):  # it would compute something twice
        return None
    if not all(_has_name(term.function) for term in terms):
        return None
    settings = [x for x in items if type(x) not in (Term, Argument)]
    if len(settings) > _MOST_SETTINGS or not is_literal(settings):
        return None
    return [x.position for x in items if type(x) is Argument]


def _has_name(function: Any) -> bool:
    if type(function) is str or function in OPERATORS or function is operator.getitem:
        return True
    return getattr(np, function.__name__, None) is function


def written(x: Any, leaf: Callable[[Any], Text]) -> Text:
    """A term as source. ``leaf`` writes its Arguments and literals."""
    if type(x) in (tuple, list):
        return _sequence(type(x), [written(item, leaf)[0] for item in x])
    if type(x) is not Term:
        return leaf(x)
    if x.function is operator.getitem:
        array, key = x.args
        return f"{bracketed(written(array, leaf), ATOM)}[{_subscript(key, leaf)}]", ATOM
    args = [written(arg, leaf) for arg in x.args]
    if x.function in OPERATORS:
        return _operation(OPERATORS[x.function][0], args)
    if type(x.function) is str:
        callee = f"{bracketed(args.pop(0), ATOM)}.{x.function}"
    else:
        callee = "np.abs" if x.function is np.abs else f"np.{x.function.__name__}"
    if x.function == "T":
        return callee, ATOM
    for name, value in x.keywords.items():
        if name != "keepdims" or value is not False:  # which is NumPy's default
            args.append((f"{name}={written(value, leaf)[0]}", ATOM))
    return called(callee, args)


def called(callee: str, args: list[Text]) -> Text:
    return f"{callee}({', '.join(text for text, _ in args)})", ATOM


def bracketed(text: Text, least_precedence: int) -> str:
    return text[0] if text[1] >= least_precedence else f"({text[0]})"


def _operation(symbol: str, args: list[Text]) -> Text:
    """Brackets also keep the order of rounding: a + (b + c) is not a + b + c."""
    if len(args) == 1:
        return symbol + bracketed(args[0], UNARY + 1), UNARY
    precedence = _PRECEDENCE.get(symbol, COMPARISON)
    # An operand of the same precedence goes without brackets only on the side that binds first.
    binds_left, binds_right = precedence not in (POWER, COMPARISON), precedence == POWER
    left = bracketed(args[0], precedence if binds_left else precedence + 1)
    right = bracketed(args[1], precedence if binds_right else precedence + 1)
    return f"{left} {symbol} {right}", precedence


def _subscript(key: Any, leaf: Callable[[Any], Text]) -> str:
    parts = []
    for part in key if type(key) is tuple else (key,):
        if type(part) is slice:
            bounds = part.start, part.stop, part.step
            text = ":".join("" if n is None else str(operator.index(n)) for n in bounds)
            parts.append(text.removesuffix(":"))
        else:
            parts.append(written(part, leaf)[0])
    if len(parts) == 1 and type(key) is tuple and type(key[0]) is tuple:
        return f"{parts[0]},"  # x[(0, 1),] is not x[0, 1]
    return ", ".join(parts) or "()"


def _sequence(kind: type, items: list[str]) -> Text:
    if kind is list:
        return f"[{', '.join(items)}]", ATOM
    if len(items) == 1:
        return f"({items[0]},)", ATOM
    return f"({', '.join(items)})", ATOM
