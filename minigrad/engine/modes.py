"""What the engine is doing right now. Each thread has its own answer."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from minigrad.engine.value import Value
    from minigrad.ops.op import Op


class Tracer(Protocol):
    """The compiler's ear: it is handed every op and every assignment."""

    def apply(self, op: Op, args: tuple[Any, ...]) -> Value: ...

    def assign(self, target: Value, new: Any) -> None: ...

    def copy(self, source: Value, target: Value, dtype: Any) -> Any: ...

    def as_plain(self, value: Value) -> Value: ...

    def backward(self, root: Value, seed: Any, since: int) -> dict[Value, Any]: ...

    def watch(self, owner: Watched) -> None: ...


class Watched:
    """A module or an optimizer: compiled code must notice when one of its attributes is set."""

    edits = [0]  # noqa: RUF012  (one count for all, so that a compiled call checks one number)

    def __setattr__(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)
        Watched.edits[0] += 1


class Mode(NamedTuple):
    recording: bool = True  # False under no_grad
    debugging: bool = False  # nodes note the line that made them
    record_constants: bool = False  # also ops on constants, for formulas
    tracer: Tracer | None = None
    guard: Callable[[Any, str], None] | None = None  # may refuse a look at a Value's numbers


#: Ordinary work. The quick paths test for this very object.
NORMAL = Mode()
current: ContextVar[Mode] = ContextVar("mode", default=NORMAL)


@contextmanager
def switched(**changes: Any) -> Iterator[None]:
    """Change some fields of the mode for a while."""
    mode = current.get()._replace(**changes)
    token = current.set(NORMAL if mode == NORMAL else mode)
    try:
        yield
    finally:
        current.reset(token)


def no_grad() -> AbstractContextManager[None]:
    """Compute without recording a graph, in a ``with`` block or a decorated function.

    >>> with mg.no_grad():
    ...     y = Value(3) * 2
    >>> y.requires_grad
    False
    """
    return switched(recording=False)


def debug() -> AbstractContextManager[None]:
    """Have each node note the line of your program that made it, for `diagnose`.

    >>> with mg.debug():
    ...     y = mg.sqrt(Value(0))
    """
    return switched(debugging=True)
