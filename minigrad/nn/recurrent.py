"""Recurrent layers, which carry a state along a sequence. Weights are laid out as in PyTorch."""

from typing import Any, ClassVar, TypeAlias

import numpy as np

from minigrad import ops
from minigrad.engine.updates import as_input
from minigrad.engine.value import Value
from minigrad.nn import init
from minigrad.nn.checks import count
from minigrad.nn.module import Module, unusual_settings
from minigrad.ops.noise import dropout, probability
from minigrad.ops.op import Tensor

#: What is carried from step to step: (h, c) in an LSTM, (h,) in a GRU
State: TypeAlias = tuple[Tensor, ...]


def lstm_step(from_input: Tensor, state: State, weight: Tensor, bias: Tensor) -> State:
    """The next h and c. ``from_input`` is the input's part of the gates, x·Wᵀ + b."""
    h, c = state
    i, f, g, o = _split(from_input + ops.linear(h, weight, bias), 4)
    c = ops.sigmoid(f) * c + ops.sigmoid(i) * ops.tanh(g)
    return ops.sigmoid(o) * ops.tanh(c), c


def gru_step(from_input: Tensor, state: State, weight: Tensor, bias: Tensor) -> State:
    """The next h. ``from_input`` is the input's part of the gates, x·Wᵀ + b."""
    (h,) = state
    x_reset, x_update, x_new = _split(from_input, 3)
    h_reset, h_update, h_new = _split(ops.linear(h, weight, bias), 3)
    reset = ops.sigmoid(x_reset + h_reset)
    update = ops.sigmoid(x_update + h_update)
    new = ops.tanh(x_new + reset * h_new)
    return (new + update * (h - new),)


def _split(stacked: Tensor, gates: int) -> list[Tensor]:
    width = stacked.shape[-1] // gates
    return [stacked[..., k * width : (k + 1) * width] for k in range(gates)]


class _Recurrent(Module):
    """What cells and layers share: their weights, and the checks of their input and state."""

    _gates: ClassVar[int]
    _state_names: ClassVar[tuple[str, ...]]
    _step: Any

    def __init__(self, input_size: int, hidden_size: int, bias: bool) -> None:
        self.input_size = count("input_size", input_size)
        self.hidden_size = count("hidden_size", hidden_size)
        self.bias = bool(bias)

    def _add_weights(self, suffix: str, inputs: int, dtype: Any, rng: np.random.Generator) -> None:
        rows = self._gates * self.hidden_size  # the gates' weights, one above the other
        shapes = {"weight_ih": (rows, inputs), "weight_hh": (rows, self.hidden_size)}
        for name, shape in shapes.items():
            setattr(self, name + suffix, init.default(shape, self.hidden_size, dtype, rng))
        for name in "bias_ih", "bias_hh":
            bias = init.default((rows,), self.hidden_size, dtype, rng) if self.bias else None
            setattr(self, name + suffix, bias)

    def _weights(self, kind: str, suffix: str) -> tuple[Value, Value | None]:
        """The weight and the bias from the input (``kind`` "ih") or from the state ("hh")."""
        return getattr(self, f"weight_{kind}{suffix}"), getattr(self, f"bias_{kind}{suffix}")

    def _check_input(self, x: Value, axes: str, ndim: int) -> None:
        if x.ndim not in (ndim, ndim - 1) or x.shape[-1] != self.input_size:
            raise ValueError(
                f"this {type(self).__name__} takes shape ({axes}, {self.input_size}), or that "
                f"without the batch, but got {x.shape}"
            )

    def _first_state(self, given: Any, shape: tuple[int, ...], dtype: Any) -> State:
        names = self._state_names
        if given is None:
            return tuple(as_input(np.zeros(shape), dtype) for _ in names)
        if len(names) == 1:
            given = (given,)
        elif not isinstance(given, tuple | list) or len(given) != len(names):
            raise TypeError("the state of an LSTM is a pair (h, c)")
        state = tuple(as_input(part, dtype) for part in given)
        for name, part in zip(names, state, strict=True):
            if part.shape != shape:
                raise ValueError(f"the state {name} must have shape {shape}, not {part.shape}")
        return state

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}{'' if self.bias else ', bias=False'}"


class _Cell(_Recurrent):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        *,
        dtype: Any = None,
        rng: init.Seed = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self._add_weights("", self.input_size, dtype, init.generator(rng))

    def forward(self, input: Tensor, hx: Any = None) -> Any:
        weight, bias = self._weights("ih", "")
        x = as_input(input, weight.dtype)
        self._check_input(x, "batch", 2)
        state = self._first_state(hx, (*x.shape[:-1], self.hidden_size), weight.dtype)
        state = self._step(ops.linear(x, weight, bias), state, *self._weights("hh", ""))
        return state if len(state) > 1 else state[0]


