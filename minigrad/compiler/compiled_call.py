"""One trace of a function, ready to run."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from minigrad import trees
from minigrad.compiler.backends.printer import Printer
from minigrad.compiler.backends.tuning import TunedPrinter
from minigrad.compiler.capture.results import packer, tensors_in
from minigrad.compiler.capture.trace import Trace
from minigrad.compiler.program.graph import Listing
from minigrad.engine.graph import is_leaf, numbers_of
from minigrad.engine.loans import replace_numbers
from minigrad.engine.shortcuts import silent
from minigrad.engine.value import Value


class Program:
    """Its code takes arguments and captured state, and returns the output and the new state."""

    def __init__(self, trace: Trace, native: bool) -> None:
        self.guards = trace.reach.guards
        self._optimizer = trace.optimizer
        self._trained = [p for p in trace.state if p.requires_grad]
        self._frozen = [p for p in trace.state if not p.requires_grad and is_leaf(p)]
        self._written = list(trace.written)
        self._generators = list(trace.generators)

        outputs = tensors_in(trace.output)
        self._count, self._packed = len(outputs), packer(trace.output)
        #: Whether the caller may want to differentiate a result by an argument.
        self.needs_graph = _any_needs_grad(outputs) and _any_needs_grad(trees.leaves(trace.call))

        self._state, self._listing = _pruned(trace, outputs)
        printer = TunedPrinter(_fused(self._listing) if native else self._listing)
        self._function = printer.function()
        self._fixed = [*self._generators, *printer.extras.values()]

    @functools.cached_property
    def readable(self) -> Printer:
        """The program as users read it, which is printed only if they ask."""
        return Printer(self._listing)

    def holds(self) -> bool:
        """Whether the function would still trace to this program."""
        for p in self._trained:
            if not p.requires_grad:
                return False
        for p in self._frozen:
            if p.requires_grad:
                return False
        return self.guards.hold()

    def _gather(self, data: list[Any]) -> list[Any]:
        if self._optimizer is not None:
            data.append(float(self._optimizer.lr))
        for value in self._state:
            data.append(numbers_of(value))
        return data

    def inputs(self, data: list[Any]) -> dict[str, Any]:
        """The arguments of the readable function, by name."""
        values = [np.array(x) if type(x) is np.ndarray else x for x in self._gather(data)]
        named = dict(zip(self.readable.parameters, values + self._generators, strict=True))
        return named | self.readable.extras

    def run(self, data: list[Any]) -> Any:
        results = silent().run(self._function, *self._gather(data), *self._fixed)
        i = self._count
        for target in self._written:
            replace_numbers(target, results[i])
            i += 1
        return self._packed(results)


def _any_needs_grad(items: list[Any]) -> bool:
    return any(isinstance(x, Value) and x.requires_grad for x in items)


def _pruned(trace: Trace, outputs: list[Any]) -> tuple[list[Value], Listing]:
    """The captured Values and the ops that the outputs and the new state depend on."""
    results = [trace.node_of(x) for x in (*outputs, *trace.written.values())]
    nodes = trace.graph.needed_for(results)
    used = set(results).union(*(node.operands for node in nodes))
    state = {value: node for value, node in trace.state.items() if node in used}
    inputs = [*trace.arguments, *state.values(), *trace.generators.values()]
    name = "compiled" if trace.name == "<lambda>" else trace.name
    return list(state), Listing(name, inputs, nodes, results)


def _fused(listing: Listing) -> Listing:
    from minigrad.compiler.backends.native.fusing import fused  # only now is Numba needed

    return fused(listing)
