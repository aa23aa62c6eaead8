"""A plug-in for `pull` that runs the rules on Values, where the core runs them on arrays.

A rule is made of ops. So it then builds a graph of the gradient, which can be differentiated again,
printed as a formula, batched or compiled.
"""

from collections.abc import Callable, Container
from functools import partial
from typing import Any

import numpy as np

from minigrad import ops
from minigrad.engine.backward import Pull
from minigrad.engine.graph import wrap
from minigrad.engine.loans import current_numbers
from minigrad.engine.passes import Arguments, run_pass
from minigrad.engine.tracer import tracer
from minigrad.engine.value import Value, node
from minigrad.ops.op import Tensor


def as_values(result: Value) -> tuple[Any, ...]:
    """The ``(out, *arguments)`` of a node, with Values in place of the saved arrays."""
    return tuple(map(_as_seen, (result, *result._inputs), result._saved))


def _as_seen(value: Value | None, seen: Any) -> Any:
    if value is None:
        return seen
    numbers = current_numbers(value)
    if numbers is seen:
        return value
    if value._requires_grad:
        return node(ops.identity, (value,), (seen, seen), True)  # its .data has changed since
    was_converted = value.dtype.kind != "f" and np.array_equal(numbers.astype(seen.dtype), seen)
    return ops.astype(value, seen.dtype) if was_converted else seen  # as a mask is, in x * mask


def pull_on_values(arguments: Arguments, result: Value, i: int, g: Tensor) -> Tensor:
    if not isinstance(g, Value):
        g = wrap(g[()])
    rules: Any = result._op.rules  # type: ignore[union-attr]
    return rules[i](g, *arguments(result))


def pass_on_values(
    root: Value,
    seed: Tensor,
    arguments: Arguments = as_values,
    *,
    plug_in: Callable[[Pull], Pull] | None = None,
    keep: Container[Value] | None = None,
) -> dict[Value, Tensor]:
    """`run_pass`, with the gradients as graphs. ``arguments`` may supply stand-ins instead."""
    pull = partial(pull_on_values, arguments)
    run = partial(run_pass, root, seed, pull, arguments, plug_in=plug_in, keep=keep)
    active = tracer.get()
    return run() if active is None else active.backward(run)
