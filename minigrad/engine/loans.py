"""The array that ``.data`` hands out is a copy on loan, which the Value reads at its next op.

Users never hold an array that the engine holds, and the engine never writes into one that a graph
holds. So nodes share arrays freely, and nothing can corrupt a recorded graph.
"""

import sys
from typing import Any

from minigrad.engine.notes import Node, add_note, drop_note


class Loan:
    __slots__ = ("array", "memory", "outdated")

    def __init__(self) -> None:
        self.memory: Any = None  # the copy. NumPy makes it the base of every slice that users take.
        self.array: Any = None  # the view of all of it, which users get
        #: An earlier copy of which users still hold a slice, and what was in it
        self.outdated: tuple[Any, bytes] | None = None

    # Each count allows for our own references, and for that of the call itself.

    def has_slices(self) -> bool:
        return sys.getrefcount(self.memory) > 3

    def is_held(self) -> bool:
        return sys.getrefcount(self.array) > 2 or self.has_slices()

    def check_outdated(self) -> None:
        """A slice cannot be made read-only after the fact, so a write to it is found only now."""
        if self.outdated is None:
            return
        if self.outdated[0].tobytes() != self.outdated[1]:
            self.outdated = None
            raise ValueError(
                "a slice of this Value's .data was written to after an update had replaced those "
                "numbers, so the write had no effect. Take .data again after each update."
            )
        if sys.getrefcount(self.outdated[0]) <= 2:
            self.outdated = None


def lend(value: Node) -> Any:
    """An array with the Value's numbers that users may write to."""
    loan = value._notes.get("loan")
    if loan is None:
        loan = Loan()
        add_note(value, "loan", loan)
    if loan.array is None:
        loan.memory = value._data.copy()
        loan.array = loan.memory.view()
    return loan.array


def is_lent(value: Node, array: Any) -> bool:
    """Whether ``array`` is the one that ``value.data`` gives."""
    loan = value._notes.get("loan")
    return loan is not None and array is not None and loan.array is array


def current_numbers(value: Node) -> Any:
    """The engine's own array, brought up to date with what was written through ``.data``."""
    loan = value._notes.get("loan")
    if loan is None:
        return value._data
    loan.check_outdated()
    is_held = loan.array is not None and loan.is_held()
    memory = loan.memory
    if memory is not None and memory.tobytes() != value._data.tobytes():
        value._data = memory.copy() if is_held else memory
    if not is_held:
        _end(value, loan)
    return value._data


def replace_numbers(value: Node, numbers: Any) -> None:
    """Give a Value new numbers. A write to an array that was lent before must not just vanish."""
    loan = value._notes.get("loan")
    if loan is not None and loan.array is not None:
        loan.array.setflags(write=False)
        if loan.outdated is None and loan.has_slices():
            loan.outdated = loan.memory, loan.memory.tobytes()
        _end(value, loan)
    value._data = numbers


def _end(value: Node, loan: Loan) -> None:
    loan.array = loan.memory = None
    if loan.outdated is None:
        drop_note(value, "loan")
