"""How each op runs on a batch of rows at once, for `vmap`. The rows lie along a new first axis.

An elementwise op needs no rule. Any other op that has none runs once for each row.
"""

import string
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from minigrad.ops import (
    activations,
    attention,
    classification,
    contraction,
    convolution,
    factors,
    joining,
    lookup,
    losses,
    normalization,
    pooling,
    products,
    reductions,
    shapes,
)
from minigrad.ops.indexing import getitem, scatter
from minigrad.ops.linalg import inverses
from minigrad.ops.op import Op, Tensor, as_tensor
from minigrad.ops.shapes import Shape, broadcast_to, matrix_transpose, reshape


class BatchedCall(NamedTuple):
    op: Op
    args: list[Any]
    mapped: tuple[bool, ...]  # which of them have the axis of rows
    rows: int
    shape: Shape  # of one row's result

    def row_shape(self, i: int) -> Shape:
        shape: Shape = np.shape(self.args[i])
        return shape[1:] if self.mapped[i] else shape

    def with_rows(self, i: int) -> Tensor:
        """Argument ``i``, repeated for each row unless it is mapped."""
        if self.mapped[i]:
            return self.args[i]
        return broadcast_to(self.args[i], (self.rows, *self.row_shape(i)))

    def lined_up(self, i: int, ndim: int) -> Any:
        """Argument ``i``, ready to broadcast against rows that have ``ndim`` axes each."""
        if not self.mapped[i] or self.args[i].ndim == ndim + 1:
            return self.args[i]
        shape = self.row_shape(i)
        return reshape(self.args[i], (self.rows, *(1,) * (ndim - len(shape)), *shape))

    def in_shape(self, result: Tensor) -> Tensor:
        shape = (self.rows, *self.shape)
        return result if result.shape == shape else reshape(result, shape)

    @property
    def maps_only_first(self) -> bool:
        return not any(self.mapped[1:])


#: A rule gives the batched result, or None for a case that it leaves to the loop.
BatchingRule = Callable[[BatchedCall], Tensor]


def run_batched(call: BatchedCall) -> Tensor:
    op = call.op
    if op.is_random:  # its first argument gives the shape to draw in
        return op(call.with_rows(0), *call.args[1:])
    if op.elementwise:
        return op(*[call.lined_up(i, len(call.shape)) for i in range(len(call.args))])
    rule = _along_axis if op.reduces else _RULES.get(op.forward)
    result = None if rule is None else rule(call)
    return _row_by_row(call) if result is None else result


def _row_by_row(call: BatchedCall) -> Tensor:
    results = []
    for row in range(call.rows):
        args = (
            x[row] if is_mapped else x for x, is_mapped in zip(call.args, call.mapped, strict=True)
        )
        results.append(call.op(*args))
        if results[-1].shape != call.shape:
            raise ValueError(
                f"under vmap, {call.op.name} gave shape {call.shape} for one row and "
                f"{results[-1].shape} for another. In place of x[mask], use mg.where(mask, x, 0)."
            )
    return joining.stack(results) if results else np.zeros((0, *call.shape))


_RULES: dict[Callable[..., Any], BatchingRule] = {}  # by forward function, which joins share


def _batches(*batched: Op) -> Callable[[BatchingRule], BatchingRule]:
    def register(rule: BatchingRule) -> BatchingRule:
        _RULES.update({op.forward: rule for op in batched})
        return rule

    return register


def _one_on(axis: int) -> int:
    """Where an axis is, once the rows stand in front of it."""
    return axis + 1 if axis >= 0 else axis


@_batches(
    activations._softmax,
    activations._log_softmax,
    normalization._center,
    normalization._rescale,
    normalization._mean_product,
    reductions._cumsum,
    reductions.argmax,
    reductions.argmin,
    reductions.argsort,
    factors._cumprod,
    shapes._flip,
    shapes._roll,
)
def _along_axis(call: BatchedCall) -> Tensor:
    position = list(call.op.signature.parameters).index("axis")
    tensors, axis = call.op.operands or {0}, call.args[position]
    if axis is None or (not call.row_shape(0) and axis != ()):
        return None
    if any(is_mapped and i not in tensors for i, is_mapped in enumerate(call.mapped)):
        return None
    args = [call.with_rows(i) if i in tensors else x for i, x in enumerate(call.args)]
    args[position] = tuple(map(_one_on, axis)) if isinstance(axis, tuple) else _one_on(axis)
    return call.op(*args)


@_batches(
    classification._cross_entropy,
    classification._harmless,
    classification._one_hot,
    classification._class_numbers,
    lookup._row_numbers,
    inverses.inv,
    inverses.det,
)
def _with_any_leading_axes(call: BatchedCall) -> Tensor:
    args = enumerate(call.args)
    return call.op(*(call.with_rows(i) if hasattr(x, "shape") else x for i, x in args))


@_batches(attention._masked_softmax, inverses._solve)
def _with_broadcast_leading_axes(call: BatchedCall) -> Tensor:
    ndim = len(call.shape)
    first = call.lined_up(0, ndim) if call.mapped[0] else call.args[0]
    if first.ndim <= ndim:
        first = broadcast_to(first, (call.rows, *(1,) * (ndim - first.ndim), *first.shape))
    return call.op(first, call.lined_up(1, ndim))


