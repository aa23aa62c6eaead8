"""Closed forms: SymPy cancels what the rules leave standing, as in t/y·y(1 − y).

SymPy sees only sums, products and whole powers. Any other part, such as tanh(z) or a matrix
product, is an unknown to it. The size of what it is given is bounded, and so is its work.
"""

import functools
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from minigrad.study.maths.evaluate import NoValue, evaluate
from minigrad.study.maths.formula import Formula, combine, literal
from minigrad.study.maths.simplify import simplified
from minigrad.study.maths.tensors import reduced, unrepeated

LARGEST = 60  # names and numbers in a formula that is worth a try
_TERMS = 100  # the most above or below the line, once all is multiplied out
_POWER = 12
_REWRITES = 16  # the most that are tried
_ARITHMETIC = frozenset(("+", "-", "*", "chain", "/", "neg"))


class ClosedForm(NamedTuple):
    formula: Formula
    needs: list[Formula]  # the sums that it takes to be 1


def size(f: Formula) -> float:
    """How much there is to read. A number counts for half a name, and a factor of 1 for nothing."""
    if f.kind == "number":
        return 0.5
    if f.kind == "keyword" or f.kind == "word":
        return 0
    if f.is_symbol or not f.parts:
        return 1
    is_product = f.kind in ("*", "chain")
    parts = [part for part in f.parts if not (is_product and _is_one(part))]
    return sum(map(size, parts)) + (0.5 if f.kind in ("call", "along") else 0)


def _is_one(f: Formula) -> bool:
    return f.kind == "number" and abs(f.value) == 1


def closed_form(
    formula: Formula, value: Any, definitions: Mapping[Formula, Formula]
) -> ClosedForm | None:
    """A shorter formula that gives ``value``, in the same names or those of their definitions.

    >>> from minigrad.study.maths.formula import symbol
    >>> a, b = symbol("a", 2.0), symbol("b", 4.0)
    >>> print(closed_form(combine("/", a, combine("*", b, a)), 0.25, {}).formula)
    1/b
    """
    if size(formula) > LARGEST or not np.all(np.isfinite(value)) or not _may_cancel(formula):
        return None
    algebra = _Algebra(definitions)
    shorter = algebra.shortest(formula)
    if size(shorter) >= size(formula) or not _gives(shorter, value):
        return None
    return ClosedForm(shorter, list(algebra.needs))


def _may_cancel(formula: Formula) -> bool:
    """A quick look, which spares most explanations the half second that SymPy takes to load."""
    for f in formula.walk():
        if f.kind in ("/", "**") and f.parts[1].kind != "number":
            return True
        if f.kind == "**" and f.parts[1].value < 0:
            return True
        if f.kind in ("+", "-"):
            uses = Counter(name for part in f.parts for name in part.symbols())
            if (
                max(uses.values(), default=0) > 1
                or sum(p.kind in ("*", "chain") for p in f.parts) > 1
            ):
                return True
        if f.kind in ("*", "chain") and sum(map(_has_coefficient, f.parts)) > 1:
            return True
    return False


def _has_coefficient(f: Formula) -> bool:
    if f.kind == "number":
        return not _is_one(f)
    return f.kind in ("*", "chain", "neg", "/") and any(map(_has_coefficient, f.parts))


def _gives(formula: Formula, value: Any) -> bool:
    try:
        found = evaluate(formula, exactly=True)
    except NoValue:
        return False
    if np.broadcast_shapes(np.shape(found), np.shape(value)) != np.shape(value):
        return False
    tolerance = 1e-4 if np.result_type(value) == np.float32 else 1e-7
    return bool(np.all(np.abs(found - value) <= tolerance * np.max(np.abs(value), initial=0)))


