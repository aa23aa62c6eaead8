"""A formula about a few entries, written out entry by entry: Σ(o − t) as (o₀ − t₀) + (o₁ − t₁)."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from minigrad.study.maths.formula import ENTRYWISE, Formula, combine, literal, symbol

_MOST_TERMS = 8


class _TooLong(Exception):
    pass


def in_scalars(
    formula: Formula, value_of: Callable[[Formula], Any], index: tuple[int, ...] = ()
) -> Formula | None:
    """One entry of a formula, with no tensor left in it. None if it has no such short form.

    >>> from minigrad.study.maths.formula import call
    >>> x = symbol("x", np.array([1.0, 3.0]))
    >>> print(in_scalars(call("mean", combine("*", x, x)), lambda f: f.value).substituted())
    (1·1 + 3·3)/2
    """

    def entry(f: Formula, shape: tuple[int, ...], index: tuple[int, ...]) -> Formula:
        if f.is_symbol or f.kind == "array":
            x = np.broadcast_to(value_of(f) if f.is_symbol else f.value, shape)[index]
            return symbol(f.text, x) if f.is_symbol else literal(x)
        if f.kind == "call" and f.name in ("sum", "mean") and len(f.parts) == 1 and not f.shape:
            return reduced(f.name, f.parts[0])
        is_entrywise = f.kind in ENTRYWISE | {"keyword"} or (f.op is not None and f.op.elementwise)
        if not is_entrywise and any(part.shape for part in f.walk()):
            raise _TooLong
        return replace(f.with_parts(lambda part: entry(part, shape, index)), shape=())

    def reduced(name: str, f: Formula) -> Formula:
        count = math.prod(f.shape)
        if not 0 < count <= _MOST_TERMS:
            raise _TooLong
        total = combine("+", *(entry(f, f.shape, index) for index in np.ndindex(f.shape)))
        return total if name == "sum" or count == 1 else combine("/", total, literal(count))

    try:
        return entry(formula, formula.shape, index)
    except _TooLong:
        return None
