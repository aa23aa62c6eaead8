"""What all optimizers share: parameters, a learning rate, and state for each parameter."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, ClassVar, NoReturn, TypeAlias

import numpy as np

from minigrad.engine.graph import check_readable, clear_grad, numbers_of, stored_grad, wrap
from minigrad.engine.updates import assign
from minigrad.engine.value import Value
from minigrad.engine.watched import Watched, note_change
from minigrad.nn.checks import amount
from minigrad.nn.module import Module
from minigrad.nn.results import is_parameter, is_result
from minigrad.nn.state import array_as_text, copied, matched, text_as_array
from minigrad.nn.utils import clipped
from minigrad.ops.op import Tensor

#: Gives what to compute with for a parameter or a piece of state: its array, or the Value itself.
Read: TypeAlias = Callable[[Value], Tensor]
State: TypeAlias = dict[str, Value]

_BUILT_IN = "minigrad.optim.methods"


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
        self.params = _distinct_parameters(params)
        self._dtypes = [p.dtype for p in self.params]
        self.state = [{name: _zero(name, p) for name in self.slots} for p in self.params]

    @property
    def state(self) -> list[State]:
        """For each parameter, its `slots` by name."""
        note_change()  # the caller may put other Values in
        return self._state

    @state.setter
    def state(self, state: list[State]) -> None:
        self._state = state

    @property
    def param_groups(self) -> NoReturn:
        raise AttributeError("there are no parameter groups: use optimizer.lr and optimizer.params")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.settings or (name == "clip_norm" and value is not None):
            value = _checked(name, value)
        elif self._is_misspelt(name):
            raise AttributeError(
                f"{type(self).__name__} has no setting {name}, but {', '.join(self.settings)} "
                "and clip_norm"
            )
        if name == "lr":  # compiled code reads it on every call, so this is no edit
            object.__setattr__(self, name, value)
        else:
            super().__setattr__(name, value)

    def _is_misspelt(self, name: str) -> bool:
        """Whether nothing would read this attribute. A subclass of yours may have any other."""
        if hasattr(self, name) or not hasattr(self, "state"):  # known, or still being set up
            return False
        return type(self).__module__ == _BUILT_IN or name == "learning_rate"

    def zero_grad(self) -> None:
        """Forget the gradients, which would otherwise add up over backward passes."""
        for parameter in self.params:
            clear_grad(parameter)

    def step(self) -> None:
        """Move each parameter that has a gradient."""
        check_readable(self.params[0], "an optimizer's step()")
        if self.update.__module__ == _BUILT_IN:
            self.apply([stored_grad(p) for p in self.params], self.lr, numbers_of)
        else:  # your formula may say `p -= lr * g`, so it gets arrays that can be written to
            grads = [None if stored_grad(p) is None else p.grad for p in self.params]
            self.apply(grads, self.lr, attrgetter("data"))

    def apply(self, grads: Sequence[Tensor], lr: Tensor, read: Read) -> None:
        """One update from these gradients, one for each parameter. None leaves a parameter be."""
        params, update = self.params, self.update
        if self.clip_norm is not None:
            grads = [g if p.requires_grad else None for p, g in zip(params, grads, strict=True)]
            grads = clipped(grads, self.clip_norm)[0]
        if self._has_state():
            self._check_dtypes()
        for parameter, g, state in zip(params, grads, self._state, strict=True):
            if g is not None and parameter.requires_grad:
                assign(parameter, update(read(parameter), g, lr, state, read))

    def _has_state(self) -> bool:
        return bool(self.slots)

    def _check_dtypes(self) -> None:
        """State in the old dtype would turn a converted parameter back."""
        if [p.dtype for p in self.params] != self._dtypes:
            raise TypeError(
                "a parameter has another dtype than when the optimizer was made: call astype() "
                "first, and then make the optimizer"
            )

    def update(self, p: Tensor, g: Tensor, lr: Tensor, state: State, read: Read) -> Tensor:
        """The new numbers for a parameter ``p`` with gradient ``g``. `keep` writes its state."""
        raise NotImplementedError(f"{type(self).__name__} must define update()")

    @staticmethod
    def keep(slot: Value, new: Tensor) -> Tensor:
        """Write a piece of state for the next step, and return it."""
        assign(slot, new)
        return new

    def named_state(self) -> State:
        """All the state, under names such as ``0.exp_avg``: a parameter's position, and a slot."""
        return {f"{i}.{name}": v for i, state in enumerate(self.state) for name, v in state.items()}

    def state_dict(self) -> dict[str, np.ndarray[Any, Any]]:
        """Copies of the settings and of the state."""
        saved = {name: np.array(getattr(self, name)) for name in self.settings}
        saved["class"] = text_as_array(type(self).__name__)
        saved["clip_norm"] = np.array(np.inf if self.clip_norm is None else self.clip_norm)
        return saved | copied(self.named_state())

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take on these settings and this state: all of it, or on an error none."""
        self.prepare_load(state_dict)()

    def prepare_load(self, given: Mapping[str, Any]) -> Callable[[], None]:
        """Check ``given``, and return the function that loads it."""
        given = of_class(self, given)
        numbers = {}
        if "clip_norm" in given:  # older files lack it
            limit = float(given.pop("clip_norm"))
            numbers["clip_norm"] = None if limit == np.inf else amount("clip_norm", limit)
        settings = {name: Value(getattr(self, name)) for name in self.settings}
        new = matched(settings | self.named_state(), given)
        for name, setting in settings.items():
            numbers[name] = _checked(name, new.pop(setting).tolist())

        def load() -> None:
            for name, number in numbers.items():
                setattr(self, name, number)
            for value, array in new.items():
                assign(value, array)

        return load

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={getattr(self, name)}" for name in self.settings)
        return f"{type(self).__name__}({settings})"


def of_class(owner: object, given: Mapping[str, Any]) -> dict[str, Any]:
    """A saved state without the name of its class, which must be that of its new ``owner``."""
    rest, own = dict(given), type(owner).__name__
    if "class" in rest and (saved := array_as_text(rest.pop("class"))) != own:
        raise ValueError(f"this is the state of {saved}, which means something else to {own}")
    return rest


def _zero(slot: str, parameter: Value) -> Value:
    return wrap(np.zeros(() if slot == "step" else parameter.shape, parameter.dtype)[()])


def _checked(name: str, setting: Any) -> Any:
    if name == "nesterov":
        return bool(setting)
    if name == "betas":
        first, second = setting
        return amount("betas[0]", first, 1), amount("betas[1]", second, 1)
    return amount(name, setting, 1) if name == "alpha" else amount(name, setting)


def _distinct_parameters(params: Iterable[Value]) -> list[Value]:
    if isinstance(params, Value | Module):
        raise TypeError("an optimizer takes a list of Values, such as [w] or model.parameters()")
    params = list(params)
    for p in params:
        if isinstance(p, dict):
            raise TypeError("there are no parameter groups: use one optimizer for each")
        if not isinstance(p, Value):
            raise TypeError(f"an optimizer takes a list of Values, but got a {type(p).__name__}")
        if not is_parameter(p):
            what = "the result of an op" if is_result(p) else "a constant"
            raise ValueError(f"only a leaf made by Value(...) can be trained, not {what}")
    if not params:
        raise ValueError("there are no parameters to train")
    return list(dict.fromkeys(params))
