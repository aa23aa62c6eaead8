"""The rows that `fit` trains on: checked once, then cut into batches."""

from typing import Any, TypeAlias

import numpy as np

from minigrad.engine.graph import numbers_of
from minigrad.engine.numbers import as_floats
from minigrad.engine.value import Value
from minigrad.nn.columns import column_names, in_order
from minigrad.nn.module import Module

Array: TypeAlias = np.ndarray[Any, Any]


def columns_for(model: Module, X: Any, y: Any) -> dict[str, tuple[str, ...]]:
    """The columns to train on: in the order that the model knows, unless they are new to it."""
    columns = dict(model._column_names)
    for which, names in ("X", column_names(X)), ("y", column_names(y)):
        if names and set(names) != set(columns.get(which, ())):
            columns[which] = names
    return columns


def checked_rows(
    X: Any, y: Any, columns: dict[str, tuple[str, ...]], dtype: Any, which: str = ""
) -> tuple[Array, Array]:
    """Inputs and targets as finite arrays with equally many rows."""
    X = _table(in_order(X, columns.get("X")), dtype, f"{which}X")
    y = _table(in_order(y, columns.get("y")), dtype, f"{which}y")
    if len(X) != len(y):
        raise ValueError(f"{which}X has {len(X)} rows, but {which}y has {len(y)}")
    return X, y


def _table(data: Any, dtype: Any, name: str) -> Array:
    try:
        return _array(data, dtype, name)
    except (TypeError, ValueError) as error:
        problem = error
    for column in column_names(data):  # say which one is at fault
        _array(data[column], dtype, f"the column {column!r} of {name}")
    raise problem


def _array(data: Any, dtype: Any, name: str) -> Array:
    """``data`` in int64, or else in ``dtype``. Yours is not copied if it is so already."""
    if isinstance(data, Value):
        data = numbers_of(data)
    ready = type(data) is np.ndarray and data.dtype in (dtype, np.int64)
    try:
        with np.errstate(over="ignore"):
            array = data if ready else as_floats(data, dtype)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name}: {error}") from None
    if not array.ndim:
        raise ValueError(f"{name} must have a row for each example, but is one number")
    if not array.size:
        raise ValueError(f"{name} is empty: its shape is {array.shape}")
    if not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(array))[0, 0]
        raise ValueError(f"{name} holds NaN or infinity (as {array.dtype}), first in row {row}")
    if not ready and (given := np.asarray(data)).dtype.kind in "iu" and given.max() < 2**63:
        array = given.astype(np.int64)  # labels stay whole, but in uint8, x * x would wrap around
    return np.ascontiguousarray(array)


def batches(rows: int, size: int, least: int = 1) -> list[slice]:
    """Slices of ``size`` rows. A last one of fewer than ``least`` joins the one before it."""
    starts = range(0, max(rows - least + 1, 1), size)
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], rows], strict=True)]
