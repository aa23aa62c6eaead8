"""What a Value is: a parameter, a constant or a result. Freezing or `no_grad` does not change that.

This is also where a result that takes no gradient lets go of its inputs.
"""

from contextvars import ContextVar
from enum import Enum

from minigrad.engine.freezing import note_freeze, note_thaw
from minigrad.engine.notes import Node, add_note, drop_note
from minigrad.engine.origins import origins_behind
from minigrad.engine.views import View, view_of
from minigrad.engine.watched import note_change
from minigrad.ops.shapes import stop_gradient


class Kind(Enum):
    PARAMETER = "parameter"  # made by Value(...), whether it is being trained or frozen
    CONSTANT = "constant"  # made by constant(...), or computed from constants alone
    VARIABLE = "variable"  # what `grad` hands to a function in place of its argument
    RESULT = "result"  # computed from a parameter or from a layer's input


_CONSTANT = {"kind": Kind.CONSTANT}
RESULT_NOTES = {"kind": Kind.RESULT}
_MOST_FORMULA_DEPTH = 3
_MOST_VIEW_DEPTH = 16

#: While this is set, results of constants keep their inputs too, however many.
keep_constants: ContextVar[bool] = ContextVar("keep_constants", default=False)


def kind_of(value: Node) -> Kind:
    kind: Kind | None = value._notes.get("kind")
    if kind is not None:
        return kind
    return Kind.PARAMETER if value._op is None else Kind.RESULT


def mark_constant(value: Node) -> None:
    value._notes = _CONSTANT


def mark_buffer(value: Node) -> None:
    """Make it the state of a layer, which ``+=`` updates under `no_grad` as it does a parameter."""
    add_note(value, "buffer", True)


def is_buffer(value: Node) -> bool:
    return "buffer" in value._notes


def get_requires_grad(value: Node) -> bool:
    """Whether a gradient reaches it. Set it to freeze a parameter, or to make a constant one."""
    return value._requires_grad  # type: ignore[no-any-return]


def set_requires_grad(value: Node, wanted: bool) -> None:
    if bool(wanted) == value._requires_grad:
        return
    if not wanted and value._op is not None:
        raise ValueError(
            f"only a leaf can be frozen, and this Value is the result of {value._op.name}: "
            "use .detach()"
        )
    if wanted and value._data.dtype.kind != "f":
        raise TypeError(f"only floats can take a gradient, and this Value holds {value.dtype}")
    if wanted and kind_of(value) is not Kind.PARAMETER:
        _drop_inputs(value)
        drop_note(value, "kind")
        drop_note(value, "view")
    value._requires_grad = bool(wanted)
    (note_thaw if wanted else note_freeze)(value)
    note_change()


def release_inputs(result: Node) -> None:
    """Free the inputs of a result that takes no gradient, unless a formula would miss them."""
    if keep_constants.get() or _is_worth_showing(result):
        result._notes = _notes_for(result)
    else:
        add_note(result, "origins", origins_behind(result))
        cut_off(result)


def cut_off(result: Node) -> None:
    """Turn a fresh result into one that has no inputs and takes no gradient."""
    notes = _notes_for(result)
    result._notes = {**result._notes, **notes} if result._notes else notes
    if result._op.is_view and (view := _view_of_leaf(result)) is not None:
        add_note(result, "view", view)
    result._requires_grad = False
    _drop_inputs(result)


def is_view_of_leaf(value: Node) -> bool:
    """Whether NumPy would have shared its memory with a parameter's or a constant's."""
    view = _view_of_leaf(value)
    return view is not None and view.shares_memory


def _view_of_leaf(value: Node) -> View | None:
    view = view_of(value, _MOST_VIEW_DEPTH)
    return view if view is not None and kind_of(view.base) is not Kind.RESULT else None


def _notes_for(result: Node) -> dict[str, Kind]:
    for source in result._inputs:
        if source is None or source._notes.get("kind") is Kind.CONSTANT:
            continue
        is_snapshot = result._op is stop_gradient and kind_of(source) is Kind.PARAMETER
        return _CONSTANT if is_snapshot else RESULT_NOTES
    return _CONSTANT


def _drop_inputs(value: Node) -> None:
    value._op = None
    value._inputs = value._saved = ()


def _is_worth_showing(result: Node) -> bool:
    """Whether it is like x > 0 or 1 − t, which explanations should show as they were written."""
    if not result._op.elementwise or result._op is stop_gradient:
        return False
    for source in result._inputs:
        if source is not None and source._requires_grad:
            return True
    # Arrays of constants, and their running totals, would only fill the memory.
    return result.ndim == 0 and _is_within(_MOST_FORMULA_DEPTH, result)


def _is_within(depth: int, value: Node) -> bool:
    """Whether at most ``depth`` ops in a row lead to this Value."""
    if value is None or value._op is None:
        return True
    return depth > 0 and all(_is_within(depth - 1, source) for source in value._inputs)
