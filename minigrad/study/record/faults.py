"""Traces an infinity or a NaN in a result or a gradient back to the op that made it.

The earliest one in a graph is often innocent: a mask of −∞, or a branch that `where` did not take.
So the search starts from the damage, and follows only the entries that did it.
"""

from __future__ import annotations

import math
from collections import defaultdict
from heapq import heappop, heappush
from typing import Any, Literal, NamedTuple

import numpy as np

from minigrad.engine.graph import order_of, saved_of, sources_of
from minigrad.engine.listening import BackwardStep
from minigrad.ops.logic import _where
from minigrad.ops.shapes import unbroadcast
from minigrad.study.maths.text import number
from minigrad.study.record.record import Record, Variable

SUMMARIES = {
    "input": "an input holds {what}",
    "forward": "{op} gave {what}",
    "backward": "the derivative of {op} gave {what}",
    "sum": "the gradients add up to {what}",
}


class Fault(NamedTuple):
    """Where an infinity or a NaN began.

    ``phase`` is one of:

    - "input": the leaf ``node`` held it, or the plain array that was its operand ``position``;
    - "forward": the op of ``node`` gave it;
    - "backward": that op's rule for input ``position`` gave it;
    - "sum": the gradients of ``node`` added up to it.
    """

    phase: Literal["input", "forward", "backward", "sum"]
    node: Any
    variable: Variable  # the one that `node` is, or in whose formula it stands
    numbers: Any  # all that was given
    spoiled: Any  # true for the entries of `numbers` that began here
    position: int = 0
    upstream: Any = None

    @property
    def op(self) -> str | None:
        """The name of the op to blame, if there is one."""
        return self.node.op.name if self.phase in ("forward", "backward") else None

    @property
    def entry(self) -> tuple[int, ...]:
        """The index of the first spoiled entry."""
        return tuple(map(int, np.unravel_index(np.argmax(self.spoiled), np.shape(self.spoiled))))

    @property
    def summary(self) -> str:
        """A few words, for a picture."""
        what = number(np.asarray(self.numbers)[self.entry])
        return SUMMARIES[self.phase].format(op=self.op, what=what)


def first_fault(record: Record) -> Fault | None:
    """The cause of an infinity or a NaN in the root or in a leaf's gradient, if there is any.

    >>> x = Value(0.0)
    >>> first_fault(Record(mg.sqrt(x * x))).summary
    'the derivative of sqrt gave ∞'
    """
    if is_spoiled(record.root.value):
        return forward_fault(record, record.root.node, record.root.value)
    leaves = [v for v in record.variables if v.is_leaf and v.grad is not None]
    spoiled = [leaf.node for leaf in leaves if is_spoiled(leaf.grad)]
    return backward_fault(record, spoiled) if spoiled else None


def not_finite(x: Any) -> Any:
    """True for each infinity and NaN. A setting, such as an axis or a slice, has none."""
    return ~np.isfinite(x) if isinstance(x, float | np.floating | np.ndarray) else np.False_


def is_spoiled(x: Any) -> bool:
    """Whether there is an infinity or a NaN in ``x``."""
    return not math.isfinite(x) if isinstance(x, float) else bool(not_finite(x).any())


def forward_fault(record: Record, start: Any, value: Any) -> Fault:
    """The oldest node from which an infinity or a NaN has reached ``start``."""
    spoiled = {start: not_finite(value)}
    waiting = [(-order_of(start), start, value)]
    while waiting:
        _, node, value = heappop(waiting)
        if suspect := _only_suspect(node):
            source, seen = suspect
            if source not in spoiled:
                heappush(waiting, (-order_of(source), source, seen))
            spoiled[source] = np.True_
            continue
        own = spoiled[node]  # the entries that no input accounts for
        for source, seen, passed in _passed_on(node, spoiled[node]):
            own = own & ~passed if node.op.elementwise else np.False_
            if node.op.elementwise:
                passed = unbroadcast(np.asarray(passed), np.shape(seen)) > 0
            if source not in spoiled:
                heappush(waiting, (-order_of(source), source, seen))
            spoiled[source] = spoiled.get(source, False) | passed
        if own.any():
            oldest = node, value, own
    node, value, own = oldest
    for i, (source, seen) in enumerate(zip(sources_of(node), saved_of(node)[1:], strict=True)):
        if source is None and _is_to_blame(node, seen, own):
            return Fault("input", node, record.owner(node), seen, _worst(seen), i)
    return Fault("forward" if node.op else "input", node, record.owner(node), value, own)


