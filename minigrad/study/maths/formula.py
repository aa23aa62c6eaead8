"""A formula is a small tree that keeps the order in which it was written."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from minigrad.ops.op import OPS, Op
from minigrad.study.maths import text
from minigrad.study.maths.printing import LatexPrinter, TextPrinter

CONDITIONS = frozenset(("<", "<=", ">", ">=", "==", "!=", "&", "|", "~"))
ENTRYWISE = CONDITIONS | {"+", "-", "*", "/", "**", "neg", "[?]"}
WRITTEN_OUT = frozenset(("number", "array", "matrix"))

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Formula:
    """A piece of maths, as `.text` and as `.latex`. Its ``kind`` is one of these:

    - a leaf: "name", "number", "array", "matrix" (an array that is printed in full, however large)
      or "word" (a setting, such as a slice);
    - an operator, by its Python spelling, or "neg", "T" (the last two axes swapped), "index",
      "outer", "⋆" (a sliding product) or "chain" (the chain rule's product);
    - "[?]": 1 where its part holds, and elsewhere a 0 that silences even an infinite factor;
    - "call", with "list" and "keyword" for its arguments;
    - "along": a sum, a mean or the like over some ``axes``, which lines up with its argument;
    - "repeat": its part, broadcast along the new ``axes``, or else along its own of length one;
    - "∂" (of two names), "direct", "noted" or "equation".

    >>> y = symbol("y", 0.25)
    >>> slope = combine("*", y, combine("-", literal(1), y))
    >>> print(slope, "=", slope.substituted())
    y(1 − y) = 0.25·(1 − 0.25)
    """

    kind: str
    parts: tuple[Formula, ...] = ()
    name: str = ""
    shape: Shape = ()
    value: Any = field(default=None, compare=False)  # where it is known
    digits: int = field(default=6, compare=False)
    axes: tuple[int, ...] = ()
    op: Op | None = field(default=None, compare=False)  # the one that a call stands for
    stage: str = field(default="", compare=False)  # its usual name, if it is worked out by itself

    @cached_property
    def text(self) -> str:
        return TextPrinter().show(self._with_one_pi())

    @cached_property
    def latex(self) -> str:
        """For math mode, in LaTeX with amsmath or in MathJax."""
        return LatexPrinter().show(self._with_one_pi())

    def _with_one_pi(self) -> Formula:
        """Beside a variable that is named π, the constant is written as a number."""
        is_taken = any(f.name == "π" and f.kind == "name" for f in self.walk(into_symbols=True))
        return self.replaced(PI, literal(PI.value)) if is_taken else self

    def __str__(self) -> str:
        return self.text

    @property
    def is_symbol(self) -> bool:
        """True of what stands for a known value: x, ∂E/∂x, x[0]."""
        return self.kind in ("name", "∂", "index") and self.value is not None

    def walk(self, into_symbols: bool = False) -> Iterator[Formula]:
        yield self
        if into_symbols or not self.is_symbol:
            for part in self.parts:
                yield from part.walk(into_symbols)

    def symbols(self) -> list[Formula]:
        """The names in this formula, each once and with its ``value``."""
        return list(dict.fromkeys(f for f in self.walk() if f.is_symbol))

    def substituted(self, digits: int = 4) -> Formula:
        """This formula with numbers for its scalars. In an equation, use `with_numbers`."""
        return self.rewritten(lambda f: f if f.shape else literal(f.value, digits))

    def rewritten(self, change: Callable[[Formula], Formula]) -> Formula:
        """This formula with ``change`` applied to each of its symbols."""
        if self.is_symbol:
            return change(self)
        if self.kind == "direct":  # the mark belongs to the name
            return self.parts[0].rewritten(change)
        return self.with_parts(lambda part: part.rewritten(change))

    def replaced(self, old: Formula, new: Formula) -> Formula:
        """This formula with ``new`` wherever it has the part ``old``."""
        if self == old:
            return new
        return self if self.is_symbol else self.with_parts(lambda part: part.replaced(old, new))

    def with_parts(self, change: Callable[[Formula], Formula]) -> Formula:
        """This formula with ``change`` applied to each of its direct parts."""
        return replace(self, parts=tuple(map(change, self.parts)))


PI = Formula("word", name="π", value=np.pi)


def symbol(name: str, value: Any) -> Formula:
    return Formula("name", name=name, shape=np.shape(value), value=value)


def literal(value: Any, digits: int | None = None) -> Formula:
    """A number or an array, written out to so many digits, or else as it was typed."""
    digits = digits or text.digits_as_typed(value)
    if np.ndim(value):  # the name only tells one from another
        return Formula("array", (), str(hash(value.tobytes())), value.shape, value, digits)
    return Formula("number", (), str(float(value)), (), float(value), digits)


def matrix(value: Any, digits: int) -> Formula:
    """All the entries of a vector or a matrix. Leading axes of length one are left out."""
    return replace(literal(value, digits), kind="matrix")


def word(spelling: str) -> Formula:
    return Formula("word", name=spelling)


def derivative(of: Formula, by: Formula, value: Any = None) -> Formula:
    return Formula("∂", (of, by), shape=by.shape, value=value)


def call(name: str, *parts: Formula, shape: Shape = ()) -> Formula:
    return Formula("call", parts, name, shape, op=OPS.get(name))


def keyword(name: str, part: Formula) -> Formula:
    return Formula("keyword", (part,), name)


def combine(kind: str, *parts: Formula) -> Formula:
    """An operator applied to formulas. A sum or a product may have any number of them."""
    if kind in ("+", "*", "chain") and len(parts) == 1:
        return parts[0]
    shapes = [part.shape for part in parts]
    if kind == "T":
        shape = shapes[0][:-2] + shapes[0][-2:][::-1]
    elif kind == "outer":
        shape = shapes[0] + shapes[1]
    elif kind == "@":
        left, right = shapes
        shape = _broadcast([left[:-2], right[:-2]]) + left[-2:-1] + right[1:][-1:]
    else:
        shape = _broadcast(shapes)
    return Formula(kind, parts, shape=shape)


def _broadcast(shapes: list[Shape]) -> Shape:
    """NumPy's broadcasting, without its checks: a user's notation need not add up."""
    ndim = max(map(len, shapes))
    columns = zip(*((1,) * (ndim - len(shape)) + shape for shape in shapes), strict=True)
    return tuple(next((n for n in column if n != 1), 1) for column in columns)
