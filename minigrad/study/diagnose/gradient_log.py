"""The size of each layer's gradient over a training run."""

from __future__ import annotations

import math
import os
from array import array
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from minigrad.engine.graph import stored_grad
from minigrad.engine.value import Value
from minigrad.nn.module import Module
from minigrad.plots import chart
from minigrad.study.maths.text import norm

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
        layers = _layers(model)
        if not layers:
            raise ValueError("this model has no parameter that takes a gradient")
        #: The layers, in the model's order.
        self.names = list(layers)
        self._layers = list(layers.values())
        self._norms = array("d")

    def __call__(self) -> None:
        self._norms.extend([math.hypot(*map(_gradient_norm, layer)) for layer in self._layers])

    @property
    def norms(self) -> np.ndarray[Any, Any]:
        """One row for each call, and one column for each layer."""
        return np.array(self._norms).reshape(-1, len(self.names))

    def plot(self, path: str | os.PathLike[str] | None = None, *, ax: Any = None) -> Any:
        """Draw the curves on ``ax`` or on a new figure, save that to ``path``, return the axes."""
        norms = self.norms
        drawn = np.isfinite(norms) & (norms > 0)  # a log scale has no place for the rest
        if not drawn.any():
            raise ValueError(
                "no gradient has been logged: call the log after backward() and before "
                "zero_grad(), or pass it to fit as the callback"
            )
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


def _layers(model: Any) -> dict[str, list[Value]]:
    layers: dict[str, list[Value]] = {}
    if isinstance(model, Module):
        modules = {path for path, _ in model.named_modules() if path}
        for path, parameter in model.named_parameters():
            owner = path.rpartition(".")[0]
            layers.setdefault(owner if owner in modules else path, []).append(parameter)
    elif isinstance(model, Mapping):
        layers = {str(k): [v] if isinstance(v, Value) else list(v) for k, v in model.items()}
    else:
        raise TypeError(f"expected a module or a dict of Values, not {type(model).__name__}")
    for name, layer in layers.items():
        if not all(isinstance(parameter, Value) for parameter in layer):
            raise TypeError(f"the layer {name!r} holds something that is not a Value")
    return {name: layer for name, layer in layers.items() if any(p.requires_grad for p in layer)}


def _gradient_norm(parameter: Value) -> float:
    grad = stored_grad(parameter)
    if grad is None:
        return 0.0
    squares = float(np.vdot(grad, grad))  # quick, but the squares may leave the dtype's range
    return math.sqrt(squares) if 1e-25 < squares < math.inf else norm(grad)


def _averaged(norms: Any, drawn: Any, width: int) -> tuple[Any, Any]:
    """The last step of each stretch of ``width`` steps, and the geometric means over it."""
    starts = np.arange(0, len(norms), width)
    logs = np.add.reduceat(np.log(np.where(drawn, norms, 1)), starts)
    with np.errstate(invalid="ignore"):  # a stretch with nothing to draw is a gap
        return np.minimum(starts + width, len(norms)), np.exp(logs / np.add.reduceat(drawn, starts))


def _gaps(norms: Any) -> str:
    """Why a curve stops."""
    if not np.isfinite(norms).all():
        return f" (not finite at {np.argmin(np.isfinite(norms)) + 1:,})"
    nonzero = np.flatnonzero(norms)
    return "" if norms[-1] else f" (0 from {nonzero[-1] + 2 if nonzero.size else 1:,} on)"
