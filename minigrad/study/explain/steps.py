"""The chain rule as equations: along whole paths, or for one variable from those after it."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from minigrad import ops
from minigrad.engine.graph import saved_of, sources_of
from minigrad.ops.indexing import getitem
from minigrad.study.explain.equation import Equation, Row, shape_word, shapes_in
from minigrad.study.explain.stages import LONG, Stages
from minigrad.study.maths import text
from minigrad.study.maths.digits import is_false, update, with_numbers
from minigrad.study.maths.formula import (
    WRITTEN_OUT,
    Formula,
    combine,
    derivative,
    literal,
    matrix,
    symbol,
    word,
)
from minigrad.study.maths.tensors import is_call, repeated, sum_of
from minigrad.study.record.layers import layers_of
from minigrad.study.record.paths import Link, links_into
from minigrad.study.record.record import Edge, Record, Variable

TERMS = 9  # the most that one sum spells out
T = TypeVar("T")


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
        self._stages = Stages(record.names)

    def over_paths(self, variable: Variable, paths: list[list[Link]]) -> Equation:
        """Multiply along each path, and add across paths."""
        notes = notes_on([edge for path in paths for link in path for edge in link])
        paths = [[link for link in path if not self._is_summing(link, variable)] for path in paths]
        names, formulas, numbers = (
            combine("+", *(combine("chain", *map(part, path)) for path in paths))
            for part in (self._local_name, local_of, self._multiplier)
        )
        forms = [names, formulas, numbers]
        if len(paths) == 1 and len(paths[0]) == 1 and not variable.shape:
            forms.insert(2, self.substituted(formulas))
        products = [_product(path) for path in paths]
        if len(paths) > 1 and not variable.shape and np.isfinite(products).all():
            forms.append(combine("+", *map(self.number, products)))
        has_nan = any(np.isnan(e.multiplier).any() for path in paths for link in path for e in link)
        if has_nan and np.isfinite(variable.grad).all():
            notes += ("The engine takes 0 for a path that an exact 0 cuts off, even with a NaN.",)
        name = self.gradient_name(variable)
        return Equation(
            name, self.precise(forms, variable.grad), variable.grad, notes, stacked=True
        )

    def of_variable(self, variable: Variable) -> list[Equation]:
        """A variable's gradient from those of the variables that use it, in the last equation."""
        name, delta = self.gradient_name(variable), self.delta(variable)
        links = shortened(links_into(variable.incoming))
        edges = [edge for link in links if not isinstance(link, int) for edge in link]
        if not links:
            return [Equation(name, (), variable.grad)]
        if not variable.shape and not any(edge.result.shape or edge.summed for edge in edges):
            forms = self.precise(self._scalar_forms(links), variable.grad)
            return [Equation(name, forms, variable.grad, notes_on(edges))]
        broadcast = {before for edge in edges for before, _ in edge.summed}
        stages, rest = self._stages.split(self.rule_for(variable), broadcast)
        forms = (rest,)
        if delta:
            forms = (name, rest, *([] if stages else self._delta_rule(edges)))
        last = Equation(delta or name, forms, variable.grad, notes_on(edges), shapes_in(forms[-1]))
        return [*stages, last]

    def rule_for(self, variable: Variable) -> Formula:
        """The sum of the rules that bring a variable its gradient."""
        reads = reads_of_each_entry(variable)
        taken = {edge for edges in reads for edge in edges}
        terms = self._rules([edge for edge in variable.incoming if edge not in taken])
        return sum_of([*terms, self._entry_by_entry(variable, reads)] if reads else terms)

    def _rules(self, edges: list[Edge]) -> list[Formula]:
        return [
            omitted(e) if isinstance(e, int) else e.applied_to(self.upstream(e.result))
            for e in shortened(edges)
        ]

    def _entry_by_entry(self, variable: Variable, reads: list[list[Edge]]) -> Formula:
        """The vector of what each entry gets, in place of a sum of scatters."""

        def entry(edges: list[Edge]) -> Formula:
            rules = self._rules(edges)
            return combine("+", *(f.parts[0] if is_call(f, "scatter") else f for f in rules))

        parts = [omitted(e) if isinstance(e, int) else entry(e) for e in shortened(reads)]
        numbers = np.array([sum(edge.last_step.upstream for edge in edges) for edges in reads])
        is_one_formula = len({part for part in parts if part.kind != "word"}) == 1
        if is_one_formula and np.all(numbers == numbers[0]):
            return repeated(parts[0], variable.shape)
        return Formula("list", tuple(parts), shape=variable.shape, value=numbers)

    def gradient_name(self, variable: Variable) -> Formula:
        return derivative_name(self.record.root, variable, variable.grad)

    def upstream(self, variable: Variable) -> Formula:
        """How a variable's gradient is written where it is used."""
        is_start = variable is self.record.root and variable.grad.size == 1
        if is_start or self.is_term_of_root(variable):
            return repeated(literal(variable.grad.item()), variable.shape)
        return self.delta(variable) or self.gradient_name(variable)

    def is_term_of_root(self, variable: Variable) -> bool:
        """True of a term of the root's sum, whose gradient of 1 goes without saying."""
        edges = variable.incoming
        is_alone = len(edges) == 1 and edges[0].result is self.record.root
        return is_alone and self.record.root.value.size == 1 and self._is_summing(edges, None)

    def delta(self, variable: Variable) -> Formula | None:
        """The gradient at a layer's weighted input is called δ, as in the textbooks."""
        if variable not in self._deltas:
            is_weighted = variable.shape and variable in self._weighted_inputs
            name = self._delta_name(variable) if is_weighted else None
            self._deltas[variable] = symbol(name, variable.grad) if name else None
        return self._deltas[variable]

    def update(self, weight: Formula, gradient: Formula, rate: Formula) -> Equation:
        rule = combine("-", weight, combine("*", rate, gradient))
        numbers, new = update(weight.value, rate.value, gradient.value, self.digits)
        forms = (rule, numbers) if _is_small(weight.value) else (rule,)
        return Equation(weight, forms, new.value, relation="←", digits=new.digits)

    def forward_row(self, variable: Variable) -> Row:
        """A variable, its formula and its value."""
        kind = "input" if variable.node.requires_grad else "constant"
        return [variable.symbol, variable.formula or kind, self.cell(variable.value)]

    def substituted(self, formula: Formula) -> Formula:
        return formula if any(f.shape for f in formula.walk()) else formula.substituted(self.digits)

    def precise(self, forms: Sequence[Formula], result: Any) -> tuple[Formula, ...]:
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
        return tuple(kept)

    def number(self, x: Any) -> Formula:
        return literal(x, self.digits)

    def cell(self, x: Any) -> Formula:
        """A value for a table, where a grid of 3 × 3 still fits."""
        return matrix(x, self.digits) if text.is_grid(x, 9) else self.number(x)

    @cached_property
    def _weighted_inputs(self) -> set[Variable]:
        """The variables that are a layer's weighted sum, perhaps in another shape."""
        found = set()
        for net in (layer.net for layer in layers_of(self.record) if layer.products):
            owner = self.record.owner(net)
            node: Any = owner.node
            while node is not net and node.op is not None and node.op.is_view:
                node = sources_of(node)[0]
            if node is net:
                found.add(owner)
        return found

    def _is_summing(self, link: Link, wrt: Variable | None) -> bool:
        """True of the factor of 1 to an unnamed term of a sum, or to any of Python's sum()."""
        term, total = link[0].source, link[0].result
        if len(link) > 1 or term is wrt or term.is_leaf or term.shape:
            return False
        if total.formula is None or total.formula.kind != "+" or link[0].local != literal(1):
            return False
        return term.generated or _begins_with_zero(total)

    def _scalar_forms(self, links: list[Link | int]) -> list[Formula]:
        terms = [(omitted(x),) * 4 if isinstance(x, int) else self._term(x) for x in links]
        forms = [combine("+", *column) for column in zip(*terms, strict=True)]
        return forms if len(links) > 1 else forms[:3]

    def _term(self, link: Link) -> tuple[Formula, ...]:
        """Upstream times local derivative: in names, with its formula, in numbers, worked out."""
        result = link[0].result
        factors = [self._local_name(link), local_of(link), self._multiplier(link)]
        if result is not self.record.root and not self.is_term_of_root(result):
            name = self.gradient_name(result)
            upstream = zip((name, name, self.number(result.grad)), factors, strict=True)
            factors = [combine("chain", *pair) for pair in upstream]
        return (*factors, self.number(sum(edge.contribution for edge in link)))

    def _delta_rule(self, edges: list[Edge]) -> list[Formula]:
        """A layer's δ straight from the next layer's, with the activation's gradient put in."""
        after = edges[0].result
        if len(edges) > 1 or not edges[0].is_elementwise:
            return []
        if len(after.incoming) != 1 or self.delta(after):
            return []
        formula = edges[0].applied_to(self.rule_for(after))
        return [formula] if len(formula.text) <= LONG else []

    def _delta_name(self, variable: Variable) -> str:
        """δ2 for net2, if that name is free, and δ_z for z."""
        name = re.sub(r"^[^\W\d]+?(?=([0-9]+|[₀-₉]+)$)", "δ", variable.name)
        taken = {f.name for f in self._deltas.values() if f}
        is_free = name not in taken and name not in self.record.names.taken
        is_a_layers_number = not variable.generated or variable.name.startswith("linear")
        return name if is_free and is_a_layers_number else f"δ_{variable.name}"

    def _local_name(self, link: Link) -> Formula:
        """∂result/∂source, marked where it would look like the whole derivative but is one part."""
        return combine("direct", link[0].name) if link[0].is_partial else link[0].name

    def _multiplier(self, link: Link) -> Formula:
        factors = (
            self.number(edge.multiplier) if _is_small(edge.multiplier) else local_of([edge])
            for edge in link
        )
        return combine("+", *factors)


