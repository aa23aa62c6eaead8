"""What a program computed from an input outside the graph, and so cannot follow that input."""

from collections.abc import Iterable
from typing import Any

from minigrad.engine.graph import MOST_ORIGINS, branches, order_of, origins_of, walk
from minigrad.engine.value import Value
from minigrad.study.maths.text import numbers
from minigrad.study.pictures import wording
from minigrad.study.record.record import Record
from minigrad.study.record.variables import Variable

_MOST_WARNINGS = 20


def warnings_of(record: Record, leaves: list[Variable]) -> list[dict[str, Any]]:
    """Each has a text, which applies once one of some inputs has changed, and their indices."""
    by_order = {order_of(node): node for node in record.graph.values}

    def inputs_behind(origins: Iterable[int]) -> list[int]:
        behind = set(walk(*(by_order[order] for order in origins if order in by_order)))
        return [i for i, leaf in enumerate(leaves) if leaf.node in behind]

    ended = order_of(record.root.node)
    conditions = [order for time, origins in list(branches) if time < ended for order in origins]
    branch = "A Python branch, such as an if, read a number that has changed. The page keeps the "
    branch += "branch that was taken; mg.where would follow."
    warnings = [{"inputs": inputs_behind(conditions), "text": branch}]
    for node in record.graph.values:
        origins = origins_of(node) if node.op is None and not node.requires_grad else ()
        if origins == () or len(warnings) > _MOST_WARNINGS:
            continue
        inputs, was = inputs_behind(origins or ()), "was"
        if not inputs and (origins is None or len(origins) == MOST_ORIGINS):
            inputs = [i for i, leaf in enumerate(leaves) if order_of(leaf.node) < order_of(node)]
            was = "may have been"
        text = f"{_called(record, node)} {was} computed from an input that has changed, but has no "
        text += "formula in the graph. It keeps its numbers, where your program would not."
        if inputs:
            warnings.append({"inputs": inputs, "text": text})
    return [warning for warning in warnings if warning["inputs"]]


def _called(record: Record, node: Value) -> str:
    variable = record.variable(node)
    return wording.name(variable) if variable else f"The {numbers(record.graph.values[node])}"
