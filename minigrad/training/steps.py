"""One training step: compiled where that pays and `jit` can, and otherwise eager."""

from collections import Counter
from collections.abc import Callable
from typing import TypeAlias

from minigrad.engine.value import Value, interpreter, record
from minigrad.optim import Optimizer
from minigrad.training.data import Array

#: From a batch of inputs and targets to its loss.
Objective: TypeAlias = Callable[[Array, Array], Value]

#: A batch size that comes up this often repays the time that it takes to trace.
WORTH_COMPILING = 50


def eager_step(objective: Objective, optimizer: Optimizer) -> Objective:
    def step(x: Array, y: Array) -> Value:
        optimizer.zero_grad()
        loss = objective(x, y)
        loss.backward()
        optimizer.step()
        return loss

    return step


def steps_for(
    sizes: list[int],
    epochs: int,
    objective: Objective,
    optimizer: Optimizer,
    may_compile: bool,
    native: bool = False,
) -> list[Objective]:
    """For each batch of an epoch, the function that trains on it and returns its loss."""
    eager = eager_step(objective, optimizer)
    frequent = {size for size, n in Counter(sizes).items() if n * epochs >= WORTH_COMPILING}
    is_watched = interpreter.get() is not record  # as by `debug`, which must see each op
    if is_watched or not (may_compile and frequent):
        return [eager] * len(sizes)
    from minigrad.compiler.function import Compiled  # a short run need not load the compiler

    # Only a user who asked for native loops needs to hear that the step runs eagerly.
    compiled = Compiled(
        objective, optimizer, native, eager=lambda x, y: eager(x, y).detach(), warns=native
    )
    return [compiled if size in frequent else eager for size in sizes]
