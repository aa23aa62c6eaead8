"""A slip that would give zeros: differentiating by a parameter that the function reaches directly.

`grad` hands the function a new variable. A model that goes on using its own weight never sees it.
"""

from collections.abc import Collection
from typing import Any

import numpy as np

from minigrad.engine.graph import Kind, calls_of, kind_of, numbers_of, order_of, sources_of, walk
from minigrad.engine.updates import RIGHT_SPELLINGS
from minigrad.engine.value import Value


def refuse_bypassed(
    primals: list[Any],
    variables: list[Value],
    active: Collection[Value],
    captured: list[Value],
    outputs: list[Value],
) -> None:
    parameters = [value for value in captured if kind_of(value) is Kind.PARAMETER]
    if not parameters:
        return
    known = set(parameters)
    for primal, variable in zip(primals, variables, strict=True):
        if isinstance(primal, Value) and primal in known:
            is_bypassed = variable not in active or _is_used_by_a_module(primal, outputs)
        else:
            is_bypassed = variable not in active and any(_is_copy(primal, p) for p in parameters)
        if is_bypassed:
            raise ValueError(
                "the function uses a parameter itself, in place of the argument that stands for "
                f"it, so that gradient would be lost. {RIGHT_SPELLINGS}"
            )


def _is_copy(primal: Any, parameter: Value) -> bool:
    """Whether these are the parameter's numbers, and not by chance, as all zeros may be."""
    given, own = numbers_of(primal), numbers_of(parameter)
    if given is own:
        return not isinstance(primal, Value)
    return np.shape(given) == own.shape and np.array_equal(given, own) and np.unique(own).size > 1


def _is_used_by_a_module(parameter: Value, outputs: list[Value]) -> bool:
    """Outside a model, as in ``grad(lambda x: x * w)(w)``, both uses may well be meant."""
    nodes = walk(*outputs)
    uses = [order_of(node) for node in nodes if any(x is parameter for x in sources_of(node))]
    for node in nodes:
        for callee, began in calls_of(node):
            if hasattr(callee, "parameters") and any(began < t <= order_of(node) for t in uses):
                return True
    return False
