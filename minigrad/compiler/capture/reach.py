"""Find all that a function can reach, and put a guard on each piece.

We start from the variables that its code names. On each object that we meet, we follow the
attributes that any code so far has mentioned. Some are functions, whose code names more.
Whatever is of a kind that we do not know raises `NotCompilable`.
"""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import enum
import functools
import inspect
import sys
import types
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from pathlib import Path, PurePath
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from minigrad.compiler.capture import guards, libraries
from minigrad.compiler.capture.bytecode import names_in
from minigrad.compiler.capture.errors import GuardsTooCostly, NotCompilable
from minigrad.compiler.capture.guards import MISSING, Guard
from minigrad.compiler.capture.libraries import is_library, is_pure, module_of
from minigrad.engine.value import Value
from minigrad.nn.module import Module
from minigrad.nn.state import StateDict
from minigrad.ops import noise
from minigrad.ops.op import Op
from minigrad.optim.optimizer import Optimizer

_MOST_BYTES = 16 << 20  # to compare at each call. Beyond this we do not even make the first copy.
_CONTAINERS = (dict, list, set, deque, OrderedDict, defaultdict, Counter, StateDict)
_RECORDS = (types.SimpleNamespace, argparse.Namespace)
_FIXED = (
    np.number,
    np.bool_,
    np.str_,
    np.dtype,
    np.finfo,
    np.iinfo,
    np.errstate,
    Fraction,
    *map(type, [np.s_, np.r_, np.c_, dataclasses.MISSING]),
)
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
_NEVER_CALLED = (*_CONSTRUCTORS, "__init_subclass__", "__annotate_func__", "__orig_class__")
#: The methods of a module that go through all that it holds, as `parameters` does
_WALKS = {key for key, x in vars(Module).items() if callable(x) and key[0] != "_"} - {"forward"}
_DECORATING = ("minigrad", "contextlib", "numpy._core._ufunc_config")  # wrap users' functions
_FILE_ACCESS = set(dir(Path)) - set(dir(PurePath))

#: Immutable wrappers, and the attributes in which they keep what they wrap
_WRAPPERS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    functools.cached_property: ("func",),
    functools.partial: ("func", "args", "keywords"),
    functools.partialmethod: ("func", "args", "keywords"),
    slice: ("start", "stop", "step"),
    contextlib._GeneratorContextManager: ("func", "args", "kwds"),  # as in @mg.no_grad()
    types.UnionType: ("__args__",),
    dataclasses.Field: ("default_factory",),
}


class Wrapper:
    """The base of what `jit` returns. Inside a trace it only calls its function."""

    _function: Any
    _optimizer: Any


