"""The two passes as frames: what each one reveals of a picture, and its arithmetic."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from minigrad.study.maths.scalars import in_scalars
from minigrad.study.maths.text import is_tiny
from minigrad.study.pictures import chain_rule, wording
from minigrad.study.pictures.scene import Arrow, Box, Scene
from minigrad.study.pictures.subject import Subject
from minigrad.study.record.variables import Edge, Variable

_MOST_LINES = 8

Phase = Literal["forward", "backward", "tangent"]


class Frame(NamedTuple):
    """One step of a pass: a slide, or a state of the page."""

    phase: Phase
    heading: str
    lines: list[str]
    reveals: list[str]  # keys of cells and arrows


def scene_frames(scene: Scene) -> list[Frame]:
    subject = scene.subject
    given = [box.shown for box in scene.boxes if box.shown.is_leaf and box.kind != "rest"]
    lines = [stated(subject, wording.name(leaf), subject.value(leaf)) for leaf in given]
    frames = [Frame("forward", "The inputs", at_most(lines) + causes(subject, given), [])]
    frames += [_computing(subject, box) for box in scene.boxes if not box.shown.is_leaf]
    for box in scene.boxes if subject.is_forward else reversed(scene.boxes):
        if _has_derivative(subject, box) and not scene.arriving(box):
            frames.append(_arrival(subject, box))
    frames += [_along(scene, arrow) for arrow in scene.arrows if arrow.edges]
    # What a row sends to its parameters shows when the gradient has passed through it.
    for box in scene.boxes:
        keys = {f"{box.key}-grad", *(f"{a.key}-out" for a in scene.arrows if a.result is box)}
        for frame in [frame for frame in frames if not keys.isdisjoint(frame.reveals)][-1:]:
            frame.reveals.append(f"{box.key}-more")
    if subject.wrt and subject.wrt.incoming:
        frames.append(_conclusion(subject))
    return frames


def at_most(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return lines if more <= 1 else [*lines[:_MOST_LINES], f"… and {more:,} more"]


def _has_derivative(subject: Subject, box: Box) -> bool:
    return box.kind != "rest" and subject.derivative(box.shown) is not None


def _phase(subject: Subject) -> Phase:
    return "tangent" if subject.is_forward else "backward"


def stated(subject: Subject, name: str, array: Any) -> str:
    return f"{name} {'=' if is_tiny(array) else 'has'} {subject.numbers(array)}"


def _computing(subject: Subject, box: Box) -> Frame:
    shown, name, heading = box.shown, wording.name(box.shown), wording.heading(subject, box)
    if box.kind == "rest":
        lines = ["These are computed, but not drawn.", *causes(subject, box.members)]
        return Frame("forward", heading, lines, [])
    if box.kind == "variable":
        lines = computed(subject, shown)
    else:
        lines = [heading, stated(subject, name, subject.value(shown))]
    lines += causes(subject, box.members)
    return Frame("forward", f"Compute {name}", lines, [f"{box.key}-value"])


def computed(subject: Subject, variable: Variable) -> list[str]:
    """A variable's formula, the same in numbers where those are few, and its value."""
    name, value, formula = wording.name(variable), subject.value(variable), variable.formula
    if formula is None:
        return [stated(subject, name, value)]
    lines = [f"{name} = {formula}"]
    if variable.shape:
        return [*lines, stated(subject, name, value)]
    if (numbers := in_scalars(formula, subject.value_of)) is not None:
        lines.append(f"= {subject.with_numbers(numbers, value)}")
    return list(dict.fromkeys([*lines, f"= {subject.number(value)}"]))


def causes(subject: Subject, variables: list[Variable], is_backward: bool = False) -> list[str]:
    cause = subject.causes(variables, "backward" if is_backward else "forward")
    return [cause] if cause else []


def _derivative_keys(box: Box) -> list[str]:
    return [f"{box.key}-{part}" for part in ("grad", "entries", "bar", "others-part")]


def derivative_line(subject: Subject, variable: Variable) -> str:
    """A variable's derivative, as the sum of its contributions if those are a few numbers."""
    name, derivative = wording.derivative_name(subject, variable), subject.derivative(variable)
    if variable.shape or not 1 < len(subject.arriving(variable)) <= _MOST_LINES:
        return stated(subject, name, derivative)
    return f"{name} = {wording.added_up(subject, variable)} = {subject.number(derivative)}"


