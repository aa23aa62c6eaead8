"""A slip that would give zeros: differentiating by a parameter that the function reaches directly.

`grad` hands the function a new variable. A model that goes on using its own weight never sees it.
"""

from collections.abc import Collection
from typing import Any

import numpy as np

from minigrad.engine.graph import Kind, calls_of, kind_of, numbers_of, order_of, sources_of, walk
from minigrad.engine.updates import RIGHT_SPELLINGS, was_differentiated
from minigrad.engine.value import Value


def refuse_bypassed(
    primals: list[Any],
    variables: list[Value],
    active: Collection[Value],
    captured: list[Value],
    outputs: list[Value],
) -> None:
    parameters = [value for value in captured if kind_of(value) is Kind.PARAMETER]
    for primal, variable in zip(primals, variables, strict=True):
        if was_differentiated(variable):
            continue  # the inner derivative has looked, and may well be flat
        original = _original(primal)
        is_own = any(original is p for p in parameters)
        if variable in active:
            is_bypassed = is_own and _is_used_by_a_module(original, outputs)
        elif is_own:
            is_bypassed = original is primal or not active
        else:
            copied = [p for p in parameters if _is_copy(original, p)]
            is_bypassed = any(not active or _is_used_by_a_module(p, outputs) for p in copied)
        if is_bypassed:
            raise ValueError(
                "the function uses a parameter itself, in place of the argument that stands for "
                f"it, so that gradient would be lost. {RIGHT_SPELLINGS}"
            )


def _original(primal: Any) -> Any:
    """What the user passed, where this is an inner derivative, as that of a Hessian is."""
    while isinstance(primal, Value) and kind_of(primal) is Kind.VARIABLE and primal.inputs:
        primal = primal.inputs[0]
    return primal


def _is_copy(primal: Any, parameter: Value) -> bool:
    """Whether these are the parameter's numbers, and not by chance, as all zeros may be."""
    given, own = numbers_of(primal), numbers_of(parameter)
    if given is own:
        return True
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
