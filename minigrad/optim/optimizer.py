"""What all optimizers share: parameters, a learning rate, and state for each parameter."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, ClassVar, TypeAlias

import numpy as np

from minigrad.engine.graph import check_readable, clear_grad, is_leaf, numbers_of, stored_grad, wrap
from minigrad.engine.updates import assign
from minigrad.engine.value import Value
from minigrad.engine.watched import Watched
from minigrad.nn.checks import amount
from minigrad.nn.contents import copied, matched
from minigrad.nn.module import Module
from minigrad.nn.utils import clipped
from minigrad.ops.op import Tensor

#: Gives what to compute with for a parameter or a piece of state: its array, or the Value itself.
Read: TypeAlias = Callable[[Value], Tensor]
State: TypeAlias = dict[str, Value]


class Optimizer(Watched):
    """The base of optimizers. A subclass names its `slots` and writes its formula in `update`.

    A formula uses only operators and ops, so that it runs on arrays in `step` and on Values in the
    compiler.

    >>> class SignDescent(mg.optim.Optimizer):
    ...     def update(self, p, g, lr, state, read):
    ...         return p - lr * mg.sign(g)
    >>> w = Value(1.0)
    >>> optimizer = SignDescent([w], lr=0.25)
    >>> (w * 100).backward()
    >>> optimizer.step()
    >>> print(w.data)
    0.75
    """

    #: The state kept for each parameter. It starts at zero, in the parameter's dtype and, but for
    #: "step", its shape.
    slots: ClassVar[tuple[str, ...]] = ()
    #: The attributes that hold numbers. They are checked when set, and saved in a checkpoint.
    settings: ClassVar[tuple[str, ...]] = ("lr",)
    #: Set this to clip the gradients of each step to that joint norm, in compiled steps too.
    clip_norm: float | None = None

    def __init__(self, params: Iterable[Value], lr: float) -> None:
        self.lr = lr
        self.params = _distinct_leaves(params)
        self.state = [{name: _zero(name, p) for name in self.slots} for p in self.params]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.settings or (name == "clip_norm" and value is not None):
            value = _checked(name, value)
        if name == "lr":  # compiled code reads it on every call, so this is no edit
            object.__setattr__(self, name, value)
        else:
            super().__setattr__(name, value)

    def zero_grad(self) -> None:
        """Forget the gradients, which would otherwise add up over backward passes."""
        for parameter in self.params:
            clear_grad(parameter)

    def step(self) -> None:
        """Move each parameter that has a gradient."""
        check_readable(self.params[0], "an optimizer's step()")
        if self.update.__module__ == "minigrad.optim.methods":
            self.apply([stored_grad(p) for p in self.params], self.lr, numbers_of)
        else:  # your formula may say `p -= lr * g`, so it gets arrays that can be written to
            grads = [None if stored_grad(p) is None else p.grad for p in self.params]
            self.apply(grads, self.lr, attrgetter("data"))

    def apply(self, grads: Sequence[Tensor], lr: Tensor, read: Read) -> None:
        """One update from these gradients, one for each parameter. None leaves a parameter be."""
        if self.clip_norm is not None:
            grads = clipped(grads, self.clip_norm)[0]
        update = self.update
        for parameter, g, state in zip(self.params, grads, self.state, strict=True):
            if g is not None and parameter.requires_grad:
                assign(parameter, update(read(parameter), g, lr, state, read))

    def update(self, p: Tensor, g: Tensor, lr: Tensor, state: State, read: Read) -> Tensor:
        """The new numbers for a parameter ``p`` with gradient ``g``. `keep` writes its state."""
        raise NotImplementedError(f"{type(self).__name__} must define update()")

    @staticmethod
    def keep(slot: Value, new: Tensor) -> Tensor:
        """Write a piece of state for the next step, and return it."""
        assign(slot, new)
        return new

    def _state(self) -> State:
        return {f"{i}.{name}": v for i, state in enumerate(self.state) for name, v in state.items()}

    def state_dict(self) -> dict[str, np.ndarray[Any, Any]]:
        """Copies of the settings, and of the state under names such as ``0.exp_avg``."""
        return {n: np.array(getattr(self, n)) for n in self.settings} | copied(self._state())

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take on these settings and this state: all of it, or on an error none."""
        self._loader(state_dict)()

    def _loader(self, given: Mapping[str, Any]) -> Callable[[], None]:
        """Check ``given``, and return the function that loads it."""
        settings = {name: Value(getattr(self, name)) for name in self.settings}
        new = matched(settings | self._state(), given)
        numbers = {name: _checked(name, new.pop(v).tolist()) for name, v in settings.items()}

        def load() -> None:
            for name, number in numbers.items():
                setattr(self, name, number)
            for value, array in new.items():
                assign(value, array)

        return load

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={getattr(self, name)}" for name in self.settings)
        return f"{type(self).__name__}({settings})"


def _zero(slot: str, parameter: Value) -> Value:
    return wrap(np.zeros(() if slot == "step" else parameter.shape, parameter.dtype)[()])


def _checked(name: str, setting: Any) -> Any:
    if name == "nesterov":
        return bool(setting)
    if name == "betas":
        first, second = setting
        return amount("betas[0]", first, 1), amount("betas[1]", second, 1)
    return amount(name, setting, 1) if name == "alpha" else amount(name, setting)


def _distinct_leaves(params: Iterable[Value]) -> list[Value]:
    if isinstance(params, Value | Module):
        raise TypeError("an optimizer takes a list of Values, such as [w] or model.parameters()")
    params = list(params)
    for p in params:
        if isinstance(p, dict):
            raise TypeError("there are no parameter groups: use one optimizer for each")
        if not isinstance(p, Value):
            raise TypeError(f"an optimizer takes a list of Values, but got a {type(p).__name__}")
        if p.op is not None and not is_leaf(p):
            raise ValueError(f"only a leaf can be trained, not the result of {p.op.name}")
    if not params:
        raise ValueError("there are no parameters to train")
    return list(dict.fromkeys(params))
