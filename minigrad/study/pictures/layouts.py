"""The ways to draw a subject, from the fullest to the most compact, and the choice among them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, product
from typing import TYPE_CHECKING

import numpy as np

from minigrad.study.pictures import grids
from minigrad.study.pictures.cards import draw_cards, is_side_arrow
from minigrad.study.pictures.circuit import draw_circuit
from minigrad.study.pictures.figure import Figure, Style, View
from minigrad.study.pictures.folding import Folder
from minigrad.study.pictures.layers import draw_layers
from minigrad.study.pictures.measuring import measure
from minigrad.study.pictures.network.dense import Network, NotANetwork
from minigrad.study.pictures.network.finding import find_network
from minigrad.study.pictures.render import Graphviz
from minigrad.study.pictures.scene import Scene
from minigrad.study.pictures.units import draw_units

if TYPE_CHECKING:
    from graphviz import Digraph

VIEWS = {"graph": draw_cards, "circuit": draw_circuit, "layers": draw_layers, "units": draw_units}

# Beyond these counts a layout has no chance, so Graphviz is spared the work.
_BOXES, _CARDS, _COLUMNS = 32, 24, 7  # in the graph view
_GATES, _GATES_IN_A_LINE, _TENSORS = 64, 13, 10  # in a circuit
_WEIGHTS, _CIRCLES = 32, 6  # in one layer of the units view
_ROWS = 34, 30, 26, 22, 17, 12, 8
_MOST_NODES = 150_000  # among which a network is sought unasked


def drawn(figure: Figure) -> Digraph:
    return VIEWS[figure.view](figure)


def first_legible(graphviz: Graphviz, figures: Iterable[Figure]) -> Figure:
    """The first that is legible; or, if none is, the one that comes nearest."""
    scores: list[tuple[float, Figure]] = []
    tried = set()
    for candidate in figures:
        if len(candidate.scene.boxes) > _GATES:  # asked for by max_nodes, and slow to lay out
            return candidate
        curved = replace(candidate, style=candidate.style._replace(curved=True))
        for figure in candidate, curved:
            source = drawn(figure).source
            if source in tried:
                break
            tried.add(source)
            measured = measure(graphviz, source)
            if measured.is_legible:
                return figure
            scores.append((measured.scale / (2 if measured.is_crossed else 1), figure))
            if measured.scale < 1:  # curves mend only a crossing
                break
    return max(scores, key=lambda scored: scored[0])[1]


class Layouts:
    """Figures of what a folder holds. Each is made only when the one before has failed."""

    def __init__(self, folder: Folder, view: View | None, max_nodes: int | None, row: int) -> None:
        self.folder, self.view, self.max_nodes, self.row = folder, view, max_nodes, row
        self.subject = folder.subject
        self.count = len(folder.variables)
        self.has_tensors = any(np.size(variable.value) > 1 for variable in folder.variables)
        self.network = find_network(folder.record, row) if view == "units" else None

    def __iter__(self) -> Iterator[Figure]:
        if self.network:
            return self._units(self.network)
        if self.max_nodes:
            return self._budgeted(self.max_nodes)
        if self.view == "layers":
            return self._rows()
        if self.view == "circuit":
            return self._gates()
        if self.view == "graph":
            return chain(self._cards(), self._paths(), self._wrapped(), self._folded())
        return self._any_view()

    def _any_view(self) -> Iterator[Figure]:
        folder = self.folder
        yield from self._cards()
        if folder.recurrences:
            yield from self._rows()
        if self.count <= _BOXES:
            yield from self._paths()
        if not self.has_tensors:
            yield from self._as_network()
        if self.count > _BOXES:
            yield from self._paths()
        yield from self._wrapped()
        if not self.has_tensors and self.count <= _GATES:
            yield from _as_circuit(folder.whole())
        if not (self.has_tensors or folder.is_deep):
            yield from self._folded()
        yield from self._rows()

    def _budgeted(self, most: int) -> Iterator[Figure]:
        """The user chose how much to show, so only the style is left to choose."""
        is_for_rows = self.count > most and (self.has_tensors or self.folder.is_deep)
        if self.view == "layers" or (self.view is None and is_for_rows):
            yield from _as_rows(self.folder.rows(most, is_asked=True))
            return
        scene = self.folder.boxes(most)
        is_small = len(scene.boxes) <= _BOXES
        plain = Style(narrow=True, curved=True, tensors="grids" if is_small else "norms")
        if self.view == "circuit":
            yield from _as_circuit(scene) if is_small else []
            yield Figure("circuit", scene, plain)
        else:
            yield from (figure for figure in _as_cards(scene) if figure.style.side_labels)
            yield Figure("graph", scene, plain)

    def _cards(self) -> Iterator[Figure]:
        if self.count <= _BOXES:
            yield from _as_cards(self.folder.whole())

    def _paths(self) -> Iterator[Figure]:
        if self.subject.wrt and 1 < len(self.folder.on_paths) < min(self.count, _BOXES):
            yield from _as_cards(self.folder.paths())

    def _wrapped(self) -> Iterator[Figure]:
        """A long chain of cards, on two or three lines."""
        if self.count > _BOXES:
            return
        scene = self.folder.whole()
        for lines in _line_counts(scene, _COLUMNS, 2 if self.has_tensors else 3):
            if lines > 1 and _cards_of(scene) <= _CARDS:
                yield Figure("graph", scene, Style(narrow=True, lines=lines))

    def _folded(self) -> Iterator[Figure]:
        plain = Style(narrow=True, curved=True, tensors="norms")
        for most in (16, 12, 8, 6, 4) if self.folder.closed else (8, 6, 4):
            scene = self.folder.boxes(most)
            yield from _as_cards(scene)
            is_cut_short = any(box.kind == "rest" for box in scene.boxes)
            for lines in [1] if is_cut_short else _line_counts(scene, _COLUMNS, 3):
                yield Figure("graph", scene, plain._replace(lines=lines))

    def _gates(self) -> Iterator[Figure]:
        if self.count <= _GATES:
            yield from _as_circuit(self.folder.whole())
        if self.subject.wrt and 1 < len(self.folder.on_paths) < min(self.count, _GATES):
            yield from _as_circuit(self.folder.paths())
        for most in 24, 16, 10, 6:
            if most < self.count:
                yield from _as_circuit(self.folder.boxes(most))

    def _rows(self) -> Iterator[Figure]:
        for most in _ROWS:
            yield from _as_rows(self.folder.rows(most))

    def _as_network(self) -> Iterator[Figure]:
        subject = self.subject
        is_huge = len(subject.record.graph.values) > _MOST_NODES
        if is_huge or subject.is_forward or subject.fault or self.folder.is_steered:
            return
        try:
            network = find_network(subject.record, self.row)
        except NotANetwork:
            return
        if len(network.layers) > 1 and max(network.widths[1:]) > 1:
            yield from self._units(network)

    def _units(self, network: Network) -> Iterator[Figure]:
        scene = Scene(self.subject, [], [], [])
        if max(layer.weights.value.size for layer in network.layers) <= _WEIGHTS:
            yield Figure("units", scene, Style(), network)
        if max(network.widths) <= _CIRCLES:
            yield Figure("units", scene, Style(side_labels=False), network)
        yield Figure("units", scene, Style(side_labels=False, narrow=True), network)


def _cards_of(scene: Scene, side_labels: bool = True) -> int:
    flowing = [arrow for arrow in scene.arrows if arrow.edges]
    return sum(side_labels or not is_side_arrow(scene, arrow) for arrow in flowing)


def _length(scene: Scene) -> int:
    return max(scene.columns().values()) + 1


def _line_counts(scene: Scene, columns: int, most: int) -> range:
    """On how many lines a scene might fit, if each holds at most so many columns."""
    fewest = -(-_length(scene) // columns)
    return range(fewest, min(fewest + 2, most, _length(scene) // 2 or 1) + 1)


def _tensor_styles(scene: Scene) -> list[Style]:
    shapes = [box.shown.shape for box in scene.boxes if np.size(box.shown.value) > 3]
    has_grids = any(map(grids.fits_a_grid, shapes))
    return [Style(), Style(tensors="maps")] if has_grids else [Style()]


def _as_cards(scene: Scene) -> Iterator[Figure]:
    length = _length(scene)
    room = _COLUMNS - any(np.size(box.shown.value) > 3 for box in scene.boxes)
    for plain, side_labels in product(_tensor_styles(scene), (True, False)):
        if length > room or _cards_of(scene, side_labels) > _CARDS:
            continue
        wide = plain._replace(side_labels=side_labels)
        if length < room - 1:
            yield Figure("graph", scene, wide)
        yield Figure("graph", scene, wide._replace(narrow=True))
        if length <= 3 and side_labels:
            yield Figure("graph", scene, wide._replace(narrow=True, downward=True))


def _as_circuit(scene: Scene) -> Iterator[Figure]:
    tensors = sum(np.size(box.shown.value) > 3 for box in scene.boxes)
    styles = _tensor_styles(scene) if tensors <= _TENSORS else []
    for plain in styles + [Style(tensors="norms")] * bool(tensors):
        compact = plain._replace(narrow=True, curved=True)
        for lines in _line_counts(scene, _GATES_IN_A_LINE, 6) or [1]:
            if lines == 1:
                yield Figure("circuit", scene, plain)
            yield Figure("circuit", scene, compact._replace(lines=lines))
        if _length(scene) <= 5:
            yield Figure("circuit", scene, compact._replace(downward=True))


def _as_rows(scene: Scene) -> Iterator[Figure]:
    if len(scene.boxes) <= 17:
        yield Figure("layers", scene, Style(tensors="maps"))
    yield Figure("layers", scene, Style(tensors="norms"))
