"""The path that an optimizer takes, and the landscape that it crosses."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from minigrad.calculus.batching import vmap
from minigrad.calculus.derivatives import value_and_grad
from minigrad.engine.no_grad import no_grad
from minigrad.engine.numbers import as_floats
from minigrad.engine.value import Value, constant
from minigrad.optim import Optimizer

#: A point this many times as far out as the start has diverged, though it is not yet infinite.
_FAR = 1e6


class Path(NamedTuple):
    """A row for the start, and one for each step."""

    points: np.ndarray[Any, Any]
    values: np.ndarray[Any, Any]
    gradients: np.ndarray[Any, Any]
    has_diverged: bool


class Landscape:
    """``f(x)``, ``f(x, y)`` or ``f(p)`` for a pair ``p``, as a function of a vector."""

    def __init__(self, f: Callable[..., Any], start: Any) -> None:
        if not callable(f):
            raise TypeError(f"descent takes a function, not {type(f).__name__}")
        given = as_floats(start.data if isinstance(start, Value) else start, np.float64)
        if given.shape not in ((), (1,), (2,)) or not np.isfinite(given).all():
            raise ValueError(f"start is one or two finite numbers, not {start!r}")
        self.f, self.start = f, np.atleast_1d(given)
        parameters = inspect.signature(f).parameters.values()
        names = [p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
        self._takes_vector = given.ndim == 1 and len(names) == 1
        if self._takes_vector:
            names = [f"{names[0]}[{i}]" for i in range(given.size)]
        elif len(names) > given.size:
            raise TypeError(f"the function takes {', '.join(names)}, but start is {start!r}")
        self.names = names if len(names) == given.size else ["x", "y"][: given.size]

    def height(self, point: Value) -> Any:
        return self.f(point) if self._takes_vector else self.f(*point)

    @no_grad()
    @np.errstate(all="ignore")
    def heights(self, points: Any) -> Any:
        """The height at each row of ``points``."""
        try:
            return np.ravel(vmap(self.height)(points))
        except TypeError:  # the function branches on its numbers
            return np.array([constant(self.height(constant(p))).item() for p in points])

    @no_grad()  # any trainable Values that the function captures stay as they are
    @np.errstate(all="ignore")
    def descend(self, point: Value, optimizer: Optimizer, steps: int) -> Path:
        rows = []
        limit = _FAR * max(1, np.abs(self.start).max())
        for _ in range(steps + 1):
            here = np.array(point.data)
            value, gradient = value_and_grad(self.height)(here)
            rows.append((here, value.item(), gradient))
            has_diverged = (
                not np.isfinite([value.item(), *gradient]).all() or max(abs(here)) > limit
            )
            if has_diverged:
                break
            point.grad = gradient
            optimizer.step()
        points, values, gradients = map(np.array, zip(*rows, strict=True))
        return Path(points, values, gradients, bool(has_diverged))


def paths_of(landscape: Landscape, optimizers: Any, lr: float, steps: int) -> dict[str, Path]:
    """The path of each optimizer, by its name."""
    if isinstance(optimizers, Mapping):
        named = list(optimizers.items())
    else:
        many = optimizers if isinstance(optimizers, list | tuple) else [optimizers]
        named = [(None, make) for make in many]
    if not named:
        raise ValueError("descent needs at least one optimizer")
    paths: dict[str, Path] = {}
    for name, make in named:
        point = Value(landscape.start)
        optimizer = _made(make, point, lr)
        name = _described(optimizer) if name is None else str(name)
        if name in paths:
            raise ValueError(f"two optimizers are both {name}: pass a dict, to name them")
        paths[name] = landscape.descend(point, optimizer, steps)
    return paths


def _made(make: Any, point: Value, lr: float) -> Optimizer:
    optimizer = make([point], lr=lr) if isinstance(make, type) else callable(make) and make([point])
    if not isinstance(optimizer, Optimizer):
        raise TypeError(
            "each optimizer is a class such as optim.Adam, or a function of the parameters such "
            f"as lambda p: optim.SGD(p, lr=0.1, momentum=0.9), not {make!r}"
        )
    return optimizer


def _described(optimizer: Optimizer) -> str:
    """Its kind, its rate, and the settings that are not the defaults."""
    defaults = inspect.signature(type(optimizer)).parameters
    words = [type(optimizer).__name__]
    for name in optimizer.settings:
        setting = getattr(optimizer, name)
        if name == "lr" or name not in defaults or setting != defaults[name].default:
            words.append(f"{name}={setting}")
    return ", ".join(words)
