"""From the plain list that compiled code returns to what the function would have returned."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from minigrad.compiler.capture.calls import mapped, refilled
from minigrad.compiler.capture.errors import NotCompilable
from minigrad.compiler.capture.libraries import ATOMS
from minigrad.compiler.capture.replay import Replay
from minigrad.compiler.capture.trace import Trace
from minigrad.engine.graph import is_leaf, is_plain, order_of, wrap
from minigrad.engine.value import Value

#: ``make(results, traced, call, made)`` gives one leaf of the result. It gets what the program
#: returned, the traced arguments, the `Call` if there are replays, and the leaves made so far.
Maker: TypeAlias = Callable[[Any, list[Any], Any, Any], Any]


class Results:
    def __init__(self, trace: Trace) -> None:
        self.computed: list[Any] = []  # the traced leaves whose numbers the program returns
        self.replays: list[Replay] = []
        leaves: dict[int, Any] = {}
        layout = mapped(lambda x, _: id(leaves.setdefault(id(x), x)), trace.output)
        self._positions = {x: i for i, x in enumerate(trace.arguments)}
        with_graph = [x for x in leaves.values() if type(x) is Value and not is_leaf(x)]
        with_graph = sorted((x for x in with_graph if order_of(x) > trace.began), key=order_of)
        makers = {key: self._maker(x, trace, with_graph) for key, x in leaves.items()}
        # One result may be computed from another, which must then be made before it.
        makers = {id(x): makers[id(x)] for x in with_graph} | makers

        def pack(results: Any, traced: list[Any], call: Any, made: dict[int, Any]) -> Any:
            for key, make in makers.items():
                made[key] = make(results, traced, call, made)
            return _filled(layout, made)

        #: The `Maker` of the whole result. It keeps nothing of the trace alive.
        self.pack: Maker = makers[layout] if type(layout) is int else pack

    def _maker(self, x: Any, trace: Trace, with_graph: list[Value]) -> Maker:
        if type(x) in ATOMS:
            return lambda *_: x
        if isinstance(x, Value) and (x in self._positions or order_of(x) < trace.began):
            return self._finder(x, trace)
        if not (issubclass(type(x), Value | np.number | np.bool_) or type(x) is np.ndarray):
            raise NotCompilable(
                f"it returns a {type(x).__name__}. Return Values, arrays, numbers and text, alone "
                "or in tuples, lists and dicts."
            )
        i = len(self.computed)
        self.computed.append(x)
        if is_plain(x):
            return lambda results, *_: _scalar_if_0d(results[i])
        label, requires_grad = x.label, x.requires_grad
        replay = None if is_leaf(x) else Replay(x, trace, with_graph)
        finders = [self._finder(source, trace) for source in replay.sources] if replay else []
        is_captured = replay and all(order_of(source) < trace.began for source in replay.sources)
        captured = list(replay.sources) if replay and is_captured else None  # as is most common
        if replay and finders:
            self.replays.append(replay)
            replay.sources.clear()  # so as to let go of the trace

        def make(results: Any, traced: list[Any], call: Any, made: Any) -> Value:
            numbers = results[i]
            if type(numbers) is not np.float64:
                numbers = _scalar_if_0d(numbers)
            if replay and finders:
                sources = captured or [find(results, traced, call, made) for find in finders]
                value = replay.node(numbers, sources, call)
            else:
                value = wrap(numbers, requires_grad)
            value.label = label
            return value

        return make

    def _finder(self, x: Value, trace: Trace) -> Maker:
        """For a Value that is there already: an argument, a captured one or another result."""
        position, key = self._positions.get(x), id(x)
        if position is not None:
            return lambda results, traced, call, made: traced[position]
        if order_of(x) > trace.began:
            return lambda results, traced, call, made: made[key]
        return lambda results, traced, call, made: x


def paths_of_0d_arrays(result: Any) -> set[str]:
    """``np.where`` gives one number as an array with no axes, which only an eager result shows."""
    leaves: dict[str, Any] = {}
    mapped(lambda x, path: leaves.setdefault(path, x), result)
    return {path for path, x in leaves.items() if type(x) is np.ndarray and not x.ndim}


def with_0d_arrays(result: Any, paths: set[str]) -> Any:
    return mapped(lambda x, path: np.asarray(x) if path in paths else x, result)


def _filled(layout: Any, made: dict[int, Any]) -> Any:
    if type(layout) is int:
        return made[layout]
    branches = layout.values() if isinstance(layout, dict) else layout
    return refilled(layout, [_filled(branch, made) for branch in branches])


def _scalar_if_0d(data: Any) -> Any:
    return data if type(data) is not np.ndarray or data.ndim else data[()]
