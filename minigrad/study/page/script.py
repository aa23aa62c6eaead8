"""The two passes as steps: what each one reveals of a picture, and its arithmetic."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypeAlias

from minigrad.study.explain.explanation import Explanation
from minigrad.study.explain.steps import Steps
from minigrad.study.maths.text import factor, is_tiny, number, numbers
from minigrad.study.pictures import wording
from minigrad.study.pictures.markup import clipped
from minigrad.study.pictures.scene import Box, Link, Scene
from minigrad.study.pictures.sheet import CHAIN
from minigrad.study.record.variables import Edge, Variable

_MOST_LINES = 8


class Step(NamedTuple):
    phase: Literal["forward", "backward"]
    heading: str
    lines: list[str]
    reveals: list[str]  # keys of cells and arrows


#: By the key of a box: a heading, and its chain rule.
Notes: TypeAlias = dict[str, tuple[str, str]]


def steps_of(scene: Scene) -> list[Step]:
    given = [box.face for box in scene.boxes if box.face.is_leaf and box.kind != "rest"]
    lines = [_stated(wording.name(leaf), leaf.value) for leaf in given]
    steps = [Step("forward", "The inputs", at_most(lines), [])]
    steps += [_forward(box) for box in scene.boxes if not box.face.is_leaf]
    last = {link.source: link for link in scene.links if link.edges}
    for box in reversed(scene.boxes):
        if box.face.grad is not None and box not in last and box.kind != "rest":
            steps.append(_arrival(scene, box))
    for link in scene.links:
        if link.edges:
            steps.append(_backward(scene, link, last[link.source] is link))
    # What a row sends to its parameters shows when the gradient has passed through it.
    for box in scene.boxes:
        keys = {f"{box.key}-grad", *(f"{link.key}-out" for link in scene.leaving(box))}
        for step in [step for step in steps if not keys.isdisjoint(step.reveals)][-1:]:
            step.reveals.append(f"{box.key}-more")
    if scene.wrt and scene.wrt.incoming:
        heading = f"The gradient of {wording.name(scene.wrt)}"
        lines = [_sum(scene, scene.wrt), wording.meaning(scene, scene.wrt)]
        steps.append(Step("backward", heading, list(filter(None, lines)), CHAIN))
    return steps


def notes_of(scene: Scene) -> Notes:
    return {box.key: _note(scene, box.face) for box in scene.boxes if box.kind != "rest"}


def _note(scene: Scene, variable: Variable) -> tuple[str, str]:
    record, name = scene.record, wording.name(variable)
    if variable.grad is None:
        return name, "No gradient flows to it: it counts as a constant."
    if scene.folded or any(box.face.shape for box in scene.boxes):
        # One step is enough, since the boxes that it names can be clicked in turn.
        equations = Steps(record, 4).of_variable(variable)
    else:
        equations = Explanation(record, variable).steps
    paragraphs = []
    for equation in equations:
        sides = dict.fromkeys([*map(str, equation.forms), numbers(equation.value)])
        paragraphs += [f"{equation.name} = " + "\n= ".join(sides), *equation.notes]
    return f"The chain rule for {name}", clipped("\n\n".join(paragraphs), 5000)


def at_most(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return lines if more <= 1 else [*lines[:_MOST_LINES], f"… and {more:,} more"]


def _forward(box: Box) -> Step:
    face, name = box.face, wording.name(box.face)
    if box.kind == "rest":
        return Step("forward", wording.heading(box), ["These are computed, but not drawn."], [])
    lines = [wording.heading(box)]
    if box.kind == "variable" and face.formula and not any(v.shape for v in face.inputs):
        lines.append(f"= {face.formula.substituted()}")
    lines.append(_stated(name, face.value) if face.shape else f"= {number(face.value)}")
    return Step("forward", f"Compute {name}", list(dict.fromkeys(lines)), [f"{box.key}-value"])


def _gradient_keys(box: Box) -> list[str]:
    return [f"{box.key}-{part}" for part in ("grad", "bar", "others-part")]


def _arrival(scene: Scene, box: Box) -> Step:
    """The gradient of a box that no drawn arrow leads to."""
    name = wording.name(box.face)
    heading = (
        f"Start at {name}" if box.face is scene.record.root else f"The gradient reaches {name}"
    )
    return Step("backward", heading, [_result(scene, box.face)], _gradient_keys(box))


def _result(scene: Scene, variable: Variable) -> str:
    return _stated(wording.gradient_name(scene, variable), variable.grad)


def _stated(name: str, array: Any) -> str:
    return f"{name} {'=' if is_tiny(array) else 'has'} {numbers(array)}"


def _backward(scene: Scene, link: Link, completes: bool) -> Step:
    source = link.source.face
    ends = [
        "the folded part" if box.kind == "rest" else wording.name(box.face)
        for box in (link.result, link.source)
    ]
    mark = "" if link.result.kind == "rest" else wording.step_mark(scene, link.result.face)
    reveals = [f"{link.key}-{part}" for part in ("factor", "rule", "note", "part", "in", "out")]
    if link.source.kind == "rest":
        lines = [_passed(edge) for edge in link.edges[:_MOST_LINES]]
        lines += ["…"] * (len(link.edges) > _MOST_LINES)
    elif link.edge:
        lines = _working(scene, link.edge)
    else:
        edges = [edge for edge in link.edges if edge.source is source]
        lines = [f"Through {wording.heading(link.result)}"]
        lines += [f"{ends[1]} receives {wording.arithmetic(edges)}"] if edges else []
    if completes and link.source.kind != "rest":
        reveals += _gradient_keys(link.source)
        if len(source.incoming) > len(link.edges):
            lines.append(f"in all, {_sum(scene, source)}")
    return Step("backward", f"{mark} From {ends[0]} back to {ends[1]}".strip(), lines, reveals)


def _passed(edge: Edge) -> str:
    return f"to {wording.name(edge.source)}: {wording.arithmetic([edge])}"


def _working(scene: Scene, edge: Edge) -> list[str]:
    upstream = wording.gradient_name(scene, edge.result)
    sign = "=" if len(edge.source.incoming) == 1 else "gains"
    target = f"{wording.gradient_name(scene, edge.source)} {sign}"
    if wording.is_product(edge):
        local = dict.fromkeys([edge.name.text, str(edge.local), numbers(edge.multiplier)])
        lines = [" = ".join(local), f"{target} {upstream} × {edge.name}"]
        lines.append(f"= {wording.arithmetic([edge])}")
    else:
        lines = [f"{target} {edge.rule}", f"with δ = {upstream}", numbers(edge.contribution)]
    return lines + edge.notes


def _sum(scene: Scene, variable: Variable) -> str:
    if variable.shape or not 1 < len(variable.incoming) <= _MOST_LINES:
        return _result(scene, variable)
    parts = " + ".join(factor(edge.contribution) for edge in variable.incoming)
    return f"{wording.gradient_name(scene, variable)} = {parts} = {number(variable.grad)}"
