"""The last lines of an explanation: the gradient in closed form, where that is shorter."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from minigrad.study.explain.equation import Equation
from minigrad.study.explain.one_hots import OneHots
from minigrad.study.explain.steps import Equations, reads_of_each_entry
from minigrad.study.maths.closed_form import LARGEST, ClosedForm, closed_form, size
from minigrad.study.maths.formula import Formula, combine, literal
from minigrad.study.maths.tensors import is_call, sum_of
from minigrad.study.record.record import Variable

_EDGES = 24  # the most that are composed into one formula
_DEFINITIONS = 12
_NEAR_THE_ROOT = 4  # variables among which a loss may cancel against the last activation
_READABLE = 12  # the largest `size` of a closed form that is shown


class ClosedForms:
    def __init__(self, write: Equations) -> None:
        self.write = write
        self.record = write.record
        self._composed: dict[Variable, Formula] = {}
        self._one_hots = OneHots(self.record.names)

    @cached_property
    def _made_up(self) -> set[str]:
        return {variable.name for variable in self.record.variables if variable.generated}

    def of(self, wanted: Sequence[Variable], on_the_way: Sequence[Variable]) -> list[Equation]:
        """Those of the ``wanted`` variables, and the shortest ``on_the_way``, such as p − y."""
        self._compose(on_the_way)
        found = {}
        if any(variable.shape for variable in on_the_way) or wanted[-1] not in self._composed:
            early = [v for v in on_the_way[1 : 1 + _NEAR_THE_ROOT] if v not in wanted]
            early = [v for v in early if v in self._composed and _divides(self._composed[v])]
            forms = {v: form for v in early if (form := self._closed(v, gain=2))}
            if forms:
                best = min(forms, key=lambda variable: size(forms[variable].formula))
                found[best] = forms[best]
        found |= {variable: form for variable in wanted if (form := self._closed(variable))}
        return [self._equation(variable, form) for variable, form in found.items()]

    def _compose(self, variables: Sequence[Variable]) -> None:
        """Each gradient as one formula, from the root on, as far as it stays small."""
        root = self.record.root
        self._composed[root] = self.write.upstream(root)
        budget = _EDGES
        for variable in variables:
            edges = variable.incoming
            if 0 < len(edges) <= budget and all(edge.result in self._composed for edge in edges):
                budget -= len(edges)
                formula = sum_of([edge.applied_to(self._composed[edge.result]) for edge in edges])
                # No algebra shortens a gradient that differs from entry to entry.
                is_scattered = any(is_call(term, "scatter") for term in formula.parts)
                if size(formula) <= LARGEST and not (
                    is_scattered and reads_of_each_entry(variable)
                ):
                    self._composed[variable] = formula

    def _closed(self, variable: Variable, gain: float = 0.5) -> ClosedForm | None:
        """A closed form that is shorter by at least ``gain``."""
        if variable not in self._composed or not variable.incoming:
            return None
        composed = self._composed[variable]
        formula = self._in_users_names(self._one_hots.written_in(composed))
        definitions = self._definitions(formula).items()
        in_users_names = {name: self._in_users_names(f) for name, f in definitions}
        form = closed_form(formula, variable.grad, in_users_names)
        return (
            form if form and size(form.formula) <= min(size(composed) - gain, _READABLE) else None
        )

    def _in_users_names(self, formula: Formula) -> Formula:
        """With definitions in place of the names that we made up, as far as it stays small."""
        for name, definition in self._definitions(formula).items():
            if name.text in self._made_up:
                longer = formula.replaced(name, definition)
                formula = longer if size(longer) <= LARGEST else formula
        return self._with_targets_named(formula)

    def _with_targets_named(self, formula: Formula) -> Formula:
        """The graph does not record −t or 1 − t for a constant t, but the entries give it away."""
        tensors = dict.fromkeys(
            f for f in formula.walk() if f.shape and f.kind in ("name", "array")
        )
        for unnamed in filter(_is_unnamed, tensors):
            named = [f for f in tensors if not _is_unnamed(f)]
            named += self.record.names.callers_arrays(unnamed.shape)
            others = [f for f in tensors if f != unnamed and f in formula.walk()]
            if spelling := _spelled_with(named, unnamed) or _spelled_with(others, unnamed):
                formula = formula.replaced(unnamed, spelling)
        return formula

    def _definitions(self, formula: Formula) -> dict[Formula, Formula]:
        """Of the variables in a formula, and of those in their own formulas, newest first."""
        names = {name.text for name in formula.symbols()}
        found = {}
        for variable in reversed(self.record.variables):
            if variable.name in names and variable.formula and size(variable.formula) <= LARGEST:
                found[variable.symbol] = variable.formula
                names.update(name.text for name in variable.formula.symbols())
            if len(found) == _DEFINITIONS:
                break
        return found

    def _equation(self, variable: Variable, form: ClosedForm) -> Equation:
        notes = tuple(f"This needs {total} = 1, which holds here." for total in form.needs)
        notes += self._one_hots.definitions(form.formula)
        name = self.write.gradient_name(variable)
        return Equation(name, (form.formula,), variable.grad, notes)


def _divides(formula: Formula) -> bool:
    return any(f.kind == "/" and f.parts[1].kind != "number" for f in formula.walk())


def _is_unnamed(tensor: Formula) -> bool:
    return tensor.kind == "array" or bool(re.fullmatch("c[0-9]+", tensor.name))


def _spelled_with(tensors: Sequence[Formula], wanted: Formula) -> Formula | None:
    """The t, −t or 1 − t that has the entries of ``wanted``, for one of the ``tensors`` t."""
    for t in tensors:
        if np.array_equal(wanted.value, t.value):
            return t
        if np.array_equal(wanted.value, 1.0 - t.value):
            return combine("-", literal(1), t)
        if np.array_equal(wanted.value, 0.0 - t.value):
            return combine("neg", t)
    return None
