"""The graph view: a box for each variable, and a card on each edge."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, Any

from minigrad.study.maths.glossary import definitions
from minigrad.study.maths.text import shape_text
from minigrad.study.pictures import boxes, grids, wording
from minigrad.study.pictures.chain_rule import chain_rule
from minigrad.study.pictures.figure import Figure
from minigrad.study.pictures.markup import BLANK, clipped, table, wrapped
from minigrad.study.pictures.scene import Arrow, Box, Scene
from minigrad.study.pictures.wrapping import Wrapping
from minigrad.study.record.variables import Edge

if TYPE_CHECKING:
    from graphviz import Digraph

_MANY = 300  # arrows


def draw_cards(figure: Figure) -> Digraph:
    scene, style = figure.scene, figure.style
    graph = figure.laid_out(wording.program(scene), nodesep="0.25")
    fans = _fans(scene)
    widest = max(map(len, fans.values()))
    is_tree = _is_tree(figure, widest)
    if is_tree:
        graph.graph_attr.update(ranksep="0.3" if style.narrow else "0.35", splines="line")
    else:
        per_arrow = 0.05 if style.narrow or style.downward else 0.16
        graph.graph_attr.update(ranksep=f"{min(0.3 + per_arrow * widest, 1.4):.2f}")
    if len(scene.arrows) > _MANY:  # settle for a quick layout
        graph.graph_attr.update(nslimit="0.5", mclimit="0.1", splines="line")
    wrapping = Wrapping(figure)
    with figure.body(graph, [*chain_rule(figure), *_legend(figure), *_remarks(figure)]) as body:
        for line, members in wrapping.lines(body):
            for box in members:
                line.node(box.key, f"<{boxes.label(figure, box)}>", id=box.key)
            for arrow in (arrow for box in members for arrow in fans[box]):
                if _has_card(figure, arrow):
                    line.node(arrow.key, f"<{_card(figure, arrow)}>", id=f"{arrow.key}-card")
            for box in members if is_tree else []:
                keys = [
                    a.key if _has_card(figure, a) else wrapping.source_key(a) for a in fans[box]
                ]
                for upper, lower in pairwise(keys):  # within a cluster's column, an edge points up
                    line.edge(lower, upper, style="invis", minlen="0")
    for arrows in fans.values():
        flowing = [arrow for arrow in arrows if arrow.edges]
        for arrow in arrows:
            if arrow.edges:
                _join(figure, graph, wrapping, arrow, flowing.index(arrow) if is_tree else 0)
            else:
                _tie(figure, graph, wrapping, arrow, is_tree)
    return graph


def _is_tree(figure: Figure, widest: int) -> bool:
    """Without forks, the main path runs straight, with constants above it and branches below."""
    scene, style = figure.scene, figure.style
    if style.curved or style.downward or any(box.kind == "rest" for box in scene.boxes):
        return False
    return widest <= 4 and len({arrow.source for arrow in scene.arrows}) == len(scene.arrows)


def _fans(scene: Scene) -> dict[Box, list[Arrow]]:
    """The arrows to each box's inputs: its constants, then the main path, then the branches."""
    fans: dict[Box, list[Arrow]] = {box: [] for box in scene.boxes}
    for arrow in scene.arrows:
        fans[arrow.result].append(arrow)
    reach = dict.fromkeys(scene.boxes, 0)
    for box, arrows in fans.items():
        reach[box] = max((reach[arrow.source] + 1 for arrow in arrows), default=0)
        arrows.sort(key=lambda a: (bool(a.edges), not scene.on_path(a), -reach[a.source]))
    return fans


def is_side_arrow(scene: Scene, arrow: Arrow) -> bool:
    """Whether an arrow lies off the paths to ``wrt``; or, without one, leads to a leaf."""
    return not scene.on_path(arrow) if scene.subject.wrt else arrow.source.shown.is_leaf


def _has_card(figure: Figure, arrow: Arrow) -> bool:
    if not arrow.edges or "rest" in (arrow.result.kind, arrow.source.kind):
        return False
    return figure.style.side_labels or not is_side_arrow(figure.scene, arrow)


