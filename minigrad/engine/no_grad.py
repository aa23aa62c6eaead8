"""`no_grad`: an interpreter that cuts each result off from the graph."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

from minigrad.engine import kinds
from minigrad.engine.interpreters import interpreting, setting
from minigrad.engine.notes import add_note
from minigrad.engine.value import Interpreter, Value
from minigrad.ops.op import Op

_recording: ContextVar[bool] = ContextVar("recording", default=True)

#: Whether ops are being recorded, as they are outside `no_grad`
is_recording = _recording.get


@contextmanager
def no_grad() -> Iterator[None]:
    """Compute without recording a graph, in a ``with`` block or a decorated function.

    Here ``-=`` and the like update a parameter in place.

    >>> w = Value(3.0)
    >>> with mg.no_grad():
    ...     y = w * 2
    ...     w -= 1
    >>> y.requires_grad, w
    (False, Value(data=2.0, grad=0.0))
    """
    with setting(_recording, False), interpreting(_unrecorded):
        yield


def recording() -> AbstractContextManager[None]:
    """Record again inside `no_grad`, as `grad` must for the function that it is given."""
    return setting(_recording, True)


def _unrecorded(run: Interpreter, op: Op, args: tuple[Any, ...]) -> Value:
    result = run(op, args)
    if result._op is not None and not is_recording():
        had_gradient = result._requires_grad
        kinds.cut_off(result)
        if had_gradient:
            add_note(result, "unrecorded", True)
    return result
