"""`explain`: a derivative, written out as one would derive it on paper."""

from __future__ import annotations

import numbers
import os
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from minigrad.engine.value import Value
from minigrad.files import replacing
from minigrad.study.explain import entries, layout
from minigrad.study.explain.closed_forms import ClosedForms
from minigrad.study.explain.equation import Bullets, Equation, Outline, Row, Table
from minigrad.study.explain.forward import Forward
from minigrad.study.explain.jacobian import SIDE, Jacobians
from minigrad.study.explain.reverse import VARIABLES, Reverse, leaves_of
from minigrad.study.explain.steps import Equations, learning_rate
from minigrad.study.maths import glossary
from minigrad.study.maths.formula import Formula, derivative
from minigrad.study.maths.terminal import for_terminal
from minigrad.study.record.forward_mode import is_one_short_formula
from minigrad.study.record.record import Record, Variable

Mode: TypeAlias = Literal["reverse", "forward", "both"]

_CLOSED_FORMS = 4  # the most leaves that get one, in a whole pass
_EARLIER = "from earlier steps (limit=None shows all)"


def explain(
    root: Value,
    wrt: Value | None = None,
    *,
    mode: Mode = "reverse",
    lr: float | None = None,
    entry: int | tuple[int, ...] | None = None,
    simplify: bool = True,
    shapes: bool = True,
    every_op: bool = False,
    digits: int = 4,
    limit: int | None = 60,
) -> Explanation:
    """The chain rule from ``root`` to ``wrt``: in names, then formulas, then numbers.

    Without ``wrt`` it is the whole forward and backward pass. For a small tensor ``root`` it is the
    Jacobian. No Value is changed.

    Args:
        mode: "forward" gives the table of tangents, and "both" sets the two modes side by side.
        lr: Ends with the weight update.
        entry: Follows one entry of a tensor, as ``wrt=W[1, 0]`` does.
        simplify: Adds the gradient in closed form, where that is shorter.
        shapes: Shows the shapes under each equation between tensors.
        every_op: Names each intermediate result.
        digits: Significant digits. A number gets more where its equation needs them.
        limit: A list of more steps loses its middle.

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
    if entry is None:
        wrt, entry = entries.split_entry(wrt, root)
    seed = None
    if isinstance(root, Value) and root.size > 1 and wrt is not None:
        seed = np.linspace(1, 2, root.size).reshape(root.shape)  # any will do: it is never shown
    record = Record(root, wrt, every_op=every_op, seed=seed)
    if mode != "reverse" and is_one_short_formula(record):
        record = Record(root, wrt, every_op=True)
    options: dict[str, Any] = {"mode": mode, "simplify": simplify, "shapes": shapes}
    return Explanation(record, record.wrt, lr, entry=entry, digits=digits, limit=limit, **options)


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
        mode: Mode = "reverse",
        entry: Any = None,
        simplify: bool = False,
        shapes: bool = True,
        digits: int = 4,
        limit: int | None = 60,
    ) -> None:
        _check_options(mode, digits, limit)
        _check_request(record.root, wrt, mode, lr, entry)
        self._record = record
        self._digits = digits
        self._write = Equations(record, digits)
        self._outline = outline = Outline(limit)
        index = entries.checked_index(entry, wrt) if wrt and entry is not None else ()

        if record.changed_note:
            outline.add(record.changed_note)
        self._derive(wrt, index, mode)
        is_gradient = mode == "reverse" and not index and record.root.value.size == 1
        closed = self._closed_forms(wrt) if simplify and is_gradient else []
        formulas = [*outline.formulas(), *(equation.forms[0] for equation in closed)]
        self._define_names(formulas, is_listed=mode != "reverse" or wrt is None)
        if sentences := glossary.definitions([*outline.formulas(), *formulas]):
            outline.add(Bullets(sentences))
        if closed:
            outline.add("Simplified", *closed)
        if lr is not None:
            self._update(wrt, index, learning_rate(record, lr))

        self._blocks = [self._finished(block, shapes) for block in outline.blocks]
        self.steps = [self._finished(equation, shapes) for equation in outline.equations]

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

    def _derive(self, wrt: Variable | None, index: entries.Index, mode: Mode) -> None:
        outline, write = self._outline, self._write
        if mode == "forward":
            Forward(outline, write).passes(wrt, index)
        elif mode == "both":
            Forward(outline, write).beside_reverse(wrt, index)
        elif wrt is None:
            Reverse(outline, write).whole_pass()
        elif self._record.root.value.size > 1:
            Jacobians(outline, write).whole(wrt)
        elif index:
            Reverse(outline, write).one_entry(wrt, index)
        else:
            Reverse(outline, write).one_gradient(wrt)

    def _closed_forms(self, wrt: Variable | None) -> list[Equation]:
        record = self._record
        wanted = [wrt] if wrt else leaves_of(record.variables)[:_CLOSED_FORMS]
        on_the_way = record.between(wrt) if wrt else record.variables[::-1]
        return ClosedForms(self._write).of(wanted, on_the_way) if wanted else []

    def _define_names(self, formulas: list[Formula], is_listed: bool) -> None:
        """Say what each name stands for that the user did not choose.

        With ``is_listed``, a table already has all the variables, and only plain arrays are left.
        """
        variables = [] if is_listed else self._record.variables
        defined, cut_off = _undefined(variables, _names_in(formulas), self._outline.limit)
        rows: list[Row] = []
        for is_cut_off, group in groupby(defined, cut_off.__contains__):
            run = list(group)
            rows += [self._earlier(run)] if is_cut_off else map(self._write.forward_row, run)
        used = _names_in([*formulas, *(row[1] for row in rows if isinstance(row[1], Formula))])
        arrays = [array for array in self._record.names.arrays if array.name in used]
        rows += [[array, "plain array", self._write.cell(array.value)] for array in arrays]
        if rows:
            self._outline.add("where", Table(VARIABLES, rows))

    def _earlier(self, variables: list[Variable]) -> Row:
        """One row for neighbours whose formulas are left out."""
        first, last = variables[0], variables[-1]
        if first is last:
            return [first.symbol, _EARLIER, self._write.cell(first.value)]
        return [f"{first.name} … {last.name}", _EARLIER, ""]

    def _update(self, wrt: Variable | None, index: entries.Index, rate: Formula) -> None:
        def update(variable: Variable) -> Equation:
            pair = variable.symbol, self._write.gradient_name(variable)
            weight, gradient = (entries.indexed(f, index) for f in pair)
            return self._write.update(weight, gradient, rate)

        if wrt is None or len(self._outline.blocks) > 1:
            self._outline.add("Update")
        leaves = [wrt] if wrt else leaves_of(self._record.variables)
        self._outline.add_list(leaves, update, "updates")

    def _finished(self, block: Any, shapes: bool) -> Any:
        if not isinstance(block, Equation):
            return block
        root, name = self._record.root, block.name
        if root.derivative and name.kind == "∂" and name.parts[0] == root.symbol != root.derivative:
            # The user has a name for ∂y/∂x, but its derivative still reads best as ∂²y/∂x².
            second = derivative(root.derivative, name.parts[1], name.value)
            block = replace(
                block, name=second, forms=(replace(name, value=block.value), *block.forms)
            )
        return block if shapes else replace(block, shapes=None, shows_shape=False)


def _names_in(formulas: list[Formula]) -> set[str]:
    parts = (part for formula in formulas for part in formula.walk(into_symbols=True))
    return {part.text for part in parts if part.kind in ("name", "∂")}


def _undefined(
    variables: list[Variable], printed: set[str], limit: float
) -> tuple[list[Variable], set[Variable]]:
    """The variables whose names we made up or numbered, oldest first; and which get no formula.

    Each that is ``printed`` gets one. That may bring in older names, and so on up to ``limit``.
    """
    found, cut_off, used = [], set(), set(printed)
    for variable in reversed(variables):
        if variable.name in used and (variable.generated or re.search("[₀-₉]$", variable.name)):
            found.append(variable)
            if variable.name in printed or variable.is_leaf or len(found) <= limit:
                used.update(source.name for source in variable.inputs)
            else:
                cut_off.add(variable)
    return found[::-1], cut_off


def _check_options(mode: Any, digits: Any, limit: Any) -> None:
    if mode not in get_args(Mode):
        raise ValueError(f'mode is "reverse", "forward" or "both", not {mode!r}')
    if not isinstance(digits, numbers.Integral) or not 1 <= int(digits) <= 17:
        raise ValueError(f"digits is a whole number from 1 to 17, not {digits!r}")
    if limit is not None and not (isinstance(limit, numbers.Integral) and int(limit) > 0):
        raise ValueError(f"limit is a whole number above 0, or None, not {limit!r}")


def _check_request(root: Variable, wrt: Variable | None, mode: Mode, lr: Any, entry: Any) -> None:
    if lr is not None and wrt is not None and not wrt.is_leaf:
        raise ValueError(f"lr updates a weight, but {wrt.name} is computed from other Values")
    if entry is not None and wrt is None:
        raise ValueError("entry picks one entry of wrt, so it needs a wrt")
    if wrt is not None and not wrt.value.size and (mode != "reverse" or root.value.size > 1):
        raise ValueError(f"{wrt.name} has no entries to differentiate by")
    if root.value.size == 1 or wrt is None:
        return
    is_a_tensor = f"but {root.name} has shape {root.shape}: take its .sum(), or one of its entries"
    if lr is not None:
        raise ValueError(f"lr lowers a scalar, {is_a_tensor}")
    if mode == "both":
        raise ValueError(
            f'mode="both" compares two ways to the gradient of a scalar, {is_a_tensor}'
        )
    if mode == "reverse" and entry is not None:
        raise ValueError(f'for one column of the Jacobian of {root.name}, pass mode="forward"')
    if mode == "reverse" and max(root.value.size, wrt.value.size) > SIDE:
        raise ValueError(
            f"a Jacobian is written out up to {SIDE} × {SIDE}, but that of {root.name} by "
            f"{wrt.name} is {root.value.size:,} × {wrt.value.size:,}: explain {root.name}.sum() "
            "or one entry, or get the numbers from mg.jacobian"
        )
