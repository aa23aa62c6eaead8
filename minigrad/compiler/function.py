"""`jit`: a function that keeps one program for each kind of call, and else runs eagerly."""

from __future__ import annotations

import functools
import sys
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from types import MethodType
from typing import Any

from numpy import ndarray

from minigrad.compiler.capture.calls import repeats_in, signature_of
from minigrad.compiler.capture.classes import Wrapper
from minigrad.compiler.capture.errors import NotCompilable
from minigrad.compiler.capture.step import eager_step
from minigrad.compiler.capture.trace import Trace, reach_of
from minigrad.compiler.compiled_call import FAILED, Program
from minigrad.engine.access import Steps, steps_on
from minigrad.engine.interpreters import setting
from minigrad.engine.no_grad import is_recording
from minigrad.engine.tracer import tracer
from minigrad.engine.updates import differentiating
from minigrad.engine.value import Value

MOST_PROGRAMS = 32  # beyond this, the oldest is dropped
FREE_TRACES = 16  # any more must be earned
RUNS_PER_TRACE = 50  # so many compiled calls save about the time of one trace

#: Whether a program is being compared with its function, of which inner `jit`s are plain parts
_checking: ContextVar[bool] = ContextVar("checking", default=False)

_UNSETTLED = (
    "it would be traced again and again, since {} keeps changing. Pass what changes as an argument:"
    " an array, a Value, a float, or an index as np.int64(i)."
)
_DISAGREES = "its compiled code gave another result than it did itself, so that code is not used."


def jit(fn: Callable[..., Any], *, optimizer: Any = None, native: bool = False) -> Compiled:
    """Compile a function of arrays and Values into plain NumPy, which ``.source`` shows.

    A call returns what ``fn`` returns. What cannot be compiled runs eagerly, with one warning.
    With an ``optimizer``, ``fn`` returns a loss, and each call is a whole training step: forward,
    backward and update. ``native=True`` runs it as fused loops, through LLVM.

    >>> slope = mg.jit(mg.grad(lambda x: mg.sin(x) * x))
    >>> print(slope(0.0))
    0.0
    >>> print(slope.source)
    import numpy as np
    ...# backward...np.cos(...
    """
    if not callable(fn):
        raise TypeError(f"jit compiles a function, not {type(fn).__name__}")
    return Compiled(fn, optimizer, native)


