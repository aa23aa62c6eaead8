"""The circuit view: a round gate for each op, with the value and the gradient on each wire."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.study.maths.formula import Formula, symbol
from minigrad.study.pictures import boxes, grids, wording
from minigrad.study.pictures.chain_rule import chain_rule
from minigrad.study.pictures.figure import Figure
from minigrad.study.pictures.markup import clipped, escape, holder, table, width_of, wrapped
from minigrad.study.pictures.scene import Arrow, Box
from minigrad.study.pictures.wrapping import Wrapping

if TYPE_CHECKING:
    from graphviz import Digraph

_COMMUTING = {"+": "+", "*": "×"}
_LINE = 100  # characters
_ROUND = 90  # points of text that a circle holds


def draw_circuit(figure: Figure) -> Digraph:
    scene, style = figure.scene, figure.style
    gates = {box: _gate_text(figure, box) for box in scene.boxes if _has_gate(box)}
    # Where the order of a gate's inputs matters, it names them, and so must their wires.
    named = {a.source for a in scene.arrows if a.result in gates and gates[a.result][1]}
    widest = max((len(box.shown.inputs) for box in gates), default=0)
    graph = figure.laid_out(
        _formula(figure),
        ranksep=f"{min(0.1 + 0.06 * max(widest, 2), 0.6):.2f}",
        nodesep="0.2" if style.narrow else "0.3",
        splines="true" if style.curved else "line",
    )
    wrapping = Wrapping(figure)
    with figure.body(graph, [*chain_rule(figure), *_legend(figure)]) as body:
        for line, members in wrapping.lines(body):
            for box in members if style.downward else reversed(members):  # stacked bottom up
                is_named = box in named or wrapping.continues(box)
                line.node(box.key, f"<{_wire(figure, box, is_named)}>", id=box.key)
                if box in gates:
                    _gate(figure, line, box, gates[box][0])
    for arrow in scene.arrows:
        _connect(figure, graph, wrapping, arrow)
    return graph


def _formula(figure: Figure) -> str:
    """The root in terms of the variables that the user named, if that fits on a line."""
    if figure.scene.folded:
        return ""
    spelled: dict[Formula, Formula] = {}
    lines = []
    for variable in (box.shown for box in figure.scene.boxes):
        if variable.formula is not None:
            formula = variable.formula.rewritten(lambda name: spelled.get(name, name))
            if len(formula.text) > _LINE:
                return ""
            if variable.generated and variable is not figure.subject.root:
                spelled[variable.symbol] = formula
            else:
                lines.append(f"{variable.name} = {formula}")
    line = ",    ".join(lines)
    return line if len(line) <= _LINE and "\n" not in line else ""


def _has_gate(box: Box) -> bool:
    return not box.shown.is_leaf and box.kind != "rest"


def _gate_text(figure: Figure, box: Box) -> tuple[str, bool]:
    """What a gate says, and whether that holds the names of its inputs."""
    formula = box.shown.formula
    if box.kind == "module" or formula is None:
        return type(box.module).__name__, False
    parts = formula.parts
    inputs = [variable.symbol for variable in box.shown.inputs]
    if parts and all(part in inputs for part in parts):
        if formula.kind in _COMMUTING:
            return "⊙" if "⊙" in formula.text else _COMMUTING[formula.kind], False
        if len(parts) == 1 and formula.text.endswith(f"({parts[0].text})"):
            return formula.text.removesuffix(f"({parts[0].text})"), False
        if formula.kind == "neg":
            return "−", False
    if len(formula.symbols()) == 1 and len(inputs) == 1:
        return _with_constant(figure, formula), False
    return formula.text, True


def _with_constant(figure: Figure, formula: Formula) -> str:
    """A gate with one wire: +1, ×2, 1/x."""
    numbers = [part for part in formula.parts if part.kind == "number"]
    is_plain = len(formula.parts) == 2 and any(part.is_symbol for part in formula.parts)
    if formula.kind in _COMMUTING and is_plain and numbers:
        number = numbers[0]
        return _COMMUTING[formula.kind] + (f"({number})" if number.value < 0 else number.text)
    taken = figure.subject.record.names.taken
    letter = next(name for name in ("x", "u", "s", "□") if name not in taken or name == "□")
    return formula.rewritten(lambda f: symbol(letter, f.value)).text


def _gate(figure: Figure, graph: Digraph, box: Box, text: str) -> None:
    theme = figure.theme
    is_faulty = figure.subject.fault in box.members
    text = wrapped("⚠ " * is_faulty + text, 16 if figure.style.narrow else 24, 4)
    fill = theme.fault if is_faulty else theme.local
    if f"{box.key}-value" in figure.pen.waiting:
        fill = theme.muted
    if width_of(text) <= _ROUND and "\n" not in text:
        diameter = max(54, width_of(text) + 12) / 72
        shape = {
            "shape": "circle",
            "style": "filled",
            "fixedsize": "shape",
            "width": f"{diameter:.2f}",
        }
    else:
        shape = {"shape": "box", "style": "filled,rounded", "margin": "0.1,0.08"}
    key = f"{box.key}_gate"
    graph.node(key, f"<{escape(text)}>", id=key, color=fill, fontcolor=theme.paper, **shape)
    graph.edge(key, box.key, dir="none", weight="50", color=theme.muted, penwidth="1.8")


def _wire(figure: Figure, box: Box, is_named: bool) -> str:
    """The numbers on a wire. An input and the root have theirs in a box, beside their names."""
    subject, pen, shown = figure.subject, figure.pen, box.shown
    if box.kind == "rest":
        return table([pen.cell(wording.heading(subject, box))], border=2, style="dashed")
    rows = _numbers(figure, box)
    name = clipped(shown.name, 24)
    if shown.is_leaf or shown is subject.root:
        colours = figure.heading_colours(box)
        rows[0] = pen.cell(name, bold=True, rowspan=len(rows), width=40, **colours) + rows[0]
        return table(rows, border=3 if shown is subject.wrt else 1, cellpadding=3)
    # Questions and captions speak of every wire by name.
    is_spoken_of = figure.blanks or figure.caption is not None or pen.tagged or subject.wrt
    if is_named or is_spoken_of or not shown.generated:
        rows = [pen.cell(name, bold=True), *rows, holder(height=34)]  # the wire stays in between
    return table(rows, cellpadding=3)


def _numbers(figure: Figure, box: Box) -> list[str]:
    subject, pen, shown = figure.subject, figure.pen, box.shown
    derivative = subject.derivative(shown)
    values, derivatives = grids.insides(figure, box)
    if values:
        rows = [holder(values, **pen.tag(f"{box.key}-value"))]
    else:
        rows = [pen.cell(boxes.value_text(figure, box), f"{box.key}-value", width=56)]
    amber: dict[str, Any] = {"bgcolor": figure.theme.gradient}
    if derivatives:
        rows.append(holder(derivatives, **amber, **pen.tag(f"{box.key}-entries")))
    elif derivative is not None:
        is_single = np.size(derivative) == 1
        text = subject.number(derivative.item() if is_single else subject.size(derivative))
        text = figure.answer(text) if subject.arriving(shown) else text
        rows.append(pen.cell(text if is_single else f"norm {text}", f"{box.key}-grad", **amber))
    return rows


def _connect(figure: Figure, graph: Digraph, wrapping: Wrapping, arrow: Arrow) -> None:
    is_thick = figure.scene.on_path(arrow)
    line = figure.line(arrow, "out", figure.theme.local if is_thick else figure.theme.muted)
    end = f"{arrow.result.key}_gate" if _has_gate(arrow.result) else arrow.result.key
    style = {"penwidth": "3.5" if is_thick else "1.8", "arrowsize": "0.6"}
    weight = "1" if arrow.source.shown.is_leaf else "10"
    graph.edge(wrapping.source_key(arrow), end, weight=weight, **style, **line)


def _legend(figure: Figure) -> list[str]:
    swatches = [
        figure.swatch("forward value", figure.theme.paper),
        figure.swatch(wording.derivatives_are(figure.subject), figure.theme.gradient),
    ]
    edges = [edge for arrow in figure.scene.arrows for edge in arrow.edges[:1]]
    notes = (
        [] if figure.blanks or figure.subject.wrt else wording.conventions(figure.subject, edges)
    )
    return (
        figure.legend_rows(swatches)
        + grids.legend(figure)
        + figure.remarks(figure.subject.paragraph(notes))
    )
