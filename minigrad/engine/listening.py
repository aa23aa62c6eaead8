"""A plug-in for `pull` that writes down each step of a backward pass, for those who study it."""

from typing import Any, NamedTuple

import numpy as np

from minigrad.engine.backward import Pull
from minigrad.engine.passes import run_pass, seed_for
from minigrad.engine.value import Value
from minigrad.ops.op import Op, Tensor
from minigrad.ops.shapes import sum_to_match


class BackwardStep(NamedTuple):
    """The chain rule along one edge, from ``node`` back to its argument number ``position``.

    The last three are None for a small read that was deferred, to go back with others.
    """

    node: Value
    position: int
    upstream: Any  # the gradient of the node
    vjp: Any  # what the op's rule made of that
    contribution: Any  # the same, once the axes that were broadcast are summed away
    total: Any  # the gradient of the argument so far

    @property
    def op(self) -> Op:
        """The op whose rule ran."""
        return self.node._op  # type: ignore[return-value]

    @property
    def source(self) -> Value:
        """The argument that the gradient goes to."""
        return self.node._inputs[self.position]  # type: ignore[return-value]


def backward_steps(root: Value, seed: Any = None) -> list[BackwardStep]:
    """Each step that ``root.backward()`` would take, in order. No ``.grad`` is changed.

    >>> x = Value(3.0)
    >>> for step in mg.backward_steps(x * x):
    ...     print(step.op.name, step.upstream, step.contribution, step.total)
    multiply 1.0 3.0 3.0
    multiply 1.0 3.0 6.0
    """
    return listened_pass(root, seed)[0]


@np.errstate(all="ignore")
def listened_pass(root: Value, seed: Any = None) -> tuple[list[BackwardStep], dict[Value, Any]]:
    """The steps of a backward pass, and the gradient of each Value."""
    edges: list[tuple[Value, int, Tensor]] = []

    def listen(pull: Pull) -> Pull:
        def listening(node: Value, i: int, g: Tensor) -> Tensor:
            vjp = pull(node, i, g)
            edges.append((node, i, vjp))
            return vjp

        return listening

    grads = run_pass(root, seed_for(root, seed), plug_in=listen)
    steps = []
    totals: dict[Value, Any] = {}
    for node, i, vjp in edges:
        source: Any = node._inputs[i]
        contribution = total = None
        if vjp is not None:
            contribution = total = sum_to_match(vjp, source._data)
            if source in totals:
                total = totals[source] + contribution
            totals[source] = total
        steps.append(BackwardStep._make((node, i, grads[node], vjp, contribution, total)))
    return steps, grads