def _edge(figure: Figure, graph: Digraph, start: str, end: str, **attributes: str) -> None:
    """Edges are declared forward, which puts inputs first. Ports serve only left to right."""
    if figure.style.downward:
        start, end = start.partition(":")[0], end.partition(":")[0]
    graph.edge(start, end, **attributes)


def _tie(figure: Figure, graph: Digraph, wrapping: Wrapping, arrow: Arrow, is_tree: bool) -> None:
    """A constant goes into a formula, and nothing comes back."""
    start = f"{wrapping.source_key(arrow)}:{'g' if wrapping.is_cut(arrow) else 'v'}:e"
    end = f"{arrow.result.key}:{'h:nw' if is_tree else 'v:w'}"
    style = {"style": "dashed", "penwidth": "1.4", "color": figure.theme.muted}
    _edge(figure, graph, start, end, dir="forward" if figure.pen.forward else "none", **style)


def _join(figure: Figure, graph: Digraph, wrapping: Wrapping, arrow: Arrow, branch: int) -> None:
    """An arrow from derivative to derivative, through its card."""
    scene, theme = figure.scene, figure.theme
    is_thick = scene.on_path(arrow)
    if is_thick:
        colour, style = theme.local, {"penwidth": "4", "arrowsize": "0.8"}
    elif scene.subject.wrt:
        colour, style = theme.muted, {"penwidth": "1.6"}
    else:
        colour, style = theme.local, {"penwidth": "2"}
    source_port = "g" if wrapping.is_cut(arrow) else boxes.east_port(figure, arrow)
    source = f"{wrapping.source_key(arrow)}:{source_port}:e"
    result = f"{arrow.result.key}:{boxes.west_port(figure, arrow)}:{'sw' if branch else 'w'}"
    level = "2000" if is_thick else "1000"  # heavy edges stay level, against a cluster's pull
    weight = "1" if branch else level
    head = "forward" if figure.points_forward else "back"
    if not _has_card(figure, arrow):
        line = figure.line(arrow, "out", colour)
        _edge(figure, graph, source, result, dir=head, weight=weight, **style, **line)
        return
    near, far = figure.line(arrow, "in", colour), figure.line(arrow, "out", colour)
    near["dir"], far["dir"] = (head, "none") if figure.points_forward else ("none", head)
    card = f"{arrow.key}:{'h' if branch else 'g'}:e"
    _edge(figure, graph, card, result, weight=weight, **style, **near)
    _edge(figure, graph, source, f"{arrow.key}:g:w", weight=level, **style, **far)


def _card(figure: Figure, arrow: Arrow) -> str:
    subject, theme, cell, edge = figure.subject, figure.theme, figure.pen.cell, arrow.edge
    name, rule, band = _edge_texts(figure, edge) if edge else _folded_texts(figure, arrow)
    mark = wording.step_mark(subject, arrow.result.shown)
    room = boxes.room(figure, edge.name.text if edge else name)
    rows = [cell(wrapped(f"{mark} {name}", room), ink=theme.local, port="h")]
    if rule:
        rows.append(cell(wrapped(rule, room, 6), f"{arrow.key}-rule", ink=theme.local))
    if edge is not None and not figure.blanks and (notes := subject.notes_on_a_card(edge)):
        note = wrapped(notes, room + 6, 8)
        rows.append(figure.pen.remark(note, f"{arrow.key}-note"))
    band = f"× {BLANK}" if figure.blanks and band.startswith("×") else figure.answer(band)
    is_main = figure.scene.on_path(arrow) or not subject.wrt
    if is_main and not figure.blanks:  # a pen needs pale paper
        colours: dict[str, Any] = {"ink": theme.paper, "bgcolor": theme.local, "bold": True}
    else:
        colours = {"ink": theme.local, "bgcolor": theme.local_light}
    rows.append(cell(wrapped(band, room, 12), f"{arrow.key}-factor", port="g", **colours))
    return table(rows, bgcolor=theme.local_pale, cellpadding=boxes.padding(figure))


