"""The ways back to better weights: after divergence, after overfitting, after an interruption."""

import math
from typing import Any, TypeAlias

import numpy as np

from minigrad.engine.state import assign
from minigrad.nn.checks import count
from minigrad.nn.module import Module
from minigrad.optim import Optimizer
from minigrad.training.history import History

Snapshot: TypeAlias = list[Any]

#: A loss this many times that of the first epoch has diverged, though it is not yet infinite.
_EXPLODED = 1e12


class Snapshots:
    """The numbers of a model and its optimizer. Nothing writes into them, so nothing is copied."""

    def __init__(self, model: Module, optimizer: Optimizer) -> None:
        every = [*model._state().values(), *optimizer.params, *optimizer._state().values()]
        self.values = list(dict.fromkeys(every))

    def take(self) -> Snapshot:
        return [v._data if v._lent is None else v._numbers() for v in self.values]

    def restore(self, snapshot: Snapshot) -> None:
        for value, numbers in zip(self.values, snapshot, strict=True):
            assign(value, numbers)


class Divergence:
    """Stops a run that has blown up, and goes back to the weights that did best."""

    def __init__(self, state: Snapshots, optimizer: Optimizer) -> None:
        self.state, self.optimizer = state, optimizer
        self.lowest = self.limit = math.inf
        self.sound = state.take()
        if not self._weights_finite():
            raise ValueError("the model's weights hold NaN or infinity before training")

    def _weights_finite(self) -> bool:
        trained = (p._numbers() for p in self.optimizer.params if p.requires_grad)
        return all(np.isfinite(numbers).all() for numbers in trained)

    def check(self, epoch: int, start: Snapshot, loss: float, score: float) -> None:
        """Judge an epoch that began with the weights ``start``."""
        if not (math.isfinite(loss + score) and loss <= self.limit and self._weights_finite()):
            self.state.restore(self.sound)
            raise FloatingPointError(
                f"training diverged in epoch {epoch}, with a loss of {loss:.3g}. Try a lower "
                f"learning rate, such as lr={self.optimizer.lr / 10:g}, or scale the data. The "
                "weights are back where they last did well."
            )
        if epoch == 1:
            self.limit = _EXPLODED * max(abs(loss), 1)
        if loss < self.lowest:  # `start` led to this loss; the weights after it are still untried
            self.lowest, self.sound = loss, start


class EarlyStopping:
    """Ends a run whose score has stopped falling, with the weights of its best epoch."""

    def __init__(self, state: Snapshots, patience: int, epochs: int) -> None:
        self.state, self.patience, self.epochs = state, count("patience", patience), epochs
        self.best = math.inf
        self.kept: Snapshot = []

    def ends(self, history: History) -> bool:
        epoch, score = len(history), (history.validation or history)[-1]
        if history.best_epoch is None or score < self.best or math.isnan(self.best):
            self.best, self.kept, history.best_epoch = score, self.state.take(), epoch
        over = epoch - history.best_epoch >= self.patience or epoch == self.epochs
        if over:
            self.state.restore(self.kept)
        return over