class Compiled(Wrapper):
    """``eager`` is what runs when no program does: by default the function, or a step on it."""

    def __init__(
        self,
        function: Callable[..., Any],
        optimizer: Any,
        native: bool,
        eager: Callable[..., Any] | None = None,
        warns: bool = True,
    ) -> None:
        if native:
            import minigrad.compiler.backends.native  # noqa: F401  (fails now if not installed)
        functools.update_wrapper(self, function, updated=())
        self._function, self._optimizer, self._native = function, optimizer, native
        self._programs: dict[Any, list[Program]] = {}  # by signature, the newest first
        self._by_age: list[tuple[Any, Program]] = []
        self._refusals: dict[Any, str] = {}  # by signature
        self._captured: set[Value] = set()
        self._latest: Program | str | None = None  # the last call's program, or why it had none
        self._traces = self._misses = self._earlier_runs = 0
        self._warns = warns
        self._steps = Steps()
        if eager is None and optimizer is not None:
            self._steps = steps_on(optimizer.params)
            eager = functools.partial(eager_step, function, optimizer)
        self._eager = eager or function

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        self._steps.have_run = True
        if tracer.get() is not None or differentiating.get() or _checking.get():
            return self._eager(*args, **keywords)  # the transform around us must see each op
        signature, traced = self._signature(args, keywords)
        for program in self._programs.get(signature, ()):
            if program.holds():
                if program.is_checked and not (program.may_object and program.objection(traced)):
                    self._latest = program
                    result = program.run(traced)
                    return self._eager(*args, **keywords) if result is FAILED else result
                break
        return self._without_program(args, keywords)

    @property
    def source(self) -> str:
        """The latest call's program: a NumPy module that runs by itself."""
        if self._latest is None:
            raise ValueError("there is no source yet: call the compiled function once")
        if isinstance(self._latest, str):
            raise TypeError(self._message(self._latest))
        return str(self._latest.readable)

    def inputs(self, *args: Any, **keywords: Any) -> dict[str, Any]:
        """What this call would pass to the function in `source`, by name. Nothing is updated.

        >>> w = Value(2.0)
        >>> mg.jit(lambda x: w * x).inputs(3.0)
        {'x': 3.0, 'w': np.float64(2.0)}
        """
        self._latest = program = self._program_for(args, keywords)
        if isinstance(program, str):
            raise TypeError(self._message(program))
        return program.inputs(self._signature(args, keywords)[1])

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> Any:
        """A copy traces anew, as our programs watch the original's model and variables."""
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:  # made by @jit
            return name
        return Compiled, (self._function, self._optimizer, self._native)

    def _signature(self, args: Any, keywords: Any) -> tuple[Any, list[Any]]:
        """All that a program may assume about a call; and the arguments that it reads afresh."""
        signature: Any = is_recording()
        traced: list[Any] = []
        are_plain = not keywords
        for x in args:
            if type(x) is ndarray:  # by far the most common
                traced.append(x)
                signature = signature, x.shape, x.dtype
            elif type(x) is float:
                traced.append(x)
                signature = signature, float
            else:
                signature = signature, signature_of(x, self._captured, traced)
                are_plain = False
        if keywords:
            signature = signature, "keywords", signature_of(keywords, self._captured, traced)
        return (signature if are_plain else (signature, repeats_in(traced))), traced

    def _without_program(self, args: Any, keywords: Any) -> Any:
        """A call that has no checked program. It runs eagerly, and prepares one if it can."""
        traces = self._traces
        self._latest = found = self._program_for(args, keywords)
        signature, traced = self._signature(args, keywords)
        eager = functools.partial(self._eager, *args, **keywords)
        if not isinstance(found, str):
            with setting(_checking, True):
                result, agrees = found.check(traced, eager)
            if not agrees:
                self._keep([entry for entry in self._by_age if entry[1] is not found])
                self._latest = self._refusals[signature] = _DISAGREES
        else:
            result = eager()  # if this raises, the user needs to hear of nothing else
            if self._traces > traces:  # it may only have set something up, such as a cache
                self._latest = self._program_for(args, keywords)
                if isinstance(self._latest, str):
                    self._latest = self._refusals[signature] = found
        if isinstance(self._latest, str) and self._warns:
            self._warns = False
            warnings.warn(self._message(self._latest), stacklevel=3)
        return result

    def _message(self, reason: str) -> str:
        name = getattr(self, "__name__", type(self._function).__name__)
        return f"jit runs {name} eagerly: {reason}"

    def _program_for(self, args: Any, keywords: Any) -> Program | str:
        """A program for the call, or the reason why there is none."""
        signature, traced = self._signature(args, keywords)
        programs = self._programs.get(signature, [])
        for program in programs:
            if program.holds():
                return program.objection(traced) or program
        if signature in self._refusals:
            return self._refusals[signature]
        self._misses += 1
        if not self._may_trace():
            return self._give_up(programs)
        self._traces += 1
        try:
            reach = reach_of(self._function, self._optimizer, (args, keywords), self._captured)
            self._captured = self._captured | reach.values.keys()
            trace = Trace(self._function, self._optimizer, (args, keywords), reach, self._captured)
            program = Program(trace, self._native)
        except NotCompilable as refusal:
            return str(refusal)
        except Exception as error:  # an object too odd to inspect must not stop the call
            return f"compiling it raised {error!r}."
        if not self._by_age:  # any later program may never be used again
            program.prepare()
        self._keep([*self._by_age, (self._signature(args, keywords)[0], program)][-MOST_PROGRAMS:])
        return program.objection(traced) or program

    def _may_trace(self) -> bool:
        """Tracing must pay. Still we try ever more rarely, as the calls may settle down."""
        runs = self._earlier_runs + sum(program.runs for _, program in self._by_age)
        return self._traces < FREE_TRACES + runs // RUNS_PER_TRACE + self._misses.bit_length()

    def _give_up(self, programs: list[Program]) -> str:
        """Drop the programs that nothing has come back to, and say what keeps changing."""
        if isinstance(self._latest, str):
            return self._latest
        guards = (guard for program in programs for guard in program.reach.guards.values())
        cause = next((guard.name for guard in guards if not guard.holds()), "an argument")
        self._keep([entry for entry in self._by_age if entry[1].runs])
        return _UNSETTLED.format(cause)

    def _keep(self, entries: list[tuple[Any, Program]]) -> None:
        kept = {program for _, program in entries}
        self._earlier_runs += sum(p.runs for _, p in self._by_age if p not in kept)
        programs: dict[Any, list[Program]] = {}
        for signature, program in reversed(entries):
            programs.setdefault(signature, []).append(program)
        self._by_age, self._programs = entries, programs  # another thread may be reading
        self._captured = {value for program in kept for value in program.reach.values}
