"""What a worksheet asks and what it gives, apart from how that is shown."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from minigrad.engine.value import Value
from minigrad.study.explain.steps import learning_rate
from minigrad.study.maths import text
from minigrad.study.maths.digits import exact_digits
from minigrad.study.maths.formula import Formula
from minigrad.study.practice.precision import Precision
from minigrad.study.practice.questions import Mode, questions
from minigrad.study.practice.working import Working
from minigrad.study.record.record import Record

_GIVEN_DIGITS = 6
_TYPED_DIGITS = 10  # a number with no more was typed, not computed or drawn at random
_SUBJECTS = {
    "reverse": "the backward pass from {}",
    "forward": "forward mode up to {}",
    "both": "forward mode and the backward pass of {}",
}


class Options(NamedTuple):
    """The keywords of `worksheet`."""

    lr: float | None
    every_op: bool
    mode: Mode
    view: str | None


class Exercise:
    """The questions that lead to the gradients of ``wanted``, and to their update."""

    def __init__(self, record: Record, wanted: list[Value], options: Options) -> None:
        self.record = record
        self.wanted = list(map(record.owner, wanted))
        self.options = options
        rate = None if options.lr is None else learning_rate(record, options.lr)
        self.questions = questions(record, self.wanted, rate, options.mode)
        self.precision = Precision(self.questions)
        self.subject = _SUBJECTS[options.mode].format(record.root.name)

    @cached_property
    def givens(self) -> list[Formula]:
        """The names in the stated rules that no question works out."""
        computed = {variable.name for variable in self.record.variables if not variable.is_leaf}
        stated = [question.rule for question in self.questions if question.is_stated]
        names = dict.fromkeys(f for rule in stated for f in rule.symbols() if f.kind == "name")
        return [f for f in names if f.name not in computed]

    @cached_property
    def given_digits(self) -> int:
        """Enough digits of the givens to get every answer from them."""
        exact = [exact_digits(given.value) for given in self.givens]
        least = max([_GIVEN_DIGITS, *(n for n in exact if n <= _TYPED_DIGITS)])
        most = max([least, *exact])
        return next(filter(self._can_be_solved_with, range(least, most)), most)

    @np.errstate(all="ignore")
    def _can_be_solved_with(self, digits: int) -> bool:
        working = Working(self.record, self.options.lr)
        for variable in self.record.variables:
            if variable.is_leaf and variable.value.dtype.kind == "f":
                working.values[variable] = text.each_rounded(variable.value, digits)
        tolerance = self.precision.unit / 4
        for question in self.questions:
            found = working.expect(question)
            if not np.allclose(found, question.answer, 5e-7, tolerance, equal_nan=True):
                return False
            working.write(question, found)
        return True
