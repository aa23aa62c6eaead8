"""A whole backward pass: the core's loop, with the plug-ins that every pass has."""

from collections.abc import Callable, Container
from typing import Any, TypeAlias

import numpy as np

from minigrad import ops
from minigrad.engine.backward import Pull, chain_rule, pull_back
from minigrad.engine.deferred_reads import DeferredReads
from minigrad.engine.freezing import last_thaw, skipping_frozen
from minigrad.engine.masks import Masks
from minigrad.engine.notes import Node
from minigrad.engine.numbers import like
from minigrad.engine.tracer import check_readable
from minigrad.ops.op import Tensor

#: Gives what a node's rules take after ``g``: by default its saved ``(out, *arguments)``
Arguments: TypeAlias = Callable[[Node], tuple[Any, ...]]


def saved_of(node: Node) -> tuple[Any, ...]:
    """``(out, *arguments)`` as the forward pass saw them. Do not write into these arrays."""
    return node._saved  # type: ignore[no-any-return]


# An infinite slope is a result, which `diagnose` can explain, so NumPy must not warn of it.
@np.errstate(all="ignore")
def run_pass(
    root: Node,
    seed: Tensor,
    pull: Pull = pull_back,
    arguments: Arguments = saved_of,
    *,
    plug_in: Callable[[Pull], Pull] | None = None,
    keep: Container[Node] | None = None,
) -> dict[Node, Tensor]:
    """The gradient of ``root`` by each Value that it depends on. No Value is changed.

    ``pull`` runs the rules, on what ``arguments`` gives. ``plug_in`` wraps it outermost. With
    ``keep``, any other gradient is freed as soon as it has been passed on.
    """
    reads = plugged_in(root, pull, arguments)
    outermost = reads.pull if plug_in is None else plug_in(reads.pull)
    if last_thaw[0]:
        outermost = skipping_frozen(outermost)
    grads = chain_rule(root, seed, outermost, keep)
    reads.flush_reads(grads)
    return grads


def plugged_in(root: Node, pull: Pull, arguments: Arguments) -> DeferredReads:
    """``pull`` inside the two plug-ins that every pass has. They serve one pass only."""
    return DeferredReads(Masks(root, pull, arguments).pull, arguments)


def backpropagate(root: Node, seed: Tensor) -> dict[Node, Tensor]:
    """The pass of ``root.backward()``."""
    check_readable(root, "backward()")
    return run_pass(root, seed)


def seed_for(root: Node, seed: Any = None) -> Any:
    """The gradient with which a backward pass from ``root`` starts."""
    if not root._requires_grad:
        raise ValueError(
            "this Value has no gradient to pass back: it was made from constants alone, "
            "by an op that carries none, or under no_grad()"
        )
    if seed is not None:
        return like(seed, root._data, "the seed")
    if root.size != 1:
        raise ValueError(
            f"a backward pass starts from a scalar, but this Value has shape {root.shape}: "
            "use .sum() or .mean(), or pass a seed of that shape"
        )
    return ops.ones_like(root._data)
