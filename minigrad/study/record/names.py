"""Names for nodes: a label, else a parameter's path, else the caller's variable, else made up."""

from __future__ import annotations

import itertools
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from minigrad.engine.graph import calls_of
from minigrad.engine.value import Value
from minigrad.study.maths import text
from minigrad.study.maths.formula import Formula, literal, symbol

_FRAMES = 4  # of the caller's stack: enough to see through a few helper functions
_NOT_CALLERS = ("minigrad", "contextlib", "functools", "numpy")  # and the homes of decorators
_DEPTH = 6  # of nesting, as in net.layers[0].neurons[1].w[2]
_SEARCH = 300_000  # entries of containers that are looked at, in all
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


class Names:
    """The names of one graph. ``given`` holds those that users chose; no two are the same."""

    def __init__(self, nodes: Collection[Value], root: Value) -> None:
        caller = _Caller(nodes, root)
        found = caller.names | _parameter_paths(nodes, caller.modules)
        chosen = {node: name for node in nodes if (name := node.label or found.get(node))}
        self.taken = set(chosen.values())
        self._counts: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
        self._callers_arrays = caller.arrays
        self.arrays: list[Formula] = []  # the symbols given to plain arrays so far
        uses = Counter(chosen.values())
        self.given = {
            node: text.printable(name if uses[name] == 1 else self.numbered(name, lowered=True))
            for node, name in chosen.items()
        }

    def numbered(self, stem: str, lowered: bool = False) -> str:
        """The next free one of stem1, stem2, ..."""
        while True:
            count = str(next(self._counts[stem]))
            name = stem + (count.translate(_SUBSCRIPTS) if lowered else count)
            if name not in self.taken:
                self.taken.add(name)
                return name

    def fresh(self, name: str) -> str:
        """``name`` itself if it is free, else with a number."""
        if name in self.taken:
            return self.numbered(name, lowered=True)
        self.taken.add(name)
        return name

    def of_numbers(self, numbers: Any) -> str | None:
        """The caller's name for an array. The graph holds a copy, so it is known by its entries."""
        for name, array in self._callers_arrays.items():
            if name not in self.taken and _same(array, numbers):
                return self.fresh(name)
        return None

    def array(self, numbers: Any) -> Formula:
        """A plain array in a formula: by the caller's name, else in full, else by a new name."""
        for known in self.arrays:
            if _same(known.value, numbers):
                return known
        name = self.of_numbers(numbers)
        if name is None and text.is_tiny(numbers) and numbers.dtype != bool:
            return literal(numbers)
        self.arrays.append(symbol(name or self.numbered("c"), numbers))
        return self.arrays[-1]


def _same(array: Any, seen: Any) -> bool:
    if array.shape != seen.shape or (seen.dtype.kind != "f" and array.dtype != seen.dtype):
        return False
    if seen.size and abs(array.item(0) - seen.item(0)) > 1e-6 * abs(seen.item(0)):
        return False  # a quick look, which allows for a layer's cast to float32
    with np.errstate(all="ignore"):
        return np.array_equal(array.astype(seen.dtype, copy=False), seen, equal_nan=True)


def _parameter_paths(nodes: Collection[Value], known: dict[int, tuple[str, Any]]) -> dict[Any, str]:
    """Each parameter's path in the outermost module that holds it."""
    modules = dict(known)
    for node in nodes:
        for module, _ in reversed(calls_of(node)):
            modules.setdefault(id(module), ("", module))
    owners = [(name, list(module.named_parameters())) for name, module in modules.values()]
    paths: dict[Value, tuple[str, str]] = {}
    for name, parameters in sorted(owners, key=lambda owner: -len(owner[1])):
        for path, parameter in parameters:
            if parameter in nodes:
                paths.setdefault(parameter, (name, path))
    several = len({name for name, _ in paths.values()}) > 1  # encoder.weight, decoder.weight
    return {p: f"{name}.{path}" if several and name else path for p, (name, path) in paths.items()}


