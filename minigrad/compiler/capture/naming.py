"""Names for the nodes of a traced program: the user's own, where there are any."""

import re
from collections.abc import Iterator
from typing import Any

from minigrad import trees
from minigrad.compiler.capture.tracer import Tracer
from minigrad.compiler.program.graph import Node
from minigrad.engine.graph import calls_of
from minigrad.engine.value import Value


def name_nodes(tracer: Tracer) -> None:
    """Give each node the first name that a Value of it has; a gradient is named after its Value."""
    for value, name in _known_names(tracer):
        node = tracer.nodes.get(value)
        if node is not None and node.name is None and name:
            node.name = name
    for gradients in tracer.gradients:
        for value, gradient in gradients.items():
            if isinstance(gradient, Value) and value in tracer.nodes and gradient in tracer.nodes:
                _name_gradient(tracer.nodes[gradient], tracer.nodes[value])
    for target, new in tracer.written.items():
        node = tracer.nodes.get(new)
        if node is not None and node.op is not None:
            node.may_join = False
            node.name = f"new_{tracer.state[target].name or 'value'}"


def _name_gradient(node: Node, of: Node) -> None:
    if of.name and not node.name and node.phase == "backward":
        # The gradient of a unit's weighted input is the δ of the textbooks.
        node.name = re.sub(r"^d_net(\d*)$", r"delta\1", f"d_{of.name}")
        node.may_join = of.op is not None and node.name.startswith("d_")


def _known_names(tracer: Tracer) -> Iterator[tuple[Value, str | None]]:
    """Values with their names, the best names first."""
    modules: list[Any] = [x for x in tracer.reach.owners if hasattr(x, "named_modules")]
    optimizers: list[Any] = [x for x in tracer.reach.owners if not hasattr(x, "named_modules")]
    yield from ((value, value.label) for value in tracer.nodes if value.label)
    for module in modules:
        for path, value in (*module.named_parameters(), *module.named_buffers()):
            yield value, _path_name(path)
    yield from tracer.reach.names.items()
    for frame in tracer.frames:
        yield from ((x, name) for name, x in frame.f_locals.items() if isinstance(x, Value))
    yield from _layer_outputs(tracer, modules)
    for optimizer in optimizers:
        for p, state in zip(optimizer.params, optimizer.state, strict=True):
            of = tracer.nodes[p].name if p in tracer.nodes else None
            for path, value in trees.leaves_with_paths(state):
                yield value, f"{of or ''}{path}"


def _layer_outputs(tracer: Tracer, modules: list[Any]) -> Iterator[tuple[Value, str]]:
    # The outermost modules were met first, and their paths are the fullest.
    paths = {id(inner): path for m in modules[::-1] for path, inner in m.named_modules() if path}
    for value in tracer.nodes if paths else ():
        if calls_of(value) and (path := paths.get(id(calls_of(value)[0][0]))):
            yield value, f"{_path_name(path)}_out"


def _path_name(path: str) -> str:
    return path if not path[0].isdigit() else f"layer{path}"
