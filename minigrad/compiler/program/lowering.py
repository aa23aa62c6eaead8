"""From a traced program to instructions.

No op has a rule here for what it means: we follow the NumPy calls of its forward function. So a
new op is lowered as soon as it is defined, provided that those calls are among the ones below.
"""

from __future__ import annotations

import functools
import inspect
import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from minigrad.compiler.program import passes
from minigrad.compiler.program.builder import Builder, CannotLower, broadcast, permuted
from minigrad.compiler.program.expressions import (
    OPERATORS,
    Argument,
    Expression,
    Term,
    assigned,
    call,
    expression_of,
    items_of,
    substituted,
)
from minigrad.compiler.program.graph import Listing, Node, TensorType, is_uniform
from minigrad.compiler.program.instructions import Program, Shape, View, ufunc_named
from minigrad.ops.indexing import scatter


def lowered(listing: Listing) -> Program:
    """The same program as instructions. `CannotLower` names the first op that has none."""
    builder = Builder()
    values: dict[Node, Any] = {x: builder.empty(x.shape, x.dtype) for x in listing.inputs}
    inputs = list(values.values())

    def value_of(x: Any) -> Any:
        return values.get(x, x.constant) if type(x) is Node else x

    for node in listing.nodes:
        try:
            values[node] = lower_node(builder, node, list(map(value_of, node.args)))
        except CannotLower as error:
            raise CannotLower(f"{node.op.name} has no instructions, because of {error}") from None
    # Outputs are copies, so that each has a buffer of its own. Most of those copies go again.
    outputs = [builder.full(x.shape, value_of(x), x.dtype) for x in listing.results]
    program = Program(builder.buffers, inputs, builder.instructions, outputs, builder.valid)
    return passes.without_dead_code(program)


@np.errstate(all="ignore")
def lower_node(builder: Builder, node: Node, args: list[Any]) -> Any:
    """The node's result, where ``args`` has a View or known numbers for each of its operands."""
    if node.op.is_identity:
        return builder.cast(args[0], node.dtype)
    if node.op is scatter:
        return builder.scattered(builder.cast(args[0], node.dtype), node.shape, tuple(args[2:]))
    expression = expression_of(node, on_entries=True)
    if expression is None:
        raise CannotLower("code that needs its actual numbers")
    return _evaluated(builder, expression, args)


def _evaluated(builder: Builder, expression: Expression, args: list[Any]) -> Any:
    values: dict[Term, Any] = {}

    def value_of(x: Any) -> Any:
        if type(x) is Argument:
            return args[x.position]
        return values[x] if type(x) is Term else x

    for term in expression.terms:
        given, keywords = substituted((term.args, term.keywords), value_of)
        if View in map(type, items_of((given, keywords))):
            values[term] = _lower_term(builder, term, given, keywords)
        else:
            values[term] = call(term.function, given, keywords)
    for term, outcome in expression.assumptions:
        builder.require(values[term] if outcome else builder.apply(np.logical_not, values[term]))
    return value_of(expression.result)


def _lower_term(builder: Builder, term: Term, args: Any, keywords: dict[str, Any]) -> View:
    function = OPERATORS[term.function][1] if term.function in OPERATORS else term.function
    name = function if type(function) is str else function.__name__
    if function in _VIEWS and View not in map(type, items_of((args[1:], keywords))):
        result = builder.viewed(args[0], lambda x: call(function, (x, *args[1:]), keywords))
    elif function in _RULES:
        try:
            _signature(_RULES[function]).bind(builder, term.type, *args, **keywords)
        except TypeError:
            raise CannotLower(f"an option of {name}") from None
        result = _RULES[function](builder, term.type, *args, **keywords)
    elif type(function) is np.ufunc and not function.signature and not keywords:
        result = _ufunc(builder, function, term, args)
    else:
        raise CannotLower(name)
    result = builder.cast(result, term.type.dtype)
    return result if result.shape == term.type.shape else builder.reshaped(result, term.type.shape)


_signature = functools.cache(inspect.signature)

# Each rule gets the type of the result, and then NumPy's arguments. What it returns is converted
# and reshaped to that type.


