"""Slots: short marks in a text, such as ¤00012¤, in whose place the page writes what is true now.

A mark is as long as what it stands for may get, so that a layout leaves room and nothing moves.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from minigrad import ops
from minigrad.study.maths import text
from minigrad.study.maths.evaluate import NoValue, evaluate
from minigrad.study.maths.formula import Formula
from minigrad.study.maths.printing import TextPrinter
from minigrad.study.page.live.places import Places, place_of, places_of
from minigrad.study.page.live.programs import NotLive, Trace

_NEGATIVE, _WITH_EXPONENT = (Formula("number", value=x) for x in (-1.0, 1e-9))


class Slots:
    """``taken`` holds all the user's text, so that none of it is mistaken for a mark."""

    def __init__(self, places: Places, taken: str, noise: float) -> None:
        self.places, self.noise = places, noise
        letters = itertools.chain("¤§¶£", map(chr, itertools.count(0x180)))
        self.marker = next(letter for letter in letters if letter not in taken)
        self.slots: list[dict[str, Any]] = []
        self.equations: list[dict[str, Any]] = []
        self.calculators: list[dict[str, Any]] = []
        self._marks: dict[str, str] = {}
        self._calculators: dict[Any, int | None] = {}

    def _mark(self, length: int, **slot: Any) -> str:
        key = repr(slot)
        if key not in self._marks:
            self._marks[key] = f"{self.marker}{len(self.slots):0{max(length - 2, 1)}}{self.marker}"
            self.slots.append(slot)
        return self._marks[key]

    def number(self, tag: Any, digits: int, brackets: str = "never") -> str:
        place = place_of(tag)
        if place in self.places.constant and brackets != "compound":
            write = text.number if brackets == "never" else text.factor
            return write(self.places.recorded[place], digits)
        length = digits + 4 + (brackets != "never")
        return self._mark(length, kind="number", place=place, digits=digits, brackets=brackets)

    def choice(self, cases: Sequence[tuple[Any, str]], otherwise: str = "", room: int = 0) -> str:
        """The words of the first case whose number is not 0."""
        pairs = [[place_of(tag), words] for tag, words in cases]
        return self._mark(room, kind="choice", cases=pairs, otherwise=otherwise)

    def paragraph(self, sentences: Sequence[str]) -> str:
        """Those of the sentences that say something, each once."""
        return self._mark(0, kind="paragraph", sentences=list(sentences))

    def equation(self, formula: Formula, result: Any, digits: int, alike: bool = False) -> Printer:
        """A printer for a formula whose symbols hold tags. They get the digits that it needs."""
        terms: list[Formula] = []

        def numbered(f: Formula) -> Formula:
            if f.kind == "number" and text.rounded(f.value, f.digits) != f.value == f.value:
                return as_term(self.places.of(f.value), f.digits)  # such as 1/3, which is cut short
            if f.is_symbol and f.name == "π" and f.value == np.pi:
                return as_term(self.places.of(f.value), digits)
            return as_term(f.value, digits) if f.is_symbol else f.with_parts(numbered)

        def as_term(tags: Any, least: int) -> Formula:
            terms.append(Formula("name", (), f"term{len(terms)}", np.shape(tags), tags, least))
            return terms[-1]

        formula = numbered(formula)
        self.equations.append(
            {
                "program": self._calculator(formula, terms),
                "places": places_of(*(term.value for term in terms)),
                "least": [term.digits for term in terms for _ in range(np.size(term.value))],
                "results": places_of(result),
                "digits": digits,
                "noise": self.noise,
                "alike": alike,
            }
        )
        return Printer(self, len(self.equations) - 1, formula, terms)

    def _calculator(self, formula: Formula, terms: list[Formula]) -> int | None:
        """The index of a program that works a formula out, as a reader would check it."""
        key = formula.text, tuple(term.shape for term in terms)
        if key not in self._calculators:
            trace = Trace()
            inputs = {term.name: trace.input(np.ones(term.shape)) for term in terms}
            try:
                with trace.active():
                    result = evaluate(formula.rewritten(lambda f: replace(f, value=inputs[f.name])))
                    result = ops.multiply(result, np.float64(1))  # a condition counts as a number
                self.calculators.append(trace.program([*inputs.values()], [result]))
                self._calculators[key] = len(self.calculators) - 1
            except (NoValue, NotLive):  # then its numbers keep their usual digits
                self._calculators[key] = None
        return self._calculators[key]

    def term(self, equation: int, index: int, brackets: str) -> str:
        length = self.equations[equation]["digits"] + 4 + (brackets != "never")
        return self._mark(length, kind="term", equation=equation, index=index, brackets=brackets)


class Printer(TextPrinter):
    """Prints one equation. Each slot is told which numbers would need brackets where it stands."""

    def __init__(self, slots: Slots, equation: int, formula: Formula, terms: list[Formula]) -> None:
        self._slots, self._equation, self._formula, self._terms = slots, equation, formula, terms
        starts = itertools.accumulate((np.size(term.value) for term in terms), initial=0)
        self._starts = dict(zip((term.name for term in terms), starts, strict=False))

    def whole(self) -> str:
        as_numbers = self._formula.rewritten(
            lambda f: replace(f, kind="array" if f.shape else "number", value=1.0)
        )
        return self.show(as_numbers)

    def factors(self) -> list[str]:
        return [self._term(term, "signed") for term in self._terms]

    def _term(self, f: Formula, brackets: str) -> str:
        def nested(index: Any) -> str:
            if np.ndim(index):
                return f"[{', '.join(map(nested, index))}]"
            return self._slots.term(self._equation, int(index), "never" if f.shape else brackets)

        return nested(
            self._starts[f.name] + np.arange(np.prod(f.shape, dtype=int)).reshape(f.shape)
        )

    def leaf(self, f: Formula) -> str:
        return self._term(f, "never") if f.name in self._starts else super().leaf(f)

    def within(self, f: Formula, binding: int) -> str:
        if f.name not in self._starts:
            return super().within(f, binding)
        if binding > self.binding(_WITH_EXPONENT):
            return self._term(f, "compound")
        return self._term(f, "signed" if binding > self.binding(_NEGATIVE) else "never")

    def quotient(self, top: Formula, bottom: Formula) -> str:
        """The brackets go round the number, as in 1 − (−2)/3, since only it knows its sign."""
        if top.name in self._starts:
            top = Formula("word", name=self._term(top, "signed"))
        return super().quotient(top, bottom)
