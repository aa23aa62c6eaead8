"""Forward mode, as a table of values and tangents, and how it compares with reverse mode."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from minigrad.engine.graph import saved_of
from minigrad.study.explain.entries import Index, indexed, one_hot
from minigrad.study.explain.equation import Equation, Outline, Row, Table, sides
from minigrad.study.explain.reverse import VARIABLES, leaves_of
from minigrad.study.explain.steps import Equations, notes_on, omitted, shortened
from minigrad.study.maths.formula import Formula, combine, derivative
from minigrad.study.record.forward_mode import ForwardMode
from minigrad.study.record.record import Edge, Record, Variable

_PASSES = 4  # the most that are shown
_IN_A_CELL = 4  # the most entries that stand after a formula


class Forward:
    def __init__(self, outline: Outline, write: Equations) -> None:
        self.outline = outline
        self.write = write
        self.record = write.record

    def passes(self, wrt: Variable | None, index: Index) -> None:
        """One pass for each number that the gradient is wanted for."""
        inputs = [wrt] if wrt else leaves_of(self.record.variables)
        wanted = [(wrt, index)] if wrt and index else _entries_of(inputs)
        for variable, entry in itertools.islice(wanted, _PASSES):
            self._one_pass(variable, entry, beside_reverse=False)
        more = 0 if index else sum(variable.value.size for variable in inputs) - _PASSES
        if more > 0:
            self.outline.add(f"Each further input takes a pass of its own: {more:,} more in all.")

    def beside_reverse(self, wrt: Variable | None, index: Index) -> None:
        """One pass in each mode, and what each needs for the whole gradient."""
        leaves = leaves_of(self.record.variables)
        variable = wrt or max(leaves, key=lambda leaf: leaf.value.size > 0)
        self._one_pass(variable, index or (0,) * len(variable.shape), beside_reverse=True)
        inputs = sum(leaf.value.size for leaf in leaves)
        forward, reverse = multiplications(self.record)
        about = "about " if any(variable.shape for variable in self.record.variables) else ""
        rows = [
            ["forward", f"{inputs:,}", f"{about}{forward:,}"],
            ["reverse", "1", f"{about}{reverse:,}"],
        ]
        self.outline.add(
            f"The whole gradient, by {inputs:,} input{'s' * (inputs != 1)}, takes",
            Table(("mode", "passes", "multiplications by a local derivative"), rows),
        )

    def _one_pass(self, wrt: Variable, index: Index, beside_reverse: bool) -> None:
        record, outline = self.record, self.outline
        mode = ForwardMode(record, wrt, one_hot(wrt.value, index))
        moved = indexed(wrt.symbol, index)
        start = f"from {indexed(mode.symbol(wrt), index)} = 1"
        if beside_reverse:
            outline.add(
                f"Forward mode goes down the table, {start}: a dot marks a derivative by {moved}.",
                f"Reverse mode goes up, from {self.write.gradient_name(record.root)} = 1.",
            )
            header = ("variable", "value", "forward mode", "reverse mode")
            outline.add_table(header, record.variables, lambda v: self._row_of_both(mode, v))
        else:
            outline.add(f"Forward mode, {start}: a dot marks a derivative by {moved}.")
            outline.add_table(
                (*VARIABLES, "tangent"),
                record.variables,
                lambda v: [*self.write.forward_row(v), self._tangent(mode, v)],
            )
        first, _, last = outline.split(record.variables)
        edges = [edge for v in (*first, *last) for edge in mode.edges(v)]
        outline.add(*notes_on([edge for edge in edges if edge.notes]))
        result = mode.symbol(record.root)
        name = derivative(record.root.symbol, moved, result.value)
        outline.add(Equation(name, (result,), result.value))

    def _row_of_both(self, mode: ForwardMode, variable: Variable) -> Row:
        name, formula, value = self.write.forward_row(variable)
        if isinstance(formula, Formula):
            name = sides(variable.symbol, formula)
        return [name, value, self._tangent(mode, variable, False), self._gradient(variable)]

    def _tangent(self, mode: ForwardMode, variable: Variable, in_numbers: bool = True) -> Formula:
        name = mode.symbol(variable)
        edges = shortened(mode.edges(variable))
        if not edges:
            return sides(name, self.write.cell(name.value))
        terms = [
            omitted(e) if isinstance(e, int) else e.pushed(mode.symbol(e.source)) for e in edges
        ]
        rule = _sum(terms)
        forms = [rule, self.write.substituted(rule)] if in_numbers else [rule]
        return self._cell(name, forms)

    def _gradient(self, variable: Variable) -> Formula | str:
        if variable.grad is None:
            return ""
        name = self.write.gradient_name(variable)
        if not variable.incoming:
            return sides(name, self.write.cell(variable.grad))
        delta = self.write.delta(variable)
        rule = self.write.rule_for(variable)
        return self._cell(delta, [name, rule]) if delta else self._cell(name, [rule])

    def _cell(self, name: Formula, forms: list[Formula]) -> Formula:
        equation = Equation(name, self.write.precise(forms, name.value), name.value)
        self.outline.equations.append(equation)
        value = [self.write.cell(name.value)] if np.size(name.value) <= _IN_A_CELL else []
        return sides(name, *equation.forms, *value)


def _sum(terms: list[Formula]) -> Formula:
    """a − b, and not a + (−b)."""
    total = terms[0]
    for term in terms[1:]:
        is_negative = term.kind == "neg"
        total = combine("-", total, term.parts[0]) if is_negative else combine("+", total, term)
    return total


def _entries_of(variables: list[Variable]) -> Iterator[tuple[Variable, Index]]:
    return ((variable, index) for variable in variables for index in np.ndindex(variable.shape))


def multiplications(record: Record) -> tuple[int, int]:
    """How often forward and reverse mode multiply by a local derivative, for the whole gradient.

    Reverse mode crosses each edge once. Forward mode crosses it once for each input that moves it.
    """
    leaves = leaves_of(record.variables)
    by_size: dict[int, int] = {}  # sets of leaves, as the bits of a number
    behind = dict.fromkeys(record.variables, 0)
    for i, leaf in enumerate(leaves):
        behind[leaf] = 1 << i
        by_size[leaf.value.size] = by_size.get(leaf.value.size, 0) | 1 << i
    forward = reverse = 0
    for edge in reversed(record.edges):
        sources = behind[edge.source]
        behind[edge.result] |= sources
        inputs = sum(size * (sources & bits).bit_count() for size, bits in by_size.items())
        forward += inputs * _cost(edge)
        reverse += _cost(edge)
    return forward, reverse


def _cost(edge: Edge) -> int:
    """One between scalars. Between tensors, that of the op on the edge that does the most work."""
    costs = []
    for step in edge.steps:
        out, *arguments = saved_of(step.node)
        costs += [np.size(out), np.size(arguments[step.position])]
        if step.op.is_product and step.position < 2:
            # (m × k)·(k × n) takes m·k·n products: the root of the product of the three sizes.
            costs.append(math.isqrt(np.size(out) * np.size(arguments[0]) * np.size(arguments[1])))
    return int(max(costs))
