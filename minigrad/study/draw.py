"""`draw`: the backward pass as a picture, a page to step through, or frames for slides."""

from __future__ import annotations

import base64
import html
import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from minigrad.colours import theme_named
from minigrad.engine.value import Value
from minigrad.files import replacing
from minigrad.study.explain.entries import checked_index, split_entry
from minigrad.study.maths.terminal import for_terminal
from minigrad.study.maths.text import printable
from minigrad.study.page.player import Player
from minigrad.study.pictures import svg, wording
from minigrad.study.pictures.figure import Figure, View
from minigrad.study.pictures.folding import Folder
from minigrad.study.pictures.frames import stills
from minigrad.study.pictures.layouts import VIEWS, Layouts, drawn, first_legible
from minigrad.study.pictures.markup import Pen
from minigrad.study.pictures.render import TIME_LIMIT, Graphviz, GraphvizMissing, NoFont
from minigrad.study.pictures.subject import Subject
from minigrad.study.record.faults import first_fault
from minigrad.study.record.record import Record

if TYPE_CHECKING:
    from graphviz import Digraph

MOST_NODES = 1000
_KINDS = "svg", "png", "pdf", "dot"


def draw(
    root: Value,
    wrt: Value | None = None,
    *,
    view: View | None = None,
    mode: Literal["reverse", "forward"] = "reverse",
    entry: int | tuple[int, ...] | None = None,
    title: str | None = None,
    theme: Literal["light", "dark", "print"] = "light",
    digits: int | None = None,
    legend: bool = True,
    every_op: bool = False,
    max_nodes: int | None = None,
    unfold: Any = (),
    focus: Any = None,
    row: int = 0,
    blanks: bool = False,
    time_limit: float = TIME_LIMIT,
) -> Picture:
    """Draw the backward pass from ``root``, and mark the paths to ``wrt``. No ``.grad`` changes.

    The picture shows as much as stays legible on a slide, and says what it has folded.

    - ``view``: "graph" (a card on each edge), "circuit" (a gate for each op), "layers" (a row for
      each stage, with gradient sizes on a log scale) or "units" (a small dense network, for one
      ``row`` of the batch).
    - ``mode="forward"`` draws the tangents that spread from ``wrt``, in place of gradients.
    - ``entry`` follows one entry of a tensor, as ``wrt=W[1, 0]`` does.
    - ``title``, ``theme``, ``digits`` (significant ones) and ``legend`` set the look.
    - ``every_op`` gives unnamed results boxes of their own.
    - ``max_nodes`` is the number of boxes to draw, up to 1,000, however small the text gets.
    - ``unfold`` opens modules, and ``focus`` shows only one module or the neighbours of a Value.
      Give a module as itself, by its path or by the name of its class.
    - ``blanks`` leaves out all that a learner should work out.
    - ``time_limit`` is for each layout, in seconds.

    >>> w, x = Value(0.5), mg.constant(1.5)
    >>> y = mg.tanh(w * x)
    >>> print(mg.draw(y, w).save("y.svg"))
    y.svg
    """
    if entry is None:
        wrt, entry = split_entry(wrt, root)
    return Picture(
        Record(root, wrt, every_op=every_op or view == "circuit"),
        view=view,
        mode=mode,
        entry=entry,
        title=title,
        theme=theme,
        digits=digits,
        legend=legend,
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
        mode: str = "reverse",
        entry: Any = None,
        title: str | None = None,
        theme: str = "light",
        digits: int | None = None,
        legend: bool = True,
        max_nodes: int | None = None,
        unfold: Any = (),
        focus: Any = None,
        row: int = 0,
        blanks: bool = False,
        time_limit: float = TIME_LIMIT,
    ) -> None:
        _check_options(view, mode, digits, max_nodes, time_limit)
        fault = None if blanks else first_fault(record)
        index = _index(record, entry, mode)
        subject = Subject(
            record, index, mode == "forward", digits, fault.variable if fault else None
        )
        folder = Folder(subject, unfold if isinstance(unfold, list | tuple) else [unfold], focus)
        warnings = [record.changed_note]
        if fault:
            where = wording.name(fault.variable)
            warnings.insert(0, f"An infinity or NaN has its cause at {where}: {fault.summary}.")
        self.time_limit = time_limit
        self._layouts = Layouts(folder, view, max_nodes and int(max_nodes), row)
        self._title = title
        self._looks: dict[str, Any] = {
            "pen": Pen(theme_named(theme)),
            "legend": bool(legend),
            "blanks": bool(blanks),
            "warnings": tuple(filter(None, warnings)),
        }
        self._chosen: dict[str | None, Figure] = {}

    def _candidates(self, caption: str | None) -> Iterator[Figure]:
        for figure in self._layouts:
            title = wording.title(figure.scene) if self._title is None else str(self._title)
            yield replace(figure, title=title, caption=caption, **self._looks)

    def _figure(self, graphviz: Graphviz, caption: str | None = None) -> Figure:
        """The layout that reads best, with room for a caption if there is to be one."""
        if caption not in self._chosen:
            try:
                self._chosen[caption] = first_legible(graphviz, self._candidates(caption))
            except GraphvizMissing:  # nothing can be measured, but DOT text is still of use
                return next(self._candidates(caption))
        return self._chosen[caption]

    @property
    def figure(self) -> Figure:
        """What was chosen to be drawn, and how."""
        with Graphviz(self.time_limit) as graphviz:
            return self._figure(graphviz)

    @property
    def view(self) -> View:
        return self.figure.view

    def to_graphviz(self) -> Digraph:
        """A new `graphviz.Digraph` of this picture, to restyle and hand back to `save`.

        >>> picture = mg.draw(mg.exp(Value(1.0)))
        >>> graph = picture.to_graphviz()
        >>> graph.graph_attr["bgcolor"] = "transparent"
        >>> print(picture.save("clear.png", graph))
        clear.png
        """
        return drawn(self.figure)

    @property
    def source(self) -> str:
        """The picture in Graphviz's DOT language."""
        return str(self.to_graphviz().source)

    def svg(self) -> str:
        """The picture as the text of an SVG file."""
        with Graphviz(self.time_limit) as graphviz:
            return _file(graphviz, drawn(self._figure(graphviz)), "svg").decode()

    def html(self) -> str:
        """The picture as an HTML image that shrinks to fit its place.

        >>> mg.draw(mg.exp(Value(1.0))).html()
        '<img src="data:image/svg+xml;base64,...'
        """
        text = self.svg()
        width = round(svg.IN_A_NOTEBOOK * svg.size_of(text)[0])
        return (
            f'<img src="data:image/svg+xml;base64,{base64.b64encode(text.encode()).decode()}" '
            f'alt="{html.escape(printable(self.figure.title))}" width="{width}" '
            'style="max-width: 100%; height: auto">'
        )

    def save(self, path: str | os.PathLike[str], graph: Digraph | None = None) -> Path:
        """Write one file: .svg, .png, .pdf, .dot, or .html for the page that `player` makes.

        ``graph`` is a restyled `to_graphviz`. If the save fails, an old file stays as it was.
        """
        kind = _kind(path, *_KINDS, "html") if graph is None else _kind(path, *_KINDS)
        if kind == "html":
            content = self.player().html.encode()
        else:
            with Graphviz(self.time_limit) as graphviz:
                chosen = drawn(self._figure(graphviz)) if graph is None else graph
                content = _file(graphviz, chosen, kind)
        with replacing(path) as draft:
            draft.write_bytes(content)
        return Path(path)

    def player(self) -> Player:
        """The live page, to show in a notebook: step through both passes, and change any input.

        >>> mg.draw(mg.exp(Value(1.0))).player().html
        '<!DOCTYPE html>...'
        """
        with Graphviz(self.time_limit) as graphviz:
            return Player(self._figure(graphviz), graphviz)

    def frames(self, path: str | os.PathLike[str]) -> list[Path]:
        """Save each step of the player as a numbered picture. Nothing moves from one to the next.

        >>> [path.name for path in mg.draw(mg.exp(Value(1.0))).frames("slides/step.svg")]
        ['step-01.svg', 'step-02.svg', 'step-03.svg', 'step-04.svg']
        """
        kind, path = _kind(path, *_KINDS), Path(path)
        with Graphviz(self.time_limit) as graphviz:
            figures = stills(self._figure(graphviz, caption=""))
            contents = [_file(graphviz, drawn(figure), kind) for figure in figures]
        digits = max(2, len(str(len(contents))))
        paths = [path.with_stem(f"{path.stem}-{i + 1:0{digits}}") for i in range(len(contents))]
        with ExitStack() as drafts:  # no frame is replaced until all are written
            for target, content in zip(paths, contents, strict=True):
                drafts.enter_context(replacing(target)).write_bytes(content)
        return paths

    def _repr_svg_(self) -> str:
        return svg.for_a_cell(self.svg())

    def _repr_png_(self) -> tuple[bytes, dict[str, int]] | None:
        """A notebook that is not trusted shows no SVG."""
        with Graphviz(self.time_limit) as graphviz:
            graph = drawn(self._figure(graphviz))
            try:
                png = _file(graphviz, graph, "png")
            except NoFont:
                return None
        points = int.from_bytes(png[16:20]) * 72 / 96  # its header holds its width in pixels
        return png, {"width": round(svg.IN_A_NOTEBOOK * points)}

    def __repr__(self) -> str:
        title = next(self._candidates(None)).title
        return for_terminal(f"<picture {title!r}: .save() writes it to a file>")


