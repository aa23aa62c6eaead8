"""What users call the nodes of a graph: a label, else a parameter's path, else their variable.

Explanations, pictures and compiled source all take their names from here.
"""

from __future__ import annotations

import sys
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from minigrad.engine.graph import calls_of
from minigrad.engine.value import Value
from minigrad.nn.module import Module

_FRAMES = 4  # of the caller's stack: enough to see through a few helper functions
_NOT_CALLERS = ("minigrad", "contextlib", "functools", "numpy")  # and the homes of decorators
_DEPTH = 6  # of nesting, as in net.layers[0].neurons[1].w[2]
_MOST_ENTRIES = 300_000  # of containers, that one search looks at
_PLAIN = frozenset((int, float, str, bytes, bool, type(None), np.float64))


class UserNames(NamedTuple):
    """What `find_names` found. Two Values may have the same label."""

    values: dict[Value, str]
    outputs: dict[int, str]  # by a module's id, what to call its result: block3.attention
    arrays: dict[str, Any]  # the variables that hold plain arrays

    def of_output(self, node: Value) -> str | None:
        """The name that a node has from the outermost module that returned it and has a path."""
        names = (self.outputs.get(id(module)) for module in reversed(modules_of(node)))
        return next(filter(None, names), None)


def modules_of(node: Value) -> list[Module]:
    """The modules that returned this node, innermost first."""
    return [callee for callee, _ in calls_of(node) if isinstance(callee, Module)]


def callers_variables() -> dict[str, Any]:
    """The variables of the code that called minigrad, and of its callers. The nearest wins."""
    frames: list[FrameType] = []
    frame: FrameType | None = sys._getframe()
    while frame is not None and len(frames) < _FRAMES:
        package = str(frame.f_globals.get("__name__")).split(".")[0]
        # A docstring's example runs under the name of its module, but is a caller.
        if package not in _NOT_CALLERS or frame.f_code.co_filename.startswith("<doctest"):
            frames.append(frame)
        frame = frame.f_back
    variables: dict[str, Any] = {}
    for scope in [frame.f_locals for frame in frames] + [frame.f_globals for frame in frames[:1]]:
        for name, x in list(scope.items()):
            variables.setdefault(name, x)
    return variables


def find_names(
    nodes: Collection[Value], variables: Mapping[str, Any], root: Value | None = None
) -> UserNames:
    """Names for those ``nodes`` that have a label, or that ``variables`` hold at any depth.

    The ``root`` goes by its own variable, even if a list holds it too. No user's code is run.

    >>> w = [Value(1.0), Value(2.0)]
    >>> y = w[0] * w[1]
    >>> list(find_names(mg.walk(y), {"w": w, "y": y}).values.values())
    ['w[0]', 'w[1]', 'y']
    """
    search = _Search(set(nodes), variables.get("__name__"))
    own = _without_bookkeeping(variables)
    found = search.in_variables(own, root)
    paths, outputs = _paths_in_modules(nodes, search.modules)
    found.update(paths)
    values = {node: name for node in nodes if (name := node.label or found.get(node))}
    arrays = {n: x for n, x in own.items() if type(x) is np.ndarray and x.dtype.kind in "biuf"}
    return UserNames(values, outputs, arrays)


def _without_bookkeeping(variables: Mapping[str, Any]) -> dict[str, Any]:
    """IPython keeps old results in _, _3 and Out, and pytest's own names start with @."""
    old_results = variables.get("_oh")
    return {
        name: x
        for name, x in variables.items()
        if name.isidentifier() and not name.startswith("_") and x is not old_results
    }


