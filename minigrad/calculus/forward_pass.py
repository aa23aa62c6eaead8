"""One recorded run of a function, from which `grad` and its kin take their derivatives."""

import copy
import functools
from collections.abc import Callable, Container
from typing import Any

import numpy as np

from minigrad import ops, trees
from minigrad.calculus.mistakes import refuse_bypassed
from minigrad.engine.backward import Pull
from minigrad.engine.graph import (
    Kind,
    is_plain,
    kind_of,
    now,
    numbers_of,
    order_of,
    run_pass,
    sources_of,
    walk,
    wrap,
)
from minigrad.engine.higher_order import pass_on_values
from minigrad.engine.interpreters import setting
from minigrad.engine.no_grad import is_recording, recording
from minigrad.engine.numbers import like
from minigrad.engine.tracer import Tracer, tracer
from minigrad.engine.updates import as_variable, differentiating
from minigrad.engine.value import Value
from minigrad.ops.op import Tensor, as_tensor


class ForwardPass:
    """``function(variables)``, where the variables are new nodes that hold the ``primals``.

    ``given`` is all that the user passed. Results are Values if that holds any, or if the function
    used a trainable Value from outside. Otherwise they are NumPy's.
    """

    def __init__(
        self, function: Callable[[Any], Any], primals: Any, given: Any, has_aux: bool = False
    ) -> None:
        with recording(), setting(differentiating, True):
            self.variables = trees.mapped(as_variable, primals)
            output = function(self.variables)
            output, aux = _split(output) if has_aux else (output, None)
            if output is None:
                raise TypeError("the function to differentiate returned None")
            self.output = trees.mapped(_as_value, output)
        self.variable_list: list[Value] = trees.leaves(self.variables)
        outputs = trees.leaves(self.output)
        #: The nodes that take a gradient and depend on a variable, oldest first
        self.active, captured = active_nodes(outputs, self.variable_list)
        if captured:
            refuse_bypassed(
                trees.leaves(primals), self.variable_list, self.active, captured, outputs
            )
        self.has_graph = is_recording() and bool(captured)
        self.gives_values = self.has_graph
        self.take_note_of(given)
        self.aux = trees.mapped(self._aux_result, aux)

    def take_note_of(self, given: Any) -> None:
        """Let the results be Values, and graphs too, if something in ``given`` calls for that."""
        for x in trees.leaves(given):
            if not is_plain(x):
                self.gives_values = True
                self.has_graph = self.has_graph or (x.requires_grad and is_recording())

    @property
    def runs_on_values(self) -> bool:
        """Whether the rules must build a graph: for the caller, or for a tracer to see."""
        return self.has_graph or tracer.get() is not None

    def result(self, x: Tensor) -> Any:
        """Hand ``x`` to the caller as a Value, or as numbers of their own."""
        if self.gives_values:
            value = _as_value(x)
            return value.detach() if value.requires_grad and not self.has_graph else value
        return plain_result(x, tracer.get())

    def _aux_result(self, x: Any) -> Any:
        if is_plain(x):
            return x
        if not self.gives_values and is_recording() and active_nodes([x], self.variable_list)[1]:
            return x  # it depends on a trainable Value, though the output does not
        return self.result(x)

    def value(self) -> Any:
        return trees.mapped(self.result, self.output)

    def back(self, output: Value, seed: Tensor) -> list[Tensor]:
        """The gradient of one output by each variable."""
        grads = gradients_within(output, seed, self.active, self.variable_list, self.runs_on_values)
        return [grads[x] if x in grads else ops.zeros_like(x) for x in self.variable_list]

    def pull_back(self, cotangent: Any) -> Any:
        """The gradients by the variables, given one for each output."""
        this = copy.copy(self)  # another call may be given another kind of cotangent
        this.take_note_of(cotangent)
        seeds = trees.mapped(lambda y, g: matching(y, g, "cotangent"), self.output, cotangent)
        pairs = zip(trees.leaves(self.output), trees.leaves(seeds), strict=True)
        columns = zip(*(this.back(y, seed) for y, seed in pairs), strict=True)
        totals = (functools.reduce(ops.add, column) for column in columns)
        return trees.rebuilt(self.variables, map(this.result, totals))


def active_nodes(
    outputs: list[Value], variables: list[Value]
) -> tuple[dict[Value, None], list[Value]]:
    """The nodes on a path from a variable to an output; and the other Values that need a gradient.

    The walk stops at what is older than the variables, which cannot depend on them.
    """
    wanted = set(variables)
    oldest = min(map(order_of, variables), default=now())

    def leads_on(value: Value) -> bool:
        if value in wanted and kind_of(value) is Kind.VARIABLE:
            return False  # behind it lies only the argument that it stands for
        return value.requires_grad and order_of(value) > oldest

    active: dict[Value, None] = {}
    captured = []
    for value in walk(*outputs, follow=leads_on):
        if not value.requires_grad:
            continue
        if value in wanted or not active.keys().isdisjoint(sources_of(value)):
            active[value] = None
        elif order_of(value) < oldest:
            captured.append(value)
    return active, captured


def gradients_within(
    root: Value, seed: Tensor, active: Container[Value], wanted: list[Value], on_values: bool
) -> dict[Value, Tensor]:
    """The gradients by the ``wanted`` Values, from a pass that keeps to the ``active`` nodes."""
    if root not in active:
        return {}

    def pruned(pull: Pull) -> Pull:
        return lambda node, i, g: pull(node, i, g) if sources_of(node)[i] in active else None

    if on_values:
        keep = set(wanted) if tracer.get() is None else None  # a tracer names them all
        return pass_on_values(root, seed, plug_in=pruned, keep=keep)
    return run_pass(root, numbers_of(seed), plug_in=pruned, keep=set(wanted))


def plain_result(x: Tensor, active: Tracer | None) -> Any:
    """``x`` as numbers of the caller's own, or as what stands for them while ``active`` traces."""
    if isinstance(x, Value) and active is not None:
        return active.as_plain(x)
    return np.array(numbers_of(x))[()]


def matching(y: Value, seed: Any, name: str) -> Tensor:
    """A tangent or a cotangent for ``y``, in its dtype."""
    if isinstance(seed, list | tuple):
        seed = as_tensor(seed)
    if np.shape(seed) != y.shape:
        raise ValueError(f"a {name} must have shape {y.shape}, got {np.shape(seed)}")
    if not isinstance(seed, Value):
        return like(seed, numbers_of(y), name)
    return seed if seed.dtype == y.dtype else ops.astype(seed, y.dtype)


def _as_value(x: Any) -> Value:
    if isinstance(x, np.ndarray | np.generic) and x.dtype.kind == "f":
        return wrap(np.array(x)[()])
    return Value(x, requires_grad=False) if is_plain(x) else x


def _split(output: Any) -> Any:
    if not isinstance(output, tuple | list) or len(output) != 2:
        raise TypeError("with has_aux=True the function must return a pair (result, aux)")
    return output
