"""`jit`: a function that keeps one compiled program for each kind of call."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import MethodType
from typing import Any

from numpy import ndarray

from minigrad.compiler.capture.calls import kind_of
from minigrad.compiler.capture.trace import Trace
from minigrad.compiler.compiled_call import Program
from minigrad.engine.collector import collector_paused
from minigrad.engine.no_grad import is_recording
from minigrad.engine.tracer import tracer

MOST_PROGRAMS = 32  # beyond this, the oldest is dropped


def jit(fn: Callable[..., Any], *, optimizer: Any = None, native: bool = False) -> Compiled:
    """Compile a function of arrays and Values into plain NumPy, which ``.source`` shows.

    With an ``optimizer``, ``fn`` returns a loss, and each call is a whole training step: forward,
    backward and update. ``native=True`` runs it as fused loops, through Numba.

    >>> slope = mg.jit(mg.grad(lambda x: mg.sin(x) * x))
    >>> print(slope(0.0))
    0.0
    >>> print(slope.source)
    import numpy as np
    ...# backward...np.cos(...
    """
    if not callable(fn):
        raise TypeError(f"jit compiles a function, not {type(fn).__name__}")
    if native:
        import minigrad.compiler.backends.native  # noqa: F401  (says at once if Numba is missing)
    return Compiled(fn, optimizer, native)


class Compiled:
    def __init__(self, function: Callable[..., Any], optimizer: Any, native: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._optimizer, self._native = function, optimizer, native
        self._programs: dict[Any, list[Program]] = {}
        self._by_age: list[tuple[Any, Program]] = []
        self._latest: Program | None = None

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if tracer.get() is not None:  # become part of the program that is being traced
            if self._optimizer is not None:
                raise TypeError("a compiled training step cannot be called by a compiled function")
            return self._function(*args, **keywords)
        data: list[Any] = []
        program = self._program(args, keywords, is_recording(), data)
        return self._function(*args, **keywords) if program.needs_graph else program.run(data)

    @property
    def source(self) -> str:
        """The latest call's program: a NumPy module that runs by itself."""
        if self._latest is None:
            raise ValueError("there is no source yet: call the compiled function once")
        return str(self._latest.readable)

    def inputs(self, *args: Any, **keywords: Any) -> dict[str, Any]:
        """What this call would pass to the function in `source`, by name. Nothing is updated.

        >>> w = Value(2.0)
        >>> mg.jit(lambda x: w * x).inputs(3.0)
        {'x': 3.0, 'w': np.float64(2.0)}
        """
        data: list[Any] = []
        return self._program(args, keywords, is_recording(), data).inputs(data)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> Any:
        """A copy traces anew, as our programs watch the original's model and variables."""
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:  # made by @jit
            return name
        return Compiled, (self._function, self._optimizer, self._native)

    def _program(self, args: Any, keywords: Any, recording: bool, data: list[Any]) -> Program:
        """The program for a call. The numbers of its traced arguments are put in ``data``."""
        key: Any = recording
        for x in args:
            if type(x) is ndarray:  # by far the most common
                data.append(x)
                key = key, x.shape, x.dtype
            else:
                key = key, kind_of(x, self._optimizer, data)
        if keywords:
            key = key, kind_of(keywords, self._optimizer, data)
        for program in self._programs.get(key, ()):
            if program.holds():
                break
        else:
            program = self._compile(key, (args, keywords))
        self._latest = program
        return program

    @collector_paused()
    def _compile(self, key: Any, call: Any) -> Program:
        first, changed = self._trace(call)
        was_set_up = changed or first.drawn_from  # a single draw may also be another thread's
        if not (was_set_up or first.reach.guards.note):
            return self._keep(key, Program(first, self._native))
        # It may only have set something up. Then the first trace serves once, and the next stays.
        second, changed = self._trace(call)
        if second.drawn_from:
            raise TypeError(
                f"the function draws from {second.drawn_from}, and compiled it would repeat that "
                "draw for ever. Pass the random numbers as an argument. If it is another thread "
                "that draws, give that thread a generator of its own."
            )
        once, again = Program(first, native=False), Program(second, self._native)
        if not (changed or was_set_up) and str(once.readable) != str(again.readable):
            changed = second.reach.guards.note  # it reads its own notes
        if changed:
            raise TypeError(
                f"the function changes {changed} each time it runs, which compiled code would not "
                "do. Pass it as an argument, and return the new value."
            )
        self._keep(key, again)
        return once

    def _trace(self, call: Any) -> tuple[Trace, str | None]:
        """A trace, and the name of a variable that the function changed, if there is one."""
        trace = Trace(self._function, self._optimizer, call)
        others = [program.guards for _, program in self._by_age]
        return trace, trace.reach.guards.settle(trace.state, others)

    def _keep(self, key: Any, program: Program) -> Program:
        self._by_age = [*self._by_age, (key, program)][-MOST_PROGRAMS:]
        programs: dict[Any, list[Program]] = {}
        for its_key, kept in reversed(self._by_age):
            programs.setdefault(its_key, []).append(kept)
        self._programs = programs  # in one step, as another thread may be reading
        return program
