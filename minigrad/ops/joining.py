"""Joining tensors and splitting them."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, Never

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from minigrad.ops.indexing import along, axis_or_flat, getitem
from minigrad.ops.op import OPS, Op, Tensor, as_tensors, check_keywords
from minigrad.ops.shapes import atleast_1d, atleast_2d, ravel, transpose

# Every rule is handed all the inputs, so one node with n of them would cost n² in backward.
_MOST_INPUTS = 32


def _concatenate(*parts_and_axis: Any) -> Tensor:
    return np.concatenate(parts_and_axis[:-1], axis=parts_and_axis[-1])


def _stack(*parts_and_axis: Any) -> Tensor:
    *parts, axis = parts_and_axis
    if axis == 0 and all(part.shape == parts[0].shape for part in parts):
        return np.array(parts)  # many times quicker for scalars
    return np.stack(parts, axis=axis)


def _own_stretch(i: int, g: Tensor, out: Tensor, *parts_and_axis: Any) -> Tensor:
    *parts, axis = parts_and_axis
    start = sum(part.shape[axis] for part in parts[:i])
    return getitem(g, *along(axis, slice(start, start + parts[i].shape[axis])))


def _own_layer(i: int, g: Tensor, out: Tensor, *parts_and_axis: Any) -> Tensor:
    return getitem(g, *along(parts_and_axis[-1], i))


_SHAPES = {
    _concatenate: "they must agree on every axis but the one that is joined",
    _stack: "they must all be the same",
}


@functools.cache
def _joiner(forward: Any, rule: Any, inputs: int) -> Op:
    """The op that joins so many inputs, with a rule for each."""
    rules = tuple(functools.partial(rule, i) for i in range(inputs))
    return Op(forward, rules, rearranges=True, allocates=True, shapes=_SHAPES[forward])


OPS["concatenate"] = _joiner(_concatenate, _own_stretch, 2)
OPS["stack"] = _joiner(_stack, _own_layer, 2)


def _join(forward: Any, rule: Any, parts: list[Tensor], axis: int) -> Tensor:
    if len(parts) <= _MOST_INPUTS:
        return _joiner(forward, rule, len(parts))(*parts, axis)
    starts = range(0, len(parts), _MOST_INPUTS)
    return concatenate(
        [_join(forward, rule, parts[i : i + _MOST_INPUTS], axis) for i in starts], axis
    )


def _tensors(arrays: Iterable[Tensor]) -> list[Tensor]:
    parts = as_tensors(*arrays)
    if not parts:
        raise ValueError("need at least one tensor to join")
    return parts


def concatenate(arrays: Iterable[Tensor], axis: int | None = 0, **unknown: Never) -> Tensor:
    """Tensors joined along an axis that they have.

    >>> mg.concatenate([Value([1, 2]), [3]]).data
    array([1., 2., 3.])
    """
    check_keywords("concatenate", unknown)
    parts = _tensors(arrays)
    if axis is None:
        parts, axis = list(map(ravel, parts)), 0
    if parts[0].ndim == 0:
        raise ValueError("scalars have no axis to be joined along: use stack")
    return _join(_concatenate, _own_stretch, parts, normalize_axis_index(axis, parts[0].ndim))


def stack(arrays: Iterable[Tensor], axis: int = 0, **unknown: Never) -> Tensor:
    """Tensors of one shape joined along a new axis. This makes a vector of scalar Values.

    >>> mg.stack([Value(1), Value(2)]).data
    array([1., 2.])
    """
    check_keywords("stack", unknown)
    parts = _tensors(arrays)
    return _join(_stack, _own_layer, parts, normalize_axis_index(axis, parts[0].ndim + 1))


def hstack(tup: Iterable[Tensor]) -> Tensor:
    """Tensors side by side.

    >>> mg.hstack([Value(1), [2, 3]]).data
    array([1., 2., 3.])
    """
    parts = list(map(atleast_1d, _tensors(tup)))
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1)


def vstack(tup: Iterable[Tensor]) -> Tensor:
    """Tensors one above the other.

    >>> mg.vstack([Value([1, 2]), [3, 4]]).shape
    (2, 2)
    """
    return concatenate(map(atleast_2d, _tensors(tup)))


def column_stack(tup: Iterable[Tensor]) -> Tensor:
    """Vectors as the columns of a matrix.

    >>> mg.column_stack([Value([1, 2, 3]), [4, 5, 6]]).shape
    (3, 2)
    """
    return concatenate([a if a.ndim > 1 else transpose(atleast_2d(a)) for a in _tensors(tup)], 1)


def split(
    ary: Tensor, indices_or_sections: int | Sequence[int], axis: int = 0, **unknown: Never
) -> list[Tensor]:
    """``ary`` cut into equal parts, or at the given places.

    >>> [part.shape for part in mg.split(Value(np.ones(6)), [2])]
    [(2,), (4,)]
    """
    check_keywords("split", unknown)
    ary, axis = axis_or_flat(ary, axis)
    if isinstance(indices_or_sections, int) and ary.shape[axis] % max(indices_or_sections, 1):
        raise ValueError(
            f"axis {axis} of shape {ary.shape} does not split into {indices_or_sections} equal "
            "parts: that number counts the parts, and is not their size"
        )
    spans = np.split(np.arange(ary.shape[axis]), indices_or_sections)
    cuts = [slice(int(span[0]), int(span[-1]) + 1) if len(span) else slice(0) for span in spans]
    return [getitem(ary, *along(axis, cut)) for cut in cuts]
