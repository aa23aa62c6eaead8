"""NumPy's indexing as instructions: slices are views, and arrays of positions are gathered."""

import functools
from typing import Any

import numpy as np

from minigrad.compiler.program.builder import Builder, CannotLower
from minigrad.compiler.program.instructions import Shape, View


def read(builder: Builder, x: View, key: tuple[Any, ...]) -> View:
    """``x[key]``."""
    region, index = _locate(builder, x, key)
    return region if index is None else builder.compute("gather", x.dtype, region, index)


def written(builder: Builder, x: View, key: tuple[Any, ...], values: Any) -> View:
    """A copy of ``x`` with ``x[key] = values``."""
    out = builder.full(x.shape, x, x.dtype)
    region, index = _locate(builder, out, key)
    if index is None:
        builder.emit("copy", region, builder.cast(values, x.dtype))
    else:
        builder.emit("put", region, builder.cast(values, x.dtype), index)
    return out


def scattered(builder: Builder, x: View, shape: Shape, key: tuple[Any, ...]) -> View:
    """Zeros with ``x`` added at ``key``."""
    out = builder.full(shape, 0, x.dtype)
    region, index = _locate(builder, out, key)
    if index is None:
        builder.emit("sum", region, x)
    else:
        builder.emit("scatter", region, x, index)
    builder.sparse[out] = builder.instructions[-1]
    return out


def _locate(builder: Builder, x: View, key: tuple[Any, ...]) -> tuple[View, View | None]:
    """Where ``x[key]`` lies: a view and, if arrays index it, how much further each entry is."""
    parts = _without_masks(key)
    if not any(type(part) in (View, np.ndarray) for part in parts):
        whole = parts if ... in parts else (*parts, ...)  # then one entry is a view too
        return builder.viewed(x, lambda array: array[whole]), None

    # NumPy's rule: slices apply first. The axes of the other parts give way to their common
    # shape, in the same place if the parts are neighbours, and else in front.
    chosen = [i for i, part in enumerate(parts) if not _is_slicing(part)]
    slices = tuple(slice(None) if i in chosen else part for i, part in enumerate(parts))
    x = builder.viewed(x, lambda array: array[slices])
    ellipsis = slices.index(...) if ... in slices else len(slices)
    # The axis of each chosen part. Behind an ellipsis, they are counted from the end.
    axes = [i if i < ellipsis else i + len(x.shape) - len(parts) for i in chosen]
    steps = [_step(builder, parts[i], x, axis) for i, axis in zip(chosen, axes, strict=True)]
    total = functools.reduce(functools.partial(builder.apply, np.add), steps)
    index = builder.cast(total, "int64")

    rest = [(n, x.strides[i]) for i, n in enumerate(x.shape) if i not in axes]
    are_neighbours = chosen[-1] - chosen[0] < len(chosen)
    at = axes[0] if are_neighbours else 0
    layout = [*rest[:at], *((n, 0) for n in index.shape), *rest[at:]]
    region = x._replace(shape=tuple(n for n, _ in layout), strides=tuple(s for _, s in layout))
    return region, builder.reshaped(index, index.shape + (1,) * (len(rest) - at))


def _step(builder: Builder, position: Any, x: View, axis: int) -> Any:
    """How far into ``x`` a position along an axis leads. A bad one is noted, and leads to 0."""
    length = x.shape[axis]
    if type(position) is not View:
        position = np.asarray(position, np.int64)
        builder.require((-length <= position) & (position < length))
        return position % length * x.strides[axis]
    position = builder.cast(position, "int64")
    from_end = builder.apply(np.add, position, length)
    position = builder.where(builder.apply(np.less, position, 0), from_end, position, "int64")
    not_below = builder.apply(np.greater_equal, position, 0)
    inside = builder.apply(np.logical_and, not_below, builder.apply(np.less, position, length))
    builder.require(inside)
    return builder.apply(np.multiply, builder.where(inside, position, 0, "int64"), x.strides[axis])


def _is_slicing(part: Any) -> bool:
    return part is None or part is ... or type(part) is slice


def _without_masks(key: tuple[Any, ...]) -> tuple[Any, ...]:
    """An index with positions in place of masks, and arrays in place of lists."""
    parts: list[Any] = []
    for part in key:
        if _is_slicing(part):
            parts.append(part)
        elif (part if type(part) is View else np.asarray(part)).dtype != "bool":
            parts.append(np.asarray(part) if type(part) in (list, tuple) else part)
        elif type(part) is View or not np.ndim(part):
            raise CannotLower("a mask as an index")
        else:
            parts += np.nonzero(part)
    return tuple(parts)
