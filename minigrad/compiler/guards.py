"""Whether a trace still holds: the Python state that it read, to be compared at each call."""

from __future__ import annotations

import contextlib
import functools
import operator
import os
import random
from collections.abc import Callable, Iterable
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from minigrad import trees
from minigrad.engine.modes import Watched
from minigrad.engine.value import Value

_MISSING = object()
_LIBRARIES = tuple(str(Path(file).parent) + os.sep for file in (np.__file__, trees.__file__))
_PYTHONS = (str(Path(os.__file__).parent) + os.sep, "<frozen")
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


def is_users(file: str) -> bool:
    """Whether code is neither ours, NumPy's nor Python's own, whose variables do not change."""
    return not file.startswith(_LIBRARIES) and (
        "-packages" in file or not file.startswith(_PYTHONS)
    )


class Check:
    """One piece of state: how to read it, and what it was."""

    __slots__ = ("name", "read", "same", "seen")

    def __init__(
        self, name: str, read: Callable[[], Any], same: Callable[[Any, Any], bool]
    ) -> None:
        self.name, self.read, self.same = name, read, same
        self.seen = read()

    def holds(self) -> bool:
        now = self.read()
        return now is self.seen or self.same(now, self.seen)


def _same_item(a: Any, b: Any) -> bool:
    if type(a) is not type(b):
        return False
    return a is b or (isinstance(a, int | float | str | np.generic) and repr(a) == repr(b))


def _same_items(a: tuple[Any, ...], b: tuple[Any, ...]) -> bool:
    return len(a) == len(b) and (all(map(operator.is_, a, b)) or all(map(_same_item, a, b)))


