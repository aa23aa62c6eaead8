"""Reads a Markdown worksheet that has been filled in, and finds the questions that it asks."""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from minigrad.study.maths.formula import Formula
from minigrad.study.maths.latex import for_markdown
from minigrad.study.maths.terminal import GREEK, greek_name
from minigrad.study.practice.answers import UnreadError, is_blank, read_answer
from minigrad.study.practice.questions import Question

MAX_CHARACTERS = 1_000_000

_GREEK_NAMES = str.maketrans({letter: greek_name(letter) for letter in GREEK})


class Row(NamedTuple):
    """One question's row: its number, what it asks for, and two cells that are "" if blank."""

    number: int
    find: str
    rule: str
    answer: str


def _table_lines(sheet: str) -> Iterator[list[str]]:
    """The cells of each line that has some. As in Markdown, the outer bars may be left out."""
    if len(sheet) > MAX_CHARACTERS:
        raise ValueError(f"the sheet goes past the limit of {MAX_CHARACTERS:,} characters")
    for line in sheet.splitlines():
        inner = line.lstrip("\ufeff> \t\xa0").rstrip().removeprefix("|").removesuffix("|")
        yield [cell.strip() for cell in re.split(r"(?<!\\)\|", inner)]


def rows_of(sheet: str) -> list[Row]:
    """The numbered rows. The rows of a matrix may go on below, in lines with no number."""
    rows: list[Row] = []
    is_open = False  # whether the line above belongs to a question
    for cells in _table_lines(sheet):
        number = re.fullmatch(r"[*_]*(\d{1,4})\.?[*_]*", cells[0])
        if number and len(cells) > 2:
            answers = [cell for cell in cells[3:] if not is_blank(cell)]
            # A bar within the rule, as in |x|, makes more cells; so does an answer after the row.
            is_answered = answers and not (len(cells) > 5 and is_blank(cells[-1]))
            rule = "" if is_blank(cells[2]) else cells[2]
            rows.append(Row(int(number[1]), cells[1], rule, answers[-1] if is_answered else ""))
            is_open = True
        elif is_open and len(cells) > 1 and not cells[0]:
            if not is_blank(cells[-1]):
                rows[-1] = rows[-1]._replace(answer=f"{rows[-1].answer};{cells[-1]}")
        else:
            is_open = False
    return rows


def has_writing(sheet: str) -> bool:
    """Whether an answer is filled in, or a rule that the sheet leaves to the learner."""
    for row in rows_of(sheet):
        is_stated = row.rule.startswith("$") and "∂" not in bare(row.find)
        if row.answer or (row.rule and not is_stated):
            return True
    return False


def bare(name: str) -> str:
    r"""A name without its typesetting, which editors and releases may spell in different ways.

    >>> bare(r"$\frac{\partial E}{\partial {\theta}_{1}}$"), bare("∂E/∂θ₁ (use 2)")
    ('∂E∂theta1', '∂E∂theta1')
    """
    name = unicodedata.normalize("NFKC", html.unescape(name)).translate(_GREEK_NAMES)
    name = re.sub(r"\\?\((direct|use \d+|for .*)\\?\)", "", name).replace(r"\partial", "∂")
    name = re.sub(r"\\(frac|text|mathrm|left|right)\b", "", name)
    return re.sub(r"[^\w∂]|_", "", name)


def is_written_as(cell: str, formula: Formula) -> bool:
    letters = sorted(bare(cell))  # \hat{y} and y_hat have the same letters
    is_accented = "hat" in cell and letters == sorted(bare(formula.text))
    spellings = formula.text, formula.latex, for_markdown(formula.latex)
    return is_accented or bare(cell) in map(bare, spellings)


def first_stranger(rows: list[Row], questions: list[Question]) -> Row | None:
    """The first row that asks something other than the question with its number."""
    targets = {question.number: question.target for question in questions}
    for row in rows:
        if row.number not in targets or not is_written_as(row.find, targets[row.number]):
            return row
    return None


def check_givens(sheet: str, givens: list[Formula]) -> None:
    """Refuse a sheet that starts from other numbers, such as another variant."""
    for name, written in _givens_of(sheet):
        for given in givens:
            if is_written_as(name, given) and _differs(written, given):
                raise ValueError(
                    f"the sheet gives other numbers for {given} than this worksheet has: "
                    "check it against the worksheet or the variant that it was made from"
                )


def _givens_of(sheet: str) -> Iterator[tuple[str, str]]:
    """Each name in the tables of givens, with its number or the first row of its numbers."""
    header: list[str] = []
    for cells in _table_lines(sheet):
        if cells[0] in ("given", "no.") or cells == [""]:
            header = cells
        elif header == ["given", "value"] and len(cells) == 2:
            yield cells[0], cells[1]
        elif header[:1] == ["given"]:
            yield from ((cell.partition("=")[0], cell) for cell in cells if "=" in cell)


def _differs(written: str, given: Formula) -> bool:
    try:
        numbers = np.ravel(read_answer(written, given.shape).numbers)
    except UnreadError:
        return False
    own = np.ravel(given.value)[: len(numbers)]
    return len(own) < len(numbers) or not np.allclose(numbers, own, 1e-5, 0, equal_nan=True)
