"""Marks a learner's answers, who rounds at each step and goes on with what was written down."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import numpy as np

from minigrad.engine.graph import node, numbers_of, run_pass, saved_of, sources_of
from minigrad.engine.value import Value
from minigrad.study.maths import text
from minigrad.study.maths.terminal import for_terminal
from minigrad.study.practice.questions import Question
from minigrad.study.record.record import Edge, Variable

Verdict = Literal["right", "wrong", "follows", "blank"]

BLANK = "." * 10
_RULES = {
    "value": "The forward pass",
    "local": "The local derivative",
    "gradient": "The chain rule",
    "update": "Gradient descent",
}


class Answer(NamedTuple):
    """The numbers that a learner wrote, and the worth of the last digit of each."""

    numbers: Any
    unit: Any


class Marks:
    """The outcome of `Worksheet.check`. It is true if something was answered and nothing is wrong.

    ``verdicts`` maps each question's number to "right", "wrong", "blank", or "follows": not the
    answer, but rightly worked out from an earlier mistake.
    """

    @np.errstate(all="ignore")
    def __init__(self, questions: list[Question], answers: Any, lr: float | None) -> None:
        self._answers = _read(questions, answers)
        self.verdicts: dict[int, Verdict] = {}
        #: The first `Question` that was answered wrongly, if any was.
        self.first_wrong: Question | None = None
        self._hint = ""
        rounded, believed = _Working(lr), _Working(lr)  # only the second takes over mistakes
        for question in questions:
            answer = self._answers.get(question)
            nearly, expected = rounded.expect(question), believed.expect(question)
            verdict = self.verdicts[question.number] = _verdict(question, answer, nearly, expected)
            rounded.note(question, answer.numbers if answer and verdict == "right" else nearly)
            usable = answer and np.shape(answer.numbers) == np.shape(expected)
            believed.note(question, answer.numbers if answer and usable else expected)
            if answer and verdict != "right" and self.first_wrong is None:
                self.first_wrong, self._hint = question, _hint(question, answer)

    def __bool__(self) -> bool:
        return self.first_wrong is None and bool(self._answers)

    def _with(self, verdict: Verdict) -> list[str]:
        return [str(number) for number, given in self.verdicts.items() if given == verdict]

    def __str__(self) -> str:
        lines = [f"{len(self._with('right'))} of {len(self.verdicts)} right."]
        if wrong := self.first_wrong:
            written = text.numbers(self._answers[wrong].numbers, 6)
            lines += [
                f"The first wrong step is {wrong.number}, {wrong.name}: you wrote {written}.",
                f"  {_RULES[wrong.kind]}: {wrong.target} = {wrong.rule}",
                *([f"  {self._hint}"] if self._hint else []),
            ]
        others = {
            "Also wrong": self._with("wrong")[1:],
            "Rightly worked out from an earlier mistake": self._with("follows"),
            "Not answered": self._with("blank"),
        }
        lines += [f"{title}: {', '.join(found)}." for title, found in others.items() if found]
        return for_terminal("\n".join(lines))

    __repr__ = __str__


def _verdict(question: Question, answer: Answer | None, nearly: Any, expected: Any) -> Verdict:
    if answer is None:
        return "blank"
    if _agrees(answer, question.answer, nearly):
        return "right"
    return "follows" if _agrees(answer, expected) else "wrong"


def _agrees(answer: Answer, exact: Any, nearly: Any = None) -> bool:
    """Whether an answer is a rounding of one of two numbers, or of anything between them."""
    given, unit = answer
    if np.shape(given) != np.shape(exact):
        return False
    nearly = exact if nearly is None else np.where(np.isfinite(nearly), nearly, exact)
    closest = np.clip(given, np.minimum(exact, nearly), np.maximum(exact, nearly))
    gap = np.abs(given - closest)
    # From three digits on, the last may be off by one. Before that, it may only be cut short.
    allowed = np.where(np.abs(given) >= 100 * unit, 1.5 * unit, 0.5 * unit)
    close = gap <= allowed + 1e-6 * np.abs(closest) + 1e-12 * (given == 0)
    cut_short = (gap < 0.99 * unit) & (np.abs(given) < np.abs(closest))
    same = (given == exact) | (np.isnan(given) & np.isnan(exact))
    return bool(np.all(same | ((close | cut_short) & np.isfinite(exact))))


def _hint(question: Question, answer: Answer) -> str:
    """The usual slip that would give this answer, if one does."""
    variable, exact = question.variable, question.answer
    if np.shape(answer.numbers) != np.shape(exact):
        return f"The answer has shape {text.shape_text(np.shape(exact))}."
    slips = [(-1.0 * exact, "Check the sign.")]
    if question.kind == "update":
        slips.append((2 * variable.value - exact, "The step is subtracted, not added."))
        slips.append((variable.value - variable.grad, "The learning rate is missing."))
    if question.kind == "gradient":
        for edge in variable.incoming:
            if len(variable.incoming) > 1:
                missing = f"{variable.name} is used more than once: add up all its contributions."
                slips += [(edge.contribution, missing), (exact - edge.contribution, missing)]
            elif edge.local is not None:
                upstream = variable.record.gradient_name(edge.result)
                slips.append((edge.multiplier, f"The upstream gradient, {upstream}, is missing."))
                slips.append((edge.upstream, f"The local derivative, {edge.name}, is missing."))
    for numbers, hint in slips:
        if _agrees(answer, numbers):
            return hint
    if any(np.all(np.round(1.0 * exact, places) == answer.numbers) for places in range(8)):
        return "Keep at least two significant digits."
    return ""


class _Working:
    """A learner's sheet so far, from which the engine works out what the next line should be."""

    def __init__(self, lr: float | None) -> None:
        self.lr = lr
        self.values: dict[Variable, Any] = {}
        self.gradients: dict[Variable, Any] = {}
        self.locals: dict[Edge | None, Any] = {}

    def note(self, question: Question, numbers: Any) -> None:
        if question.kind == "value":
            self.values[question.variable] = numbers
        elif question.kind == "gradient":
            self.gradients[question.variable] = numbers
        elif question.kind == "local":
            self.locals[question.edge] = numbers

    def expect(self, question: Question) -> Any:
        variable = question.variable
        try:
            if question.kind == "value":
                return numbers_of(self._replay(variable.node, variable, None))
            if question.edge is not None:
                return self._passed_back(question.edge, np.ones_like(question.answer)[()])
            if question.kind == "gradient":
                return sum(map(self._contribution, variable.incoming))
        except np.linalg.LinAlgError:  # the learner's matrix is singular, say
            return question.answer
        return variable.value - self.lr * self.gradients[variable]

    def _contribution(self, edge: Edge) -> Any:
        upstream = self.gradients.get(edge.result, edge.upstream)
        if edge in self.locals:
            return upstream * self.locals[edge]
        return self._passed_back(edge, upstream)

    def _passed_back(self, edge: Edge, upstream: Any) -> Any:
        source = node(None, (), (self.values.get(edge.source, edge.source.value),), True)
        result = self._replay(edge.result.node, edge.result, (*edge._heard[:2], source))
        return run_pass(result, upstream)[source]

    def _replay(self, original: Any, variable: Variable, use: Any) -> Value:
        """A variable's ops, run on the learner's numbers. Only one ``use`` takes a gradient."""
        inputs: list[Value | None] = [None] * len(sources_of(original))
        arguments = list(saved_of(original)[1:])
        for i, source in enumerate(sources_of(original)):
            if source is None:
                continue
            owner = variable.record.owner(source)
            if owner.node is source:
                arguments[i] = _like(self.values.get(owner, arguments[i]), arguments[i])
                inputs[i] = use[2] if use and use[0] is original and use[1] == i else None
            elif source.op is not None:
                inputs[i] = copy = self._replay(source, variable, use)
                arguments[i] = numbers_of(copy)
        out = np.asarray(original.op.forward(*arguments))[()]
        if use and original is variable.node:  # a rule such as y(1 − y) reads the learner's y
            out = self.values[variable]
        leads_on = any(value is not None and value.requires_grad for value in inputs)
        return node(original.op, tuple(inputs), (out, *arguments), leads_on)


