"""One training step: eager, or compiled where that is certain to give the same result."""

import inspect
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeAlias

from minigrad.engine.graph import now
from minigrad.engine.value import Value, interpreter, record
from minigrad.nn.module import Module
from minigrad.ops.op import Op
from minigrad.optim import Optimizer
from minigrad.training.data import Array
from minigrad.training.mistakes import refuse_broadcast, refuse_strays

#: From a batch of inputs and targets to its loss.
Objective: TypeAlias = Callable[[Array, Array], Value]

#: A batch size that comes up this often repays the time that it takes to trace.
WORTH_COMPILING = 50

_OURS = ("minigrad.ops.", "minigrad.nn.", "minigrad.optim.", "minigrad.models")


def objective_of(
    model: Module, loss: Callable[..., Any], optimizer: Optimizer, trusted: bool
) -> Objective:
    """Unless the code is ``trusted``, its first graph is searched for slips."""
    if not callable(loss) or isinstance(loss, type):
        raise TypeError(f"loss is a function, such as mg.l1_loss or nn.L1Loss(), not {loss!r}")

    def objective(x: Array, y: Array) -> Value:
        nonlocal trusted
        began = now()
        output = model(x)
        result = loss(output, y)
        if not isinstance(result, Value):
            raise TypeError(f"the loss must return a Value, not {type(result).__name__}")
        if result.ndim:
            raise ValueError(f"the loss must be one number, but has shape {result.shape}")
        if not trusted and isinstance(output, Value):
            refuse_strays(output, {*model._state().values(), *optimizer.params}, began)
            refuse_broadcast(result, output.shape, y.shape)
            trusted = True
        return result

    return objective


def steps_for(
    sizes: list[int], epochs: int, objective: Objective, optimizer: Optimizer, may_compile: bool
) -> list[Objective]:
    """For each batch of an epoch, the function that trains on it and returns its loss."""

    def eager(x: Array, y: Array) -> Value:
        optimizer.zero_grad()
        loss = objective(x, y)
        loss.backward()
        optimizer.step()
        return loss

    frequent = {size for size, n in Counter(sizes).items() if n * epochs >= WORTH_COMPILING}
    if not (may_compile and frequent and interpreter.get() is record):
        return [eager] * len(sizes)
    from minigrad.compiler.function import jit

    compiled = jit(objective, optimizer=optimizer)
    return [compiled if size in frequent else eager for size in sizes]


def all_ours(model: Module, loss: Callable[..., Any], optimizer: Optimizer) -> bool:
    """Whether a step runs only our own code. Yours may count, print or branch on every call."""
    held = [part for _, part in model._find(object)]
    if any(isinstance(part, Value) and part.op for part in held):  # we keep no results of ops
        return False
    parts = [loss, optimizer, *filter(callable, held)]
    parts += filter(callable, vars(optimizer).values())
    return all(map(_is_ours, parts))


def _is_ours(part: Any) -> bool:
    if inspect.isfunction(part) or isinstance(part, Op):
        return (part.__module__ or "").startswith(_OURS)
    if isinstance(part, Module) and not _is_ours(type(part).forward):
        return False
    return type(part).__module__.startswith(_OURS)
