"""The names of one record: those that users chose, and made-up ones that differ from them all."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from minigrad.engine.graph import calls_of
from minigrad.engine.value import Value
from minigrad.naming import callers_variables, find_names, modules_of, stem_for
from minigrad.nn import Sequential
from minigrad.study.maths import text
from minigrad.study.maths.formula import Formula, literal, symbol

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_DISTINCTIVE = 8  # entries: two arrays with fewer may well be equal by chance


def subscripted(stem: str, count: int) -> str:
    return stem + str(count).translate(_SUBSCRIPTS)


class Names:
    """``given`` holds the names that users chose, ``named`` first. No two are the same."""

    def __init__(self, nodes: Collection[Value], root: Value, named: Mapping[Value, str]) -> None:
        self._found = find_names(nodes, callers_variables(), root)
        chosen = self._found.values | dict(named)
        self.taken = set(chosen.values())
        self.arrays: list[Formula] = []  # the symbols given to plain arrays so far
        self._counts: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
        self._made_up: dict[Value, str] = {}
        self._suggested = {root: "out"}
        uses = Counter(chosen.values())
        self.given = {
            node: text.printable(name if uses[name] == 1 else self.numbered(name, lowered=True))
            for node, name in chosen.items()
        }
        outputs = filter(modules_of, filter(calls_of, nodes))
        self._outputs = Counter(map(self._found.of_output, outputs))

    def numbered(self, stem: str, lowered: bool = False) -> str:
        """The next free one of stem1, stem2, ..."""
        while True:
            count = next(self._counts[stem])
            name = subscripted(stem, count) if lowered else f"{stem}{count}"
            if name not in self.taken:
                self.taken.add(name)
                return name

    def fresh(self, name: str) -> str:
        """``name`` itself if it is free, else with a number."""
        if name in self.taken:
            return self.numbered(name, lowered=True)
        self.taken.add(name)
        return name

    def suggest(self, node: Value, name: str) -> None:
        """The name to make up for a node, should it need one."""
        self._suggested.setdefault(node, name)

    def of(self, node: Value, seen: Any) -> str:
        """A node's name, which is made up if it has none yet. ``seen`` is its numbers."""
        name = self.given.get(node) or self._made_up.get(node)
        if name is None:
            name = self._made_up[node] = self._new_name(node, seen)
        return name

    def _new_name(self, node: Value, seen: Any) -> str:
        is_constant = node.op is None and not node.requires_grad
        if is_constant and (name := self.of_numbers(seen)):
            self.given[node] = name
            return name
        if node in self._suggested:
            return self.fresh(self._suggested[node])
        if node.op is None:
            # An LSTM's c₁ and c₂ would be hard to tell from constants c1 and c2.
            return self.numbered(("k" if "c" in self.taken else "c") if is_constant else "p")
        return self._output_name(node) if modules_of(node) else self.numbered("v")

    def _output_name(self, node: Value) -> str:
        path = self._found.of_output(node)
        if path is None:
            # The outermost module that returned it says most, unless that is a mere container.
            modules = modules_of(node)
            telling = [module for module in modules if not isinstance(module, Sequential)]
            return self.numbered(stem_for(telling[-1] if telling else modules[0]))
        name = text.printable(path)
        return self.fresh(name) if self._outputs[path] == 1 else self.numbered(name, lowered=True)

    def of_numbers(self, numbers: Any) -> str | None:
        """The caller's name for an array. The graph holds a copy, so it is known by its entries."""
        for name, array in self._found.arrays.items():
            if name not in self.taken and _may_be_copy(numbers, array):
                return self.fresh(name)
        return None

    def callers_arrays(self, shape: tuple[int, ...]) -> list[Formula]:
        """The caller's arrays of this shape, in the graph or not, unless a node has their name."""
        unavailable = self.taken - {array.name for array in self.arrays}
        return [
            symbol(name, np.asarray(array, float))
            for name, array in self._found.arrays.items()
            if array.shape == shape and name not in unavailable
        ]

    def array(self, numbers: Any) -> Formula:
        """A plain array in a formula: by the caller's name, else in full, else by a new name."""
        for known in self.arrays:
            if _may_be_copy(numbers, known.value):
                return known
        name = self.of_numbers(numbers)
        if name is None and text.is_tiny(numbers) and numbers.dtype != bool:
            return literal(numbers)
        self.arrays.append(symbol(name or self.numbered("c"), numbers))
        return self.arrays[-1]


def _may_be_copy(seen: Any, array: Any) -> bool:
    """Whether an op that was given ``array`` would have seen these numbers, and not by chance."""
    if array.shape != np.shape(seen):
        return False
    is_cast = array.dtype.kind != seen.dtype.kind
    if is_cast and (seen.dtype.kind != "f" or seen.size < _DISTINCTIVE):
        return False
    if seen.size and abs(array.item(0) - seen.item(0)) > 1e-6 * abs(seen.item(0)):
        return False  # a quick look, which allows for a layer's cast to float32
    with np.errstate(all="ignore"):
        return np.array_equal(array.astype(seen.dtype, copy=False), seen, equal_nan=True)
