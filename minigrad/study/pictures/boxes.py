"""A variable's box in the graph view: its formula, its value and its derivative."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad.study.maths.text import shape_text
from minigrad.study.pictures import grids, wording
from minigrad.study.pictures.figure import Figure
from minigrad.study.pictures.markup import BLANK, centred, table, wrapped
from minigrad.study.pictures.scene import Arrow, Box

_WIDE, _NARROW = 30, 14  # characters on a line of a box or card
_LISTED = 6  # contributions that a fork lists


def room(figure: Figure, name: str) -> int:
    """Characters on a line. A name cannot be broken, so the other lines may be as long."""
    return min(max(_NARROW, len(name)), _WIDE) if figure.style.narrow else _WIDE


def padding(figure: Figure) -> int:
    return 3 if figure.style.narrow else 6


def east_port(figure: Figure, arrow: Arrow) -> str:
    """The row of its source at which an arrow ends."""
    return arrow.key if arrow in _listed(figure, arrow.source) else "g"


def west_port(figure: Figure, arrow: Arrow) -> str:
    """The row of its result at which an arrow ends."""
    if arrow in _listed(figure, arrow.result):
        return f"{arrow.key}_via"
    return "shape" if _is_side_by_side(figure, arrow.result) else "g"


def label(figure: Figure, box: Box) -> str:
    subject, pen, shown = figure.subject, figure.pen, box.shown
    colours = figure.heading_colours(box)
    rows = [pen.cell(_head(figure, box), bold=True, width=80, port="h", colspan=2, **colours)]
    if box.kind == "rest":
        inputs = sum(variable.is_leaf for variable in box.members)
        rows.append(pen.cell(f"{inputs:,} of them inputs", port="v", colspan=2))
        rows.append(pen.cell("folded", port="g", bgcolor=figure.theme.gradient_part, colspan=2))
        return table(rows, border=2, style="dashed")
    if box.kind == "module":
        rows.append(pen.remark(_contents(figure, box), f"{box.key}-more", colspan=2))
    rows += _side_by_side(figure, box) if _is_side_by_side(figure, box) else _stacked(figure, box)
    is_faulty = subject.fault in box.members
    is_strong = is_faulty or shown in (subject.root, subject.wrt)
    colour = figure.theme.fault if is_faulty else None
    return table(rows, border=3 if is_strong else 1, color=colour, cellpadding=padding(figure))


def _head(figure: Figure, box: Box) -> str:
    subject = figure.subject
    head = "⚠ " * (subject.fault in box.members) + wording.heading(subject, box)
    most = room(figure, wording.derivative_name(subject, box.shown))
    if len(head) <= most:
        return head
    return wrapped(head.replace(" = ", " =\n", 1), most + 2, 5)  # a long formula, under its name


def _contents(figure: Figure, box: Box) -> str:
    subject = figure.subject
    grads = [subject.gradient(variable) for variable in box.members if variable.is_leaf]
    if not grads:
        return f"{len(box.members):,} folded" if len(box.members) > 1 else "no parameters"
    count = f"{sum(map(np.size, grads)):,} parameters"
    if figure.subject.is_forward:
        return count
    return f"{count},\ngradient norm {figure.answer(subject.number(subject.size(*grads)))}"


def _is_side_by_side(figure: Figure, box: Box) -> bool:
    """Where there is width to spare, the values and the gradient of a matrix stand abreast."""
    shape = box.shown.shape
    if figure.style.narrow or box.kind == "rest" or figure.subject.derivative(box.shown) is None:
        return False
    return grids.shows_inside(figure, shape) and grids.grid_shape(shape)[0] > 1


def _side_by_side(figure: Figure, box: Box) -> list[str]:
    values, derivatives = grids.insides(figure, box)
    shape = figure.pen.cell(shape_text(box.shown.shape), port="shape")
    return [
        centred(values, port="v", **figure.pen.tag(f"{box.key}-value"))
        + centred(derivatives, **figure.pen.tag(f"{box.key}-entries")),
        *_contributions(figure, box),
        shape + _derivative(figure, box, colspan=1),
    ]


def _stacked(figure: Figure, box: Box) -> list[str]:
    pen, shown, key = figure.pen, box.shown, f"{box.key}-value"
    values, derivatives = grids.insides(figure, box)
    if values:
        rows = [centred(values, port="v", colspan=2, **pen.tag(key))]
        if not grids.has_grid(figure, shown.shape):
            rows.insert(0, pen.cell(shape_text(shown.shape), colspan=2))
    else:
        rows = [pen.cell(value_text(figure, box), key, port="v", colspan=2)]
    if figure.subject.derivative(shown) is None:
        return rows
    rows += _contributions(figure, box)
    if derivatives:
        rows.append(centred(derivatives, colspan=2, **pen.tag(f"{box.key}-entries")))
    return [*rows, _derivative(figure, box, colspan=2)]


def value_text(figure: Figure, box: Box) -> str:
    """The value of one number, or the shape of more."""
    shown = box.shown
    if np.size(shown.value) != 1:
        return shape_text(shown.shape)
    number = np.ravel(figure.subject.value(shown))[0]
    return figure.given(number) if shown.is_leaf else figure.answer(figure.subject.number(number))


def _listed(figure: Figure, box: Box) -> list[Arrow]:
    """The arrows that have a row of their own in a box at a fork."""
    scene = figure.scene
    arrows = [arrow for arrow in scene.arriving(box) if scene.reaching_shown(arrow)]
    if box.kind == "rest" or not arrows:
        return []
    is_fork = len(scene.reaching_shown(arrows[0])) < len(figure.subject.arriving(box.shown))
    return arrows[:_LISTED] if is_fork else []


def _contributions(figure: Figure, box: Box) -> list[str]:
    """At a fork, a row for what arrives by each way."""
    scene, subject, cell = figure.scene, figure.subject, figure.pen.cell
    listed = _listed(figure, box)
    parts = [(wording.via(scene, a), scene.reaching_shown(a), a.key) for a in listed]
    covered = {edge for arrow in listed for edge in arrow.edges}
    if listed and (others := [e for e in subject.arriving(box.shown) if e not in covered]):
        parts.append((f"via {len(others):,} more", others, f"{box.key}-others"))
    rows, paper = [], figure.theme.gradient_part
    for via, edges, key in parts:
        working = wording.arithmetic(subject, edges)
        text = figure.answer(working.split(" = ")[-1] if figure.style.narrow else working)
        rows.append(
            cell(f"{via}:", port=f"{key}_via", bgcolor=paper, align="left")
            + cell(f"{text}  ", f"{key}-part", port=key, bgcolor=paper, align="right")
        )
    return rows


def _derivative(figure: Figure, box: Box, colspan: int) -> str:
    style: dict[str, Any] = {"bgcolor": figure.theme.gradient, "colspan": colspan}
    text, is_wrt = _derivative_text(figure, box), box.shown is figure.subject.wrt
    return figure.pen.cell(f"{text} ", f"{box.key}-grad", port="g", bold=is_wrt, **style)


def _derivative_text(figure: Figure, box: Box) -> str:
    subject, shown = figure.subject, box.shown
    derivative = subject.derivative(shown)
    name = wrapped(wording.derivative_name(subject, shown), 2 * _WIDE)
    equals = "\n= " if figure.style.narrow or _is_side_by_side(figure, box) else " = "
    if grids.has_grid(figure, shown.shape):
        return name
    if figure.blanks and subject.arriving(shown):
        return f"{name}{equals}{BLANK}"
    if np.size(derivative) != 1:
        return f"‖{name}‖{equals}{subject.number(subject.size(derivative))}"
    is_whole = 1 < len(subject.arriving(shown)) == len(_listed(figure, box)) <= 3
    if is_whole and not (shown.shape or figure.style.narrow):
        name += f" = {wording.added_up(subject, shown)}"
    return f"{name}{equals}{subject.number(derivative.item())}"
