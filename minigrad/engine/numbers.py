"""From what users hand us to the floats that a Value holds."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from minigrad.ops.op import as_array

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_KINDS = {
    "c": "complex numbers",
    "U": "text",
    "S": "text",
    "T": "text",
    "M": "dates",
    "m": "durations",
}


def as_floats(data: Any, dtype: Any = None) -> Any:
    """A fresh copy of ``data`` in float64 or float32: an array, or a NumPy scalar."""
    if type(data) is np.ndarray and data.dtype in FLOATS and (dtype is None or dtype is data.dtype):
        return data.copy("K") if data.ndim else data[()]
    array = _real_array(data)
    if dtype is None:
        dtype = np.float32 if array.dtype.kind == "f" and array.itemsize <= 4 else np.float64
    elif np.dtype(dtype) not in FLOATS:
        raise TypeError(f"a Value is float32 or float64, not {np.dtype(dtype)}")
    floats = array.astype(dtype)
    return floats if floats.ndim else floats[()]


def as_real(x: Any) -> Any:
    """A private array of floats, or of the integers or booleans that ``x`` holds."""
    floats = as_floats(x)  # refuses what is not real
    return np.array(x)[()] if np.asarray(x).dtype.kind in "biu" else floats


def _real_array(data: Any) -> np.ndarray[Any, Any]:
    if isinstance(data, np.ndarray) and np.any(getattr(data, "mask", False)):
        raise TypeError("a Value cannot hold masked entries: fill or drop them first")
    if isinstance(data, np.matrix):
        raise TypeError("np.matrix has its own meaning of * and **: pass np.asarray(matrix)")
    array = as_array(data)
    if array.dtype.kind == "O":  # a table of mixed columns, or fractions
        for entry in array.flat:
            if not isinstance(entry, Real | Decimal | np.bool_):
                raise TypeError(f"expected real numbers, got {_describe(entry)}")
    elif array.dtype.kind not in "biuf":
        raise TypeError(f"expected real numbers, got {_KINDS.get(array.dtype.kind, array.dtype)}")
    return array


def _describe(entry: object) -> str:
    if isinstance(entry, str | bytes):
        return f"text ({entry[:20]!r})"
    if isinstance(entry, list | tuple | np.ndarray):
        return "ragged data, whose rows are not all of one length"
    return "None" if entry is None else f"a value of type {type(entry).__name__}"


def like(new: Any, old: Any, name: str) -> Any:
    """A fresh copy of ``new`` with the shape and dtype of ``old``. A scalar fills that shape."""
    new = as_floats(new, old.dtype if old.dtype in FLOATS else None)
    if new.shape != old.shape and new.ndim:
        raise ValueError(f"{name} must have shape {old.shape}, got {new.shape}")
    return (
        np.full(old.shape, new, old.dtype)[()]
        if new.shape != old.shape or new.dtype != old.dtype
        else new
    )
