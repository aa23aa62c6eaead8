"""Rewrite a graph in the kinds of op that a kernel can do, as far as that is possible.

The kinds are elementwise ops, views, matrix products, and the largest or smallest of each row. An
op such as `linear` or `softmax` is taken apart by tracing its own forward function.
"""

from __future__ import annotations

import functools
import inspect
import math
import re
from types import FunctionType
from typing import Any

import numpy as np

from minigrad import ops
from minigrad.compiler.backends.native import templates
from minigrad.compiler.backends.native.templates import Template
from minigrad.compiler.capture.tracer import StandIn, Tracer
from minigrad.compiler.program.graph import Listing, Node
from minigrad.engine.graph import numbers_of
from minigrad.engine.value import Value
from minigrad.ops.op import Op

_VIEWS = {"reshape", "transpose", "permute", "flip", "broadcast_to", "getitem"}
_CONVERSIONS = {"cast", "python_float", "float64"}
# Numba gives NumPy's answers for these, at NaN and infinity too.
_FUNCTIONS = {
    "exp", "expm1", "log", "log1p", "sqrt", "square", "tanh", "sin", "cos", "abs", "sign",
    "maximum", "minimum", "isfinite", "isnan", "logical_and", "logical_or", "logical_not",
}  # fmt: skip
_DTYPES = [np.dtype(name) for name in ("float64", "float32", "bool", "int64")]


def scalar_template(node: Node) -> Template | None:
    """An elementwise op on single numbers, as an expression for Numba."""
    op = node.op
    if op.name in _CONVERSIONS:
        return templates.parse("x", "x")  # every result is cast to its dtype anyway
    template = templates.ON_NUMBERS.get(op.name) or templates.inlined(node)
    if template is None or re.search(r"//|%|\[", template.text):
        return None
    return template if set(re.findall(r"\.([a-z]\w*)", template.text)) <= _FUNCTIONS else None


def kind(node: Node) -> str | None:
    """How a kernel would do this node, or None if it is left to NumPy."""
    op = node.op
    tensors = [node, *node.operands]
    if not op.built_in or any(x.dtype not in _DTYPES or 0 in x.shape for x in tensors):
        return None
    if op.name in _VIEWS and len(tensors) == 2 and node.args[0] is tensors[1]:
        return "view" if not any(type(x) is bool for x in node.args) else None
    if node.dtype.kind == "i":
        return None
    if op.name in ("matmul", "max", "min"):
        if any(len(x.shape) != 2 or x.dtype != node.dtype or x.dtype.kind != "f" for x in tensors):
            return None
        return op.name if op.name == "matmul" or node.args[1] == (1,) else None
    if op is GATHER:
        return "gather"
    return "elementwise" if op.elementwise and scalar_template(node) else None


def _gather(x: Any, places: Any) -> Any:
    return x[places]


GATHER = Op(_gather, ())  # from a vector, at places that are known to be in it


def lowered(listing: Listing) -> tuple[list[Node], list[Node]]:
    lowering = _Lowering()
    lowering.graph.generators = {x for x in listing.inputs if x.dtype == object}
    with lowering.listening():
        new: dict[Node, Node] = {}
        for node in listing.nodes:
            args = [new.get(x, x) if type(x) is Node else x for x in node.args]
            new[node] = lowering.redo(node, args)
    results = [new.get(node, node) for node in listing.results]
    return lowering.graph.needed_for(results + lowering.checks), results


def _example(node: Node) -> Any:
    if node.constant is not None:
        return node.constant
    ones = np.ones(node.shape, node.dtype)
    return ones.item() if node.weak else ones[()]


