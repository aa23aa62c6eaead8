"""Schedules, which change an optimizer's learning rate as training goes on."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from minigrad.engine.graph import check_readable
from minigrad.nn.checks import amount, count
from minigrad.nn.state import array_as_text, text_as_array
from minigrad.optim.optimizer import Optimizer, of_class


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
        check_readable(self.optimizer.params[0], "a scheduler's step()")  # it must run every time
        self.optimizer.lr = self.rate(self.last_epoch + 1)
        self.last_epoch += 1

    def get_last_lr(self) -> list[float]:
        """The rate now, in a list as PyTorch gives it."""
        return [self.optimizer.lr]

    def _saved_attributes(self) -> dict[str, Any]:
        return {n: x for n, x in vars(self).items() if x is not self.optimizer and not callable(x)}

    def state_dict(self) -> dict[str, np.ndarray[Any, Any]]:
        """Its settings and how far it has come. The rate itself is the optimizer's."""
        attributes = self._saved_attributes().items()
        saved = {name: _as_array(name, x) for name, x in attributes if x is not None}
        return saved | {"class": text_as_array(type(self).__name__)}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from where `state_dict` was taken."""
        self.prepare_load(state_dict)()

    def prepare_load(self, given: Mapping[str, Any]) -> Callable[[], None]:
        """Check ``given``, and return the function that loads it."""
        own = self._saved_attributes()
        new = {name: _like(own.get(name), x) for name, x in of_class(self, given).items()}
        new["base_lr"] = amount("a schedule's base_lr", new.get("base_lr"))
        new["last_epoch"] = count("a schedule's last_epoch", new.get("last_epoch"), least=0)
        return lambda: vars(self).update(new)


def _as_array(name: str, attribute: Any) -> np.ndarray[Any, Any]:
    array = text_as_array(attribute) if isinstance(attribute, str) else np.array(attribute)
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"the schedule's {name} cannot be saved: keep its state in numbers, lists of numbers "
            "and text"
        )
    return array


def _like(old: Any, saved: Any) -> Any:
    """What `_as_array` saved, in the type of the attribute that it replaces."""
    if isinstance(old, str):
        return array_as_text(saved)
    if isinstance(old, np.ndarray):
        return np.array(saved)
    plain = np.asarray(saved).tolist()
    if isinstance(old, deque):
        return deque(plain, old.maxlen)
    return tuple(plain) if isinstance(old, tuple) else plain


def _refuse_rate_of_zero(schedule: LRScheduler) -> None:
    if schedule.base_lr == 0:
        raise ValueError(
            "the optimizer's rate is 0, as at the end of a cosine schedule, so nothing would be "
            "trained: set optimizer.lr before you make the schedule"
        )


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
        _refuse_rate_of_zero(self)

    def rate(self, epoch: int) -> float:
        is_due = epoch > 0 and epoch % self.step_size == 0
        return self.optimizer.lr * self.gamma if is_due else self.optimizer.lr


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
        _refuse_rate_of_zero(self)

    def rate(self, epoch: int) -> float:
        # From the rate as it is now, so that a change by hand or by another schedule carries on.
        now = self.optimizer.lr
        if epoch == 0:
            return now
        if (epoch - 1) % (2 * self.T_max) == self.T_max:  # at the bottom, nothing is left to scale
            return now + (self.base_lr - self.eta_min) * self._height(epoch)
        return self.eta_min + (now - self.eta_min) * self._height(epoch) / self._height(epoch - 1)

    def _height(self, epoch: int) -> float:
        """The cosine, from 1 at the start to 0 at ``T_max``."""
        return (1 + math.cos(math.pi * epoch / self.T_max)) / 2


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
