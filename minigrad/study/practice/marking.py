"""Marks a learner's answers, who rounds at each step and goes on with what was written down."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from minigrad.study.maths import text
from minigrad.study.practice.answers import Answer, UnreadError, is_blank, read_answer
from minigrad.study.practice.exercise import Exercise
from minigrad.study.practice.marks import Marks, Verdict, is_carried_on
from minigrad.study.practice.questions import Question
from minigrad.study.practice.slips import hint_for
from minigrad.study.practice.working import Working


@np.errstate(all="ignore")
def mark(exercise: Exercise, answers: Any) -> Marks[int]:
    """Mark answers in a dict by number or name, or in a list in order."""
    questions = exercise.questions
    by_question = _by_question(questions, answers)
    marker = _Marker(exercise)
    verdicts = {q.number: marker.judge(q, by_question.get(q)) for q in questions}
    return Marks(verdicts, marker.first_wrong, marker.remarks + marker.unread)


class _Marker:
    """Judges the questions in order, and works each one out again from the learner's numbers."""

    def __init__(self, exercise: Exercise) -> None:
        record, lr = exercise.record, exercise.options.lr
        self.precision = exercise.precision
        self.rounded = Working(record, lr)  # takes over the learner's roundings
        self.believed = Working(record, lr)  # and this one the mistakes too
        self.was_coarse = False
        self.first_wrong: Question | None = None
        self.remarks: list[str] = []
        self.unread: list[str] = []

    def judge(self, question: Question, given: Any) -> Verdict:
        nearly, expected = self.rounded.expect(question), self.believed.expect(question)
        self.rounded.write(question, nearly)
        self.believed.write(question, expected)
        if is_blank(given) or _is_an_empty_cell(question, given):
            return "blank"
        try:
            answer = _read(question, given)
        except UnreadError as error:
            written = text.printable(str(given).strip()[:40])
            self.unread.append(f'Answer {question.number}, "{written}", was not read: {error}.')
            return "unread"

        carried = self.precision.within_reach(question, nearly) if self.was_coarse else nearly
        if self.precision.agrees(answer, question.answer, carried, question.start):
            self.was_coarse |= self.precision.is_coarse(answer, nearly)
            self.rounded.write(question, answer.numbers)
            self.believed.write(question, answer.numbers)
            return "right"
        if is_carried_on(answer.numbers, np.shape(expected)):
            self.believed.write(question, answer.numbers)
        if self.first_wrong is None:
            self.first_wrong = question
            self.remarks = self._remarks(question, answer, nearly)
        elif self.precision.agrees(answer, expected, start=question.start):
            return "follows"
        return "wrong"

    def _remarks(self, question: Question, answer: Answer, nearly: Any) -> list[str]:
        def agrees(numbers: Any) -> bool:
            return self.precision.agrees(answer, numbers, start=question.start)

        if agrees(nearly):
            hint = f"Earlier answers were rounded too far: keep {self.precision.places} decimals."
        else:
            hint = hint_for(question, answer.numbers, agrees) or _hint_on_digits(question, answer)
        step = f"The first wrong step is {question.number}, {question.name}"
        if np.shape(answer.numbers) == np.shape(nearly) and np.size(nearly) > text.TINY:
            entry = self._first_wrong_entry(question, answer, nearly)
            written = f"at {list(entry)} you wrote {text.number(answer.numbers[entry], 6)}"
        else:
            written = f"you wrote {text.numbers(answer.numbers, 6)}"
        return [f"{step}: {written}.", f"  {question.lesson}", *[f"  {hint}"] * bool(hint)]

    def _first_wrong_entry(self, question: Question, answer: Answer, nearly: Any) -> Any:
        shape = np.shape(nearly)
        start = np.broadcast_to(question.start, shape)

        def is_right(i: tuple[int, ...]) -> bool:
            entry = Answer(answer.numbers[i], answer.unit[i])
            return self.precision.agrees(entry, question.answer[i], nearly[i], start[i])

        return min(np.ndindex(shape), key=is_right)


def _is_an_empty_cell(question: Question, given: Any) -> bool:
    """A spreadsheet's empty cell arrives as NaN."""
    return isinstance(given, float) and np.isnan(given) and not np.isnan(question.answer).all()


def _hint_on_digits(question: Question, answer: Answer) -> str:
    if question.kind == "update" and np.all(answer.numbers == question.start):
        return "That is the old weight. Take the step, and keep enough digits to show it."
    is_rounding = np.all(np.abs(answer.numbers - question.answer) <= 0.5 * answer.unit)
    if not is_rounding or not np.any(answer.numbers):
        return ""
    if question.kind == "update":
        return "Keep enough digits to show the change in the weight."
    return "Keep at least two significant digits."


def _read(question: Question, given: Any) -> Answer:
    """An elementwise derivative may also be given as its diagonal Jacobian, or as one number."""
    shape, size = np.shape(question.answer), np.size(question.answer)
    numbers, unit = read_answer(given, shape)
    if question.kind == "local" and np.shape(numbers) != shape:
        if np.size(numbers) == 1:
            return Answer(np.full(shape, numbers.item()), np.full(shape, unit.item()))
        if numbers.shape == (size, size) and np.array_equal(numbers, np.diag(np.diag(numbers))):
            return Answer(np.diag(numbers).reshape(shape), np.diag(unit).reshape(shape))
    return Answer(numbers, unit)


def _by_question(questions: list[Question], answers: Any) -> dict[Question, Any]:
    if hasattr(answers, "keys") and not isinstance(answers, Mapping):  # a row of a pandas table
        is_in_order = list(answers.keys()) == list(range(len(answers)))
        answers = list(answers) if is_in_order else dict(answers)
    if not isinstance(answers, Mapping):
        if isinstance(answers, bytes) or not isinstance(answers, Iterable):
            raise TypeError("give the answers as a dict, a list or the text of a Markdown sheet")
        answers = dict(enumerate(answers, 1))
    by_name = _by_name(questions)
    found = {}
    for name, given in answers.items():
        asked = by_name.get(str(name)) or by_name.get(_on_a_keyboard(str(name)))
        if asked is None:
            known = ", ".join(f"{q.number} ({q.name})" for q in questions)
            raise ValueError(f"this worksheet has no question {name!r}; it has {known}")
        if asked in found:
            raise ValueError(f"question {asked.number}, {asked.name}, is answered twice")
        found[asked] = given
    return found


def _by_name(questions: list[Question]) -> dict[str, Question]:
    """Each question under every name that it goes by. The later ones are the surer."""
    names: dict[str, Question] = {}
    targets = Counter(question.target for question in questions)
    for q in questions:
        if q.sweep is not None:  # ż, which is hard to type
            of = q.variable.name
            names |= {
                f"∂{of}/∂{q.sweep.name}": q,
                f"{of}_dot{q.remark}": q,
                f"{of}dot{q.remark}": q,
            }
        if q.kind == "update":
            names |= {f"{q.variable.name}{sign}new": q for sign in " _"}
    # A remark may be left out where there is no other question that it could mean.
    names |= {q.target.text: q for q in questions if targets[q.target] == 1}
    names |= {q.name: q for q in questions}
    typed = {_on_a_keyboard(name): q for name, q in names.items()}
    return typed | names | {str(q.number): q for q in questions}


def _on_a_keyboard(name: str) -> str:
    """``∂E/∂w`` may be typed as ``dE/dw``."""
    return unicodedata.normalize("NFKC", name).replace("∂", "d").replace(" ", "")
