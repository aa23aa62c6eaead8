"""The usual slips in a backward pass, each as the numbers that it would give and a hint."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from minigrad.engine.graph import saved_of
from minigrad.study.maths.text import norm, shape_text
from minigrad.study.practice.questions import Question
from minigrad.study.record.forward_mode import ForwardMode
from minigrad.study.record.record import Edge, Variable

Slips = Iterator[tuple[Any, str]]


def hint_for(question: Question, given: Any, agrees: Callable[[Any], bool]) -> str:
    """Name the slip that would give these wrong numbers, if one does.

    ``agrees`` tells whether they are the same as some others, of their own shape.
    """
    shape = np.shape(question.answer)
    hints = [f"The answer has shape {shape_text(shape)}."] * (np.shape(given) != shape)
    for numbers, hint in _slips(question, given):
        is_alike = np.squeeze(numbers).shape == np.squeeze(given).shape
        if is_alike and np.any(given) and agrees(np.reshape(numbers, np.shape(given))):
            return " ".join([hint, *hints])
    return " ".join(hints)


def _slips(question: Question, given: Any) -> Slips:
    variable, exact = question.variable, 1.0 * question.answer
    if question.kind == "update":
        yield 2 * variable.value - exact, "The step is subtracted, not added."
        yield variable.value - variable.grad, "The learning rate is missing."
        return
    yield -exact, "Check the sign."
    if np.ndim(exact) > 1 and min(exact.shape[-2:]) > 1:
        yield np.swapaxes(exact, -1, -2), "It is transposed."
    if question.sweep is not None:
        yield from _missed_terms(question.sweep.forward, variable)
    if question.kind == "gradient" and variable.incoming:
        yield from _missed_paths(variable)
        for edge in variable.incoming:
            for numbers, hint in (*_wrong_sums(edge), *_wrong_products(edge)):
                if len(variable.incoming) == 1:
                    yield numbers, hint
                elif np.size(numbers) == np.size(exact):
                    yield exact - edge.contribution + np.reshape(numbers, exact.shape), hint
        yield from _missing_factors(question)
    yield from _wrong_scale(exact, given)


def _missed_paths(variable: Variable) -> Slips:
    if len(variable.incoming) == 1:
        return
    advice = f"{variable.name} is used more than once: add up all its contributions."
    for edge in variable.incoming:
        yield variable.grad - edge.contribution, f"{advice} One from {edge.result.name} is missing."
    for edge in variable.incoming:
        yield edge.contribution, f"{advice} This is only the one from {edge.result.name}."


def _missed_terms(forward: ForwardMode, variable: Variable) -> Slips:
    edges = forward.edges(variable)
    for edge in edges:
        tangent = forward.symbol(edge.source)
        if len(edges) > 1:
            rest = forward.tangents[variable] - forward.contribution(edge)
            yield rest, f"Each input that moves adds a term. One with {tangent} is missing."
        elif edge.local is not None:
            yield edge.multiplier, f"The tangent of the input, {tangent}, is missing as a factor."


def _wrong_sums(edge: Edge) -> Slips:
    """An input that was broadcast gets a sum over the axes along which it was copied."""
    copies = edge.last_step.vjp
    if np.size(copies) <= np.size(edge.source.value):
        copies = edge.upstream  # the rule may have taken the sum itself
    if np.size(copies) <= np.size(edge.source.value):
        return
    name = edge.source.name
    yield copies, f"{name} was broadcast, so the gradients of its copies must be added up."
    if np.ndim(copies) > 1:
        for axis in range(copies.ndim):
            summed = copies.sum(axis)
            if summed.size != np.size(edge.contribution) or _differ(summed, edge.contribution):
                yield summed, f"It is summed over the wrong axis, {axis}."
        yield copies.sum(), "It is summed over all axes, not only those of the broadcast."


def _differ(a: Any, b: Any) -> bool:
    return not np.allclose(np.ravel(a), np.ravel(b), atol=0)


def _wrong_products(edge: Edge) -> Slips:
    """With a square matrix, the shapes do not show that a transpose was forgotten."""
    step = edge.last_step
    rule = step.op.rules[step.position]
    if not step.op.is_product or rule is None:
        return
    factors = [step.upstream, *saved_of(step.node)]
    for i, factor in enumerate(factors):
        if np.ndim(factor) == 2 and len(factor) == len(factor.T):
            flipped = [*factors[:i], factor.T, *factors[i + 1 :]]
            yield rule(*flipped), "A matrix in the product is transposed the wrong way."


def _missing_factors(question: Question) -> Slips:
    edge, *others = question.variable.incoming
    if not others and edge.local is not None:
        upstream = question.record.gradient_name(edge.result)
        yield edge.multiplier, f"The upstream gradient, {upstream}, is missing."
        yield edge.upstream, f"The local derivative, {edge.name}, is missing."


def _wrong_scale(exact: Any, given: Any) -> Slips:
    """A whole number of times too large or too small. A single rounded number may be by chance."""
    ratio = norm(given) / norm(exact) if 0 < norm(exact) < np.inf else 0
    if not 1e-12 < ratio < 1e12:
        return
    times = max(ratio, 1 / ratio)
    n = round(times)
    if n == 1 or (np.size(exact) == 1 and n > 10 and abs(times - n) > 1e-6):
        return
    if ratio > 1:
        yield exact * n, f"It is {n} times too large: is a factor of 1/{n} missing, as from a mean?"
    else:
        yield exact / n, f"It is {n} times too small: is a factor lost, or a sum taken as a mean?"
