"""Run a function on Values, and write down every op."""

from __future__ import annotations

import copy
import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import numpy as np

from minigrad import ops
from minigrad.compiler.capture.reach import Reach, may_be_users
from minigrad.compiler.program.graph import Graph, Node
from minigrad.engine import tracer
from minigrad.engine.graph import now, numbers_of, order_of, wrap
from minigrad.engine.interpreters import tracing
from minigrad.engine.operands import read_operands
from minigrad.engine.value import Value, interpreter
from minigrad.engine.watched import Watched
from minigrad.ops.op import Op, Tensor, as_tensor


class StandIn(Value):
    """Stands for a plain array or number, and keeps NumPy's rules for it, dtype and all."""

    __slots__ = ()
    _stands_for_plain = True

    def __init__(self, data: Any) -> None:
        super().__init__(0.0, requires_grad=False)
        self._data = data

    shape = property(lambda self: np.shape(self._data))
    ndim = property(lambda self: np.ndim(self._data))
    size = property(lambda self: np.size(self._data))
    dtype = property(lambda self: np.asarray(self._data).dtype)

    def max(self, axis: Any = None, *, keepdims: bool = False, initial: Any = -np.inf) -> Any:
        """With NumPy's ``initial``, which softmax uses."""
        largest = super().max(axis, keepdims=keepdims)
        return largest if initial == -np.inf else ops.maximum(largest, initial)

    def __abs__(self) -> Any:
        size = super().__abs__()  # NumPy's float would widen float32, where Python's does not
        return _TO_FLOAT(size) if type(self._data) is float else size

    def _in_place(self, other: Any) -> Any:
        if type(self._data) is np.ndarray:
            raise TypeError(
                "changing an array in place cannot be compiled, since its other names and views "
                "would not follow. Write x = x + y, and return what the caller needs."
            )
        return NotImplemented  # a number: Python makes it x = x + y

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _in_place


def _python_float(x: Any) -> float:
    return float(x)


def _python_int(x: Any) -> int:
    return int(x)


def _float64(x: Any) -> Any:
    return np.float64(x)


_TO_FLOAT, _TO_INT, _TO_FLOAT64 = (
    Op(f, (), elementwise=True) for f in (_python_float, _python_int, _float64)
)


