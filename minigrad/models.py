"""The two models on which backpropagation is usually derived, with the names of those derivations.

Neither holds a derivative: they only say what the forward pass is.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from minigrad import ops
from minigrad.engine.graph import numbers_of
from minigrad.engine.updates import as_input
from minigrad.engine.value import Value
from minigrad.nn import activations
from minigrad.nn.activations import Activation
from minigrad.nn.columns import Columns, columns_of
from minigrad.nn.init import Seed, generator
from minigrad.nn.linear import MLP
from minigrad.nn.module import Module, evaluating
from minigrad.ops.losses import paired
from minigrad.ops.op import Tensor, as_tensor
from minigrad.optim import SGD
from minigrad.training import History, fit

#: How many rows `predict` takes at once, so that a large set needs little memory.
_AT_ONCE = 1024


class Neuron(Module):
    """σ = w·x + b, y = f(σ), E = ½(y − t)². With several inputs, ``w`` and ``x`` are vectors.

    >>> neuron = mg.Neuron(2, 1)
    >>> neuron.step(1, target=4)
    0.5
    >>> print(neuron(1).data)
    3.2
    """

    def __init__(self, w: Any, b: Any, activation: Activation = "identity") -> None:
        self.w = w if isinstance(w, Value) else Value(w, "w")
        self.b = b if isinstance(b, Value) else Value(b, "b", dtype=self.w.dtype)
        self.activation = activations.checked(activation)
        if self.w.ndim > 1 or self.b.ndim:
            raise ValueError(
                "w is a number or a vector and b is a number, but their shapes are "
                f"{self.w.shape} and {self.b.shape}"
            )

    def forward(self, x: Tensor) -> Value:
        w, x = self.w, _given(x, "x", self.w.dtype)
        if w.ndim and x.shape[-1:] != w.shape:
            raise ValueError(f"this neuron takes {w.size} inputs, but x has shape {x.shape}")
        total = ((x @ w if w.ndim else w * x) + self.b).named("σ")
        y: Value = activations.function(self.activation)(total)
        return y.named("y")

    def loss(self, x: Tensor, target: Tensor) -> Value:
        """E for one example, or its mean over several, as a Value to draw or explain."""
        y, t = paired(self(x), _given(target, "t", self.w.dtype))
        error: Value = (y - t) ** 2 / 2
        return (error.mean() if error.ndim else error).named("E")

    def step(self, x: Tensor, target: Tensor, lr: float = 0.1) -> float:
        """Make one update, w ← w − lr·∂E/∂w and b ← b − lr·∂E/∂b, and return E from before it."""
        optimizer = SGD([self.w, self.b], lr)
        optimizer.zero_grad()
        before = self.w.data, self.b.data
        with np.errstate(all="ignore"):
            error = self.loss(x, target)
            error.backward()
            optimizer.step()
        if not all(np.isfinite(numbers_of(v)).all() for v in (error, self.w, self.b)):
            self.w.data, self.b.data = before
            for name, given in (("x", x), ("the target", target)):
                if not np.isfinite(numbers_of(as_input(given, None))).all():
                    raise ValueError(f"{name} holds NaN or infinity")
            raise FloatingPointError(f"the neuron has diverged: try a rate lower than lr={lr:g}")
        return float(error.item())

    def extra_repr(self) -> str:
        return f"w={numbers_of(self.w)}, b={numbers_of(self.b)}, activation={self.activation!r}"


class FeedForwardNetwork(MLP):
    """Dense layers for regression: sigmoid hidden units, and a linear output.

    ``.layers`` holds one `nn.Linear` for each layer. In pictures and explanations, layer 1 computes
    net1 = x·W1ᵀ + b1 and o1 = f(net1), and the last gives o. ``init="normal"`` draws weights and
    biases from N(0, 1). ``seed`` fixes the weights and the order in which `fit` takes the rows.

    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> network = mg.FeedForwardNetwork(2, [4], seed=0)
    >>> history = network.fit(X, y, epochs=2000, lr=0.5)
    >>> (network.predict(X) > 0.5).ravel()
    array([False,  True,  True, False])
    """

    def __init__(
        self,
        input_units: int,
        hidden_units: Iterable[int],
        output_units: int = 1,
        *,
        activation: Activation = "sigmoid",
        init: str = "glorot",
        seed: Seed = None,
        dtype: Any = None,
    ) -> None:
        if not isinstance(hidden_units, Iterable):
            raise TypeError(f"hidden_units is a list of sizes, such as [{hidden_units!r}]")
        self.rng = generator(seed)
        sizes = [*hidden_units, output_units]
        super().__init__(input_units, sizes, activation, init=init, dtype=dtype, rng=self.rng)
        for number, layer in enumerate(self.layers, 1):
            layer.weight.label, layer.bias.label = f"W{number}", f"b{number}"

    def forward(self, x: Tensor) -> Value:
        activation = activations.function(self.activation)
        o = _given(x, "x", self.layers[0].weight.dtype)
        for number, layer in enumerate(self.layers[:-1], 1):
            o = activation(layer(o).named(f"net{number}")).named(f"o{number}")
        output: Value = self.layers[-1](o)
        return output.named("o")

    def loss(self, X: Any, y: Any) -> Value:
        """The mean over these rows of E = ½Σ(o − t)², as a Value to draw or explain."""
        o = self(self._rows(self._known_columns().inputs(X)))
        if not o.size:
            raise ValueError("X is empty, so there is no mean error")
        y = self._known_columns().targets(y)
        o, t = paired(o, as_input(y, o.dtype))
        if not isinstance(y, Value):
            t.named("t")
        error: Value = ((o - t) ** 2).sum() / (2 * o.size // o.shape[-1])
        return error.named("E")

    def predict(self, X: Any) -> np.ndarray[Any, Any]:
        """The outputs, as an array with one row for each row of ``X``."""
        X = self._rows(self._known_columns().inputs(X))
        if type(X) is not np.ndarray:
            X = numbers_of(as_input(X, self.layers[0].weight.dtype))
        # An activation may be a layer with modes, such as dropout.
        with evaluating(self.activation.modules() if isinstance(self.activation, Module) else []):
            if X.ndim < 2 or len(X) <= _AT_ONCE:
                return np.array(numbers_of(self(X)))
            starts = range(0, len(X), _AT_ONCE)
            return np.concatenate([numbers_of(self(X[i : i + _AT_ONCE])) for i in starts])

    def evaluate(self, X: Any, y: Any) -> float:
        """The sum of the squared errors."""
        outputs, y = self.predict(X), self._known_columns().targets(y)
        o, t = paired(outputs, numbers_of(as_input(y, outputs.dtype)))
        error = o - t
        return float(np.vdot(error, error))

    def fit(
        self,
        X: Any,
        y: Any,
        batch_size: int = 32,
        epochs: int = 100,
        lr: float | None = None,
        **options: Any,
    ) -> History:
        """Train by mini-batch gradient descent, and return `evaluate` as it was after each epoch.

        ``lr`` is 0.1 unless you bring an optimizer. Further options are those of `mg.fit`; with a
        ``loss`` of your own, the history shows that loss.
        """
        squared = "loss" not in options and "measure" not in options
        if squared:
            options["measure"] = self.evaluate
        if not options.get("optimizer") and not options.get("schedule"):
            options["optimizer"] = SGD(self.parameters(), 0.1)
        options.setdefault("loss", _half_squared_error)
        options.setdefault("seed", self.rng)
        X, inputs = self._rows(X), self.layers[0].in_features
        shape = as_tensor(X).shape
        if len(shape) != 2 and 0 not in shape:
            raise ValueError(f"X must have rows of {inputs} inputs, not shape {shape}")
        history = fit(self, X, y, batch_size=batch_size, epochs=epochs, lr=lr, **options)
        if squared:
            history.quantity = "sum of squared errors"
        return history

    def _known_columns(self) -> Columns:
        return columns_of(self) or Columns()

    def _rows(self, X: Any) -> Any:
        """For a network with one input, a flat list is a column."""
        if self.layers[0].in_features > 1 or hasattr(X, "columns"):
            return X
        if hasattr(X, "to_frame"):  # a Series keeps its name
            return X.to_frame()
        X = as_tensor(X)
        return X[:, None] if X.ndim == 1 else X


def _half_squared_error(o: Value, t: Tensor) -> Tensor:
    """The E of `FeedForwardNetwork.loss`, in fewer ops."""
    return o.shape[-1] / 2 * ops.mse_loss(o, t)


def _given(data: Any, label: str, dtype: Any) -> Value:
    """Plain data as a named constant. A Value keeps the name that it has."""
    value = as_input(data, dtype)
    return value if value is data else value.named(label)
