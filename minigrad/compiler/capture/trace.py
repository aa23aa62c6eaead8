"""One run of a function on stand-ins for its arguments, and the graph that comes of it."""

from collections.abc import Callable
from types import FrameType
from typing import Any

from minigrad import trees
from minigrad.compiler.capture.calls import argument_names, is_traced
from minigrad.compiler.capture.naming import name_nodes
from minigrad.compiler.capture.tracer import StandIn, Tracer
from minigrad.compiler.program.graph import Node
from minigrad.engine.graph import numbers_of, seed_for, wrap
from minigrad.engine.higher_order import pass_on_values
from minigrad.engine.no_grad import no_grad
from minigrad.engine.value import Value
from minigrad.ops.op import Tensor


class Trace(Tracer):
    """No parameter is updated, and no random generator is moved on."""

    def __init__(self, function: Callable[..., Any], optimizer: Any, call: Any) -> None:
        super().__init__()
        self.name = "step" if optimizer else getattr(function, "__name__", "<lambda>")
        self.optimizer, self.call = optimizer, call
        self.arguments: list[Node] = []
        self.reach.follow(function)
        names = iter(argument_names(function, *call))
        args, keywords = trees.mapped(lambda x: self._argument(x, next(names)), call)
        self.output = self._run(lambda: function(*args, **keywords))
        self.drawn_from = self.reach.drawn_from()
        name_nodes(self)
        if optimizer is not None:
            loss = self.node_of(trees.leaves(self.output)[0])
            loss.name = loss.name or "loss"
        while self.frames:  # we let go of them: they lead back to us, and hold all the arrays
            self._guard_variables_of(self.frames.popitem()[0])

    def _guard_variables_of(self, frame: FrameType) -> None:
        """For functions that ran ops, but that the search for state had not come across."""
        self.reach.code(frame.f_code, frame.f_globals)

    def _argument(self, x: Any, name: str) -> Any:
        if not is_traced(x, self.optimizer):
            self.reach.follow(x, name)
            return x
        value = wrap(numbers_of(x), x.requires_grad) if isinstance(x, Value) else StandIn(x)
        self.arguments.append(self.input(value))
        self.arguments[-1].name = name
        return value

    def _run(self, forward: Callable[[], Any]) -> Any:
        try:
            with self.listening():
                return forward() if self.optimizer is None else self._training_step(forward)
        finally:
            for generator, state in reversed(self.draws):
                generator.bit_generator.state = state

    def _training_step(self, forward: Callable[[], Any]) -> Any:
        """The function, the backward pass of its loss, and the optimizer's update."""
        optimizer = self.optimizer
        self.watch(optimizer)
        lr: Tensor = self._argument(float(optimizer.lr), "lr")
        result = forward()
        loss = result[0] if isinstance(result, tuple | list) and result else result
        if not isinstance(loss, Value) or loss.size != 1:
            raise TypeError("with optimizer=, the function returns a scalar loss, or (loss, ...)")
        grads = pass_on_values(loss, seed_for(loss))
        if not any(p in grads for p in optimizer.params):
            raise ValueError("the loss depends on none of the optimizer's parameters")
        self.graph.phase = "update"
        with no_grad():
            optimizer.apply([grads.get(p) for p in optimizer.params], lr, lambda value: value)
            return trees.mapped(lambda x: x.detach() if isinstance(x, Value) else x, result)
