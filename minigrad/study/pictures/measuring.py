"""How a finished layout would read: the size of its text, and whether an edge crosses a box."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

import numpy as np

from minigrad.study.pictures.markup import MARGIN, TEXT
from minigrad.study.pictures.render import Graphviz

SLIDE, CELL = (1280, 720), 850  # pixels
ON_A_SLIDE, IN_A_CELL = 14, 10  # the least size of ordinary text, in pixels

#: The points that a picture may take up.
WIDTH = TEXT * min(SLIDE[0] / ON_A_SLIDE, CELL / IN_A_CELL)
HEIGHT = TEXT * SLIDE[1] / ON_A_SLIDE

_INSET = 7  # points by which an edge may graze a box, as it does at a port
_ALONG = np.linspace(0, 1, 33)[:, None]
_BEZIER = np.hstack([c * _ALONG**i * (1 - _ALONG) ** (3 - i) for i, c in enumerate((1, 3, 3, 1))])


class Measurement(NamedTuple):
    width: float
    height: float
    is_crossed: bool

    @property
    def scale(self) -> float:
        """1 if the text is just large enough, and more if there is room to spare."""
        return min(WIDTH / self.width, HEIGHT / self.height)

    @property
    def is_legible(self) -> bool:
        return self.scale >= 1 and not self.is_crossed


def measure(graphviz: Graphviz, source: str) -> Measurement:
    layout = json.loads(graphviz.render(source, "json0"), strict=False)
    left, bottom, right, top = map(float, layout["bb"].split(","))
    room = 2 * MARGIN + 1  # a file's size is rounded up
    return Measurement(right - left + room, top - bottom + room, _is_crossed(layout))


def _is_crossed(layout: dict[str, Any]) -> bool:
    edges = [e for e in layout.get("edges", []) if "pos" in e and e.get("style") != "invis"]
    if not edges:
        return False
    points = np.vstack([_points(edge["pos"]) for edge in edges])
    for node in layout["objects"]:
        if "pos" in node:
            half = 36 * np.array([float(node["width"]), float(node["height"])]) - _INSET
            offsets = np.abs(points - _pair(node["pos"])) / np.maximum(half, 1e-9)
            is_round = node.get("shape") == "circle"
            if np.any(np.linalg.norm(offsets, 2 if is_round else np.inf, axis=1) < 1):
                return True
    return False


def _pair(text: str) -> list[float]:
    return [float(x) for x in text.split(",")]


def _points(spline: str) -> Any:
    """Points along a spline. Those marked s and e are the tips of its arrows."""
    words = spline.replace(";", " ").split()
    controls = np.array([_pair(word) for word in words if word[0] not in "se"])
    return np.vstack([_BEZIER @ controls[i : i + 4] for i in range(0, len(controls) - 3, 3)])