def _check_options(view: Any, mode: Any, digits: Any, max_nodes: Any, time_limit: Any) -> None:
    if view not in (None, *VIEWS):
        raise ValueError(f'view is "graph", "circuit", "layers" or "units", not {view!r}')
    if mode not in ("reverse", "forward"):
        raise ValueError(f'a picture\'s mode is "reverse" or "forward", not {mode!r}')
    if view == "units" and mode == "forward":
        raise ValueError('view="units" shows δs, which forward mode has none of: try "circuit"')
    is_whole = isinstance(digits, Integral) and not isinstance(digits, bool)
    if digits is not None and not (is_whole and 1 <= digits <= 17):
        raise ValueError(f"digits is a whole number from 1 to 17, not {digits!r}")
    if max_nodes is not None and max_nodes not in range(4, MOST_NODES + 1):
        raise ValueError(f"max_nodes is a whole number from 4 to 1,000, not {max_nodes!r}")
    if not (isinstance(time_limit, Real) and 0 < float(time_limit) <= 86_400):
        raise ValueError(f"time_limit is in seconds, up to a day, not {time_limit!r}")


def _index(record: Record, entry: Any, mode: str) -> tuple[int, ...]:
    """The entry of ``wrt`` that is followed, or () for all of it."""
    wrt = record.wrt
    if wrt is None:
        if entry is not None or mode == "forward":
            option = "entry" if entry is not None else 'mode="forward"'
            raise ValueError(f"{option} needs wrt, the input to follow: draw(root, wrt, ...)")
        return ()
    if entry is not None:
        return checked_index(entry, wrt)
    if mode == "forward" and np.size(wrt.value) != 1:
        raise ValueError(
            f"forward mode moves one number at a time, but {wrt.name} has shape {wrt.shape}: "
            f"choose an entry, such as {wrt.name}[{', '.join('0' * len(wrt.shape))}]"
        )
    return (0,) * len(wrt.shape) if mode == "forward" else ()


def _file(graphviz: Graphviz, graph: Digraph, kind: str) -> bytes:
    source = str(graph.source)
    if kind == "dot":
        return source.encode()
    if kind == "svg":
        return svg.for_browsers(graphviz.render(source, kind).decode()).encode()
    graphviz.check_fonts()
    return graphviz.render(source, kind)


def _kind(path: str | os.PathLike[str], *known: str) -> str:
    kind = Path(path).suffix[1:].lower()
    if kind not in known:
        suffixes = ", ".join(f".{suffix}" for suffix in known)
        raise ValueError(
            f"cannot tell how to save {os.fspath(path)!r}: end it in one of {suffixes}"
        )
    return kind
