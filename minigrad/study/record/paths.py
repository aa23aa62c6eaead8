"""The paths along which the root's gradient reaches a variable."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from minigrad.engine.graph import order_of
from minigrad.study.record.variables import Edge, Variable

#: Edges that count as one step of a path. They join the same two variables.
Link: TypeAlias = list[Edge]
Linking: TypeAlias = Callable[[Sequence[Edge]], list[Link]]

_COUNTLESS = 10**18


def links_into(edges: Sequence[Edge]) -> list[Link]:
    """A variable's incoming edges, grouped by where they come from: x·x is one link, of two."""
    links: dict[Variable, Link] = {}
    for edge in edges:
        links.setdefault(edge.result, []).append(edge)
    return list(links.values())


def each_alone(edges: Sequence[Edge]) -> list[Link]:
    return [[edge] for edge in edges]


def between(wrt: Variable) -> list[Variable]:
    """The variables on some path from the root to ``wrt``, in the backward pass's order."""
    found, seen = [wrt], {wrt}
    for variable in found:
        for edge in variable.incoming:
            if edge.result not in seen:
                seen.add(edge.result)
                found.append(edge.result)
    return sorted(found, key=lambda variable: order_of(variable.node), reverse=True)


def count_paths(on_the_way: list[Variable]) -> int:
    """How many paths lead through what `between` gave, up to 10¹⁸. None is listed to count it."""
    counts: dict[Variable, int] = {}
    for variable in on_the_way:
        count = 0
        for edge in variable.incoming:
            count += counts[edge.result]
        counts[variable] = min(count or 1, _COUNTLESS)
    return counts[on_the_way[-1]]


def list_paths(
    wrt: Variable, linking: Linking, limit: int, longest: float
) -> list[list[Link]] | None:
    """Each path from the root to ``wrt``, or None if they are too many or one is too long."""
    if len({edge.result for edge in wrt.incoming}) > limit:  # each begins a path of its own
        return None
    paths: list[list[Link]] = []
    path: list[Link] = []  # from wrt upwards. Every way up ends at the root.
    waiting = [(0, link) for link in reversed(linking(wrt.incoming))]
    while waiting:
        depth, link = waiting.pop()
        path[depth:] = [link]
        above = link[0].result.incoming
        if not above:
            paths.append(path[::-1])
        if len(paths) > limit or len(path) > longest:
            return None
        waiting += [(depth + 1, earlier) for earlier in reversed(linking(above))]
    return paths
