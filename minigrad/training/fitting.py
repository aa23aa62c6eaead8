"""`fit`: it checks its options and its data, and sets up the loop."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from minigrad.engine.value import Value
from minigrad.nn import init
from minigrad.nn.checks import count
from minigrad.nn.columns import Columns, columns_of, remember_columns
from minigrad.nn.module import Module
from minigrad.ops.losses import mse_loss
from minigrad.optim import Adam, LRScheduler, Optimizer
from minigrad.optim.lr_scheduler import optimizer_of
from minigrad.training.data import Array, checked_rows, columns_for
from minigrad.training.errors import short_traceback
from minigrad.training.history import History
from minigrad.training.loop import Loop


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
    native: bool = False,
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
        native: Compile the steps of a long run to machine code, which needs llvmlite.

    A run that diverges raises `FloatingPointError` and leaves sound weights. Ctrl-C leaves those
    of the last whole step, and the history in ``model.interrupted_history``. Any other error leaves
    the weights of the last whole epoch.

    >>> model = mg.nn.Linear(1, 1, rng=0)
    >>> history = mg.fit(model, [[0], [1], [2]], [1, 3, 5], lr=0.1, epochs=250)
    >>> print(f"{model.weight.item():.2f} {model.bias.item():.2f}")
    2.00 1.00
    """
    try:
        optimizer = _optimizer_for(model, optimizer, schedule)
        columns, dtype = columns_for(model, X, y), optimizer.params[0].dtype
        rows = checked_rows(X, y, columns, dtype)
        loop = Loop(
            model,
            loss,
            optimizer,
            rows,
            epochs=count("epochs", epochs, 0),
            batch_size=count("batch_size", batch_size),
            shuffle=shuffle,
            rng=init.shared if seed is None else init.generator(seed),
            validation=_checked_validation(validation, columns, dtype),
            patience=patience,
            schedule=schedule,
            measure=measure,
            callback=callback,
            progress=progress,
            native=native,
        )
        _set_rate(optimizer, lr, schedule)
        with _training(model, optimizer, clip_norm, columns), np.errstate(all="ignore"):
            return loop.run()
    except (ValueError, TypeError, IndexError, FloatingPointError, KeyboardInterrupt) as error:
        raise error.with_traceback(short_traceback(error))  # noqa: B904  (the same error)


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


def _checked_validation(given: Any, columns: Columns, dtype: Any) -> tuple[Array, Array] | None:
    if given is None:
        return None
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise TypeError("validation is a pair (X, y)")
    X, y = given
    return checked_rows(X, y, columns, dtype, "the validation ")


def _set_rate(optimizer: Optimizer, lr: float | None, schedule: LRScheduler | None) -> None:
    if lr is not None and schedule is not None:
        raise ValueError("the schedule sets the rate: give lr to its optimizer instead")
    if lr is not None:
        optimizer.lr = lr
    elif optimizer.lr == 0 and schedule is None:
        warnings.warn(
            "the optimizer's rate is 0, as at the end of a cosine schedule, so nothing will be "
            "trained: pass lr=",
            stacklevel=3,
        )


@contextmanager
def _training(
    model: Module, optimizer: Optimizer, clip_norm: float | None, columns: Columns
) -> Iterator[None]:
    """Set the model and the optimizer up for a run, and put them back after it."""
    modes = [(module, module.training) for module in model.modules()]
    clipping, known = optimizer.clip_norm, columns_of(model)
    if clip_norm is not None:
        optimizer.clip_norm = clip_norm
    if not model.training:  # otherwise a layer that was put in eval mode stays there
        model.train()
    if columns.X or columns.y:
        remember_columns(model, columns)
    try:
        yield
    except Exception:
        if known is not None:  # the table may have been the wrong one
            remember_columns(model, known)
        raise
    finally:
        for module, mode in modes:
            module.training = mode
        optimizer.clip_norm = clipping
        optimizer.zero_grad()  # or the user's next backward pass would add to the last batch's
        model.zero_grad()
