"""The interpreter that adds a node to the program's graph for each op."""

from __future__ import annotations

import copy
import functools
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

import numpy as np

from minigrad import ops
from minigrad.callers import users_expression
from minigrad.compiler.capture.errors import NotCompilable
from minigrad.compiler.capture.guards import snapshot
from minigrad.compiler.program.graph import Graph, Node
from minigrad.engine import stand_in, tracer
from minigrad.engine.graph import is_leaf, now, numbers_of, order_of
from minigrad.engine.no_grad import is_recording
from minigrad.engine.operands import read_operands
from minigrad.engine.stand_in import PYTHON_NUMBERS, python_result
from minigrad.engine.value import Value
from minigrad.ops.op import Op, Tensor, as_tensor


class StandIn(stand_in.StandIn):
    """To users' code it acts as what it stands for, or else gives up the trace."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        if (name[0] != "_" or name == "__class__") and _is_users(sys._getframe(1)):
            plain = numbers_of(self)
            if name == "__class__":  # where isinstance looks
                if sys._getframe(1).f_globals.get("__name__") == "abc":  # which looks at both
                    _refuse(TESTS_TYPES)
                return type(plain)
            if hasattr(Value, name) != hasattr(plain, name):
                _refuse(f"it asks a plain argument for .{name}. Pass that as mg.constant(x).")
        return object.__getattribute__(self, name)

    def __hash__(self) -> int:
        if _is_users(sys._getframe(1)):
            tracer.check_readable(self, "a look-up in a dict or a set")
        return object.__hash__(self)


def _refuse(reason: str) -> None:
    active = tracer.tracer.get()
    while active is not None:
        if isinstance(active, Tracer):
            active.refuse(reason)
        active = active.outer


def _is_users(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__", "")
    if module == "abc" and frame.f_back is not None:  # on behalf of isinstance
        return _is_users(frame.f_back)
    return not module.startswith(("minigrad.", "numpy."))


def _python_float(x: Any) -> float:
    return float(x)


def _python_int(x: Any) -> int:
    return int(x)


def _float64(x: Any) -> Any:
    return np.float64(x)


def _python_abs(x: Any) -> Any:
    return abs(x)


_ABS = Op(_python_abs, (), elementwise=True)  # NumPy's would give a float that widens float32
_TO_FLOAT, _TO_INT, _TO_FLOAT64 = (
    Op(f, (), elementwise=True, is_identity=True) for f in (_python_float, _python_int, _float64)
)


class Tracer(tracer.Tracer):
    def __init__(self) -> None:
        self.graph = Graph()
        self.nodes: dict[Value, Node] = {}
        self.state: dict[Value, Node] = {}  # Values from outside, read afresh at each call
        self.generators: dict[np.random.Generator, Node] = {}
        self.written: dict[Value, Value] = {}
        self.gradients: list[dict[Value, Tensor]] = []  # of each backward pass
        self.frames: dict[FrameType, None] = {}  # of the user's functions, for their variables
        self.refusal: NotCompilable | None = None  # kept here in case the function catches it
        self.tests_types = False  # in a way that would tell a stand-in from what it stands for
        self.sets_errstate = False
        self.began = now()
        self.outermost: FrameType | None = None  # what called this frame is not being traced

    def refuse(self, reason: str) -> NoReturn:
        self.refusal = self.refusal or NotCompilable(reason)
        raise self.refusal

    def input(self, value: Value) -> Node:
        self.nodes[value] = Node(numbers_of(value))
        return self.nodes[value]

    def node_of(self, x: Any) -> Any:
        """The Node for an argument of an op, or the argument itself if it is a literal."""
        if isinstance(x, Value):
            if x in self.nodes:
                return self.nodes[x]
            if order_of(x) > self.began:
                return self.graph.constant(numbers_of(x))
            self.state[x] = self.input(x)
            return self.state[x]
        if isinstance(x, np.random.Generator):
            return self._generator(x)
        if isinstance(x, np.ndarray):
            return self.graph.constant(snapshot(x))
        return self.graph.constant(x) if isinstance(x, np.generic) else x

    def _generator(self, rng: np.random.Generator) -> Node:
        if rng not in self.generators:
            node = self.generators[rng] = Node(rng)
            node.name = "rng"
            self.graph.generators.add(node)
        return self.generators[rng]

    def stand_in(self, data: Any, node: Node) -> StandIn:
        value = StandIn(data)
        self.nodes[value] = node
        return value

    # Ops

    def interpret(self, run: Callable[..., Value], op: Op, args: tuple[Any, ...]) -> Value:
        if self.sets_errstate and "raise" in np.geterr().values():
            self.refuse("it has NumPy raise on some numbers. Use np.errstate outside it.")
        args = self._as_numpy(op, tuple(map(self._latest, args)))
        try:
            nodes, result = self._compute(run, op, args)
        except Exception as error:  # if the function went on, its path would depend on the numbers
            self.refuse(f"{op.name} raised {error!r} for these numbers.")
        if op is ops.indexing.getitem and any(map(_is_traced_mask, nodes[1:])):
            self.refuse(
                "it indexes with a mask, so the shape of the result changes from call to call. "
                "Use mg.where(mask, x, 0)."
            )
        if result.dtype == np.float16 and not op.keeps_integers:
            # np.exp of a mask gives that, where mg.exp gives float64. We cannot tell which it was.
            self.refuse(f"it takes {op.name} of a mask or of bytes. Use .astype(float) first.")
        if op is ops.abs and python_result.get() is not None:
            op = _ABS
        if not op.built_in:
            op = _of_fixed_shape(op, result.shape)
        self.nodes[result] = self.graph.add(op, nodes, numbers_of(result))
        if self.graph.phase == "forward":
            self._note_callers()
        return result

    def _compute(
        self, run: Callable[..., Value], op: Op, args: tuple[Any, ...]
    ) -> tuple[tuple[Any, ...], Value]:
        """The nodes of the arguments, and the result as eager code would have it."""
        plain = tuple([numbers_of(x) if type(x) is StandIn else x for x in args])
        if any(isinstance(x, Value) for x in plain):
            args = tuple(map(self._as_read, args, read_operands(op, plain)[1]))
            return tuple(map(self.node_of, args)), run(op, tuple(map(_without_draws, args)))
        out = python_result.get()
        if out is None:
            out = op.compute([np.array(x) if type(x) is list else _without_draws(x) for x in plain])
        elif type(out) not in PYTHON_NUMBERS:
            raise ValueError(f"the result is {out}")
        return tuple(map(self.node_of, args)), StandIn(out)

    def _latest(self, x: Any) -> Any:
        """An argument after the assignments so far. A list of Values is stacked."""
        if isinstance(x, Value):
            if x in self.written and x.requires_grad and is_recording():
                self.refuse("it goes on with a parameter that it updated. Make one update a call.")
            return self.written.get(x, x)
        if type(x) in (list, tuple) and any(isinstance(item, Value | list) for item in x):
            return stacked if isinstance(stacked := as_tensor(x), Value) else x
        return x

    def _as_numpy(self, op: Op, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """Python's floats as NumPy's, unless an operator or an array is there to keep them weak."""
        if not op.built_in or python_result.get() is not None:
            return args
        if op.elementwise and not all(type(numbers_of(x)) in PYTHON_NUMBERS for x in args):
            return args
        converted = list(args)
        for i, x in enumerate(args):
            is_tensor = op.elementwise or i == 0 or i in op.operands
            if is_tensor and type(x) is StandIn and type(numbers_of(x)) is float:
                converted[i] = self._as_read(x, np.float64(numbers_of(x)))
        return tuple(converted)

    def _as_read(self, arg: Any, number: Any) -> Any:
        """An argument after the engine has made a float of it, with that step traced."""
        is_copy = type(number) is np.ndarray is type(numbers_of(arg)) and number.dtype == arg.dtype
        if is_copy or number is numbers_of(arg):
            return arg
        if not isinstance(arg, Value):
            return number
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

    def _note_callers(self) -> None:
        frame: FrameType | None = sys._getframe(2)
        while frame is not None and frame is not self.outermost and frame not in self.frames:
            if _is_users(frame):
                self.frames[frame] = None
            frame = frame.f_back

    # All else that happens to numbers

    def as_value(self, plain: Any) -> Value:
        return plain if isinstance(plain, Value) else self.as_plain(plain)

    def as_plain(self, value: Value) -> Value:
        if self.tests_types:
            self.refuse(TESTS_TYPES)
        return self.stand_in(numbers_of(value), self.node_of(value))

    def copied(self, source: Value, leaf: Value, numbers: Any) -> None:
        self.nodes[leaf] = self._cast(self.node_of(self._latest(source)), numbers)

    def assign(self, target: Value, new: Any) -> bool:
        if self.node_of(target) is not self.state.get(target):
            self.refuse("it updates a Value that it was given or has made. Return the new Value.")
        if not isinstance(new, Value):  # we cannot tell where these numbers came from
            self.refuse("it loads numbers into a Value. Do that outside the function.")
        self.written[target] = self.written.get(new, new)  # as when update() says p -= ...
        return True

    def backward(self, run: Callable[[], dict[Value, Tensor]]) -> dict[Value, Tensor]:
        phase, self.graph.phase = self.graph.phase, "backward"
        written, self.written = self.written, {}  # rules take what the forward pass saw
        grads = run()
        self.graph.phase, self.written = phase, written
        if any(not is_leaf(value) and order_of(value) < self.began for value in grads):
            self.refuse(COMPUTED_OUTSIDE)
        self.gradients.append(grads)
        return grads

    def check_readable(self, value: Value, how: str) -> None:
        if how in _ADVICE:
            self.refuse(f"{how} cannot be compiled. {_ADVICE[how]}")
        if self.node_of(value).constant is None:
            # Python converts for math.exp(x) too, which is what the user would look for.
            call = users_expression() if how == "float(v)" else ""
            self.refuse(f"{call or how} {_NUMBERS_CHANGE}")


COMPUTED_OUTSIDE = (
    "it differentiates a Value that was computed from parameters before the call. "
    "Compute it inside the function, or detach it."
)
TESTS_TYPES = (
    "it tests types, and a traced array or number is not of its own type. Leave out the test, or "
    "pass the arguments as mg.constant(x)."
)
_NUMBERS_CHANGE = (
    "needs numbers that change from call to call. To compute with them, use mg's functions; to "
    "choose by them, mg.where(condition, a, b). To look at them, return the Value. "
    "To index a captured array with them, make it mg.constant(array)."
)
_ADVICE = dict.fromkeys(
    ("backward()", ".grad", "assigning .grad", "assigning .data", "an optimizer's step()"),
    "Return the loss and pass optimizer= to jit, or use mg.grad or mg.gradients.",
) | {"changing an array in place": "Write x = x + y, and return what the caller needs."}


def _without_draws(x: Any) -> Any:
    """A trace draws from a copy of each generator, since it must have no side effects."""
    return copy.deepcopy(x) if type(x) is np.random.Generator else x


def _is_traced_mask(x: Any) -> bool:
    return type(x) is Node and x.dtype == bool and x.constant is None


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
