"""Finds the loops that made a graph, such as the time steps of a recurrence.

Each pass through a loop makes as many Values as the last. So by the clock that orders Values, the
node that played a node's part one pass earlier is a fixed ``period`` older.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from minigrad import ops
from minigrad.engine.graph import order_of, sources_of, view_of
from minigrad.engine.value import Value
from minigrad.study.record.graph import Graph, made_since

_MOST_TRIES = 40  # at finding a loop, of each kind
_LONGEST_GUESS = 100  # nodes in one pass, where no shared weight tells the period


@dataclass(eq=False)
class Loop:
    """``states`` holds what each pass handed to the next, oldest first."""

    period: int
    states: list[Value]
    body: list[Any]  # the ops of the last pass that lead to its state
    initial: Value | None  # what the first pass started from, unless that was plain
    is_recurrence: bool  # each pass uses the same weights
    by_time: Mapping[int, Any]

    @property
    def span(self) -> tuple[int, int]:
        """The times between which its passes lie. The last may go on after its state."""
        return order_of(self.states[0]) - self.period, order_of(self.states[-1]) + self.period

    def spans(self, node: Value) -> bool:
        start, end = self.span
        return start < order_of(node) < end

    def earlier(self, node: Value) -> Value | None:
        """The node that played the same part one pass earlier."""
        twin: Any = self.by_time.get(order_of(node) - self.period)
        return twin if _are_alike(twin, node) and self.spans(twin) else None

    def history(self, node: Value) -> list[Value]:
        """A node of the last pass and its earlier twins, oldest first."""
        if node is self.states[-1]:
            return self.states
        found = [node]
        while len(found) < len(self.states) and (twin := self.earlier(found[-1])) is not None:
            found.append(twin)
        is_after_loop = len(found) > 1 and _is_swapped(found[1], node)
        return [node] if is_after_loop else found[::-1]


def find_loops(graph: Graph, named: list[Value]) -> list[Loop]:
    """The recurrences, and any other loop whose last state is among the ``named`` nodes."""
    by_time = dict(zip(map(order_of, graph.values), graph.values, strict=True))
    loops: list[Loop] = []
    for is_recurrence, guesses in (True, _from_weights(graph)), (False, _from_names(named)):
        untried = (guess for guess in guesses if not any(loop.spans(guess[0]) for loop in loops))
        for node, period in islice(untried, _MOST_TRIES):
            state = _state_after(node, period, by_time, set(named)) if is_recurrence else node
            loop = None if state is None else _loop_to(state, period, is_recurrence, by_time)
            if loop and len(loop.states) >= (2 if is_recurrence else 3):
                loops.append(loop)
    return sorted(loops, key=lambda loop: order_of(loop.states[0]))


def _from_weights(graph: Graph) -> Iterator[tuple[Value, int]]:
    """The last use of each shared weight, earliest first, with the time since a use before it."""
    uses = [
        [_past_views(graph, user) for user in sorted(users, key=order_of)[-3:]]
        for node in filter(_is_weight, graph.forks)
        if (users := [user for user in graph.forks[node] if user not in graph.made_by_rules])
    ]
    for *before, last in sorted(uses, key=lambda users: order_of(users[-1])):
        for earlier in reversed(before):
            if earlier is not last and _are_alike(earlier, last) and not _is_swapped(earlier, last):
                yield last, order_of(last) - order_of(earlier)


def _is_weight(node: Value) -> bool:
    view = view_of(node, most_steps=3)
    return bool(node.requires_grad) and (view.base if view else node).op is None


def _past_views(graph: Graph, node: Any) -> Any:
    while node.op.is_view and graph.user[node] is not None:
        node = graph.user[node]
    return node


def _from_names(named: list[Value]) -> Iterator[tuple[Value, int]]:
    """Each named node, with the time since an op like it from which it was computed."""
    for node in sorted(named, key=order_of, reverse=True)[:_MOST_TRIES]:
        twins = [x for x in _pass_to(node, _LONGEST_GUESS)[:-1] if _are_alike(x, node)]
        for twin in twins[:-4:-1]:
            yield node, order_of(node) - order_of(twin)


def _pass_to(end: Value, period: int) -> list[Any]:
    """The ops that lead to a node and are less than ``period`` older, oldest first."""
    return made_since(order_of(end) - period, end)


def _state_after(
    use: Value, period: int, by_time: Mapping[int, Any], named: set[Value]
) -> Value | None:
    """The state that the last pass ends in, given the pass's use of a weight on the one before."""
    earlier_use = by_time[order_of(use) - period]
    carried = [earlier_use, *_computed_from(earlier_use, _pass_to(use, period))]
    if carried.pop() is not use:
        return None  # the weights are shared by samples, which do not depend on each other
    states = [node for node in carried if not node.op.rearranges] or carried
    later = {state: by_time.get(order_of(state) + period) for state in states}
    state = next((state for state in reversed(states) if later[state] in named), states[-1])
    return later[state] if _are_alike(later[state], state) else state


def _computed_from(start: Value | None, nodes: list[Value]) -> list[Any]:
    found = {} if start is None else {start: None}
    for node in nodes:
        if not found.keys().isdisjoint(sources_of(node)):
            found[node] = None
    return list(found)[1:]


def _loop_to(
    last: Value, period: int, is_recurrence: bool, by_time: Mapping[int, Any]
) -> Loop | None:
    """The passes before the one that ends in ``last``, as long as they run the same ops."""
    body = _pass_to(last, period)
    before = by_time.get(order_of(last) - period)
    if not _are_alike(before, last):
        return None
    if all(node.op is ops.add for node in _computed_from(before, body)):
        return None  # it carries nothing from pass to pass, or only a running total
    repeats = sorted(_count_repeats(node, period, by_time) for node in body)
    # The first pass may skip a few ops, as on a state of plain zeros.
    passes = min(
        repeats[0] + 1, repeats[(len(body) - 1) // 2], _count_repeats(last, period, by_time)
    )
    states = [by_time[order_of(last) - period * back] for back in range(passes)]
    reader = _computed_from(before, body)[0]
    first_reader = by_time.get(order_of(reader) - period * (len(states) - 1))
    initial = None
    if first_reader is not None and first_reader.op is reader.op:
        pairs = zip(sources_of(reader), sources_of(first_reader), strict=False)
        initial = next((first for source, first in pairs if source is before), None)
    return Loop(period, states[::-1], body, initial, is_recurrence, by_time)


def _count_repeats(node: Value, period: int, by_time: Mapping[int, Any]) -> int:
    """How many passes in a row, up to this node's, ran its op at this point."""
    op, count = node.op, 0
    for twin in map(by_time.get, range(order_of(node), 0, -period)):
        if twin is None or twin.op is not op:
            break
        count += 1
    return count


def _is_swapped(a: Value, b: Value) -> bool:
    """True of w·h and y·w, which no one line of a program makes."""
    common = set(sources_of(a)) & set(sources_of(b)) - {None}
    pairs = zip(sources_of(a), sources_of(b), strict=False)
    return any(x in common and x is not y for x, y in pairs)


def _are_alike(a: Any, b: Any) -> bool:
    return a is not None and a.op is b.op and a.op is not None and a.shape == b.shape