def _only_suspect(node: Any) -> tuple[Any, Any] | None:
    """A shortcut for long graphs of scalars: the one input that is not finite, and its number."""
    if node.op is _where or not all(isinstance(x, float | int) for x in saved_of(node)):
        return None
    pairs = zip(sources_of(node), saved_of(node)[1:], strict=True)
    suspects = [(source, seen) for source, seen in pairs if is_spoiled(seen)]
    return suspects[0] if len(suspects) == 1 and suspects[0][0] is not None else None


def _is_to_blame(node: Any, plain: Any, spoiled: Any) -> bool:
    """Whether an operand that is no Value brought in what spoiled these entries."""
    return bool((not_finite(plain) & (spoiled if node.op.elementwise else True)).any())


def _worst(x: Any) -> Any:
    return np.isnan(x) if np.isnan(x).any() else not_finite(x)


def _passed_on(node: Any, spoiled: Any) -> list[tuple[Any, Any, Any]]:
    """The inputs that spoiled these entries of a node: each with its numbers and a mask."""
    if node.op is None:
        return []
    out, *arguments = saved_of(node)
    # A NaN that came in explains a NaN that goes out, whatever infinities came in beside it.
    nans = [np.isnan(x) for x in arguments if is_spoiled(x)]
    explained = np.False_
    for nan in nans:
        explained = explained | (nan if node.op.elementwise else nan.any())
    found = []
    for i, (source, seen) in enumerate(zip(sources_of(node), arguments, strict=True)):
        if source is None:
            continue
        if node.op is _where:
            mask = not_finite(seen) & (arguments[0] == (i == 1))
        else:
            mask = np.isnan(seen) | (not_finite(seen) & ~explained)
        if node.op.elementwise:
            mask = np.broadcast_to(mask, np.shape(out)) & spoiled
        if mask.any():
            found.append((source, seen, mask))
    return found


def backward_fault(record: Record, spoiled: list[Any]) -> Fault:
    """The first step of the backward pass from which an infinity or a NaN reached these nodes."""
    arriving: dict[Any, list[BackwardStep]] = defaultdict(list)
    for step in record.steps:
        arriving[step.source].append(step)
    causes, reached = [], set(spoiled)
    for target in (waiting := list(spoiled)):
        guilty = [step for step in arriving[target] if is_spoiled(_part(step))]
        for step in guilty:
            if is_spoiled(step.upstream) and step.node not in reached:
                reached.add(step.node)
                waiting.append(step.node)
            causes += _began_in(record, step)
        if not guilty:
            grad = record.grads[target]
            causes.append(Fault("sum", target, record.owner(target), grad, not_finite(grad)))
    fault = max(causes, key=lambda cause: (order_of(cause.node), -cause.position))
    if fault.phase == "backward":  # the rule may only have met what the forward pass left
        for node, seen in zip(
            (fault.node, *sources_of(fault.node)), saved_of(fault.node), strict=True
        ):
            met = not_finite(seen)
            if _aligned(fault.node, fault.numbers):
                met = met & fault.spoiled
            if node is not None and met.any():
                return forward_fault(record, node, seen)
    return fault


def _began_in(record: Record, step: BackwardStep) -> list[Fault]:
    """The fault of a step's own rule, unless it only passed on what came in."""
    node, upstream = step.node, step.upstream
    if is_spoiled(upstream) and not upstream.ndim:
        return []
    given = step.vjp if is_spoiled(step.vjp) else _part(step)
    came_in = not_finite(upstream)
    own = not_finite(given) & ~(came_in if _aligned(node, given) else came_in.any())
    if not own.any():
        return []
    return [Fault("backward", node, record.owner(node), given, own, step.position, upstream)]


def _aligned(node: Any, gradient: Any) -> bool:
    """Whether the entries of a gradient line up with those of an op's result."""
    return bool(node.op.elementwise and np.shape(gradient) == np.shape(saved_of(node)[0]))


def _part(step: BackwardStep) -> Any:
    """What a step added to a gradient. A small read that was deferred adds just its upstream."""
    return step.upstream if step.contribution is None else step.contribution
