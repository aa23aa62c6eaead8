"""The steps of a backward pass, with each composite op's inside taken as one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from minigrad.engine.graph import saved_of
from minigrad.engine.listening import BackwardStep
from minigrad.engine.value import Value
from minigrad.study.record.composites import Composite


def contribution_of(step: BackwardStep) -> Any:
    """What a step added to a gradient, even if the loop deferred it to go back with others."""
    if step.contribution is not None:
        return step.contribution
    rules: Any = step.op.rules
    return rules[step.position](step.upstream, *saved_of(step.node))


def steps_within(
    steps: Sequence[BackwardStep], composites: Mapping[Value, Composite]
) -> dict[Value, list[BackwardStep]]:
    """The steps through the inside of each composite, under its `Composite.as_node`."""
    home = {inner: call.as_node for call in composites.values() for inner in call.inside}
    within = defaultdict(list)
    for step in steps if home else ():
        if step.node in home:
            within[home[step.node]].append(step)
    return dict(within)


def with_composites_whole(
    steps: Sequence[BackwardStep],
    composites: Mapping[Value, Composite],
    within: Mapping[Value, list[BackwardStep]],
) -> Iterator[BackwardStep]:
    """The same pass, in which a composite takes one step to each of its arguments."""
    home = {inner: call for call in composites.values() for inner in call.inside}
    for step in steps:
        call = home.get(step.node)
        if call is None:
            yield step
        elif step is within[call.as_node][0]:
            yield from _steps_out_of(call, within[call.as_node])


def _steps_out_of(call: Composite, inside: list[BackwardStep]) -> Iterator[BackwardStep]:
    upstream = inside[0].upstream
    for position, source in enumerate(call.sources):
        arriving = [step for step in inside if step.source is source]
        if arriving and source not in set(call.sources[:position]):
            first, *others = map(contribution_of, arriving)
            part = sum(others, first)
            is_deferred = any(step.total is None for step in arriving)
            total = None if is_deferred else arriving[-1].total
            yield BackwardStep(call.as_node, position, upstream, part, part, total)
