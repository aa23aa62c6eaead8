"""What a picture shows: boxes that stand for variables, and links that stand for edges."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from minigrad.study.maths.text import norm
from minigrad.study.record.record import Record
from minigrad.study.record.variables import Edge, Variable

#: So many contributions to one tensor are measured, at most.
MOST_MEASURED = 1000


@dataclass(eq=False)
class Box:
    """One variable, or several that were folded. It shows the numbers of the last."""

    members: list[Variable]
    # A "pair" is two rows in one, a "run" is a stretch of rows, and the "rest" is all that a node
    # budget left out.
    kind: Literal["variable", "module", "pair", "run", "rest"] = "variable"
    module: Any = None  # the one whose call made these variables
    path: str = ""  # that module's path in the model
    parts: tuple[Box, ...] = ()  # of a pair
    key: str = ""  # its id in DOT, which never holds a user's text

    @property
    def face(self) -> Variable:
        return self.members[-1]


@dataclass(eq=False)
class Link:
    """The edges along which gradient flows from one box to another."""

    result: Box
    source: Box
    edges: list[Edge] = field(default_factory=list)  # none if the source is used as a constant
    key: str = ""

    @property
    def edge(self) -> Edge | None:
        """The edge, if this is a single one from a variable that is shown as itself."""
        return self.edges[0] if len(self.edges) == 1 and len(self.result.members) == 1 else None


@dataclass
class Scene:
    record: Record
    wrt: Variable | None
    boxes: list[Box]  # in forward order
    links: list[Link]
    folded: list[str]  # sentences that say what is not shown

    def __post_init__(self) -> None:
        self.links.sort(key=lambda link: link.edges[0].order if link.edges else np.inf)
        for i, box in enumerate(self.boxes):
            box.key = f"v{i}"
        for i, link in enumerate(self.links):
            link.key = f"e{i}"

    @cached_property
    def between(self) -> set[Variable]:
        """The variables on the paths from the root to ``wrt``."""
        return set(self.record.between()) if self.wrt else set()

    def on_path(self, link: Link) -> bool:
        return any(edge.source in self.between for edge in link.edges)

    def arriving(self, box: Box) -> list[Link]:
        return [link for link in self.links if link.source is box and link.edges]

    def leaving(self, box: Box) -> list[Link]:
        return [link for link in self.links if link.result is box and link.edges]


def links_among(
    boxes: list[Box],
    elsewhere: Callable[[Box, Variable], Box | None] = lambda box, source: None,
) -> list[Link]:
    """The links out of these boxes. ``elsewhere`` places an input that is in none of them."""
    home = {member: box for box in boxes for member in box.members}
    links: dict[tuple[Box, Box, Edge | None], Link] = {}
    for box in boxes:
        # The two edges of x·x stay apart, but not a hundred of them.
        uses = Counter(edge.source for edge in box.face.outgoing if box.kind == "variable")
        for member in box.members:
            for edge in member.outgoing:
                source = home.get(edge.source) or elsewhere(box, edge.source)
                if source and source is not box:
                    apart = 0 < uses[edge.source] <= 4 and source.kind != "rest"
                    ends = (box, source, edge if apart else None)
                    links.setdefault(ends, Link(box, source)).edges.append(edge)
            reached = {edge.source for edge in member.outgoing}
            for variable in member.inputs if box.kind != "run" else []:
                if variable not in reached and home.get(variable, box) is not box:
                    links.setdefault((box, home[variable], None), Link(box, home[variable]))
    return list(links.values())


@np.errstate(all="ignore")
def total(edges: Sequence[Edge]) -> Any:
    """What these edges, which end at one variable, contribute together."""
    if len(edges) == len(edges[0].source.incoming):
        return edges[0].source.grad
    return sum(edge.contribution for edge in edges)


def largest(edges: list[Edge], count: int) -> list[Edge]:
    """The edges that contribute most, in the order of the backward pass."""
    if edges and edges[0].source.shape:  # each of n reads of an entry would cost n to measure
        edges = edges[:MOST_MEASURED]
    kept = heapq.nlargest(count, edges, key=lambda edge: size(edge.contribution))
    return sorted(kept, key=lambda edge: edge.order)


def size(*arrays: Any) -> float:
    """The norm of all these entries together."""
    if len(arrays) == 1 and isinstance(arrays[0], float):  # a graph of scalars has very many
        return abs(float(arrays[0]))
    return norm(arrays[0] if len(arrays) == 1 else list(map(norm, arrays)))
