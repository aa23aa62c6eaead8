"""One training step: eager, or compiled where that is certain to give the same result."""

import inspect
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeAlias

from minigrad.engine.modes import NORMAL, current
from minigrad.engine.value import Value
from minigrad.nn.module import Module
from minigrad.ops.op import Op
from minigrad.optim import Optimizer
from minigrad.training.data import Array

#: From a batch of inputs and targets to its loss.
Objective: TypeAlias = Callable[[Array, Array], Value]

#: A batch size that comes up this often repays the time that it takes to trace.
WORTH_COMPILING = 50

_OURS = ("minigrad.ops.", "minigrad.nn.", "minigrad.optim.", "minigrad.models")


def objective_of(model: Module, loss: Callable[..., Any]) -> Objective:
    def objective(x: Array, y: Array) -> Value:
        result = loss(model(x), y)
        if not isinstance(result, Value):
            raise TypeError(f"the loss must return a Value, not {type(result).__name__}")
        if result.ndim:
            raise ValueError(f"the loss must be one number, but has shape {result.shape}")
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
    if not (may_compile and frequent):
        return [eager] * len(sizes)
    from minigrad.compiler.function import jit

    compiled = jit(objective, optimizer=optimizer)
    return [compiled if size in frequent else eager for size in sizes]


def safe_to_compile(model: Module, loss: Callable[..., Any], optimizer: Optimizer) -> bool:
    """Whether a step runs only our own code. Yours may count, print or branch on every call."""
    parts = [loss, optimizer, *(part for _, part in model._find(object) if callable(part))]
    parts += filter(callable, vars(optimizer).values())
    return current.get() is NORMAL and all(map(_is_ours, parts))


def _is_ours(part: Any) -> bool:
    if inspect.isfunction(part) or isinstance(part, Op):
        return (part.__module__ or "").startswith(_OURS)
    if isinstance(part, Module) and not _is_ours(type(part).forward):
        return False
    return type(part).__module__.startswith(_OURS)
