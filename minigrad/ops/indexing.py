"""Reading entries by index, and the scatter that hands their gradients back."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from minigrad.ops.logic import gate, where
from minigrad.ops.op import Operand, Tensor, as_tensor, as_tensors, op, unsupported
from minigrad.ops.shapes import Shape, astype, broadcast_to, moveaxis, ravel

_READY = (int, type(None), type(...), np.generic, np.ndarray)
_FIXED = (int, type(None))

# Each part of an index is an argument of its own, so that it can be a Value.


@op(lambda g, y, x, *key: scatter(g, x.shape, *key), notation="x[key]", is_view=True)
def getitem(x: Tensor, *key: Any) -> Tensor:
    """``x[key]``."""
    return x[key]


@op(lambda g, y, x, shape, *key: getitem(g, *key), rearranges=True, allocates=True)
def scatter(x: Tensor, shape: Shape, *key: Any) -> Tensor:
    """Zeros of ``shape`` with ``x`` added at ``key``: once for each time that an index occurs."""
    total = np.zeros(shape, x.dtype)
    if np.ndarray not in map(type, key):
        total[key] = x
    elif len(key) == 1 < len(shape) and key[0].dtype != bool and total.size:
        # np.add.at is quick only on a vector
        width = total[0].size
        places = key[0].astype(np.intp)[..., None] * width + np.arange(width)
        np.add.at(total.reshape(-1), places.reshape(-1), x.reshape(-1))
    else:
        np.add.at(total, key, x)
    return total


def parts_of(key: Any, x: Tensor) -> tuple[Any, ...]:
    """An index into ``x`` as a tuple of its parts, with sequences as arrays."""
    return tuple([_part(part, x) for part in key]) if type(key) is tuple else (_part(key, x),)


@op(notation="numbers")
def _whole_numbers(numbers: Tensor, could_be_mask: bool) -> Tensor:
    """A constant holds floats, whether it was made from positions or from a mask."""
    is_whole = np.isfinite(numbers) & (numbers == np.floor(numbers))
    if not is_whole.all():
        raise IndexError(f"an index holds whole numbers, not {np.extract(~is_whole, numbers)[0]}")
    if could_be_mask and ((numbers == 0) | (numbers == 1)).all():
        raise IndexError(
            "this index of 0.0 and 1.0 could be a mask or positions: "
            "write index > 0 or index.astype(int)"
        )
    return numbers.astype(np.intp)


def _part(part: Any, x: Tensor) -> Any:
    if isinstance(part, _READY):
        return part
    if type(part) is slice:  # a bound may be an array, which its owner could change later
        start, stop, step = part.start, part.stop, part.step
        if type(start) in _FIXED and type(stop) in _FIXED and type(step) in _FIXED:
            return part
        return slice(*(n if n is None else operator.index(n) for n in (start, stop, step)))
    index = as_tensor(part)
    if isinstance(index, Operand):
        return _from_value(index, x)
    return index if index.size else index.astype(np.intp)


def _from_value(index: Tensor, x: Tensor) -> Tensor:
    if index.dtype.kind != "f" or index.requires_grad:
        return index
    return _whole_numbers(index, index.ndim > 0 and len(index) in x.shape)


def along(axis: int, part: Any) -> tuple[Any, ...]:
    """The index that applies ``part`` to one axis."""
    return (*[slice(None)] * axis, part)


@op()
def _written_last(shape: Shape, *key: Any) -> Tensor:
    """Which of the entries assigned to ``key`` stay, when an index occurs more than once."""
    writers = np.zeros(shape, np.intp)
    order = np.arange(writers[key].size).reshape(writers[key].shape)
    writers[key] = order
    return writers[key] == order


@op(
    lambda g, y, x, new, *key: _assign(g, np.zeros((), g.dtype), *key),
    lambda g, y, x, new, *key: gate(getitem(g, *key), _written_last(x.shape, *key)),
    rearranges=True,
    allocates=True,
)
def _assign(x: Tensor, new: Tensor, *key: Any) -> Tensor:
    result = np.array(x, np.result_type(x, new))
    result[key] = new
    return result


def index_set(x: Tensor, key: Any, values: Tensor) -> Tensor:
    """A copy of ``x`` with ``x[key] = values``. Write slices with ``np.s_``.

    >>> mg.index_set(Value([1, 2, 3]), np.s_[1:], 0).data
    array([1., 0., 0.])
    """
    x = as_tensor(x)
    key = parts_of(key, x)
    return _assign(x, _sized_for(x, key, values), *key)


def index_add(x: Tensor, key: Any, values: Tensor) -> Tensor:
    """A copy of ``x`` with ``values`` added at ``key``, once for each time that an index occurs.

    >>> mg.index_add(Value([1, 2, 3]), [0, 0], 10).data
    array([21.,  2.,  3.])
    """
    x = as_tensor(x)
    key = parts_of(key, x)
    return x + scatter(_sized_for(x, key, values), x.shape, *key)


def _sized_for(x: Tensor, key: tuple[Any, ...], values: Tensor) -> Tensor:
    values = as_tensors(x, values)[1]
    return broadcast_to(values, getitem(np.broadcast_to(False, x.shape), *key).shape)


def axis_or_flat(a: Tensor, axis: int | None) -> tuple[Tensor, int]:
    """NumPy's rule that no axis means the flattened tensor."""
    a = as_tensor(a)
    if axis is None or a.ndim == 0:
        return ravel(a), normalize_axis_index(axis or 0, 1)
    return a, normalize_axis_index(axis, a.ndim)


