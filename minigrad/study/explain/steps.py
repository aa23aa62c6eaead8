"""The chain rule as equations: along whole paths, or for one variable from those after it."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from minigrad.study.maths import text
from minigrad.study.maths.digits import is_false, update, with_numbers
from minigrad.study.maths.formula import Formula, combine, literal, symbol, word
from minigrad.study.maths.rules import repeated
from minigrad.study.record.names import Names
from minigrad.study.record.record import Edge, Record, Variable

TERMS = 8  # the most that one sum spells out
_LONG = 80  # characters in a term, beyond which it is worked out in stages
T = TypeVar("T")

#: All the edges from one variable to another. Their local derivatives add up.
Link = list[Edge]


@dataclass(frozen=True)
class Equation:
    """One equation of an explanation: ``name = forms[0] = forms[1] = ... = value``.

    For tensors, ``shapes`` is the formula with shapes in place of names.
    """

    name: Formula
    forms: tuple[Formula, ...]
    value: Any
    notes: tuple[str, ...] = ()
    shapes: Formula | None = None
    relation: str = "="  # or "←", in an update
    stacked: bool = False  # each form on a line of its own, however short
    digits: int | None = None  # of the value, if it needs more than the other numbers


def links_into(edges: Sequence[Edge]) -> list[Link]:
    links: dict[Variable, Link] = {}
    for edge in edges:
        links.setdefault(edge.result, []).append(edge)
    return list(links.values())


def shortened(terms: Sequence[T]) -> list[T | int]:
    """The terms of a long sum that are shown, around the number of those that are not."""
    return list(terms) if len(terms) <= TERMS else [*terms[:3], len(terms) - 4, terms[-1]]


def omitted(count: int) -> Formula:
    return word(f"… {count:,} more …")


def notes_on(edges: Sequence[Edge]) -> tuple[str, ...]:
    notes = []
    for edge in edges:
        notes += [f"In {edge.result.name}, {note}." for note in edge.notes]
        for before, after in edge.summed:
            added = len(before) - len(after)
            axes = [i for i, n in enumerate(before) if i < added or n != after[i - added]]
            notes.append(
                f"In {edge.result.name}, {shape_word(after)} was broadcast to {shape_word(before)}"
                f", so the gradient is summed over {'axis' if len(axes) == 1 else 'axes'} "
                f"{', '.join(map(str, axes))}."
            )
    return tuple(dict.fromkeys(notes))


def shape_word(shape: tuple[int, ...]) -> str:
    return f"[{'×'.join(map(str, shape))}]" if shape else "a scalar"


def learning_rate(record: Record, lr: Any) -> Formula:
    """The symbol for a learning rate that a user gave."""
    if not (isinstance(lr, Real) and 0 <= float(lr) < math.inf):
        raise ValueError(f"lr is a finite number, 0 or more, not {lr!r}")
    return symbol("lr" if "α" in record.names.taken else "α", float(lr))


class Equations:
    """Writes the equations of one record, with numbers to so many digits."""

    def __init__(self, record: Record, digits: int) -> None:
        self.record = record
        self.digits = digits
        self._deltas: dict[Variable, Formula | None] = {}

    def over_paths(self, variable: Variable, paths: list[list[Link]]) -> Equation:
        """Multiply along each path, and add across paths."""
        names, formulas, numbers = (
            combine("+", *(combine("chain", *map(part, path)) for path in paths))
            for part in (self.local_name, _local, self.multiplier)
        )
        forms = [names, formulas, numbers]
        if len(paths) == 1 and len(paths[0]) == 1 and not variable.shape:
            forms.insert(2, self.substituted(formulas))
        with np.errstate(all="ignore"):
            products = [_product(path) for path in paths]
            if len(paths) > 1 and not variable.shape and np.isfinite(products).all():
                forms.append(combine("+", *map(self.number, products)))
        forms = self.precise(forms, variable.grad)
        notes = notes_on([edge for path in paths for link in path for edge in link])
        name = self.record.gradient_name(variable)
        return Equation(name, tuple(forms), variable.grad, notes, stacked=True)

    def of_variable(self, variable: Variable) -> list[Equation]:
        """A variable's gradient from those of the variables that use it, in the last step."""
        name, delta = self.record.gradient_name(variable), self.delta(variable)
        links = shortened(links_into(variable.incoming))
        edges = [edge for link in links if not isinstance(link, int) for edge in link]
        if not links:
            return [Equation(name, (), variable.grad)]
        if not variable.shape and not any(edge.result.shape or edge.summed for edge in edges):
            forms = self.precise(self.scalar_forms(links), variable.grad)
            return [Equation(name, tuple(forms), variable.grad, notes_on(edges))]
        whole = self.matrix_form(links)
        stages = _Stages(whole, edges, self.record.names)
        forms = [stages.rest]
        if delta and len(edges) == 1 and not stages.steps:
            closed = self.delta_rule(edges[0])
            forms += [closed] if closed and len(closed.text) <= _LONG else []
        forms = [name, *forms] if delta else forms
        last = Equation(
            delta or name, tuple(forms), variable.grad, notes_on(edges), _shapes(forms[-1])
        )
        return [*stages.steps, last]

    def scalar_forms(self, links: list[Link | int]) -> tuple[Formula, ...]:
        terms = [(omitted(x),) * 4 if isinstance(x, int) else self.term(x) for x in links]
        forms = [combine("+", *column) for column in zip(*terms, strict=True)]
        return tuple(forms if len(links) > 1 else forms[:3])

    def term(self, link: Link) -> tuple[Formula, ...]:
        """Upstream times local derivative: in names, with its formula, in numbers, worked out."""
        result = link[0].result
        factors = [self.local_name(link), _local(link), self.multiplier(link)]
        if result is not self.record.root:
            name = self.record.gradient_name(result)
            upstream = zip((name, name, self.number(result.grad)), factors, strict=True)
            factors = [combine("chain", *pair) for pair in upstream]
        return (*factors, self.number(sum(edge.contribution for edge in link)))

    def matrix_form(self, links: list[Link | int]) -> Formula:
        terms = []
        for link in links:
            if isinstance(link, int):
                terms.append(omitted(link))
            else:
                terms += [e.applied_to(self.upstream(e.result)) for e in link]
        return combine("+", *(omitted(t) if isinstance(t, int) else t for t in shortened(terms)))

    def delta_rule(self, edge: Edge) -> Formula | None:
        """A layer's δ straight from the next layer's, with the activation's gradient put in."""
        after = edge.result
        if not edge.is_elementwise or len(after.incoming) != 1 or self.delta(after):
            return None
        return edge.applied_to(self.matrix_form([after.incoming]))

    def upstream(self, variable: Variable) -> Formula:
        """How a variable's gradient is written where it is used."""
        if variable is self.record.root and variable.grad.size == 1:
            return repeated(literal(variable.grad.item()), variable.shape)
        return self.delta(variable) or self.record.gradient_name(variable)

    def delta(self, variable: Variable) -> Formula | None:
        """The gradient at a layer's weighted input is called δ, as in the textbooks."""
        if variable not in self._deltas:
            self._deltas[variable] = None
            if variable.shape and variable.formula and _is_weighted_sum(variable.formula):
                taken = {f.name for f in self._deltas.values() if f}
                name = re.sub(r"^[^\W\d]+(?=[0-9]+$)", "δ", variable.name)
                is_free = name not in taken and name not in self.record.names.taken
                # mlp1 is not layer 1.
                if not is_free or (variable.generated and not variable.name.startswith("linear")):
                    name = f"δ_{variable.name}"
                self._deltas[variable] = symbol(name, variable.grad)
        return self._deltas[variable]

    def update(self, weight: Formula, gradient: Formula, rate: Formula) -> Equation:
        rule = combine("-", weight, combine("*", rate, gradient))
        numbers, new = update(weight.value, rate.value, gradient.value, self.digits)
        forms = (rule, numbers) if _is_small(weight.value) else (rule,)
        return Equation(weight, forms, new.value, relation="←", digits=new.digits)

    def local_name(self, link: Link) -> Formula:
        """∂result/∂source, marked where it would look like the whole gradient but is one part."""
        edge = link[0]
        is_part = edge.result is self.record.root and len(link) < len(edge.source.incoming)
        is_part = is_part or "direct" in edge.which
        return combine("direct", edge.name) if is_part else edge.name

    def multiplier(self, link: Link) -> Formula:
        return combine("+", *(self.factor(edge) for edge in link))

    def factor(self, edge: Edge) -> Formula:
        return self.number(edge.multiplier) if _is_small(edge.multiplier) else _local([edge])

    def substituted(self, formula: Formula) -> Formula:
        return formula if any(f.shape for f in formula.walk()) else formula.substituted(self.digits)

    def precise(self, forms: Sequence[Formula], result: Any) -> list[Formula]:
        """The forms, those in numbers with enough digits to give ``result``.

        One that no digits can mend is left out, as when float32 arithmetic lost all of a sum.
        """
        kept = []
        for form in forms:
            if not any(part.kind in ("name", "∂") for part in form.walk(into_symbols=True)):
                form = with_numbers(form, result, self.digits)
                if is_false(form, result, self.digits) and _is_finite(form):
                    continue
            kept.append(form)
        return kept

    def number(self, x: Any) -> Formula:
        return literal(x, self.digits)


