"""What the loops of a graph mean for its record: names such as h₁ and h₂, and time steps."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Container, Iterator
from itertools import count
from typing import NamedTuple

from minigrad.engine.graph import order_of
from minigrad.engine.value import Value
from minigrad.naming import modules_of
from minigrad.study.record.folding import ROOM
from minigrad.study.record.loops import Loop
from minigrad.study.record.names import Names, subscripted
from minigrad.study.record.variables import Variable

_MOST_PASSES = 1000  # in which every state is given a formula of its own


class Series(NamedTuple):
    """What one Python variable held in each pass of a loop."""

    stem: str
    nodes: list[Value]
    loop: Loop

    @property
    def is_worth_showing(self) -> bool:
        """False of a loop that fits in one formula, or that nobody could read pass by pass."""
        passes = len(self.loop.states)
        return passes * len(self.loop.body) > ROOM and passes <= _MOST_PASSES

    def suggest_names(self, names: Names, shown: Container[Value], kept: Container[Value]) -> None:
        """Number the nodes by their passes. The last keeps its plain name if it is ``kept``."""
        loop, last = self.loop, self.nodes[-1]
        first = len(loop.states) - len(self.nodes) + 1
        for number, node in enumerate(self.nodes, first):
            if node in shown and (loop.is_recurrence or not modules_of(node)):
                names.suggest(node, subscripted(self.stem, number))
        if last is loop.states[-1] and loop.initial is not None and not modules_of(loop.initial):
            names.suggest(loop.initial, subscripted(self.stem, 0))
        is_whole = loop.is_recurrence and all(node in shown for node in self.nodes)
        if is_whole and last not in kept and not last.label:
            names.given.pop(last, None)


def series_in(loops: list[Loop], names: Names, named: list[Value]) -> list[Series]:
    """A series for each ``named`` node of a last pass, and for each state that has no name."""
    given = names.given
    stems = (stem for stem in _stems() if stem not in names.taken)
    found = []
    for loop in loops:
        for node in named:
            if order_of(node) > order_of(loop.states[-2]) and loop.spans(node):
                history = loop.history(node)
                if len(history) > 1 and not any(twin in given for twin in history[:-1]):
                    found.append(Series(given[node], history, loop))
        if not any(state in given or modules_of(state) for state in loop.states):
            found.append(Series(next(stems), loop.states, loop))
    return found


def _stems() -> Iterator[str]:
    yield from "hsrq"
    yield from (f"h{number}_" for number in count(2))


class Recurrence(NamedTuple):
    """A loop whose passes, the time steps, use the same weights."""

    steps: list[list[Variable]]  # the variables that each step computed, in forward order
    states: list[Variable]  # what each step hands on: one of its variables
    weights: list[Variable]  # the leaves that several steps send a gradient to


def recurrence_of(loop: Loop, variables: list[Variable]) -> Recurrence | None:
    """Sort the variables into time steps. Steps that share one formula count as one."""
    time_of = {v: order_of(v.node) for v in variables if not v.is_leaf}
    start, end = loop.span
    inside = [variable for variable, time in time_of.items() if start < time < end]
    ends = set(loop.states)
    states = [v for v in inside if v.node in ends]
    if len(states) < 2:
        return None
    times = [time_of[state] for state in states]
    behind = set(states)
    for variable in reversed(inside):
        if variable in behind:
            behind.update([edge.source for edge in variable.outgoing])
    step_of: dict[Variable, int] = {}
    for variable in inside:
        if variable in behind or (variable.grad is None and time_of[variable] < times[-1]):
            step_of[variable] = bisect_left(times, time_of[variable])
            continue
        earlier = [step_of[source] for source in variable.inputs if source in step_of]
        if earlier and _repeats(loop, variable.node):  # an output, computed after its state
            step_of[variable] = max(earlier)
    steps: list[list[Variable]] = [[] for _ in states]
    for variable, step in step_of.items():
        steps[step].append(variable)
    weights = [v for v in variables if v.is_leaf and _is_shared(v, step_of)]
    return Recurrence(steps, states, weights)


def _is_shared(leaf: Variable, step_of: dict[Variable, int]) -> bool:
    return len({step_of.get(edge.result) for edge in leaf.incoming} - {None}) > 1


def _repeats(loop: Loop, node: Value) -> bool:
    """False of what merely follows the loop, such as the loss."""
    return order_of(node) < order_of(loop.states[-1]) or loop.earlier(node) is not None
