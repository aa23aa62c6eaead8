"""Guards: the Python state that a trace rests on, to be compared at each call."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from minigrad.engine import watched

MISSING: Any = object()
_SHORT = 8  # items: a container of no more is compared in line, without a loop


class Guard(NamedTuple):
    """One piece of state."""

    name: str  # for messages
    test: str  # an expression that is true while it is unchanged; {0}, {1}, ... are the operands
    operands: tuple[Any, ...]
    undo: Callable[[], Any]  # puts it back as it was
    size: int = 0  # the work of the test beyond the usual, in bytes compared

    def holds(self) -> bool:
        return _test_for(self.test, len(self.operands))(*self.operands)


def all_hold(guards: list[Guard]) -> Callable[[], bool]:
    """One function for all the tests, which is several times quicker than a loop over them."""
    operands = {f"x{id(x)}": x for guard in guards for x in guard.operands}
    tests = [guard.test.format(*(f"x{id(x)}" for x in guard.operands)) for guard in guards]
    return _function_for(tests, [], operands)


@lru_cache(maxsize=256)
def _test_for(test: str, count: int) -> Callable[..., bool]:
    parameters = [f"x{i}" for i in range(count)]
    return _function_for([test.format(*parameters)], parameters, {})


def _function_for(tests: list[str], parameters: list[str], operands: Any) -> Callable[..., bool]:
    lines = [
        f"def holds({', '.join(parameters)}):",
        "    try:",
        *(f"        if not ({test}): return False" for test in tests),
        "        return True",
        "    except (LookupError, AttributeError, ValueError):  # something was deleted",
        "        return False",
    ]
    namespace = {"same": _same, "same_items": _same_items, "read": _read, **operands}
    exec("\n".join(lines), namespace)
    return namespace["holds"]  # type: ignore[no-any-return]


def on_watched(guards: list[Guard]) -> Guard:
    """These guards as one, which tests them only after the engine has noted a change."""
    passed_at = [-1]

    def test_again() -> bool:
        now = watched.changes[0]
        if all(map(Guard.holds, guards)):
            passed_at[0] = now
        return passed_at[0] == now

    operands = (watched.changes, passed_at, test_again)
    return Guard("a layer or a parameter", "{0}[0] is {1}[0] or {2}()", operands, lambda: None)


def _same(a: Any, b: Any) -> bool:
    """Whether two are one object, or numbers or texts that nothing could tell apart."""
    if type(a) is not type(b):
        return False
    return a is b or (isinstance(a, int | float | str | np.number) and repr(a) == repr(b))


def _same_items(items: Any, seen: tuple[Any, ...]) -> bool:
    if len(items) != len(seen):
        return False
    return all(map(operator.is_, items, seen)) or all(map(_same, items, seen))


def _read(owner: Any, name: str) -> Any:
    try:
        return object.__getattribute__(owner, name)
    except (AttributeError, ValueError):  # the second from an empty cell
        return MISSING


def _is_still(expression: str, seen: Any, operand: str) -> str:
    test = f"{expression} is {operand}"
    if isinstance(seen, int | float | str | np.number):
        return f"{test} or same({expression}, {operand})"
    return test


def _all(first: str, tests: list[str]) -> str:
    return " and ".join([first, *(f"({test})" for test in tests)])


def on_entry(name: str, namespace: Mapping[str, Any], key: str, owner: Any = None) -> Guard:
    """A variable or an attribute, kept in a dict. A class is the ``owner`` of its own."""
    seen = namespace.get(key, MISSING)
    test = "{1} not in {0}" if seen is MISSING else _is_still("{0}[{1}]", seen, "{2}")
    return Guard(name, test, (namespace, key, seen), partial(_put, namespace, owner, key, seen))


def on_keys(name: str, namespace: Mapping[str, Any], owner: Any = None) -> Guard:
    """Which attributes there are."""
    seen = list(namespace)

    def undo() -> None:
        for key in namespace.keys() - seen:
            _put(namespace, owner, key, MISSING)

    return Guard(name, "[*{0}] == {1}", (namespace, seen), undo)


def _put(namespace: Any, owner: Any, key: str, value: Any) -> None:
    if value is not MISSING:
        namespace.update({key: value}) if owner is None else setattr(owner, key, value)
    elif key in namespace:
        namespace.pop(key) if owner is None else delattr(owner, key)


def on_slot(name: str, owner: Any, slot: str) -> Guard:
    """An attribute that is kept in no dict, such as the content of a closure's cell."""
    seen = _read(owner, slot)
    if seen is MISSING:
        undo = partial(object.__delattr__, owner, slot)
        return Guard(name, "read({0}, {1}) is {2}", (owner, slot, seen), undo)
    undo = partial(object.__setattr__, owner, slot, seen)
    return Guard(name, _is_still("{0}." + slot, seen, "{1}"), (owner, seen), undo)


def on_namespace(name: str, owner: Any) -> Guard:
    """Which dict holds the attributes."""
    read = watched.attributes_of if isinstance(owner, watched.Watched) else vars
    seen = read(owner)
    undo = partial(object.__setattr__, owner, "__dict__", seen)
    return Guard(name, "{2}({0}) is {1}", (owner, seen, read), undo)


def on_container(name: str, container: Any) -> Guard:
    """The items of a list, a set or a deque, or the keys and values of a dict."""
    copy = dict(container) if isinstance(container, dict) else list(container)

    def undo() -> None:
        container.clear()
        (container.update if isinstance(container, dict | set) else container.extend)(copy)

    size = 256 * len(copy)
    if type(container) is list and len(copy) <= _SHORT:
        tests = [_is_still(f"{{0}}[{i}]", x, f"{{{i + 1}}}") for i, x in enumerate(copy)]
        return Guard(name, _all(f"len({{0}}) == {len(copy)}", tests), (container, *copy), undo)
    if isinstance(copy, list):
        return Guard(name, "same_items({0}, {1})", (container, tuple(copy)), undo, size)
    if type(container) is dict and len(copy) <= _SHORT and all(type(key) is str for key in copy):
        tests = [
            _is_still(f"{{0}}[{{1}}[{i}]]", x, f"{{{i + 2}}}") for i, x in enumerate(copy.values())
        ]
        return Guard(name, _all("[*{0}] == {1}", tests), (container, [*copy], *copy.values()), undo)
    test = "same_items([*{0}, *{0}.values()], {1})"
    return Guard(name, test, (container, (*copy, *copy.values())), undo, 2 * size)


_snapshots: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def snapshot(array: Any) -> Any:
    """A copy of an array. All traces share it, for as long as the array is unchanged."""
    copy = _snapshots.get(id(array))
    if copy is None or not _same_array(array, copy):
        copy = _snapshots[id(array)] = array.copy(order="K")
    return copy


def _same_array(a: Any, b: Any) -> bool:
    return bool(a.shape == b.shape and a.dtype == b.dtype and a.tobytes() == b.tobytes())


def on_array(name: str, array: Any) -> Guard:
    seen = snapshot(array)

    def undo() -> None:
        if array.shape != seen.shape:
            array.resize(seen.shape, refcheck=False)
        if array.flags.writeable:  # or else it is a view of one that is undone too
            array[...] = seen

    return Guard(name, "{2}({0}, {1})", (array, seen, _same_array), undo, array.nbytes)


def on_generator(name: str, generator: np.random.Generator) -> Guard:
    """That nothing is drawn from it."""
    bits = generator.bit_generator
    state = bits.state
    undo = partial(setattr, bits, "state", state)
    return Guard(name, "repr({0}.state) == {1}", (bits, repr(state)), undo)
