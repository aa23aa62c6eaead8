"""The graph behind a root, with the numbers that the forward pass saw."""

from functools import cached_property
from itertools import dropwhile
from typing import Any

import numpy as np

from minigrad.engine.graph import (
    Derivative,
    Kind,
    derivative_of,
    kind_of,
    numbers_of,
    order_of,
    saved_of,
    sources_of,
    walk,
)
from minigrad.engine.value import Value


class Graph:
    """The nodes behind ``root``, and who uses them."""

    def __init__(self, root: Value) -> None:
        self.root = root
        #: The node that uses each node. None stands for several uses, or for the root's none.
        self.user: dict[Value, Value | None] = {root: None}
        #: The nodes whose ``.data`` was changed between two of their uses.
        self.seen_twice: list[Value] = []
        #: The users of each node that has several.
        self.forks: dict[Value, list[Value]] = {}
        user: dict[Any, Any] = self.user
        values = {root: saved_of(root)[0] if root.op else numbers_of(root)}
        found = [root]
        for node in found:
            saved = saved_of(node)
            for i, source in enumerate(sources_of(node), 1):
                if source is None:
                    continue
                if source not in values:
                    user[source], values[source] = node, saved[i]
                    found.append(source)
                    continue
                if user[source] is not None:
                    self.forks[source], user[source] = [user[source]], None
                self.forks[source].append(node)
                if saved[i] is not values[source] and differ(saved[i], values[source]):
                    self.seen_twice.append(source)
        found.sort(key=order_of)
        #: The numbers of each node, oldest node first.
        self.values: dict[Value, Any] = {node: values[node] for node in found}

    @cached_property
    def derivatives(self) -> dict[Value, Derivative]:
        """The results of `gradients` in this graph, and those that they are derivatives of."""
        found = list(filter(derivative_of, self.values))
        for node in found:
            found += filter(derivative_of, derivative_of(node) or ())
        return {node: parts for node in found if (parts := derivative_of(node))}

    @cached_property
    def made_by_rules(self) -> set[Value]:
        """The nodes that `gradients` made, by running the ops' rules."""
        made: set[Value] = set()
        for result, (of, _) in self.derivatives.items():
            made.update(made_since(order_of(of), result))
        return made

    @cached_property
    def untidy(self) -> set[Value]:
        """The nodes that rules may have made, with factors of 1 that the user did not write.

        `grad` and its kin mark only where they begin: with a variable to differentiate by.
        """
        later = dropwhile(
            lambda x: kind_of(x) is not Kind.VARIABLE or derivative_of(x), self.values
        )
        return self.made_by_rules | {node for node in later if node.op is not None}

    @cached_property
    def users(self) -> dict[Value, list[Any]]:
        """The nodes that use each node, once for each use."""
        alone = {node: [] if user is None else [user] for node, user in self.user.items()}
        return alone | self.forks


def made_since(time: int, result: Value) -> list[Any]:
    """The ops that lead to a result and are newer than ``time``, oldest first."""
    behind = walk(result, follow=lambda node: order_of(node) > time)
    return [node for node in behind if order_of(node) > time and node.op is not None]


def differ(a: Any, b: Any) -> bool:
    """Whether these are other numbers. An op may have seen integers as floats, which is none."""
    a, b = np.asarray(a), np.asarray(b)
    if a.dtype != b.dtype and not (a.dtype.kind == b.dtype.kind == "f"):
        a, b = a.astype(np.float32), b.astype(np.float32)
    return not np.array_equal(a, b, equal_nan=True)