class Tracer(tracer.Tracer):
    """While it listens, the engine hands it every op, and it adds a node for each to the graph."""

    def __init__(self) -> None:
        self.graph = Graph()
        self.reach = Reach()
        self.nodes: dict[Value, Node] = {}
        self.state: dict[Value, Node] = {}  # Values from outside, read afresh at each call
        self.generators: dict[np.random.Generator, Node] = {}
        self.draws: list[tuple[np.random.Generator, Any]] = []  # and their state before the trace
        self.written: dict[Value, Value] = {}
        self.gradients: list[dict[Value, Tensor]] = []  # of each backward pass
        self.frames: dict[FrameType, None] = {}  # of the user's functions, for their variables
        self._began = now()
        self._outermost = id(sys._getframe(1))  # what called this is not being traced

    @contextmanager
    def listening(self) -> Iterator[None]:
        self._run_op = interpreter.get()
        with tracing(self), np.errstate(all="ignore"):
            yield

    def interpret(self, run: Callable[..., Value], op: Op, args: tuple[Any, ...]) -> Value:
        return self.apply(op, args)

    def as_value(self, x: Any) -> Value:
        return x if isinstance(x, Value) else self.stand_in(x, self.node_of(x))

    def input(self, value: Value) -> Node:
        self.nodes[value] = Node(numbers_of(value))
        return self.nodes[value]

    def node_of(self, x: Any) -> Any:
        """The Node for an argument of an op, or the argument itself if it is a literal."""
        if isinstance(x, Value):
            if x in self.nodes:
                return self.nodes[x]
            if order_of(x) > self._began and not x.requires_grad:
                return self.graph.constant(numbers_of(x))
            numbers_of(x)
            self.state[x] = self.input(x)
            return self.state[x]
        if isinstance(x, np.random.Generator):
            return self._generator(x)
        return self.graph.constant(x.copy()) if isinstance(x, np.ndarray | np.generic) else x

    def _generator(self, rng: np.random.Generator) -> Node:
        if rng not in self.generators:
            node = self.generators[rng] = Node(rng)
            node.name = "rng"
            self.graph.generators.add(node)
            self.draws.append((rng, rng.bit_generator.state))
        return self.generators[rng]

    def stand_in(self, data: Any, node: Node) -> StandIn:
        value = StandIn(data)
        self.nodes[value] = node
        return value

    # What the engine calls

    def apply(self, op: Op, args: tuple[Any, ...]) -> Value:
        args = tuple(map(self._latest, args))
        if op.built_in and not op.elementwise:  # its forward function expects NumPy's numbers
            tensors = {0, *op.operands}
            args = tuple(self._as_numpy(x) if i in tensors else x for i, x in enumerate(args))
        nodes, result = self._compute(op, args)
        if op.name == "getitem":
            _refuse_masks(nodes[1:])
        if not op.built_in:
            op = _of_fixed_shape(op, result.shape)
        self.nodes[result] = self.graph.add(op, nodes, numbers_of(result))
        if self.graph.phase == "forward":
            self._note_callers()
        return result

    def _compute(self, op: Op, args: tuple[Any, ...]) -> tuple[tuple[Any, ...], Value]:
        """The nodes of the arguments, and the result as eager code would have it."""
        plain = tuple([numbers_of(x) if type(x) is StandIn else x for x in args])
        if not any(isinstance(x, Value) for x in plain):
            nodes = tuple(map(self.node_of, args))  # first, as this notes a generator's state
            out = op.forward(*[np.array(x) if type(x) is list else x for x in plain])
            return nodes, StandIn(out[()] if type(out) is np.ndarray and not out.ndim else out)
        args = tuple(map(self._as_read, args, read_operands(op, plain)[1]))
        nodes = tuple(map(self.node_of, args))
        return nodes, self._run_op(op, args)

    def _latest(self, x: Any) -> Any:
        """An argument after the assignments so far. A list of Values is stacked."""
        if isinstance(x, Value):
            return self.written.get(x, x)
        if type(x) in (list, tuple) and any(isinstance(item, Value | list) for item in x):
            return stacked if isinstance(stacked := as_tensor(x), Value) else x
        return x

    def _as_numpy(self, x: Any) -> Any:
        if type(x) is not StandIn or type(numbers_of(x)) is not float:
            return x
        return self._as_read(x, np.float64(numbers_of(x)))

    def _as_read(self, arg: Any, number: Any) -> Any:
        """An argument after the engine has made a float of it, with that step traced."""
        if not isinstance(arg, Value):
            return number
        if number is numbers_of(arg):
            return arg
        node = self.node_of(arg)
        if type(number) in (int, float):
            node = self.graph.add(_TO_INT if type(number) is int else _TO_FLOAT, (node,), number)
        else:
            node = self._cast(node, number)
        return self.stand_in(number, node)

    def _cast(self, node: Node, data: Any) -> Node:
        if node.weak and data.dtype == np.float64:
            return self.graph.add(_TO_FLOAT64, (node,), data)
        return self.graph.add(ops.shapes._cast, (node, data.dtype.name), data)

    def copied(self, source: Value, leaf: Value, numbers: Any) -> None:
        self.nodes[leaf] = self._cast(self.node_of(self._latest(source)), numbers)

    def as_plain(self, value: Value) -> Value:
        return self.stand_in(numbers_of(value), self.node_of(value))

    def assign(self, target: Value, new: Any) -> bool:
        if self.node_of(target) is not self.state.get(target):
            raise TypeError(
                "a compiled function can update only Values that it captures, "
                "not its arguments or Values that it makes"
            )
        self.written[target] = new if isinstance(new, Value) else wrap(new)
        return True

    def watch(self, owner: Watched) -> None:
        self.reach.follow(owner)

    def backward(self, run: Callable[[], dict[Value, Tensor]]) -> dict[Value, Tensor]:
        phase, self.graph.phase = self.graph.phase, "backward"
        written, self.written = self.written, {}  # rules take what the forward pass saw
        grads = run()
        self.graph.phase, self.written = phase, written
        if any(value.op is not None and order_of(value) < self._began for value in grads):
            raise TypeError(
                "the function uses a Value that was computed from parameters before the call, so "
                "its gradient would be stale. Compute it inside the function, or detach it."
            )
        self.gradients.append(grads)
        return grads

    def check_readable(self, value: Value, how: str) -> None:
        if self.node_of(value).constant is None:
            raise TypeError(f"{how} cannot be compiled: {_ADVICE.get(how, _NUMBERS_CHANGE)}")

    def _note_callers(self) -> None:
        frame: FrameType | None = sys._getframe(2)
        while frame is not None and id(frame) != self._outermost and frame not in self.frames:
            if may_be_users(frame.f_code.co_filename):
                self.frames[frame] = None
            frame = frame.f_back


_NUMBERS_CHANGE = (
    "the numbers of this Value change from call to call. To choose by them, use "
    "mg.where(condition, a, b). To look at them, return the Value from the function. "
    "To index a captured array with them, make it mg.constant(array)."
)
_ADVICE = dict.fromkeys(
    ("backward()", ".grad", "assigning .grad", "assigning .data", "an optimizer's step()"),
    "return the loss and pass optimizer= to jit, or compile mg.grad(f).",
) | {"a scheduler's step()": "call it between the compiled steps, which read the rate afresh."}


@functools.lru_cache(maxsize=256)  # the same op each time, so that repeated work is seen
def _of_fixed_shape(op: Op, shape: tuple[int, ...]) -> Op:
    """A user's primitive that keeps to one shape, as the code after it relies on that."""

    @functools.wraps(op.forward)
    def forward(*args: Any) -> Any:
        out = op.forward(*args)
        if out.shape != shape:
            raise TypeError(
                f"the primitive {op.name} cannot be compiled, since the shape of its result "
                f"changes from call to call: it was {shape}, and is now {out.shape}"
            )
        return out

    fixed = copy.copy(op)
    fixed.forward = forward
    return fixed


def _refuse_masks(key: tuple[Any, ...]) -> None:
    if any(type(x) is Node and x.dtype == bool and x.constant is None for x in key):
        raise TypeError(
            "indexing with a mask cannot be compiled, since the shape of the result would change "
            "from call to call. Use mg.where(mask, x, 0)."
        )
