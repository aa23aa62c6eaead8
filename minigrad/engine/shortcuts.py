"""Shortcuts for speed. Without this file every result is the same, as a test shows.

On small graphs most of the time goes on calls and checks. Each shortcut spots a case that needs
none of them, and hands any other to the function that it stands in for.
"""

from collections.abc import Callable
from contextvars import Context
from typing import Any

import numpy as np
from numpy import float64, ndarray

from minigrad import ops
from minigrad.engine import access, passes, value as core
from minigrad.engine.backward import chain_rule, pull_back
from minigrad.engine.deferred_reads import is_small_read
from minigrad.engine.freezing import last_thaw, predates_a_thaw
from minigrad.engine.masks import selects
from minigrad.engine.methods import ArrayMethods
from minigrad.engine.notes import NO_NOTES
from minigrad.engine.tracer import tracer
from minigrad.engine.value import Value, interpreter, node, record
from minigrad.ops.indexing import getitem
from minigrad.ops.op import Op, Tensor, now

_interpreter, _tracer = interpreter.get, tracer.get
_SCALARS = frozenset((float64, float, int))
_BOUNDS = frozenset((int, type(None)))
_blank = object.__new__
_ONE = float64(1)

_SILENT = Context()
_SILENT.run(np.seterr, all="ignore")
#: ``silent().run(f, *args)`` is ``np.errstate(all="ignore")`` at a third of the cost, for work on
#: arrays alone: it also leaves every interpreter behind.
silent = _SILENT.copy


def _operator(op: Op, reflected: bool) -> Callable[[Value, Tensor], Value]:
    """An arithmetic operator. Floats that nobody has borrowed need no checks and no copies."""
    forward = op.forward

    def method(self: Value, other: Tensor) -> Value:
        x = self._data
        if type(other) is Value:
            source, y = other, other._data
            requires_grad = self._requires_grad or other._requires_grad
        else:
            source, y = None, other
            requires_grad = self._requires_grad
        is_ordinary = requires_grad and _interpreter() is record
        if not is_ordinary or not (
            (type(x) is float64 and type(y) in _SCALARS) or _are_ready(self, source, y)
        ):
            return self._apply(op, (other, self) if reflected else (self, other))

        result = _blank(Value)  # as in `node`, but without the cost of a call
        if reflected:
            result._inputs = source, self
            x, y = y, x
        else:
            result._inputs = self, source
        try:
            result._data = out = forward(x, y)
        except ValueError:
            op.check_shapes((x, y))
            raise
        result._saved = out, x, y
        result._op = op
        result._order = now()
        result._requires_grad = True
        result._notes = NO_NOTES
        result._grad = result.label = None
        return result

    return method


def _are_ready(first: Value, second: Value | None, y: Any) -> bool:
    if "loan" in first._notes:
        return False
    if second is None:
        return type(y) is float or type(y) is int
    return "loan" not in second._notes and first._data.dtype is y.dtype


def _apply(self: Value, op: Op, args: tuple[Any, ...]) -> Value:
    """An op on Values of one dtype alone, as a layer is, has nothing to check or convert."""
    run = _interpreter()
    if run is not record or len(args) != len(op.operands):
        return run(op, args)
    x = self._data
    if type(x) is float64 and len(args) == 1 and self._requires_grad:
        return node(op, args, (op.on_scalar(x), x), True)
    numbers, requires_grad = [], False
    for arg in args:
        if type(arg) is not Value or "loan" in arg._notes or arg._data.dtype is not x.dtype:
            return run(op, args)
        numbers.append(arg._data)
        requires_grad = requires_grad or arg._requires_grad
    if not requires_grad:
        return run(op, args)
    return node(op, args, (op.compute(numbers), *numbers), True)


