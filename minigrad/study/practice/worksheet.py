"""`worksheet`: a backward pass as an exercise, with its answer key."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.engine.value import Value
from minigrad.files import replacing
from minigrad.study.explain import layout
from minigrad.study.explain.layout import Block, Table
from minigrad.study.explain.steps import learning_rate, notes_on
from minigrad.study.maths import text
from minigrad.study.maths.formula import Formula, literal
from minigrad.study.maths.terminal import for_terminal
from minigrad.study.practice.marking import BLANK, Marks, is_blank
from minigrad.study.practice.questions import Question, questions
from minigrad.study.record.record import Record, Variable

if TYPE_CHECKING:
    from minigrad.study.draw import Picture

_DIGITS = 4
_GIVEN_DIGITS = 6
_ACROSS = 6
_PARTS = {
    "Forward pass: work out each value.": ("value",),
    "Backward pass: write each rule, then put in the numbers.": ("local", "gradient"),
    "Update: take one step of gradient descent.": ("update",),
}
_ROW = re.compile(r"^[ \t]*\|[ \t]*(\d+)[ \t]*\|.*\|([^|\n]*)\|[ \t\r]*$", re.MULTILINE)
_Cell = Formula | str


def worksheet(
    root: Value,
    wrt: Value | Iterable[Value] | None = None,
    *,
    lr: float | None = 0.1,
    every_op: bool = False,
) -> Worksheet:
    """An exercise: the forward pass, the backward pass and one update, with blanks to fill in.

    It asks for the gradients of ``wrt``, one Value or several, or else of every leaf that has one.
    ``lr=None`` leaves out the update. ``every_op`` asks for each intermediate result as well.

    >>> w, x = Value(0.5), mg.constant(3.0)
    >>> y = w * x
    >>> E = y**2
    >>> mg.worksheet(E).check({"y": 1.5, "E": 2.25, "dE/dy": 3, "dy/dw": 3, "dE/dw": 3})
    4 of 6 right.
    The first wrong step is 5, ∂E/∂w: you wrote 3.
      The chain rule: ∂E/∂w = ∂E/∂y · ∂y/∂w
    ...
    """
    is_several = isinstance(wrt, Iterable) and not isinstance(wrt, Value)
    chosen: list[Any] = [*wrt] if is_several else [wrt]  # type: ignore[misc]
    record = Record(root, chosen[0] if len(chosen) == 1 else None, every_op=every_op)
    reached = {v.node: v for v in record.variables if v.grad is not None and v is not record.root}
    if wrt is None:
        chosen = [node for node, variable in reached.items() if variable.is_leaf]
    if not chosen or not all(isinstance(node, Value) and node in reached for node in chosen):
        raise ValueError("wrt must be one or more named Values that the root is computed from")
    return Worksheet(record, [reached[node] for node in dict.fromkeys(chosen)], lr)


class Sheet:
    """The tables and the picture of a worksheet, with blanks or with the answers."""

    def __init__(
        self, record: Record, asked: list[Question], given: list[Formula], blanks: bool
    ) -> None:
        #: Each has a ``number``, a ``name``, a ``rule`` and an ``answer``.
        self.questions = asked
        self._record = record
        self._given = given
        self._blanks = blanks
        self._title = f"{'Worksheet' if blanks else 'Answer key'}: the backward pass from "
        self._title += record.root.name

    @cached_property
    def picture(self) -> Picture:
        from minigrad.study.draw import Picture

        return Picture(self._record, title=self._title, blanks=self._blanks)

    def __str__(self) -> str:
        return for_terminal(self._text())

    __repr__ = __str__

    def _text(self) -> str:
        return layout.as_text([self._title, *self._blocks], _DIGITS)

    def markdown(self, picture: str | None = None) -> str:
        """The tables in Markdown, under the image at the address ``picture`` if there is one."""
        from urllib.parse import quote

        top = text.markdown_text(self._title)
        top = f"# {top}" if picture is None else f"![{top}]({quote(picture)})"
        return f"{top}\n\n{layout.as_markdown(self._blocks, _DIGITS)}"

    def latex(self, document: bool = False) -> str:
        """The tables in LaTeX: for a file that loads amsmath and graphicx, or a ``document``."""
        body = layout.as_latex([self._title, *self._blocks], _DIGITS)
        return layout.latex_document(body) if document else body

    def _repr_markdown_(self) -> str:
        image = base64.b64encode(self.picture._repr_svg_().encode()).decode()
        tables = layout.as_markdown(self._blocks, _DIGITS)
        return f'<img src="data:image/svg+xml;base64,{image}">\n\n{tables}'

    def _write(self, path: Path, drafts: ExitStack) -> list[Path]:
        """Write this sheet and its picture, to take their places when ``drafts`` closes."""
        kind = path.suffix.lower()
        # The picture's name goes into the file, so it holds nothing that LaTeX would obey.
        stem = re.sub(r"[^\w-]", lambda sign: f"-{ord(sign[0]):x}", path.stem)
        image = path.with_name(f"{stem}-picture.{'svg' if kind == '.md' else 'pdf'}")
        if kind == ".txt":
            content = f"{self._text()}\n"
        else:
            self.picture.save(drafts.enter_context(replacing(image)))
            content = self.markdown(image.name) if kind == ".md" else self._illustrated(image.name)
        drafts.enter_context(replacing(path)).write_text(content, encoding="utf-8")
        return [path] if kind == ".txt" else [path, image]

    def _illustrated(self, image: str) -> str:
        size = r"width=\linewidth,height=0.4\textheight,keepaspectratio"
        body = rf"\begin{{center}}\includegraphics[{size}]{{{image}}}\end{{center}}" + "\n"
        return layout.latex_document(body + layout.as_latex(self._blocks, _DIGITS))

    @cached_property
    def _blocks(self) -> list[Block]:
        blocks = _givens(self._given)
        for heading, kinds in _PARTS.items():
            asked = [question for question in self.questions if question.kind in kinds]
            if asked:
                rows = [row for question in asked for row in self._rows(question)]
                blocks += [heading, Table(("no.", "find", "rule", "answer"), rows)]
        conventions = [edge for edge in self._record.edges if edge.notes or not self._blanks]
        return [*blocks, *notes_on(conventions)]

    def _rows(self, question: Question) -> list[list[_Cell]]:
        find: _Cell = question.name if question.remark else question.target
        start: list[_Cell] = [str(question.number), find]
        if self._blanks:
            is_stated = question.kind in ("value", "update")
            return [[*start, question.rule if is_stated else BLANK * 3, BLANK]]
        rule, worked = question.rule, question.rule.substituted(_DIGITS)
        if worked.kind != "number" and not any(f.shape for f in rule.walk()) and worked != rule:
            rule = Formula("equation", (rule, worked))
        digits = _DIGITS
        if question.kind == "update":
            digits = text.digits_to_tell(question.variable.value, question.answer, _DIGITS)
        return _spread([*start, rule], question.answer, digits)


def _givens(given: list[Formula]) -> list[Block]:
    """The scalars side by side, and then the tensors."""
    scalars = [f for f in given if not f.shape]
    cells: list[_Cell] = [Formula("equation", (f, f.substituted(_GIVEN_DIGITS))) for f in scalars]
    width = min(len(cells), _ACROSS) or 1
    across = [(cells[i : i + width] + [""] * width)[:width] for i in range(0, len(cells), width)]
    tensors = [row for f in given if f.shape for row in _spread([f], f.value, _GIVEN_DIGITS)]
    tables = Table(["given", *[""] * (width - 1)], across), Table(("given", "value"), tensors)
    return [table for table in tables if table.rows]


def _spread(start: Sequence[_Cell], value: Any, digits: int) -> list[list[_Cell]]:
    """A table's row that ends in a value. A matrix too large for one cell goes on below."""
    if not np.ndim(value) or not np.size(value) or text.is_tiny(value):
        return [[*start, literal(value, digits)]]
    empty = [""] * len(start)
    return [[*(empty if i else start), literal(row, digits)] for i, row in enumerate(value)]


