"""`np.einsum` as instructions: a stack of matrix products, or else a sum of products."""

import functools
import math
from typing import Any

import numpy as np

from minigrad.compiler.program.builder import Builder, CannotLower
from minigrad.compiler.program.expressions import items_of
from minigrad.compiler.program.graph import TensorType
from minigrad.compiler.program.instructions import View
from minigrad.compiler.program.strides import permuted


def einsum(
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
    if type(args[0]) is not str:  # each operand is followed by the numbers of its axes
        if len(args) % 2 == 0 or any(x is ... for x in items_of(args)):
            raise CannotLower("an einsum whose axes are implicit")
        return args[:-1:2], list(map(list, args[1::2])), list(args[-1])
    given, arrow, output = args[0].replace(" ", "").replace("...", ".").partition("->")
    if not arrow:
        raise CannotLower("an einsum whose axes are implicit")
    operands, inputs = args[1:], given.split(",")
    named = [len(subscripts.replace(".", "")) for subscripts in inputs]
    hidden = [len(x.shape) - n for x, n in zip(operands, named, strict=True)]
    return operands, list(map(_letters, inputs, hidden)), _letters(output, max(hidden))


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
