"""`explain`: a backward pass, written out as one would derive it on paper."""

from __future__ import annotations

import math
import numbers
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from minigrad.engine.graph import order_of, saved_of, sources_of
from minigrad.engine.value import Value
from minigrad.files import replacing
from minigrad.study.explain import entries, layout
from minigrad.study.explain.layout import Block, Table
from minigrad.study.explain.steps import (
    Equation,
    Equations,
    Link,
    learning_rate,
    links_into,
    notes_on,
)
from minigrad.study.maths.digits import with_numbers
from minigrad.study.maths.formula import Formula, combine, word
from minigrad.study.maths.terminal import for_terminal
from minigrad.study.record.record import Edge, Record, Variable

_PATHS = 6  # the most that are written as one sum
_FACTORS = 8  # the most in one product
_FORWARD = "variable", "formula", "value"
T = TypeVar("T")


def explain(
    root: Value,
    wrt: Value | None = None,
    *,
    lr: float | None = None,
    entry: int | tuple[int, ...] | None = None,
    every_op: bool = False,
    digits: int = 4,
    limit: int | None = 60,
) -> Explanation:
    """The chain rule from ``root`` to ``wrt``: in names, then formulas, then numbers.

    Without ``wrt`` it is the whole forward and backward pass. ``lr`` adds the weight update.
    ``entry`` follows one entry of a tensor, as ``wrt=W[1, 0]`` does. ``every_op`` names each
    intermediate result. A list of more than ``limit`` steps loses its middle. No Value is changed.

    >>> w, b = Value(0.5), Value(-0.25)
    >>> x, t = mg.constant(1.5), mg.constant(1.0)
    >>> z = w * x + b
    >>> y = mg.sigmoid(z)
    >>> E = (y - t) ** 2 / 2
    >>> print(mg.explain(E, w, lr=0.1))
    ∂E/∂w = ∂E/∂y · ∂y/∂z · ∂z/∂w
          = (y − t) · y(1 − y) · x
          = (−0.3775) · 0.235 · 1.5 = −0.1331
    <BLANKLINE>
    w ← w − α·∂E/∂w = 0.5 − 0.1·(−0.1331) = 0.5133
    """
    if entry is None and _is_an_entry(wrt, root):
        read: Any = wrt
        wrt, entry = sources_of(read)[0], saved_of(read)[2:]
    record = Record(root, wrt, every_op=every_op)
    return Explanation(record, record.wrt, lr, entry=entry, digits=digits, limit=limit)


def _is_an_entry(wrt: Any, root: Any) -> bool:
    """True of ``W[1, 0]`` written after the root was computed: it can only mean W's entry."""
    if not (isinstance(wrt, Value) and isinstance(root, Value) and wrt.op):
        return False
    return wrt.op.name == "getitem" and order_of(wrt) > order_of(root)


