"""``.data`` and ``.grad``. A read changes nothing, and a write takes effect or raises."""

import threading
from typing import Any, NamedTuple

import numpy as np
from numpy import float64, ndarray

from minigrad.engine.errors import cut_graph
from minigrad.engine.kinds import is_view_of_leaf
from minigrad.engine.loans import current_numbers, is_lent, lend, replace_numbers
from minigrad.engine.notes import Node, add_note, drop_note
from minigrad.engine.numbers import as_floats, like
from minigrad.engine.tracer import check_readable, tracer
from minigrad.engine.views import view_of
from minigrad.ops.op import Operand

_adding_up = threading.Lock()  # two threads may send gradients to one leaf


def numbers_for_leaf(leaf: Node, data: Any, dtype: Any) -> Any:
    """A private copy of what the user gave to ``Value(...)``, as floats."""
    if type(data) is float and dtype is None:
        return float64(data)
    given: Node = data
    if not isinstance(data, Operand) or given._requires_grad:
        return as_floats(data, dtype)
    numbers = as_floats(current_numbers(given), dtype)
    if (active := tracer.get()) is not None:
        active.copied(given, leaf, numbers)
    return numbers


def plain_numbers(value: Node, how: str) -> Any:
    """The numbers for code outside the graph, unless that would lose a gradient unnoticed."""
    check_readable(value, how)
    if value._requires_grad:
        raise cut_graph(how)
    return current_numbers(value)


def get_data(value: Node) -> Any:
    """The numbers: a float or an array. Changing them affects later ops, never earlier ones."""
    check_readable(value, ".data")
    if type(value._data) is not ndarray:
        return value._data
    if is_view_of_leaf(value):
        return _read_only_copy(value._data)
    return lend(value)


def set_data(value: Node, new: Any) -> None:
    check_readable(value, "assigning .data")
    refuse_write_to_view(value, "data")
    if isinstance(new, Operand) and getattr(new, "requires_grad", False):
        raise TypeError(
            ".data takes only numbers, and this Value has a gradient to lose. Assign its .data. To "
            "differentiate through it, use nn.functional_call; for gradients, mg.gradients."
        )
    if not is_lent(value, new):  # `p.data -= x` has already written to the array on loan
        replace_numbers(value, like(new, value._data, ".data"))


def refuse_write_to_view(value: Node, slot: str) -> None:
    if is_view_of_leaf(value):
        raise ValueError(
            "this Value is an entry or a view of another, which the write would not reach. "
            f"Write to that one: w.{slot}[0] = ..., not w[0].{slot} = ..."
        )


class _LentGrad(NamedTuple):
    """The array that ``.grad`` handed out. No graph holds it, so users may write to it."""

    array: Any
    is_blank: bool  # whether it only stands in for a gradient that is not there yet


def get_grad(value: Node) -> Any:
    """The gradient, in the shape and dtype of the data; zero before any backward pass."""
    check_readable(value, ".grad")
    grad = value._grad
    if grad is None and (view := view_of(value)) is not None:
        refuse_if_stepped(view.base)
        whole = stored_grad(view.base)
        part = np.zeros_like(value._data) if whole is None else view.part_of(whole)
        return _read_only_copy(part)[()]
    refuse_if_stepped(value)
    if grad is None and "unrecorded" in value._notes and not value._requires_grad:
        raise ValueError(
            "this Value was computed under no_grad, so no gradient ever reaches it. To update a "
            "parameter there, write w -= ..., not w = w - ..."
        )
    if type(value._data) is not ndarray:
        return value._data.dtype.type(0 if grad is None else grad)
    if is_view_of_leaf(value):
        return _read_only_copy(grad)
    if _lent_grad(value) is None:
        value._grad = np.zeros_like(value._data) if grad is None else np.array(grad, order="C")
        add_note(value, "grad", _LentGrad(value._grad, is_blank=grad is None))
    return value._grad


def set_grad(value: Node, new: Any) -> None:
    check_readable(value, "assigning .grad")
    refuse_write_to_view(value, "grad")
    if new is None or (type(new) in (int, float) and new == 0):
        clear_grad(value)
    elif new is not value._grad:
        grad = like(new, value._data, ".grad")
        if stored_grad(value) is not None or grad.ndim or grad != 0:  # `p.grad *= 2` makes none
            value._grad = grad


def stored_grad(value: Node) -> Any:
    """The gradient as the engine holds it, or None if there is none. Do not write into it."""
    if "grad" in value._notes:
        lent = _lent_grad(value)
        if lent is not None and lent.is_blank and not lent.array.any():
            return None
    return value._grad


def clear_grad(value: Node) -> None:
    value._grad = None
    if not value._notes:
        return
    if "grad" in value._notes:
        drop_note(value, "grad")
    if "steps" in value._notes:
        value._notes["steps"].have_run = False


class Steps:
    """Training steps that keep no ``.grad``. A zero there would pass for their gradient."""

    have_run = False  # since the gradients were last cleared


def steps_on(parameters: list[Node]) -> Steps:
    """The one `Steps` that all the steps on these parameters share."""
    steps: Steps = parameters[0]._notes.get("steps") or Steps()
    for parameter in parameters:
        add_note(parameter, "steps", steps)
    return steps


def refuse_if_stepped(value: Node) -> None:
    if "steps" in value._notes and value._notes["steps"].have_run and stored_grad(value) is None:
        raise ValueError(
            "a step of jit(f, optimizer=...) keeps no .grad. To see a gradient, have f return "
            "mg.gradients(loss, w) beside the loss; to clip them, set optimizer.clip_norm."
        )


def add_to_grad(leaf: Node, grad: Any) -> None:
    with _adding_up:
        if (lent := _lent_grad(leaf)) is not None:
            lent.array.setflags(write=False)  # a write to it would no longer reach the leaf
        leaf._grad = leaf._grad + grad


def replace_grad(node: Node, grad: Any) -> None:
    """Give an inner node the gradient of a further pass, unless training has outdated the node."""
    if stored_grad(node) is not None and has_changed_parameter(node):
        raise RuntimeError(
            f"this result of {node._op.name} was differentiated before, and its parameter has been "
            "updated since, so it holds the old numbers. Compute it again in each step (a tied "
            "weight such as w.T too), or .detach() it if it is state that is carried over."
        )
    node._grad = grad


def has_changed_parameter(node: Node) -> bool:
    """Whether a trainable leaf among a node's inputs now holds other numbers than the op saw."""
    for source, seen in zip(node._inputs, node._saved[1:], strict=True):
        if source is not None and source._op is None and source._requires_grad:
            numbers = current_numbers(source)
            if numbers is not seen and not np.array_equal(numbers, seen, equal_nan=True):
                return True
    return False


def _lent_grad(value: Node) -> _LentGrad | None:
    lent: _LentGrad | None = value._notes.get("grad")
    return lent if lent is not None and lent.array is value._grad else None


def _read_only_copy(numbers: Any) -> Any:
    copy = np.array(numbers)
    copy.setflags(write=False)
    return copy
