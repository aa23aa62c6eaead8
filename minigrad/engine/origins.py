"""Where numbers have left the graph: in a result that keeps no inputs, or by a Python branch.

The live page changes a graph's inputs, and must know what will not follow them. An *origin* is the
`_order` of a Value that such numbers came from, so nothing is kept alive.
"""

from collections import deque

from minigrad.engine.notes import Node
from minigrad.ops.op import now

#: So many origins are kept, nearest first. If there are this many, there may be more.
MOST_ORIGINS = 12

#: The latest Python branches on a Value: when each was taken, and the origins of its condition.
branches: deque[tuple[int, tuple[int, ...]]] = deque(maxlen=1024)


def origins_behind(value: Node) -> tuple[int, ...]:
    found: list[int] = list(value._notes.get("origins", ()))
    waiting = [value]
    for node in waiting:
        # A random draw, such as a dropout mask, takes only a shape from its input.
        for source in () if node._inputs and node._op.is_random else node._inputs:
            if source is not None and source._order not in found:
                found.append(source._order)
                found += source._notes.get("origins", ())
                waiting.append(source)
        if len(found) >= MOST_ORIGINS:
            break
    return tuple(found[:MOST_ORIGINS])


def note_branch(condition: Node) -> None:
    branches.append((now(), (condition._order, *origins_behind(condition))))