class Reach:
    def __init__(self) -> None:
        self.guards: dict[Any, Guard] = {}  # checked at every call
        self.watched: set[Any] = set()  # the keys of those that the engine tells us about
        self.trace_guards: dict[Any, Guard] = {}  # only for what the function itself does
        self.values: dict[Value, str] = {}  # with their names
        self.variables: dict[str, Any] = {}  # those that its code names
        self.objects: list[tuple[Any, str]] = []  # those that have attributes
        self.size = 0  # of the guards together
        self.met: dict[int, Any] = {}  # all but the atoms, by id
        self._waiting: deque[tuple[Any, str]] = deque()
        self._classes: set[type] = set()
        self._mentioned: set[str] = set()  # the attributes that users' code names
        #: Those that our own methods name, which concern only objects of their family
        self._ours = {Module: {"__call__"}, Optimizer: set[str]()}
        self._texts: set[str] = set()
        self._done: dict[int, set[str]] = defaultdict(set)  # the attributes followed so far

    def follow(self, *roots: tuple[Any, str], steps: bool = False) -> None:
        """Guard all that can be reached from these objects, each given with its name.

        With ``steps``, an optimizer among them makes an update.
        """
        self._waiting.extend(roots)
        self._ours[Optimizer].update(["apply"] if steps else [])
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

    def uses(self, *things: Any) -> bool:
        return any(id(thing) in self.met for thing in things)

    def mentions(self, *names: str) -> bool:
        return not self._mentioned.isdisjoint(names)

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
            self._texts.add(x)
        if kind in libraries.ATOMS or x is MISSING or id(x) in self.met:
            return
        self.met[id(x)] = x
        if name.isidentifier() and name != "optimizer":
            self.variables.setdefault(name, x)
        if (issubclass(kind, _FIXED) and is_library(kind)) or kind.__module__ == "typing":
            return
        if kind is Value:
            self._value(x, name)
        elif kind is np.ndarray and not x.dtype.hasobject:
            self._afford(x.nbytes, name)
            self._guard(id(x), guards.on_array(name, x))
        elif kind is np.random.Generator:
            self.trace_guards[id(x)] = guards.on_generator(f"{name}, by drawing from it", x)
        elif kind in (*_CONTAINERS, tuple, frozenset):
            self._container(x, name)
        elif kind in _WRAPPERS:
            self._add((getattr(x, part, None) for part in _WRAPPERS[kind]), name)
        elif kind is FunctionType:
            self._function(x, name)
        elif issubclass(kind, Op):
            self._add([] if x.built_in else [x.forward, *x.rules], name)
        elif issubclass(kind, Wrapper) and x._optimizer is None:
            self._add([x._function], name)
            self.objects.append((x, name))
        elif issubclass(kind, type):
            self._constructor(x, name)
        elif issubclass(kind, ModuleType | PurePath):
            self.objects.append((x, name))
        elif kind in _RECORDS or not is_library(kind) or _is_ours(kind):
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
        self._code(code, f.__globals__, f.__builtins__)  # type: ignore[attr-defined]

    def _code(self, code: types.CodeType, namespace: dict[str, Any], builtins: Any) -> None:
        names = names_in(code)
        if unsafe := libraries.UNSAFE_ATTRIBUTES.intersection(names.attributes):
            raise NotCompilable(f"it uses .{min(unsafe)}. Do that outside the function.")
        self._mentioned.update(names.attributes)
        self._texts.update(names.texts)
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
        if is_library(cls) and not (is_pure(cls) or cls in (*_RECORDS, np.random.Generator)):
            raise _unknown(cls, name)
        if issubclass(cls, Module):  # a new layer may draw its weights from the shared stream
            self._add([noise.shared()], "the shared generator")
        self._class(cls, name)
        for base in cls.__mro__:
            if not is_library(base):
                self._add(_written(base, _CONSTRUCTORS), name)
                self._add(vars(base).get("__dataclass_fields__", {}).values(), name)
        if issubclass(cls, enum.Enum):
            self._add(cls, name)

    def _instance(self, x: Any, name: str) -> None:
        self.objects.append((x, name))
        self._class(type(x), name)
        if isinstance(x, enum.Enum):
            self._add([x.value], name)
        if isinstance(x, (*_CONTAINERS, tuple)):
            self._container(x, name)
        is_watched = isinstance(x, Module | Optimizer)
        self._guard((id(x), "class"), guards.on_slot(name, x, "__class__"), is_watched)
        if hasattr(x, "__dict__"):
            self._guard((id(x), "dict"), guards.on_namespace(name, x), is_watched)
        if isinstance(x, Optimizer):
            self.watched.update(map(id, [x.state, *x.state, x._dtypes]))

    def _class(self, cls: type, name: str) -> None:
        """The methods that Python calls without their being named, as __call__ or __getitem__."""
        for base in (base for base in cls.__mro__ if base not in self._classes):
            self._classes.add(base)
            if not is_library(base):
                if libraries.is_written_in_c(base) or not is_library(type(base)):
                    raise _unknown(cls, name)
                special = [key for key in vars(base) if _is_special(key)]
                self._add(_written(base, set(special) - set(_NEVER_CALLED)), name)
                self.objects.append((base, base.__name__))
            elif issubclass(base, Module | Optimizer):
                self.objects.append((base, base.__name__))
            elif not is_library(cls) and not _is_plain_base(base):
                raise _unknown(cls, name)

    # Attributes

    def _attributes(self, owner: Any, name: str) -> None:
        if type(owner) is Value:
            if self.mentions("label", "named") and self._new(owner, ["label"]):
                self._slot(owner, "label", f"{name}.label")
        elif isinstance(owner, PurePath):
            if self.mentions(*_FILE_ACCESS):
                raise _unknown(owner, name)
        elif isinstance(owner, type | ModuleType) and is_library(owner):
            self._library_attributes(owner, name)
        else:
            self._users_attributes(owner, name)

    def _reflects(self) -> bool:
        return self.uses(*libraries.REFLECTION) or self.mentions("__dict__", "__getattribute__")

    def _new(self, owner: Any, names: Iterable[str]) -> list[str]:
        done = self._done[id(owner)]
        new = [name for name in names if name not in done]
        done.update(new)
        return new

    def _library_attributes(self, owner: Any, name: str) -> None:
        """These do not change, so they need no guard. Our own methods may mention more."""
        if isinstance(owner, ModuleType):
            if not _may_hold_pure(owner):
                raise _unknown(owner, name)
            wanted = self._mentioned | (
                self._texts | self._lower_texts() if self._reflects() else set()
            )
            for key in self._new(owner, sorted(wanted.intersection(dir(owner)))):
                if not _is_special(key):
                    self._add([getattr(owner, key)], f"{name}.{key}")
            return
        for key in self._new(owner, self._named(owner, vars(owner))):
            if _is_special(key) and key != "__call__":
                continue
            member = vars(owner)[key]
            function = getattr(member, "fget", getattr(member, "__func__", member))
            if type(function) is FunctionType and is_library(function):
                self._by_family(owner).update(names_in(function.__code__).attributes)
                member = function if key in self._mentioned else None
            self._add([member], f"{name}.{key}")  # even None makes the search go another round

    def _by_family(self, owner: Any) -> set[str]:
        cls = owner if isinstance(owner, type) else type(owner)
        return next((names for base, names in self._ours.items() if issubclass(cls, base)), set())

    def _named(self, owner: Any, keys: Iterable[str]) -> list[str]:
        ours = self._by_family(owner)
        return [key for key in keys if key in self._mentioned or key in ours]

    def _users_attributes(self, owner: Any, name: str) -> None:
        namespace = getattr(owner, "__dict__", {})
        home = owner if isinstance(owner, type) else None
        is_watched = isinstance(owner, Module | Optimizer) and is_library(type(owner))
        whole = self._reflects() or self._is_read_whole(owner)
        wanted = self._named(owner, namespace)
        if whole:
            wanted += [key for key, x in namespace.items() if not home or self._may_name(key, x)]
        if not whole and isinstance(owner, Module | Optimizer):
            wanted += namespace.keys() & _names_known_to(type(owner))
        if isinstance(owner, Optimizer) and not (self.mentions("lr") or self._reflects()):
            wanted = [key for key in wanted if key != "lr"]  # a step reads the rate afresh
        for key in self._new(owner, wanted):
            if not (_is_special(key) or key.startswith("_abc_") or _is_bookkeeping(owner, key)):
                self._entry(namespace, key, f"{name}.{key}", home, is_watched and key != "lr")
        if namespace or type(owner) is not FunctionType:
            self._guard((id(owner), "keys"), guards.on_keys(name, namespace, home), is_watched)
        else:
            self.trace_guards.setdefault((id(owner), "keys"), guards.on_keys(name, namespace))
        for cls in () if home or is_library(type(owner)) else type(owner).__mro__:
            slots = [key for key, x in vars(cls).items() if type(x) is MemberDescriptorType]
            for key in self._new(owner, slots if whole else self._named(owner, slots)):
                if not _is_special(key):
                    self._slot(owner, key, f"{name}.{key}")

    def _may_name(self, key: str, member: Any) -> bool:
        """Whether getattr may get at a member of a class. A method's name must come from a text."""
        if type(member) is not FunctionType or self.uses(dir, vars) or self.mentions("__dict__"):
            return True
        key = key.lower()
        return any(text and (key in text or key.startswith(text)) for text in self._lower_texts())

    def _lower_texts(self) -> set[str]:
        return set(map(str.lower, self._texts))

    def _is_read_whole(self, owner: Any) -> bool:
        """Whether library code goes through all of its attributes."""
        walks = self.mentions(*_WALKS)
        if isinstance(owner, Module):
            return walks or bool(_names_known_to(type(owner)) & {"__dict__", "getattr", "vars"})
        if isinstance(owner, _RECORDS) or dataclasses.is_dataclass(type(owner)):  # by == or repr
            twins = sum(type(other) is type(owner) for other, _ in self.objects)
            return walks or twins > 1 or self.uses(type(owner), str, repr) or _is_ours(type(owner))
        return False

    def _entry(
        self, namespace: Any, key: str, name: str, owner: Any = None, is_watched: bool = False
    ) -> None:
        guard = guards.on_entry(name, namespace, key, owner)
        self._guard((id(namespace if owner is None else owner), key), guard, is_watched)
        value = namespace.get(key)
        if not (
            owner is not None and type(value).__name__ in ("member_descriptor", "_tuplegetter")
        ):
            self._add([value], name)

    def _slot(self, owner: Any, slot: str, name: str) -> None:
        guard = guards.on_slot(name, owner, slot)
        self._guard((id(owner), slot), guard)
        self._add(guard.operands[-1:], name)


