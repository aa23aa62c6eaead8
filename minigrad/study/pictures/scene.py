"""What a picture shows: boxes that stand for variables, and arrows that stand for edges."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from minigrad.study.pictures.subject import Subject, size
from minigrad.study.record.variables import Edge, Variable

#: So many contributions to one variable are measured, at most.
MOST_MEASURED = 1000


@dataclass(eq=False)
class Box:
    """One variable, or several that were folded. It shows the numbers of the last."""

    members: list[Variable]
    # A "pair" is two rows in one, a "step" is one time step of a recurrence, a "run" is a stretch
    # of rows, and the "rest" is all that a node budget left out.
    kind: Literal["variable", "module", "pair", "step", "run", "rest"] = "variable"
    module: Any = None  # the one whose call made these variables
    path: str = ""  # that module's path in the model, or the number of the time step
    parts: tuple[Box, ...] = ()  # of a pair or a run
    key: str = ""  # its id in DOT, which never holds a user's text

    @property
    def shown(self) -> Variable:
        return self.members[-1]


@dataclass(eq=False)
class Arrow:
    """The edges between two boxes."""

    result: Box
    source: Box
    edges: list[Edge] = field(default_factory=list)  # none if the source is used as a constant
    key: str = ""

    @property
    def edge(self) -> Edge | None:
        """The edge, if this is a single one between two variables that are shown as themselves."""
        if len(self.edges) != 1 or len(self.result.members) != 1:
            return None
        return self.edges[0] if self.edges[0].source is self.source.shown else None


class Scene:
    def __init__(
        self, subject: Subject, boxes: list[Box], arrows: list[Arrow], folded: list[str]
    ) -> None:
        self.subject = subject
        self.boxes = boxes  # in forward order
        self.folded = folded  # sentences that say what is not shown
        for arrow in arrows if subject.is_forward else ():
            arrow.edges = list(filter(subject.carries, arrow.edges))
        #: In the order in which derivatives pass along them, and then those of constants.
        self.arrows = sorted(arrows, key=self._turn)
        self._arriving: dict[Box, list[Arrow]] = defaultdict(list)
        for i, box in enumerate(boxes):
            box.key = f"v{i}"
        for i, arrow in enumerate(self.arrows):
            arrow.key = f"e{i}"
            if arrow.edges:
                self._arriving[self.ends(arrow)[1]].append(arrow)

    def _turn(self, arrow: Arrow) -> float:
        if not arrow.edges:
            return np.inf
        return -arrow.edges[0].order if self.subject.is_forward else arrow.edges[0].order

    def ends(self, arrow: Arrow) -> tuple[Box, Box]:
        """The box that a derivative leaves along this arrow, and the one that it reaches."""
        if self.subject.is_forward:
            return arrow.source, arrow.result
        return arrow.result, arrow.source

    def on_path(self, arrow: Arrow) -> bool:
        return any(edge.source in self.subject.between for edge in arrow.edges)

    def arriving(self, box: Box) -> list[Arrow]:
        return self._arriving[box]

    def reaching_shown(self, arrow: Arrow) -> list[Edge]:
        """The edges of an arrow that arrive at the variable which its box shows."""
        shown = self.ends(arrow)[1].shown
        return [edge for edge in arrow.edges if self.subject.ends(edge)[1] is shown]

    def columns(self) -> dict[Box, int]:
        """How many boxes lie between each box and the root, by the longest way."""
        sources = defaultdict(list)
        for arrow in self.arrows:
            sources[arrow.result].append(arrow.source)
        columns = dict.fromkeys(self.boxes, 0)
        for box in reversed(self.boxes):
            for source in sources[box]:
                columns[source] = max(columns[source], columns[box] + 1)
        return columns


def arrows_among(
    boxes: list[Box],
    elsewhere: Callable[[Box, Variable], Box | None] = lambda box, source: None,
) -> list[Arrow]:
    """The arrows from these boxes to their inputs. ``elsewhere`` places one that is in no box."""
    home = {member: box for box in boxes for member in box.members}
    edges: dict[tuple[Box, Box, Edge | None], list[Edge]] = defaultdict(list)
    for box in boxes:
        # The two edges of x·x stay apart, but not a hundred of them.
        uses = Counter(edge.source for edge in box.shown.outgoing if box.kind == "variable")
        for member in box.members:
            for edge in member.outgoing:
                source = home.get(edge.source) or elsewhere(box, edge.source)
                if source and source is not box:
                    apart = 0 < uses.get(edge.source, 0) <= 4 and source.kind != "rest"
                    edges[box, source, edge if apart else None].append(edge)
            for constant in _constant_inputs(member) if box.kind != "run" else ():
                if home.get(constant, box) is not box:
                    edges.setdefault((box, home[constant], None), [])
    return [Arrow(result, source, along) for (result, source, _), along in edges.items()]


def _constant_inputs(variable: Variable) -> list[Variable]:
    reached = {edge.source for edge in variable.outgoing}
    return [source for source in variable.inputs if source not in reached]


def largest(subject: Subject, edges: list[Edge], count: int) -> list[Edge]:
    """Of the first edges, those that contribute most, in the order of the backward pass."""
    measured = edges[:MOST_MEASURED]
    sizes = {edge: size(subject.recorded(subject.contribution(edge))) for edge in measured}
    kept = heapq.nlargest(count, measured, key=sizes.__getitem__)
    return sorted(kept, key=lambda edge: edge.order)
