"""One trace of a function, ready to run."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from minigrad import trees
from minigrad.compiler.graph import Node
from minigrad.compiler.guards import Guards
from minigrad.compiler.naming import name_nodes
from minigrad.compiler.source import Printer
from minigrad.compiler.tracing import StandIn, Tracer, training_step
from minigrad.compiler.tuning import TunedPrinter
from minigrad.engine.backward import QUIET
from minigrad.engine.value import Value, node, wrap
from minigrad.ops.op import Op


def is_traced(x: Any, optimizer: Any) -> bool:
    """Whether an argument is read afresh at each call. Any other is part of the program."""
    if isinstance(x, Value):
        return optimizer is None or not (x.requires_grad and any(x is p for p in optimizer.params))
    return type(x) in (np.ndarray, float) or isinstance(x, np.number | np.bool_)


class Program:
    def __init__(
        self, function: Callable[..., Any], optimizer: Any, native: bool, call: Any, others: Any
    ) -> None:
        self.guards = Guards()
        self._optimizer = optimizer
        tracer, inputs, output = self._trace(function, call, others)
        name_nodes(tracer)

        outputs = [x for x in trees.leaves(output) if _kind(x)]
        results = [tracer.node_of(x) for x in (*outputs, *tracer.written.values())]
        nodes = tracer.graph.needed_for(results)
        used = {*results, *(x for n in nodes for x in n.operands)}
        self._state = [value for value, n in tracer.state.items() if n in used]
        self._written = list(tracer.written)
        self._frozen = [p for p in tracer.state if not p.requires_grad and p._op is None]
        self._trained = [p for p in tracer.state if p.requires_grad]
        self._generators = list(tracer.objects)
        for generator in tracer.objects.values():
            generator.name = "rng"
        inputs += [*map(tracer.state.__getitem__, self._state), *tracer.objects.values()]
        self._count = len(outputs)
        self._packed = _packer(output)
        #: Whether the caller may want to differentiate a result by an argument.
        self.needs_graph = any(getattr(x, "requires_grad", False) for x in outputs) and any(
            isinstance(x, Value) and x.requires_grad for x in trees.leaves(call)
        )

        name = "step" if optimizer else getattr(function, "__name__", "").replace("<lambda>", "")
        self._plain = printer = Printer(name or "compiled", inputs, nodes, results)
        self.source = str(printer)
        if native:
            from minigrad.compiler.native.fusing import fused

            printer = Printer("native", inputs, *fused(nodes, results))
        elif any(n.shape for n in nodes):
            printer = TunedPrinter("tuned", inputs, nodes, results)
        namespace: dict[str, Any] = {}
        exec(compile(str(printer), "<minigrad.jit>", "exec"), namespace)
        self._function = namespace[printer.name].__wrapped__  # QUIET is quicker than its errstate
        self._fixed = [*self._generators, *printer.extras.values()]

    def _trace(self, function: Any, call: Any, others: Any) -> tuple[Tracer, list[Node], Any]:
        """Run the function on stand-ins for its arguments. Nothing outside it is changed."""
        self.guards.function(function)
        tracer = Tracer(self.guards)
        inputs: list[Node] = []

        def traced(x: Any, name: str) -> Any:
            if not is_traced(x, self._optimizer):
                self.guards.function(x)
                return x
            value = wrap(x._numbers()) if isinstance(x, Value) else StandIn(x)
            value.requires_grad = isinstance(x, Value) and x.requires_grad
            inputs.append(tracer.input(value))
            inputs[-1].name = name
            return value

        names = iter(_argument_names(function, *call))
        args, keywords = trees.mapped(lambda x: traced(x, next(names)), call)
        if self._optimizer is not None:
            lr = traced(float(self._optimizer.lr), "lr")
            function = training_step(function, self._optimizer, lr)
        try:
            with tracer.listening():
                output = function(*args, **keywords)
        finally:
            for generator, state in reversed(tracer.draws):
                generator.bit_generator.state = state
        for frame in tracer.frames:
            self.guards.globals_of(frame.f_code, frame.f_globals)
        self.guards.settle(tracer.state, others)
        return tracer, inputs, output

    def holds(self) -> bool:
        """Whether the function would still trace to this program."""
        for p in self._trained:
            if not p.requires_grad:
                return False
        for p in self._frozen:
            if p.requires_grad:
                return False
        return self.guards.hold()

    def _gather(self, data: list[Any]) -> list[Any]:
        if self._optimizer is not None:
            data.append(float(self._optimizer.lr))
        for value in self._state:
            data.append(value._data if value._lent is None else value._numbers())
        return data

    def inputs(self, data: list[Any]) -> dict[str, Any]:
        """The arguments of the function in `source`, by name."""
        values = [np.array(x) if type(x) is np.ndarray else x for x in self._gather(data)]
        named = dict(zip(self._plain.parameters, values + self._generators, strict=True))
        return named | self._plain.extras

    def run(self, data: list[Any]) -> Any:
        results = QUIET.copy().run(self._function, *self._gather(data), *self._fixed)
        i = self._count
        for target in self._written:
            target._data, target._lent = results[i], None
            i += 1
        return self._packed(results)


def _argument_names(function: Any, args: Any, keywords: dict[str, Any]) -> list[str]:
    """A name for each leaf of the call."""
    try:
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except ValueError:  # written in C
        parameters = {}.values()
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    named = [*zip(names + ["x"] * len(args), args, strict=False), *keywords.items()]
    return [path for name, x in named for path, _ in trees.leaves_with_paths(x, name)]


def _packer(output: Any) -> Callable[[Any], Any]:
    """How to put the results into the form that the function returned."""
    kinds = list(map(_kind, trees.leaves(output)))
    if isinstance(output, Value):
        kind = kinds[0]
        return lambda results: kind(results[0])  # type: ignore[misc]
    skeleton = trees.mapped(lambda x: 0 if _kind(x) else x, output)  # without the traced graph

    def packed(results: Any) -> Any:
        supply = iter(results)
        pairs = zip(kinds, trees.leaves(skeleton), strict=True)
        return trees.rebuilt(skeleton, [kind(next(supply)) if kind else x for kind, x in pairs])

    return packed


def _kind(x: Any) -> Callable[[Any], Any] | None:
    if isinstance(x, StandIn | np.ndarray | np.generic):
        return _as_it_is
    if isinstance(x, Value):
        return _sealed if x.requires_grad else _constant
    if not isinstance(x, int | float | str):
        raise TypeError(
            "a compiled function returns Values, arrays, numbers and text, alone or in tuples, "
            f"lists and dicts, not {type(x).__name__}"
        )
    return None


def _as_it_is(data: Any) -> Any:
    return data if type(data) is not np.ndarray or data.ndim else data[()]


def _constant(data: Any) -> Value:
    return wrap(data if type(data) is np.float64 else _as_it_is(data))


def compiled(parameters: Any) -> Any:
    return parameters


def _refuse(*_: Any) -> NoReturn:
    raise TypeError(
        "a gradient cannot pass back through the result of a compiled function. "
        "Pass optimizer= to jit, or compile mg.grad(f)."
    )


_SEAL = Op(compiled, (_refuse,))


def _sealed(data: Any) -> Value:
    """A result that depends on parameters. As a constant, it would lose their gradient unseen."""
    data = _as_it_is(data)
    return node(_SEAL, (node(None, (), (data,), True),), (data, data), True)