class _Layers(_Recurrent):
    has_modes = True

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        *,
        dtype: Any = None,
        rng: init.Seed = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self.num_layers = count("num_layers", num_layers)
        self.batch_first, self.bidirectional = bool(batch_first), bool(bidirectional)
        self.dropout = probability(dropout)
        self.rng = init.own_generator(rng)
        generator = init.generator(self.rng)
        inputs = self.input_size
        for layer in range(self.num_layers):
            for suffix in self._suffixes(layer):
                self._add_weights(suffix, inputs, dtype, generator)
            inputs = self.hidden_size * len(self._suffixes(layer))

    def _suffixes(self, layer: int) -> list[str]:
        """How the names of a layer's weights end, for each direction."""
        return [f"_l{layer}", f"_l{layer}_reverse"] if self.bidirectional else [f"_l{layer}"]

    def forward(self, input: Tensor, hx: Any = None) -> tuple[Value, Any]:
        dtype = self._weights("ih", "_l0")[0].dtype
        x = as_input(input, dtype)
        self._check_input(x, "batch, time" if self.batch_first else "time, batch", 3)
        is_turned = self.batch_first and x.ndim == 3
        if is_turned:
            x = ops.swapaxes(x, 0, 1)
        if not len(x):
            raise ValueError("the sequence is empty")
        sweeps = self.num_layers * len(self._suffixes(0))
        first = self._first_state(hx, (sweeps, *x.shape[1:-1], self.hidden_size), dtype)
        x, last = self._through_layers(x, first)
        return ops.swapaxes(x, 0, 1) if is_turned else x, last if len(last) > 1 else last[0]

    def _through_layers(self, x: Tensor, first: State) -> tuple[Tensor, State]:
        last: list[State] = []  # for each layer and direction
        for layer in range(self.num_layers):
            if layer:
                x = dropout(x, self.dropout, self.training, rng=self.rng)
            outputs = []
            for suffix in self._suffixes(layer):
                output, state = self._sweep(x, tuple(part[len(last)] for part in first), suffix)
                outputs.append(output)
                last.append(state)
            x = ops.concatenate(outputs, -1) if self.bidirectional else outputs[0]
        return x, tuple(ops.stack(list(parts)) for parts in zip(*last, strict=True))

    def _sweep(self, x: Tensor, state: State, suffix: str) -> tuple[Tensor, State]:
        """One layer along the sequence, in one direction: each step's h, and the last state."""
        from_input = ops.linear(x, *self._weights("ih", suffix))  # for all steps in one product
        weight, bias = self._weights("hh", suffix)
        times = range(len(x))
        outputs = {}
        for t in reversed(times) if suffix.endswith("reverse") else times:
            state = self._step(from_input[t], state, weight, bias)
            outputs[t] = state[0]
        return ops.stack([outputs[t] for t in times]), state

    def extra_repr(self) -> str:
        usual = {"num_layers": 1, "batch_first": False, "dropout": 0, "bidirectional": False}
        return ", ".join([super().extra_repr(), *unusual_settings(self, usual)])


class _LSTMGates(_Recurrent):
    _gates = 4  # input, forget, cell, output
    _state_names = ("h", "c")
    _step = staticmethod(lstm_step)


class _GRUGates(_Recurrent):
    _gates = 3  # reset, update, new
    _state_names = ("h",)
    _step = staticmethod(gru_step)


class LSTMCell(_LSTMGates, _Cell):
    """One step of an LSTM: ``h, c = cell(x, (h, c))``. The state starts at zero.

    >>> h, c = mg.nn.LSTMCell(3, 8)(np.ones((5, 3)))
    >>> h.shape
    (5, 8)
    """


class GRUCell(_GRUGates, _Cell):
    """One step of a GRU: ``h = cell(x, h)``. The state starts at zero.

    >>> mg.nn.GRUCell(3, 8)(np.ones((5, 3))).shape
    (5, 8)
    """


class LSTM(_LSTMGates, _Layers):
    """Long short-term memory along (time, batch, features), or with ``batch_first`` along
    (batch, time, features). It returns each step's output, and each layer's last h and c.

    >>> outputs, (h, c) = mg.nn.LSTM(3, 8, num_layers=2)(np.ones((10, 5, 3)))
    >>> outputs.shape, h.shape
    ((10, 5, 8), (2, 5, 8))
    """


class GRU(_GRUGates, _Layers):
    """Gated recurrent units: like `LSTM`, but with h as their whole state.

    >>> outputs, h = mg.nn.GRU(3, 8, batch_first=True)(np.ones((5, 10, 3)))
    >>> outputs.shape, h.shape
    ((5, 10, 8), (1, 5, 8))
    """
