"""`draw`: the backward pass as a picture, a page to step through, or frames for slides."""

from __future__ import annotations

import os
import re
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from minigrad.engine.collector import collector_paused
from minigrad.engine.value import Value
from minigrad.files import replacing
from minigrad.study.maths.terminal import for_terminal
from minigrad.study.page import script
from minigrad.study.page.player import Player
from minigrad.study.page.unit_script import unit_notes, unit_steps
from minigrad.study.pictures import wording
from minigrad.study.pictures.cards import draw_cards
from minigrad.study.pictures.folding import Folder
from minigrad.study.pictures.layers import draw_layers
from minigrad.study.pictures.markup import Pen, width_of, wrapped
from minigrad.study.pictures.network import Network
from minigrad.study.pictures.render import TIME_LIMIT, render
from minigrad.study.pictures.scene import Scene
from minigrad.study.pictures.sheet import CAPTION_HEIGHT, Sheet
from minigrad.study.pictures.units import draw_units
from minigrad.study.record.faults import first_fault
from minigrad.study.record.record import Record

if TYPE_CHECKING:
    from graphviz import Digraph

View: TypeAlias = Literal["graph", "layers", "units"]

MOST_NODES, MOST_FRAMES = 1000, 300
# A bitmap is at most 85 inches a side, lest a huge graph fill the memory.
_OPTIONS = {"svg": "", "png": "-Gdpi=96 -Gsize=85,85", "pdf": "", "dot": ""}


@collector_paused()
def draw(
    root: Value,
    wrt: Value | None = None,
    *,
    view: View | None = None,
    title: str | None = None,
    every_op: bool = False,
    max_nodes: int | None = None,
    unfold: Any = (),
    focus: Any = None,
    row: int = 0,
    blanks: bool = False,
    time_limit: float = TIME_LIMIT,
) -> Picture:
    """Draw the backward pass from ``root``, and mark the paths to ``wrt``. No ``.grad`` changes.

    - ``view``: "graph" (a card on each edge), "layers" (a row for each stage, with gradient sizes
      on a log scale) or "units" (a small dense network, for one ``row`` of the batch). By default,
      whichever of the first two reads better.
    - ``every_op`` gives unnamed results boxes of their own.
    - ``max_nodes`` is the number of boxes beyond which the graph is folded, up to 1,000.
    - ``unfold`` opens modules, and ``focus`` shows only one module or the neighbours of a Value.
      Give a module as itself, by its path or by the name of its class.
    - ``blanks`` leaves out all that a learner should work out.
    - ``time_limit`` is for the layout, in seconds.

    >>> w, x = Value(0.5), mg.constant(1.5)
    >>> y = mg.tanh(w * x)
    >>> print(mg.draw(y, w).save("y.svg"))
    y.svg
    """
    record = Record(root, wrt, every_op=every_op or view == "units")
    return Picture(
        record,
        view=view,
        title=title,
        max_nodes=max_nodes,
        unfold=unfold,
        focus=focus,
        row=row,
        blanks=blanks,
        time_limit=time_limit,
    )


