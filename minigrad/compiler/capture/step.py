"""What ``jit(f, optimizer=...)`` means: the training step as it runs without a program."""

from collections.abc import Callable
from typing import Any

from minigrad.compiler.capture.calls import mapped
from minigrad.engine.graph import run_pass, seed_for, stored_grad
from minigrad.engine.updates import set_stored_grad
from minigrad.engine.value import Value
from minigrad.optim.optimizer import Optimizer


def eager_step(
    function: Callable[..., Any], optimizer: Optimizer, /, *args: Any, **keywords: Any
) -> Any:
    """Like a compiled step, it leaves each ``.grad`` as it was."""
    result = function(*args, **keywords)
    loss, params = loss_in(result), optimizer.params
    grads = gradients_for(optimizer, run_pass(loss, seed_for(loss), keep=set(params)))
    before = list(map(stored_grad, params))
    try:
        for p, grad in zip(params, grads, strict=True):
            set_stored_grad(p, grad)
        optimizer.step()
    finally:
        for p, grad in zip(params, before, strict=True):
            set_stored_grad(p, grad)
    return detached(result)


def loss_in(result: Any) -> Value:
    loss = result[0] if isinstance(result, tuple | list) and result else result
    if not isinstance(loss, Value) or loss.size != 1:
        raise TypeError("with optimizer=, the function returns a scalar loss, or (loss, ...)")
    return loss


def gradients_for(optimizer: Optimizer, grads: dict[Value, Any]) -> list[Any]:
    if not any(p in grads for p in optimizer.params):
        raise ValueError("the loss depends on none of the optimizer's parameters")
    return [grads.get(p) for p in optimizer.params]


def detached(result: Any) -> Any:
    return mapped(lambda x, _: x.detach() if isinstance(x, Value) else x, result)
