"""One trace of a function, ready to run."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad import trees
from minigrad.compiler.backends.printer import Printer
from minigrad.compiler.backends.tuning import TunedPrinter
from minigrad.compiler.capture.bytecode import IDENTITY
from minigrad.compiler.capture.calls import mapped
from minigrad.compiler.capture.replay import Call
from minigrad.compiler.capture.results import Results, paths_of_0d_arrays, with_0d_arrays
from minigrad.compiler.capture.trace import Trace
from minigrad.compiler.program.graph import Listing
from minigrad.engine.graph import numbers_of
from minigrad.engine.shortcuts import silent
from minigrad.engine.value import Value
from minigrad.engine.watched import read_all, write_all

FAILED: Any = object()

_DIFFERENTIATED = (
    "a gradient passes back through its result, which takes a graph. To compile the backward pass "
    "too, pass optimizer= to jit, or compile mg.grad(f)."
)
_ALIASED = "it uses `is`, and meets one array under two names. Pass a copy for one of them."


class Program:
    """Its code takes arguments and captured state, and returns the output and the new state."""

    def __init__(self, trace: Trace, native: bool) -> None:
        self.reach = trace.reach  # which keeps alive all whose id is in the call's signature
        #: Whether the function would still trace to this program
        self.holds = self.reach.test()
        self._0d_paths: set[str] = set()
        self.is_checked = False
        self.runs = 0
        self._optimizer, self._native = trace.optimizer, native
        self._written = list(trace.written)
        self._generators = list(trace.generators)
        self._has_values = any(type(x) is Value for x in trace.arguments)
        results = Results(trace)
        self._pack, self._count = results.pack, len(results.computed)
        self.replays = results.replays
        self._compares_identity = self.reach.mentions(IDENTITY)
        self.may_object = bool(self.replays) or self._compares_identity

        outputs = [trace.node_of(x) for x in (*results.computed, *trace.written.values())]
        nodes = trace.graph.needed_for(outputs)
        if not self.replays:  # which may read more
            used = set(outputs).union(*(node.operands for node in nodes))
            trace.state = {value: node for value, node in trace.state.items() if node in used}
        self._state = list(trace.state)
        self._listing = Listing(trace.name, trace.inputs(), nodes, outputs)
        self._in_numpy = _function_of(self._listing)
        self._code: tuple[Callable[..., Any], list[Any]] | None = None

    def objection(self, traced: list[Any]) -> str | None:
        """Why a call should run eagerly after all. Ask only if `may_object`."""
        for replay in self.replays:
            if replay.was_used:
                return _DIFFERENTIATED
        if self._compares_identity:  # each stand-in was an object of its own
            arrays = [id(x) for x in traced if type(x) is np.ndarray]
            if len(set(arrays)) < len(arrays) or not self.reach.met.keys().isdisjoint(arrays):
                return _ALIASED
        return None

    @functools.cached_property
    def readable(self) -> Printer:
        """The program as users read it, which is printed only if they ask."""
        return Printer(self._listing)

    def prepare(self) -> tuple[Callable[..., Any], list[Any]]:
        """Make the function that runs, and its last arguments. For native code that is slow."""
        function, extras = self._in_numpy
        if self._native:
            from minigrad.compiler.backends.native.fusing import fused  # an optional extra

            function, extras = _function_of(fused(self._listing))
        self._code = function, [*self._generators, *extras]
        return self._code

    def _numbers(self, traced: list[Any]) -> list[Any]:
        numbers = list(map(numbers_of, traced)) if self._has_values else traced.copy()
        if self._optimizer is not None:
            numbers.append(float(self._optimizer.lr))
        return read_all(self._state, numbers)

    def _call(self, traced: list[Any], numbers: list[Any]) -> Call:
        """What it takes to repeat a call, though the user may write into their arrays."""
        kept = numbers.copy()
        for i, x in enumerate(traced):
            if type(x) is np.ndarray:
                kept[i] = x.copy(order="K")
        return Call(kept, self._draws() if self._generators else [])

    def _draws(self) -> list[tuple[Any, Any]]:
        return [(generator, generator.bit_generator.state) for generator in self._generators]

    def inputs(self, traced: list[Any]) -> dict[str, Any]:
        """The arguments of the readable function, by name."""
        values = [np.array(x) if type(x) is np.ndarray else x for x in self._numbers(traced)]
        named = dict(zip(self.readable.parameters, values + self._generators, strict=True))
        return named | self.readable.extras

    def run(self, traced: list[Any]) -> Any:
        """What the function would return. If the code raises, nothing has changed: `FAILED`."""
        self.runs += 1
        function, fixed = self._code or self.prepare()
        numbers = self._numbers(traced)
        call = self._call(traced, numbers) if self.replays else None
        draws = self._draws() if self._generators else ()
        try:
            results = silent().run(function, *(numbers + fixed))
        except Exception:  # the function itself may catch it, or else will say it better
            for generator, state in draws:
                generator.bit_generator.state = state
            return FAILED
        if self._written:
            write_all(self._written, results, self._count)
        packed = self._pack(results, traced, call, {})
        return with_0d_arrays(packed, self._0d_paths) if self._0d_paths else packed

    def check(self, traced: list[Any], eager: Callable[[], Any]) -> tuple[Any, bool]:
        """The result of the eager call, and whether this program would have done the same."""
        function, extras = self._in_numpy
        call = self._call(traced, self._numbers(traced))
        generators = call.generators()
        try:
            results = silent().run(function, *call.numbers, *generators, *extras)
        except Exception:
            return eager(), False
        packed = self._pack(results, traced, call, {})
        result = eager()
        self._0d_paths = paths_of_0d_arrays(result)
        ours = with_0d_arrays(packed, self._0d_paths), results[self._count :]
        states = [repr(rng.bit_generator.state) for rng in (*generators, *self._generators)]
        if states[: len(generators)] != states[len(generators) :]:
            return result, True  # another thread drew too, so try again
        self.is_checked = _agree(ours, (result, read_all(self._written, [])))
        return result, self.is_checked


def _function_of(listing: Listing) -> tuple[Callable[..., Any], list[Any]]:
    printer = TunedPrinter(listing)
    return printer.function(), list(printer.extras.values())


def _agree(ours: Any, theirs: Any) -> bool:
    """Whether two results have one form, and the same numbers to within rounding."""
    forms = [mapped(lambda *_: None, result) for result in (ours, theirs)]
    return forms[0] == forms[1] and all(map(_are_close, trees.leaves(ours), trees.leaves(theirs)))


@np.errstate(all="ignore")
def _are_close(a: Any, b: Any) -> bool:
    if type(a) is not type(b) or (type(a) is Value and a.requires_grad != b.requires_grad):
        return False
    a, b = np.asarray(numbers_of(a)), np.asarray(numbers_of(b))
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    if a.dtype.kind not in "fc":
        return bool(np.array_equal(a, b))
    tolerance = np.finfo(a.dtype).eps ** 0.4
    scale = np.abs(b[np.isfinite(b)]).max(initial=tolerance)
    return bool(np.allclose(a, b, rtol=0, atol=tolerance * scale, equal_nan=True))
