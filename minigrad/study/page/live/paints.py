"""The parts of a picture that show numbers by a shade or a length, for js/paints.js to redo."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from minigrad.study.page.live.places import place_of, places_of
from minigrad.study.page.live.subject import LiveSubject
from minigrad.study.pictures import grids, layers
from minigrad.study.pictures.figure import Figure
from minigrad.study.pictures.scene import Box
from minigrad.study.pictures.units import thickest_line

Paint = dict[str, Any]


def paints_of(figure: Figure, subject: LiveSubject) -> list[Paint]:
    paints = [paint for box in figure.scene.boxes for paint in _shadings(figure, subject, box)]
    if figure.view == "layers":
        paints.append(_bars(figure, subject))
    for column, layer in enumerate(figure.network.layers if figure.network else [], 1):
        weights = layer.weights.value
        keys = [f"w{column}_{j}_{i}-line" for j, i in np.ndindex(weights.shape)]
        thickest = thickest_line(layer)
        paints.append(
            {"kind": "lines", "keys": keys, "places": places_of(weights), "thickest": thickest}
        )
    return paints


def _shadings(figure: Figure, subject: LiveSubject, box: Box) -> Iterator[Paint]:
    shown, theme = box.shown, figure.theme
    if box.kind == "rest" or not grids.shows_inside(figure, shown.shape):
        return
    is_grid = grids.has_grid(figure, shown.shape)
    marks = subject.tangent(shown) if subject.entry else None
    cells = np.arange(np.size(shown.value))[None]
    if not is_grid:
        kept = 0 if marks is None else int(np.argmax(subject.recorded(marks) != 0))
        cells = grids.places_shown(shown.shape, kept)

    def in_cells(tags: Any) -> Any:
        return np.where(cells == grids.GAP, -1, np.array(place_of(np.ravel(tags)))[cells]).tolist()

    for part, tags, pale, dark in (
        ("value", subject.value(shown), theme.value, theme.muted),
        ("entries", subject.derivative(shown), theme.gradient_strong, theme.gradient_bar),
    ):
        if tags is not None:
            yield {
                "kind": "grid" if is_grid else "map",
                "key": f"{box.key}-{part}",
                "places": in_cells(tags),
                "marks": None if marks is None else in_cells(marks),
                "palette": [x.lower() for x in grids.palette(theme, pale if is_grid else dark)],
            }


def _bars(figure: Figure, subject: LiveSubject) -> Paint:
    derivatives = {box.key: subject.derivative(box.shown) for box in figure.scene.boxes}
    sizes = {key: subject.size(tags) for key, tags in derivatives.items() if tags is not None}
    return {
        "kind": "bars",
        "keys": [f"{key}-bar" for key in sizes],
        "places": places_of(*sizes.values()),
        "ticks": list(layers.ticks_of(figure.scene)),
        "width": layers.BAR,
    }