class _Search:
    """Looks for nodes and modules in lists, dicts and the user's own objects."""

    def __init__(self, nodes: Container[Value], users_module: str | None) -> None:
        self.modules: dict[int, tuple[str, Module]] = {}
        self._nodes = nodes
        self._users_module = users_module
        self._seen: set[int] = set()
        self._entries_left = _MOST_ENTRIES

    def in_variables(self, variables: Mapping[str, Any], root: Value | None) -> dict[Value, str]:
        direct: dict[Value, str] = {}
        for name, x in variables.items():
            if issubclass(type(x), Value):
                direct.setdefault(x, name)
        names: dict[Value, str] = {}
        for name, x in variables.items():
            members = dict(self._within(name, x, 0))
            # [w, b] only lists variables. But after `for wi in w`, the last entry is still w[2].
            if all(member in direct for member in members):
                members = {member: direct[member] for member in members}
            for member, path in members.items():
                names.setdefault(member, path)
        if root is not None and root in direct:
            names[root] = direct[root]
        return names

    def _within(self, path: str, x: Any, depth: int) -> Iterator[tuple[Value, str]]:
        """The nodes in ``x``, each with the way to it."""
        kind = type(x)  # isinstance would ask a proxy for its __class__
        if issubclass(kind, Value):
            if x in self._nodes:
                yield x, path
            return
        if kind in _PLAIN or depth == _DEPTH or id(x) in self._seen:
            return
        self._seen.add(id(x))
        if issubclass(kind, Module):
            self.modules[id(x)] = path, x
            return
        for step, member in self._members(x):
            self._entries_left -= 1
            if self._entries_left < 0:
                return
            if type(member) not in _PLAIN:
                yield from self._within((path + step).removeprefix("self."), member, depth + 1)

    def _members(self, x: Any) -> Iterator[tuple[str, Any]]:
        kind = type(x)
        if issubclass(kind, list | tuple):
            if not _is_data(x):
                yield from ((f"[{i}]", member) for i, member in enumerate(x))
        elif issubclass(kind, dict):
            if not _is_data(x.values()):
                yield from ((f"[{k}]", v) for k, v in list(x.items()) if type(k) in (str, int))
        elif kind is np.ndarray and x.dtype == object:
            yield from ((str(list(i)), member) for i, member in np.ndenumerate(x))
        elif kind.__module__ == self._users_module or hasattr(kind, "parameters"):
            yield from ((f".{k}", v) for k, v in list(getattr(x, "__dict__", {}).items()))


def _is_data(entries: Collection[Any]) -> bool:
    """Whether a container is long and starts with plain numbers, as a data set does."""
    if len(entries) < 100:
        return False
    first = next(iter(entries))
    row = first if type(first) in (list, tuple) else [first]
    return all(type(x) in _PLAIN for x in row)


def _paths_in_modules(
    nodes: Collection[Value], in_variables: dict[int, tuple[str, Module]]
) -> tuple[dict[Value, str], dict[int, str]]:
    """The path of each parameter and buffer, and the name of each module's output."""
    modules = dict(in_variables)
    for node in filter(calls_of, nodes):
        for module in reversed(modules_of(node)):
            modules.setdefault(id(module), ("", module))
    wanted = set(nodes)
    models = []
    for name, model in _outermost(modules.values()):
        held = [*model.named_parameters(), *model.named_buffers()]
        models.append((name, model, [(path, value) for path, value in held if value in wanted]))
    several = len({name for name, _, held in models if held}) > 1  # encoder.weight, decoder.weight
    paths: dict[Value, str] = {}
    outputs: dict[int, str] = {}
    for name, model, held in models:
        prefix = name if several and held else ""
        for path, value in held:
            paths.setdefault(value, _joined(prefix, path))
        for module, output in _output_names(model):
            outputs.setdefault(id(module), _joined(prefix, output))
    return paths, outputs


def _outermost(named: Iterable[tuple[str, Module]]) -> Iterator[tuple[str, Module]]:
    """The modules that none of the others holds, the largest first."""
    families = [(name, module, module.modules()) for name, module in named]
    held: set[int] = set()
    for name, module, family in sorted(families, key=lambda entry: -len(entry[2])):
        if id(module) not in held:
            held.update(map(id, family))
            yield name, module


def _output_names(model: Module) -> list[tuple[Module, str]]:
    """Each module's path as a name. A place in a list gets the module's class: block3."""
    modules = dict(model.named_modules())
    names = {"": ""}
    taken = set()
    for path, module in modules.items():
        holder, _, last = path.rpartition(".")
        parent = holder
        while parent not in modules:  # a list or a dict, which is no module
            parent = parent.rpartition(".")[0]
        own = stem_for(module) + last if last.isdigit() else path[len(parent) :].lstrip(".")
        name = _joined(names[parent], own)
        names[path] = path if name in taken else name
        taken.add(name)
    return [(module, names[path]) for path, module in modules.items()]


def stem_for(module: Module) -> str:
    """A module's class, for a number to follow: linear1, conv2d_1."""
    kind = type(module).__name__.lower()
    return kind if kind[-1].isalpha() else kind + "_"


def _joined(*parts: str) -> str:
    return ".".join(filter(None, parts))
