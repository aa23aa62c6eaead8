"""Works a long rule out in stages, each an equation with a name of its own."""

from collections import Counter
from collections.abc import Container
from dataclasses import replace

from minigrad.study.explain.equation import Equation, shapes_in
from minigrad.study.maths.evaluate import NoValue, evaluate
from minigrad.study.maths.formula import Formula, Shape, combine, symbol
from minigrad.study.maths.tensors import is_call
from minigrad.study.record.names import Names

LONG = 60  # characters in a term, beyond which it is worked out in stages
_WORTH_A_NAME = 16  # characters in a part that occurs twice
_PER_COPY = "A gradient for each copy that broadcasting made."


class Stages:
    """Takes parts out of formulas. A part keeps its name for the rest of the explanation."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._symbols: dict[Formula, Formula] = {}
        self._usual: dict[Formula, str] = {}
        self._new: list[Equation] = []

    def split(
        self, formula: Formula, broadcast: Container[Shape]
    ) -> tuple[list[Equation], Formula]:
        """The new stages of a formula, and the formula in terms of them.

        ``broadcast`` holds the shapes that inputs were stretched to, and must be summed from.
        """
        self._new = []
        formula = self._usual_stages(formula)
        formula = self._broadcast_sums(formula, broadcast)
        terms = formula.parts if formula.kind == "+" else [formula]
        rest = combine("+", *map(self._shortened, terms))
        return self._new, rest

    def _usual_stages(self, formula: Formula) -> Formula:
        """Name what an op's notation has a name for, such as a normalisation's x̂."""
        self._usual |= {part: part.stage for part in formula.walk() if part.stage}

        def visit(f: Formula) -> Formula:
            if f.is_symbol:
                return f
            staged = f.with_parts(visit)
            if f not in self._usual:
                return self._symbols.get(staged, staged)
            try:
                value = evaluate(f, exactly=True) if f.value is None else f.value
            except NoValue:
                return staged
            return self._named(replace(staged, value=value), self._usual[f])

        return visit(formula)

    def _broadcast_sums(self, f: Formula, broadcast: Container[Shape]) -> Formula:
        """A sum over a broadcast axis stands alone, and so does what it adds up."""

        def is_such_a_sum(f: Formula) -> bool:
            return f.kind in ("call", "along") and f.name == "sum" and f.parts[0].shape in broadcast

        def visit(f: Formula, is_whole: bool = False) -> Formula:
            if f.is_symbol:
                return f
            f = f.with_parts(visit)
            if not is_such_a_sum(f):
                return f
            f = replace(f, parts=(self._named(f.parts[0], note=_PER_COPY), *f.parts[1:]))
            return f if is_whole else self._named(f)

        return visit(f, is_whole=True)

    def _shortened(self, term: Formula) -> Formula:
        """Name what occurs twice, or else the longest call, until the term is short."""
        if is_call(term, "concatenate") and len(term.text) > LONG:  # its pieces get the names
            listed, *axis = term.parts
            term = replace(term, parts=(listed.with_parts(self._named), *axis))
        while len(term.text) > LONG:
            inner = [part for part in list(term.walk())[1:] if _can_be_named(part)]
            counts = Counter(inner)
            repeated = [f for f in inner if counts[f] > 1 and len(f.text) >= _WORTH_A_NAME]
            calls = [f for f in inner if f.kind in ("call", "along") and len(f.text) > LONG // 2]
            if not repeated and not calls:
                break
            part = max(repeated or calls, key=lambda f: len(f.text))
            shorter = replace(self._shortened(part), value=part.value)
            term = term.replaced(part, self._named(shorter))
        return term

    def _named(self, f: Formula, usual: str = "", note: str = "") -> Formula:
        if not _can_be_named(f):
            return f
        if f not in self._symbols:
            name = self._names.fresh(usual) if usual else self._names.numbered("u")
            self._symbols[f] = symbol(name, f.value)
            notes = (note,) if note else ()
            self._new.append(Equation(self._symbols[f], (f,), f.value, notes, shapes_in(f)))
        return self._symbols[f]


def _can_be_named(f: Formula) -> bool:
    return bool(f.parts) and not f.is_symbol and f.value is not None
