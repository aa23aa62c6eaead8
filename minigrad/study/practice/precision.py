"""How exact the answers to a worksheet must be, and whether one is a fair rounding."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from minigrad.study.maths import text
from minigrad.study.practice.answers import Answer
from minigrad.study.practice.questions import Question

_PLACES = 4
_ALL_DIGITS = 17
_MOST_CARRIED = 0.25  # the share of an answer that may be lost by rounding earlier ones coarsely


class Precision:
    """Four decimal places, or more if a whole part of the sheet would round to nothing."""

    @np.errstate(all="ignore")
    def __init__(self, questions: list[Question]) -> None:
        values = [variable.value for variable in questions[0].record.variables]
        floats = [value for value in values if value.dtype.kind == "f"]
        #: What the arithmetic itself may leave of a 0, as in sin π.
        self.noise = max(float(np.finfo(x.dtype).eps) for x in floats) * max(map(_largest, floats))
        largest: dict[str, float] = {}
        for question in questions:
            size = _largest(question.answer - question.start)
            largest[question.kind] = max(size, largest.get(question.kind, 0))
        needed = [-math.floor(math.log10(size)) for size in largest.values() if size > self.noise]
        self.places = max([_PLACES, *needed])
        self.unit = 10.0**-self.places

    def __str__(self) -> str:
        return (
            f"Work to {self.places} decimal places. Two significant digits will also do, if they "
            "do not spoil a later answer or hide the change in a weight."
        )

    def agrees(self, answer: Answer, exact: Any, nearly: Any = None, start: Any = 0.0) -> bool:
        """Whether an answer is a rounding of ``exact``, of ``nearly``, or of anything between them.

        A new weight is judged by its change from ``start``.
        """
        given = answer.numbers
        if np.shape(given) != np.shape(exact):
            return False
        exact = np.asarray(exact, np.float64)
        nearly = exact if nearly is None else np.where(np.isfinite(nearly), nearly, exact)
        closest = np.clip(given, np.minimum(exact, nearly), np.maximum(exact, nearly))
        gap, change = np.abs(given - closest), np.abs(closest - start)

        slack = self.noise + 1e-6 * change + np.minimum(self.unit, 0.01 * change)
        slack = np.where(np.abs(closest) <= self.noise, slack + self.unit / 2, slack)
        shows_change = gap <= np.maximum(0.49 * change, 0.501 * self.unit)
        is_close = (gap <= slack) | (self._is_rounding(answer, closest, start) & shows_change)
        is_same = (given == exact) | (np.isnan(given) & np.isnan(exact))
        return bool(np.all(is_same | (is_close & np.isfinite(exact))))

    def _is_rounding(self, answer: Answer, target: Any, start: Any) -> Any:
        # An answer with too few digits is read with zeros after it: 0.6 stands for 0.60.
        second_digit = 10.0 ** (np.floor(np.log10(np.abs(answer.numbers))) - 1)
        unit = np.minimum(answer.unit, np.maximum(second_digit, self.unit))
        gap = np.abs(answer.numbers - target) / unit
        is_cut_short = (gap < 0.99) & (np.abs(answer.numbers) < np.abs(target))
        # Rounding inside a formula may shift a third digit by one, unless nothing needs rounding.
        has_three_digits = np.abs(answer.numbers - start) >= 100 * unit
        needs_rounding = np.abs(target / unit - np.round(target / unit)) > 1e-6
        return (gap <= 0.501) | is_cut_short | (has_three_digits & needs_rounding & (gap <= 1.5))

    @np.errstate(all="ignore")
    def digits_to_pass(self, question: Question, least: int) -> int:
        """How many significant digits an answer needs. A large weight's step takes more."""
        for digits in range(least, _ALL_DIGITS):
            written = Answer(text.each_rounded(question.answer, digits), np.inf)
            if self.agrees(written, question.answer, start=question.start):
                return digits
        return _ALL_DIGITS

    def is_coarse(self, answer: Answer, nearly: Any) -> bool:
        """Whether an answer has fewer decimal places than the sheet asks for, and loses by it."""
        return bool(np.any(np.abs(answer.numbers - nearly) > 1.5 * self.unit))

    def within_reach(self, question: Question, nearly: Any) -> Any:
        """The result of coarsely rounded working where that is tolerable, and else the answer."""
        exact = 1.0 * question.answer
        tolerable = np.maximum(_MOST_CARRIED * np.abs(exact - question.start), self.unit)
        return np.where(np.abs(nearly - exact) <= tolerable, nearly, exact)


def _largest(numbers: Any) -> float:
    return float(np.max(np.abs(numbers), where=np.isfinite(numbers), initial=0))
