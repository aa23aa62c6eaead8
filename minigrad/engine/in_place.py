"""``+=`` and its kin. Under `no_grad` they update a parameter; elsewhere they make a new Value.

``total += term`` must build a graph, and ``p -= lr * p.grad`` must train. Where a statement looks
like the one but would act as the other, it raises.
"""

import operator
from collections.abc import Callable

from minigrad import ops
from minigrad.engine.access import refuse_write_to_view
from minigrad.engine.graph import Kind, derivative_of, kind_of, stored_grad, walk
from minigrad.engine.no_grad import is_recording
from minigrad.engine.notes import add_note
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
        if self._op is None and kind_of(self) is Kind.PARAMETER:
            if not is_recording():
                return _update(self, sign, other, compute)
            _before_rebinding(self, sign, other)
        elif not is_recording():
            view = view_of(self, _NEAR)
            if view is not None and kind_of(view.base) is Kind.PARAMETER:
                refuse_write_to_view(self, "data")
        return compute(self, other)

    return method


def _update(parameter: Value, sign: str, other: Tensor, compute: Callable[..., Value]) -> Value:
    if parameter._notes.get("starts_a_total") == sign and isinstance(other, Value):
        raise RuntimeError(
            f"`v {sign}= ...` made a new Value from this parameter before, but under no_grad it "
            f"would change the parameter itself. Write v = v {sign} ... for a new Value, or "
            f"v.data {sign}= ... for an update."
        )
    new = compute(parameter, other)
    if new.shape != parameter.shape:
        raise ValueError(
            f"under no_grad, {sign}= updates a parameter, which must keep its shape "
            f"{parameter.shape}, but the result has shape {new.shape}. "
            f"For a new Value, write v = v {sign} ..."
        )
    assign(parameter, new if new.dtype == parameter.dtype else ops.astype(new, parameter.dtype))
    return parameter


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
