"""Putting a wrapper around the core's first hook, the interpreter. Wrappers nest."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from minigrad.engine.tracer import Tracer, tracer
from minigrad.engine.value import Interpreter, Value, interpreter
from minigrad.ops.noise import make_visible
from minigrad.ops.op import Op

T = TypeVar("T")


@contextmanager
def setting(variable: ContextVar[T], to: T) -> Iterator[None]:
    """Set a variable for a while, in this thread alone."""
    token = variable.set(to)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def interpreting(plug_in: Callable[[Interpreter, Op, tuple[Any, ...]], Value]) -> Iterator[None]:
    """Hand each op to ``plug_in(run, op, args)``, where ``run`` is the interpreter before it."""
    wrapped: Interpreter = partial(plug_in, interpreter.get())
    with setting(interpreter, wrapped):
        yield


@contextmanager
def tracing(transform: Tracer) -> Iterator[None]:
    """Hand each op to a transform, and tell it of all else that happens to Values' numbers."""
    transform.outer = tracer.get()
    with (
        interpreting(transform.interpret),
        setting(tracer, transform),
        setting(make_visible, transform.as_value),
    ):
        yield
