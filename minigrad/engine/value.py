"""`Value`: a number or an array that remembers how it was computed."""

from __future__ import annotations

import itertools
import sys
import threading
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy import float64, ndarray

from minigrad import ops
from minigrad.engine.backward import QUIET, chain_rule
from minigrad.engine.methods import ArrayMethods
from minigrad.engine.modes import NORMAL, current
from minigrad.engine.numbers import SCALARS, as_floats, like
from minigrad.engine.operands import read_operands
from minigrad.ops.op import Op, Tensor

_mode = current.get
_quiet = QUIET.copy
_blank = object.__new__
_clock = itertools.count(1)
#: A time after every node made so far, and before every later one
now = _clock.__next__
_adding_up = threading.Lock()  # two threads may send gradients to one leaf
_ONE = float64(1)


def _operator(op: Op, reflected: bool = False) -> Callable[[Value, Tensor], Value]:
    """An arithmetic operator, with a shortcut for two float64 scalars, which need no checks."""
    forward = op.forward

    def method(self: Value, other: Tensor) -> Value:
        x = self._data
        if type(other) is Value:
            source, y, needs_grad = other, other._data, self.requires_grad or other.requires_grad
        else:
            source, y, needs_grad = None, other, self.requires_grad
        if needs_grad and type(x) is float64 and type(y) in SCALARS and _mode() is NORMAL:
            if reflected:
                return node(op, (source, self), (forward(y, x), y, x), True)
            return node(op, (self, source), (forward(x, y), x, y), True)
        return self._apply(op, (other, self) if reflected else (self, other))

    return method


class Value(ArrayMethods):
    """A scalar or a tensor that records the ops applied to it, so that it can be differentiated.

    >>> x = Value(3.0)
    >>> y = x * x + 2 * x
    >>> y.backward()
    >>> print(y.data, x.grad)
    15.0 8.0
    """

    __slots__ = (  # noqa: RUF023
        "label", "_op", "_inputs", "_saved", "_order", "_is_leaf", "_calls", "_line", "__weakref__"
    )  # fmt: skip
    label: str | None
    _op: Op | None  # None if no op was recorded
    _inputs: tuple[Value | None, ...]  # None for an argument that was not a Value
    _saved: tuple[Any, ...]  # (out, *arguments) as the forward pass saw them: what rules take
    _order: int  # rises with time, so inputs come before results
    _is_leaf: bool  # not computed from any Value that needs a gradient
    _calls: tuple[tuple[Any, int], ...]  # (module, when it began) if modules returned this node
    _line: tuple[str, int]  # (file, line number) if this node was made under mg.debug()
    _stands_for_plain = False  # true of the compiler's stand-ins for plain arrays and numbers

    def __init__(
        self, data: Any, label: str | None = None, *, requires_grad: bool = True, dtype: Any = None
    ) -> None:
        if label is not None and not isinstance(label, str):
            raise TypeError(f"a label is text, not {type(label).__name__}")
        if type(data) is float and dtype is None:
            self._data = float64(data)
        elif isinstance(data, Value) and (tracer := _mode().tracer) is not None:
            self._data = tracer.copy(data, self, dtype)
        else:
            self._data = as_floats(data, dtype)
        self.label = label
        self.requires_grad = requires_grad
        self._grad = self._op = self._lent = None
        self._inputs = self._saved = self._calls = ()
        self._order = next(_clock)
        self._is_leaf = True

    def named(self, label: str) -> Self:
        """Set the name that pictures and explanations use, and return this Value.

        >>> (Value(2) * 3).named("y").label
        'y'
        """
        self.label = str(label)
        return self

    def _apply(self, op: Op, args: tuple[Any, ...]) -> Value:
        """Run an op on arguments among which is this Value."""
        mode = _mode()
        if mode is not NORMAL:
            if mode.tracer is not None:
                return mode.tracer.apply(op, args)
        elif len(args) == 1 and self.requires_grad and op.rules and self._lent is None:
            x = self._data  # an activation, say: there is nothing to check or convert
            if type(x) is float64:
                return node(op, args, (op.on_scalar(x), x), True)
            if op.elementwise:
                return node(op, args, (op.forward(x), x), True)
            return record(op, args, [x], True)
        inputs, numbers, needs_grad = read_operands(op, args)
        return record(op, inputs, numbers, needs_grad)

    __add__ = _operator(ops.add)
    __sub__ = _operator(ops.subtract)
    __mul__ = _operator(ops.multiply)
    __truediv__ = _operator(ops.divide)
    __pow__ = _operator(ops.power)
    __radd__ = _operator(ops.add, reflected=True)
    __rsub__ = _operator(ops.subtract, reflected=True)
    __rmul__ = _operator(ops.multiply, reflected=True)
    __rtruediv__ = _operator(ops.divide, reflected=True)
    __rpow__ = _operator(ops.power, reflected=True)

    def backward(self, seed: Any = None) -> None:
        """Add this Value's gradient to the ``.grad`` of each leaf, and set that of inner nodes.

        A tensor needs a ``seed``: the gradient that arrives at it.

        >>> x = Value([1, 2])
        >>> (x * x).backward([1, 10])
        >>> x.grad
        array([ 2., 40.])
        """
        if _mode() is not NORMAL:
            self._look("backward()")
        for value, grad in _quiet().run(chain_rule, self, self._seed(seed)).items():
            if value._grad is None or not value._is_leaf:
                value._grad = grad
            else:
                with _adding_up:
                    value._grad = value._grad + grad

    def _seed(self, seed: Any = None) -> Any:
        """The gradient with which a backward pass from this Value starts."""
        if not self.requires_grad:
            raise ValueError(
                "this Value has no gradient to pass back: it was made from constants alone, "
                "by an op that carries none, or under no_grad()"
            )
        if seed is not None:
            return like(seed, self._data, "the seed")
        if type(self._data) is float64:
            return _ONE
        if self.size != 1:
            raise ValueError(
                f"a backward pass starts from a scalar, but this Value has shape {self.shape}: "
                "use .sum() or .mean(), or pass a seed of that shape"
            )
        return ops.ones_like(self._data)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._op is not None and self.requires_grad and not self._is_leaf:
            raise TypeError(
                f"only a leaf can be pickled or copied, and this Value is the result of "
                f"{self._op.name}: use .detach() or .data"
            )
        grad = None if self._grad is None else self._grad.copy()
        state = {"label": self.label, "requires_grad": self.requires_grad, "_grad": grad}
        return wrap, (self._numbers(),), (None, state)

    def __repr__(self) -> str:
        data = self._numbers()
        if self.ndim:
            data = np.array2string(data, separator=", ", prefix="Value(data=")
        parts = [f"data={data!s}"]
        if self.requires_grad and self.ndim == 0:
            parts.append(f"grad={0.0 if self._grad is None else self._grad}")
        if self.dtype != float64:
            parts.append(f"dtype={self.dtype}")
        if self.label is not None:
            parts.append(f"label={self.label!r}")
        return f"{'Value' if self.requires_grad else 'constant'}({', '.join(parts)})"


