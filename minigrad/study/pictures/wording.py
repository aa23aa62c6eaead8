"""The words and numbers that pictures and the player have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.engine.graph import calls_of, order_of, sources_of
from minigrad.study.maths.text import factor, is_tiny, number, numbers, shape_text
from minigrad.study.pictures.markup import clipped
from minigrad.study.pictures.scene import MOST_MEASURED, Box, Link, Scene, size, total
from minigrad.study.record.variables import Edge, Variable

_LONGEST_NAME = 120
_SHORT = 3  # entries that fit on one line with their working


def name(variable: Variable) -> str:
    return clipped(variable.name, _LONGEST_NAME)


def gradient_name(scene: Scene, variable: Variable) -> str:
    return clipped(scene.record.gradient_name(variable).text, 2 * _LONGEST_NAME)


def definition(variable: Variable) -> str:
    formula = variable.formula
    return name(variable) if formula is None else f"{name(variable)} = {formula.text}"


def heading(box: Box) -> str:
    """What a box stands for."""
    if box.kind == "rest":
        return f"{len(box.members):,} more variables"
    if box.kind == "run":
        return f"{name(box.members[0])} … {name(box.face)}  ({len(box.members):,} variables)"
    if box.kind == "module":
        return f"{name(box.face)} = {type(box.module).__name__}({_arguments(box)})"
    return ",  ".join(map(heading, box.parts)) or definition(box.face)


def _arguments(box: Box) -> str:
    """What went into a module. Unnamed ops from before the call are written out: relu(h)."""
    record, own = box.face.record, {*box.module.parameters(), *box.module.buffers()}
    began = next(time for module, time in calls_of(box.face.node) if module is box.module)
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


def entries(array: Any) -> str:
    """A scalar, or a tiny tensor with a line for each row."""
    if not np.ndim(array):
        return number(array)
    columns = [_aligned([number(x, 3) for x in column]) for column in np.atleast_2d(array).T]
    return "\n".join(f"[{',  '.join(row)}]" for row in zip(*columns, strict=True))


def _aligned(texts: list[str]) -> list[str]:
    """Pad numbers to one width, with spaces as wide as a digit and as a point."""
    digits = [len(text.replace(".", "")) for text in texts]
    point = "\N{PUNCTUATION SPACE}" * any("." in text for text in texts)
    return [
        "\N{FIGURE SPACE}" * (max(digits) - count) + point * ("." not in text) + text
        for text, count in zip(texts, digits, strict=True)
    ]


def value(array: Any) -> str:
    return entries(array) if is_tiny(array) else f"shape {shape_text(np.shape(array))}"


def is_short(array: Any) -> bool:
    return is_tiny(array) and np.size(array) <= _SHORT


def amount(array: Any) -> str:
    """A gradient or a part of one, on one line."""
    return numbers(array) if is_short(array) else f"norm {number(size(array))}"


def step_mark(scene: Scene, variable: Variable) -> str:
    """❶ for the first step. Common fonts stop at ❿."""
    if variable.step is None:
        return ""
    return chr(ord("❶") + variable.step - 1) if has_few_steps(scene) else f"#{variable.step}"


def has_few_steps(scene: Scene) -> bool:
    edges = scene.record.edges
    return not edges or (edges[-1].result.step or 0) <= 10


def is_product(edge: Edge) -> bool:
    """Whether this edge multiplies one number by another, or by a few."""
    return not edge.result.shape and is_short(edge.source.value)


def arithmetic(edges: Sequence[Edge]) -> str:
    """What some edges into one variable give, with the working where there is one."""
    if len(edges) == 1 and is_product(edge := edges[0]):
        return f"{factor(edge.upstream)} × {factor(edge.multiplier)} = {amount(edge.contribution)}"
    if len(edges) > MOST_MEASURED and edges[0].source.shape:
        return "…"
    return amount(total(edges))


def via(scene: Scene, link: Link) -> str:
    if link.result.kind == "rest":
        return f"via {len(link.edges):,} folded"
    face, use = link.result.face, link.edge.which if link.edge else ""
    return f"{step_mark(scene, face)} via {clipped(face.name, 24)}{use}"


def title(scene: Scene) -> str:
    root, wrt = scene.record.root, scene.wrt
    if wrt is None or wrt is root:
        return f"The backward pass from {name(root)}"
    if wrt.shape or scene.folded:
        return f"The backward pass from {name(root)} to {name(wrt)}"
    if scene.record.count_paths() == 1:
        return f"{gradient_name(scene, wrt)}: multiply the local derivatives along the path"
    return f"{gradient_name(scene, wrt)}: multiply along each path, add across paths"


def program(scene: Scene) -> str:
    """The whole forward pass, if it fits on a line."""
    computed = [box for box in scene.boxes if not box.face.is_leaf]
    if scene.folded or not 1 < len(computed) <= 6:
        return ""
    line = ",    ".join(heading(box) for box in computed)
    return line if len(line) <= 100 and "\n" not in line else ""


def meaning(scene: Scene, wrt: Variable) -> str:
    """What a scalar gradient says, unless it rests on a convention at a kink."""
    root = scene.record.root
    if wrt.shape or not np.isfinite(wrt.grad) or scene.between & scene.record.kinked:
        return ""
    if wrt.grad == 0:
        return f"To first order, {name(root)} does not change with {name(wrt)}."
    moves = "rises" if wrt.grad > 0 else "falls"
    change = f"{number(abs(wrt.grad))}·ε".removeprefix("1·")
    return f"Raise {name(wrt)} by a small ε and {name(root)} {moves} by about {change}."
