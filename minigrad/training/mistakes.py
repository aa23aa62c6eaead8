"""Slips in a model or a loss of your own that would train, but not as you meant."""

import numpy as np

from minigrad.engine.graph import is_leaf, order_of, saved_of, sources_of, walk
from minigrad.engine.value import Value


def refuse_strays(output: Value, known: set[Value], began: int) -> None:
    """Refuse an output that rests on a Value from before this step which is no parameter."""
    for value in reversed(walk(output)):
        if not value.requires_grad or order_of(value) > began or value in known:
            continue
        if value.op is not None and not is_leaf(value):
            raise ValueError(
                f"the model uses a result of {value.op.name} from before this step, which would "
                "not follow the weights as they change. Compute it in forward(), or detach() it."
            )
        raise ValueError(
            f"the model uses a Value of shape {value.shape} that is not among its parameters, "
            "so it would be neither trained nor saved. Keep it or its layer in an attribute, "
            "a list or a dict of the model; or freeze it, if it is to stay as it is."
        )


def refuse_broadcast(loss: Value, output: tuple[int, ...], target: tuple[int, ...]) -> None:
    """Refuse a loss that sets each row's output against every row's target."""
    rows = target[0]
    column_and_flat = {(rows, 1), (rows,)}
    if rows == 1 or {output, target} != column_and_flat:
        return
    for value in walk(loss):
        if value.op and value.op.elementwise:
            operands = zip(sources_of(value), saved_of(value)[1:], strict=True)
            kinds = {(np.shape(x), getattr(v, "requires_grad", False)) for v, x in operands}
            if {(output, True), (target, False)} <= kinds:
                raise ValueError(
                    f"the loss broadcasts outputs of shape {output} and targets of shape {target} "
                    f"to {value.shape}. Give y the outputs' shape with reshape or ravel."
                )