def _ufunc(builder: Builder, ufunc: np.ufunc, term: Term, args: Any) -> Any:
    if ufunc_named(ufunc.__name__) is not ufunc:
        raise CannotLower(f"the ufunc {ufunc.__name__}")
    if ufunc is np.power and type(args[1]) in (int, float) and term.type.dtype.kind == "f":
        x = builder.cast(args[0], term.type.dtype)
        if args[1] == 2:
            return builder.apply(np.multiply, x, x)
        if args[1] == -1:
            return builder.apply(np.divide, 1, x)
        if args[1] == 0.5 and x.shape:  # as NumPy does for arrays, which differs from pow at −∞
            return builder.apply(np.sqrt, x)
    if ufunc is np.square:
        return builder.apply(np.multiply, args[0], args[0])
    return builder.apply_as(ufunc, tuple(map(_promotes_as, term.args)), args)


def _promotes_as(x: Any) -> Any:
    """A dtype's name, or ``int`` or ``float`` for a Python number."""
    _, dtype, weak = x.type if type(x) in (Term, Argument) else TensorType.of(x)
    if weak and dtype.kind != "b":
        return float if dtype.kind == "f" else int
    return dtype.name


def _converted(builder: Builder, out: TensorType, x: Any, dtype: Any = None, **how: Any) -> Any:
    if type(x) is View:  # its layout, and whether it is a copy, make no difference here
        return x
    if not all(type(part) is View or not isinstance(part, list | tuple) for part in x):
        raise CannotLower("a nested list")
    return _stack(builder, out, x)


def _full(builder: Builder, out: TensorType, shape: Shape, x: View, dtype: Any = None) -> View:
    return broadcast(x, out.shape)


def _full_of(number: int) -> Any:
    def rule(builder: Builder, out: TensorType, x: View, dtype: Any = None) -> View:
        return broadcast(builder.cast(number, out.dtype), out.shape)

    return rule


def _where(builder: Builder, out: TensorType, condition: Any, x: Any, y: Any) -> View:
    return builder.where(condition, x, y, out.dtype)


def _clip(builder: Builder, out: TensorType, x: Any, low: Any, high: Any) -> Any:
    x = builder.cast(x, out.dtype)
    for ufunc, bound in ((np.maximum, low), (np.minimum, high)):
        if bound is not None:
            x = builder.apply(ufunc, x, builder.cast(bound, out.dtype))
    return x


def _round(builder: Builder, out: TensorType, x: Any, decimals: Any = 0) -> Any:
    if type(decimals) is not int or out.dtype.kind != "f":
        raise CannotLower("rounding integers, or to a varying number of places")
    there, back = (np.multiply, np.divide) if decimals >= 0 else (np.divide, np.multiply)
    scale = 10.0 ** abs(decimals)
    return builder.apply(back, builder.apply(np.rint, builder.apply(there, x, scale)), scale)


def _axes(x: View, axis: Any) -> Shape:
    if View in map(type, items_of(axis)):
        raise CannotLower("an axis that varies")
    everything = tuple(range(len(x.shape)))
    return everything if axis is None or not x.shape else normalize_axis_tuple(axis, len(x.shape))


def _reduction(name: str, ufunc: np.ufunc) -> Any:
    def rule(
        builder: Builder,
        out: TensorType,
        x: View,
        axis: Any = None,
        *,
        keepdims: bool = False,
        dtype: Any = None,
        initial: Any = None,
    ) -> Any:
        result = builder.reduce(name, builder.cast(x, out.dtype), _axes(x, axis))
        if initial is None:
            return result
        return builder.apply(ufunc, result, builder.cast(initial, out.dtype))

    return rule


