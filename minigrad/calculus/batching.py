"""`vmap`: write a function for one row, and run it on a batch.

The function runs once, on the first row. Its ops are then replayed with an axis for the rows.
"""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad import ops, trees
from minigrad.calculus.forward_pass import plain_result
from minigrad.calculus.tape import Tape
from minigrad.engine.graph import is_plain, wrap
from minigrad.engine.numbers import as_real
from minigrad.engine.tracer import tracer
from minigrad.engine.updates import assign
from minigrad.engine.value import Value, constant
from minigrad.ops.op import Tensor


def vmap(fun: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """A function that applies ``fun`` to each row of its arguments, and stacks the results.

    ``in_axes`` says along which axis the rows lie: one number for all arguments, or a tuple with
    one for each, nested as they are. None passes an argument whole. ``out_axes`` says where the
    rows go in the results. Keyword arguments have their rows along axis 0.

    >>> mg.vmap(mg.grad(lambda w, x: (w * x) ** 2), in_axes=(None, 0))(1.0, np.array([1, 2, 3]))
    array([ 2.,  8., 18.])
    """
    if not callable(fun):
        raise TypeError(f"vmap takes a function, not {type(fun).__name__}")

    @functools.wraps(fun, updated=())
    def mapped(*args: Any, **keywords: Any) -> Any:
        call = args, keywords
        axes = _axis_of_each(in_axes, args, "in_axes") + _axis_of_each(0, keywords, "in_axes")
        result, examples = _run(fun, call, axes, out_axes)
        if tracer.get() is None:
            _spoil(examples)
        return result

    return mapped


def _run(fun: Callable[..., Any], call: Any, axes: list[Any], out_axes: Any) -> tuple[Any, Any]:
    """The result, and weak references to the Values that stood for every row."""
    leaves = trees.leaves(call)
    batches = {i: _rows_first(leaves[i], axis) for i, axis in enumerate(axes) if axis is not None}
    rows = _count_rows(list(batches.values()))
    examples = {i: _first_row(batch) for i, batch in batches.items()}
    args, keywords = trees.rebuilt(call, (examples.get(i, x) for i, x in enumerate(leaves)))

    tape = Tape(list(examples.values()))
    with tape.recording():
        output = fun(*args, **keywords)
    tape.outputs = trees.leaves(output)
    stacked = tape.replay(list(batches.values()), rows)

    gives_values = not all(map(is_plain, leaves))
    results = []
    for y, batch, axis in zip(
        tape.outputs, stacked, _axis_of_each(out_axes, output, "out_axes"), strict=True
    ):
        if axis is None and tape.is_mapped(y):
            raise ValueError("out_axes is None for a result that differs from row to row")
        result = y if axis is None else ops.moveaxis(batch, 0, axis) if axis else batch
        results.append(result if axis is None else _handed_out(result, gives_values))
    return trees.rebuilt(output, results), list(map(weakref.ref, tape.mapped))


def _axis_of_each(axes: Any, tree: Any, name: str) -> list[int | None]:
    """An axis for each leaf of ``tree``. One that is given for a branch holds for all within it."""
    if axes is None or (isinstance(axes, int | np.integer) and not isinstance(axes, bool)):
        return [None if axes is None else int(axes)] * len(trees.leaves(tree))
    if isinstance(axes, dict) and isinstance(tree, dict) and axes.keys() == tree.keys():
        pairs = [(axes[key], tree[key]) for key in tree]
    elif (
        isinstance(axes, list | tuple) and isinstance(tree, list | tuple) and len(axes) == len(tree)
    ):
        pairs = list(zip(axes, tree, strict=True))
    else:
        form = trees.mapped(np.shape, tree)
        raise ValueError(
            f"{name} holds whole numbers and None, nested as what they are for, but {axes!r} does "
            f"not fit the shapes {form}"
        )
    return [axis for pair in pairs for axis in _axis_of_each(*pair, name)]


def _rows_first(x: Any, axis: int) -> Value:
    if not -np.ndim(x) <= axis < np.ndim(x):
        raise ValueError(
            f"vmap cannot map axis {axis} of an argument of shape {np.shape(x)}. A list counts as "
            "separate arguments, so pass an array; or give None in in_axes to pass it whole."
        )
    if not isinstance(x, Value):
        x = wrap(as_real(x))
    elif is_plain(x) and x.dtype.kind == "f":  # a tracer's stand-in for an array
        x = constant(x)
    batch: Value = ops.moveaxis(x, axis, 0) if axis else x
    return batch


def _count_rows(batches: list[Value]) -> int:
    counts = list(dict.fromkeys(map(len, batches)))
    if not counts:
        raise ValueError("vmap needs at least one argument to map, but in_axes names none")
    if len(counts) > 1:
        raise ValueError(f"the mapped arguments must have equally many rows, but have {counts}")
    return counts[0]


def _first_row(batch: Value) -> Value:
    return batch[0] if len(batch) else wrap(np.zeros(batch.shape[1:], batch.dtype)[()])


def _handed_out(result: Tensor, gives_values: bool) -> Any:
    if isinstance(result, Value) and (gives_values or result.requires_grad):
        return result
    return wrap(as_real(result)) if gives_values else plain_result(result, tracer.get())


def _spoil(examples: list[weakref.ref[Value]]) -> None:
    """What the function stored on the side holds one row only, and must not pass for the batch."""
    for reference in examples:
        value = reference()
        if value is not None and value.dtype.kind == "f":
            assign(value, np.full(value.shape, np.nan, value.dtype)[()])
