"""A formula is a small tree that keeps the order in which it was written, and prints itself."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from minigrad.ops.op import OPS, Op
from minigrad.study.maths import text

# Operators go by their Python spelling. "[?]" is 1 where its part holds, and elsewhere a 0 that
# silences even an infinite factor.
CONDITIONS = frozenset(("<", "<=", ">", ">=", "==", "!=", "&", "|", "~"))
ENTRYWISE = CONDITIONS | {"+", "-", "*", "/", "**", "neg", "[?]"}


@dataclass(frozen=True)
class Formula:
    """A piece of maths, as `.text` and as `.latex`.

    ``kind`` is an operator, or "@", "T", "index", "call", "list", "keyword", "∂" (of two names),
    "chain" (the chain rule's product), "direct", "noted", "equation", or one of the leaves:
    "name", "number", "array" and "word" (a setting, such as a slice).

    >>> y = symbol("y", 0.25)
    >>> slope = combine("*", y, combine("-", literal(1), y))
    >>> print(slope, "=", slope.substituted())
    y(1 − y) = 0.25·(1 − 0.25)
    """

    kind: str
    parts: tuple[Formula, ...] = ()
    name: str = ""
    shape: tuple[int, ...] = ()
    value: Any = field(default=None, compare=False)  # where it is known
    digits: int = 6
    op: Op | None = field(default=None, compare=False)  # the one that a call stands for
    stage: str = field(default="", compare=False)  # its usual name, if it is worked out by itself

    @cached_property
    def text(self) -> str:
        return _Text().show(self)

    @cached_property
    def latex(self) -> str:
        """For math mode, in LaTeX with amsmath or in MathJax."""
        return _Latex().show(self)

    def __str__(self) -> str:
        return self.text

    @property
    def is_symbol(self) -> bool:
        """True of what stands for a known value: x, ∂E/∂x, x[0]."""
        return self.kind in ("name", "∂", "index") and self.value is not None

    def walk(self, into_symbols: bool = False) -> Iterator[Formula]:
        yield self
        for part in self.parts if into_symbols or not self.is_symbol else ():
            yield from part.walk(into_symbols)

    def symbols(self) -> list[Formula]:
        """The names in this formula, each once and with its ``value``."""
        return list(dict.fromkeys(f for f in self.walk() if f.is_symbol))

    def substituted(self, digits: int = 4) -> Formula:
        """This formula with numbers in place of the names of scalars."""
        return self.rewritten(lambda f: f if f.shape else literal(f.value, digits))

    def rewritten(self, change: Callable[[Formula], Formula]) -> Formula:
        """This formula with ``change`` applied to each of its symbols."""
        if self.is_symbol:
            return change(self)
        return replace(self, parts=tuple(part.rewritten(change) for part in self.parts))


def symbol(name: str, value: Any) -> Formula:
    return Formula("name", name=name, shape=np.shape(value), value=value)


def literal(value: Any, digits: int | None = None) -> Formula:
    """A number or an array, written out to so many digits, or else as it was typed."""
    digits = digits or text.digits_as_typed(value)
    if np.ndim(value):  # the name only tells one from another
        return Formula("array", (), str(hash(value.tobytes())), value.shape, value, digits)
    return Formula("number", (), str(float(value)), (), float(value), digits)


def word(spelling: str) -> Formula:
    return Formula("word", name=spelling)


def derivative(of: Formula, by: Formula, value: Any = None) -> Formula:
    return Formula("∂", (of, by), shape=by.shape, value=value)


def call(name: str, *parts: Formula, shape: tuple[int, ...] = ()) -> Formula:
    return Formula("call", parts, name, shape, op=OPS.get(name))


def combine(kind: str, *parts: Formula) -> Formula:
    """An operator applied to formulas. A sum or a product may have any number of them."""
    if kind in ("+", "*", "chain") and len(parts) == 1:
        return parts[0]
    shapes = [part.shape for part in parts]
    if kind == "T":
        shape = shapes[0][::-1]
    elif kind == "@":
        shape = shapes[0][:-1] + shapes[1][1:][-1:]
    else:  # NumPy's broadcasting, without its checks: a user's notation need not add up
        ndim = max(map(len, shapes))
        columns = zip(*((1,) * (ndim - len(s)) + s for s in shapes), strict=True)
        shape = tuple(next((n for n in column if n != 1), 1) for column in columns)
    return Formula(kind, parts, shape=shape)


# How tightly each kind binds. A part that binds less tightly than its place asks gets brackets.
_LOGIC, _COMPARISON, _SUM, _SIGNED, _PRODUCT, _POWER, _ATOM = range(7)
_BINDING = {
    **dict.fromkeys(("&", "|", "~"), _LOGIC),
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), _COMPARISON),
    "+": _SUM,
    "-": _SUM,
    "neg": _SIGNED,
    "**": _POWER,
    "T": _POWER,
    **dict.fromkeys(("*", "/", "@", "∂", "chain"), _PRODUCT),
}
_SUPERSCRIPTS = str.maketrans("0123456789−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")


def _is_square(f: Formula) -> bool:
    """True of a matrix for which A², 1/A, exp(A) or |A| would have a meaning as a whole."""
    return len(f.shape) in (2, 3) and f.shape[-1] == f.shape[-2] > 1 and f.shape[0] > 1


def _is_hadamard(f: Formula) -> bool:
    return f.kind == "*" and sum(bool(part.shape) for part in f.parts) > 1


class _Text:
    """Prints a formula for a terminal. `_Latex` changes the spelling, and keeps the brackets."""

    signs = {  # noqa: RUF012
        "+": " + ", "-": " − ", "neg": "−", "·": "·", "⊙": " ⊙ ", "<": " < ", "<=": " ≤ ",
        ">": " > ", ">=": " ≥ ", "==": " = ", "!=": " ≠ ", "&": " and ", "|": " or ", "~": "not ",
        "chain": " · ", "⊘": " ⊘ ",
    }  # fmt: skip
    forms = {  # noqa: RUF012
        "()": "({})", "[?]": "[{}]", "list": "[{}]", "T": "{}ᵀ", "index": "{}[{}]",
        "direct": "{} (direct)", "^⊙": "{}^⊙{}", "entrywise": "{}⊙",
        "keyword": "{}={}", "∂": "∂{}/∂{}", "abs": "|{}|", "sum": "Σ({})",
    }  # fmt: skip

    def show(self, f: Formula) -> str:
        kind, parts = f.kind, f.parts
        if kind in ("name", "number", "array", "word"):
            return self.leaf(f)
        if kind == "*":
            return self.product(f)
        if kind in ("equation", "noted"):
            return (" = " if kind == "equation" else "").join(map(self.show, parts))
        if kind == "chain":
            return self.signs[kind].join(self.within(part, _PRODUCT) for part in parts)
        if kind == "@":
            left = self.within(parts[0], _POWER if parts[0].kind in ("*", "/", "∂") else _SIGNED)
            return left + self.signs["·"] + self.within(parts[1], _POWER)
        if kind == "/" and _is_square(parts[1]):
            return self.signs["⊘"].join(self.within(part, _POWER) for part in parts)
        if kind == "/":
            return self.quotient(*parts)
        if kind == "**":
            base, exponent = parts
            is_negative = exponent.kind == "neg" or self.binding(exponent) == _SIGNED
            if _is_square(f) or (len(base.shape) > 1 and is_negative):
                return self.entrywise_power(base, exponent)
            return self.power(base, exponent)
        if kind in ("+", "-"):
            later = (self.within(part, _PRODUCT) for part in parts[1:])
            return self.signs[kind].join([self.within(parts[0], _SUM), *later])
        if kind in ("neg", "~"):
            return self.signs[kind] + self.within(parts[0], _PRODUCT)
        if kind in self.signs:
            return self.signs[kind].join(self.within(p, _BINDING[kind] + 1) for p in parts)
        if kind == "call":
            return self.call(f)
        if kind == "T":
            return self.forms[kind].format(self.within(parts[0], _ATOM))
        if kind == "index":
            return self.forms[kind].format(self.within(parts[0], _ATOM), self.listed(parts[1:]))
        if kind == "keyword":
            return self.forms[kind].format(self.leaf(word(f.name)), self.listed(parts))
        if kind == "∂":
            return self.forms[kind].format(*(self.within(part, _ATOM) for part in parts))
        return self.forms[kind].format(self.listed(parts))

    def binding(self, f: Formula) -> int:
        if f.kind == "number":
            return _SIGNED if f.value < 0 else _PRODUCT if "e" in _Text().leaf(f) else _ATOM
        if f.kind == "name" and re.search(r"^\d|[ +*/·^=−-]", re.sub(r"\[.*?]", "", f.name)):
            return _SUM  # a label such as "a+b", or a path such as "0.weight"
        if f.kind in ("*", "/", "@") and self.binding(f.parts[0]) == _SIGNED:
            return _PRODUCT if f.kind == "*" and f.parts[0].kind == "number" else _SIGNED
        if f.kind == "call" and f.name == "sqrt":
            return _POWER
        return _BINDING.get(f.kind, _ATOM)

    def within(self, f: Formula, binding: int) -> str:
        shown = self.show(f)
        return self.forms["()"].format(shown) if self.binding(f) < binding else shown

    def listed(self, parts: tuple[Formula, ...]) -> str:
        return ", ".join(map(self.show, parts))

    def leaf(self, f: Formula) -> str:
        return f.name if f.kind in ("name", "word") else text.numbers(f.value, f.digits)

    def product(self, f: Formula) -> str:
        shown, any_tensor = "", False
        for before, part in zip((None, *f.parts), f.parts, strict=False):
            entrywise = any_tensor and bool(part.shape)
            piece = self.within(part, self.place_of_factor(part, before is None, _is_hadamard(f)))
            if before is not None and not self.needs_no_dot(before, part):
                shown += self.signs["⊙" if entrywise else "·"]
            shown += piece
            any_tensor = any_tensor or bool(part.shape)
        return shown

    def place_of_factor(self, f: Formula, is_first: bool, among_tensors: bool) -> int:
        if f.kind == "∂" or (f.kind == "number" and f.value >= 0):
            return _PRODUCT
        if f.kind == "/" or (f.kind == "@" and among_tensors):
            return _POWER
        if f.kind == "*" and not f.shape:
            return _SIGNED if is_first else _PRODUCT
        return _SIGNED if is_first and f.kind != "number" else _POWER

    def needs_no_dot(self, left: Formula, right: Formula) -> bool:
        """True of 2(y − t) and y(1 − y). But w(x + b) would read as a function."""
        if right.kind not in ("+", "-") or left.shape:
            return False
        if left.kind == "number":
            return right.symbols() != [] and "e" not in _Text().leaf(left)
        return left.kind == "name" and left in right.parts

    def quotient(self, top: Formula, bottom: Formula) -> str:
        above = self.within(top, _POWER if top.kind in ("/", "∂") else _SIGNED)
        return f"{above}/{self.within(bottom, _POWER)}"

    def power(self, base: Formula, exponent: Formula) -> str:
        shown = self.show(exponent)
        if exponent.kind == "number" and re.fullmatch("−?[0-9]+", shown):
            return self.within(base, _ATOM) + shown.translate(_SUPERSCRIPTS)
        return f"{self.within(base, _ATOM)}^{self.within(exponent, _ATOM)}"

    def entrywise_power(self, base: Formula, exponent: Formula) -> str:
        return self.forms["^⊙"].format(self.within(base, _ATOM), self.within(exponent, _ATOM))

    def root(self, f: Formula) -> str:
        return "√" + self.within(f, _ATOM if f.kind in ("name", "number") else _ATOM + 1)

    def call(self, f: Formula) -> str:
        if f.name == "sqrt" and len(f.parts) == 1:
            if _is_square(f):
                return self.entrywise_power(f.parts[0], literal(0.5))
            return self.root(f.parts[0])
        if f.name == "sum" or (f.name == "abs" and not _is_square(f)):
            return self.forms[f.name].format(self.listed(f.parts))
        name = self.leaf(word("ln" if f.name == "log" else f.name))
        if f.name in ("exp", "log") and _is_square(f):
            name = self.forms["entrywise"].format(name)
        return name + self.forms["()"].format(self.listed(f.parts))


class _Latex(_Text):
    signs = {  # noqa: RUF012
        "+": " + ", "-": " - ", "neg": "-", "·": r" \cdot ", "⊙": r" \odot ", "<": " < ",
        "<=": r" \le ", ">": " > ", ">=": r" \ge ", "==": " = ", "!=": r" \ne ",
        "&": r" \land ", "|": r" \lor ", "~": r"\lnot ", "chain": r" \;\cdot\; ",
        "⊘": r" \oslash ",
    }  # fmt: skip
    forms = {  # noqa: RUF012
        "()": r"\left({}\right)", "[?]": r"\left[{}\right]", "list": r"\left[{}\right]",
        "T": r"{{{}}}^{{\top}}", "index": r"{}\left[{}\right]", "keyword": "{}{{=}}{}",
        "∂": r"\frac{{\partial {}}}{{\partial {}}}", "abs": r"\left\lvert {}\right\rvert ",
        "direct": r"\left({}\right)_{{\text{{direct}}}}", "sum": r"\sum\left({}\right)",
        "^⊙": r"{{{}}}^{{\odot {}}}", "entrywise": r"{}_{{\odot}}",
    }  # fmt: skip

    def leaf(self, f: Formula) -> str:
        if f.kind in ("name", "word"):
            return text.latex_name(f.name) if f.kind == "name" else text.latex_text(f.name)
        return text.latex_numbers(f.value, f.digits)

    def place_of_factor(self, f: Formula, is_first: bool, among_tensors: bool) -> int:
        is_fraction = f.kind == "/" and not _is_square(f.parts[1])
        return _PRODUCT if is_fraction else super().place_of_factor(f, is_first, among_tensors)

    def quotient(self, top: Formula, bottom: Formula) -> str:
        return rf"\frac{{{self.show(top)}}}{{{self.show(bottom)}}}"

    def power(self, base: Formula, exponent: Formula) -> str:
        return f"{{{self.within(base, _ATOM)}}}^{{{self.show(exponent)}}}"

    def root(self, f: Formula) -> str:
        return rf"\sqrt{{{self.show(f)}}}"

    def call(self, f: Formula) -> str:
        if f.name == "sum" and len(f.parts) > 1:
            below, summed = self.listed(f.parts[1:]), self.within(f.parts[0], _ATOM)
            return rf"\sum_{{{below}}} {summed}"
        return super().call(f)
