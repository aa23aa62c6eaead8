"""How a gradient passes back through the result of compiled code.

That code records no graph, so its result is one node that points at the parameters. If a backward
pass does arrive there, we run the traced ops again, on the numbers of that call.
"""

from __future__ import annotations

import copy
import functools
from typing import Any, NamedTuple

from minigrad.calculus.derivatives import vjp
from minigrad.compiler.backends.printer import Printer
from minigrad.compiler.capture.trace import Trace
from minigrad.compiler.program.graph import Listing, Node
from minigrad.engine.freezing import was_frozen_for
from minigrad.engine.graph import node, order_of, saved_of, sources_of, walk, wrap
from minigrad.engine.stand_in import PYTHON_NUMBERS
from minigrad.engine.value import Value
from minigrad.engine.watched import read_all
from minigrad.ops.op import Op, Tensor


class Call:
    """What one call of a program was given."""

    __slots__ = ("draws", "latest", "numbers")

    def __init__(self, numbers: list[Any], draws: list[tuple[Any, Any]]) -> None:
        self.numbers = numbers  # the program's inputs, less the generators
        self.draws = draws  # each generator, and its state before the call
        self.latest: Any = None  # the last gradient that arrived, and what became of it

    def generators(self) -> list[Any]:
        """Copies that will draw what the call drew."""
        copies = [copy.deepcopy(generator) for generator, _ in self.draws]
        for generator, (_, state) in zip(copies, self.draws, strict=True):
            generator.bit_generator.state = state
        return copies


class _Known(NamedTuple):
    """An argument that is the replay's Value number ``index``."""

    index: int  # type: ignore[assignment]


def _arguments(result: Value, known: dict[Value, _Known], trace: Trace) -> list[Any]:
    args = list(saved_of(result)[1:])
    for i, source in enumerate(sources_of(result)):
        if source in known and not was_frozen_for(source, result):
            args[i] = known[source]
        elif source is not None:
            args[i] = trace.node_of(source)
    return args


class Replay:
    """The ops that lead to ``result`` from its `sources`.

    Those are the arguments, captured Values and other ``results`` to which it passes a gradient.
    """

    def __init__(self, result: Value, trace: Trace, results: list[Value]) -> None:
        self.was_used = False
        ends = {*trace.arguments, *results} - {result}

        def is_end(x: Value) -> bool:
            return x in ends or order_of(x) < trace.began

        found = walk(result, follow=lambda x: x.requires_grad and not is_end(x))
        self.sources = [x for x in found if x.requires_grad and is_end(x)]
        known = {x: _Known(i) for i, x in enumerate(self.sources)}
        self._steps: list[tuple[Any, list[Any]]] = []
        for x in found:
            if x.requires_grad and x not in known and any(s in known for s in sources_of(x)):
                self._steps.append((x.op, _arguments(x, known, trace)))
                known[x] = _Known(len(known))

        # The other arguments take no gradient. A program of their own computes them.
        others = list({x: None for _, args in self._steps for x in args if type(x) is Node})
        self._others = Listing("others", trace.inputs(), trace.graph.needed_for(others), others)
        rules = [functools.partial(self._rule, i) for i in range(len(self.sources))]
        self._op = Op(self._compiled, tuple(rules))

    def node(self, numbers: Any, sources: list[Value], call: Call) -> Value:
        return node(self._op, (*sources, None), (*read_all(sources, [numbers]), call), True)

    def _compiled(self, *inputs: Any) -> Tensor:
        *known, call = inputs
        printer = Printer(self._others)
        computed = printer.function()(*call.numbers, *call.generators(), *printer.extras.values())
        others = dict(zip(self._others.results, computed, strict=True))
        on_values = any(isinstance(x, Value) for x in known)

        def argument(x: Any) -> Any:
            if type(x) is not Node:
                return known[x.index] if type(x) is _Known else x
            is_weak = type(others[x]) in PYTHON_NUMBERS
            return wrap(others[x]) if on_values and not is_weak else others[x]

        for op, args in self._steps:
            known.append(op(*map(argument, args)))
        return known[-1]

    def _rule(self, i: int, g: Tensor, out: Tensor, *inputs: Any) -> Tensor:
        """One replay gives the gradients of all the sources, which are asked for one by one."""
        *sources, call = inputs
        self.was_used = True
        latest = call.latest
        if latest is None or latest[0] is not self or latest[1] is not g or latest[2] >= i:
            _, back = vjp(lambda *known: self._compiled(*known, call), *sources)
            latest = self, g, i, back(g)
        call.latest = (self, g, i, latest[3]) if i + 1 < len(sources) else None
        return latest[3][i]