def derivative_name(of: Variable, by: Variable, value: Any) -> Formula:
    """∂of/∂by. If ``of`` is ∂y/∂x, only an input makes that ∂²y/∂w∂x."""
    top = of.symbol
    if top.kind == "∂" and not by.is_leaf:
        top = Formula("chain", (top,))  # which keeps it in brackets
    return derivative(top, by.symbol, value)


def local_of(link: Link) -> Formula:
    return combine("+", *(edge.local for edge in link if edge.local))


@np.errstate(all="ignore")
def _product(path: list[Link]) -> Any:
    return math.prod(sum(edge.multiplier for edge in link) for link in path)


def reads_of_each_entry(variable: Variable) -> list[list[Edge]]:
    """The edges of x[0], those of x[1] and so on, if all are read, as in a loop over x."""
    reads = defaultdict(list)
    for edge in variable.incoming:
        key = saved_of(edge.last_node)[2:] if edge.last_node.op is getitem else ()
        if len(key) == 1 and isinstance(key[0], Integral):
            reads[int(key[0]) % len(variable.value)].append(edge)
    is_all = len(reads) > 1 and len(reads) == len(variable.value)
    return [reads[i] for i in sorted(reads)] if is_all else []


def _begins_with_zero(total: Variable) -> bool:
    """Python's sum() adds its first term to a plain 0."""
    additions = (node for node in total.nodes if node.op is ops.add)
    return any(sources_of(node)[0] is None and not np.any(saved_of(node)[1]) for node in additions)


def _is_finite(f: Formula) -> bool:
    return all(np.isfinite(part.value).all() for part in f.walk() if part.kind in WRITTEN_OUT)


def _is_small(x: Any) -> bool:
    return not np.ndim(x) or text.is_tiny(x)
