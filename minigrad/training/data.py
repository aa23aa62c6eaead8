"""The rows that `fit` trains on: checked once, then cut into batches."""

from typing import Any, TypeAlias

import numpy as np

from minigrad.engine.graph import numbers_of
from minigrad.engine.numbers import as_floats
from minigrad.engine.value import Value
from minigrad.nn.columns import (
    Columns,
    Names,
    are_positions,
    column_names,
    columns_of,
    other_columns,
)
from minigrad.nn.module import Module

Array: TypeAlias = np.ndarray[Any, Any]


def columns_for(model: Module, X: Any, y: Any) -> Columns:
    """The columns to train on: in the order that the model knows, unless they are new to it."""
    known = columns_of(model) or _columns_of_a_part(model, X)
    inputs, targets = _names_for(known.X, column_names(X)), _names_for(known.y, column_names(y))
    return Columns(inputs, targets, known.is_certain or set(inputs).isdisjoint(known.X))


def _columns_of_a_part(model: Module, X: Any) -> Columns:
    """A part of the model may have been fitted on this table, and then sets the order."""
    given = column_names(X)
    for known in map(columns_of, model.modules()):
        if known is not None and len(known.X) == len(given) and set(known.X) & set(given):
            return Columns(known.X)
    return Columns()


def _names_for(known: Names, given: Names) -> Names:
    if set(given) == set(known) or (known and are_positions(given)):
        return known
    if len(given) == len(known):  # columns may be renamed, but none may meet another's weights
        for position, name in enumerate(given):
            if name in known and known[position] != name:
                raise other_columns(given, known, f"To rename some, keep the order {list(known)}.")
    return given


def checked_rows(
    X: Any, y: Any, columns: Columns, dtype: Any, which: str = ""
) -> tuple[Array, Array]:
    """Inputs and targets as finite arrays with equally many rows."""
    _refuse_shuffled_index(X, y, which)
    X = _table(columns.ordered(X, columns.X), dtype, f"{which}X")
    y = _table(columns.targets(y), dtype, f"{which}y")
    if len(X) != len(y):
        raise ValueError(f"{which}X has {len(X)} rows, but {which}y has {len(y)}")
    return X, y


def _refuse_shuffled_index(X: Any, y: Any, which: str) -> None:
    """Rows go by position, which is surely wrong if they have the same labels in another order."""
    if not (hasattr(X, "iloc") and hasattr(y, "iloc")) or X.index.equals(y.index):
        return
    if len(X) == len(y) and set(X.index) == set(y.index):
        raise ValueError(
            f"{which}X and {which}y have the same index in different orders. To pair their rows "
            "by it, pass y.loc[X.index]; to pair them by position, y.to_numpy()."
        )


def _table(data: Any, dtype: Any, name: str) -> Array:
    try:
        return _array(data, dtype, name)
    except (TypeError, ValueError) as error:
        problem = error
    for column in getattr(data, "columns", ()):  # say which one is at fault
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
