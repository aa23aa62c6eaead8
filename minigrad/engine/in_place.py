"""``+=`` and its kin. Under `no_grad` they update a parameter or a buffer. Else they make a Value.

``total += term`` must build a graph, and ``p -= lr * p.grad`` must train. Where a statement looks
like the one but would act as the other, it raises.
"""

import operator
from collections.abc import Callable

from minigrad import ops
from minigrad.engine.access import refuse_write_to_view
from minigrad.engine.graph import Kind, derivative_of, kind_of, numbers_of, stored_grad, walk
from minigrad.engine.kinds import is_buffer
from minigrad.engine.no_grad import is_recording
from minigrad.engine.notes import add_note
from minigrad.engine.tracer import tracer
from minigrad.engine.updates import assign
from minigrad.engine.value import Value
from minigrad.engine.views import view_of
from minigrad.ops.op import Tensor

_SIGNS = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "pow": "**", "matmul": "@", "mod": "%",
    "floordiv": "//",
}  # fmt: skip
_NEAR = 8  # ops: how far before the step of an update its gradient was taken, at most


def install() -> None:
    for name, sign in _SIGNS.items():
        setattr(Value, f"__i{name}__", _augmented(getattr(operator, name), sign))


def _augmented(compute: Callable[[Value, Tensor], Value], sign: str) -> Callable[..., Value]:
    def method(self: Value, other: Tensor) -> Value:
        is_parameter = self._op is None and kind_of(self) is Kind.PARAMETER
        if is_recording():
            if is_parameter:
                _before_rebinding(self, sign, other)
        elif is_parameter:
            return _update(self, sign, other, compute)
        else:
            _before_rebinding_unrecorded(self, sign)
        new = compute(self, other)
        if self._requires_grad:
            return new
        if new._requires_grad:  # as in: h = start; h += w * x
            add_note(self, "starts_a_total", sign)
        elif _could_be_an_update(self, new):
            if is_buffer(self) and not is_recording():
                return _assigned(self, new)
            if is_parameter or is_buffer(self) or not is_recording():
                _refuse_lost_update(self, sign)
        return new

    return method


def _before_rebinding_unrecorded(value: Value, sign: str) -> None:
    view = view_of(value, _NEAR)
    if view is not None and kind_of(view.base) is Kind.PARAMETER:
        refuse_write_to_view(value, "data")
    if value._requires_grad:
        raise RuntimeError(
            f"under no_grad, `v {sign}= ...` updates a parameter, but this Value is computed from "
            f"one. For a new Value without a gradient, write v = v {sign} ... For a new parameter, "
            "write Value(0.1 * w), not 0.1 * Value(w)."
        )


def _could_be_an_update(old: Value, new: Value) -> bool:
    fits = new.shape == old.shape and new.dtype.kind == old.dtype.kind
    return fits and "starts_a_total" not in old._notes


def _refuse_lost_update(old: Value, sign: str) -> None:
    """In ``for average in averages: average += ...``, each new Value is lost at once.

    That shows in the next step, which meets the old one again.
    """
    if old.ndim == 0 or tracer.get() is not None:  # a scalar is rather the 0 that starts a sum
        return
    if "left_behind" in old._notes:
        raise RuntimeError(
            f"`v {sign}= ...` made a new Value from this one before, and left it as it was. To "
            f"change it, write v.data {sign}= ..., with numbers on the right. For a new Value, "
            f"write v = v {sign} ..."
        )
    add_note(old, "left_behind", True)


def _update(parameter: Value, sign: str, other: Tensor, compute: Callable[..., Value]) -> Value:
    if parameter._notes.get("starts_a_total") == sign and isinstance(other, Value):
        raise RuntimeError(
            f"`v {sign}= ...` made a new Value from this parameter before, but under no_grad it "
            f"would change the parameter itself. Write v = v {sign} ... for a new Value, or "
            f"v.data {sign}= ... for an update."
        )
    new = compute(parameter, other)
    if new.shape != parameter.shape:
        if sign == "+" and _is_a_bare_zero(parameter):  # as in: total = Value(0); total += row
            return new
        raise ValueError(
            f"under no_grad, {sign}= updates a parameter, which must keep its shape "
            f"{parameter.shape}, but the result has shape {new.shape}. "
            f"For a new Value, write v = v {sign} ..."
        )
    return _assigned(parameter, new)


def _is_a_bare_zero(value: Value) -> bool:
    return value.ndim == 0 and stored_grad(value) is None and numbers_of(value) == 0


def _assigned(target: Value, new: Value) -> Value:
    assign(target, new if new.dtype == target.dtype else ops.astype(new, target.dtype))
    return target


def _before_rebinding(parameter: Value, sign: str, other: Tensor) -> None:
    """Refuse what was surely meant as an update. Otherwise remember that this was none."""
    has_graph = isinstance(other, Value) and other._requires_grad
    if parameter._requires_grad:
        is_step = stored_grad(parameter) is not None and (sign == "-" or not has_graph)
        if is_step or (has_graph and _is_a_gradient_by(parameter, other)):
            raise RuntimeError(
                f"`p {sign}= ...` would make a new Value, and leave the parameter as it is. To "
                f"update it, put the statement inside `with mg.no_grad():`, or write "
                f"p.data {sign}= ... For a new Value, write v = p {sign} ..."
            )
    if has_graph and "starts_a_total" not in parameter._notes:  # as in: z = b; z += w * x
        add_note(parameter, "starts_a_total", sign)


def _is_a_gradient_by(parameter: Value, step: Value) -> bool:
    """Whether ``step`` was just computed from what `gradients` gave for ``parameter``."""
    budget = iter(range(_NEAR))
    nearby = walk(step, follow=lambda _: next(budget, None) is not None)
    return any(d is not None and d.by is parameter for d in map(derivative_of, nearby))
