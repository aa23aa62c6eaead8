"""A scene as it is written down, with what stands around it: a title, remarks and a legend."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from minigrad.colours import Theme
from minigrad.study.maths.digits import exact_digits
from minigrad.study.maths.text import number
from minigrad.study.pictures.markup import (
    BLANK,
    FONT,
    LARGE,
    MARGIN,
    SMALL,
    TEXT,
    Pen,
    centred,
    fixed,
    holder,
    table,
    wrapped,
)
from minigrad.study.pictures.network.dense import Network
from minigrad.study.pictures.scene import Arrow, Box, Scene
from minigrad.study.pictures.subject import Subject

if TYPE_CHECKING:
    from graphviz import Digraph

View = Literal["graph", "circuit", "layers", "units"]

CAPTION_WIDTH, CAPTION_HEIGHT = 1300, 96  # points


class Style(NamedTuple):
    """The ways in which a view can save room."""

    narrow: bool = False  # boxes trade width for height
    tensors: Literal["grids", "maps", "norms"] = "grids"  # the most that is shown of a tensor
    side_labels: bool = True  # cards off the main paths; in the units view, each weight
    downward: bool = False  # from top to bottom
    lines: int = 1  # into which a long graph is wrapped
    curved: bool = False  # edges go around boxes, even where straight ones would look better


@dataclass(frozen=True)
class Figure:
    view: View
    scene: Scene
    style: Style = field(default_factory=Style)
    network: Network | None = None  # for the units view
    title: str = ""
    warnings: tuple[str, ...] = ()
    blanks: bool = False
    legend: bool = True
    pen: Pen = field(default_factory=Pen)
    caption: str | None = None  # which a frame has in place of the subtitle

    @property
    def subject(self) -> Subject:
        return self.scene.subject

    @property
    def theme(self) -> Theme:
        return self.pen.theme

    def answer(self, text: str) -> str:
        """Something that a worksheet leaves for the learner."""
        return BLANK if self.blanks else text

    def given(self, x: Any, brief: bool = False) -> str:
        """An input. A learner works from it, so an exercise has it in full, within reason."""
        if self.blanks:
            digits = exact_digits(x)
            return number(x, digits if digits <= 10 else 6)
        return self.subject.brief(x) if brief else self.subject.number(x)

    def heading_colours(self, box: Box) -> dict[str, Any]:
        if self.subject.fault in box.members:
            return {"bgcolor": self.theme.fault, "ink": self.theme.paper}
        return {"bgcolor": self.theme.heading}

    def line(self, arrow: Arrow, part: str, colour: str) -> dict[str, str]:
        """The id and colour of a part of an arrow, which is faint until its turn has come."""
        key = f"{arrow.key}-{part}"
        turn = f"{arrow.result.key}-value" if self.pen.forward else key
        return {"id": key, "color": self.theme.faint if turn in self.pen.waiting else colour}

    @property
    def points_forward(self) -> bool:
        return self.pen.forward or self.subject.is_forward

    def digraph(self, label: str, **attributes: str) -> Digraph:
        from graphviz import Digraph

        ink = self.theme.ink
        font = {"fontname": FONT, "fontsize": str(TEXT), "fontcolor": ink}
        paper = {"bgcolor": self.theme.paper, "pad": f"{MARGIN / 72}"}
        return Digraph(
            "backward",
            graph_attr={"label": f"<{label}>", **paper, **font, **attributes},
            node_attr={"shape": "plain", "color": ink, **font},
        )

    def laid_out(self, subtitle: str, **attributes: str) -> Digraph:
        """A graph whose nodes Graphviz places. They go into `body`."""
        direction = "TB" if self.style.downward else "LR"
        return self.digraph(self._head(subtitle), labelloc="t", rankdir=direction, **attributes)

    def body(self, graph: Digraph, below: list[str]) -> Any:
        """A graph has one label, so the text underneath is that of a cluster around everything."""
        label = f"<{self._foot(below)}>"
        style = {"label": label, "labelloc": "b", "peripheries": "0", "margin": "0"}
        return graph.subgraph(name="cluster_body", graph_attr=style)

    def placed(self, top: float, below: list[str]) -> Digraph:
        """A graph for nodes that bring their own places, around x = 0 and under ``top``."""
        graph = self.digraph(self._foot(below), layout="nop2", labelloc="b")
        height = 14 + 40 * len(self._title().splitlines())
        height += CAPTION_HEIGHT * (self.caption is not None)
        graph.node("title", f"<{self._head()}>", pos=f"0,{top + height / 2}")
        return graph

    def _title(self) -> str:
        return wrapped(self.title, 70) if self.title else ""

    def _head(self, subtitle: str = "") -> str:
        rows = [self.pen.cell(self._title(), bold=True, size=LARGE)] if self.title else []
        if self.caption is not None:
            rows.append(self.pen.cell(self.caption, **fixed(CAPTION_WIDTH, CAPTION_HEIGHT)))
        elif subtitle:
            rows.append(self.pen.cell(subtitle, ink=self.theme.muted))
        return table([*rows, holder(height=10)], cellpadding=2)

    def _foot(self, rows: list[str]) -> str:
        """These rows, and under them the warnings and what was folded."""
        alarm: dict[str, Any] = {"ink": self.theme.fault, "bold": True}
        warnings = [self.pen.cell(wrapped(f"⚠ {text}", 100), **alarm) for text in self.warnings]
        folded = self.remarks(*self.scene.folded)
        return table([holder(height=10), *rows, *warnings, *folded], cellpadding=2)

    def remarks(self, *sentences: str) -> list[str]:
        text = " ".join(filter(None, sentences))
        return [self.pen.remark(wrapped(text, 150, 6))] if text else []

    def swatch(self, text: str, paper: str | None = None, ink: str | None = None) -> str:
        """One entry of a legend."""
        border = 0 if paper is None else 1
        style: dict[str, Any] = {"bgcolor": paper, "border": border, "color": self.theme.muted}
        return self.pen.cell(text, size=SMALL, ink=ink, **style)

    def legend_rows(self, swatches: list[str]) -> list[str]:
        if not self.legend:
            return []
        return [centred(table(["".join(swatches)], cellspacing=6, cellpadding=3))]
