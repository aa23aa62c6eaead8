"""`worksheet`: a backward pass as an exercise, with its answer key."""

from __future__ import annotations

import io
import os
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

from minigrad.engine.value import Value
from minigrad.study.maths import text
from minigrad.study.practice import filled_sheet
from minigrad.study.practice.exercise import Exercise, Options
from minigrad.study.practice.first_format import as_first_asked, is_first_format
from minigrad.study.practice.marking import mark
from minigrad.study.practice.marks import Marks
from minigrad.study.practice.questions import Mode
from minigrad.study.practice.sheet import Sheet
from minigrad.study.practice.variants import with_other_numbers
from minigrad.study.record.forward_mode import is_one_short_formula
from minigrad.study.record.record import Record


def worksheet(
    root: Value,
    wrt: Value | Iterable[Value] | None = None,
    *,
    lr: float | None = 0.1,
    every_op: bool = False,
    mode: Mode = "reverse",
    view: Literal["graph", "circuit"] | None = None,
) -> Worksheet:
    """An exercise: the forward pass, the backward pass and one update, with blanks to fill in.

    It asks for the gradients of ``wrt``, one Value or several, or else of every leaf that has one.
    ``lr=None`` leaves out the update. ``every_op`` asks for each intermediate result as well.
    ``mode="forward"`` asks for tangents in place of the backward pass, and ``"both"`` for both.
    ``view="circuit"`` draws a gate for each op, and so asks for every op.

    >>> w, x = Value(0.5), mg.constant(3.0)
    >>> y = w * x
    >>> E = y**2
    >>> mg.worksheet(E).check({"y": 1.5, "E": 2.25, "dE/dy": 3, "dy/dw": 3, "dE/dw": 3})
    4 of 6 right.
    The first wrong step is 5, ∂E/∂w: you wrote 3.
      The chain rule: ∂E/∂w = ∂E/∂y · ∂y/∂w
    ...
    """
    if view not in (None, "graph", "circuit"):
        raise ValueError(f'the view of a worksheet is "graph" or "circuit", not {view!r}')
    every_op = every_op or view == "circuit"
    chosen: list[Any] = [wrt]
    if isinstance(wrt, Iterable) and not isinstance(wrt, Value):
        chosen = list(wrt)
    followed = chosen[0] if len(chosen) == 1 else None
    record = Record(root, followed, every_op=every_op)
    if mode != "reverse" and is_one_short_formula(record):
        record, every_op = Record(root, followed, every_op=True), True
    reached = {v.node: v for v in record.variables if v.grad is not None and v is not record.root}
    if wrt is None:
        chosen = [node for node, variable in reached.items() if variable.is_leaf]
    if not chosen or not all(isinstance(node, Value) and node in reached for node in chosen):
        raise ValueError("wrt must be one or more named Values that the root is computed from")
    options = Options(lr, every_op, mode, view)
    return Worksheet(Exercise(record, list(dict.fromkeys(chosen)), options))


class Worksheet(Sheet):
    """What `worksheet` returns. It prints as text, and a notebook shows it with its picture."""

    def __init__(self, exercise: Exercise) -> None:
        super().__init__(exercise, blanks=True)
        #: The same sheet with the rules and the answers filled in.
        self.key = Sheet(exercise, blanks=False)

    def check(self, answers: Any) -> Marks[int]:
        """Mark some answers, and name the first wrong step and its rule.

        Give a dict by question number or name (``"dE/dw"`` for ∂E/∂w), a list in order, or the
        Markdown sheet with its last column filled in: its text, its `Path` or the open file. An
        answer has the precision that the sheet states, and may carry the rounding of earlier ones.
        """
        if isinstance(answers, os.PathLike):
            answers = Path(answers).read_text(encoding="utf-8")
        elif isinstance(answers, io.IOBase):
            answers = answers.read()
        if not isinstance(answers, str):
            return mark(self._exercise, answers)
        rows = filled_sheet.rows_of(answers)
        exercise = self._exercise_of(answers, rows)
        filled_sheet.check_givens(answers, exercise.givens)
        return mark(exercise, {row.number: row.answer for row in rows})

    def _exercise_of(self, sheet: str, rows: list[filled_sheet.Row]) -> Exercise:
        if not rows:
            raise ValueError(
                "the text has no numbered rows of a Markdown table: is it the same sheet? "
                "Give the contents of the .md file, not its name"
            )
        number, count = Counter(row.number for row in rows).most_common(1)[0]
        if count > 1:
            raise ValueError(f"the sheet has {count} rows for question {number}: keep one")
        # A made-up name such as v1 may have stood for another result in the first format.
        if is_first_format(sheet) and (old := as_first_asked(self._exercise, rows)):
            return old
        stranger = filled_sheet.first_stranger(rows, self.questions)
        if stranger is None:
            return self._exercise
        raise ValueError(
            f"row {stranger.number} asks for {text.printable(stranger.find[:60])}, which is not "
            f"question {stranger.number} of this worksheet: is it the same sheet?"
        )

    def variant(self, seed: int | str) -> Worksheet:
        """The same exercise with other round numbers, which leave no unit dead or saturated.

        The same ``seed``, a number or a text such as a student's name, gives the same sheet.

        >>> w = Value(0.5)
        >>> y = mg.tanh(w)
        >>> print(mg.worksheet(y).variant("Ada"))
        Worksheet: the backward pass from y, variant Ada
        ...
        """
        old = self._exercise
        copies = with_other_numbers(old.record, old.wanted, seed)
        names = {copies[variable.node]: variable.name for variable in old.record.variables}
        wrt = copies[old.record.wrt.node] if old.record.wrt else None
        record = Record(
            copies[old.record.root.node], wrt, every_op=old.options.every_op, named=names
        )
        new = Exercise(record, [copies[variable.node] for variable in old.wanted], old.options)
        new.subject += f", variant {text.printable(str(seed))}"
        return Worksheet(new)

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
        if path.is_file() and _may_hold_work(path):
            raise FileExistsError(f"{path} has answers filled in: remove it or choose another name")
        with ExitStack() as drafts:  # nothing is replaced until all is written
            written = self._write(path, drafts)
            return written + self.key._write(path.with_stem(f"{path.stem}-key"), drafts)


def _may_hold_work(path: Path) -> bool:
    try:
        return filled_sheet.has_writing(path.read_text(encoding="utf-8"))
    except UnicodeDecodeError:  # we write UTF-8, so someone has edited it
        return True