def _edge_texts(figure: Figure, edge: Edge) -> tuple[str, str, str]:
    """The name on a card, its rule, and what stands in its band."""
    subject, name = figure.subject, wording.local_name(edge)
    rules = subject.rules_of(edge)
    if wording.is_product(subject, edge):
        rule, multiplier = f"= {rules.local}", subject.multiplier(edge)
        is_brief = len(rule) <= 6 and not (figure.style.narrow or edge.source.shape)
        if is_brief and rule != f"= {subject.number(multiplier)}":
            rule += f" = {subject.number(multiplier)}"
        rule = f"= {BLANK}" if figure.blanks else rule
        return name, rule, f"× {subject.factor(multiplier)}"
    if subject.is_forward:
        return (
            name,
            wording.tangent_definition(subject, edge.source),
            subject.tangent_rule(edge).text,
        )
    if edge.result is subject.root:  # δ is 1 here, and would only be in the way
        return name, "", str(rules.local)
    rule = f"δ = {wording.derivative_name(subject, edge.result)}"
    rule += "".join(f"\n{shape_text(a)} → {shape_text(b)}" for a, b in edge.summed)
    return name, rule, rules.rule.text


def _folded_texts(figure: Figure, arrow: Arrow) -> tuple[str, str, str]:
    subject, box = figure.subject, arrow.result
    if box.kind == "module":
        name = f"through {box.path or type(box.module).__name__}"
    else:
        name = f"{len(arrow.edges):,} uses in {wording.name(box.shown)}"
    receiver = subject.ends((figure.scene.reaching_shown(arrow) or arrow.edges)[0])[1]
    edges = [edge for edge in arrow.edges if subject.ends(edge)[1] is receiver]
    return name, f"{wording.name(receiver)} receives", wording.arithmetic(subject, edges)


def _legend(figure: Figure) -> list[str]:
    scene, subject, theme, swatch = figure.scene, figure.subject, figure.theme, figure.swatch
    carded = [arrow for arrow in scene.arrows if _has_card(figure, arrow)]
    is_scalar = all(wording.is_product(subject, arrow.edges[0]) for arrow in carded)
    rule = "rule" if subject.is_forward else "rule, for the gradient δ that arrives"
    marks = "❶ ❷ ❸" if wording.has_few_steps(subject) else "#1 #2 #3"
    swatches = [
        swatch("forward value", theme.paper),
        swatch(wording.derivatives_are(subject), theme.gradient),
        swatch("× local derivative" if is_scalar else rule, theme.local, theme.paper),
        swatch(f"{marks} {'forward' if subject.is_forward else 'backward'} order"),
    ]
    if subject.wrt and not all(scene.on_path(arrow) for arrow in scene.arrows if arrow.edges):
        ends = clipped(subject.root.name, 24), clipped(subject.wrt.name, 24)
        swatches.append(swatch("thick arrows: from {} to {}".format(*ends)))
    return figure.legend_rows(swatches) + grids.legend(figure)


def _remarks(figure: Figure) -> list[str]:
    """What the unusual signs in its formulas mean, and which cards were left out."""
    scene, subject = figure.scene, figure.subject
    formulas = [box.shown.formula for box in scene.boxes if box.kind == "variable"]
    if not (figure.blanks or subject.is_forward):
        edges = [arrow.edge for arrow in scene.arrows if _has_card(figure, arrow)]
        formulas += [subject.rules_of(edge).rule for edge in edges if edge and edge.result.shape]
    signs = definitions(list(filter(None, formulas))) if figure.legend else []
    return figure.remarks(*signs, _omitted(figure))


def _omitted(figure: Figure) -> str:
    scene, wrt = figure.scene, figure.subject.wrt
    has_side_arrows = any(arrow.edges and is_side_arrow(scene, arrow) for arrow in scene.arrows)
    if figure.style.side_labels or not has_side_arrows:
        return ""
    which = f"off the paths to {clipped(wrt.name, 24)}" if wrt else "to the inputs"
    return f"To save room, the arrows {which} have no cards. max_nodes= keeps them."
