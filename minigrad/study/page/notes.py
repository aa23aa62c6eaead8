"""The chain rule that the page shows when a box is clicked."""

from __future__ import annotations

from typing import TypeAlias

from minigrad.study.explain.explanation import Explanation
from minigrad.study.explain.steps import Steps
from minigrad.study.maths.text import numbers
from minigrad.study.pictures import wording
from minigrad.study.pictures.figure import Figure
from minigrad.study.pictures.markup import clipped
from minigrad.study.pictures.scene import Scene
from minigrad.study.pictures.script import derivative_line, working
from minigrad.study.pictures.unit_script import UnitScript
from minigrad.study.record.variables import Variable

#: By the key of a box: a heading, and its chain rule.
Notes: TypeAlias = dict[str, tuple[str, str]]

_MOST_EDGES = 8


def notes_of(figure: Figure) -> Notes:
    scene = figure.scene
    if figure.network is None:
        return {box.key: _note(scene, box.shown) for box in scene.boxes if box.kind != "rest"}
    script = UnitScript(figure.subject, figure.network)
    return {
        f"u{column}_{unit}": (f"The chain rule for {name}", _unit_note(script, column, unit))
        for column, names in enumerate(figure.network.names)
        for unit, name in enumerate(names)
        if column
    }


def _note(scene: Scene, variable: Variable) -> tuple[str, str]:
    subject, name = scene.subject, wording.name(variable)
    if subject.derivative(variable) is None:
        return name, "No derivative flows through it: it counts as a constant."
    paragraphs = _tangent(scene, variable) if subject.is_forward else _gradient(scene, variable)
    return f"The chain rule for {name}", clipped("\n\n".join(paragraphs), 5000)


def _tangent(scene: Scene, variable: Variable) -> list[str]:
    edges = scene.subject.arriving(variable)[:_MOST_EDGES]
    parts = ["\n".join(working(scene.subject, edge)) for edge in edges]
    return [*parts, derivative_line(scene.subject, variable)]


def _gradient(scene: Scene, variable: Variable) -> list[str]:
    record, digits = scene.subject.record, scene.subject.digits
    if scene.folded or any(box.shown.shape for box in scene.boxes):
        # One step is enough, since the boxes that it names can be clicked in turn.
        equations = Steps(record, digits).of_variable(variable)
    else:
        equations = Explanation(record, variable, digits=digits).steps
    paragraphs = []
    for equation in equations:
        sides = dict.fromkeys([*map(str, equation.forms), numbers(equation.value, digits)])
        paragraphs += [f"{equation.name} = " + "\n= ".join(sides), *equation.notes]
    return paragraphs


def _unit_note(script: UnitScript, column: int, unit: int) -> str:
    network = script.network
    layer = network.layers[column - 1]
    arriving = f"∂{wording.name(script.subject.root)}/∂{network.names[column][unit]}"
    gradient = layer.out.grad[network.row, unit]
    if column < len(network.layers):
        weights = network.layers[column].weights.value[:, unit]
        terms = [[network.delta(column + 1, k), weight] for k, weight in enumerate(weights)]
        lines = [f"{arriving} = Σ δ × weight", f"= {script.worked(terms, gradient)}"]
    else:
        lines = [f"{arriving} = {script.subject.number(gradient)}"]
    if layer.activation and layer.is_elementwise:
        lines += ["", f"δ = {arriving} × the slope of {layer.activation}"]
    return "\n".join([*lines, script.delta_line(column, unit), *script.notes(column)])
