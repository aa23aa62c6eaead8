"""What compiled code needs of the Values that it captures, quickly: there may be thousands."""

from collections.abc import Iterable
from typing import Any

from minigrad.engine.loans import current_numbers, replace_numbers
from minigrad.engine.notes import Node

#: How often any Value was frozen, thawed or given another dtype. While this stays the same,
#: compiled code need not look at each of them.
changes = [0]


def note_change() -> None:
    changes[0] += 1


def read_all(values: Iterable[Node]) -> list[Any]:
    return [current_numbers(value) if "loan" in value._notes else value._data for value in values]


def write_all(values: Iterable[Node], numbers: Iterable[Any]) -> None:
    for value, new in zip(values, numbers):  # noqa: B905  (strict= is slow)
        if "loan" in value._notes:
            replace_numbers(value, new)
        else:
            value._data = new


class Watched:
    edits = changes
