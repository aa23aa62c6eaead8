"""Whether a trace still holds: the Python state that it read, to be compared at each call."""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Iterable
from itertools import zip_longest
from typing import Any

import numpy as np

from minigrad import trees
from minigrad.engine.value import Value
from minigrad.engine.watched import Watched


def same_item(a: Any, b: Any) -> bool:
    if type(a) is not type(b):
        return False
    return a is b or (isinstance(a, int | float | str | np.generic) and repr(a) == repr(b))


def same_items(a: tuple[Any, ...], b: tuple[Any, ...]) -> bool:
    return len(a) == len(b) and (all(map(operator.is_, a, b)) or all(map(same_item, a, b)))


class Check:
    """One piece of state: how to read it, and what it was."""

    __slots__ = ("may_be_log", "name", "read", "same", "seen")

    def __init__(
        self,
        name: str,
        read: Callable[[], Any],
        same: Callable[[Any, Any], bool] = same_item,
        may_be_log: bool = False,
    ) -> None:
        self.name, self.read, self.same, self.may_be_log = name, read, same, may_be_log
        self.seen = read()

    def holds(self) -> bool:
        return self.same(self.read(), self.seen)


class Guards:
    def __init__(self) -> None:
        self.checks: dict[Any, Check] = {}  # made at every call
        self.attributes: dict[Any, Check] = {}  # made only after some Watched object was edited
        self.note: str | None = None  # the name of something that `settle` accepted
        self._edits = -1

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

    def settle(self, state: Container[Value], others: Iterable[Guards]) -> str | None:
        """Accept the notes that the function took as it ran. Name anything else that it changed."""
        for key, check in (self.checks | self.attributes).items():
            if check.holds():
                continue
            if not _is_note(check, state):
                return check.name or "a captured object"
            # A note is no reason to trace again, for this trace or for the others.
            before, check.seen = check.seen, check.read()
            self.note = check.name or "a captured object"
            if isinstance(before, Value):  # an eager call may leave its own activation there
                check.same = lambda now, _: isinstance(now, Value)
            for other in others:
                twin = other.checks.get(key) or other.attributes.get(key)
                if twin is not None and twin.same(twin.seen, before):
                    twin.seen = check.seen
        return None


def _is_note(check: Check, state: Container[Value]) -> bool:
    """Whether a change only logged something, or replaced Values that the function never read."""
    if check.same is operator.eq:
        return False
    before, after = trees.leaves(check.seen), trees.leaves(check.read())
    if not all(
        _is_spare(old, new, state) for old, new in zip_longest(before, after[: len(before)])
    ):
        return False
    added = after[len(before) :]
    if any(isinstance(x, Value) for x in added):  # only earlier ones can show that none is read
        earlier = [x for x in before if isinstance(x, Value)]
        return bool(earlier) and not any(x in state for x in earlier)
    return check.may_be_log or not added


def _is_spare(old: Any, new: Any, state: Container[Value]) -> bool:
    """Whether it is all the same to the function if ``new`` stands where ``old`` did."""
    if isinstance(old, Value):
        return old is new or (isinstance(new, Value) and old not in state)
    if type(old) is np.ndarray is type(new):
        return np.array_equal(old, new)
    return same_item(old, new)
