"""The size of each layer's gradient over a training run."""

from __future__ import annotations

import math
import os
from array import array
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from minigrad.engine.graph import stored_grad, view_of
from minigrad.engine.value import Value
from minigrad.nn.module import Module
from minigrad.plots import as_png, chart
from minigrad.study.diagnose.wording import ranges, some
from minigrad.study.maths.text import norm
from minigrad.study.record.layers import weights_by_layer

_POINTS = 80  # on one curve: with more, the noise of mini-batches hides the trend
_NAMED = 8  # curves in the legend
_DASHES = ("-", "--", "-.", ":")


class GradientLog:
    """Notes the norm of each layer's gradient whenever it is called, and plots them.

    Call it after each ``backward()``, or pass it to `fit` as the ``callback``. A layer is a module
    with parameters of its own. Without modules, pass a dict from names to Values or lists of them.

    >>> net = mg.FeedForwardNetwork(1, [3], seed=0)
    >>> log = GradientLog(net)
    >>> history = net.fit([[0], [1]], [1, 0], epochs=5, callback=log)
    >>> log.names, log.norms.shape
    (['layers.0', 'layers.1'], (5, 2))
    """

    def __init__(self, model: Module | Mapping[str, Value | Iterable[Value]]) -> None:
        self._model = model if isinstance(model, Module) else _as_lists(model)
        self._columns: dict[str, array[float]] = {}
        self._calls = 0
        self._look_again()
        if not self._columns:
            raise ValueError("this model has no parameter that takes a gradient")

    def __call__(self) -> None:
        layers = self._look_again()
        for name, column in self._columns.items():
            column.append(math.hypot(*map(_gradient_norm, layers.get(name, ()))))
        self._calls += 1

    def _look_again(self) -> dict[str, list[Value]]:
        """The layers as they are now. One may have been thawed, or given new weights."""
        model = self._model
        layers = weights_by_layer(model) if isinstance(model, Module) else model
        for name, layer in layers.items():
            if name not in self._columns and any(weight.requires_grad for weight in layer):
                self._columns[name] = array("d", [0.0] * self._calls)
                order = [*layers, *self._columns]
                self._columns = {key: self._columns[key] for key in order if key in self._columns}
        return layers

    @property
    def names(self) -> list[str]:
        """The layers that have been trained, in the model's order."""
        return list(self._columns)

    @property
    def norms(self) -> np.ndarray[Any, Any]:
        """One row for each call, and one column for each layer."""
        return np.column_stack(list(self._columns.values()))

    def __repr__(self) -> str:
        return f"<GradientLog of {self._calls:,} steps: {some(self.names, _NAMED)}>"

    def _repr_png_(self) -> bytes | None:
        return as_png(self.plot) if _drawable(self.norms).any() else None

    def plot(self, path: str | os.PathLike[str] | None = None, *, ax: Any = None) -> Any:
        """Draw the curves on ``ax`` or on a new figure, save that to ``path``, return the axes."""
        norms = self.norms
        drawn = _drawable(norms)
        if not drawn.any():
            raise ValueError(_nothing_to_draw(norms))
        width = math.ceil(len(norms) / _POINTS)
        steps, sizes = _averaged(norms, drawn, width)
        named = np.linspace(0, len(self.names) - 1, _NAMED).round().tolist()
        with chart(path, ax) as ax:
            from matplotlib import colormaps

            colours = colormaps["cividis"](np.linspace(0, 0.85, len(self.names)))
            legend: dict[Any, str] = {}
            for i, name in enumerate(self.names):
                marker = "o" if len(steps) <= 20 else None
                (line,) = ax.plot(steps, sizes[:, i], color=colours[i], marker=marker, lw=0.6)
                if i in named:
                    line.set(linewidth=1.6, linestyle=_DASHES[len(legend) % len(_DASHES)])
                    legend[line] = name + _gaps(norms[:, i])
            # Last layer on top, where its curve usually is. A $ in a name is no formula.
            lines, labels = list(legend)[::-1], list(legend.values())[::-1]
            box = ax.legend(lines, labels, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
            for text in box.get_texts():
                text.set_parse_math(False)
            ax.set_yscale("log")
            ax.set_xlabel("step" if width == 1 else f"step (geometric means of {width:,})")
            ax.set_ylabel("norm of the layer's gradient")
        return ax


def _as_lists(given: Any) -> dict[str, list[Value]]:
    """The Values of each layer that a user listed, each once."""
    if not isinstance(given, Mapping):
        raise TypeError(f"expected a module or a dict of Values, not {type(given).__name__}")
    layers = {}
    for name, held in given.items():
        values = (
            list(held) if isinstance(held, Iterable) and not isinstance(held, Value) else [held]
        )
        if not all(isinstance(value, Value) for value in values):
            raise TypeError(f"the layer {name!r} holds something that is not a Value")
        layers[str(name)] = list(dict.fromkeys(values))
    return layers


def _drawable(norms: Any) -> Any:
    return np.isfinite(norms) & (norms > 0)  # a log scale has no place for the rest


def _nothing_to_draw(norms: Any) -> str:
    when = "call the log after backward() and before zero_grad(), or pass it to fit as the callback"
    if not norms.size:
        return f"no gradient has been logged: {when}"
    if not norms.any():
        return f"all the logged gradients are 0. If they should not be, {when}"
    return "each logged gradient is 0, infinite or NaN: mg.diagnose(loss) finds the cause"


def _gradient_norm(value: Value) -> float:
    view = view_of(value)  # w[0] and w.T have a part of the gradient of w
    grad = stored_grad(view.base if view else value)
    if grad is None:
        return 0.0
    grad = view.part_of(grad) if view else grad
    squares = float(np.vdot(grad, grad))  # quick, but the squares may leave the dtype's range
    return math.sqrt(squares) if 1e-25 < squares < math.inf else norm(grad)


def _averaged(norms: Any, drawn: Any, width: int) -> tuple[Any, Any]:
    """The last step of each stretch of ``width`` steps, and the geometric means over it."""
    starts = np.arange(0, len(norms), width)
    logs = np.add.reduceat(np.log(np.where(drawn, norms, 1)), starts)
    with np.errstate(invalid="ignore"):  # a stretch with nothing to draw is a gap
        return np.minimum(starts + width, len(norms)), np.exp(logs / np.add.reduceat(drawn, starts))


def _gaps(norms: Any) -> str:
    """Why a curve stops, or has gaps."""
    if not np.isfinite(norms).all():
        return f" (not finite at {np.argmin(np.isfinite(norms)) + 1:,})"
    zeros = np.flatnonzero(norms == 0) + 1
    if not zeros.size:
        return ""
    if zeros[0] + zeros.size - 1 == len(norms):
        return f" (0 from {zeros[0]:,} on)"
    return f" (0 at {ranges(zeros.tolist(), 2)})"