def _unknown(x: Any, name: str) -> NotCompilable:
    if "random" in module_of(x).split(".") or ".random." in name:
        advice = "which draws random numbers. Pass them as an argument, or use mg.dropout."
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


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _is_bookkeeping(owner: Any, key: str) -> bool:
    return isinstance(owner, enum.EnumType | Wrapper) and key.startswith("_")


def _is_ours(cls: type) -> bool:
    """Whether it is one of our layers, optimizers or records, whose attributes we can follow."""
    is_known = issubclass(cls, Module | Optimizer) or dataclasses.is_dataclass(cls)
    return is_known and module_of(cls).startswith("minigrad.")


def _is_plain_base(cls: type) -> bool:
    """Whether a library's class adds no hidden state to a class of the user's."""
    if cls in (*_CONTAINERS, *_RECORDS, object, tuple, int, float, str, argparse._AttributeHolder):
        return True
    homes = ("abc", "collections.abc", "typing", "enum", "minigrad.engine.watched")
    return module_of(cls) in homes or issubclass(cls, BaseException)


def _may_hold_pure(module: ModuleType) -> bool:
    return module.__name__.startswith(("minigrad", "numpy", "scipy")) or is_pure(module)


def _written(cls: type, names: Iterable[str]) -> list[Any]:
    """The methods under these names, less those that dataclass and the like have generated."""
    found = []
    for name in names:
        member = vars(cls).get(name)
        f = getattr(member, "__func__", member)
        if type(f) is FunctionType:
            is_generated = f.__code__.co_qualname.startswith("__create_fn__") or is_library(f)
            if is_generated or module_of(f).startswith("namedtuple_"):
                found += [inspect.unwrap(f)] if module_of(f).startswith("minigrad") else []
                continue
        if callable(f) and not isinstance(f, type):
            found.append(f)
    return found


def _names_known_to(cls: Any) -> set[str]:
    """The names that are used by our own layers and optimizers among its bases."""
    ours = [base for base in cls.__mro__ if _is_ours(base) and base is not Module]
    methods = [f for base in ours for f in vars(base).values() if type(f) is FunctionType]
    return set().union(*(names for f in methods for names in names_in(inspect.unwrap(f).__code__)))
