"""Tidies what a rule gave, ½·2·(y − t)¹, into what one would write, y − t.

Terms keep their order, and nothing cancels: √x/√x is NaN at 0 for the engine, so it is not 1 here.
"""

import math
from dataclasses import replace

from minigrad.study.maths.formula import PI, Formula, call, combine, literal
from minigrad.study.maths.tensors import transposed

_ONE = literal(1)
_FAMILIAR = {
    math.log(2): call("log", literal(2)),
    math.log(10): call("log", literal(10)),
    math.sqrt(2 * math.pi): call("sqrt", combine("*", literal(2), PI)),
    2 / math.sqrt(math.pi): combine("/", literal(2), call("sqrt", PI)),
}


def simplified(f: Formula) -> Formula:
    """``f`` with its outermost operator tidied. Its parts are tidy already."""
    if f.stage:
        return f
    if f.name == "sum" and f.axes:
        return _sum_of_entries(f)
    if f.kind == "*" and (left := _vector(f.parts[0], "None")):
        right = _vector(f.parts[1], "None", ":") or f.parts[1]
        if len(right.shape) == 1 and len(f.parts) == 2 and f.shape == left.shape + right.shape:
            return combine("outer", left, right)
    if f.kind in ("*", "/", "neg"):
        return _Product(f).formula()
    if f.kind in ("+", "-") and len(f.parts) == 2:
        return _addition(f)
    if f.kind == "**" and f.parts[1].kind == "number":
        return {0: _ONE, 1: f.parts[0]}.get(f.parts[1].value, f)
    if f.kind == "T":
        return transposed(f.parts[0])
    return f


def tidied(f: Formula) -> Formula:
    """``f`` simplified throughout: 1·3·x² is 3·x²."""
    return f if f.is_symbol else simplified(f.with_parts(tidied))


def _sum_of_entries(f: Formula) -> Formula:
    terms = f.parts[0]
    if terms.kind == "neg":
        return combine("neg", replace(f, parts=(terms.parts[0], *f.parts[1:]), value=None))
    if terms.kind == "repeat" and not f.shape and not terms.parts[0].shape:
        return simplified(combine("*", literal(math.prod(terms.shape)), terms.parts[0]))
    if f.kind == "call" and f.axes == (1,) and terms.kind == "*" and len(terms.parts) == 2:
        matrix, vector = terms.parts
        if len(matrix.shape) == 2 and vector.shape == matrix.shape[1:]:
            return combine("@", matrix, vector)
    return f


def _vector(f: Formula, *ending: str) -> Formula | None:
    """The vector v, if ``f`` is v as a column or a row: v[..., None] or v[..., None, :]."""
    key = tuple(part.name for part in f.parts[1:])
    is_match = f.kind == "index" and key in (("...", *ending), (":", *ending))
    return f.parts[0] if is_match and len(f.parts[0].shape) == 1 else None


def has_factor(product: Formula, factor: Formula) -> bool:
    return factor in _Product(product).factors[0]


def _addition(f: Formula) -> Formula:
    left, right = f.parts
    if left.kind == right.kind == "number":
        return literal(left.value + right.value if f.kind == "+" else left.value - right.value)
    if f.kind == "-" and _is_shifted_mean(right, left):
        mean = replace(right, parts=(left.parts[0], *right.parts[1:]), value=None)
        return combine("-", left.parts[0], mean)
    if right == literal(0):
        return left
    if left == literal(0):
        return right if f.kind == "+" else simplified(combine("neg", right))
    if right.kind == "neg":  # a + (−b) is a − b
        return combine("-" if f.kind == "+" else "+", left, right.parts[0])
    return f


def _is_shifted_mean(mean: Formula, x: Formula) -> bool:
    """The variance's rule shifts its entries for accuracy. That cancels in x − mean(x)."""
    if mean.name != "mean" or mean.kind != "along" or mean.parts[0] != x or x.kind != "-":
        return False
    entries, shift = x.parts
    return (
        entries.shape == x.shape and shift.shape == mean.shape and len(x.shape) == len(mean.shape)
    )


class _Product:
    """A product as a fraction of two numbers, times factors above and below the line."""

    def __init__(self, f: Formula) -> None:
        self.numbers = [1.0, 1.0]
        self.factors: tuple[dict[Formula, int], ...] = ({}, {})  # each with its power
        self.take(f, 0)

    def take(self, f: Formula, side: int) -> None:
        if f.stage:
            self.factors[side][f] = self.factors[side].get(f, 0) + 1
        elif f.kind == "number" and f.value in _FAMILIAR:
            self.take(_FAMILIAR[f.value], side)
        elif f.kind == "number" and f.value != 0 and math.isfinite(f.value):
            self.numbers[side] *= f.value
        elif f.kind == "neg":
            self.numbers[0] *= -1
            self.take(f.parts[0], side)
        elif f.kind == "[?]":  # 0 and 1 are their own powers
            self.factors[side][f] = 1
        elif f.kind == "*":
            for part in f.parts:
                self.take(part, side)
        elif f.kind == "/" and side == 0:
            self.take(f.parts[0], 0)
            self.take(f.parts[1], 1)
        else:
            power = f.parts[1].value if f.kind == "**" and f.parts[1].kind == "number" else 0
            base, power = (f.parts[0], int(power)) if power in range(2, 100) else (f, 1)
            self.factors[side][base] = self.factors[side].get(base, 0) + power

    def formula(self) -> Formula:
        above, below = (
            [f if power == 1 else combine("**", f, literal(power)) for f, power in side.items()]
            for side in self.factors
        )
        is_negative = (self.numbers[0] < 0) != (self.numbers[1] < 0)
        top, bottom = _lowest_terms(*map(abs, self.numbers))
        if is_negative and len(above) == 1 and above[0].kind == "-":  # −(y − t) is t − y
            above, is_negative = [combine("-", *above[0].parts[::-1])], False
        if above == [literal(0)] and not below and bottom:
            return above[0]
        if not above and not below and bottom == 1:
            return literal(-top if is_negative else top)
        above = [literal(top)] * (top != 1 or not above) + above
        below = [literal(bottom)] * (bottom != 1) + below
        result = combine("*", *above)
        if is_negative:
            result = combine("neg", result)
        return combine("/", result, combine("*", *below)) if below else result


def _lowest_terms(top: float, bottom: float) -> tuple[float, float]:
    if top.is_integer() and bottom.is_integer() and bottom:
        common = math.gcd(int(top), int(bottom))
        return top / common, bottom / common
    return (top / bottom, 1) if bottom and not top.is_integer() else (top, bottom)
