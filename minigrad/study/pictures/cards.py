"""The graph view: a box for each variable, and a card on each edge."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.study.maths.text import factor, is_tiny, number, shape_text
from minigrad.study.pictures import wording
from minigrad.study.pictures.markup import (
    AMBER,
    BLANK,
    BLUE,
    GREY,
    LIGHT_BLUE,
    PALE_AMBER,
    PALE_BLUE,
    PALE_GREY,
    RED,
    clipped,
    holder,
    table,
    width_of,
    wrapped,
)
from minigrad.study.pictures.scene import Box, Link, Scene, size
from minigrad.study.pictures.sheet import Sheet, digraph

if TYPE_CHECKING:
    from graphviz import Digraph

_WIDTH, _NARROW = 30, 14  # characters on a line of a box or card
_PAGE = 1700  # points across, at which text still reads well in 800 pixels
_MANY = 300  # links
_LISTED = 6  # contributions that a fork lists


def draw_cards(sheet: Sheet) -> Digraph:
    scene = sheet.scene
    sheet = replace(sheet, narrow=_length(sheet) > _PAGE)
    graph = digraph(sheet.head(wording.program(scene)), labelloc="t", rankdir="LR", nodesep="0.35")
    fans = _fans(scene)
    fan = max(map(len, fans))
    # Without forks, the main path runs straight, with constants above it and branches below.
    tree = fan <= 4 and len({link.source for link in scene.links}) == len(scene.links)
    tree = tree and all(box.kind != "rest" for box in scene.boxes)
    if tree:
        graph.graph_attr.update(ranksep="0.35", splines="line")
    else:
        graph.graph_attr.update(
            ranksep=f"{min(0.3 + (0.07 if sheet.narrow else 0.18) * fan, 1.4):.2f}"
        )
    if len(scene.links) > _MANY:  # settle for a quick layout
        graph.graph_attr.update(nslimit="0.5", mclimit="0.1", splines="line")
    legend = [holder(_legend(sheet)), *sheet.remarks()]
    with (
        _over(graph, "legend", legend) as outer,
        _over(outer, "chain", [holder(height=20), *sheet.chain_rule()]) as inner,
    ):
        for box in scene.boxes:
            inner.node(box.key, f"<{_box(sheet, box)}>", id=box.key)
        for link in filter(_has_card, scene.links):
            inner.node(link.key, f"<{_card(sheet, link)}>", id=f"{link.key}-card")
        for links in fans if tree else []:
            keys = [link.key if link.edges else link.source.key for link in links]
            for upper, lower in pairwise(keys):  # within a cluster's column, an edge points up
                inner.edge(lower, upper, style="invis", minlen="0")
    for links in fans:
        flowing = [link for link in links if link.edges]
        for link in links:
            if link.edges:
                _join(sheet, graph, link, flowing.index(link) if tree else 0)
            else:
                _tie(graph, link, tree)
    return graph


def _length(sheet: Sheet) -> int:
    """Roughly the points that the longest path would take."""
    card = 250  # with the arrows on both sides
    ends: dict[Box, int] = {}
    for box in sheet.scene.boxes:
        start = max(
            (ends.get(link.source, 0) + card for link in sheet.scene.leaving(box)), default=0
        )
        texts = _head(sheet, box), "" if box.face.grad is None else _gradient(sheet, box)
        ends[box] = start + max(width_of(text, 24) for text in texts)
    return max(ends.values())


def _room(sheet: Sheet, name: str) -> int:
    """Characters on a line. A name cannot be broken, so the other lines may be as long."""
    return min(max(_NARROW, len(name)), _WIDTH) if sheet.narrow else _WIDTH


def _fans(scene: Scene) -> list[list[Link]]:
    """The links out of each box: its constants, then the main path, then the branches."""
    fans: dict[Box, list[Link]] = {box: [] for box in scene.boxes}
    for link in scene.links:
        fans[link.result].append(link)
    reach = dict.fromkeys(scene.boxes, 0)
    for box, links in fans.items():
        reach[box] = max((reach[link.source] + 1 for link in links), default=0)
        links.sort(
            key=lambda link: (bool(link.edges), not scene.on_path(link), -reach[link.source])
        )
    return list(fans.values())


def _over(graph: Digraph, name: str, rows: list[str]) -> Any:
    """A graph has one label, so each text underneath is that of a cluster around everything."""
    style = {"label": f"<{table(rows)}>", "labelloc": "b", "peripheries": "0", "margin": "0"}
    return graph.subgraph(name=f"cluster_{name}", graph_attr=style)


def _has_card(link: Link) -> bool:
    return bool(link.edges) and "rest" not in (link.result.kind, link.source.kind)


def _tie(graph: Digraph, link: Link, tree: bool) -> None:
    """A constant goes into a formula, and nothing comes back."""
    ends = f"{link.source.key}:v:e", f"{link.result.key}:{'h:nw' if tree else 'v:w'}"
    graph.edge(*ends, dir="none", style="dashed", color=GREY, penwidth="1.4")


def _join(sheet: Sheet, graph: Digraph, link: Link, branch: int) -> None:
    """Edges are declared forward, which puts inputs on the left, and drawn backward."""
    scene, pen = sheet.scene, sheet.pen
    thick = scene.on_path(link)
    colour, width = (BLUE, "4") if thick else (GREY, "1.6") if scene.wrt else (BLUE, "2")
    style = {"penwidth": width, "arrowsize": "0.8" if thick else "1"}
    start = f"{link.result.key}:g:{('w', 'sw', 's')[min(branch, 2)]}"
    end = f"{link.source.key}:{link.key if link in _listed(sheet, link.source) else 'g'}:e"
    # Heavy edges stay level, against a cluster's pull to be compact.
    level = "2000" if thick else "1000"
    if _has_card(link):
        card, weight = (f"{link.key}:h:e", "1") if branch else (f"{link.key}:g:e", level)
        line = pen.line(f"{link.key}-in", colour)
        graph.edge(card, start, dir="none", weight=weight, **style, **line)
        start = f"{link.key}:g:w"
    graph.edge(end, start, dir="back", weight=level, **style, **pen.line(f"{link.key}-out", colour))


def _listed(sheet: Sheet, box: Box) -> list[Link]:
    """The links that have a row of their own in a box at a fork."""
    face = box.face
    links = [link for link in sheet.scene.arriving(box) if link.edges[0].source is face]
    forks = box.kind != "rest" and links and len(links[0].edges) < len(face.incoming)
    return links[:_LISTED] if forks else []


def _box(sheet: Sheet, box: Box) -> str:
    scene, cell, face = sheet.scene, sheet.pen.cell, box.face
    marked = sheet.fault in box.members
    colours: dict[str, Any] = {"bgcolor": RED, "ink": "white"} if marked else {"bgcolor": PALE_GREY}
    wide: dict[str, Any] = {"colspan": 2}
    rows = [cell(_head(sheet, box), bold=True, width=80, port="h", **wide | colours)]
    if box.kind == "rest":
        inputs = sum(variable.is_leaf for variable in box.members)
        rows.append(cell(f"{inputs:,} of them inputs", port="v", **wide))
        rows.append(cell("folded", port="g", bgcolor=PALE_AMBER, **wide))
        return table(rows, border=2, style="dashed")
    value = wording.value(face.value).removeprefix("shape " * sheet.narrow)
    given = value if face.is_leaf else sheet.answer(value)
    rows.append(cell(given, f"{box.key}-value", port="v", **wide))
    if box.kind == "module":
        rows.append(cell(_contents(sheet, box), f"{box.key}-more", size=20, ink=GREY, **wide))
    strong = face is scene.record.root or face is scene.wrt
    if face.grad is not None:
        rows += _contributions(sheet, box)
        text, key = _gradient(sheet, box), f"{box.key}-grad"
        rows.append(cell(text, key, port="g", bgcolor=AMBER, bold=face is scene.wrt, **wide))
    return table(rows, border=3 if strong or marked else 1, color=RED if marked else None)


def _head(sheet: Sheet, box: Box) -> str:
    head = "⚠ " * (sheet.fault in box.members) + wording.heading(box)
    room = _room(sheet, wording.gradient_name(sheet.scene, box.face))
    # A long formula reads best under its name.
    return head if len(head) <= room else wrapped(head.replace(" = ", " =\n", 1), room + 2, 12)


def _contents(sheet: Sheet, box: Box) -> str:
    grads = [variable.grad for variable in box.members if variable.is_leaf]
    if not grads:
        return f"{len(box.members):,} folded" if len(box.members) > 1 else "no parameters"
    count = sum(map(np.size, grads))
    return f"{count:,} parameters,\ngradient norm {sheet.answer(number(size(*grads)))}"


def _contributions(sheet: Sheet, box: Box) -> list[str]:
    """At a fork, a row for what arrives by each way."""
    listed = _listed(sheet, box)
    parts = [(wording.via(sheet.scene, link), link.edges, link.key) for link in listed]
    covered = {edge.order for link in listed for edge in link.edges}
    if listed and (others := [edge for edge in box.face.incoming if edge.order not in covered]):
        parts.append((f"via {len(others):,} more", others, f"{box.key}-others"))
    rows = []
    for via, edges, key in parts:
        edges = [edge for edge in edges if edge.source is box.face]
        working = wording.arithmetic(edges)
        text = sheet.answer(working.split(" = ")[-1] if sheet.narrow else working)
        rows.append(
            sheet.pen.cell(f"{via}:", bgcolor=PALE_AMBER, align="left")
            + sheet.pen.cell(
                f"{text}  ", f"{key}-part", port=key, bgcolor=PALE_AMBER, align="right"
            )
        )
    return rows


def _gradient(sheet: Sheet, box: Box) -> str:
    face = box.face
    name = wrapped(wording.gradient_name(sheet.scene, face), 2 * _WIDTH)
    equals = "\n= " if sheet.narrow else " = "
    if sheet.blanks and face is not sheet.scene.record.root:
        return f"{name}{equals}{BLANK} "
    if not is_tiny(face.grad):
        return f"‖{name}‖{equals}{number(size(face.grad))} "
    if face.grad.size > 1:
        return f"{name} =\n{wording.entries(face.grad)} "
    if not (face.shape or sheet.narrow) and 1 < len(face.incoming) == len(_listed(sheet, box)) <= 3:
        name += " = " + " + ".join(factor(edge.contribution) for edge in face.incoming)
    return f"{name}{equals}{wording.entries(face.grad)} "


def _card(sheet: Sheet, link: Link) -> str:
    scene, cell, edge = sheet.scene, sheet.pen.cell, link.edge
    if edge is None:
        box, source = link.result, link.edges[0].source
        name = f"through {box.path or type(box.module).__name__}"
        if box.kind != "module":
            name = f"{len(link.edges):,} uses in {wording.name(box.face)}"
        rule = f"{wording.name(source)} receives"
        band = wording.arithmetic([edge for edge in link.edges if edge.source is source])
    elif wording.is_product(edge):
        name, rule, band = edge.name.text, f"= {edge.local}", f"× {factor(edge.multiplier)}"
        is_brief = len(rule) <= 6 and not (sheet.narrow or edge.source.shape)
        if is_brief and rule != f"= {number(edge.multiplier)}":
            rule += f" = {number(edge.multiplier)}"
        rule = f"= {BLANK}" if sheet.blanks else rule
    elif edge.result is scene.record.root:  # δ is 1 here, and would only be in the way
        name, band = edge.name.text, str(edge.local)
        rule = f"shape {shape_text(edge.source.shape)}"
    else:
        name, band = edge.name.text, edge.rule.text
        rule = f"δ = {wording.gradient_name(scene, edge.result)}"
        rule += "".join(f"\n{shape_text(a)} → {shape_text(b)}" for a, b in edge.summed)
    name += edge.which if edge else ""
    mark = wording.step_mark(scene, link.result.face)
    room = _room(sheet, edge.name.text if edge else name)
    rows = [
        cell(wrapped(f"{mark} {name}", room), ink=BLUE, port="h"),
        cell(wrapped(rule, room, 6), f"{link.key}-rule", ink=BLUE),
    ]
    if edge is not None and edge.notes and not sheet.blanks:
        note = wrapped("; ".join(edge.notes), room + 6, 6)
        rows.append(cell(note, f"{link.key}-note", ink=GREY, size=18))
    band = f"× {BLANK}" if sheet.blanks and band.startswith("×") else sheet.answer(band)
    dark = (scene.on_path(link) or not scene.wrt) and not sheet.blanks  # ink needs pale paper
    ink, paper = ("white", BLUE) if dark else (BLUE, LIGHT_BLUE)
    key = f"{link.key}-factor"
    rows.append(cell(wrapped(band, room, 12), key, port="g", ink=ink, bgcolor=paper, bold=dark))
    return table(rows, bgcolor=PALE_BLUE)


def _legend(sheet: Sheet) -> str:
    scene, cell = sheet.scene, sheet.pen.cell
    root = clipped(scene.record.root.name, 24)
    tensors = any(not wording.is_product(link.edges[0]) for link in scene.links if _has_card(link))
    marks = "❶ ❷ ❸" if wording.has_few_steps(scene) else "#1 #2 #3"
    rule = "rule, for the gradient δ that arrives" if tensors else "× local derivative"
    cells = [
        cell("forward value", size=20, border=1),
        cell(f"gradient of {root}", size=20, border=1, bgcolor=AMBER),
        cell(rule, size=20, ink="white", bgcolor=BLUE),
        cell(f"{marks} backward order", size=20),
    ]
    if scene.wrt and not all(scene.on_path(link) for link in scene.links if link.edges):
        cells.append(cell(f"thick arrows: from {root} to {clipped(scene.wrt.name, 24)}", size=20))
    return table(["".join(cells)], cellspacing=10, cellpadding=4)
