"""Names for the nodes of a traced program: the user's own, where there are any."""

import re
from collections.abc import Iterator

from minigrad.compiler.capture.reach import Reach
from minigrad.compiler.capture.tracer import Tracer
from minigrad.compiler.program.graph import Node
from minigrad.engine.graph import calls_of
from minigrad.engine.value import Value
from minigrad.naming import find_names
from minigrad.optim.optimizer import Optimizer


def name_nodes(tracer: Tracer, reach: Reach) -> None:
    """Give each node the first name that a Value of it has; a gradient is named after its Value."""
    for value, name in _known_names(tracer, reach):
        node = tracer.nodes.get(value)
        if node is not None and node.name is None and name:
            node.name = f"layer{name}" if name[0].isdigit() else name
    for gradients in tracer.gradients:
        for value, gradient in gradients.items():
            if isinstance(gradient, Value) and value in tracer.nodes and gradient in tracer.nodes:
                _name_gradient(tracer.nodes[gradient], tracer.nodes[value])
    for target, new in tracer.written.items():
        node = tracer.nodes.get(new)
        if node is not None and node.op is not None:
            node.may_inline = False
            node.name = f"new_{tracer.state[target].name or 'value'}"


def _name_gradient(node: Node, of: Node) -> None:
    if of.name and not node.name and node.phase == "backward":
        # The gradient of a unit's weighted input is the δ of the textbooks.
        node.name = re.sub(r"^d_net(\d*)$", r"delta\1", f"d_{of.name}")
        node.may_inline = of.op is not None and node.name.startswith("d_")


def _known_names(tracer: Tracer, reach: Reach) -> Iterator[tuple[Value, str | None]]:
    """Values with their names, the best names first."""
    names = find_names(tracer.nodes, reach.variables)
    yield from names.values.items()
    for frame in tracer.frames:
        yield from ((x, name) for name, x in frame.f_locals.items() if isinstance(x, Value))
    yield from ((value, names.of_output(value)) for value in tracer.nodes if calls_of(value))
    for optimizer in (x for x, _ in reach.objects if isinstance(x, Optimizer)):
        for p, state in zip(optimizer.params, optimizer.state, strict=True):
            of = tracer.nodes[p].name if p in tracer.nodes else None
            yield from ((value, f"{of or ''}_{slot}") for slot, value in state.items())
    yield from reach.values.items()
