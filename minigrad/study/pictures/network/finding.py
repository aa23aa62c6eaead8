"""The network of a record, once it is sure that the layers found are all that ran."""

from __future__ import annotations

from typing import Any

from minigrad import ops
from minigrad.engine.graph import walk
from minigrad.naming import modules_of
from minigrad.study.pictures.network.dense import DenseLayer, Entries, Network, NotANetwork
from minigrad.study.pictures.network.scalars import scalar_layers
from minigrad.study.pictures.network.tensors import tensor_layers
from minigrad.study.record.layers import layers_of
from minigrad.study.record.record import Record


def find_network(record: Record, row: Any = 0) -> Network:
    """Raises `NotANetwork`, with the reason, where a picture of units would leave something out."""
    found = [layer for layer in layers_of(record) if layer.products]
    by_matrices = [x for x in found if any(p.node.op.is_product for p in x.products)]
    layers = tensor_layers(record, by_matrices) if by_matrices else scalar_layers(record, found)
    _check_covered(record, layers)
    rows = len(layers[0].inputs.value)
    if isinstance(row, bool) or row not in range(rows):
        raise ValueError(f"row={row!r} is not in this batch of {rows}")
    columns = [layers[0].inputs, *(layer.out for layer in layers)]
    usual = ["x", *(f"h{i}" for i in range(1, len(layers))), "o"]
    names = [_names(record, *pair, int(row)) for pair in zip(columns, usual, strict=True)]
    return Network(layers, names, int(row))


def _check_covered(record: Record, layers: list[DenseLayer]) -> None:
    inputs = {node for node in layers[0].inputs.nodes if node is not None}
    held = [part for layer in layers for part in (layer.weights, layer.biases) if part]
    drawn = {*walk(*{node for part in held for node in part.nodes if node is not None}), *inputs}
    products = {p.node for x in layers for row in x.found for one in row for p in one.products}
    for node, users in record.graph.users.items():
        is_target = all(user.op is ops.subtract for user in users)
        if node.op is None and node.requires_grad and node not in drawn and not is_target:
            name = record.names.given.get(node, "a parameter")
            raise NotANetwork(f"{name} is trained too, and is neither a weight nor a bias")
        if node in inputs and any(user.op is ops.add for user in users):
            raise NotANetwork("its input is also added further on, as by a skip connection")
        if node.op and node.op.is_product and node not in products and node not in drawn:
            raise NotANetwork("one of its products has no weights, as in attention")
    # The layers before the first that is trained leave no graph, so only their model can tell.
    models = {id(m): m for node in record.graph.values for m in modules_of(node)}
    for model in models.values():
        for path, parameter in model.named_parameters():
            if not parameter.requires_grad and parameter not in record.graph.values:
                raise NotANetwork(f"{path} is frozen, so its layer is not in the graph")


def _names(record: Record, column: Entries, usual: str, row: int) -> list[str]:
    """The user's names for the units of a column, or else ones that mean nothing else."""
    given = record.names.given
    nodes: list[Any] = [column.origin(row, unit)[0] for unit in range(column.value.shape[1])]
    if all(node in given and not node.shape for node in nodes):
        return [given[node] for node in nodes]
    if nodes[0] in given and nodes[0].shape:
        usual = given[nodes[0]]
    else:
        while usual in given.values():
            usual += "′"
    return [f"{usual}[{unit}]" for unit in range(len(nodes))]