class Worksheet(Sheet):
    """What `worksheet` returns. It prints as text, and a notebook shows it with its picture."""

    def __init__(self, record: Record, wanted: list[Variable], lr: float | None) -> None:
        rate = None if lr is None else learning_rate(record, lr)
        asked = questions(record, wanted, rate)
        computed = {variable.name for variable in record.variables if not variable.is_leaf}
        stated = [question.rule for question in asked if question.kind in ("value", "update")]
        given = [f for rule in stated for f in rule.symbols() if f.kind == "name"]
        given = [f for f in dict.fromkeys(given) if f.name not in computed]
        super().__init__(record, asked, given, blanks=True)
        #: The same sheet with the rules and the answers filled in.
        self.key = Sheet(record, asked, given, blanks=False)
        self._lr = lr

    def check(self, answers: Any) -> Marks:
        """Mark some answers, and name the first wrong step and its rule.

        Give a dict by question number or name (``"dE/dw"`` for ∂E/∂w), a list in order, or the
        text of the Markdown sheet with its last column filled in. An answer needs two significant
        digits, and may carry the rounding of the answers before it.
        """
        if isinstance(answers, str):
            rows = _ROW.findall(answers)
            if len(rows) != len(self.questions):
                raise ValueError(
                    f"this worksheet has {len(self.questions)} questions, but the text has "
                    f"{len(rows)} numbered rows of a Markdown table: is it the same sheet?"
                )
            answers = dict(rows)
        return Marks(self.questions, answers, self._lr)

    def save(self, path: str | os.PathLike[str]) -> list[Path]:
        """Write NAME.md, NAME.tex or NAME.txt and NAME-key beside it; return all that was written.

        The first two formats get their pictures as files beside them. A Markdown sheet that someone
        has begun to fill in is never replaced.

        >>> [path.name for path in mg.worksheet(mg.exp(Value(1.0))).save("sheet.md")]
        ['sheet.md', 'sheet-picture.svg', 'sheet-key.md', 'sheet-key-picture.svg']
        """
        path = Path(path).expanduser()
        if path.suffix.lower() not in (".md", ".tex", ".txt"):
            raise ValueError(f"a worksheet saves as .md, .tex or .txt, not as {path.name!r}")
        old = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
        if not all(is_blank(answer) for _, answer in _ROW.findall(old)):
            raise FileExistsError(f"{path} has answers filled in: remove it or choose another name")
        with ExitStack() as drafts:  # nothing is replaced until all is written
            written = self._write(path, drafts)
            return written + self.key._write(path.with_stem(f"{path.stem}-key"), drafts)
