"""The chain rule for ``wrt``, worked out underneath a picture."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from minigrad.study.explain.explanation import Explanation
from minigrad.study.explain.steps import Equations
from minigrad.study.maths.text import number
from minigrad.study.pictures import wording
from minigrad.study.pictures.figure import Figure
from minigrad.study.pictures.markup import centred, table, wrapped
from minigrad.study.pictures.scene import largest
from minigrad.study.pictures.subject import MOST_PATHS, Subject
from minigrad.study.record.variables import Edge, Variable

_FACTORS = 7  # the most that a path is written out in
_SIZE = 27  # points
_LINE = 100  # characters

#: The keys of the cells that appear with the result.
KEYS = ["answer", "meaning", "convention", *(f"factor{i}" for i in range(MOST_PATHS * _FACTORS))]


class Factor(NamedTuple):
    name: str
    value: Any


def chain_rule(figure: Figure) -> list[str]:
    """The rows of the working, with the conventions that it rests on and what it means."""
    subject = figure.subject
    if subject.wrt is None or not subject.wrt.incoming:
        return []
    if subject.entry and not subject.is_forward:
        edges, working = subject.wrt.incoming[:MOST_PATHS], _one_entry(figure)
    else:
        edges, terms = _terms(figure)
        working = _sum(figure, terms)
    rows = [centred(working)]
    if figure.blanks:
        return rows
    if notes := [*_deltas(subject, edges), *wording.conventions(subject, edges)]:
        rows.append(figure.pen.remark(wrapped(subject.paragraph(notes), 130, 3), "convention"))
    if meaning := wording.meaning(subject):
        rows.append(figure.pen.cell(wrapped(meaning, 110), "meaning"))
    return rows


def goal(subject: Subject) -> Variable:
    """The variable whose derivative is ∂root/∂wrt."""
    assert subject.wrt is not None
    return subject.root if subject.is_forward else subject.wrt


def entry_equation(subject: Subject) -> list[str]:
    """The sides of the last equation that `explain` gives for the entry that is followed."""
    record, digits = subject.record, subject.digits
    last = Explanation(record, subject.wrt, entry=subject.entry, digits=digits).steps[-1]
    forms = dict.fromkeys(form.text for form in last.forms)
    for same in last.name.text, number(last.value, digits):
        forms.pop(same, None)
    return [last.name.text, *map(subject.as_recorded, forms), _entry_gradient(subject)]


def _deltas(subject: Subject, edges: list[Edge]) -> list[str]:
    """What each δ in the equation of an entry stands for."""
    if not subject.entry or subject.is_forward:
        return []
    equations = Equations(subject.record, subject.digits)
    deltas = {edge.result: equations.delta(edge.result) for edge in edges}
    return [f"{d} is {wording.derivative_name(subject, v)}." for v, d in deltas.items() if d]


def _entry_gradient(subject: Subject) -> str:
    assert subject.wrt is not None
    return subject.number(subject.gradient(subject.wrt)[subject.entry])


def _terms(figure: Figure) -> tuple[list[Edge], list[list[Factor]]]:
    """A term for each path; or, where those are long or many, one for each of the last edges."""
    subject = figure.subject
    paths = subject.paths
    edges = [edge for path in paths for edge in path]
    is_scalar = all(wording.is_product(subject, edge) for edge in edges)
    if paths and max(map(len, paths)) <= _FACTORS and is_scalar:
        ordered = [path[::-1] if subject.is_forward else path for path in paths]
        return edges, [_along(subject, path, marked=len(paths) == 1) for path in ordered]
    arriving = subject.arriving(goal(subject))
    listed = arriving if len(arriving) <= 3 else largest(subject, arriving, 2)
    terms = [_last_term(figure, edge) for edge in listed]
    if others := [edge for edge in arriving if edge not in listed]:
        is_short = wording.is_short(goal(subject).value)
        terms.append([Factor(f"{len(others):,} more", subject.total(others) if is_short else 0)])
    return listed, terms


def _along(subject: Subject, path: Sequence[Edge], marked: bool) -> list[Factor]:
    marks = [f"{wording.step_mark(subject, edge.result)} " * marked for edge in path]
    return [
        Factor(mark + wording.local_name(edge), subject.multiplier(edge))
        for mark, edge in zip(marks, path, strict=True)
    ]


def _last_term(figure: Figure, edge: Edge) -> list[Factor]:
    subject = figure.subject
    start = subject.ends(edge)[0]
    arrived = wording.derivative_name(subject, start)
    if wording.is_product(subject, edge):
        return [Factor(arrived, subject.derivative(start)), *_along(subject, [edge], False)]
    if subject.is_forward:
        rule = f"Σ({wording.local_name(edge)} ⊙ {arrived})"
    else:
        rule = figure.answer(subject.rules_of(edge).applied_to(subject.derivative_name(start)).text)
    return [Factor(rule, subject.contribution(edge))]


def _sum(figure: Figure, terms: list[list[Factor]]) -> str:
    """A sum of products, with the numbers under the names."""
    subject, cell = figure.subject, figure.pen.cell
    result = subject.derivative(goal(subject))
    is_short = wording.is_short(result)
    is_worked = is_short and sum(map(len, terms)) > 1  # a lone number would stand there twice
    values = [[part.value for part in term] for term in terms]
    factors = iter(subject.factors(values, result) if is_worked else [])
    blue: dict[str, Any] = {"ink": figure.theme.local, "size": _SIZE}
    keys = iter(KEYS[3:])
    on_one_line = sum(len(part.name) + 3 for term in terms for part in term) <= _LINE
    names: list[str] = []
    numbers: list[str] = []
    for i, term in enumerate(terms):
        if i == 0 or not on_one_line:
            names.append("")
            numbers.append("")
        signs = [cell("+", bold=True) if i else cell("="), *[cell("×")] * (len(term) - 1)]
        for sign, part in zip(signs, term, strict=True):
            names[-1] += sign + cell(wrapped(part.name, 60, 4), **blue)
            numbers[-1] += sign + cell(
                figure.answer(next(factors, "")), next(keys), bold=True, **blue
            )
    rows = names + numbers * is_worked
    if is_worked and not on_one_line:
        rows.append("")  # lest the result seem to be the last term's
    rows[-1] += cell("=" if is_short else "with")
    name = wording.derivative_name(subject, goal(subject))
    return _framed(figure, name, rows, wording.amount(subject, result))


def _one_entry(figure: Figure) -> str:
    subject, cell = figure.subject, figure.pen.cell
    assert subject.wrt is not None
    name, *sides = entry_equation(subject)
    rows = [
        cell("=") + cell(wrapped(figure.answer(side), _LINE, 3), key, ink=figure.theme.local)
        for side, key in zip(sides[:-1][-2:], KEYS[3:], strict=False)
    ] or [""]
    rows[-1] += cell("=")
    return _framed(figure, name, rows, _entry_gradient(subject))


def _framed(figure: Figure, name: str, rows: list[str], result: str) -> str:
    """The working, between the name of the derivative and its value."""
    amber: dict[str, Any] = {"bgcolor": figure.theme.gradient, "size": _SIZE, "bold": True}
    rows[-1] += figure.pen.cell(f" {figure.answer(result)} ", "answer", **amber)
    rows[0] = figure.pen.cell(wrapped(name, 44), rowspan=len(rows), **amber) + rows[0]
    return table(rows, cellpadding=6)
