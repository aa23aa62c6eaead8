"""Choosing what to show of a graph: by module first, then down to a budget of boxes."""

from __future__ import annotations

import heapq
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from minigrad.engine.value import Value
from minigrad.study.pictures import modules
from minigrad.study.pictures.rows import by_time_step, in_pairs, in_runs, without_leaves
from minigrad.study.pictures.scene import Arrow, Box, Scene, arrows_among, largest
from minigrad.study.pictures.subject import Subject, size
from minigrad.study.record.layers import layers_of
from minigrad.study.record.time_steps import Recurrence
from minigrad.study.record.variables import Variable

#: Modules are opened until a picture has this many boxes.
ENOUGH = 12


class Folder:
    """The part of a record that is in focus, and scenes that show less and less of it."""

    def __init__(self, subject: Subject, unfold: Sequence[Any], focus: Any) -> None:
        self.subject = subject
        self.record = record = subject.record
        self.variables = record.variables
        self.computed = [variable for variable in self.variables if not variable.is_leaf]
        self.is_steered = bool(unfold) or focus is not None
        self._asked_about = {v for v in (record.wrt, subject.fault) if v is not None}
        self._said: list[str] = []
        calls = closed = modules.find_calls(self.computed)
        chosen = {call for wanted in unfold for call in modules.module_calls(wanted, calls)}
        if isinstance(focus, Value):
            self._narrow(self._around(focus), "the neighbours of " + record.owner(focus).name)
            closed = []
        elif focus is not None:
            call = modules.module_calls(focus, calls)[-1]
            inside = self.computed[call.start : call.stop]
            self._narrow({*inside, *(v for made in inside for v in made.inputs)}, call.title)
            closed = call.inner
        if record.wrt and not record.wrt.is_leaf:
            at = self.computed.index(record.wrt)
            chosen |= {call for call in modules.every(calls) if call.start <= at < call.stop - 1}
        self.closed = modules.opened(closed, chosen)

    def inside(self, box: Box) -> Folder:
        """The variables of a folded box, and those that they were computed from."""
        folder, members = Folder(self.subject, (), None), set(box.members)
        inputs = {variable for member in members for variable in member.inputs}
        folder._narrow(members | inputs, "the inside of a folded box")
        folder.closed = [
            call
            for call in modules.every(folder.closed)
            if set(self.computed[call.start : call.stop]) < {v for v in members if not v.is_leaf}
        ]
        inner = {inside for call in folder.closed for inside in modules.every(call.inner)}
        folder.closed = [call for call in folder.closed if call not in inner]
        return folder

    def _around(self, value: Value) -> set[Variable]:
        try:
            centre = self.record.owner(value)
        except KeyError:
            raise ValueError("focus is a Value that the root does not depend on") from None
        users = [edge.result for edge in centre.incoming[:4]]
        return {centre, *users, *centre.inputs[:8]}

    def _narrow(self, kept: set[Variable], what: str) -> None:
        self._said.append(f"Showing {what}: {len(kept):,} of {len(self.variables):,} variables.")
        self.variables = [variable for variable in self.variables if variable in kept]

    def _scene(self, boxes: list[Box], *said: str, arrows: list[Arrow] | None = None) -> Scene:
        arrows = arrows_among(boxes) if arrows is None else arrows
        return Scene(self.subject, boxes, arrows, [*self._said, *filter(None, said)])

    @cached_property
    def is_deep(self) -> bool:
        """Whether rows suit it, which a broad mass of scalars does not."""
        return len(self.variables) <= 6 * _depth(self.variables)

    def whole(self) -> Scene:
        return self._scene([Box([variable]) for variable in self.variables])

    @cached_property
    def on_paths(self) -> list[Variable]:
        """The variables between the root and ``wrt``. A fault is never left out."""
        kept = {*self.subject.between, self.subject.fault}
        return [variable for variable in self.variables if variable in kept]

    def paths(self) -> Scene:
        assert self.record.wrt is not None
        off = _many(len(self.variables) - len(self.on_paths), "variable")
        said = f"Not drawn: {off} off the paths to {self.record.wrt.name}. max_nodes= shows more."
        return self._scene([Box([variable]) for variable in self.on_paths], said)

    def _by_module(self, budget: int, enough: int) -> tuple[list[Box], str]:
        """Open the modules level by level, while the picture is bare and the result would fit."""
        in_focus = sum(not variable.is_leaf for variable in self.variables)

        def count(closed: list[modules.Call]) -> int:
            return in_focus - sum(call.stop - call.start - 1 for call in closed)

        closed = self.closed
        while count(closed) < enough:
            is_alone = len(closed) == 1
            finer = [c for call in closed for c in call.inner or ([] if is_alone else [call])]
            if finer == closed or (not is_alone and count(finer) > budget):
                break
            closed = finer
        boxes = modules.by_module(self.variables, self.computed, closed)
        folded = [box for box in boxes if len(box.members) > 1]
        inside = sum(len(box.members) for box in folded)
        said = (
            f"{inside:,} variables are folded into {_many(len(folded), 'module call')}; "
            "unfold= or focus= opens one."
        )
        return boxes, said if folded else ""

    def boxes(self, most: int) -> Scene:
        """At most so many boxes: the variables, or the modules, or the most telling of them."""
        if len(self.variables) <= most:
            return self.whole()
        boxes, said = self._by_module(most, min(ENOUGH, most // 3))
        boxes = _with_own_leaves(boxes, self._asked_about)
        if not said and any(len(box.members) > 1 for box in boxes):
            said = "Parameters are folded into their modules; focus= opens one."
        return self._scene(boxes, said) if len(boxes) <= most else self._ends(boxes, most, said)

    def _ends(self, boxes: list[Box], most: int, said: str) -> Scene:
        """What is near the root, what is near ``wrt``, and one box for all between them."""
        home = {member: box for box in boxes for member in box.members}
        wrt, room = self.record.wrt, min(3, most // 4)
        if wrt in home:
            edges = largest(self.subject, wrt.incoming, room)
            far = [home[wrt], *(home[edge.result] for edge in edges if edge.result in home)]
            which = f"the root and {wrt.name}"
        else:
            leaves = [b for b in boxes if b.shown.is_leaf and b.shown.grad is not None]
            far = heapq.nlargest(room, leaves, key=lambda box: size(box.shown.grad))
            which = "the root, and the inputs whose recorded gradients are largest"
        if self.subject.fault in home:
            far = [home[self.subject.fault], *far][: room + 1]
        near = _near_root(boxes[-1], home, most - 1 - len(far))
        kept = {*near, *far}
        rest = Box([v for box in boxes if box not in kept for v in box.members], "rest")
        shown = [box for box in boxes if box in kept]
        arrows = arrows_among(shown, lambda box, v: rest if box in near and v in home else None)
        for box in shown:
            hidden = [e for e in box.shown.incoming if home.get(e.result, box) not in kept]
            if hidden and (box in near or all(arrow.source is not box for arrow in arrows)):
                arrows.append(Arrow(rest, box, hidden))
        also = (
            f"{len(rest.members):,} of {len(self.variables):,} variables are folded. Shown: "
            f"what is nearest {which}. max_nodes= or focus= shows more."
        )
        shown = [*(b for b in shown if b not in near), rest, *(b for b in shown if b in near)]
        return self._scene(shown, said, also, arrows=arrows)

    @cached_property
    def recurrences(self) -> list[Recurrence]:
        return [] if self.is_steered else [r for r in self.record.recurrences if len(r.steps) > 2]

    @cached_property
    def _time_steps(self) -> list[Box]:
        return by_time_step(self.variables, self.recurrences, self._asked_about)

    @cached_property
    def _activated(self) -> dict[Variable, Variable]:
        """For each layer, the variable that holds its output, by the one that holds its sum."""
        owner = self.record.owner
        return {owner(layer.net): owner(layer.out) for layer in layers_of(self.record)}

    def _weights(self, most: int) -> set[Variable]:
        """All the parameters of a recurrent model, or the shared ones, as far as there is room."""
        trained = [v for v in self.variables if v.is_leaf and v.grad is not None]
        shared = {weight: None for each in self.recurrences for weight in each.weights}
        return set(trained if len(trained) <= min(most, ENOUGH) else list(shared)[:most])

    def rows(self, most: int, is_asked: bool = False) -> Scene:
        """A row for each stage. Parameters are listed in the rows that use them.

        If the user asked for ``most`` rows, modules are opened to fill them.
        """
        kept = self._asked_about
        if self.recurrences:
            stages, said = self._time_steps, ""
            kept = kept | self._weights(most // 2)
        else:
            stages, said = self._by_module(2 * most, most if is_asked else ENOUGH)
        rows = without_leaves(stages, kept, most)
        is_long = len(rows) > most or (len(rows) > 2 * ENOUGH and not is_asked)
        if is_long and len(rows) <= 4 * most and not self.recurrences:
            rows = in_pairs(rows, self._activated, self.record.wrt)
        if len(rows) > most:
            rows = in_runs(rows, most, kept)
        rows = [replace(row) for row in rows]  # a scene numbers its own boxes
        return self._scene(rows, said, *_said_of(rows))


def _said_of(rows: list[Box]) -> Iterator[str]:
    if any(row.kind == "step" for row in rows):
        yield "A time step shows its state, and a shared weight its whole gradient."
    if any(row.kind == "pair" for row in rows):
        yield "A row with two variables shows the second."
    if inside := sum(len(row.members) for row in rows if row.kind == "run"):
        yield f"{inside:,} variables are folded into runs, each shown by its last."
        yield "max_nodes= or focus= shows more."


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


def _with_own_leaves(boxes: list[Box], kept: set[Variable]) -> list[Box]:
    """Move into each module's box the parameters that nothing else uses."""
    taken: set[Variable] = set()
    for box in boxes:
        if box.module is not None:
            inside = set(box.members)
            held = {v: None for member in box.members for v in member.inputs if v.is_leaf}
            own = [
                leaf
                for leaf in held
                if leaf not in kept
                and leaf.incoming
                and all(edge.result in inside for edge in leaf.incoming)
            ]
            box.members, box.kind = own + box.members, "module"
            taken.update(own)
    return [box for box in boxes if box.shown not in taken]


def _near_root(root: Box, home: dict[Variable, Box], count: int) -> set[Box]:
    """The boxes nearest the root. Each comes after all that use it, so no arrow has to go back."""
    near: set[Box] = set()
    waiting = deque([root])
    while waiting and len(near) < max(count, 1):
        box = waiting.popleft()
        users = (home.get(edge.result, box) for member in box.members for edge in member.incoming)
        if box not in near and all(user is box or user in near for user in users):
            near.add(box)
            waiting += {home[v]: None for m in box.members for v in m.inputs if v in home}
    return near
