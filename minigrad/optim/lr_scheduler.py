"""Schedules, which change an optimizer's learning rate as training goes on."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from minigrad.engine.graph import check_readable
from minigrad.engine.value import Value
from minigrad.nn.checks import amount, count
from minigrad.nn.contents import matched
from minigrad.optim.optimizer import Optimizer


class LRScheduler:
    """The base of schedules. Call `step` after each epoch; a subclass writes `rate`.

    >>> class Harmonic(mg.optim.LRScheduler):
    ...     def rate(self, epoch):
    ...         return self.base_lr / (1 + epoch)
    >>> schedule = Harmonic(mg.optim.SGD([Value(1)], lr=0.5))
    >>> schedule.step()
    >>> schedule.optimizer.lr
    0.25
    """

    def __init__(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"a schedule takes an optimizer, not {type(optimizer).__name__}")
        self.optimizer = optimizer
        self.base_lr = optimizer.lr
        self.last_epoch = 0
        optimizer.lr = self.rate(0)

    def rate(self, epoch: int) -> float:
        """The learning rate once this many epochs are over."""
        raise NotImplementedError(f"{type(self).__name__} must define rate()")

    def step(self) -> None:
        """Set the rate for the next epoch."""
        check_readable(
            self.optimizer.params[0], "a scheduler's step()"
        )  # compiled, it would run only once
        self.optimizer.lr = self.rate(self.last_epoch + 1)
        self.last_epoch += 1

    def get_last_lr(self) -> list[float]:
        """The rate now, in a list as PyTorch gives it."""
        return [self.optimizer.lr]

    def state_dict(self) -> dict[str, np.ndarray[Any, Any]]:
        """How far the schedule has come. The rate itself is the optimizer's."""
        return {"base_lr": np.array(self.base_lr), "last_epoch": np.array(self.last_epoch)}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from where `state_dict` was taken."""
        self._loader(state_dict)()

    def _loader(self, given: Mapping[str, Any]) -> Callable[[], None]:
        """Check ``given``, and return the function that loads it."""
        new = matched({"base_lr": Value(0), "last_epoch": Value(0)}, given)
        base_lr, last_epoch = (amount("a schedule's state", x) for x in new.values())
        return lambda: vars(self).update(base_lr=base_lr, last_epoch=int(last_epoch))


class StepLR(LRScheduler):
    """Multiplies the rate by ``gamma`` after every ``step_size`` epochs.

    >>> schedule = mg.optim.StepLR(mg.optim.SGD([Value(1)], lr=1), step_size=1, gamma=0.5)
    >>> schedule.step()
    >>> schedule.optimizer.lr
    0.5
    """

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1) -> None:
        self.step_size, self.gamma = count("step_size", step_size), amount("gamma", gamma)
        super().__init__(optimizer)

    def rate(self, epoch: int) -> float:
        return self.optimizer.lr * (self.gamma if epoch and epoch % self.step_size == 0 else 1)


class CosineAnnealingLR(LRScheduler):
    """Lowers the rate to ``eta_min`` along half a cosine over ``T_max`` epochs, then turns back.

    >>> schedule = mg.optim.CosineAnnealingLR(mg.optim.SGD([Value(1)], lr=1), T_max=2)
    >>> schedule.step()
    >>> schedule.optimizer.lr
    0.5
    """

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0) -> None:
        self.T_max, self.eta_min = count("T_max", T_max), amount("eta_min", eta_min)
        super().__init__(optimizer)

    def rate(self, epoch: int) -> float:
        left = (1 + math.cos(math.pi * epoch / self.T_max)) / 2
        return self.eta_min + (self.base_lr - self.eta_min) * left


def optimizer_of(optimizer: Any, schedule: Any) -> Optimizer | None:
    """The optimizer that these two arguments name, either of which may be None."""
    if not isinstance(optimizer, Optimizer | None):
        raise TypeError(f"expected an optimizer, such as optim.SGD(params), not {optimizer!r}")
    if schedule is None:
        return optimizer
    if not isinstance(schedule, LRScheduler):
        raise TypeError(f"expected a schedule, such as an optim.StepLR, not {schedule!r}")
    if optimizer not in (None, schedule.optimizer):
        raise ValueError("the schedule belongs to another optimizer")
    return schedule.optimizer