class _Caller:
    """What the code that called minigrad can see: Values of this graph, modules and arrays."""

    def __init__(self, nodes: Collection[Value], root: Value) -> None:
        self.nodes = nodes
        self.names: dict[Value, str] = {}
        self.modules: dict[int, tuple[str, Any]] = {}
        self.arrays: dict[str, Any] = {}
        self.seen: set[int] = set()
        self.budget = _SEARCH
        variables = self.variables()
        direct: dict[Value, str] = {}
        for name, x in variables.items():
            if isinstance(x, Value) and x in nodes:
                direct.setdefault(x, name)
            elif type(x) is np.ndarray and x.dtype.kind in "biuf":
                self.arrays[name] = x
        for name, x in variables.items():
            members = dict(self.search(name, x, 0))
            # [w, b] only lists variables. But after `for wi in w`, the last entry is still w[2].
            if all(member in direct for member in members):
                members = {member: direct[member] for member in members}
            self.names.update({m: path for m, path in members.items() if m not in self.names})
        if root in direct:
            self.names[root] = direct[root]

    def variables(self) -> dict[str, Any]:
        """The callers' variables, nearest first."""
        frames: list[Any] = []
        frame: Any = sys._getframe()
        while frame is not None and len(frames) < _FRAMES:
            package = str(frame.f_globals.get("__name__")).split(".")[0]
            # A docstring's example runs under the name of its module, but is a caller.
            if package not in _NOT_CALLERS or frame.f_code.co_filename.startswith("<doctest"):
                frames.append(frame)
            frame = frame.f_back
        self.home = frames[0].f_globals.get("__name__") if frames else None
        variables: dict[str, Any] = {}
        for scope in [f.f_locals for f in frames] + [f.f_globals for f in frames[:1]]:
            for name, x in list(scope.items()):
                # IPython keeps old results in _, _3 and Out; pytest's own names start with @.
                if name.isidentifier() and name[0] != "_" and x is not scope.get("_oh", self):
                    variables.setdefault(name, x)
        return variables

    def search(self, path: str, x: Any, depth: int) -> Iterator[tuple[Value, str]]:
        """The nodes in ``x``, each with the way to it. No code of the user's is run."""
        kind = type(x)
        if issubclass(kind, Value):
            if x in self.nodes:
                yield x, path
        elif kind not in _PLAIN and depth < _DEPTH and id(x) not in self.seen:
            self.seen.add(id(x))
            if hasattr(kind, "named_parameters") and _is_module(x):
                self.modules[id(x)] = path, x
                return
            for step, member in self.members(x):
                self.budget -= 1
                if self.budget < 0:
                    return
                if type(member) not in _PLAIN:
                    yield from self.search((path + step).removeprefix("self."), member, depth + 1)

    def members(self, x: Any) -> Iterator[tuple[str, Any]]:
        kind = type(x)
        if issubclass(kind, list | tuple):
            if x and (len(x) < 100 or not _is_data(x[0])):
                yield from ((f"[{i}]", member) for i, member in enumerate(x))
        elif issubclass(kind, dict):
            if len(x) < 100 or not _is_data(next(iter(x.values()))):
                yield from ((f"[{k}]", v) for k, v in list(x.items()) if type(k) in (str, int))
        elif kind is np.ndarray and x.dtype == object:
            yield from ((str(list(i)), member) for i, member in np.ndenumerate(x))
        elif kind.__module__ == self.home or hasattr(kind, "parameters"):  # the user's own model
            yield from ((f".{k}", v) for k, v in list(getattr(x, "__dict__", {}).items()))


_PLAIN = frozenset((int, float, str, bytes, bool, type(None), np.float64))


def _is_data(x: Any) -> bool:
    """True of the first entry of a long list that is not worth searching, such as a data set."""
    return type(x) in _PLAIN or (type(x) in (list, tuple) and all(type(n) in _PLAIN for n in x))


def _is_module(x: Any) -> bool:
    from minigrad.nn.module import Module

    return isinstance(x, Module)