class _Algebra:
    """Turns formulas into SymPy's expressions and back, and searches for the shortest."""

    def __init__(self, definitions: Mapping[Formula, Formula]) -> None:
        import sympy

        self.sympy = sympy
        self.definitions = definitions
        self.unknowns: dict[Formula, Any] = {}
        self.formulas: dict[Any, Formula] = {}  # the same, the other way round
        self.needs: dict[Formula, None] = {}

    def shortest(self, formula: Formula) -> Formula:
        """Cancel; then put definitions in, or take them out again, for as long as that helps."""
        best = self.factored(self.expression(formula))
        if best is None:
            return formula
        tries = _REWRITES
        while tries > 0:
            start = best
            for rewritten in self.rewrites(start):
                tries -= 1
                candidate = self.factored(rewritten)
                if candidate is not None and size(self.formula(candidate)) < size(
                    self.formula(best)
                ):
                    best = candidate
                if tries == 0:
                    break
            if best is start:
                break
        return self.formula(best)

    def rewrites(self, expression: Any) -> Iterator[Any]:
        known = [(self.unknown(name), formula) for name, formula in self.definitions.items()]
        expanded = expression
        for name, formula in known:  # newest first, so each may bring in the next
            if expanded.has(name):
                definition = self.expression(formula)
                if expression.has(name):
                    yield expression.xreplace({name: definition})
                    yield from self.eliminations(expression, name, definition)
                is_first, expanded = expanded is expression, expanded.xreplace({name: definition})
                if not is_first:
                    yield expanded

    def eliminations(self, expression: Any, name: Any, definition: Any) -> Iterator[Any]:
        """If y = 1/(1 + exp(−z)), then (1 − y)/y can stand for exp(−z)."""
        if max(_term_counts(definition)) > _TERMS:
            return
        zero = self.sympy.together(name - definition).as_numer_denom()[0]
        for unknown in sorted(definition.free_symbols & expression.free_symbols, key=str):
            polynomial = self.sympy.Poly(zero, unknown)
            if polynomial.degree() == 1:
                slope, rest = polynomial.all_coeffs()
                yield expression.xreplace({unknown: -rest / slope})

    def factored(self, expression: Any) -> Any:
        """None if that would be too much work, or if it divides by zero."""
        if expression.has(self.sympy.zoo, self.sympy.nan) or max(_term_counts(expression)) > _TERMS:
            return None
        result = self.sympy.factor(expression)
        return None if result.has(self.sympy.zoo, self.sympy.nan) else result

    def unknown(self, f: Formula) -> Any:
        if f not in self.unknowns:
            self.unknowns[f] = self.sympy.Symbol(f"u{len(self.unknowns):04}")
            self.formulas[self.unknowns[f]] = f
        return self.unknowns[f]

    def expression(self, f: Formula) -> Any:
        f = unrepeated(f)
        if f.kind == "number" and (fraction := _as_fraction(f.value)) is not None:
            return self.sympy.Rational(fraction)
        if f.kind == "**" and f.parts[1].kind == "number" and _is_small_whole(f.parts[1].value):
            return self.expression(f.parts[0]) ** int(f.parts[1].value)
        if f.name == "sum" and f.axes and (f.kind == "along" or not f.shape):
            return self.sum(f)
        if f.kind in ("@", "outer", "T"):
            return self.unknown(f.with_parts(self.shortest_alike))
        if f.kind not in _ARITHMETIC:
            return self.unknown(f)
        parts = list(map(self.expression, f.parts))
        match f.kind:
            case "+":
                return self.sympy.Add(*parts)
            case "-":
                return parts[0] - parts[1]
            case "neg":
                return -parts[0]
            case "/":
                return parts[0] / parts[1]
        return self.sympy.Mul(*parts)

    def shortest_alike(self, f: Formula) -> Formula:
        """An operand of a matrix product has to keep its shape."""
        if f.is_symbol or not _may_cancel(f):
            return f
        shorter = self.shortest(f)
        return shorter if shorter.shape == f.shape and size(shorter) < size(f) else f

    def sum(self, f: Formula) -> Any:
        """A sum along some axes: what is the same for all its terms comes out in front."""
        summed = f.parts[0]
        inside = self.factored(self.expression(summed))
        if inside is None:
            return self.unknown(f)
        varying = [u for u in inside.free_symbols if self.varies(u, summed.shape, f.axes)]
        outside, inside = inside.as_independent(*varying, as_Add=False)
        terms = self.formula(inside)
        if not varying or terms.shape != summed.shape:
            return self.unknown(f)
        total = reduced("sum", terms, f.axes, f.kind == "along")
        is_given = terms.is_symbol or terms.kind == "array"
        if is_given and _gives(total, np.ones(total.shape, terms.value.dtype)):
            self.needs[total] = None
            return outside
        return outside * self.unknown(total)

    def varies(self, unknown: Any, shape: tuple[int, ...], axes: tuple[int, ...]) -> bool:
        own = self.formulas[unknown].shape
        own = (1,) * (len(shape) - len(own)) + own
        return any(own[axis] != 1 for axis in axes)

    def formula(self, expression: Any) -> Formula:
        if expression in self.formulas:
            return self.formulas[expression]
        if expression.is_Add:
            return self.terms(expression)
        if expression.is_Float:
            return literal(float(expression))
        coefficient, factors = expression.as_coeff_mul()
        powers = dict(factor.as_base_exp() for factor in factors)
        coefficient, powers = _with_decimals(*self.with_natural_signs(coefficient, powers))
        above: list[Formula] = []
        below: list[Formula] = []
        for base in sorted(powers, key=self.place):
            factor, power = self.formula(base), abs(int(powers[base]))
            factor = factor if power == 1 else combine("**", factor, literal(power))
            (above if powers[base] > 0 else below).append(factor)
        top = combine("*", literal(float(coefficient.p)), *above)
        return simplified(combine("/", top, combine("*", literal(float(coefficient.q)), *below)))

    def place(self, base: Any) -> tuple[str, bool]:
        """Factors stand in the order in which their names first occurred: y(1 − y)·x."""
        return min(map(str, base.free_symbols)), bool(base.is_Add)

    def with_natural_signs(self, coefficient: Any, powers: dict[Any, Any]) -> tuple[Any, Any]:
        """y(1 − y) and not −y(y − 1); and y − t, not −(t − y)."""
        differences = [base for base in powers if _has_both_signs(base)]
        complements = [base for base in differences if base + 1 in powers]
        turned = {}
        for base in (*complements, *(base for base in differences if base not in complements)):
            if base in complements or (coefficient < 0 and powers[base] % 2):
                turned[base] = -base
                coefficient *= (-1) ** powers[base]
        return coefficient, {turned.get(base, base): power for base, power in powers.items()}

    def terms(self, expression: Any) -> Formula:
        ordered = expression.as_ordered_terms()
        ordered.sort(key=lambda term: term.could_extract_minus_sign())

        def added(total: Formula, term: Any) -> Formula:
            if term.could_extract_minus_sign():
                return combine("-", total, self.formula(-term))
            return combine("+", total, self.formula(term))

        return functools.reduce(added, ordered[1:], self.formula(ordered[0]))


