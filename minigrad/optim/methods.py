"""The update formulas.

They add ``-lr * ...`` where the books subtract, because NumPy then reuses the product's memory.
"""

import functools
import math
from collections.abc import Iterable

import numpy as np

from minigrad.engine.value import Value
from minigrad.ops.exponentials import expm1, sqrt
from minigrad.ops.op import Tensor
from minigrad.optim.optimizer import Optimizer, Read, State


class SGD(Optimizer):
    """Gradient descent, p ← p − lr·g, with momentum and weight decay if you ask for them.

    >>> w = Value(3.0)
    >>> optimizer = mg.optim.SGD([w], lr=0.25)
    >>> (w * w).backward()
    >>> optimizer.step()
    >>> print(w.data)
    1.5
    """

    slots = ("momentum_buffer",)
    settings = ("lr", "momentum", "weight_decay", "nesterov")

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-3,
        momentum: float = 0.0,
        *,
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(params, lr)
        if nesterov and not momentum:
            raise ValueError("nesterov needs a momentum above 0")
        self.momentum, self.weight_decay, self.nesterov = momentum, weight_decay, nesterov

    def _has_state(self) -> bool:
        return self.momentum > 0

    def update(self, p: Tensor, g: Tensor, lr: Tensor, state: State, read: Read) -> Tensor:
        if self.weight_decay:
            g = g + self.weight_decay * p
        if self.momentum:
            slot = state["momentum_buffer"]
            velocity = self.keep(slot, self.momentum * read(slot) + g)
            g = g + self.momentum * velocity if self.nesterov else velocity
        return p + -lr * g


class _Adaptive(Optimizer):
    """An optimizer that divides by the root of a running mean of squared gradients."""

    def step(self) -> None:
        try:
            with np.errstate(over="raise"):  # dividing by ∞ would stop that weight for ever
                super().step()
        except FloatingPointError:
            raise OverflowError(
                "a gradient is so large that its square overflows. Set the optimizer's clip_norm, "
                "lower the learning rate, or scale the data."
            ) from None


class RMSprop(_Adaptive):
    """Gradient descent in which each entry is divided by the size of its recent gradients.

    >>> w = Value(3.0)
    >>> optimizer = mg.optim.RMSprop([w])
    >>> (w * w).backward()
    >>> optimizer.step()
    >>> print(f"{w:.3f}")
    2.900
    """

    slots = ("square_avg", "momentum_buffer")
    settings = ("lr", "alpha", "eps", "weight_decay", "momentum")

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
    ) -> None:
        super().__init__(params, lr)
        self.alpha, self.eps, self.weight_decay, self.momentum = alpha, eps, weight_decay, momentum

    def update(self, p: Tensor, g: Tensor, lr: Tensor, state: State, read: Read) -> Tensor:
        if self.weight_decay:
            g = g + self.weight_decay * p
        square = _mean_square(state["square_avg"], g, self.alpha, read)
        direction = g / (sqrt(square) + self.eps)
        if self.momentum:
            slot = state["momentum_buffer"]
            direction = self.keep(slot, self.momentum * read(slot) + direction)
        return p + -lr * direction


class Adam(_Adaptive):
    """Follows the running mean of the gradient, divided by the root of its running mean square.

    >>> w = Value(3.0)
    >>> optimizer = mg.optim.Adam([w], lr=0.1)
    >>> (w * w).backward()
    >>> optimizer.step()
    >>> print(f"{w:.3f}")
    2.900
    """

    slots = ("step", "exp_avg", "exp_avg_sq")
    settings = ("lr", "betas", "eps", "weight_decay")

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, lr)
        self.betas, self.eps, self.weight_decay = betas, eps, weight_decay

    def update(self, p: Tensor, g: Tensor, lr: Tensor, state: State, read: Read) -> Tensor:
        if self.weight_decay:
            p, g = self._decayed(p, g, lr)
        beta1, beta2 = self.betas
        t = self.keep(state["step"], read(state["step"]) + 1)
        mean = _mean(state["exp_avg"], g, beta1, read)
        square = _mean_square(state["exp_avg_sq"], g, beta2, read)
        # Both averages start at 0 and so fall short. Correcting the scalars spares two array ops.
        corrections = _corrections if isinstance(t, Value) else _remembered_corrections
        filled, root = corrections(beta1, beta2, t)
        return p + mean / (sqrt(square) + self.eps * root) * (-lr * root / filled)

    def _decayed(self, p: Tensor, g: Tensor, lr: Tensor) -> tuple[Tensor, Tensor]:
        return p, g + self.weight_decay * p


class AdamW(Adam):
    """`Adam` whose weight decay shrinks the weights directly, not by way of the gradient.

    >>> mg.optim.AdamW([Value(3.0)])
    AdamW(lr=0.001, betas=(0.9, 0.999), eps=1e-08, weight_decay=0.01)
    """

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay)

    def _decayed(self, p: Tensor, g: Tensor, lr: Tensor) -> tuple[Tensor, Tensor]:
        return p * (1 - lr * self.weight_decay), g


def _mean(slot: Value, newest: Tensor, decay: float, read: Read) -> Tensor:
    """Move a running average toward the newest entry."""
    return Optimizer.keep(slot, decay * read(slot) + (1 - decay) * newest)


def _mean_square(slot: Value, newest: Tensor, decay: float, read: Read) -> Tensor:
    """`_mean` of the squares. Scaling before the second factor puts off an overflow."""
    return Optimizer.keep(slot, decay * read(slot) + (1 - decay) * newest * newest)


def _corrections(beta1: float, beta2: float, t: Tensor) -> tuple[Tensor, Tensor]:
    """By what factors Adam's mean and its root mean square fall short after t steps."""
    return _filled(beta1, t), sqrt(_filled(beta2, t))


_remembered_corrections = functools.lru_cache(8, typed=True)(_corrections)  # parameters share a t


def _filled(decay: float, t: Tensor) -> Tensor:
    """1 − decayᵗ, the weight that t entries have in a running average; accurate in float32 too."""
    return -expm1(t * math.log(decay)) if decay else t / t
