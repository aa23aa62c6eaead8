"""The training loop: epochs of steps, each epoch scored and judged."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import KW_ONLY, dataclass
from functools import partial
from time import time
from typing import Any

import numpy as np

from minigrad.engine.graph import numbers_of
from minigrad.nn.module import Module, evaluating
from minigrad.optim import LRScheduler, Optimizer
from minigrad.training.data import Array, batches
from minigrad.training.guards import Divergence, EarlyStopping, Snapshots
from minigrad.training.history import History
from minigrad.training.mistakes import checked_loss
from minigrad.training.objective import Average, mean_loss, objective_of
from minigrad.training.progress import Progress
from minigrad.training.steps import Objective, eager_step, steps_for


@dataclass
class Loop:
    """One run of `fit`, which describes these options."""

    model: Module
    loss: Callable[..., Any]
    optimizer: Optimizer
    rows: tuple[Array, Array]
    _: KW_ONLY
    epochs: int
    batch_size: int
    shuffle: bool
    rng: np.random.Generator
    validation: tuple[Array, Array] | None
    patience: int | None
    schedule: LRScheduler | None
    measure: Callable[[Array, Array], float] | None
    callback: Callable[[], object] | None
    progress: bool | None
    native: bool

    def __post_init__(self) -> None:
        modules = self.model.modules()
        # Switching the mode of a layer that has none would make a compiled step check itself.
        self.with_modes = [module for module in modules if _may_have_modes(module)]
        needs_two = any(hasattr(m, "running_var") for m in modules)  # one row has no variance
        self.cuts = batches(len(self.rows[0]), self.batch_size, 2 if needs_two else 1)

        objective = objective_of(self.model, self.loss)
        self.steps = self._steps_for(objective)
        checked = partial(checked_loss, self.model, self.loss, self.optimizer)
        self.first_step: Objective | None = eager_step(checked, self.optimizer)
        self.average = Average(self.loss)
        self.scorer = self.measure or partial(
            mean_loss, objective, self.average, self.batch_size, self.shuffle
        )

        self.history = History("loss" if self.measure is None else "error")
        self.state = Snapshots(self.model, self.optimizer)
        self.divergence = Divergence(self.state, self.optimizer)
        self.stopping = None
        if self.patience is not None:
            self.stopping = EarlyStopping(self.state, self.patience, self.epochs)
        self.bar = Progress(self.progress, self.epochs, len(self.cuts), self.history)
        self.steps_done = 0  # in the current epoch

    def _steps_for(self, objective: Objective) -> list[Objective]:
        sizes = [cut.stop - cut.start for cut in self.cuts]
        may_compile = self.callback is None
        return steps_for(sizes, self.epochs, objective, self.optimizer, may_compile, self.native)

    def run(self) -> History:
        try:
            with closing(self.bar):
                self._run_epochs()
        except KeyboardInterrupt as interrupt:
            self._keep_history(interrupt)
            raise
        return self.history

    def _run_epochs(self) -> None:
        stops_by_training_rows = self.stopping is not None and self.validation is None
        if self.stopping is not None and stops_by_training_rows and self.epochs:
            self.stopping.consider(self._score(*self.rows), self.history)
        for _ in range(self.epochs):
            # The mean over the steps is of no one set of weights, so it cannot choose the best.
            self._run_epoch(is_scored=self.measure is not None or stops_by_training_rows)
            if self.schedule is not None:
                self.schedule.step()
            if self.stopping is not None and self.stopping.ends(self.history):
                break

    def _run_epoch(self, is_scored: bool) -> None:
        history, start = self.history, self.state.take()
        try:
            mean = self._train()
            figure = self._score(*self.rows) if is_scored else mean
            held_out = [] if self.validation is None else [self._score(*self.validation)]
        except Exception:
            self.state.restore(start)
            raise
        self.divergence.check(len(history) + 1, start, mean, figure)
        if held_out and math.isnan(held_out[0]):
            self.state.restore(start)
            raise FloatingPointError(
                f"the validation score of epoch {len(history) + 1} is NaN. If all the labels of a "
                "batch are ignored, pass the loss as nn.CrossEntropyLoss(ignore_index=...)."
            )
        history.append(figure)
        history.validation += held_out
        history.lr.append(self.optimizer.lr)
        self.steps_done = 0

    def _train(self) -> float:
        """Make a step for each batch, and return their mean loss."""
        X, y = self.rows
        order = self.rng.permutation(len(X)) if self.shuffle else np.arange(len(X))
        total = shares = 0.0
        for cut, step in zip(self.cuts, self.steps, strict=True):
            rows = order[cut]
            targets = y.take(rows, 0)
            if share := self.average.share(targets):
                total += share * self._step(step, X.take(rows, 0), targets)
                shares += share
            if not math.isfinite(total):
                break
            if time() > self.bar.due:
                self.bar.show(self.steps_done)
        return self.average.of(total, shares)

    def _step(self, step: Objective, x: Array, y: Array) -> float:
        if self.first_step is not None:
            step, self.first_step = self.first_step, None
        before = self.state.take()
        try:
            loss = float(numbers_of(step(x, y)))
        except KeyboardInterrupt:  # it may have come between two parameters
            self.state.restore(before)
            raise
        except OverflowError:  # in the optimizer: the run has diverged
            return math.inf
        self.steps_done += 1
        if self.callback is not None:
            self.callback()
        return loss

    def _score(self, X: Array, y: Array) -> float:
        """A score with no dropout and no change to running statistics."""
        with evaluating(self.with_modes):
            return float(self.scorer(X, y))

    def _keep_history(self, interrupt: KeyboardInterrupt) -> None:
        """`fit` will not return, so its history needs another place."""
        self.history.best_epoch = None
        self.model.interrupted_history = self.history
        interrupt.args = (
            f"fit was stopped after {len(self.history)} of {self.epochs} epochs and "
            f"{self.steps_done} more steps. The model has the weights of that last whole step, "
            "and the history so far is in its attribute interrupted_history.",
        )


def _may_have_modes(module: Module) -> bool:
    return module.has_modes or not type(module).__module__.startswith("minigrad.")
