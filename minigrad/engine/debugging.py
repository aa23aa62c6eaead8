"""`debug`: an interpreter that notes on each node the line of the user's program that made it."""

import sys
from contextlib import AbstractContextManager
from typing import Any

from minigrad.engine.interpreters import interpreting
from minigrad.engine.notes import add_note
from minigrad.engine.value import Interpreter, Value
from minigrad.ops.op import Op


def debug() -> AbstractContextManager[None]:
    """Have each node note the line of your program that made it, for `diagnose`.

    >>> with mg.debug():
    ...     y = mg.sqrt(Value(0))
    """
    return interpreting(_noting_lines)


def line_of(node: Value) -> tuple[str, int] | None:
    """The file and the line number, if the node was made under `debug`."""
    return node._notes.get("line")


def _noting_lines(run: Interpreter, op: Op, args: tuple[Any, ...]) -> Value:
    result = run(op, args)
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] == "minigrad":
        frame = frame.f_back
    add_note(result, "line", (frame.f_code.co_filename, frame.f_lineno))
    return result