def constant(data: Any, label: str | None = None) -> Value:
    """A Value that takes no gradient, such as an input or a target.

    >>> mg.constant(1.5, "x")
    constant(data=1.5, label='x')
    """
    return Value(data, label, requires_grad=False)


def node(
    op: Op | None, inputs: tuple[Value | None, ...], saved: tuple[Any, ...], requires_grad: bool
) -> Value:
    """A new node whose data is ``saved[0]``. Nothing is checked or copied."""
    value = _blank(Value)
    value._data = saved[0]
    value._op = op
    value._inputs = inputs
    value._saved = saved
    value.requires_grad = requires_grad
    value._order = next(_clock)
    value._is_leaf = False
    value._grad = value._lent = value.label = None
    value._calls = ()
    return value


def wrap(data: Any) -> Value:
    """A constant around numbers that no user holds."""
    value = node(None, (), (data,), False)
    value._saved = ()  # or it would hold on to these numbers after an update
    value._is_leaf = True
    return value


def record(op: Op, inputs: tuple[Value | None, ...], numbers: list[Any], needs_grad: bool) -> Value:
    """Compute an op on its arguments' numbers, and record it if a gradient may come back."""
    out = op.forward(*numbers)
    if type(out) is ndarray and not out.ndim:
        out = out[()]
    mode = _mode()
    if mode is NORMAL and needs_grad and op.rules:
        return node(op, inputs, (out, *numbers), True)
    requires_grad = needs_grad and mode.recording and bool(op.rules)
    if not (requires_grad or _is_shown(op, inputs, out, needs_grad)):
        return wrap(out)
    value = node(op, inputs, (out, *numbers), requires_grad)
    value._is_leaf = not needs_grad
    if mode.debugging:
        value._line = _users_line()
    return value


def _is_shown(op: Op, inputs: tuple[Value | None, ...], out: Any, needs_grad: bool) -> bool:
    """Whether to record an op that passes no gradient, so that x > 0 or 1 − t reads as written."""
    mode = _mode()
    if mode.record_constants:
        return True
    if not mode.recording or not op.elementwise or op is ops.stop_gradient:
        return False
    # Arrays and running totals of constants would only fill the memory.
    return needs_grad or (not out.ndim and mode.tracer is None and _is_within(3, inputs))


def _is_within(depth: int, inputs: tuple[Value | None, ...]) -> bool:
    """Whether an op on these inputs is at most ``depth`` ops deep."""
    results = (x for x in inputs if x is not None and x._op)
    return depth > 0 and all(_is_within(depth - 1, x._inputs) for x in results)


def _users_line() -> tuple[str, int]:
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] == "minigrad":
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno
