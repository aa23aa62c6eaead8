"""What keeps a compiled call quick, though it may capture thousands of Values and layers."""

from collections.abc import Iterable
from typing import Any

from minigrad.engine.loans import current_numbers, replace_numbers
from minigrad.engine.notes import Node

#: How often a layer or an optimizer may have been edited, or a Value frozen, thawed or converted.
#: While this stays the same, compiled code need not look at each of them.
changes = [0]


def note_change() -> None:
    changes[0] += 1


class _WithAttributes:
    pass


#: ``vars(x)`` for a `Watched` object, for one who will only read it
attributes_of = vars(_WithAttributes)["__dict__"].__get__


class Watched(_WithAttributes):
    """The base of modules and optimizers."""

    def __setattr__(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)
        note_change()

    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        note_change()

    @property
    def __dict__(self) -> dict[str, Any]:
        note_change()  # as in vars(layer).update(...)
        return attributes_of(self)  # type: ignore[no-any-return]

    @__dict__.setter
    def __dict__(self, attributes: dict[str, Any]) -> None:
        vars(_WithAttributes)["__dict__"].__set__(self, attributes)


def read_all(values: Iterable[Node], numbers: list[Any]) -> list[Any]:
    """Append the numbers of each Value."""
    for value in values:
        numbers.append(current_numbers(value) if "loan" in value._notes else value._data)
    return numbers


def write_all(values: Iterable[Node], numbers: list[Any], start: int) -> None:
    """Give the Values the numbers from ``start`` on."""
    for value in values:
        if "loan" in value._notes:
            replace_numbers(value, numbers[start])
        else:
            value._data = numbers[start]
        start += 1
