"""Questions set out as tables beside a picture, with blanks or with the answers."""

from __future__ import annotations

import html
import itertools
import re
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from minigrad.files import replacing
from minigrad.study.draw import Picture
from minigrad.study.explain import layout
from minigrad.study.explain.layout import Block, Table
from minigrad.study.explain.steps import notes_on
from minigrad.study.maths import digits, text
from minigrad.study.maths.formula import Formula, literal
from minigrad.study.maths.glossary import definitions
from minigrad.study.maths.terminal import for_terminal
from minigrad.study.practice.answers import BLANK
from minigrad.study.practice.exercise import Exercise
from minigrad.study.practice.questions import Question
from minigrad.study.record.record import Record

_DIGITS = 4
_ACROSS = 6
_HOW_TO_ANSWER = (
    "<p>To answer, call this worksheet's <code>.check({1: …, 2: …})</code> in a new cell, with "
    "the number of each question. You may do a few at a time.</p>"
)
_Cell = Formula | str


class Sheet:
    """The tables and the picture of a worksheet, with blanks or with the answers."""

    def __init__(self, exercise: Exercise, blanks: bool) -> None:
        #: Each has a ``number``, a ``name``, a ``rule`` and an ``answer``.
        self.questions = exercise.questions
        self._exercise = exercise
        self._blanks = blanks
        self._title = f"{'Worksheet' if blanks else 'Answer key'}: {exercise.subject}"

    @cached_property
    def picture(self) -> Picture:
        record, options = self._exercise.record, self._exercise.options
        looks: dict[str, Any] = {"view": options.view, "title": self._title, "blanks": self._blanks}
        if options.mode != "forward":
            return Picture(record, **looks)
        sweep = next(question.sweep for question in self.questions if question.sweep)
        if record.wrt is None:  # a picture follows one input, so it shows the first sweep
            names = {variable.node: variable.name for variable in record.variables}
            wrt = sweep.forward.wrt.node
            record = Record(record.root.node, wrt, every_op=options.every_op, named=names)
        return Picture(record, mode="forward", entry=sweep.entry or None, **looks)

    def __str__(self) -> str:
        return for_terminal(self._text())

    __repr__ = __str__

    def _text(self) -> str:
        return layout.as_text([self._title, *self._blocks], _DIGITS)

    def markdown(self, picture: str | None = None) -> str:
        """The tables in Markdown, under the image at the address ``picture`` if there is one."""
        top = text.markdown_text(self._title)
        top = f"# {top}" if picture is None else f"![{top}]({quote(picture)})"
        return f"{top}\n\n{layout.as_markdown(self._blocks, _DIGITS)}"

    def latex(self, document: bool = False) -> str:
        """The tables in LaTeX: for a file that loads amsmath and graphicx, or a ``document``."""
        body = layout.as_latex([self._title, *self._blocks], _DIGITS)
        return layout.latex_document(body) if document else body

    def _repr_markdown_(self) -> str:
        """What a notebook exports to LaTeX and PDF."""
        return layout.as_markdown([self._title, *self._blocks], _DIGITS)

    def _repr_html_(self) -> str:
        return self.picture.html() + self._tables_in_html()

    def _ipython_display_(self) -> None:
        """Two outputs, since a notebook that is not trusted strips a picture out of HTML."""
        from IPython import display

        show: Any = display.display
        show(self.picture)
        tables = {"text/html": self._tables_in_html(), "text/markdown": self._repr_markdown_()}
        show({"text/plain": repr(self), **tables}, raw=True)

    def _tables_in_html(self) -> str:
        """Formulas are plain text, since nbconvert's MathJax breaks those in tables to pieces."""
        parts = [_HOW_TO_ANSWER] if self._blanks else []
        parts += map(_as_html, self._blocks)
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _write(self, path: Path, drafts: ExitStack) -> list[Path]:
        """Write this sheet and its picture, to take their places when ``drafts`` closes."""
        kind = path.suffix.lower()
        if kind == ".txt":
            drafts.enter_context(replacing(path)).write_text(f"{self._text()}\n", encoding="utf-8")
            return [path]
        # The picture's name goes into the file, so it holds nothing that LaTeX would obey.
        stem = re.sub(r"[^\w-]", lambda sign: f"-{ord(sign[0]):x}", path.stem)
        image = path.with_name(f"{stem}-picture.{'svg' if kind == '.md' else 'pdf'}")
        self.picture.save(drafts.enter_context(replacing(image)))
        content = self.markdown(image.name) if kind == ".md" else self._illustrated(image.name)
        drafts.enter_context(replacing(path)).write_text(content, encoding="utf-8")
        return [path, image]

    def _illustrated(self, image: str) -> str:
        size = r"width=\linewidth,height=0.4\textheight,keepaspectratio"
        body = rf"\begin{{center}}\includegraphics[{size}]{{{image}}}\end{{center}}" + "\n"
        return layout.latex_document(body + layout.as_latex(self._blocks, _DIGITS))

    @cached_property
    def _blocks(self) -> list[Block]:
        exercise = self._exercise
        blocks: list[Block] = [str(exercise.precision)]
        blocks += _tables_of_givens(exercise.givens, exercise.given_digits)
        for heading, asked in itertools.groupby(self.questions, _heading):
            rows = [row for question in asked for row in self._rows(question)]
            blocks += [heading, Table(("no.", "find", "rule", "answer"), rows)]
        conventions = [edge for edge in exercise.record.edges if edge.notes or not self._blanks]
        rules = [q.rule for q in self.questions if q.is_stated or not self._blanks]
        notes = [*definitions(rules), *notes_on(conventions), exercise.record.changed_note]
        return [*blocks, *filter(None, notes)]

    def _rows(self, question: Question) -> list[list[_Cell]]:
        find: _Cell = question.name if question.edge and question.remark else question.target
        start: list[_Cell] = [str(question.number), find]
        rule = question.rule
        if self._blanks:
            return [[*start, rule if question.is_stated else BLANK * 3, BLANK]]
        if not any(f.shape for f in rule.walk()):
            worked = self._in_numbers(question)
            if worked.kind != "number" and worked != rule:
                rule = Formula("equation", (rule, worked))
        return _spread([*start, rule], question.answer, self._digits_of(question))

    def _in_numbers(self, question: Question) -> Formula:
        if question.kind != "update":
            return digits.with_numbers(question.rule, question.answer, _DIGITS)
        weight = question.variable
        return digits.update(weight.value, self._exercise.options.lr, weight.grad, _DIGITS)[0]

    def _digits_of(self, question: Question) -> int:
        """Four significant digits, or enough for the key to pass its own marking."""
        precision = self._exercise.precision
        needed = _DIGITS
        if question.kind == "update":
            needed = text.digits_to_tell(question.start, question.answer, _DIGITS)
        return precision.digits_to_pass(question, needed)