class Explanation:
    """What `explain` returns. It prints as text, and a notebook typesets it.

    ``steps`` holds its equations, each with ``name``, ``forms``, ``value`` and ``notes``.

    >>> x = Value(3.0)
    >>> y = x**2
    >>> print(mg.explain(y, x).steps[0].forms[1].latex)
    2 \\cdot x
    """

    def __init__(
        self,
        record: Record,
        wrt: Variable | None = None,
        lr: float | None = None,
        *,
        entry: Any = None,
        digits: int = 4,
        limit: int | None = 60,
    ) -> None:
        _check(wrt, lr, entry, digits, limit)
        self._record = record
        self._digits = digits
        self._limit = limit or math.inf
        self._write = Equations(record, digits)
        self._blocks: list[Block] = []
        self.steps: list[Equation] = []
        index = entries.checked_index(entry, wrt) if wrt and entry is not None else ()
        if wrt is None:
            self._whole_pass()
        elif index:
            self._one_entry(wrt, index)
        else:
            self._one_gradient(wrt)
        self._define_new_names(record.variables if wrt else [])
        if lr is not None:
            self._update(wrt, index, learning_rate(record, lr))

    def __str__(self) -> str:
        return for_terminal(layout.as_text(self._blocks, self._digits))

    __repr__ = __str__

    def markdown(self) -> str:
        """Markdown with maths between dollar signs, as Jupyter and GitHub show it."""
        return layout.as_markdown(self._blocks, self._digits)

    _repr_markdown_ = markdown

    def latex(self, document: bool = False) -> str:
        """LaTeX for a file that loads amsmath and graphicx, or else a whole ``document``."""
        body = layout.as_latex(self._blocks, self._digits)
        return layout.latex_document(body) if document else body

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a .txt, .md or .tex file."""
        formats: dict[str, Callable[[], str]] = {
            ".txt": lambda: layout.as_text(self._blocks, self._digits) + "\n",
            ".md": self.markdown,
            ".tex": lambda: self.latex(document=True),
        }
        path = Path(path)
        if path.suffix.lower() not in formats:
            raise ValueError(f"an explanation saves as .txt, .md or .tex, not as {path.name!r}")
        with replacing(path) as draft:
            draft.write_text(formats[path.suffix.lower()](), encoding="utf-8")
        return path

    def _one_gradient(self, wrt: Variable) -> None:
        between = self._record.between(wrt)
        if len(between) == 1:
            self._add(*self._write.of_variable(wrt))
        elif any(variable.shape for variable in between[:-1]):
            self._node_by_node(between[1:])
        elif paths := _few_paths(between):
            if any(edge.summed for variable in between for edge in variable.incoming):
                self._node_by_node(between[1:])
            else:
                self._add(self._write.over_paths(wrt, paths))
        else:
            count = self._record.count_paths(wrt)
            how_many = "More than a billion" if count > 10**9 else f"{count:,}"
            lead = "One long path leads" if count == 1 else f"{how_many} paths lead"
            self._add(
                f"{lead} from {self._record.root.name} to {wrt.name}. "
                "So we go node by node, and use each gradient for the next."
            )
            self._node_by_node(between[1:])

    def _one_entry(self, wrt: Variable, index: entries.Index) -> None:
        trail = entries.Trail(self._write, wrt, index, self._limit)
        self._node_by_node([v for v in self._record.variables[-2::-1] if v in trail.whole])
        if not trail.is_complete:
            self._add("Only some of the entries on the way are worked out. The rest go alike.")
        self._add(*trail.steps)

    def _node_by_node(self, variables: Sequence[Variable]) -> None:
        first, skipped, last = self._split(variables)
        self._add(*(step for variable in first for step in self._write.of_variable(variable)))
        if skipped:
            self._add(_gap(skipped, "steps"))
            self._note_kinks([edge for variable in skipped for edge in variable.incoming])
        self._add(*(step for variable in last for step in self._write.of_variable(variable)))

    def _whole_pass(self) -> None:
        record = self._record
        self._add("Forward pass")
        self._table(_FORWARD, record.variables, self._forward_row)
        self._add(f"Backward pass, from {record.gradient_name(record.root)} = 1")
        reached = [variable for variable in record.variables[::-1] if variable.incoming]
        first, skipped, last = self._split(record.edges)
        has_tensors = any(v.value.ndim for v in (record.root, *reached))
        if not reached or has_tensors or any(edge.summed for edge in (*first, *last)):
            self._node_by_node(reached or [record.root])
            return
        header = "step", "local derivative", "upstream × local", "running total"
        self._table(header, record.edges, self._backward_row)
        self._add(*notes_on([*first, *last]))
        self._note_kinks(skipped)
        self._add("Gradients")
        self._list(
            self._leaves(), lambda v: Equation(record.gradient_name(v), (), v.grad), "gradients"
        )

    def _forward_row(self, variable: Variable) -> list[Formula | str]:
        kind = "input" if variable.node.requires_grad else "constant"
        return [variable.symbol, variable.formula or kind, self._write.number(variable.value)]

    def _backward_row(self, edge: Edge) -> list[Formula | str]:
        number, name = self._write.number, self._record.gradient_name(edge.source)
        local = edge.local or edge.rule
        digits = self._digits
        product = combine("chain", number(edge.upstream), number(edge.multiplier))
        product = with_numbers(product, edge.contribution, digits)
        before, total = [], [number(edge.total)]
        if edge.source.incoming[0] is not edge:
            before = [number(edge.previous)]
            added = combine("+", *before, number(edge.contribution))
            total.insert(0, with_numbers(added, edge.total, digits))
        whole = with_numbers(combine("+", *before, product), edge.total, digits)
        self.steps.append(Equation(name, (whole,), edge.total, notes_on([edge])))
        return [
            str(edge.result.step),
            _equation(combine("noted", edge.name, word(edge.which)), local),
            _equation(product, number(edge.contribution)),
            _equation(name, *total),
        ]

    def _update(self, wrt: Variable | None, index: entries.Index, rate: Formula) -> None:
        def update(variable: Variable) -> Equation:
            pair = variable.symbol, self._record.gradient_name(variable)
            weight, gradient = (entries.indexed(f, index) for f in pair)
            return self._write.update(weight, gradient, rate)

        if wrt is None or len(self._blocks) > 1:
            self._add("Update")
        self._list([wrt] if wrt else self._leaves(), update, "updates")

    def _define_new_names(self, variables: list[Variable]) -> None:
        """Say what each name stands for that the user did not choose."""
        used = {
            part.name
            for step in self.steps
            for form in (step.name, *step.forms)
            for part in form.walk(into_symbols=True)
            if part.kind == "name"
        }
        rows = [self._forward_row(v) for v in variables if v.name in used and v.generated]
        for array in self._record.names.arrays:  # the definitions above may have added some
            if not variables or array.name in used or any(array in _symbols(r[1]) for r in rows):
                rows.append([array, "plain array", self._write.number(array.value)])
        if rows:
            self._add("where")
            self._table(_FORWARD, rows, list)

    def _note_kinks(self, skipped: Sequence[Edge]) -> None:
        kinked = self._record.kinked if skipped else set()
        edges = [edge for edge in skipped if edge.result in kinked]
        self._add(*notes_on(edges[:3]))
        if len(edges) > 3:
            self._add(f"{len(edges) - 3:,} more of the edges not shown pass by a kink or a tie.")

    def _leaves(self) -> list[Variable]:
        return [v for v in self._record.variables if v.is_leaf and v.grad is not None]

    def _add(self, *blocks: Block) -> None:
        self._blocks += blocks
        self.steps += [block for block in blocks if isinstance(block, Equation)]

    def _split(self, items: Sequence[T]) -> tuple[Sequence[T], Sequence[T], Sequence[T]]:
        """The start, the middle that is left out, and the end."""
        if len(items) <= self._limit:
            return items, (), ()
        start, end = int(self._limit) // 2, len(items) - (int(self._limit) + 1) // 2
        return items[:start], items[start:end], items[end:]

    def _list(self, items: Sequence[T], write: Callable[[T], Equation], what: str) -> None:
        first, skipped, last = self._split(items)
        self._add(*map(write, first), *[_gap(skipped, what)] * bool(skipped), *map(write, last))

    def _table(
        self, header: Sequence[str], items: Sequence[T], row: Callable[[T], list[Formula | str]]
    ) -> None:
        first, skipped, last = self._split(items)
        gap: list[Formula | str] = ["…", _gap(skipped, "rows"), *[""] * (len(header) - 2)]
        self._add(Table(header, [*map(row, first), *[gap] * bool(skipped), *map(row, last)]))


def _gap(skipped: Sequence[Any], what: str) -> str:
    return f"… {len(skipped):,} more {what} (limit=None shows all) …"


def _symbols(cell: Formula | str) -> list[Formula]:
    return [] if isinstance(cell, str) else cell.symbols()


def _equation(*sides: Formula) -> Formula:
    return Formula("equation", sides)


def _few_paths(between: list[Variable]) -> list[list[Link]] | None:
    """The paths from the first variable to the last, if they fit into one equation."""
    paths: dict[Variable, list[list[Link]]] = {between[0]: [[]]}
    for variable in between[1:]:
        links = links_into(variable.incoming)
        found = [[*path, link] for link in links for path in paths[link[0].result]]
        if len(found) > _PATHS or max(map(len, found)) > _FACTORS:
            return None
        paths[variable] = found
    return paths[between[-1]]


def _check(wrt: Variable | None, lr: Any, entry: Any, digits: Any, limit: Any) -> None:
    if lr is not None and wrt is not None and not wrt.is_leaf:
        raise ValueError(f"lr updates a weight, but {wrt.name} is computed from other Values")
    if entry is not None and wrt is None:
        raise ValueError("entry picks one entry of wrt, so it needs a wrt")
    if not isinstance(digits, numbers.Integral) or not 1 <= int(digits) <= 17:
        raise ValueError(f"digits is a whole number from 1 to 17, not {digits!r}")
    if limit is not None and not (isinstance(limit, numbers.Integral) and int(limit) > 0):
        raise ValueError(f"limit is a whole number above 0, or None, not {limit!r}")