class _Stages:
    """Takes parts out of a formula as ``steps`` of their own, and leaves the ``rest``.

    A sum over a broadcast axis stands alone, and so does each long call in a term that is too long.
    """

    def __init__(self, formula: Formula, edges: list[Edge], names: Names) -> None:
        self.names = names
        self.broadcast = {before for edge in edges for before, _ in edge.summed}
        self.symbols: dict[Formula, Formula] = {}
        self.steps: list[Equation] = []
        terms = formula.parts if formula.kind == "+" else [formula]
        self.rest = combine("+", *(self.within(term, len(term.text) > _LONG) for term in terms))

    def is_broadcast_sum(self, f: Formula) -> bool:
        return f.kind == "call" and f.name == "sum" and f.parts[0].shape in self.broadcast

    def within(self, f: Formula, is_long: bool) -> Formula:
        if f.is_symbol:
            return f
        parts = [self.part(part, is_long) for part in f.parts]
        if self.is_broadcast_sum(f):
            parts[0] = self.named(parts[0], "A gradient for each copy that broadcasting made.")
        return replace(f, parts=tuple(parts))

    def part(self, f: Formula, is_long: bool) -> Formula:
        f = self.within(f, is_long)
        is_long_call = is_long and f.kind == "call" and len(f.text) > _LONG // 3
        return self.named(f) if is_long_call or self.is_broadcast_sum(f) else f

    def named(self, f: Formula, *notes: str) -> Formula:
        if f.is_symbol or f.value is None or not f.parts:
            return f
        if f not in self.symbols:
            self.symbols[f] = symbol(self.names.numbered("u"), f.value)
            self.steps.append(Equation(self.symbols[f], (f,), f.value, notes, _shapes(f)))
        return self.symbols[f]


def _shapes(formula: Formula) -> Formula | None:
    """A formula with shapes in place of the names of tensors, if it has any."""
    if not any(f.shape for f in formula.symbols()):
        return None
    return formula.rewritten(
        lambda f: replace(word(shape_word(f.shape)), shape=f.shape) if f.shape else f
    )


def _local(link: Link) -> Formula:
    return combine("+", *(edge.local for edge in link if edge.local))


def _product(path: list[Link]) -> Any:
    product = np.float64(1)
    for link in path:
        product = product * sum(edge.multiplier for edge in link)
    return product


def _is_finite(f: Formula) -> bool:
    return all(np.isfinite(p.value).all() for p in f.walk() if p.kind in ("number", "array"))


def _is_small(x: Any) -> bool:
    return not np.ndim(x) or text.is_tiny(x)


def _is_weighted_sum(f: Formula) -> bool:
    """True of x·Wᵀ + b, and of a convolution."""
    if f.kind == "+":
        return any(map(_is_weighted_sum, f.parts))
    return f.kind == "@" or (f.kind == "call" and f.name.startswith("conv"))


Steps = Equations