def _getitem(self: Value, key: Any) -> Value:
    """Whole numbers and slices of them need no checks either."""
    parts = key if type(key) is tuple else (key,)
    is_ordinary = self._requires_grad and _interpreter() is record and "loan" not in self._notes
    if not is_ordinary or not all(map(_is_fixed, parts)):
        return ArrayMethods.__getitem__(self, key)
    x = self._data
    out = x[parts]
    if type(out) is ndarray and not out.ndim:
        out = out[()]
    return node(getitem, (self,) + (None,) * len(parts), (out, x, *parts), True)


def _is_fixed(part: Any) -> bool:
    if type(part) is slice:
        return type(part.start) in _BOUNDS and type(part.stop) in _BOUNDS and part.step is None
    return type(part) in _BOUNDS


def _backpropagate(root: Value, seed: Tensor) -> dict[Value, Tensor]:
    """The bare chain rule, until a node turns up that needs the plug-ins of a whole pass."""
    if _tracer() is not None:
        return passes.backpropagate(root, seed)
    plugged = None

    def pull(node: Any, i: int, g: Tensor) -> Tensor:
        nonlocal plugged
        if plugged is None:
            op, saved = node._op, node._saved
            if len(saved) == 3 and op is not getitem:  # a call without * is quicker
                out, x, y = saved
                return op.rules[i](g, out, x, y)
            if len(saved) == 2 and op is not getitem:
                out, x = saved
                return op.rules[i](g, out, x)
            if not selects(node) and not is_small_read(node):
                return op.rules[i](g, *saved)
            plugged = passes.plugged_in(root, pull_back, passes.saved_of)
        return plugged.pull(node, i, g)

    grads = silent().run(chain_rule, root, seed, pull)
    if last_thaw[0] and predates_a_thaw(grads):  # which is rare, and known only now
        return passes.backpropagate(root, seed)
    if plugged is not None:
        silent().run(plugged.flush_reads, grads)
    return grads


def _seed_for(root: Value, seed: Any = None) -> Any:
    if seed is None and type(root._data) is float64 and root._requires_grad:
        return _ONE
    return passes.seed_for(root, seed)


# micrograd's update, `p.data -= lr * p.grad; p.grad = 0`, goes through all four of these.


def _get_data(value: Value) -> Any:
    if type(value._data) is float64 and _tracer() is None:
        return value._data
    return access.get_data(value)


def _set_data(value: Value, new: Any) -> None:
    is_bare_leaf = value._op is None and not value._notes
    if is_bare_leaf and type(new) is float64 is type(value._data) and _tracer() is None:
        value._data = new
    else:
        access.set_data(value, new)


def _get_grad(value: Value) -> Any:
    if type(value._grad) is float64 and _tracer() is None:
        return value._grad
    return access.get_grad(value)


def _set_grad(value: Value, new: Any) -> None:
    is_bare_leaf = value._op is None and not value._notes
    if is_bare_leaf and type(new) in (int, float) and not new and _tracer() is None:
        value._grad = None
    else:
        access.set_grad(value, new)


def replacements() -> list[tuple[Any, str, Any]]:
    """Each shortcut: the class or module that it goes into, its name there, and itself."""
    found: list[tuple[Any, str, Any]] = [
        (Value, "_apply", _apply),
        (Value, "__getitem__", _getitem),
        (Value, "data", property(_get_data, _set_data, doc=access.get_data.__doc__)),
        (Value, "grad", property(_get_grad, _set_grad, doc=access.get_grad.__doc__)),
        (core, "backpropagate", _backpropagate),
        (core, "seed_for", _seed_for),
    ]
    arithmetic = {"add": ops.add, "sub": ops.subtract, "mul": ops.multiply}
    for name, op in (arithmetic | {"truediv": ops.divide, "pow": ops.power}).items():
        found.append((Value, f"__{name}__", _operator(op, reflected=False)))
        found.append((Value, f"__r{name}__", _operator(op, reflected=True)))
    return found


#: What each shortcut stands in for
ORIGINALS = [(owner, name, getattr(owner, name)) for owner, name, _ in replacements()]


def install() -> None:
    for owner, name, shortcut in replacements():
        setattr(owner, name, shortcut)
