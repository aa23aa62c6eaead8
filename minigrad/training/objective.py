"""What `fit` lowers: the loss of a batch, and how the losses of batches add up to one figure."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from minigrad.engine.graph import numbers_of
from minigrad.engine.no_grad import no_grad
from minigrad.engine.value import Value
from minigrad.nn.losses import Loss
from minigrad.nn.module import Module
from minigrad.training.data import Array, batches
from minigrad.training.steps import Objective


def objective_of(model: Module, loss: Callable[..., Any]) -> Objective:
    if not callable(loss) or isinstance(loss, type):
        raise TypeError(f"loss is a function, such as mg.l1_loss or nn.L1Loss(), not {loss!r}")

    def objective(x: Array, y: Array) -> Value:
        result: Value = loss(model(x), y)
        return result

    return objective


class Average:
    """The loss of all rows from those of batches, so that it does not depend on the batch size.

    A loss with class weights or ignored labels is a mean over what counts, not over the rows. Its
    settings tell us that. A plain function of the user's is taken for a mean over the rows.
    """

    def __init__(self, loss: Callable[..., Any]) -> None:
        settings: dict[str, Any] = {}
        is_for_classes = False
        if isinstance(loss, Loss):
            settings, is_for_classes = vars(loss), hasattr(loss, "ignore_index")
        elif isinstance(loss, partial) and loss.func.__module__.startswith("minigrad."):
            settings = loss.keywords
            is_for_classes = "ignore_index" in inspect.signature(loss.func).parameters
        self.is_sum = settings.get("reduction") == "sum"
        self.ignore_index = settings.get("ignore_index")
        self.class_weights = numbers_of(settings.get("weight")) if is_for_classes else None
        self.is_by_rows = self.ignore_index is None and self.class_weights is None

    def share(self, y: Array) -> float:
        """How much the loss of a batch with these targets counts."""
        if self.is_sum:
            return 1
        if self.is_by_rows:
            return len(y)
        labels = y.ravel() if self.ignore_index is None else y[y != self.ignore_index]
        if self.class_weights is None:
            return labels.size
        weights = np.asarray(self.class_weights)
        is_class = np.isin(labels, np.arange(weights.size))
        are_probabilities = y.dtype.kind == "f" and weights.size in y.shape[1:]
        if are_probabilities or not is_class.all():  # the loss itself refuses a bad label
            return len(y)
        return float(weights[labels.astype(np.int64)].sum())

    def of(self, total: float, shares: float) -> float:
        """The figure for batches whose losses, each times its share, add up to ``total``."""
        if not shares:
            raise ValueError("no row counts in the loss: all labels are ignored, or weigh nothing")
        return total if self.is_sum else total / shares


def mean_loss(
    objective: Objective, average: Average, batch_size: int, shuffle: bool, X: Array, y: Array
) -> float:
    # Mixed as in training, for a loss that compares the rows of a batch with each other.
    order = np.random.default_rng(0).permutation(len(X)) if shuffle else np.arange(len(X))
    total = shares = 0.0
    with no_grad():
        for cut in batches(len(X), batch_size):
            rows = order[cut]
            if share := average.share(y[rows]):
                total += share * objective(X[rows], y[rows]).item()
                shares += share
    return average.of(total, shares)