def _as_html(block: Block) -> str:
    if not isinstance(block, Table):
        return f"<p>{html.escape(str(block))}</p>"

    def row(cells: Sequence[_Cell], tag: str) -> str:
        texts = (html.escape(str(cell)) for cell in cells)
        return "".join(f'<{tag} style="text-align: left">{x}</{tag}>' for x in texts)

    body = "".join(f"<tr>{row(cells, 'td')}</tr>" for cells in block.rows)
    head = f"<thead><tr>{row(block.header, 'th')}</tr></thead>"
    return f'<table style="margin-left: 0; font-size: 1em">{head}<tbody>{body}</tbody></table>'


def _heading(question: Question) -> str:
    if question.kind == "value":
        return "Forward pass: work out each value."
    if question.kind == "update":
        return "Update: take one step of gradient descent."
    task = "write each rule, then put in the numbers."
    if question.sweep is None:
        return f"Backward pass: {task}"
    moved, forward = question.sweep.name, question.sweep.forward
    root = question.record.root
    return (
        f"Forward mode for {moved}, whose tangent is 1 while all other inputs have 0: {task} "
        f"{forward.symbol(root)} is then ∂{root.name}/∂{moved}."
    )


def _tables_of_givens(givens: list[Formula], digits: int) -> list[Block]:
    """The scalars side by side, and then the tensors."""
    cells: list[_Cell] = [
        Formula("equation", (f, f.substituted(digits))) for f in givens if not f.shape
    ]
    width = min(len(cells), _ACROSS) or 1
    cells += [""] * (-len(cells) % width)
    across = [cells[i : i + width] for i in range(0, len(cells), width)]
    tensors = [row for f in givens if f.shape for row in _spread([f], f.value, digits)]
    tables = Table(["given", *[""] * (width - 1)], across), Table(("given", "value"), tensors)
    return [table for table in tables if table.rows]


def _spread(start: Sequence[_Cell], value: Any, digits: int) -> list[list[_Cell]]:
    """A table's row that ends in a value. A tensor too large for one cell goes on below."""
    if np.ndim(value) > 2:
        value = np.squeeze(value)
    if not np.ndim(value) or not np.size(value) or text.is_tiny(value):
        return [[*start, literal(value, digits)]]
    rows: list[list[_Cell]] = []
    for index in np.ndindex(value.shape[:-1]):
        cell: _Cell = literal(value[index], digits)
        if value.ndim > 2 or not text.is_tiny(value[index]):
            entries = ", ".join(text.number(entry, digits) for entry in value[index])
            cell = f"{list(index)}: [{entries}]" if value.ndim > 2 else f"[{entries}]"
        rows.append([*([""] * len(start) if rows else start), cell])
    return rows