def _arrival(subject: Subject, box: Box) -> Frame:
    """The derivative of a box that no drawn arrow leads to."""
    name = wording.name(box.shown)
    heading = (
        f"The derivative reaches {name}" if subject.arriving(box.shown) else f"Start at {name}"
    )
    return Frame(
        _phase(subject), heading, [derivative_line(subject, box.shown)], _derivative_keys(box)
    )


def _along(scene: Scene, arrow: Arrow) -> Frame:
    subject = scene.subject
    start, end = scene.ends(arrow)
    reveals = [f"{arrow.key}-{part}" for part in ("factor", "rule", "note", "part", "in", "out")]
    lines = working(subject, arrow.edge) if arrow.edge else _through(subject, arrow)
    if _has_derivative(subject, end) and arrow is scene.arriving(end)[-1]:
        reveals += _derivative_keys(end)
        if not arrow.edge or len(subject.arriving(end.shown)) > 1:
            lines.append(f"in all, {derivative_line(subject, end.shown)}")
    if not subject.is_forward and all(a.result is not start for a in _after(scene, arrow)):
        lines += causes(subject, start.members, is_backward=True)
    mark = "" if arrow.result.kind == "rest" else wording.step_mark(subject, arrow.result.shown)
    way = "on to" if subject.is_forward else "back to"
    heading = f"{mark} From {_called(start)} {way} {_called(end)}".strip()
    return Frame(_phase(subject), heading, lines, reveals)


def _after(scene: Scene, arrow: Arrow) -> Iterator[Arrow]:
    """The arrows that a derivative passes along later."""
    return (later for later in scene.arrows[scene.arrows.index(arrow) + 1 :] if later.edges)


def _called(box: Box) -> str:
    return "the folded part" if box.kind == "rest" else wording.name(box.shown)


def working(subject: Subject, edge: Edge) -> list[str]:
    start, end = subject.ends(edge)
    arrived = wording.derivative_name(subject, start)
    sign = "=" if len(subject.arriving(end)) == 1 else "gains"
    target = f"{wording.derivative_name(subject, end)} {sign}"
    amount = subject.numbers(subject.contribution(edge))
    if wording.is_product(subject, edge):
        name = wording.local_name(edge)
        multiplier = subject.numbers(subject.multiplier(edge))
        local = dict.fromkeys([name, str(subject.rules_of(edge).local), multiplier])
        lines = [" = ".join(local), f"{target} {arrived} × {name}"]
        lines.append(f"= {wording.arithmetic(subject, [edge])}")
    elif subject.is_forward:
        lines = [f"{target} {subject.tangent_rule(edge)}"]
        lines += [f"with {wording.tangent_definition(subject, start)}", amount]
    else:
        lines = [f"{target} {subject.rules_of(edge).rule}", f"with δ = {arrived}", amount]
    return lines + subject.notes(edge)


def _through(subject: Subject, arrow: Arrow) -> list[str]:
    """Where boxes are folded, the variables at an edge's ends may not be those that they show."""
    received: dict[Variable, list[Edge]] = {}
    for edge in arrow.edges:
        received.setdefault(subject.ends(edge)[1], []).append(edge)
    lines = []
    for variable, edges in list(received.items())[:_MOST_LINES]:
        senders = list(dict.fromkeys(subject.ends(edge)[0] for edge in edges))
        sender = wording.name(senders[0]) if len(senders) == 1 else f"{len(senders):,} variables"
        amount = wording.arithmetic(subject, edges)
        lines.append(f"From {sender}, {wording.name(variable)} receives {amount}")
        lines += wording.conventions(subject, edges) if len(edges) == 1 else []
    return lines + ["…"] * (len(received) > _MOST_LINES)


def _conclusion(subject: Subject) -> Frame:
    goal = chain_rule.goal(subject)
    if subject.entry and not subject.is_forward:
        lines = [" = ".join(chain_rule.entry_equation(subject))]
    else:
        lines = [derivative_line(subject, goal)]
    lines += filter(None, [wording.meaning(subject)])
    noun = "tangent" if subject.is_forward else "gradient"
    return Frame(_phase(subject), f"The {noun} of {wording.name(goal)}", lines, chain_rule.KEYS)