def _like(numbers: Any, original: Any) -> Any:
    """A learner writes a comparison's result as 0 or 1."""
    return numbers != 0 if original.dtype == bool else numbers


def _read(questions: list[Question], answers: Any) -> dict[Question, Answer]:
    """Answers by question, from a dict by number or name, or from a list in order."""
    if not isinstance(answers, Mapping):
        if not isinstance(answers, Iterable):
            raise TypeError("give the answers as a dict, a list or the filled-in Markdown sheet")
        answers = dict(enumerate(answers, 1))
    by_name = {_plain(q.name): q for q in questions} | {str(q.number): q for q in questions}
    by_name |= {q.name: q for q in questions if not q.name.isdigit()}
    found = {}
    for name, given in answers.items():
        question = by_name.get(str(name)) or by_name.get(_plain(str(name)))
        if question is None:
            known = ", ".join(f"{q.number} ({q.name})" for q in questions)
            raise ValueError(f"this worksheet has no question {name!r}; it has {known}")
        if question in found:
            raise ValueError(f"question {question.number}, {question.name}, is answered twice")
        if given is not None and not (isinstance(given, str) and is_blank(given)):
            found[question] = _answer(question, given)
    return found


def is_blank(answer: str) -> bool:
    return not answer.strip("._ \t")


def _plain(name: str) -> str:
    """``∂E/∂w`` may be typed as ``dE/dw``."""
    return unicodedata.normalize("NFKC", name).replace("∂", "d").replace(" ", "")


def _answer(question: Question, given: Any) -> Answer:
    shape = np.shape(question.answer)
    if isinstance(given, str):
        typed = re.sub(r"\.{2,}", "", given.rpartition("=")[2]).strip("_*`$ \t")
        typed = typed.replace("−", "-").replace("∞", "inf")
        entries = (
            re.split(r"[\s,;]+", re.sub(r"[\[\]\\]", " ", typed).strip(" ,")) if shape else [typed]
        )
        written: tuple[int, ...] = (len(entries),)
    else:
        array = np.asarray(given.data if isinstance(given, Value) else given)
        entries, written = [str(entry) for entry in (array * 1).flat], array.shape
    try:
        numbers, units = np.array([_number(entry) for entry in entries]).reshape(-1, 2).T
    except (ValueError, ArithmeticError):
        raise ValueError(
            f"the answer to question {question.number}, {str(given)[:40]!r}, is not a number such "
            "as -0.38, 2e-3 or 3/8 (decimals take a point, not a comma)"
        ) from None
    if len(written) < 2 and len(numbers) == np.size(question.answer):
        written = shape  # a flat list is read row by row
    return Answer(numbers.reshape(written)[()], units.reshape(written)[()])


def _number(typed: str) -> tuple[float, float]:
    """A number, and the worth of its last digit or, if that is its first, of its second."""
    above, slash, below = typed.strip("() ").partition("/")
    if slash:
        return float(above) / float(below), 0.0
    exact = Decimal(above.replace("- ", "-"))
    if not exact.is_finite() or exact == 0:
        return float(exact), 0.0
    return float(exact), 10.0 ** min(int(exact.as_tuple().exponent), exact.adjusted() - 1)
