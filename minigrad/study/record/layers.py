"""The layers of a graph. A layer is a weighted sum and its activation, whatever that is.

They are found from the ops' traits, the weights, and the boundaries of calls, so that modules, raw
ops, scalar neurons and the steps of a recurrence all count.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from minigrad import ops
from minigrad.engine.backward import chain_rule, pull_back
from minigrad.engine.graph import calls_of, order_of, saved_of, sources_of
from minigrad.engine.value import Value
from minigrad.nn.module import Module
from minigrad.study.maths.formula import Formula, symbol
from minigrad.study.record.composites import find_composites
from minigrad.study.record.folding import is_curve
from minigrad.study.record.record import Record
from minigrad.study.record.terms import Terms
from minigrad.study.record.weighted_sums import Offset, Product, WeightedSum, weighted_sums

_MOST_OPS = 14  # in one activation


@dataclass(eq=False)
class Layer:
    """out = activation(net), where net is the sum of the products and the offsets.

    A curve with no weights behind it is a layer too, without products. In a network of scalars,
    each neuron is one, and those of equal ``depth`` make up what is drawn as a column.
    """

    products: list[Product]
    offsets: list[Offset]
    net: Any
    activation: list[Any]  # its ops, oldest first
    previous: Layer | None  # the deepest layer behind it
    depth: int  # from 1, at the inputs
    is_last: bool  # only the loss comes after it

    @property
    def out(self) -> Any:
        return self.activation[-1] if self.activation else self.net

    @property
    def weights(self) -> list[Value]:
        """The parameters that its products read."""
        parameters = (product.weight.parameter for product in self.products)
        return [parameter for parameter in parameters if parameter is not None]

    @property
    def is_elementwise(self) -> bool:
        """False if the activation mixes the units, as softmax does."""
        return all(node.op.elementwise for node in self.activation)

    @np.errstate(all="ignore")
    def slope(self) -> Any:
        """∂out/∂net for each entry, if `is_elementwise`."""
        inside = set(self.activation)

        def pull(node: Value, i: int, g: Any) -> Any:
            return pull_back(node, i, g) if node in inside else None

        ones = np.ones(self.out.shape)[()]
        return chain_rule(self.out, ones, pull).get(self.net, 0 * ones)


def layers_of(record: Record) -> list[Layer]:
    """The layers that the root was computed from, in the order of the forward pass.

    >>> W, V = Value(np.ones((3, 2))), Value(np.ones(3))
    >>> record = Record(V @ mg.sin(W @ np.ones(2) + 1))
    >>> [(layer.depth, str(activation_formula(record, layer))) for layer in layers_of(record)]
    [(1, 'sin(z)'), (2, 'z')]
    """
    return _Finder(record).layers()


def activation_formula(record: Record, layer: Layer, net: str = "z") -> Formula:
    """A layer's activation, as a function of a symbol named ``net``."""
    z = symbol(net, record.graph.values[layer.net])
    calls = {
        node: record.composites[node] for node in layer.activation if node in record.composites
    }
    return Terms(record.names, (), calls, {layer.net: z}).term(layer.out, None)


def activation_name(record: Record, layer: Layer) -> str:
    """tanh or gelu, for an activation that is one call. Any other goes by its formula."""
    formula = activation_formula(record, layer)
    is_one_call = formula.kind == "call" and all(not part.parts for part in formula.parts)
    return formula.name if is_one_call else formula.text


def layer_name(record: Record, layers: list[Layer]) -> str:
    """A name for layers that stand side by side: the user's for a result, else for the weights."""
    first, given = layers[0], record.names.given
    weights = [given[weight] for weight in first.weights if weight in given]
    name = given.get(first.out) or given.get(first.net) or next(iter(weights), None)
    name = name or record.owner(first.out).name
    others = len({tuple(map(id, layer.weights)) or layer for layer in layers}) - 1
    return f"{name} and {others:,} more" if others else name


def is_piecewise(activation: list[Any]) -> bool:
    """Whether these ops switch from one formula to another, as relu, clip and where do."""
    ops_run = [node.op for node in activation]
    return any(not op.is_differentiable or (is_curve(op) and op.kink) for op in ops_run)


def lone_curve(node: Value, previous: Layer | None) -> Layer:
    """The layer that a curve makes which follows no weighted sum."""
    net = next(x for x in sources_of(node) if x is not None and x.requires_grad)
    return Layer([], [], net, [node], previous, _after(previous), False)


def weights_by_layer(model: Module) -> dict[str, list[Value]]:
    """A model's layers where there is no graph to go by: the modules that hold weights."""
    layers: dict[str, list[Value]] = {}
    modules = {path for path, _ in model.named_modules() if path}
    for path, parameter in model.named_parameters():
        owner = path.rpartition(".")[0]
        layers.setdefault(owner if owner in modules else path, []).append(parameter)
    return layers


