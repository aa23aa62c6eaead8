"""`gradients`: the derivatives of a graph that has already been computed."""

from typing import Any

from minigrad import ops, trees
from minigrad.calculus.forward_pass import active_nodes, gradients_within
from minigrad.engine.graph import (
    derivative_of,
    mark_derivative,
    numbers_of,
    seed_for,
    view_of,
    walk,
    wrap,
)
from minigrad.engine.no_grad import is_recording
from minigrad.engine.tracer import tracer
from minigrad.engine.updates import as_variable
from minigrad.engine.value import Value
from minigrad.ops.op import Tensor


def gradients(root: Value, wrt: Any) -> Any:
    """The gradient of the scalar ``root`` by each Value in ``wrt``, nested as ``wrt`` is.

    The results are Values, which can go into a loss and be differentiated again. No ``.grad`` is
    touched.

    >>> x = Value(2.0)
    >>> slope = mg.gradients(x**3, x)
    >>> print(slope.data, mg.gradients(slope, x).data)
    12.0 12.0
    """
    if not isinstance(wrt, Value | dict | list | tuple) and hasattr(wrt, "__next__"):
        wrt = list(wrt)
    if (transform := tracer.get()) is not None:
        wrt = trees.mapped(transform.operand_for, wrt)
    wanted = trees.leaves(wrt)
    _check(root, wanted)
    seed = seed_for(root)
    bases = [view.base for view in map(view_of, wanted) if view is not None]
    active, _ = active_nodes([root], wanted + bases)
    on_values = is_recording() or transform is not None
    grads = gradients_within(root, seed, active, wanted + bases, on_values)
    is_unreached = grads.keys().isdisjoint(wanted + bases)
    if is_unreached and not any(map(derivative_of, walk(root))):  # a derivative may well be flat
        raise ValueError(
            "the root was not computed from wrt. If you made either of them anew, computed the "
            "root from plain numbers in place of wrt, or set requires_grad only afterwards, "
            "compute it again from this Value."
        )
    return trees.mapped(lambda x: _result(_gradient_by(x, grads), root, x), wrt)


def _check(root: Any, wanted: list[Any]) -> None:
    if not isinstance(root, Value):
        hint = "; for a function, use mg.grad" if callable(root) else ""
        raise TypeError(f"the root must be a Value, not {type(root).__name__}{hint}")
    if root.size != 1:
        raise ValueError(
            f"a gradient is that of a scalar, but the root has shape {root.shape}. If each of its "
            "rows depends on one row of wrt, pass root.sum(); otherwise use mg.jacobian."
        )
    for x in wanted:
        if not isinstance(x, Value):
            hint = ": pass model.parameters()" if hasattr(x, "parameters") else ""
            raise TypeError(f"wrt holds Values, not {type(x).__name__}{hint}")
        if not x.requires_grad:
            raise ValueError(
                "a Value in wrt is a constant or is frozen, so it has no gradient: make it with "
                "Value(...), before the root is computed"
            )


def _gradient_by(x: Value, grads: dict[Value, Tensor]) -> Tensor:
    if x in grads:
        return grads[x]
    view = view_of(x)  # as x[0], written after the root was computed from all of x
    if view is not None and view.base in grads:
        return view.part_of(grads[view.base])
    return ops.zeros_like(x)


def _result(gradient: Tensor, root: Value, x: Value) -> Value:
    """A node of its own, since two Values may share one gradient."""
    if not is_recording():
        return gradient.detach() if isinstance(gradient, Value) else wrap(numbers_of(gradient)[()])
    is_flat = not isinstance(gradient, Value) or not gradient.requires_grad
    # Even a constant slope has a derivative, so it must not look like a root without a graph.
    result: Value = as_variable(gradient) if is_flat else ops.identity(gradient)
    mark_derivative(result, root, x)
    return result
