"""The pictures of a page: the one that was asked for, and the inside of each folded box."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from minigrad.study.page.live.network import tagged
from minigrad.study.page.live.paints import paints_of
from minigrad.study.page.live.subject import LiveSubject
from minigrad.study.page.notes import Notes
from minigrad.study.pictures import wording
from minigrad.study.pictures.figure import Figure
from minigrad.study.pictures.folding import Folder
from minigrad.study.pictures.frames import frames_of
from minigrad.study.pictures.layouts import Layouts, drawn
from minigrad.study.pictures.markup import Pen, clipped
from minigrad.study.pictures.render import Graphviz
from minigrad.study.pictures.scene import Box
from minigrad.study.pictures.subject import Subject
from minigrad.study.pictures.svg import for_browsers

_MOST_SCENES, _MOST_BOXES = 40, 16  # in all; and inside one fold, which may have folds of its own
_MOST_OPENED = 5000  # variables in a fold
_MOST_NESTED = 1000  # variables in all the folds within folds


class Scenes:
    """Figures as ``subject`` tells them."""

    def __init__(self, figure: Figure, subject: Subject, graphviz: Graphviz) -> None:
        self.subject, self.notes, self._graphviz = subject, Notes(subject), graphviz
        self._figures = [figure]
        self._nested = 0
        self.network = figure.network
        if self.network and isinstance(subject, LiveSubject):
            self.network = tagged(self.network, subject)

    def as_json(self) -> list[dict[str, Any]]:
        return [self._scene(figure) for figure in self._figures]  # which grow, fold by fold

    def _scene(self, plain: Figure) -> dict[str, Any]:
        subject, scene = self.subject, copy.copy(plain.scene)
        scene.subject = subject
        # The page has its own colours, and warns of a fault when its step has come.
        figure = replace(
            plain, scene=scene, network=self.network, pen=Pen(tagged=True), warnings=()
        )
        steps = [frame._asdict() for frame in frames_of(figure)]
        svg = for_browsers(self._graphviz.render(str(drawn(figure).source), "svg").decode())
        return {
            "title": figure.title,
            "svg": svg[svg.index("<svg") :],
            "steps": steps,
            "boxes": dict(self._units()) | {box.key: self._box(plain, box) for box in scene.boxes},
            "paints": paints_of(figure, subject) if isinstance(subject, LiveSubject) else [],
        }

    def _units(self) -> Iterator[tuple[str, dict[str, Any]]]:
        network = self.network
        if network is None:
            return
        for column, names in enumerate(network.names):
            for unit, name in enumerate(names):
                at = f"{column}_{unit}"
                box = {
                    "name": f"{name}, in layer {column}" if column else f"{name}, an input",
                    "note": self.notes.of_unit(network, column, unit) if column else None,
                    "noted": [f"u{at}-grad", f"w{at}_0-grad", f"b{at}-grad"],
                    "opens": None,
                }
                yield f"u{at}", box

    def _box(self, figure: Figure, box: Box) -> dict[str, Any]:
        return {
            "name": clipped(wording.heading(self.subject, box), 200),
            "note": None if box.kind == "rest" else self.notes.of_variable(box.shown),
            "noted": [f"{box.key}-{part}" for part in ("value", "grad", "entries")],
            "opens": self._opened(figure, box),
        }

    def _opened(self, figure: Figure, box: Box) -> int | None:
        """The number of the scene that shows the inside of a box."""
        if not 1 < len(box.members) <= _MOST_OPENED or len(self._figures) >= _MOST_SCENES:
            return None
        if figure is not self._figures[0]:
            self._nested += len(box.members)
            if self._nested > _MOST_NESTED:
                return None
        folder = Folder(figure.subject, (), None).inside(box)
        view = figure.view if len(folder.variables) > _MOST_BOXES else "graph"
        inside = next(iter(Layouts(folder, view, _MOST_BOXES, 0)))
        if any(part.members == box.members for part in inside.scene.boxes):
            return None
        title = f"Inside {clipped(wording.heading(figure.subject, box), 60)}"
        style = inside.style._replace(narrow=True)
        self._figures.append(replace(inside, title=title, legend=figure.legend, style=style))
        return len(self._figures) - 1