class Picture:
    """A picture of one record, with the options of `draw`. A notebook shows it."""

    def __init__(
        self,
        record: Record,
        *,
        view: View | None = None,
        title: str | None = None,
        max_nodes: int | None = None,
        unfold: Any = (),
        focus: Any = None,
        row: int = 0,
        blanks: bool = False,
        time_limit: float = TIME_LIMIT,
    ) -> None:
        if view not in (None, "graph", "layers", "units"):
            raise ValueError(f'view is "graph", "layers" or "units", not {view!r}')
        if max_nodes is not None and max_nodes not in range(4, MOST_NODES + 1):
            raise ValueError(f"max_nodes is a whole number from 4 to 1,000, not {max_nodes!r}")
        if not (isinstance(time_limit, int | float) and 0 < time_limit <= 86_400):
            raise ValueError(f"time_limit is in seconds, up to a day, not {time_limit!r}")
        self.time_limit = time_limit
        fault = None if blanks else first_fault(record)
        marked = fault.variable if fault else None
        self._network = Network(record, row) if view == "units" else None
        if self._network:
            self.view, scene = "units", Scene(record, None, [], [], [])
        else:
            folder = Folder(
                record, unfold if isinstance(unfold, list | tuple) else [unfold], focus, marked
            )
            budget = max_nodes and int(max_nodes)
            self.view = view or folder.best_view(budget)
            scene = folder.graph(budget) if self.view == "graph" else folder.layers(budget)

        self._sheet = Sheet(
            scene,
            wording.title(scene) if title is None else str(title),
            blanks,
            marked,
            f"The first infinity or NaN is at {wording.name(fault.variable)}: {fault.summary}."
            if fault
            else "",
        )

    @collector_paused()
    def _graph(self, **changes: Any) -> Digraph:
        sheet = replace(self._sheet, **changes)
        if self._network:
            return draw_units(sheet, self._network)
        return draw_cards(sheet) if self.view == "graph" else draw_layers(sheet)

    def to_graphviz(self) -> Digraph:
        """A new `graphviz.Digraph` of this picture, to restyle and hand back to `save`.

        >>> picture = mg.draw(mg.exp(Value(1.0)))
        >>> graph = picture.to_graphviz()
        >>> graph.graph_attr["bgcolor"] = "transparent"
        >>> print(picture.save("clear.png", graph))
        clear.png
        """
        return self._graph()

    @cached_property
    def source(self) -> str:
        """The picture in Graphviz's DOT language."""
        return str(self._graph().source)

    def svg(self) -> str:
        """The picture as the text of an SVG file."""
        return self._rendered([self.source], "svg")[0].decode()

    def save(self, path: str | os.PathLike[str], graph: Digraph | None = None) -> Path:
        """Write one file: .svg, .png, .pdf, .dot, or .html for the page that `player` makes.

        ``graph`` is a restyled `to_graphviz`. If the save fails, an old file stays as it was.
        """
        kind = _kind(path, *_OPTIONS, *["html"] * (graph is None))
        if kind == "html":
            content = self.player().html.encode()
        else:
            (content,) = self._rendered([self.source if graph is None else graph.source], kind)
        with replacing(path) as draft:
            draft.write_bytes(content)
        return Path(path)

    def player(self) -> Player:
        """The page that steps through both passes, to show in a notebook.

        >>> "<svg" in mg.draw(mg.exp(Value(1.0))).player().html
        True
        """
        scene, steps = self._sheet.scene, self._steps()
        notes = unit_notes(self._network) if self._network else script.notes_of(scene)
        (svg,) = self._rendered([self._graph(pen=Pen(tagged=True)).source], "svg")
        return Player(self._sheet.title, svg.decode(), steps, notes)

    def frames(self, path: str | os.PathLike[str]) -> list[Path]:
        """Save each step of the player as a numbered picture. Nothing moves from one to the next.

        >>> [path.name for path in mg.draw(mg.exp(Value(1.0))).frames("slides/step.svg")]
        ['step-01.svg', 'step-02.svg', 'step-03.svg', 'step-04.svg']
        """
        kind, steps, path = _kind(path, *_OPTIONS), self._steps(), Path(path)
        if len(steps) > MOST_FRAMES:
            raise ValueError(f"{len(steps):,} frames are more than {MOST_FRAMES}: lower max_nodes")
        captions = [_caption(step) for step in steps]
        width = max(width_of(caption, 24) for caption in captions) + 20
        waiting, sources = {key for step in steps for key in step.reveals}, []
        for step, caption in zip(steps, captions, strict=True):
            waiting -= set(step.reveals)
            cell = Pen().cell(caption, fixedsize="true", width=width, height=CAPTION_HEIGHT)
            sources.append(self._graph(pen=Pen(waiting, step.reveals), caption=cell).source)
        digits = max(2, len(str(len(steps))))
        paths = [path.with_stem(f"{path.stem}-{i + 1:0{digits}}") for i in range(len(steps))]
        contents = self._rendered(sources, kind)
        with ExitStack() as drafts:  # no frame is replaced until all are written
            for target, content in zip(paths, contents, strict=True):
                drafts.enter_context(replacing(target)).write_bytes(content)
        return paths

    def _steps(self) -> list[script.Step]:
        if self._sheet.blanks:
            raise ValueError("a picture with blanks has no steps: they would give the answers away")
        if self._network:
            return unit_steps(self._network)
        return script.steps_of(self._sheet.scene)

    def _rendered(self, sources: list[str], kind: str) -> list[bytes]:
        if kind == "dot":
            return [source.encode() for source in sources]
        files = render(sources, kind, _OPTIONS[kind], self.time_limit)
        return list(map(_for_browsers, files)) if kind == "svg" else files

    def _repr_svg_(self) -> str:
        # Graphviz's natural size suits a slide, and is too large for a notebook.
        def smaller(found: re.Match[str]) -> str:
            width, height = (round(0.65 * int(points)) for points in found.groups())
            return f'<svg width="{width}" height="{height}" style="max-width: 100%; height: auto"'

        return re.sub(r'<svg .*?width="(\d+)pt" height="(\d+)pt"', smaller, self.svg(), count=1)

    def __repr__(self) -> str:
        return for_terminal(f"<picture {self._sheet.title!r}: .save() writes it to a file>")


def _for_browsers(svg: bytes) -> bytes:
    """Make the picture fit the window, and drop the ids that would show as tooltips."""
    svg = svg.replace(b"<svg ", b'<svg style="max-width: 100%; max-height: 100vh" ', 1)
    return re.sub(rb"<title>.*</title>\n", b"", svg)


def _kind(path: str | os.PathLike[str], *known: str) -> str:
    kind = Path(path).suffix[1:].lower()
    if kind not in known:
        suffixes = ", ".join(f".{suffix}" for suffix in known)
        raise ValueError(
            f"cannot tell how to save {os.fspath(path)!r}: end it in one of {suffixes}"
        )
    return kind


def _caption(step: script.Step) -> str:
    working = ";   ".join(step.lines).replace(";   = ", " = ").replace("\n", " ")
    heading = wrapped(f"{step.phase.title()}: {step.heading}", 90, 1)
    return f"{heading}\n{wrapped(working, 90, 2)}"
