"""Prints a formula for a terminal and in LaTeX, with the brackets that it needs and no others."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias

from minigrad.study.maths import latex, text

Tree: TypeAlias = Any  # a `Formula`, which prints itself through this file

# How tightly each kind binds. A part that binds less tightly than its place asks gets brackets.
_LOGIC, _COMPARISON, _SUM, _SIGNED, _PRODUCT, _POWER, _ATOM = range(7)
_BINDING = {
    **dict.fromkeys(("&", "|", "~"), _LOGIC),
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), _COMPARISON),
    **dict.fromkeys(("+", "-"), _SUM),
    **dict.fromkeys(("*", "/", "@", "⋆", "∂", "chain"), _PRODUCT),
    **dict.fromkeys(("**", "T"), _POWER),
    "neg": _SIGNED,
}
_RAISED = str.maketrans("0123456789−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_LONG_FRACTION = 44  # characters above or below a fraction's line, which cannot be broken


def _is_square(f: Tree) -> bool:
    """True of a matrix for which A², 1/A, exp(A) or |A| would have a meaning as a whole."""
    return len(f.shape) in (2, 3) and f.shape[-1] == f.shape[-2] > 1 and f.shape[0] > 1


def _is_tensor(f: Tree) -> bool:
    """A sum over a whole vector reads as a scalar, even if it keeps an axis."""
    return bool(f.shape) and not (f.kind == "along" and f.shape == (1,))


def _is_written_with_ones(repeat: Tree) -> bool:
    return not (repeat.parts[0].shape and repeat.axes)


def _is_letter(f: Tree) -> bool:
    return f.kind == "name" and len(f.name) == 1 and f.name.isalpha()


class TextPrinter:
    """Prints a formula for a terminal. `LatexPrinter` changes the spelling, and keeps the rest."""

    signs: ClassVar = {
        "+": " + ", "-": " − ", "neg": "−", "·": "·", "⊙": " ⊙ ", "⊘": " ⊘ ", "chain": " · ",
        "<": " < ", "<=": " ≤ ", ">": " > ", ">=": " ≥ ", "==": " = ", "!=": " ≠ ",
        "&": " and ", "|": " or ", "~": "not ", "⋆": "⋆", "∂": "∂", "sum": "Σ", "×": "×",
    }  # fmt: skip
    forms: ClassVar = {
        "()": "({})", "[]": "[{}]", "abs": "|{}|", "T": "{}ᵀ", "direct": "{} (direct)",
        "keyword": "{}={}", "fraction": "{}/{}", "entrywise": "{}⊙",
    }  # fmt: skip

    def show(self, f: Tree) -> str:
        parts = f.parts
        match f.kind:
            case "name" | "number" | "array" | "matrix" | "word":
                return self.leaf(f)
            case "+" | "-":
                later = (self.within(part, _PRODUCT) for part in parts[1:])
                return self.signs[f.kind].join([self.within(parts[0], _SUM), *later])
            case "neg" | "~":
                return self.signs[f.kind] + self.within(parts[0], _PRODUCT)
            case "*":
                return self.product(f)
            case "chain":
                return self.signs["chain"].join(self.within(part, _PRODUCT) for part in parts)
            case "@":
                is_product = parts[0].kind in ("*", "/", "∂", "⋆", "repeat")
                left = self.within(parts[0], _POWER if is_product else _SIGNED)
                return left + self.signs["·"] + self.within(parts[1], _POWER)
            case "⋆":
                star = self.lowered(self.signs["⋆"], f.axes, ",")
                return f" {star} ".join(self.within(part, _POWER) for part in parts)
            case "/" if _is_square(parts[1]):
                return self.signs["⊘"].join(self.within(part, _POWER) for part in parts)
            case "/":
                return self.quotient(*parts)
            case "**":
                return self.power(f)
            case "T":
                return self.forms["T"].format(self.base(parts[0]))
            case "outer" if _is_letter(parts[0]) and parts[0] == parts[1]:
                return self.show(parts[0]) + self.forms["T"].format(self.base(parts[1]))
            case "outer":
                return self.applied(self.upright("outer"), parts)
            case "∂":
                return self.derivative(f)
            case "call":
                return self.call(f)
            case "along":
                axes = f.axes if len(f.shape) > 1 else ()
                return self.applied(self.lowered(self.function(f.name), axes), parts)
            case "repeat":
                return self.repeat(f)
            case "index":
                return self.within(parts[0], _ATOM) + self.enclosed("[]", parts[1:])
            case "[?]" | "list":
                return self.enclosed("[]", parts)
            case "keyword":
                return self.forms["keyword"].format(self.upright(f.name), self.show(parts[0]))
            case "direct":
                return self.enclosed("direct", parts)
            case "equation" | "noted":
                return (" = " if f.kind == "equation" else "").join(map(self.show, parts))
        return self.signs[f.kind].join(self.within(part, _BINDING[f.kind] + 1) for part in parts)

    def binding(self, f: Tree) -> int:
        if f.kind == "number" and f.value < 0:
            return _SIGNED
        if f.kind == "number" and "e" in f.text:  # in LaTeX it is a product with a power of 10
            return _PRODUCT
        if f.kind == "name" and re.search(r"^\d|[ +*/·^=−-]", re.sub(r"\[.*?]", "", f.name)):
            return _SUM  # a label such as "a+b", or a path such as "0.weight"
        if f.kind in ("*", "/", "@") and self.binding(f.parts[0]) == _SIGNED:
            return _PRODUCT if f.kind == "*" and f.parts[0].kind == "number" else _SIGNED
        if (f.kind == "call" and f.name == "sqrt") or f.kind == "outer":
            return _POWER
        if f.kind == "repeat" and _is_written_with_ones(f) and f.parts[0].text != "1":
            return _PRODUCT
        return _BINDING.get(f.kind, _ATOM)

    def within(self, f: Tree, binding: int) -> str:
        shown = self.show(f)
        return self.forms["()"].format(shown) if self.binding(f) < binding else shown

    def enclosed(self, form: str, parts: Sequence[Tree], *more: str) -> str:
        return self.forms[form].format(", ".join([*map(self.show, parts), *more]))

    def applied(self, function: str, parts: Sequence[Tree], *more: str) -> str:
        return function + self.enclosed("()", parts, *more)

    def function(self, name: str) -> str:
        return self.signs["sum"] if name == "sum" else self.upright("ln" if name == "log" else name)

    def product(self, f: Tree) -> str:
        is_among_tensors = sum(map(_is_tensor, f.parts)) > 1
        shown = self.within(f.parts[0], self.place_of_factor(f.parts[0], True, is_among_tensors))
        has_tensor = _is_tensor(f.parts[0])
        for before, part in itertools.pairwise(f.parts):
            if not self.needs_no_dot(before, part):
                shown += self.signs["⊙" if has_tensor and _is_tensor(part) else "·"]
            shown += self.within(part, self.place_of_factor(part, False, is_among_tensors))
            has_tensor = has_tensor or _is_tensor(part)
        return shown

    def place_of_factor(self, f: Tree, is_first: bool, is_among_tensors: bool) -> int:
        if f.kind == "∂" or (f.kind == "number" and f.value >= 0):
            return _PRODUCT
        if f.kind in ("/", "⋆") or (f.kind == "@" and is_among_tensors):
            return _POWER
        if f.kind == "*" and not f.shape:
            return _SIGNED if is_first else _PRODUCT
        return _SIGNED if is_first and f.kind != "number" else _POWER

    def needs_no_dot(self, left: Tree, right: Tree) -> bool:
        """True of 2(y − t) and y(1 − y). But w(x + b) would read as a function."""
        if right.kind not in ("+", "-") or left.shape:
            return False
        if left.kind == "number":
            return right.symbols() != [] and "e" not in left.text
        return left.kind == "name" and left in right.parts

    def quotient(self, top: Tree, bottom: Tree) -> str:
        above = self.within(top, _POWER if top.kind in ("/", "∂", "⋆") else _SIGNED)
        return f"{above}/{self.within(bottom, _POWER)}"

    def power(self, f: Tree) -> str:
        base, exponent = f.parts
        could_be_inverse = len(base.shape) > 1 and self.binding(exponent) == _SIGNED
        is_entrywise = _is_square(f) or could_be_inverse
        return self.raised(self.base(base), self.exponent(exponent), is_entrywise)

    def derivative(self, f: Tree) -> str:
        """∂y/∂x, ∂²y/∂x² or ∂²y/∂w∂x, where the latest variable stands first."""
        # Without a value it is a local derivative, which is clearer as ∂(∂y/∂x)/∂h.
        is_whole = f.value is not None
        variables: list[str] = []
        while f.kind == "∂" and (is_whole or not variables):
            variables.append(self.within(f.parts[1], _ATOM))
            f = f.parts[0]
        sign, below = self.signs["∂"], ""
        for name, run in itertools.groupby(variables):
            count = len(list(run))
            below += sign + (name if count == 1 else self.raised(self.grouped(name), str(count)))
        above = sign if len(variables) == 1 else self.raised(sign, str(len(variables)))
        return self.forms["fraction"].format(above + self.within(f, _ATOM), below)

    def call(self, f: Tree) -> str:
        if f.name == "sqrt" and len(f.parts) == 1:
            if _is_square(f):
                return self.raised(self.base(f.parts[0]), "0.5", is_entrywise=True)
            return self.root(f.parts[0])
        if f.name == "abs" and not _is_square(f):
            return self.enclosed("abs", f.parts)
        name = self.function(f.name)
        if f.name in ("exp", "log") and _is_square(f):
            name = self.forms["entrywise"].format(name)
        return self.applied(name, f.parts)

    def repeat(self, f: Tree) -> str:
        (x,) = f.parts
        if _is_written_with_ones(f):
            ones = self.applied(self.upright("ones"), [], self.lengths(f.shape))
            sign = self.signs["⊙" if x.shape else "·"]
            return ones if x.text == "1" else self.within(x, _POWER) + sign + ones
        name = self.lowered(self.upright("repeat"), f.axes)
        counts = [f.shape[axis] for axis in f.axes]
        if set(counts) == {1}:  # as often as the arithmetic around it needs
            return self.applied(name, [x])
        return self.applied(name, [x], self.lengths(counts))

    def lengths(self, shape: Sequence[int]) -> str:
        return self.signs["×"].join(map(str, shape))

    # The spellings that LaTeX changes

    def leaf(self, f: Tree) -> str:
        if f.kind in ("name", "word"):
            return str(f.name)
        return (text.all_entries if f.kind == "matrix" else text.numbers)(f.value, f.digits)

    def upright(self, words: str) -> str:
        return words

    def grouped(self, shown: str) -> str:
        return shown

    def base(self, f: Tree) -> str:
        return self.within(f, _ATOM)

    def exponent(self, f: Tree) -> str:
        return self.show(f) if re.fullmatch("−?[0-9]+", f.text) else self.within(f, _ATOM)

    def raised(self, base: str, exponent: str, is_entrywise: bool = False) -> str:
        if is_entrywise:
            return f"{base}^⊙({exponent})" if exponent[0] == "−" else f"{base}^⊙{exponent}"
        if re.fullmatch("−?[0-9]+", exponent):
            return base + exponent.translate(_RAISED)
        return f"{base}^{exponent}"

    def lowered(self, shown: str, numbers: Sequence[int], between: str = "") -> str:
        return shown + between.join(map(str, numbers)).translate(_LOWERED)

    def root(self, f: Tree) -> str:
        return "√" + self.within(f, _ATOM if f.kind in ("name", "number", "word") else _ATOM + 1)


class LatexPrinter(TextPrinter):
    signs: ClassVar = {
        "+": " + ", "-": " - ", "neg": "-", "·": r" \cdot ", "⊙": r" \odot ", "⊘": r" \oslash ",
        "chain": r" \;\cdot\; ", "<": " < ", "<=": r" \le ", ">": " > ", ">=": r" \ge ",
        "==": " = ", "!=": r" \ne ", "&": r" \land ", "|": r" \lor ", "~": r"\lnot ",
        "⋆": r"\star", "∂": r"\partial ", "sum": r"\sum\nolimits", "×": r"{\times}",
    }  # fmt: skip
    forms: ClassVar = {
        "()": r"\left({}\right)", "[]": r"\left[{}\right]", "abs": r"\left\lvert {}\right\rvert ",
        "T": r"{}^{{\top}}", "direct": r"\left({}\right)_{{\text{{direct}}}}",
        "keyword": "{}{{=}}{}", "fraction": r"\frac{{{}}}{{{}}}", "entrywise": r"{}_{{\odot}}",
    }  # fmt: skip

    def is_fraction(self, top: Tree, bottom: Tree) -> bool:
        return not _is_square(bottom) and max(len(top.text), len(bottom.text)) <= _LONG_FRACTION

    def place_of_factor(self, f: Tree, is_first: bool, is_among_tensors: bool) -> int:
        if f.kind == "/" and self.is_fraction(*f.parts):
            return _PRODUCT
        return super().place_of_factor(f, is_first, is_among_tensors)

    def quotient(self, top: Tree, bottom: Tree) -> str:
        if not self.is_fraction(top, bottom):
            return super().quotient(top, bottom)
        return self.forms["fraction"].format(self.show(top), self.show(bottom))

    def leaf(self, f: Tree) -> str:
        if f.kind in ("name", "word"):
            return latex.name(f.name) if f.kind == "name" else latex.upright(f.name)
        return (latex.all_entries if f.kind == "matrix" else latex.numbers)(f.value, f.digits)

    def upright(self, words: str) -> str:
        return latex.upright(words)

    def grouped(self, shown: str) -> str:
        return f"{{{shown}}}"

    def base(self, f: Tree) -> str:
        """Braces keep an exponent apart from one in the name. But no line breaks inside them."""
        shown = self.within(f, _ATOM)
        return shown if shown.endswith(r"\right)") else self.grouped(shown)

    def exponent(self, f: Tree) -> str:
        return self.show(f)

    def raised(self, base: str, exponent: str, is_entrywise: bool = False) -> str:
        sign = r"\odot " if is_entrywise else ""
        return f"{base}^{{{sign}{exponent}}}"

    def lowered(self, shown: str, numbers: Sequence[int], between: str = "") -> str:
        return f"{shown}_{{{','.join(map(str, numbers))}}}" if numbers else shown

    def root(self, f: Tree) -> str:
        if len(f.text) > _LONG_FRACTION:
            return self.raised(self.base(f), "1/2")
        return rf"\sqrt{{{self.show(f)}}}"
