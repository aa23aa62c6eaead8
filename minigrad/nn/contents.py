"""How a module finds what it holds: in attributes, and in the containers that they hold."""

import dataclasses
import functools
from collections import UserDict, deque
from collections.abc import Callable, Iterable
from operator import methodcaller
from types import SimpleNamespace
from typing import Any, TypeAlias, TypeVar

import numpy as np

from minigrad.ops.op import Op

T = TypeVar("T")
PLAIN = (int, float, str, type(None))

#: Things with their dotted paths, such as ``layers.0.weight``
Held: TypeAlias = list[tuple[str, Any]]
Members: TypeAlias = Iterable[tuple[Any, Any]]
Lister: TypeAlias = Callable[[Any], Members]


def walk(holder: Any, closed: tuple[type, ...] = ()) -> Held:
    """``holder`` and all that it holds, but not what a ``closed`` member holds."""
    held: Held = [("", holder)]
    if (members := lister_for(type(holder))) is not None:
        _add_members(held, "", members(holder), closed, (id(holder),))
    return held


def _add_members(
    held: Held, prefix: str, members: Members, closed: tuple[type, ...], above: tuple[int, ...]
) -> None:
    for key, member in members:
        if isinstance(member, PLAIN) or id(member) in above:  # no link back to a holder
            continue
        path = f"{prefix}{key}"
        held.append((path, member))
        inner = lister_for(type(member))
        if inner is not None and not isinstance(member, closed):
            _add_members(held, f"{path}.", inner(member), closed, (*above, id(member)))


def _lister_for(kind: type) -> Lister | None:
    """The function that lists what a container of this class holds. None if it is no container."""
    if callable(getattr(kind, "parameters", None)) or kind is SimpleNamespace:
        return _attributes  # a module, or a class like micrograd's
    if issubclass(kind, list | tuple | deque):
        return enumerate
    if issubclass(kind, dict | UserDict):  # other mappings may load or compute what they give
        return methodcaller("items")
    if issubclass(kind, np.ndarray):
        return _objects
    if dataclasses.is_dataclass(kind) and kind is not Op:
        return _fields
    return None


lister_for: Callable[[type], Lister | None] = functools.lru_cache(1024)(_lister_for)


def _attributes(item: Any) -> Members:
    return getattr(item, "__dict__", {}).items()


def _fields(item: Any) -> Members:
    fields = {field.name: getattr(item, field.name, None) for field in dataclasses.fields(item)}
    return (fields | dict(_attributes(item))).items()


def _objects(array: Any) -> Members:
    return enumerate(array.flat) if array.dtype == object else ()


def joined(path: str, key: Any) -> str:
    return f"{path}.{key}" if path else str(key)


def find(holder: Any, kind: type[T]) -> list[tuple[str, T]]:
    """Each ``kind`` of thing within, under each of its dotted paths."""
    return [(path, item) for path, item in walk(holder) if isinstance(item, kind)]


def once(named: Iterable[tuple[str, T]]) -> list[tuple[str, T]]:
    """Each thing under the first of its paths."""
    first: dict[int, tuple[str, T]] = {}
    for name, item in named:
        first.setdefault(id(item), (name, item))
    return list(first.values())
