"""Breaking a long graph into lines, as text is broken. An arrow that is cut ends in a name."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from minigrad.study.pictures.figure import Figure
from minigrad.study.pictures.markup import clipped, table
from minigrad.study.pictures.scene import Arrow, Box

if TYPE_CHECKING:
    from graphviz import Digraph


class Wrapping:
    """The line on which each box of a figure stands."""

    def __init__(self, figure: Figure) -> None:
        self.figure = figure
        scene, count = figure.scene, figure.style.lines
        columns = scene.columns()
        last = max(columns.values())
        self.line_of = dict.fromkeys(scene.boxes, 0)
        for box, column in columns.items() if count > 1 else ():
            if box.shown.is_leaf:
                column -= 1  # it stands with the first box that uses it
            lines_below = max(column, 0) * count // max(last, 1)
            self.line_of[box] = max(count - 1 - lines_below, 0)

    def is_cut(self, arrow: Arrow) -> bool:
        return self.line_of[arrow.source] != self.line_of[arrow.result]

    def source_key(self, arrow: Arrow) -> str:
        """The node at which an arrow starts: its source, or that one's name on a later line."""
        if self.is_cut(arrow):
            return f"{arrow.source.key}_{self.line_of[arrow.result]}"
        return arrow.source.key

    def lines(self, body: Digraph) -> Iterator[tuple[Digraph, list[Box]]]:
        """For each line, the graph to put its nodes into, and its boxes."""
        scene, count = self.figure.scene, self.figure.style.lines
        if count == 1:
            yield body, scene.boxes
            return
        plain = {"label": "", "peripheries": "0", "margin": "10"}
        for line in reversed(range(count)):  # Graphviz stacks them from the bottom up
            with body.subgraph(name=f"cluster_line{line}", graph_attr=plain) as graph:
                cut = [a for a in scene.arrows if self.is_cut(a) and self.line_of[a.result] == line]
                for key, box in {self.source_key(arrow): arrow.source for arrow in cut}.items():
                    graph.node(key, f"<{self._continued(box)}>")
                yield graph, [box for box in scene.boxes if self.line_of[box] == line]

    def continues(self, box: Box) -> bool:
        return any(arrow.source is box and self.is_cut(arrow) for arrow in self.figure.scene.arrows)

    def _continued(self, box: Box) -> str:
        pen = self.figure.pen
        rows = [
            pen.cell(
                "folded" if box.kind == "rest" else clipped(box.shown.name, 16), bold=True, port="g"
            ),
            pen.remark("above"),
        ]
        return table(rows, border=1, style="dashed", cellpadding=4)
