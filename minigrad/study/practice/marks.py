"""The outcome of marking a worksheet, or a backward pass written by hand."""

from __future__ import annotations

from typing import Any, Generic, Literal, TypeVar

import numpy as np

from minigrad.study.maths.terminal import for_terminal
from minigrad.study.practice.questions import Question

Verdict = Literal["right", "follows", "wrong", "unread", "blank"]
Key = TypeVar("Key", int, str)

_POINTS = {"right": 1.0, "follows": 0.5}
_MOST_NAMES = 24  # in a list


def listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" * (len(names) > _MOST_NAMES)
    return ", ".join(names[:_MOST_NAMES]) + more


def is_carried_on(numbers: Any, shape: tuple[int, ...]) -> bool:
    """Whether later answers can follow from a wrong one. Too much would follow from a 0."""
    return np.shape(numbers) == shape and bool(np.any(numbers))


class Marks(Generic[Key]):
    """A report, which is true if something was answered and every answer that was given is right.

    >>> x = Value(3.0)
    >>> y = x**2
    >>> marks = mg.worksheet(y).check({"y": 9, "dy/dx": 5, "new x": 2.5})
    >>> marks.verdicts, marks.score
    ({1: 'right', 2: 'wrong', 3: 'follows'}, 0.5)
    """

    def __init__(
        self, verdicts: dict[Key, Verdict], first_wrong: Question | None, remarks: list[str]
    ) -> None:
        #: For each question: "right", "wrong", "blank", "unread" (not numbers), or "follows",
        #: which is not the answer but was rightly worked out from an earlier mistake.
        self.verdicts: dict[Key, Verdict] = verdicts
        #: The first `Question` that was answered wrongly, if any was.
        self.first_wrong = first_wrong
        self._remarks = remarks

    @property
    def score(self) -> float:
        """From 0 to 1: the share of questions that are right. One that follows counts half."""
        points = sum(_POINTS.get(verdict, 0.0) for verdict in self.verdicts.values())
        return points / len(self.verdicts)

    def __bool__(self) -> bool:
        return set(self.verdicts.values()) - {"blank"} == {"right"}

    def _with(self, verdict: Verdict) -> list[str]:
        return [str(key) for key, given in self.verdicts.items() if given == verdict]

    def __str__(self) -> str:
        lines = [f"{len(self._with('right'))} of {len(self.verdicts)} right.", *self._remarks]
        others = {
            "Also wrong": self._with("wrong")[1:],
            "Rightly worked out from an earlier mistake": self._with("follows"),
            "Not answered": self._with("blank"),
        }
        lines += [f"{title}: {listed(found)}." for title, found in others.items() if found]
        return for_terminal("\n".join(lines))

    __repr__ = __str__
