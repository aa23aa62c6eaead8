"""How a module finds what it holds: in attributes, and in the containers that they hold."""

import dataclasses
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from minigrad.engine.value import Value

T = TypeVar("T")
PLAIN = (int, float, str, type(None))


def walk(
    item: Any, closed: tuple[type, ...] = (), path: str = "", above: tuple[int, ...] = ()
) -> Iterator[tuple[str, Any]]:
    """``item`` and all that it holds, with their paths, but not what a ``closed`` member holds."""
    yield path, item
    if isinstance(item, Value) or (above and isinstance(item, closed)):
        return
    above = (*above, id(item))
    for key, member in members(item) or ():
        if not isinstance(member, PLAIN) and id(member) not in above:  # no link back to a holder
            yield from walk(member, closed, joined(path, key), above)


def members(item: Any) -> Iterable[tuple[Any, Any]] | None:
    """What a container holds, by name or position. None for anything that is no container."""
    kind = type(item)
    if callable(getattr(kind, "parameters", None)) or kind is SimpleNamespace:
        return getattr(item, "__dict__", {}).items()  # a module, or a class like micrograd's
    if isinstance(item, list | tuple | deque):
        return enumerate(item)
    if isinstance(item, dict):
        return item.items()
    if dataclasses.is_dataclass(kind):
        fields = {field.name: getattr(item, field.name, None) for field in dataclasses.fields(item)}
        return (fields | getattr(item, "__dict__", {})).items()
    if isinstance(item, Mapping) and isinstance(getattr(item, "data", None), dict):
        return item.items()  # a UserDict. Other mappings may load or compute what they give.
    if isinstance(item, np.ndarray):
        return enumerate(item.flat) if item.dtype == object else ()
    return None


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
