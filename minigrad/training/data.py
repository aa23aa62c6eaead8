"""The rows that `fit` trains on: checked once, then cut into batches."""

from typing import Any, TypeAlias

import numpy as np

from minigrad.engine.numbers import as_floats
from minigrad.engine.value import Value

Array: TypeAlias = np.ndarray[Any, Any]


def checked_rows(X: Any, y: Any, dtype: Any, which: str = "") -> tuple[Array, Array]:
    """Inputs and targets as finite arrays with equally many rows."""
    X, y = table(X, dtype, f"{which}X"), table(y, dtype, f"{which}y")
    if len(X) != len(y):
        raise ValueError(f"{which}X has {len(X)} rows, but {which}y has {len(y)}")
    return X, y


def table(data: Any, dtype: Any, name: str) -> Array:
    """``data`` as whole numbers, or else in ``dtype``. Yours is not copied if it is so already."""
    if isinstance(data, Value):
        data = data._numbers()
    try:
        with np.errstate(over="ignore"):
            ready = type(data) is np.ndarray and (data.dtype == dtype or data.dtype.kind in "iu")
            array = data if ready else as_floats(data, dtype)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name}: {error}") from None
    if not array.ndim:
        raise ValueError(f"{name} must have a row for each example, but is one number")
    if not array.size:
        raise ValueError(f"{name} is empty: its shape is {array.shape}")
    if not ready and (given := np.asarray(data)).dtype.kind in "iu":
        array = given  # class labels and token numbers stay whole
    if not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(array))[0, 0]
        raise ValueError(f"{name} holds NaN or infinity (as {array.dtype}), first in row {row}")
    return np.ascontiguousarray(array)


def batches(rows: int, size: int, least: int = 1) -> list[slice]:
    """Slices of ``size`` rows. A last one of fewer than ``least`` joins the one before it."""
    starts = range(0, max(rows - least + 1, 1), size)
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], rows], strict=True)]
