"""The words and numbers that pictures, frames and the page have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.engine.graph import calls_of, order_of, sources_of
from minigrad.study.maths.text import is_tiny
from minigrad.study.pictures.markup import clipped
from minigrad.study.pictures.scene import MOST_MEASURED, Arrow, Box, Scene
from minigrad.study.pictures.subject import Subject
from minigrad.study.record.variables import Edge, Variable

_LONGEST_NAME = 120
_SHORT = 3  # entries that fit on one line with their working


def name(variable: Variable) -> str:
    return clipped(variable.name, _LONGEST_NAME)


def derivative_name(subject: Subject, variable: Variable) -> str:
    return clipped(subject.derivative_name(variable).text, 2 * _LONGEST_NAME)


def tangent_definition(subject: Subject, variable: Variable) -> str:
    return f"{subject.tangent_symbol(variable)} = {derivative_name(subject, variable)}"


def local_name(edge: Edge) -> str:
    return edge.name.text + edge.which


def heading(subject: Subject, box: Box) -> str:
    """What a box stands for."""
    shown = box.shown
    if box.kind == "rest":
        return f"{len(box.members):,} more variables"
    if box.kind == "run":
        return f"{name(box.parts[0].shown)} … {name(shown)}  ({len(box.members):,} variables)"
    if box.kind == "module":
        return f"{name(shown)} = {type(box.module).__name__}({_arguments(subject, box)})"
    if box.kind == "step" and len(box.members) > 2:
        return f"{name(shown)}  ({len(box.members):,} variables)"
    if box.kind == "step":
        return ",  ".join(map(_definition, box.members))
    return ",  ".join(heading(subject, part) for part in box.parts) or _definition(shown)


def _definition(variable: Variable) -> str:
    formula = variable.formula
    return name(variable) if formula is None else f"{name(variable)} = {formula.text}"


def _arguments(subject: Subject, box: Box) -> str:
    """What went into a module. Unnamed ops from before the call are written out: relu(h)."""
    record, own = subject.record, {*box.module.parameters(), *box.module.buffers()}
    began = next(time for module, time in calls_of(box.shown.node) if module is box.module)
    inside = [node for member in box.members for node in member.nodes if order_of(node) > began]
    given = {}
    for node in inside:
        for i, source in enumerate(sources_of(node), 1):
            if source is None or source in own:
                continue
            if order_of(source) < began or source.op is None:
                given[source] = node, i
    # Of unnamed constants, such as a mask, say nothing if there is more to say.
    shown = [s for s in given if s.requires_grad or s in record.names.given] or list(given)
    terms = [record.terms(node)[i].text for node, i in map(given.__getitem__, shown[:3])]
    return clipped(", ".join(terms + ["…"] * (len(shown) > 3)), _LONGEST_NAME) or "…"


def is_short(array: Any) -> bool:
    return is_tiny(array) and np.size(array) <= _SHORT


def amount(subject: Subject, array: Any) -> str:
    """A derivative or a part of one, on one line."""
    if is_short(array):
        return subject.numbers(array)
    return f"norm {subject.number(subject.size(array))}"


def step_mark(subject: Subject, variable: Variable) -> str:
    """❶ for the first step. Common fonts stop at ❿."""
    if variable not in subject.steps:
        return ""
    step = subject.steps[variable]
    return chr(ord("❶") + step - 1) if has_few_steps(subject) else f"#{step}"


def has_few_steps(subject: Subject) -> bool:
    return len(subject.steps) <= 10


def is_product(subject: Subject, edge: Edge) -> bool:
    """Whether this edge multiplies one number by another, or by a few."""
    if subject.is_forward:
        return not edge.result.shape and not edge.source.shape
    return not edge.result.shape and is_short(edge.source.value)


def factors(subject: Subject, edge: Edge) -> list[Any]:
    """The derivative that comes to an edge, and the local derivative that multiplies it."""
    return [subject.derivative(subject.ends(edge)[0]), subject.multiplier(edge)]


def arithmetic(subject: Subject, edges: Sequence[Edge]) -> str:
    """What some edges into one variable give, with the working where there is one."""
    if len(edges) == 1 and is_product(subject, edges[0]):
        result = subject.contribution(edges[0])
        working = subject.sum_of_products([factors(subject, edges[0])], result)
        return f"{working} = {amount(subject, result)}"
    if len(edges) > MOST_MEASURED and edges[0].source.shape:
        return "…"
    return amount(subject, subject.total(edges))


def added_up(subject: Subject, variable: Variable) -> str:
    """The contributions to a scalar's derivative, as a sum."""
    terms = [[subject.contribution(edge)] for edge in subject.arriving(variable)]
    return subject.sum_of_products(terms, subject.derivative(variable))


def conventions(subject: Subject, edges: Sequence[Edge]) -> list[str]:
    """The conventions that the arithmetic of these edges rests on."""
    notes = (note for e in edges for note in subject.notes(e, f"In {name(e.result)}, ", "."))
    return list(dict.fromkeys(notes))


def via(scene: Scene, arrow: Arrow) -> str:
    start = scene.ends(arrow)[0]
    if start.kind == "rest":
        return f"via {len(arrow.edges):,} folded"
    mark, use = step_mark(scene.subject, arrow.result.shown), arrow.edge.which if arrow.edge else ""
    return f"{mark} via {clipped(start.shown.name, 24)}{use}"


def title(scene: Scene) -> str:
    subject = scene.subject
    root, wrt = subject.root, subject.wrt
    if wrt is None or (wrt is root and not subject.is_forward):
        return f"The backward pass from {name(root)}"
    followed = clipped(subject.wrt_symbol.text if subject.entry else wrt.name, _LONGEST_NAME)
    if subject.is_forward:
        return f"Forward mode: the tangents from {followed} to {name(root)}"
    if wrt.shape or scene.folded or not scene.boxes:
        return f"The backward pass from {name(root)} to {followed}"
    if subject.record.count_paths() == 1:
        return f"{derivative_name(subject, wrt)}: multiply the local derivatives along the path"
    return f"{derivative_name(subject, wrt)}: multiply along each path, add across paths"


def program(scene: Scene) -> str:
    """The whole forward pass, if it fits on a line."""
    computed = [box for box in scene.boxes if not box.shown.is_leaf]
    if scene.folded or not 1 < len(computed) <= 6:
        return ""
    line = ",    ".join(heading(scene.subject, box) for box in computed)
    return line if len(line) <= 100 and "\n" not in line else ""


def meaning(subject: Subject) -> str:
    """What the gradient of one number says, unless it rests on a convention or on an infinity."""
    root, wrt = subject.root, subject.wrt
    if wrt is None or np.ndim(slope := subject.gradient(wrt)[subject.entry]):
        return ""
    followed = clipped(subject.wrt_symbol.text, _LONGEST_NAME)
    # What was detached is a constant here, although it would change if the program ran again.
    held = ", with the constants held," if subject.has_constants else ""
    flat = f"To first order{held or ','} {name(root)} does not change with {followed}."
    change = f"{subject.number(subject.size(slope))}·ε".removeprefix("1·")
    rises, falls = (
        f"Raise {followed} by a small ε{held} and {name(root)} {moves} by about {change}."
        for moves in ("rises", "falls")
    )
    return subject.by_slope(slope, flat, rises, falls)


def derivatives_are(subject: Subject) -> str:
    """What the amber numbers are, for a legend."""
    if subject.is_forward:
        return f"tangent: derivative by {clipped(subject.wrt_symbol.text, 24)}"
    return f"gradient of {clipped(subject.root.name, 24)}"
