"""Find the Python state that a function can reach, and put a guard on each piece.

We start from the variables that its code names. On each object that we meet, we guard the
attributes that any code so far has mentioned. Some are functions, whose code names more.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import operator
import os
import pickle
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from minigrad import trees
from minigrad.compiler.capture.bytecode import names_known_to, names_used_by
from minigrad.compiler.capture.guards import Check, Guards, same_items
from minigrad.engine.graph import is_leaf
from minigrad.engine.value import Value
from minigrad.engine.watched import Watched
from minigrad.ops.op import Op

_MISSING = object()
_OURS = tuple(str(Path(file).parent) + os.sep for file in (np.__file__, trees.__file__))
_PYTHONS = (str(Path(os.__file__).parent) + os.sep, "<frozen")
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_PLAIN = (int, float, str, bytes, np.generic, type(None))
_NUMBERS = (*_PLAIN, np.ndarray)
_TALLIES = (int, list, set, dict, collections.Counter, collections.defaultdict, collections.deque)
_CALLED_FOR_USERS = ("__call__", "__getattr__", "__getitem__", "__iter__", "__len__")


@functools.cache
def may_be_users(file: str) -> bool:
    """Whether code is neither ours, NumPy's nor Python's own, whose variables do not change."""
    return not file.startswith(_OURS) and ("-packages" in file or not file.startswith(_PYTHONS))


def _is_users(file: str) -> bool:
    """Installed packages are too large to search. We look only at their code that runs ops."""
    return may_be_users(file) and "-packages" not in file


def _is_users_module(name: str) -> bool:
    file = getattr(sys.modules.get(name), "__file__", None)  # a notebook has none
    return _is_users(file) if file else name not in sys.stdlib_module_names


class Reach:
    def __init__(self) -> None:
        self.guards = Guards()
        self.owners: list[Watched] = []  # modules and optimizers
        self.names: dict[Value, str] = {}
        self._generators: list[Check] = []
        self._visited: dict[int, Any] = {}
        self._objects: list[Any] = []
        self._mentioned = dict.fromkeys(_CALLED_FOR_USERS, False)  # attributes: only added to?
        self._computes_names = False  # as in getattr(self, name)

    def follow(self, x: Any, name: str = "") -> None:
        """Guard what can change inside ``x``."""
        if isinstance(x, _PLAIN) or id(x) in self._visited:
            return
        self._visited[id(x)] = x
        if isinstance(x, Value):
            self.names[x] = name
        elif isinstance(x, np.ndarray):
            self.guards.checks[id(x)] = Check(name, lambda: (x.shape, x.tobytes()), operator.eq)
        elif hasattr(type(x), "to_numpy") or hasattr(type(x), "toarray"):  # a table, or sparse
            self.guards.checks[id(x)] = Check(name, partial(pickle.dumps, x), operator.eq)
        elif isinstance(x, _GENERATORS):
            self._generators.append(Check(name, partial(_random_state, x), operator.eq))
        elif isinstance(x, dict | list | tuple | set | collections.deque):
            self._container(x, name)
        elif isinstance(x, FunctionType):
            self._function(x)
        elif isinstance(x, Op):
            self._follow_all([] if x.built_in else [x.forward, *x.rules])
        elif isinstance(x, MethodType):
            self._follow_all([x.__func__, x.__self__])
        elif isinstance(x, partial):
            self._follow_all([x.func, *x.args, *x.keywords.values()])
        else:
            self._object(x)

    def code(self, code: CodeType, namespace: dict[str, Any]) -> None:
        """Guard the global variables that code reads, and the attributes that it mentions."""
        for (kind, name), tallies in names_used_by(code).items():
            if name in ("default_rng", "RandomState"):
                raise TypeError(
                    f"{code.co_name} makes a random generator, whose draws compiled code would not "
                    "repeat in the same way. Make it outside, and pass plain draws as an argument."
                )
            if name in ("getattr", "vars", "__dict__", "attrgetter") and not self._computes_names:
                self._computes_names = True
                for owner in list(self.owners):
                    self._watch(owner)
            if kind == "global" and name in namespace:
                read = partial(namespace.get, name, _MISSING)
                self._variable(namespace, name, read, tallies, code)
            elif kind == "import":
                self.follow(sys.modules.get(name))
            elif kind == "attribute" and self._mentioned.get(name, True):
                self._mentioned[name] = tallies
                for owner in list(self._objects):
                    self._attribute(owner, name)

    def drawn_from(self) -> str | None:
        """The name of a generator that has moved on since we met it."""
        return next((c.name or "a generator" for c in self._generators if not c.holds()), None)

    def _follow_global_generators(self) -> None:
        """Any thread may draw from these, so they count only once we meet code that could too."""
        self.follow(np.random.mtrand._rand, "np.random")
        self.follow(random.random.__self__, "random")  # type: ignore[attr-defined]

    def _follow_all(self, items: Iterable[Any]) -> None:
        for item in items:
            self.follow(item)

    def _variable(
        self,
        home: Any,
        name: str,
        read: Callable[[], Any],
        tallies: bool = False,
        reader: CodeType | None = None,
    ) -> None:
        check = Check(name, read)
        if tallies and type(check.seen) in _TALLIES:  # no result can depend on it
            return
        is_watched = isinstance(home, Watched) and name in vars(home)
        if not isinstance(check.seen, ModuleType):
            checks = self.guards.attributes if is_watched else self.guards.checks
            checks.setdefault((id(home), name), check)
        if isinstance(check.seen, Iterator) and reader and "next" in reader.co_names:
            raise TypeError(
                f"the function takes from {name}, and compiled it would use the same item for "
                "ever. Pass the item as an argument."
            )
        self.follow(check.seen, name)

    def _container(self, x: Any, name: str) -> None:
        if isinstance(x, dict):
            self.guards.checks[id(x)] = Check(name, lambda: (*chain(*x.items()),), same_items)
        elif not isinstance(x, tuple):
            self.guards.checks[id(x)] = Check(name, partial(tuple, x), same_items, may_be_log=True)
        for key, item in x.items() if isinstance(x, dict) else enumerate(x):
            if not isinstance(item, _PLAIN):
                self.follow(item, f"{name}_{key}")

    def _function(self, f: FunctionType) -> None:
        code = f.__code__
        if may_be_users(code.co_filename):
            self._follow_global_generators()
        cells = zip(code.co_freevars, f.__closure__ or (), strict=True)
        for name, cell in cells:
            with contextlib.suppress(ValueError):  # a cell that is still empty
                if may_be_users(code.co_filename):
                    tallies = names_used_by(code).get(("cell", name), False)
                    read = partial(getattr, cell, "cell_contents")
                    self._variable(cell, name, read, tallies, code)
                elif callable(cell.cell_contents):  # such as the f of mg.grad(f)
                    self.follow(cell.cell_contents)
        if _is_users(code.co_filename):
            self.code(code, f.__globals__)
            self._follow_all([*(f.__defaults__ or ()), *(f.__kwdefaults__ or {}).values()])
            if "<" not in f.__qualname__:  # a notebook's autoreload replaces the code in place
                self.guards.checks[id(f)] = Check(f.__name__, partial(getattr, f, "__code__"))

    def _object(self, x: Any) -> None:
        if isinstance(x, ModuleType) and not _is_users_module(x.__name__):
            return
        self._objects.append(x)
        if not type(x).__module__.startswith("minigrad.") and not isinstance(x, type):
            self._follow_global_generators()
        if isinstance(x, Watched):
            self.owners.append(x)
            self._watch(x)
        for name in list(self._mentioned):
            self._attribute(x, name)
        self.follow(getattr(x, "__dict__", {}).get("__wrapped__"))  # such as the f of jit(f)

    def _watch(self, owner: Watched) -> None:
        """Our own code is not searched, so the attributes of a module or an optimizer count."""
        namespace, is_module = vars(owner), hasattr(owner, "forward")
        checks = self.guards.attributes
        checks.setdefault(
            id(owner), Check("its attributes", partial(tuple, namespace), operator.eq)
        )
        for name, value in namespace.items():
            if is_module and not self._computes_names and _may_be_record(owner, name):
                continue  # until some code mentions it
            if is_module or name != "lr":  # the learning rate is read live
                read = partial(namespace.get, name, _MISSING)
                checks.setdefault((id(owner), name), Check(name, read))
            if is_module:
                self.follow(value, name)
        self._attribute(owner, "forward" if is_module else "update")

    def _attribute(self, owner: Any, name: str) -> None:
        if (id(owner), name) in self.guards.attributes:
            return
        namespace, tallies = getattr(owner, "__dict__", {}), self._mentioned.get(name, False)
        is_cached = isinstance(getattr(type(owner), name, None), functools.cached_property)
        if is_cached or (name in namespace and not isinstance(owner, type)):
            self._variable(owner, name, partial(namespace.get, name, _MISSING), tallies)
            return
        classes = (owner if isinstance(owner, type) else type(owner)).__mro__
        # A method may call on the one that it overrides, so we go through all the classes.
        for cls in (c for c in classes if name in vars(c) and _is_users_module(c.__module__)):
            found = vars(cls)[name]
            if isinstance(found, MemberDescriptorType) or not hasattr(type(found), "__get__"):
                self._variable(owner, name, partial(getattr, owner, name, _MISSING), tallies)
            else:  # a method or a property: reading it from the owner would run or bind it
                self._variable(cls, name, partial(vars(cls).get, name, _MISSING))
                self._follow_all(getattr(found, part, None) for part in ("fget", "__func__"))


def _may_be_record(module: Watched, name: str) -> bool:
    """Whether an attribute holds mere numbers, such as past losses, that no library reads."""
    libraries = (c for c in type(module).__mro__ if not _is_users_module(c.__module__))
    return not any(name in names_known_to(c) for c in libraries) and all(
        not (x.requires_grad and is_leaf(x)) if isinstance(x, Value) else isinstance(x, _NUMBERS)
        for _, x in trees.leaves_with_paths(vars(module)[name])
    )


def _random_state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return repr(generator.bit_generator.state)
    if isinstance(generator, random.Random):
        return generator.getstate()
    return [np.asarray(part).tobytes() for part in generator.get_state()]