# Shapes


@_batches(shapes._reshape)
def _reshape(call: BatchedCall) -> Tensor:
    return call.in_shape(call.args[0])


@_batches(shapes._broadcast_to)
def _broadcast_to(call: BatchedCall) -> Tensor:
    return broadcast_to(call.lined_up(0, len(call.shape)), (call.rows, *call.shape))


@_batches(shapes._transpose, shapes._permute)
def _permute(call: BatchedCall) -> Tensor:
    axes = call.args[1] if len(call.args) > 1 else reversed(range(len(call.shape)))
    return shapes.transpose(call.args[0], (0, *map(_one_on, axes)))


def _join(call: BatchedCall) -> Tensor:
    *parts, axis = call.args
    return call.op(*map(call.with_rows, range(len(parts))), _one_on(axis))


_RULES[joining._concatenate] = _RULES[joining._stack] = _join


# Indexing


@_batches(getitem)
def _getitem(call: BatchedCall) -> Tensor:
    if not call.mapped[0] and len(call.args) == 2 and call.args[1].dtype != bool:
        return getitem(*call.args)  # a table, as of embeddings
    key = _key_with_rows(call, first=1)
    return None if key is None else getitem(call.with_rows(0), *key)


@_batches(scatter)
def _scatter(call: BatchedCall) -> Tensor:
    key = _key_with_rows(call, first=2)
    return None if key is None else scatter(call.with_rows(0), (call.rows, *call.args[1]), *key)


def _key_with_rows(call: BatchedCall, first: int) -> tuple[Any, ...] | None:
    """The index in the arguments from ``first`` on, for a tensor that has the rows in front."""
    key = call.args[first:]
    picks = [i for i, part in enumerate(key) if not isinstance(part, slice | type(...) | None)]
    are_adjacent = not picks or picks[-1] - picks[0] == len(picks) - 1
    if not any(call.mapped[first:]):
        # NumPy moves the axes of indices that stand apart to the front, before our rows.
        is_basic = all(isinstance(key[i], int) for i in picks)
        return (slice(None), *key) if are_adjacent or is_basic else None
    if picks[0] or not are_adjacent or any(as_tensor(key[i]).dtype == bool for i in picks):
        return None
    ndim = max(len(call.row_shape(first + i)) for i in picks)
    rows = np.arange(call.rows).reshape(call.rows, *(1,) * ndim)
    return rows, *(call.lined_up(first + i, ndim) for i in range(len(key)))


# Products


@_batches(products.matmul)
def _matmul(call: BatchedCall) -> Tensor:
    (a, b), left, right = call.args, call.row_shape(0), call.row_shape(1)
    if not call.mapped[1] and len(right) <= 2:
        return products.matmul(a, b)
    if not call.mapped[0] and len(right) == 1 and len(left) <= 2:
        return products.matmul(b, shapes.transpose(a))
    # Two stacks of matrices, in which a vector is a matrix of one row or of one column
    ndim = max(2, len(left), len(right))
    a = _padded(call, 0, left, ndim)
    b = _padded(call, 1, (*right, 1) if len(right) == 1 else right, ndim)
    return call.in_shape(a * b if left[-1] == 1 else products.matmul(a, b))


def _padded(call: BatchedCall, i: int, shape: Shape, ndim: int) -> Tensor:
    full = (*(call.rows,) * call.mapped[i], *(1,) * (ndim - len(shape)), *shape)
    return call.args[i] if np.shape(call.args[i]) == full else reshape(call.args[i], full)


@_batches(products._linear)
def _linear(call: BatchedCall) -> Tensor:
    x, weight, _ = call.args
    if call.maps_only_first:
        return products.linear(*call.args)
    args, mapped = [x, matrix_transpose(weight)], call.mapped[:2]
    product = (
        _matmul(call._replace(args=args, mapped=mapped)) if any(mapped) else products.matmul(*args)
    )
    return product + call.lined_up(2, len(call.shape))


@_batches(products._outer)
def _outer(call: BatchedCall) -> Tensor:
    a, b = call.args
    return a[..., :, None] * b[..., None, :]


@_batches(contraction._contract)
def _contract(call: BatchedCall) -> Tensor:
    left, right, out = call.args[2:]
    row = next(letter for letter in string.ascii_letters if letter not in left + right)
    left, right = row * call.mapped[0] + left, row * call.mapped[1] + right
    return call.op(*call.args[:2], left, right, row + out)


@_batches(shapes._sum_of_rows)
def _sum_of_rows(call: BatchedCall) -> Tensor:
    return shapes.sum(call.args[0], 1)


@_batches(losses._mean_square)
def _mean_square(call: BatchedCall) -> Tensor:
    x = call.args[0]
    return reductions.mean(x * x, range(1, x.ndim))


@_batches(convolution._conv2d, pooling._max_pool2d, pooling._avg_pool2d)
def _as_more_images(call: BatchedCall) -> Tensor:
    if not call.maps_only_first:
        return None
    images, *image = call.row_shape(0)
    return call.in_shape(
        call.op(reshape(call.args[0], (call.rows * images, *image)), *call.args[1:])
    )