class _Finder:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.graph = record.graph
        self.sums = {s.stages[-1]: s for s in weighted_sums(self.graph, record.names.given)}
        calls = record.composites or find_composites(self.graph, ())
        self.in_composites = {inner for call in calls.values() for inner in call.inside[:-1]}

    def layers(self) -> list[Layer]:
        before_a_sum = self.behind(set(self.sums))
        layers = []
        deepest: dict[Any, Layer] = {}  # of the layers behind each node
        for node in self.record.graph.values:
            earlier = [deepest[source] for source in sources_of(node) if source in deepest]
            previous = max(earlier, key=lambda layer: layer.depth, default=None)
            if node in self.sums:
                layers.append(self.weighted(self.sums[node], previous, node not in before_a_sum))
            elif self.is_bare_curve(node, previous):
                layers.append(lone_curve(node, previous))
            else:
                if previous:
                    deepest[node] = previous
                continue
            deepest[node] = layers[-1]
        layers = [layer for layer in layers if layer.out in self.record.grads and layer.net.size]
        before_a_layer = self.behind({layer.out for layer in layers})
        for layer in layers:
            layer.is_last = layer.out not in before_a_layer
        return layers

    def behind(self, nodes: set[Value]) -> set[Any]:
        """All that these nodes were computed from."""
        found: set[Any] = set()
        for node in reversed(self.graph.values):
            if node in found or node in nodes:
                found.update(sources_of(node))
        return found

    def is_bare_curve(self, node: Any, previous: Layer | None) -> bool:
        if node.op is None or not is_curve(node.op) or (previous and previous.products):
            return False
        inputs = {x for x in sources_of(node) if x is not None and x.requires_grad}
        return len(inputs) == 1 and _may_activate(node) and node not in self.graph.made_by_rules

    def weighted(self, total: WeightedSum, previous: Layer | None, is_last: bool) -> Layer:
        ends = self.possible_ends(total.stages[-1])
        out = self.last_output(ends, total, previous) if is_last else list(ends)[-1]
        activation = ends[out]
        if not activation:
            self.trim(total, is_last)
        net, depth = total.stages[-1], _after(previous)
        return Layer(total.products, total.offsets, net, activation, previous, depth, is_last)

    def possible_ends(self, net: Value) -> dict[Value, list[Any]]:
        """The functions of ``net`` alone that all of its gradient comes from, with their ops."""
        inside: list[Any] = []
        known = {net}
        ends: dict[Value, list[Any]] = {net: []}
        waiting = set(self.graph.users[net])
        while waiting and len(inside) < _MOST_OPS:
            node: Any = min(waiting, key=order_of)
            if not _follows_from(node, known):
                break
            inside.append(node)
            known.add(node)
            waiting.remove(node)
            is_whole = node.shape == net.shape and node.requires_grad and not node.op.rearranges
            if not waiting and is_whole and node not in self.in_composites:
                ends[node] = list(inside)
            waiting.update(self.graph.users[node])
        return ends

    def last_output(
        self, ends: dict[Value, list[Any]], total: WeightedSum, previous: Layer | None
    ) -> Value:
        """Where the last layer gives way to the loss, which may be a function of it alone too."""
        net, *later = ends
        began = order_of(total.products[0].node)
        for end in reversed(later):  # a model knows what it returned
            if any(isinstance(c, Module) and since < began for c, since in calls_of(end)):
                return end
        as_before = [node.op for node in previous.activation] if previous else []
        for end in later:
            nodes = ends[end]
            if not all(map(_may_activate, nodes)):
                break
            if all(node.op.is_arithmetic or node.op.reduces for node in nodes):
                continue
            # tanh(z), z·sigmoid(z) and 1/(1 + exp(−z)) are activations. relu(1 − z) is a loss.
            starts_at_net = not nodes[0].op.is_arithmetic or len(self.graph.users[net]) > 1
            is_named = end in self.record.names.given and end is not self.graph.root
            if starts_at_net or [node.op for node in nodes] == as_before:
                return end
            if not is_piecewise(nodes) and (is_named or _is_reciprocal(end)):
                return end
        return net

    def trim(self, total: WeightedSum, is_last: bool) -> None:
        """Without an activation, the last stages of a sum may belong to what comes next."""
        stages = total.stages
        if is_last and total.offsets and self.is_target(total.offsets[-1], stages[-1]):
            total.offsets.pop()
            stages.pop()
        while stages[-1].op.is_view:
            stages.pop()

    def is_target(self, offset: Offset, net: Any) -> bool:
        """True of t in (w·x − t)², which turns an output into an error."""
        if offset.operand.user is not net or net.op.is_product:
            return False
        is_bias = offset.sign > 0 and offset.operand.parameter is not None
        users: list[Any] = self.graph.users[net]
        is_measured = any(user.op.elementwise or user.shape != net.shape for user in users)
        is_summed = all(user.op.reduces and user.op.kink is None for user in users)
        return not is_bias and is_measured and not is_summed


def _after(previous: Layer | None) -> int:
    return previous.depth + 1 if previous else 1


def _follows_from(node: Value, known: set[Value]) -> bool:
    """Whether an op takes only these nodes, settings and single constants."""
    for source, seen in zip(sources_of(node), saved_of(node)[1:], strict=True):
        is_trained = source is not None and source.requires_grad
        if source not in known and (is_trained or (isinstance(seen, np.ndarray) and seen.size > 1)):
            return False
    return True


def _may_activate(node: Any) -> bool:
    """False for the likes of log, abs and the hinge, which measure how wrong an output is."""
    op = node.op
    if op.is_arithmetic:
        return True
    takes_a_target = "target" in op.signature.parameters
    return not (op.has_poles or op is ops.abs or takes_a_target)


def _is_reciprocal(node: Any) -> bool:
    if node.op is ops.power:
        return bool(np.all(saved_of(node)[2] == -1))
    return node.op is ops.divide and sources_of(node)[1] is not None
