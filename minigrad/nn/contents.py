"""How a module finds what it holds, and how saved numbers are matched to that."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from minigrad.engine.graph import numbers_of
from minigrad.engine.numbers import as_floats
from minigrad.engine.updates import refuse_to_load
from minigrad.engine.value import Value

T = TypeVar("T")
_PLAIN = (int, float, str)


def walk(
    item: Any, closed: tuple[type, ...] = (), path: str = "", above: tuple[int, ...] = ()
) -> Iterator[tuple[str, Any]]:
    """``item`` and all that it holds, with their paths, but not what a ``closed`` member holds."""
    yield path, item
    if isinstance(item, Value) or (above and isinstance(item, closed)):
        return
    above = (*above, id(item))
    for key, member in _members(item):
        if not isinstance(member, _PLAIN) and id(member) not in above:  # no link back to a holder
            yield from walk(member, closed, f"{path}.{key}" if path else str(key), above)


def _members(item: Any) -> Iterable[tuple[Any, Any]]:
    kind = type(item)
    if hasattr(kind, "parameters") or hasattr(kind, "__dataclass_fields__"):
        return getattr(item, "__dict__", {}).items()  # a module, or a class like micrograd's
    if isinstance(item, (list, tuple, deque)):
        return enumerate(item)
    if isinstance(item, dict):
        return item.items()
    return vars(item).items() if kind is SimpleNamespace else ()


def once(named: Iterable[tuple[str, T]]) -> list[tuple[str, T]]:
    """Each thing under the first of its paths."""
    first: dict[int, tuple[str, T]] = {}
    for name, item in named:
        first.setdefault(id(item), (name, item))
    return list(first.values())


def copied(state: Mapping[str, Value]) -> dict[str, np.ndarray[Any, Any]]:
    """The numbers of these Values, as arrays in C order, which is all that safetensors writes."""
    return {name: np.array(numbers_of(value), order="C") for name, value in state.items()}


def matched(
    state: Mapping[str, Value], given: Mapping[str, Any], strict: bool = True
) -> dict[Value, Any]:
    """The new numbers for each Value in ``state``, or an error that lists all that does not fit."""
    new: dict[Value, Any] = {}
    problems = []
    for name, value in state.items():
        if name not in given:
            continue
        source = given[name]
        refuse_to_load(source)
        numbers = numbers_of(source) if isinstance(source, Value) else as_floats(source)
        with np.errstate(over="ignore"):
            cast = numbers.astype(value.dtype)
        if cast.shape != value.shape:
            problems.append(f"{name} has shape {cast.shape}, but {value.shape} is needed")
        elif np.any(np.isinf(cast) != np.isinf(numbers)):
            problems.append(f"{name} has numbers too large for {value.dtype}")
        elif value in new and not np.array_equal(new[value], cast, equal_nan=True):
            problems.append(f"{name} is shared, but is given different numbers under its names")
        new[value] = cast
    if strict:
        problems += [f"{name} is missing" for name, value in state.items() if value not in new]
        problems += [f"{name} is not expected" for name in given if name not in state]
    elif not new:
        problems.append(f"no name matches: got {list(given)[:2]}..., but need {list(state)[:2]}...")
    if problems:
        more = f"; and {len(problems) - 8} more" if len(problems) > 8 else ""
        raise ValueError(f"nothing was loaded: {'; '.join(problems[:8])}{more}")
    return new
