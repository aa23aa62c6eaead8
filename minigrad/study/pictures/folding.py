"""Choosing what to show of a graph: by module first, then down to a budget of boxes."""

from __future__ import annotations

import heapq
from collections import deque
from collections.abc import Sequence
from typing import Any

from minigrad.engine.value import Value
from minigrad.study.pictures import modules
from minigrad.study.pictures.rows import in_pairs, in_runs, without_leaves
from minigrad.study.pictures.scene import Box, Link, Scene, largest, links_among, size
from minigrad.study.record.record import Record
from minigrad.study.record.variables import Variable

#: What still reads well on a slide: boxes, the cards between them, their columns, and rows.
BOXES, CARDS, COLUMNS, TENSOR_COLUMNS, ROWS = 32, 64, 8, 6, 48
#: Modules are opened until a picture has this many boxes.
ENOUGH = 12


class Folder:
    """The part of a record that is in focus, and the ways to make it fit."""

    def __init__(
        self, record: Record, unfold: Sequence[Any], focus: Any, marked: Variable | None
    ) -> None:
        self.record = record
        self.marked = marked  # stays in sight, like ``wrt``
        self.variables = record.variables
        self.computed = [variable for variable in self.variables if not variable.is_leaf]
        self.closed = calls = modules.find_calls(self.computed)
        self.said: list[str] = []
        chosen = {call for wanted in unfold for call in modules.module_calls(wanted, calls)}
        if isinstance(focus, Value):
            self._narrow(self._around(focus), "the neighbours of " + record.owner(focus).name)
            self.closed = []
        elif focus is not None:
            call = modules.module_calls(focus, calls)[-1]
            inside = self.computed[call.start : call.stop]
            self._narrow({*inside, *(v for made in inside for v in made.inputs)}, call.title)
            self.closed = call.inner
        if record.wrt and not record.wrt.is_leaf:
            at = self.computed.index(record.wrt)
            chosen |= {call for call in modules.every(calls) if call.start <= at < call.stop - 1}
        self.closed = modules.opened(self.closed, chosen)

    def _around(self, value: Value) -> set[Variable]:
        try:
            centre = self.record.owner(value)
        except KeyError:
            raise ValueError("focus is a Value that the root does not depend on") from None
        users = [edge.result for edge in centre.incoming[:4]]
        return {centre, *users, *centre.inputs[:8]}

    def _narrow(self, kept: set[Variable], what: str) -> None:
        self.said.append(f"Showing {what}: {len(kept):,} of {len(self.variables):,} variables.")
        self.variables = [variable for variable in self.variables if variable in kept]

    def best_view(self, budget: int | None) -> str:
        """Cards where they fit, rows for what is deep, and cards again for a mass of scalars."""
        if self._fits(budget):
            return "graph"
        tensors = any(variable.shape for variable in self.computed[:ROWS])
        return "layers" if tensors or len(self.variables) <= 6 * _depth(self.variables) else "graph"

    def _fits(self, budget: int | None) -> bool:
        if len(self.variables) > (budget or BOXES):
            return False
        if budget is None and len(links_among([Box([v]) for v in self.variables])) > CARDS:
            return False
        columns = TENSOR_COLUMNS if any(v.shape for v in self.variables) else COLUMNS
        return budget is not None or _depth(self.variables) <= columns

    def _by_module(self, budget: int, enough: int) -> list[Box]:
        """Open the modules level by level, while the picture is bare and the result would fit."""

        def count(closed: list[modules.Call]) -> int:
            return len(self.computed) - sum(call.stop - call.start - 1 for call in closed)

        closed = self.closed
        outside = len(self.computed) - sum(not v.is_leaf for v in self.variables)
        while count(closed) - outside < enough:
            finer = [c for call in closed for c in call.inner or [call][: len(closed) - 1]]
            if finer == closed or (len(closed) > 1 and count(finer) - outside > budget):
                break
            closed = finer
        boxes = modules.by_module(self.variables, self.computed, closed)
        if folded := [box for box in boxes if len(box.members) > 1]:
            inside = sum(len(box.members) for box in folded)
            self.said.append(
                f"{inside:,} variables are folded into {_many(len(folded), 'module call')}; "
                "unfold= or focus= opens one."
            )
        return boxes

    def graph(self, budget: int | None) -> Scene:
        """Boxes for cards to join."""
        wrt, most = self.record.wrt, budget or BOXES
        if len(self.variables) <= most:
            boxes = [Box([variable]) for variable in self.variables]
        else:
            boxes = _with_own_leaves(self._by_module(most, min(ENOUGH, most // 3)), wrt)
        if len(boxes) <= most:
            links = links_among(boxes)
            if budget or len(links) <= CARDS:
                return Scene(self.record, wrt, boxes, links, self.said)
        return self._budgeted(boxes, budget)

    def _budgeted(self, boxes: list[Box], budget: int | None) -> Scene:
        """What is near the root, what is near ``wrt``, and one box for all between them."""
        home = {member: box for box in boxes for member in box.members}
        wrt, room = self.record.wrt, min(3, (budget or BOXES) // 4)
        if wrt in home:
            edges = largest(wrt.incoming, room if budget else 2)
            far = [home[wrt], *(home[edge.result] for edge in edges if edge.result in home)]
            which = f"the root and {wrt.name}"
        else:
            leaves = [b for b in boxes if b.face.is_leaf and b.face.grad is not None]
            far = heapq.nlargest(room, leaves, key=lambda box: size(box.face.grad))
            which = "the root, and the inputs with the largest gradients"
        if self.marked in home:
            far = [home[self.marked], *far][: room + 1]
        near = _near_root(boxes[-1], home, budget - 1 - len(far) if budget else 7, budget or 2)
        kept = {*near, *far}
        if len(kept) == len(boxes):
            return Scene(self.record, wrt, boxes, links_among(boxes), self.said)
        rest = Box([v for box in boxes if box not in kept for v in box.members], "rest")
        shown = [box for box in boxes if box in kept]
        links = links_among(shown, lambda box, v: rest if box in near and v in home else None)
        for box in shown:
            hidden = [e for e in box.face.incoming if home.get(e.result, box) not in kept]
            if hidden and (box in near or all(link.source is not box for link in links)):
                links.append(Link(rest, box, hidden))
        self.said.append(
            f"{len(rest.members):,} of {len(self.variables):,} variables are folded. Shown: "
            f"what is nearest {which}. max_nodes= or focus= shows more."
        )
        shown = [*(b for b in shown if b not in near), rest, *(b for b in shown if b in near)]
        return Scene(self.record, wrt, shown, links, self.said)

    def layers(self, budget: int | None) -> Scene:
        """A row for each stage. Parameters are listed in the rows that use them."""
        wrt, most = self.record.wrt, budget or ROWS
        kept = {wrt, self.marked} - {None}
        stages = self._by_module(2 * most, budget or ENOUGH)
        rows = without_leaves(stages, kept)
        if (budget or ROWS // 2) < len(rows) <= 2 * most:
            rows = in_pairs(rows, wrt)
        if len(rows) > most:
            rows = in_runs(rows, budget or ROWS * 2 // 3, kept)
            inside = sum(len(row.members) for row in rows if row.kind == "run")
            self.said.append(
                f"{inside:,} variables are folded into runs, each shown by its last. "
                "max_nodes= or focus= shows more."
            )
        if any(row.kind == "pair" for row in rows):
            self.said.append("A row with two variables shows the second.")
        return Scene(self.record, wrt, rows, links_among(rows), self.said)


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _depth(variables: list[Variable]) -> int:
    """The number of variables on the longest path."""
    depths: dict[Variable, int] = {}
    for variable in reversed(variables):
        below = depths.setdefault(variable, 1) + 1
        for edge in variable.outgoing:
            if depths.get(edge.source, 0) < below:
                depths[edge.source] = below
    return max(depths[variable] for variable in variables)


def _with_own_leaves(boxes: list[Box], wrt: Variable | None) -> list[Box]:
    """Move into each module's box the parameters that nothing else uses."""
    taken: set[Variable] = set()
    for box in boxes:
        if box.module is not None:
            inside = set(box.members)
            held = {v: None for member in box.members for v in member.inputs if v.is_leaf}
            own = [
                leaf
                for leaf in held
                if leaf is not wrt
                and leaf.incoming
                and all(edge.result in inside for edge in leaf.incoming)
            ]
            box.members, box.kind = own + box.members, "module"
            taken.update(own)
    return [box for box in boxes if box.face not in taken]


def _near_root(root: Box, home: dict[Variable, Box], count: int, levels: int) -> set[Box]:
    """The boxes nearest the root. Each comes after all that use it, so no arrow has to go back."""
    near: set[Box] = set()
    waiting = deque([(root, 1)])
    while waiting and len(near) < max(count, 1):
        box, level = waiting.popleft()
        users = (home.get(edge.result, box) for member in box.members for edge in member.incoming)
        if box not in near and all(user is box or user in near for user in users):
            near.add(box)
            if level < levels:
                inputs = {home[v]: None for m in box.members for v in m.inputs if v in home}
                waiting += [(source, level + 1) for source in inputs]
    return near