class Guards:
    def __init__(self) -> None:
        self.checks: dict[Any, Check] = {}  # made at every call
        self.attributes: dict[Any, Check] = {}  # made only after some Watched object was edited
        self.owners: list[Watched] = []
        self.names: dict[Value, str] = {}
        self._generators: dict[int, Check] = {}
        self._visited: dict[int, Any] = {}
        self._edits = -1
        self._follow("np.random", np.random.mtrand._rand)
        self._follow("random", random.random.__self__)  # type: ignore[attr-defined]

    def hold(self) -> bool:
        for check in self.checks.values():
            now = check.read()
            if now is not check.seen and not check.same(now, check.seen):
                return False
        if self._edits != (edits := Watched.edits[0]):
            if not all(check.holds() for check in self.attributes.values()):
                return False
            self._edits = edits
        return True

    def function(self, function: Any) -> None:
        """Guard the variables that a function names, and those of the functions among them."""
        self._follow("", function)

    def watch(self, owner: Watched) -> None:
        if any(owner is known for known in self.owners):
            return
        self.owners.append(owner)
        self.attributes[id(owner)] = Check("", functools.partial(tuple, vars(owner)), _same_items)
        for name, value in vars(owner).items():
            if name != "lr" or hasattr(owner, "forward"):  # an optimizer's is read live
                read = functools.partial(vars(owner).get, name, _MISSING)
                self.attributes[id(owner), name] = Check(name, read, _same_item)
                if hasattr(owner, "forward"):
                    self._follow(name, value)
        self._follow("", getattr(owner, "forward", None))

    def globals_of(self, code: CodeType, namespace: dict[str, Any]) -> None:
        names = _names_in(code)
        for name in names & namespace.keys():
            self._variable(namespace, name, functools.partial(namespace.get, name, _MISSING), names)

    def _variable(self, home: Any, name: str, read: Callable[[], Any], names: set[str]) -> None:
        value = read()
        if not isinstance(value, ModuleType):
            self.checks.setdefault((id(home), name), Check(name, read, _same_item))
        self._follow(name, value)
        self._attributes_of(value, names)

    def _attributes_of(self, owner: Any, names: set[str]) -> None:
        """``config.scale``: the attributes of a named object that the code mentions."""
        namespace = getattr(owner, "__dict__", {})
        if (
            hasattr(owner, "named_modules")
            or isinstance(owner, FunctionType)
            or not is_users(str(namespace.get("__file__")))
        ):
            return
        for name in names & namespace.keys():
            if (id(owner), name) not in self.checks and not isinstance(namespace[name], ModuleType):
                self._variable(owner, name, functools.partial(namespace.get, name, _MISSING), names)

    def _follow(self, name: str, x: Any) -> None:
        """Guard what can change inside ``x``."""
        if id(x) in self._visited:
            return
        self._visited[id(x)] = x
        if isinstance(x, Value):
            self.names[x] = name
        elif isinstance(x, Watched):
            self.watch(x)
        elif isinstance(x, np.ndarray):
            self.checks[id(x)] = Check(name, lambda: (x.shape, x.tobytes()), operator.eq)
        elif isinstance(x, _GENERATORS):
            self._generators[id(x)] = Check(name, functools.partial(_random_state, x), operator.eq)
        elif isinstance(x, dict):
            self.checks[id(x)] = Check(name, lambda: (*x, *x.values()), _same_items)
            self._follow_all(name, x.items())
        elif isinstance(x, list | tuple | set):
            if not isinstance(x, tuple):
                self.checks[id(x)] = Check(name, functools.partial(tuple, x), _same_items)
            self._follow_all(name, enumerate(x))
        elif callable(x):
            self._follow_callable(x)

    def _follow_all(self, name: str, items: Iterable[tuple[Any, Any]]) -> None:
        for key, item in items:
            if not isinstance(item, int | float | str):
                self._follow(f"{name}_{key}", item)

    def _follow_callable(self, f: Any) -> None:
        if isinstance(f, functools.partial):
            self._follow_all("", enumerate([f.func, *f.args, *f.keywords.values()]))
        elif isinstance(f, MethodType):
            self._follow_all("", enumerate([f.__func__, f.__self__]))
            if isinstance(f.__func__, FunctionType) and is_users(f.__func__.__code__.co_filename):
                self._attributes_of(f.__self__, _names_in(f.__func__.__code__))
        elif isinstance(f, FunctionType) and is_users(f.__code__.co_filename):
            self.globals_of(f.__code__, f.__globals__)
            for name, cell in zip(f.__code__.co_freevars, f.__closure__ or (), strict=True):
                with contextlib.suppress(ValueError):  # a cell that is still empty
                    read = functools.partial(getattr, cell, "cell_contents")
                    self._variable(cell, name, read, _names_in(f.__code__))
            self._follow_all("default", enumerate(f.__defaults__ or ()))
        elif hasattr(f, "__wrapped__"):  # such as mg.grad(f)
            self._follow("", f.__wrapped__)
        elif not isinstance(f, type) and isinstance(f.__call__, MethodType):
            self._follow("", f.__call__)

    def settle(self, state: Iterable[Value], others: Iterable[Guards]) -> None:
        """Deal with what the function itself changed as it was traced, and will not again."""
        for check in self._generators.values():
            if not check.holds():
                raise TypeError(
                    f"the function draws from {check.name}, and compiled it would repeat that draw "
                    "for ever. Pass the random numbers as an argument."
                )
        state = set(state)
        for key, check in [*self.checks.items(), *self.attributes.items()]:
            if check.holds():
                continue
            if _carries_state(check, state):
                raise TypeError(
                    f"the function changes {check.name}, which compiled code would not do. "
                    "Pass it as an argument, and return the new value."
                )
            # A counter or a log is no reason to trace again, for this trace or for the others.
            before, check.seen = check.seen, check.read()
            for other in others:
                twin = other.checks.get(key) or other.attributes.get(key)
                if twin is not None and twin.same(twin.seen, before):
                    twin.seen = check.seen


def _carries_state(check: Check, state: set[Value]) -> bool:
    """Whether what the function overwrote was something that it computes with."""
    if check.same is operator.eq or isinstance(check.seen, np.ndarray | float):
        return True
    now = check.read()
    before, after = (x if check.same is _same_items else (x,) for x in (check.seen, now))
    kept = set(map(id, after))
    return any(isinstance(x, Value) and x in state and id(x) not in kept for x in before)


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(c) for c in code.co_consts if isinstance(c, CodeType))
    return set(code.co_names).union(*inner)


def _random_state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return repr(generator.bit_generator.state)
    if isinstance(generator, random.Random):
        return generator.getstate()
    return [np.asarray(part).tobytes() for part in generator.get_state()]
