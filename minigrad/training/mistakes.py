"""Slips in a model, a loss or an optimizer that would train, but not as you meant."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from minigrad import ops
from minigrad.engine.graph import derivative_of, is_leaf, now, order_of, saved_of, sources_of, walk
from minigrad.engine.value import Value
from minigrad.nn.module import Module
from minigrad.nn.results import is_parameter
from minigrad.nn.state import saved_values
from minigrad.optim import Optimizer
from minigrad.training.data import Array


def checked_loss(
    model: Module, loss: Callable[..., Any], optimizer: Optimizer, x: Array, y: Array
) -> Value:
    """The loss of a batch, once its graph has been searched for slips."""
    began = now()
    output = model(x)
    result = loss(output, y)
    if not isinstance(result, Value):
        raise TypeError(f"the loss must return a Value, not {type(result).__name__}")
    if result.ndim:
        raise ValueError(f"the loss must be one number, but has shape {result.shape}")
    graph = walk(result)
    own = set(saved_values(model).values())
    _refuse_strays(graph, own | set(optimizer.params), began)
    _refuse_outdated_optimizer(set(graph), own, optimizer, began)
    _refuse_broadcast(graph, output, y)
    return result


def _refuse_strays(graph: list[Value], known: set[Value], began: int) -> None:
    """Refuse a loss that rests on a Value from before this step which is no parameter."""
    # The points at which a loss takes a derivative need a gradient, but are not to be trained.
    points = {d.by for d in map(derivative_of, graph) if d is not None}
    for value in reversed(graph):
        if not value.requires_grad or order_of(value) > began or value in known or value in points:
            continue
        if value.op is not None and not is_leaf(value):
            raise ValueError(
                f"the model or the loss uses a result of {value.op.name} from before this step, "
                "which would not follow the weights as they change. Compute it in forward(), or "
                "detach() it."
            )
        raise ValueError(
            f"the model or the loss uses a Value of shape {value.shape} that is not among the "
            "parameters, so it would never be trained. Keep it or its layer in an attribute, a "
            "list or a dict of the model, or give it to the optimizer; or freeze it, if it is to "
            "stay as it is."
        )


def _refuse_outdated_optimizer(
    used: set[Value], own: set[Value], optimizer: Optimizer, began: int
) -> None:
    held = set(optimizer.params)
    has_unused = any(p.requires_grad for p in held - own - used)
    lacking = [p for p in (own & used) - held if p.requires_grad]
    if any(order_of(p) > began and is_parameter(p) for p in lacking):
        raise ValueError(
            "the model has made a parameter in forward(), which the optimizer lacks. Make it in "
            "__init__, or run the model once before you train it."
        )
    if has_unused and lacking:
        raise ValueError(
            "the optimizer holds parameters that the model no longer has, and lacks some that it "
            "has now. Make the optimizer after you have replaced a layer or a weight."
        )


def _refuse_broadcast(graph: list[Value], output: Any, y: Array) -> None:
    """Refuse a loss that sets an output against other targets than its own."""
    later = order_of(output) if isinstance(output, Value) else 0
    for node in graph:
        if node.op is None or not node.op.elementwise or order_of(node) <= later:
            continue
        operands = list(zip(sources_of(node), saved_of(node)[1:], strict=True))
        trained = [v for v, _ in operands if v is not None and v.requires_grad]
        fixed = [x for v, x in operands if v is None or not v.requires_grad]
        for prediction, target in product(trained, fixed):
            is_whole_error = prediction is output and node.op is ops.subtract
            if _is_mispaired(prediction.shape, target, y, is_whole_error):
                raise ValueError(
                    f"the loss broadcasts outputs of shape {prediction.shape} and targets of shape "
                    f"{np.shape(target)} to {node.shape}. Give the targets the outputs' shape: "
                    "with reshape or ravel, or with np.broadcast_to if you mean it."
                )


def _is_mispaired(shape: tuple[int, ...], target: Any, y: Array, is_whole_error: bool) -> bool:
    rows, other = len(y), np.shape(target)
    if rows == 1 or shape == other or shape[:1] != (rows,):
        return False
    if {shape, other} == {(rows, 1), (rows,)} and other == y.shape:
        return True
    if other[:1] != (rows,) or np.size(target) != y.size:
        return False
    is_y = np.allclose(np.ravel(target), y.ravel())
    return bool(is_y) and (len(shape) != len(other) or is_whole_error)