class _Lowering(Tracer):
    def __init__(self) -> None:
        super().__init__()
        self.checks: list[Node] = []  # helpers that are called only so that they may raise

    def redo(self, node: Node, args: list[Any]) -> Node:
        """The node again, on lowered arguments: in parts if a kernel cannot do it whole."""
        op = node.op
        is_view = op.name in _VIEWS - {"getitem"}
        if op.built_in and not (node.is_random or is_view or kind(node)):
            checks = len(self.checks)
            if (parts := self._in_parts(node, args)) is not None:
                return parts
            del self.checks[checks:]
        return self.graph.add(op, args, _example(node))

    def _in_parts(self, node: Node, args: list[Any]) -> Node | None:
        given = [self.stand_in(_example(x), x) if type(x) is Node else x for x in args]
        known = len(self.graph.nodes)
        try:
            result: Node = self.node_of(self._taken_apart(node.op, given))
        except Exception:  # it needs real numbers, so NumPy will run it whole
            return None
        is_good = node.is_like(result) and self._is_worth_it(self.graph.nodes[known:], args[0])
        return result if is_good else None

    def _is_worth_it(self, parts: list[Node], main: Node) -> bool:
        """Whether all that happens to the main operand can be done in a kernel."""
        touched = {main}
        for part in parts:
            if not touched.isdisjoint(part.operands):
                if not kind(part):
                    return False
                touched.add(part)
        return True

    def _taken_apart(self, op: Op, args: list[Any]) -> Any:
        if op.name in _REWRITES:
            return _REWRITES[op.name](self, op, *args)
        return self._traceable(op.forward)(*args)

    def _traceable(self, function: Any) -> Any:
        """A copy of a function whose helpers become ops where they cannot be traced."""
        helpers = {
            name: functools.partial(self._call, helper)
            for name, helper in templates.dependencies(function).items()
            if isinstance(helper, FunctionType)
        }
        function = inspect.unwrap(function)
        return FunctionType(function.__code__, function.__globals__ | helpers)

    def _call(self, helper: Any, *args: Any) -> Any:
        try:
            return self._traceable(helper)(*args)
        except TypeError:
            out = helper(*(numbers_of(x) if isinstance(x, Value) else x for x in args))
        node = self.graph.add(_as_op(helper), map(self.node_of, args), out)
        self.checks.append(node)
        return self.stand_in(out, node)

    def apply(self, op: Op, args: tuple[Any, ...]) -> Value:
        if op.name in _REWRITES and op.built_in:
            return _REWRITES[op.name](self, op, *args)  # type: ignore[no-any-return]
        return super().apply(op, args)

    def _product(self, op: Op, a: Any, b: Any) -> Any:
        """Vectors as matrices."""
        if a.ndim > 2 or b.ndim > 2:
            return super().apply(op, (a, b))
        rows, columns = a.reshape(-1, a.shape[-1]), b.reshape(b.shape[0], -1)
        return super().apply(op, (rows, columns)).reshape(a.shape[:-1] + b.shape[1:])

    def _reduction(self, op: Op, x: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
        """A sum is a product with ones, for which there is no loop to compile."""
        count = math.prod(x.shape[i] for i in axes)
        shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes]
        if x.dtype.kind != "f" or not x.size or (x.dtype == np.float32 and count > 4096):
            return super().apply(op, (x, axes, keepdims))  # NumPy adds long rows more exactly
        rows = ops.moveaxis(x, axes, range(-len(axes), 0)).reshape(-1, count)
        if op.name in ("max", "min"):
            return super().apply(op, (rows, (1,), True)).reshape(shape)
        total = self._product(ops.matmul, rows, np.ones(count, x.dtype)).reshape(shape)
        return total / count if op.name == "mean" else total

    def _read(self, op: Op, x: Any, *key: Any) -> Any:
        """NumPy checks the indices and finds the places; the kernel only fetches."""
        if not any(isinstance(part, StandIn | np.ndarray) for part in key) or x.size > 65_536:
            return super().apply(op, (x, *key))
        places = np.arange(x.size).reshape(x.shape)
        out = places[tuple(map(self._safe_index, key))]
        found = self.graph.add(op, map(self.node_of, (places, *key)), out)
        return super().apply(GATHER, (x.ravel(), self.stand_in(out, found)))

    def _safe_index(self, part: Any) -> Any:
        """The example for a traced index may be out of range, whereas 0 is not."""
        if not isinstance(part, StandIn):
            return part
        return (
            np.zeros_like(numbers_of(part))
            if self.node_of(part).constant is None
            else numbers_of(part)
        )


_as_op = functools.cache(lambda helper: Op(helper, ()))
_REWRITES: dict[str, Any] = {
    "matmul": _Lowering._product,
    "getitem": _Lowering._read,
    **dict.fromkeys(("sum", "mean", "max", "min"), _Lowering._reduction),
}
