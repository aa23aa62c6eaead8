"""Shows the call of a composite op, such as gelu or layer_norm, as if it were a single op."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from minigrad import trees
from minigrad.engine.graph import calls_of, node, numbers_of, saved_of, sources_of, wrap
from minigrad.engine.higher_order import pass_on_values
from minigrad.engine.no_grad import recording
from minigrad.engine.value import Value
from minigrad.ops.op import Op, Tensor
from minigrad.study.record.graph import Graph, differ, made_since

_MOST_WRITTEN_OUT = 4  # ops in an entrywise composite whose slope is given as a formula


class Composite:
    """One call of a composite op. ``inside`` holds the ops that it ran, oldest first."""

    def __init__(self, call: functools.partial[Any], inside: list[Value]) -> None:
        self.name = call.func.__name__
        self._parameters = list(inspect.signature(call.func).parameters)
        self.inside = inside
        self.result = inside[-1]
        #: The arguments that differ from their defaults, by the names of their parameters.
        self.arguments = _arguments_of(call)
        #: The Values that it read, each with the numbers that it saw.
        self.inputs: dict[Value, Any] = {}
        made = set(inside)
        for inner in inside:
            for source, seen in zip(sources_of(inner), saved_of(inner)[1:], strict=True):
                if source is not None and source not in made:
                    self.inputs[source] = seen

    @functools.cached_property
    def sources(self) -> list[Value | None]:
        """The Value that each argument was, or None where it was plain."""
        return [x if isinstance(x, Value) else None for x in self.arguments.values()]

    def count_by_position(self) -> int:
        """How many arguments need no keyword: up to the last tensor that follows no gap."""
        count = 0
        for i, (name, x) in enumerate(self.arguments.items()):
            if not name.startswith("*") and self._parameters[i : i + 1] != [name]:
                break
            if isinstance(x, Value | np.ndarray) or name.startswith("*"):
                count = i + 1
        return count

    @functools.cached_property
    def is_elementwise(self) -> bool:
        shapes = {source.shape for source in self.inputs if source.requires_grad}
        ops: list[Any] = [inner.op for inner in self.inside]
        return shapes <= {self.result.shape} and all(op.elementwise for op in ops)

    @functools.cached_property
    def as_node(self) -> Value:
        """A node with the result's numbers, whose op is the whole call."""

        def forward(*arguments: Any) -> Tensor:
            return self._replay(arguments)

        forward.__name__ = self.name
        rules = tuple(
            None if source is None else functools.partial(self._rule, i)
            for i, source in enumerate(self.sources)
        )
        op = Op(forward, rules, elementwise=self.is_elementwise, built_in=False)
        seen = [self.inputs[x] if isinstance(x, Value) else x for x in self.arguments.values()]
        return node(op, tuple(self.sources), (saved_of(self.result)[0], *seen), True)

    def _replay(self, arguments: Sequence[Any]) -> Tensor:
        """Run the ops inside again, on other Values."""
        new: dict[Any, Any] = {}
        for source, argument in zip(self.sources, arguments, strict=True):
            if source is not None:
                new.setdefault(source, argument)
        for inner in self.inside:
            op: Any = inner.op
            pairs = zip(sources_of(inner), saved_of(inner)[1:], strict=True)
            new[inner] = op(*(new.get(source, seen) for source, seen in pairs))
        return new[self.result]

    def _rule(self, position: int, g: Tensor, out: Tensor, *arguments: Any) -> Tensor:
        """The chain rule through the ops inside, to one argument."""
        if isinstance(g, Value) and self.is_elementwise and len(self.inside) > _MOST_WRITTEN_OUT:
            # Like any rule that takes only numbers, it is then written with a prime: gelu′(x).
            raise TypeError(f"the slope of {self.name} is too long to write out")
        target = arguments[position]
        if not isinstance(target, Value):
            target = wrap(target, requires_grad=True)
        with recording():
            result = self._replay([*arguments[:position], target, *arguments[position + 1 :]])

        def saved(inner: Value) -> tuple[Any, ...]:
            own = out if inner is result else inner
            pairs = zip(sources_of(inner), saved_of(inner)[1:], strict=True)
            return own, *(seen if source is None else source for source, seen in pairs)

        part = pass_on_values(result, g, saved)[target]
        return part if isinstance(g, Value) else numbers_of(part)


def find_composites(graph: Graph, named: Container[Value]) -> dict[Value, Composite]:
    """The outermost calls of composite ops that can stand as one step, by their results."""
    found: dict[Value, Composite] = {}
    hidden: set[Value] = set()
    for result in reversed(list(filter(calls_of, graph.values))):
        for callee, began in reversed(calls_of(result)):
            if result in hidden or not isinstance(callee, functools.partial):
                continue
            call = Composite(callee, made_since(began, result))
            if _stands_alone(call, graph, named) and _tells_all(call):
                found[result] = call
                hidden.update(call.inside)
    return found


def _stands_alone(call: Composite, graph: Graph, named: Container[Value]) -> bool:
    """Whether there is something to hide, and nothing outside refers to it."""
    inside, hidden = set(call.inside), call.inside[:-1]
    return bool(hidden) and all(
        x not in named and inside.issuperset(graph.users[x]) for x in hidden
    )


def _tells_all(call: Composite) -> bool:
    """Whether the arguments are what the ops inside read. If not, the call would mislead."""
    given = {source for source in call.sources if source is not None}
    if not given <= call.inputs.keys():
        return False
    if any(source.requires_grad for source in call.inputs.keys() - given):
        return False
    # The user may have written to an array since.
    seen = [x for inner in call.inside for x in saved_of(inner)[1:] if isinstance(x, np.ndarray)]
    arrays = [x for x in call.arguments.values() if isinstance(x, np.ndarray) and x.ndim]
    return all(any(_has_entries_of(x, array) for x in seen) for array in arrays)


def _has_entries_of(seen: Any, array: Any) -> bool:
    return bool(seen.size == array.size) and not differ(
        seen.ravel(), array.ravel().astype(np.float32 if seen.dtype == np.float32 else array.dtype)
    )


def _arguments_of(call: functools.partial[Any]) -> dict[str, Any]:
    signature = inspect.signature(call.func)
    arguments: dict[str, Any] = {}
    for name, x in signature.bind(*call.args, **call.keywords).arguments.items():
        parameter = signature.parameters[name]
        if parameter.kind is parameter.VAR_POSITIONAL:
            arguments |= {f"*{i}": _as_data(entry) for i, entry in enumerate(x)}
        elif not (type(x) is type(parameter.default) and x == parameter.default):
            arguments[name] = _as_data(x)
    return arguments


def _as_data(x: Any) -> Any:
    """A list of numbers, or a pandas column, as the array that ops make of it."""
    if isinstance(x, Value | np.generic) or not (isinstance(x, list) or hasattr(x, "__array__")):
        return x
    holds_values = isinstance(x, list) and any(isinstance(e, Value) for e in trees.leaves(x))
    return x if holds_values else np.asarray(x)
