"""Looking rows up by whole numbers, such as tokens or class labels."""

import numpy as np

from minigrad.ops.indexing import getitem
from minigrad.ops.logic import where
from minigrad.ops.op import Tensor, as_tensor, op
from minigrad.ops.shapes import stop_gradient


def checked_indices(numbers: Tensor, count: int, what: str) -> Tensor:
    """``numbers`` as integers below ``count``. NumPy would count a negative one from the end."""
    numbers = np.asarray(numbers)
    if numbers.dtype.kind not in "biuf":
        raise TypeError(f"{what} are whole numbers from 0 to {count - 1}, not {numbers.dtype}")
    valid = (numbers >= 0) & (numbers < count)
    if numbers.dtype.kind == "f":
        valid &= numbers == np.floor(numbers)
    if not valid.all():
        raise ValueError(
            f"{what} are whole numbers from 0 to {count - 1}, but got {numbers[~valid][0]}"
        )
    return numbers.astype(np.intp)


@op(notation="numbers")
def _row_numbers(numbers: Tensor, count: int) -> Tensor:
    return checked_indices(numbers, count, "embedding indices")


def embedding(input: Tensor, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    """The row of ``weight`` for each index. The row ``padding_idx`` gets no gradient.

    >>> mg.embedding([1, 1, 0], Value([[1, 2], [3, 4]])).data
    array([[3., 4.],
           [3., 4.],
           [1., 2.]])
    """
    weight = as_tensor(weight)
    if weight.ndim != 2:
        raise ValueError(f"weight must have shape (embeddings, features), got {weight.shape}")
    indices = _row_numbers(as_tensor(input), len(weight))
    rows = getitem(weight, indices)
    if padding_idx is None:
        return rows
    is_padding = indices == padding_row(padding_idx, len(weight))
    return where(is_padding[..., None], stop_gradient(rows), rows)


def padding_row(padding_idx: int, count: int) -> int:
    if not -count <= padding_idx < count:
        raise ValueError(f"padding_idx {padding_idx} is not among {count} embeddings")
    return padding_idx % count
