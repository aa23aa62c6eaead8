"""The ways back to better weights: after divergence, after overfitting, after an interruption."""

import math
from typing import Any, TypeAlias

import numpy as np

from minigrad.engine.graph import numbers_of
from minigrad.engine.updates import assign
from minigrad.engine.watched import read_all
from minigrad.nn.checks import count
from minigrad.nn.module import Module
from minigrad.nn.state import buffer_places, saved_values
from minigrad.optim import Optimizer
from minigrad.training.history import History

Snapshot: TypeAlias = list[Any]

#: A loss this many times that of the first epoch has diverged, though it is not yet infinite.
_EXPLODED = 1e12
_SQUARES = (".exp_avg_sq", ".square_avg")


class Snapshots:
    """The numbers of a model and its optimizer. Nothing writes into them, so nothing is copied."""

    def __init__(self, model: Module, optimizer: Optimizer) -> None:
        every = [*saved_values(model).values(), *optimizer.params]
        every += optimizer.named_state().values()
        self.values = list(dict.fromkeys(every))
        # A layer of your own may put a new Value in a buffer's place.
        self.buffers = [(module, name) for _, module, name in buffer_places(model)]

    def take(self) -> Snapshot:
        taken = read_all(self.values, [])
        for module, name in self.buffers:
            buffer = getattr(module, name)
            taken.append((buffer, None if buffer is None else numbers_of(buffer)))
        return taken

    def restore(self, snapshot: Snapshot) -> None:
        taken = iter(snapshot)
        for value in self.values:
            assign(value, next(taken))
        for (module, name), (buffer, numbers) in zip(self.buffers, taken, strict=True):
            setattr(module, name, buffer)
            if buffer is not None:
                assign(buffer, numbers)


class Divergence:
    """Stops a run that has blown up, and goes back to the weights that did best."""

    def __init__(self, state: Snapshots, optimizer: Optimizer) -> None:
        self.state, self.optimizer = state, optimizer
        self.lowest = self.limit = math.inf
        self.sound = state.take()
        # An infinite running mean of squares would freeze its weight, and not show in it.
        self.watched = [p for p in optimizer.params if p.requires_grad]
        self.watched += [v for n, v in optimizer.named_state().items() if n.endswith(_SQUARES)]
        if not self._weights_finite():
            raise ValueError("the model's weights hold NaN or infinity before training")

    def _weights_finite(self) -> bool:
        for value in self.watched:
            numbers = numbers_of(value)
            if np.count_nonzero(np.isfinite(numbers)) < numbers.size:
                return False
        return True

    def check(self, epoch: int, start: Snapshot, loss: float, score: float) -> None:
        """Judge an epoch that began with the weights ``start``."""
        finite = self._weights_finite()
        if not (finite and math.isfinite(loss + score) and loss <= self.limit):
            self.state.restore(self.sound)
            if math.isnan(loss) and finite:
                raise FloatingPointError(
                    f"the loss of a batch in epoch {epoch} is NaN, though the weights are finite. "
                    "Are all of its labels ignored? If not, try mg.diagnose(loss) or a lower "
                    "learning rate. The weights are back where they last did well."
                )
            raise FloatingPointError(
                f"training diverged in epoch {epoch}, with a loss of {loss:.3g}. Try a lower "
                f"learning rate, such as lr={self.optimizer.lr / 10:g}, or scale the data. The "
                "weights are back where they last did well. If no rate helps, mg.diagnose(loss) "
                "names the op at fault."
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

    def consider(self, score: float, history: History) -> int:
        """Keep the weights as they are now if they score best. Return the epoch of the best."""
        if history.best_epoch is None or score < self.best or math.isnan(self.best):
            self.best, self.kept, history.best_epoch = score, self.state.take(), len(history)
        return history.best_epoch

    def ends(self, history: History) -> bool:
        best_epoch = self.consider((history.validation or history)[-1], history)
        is_over = len(history) - best_epoch >= self.patience or len(history) == self.epochs
        if is_over:
            self.state.restore(self.kept)
        return is_over
