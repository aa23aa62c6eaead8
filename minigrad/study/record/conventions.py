"""Where a step of the backward pass rests on a convention, and not on calculus."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from minigrad.engine.graph import saved_of, sources_of
from minigrad.engine.listening import BackwardStep

AT_A_KINK = "{op} has no derivative here{places}: {convention}"
AT_A_JUMP = "a comparison is about to tip{places}: its outcome is held fixed"
FLAT = "{op} is flat here, so by convention it passes back 0, even of an infinity or NaN"
NOT_SELECTED = "where() did not select this {op}, so it adds exactly 0"


@np.errstate(all="ignore")
def kinks_at(node: Any) -> Any:
    """True for the entries at which a node's op sits on a kink or a tie."""
    return node.op.kink.at(*saved_of(node)) if node.op and node.op.kink else np.False_


def may_jump(node: Any) -> bool:
    """Whether a node compares two numbers, of which one takes a gradient."""
    if node is None or node.op is None or node.op.is_differentiable or not node.op.elementwise:
        return False
    moves = [source is not None and source.requires_grad for source in sources_of(node)]
    return bool(saved_of(node)[0].dtype == bool and len(moves) == 2 and any(moves))


@np.errstate(all="ignore")
def jumps_at(node: Any) -> Any:
    """True where a comparison such as x > 0 would tip over at the least change of a parameter."""
    if not may_jump(node):
        return np.False_
    out, *arguments = saved_of(node)
    jumps = np.zeros(out.shape, bool)
    for i, source in enumerate(sources_of(node)):
        if source is not None and source.requires_grad:
            for towards in (-np.inf, np.inf):
                nudged = [*arguments[:i], np.nextafter(arguments[i], towards), *arguments[i + 1 :]]
                jumps |= (node.op.forward(*nudged) != out) & np.isfinite(arguments[i])
    return jumps


def conventions_of(step: BackwardStep) -> Iterator[str]:
    """A note on each convention that the step relied on."""
    op = step.op
    if op.kink and np.any(hits := kinks_at(step.node)):
        yield AT_A_KINK.format(op=op.name, places=_in_places(hits), convention=op.kink.convention)
    for source in sources_of(step.node):
        if np.any(hits := jumps_at(source)):
            yield AT_A_JUMP.format(places=_in_places(hits))
    if op.elementwise:
        yield from _zero_times_infinity(step)


def _zero_times_infinity(step: BackwardStep) -> Iterator[str]:
    name, passes_nothing = step.op.name, step.vjp == 0
    if np.any(passes_nothing & ~np.isfinite(step.upstream)):
        yield FLAT.format(op=name)
    if not np.all(step.upstream):
        rules: Any = step.op.rules
        with np.errstate(all="ignore"):
            unmasked = rules[step.position](step.upstream, *saved_of(step.node))
        if np.any(passes_nothing & np.isnan(unmasked)):
            yield NOT_SELECTED.format(op=name)


def _in_places(hits: Any) -> str:
    return f" in {np.sum(hits)} of {hits.size} places" if np.size(hits) > 1 else ""
