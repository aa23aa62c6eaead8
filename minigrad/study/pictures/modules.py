"""Which variables each call of a module made, and the folding of those into one box."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from minigrad.engine.graph import calls_of, order_of
from minigrad.nn.module import Module
from minigrad.study.pictures.scene import Box
from minigrad.study.record.variables import Variable


@dataclass(eq=False)
class Call:
    """One call of a module. It made the computed variables from ``start`` up to ``stop``."""

    module: Any
    start: int
    stop: int
    path: str = ""
    inner: list[Call] = field(default_factory=list)

    @property
    def title(self) -> str:
        kind = type(self.module).__name__
        return f"{self.path} ({kind})" if self.path else kind

    def is_of(self, wanted: Any) -> bool:
        """Whether this is a call of that module, given as itself, by path or by class name."""
        if isinstance(wanted, str):
            return wanted in (self.path, type(self.module).__name__)
        return wanted is self.module


def find_calls(computed: list[Variable]) -> list[Call]:
    """The outermost calls that made these variables, which are in forward order."""
    times = [order_of(variable.node) for variable in computed]
    outermost: list[Call] = []
    for last, variable in enumerate(computed):
        for module, began in calls_of(variable.node):
            if not isinstance(module, Module):  # a composite op
                continue
            call = Call(module, bisect_right(times, began), last + 1)
            while outermost and outermost[-1].start >= call.start:
                call.inner.append(outermost.pop())
            call.inner.reverse()
            if outermost:  # calls in two threads can overlap
                call.start = max(call.start, outermost[-1].stop)
            outermost.append(call)
    paths: dict[int, str] = {}
    for call in every(outermost):
        if id(call.module) not in paths:
            for path, module in call.module.named_modules():
                paths.setdefault(id(module), path)
        call.path = paths[id(call.module)]
    return outermost


def every(calls: Iterable[Call]) -> Iterator[Call]:
    """These calls and all within them, each before those that it holds."""
    for call in calls:
        yield call
        yield from every(call.inner)


def module_calls(wanted: Any, calls: list[Call]) -> list[Call]:
    """The calls of a module that the user named, or an error that lists what there is."""
    found = [call for call in every(calls) if call.is_of(wanted)]
    if not found:
        known = list(dict.fromkeys(c.path or type(c.module).__name__ for c in every(calls)))
        listed = ", ".join(known[:20]) + (", …" if len(known) > 20 else "")
        name = repr(wanted) if isinstance(wanted, str) else f"this {type(wanted).__name__}"
        there = f"Its modules are: {listed}" if known else "It was made without modules"
        raise ValueError(f"{name} is not a module in this graph. {there}.")
    return found


def opened(calls: list[Call], chosen: set[Call]) -> list[Call]:
    """The calls that stay closed once the chosen ones, and all around them, are open."""
    closed = []
    for call in calls:
        closed += [call] if chosen.isdisjoint(every([call])) else opened(call.inner, chosen)
    return closed


def by_module(variables: list[Variable], computed: list[Variable], closed: list[Call]) -> list[Box]:
    """A box for each closed call, and one for each other variable."""
    home: dict[Variable, Box] = {}
    for call in closed:
        members = computed[call.start : call.stop]
        plain = len(members) == 1 and not members[0].generated  # its own formula says more
        box = Box(members, "variable" if plain else "module", call.module, call.path)
        home.update(dict.fromkeys(members, box))
    boxes = (home.get(variable) or Box([variable]) for variable in variables)
    return [box for box, variable in zip(boxes, variables, strict=True) if box.shown is variable]
