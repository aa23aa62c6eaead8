"""The forward pass. A `Value` is a number or an array that remembers how it was computed.

An op on Values gives a new Value that points back at them. So running a program builds a graph:
the Values that you make are its leaves, and each result is a node. backward.py walks it in reverse.

These two files are the core. All else, such as `no_grad`, plugs into them through two hooks, which
you can ignore on a first read. `Tensor` stands for a number, an array or a Value.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeAlias

from minigrad import ops
from minigrad.engine import access, kinds
from minigrad.engine.methods import ArrayMethods
from minigrad.engine.notes import NO_NOTES
from minigrad.engine.operands import read_operands
from minigrad.engine.passes import backpropagate, seed_for
from minigrad.ops.op import Op, Tensor, now


class Value(ArrayMethods):  # which adds the conveniences: 2 * v, -v, v.shape, v.sum(), v[i], ...
    """A scalar or a tensor that records the ops applied to it, so that it can be differentiated.

    >>> x = Value(3.0)
    >>> y = x * x + 2 * x
    >>> y.backward()
    >>> print(y.data, x.grad)
    15.0 8.0
    """

    __slots__ = ("_data", "_grad", "_inputs", "_op", "_order", "_requires_grad", "_saved", "label")

    _data: Any  # the numbers: a NumPy float or array
    _grad: Any  # the gradient, in the same shape; None until a backward pass arrives
    _op: Op | None  # the op that computed it; None for a leaf
    _inputs: tuple[Value | None, ...]  # the op's arguments; None for a plain one, as the 2 in 2 * x
    _saved: tuple[Any, ...]  # the numbers that the op's rules will need: (out, *arguments)
    _order: int  # when it was made: 1 for the first Value, 2 for the next, and so on
    _requires_grad: bool  # false for a constant, and for what is computed from constants alone

    def __init__(
        self, data: Any, label: str | None = None, *, requires_grad: bool = True, dtype: Any = None
    ) -> None:
        if label is not None and not isinstance(label, str):
            raise TypeError(f"a label is text, not {type(label).__name__}")
        self._data = access.numbers_for_leaf(self, data, dtype)  # a copy, as floats
        self._grad = None
        self._op = None
        self._inputs = ()
        self._saved = ()
        self._order = now()
        self._requires_grad = requires_grad
        self._notes = NO_NOTES  # a slot of the base class, which only plug-ins use
        self.label = label

    # These read and write the slots above. `p.data -= lr * p.grad` works on a copy of the array,
    # so a graph that has already saved p's numbers keeps those that it was computed from.
    data = property(access.get_data, access.set_data)
    grad = property(access.get_grad, access.set_grad)
    requires_grad = property(kinds.get_requires_grad, kinds.set_requires_grad)

    # Each operator names an op: a forward function, and a derivative rule for each input. Here is
    # `multiply`, from ops/arithmetic.py. A rule's g is the gradient that arrives at the result.
    #     forward  = lambda x, y: x * y
    #     rules[0] = lambda g, out, x, y: g * y
    #     rules[1] = lambda g, out, x, y: g * x

    def __add__(self, other: Tensor) -> Value:
        return self._apply(ops.add, (self, other))

    def __sub__(self, other: Tensor) -> Value:
        return self._apply(ops.subtract, (self, other))

    def __mul__(self, other: Tensor) -> Value:
        return self._apply(ops.multiply, (self, other))

    def __truediv__(self, other: Tensor) -> Value:
        return self._apply(ops.divide, (self, other))

    def __pow__(self, other: Tensor) -> Value:
        return self._apply(ops.power, (self, other))

    def _apply(self, op: Op, args: tuple[Any, ...]) -> Value:
        """Every op on a Value comes through here, be it ``x * y``, ``x.exp()`` or ``np.exp(x)``."""
        run = interpreter.get()  # `record`, below, unless a plug-in has wrapped it
        return run(op, args)

    def backward(self, seed: Any = None) -> None:
        """Put ∂self/∂v into ``v.grad``, for every Value v that this one was computed from.

        The pass starts from the ``seed``, the gradient at this Value. For a scalar that is 1.

        >>> x = Value([1, 2])
        >>> (x * x).backward([1, 10])
        >>> x.grad
        array([ 2., 40.])
        """
        # `backpropagate` is backward.py's `chain_rule`, with NumPy's warnings off and two plug-ins
        # that matter only to `where` and to indexing. No `.grad` changes until it has finished.
        gradients = backpropagate(self, seed_for(self, seed))
        for value, grad in gradients.items():
            if value._grad is None:
                value._grad = grad
            elif value._op is None:
                # A leaf adds up over passes, as over several batches, until `p.grad = 0`.
                access.add_to_grad(value, grad)
            else:
                # Nobody resets an inner node, so it shows the latest pass alone.
                access.replace_grad(value, grad)


def constant(data: Any, label: str | None = None) -> Value:
    """A Value that takes no gradient, such as an input or a target.

    >>> mg.constant(1.5, "x")
    constant(data=1.5, label='x')
    """
    value = Value(data, label, requires_grad=False)
    kinds.mark_constant(value)  # so that a model does not take it for a frozen parameter
    return value


def record(op: Op, args: tuple[Any, ...]) -> Value:
    """Run an op on the numbers of its arguments, and make the result a node of the graph."""
    # For 2 * x, where x holds 3.0, these are (None, x), [2, 3.0] and True.
    inputs, numbers, any_requires_grad = read_operands(op, args)
    out = op.compute(numbers)
    requires_grad = any_requires_grad and op.is_differentiable  # x > 0, for one, is not
    result = node(op, inputs, (out, *numbers), requires_grad)
    if not requires_grad:
        # No gradient will come back. So it forgets its inputs, unless a printed formula needs them.
        kinds.release_inputs(result)
    return result


#: The first hook: the function that runs an op, in a variable of which each thread has its own.
#: Inside `with no_grad():`, say, it is a wrapper around `record` that cuts each result loose.
Interpreter: TypeAlias = Callable[[Op, tuple[Any, ...]], Value]
interpreter: ContextVar[Interpreter] = ContextVar("interpreter", default=record)


def node(
    op: Op | None, inputs: tuple[Value | None, ...], saved: tuple[Any, ...], requires_grad: bool
) -> Value:
    """The Value for the result ``saved[0]`` of an op. Unlike a user's data, it needs no checks."""
    value = object.__new__(Value)
    value._data = saved[0]
    value._grad = None
    value._op = op
    value._inputs = inputs
    value._saved = saved
    value._order = now()
    value._requires_grad = requires_grad
    value._notes = NO_NOTES
    value.label = None
    return value
