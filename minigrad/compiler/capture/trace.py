"""One run of a function on stand-ins for its arguments. It leaves everything as it found it."""

import math
import sys
from collections.abc import Callable, Container
from typing import Any

import numpy as np

from minigrad.compiler.capture import guards, libraries
from minigrad.compiler.capture.calls import DICTS, branches_of, is_traced, mapped, parameter_names
from minigrad.compiler.capture.errors import GuardsTooCostly, NotCompilable
from minigrad.compiler.capture.naming import name_nodes
from minigrad.compiler.capture.reach import Reach
from minigrad.compiler.capture.step import detached, gradients_for, loss_in
from minigrad.compiler.capture.tracer import COMPUTED_OUTSIDE, TESTS_TYPES, StandIn, Tracer
from minigrad.compiler.program.graph import Node
from minigrad.engine.graph import Kind, is_leaf, kind_of, numbers_of, seed_for, wrap
from minigrad.engine.higher_order import pass_on_values
from minigrad.engine.interpreters import tracing
from minigrad.engine.no_grad import no_grad
from minigrad.engine.value import Value

#: In the time that compiling saves on one op, so many bytes can be compared.
_SAVED_PER_OP = 32 << 10


def reach_of(function: Any, optimizer: Any, call: Any, captured: Container[Value]) -> Reach:
    """All that a call can reach, besides its traced arguments."""
    roots = [(function, "self" if hasattr(function, "__self__") else _name_of(function))]

    def add(x: Any, path: str) -> None:
        if not is_traced(x, captured):
            roots.append((x, path))

    for name, x in _named(function, *call):
        mapped(add, x, name)
        roots += [(key, name) for item in branches_of(x) if type(item) in DICTS for key in item]
    reach = Reach()
    if optimizer is None:
        reach.follow(*roots)
        return reach
    if not libraries.is_library(getattr(optimizer.step, "__func__", optimizer.step)):
        raise NotCompilable("the optimizer has a step() of its own. Put its formula in update().")
    reach.follow(*roots, (optimizer, "optimizer"), steps=True)
    return reach


class Trace(Tracer):
    def __init__(
        self,
        function: Callable[..., Any],
        optimizer: Any,
        call: tuple[Any, dict[str, Any]],
        reach: Reach,
        captured: Container[Value],
    ) -> None:
        super().__init__()
        name = getattr(function, "__name__", "<lambda>")
        self.name = "step" if optimizer else "compiled" if name == "<lambda>" else name
        self.optimizer, self.reach = optimizer, reach
        self.arguments: list[Value] = []  # what stands for each traced leaf of the call
        self._captured = captured
        self._first: dict[Value, Value] = {}  # what stands for a Value that may be passed twice
        self._has_history = False  # whether an argument was computed from parameters
        self._given: list[guards.Guard] = []

        given = [self._passed(x, name) for name, x in _named(function, *call)]
        count = len(call[0])
        args, keywords = given[:count], dict(zip(call[1], given[count:], strict=True))
        self._check_type_tests()
        self.sets_errstate = reach.uses(np.errstate) or np.errstate in map(type, reach.met.values())
        self.output = self._run(lambda: function(*args, **keywords))
        self._check_result()
        name_nodes(self, reach)
        if optimizer is not None:
            loss = self.node_of(loss_in(self.output))
            loss.name = loss.name or "loss"
        self.frames.clear()  # they lead back to us, and hold all the arrays

    def inputs(self) -> list[Node]:
        arguments = map(self.nodes.__getitem__, self.arguments)
        return [*arguments, *self.state.values(), *self.generators.values()]

    def _passed(self, x: Any, name: str) -> Any:
        """An argument as the function gets it, with guards against writes into it."""
        passed = mapped(self._argument, x, name)
        for item in branches_of(passed):
            if type(item) in (list, *DICTS):
                self._given.append(guards.on_container(f"its argument {name}", item))
        return passed

    def _argument(self, x: Any, name: str) -> Any:
        if not is_traced(x, self._captured):
            return x
        if type(x) is np.ndarray and x.dtype.kind not in "fiub":
            raise NotCompilable(f"{name} is an array of {x.dtype}. Pass arrays of real numbers.")
        if not isinstance(x, Value):
            value: Value = StandIn(x)
        elif kind_of(x) is Kind.PARAMETER:  # so that `-=` under no_grad is an update
            value = Value(numbers_of(x), requires_grad=x.requires_grad)
        else:
            value = wrap(numbers_of(x), x.requires_grad)
            self._has_history |= not is_leaf(x)
        value.label = getattr(x, "label", None)
        for slot in ("label", "requires_grad"):
            self._given.append(guards.on_slot(f"{name}.{slot}", value, slot))
        self.input(value).name = name
        self.arguments.append(value)
        return self._first.setdefault(x, value) if isinstance(x, Value) else value

    def _check_type_tests(self) -> None:
        """A stand-in answers most tests of its type. These it cannot even notice."""
        reach = self.reach
        asks_for_value = reach.uses(isinstance) and reach.uses(Value)
        self.tests_types = asks_for_value or reach.uses(*libraries.TYPE_TESTS)
        if self.tests_types and any(type(x) is StandIn for x in self.arguments):
            raise NotCompilable(TESTS_TYPES)

    def _run(self, forward: Callable[[], Any]) -> Any:
        reach = self.reach
        watched = [*reach.guards.values(), *reach.trace_guards.values(), *self._given]
        self.outermost = sys._getframe()
        try:
            with tracing(self), np.errstate(all="ignore"):
                output = forward() if self.optimizer is None else self._training_step(forward)
        except Exception as error:
            raise self.refusal or NotCompilable(f"tracing it raised {error!r}.") from error
        finally:
            self.outermost = None
            changed = [guard for guard in watched if not guard.holds()]
            for guard in changed:
                guard.undo()
        if self.refusal is not None:
            raise self.refusal
        if changed:
            name = max((guard.name for guard in changed), key=len)  # `model.h` before `model`
            raise NotCompilable(
                f"it changes {name}. Pass what it needs as an argument, and return what is new."
            )
        return output

    def _training_step(self, forward: Callable[[], Any]) -> Any:
        """The function, the backward pass of its loss, and the optimizer's update."""
        lr = self._argument(float(self.optimizer.lr), "lr")
        result = forward()
        loss = loss_in(result)
        grads = gradients_for(self.optimizer, pass_on_values(loss, seed_for(loss)))
        self.graph.phase = "update"
        with no_grad():
            self.optimizer.apply(detached(grads), lr, lambda value: value)
            return detached(result)

    def _check_result(self) -> None:
        if self._has_history and self.gradients:
            raise NotCompilable(COMPUTED_OUTSIDE)
        if not self.state.keys() <= self.reach.values.keys():
            raise NotCompilable("it uses a Value that jit cannot follow. Pass it as an argument.")
        touched = {x for node in self.graph.nodes for x in (node, *node.operands)}
        work = sum(x.dtype.itemsize * math.prod(x.shape) for x in touched)
        if self.reach.size > work + _SAVED_PER_OP * (len(self.graph.nodes) + 1):
            raise GuardsTooCostly(max(self.reach.guards.values(), key=lambda g: g.size).name)


def _name_of(function: Any) -> str:
    return str(getattr(function, "__name__", "self"))


def _named(function: Any, args: Any, keywords: dict[str, Any]) -> list[tuple[str, Any]]:
    return [*zip(parameter_names(function, len(args)), args, strict=True), *keywords.items()]