def take(a: Tensor, indices: Any, axis: int | None = None) -> Tensor:
    """The entries at ``indices`` along an axis, or of the flattened ``a``.

    >>> mg.take(Value([5, 6, 7]), [2, 0]).data
    array([7., 5.])
    """
    a, axis = axis_or_flat(a, axis)
    return getitem(a, *along(axis, _positions(indices)))


def _positions(indices: Any) -> Tensor:
    """As in NumPy, booleans stand for 0 and 1 here, and are no mask."""
    index = _part(indices, np.empty(()))  # no index fits a scalar as a mask
    return astype(index, np.intp) if as_tensor(index).dtype == bool else index


def take_along_axis(arr: Tensor, indices: Tensor, axis: int | None = -1) -> Tensor:
    """From each line along an axis, the entries that the same line of ``indices`` names.

    >>> mg.take_along_axis(Value([[1, 2], [3, 4]]), np.array([[1], [0]]), 1).data
    array([[2.],
           [3.]])
    """
    (arr, axis), indices = axis_or_flat(arr, axis), as_tensor(indices)
    if indices.ndim != arr.ndim:
        raise ValueError(f"indices of shape {indices.shape} need as many axes as {arr.shape}")
    key = list(np.indices((*arr.shape[:axis], 1, *arr.shape[axis + 1 :]), sparse=True))
    key[axis] = _positions(indices)
    return getitem(arr, *key)


def repeat(a: Tensor, repeats: Any, axis: int | None = None) -> Tensor:
    """Each entry along an axis, several times in a row.

    >>> mg.repeat(Value([1, 2]), 2).data
    array([1., 1., 2., 2.])
    """
    a, axis = axis_or_flat(a, axis)
    return take(a, np.repeat(np.arange(a.shape[axis]), repeats), axis)


def pad(
    array: Tensor, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0
) -> Tensor:
    """``array`` with a border. Modes: constant, edge, reflect, symmetric, wrap.

    >>> mg.pad(Value([1, 2]), 1).data
    array([0., 1., 2., 0.])
    """
    array = as_tensor(array)
    widths = np.broadcast_to(pad_width, (array.ndim, 2)).tolist()
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        for axis, width in enumerate(widths):
            array = take(array, np.pad(np.arange(array.shape[axis]), width, mode), axis)  # type: ignore[call-overload]
        return array
    if mode != "constant":
        raise unsupported(f"pad with mode={mode!r}")
    if any(n < 0 for width in widths for n in width):
        raise ValueError(f"pad_width cannot be negative, got {pad_width}")
    sides = list(zip(widths, array.shape, strict=True))
    shape = tuple(before + n + after for (before, after), n in sides)
    padded = scatter(array, shape, *(slice(before, before + n) for (before, _), n in sides))
    if type(constant_values) is int and constant_values == 0:
        return padded
    # NumPy says which value goes where: 0 is the inside, and 1, 2, ... are the sides.
    values = broadcast_to(as_tensors(array, constant_values)[1], (array.ndim, 2))
    numbers = np.arange(1, values.size + 1).reshape(values.shape)
    side = np.pad(np.zeros(array.shape, np.intp), widths, constant_values=numbers)
    return where(side == 0, padded, take(values, side - 1))


def diagonal(a: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """A diagonal of two axes, as a new last axis.

    >>> mg.diagonal(Value([[1, 2], [3, 4]])).data
    array([1., 4.])
    """
    a = moveaxis(a, (axis1, axis2), (-2, -1))
    return getitem(a, ..., *_diagonal_key(a.shape[-2], a.shape[-1], offset))


def _diagonal_key(rows: int, columns: int, offset: int) -> tuple[Any, Any]:
    row = np.arange(max(0, -offset), min(rows, columns - offset))
    return row, row + offset


def diag(v: Tensor, k: int = 0) -> Tensor:
    """The diagonal of a matrix, or the matrix with a vector on its diagonal.

    >>> mg.diag(Value([1, 2])).data
    array([[1., 0.],
           [0., 2.]])
    """
    v = as_tensor(v)
    if v.ndim == 2:
        return diagonal(v, k)
    if v.ndim != 1:
        raise ValueError(f"diag takes a vector or a matrix, not shape {v.shape}")
    n = len(v) + abs(k)
    return scatter(v, (n, n), *_diagonal_key(n, n, k))


def _lower(shape: Shape, k: int) -> Tensor:
    return np.tri(shape[-2:][0], shape[-1], k, dtype=bool)


def tril(m: Tensor, k: int = 0) -> Tensor:
    """``m`` with zeros above its k-th diagonal.

    >>> mg.tril(Value([[1, 2], [3, 4]])).data
    array([[1., 0.],
           [3., 4.]])
    """
    m = as_tensor(m)
    return where(_lower(m.shape, k), m, np.zeros((), m.dtype))


def triu(m: Tensor, k: int = 0) -> Tensor:
    """``m`` with zeros below its k-th diagonal.

    >>> mg.triu(Value([[1, 2], [3, 4]])).data
    array([[1., 2.],
           [0., 4.]])
    """
    m = as_tensor(m)
    return where(_lower(m.shape, k - 1), np.zeros((), m.dtype), m)
