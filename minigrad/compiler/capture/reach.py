"""Find all that a function can reach, and put a guard on each piece.

We start from the variables that its code names. On each object that we meet, we follow the
attributes that any code so far has mentioned. Some are functions, whose code names more.
Whatever is of a kind that we do not know raises `NotCompilable`.
"""

from __future__ import annotations

import dataclasses
import enum
import sys
import types
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from minigrad.compiler.capture import classes, guards, libraries
from minigrad.compiler.capture.bytecode import names_in
from minigrad.compiler.capture.errors import GuardsTooCostly, NotCompilable
from minigrad.compiler.capture.guards import MISSING, Guard
from minigrad.compiler.capture.libraries import is_library, is_pure, module_of
from minigrad.compiler.capture.mentions import Mentions
from minigrad.engine.value import Value
from minigrad.nn.module import Module
from minigrad.ops import noise
from minigrad.ops.op import Op
from minigrad.optim.optimizer import Optimizer

_MOST_BYTES = 16 << 20  # to compare at each call. Beyond this we do not even make the first copy.
_DECORATING = ("minigrad", "contextlib", "numpy._core._ufunc_config")  # wrap users' functions
_FILE_ACCESS = set(dir(Path)) - set(dir(PurePath))


class Reach(Mentions):
    def __init__(self) -> None:
        super().__init__()
        self.guards: dict[Any, Guard] = {}  # checked at every call
        self.watched: set[Any] = set()  # the keys of those that the engine tells us about
        self.trace_guards: dict[Any, Guard] = {}  # only for what the function itself does
        self.values: dict[Value, str] = {}  # with their names
        self.variables: dict[str, Any] = {}  # those that its code names
        self.objects: list[tuple[Any, str]] = []  # those that have attributes
        self.size = 0  # of the guards together
        self._waiting: deque[tuple[Any, str]] = deque()
        self._classes: set[type] = set()
        self._done: dict[int, set[str]] = defaultdict(set)  # the attributes followed so far

    def follow(self, *roots: tuple[Any, str], steps: bool = False) -> None:
        """Guard all that can be reached from these objects, each given with its name.

        With ``steps``, an optimizer among them makes an update.
        """
        self._waiting.extend(roots)
        self.named_by_us(Optimizer).update(["apply"] if steps else [])
        try:
            while self._waiting:
                while self._waiting:
                    self._visit(*self._waiting.popleft())
                for owner, name in self.objects:
                    self._attributes(owner, name)
        except NotCompilable:
            # The cause may lie deep in some package. The user knows only the way into it.
            for x, name in self.objects:
                if _is_foreign(x, roots[0][0]):
                    raise _unknown(x, name) from None
            raise

    def test(self) -> Callable[[], bool]:
        """A function that tells whether all is still as it was."""
        watched = [guard for key, guard in self.guards.items() if key in self.watched]
        others = [guard for key, guard in self.guards.items() if key not in self.watched]
        return guards.all_hold([*others, guards.on_watched(watched)])

    def _guard(self, key: Any, guard: Guard, is_watched: bool = False) -> None:
        if self.guards.setdefault(key, guard) is guard:
            self.size += guard.size
            self.watched.update([key] if is_watched else [])

    def _add(self, items: Iterable[Any], name: str) -> None:
        self._waiting.extend((item, name) for item in items)

    # Each kind of thing

    def _visit(self, x: Any, name: str) -> None:
        kind = type(x)  # not isinstance, which a mock or a proxy can fool
        if kind is str:
            self.texts.add(x)
        if kind in libraries.ATOMS or x is MISSING or id(x) in self.met:
            return
        self.meet(x)
        if name.isidentifier() and name != "optimizer":
            self.variables.setdefault(name, x)
        if classes.is_fixed(kind):
            return
        if kind is Value:
            self._value(x, name)
        elif kind is np.ndarray and not x.dtype.hasobject:
            self._afford(x.nbytes, name)
            self._guard(id(x), guards.on_array(name, x))
        elif kind is np.random.Generator:
            self.trace_guards[id(x)] = guards.on_generator(f"{name}, by drawing from it", x)
        elif kind in (*classes.CONTAINERS, tuple, frozenset):
            self._container(x, name)
        elif kind in classes.WRAPPERS:
            self._add((getattr(x, part, None) for part in classes.WRAPPERS[kind]), name)
        elif kind is FunctionType:
            self._function(x, name)
        elif issubclass(kind, Op):
            self._add([] if x.built_in else [x.forward, *x.rules], name)
        elif issubclass(kind, classes.Wrapper) and x._optimizer is None:
            self._add([x._function], name)
            self.objects.append((x, name))
        elif issubclass(kind, type):
            self._constructor(x, name)
        elif issubclass(kind, ModuleType | PurePath):
            self.objects.append((x, name))
        elif kind in classes.RECORDS or not is_library(kind) or classes.is_ours(kind):
            self._instance(x, name)
        else:
            self._library_callable(x, name)

    def _afford(self, size: int, name: str) -> None:
        if self.size + size > _MOST_BYTES:
            raise GuardsTooCostly(name)

    def _value(self, value: Value, name: str) -> None:
        """Its numbers are read at each call, so they need no guard."""
        self.values[value] = name
        for slot in ("requires_grad", "dtype"):
            self._guard((id(value), slot), guards.on_slot(f"{name}.{slot}", value, slot), True)
        self.objects.append((value, name))

    def _container(self, x: Any, name: str) -> None:
        self._afford(256 * len(x), name)
        if not isinstance(x, tuple | frozenset):
            self._guard(id(x), guards.on_container(name, x))
        if isinstance(x, dict):
            self._add([*x, x.default_factory] if isinstance(x, defaultdict) else x, name)
        for key, item in dict.items(x) if isinstance(x, dict) else enumerate(x):
            self._waiting.append((item, f"{name}[{key!r}]"))

    def _library_callable(self, x: Any, name: str) -> None:
        """A function that is written in C, or has been wrapped there."""
        if isinstance(x, Iterator):
            raise NotCompilable(f"it uses {name}, an iterator. Pass each item as an argument.")
        is_function = libraries.is_written_in_c(type(x)) and callable(x) and hasattr(x, "__name__")
        if not (is_function and is_pure(x)):
            raise _unknown(x, name)
        owner = getattr(x, "__self__", getattr(x, "__objclass__", None))  # if it is a method
        if not isinstance(owner, ModuleType):
            self._add([owner], name)

    def _function(self, f: FunctionType, name: str) -> None:
        code, cells = f.__code__, f.__closure__ or ()
        if is_library(f):
            if not is_pure(f):
                raise _unknown(f, f.__qualname__ if module_of(f).startswith("minigrad") else name)
            if cells and module_of(f).startswith(_DECORATING):
                self.objects.append((f, name))
                self._add((cell.cell_contents for cell in cells), name)  # as the f of grad(f)
            return
        for variable, cell in zip(code.co_freevars, cells, strict=True):
            if variable != "__class__":  # which only super() reads
                self._slot(cell, "cell_contents", variable)
        self._guard((id(f), "code"), guards.on_slot(name, f, "__code__"))  # autoreload sets it
        for slot in ("__defaults__", "__kwdefaults__"):
            if getattr(f, slot):
                self._slot(f, slot, f"a default of {f.__name__}")
        self.objects.append((f, name))
        self._code(code, f.__globals__, f.__builtins__)

    def _code(self, code: types.CodeType, namespace: dict[str, Any], builtins: Any) -> None:
        names = names_in(code)
        if unsafe := libraries.UNSAFE_ATTRIBUTES.intersection(names.attributes):
            raise NotCompilable(f"it uses .{min(unsafe)}. Do that outside the function.")
        self.attributes.update(names.attributes)
        self.texts.update(names.texts)
        for variable in names.variables:
            self._entry(namespace, variable, variable)
            if variable not in namespace:
                self._add([builtins.get(variable)], f"{variable} in {code.co_name}")
        for module in names.imports:
            self._import(module, namespace.get("__package__") or "")

    def _import(self, module: str, package: str) -> None:
        """Each module that the name may stand for, as the import may be a relative one."""
        parts = package.split(".")
        paths = {".".join([*parts[:i], module]).strip(".") for i in range(len(parts) + 1)}
        if sys.modules.keys().isdisjoint(paths):
            raise NotCompilable(f"it imports {module}. Do that outside the function.")
        for path in sys.modules.keys() & {*paths, module.partition(".")[0]}:
            self._entry(sys.modules, path, path)

    def _constructor(self, cls: type, name: str) -> None:
        """A class that the code holds, and so may call."""
        if is_library(cls) and not (is_pure(cls) or cls in (*classes.RECORDS, np.random.Generator)):
            raise _unknown(cls, name)
        if issubclass(cls, Module):  # a new layer may draw its weights from the shared stream
            self._add([noise.shared()], "the shared generator")
        self._class(cls, name)
        for base in cls.__mro__:
            if not is_library(base):
                self._add(classes.methods(base, classes.CONSTRUCTORS), name)
                self._add(vars(base).get("__dataclass_fields__", {}).values(), name)
        if issubclass(cls, enum.Enum):
            self._add(cls, name)

    def _instance(self, x: Any, name: str) -> None:
        self.objects.append((x, name))
        self._class(type(x), name)
        if isinstance(x, enum.Enum):
            self._add([x.value], name)
        if isinstance(x, (*classes.CONTAINERS, tuple)):
            self._container(x, name)
        is_watched = isinstance(x, Module | Optimizer)
        self._guard((id(x), "class"), guards.on_slot(name, x, "__class__"), is_watched)
        if hasattr(x, "__dict__"):
            self._guard((id(x), "dict"), guards.on_namespace(name, x), is_watched)
        if isinstance(x, Optimizer):
            self.watched.update(map(id, [x.state, *x.state, x._dtypes]))

    def _class(self, cls: type, name: str) -> None:
        for base in (base for base in cls.__mro__ if base not in self._classes):
            self._classes.add(base)
            if not is_library(base):
                if libraries.is_written_in_c(base) or not is_library(type(base)):
                    raise _unknown(cls, name)
                self._add(classes.special_methods(base), name)
                self.objects.append((base, base.__name__))
            elif issubclass(base, Module | Optimizer):
                self.objects.append((base, base.__name__))
            elif not is_library(cls) and not classes.is_plain_base(base):
                raise _unknown(cls, name)

    # Attributes

    def _attributes(self, owner: Any, name: str) -> None:
        if type(owner) is Value:
            if self.mentions("label", "named") and self._new(owner, ["label"]):
                self._slot(owner, "label", f"{name}.label")
        elif isinstance(owner, PurePath):
            if self.mentions(*_FILE_ACCESS):
                raise _unknown(owner, name)
        elif isinstance(owner, ModuleType) and is_library(owner):
            self._library_module(owner, name)
        elif isinstance(owner, type):
            (self._our_class if is_library(owner) else self._users_class)(owner, name)
        else:
            self._object(owner, name)

    def _new(self, owner: Any, names: Iterable[str]) -> list[str]:
        done = self._done[id(owner)]
        new = [name for name in names if name not in done]
        done.update(new)
        return new

    def _library_module(self, module: ModuleType, name: str) -> None:
        """A library does not change, so it needs no guards."""
        if not libraries.may_hold_pure(module):
            raise _unknown(module, name)
        for key in self._new(module, self.readable_in_library(module)):
            self._add([getattr(module, key)], f"{name}.{key}")

    def _our_class(self, cls: type, name: str) -> None:
        """We trust our own methods, but they may call those of a subclass."""
        for key in self._new(cls, self.named(cls, vars(cls))):
            if classes.is_special(key) and key != "__call__":
                continue
            member = vars(cls)[key]
            function = getattr(member, "fget", getattr(member, "__func__", member))
            if type(function) is FunctionType and is_library(function):
                self.named_by_us(cls).update(names_in(function.__code__).attributes)
                member = function if self.mentions(key) else None
            self._add([member], f"{name}.{key}")  # even None makes the search go another round

    def _users_class(self, cls: type, name: str) -> None:
        members = vars(cls)
        self._guard((id(cls), "keys"), guards.on_keys(name, members, cls))
        for key in self._new(cls, self.readable(cls, dict(members))):
            self._guard((id(cls), key), guards.on_entry(f"{name}.{key}", members, key, cls))
            if type(members[key]) is classmethod:  # it gets the class, and may call it
                self._add([cls], name)
            if type(members[key]).__name__ not in ("member_descriptor", "_tuplegetter"):
                self._add([members[key]], f"{name}.{key}")
        if self.uses(type, dataclasses.replace) or self.mentions("__class__"):
            self._add([] if self.uses(cls) else [cls], name)

    def _object(self, owner: Any, name: str) -> None:
        namespace = getattr(owner, "__dict__", {})
        is_watched = isinstance(owner, Module | Optimizer) and is_library(type(owner))
        if namespace or type(owner) is not FunctionType:
            self._guard((id(owner), "keys"), guards.on_keys(name, namespace), is_watched)
        else:
            self.trace_guards.setdefault((id(owner), "keys"), guards.on_keys(name, namespace))
        for key in self._new(owner, self.readable(owner, namespace)):
            self._entry(namespace, key, f"{name}.{key}", is_watched and key != "lr")
        for cls in () if is_library(type(owner)) else type(owner).__mro__:
            slots = {key: x for key, x in vars(cls).items() if type(x) is MemberDescriptorType}
            for key in self._new(owner, self.readable(owner, slots)):
                self._slot(owner, key, f"{name}.{key}")

    def _entry(self, namespace: Any, key: str, name: str, is_watched: bool = False) -> None:
        self._guard((id(namespace), key), guards.on_entry(name, namespace, key), is_watched)
        self._add([namespace.get(key)], name)

    def _slot(self, owner: Any, slot: str, name: str) -> None:
        guard = guards.on_slot(name, owner, slot)
        self._guard((id(owner), slot), guard)
        self._add(guard.operands[-1:], name)


def _unknown(x: Any, name: str) -> NotCompilable:
    if "random" in module_of(x).split(".") or ".random." in name:
        advice = "which draws random numbers. Pass them in, or use mg.normal or mg.dropout."
    elif name.endswith(".zero_grad"):
        advice = "which acts on .grad. Only return the loss, and pass optimizer= to jit."
    elif callable(x) or isinstance(x, ModuleType):
        advice = "which may read or change things that jit cannot see. Use it outside the function."
    else:
        advice = (
            f"a {type(x).__name__}, which jit cannot check for changes. Pass what it needs of that "
            "as an argument: arrays, Values or numbers."
        )
    return NotCompilable(f"it uses {name}, {advice}")


def _is_foreign(x: Any, function: Any) -> bool:
    """Whether it is from an installed package other than the function's."""
    code = x if isinstance(x, FunctionType | ModuleType | type) else type(x)
    if is_library(code) or isinstance(x, Module) or not libraries.is_installed(code):
        return False
    return module_of(code).partition(".")[0] != module_of(function).partition(".")[0]