def _mean(
    builder: Builder, out: TensorType, x: View, axis: Any = None, *, keepdims: bool = False
) -> Any:
    total = builder.reduce("sum", builder.cast(x, out.dtype), _axes(x, axis))
    return builder.apply(np.divide, total, x.size // total.size)


def _var(
    builder: Builder,
    out: TensorType,
    x: View,
    axis: Any = None,
    *,
    ddof: Any = 0,
    keepdims: bool = False,
) -> Any:
    deviations = builder.apply(np.subtract, x, _mean(builder, out, x, axis))
    squares = builder.apply(np.multiply, deviations, deviations)
    total = builder.reduce("sum", squares, _axes(x, axis))
    count = builder.apply(np.maximum, builder.apply(np.subtract, x.size // total.size, ddof), 0)
    return builder.apply(np.divide, total, builder.cast(count, out.dtype))


@functools.wraps(_var)
def _std(builder: Builder, *args: Any, **keywords: Any) -> Any:
    return builder.apply(np.sqrt, _var(builder, *args, **keywords))


def _matmul(builder: Builder, out: TensorType, a: Any, b: Any) -> View:
    if out.dtype.kind != "f":
        raise CannotLower("a product of integers")
    if type(a) is not View and np.ndim(a) == 1 and is_uniform(a) and a[0] == 1:
        b = builder.cast(b, out.dtype)
        return builder.reduce("sum", b, (max(0, len(b.shape) - 2),))
    a, b = builder.cast(a, out.dtype), builder.cast(b, out.dtype)
    if len(a.shape) == 1:
        a = builder.reshaped(a, (1, -1))
    if len(b.shape) == 1:
        b = builder.reshaped(b, (-1, 1))
    return builder.matmul(a, b)


def _dot(builder: Builder, out: TensorType, a: Any, b: Any) -> View:
    ranks = [len(x.shape) if type(x) is View else np.ndim(x) for x in (a, b)]
    if 0 in ranks or ranks[1] > 2:
        raise CannotLower("a dot product that is no matrix product")
    return _matmul(builder, out, a, b)


def _einsum(
    builder: Builder, out: TensorType, *args: Any, optimize: Any = False, dtype: Any = None
) -> Any:
    """For one or two operands, in neither of which an axis is named twice."""
    operands, inputs, output = _subscripts(args)
    views = [builder.cast(x, out.dtype) for x in operands]
    if out.dtype.kind != "f" or len(views) > 2 or any(len(set(s)) < len(s) for s in inputs):
        raise CannotLower("an einsum of integers, of diagonals or of many operands")
    summed = [c for c in dict.fromkeys(items_of(inputs)) if c not in output]
    aligned = [_aligned(x, own, output + summed) for x, own in zip(views, inputs, strict=True)]
    if len(aligned) == 2 and (product := _as_matmul(builder, len(output), *aligned)):
        return product
    terms = functools.reduce(functools.partial(builder.apply, np.multiply), aligned)
    return builder.reduce("sum", terms, tuple(range(len(output), len(terms.shape))))


def _subscripts(args: tuple[Any, ...]) -> tuple[Any, list[list[Any]], list[Any]]:
    """The operands of einsum, the names of their axes, and those of the result's."""
    if type(args[0]) is not str:
        operands, inputs, output = args[:-1:2], args[1::2], args[-1]
        if len(args) % 2 and ... not in items_of((inputs, output)):
            return operands, list(map(list, inputs)), list(output)
    elif "->" in args[0]:
        given, output = args[0].replace(" ", "").replace("...", ".").split("->")
        operands, inputs = args[1:], given.split(",")
        hidden = [
            len(x.shape) - len(s.replace(".", "")) for x, s in zip(operands, inputs, strict=True)
        ]
        return operands, list(map(_letters, inputs, hidden)), _letters(output, max(hidden))
    raise CannotLower("an einsum whose result is implicit")


def _letters(subscripts: str, hidden: int) -> list[Any]:
    """The axes that an ellipsis hides are numbered from its end."""
    before, ellipsis, after = subscripts.partition(".")
    return [*before, *range(-hidden if ellipsis else 0, 0), *after]


def _aligned(x: View, own: list[Any], names: list[Any]) -> View:
    """``x`` with an axis for each of the names, of length 1 where it has none."""
    x = x._replace(shape=(*x.shape, 1), strides=(*x.strides, 0))
    return permuted(x, [own.index(c) if c in own else -1 for c in names])


def _as_matmul(builder: Builder, kept: int, a: View, b: View) -> View | None:
    """The sum of a·b over all but the first ``kept`` axes, if that is a stack of products."""
    summed = list(range(kept, len(a.shape)))
    rows = [i for i in range(kept) if a.shape[i] > b.shape[i]]
    columns = [i for i in range(kept) if a.shape[i] < b.shape[i]]
    if not (rows and columns and summed) or a.shape[kept:] != b.shape[kept:]:
        return None
    stack = [i for i in range(kept) if a.shape[i] == b.shape[i]]
    lengths, inner = [a.shape[i] for i in stack], math.prod(a.shape[kept:])
    left = builder.reshaped(permuted(a, stack + rows + columns + summed), (*lengths, -1, inner))
    right = builder.reshaped(permuted(b, stack + summed + rows + columns), (*lengths, inner, -1))
    order = stack + rows + columns
    shape = [max(a.shape[i], b.shape[i]) for i in order]
    return permuted(builder.reshaped(builder.matmul(left, right), shape), np.argsort(order))


def _getitem(builder: Builder, out: TensorType, x: Any, key: Any) -> View:
    return builder.read(builder.cast(x, out.dtype), key if type(key) is tuple else (key,))


def _setitem(builder: Builder, out: TensorType, x: Any, key: Any, values: Any) -> View:
    key = key if type(key) is tuple else (key,)
    return builder.assigned(builder.cast(x, out.dtype), key, values)


def _concatenate(builder: Builder, out: TensorType, parts: Any, axis: Any = 0) -> View:
    if type(axis) is not int or type(parts) is View:
        raise CannotLower("joining flattened parts, or the rows of an array")
    axis, start = normalize_axis_index(axis, len(out.shape)), 0
    result = builder.empty(out.shape, out.dtype)
    for part in parts:
        part = builder.cast(part, out.dtype)
        strides = tuple(s * (n > 1) for n, s in zip(part.shape, result.strides, strict=True))
        offset = start * result.strides[axis]
        builder.emit("copy", View(result.buffer, result.dtype, part.shape, strides, offset), part)
        start += part.shape[axis]
    return result


def _stack(builder: Builder, out: TensorType, parts: Any, axis: Any = 0) -> View:
    if type(axis) is not int or type(parts) is View:
        raise CannotLower("stacking the rows of an array")
    shape = list(out.shape)
    shape[axis] = 1
    layers = [builder.reshaped(builder.cast(part, out.dtype), shape) for part in parts]
    return _concatenate(builder, out, layers, axis)


def _roll(builder: Builder, out: TensorType, x: Any, shift: Any, axis: Any = None) -> Any:
    if View in map(type, items_of((shift, axis))):
        raise CannotLower("a shift that varies")
    if axis is None:
        x, axis = builder.reshaped(x, -1), 0
    for steps, along in np.broadcast(shift, axis):
        along = normalize_axis_index(int(along), len(x.shape))
        if cut := int(-steps % x.shape[along]):
            before = (slice(None),) * along
            parts = [builder.read(x, (*before, part)) for part in (slice(cut, None), slice(cut))]
            x = _concatenate(builder, TensorType(x.shape, out.dtype), parts, along)
    return x


#: NumPy's functions, and the methods of its arrays, that only change strides
_VIEWS = {
    "T", "ravel", "reshape", "squeeze", "swapaxes", "transpose", np.broadcast_to, np.expand_dims,
    np.flip, np.moveaxis, np.ravel, np.reshape, np.squeeze, np.swapaxes, np.transpose,
}  # fmt: skip

_RULES: dict[Any, Any] = {
    function: rule
    for rule, *functions in [
        (_converted, "astype", "copy", np.array, np.asarray),
        (_full, np.full),
        (_full_of(0), np.zeros_like),
        (_full_of(1), np.ones_like),
        (_where, np.where),
        (_clip, np.clip),
        (_round, np.round),
        (_reduction("sum", np.add), "sum", np.sum),
        (_reduction("max", np.maximum), "max", np.max, "any", np.any),
        (_reduction("min", np.minimum), "min", np.min, "all", np.all),
        (_mean, "mean", np.mean),
        (_var, "var", np.var),
        (_std, "std", np.std),
        (_matmul, np.matmul),
        (_dot, "dot", np.dot),
        (_einsum, np.einsum),
        (_getitem, operator.getitem),
        (_setitem, assigned),
        (_concatenate, np.concatenate),
        (_stack, np.stack),
        (_roll, np.roll),
    ]
    for function in functions
}
