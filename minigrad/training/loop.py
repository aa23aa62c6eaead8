"""The training loop."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from time import time
from typing import Any

import numpy as np

from minigrad.engine.graph import numbers_of
from minigrad.engine.no_grad import no_grad
from minigrad.engine.value import Value
from minigrad.nn import init
from minigrad.nn.checks import count
from minigrad.nn.module import Module
from minigrad.ops.losses import mse_loss
from minigrad.optim import Adam, LRScheduler, Optimizer
from minigrad.optim.lr_scheduler import optimizer_of
from minigrad.training.data import Array, batches, checked_rows, columns_for
from minigrad.training.guards import Divergence, EarlyStopping, Snapshots
from minigrad.training.history import History
from minigrad.training.progress import Progress
from minigrad.training.steps import Objective, all_ours, objective_of, steps_for

#: These layers score as they train. Switching their mode would make a compiled step check itself.
_WITHOUT_MODES = ("minigrad.nn.linear", "minigrad.nn.activations", "minigrad.models")


def fit(
    model: Module,
    X: Any,
    y: Any,
    *,
    loss: Callable[[Value, Any], Value] = mse_loss,
    optimizer: Optimizer | None = None,
    lr: float | None = None,
    epochs: int = 100,
    batch_size: int = 32,
    shuffle: bool = True,
    seed: init.Seed = None,
    validation: tuple[Any, Any] | None = None,
    patience: int | None = None,
    schedule: LRScheduler | None = None,
    clip_norm: float | None = None,
    measure: Callable[[Array, Array], float] | None = None,
    callback: Callable[[], object] | None = None,
    progress: bool | None = None,
) -> History:
    """Train ``model`` on mini-batches to lower ``loss(model(x), y)``; return each epoch's loss.

    Args:
        optimizer: By default Adam. ``lr`` sets its rate.
        seed: Fixes the order of the rows.
        validation: Rows ``(X, y)`` that are scored after each epoch and never trained on.
        patience: Stop after this many epochs without a new best score, and keep the best weights.
        schedule: Is stepped after each epoch.
        clip_norm: Clips each step's gradients to this joint norm.
        measure: ``measure(X, y)`` scores each epoch in place of the mean loss. Lower is better.
        callback: Is called after each step, with ``.grad`` filled in.
        progress: Whether to show a bar. By default long runs do.

    A run that diverges raises `FloatingPointError` and leaves sound weights. Ctrl-C leaves those
    of the last whole step, and any other error those of the last whole epoch.

    >>> model = mg.nn.Linear(1, 1, rng=0)
    >>> history = mg.fit(model, [[0], [1], [2]], [1, 3, 5], lr=0.1, epochs=250)
    >>> print(f"{model.weight.item():.2f} {model.bias.item():.2f}")
    2.00 1.00
    """
    optimizer = _optimizer_for(model, optimizer, schedule)
    epochs, batch_size = count("epochs", epochs, 0), count("batch_size", batch_size)
    columns, dtype = columns_for(model, X, y), optimizer.params[0].dtype
    X, y = checked_rows(X, y, columns, dtype)
    if validation is not None:
        if not isinstance(validation, tuple | list) or len(validation) != 2:
            raise TypeError("validation is a pair (X, y)")
        validation = checked_rows(*validation, columns, dtype, "the validation ")
    if lr is not None:
        if schedule is not None:
            raise ValueError("the schedule sets the rate: give lr to its optimizer instead")
        optimizer.lr = lr
    rng = init.shared if seed is None else init.generator(seed)

    modules = model.modules()
    modal = [m for m in modules if type(m).__module__ not in _WITHOUT_MODES]
    needs_two = any(hasattr(m, "running_var") for m in modules)  # one row has no variance
    cuts = batches(len(X), batch_size, 2 if needs_two else 1)
    ours = all_ours(model, loss, optimizer)
    objective = objective_of(model, loss, optimizer, trusted=ours)
    may_compile = ours and callback is None
    steps = steps_for([c.stop - c.start for c in cuts], epochs, objective, optimizer, may_compile)
    score = measure or partial(_mean_loss, objective, batch_size, shuffle)

    history = History("loss" if measure is None else "error")
    state = Snapshots(model, optimizer)
    divergence = Divergence(state, optimizer)
    stopping = None if patience is None else EarlyStopping(state, patience, epochs)
    bar = Progress(progress, epochs, len(cuts), history)

    def train_epoch() -> float:
        order = rng.permutation(len(X)) if shuffle else np.arange(len(X))
        total = 0.0
        for done, (cut, step) in enumerate(zip(cuts, steps, strict=True), 1):
            rows, before = order[cut], state.take()
            try:
                total += len(rows) * float(numbers_of(step(X.take(rows, 0), y.take(rows, 0))))
            except KeyboardInterrupt:  # it may have come between two parameters
                state.restore(before)
                raise
            if callback is not None:
                callback()
            if not math.isfinite(total):
                break
            if time() > bar.due:
                bar.show(done)
        return total / len(X)

    with _training(model, optimizer, clip_norm, columns), closing(bar), np.errstate(all="ignore"):
        for epoch in range(1, epochs + 1):
            start = state.take()
            try:
                figure = mean = train_epoch()
                if measure is not None:
                    figure = _scored(modal, score, X, y)
                if validation is not None:
                    history.validation.append(_scored(modal, score, *validation))
            except Exception:
                state.restore(start)
                raise
            divergence.check(epoch, start, mean, figure)
            history.append(figure)
            history.lr.append(optimizer.lr)
            if schedule is not None:
                schedule.step()
            if stopping is not None and stopping.ends(history):
                break
    return history


def _optimizer_for(
    model: Module, optimizer: Optimizer | None, schedule: LRScheduler | None
) -> Optimizer:
    if not isinstance(model, Module):
        raise TypeError(f"fit trains an nn.Module, not {type(model).__name__}")
    parameters = model.parameters()
    optimizer = optimizer_of(optimizer, schedule) or Adam(parameters)
    trained = [p for p in optimizer.params if p.requires_grad]
    if set(parameters).isdisjoint(trained):
        raise ValueError("the optimizer holds no trainable parameter of this model")
    return optimizer


@contextmanager
def _training(
    model: Module, optimizer: Optimizer, clip_norm: float | None, columns: Any
) -> Iterator[None]:
    """Set the model and the optimizer up for a run, and put them back after it."""
    modes, clipping = [(m, m.training) for m in model.modules()], optimizer.clip_norm
    if clip_norm is not None:
        optimizer.clip_norm = clip_norm
    if not model.training:  # otherwise a layer that was put in eval mode stays there
        model.train()
    known = model._column_names
    if columns:
        model._column_names = columns
    try:
        yield
    except Exception:
        if known:  # the table may have been the wrong one
            model._column_names = known
        raise
    finally:
        for module, mode in modes:
            module.training = mode
        optimizer.clip_norm = clipping
        optimizer.zero_grad()  # or the user's next backward pass would add to the last batch's
        model.zero_grad()


def _scored(modules: list[Module], score: Callable[..., float], X: Array, y: Array) -> float:
    """A score with no dropout and no change to running statistics."""
    active = [module for module in modules if module.training]
    for module in active:
        module.training = False
    result = float(score(X, y))
    for module in active:
        module.training = True
    return result


def _mean_loss(objective: Objective, batch_size: int, shuffle: bool, X: Array, y: Array) -> float:
    # Mixed as in training: class weights do nothing in a batch of one class.
    order = np.random.default_rng(0).permutation(len(X)) if shuffle else np.arange(len(X))
    parts = [order[cut] for cut in batches(len(X), batch_size)]
    with no_grad():
        return sum(len(rows) * objective(X[rows], y[rows]).item() for rows in parts) / len(X)