def _with_decimals(coefficient: Any, powers: dict[Any, Any]) -> tuple[Any, Any]:
    """y − 0.3, which SymPy factors into (10·y − 3)/10."""
    divided = {}
    for base, power in powers.items():
        number, rest = base.as_coeff_Add()
        scale, term = rest.as_coeff_Mul()
        is_decimal = scale > 1 and 10_000 % scale == 0 and coefficient.q % scale == 0
        if number and power == 1 and is_decimal:
            divided[base] = term + (number / scale).evalf()
            coefficient *= scale
    return coefficient, {divided.get(base, base): power for base, power in powers.items()}


def _has_both_signs(terms: Any) -> bool:
    return bool(terms.is_Add) and len({t.could_extract_minus_sign() for t in terms.args}) == 2


def _as_fraction(x: float) -> Fraction | None:
    if not math.isfinite(x) or abs(x) > 1e9:
        return None
    fraction = Fraction(x).limit_denominator(10_000)
    return fraction if math.isclose(fraction, x, rel_tol=1e-13) else None  # 1 − 0.9 is not 0.1


def _is_small_whole(x: float) -> bool:
    return x.is_integer() and abs(x) <= _POWER


def _term_counts(expression: Any) -> tuple[float, float]:
    """At most how many terms there are above and below the line, once it is multiplied out."""
    if expression.is_Pow:
        power = abs(int(expression.exp))
        if power > 4 * _POWER:
            return math.inf, math.inf
        counts = [
            math.comb(int(n) + power - 1, power) if n <= _TERMS else math.inf
            for n in _term_counts(expression.base)
        ]
        return (counts[0], counts[1]) if expression.exp > 0 else (counts[1], counts[0])
    above, below = (0.0, 1.0) if expression.is_Add else (1.0, 1.0)
    for top, bottom in map(_term_counts, expression.args):
        above = above * bottom + top * below if expression.is_Add else above * top
        below *= bottom
    return above, below
