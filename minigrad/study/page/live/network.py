"""A dense network with tags in place of its numbers, and its output over the plane."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from minigrad import ops
from minigrad.engine.graph import saved_of, sources_of
from minigrad.engine.value import Value
from minigrad.ops.op import Tensor
from minigrad.study.page.live.places import place_of, places_of
from minigrad.study.page.live.programs import NotLive, Trace
from minigrad.study.page.live.subject import LiveSubject
from minigrad.study.pictures.network.dense import DenseLayer, Entries, Network
from minigrad.study.record.layers import Layer

_SIDE = 32  # points along each side of the plane
_MOST_POINTS = 500  # of the data


@dataclass(frozen=True, eq=False)
class _TaggedLayer(DenseLayer):
    subject: LiveSubject

    def slope(self, row: int, unit: int) -> Any:
        slopes = self.subject.places.tags(self.subject.replay.slope, self.layer_of(row, unit))
        return np.ravel(slopes)[self.net.places[row, unit]]

    @cached_property
    def from_elsewhere(self) -> Any:
        deltas, inputs = self.net.grad, self.inputs.value
        return self._beyond(self.weights, lambda j, i: np.c_[deltas[:, j], inputs[:, i]])

    @cached_property
    def bias_from_elsewhere(self) -> Any:
        assert self.biases is not None
        return self._beyond(self.biases, lambda j: self.net.grad[:, j])

    def _beyond(self, entries: Entries, terms: Any) -> Any:
        places, shape = self.subject.places, entries.value.shape
        if entries.grad is None:
            return places.of(np.zeros(shape))
        noise = self.subject.slots.noise * 100 / 16
        found = [places.excess(entries.grad[i], terms(*i), noise) for i in np.ndindex(shape)]
        return np.reshape(found, shape)


def tagged(network: Network, subject: LiveSubject) -> Network:
    return replace(network, layers=[_tagged_layer(layer, subject) for layer in network.layers])


def _tagged_layer(layer: DenseLayer, subject: LiveSubject) -> DenseLayer:
    for found in (one for row in layer.found for one in row):
        own = {None, found.net, *found.activation}
        others = {source for node in found.activation for source in sources_of(node)} - own
        if not all(subject.replay.trace.is_constant(subject.replay.value(x)) for x in others):
            raise NotLive("an activation has inputs of its own. The graph view can follow those")
    inputs, weights, net, out = (
        _tagged(entries, subject) for entries in (layer.inputs, layer.weights, layer.net, layer.out)
    )
    biases = layer.biases and _tagged(layer.biases, subject)
    return _TaggedLayer(inputs, weights, biases, net, out, layer.activation, layer.found, subject)


def _tagged(entries: Entries, subject: LiveSubject) -> Entries:
    replay = subject.replay

    def tags(read: Any, recorded: Any) -> Any:
        signed = read if entries.sign > 0 else lambda node: -read(node)
        wholes = {
            node: np.ravel(subject.places.of(replay.traced(signed, node)))
            for node in dict.fromkeys(entries.nodes)
            if node is not None
        }
        plain = np.ravel(subject.places.of(recorded)) if None in set(entries.nodes) else ()
        origins = enumerate(zip(entries.nodes, entries.places.flat, strict=True))
        found = [plain[i] if node is None else wholes[node][at] for i, (node, at) in origins]
        return np.reshape(found, entries.value.shape)

    grad = None if entries.grad is None else tags(replay.gradient, entries.grad)
    return entries._replace(value=tags(replay.value, entries.value), grad=grad)


def plane(network: Network, subject: LiveSubject) -> dict[str, Any] | None:
    """A program for the outputs of a tagged network with two inputs, at each point of a grid."""
    *hidden, last = network.layers
    if network.widths[0] != 2 or not all(map(_works_on_any_points, hidden)):
        return None
    is_whole = _works_on_any_points(last)  # softmax, say, is left out
    trace = Trace()
    inputs = [x := trace.input(np.ones((_SIDE * _SIDE, 2)))]
    reads: list[int] = []

    def read(entries: Entries) -> Value:
        reads.extend(places_of(entries.value))
        inputs.append(trace.input(np.ones(entries.value.shape)))
        return inputs[-1]

    with trace.active():
        for layer in network.layers:
            x = x @ read(layer.weights).T + (read(layer.biases) if layer.biases else 0)
            if layer is not last or is_whole:
                x = _activated(layer.found[0][0], x)
    targets, (_, loss) = _targets(network, subject), _loss_of(last.out.nodes[0], subject)
    # A logit is a score: it lies on another scale than its target.
    is_score = not is_whole or loss is None or loss.op is not ops.subtract
    return {
        "program": trace.program(inputs, [x]),
        "reads": reads,
        "size": _SIDE,
        "inputs": network.names[0],
        "outputs": [name if is_whole else f"z of {name}" for name in network.names[-1]],
        "isScore": is_score,
        "points": place_of(network.layers[0].inputs.value[:_MOST_POINTS]),
        "targets": None if targets is None else place_of(targets[:_MOST_POINTS]),
    }


def _works_on_any_points(layer: DenseLayer) -> bool:
    found = layer.found[0][0]
    own = {found.net, *found.activation}
    pairs = (
        pair for n in found.activation for pair in zip(sources_of(n), saved_of(n)[1:], strict=True)
    )
    return layer.is_elementwise and all(x in own or not np.ndim(seen) for x, seen in pairs)


def _activated(layer: Layer, net: Value) -> Value:
    made: dict[Any, Value] = {layer.net: net}
    for node in layer.activation:
        pairs = zip(sources_of(node), saved_of(node)[1:], strict=True)
        made[node] = node.op(*(made.get(source, seen) for source, seen in pairs))
    return made[layer.out]


def _targets(network: Network, subject: LiveSubject) -> Any:
    """What the loss compares each output with, as tags [row, unit]. None if that is not plain."""
    out = network.layers[-1].out
    found = {node: _target_of(node, subject) for node in dict.fromkeys(out.nodes)}
    if any(target is None for target in found.values()):
        return None
    wholes = {node: np.ravel(subject.places.of(target)) for node, target in found.items()}
    origins = zip(out.nodes, out.places.flat, strict=True)
    return np.reshape([wholes[node][at] for node, at in origins], out.value.shape)


def _loss_of(output: Any, subject: LiveSubject) -> tuple[Value, Any]:
    """An output after any reshaping, and the one node that uses it, if there is one."""
    users, node = subject.record.graph.user, output
    while users[node] is not None and users[node].op is ops.shapes._reshape:  # type: ignore[union-attr]
        node = users[node]
    return node, users[node]


def _target_of(output: Any, subject: LiveSubject) -> Tensor:
    node, user = _loss_of(output, subject)
    if user is None:
        return None
    arguments = subject.replay.arguments(user)
    named = dict(zip(user.op.signature.parameters, arguments, strict=False))
    if user.op is ops.subtract:
        named["target"] = arguments[sources_of(user)[0] is node]
    target = named.get("target", named.get("labels"))
    if target is None or getattr(target, "requires_grad", False):
        return None
    if np.shape(target) == node.shape:
        return target
    if np.shape(target) == node.shape[:-1] and node.ndim == 2:  # the number of a class
        return subject.replay.traced(lambda: ops.equal(target[:, None], np.arange(node.shape[1])))
    return None
