"""The graph, as the packages above the engine read it. They touch no slot of a Value.

Users have ``value.op``, ``value.inputs``, `walk` and `backward_steps`. The functions here also hand
out the engine's own arrays, which nobody may write into.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

from minigrad.engine.access import clear_grad, has_changed_parameter, stored_grad
from minigrad.engine.kinds import RESULT_NOTES, Kind, kind_of
from minigrad.engine.loans import current_numbers
from minigrad.engine.notes import add_note
from minigrad.engine.origins import MOST_ORIGINS, branches
from minigrad.engine.passes import run_pass, saved_of, seed_for
from minigrad.engine.tracer import check_readable
from minigrad.engine.value import Value, node
from minigrad.engine.views import view_of
from minigrad.ops.op import now

__all__ = [
    "walk", "sources_of", "saved_of", "numbers_of", "order_of", "now", "calls_of",
    "origins_of", "branches", "MOST_ORIGINS",
    "Derivative", "derivative_of", "mark_derivative",
    "Kind", "kind_of", "is_leaf", "is_plain", "view_of", "has_changed_parameter",
    "stored_grad", "clear_grad", "check_readable", "run_pass", "seed_for", "node", "wrap",
]  # fmt: skip


def walk(*roots: Value, follow: Callable[[Value], bool] | None = None) -> list[Value]:
    """The roots and every Value that they were computed from, each once, inputs before results.

    With ``follow``, the walk goes on behind only the Values for which that is true.

    >>> x = Value(3.0, "x")
    >>> [v.label or v.op.name for v in mg.walk(mg.exp(x * x))]
    ['x', 'multiply', 'exp']
    """
    seen = set(roots)
    found = list(seen)
    for value in found:
        if follow is None or follow(value):
            for source in value._inputs:
                if source is not None and source not in seen:
                    seen.add(source)
                    found.append(source)
    found.sort(key=attrgetter("_order"))
    return found


def sources_of(result: Value) -> tuple[Any, ...]:
    """The Value that each argument of a node's op was, or None where it was plain."""
    return result._inputs


def numbers_of(x: Any) -> Any:
    """The numbers of a Value, without the copy that ``.data`` makes. Anything else as it is."""
    if not isinstance(x, Value):
        return x
    return current_numbers(x) if "loan" in x._notes else x._data


def order_of(value: Value) -> int:
    """When it was made, by the clock `now`."""
    return value._order


def calls_of(result: Value) -> tuple[tuple[Any, int], ...]:
    """The modules and composite ops that returned this node, innermost first, and when each began.

    The nodes behind it that are newer than that time are the inside of the call.
    """
    return result._notes.get("calls", ())  # type: ignore[no-any-return]


def origins_of(leaf: Value) -> tuple[int, ...] | None:
    """The `order_of` the Values that a leaf was computed from, if any. None if that is unknown."""
    return leaf._notes.get("origins", None if "unrecorded" in leaf._notes else ())  # type: ignore[no-any-return]


class Derivative(NamedTuple):
    """What a result of `gradients` is: ∂of/∂by."""

    of: Value
    by: Value


def derivative_of(value: Value) -> Derivative | None:
    return value._notes.get("derivative")


def mark_derivative(value: Value, of: Value, by: Value) -> None:
    add_note(value, "derivative", Derivative(of, by))


def is_leaf(value: Value) -> bool:
    """Whether a backward pass ends here: it is no result of a Value that takes a gradient."""
    return value._op is None or not value._requires_grad


def is_plain(x: Any) -> bool:
    """Whether ``x`` is no Value, or only a tracer's stand-in for an array or a number."""
    return not isinstance(x, Value) or x._stands_for_plain


def wrap(numbers: Any, requires_grad: bool = False) -> Value:
    """A Value around numbers that no user holds. It is no parameter, and has no history."""
    value = node(None, (), (numbers,), requires_grad)
    value._saved = ()  # or it would hold on to these numbers after an update
    value._notes = RESULT_NOTES
    return value
