"""Which attributes of an object can the code that we have met so far read?

Mostly those that it names. We do not work out on which object it names them, so we may follow too
many, but never too few.
"""

import dataclasses
import enum
import inspect
from collections import Counter
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any

from minigrad.compiler.capture import classes, libraries
from minigrad.compiler.capture.bytecode import names_in
from minigrad.nn.module import Module
from minigrad.optim.optimizer import Optimizer

#: The methods of a module that go through all that it holds, as `parameters` does
_WALKS = {key for key, x in vars(Module).items() if callable(x) and key[0] != "_"} - {"forward"}


class Mentions:
    def __init__(self) -> None:
        self.met: dict[int, Any] = {}  # all that has been reached but the atoms, by id
        self.texts: set[str] = set()  # which getattr may take for names
        self.attributes: set[str] = set()  # those that users' code names
        #: Those that our own methods name, which concern only objects of their family
        self._ours = {Module: {"__call__"}, Optimizer: set[str]()}
        self._instances: Counter[type] = Counter()

    def meet(self, x: Any) -> None:
        self.met[id(x)] = x
        self._instances[type(x)] += 1

    def uses(self, *things: Any) -> bool:
        return any(id(thing) in self.met for thing in things)

    def mentions(self, *names: str) -> bool:
        return not self.attributes.isdisjoint(names)

    def named_by_us(self, owner: Any) -> set[str]:
        cls = owner if isinstance(owner, type) else type(owner)
        return next((names for base, names in self._ours.items() if issubclass(cls, base)), set())

    def named(self, owner: Any, keys: Iterable[str]) -> list[str]:
        ours = self.named_by_us(owner)
        return [key for key in keys if key in self.attributes or key in ours]

    def readable_in_library(self, module: ModuleType) -> list[str]:
        names = self.attributes
        if self._reflects():
            names = names | self.texts | set(map(str.lower, self.texts))
        return sorted(key for key in names.intersection(dir(module)) if not classes.is_special(key))

    def readable(self, owner: Any, members: dict[str, Any]) -> list[str]:
        """Those ``members`` of an object, a class or a module of the user's that may be read."""
        keys = set(self.named(owner, members))
        if self._reflects() or self._is_read_whole(owner):
            is_class = isinstance(owner, type)
            keys.update(key for key, x in members.items() if not is_class or self._may_name(key, x))
        elif isinstance(owner, Module | Optimizer):
            keys.update(_names_known_to(type(owner)))
            if isinstance(owner, Optimizer) and not self.mentions("lr"):
                keys.discard("lr")  # a step reads the rate afresh
        return [key for key in members if key in keys and not _is_bookkeeping(owner, key)]

    def _reflects(self) -> bool:
        return self.uses(*libraries.REFLECTION) or self.mentions("__dict__", "__getattribute__")

    def _may_name(self, key: str, member: Any) -> bool:
        """Whether getattr may get at a member of a class. A method's name must come from a text."""
        is_method = type(member) in (FunctionType, classmethod, staticmethod, property)
        if not is_method or self.uses(dir, vars) or self.mentions("__dict__"):
            return True
        key = key.lower()
        texts = filter(None, map(str.lower, self.texts))
        return any(key in text or key.startswith(text) for text in texts)

    def _is_read_whole(self, owner: Any) -> bool:
        """Whether library code may go through all of its attributes."""
        kind, walks = type(owner), self.mentions(*_WALKS)
        if issubclass(kind, Module):
            return walks or bool(_names_known_to(kind) & {"__dict__", "getattr", "vars"})
        if kind in classes.RECORDS or dataclasses.is_dataclass(kind):
            is_compared = self._instances[kind] > 1 or self.uses(kind)
            return walks or is_compared or self.uses(str, repr) or classes.is_ours(kind)
        return False


def _is_bookkeeping(owner: Any, key: str) -> bool:
    if isinstance(owner, enum.EnumType | classes.Wrapper):
        return key.startswith("_")
    return classes.is_special(key) or key.startswith("_abc_")


def _names_known_to(cls: Any) -> set[str]:
    """The names that are used by our own layers and optimizers among its bases."""
    ours = [base for base in cls.__mro__ if classes.is_ours(base) and base is not Module]
    methods = [f for base in ours for f in vars(base).values() if type(f) is FunctionType]
    return set().union(*(names for f in methods for names in names_in(inspect.unwrap(f).__code__)))
