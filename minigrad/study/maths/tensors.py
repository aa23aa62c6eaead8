"""Writes the handling of axes as maths: Σ₁(x) for a sum that keeps its axis, Kᵀ, split_heads(x, 2).

Each function gives a formula with the same value as the reshapes and permutations that ran.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from minigrad.study.maths.formula import Formula, Shape, call, combine, keyword, literal, word

Axes = tuple[int, ...]


def whole_numbers(numbers: int | tuple[int, ...]) -> Formula:
    """A setting, such as some axes or a shape."""
    if isinstance(numbers, int):
        return literal(numbers)
    return replace(word(str(numbers)), value=numbers)


def is_call(f: Formula, name: str) -> bool:
    """Whether ``f`` is this function of our own notation, and not a user's of the same name."""
    return f.kind == "call" and f.name == name and (f.op is None or f.op.built_in)


def repeated(f: Formula, shape: Shape) -> Formula:
    """``f`` broadcast to ``shape``."""
    if f.shape == shape:
        return f
    f = lined_up(unrepeated(f), shape)
    added = len(shape) - len(f.shape)
    if f.kind == "repeat":
        axes = (*range(added), *(added + axis for axis in f.axes))
        if _without(shape, axes) == f.parts[0].shape:
            return Formula("repeat", f.parts, shape=shape, axes=axes)
    if f.shape == shape[added:]:
        return Formula("repeat", (f,), shape=shape, axes=tuple(range(added)))
    return Formula("repeat", (f,), shape=shape)  # along axes that it already has


def unrepeated(f: Formula) -> Formula:
    """What broadcasts to ``f``, which is enough for arithmetic."""
    if f.kind != "repeat":
        return f
    if f.axes == tuple(range(len(f.axes))):
        return f.parts[0]
    return replace(f, shape=_kept(f.shape, f.axes), value=None)


def lined_up(f: Formula, shape: Shape) -> Formula:
    """As an operand of arithmetic in ``shape``, a reshape that adds axes of length 1 repeats."""
    if not is_call(f, "reshape") or not f.parts[0].shape or len(f.shape) > len(shape):
        return f
    x = f.parts[0]
    padded = (1,) * (len(shape) - len(f.shape)) + f.shape
    axes = _added_axes(x.shape, padded)
    if not axes or all(shape[axis] == 1 for axis in axes):
        return f
    return unrepeated(Formula("repeat", (x,), shape=padded, axes=axes))


def _added_axes(short: Shape, long: Shape) -> Axes | None:
    """Where axes of length 1 must go to make one shape the other, if that is all it takes."""
    rest, axes = list(short), []
    for axis, n in enumerate(long):
        if rest and rest[0] == n:
            rest.pop(0)
        elif n == 1:
            axes.append(axis)
        else:
            return None
    return None if rest else tuple(axes)


def _kept(shape: Shape, axes: Axes) -> Shape:
    return tuple(1 if axis in axes else n for axis, n in enumerate(shape))


def _without(shape: Shape, axes: Axes) -> Shape:
    return tuple(n for axis, n in enumerate(shape) if axis not in axes)


def reduced(name: str, x: Formula, axes: Axes, keepdims: bool, *settings: Formula) -> Formula:
    """A sum, a mean or the like of ``x`` along some axes."""
    if x.kind == "*" and len(x.parts) == 2 and x.parts[0] == x.parts[1]:
        x = combine("**", x.parts[0], literal(2))
    if name == "mean" and (varying := _squared_deviation(x, axes)):
        name, x = "var", varying
    if keepdims and x.shape:
        made = call(name, x, *settings, shape=_kept(x.shape, axes))
        return replace(made, kind="along", axes=axes)
    if name == "sum" and (shorter := _shorter_sum(x, axes)):
        return shorter
    if len(axes) < len(x.shape):
        settings = (keyword("axis", whole_numbers(axes[0] if len(axes) == 1 else axes)), *settings)
    return replace(call(name, x, *settings, shape=_without(x.shape, axes)), axes=axes)


def _squared_deviation(f: Formula, axes: Axes) -> Formula | None:
    """The x in (x − mean(x))²."""
    if f.kind != "**" or f.parts[1] != literal(2) or f.parts[0].kind != "-":
        return None
    x, mean = f.parts[0].parts
    return x if mean == reduced("mean", x, axes, True) else None


def _shorter_sum(x: Formula, axes: Axes) -> Formula | None:
    """One sum for two in a row, and none for the axis that makes a batch of one image."""
    if is_call(x, "sum"):
        remaining = _without(tuple(range(len(x.parts[0].shape))), x.axes)
        both = sorted([*x.axes, *(remaining[axis] for axis in axes)])
        return reduced("sum", x.parts[0], tuple(both), False)
    if is_call(x, "reshape") and x.shape == (1, *x.parts[0].shape) and 0 in axes and len(axes) > 1:
        return reduced("sum", x.parts[0], tuple(axis - 1 for axis in axes if axis), False)
    return None


def sum_of(terms: Sequence[Formula]) -> Formula:
    """The sum of a gradient's contributions, as one piece where they are scatters that fill it."""
    return _same_for_each_entry(terms) or _concatenated(terms) or combine("+", *terms)


def _same_for_each_entry(terms: Sequence[Formula]) -> Formula | None:
    """One number, scattered once to each entry of a vector, as by Python's own sum(x)."""
    first = terms[0]
    if first.shape != (len(terms),) or not all(is_call(term, "scatter") for term in terms):
        return None
    keys = {term.parts[2].parts[1:] for term in terms}
    is_filled = keys == {(literal(i),) for i in range(len(terms))}
    is_same = all(term.parts[0] == first.parts[0] for term in terms)
    return repeated(first.parts[0], first.shape) if is_filled and is_same else None


def _concatenated(terms: Sequence[Formula]) -> Formula | None:
    """A sum of scatters that fill the last axis piece by piece, as an LSTM's gates do."""
    pieces = {}
    for term in terms:
        key = [part.value for part in term.parts[2].parts[1:]] if is_call(term, "scatter") else []
        if not key or not isinstance(key[-1], slice) or not _keeps_all(key[:-1], term.shape[:-1]):
            return None
        pieces[range(term.shape[-1])[key[-1]]] = term.parts[0]
    places, shape = sorted(pieces, key=lambda place: place.start), terms[0].shape
    is_filled = [i for place in places for i in place] == list(range(shape[-1]))
    are_whole = all(pieces[place].shape == (*shape[:-1], len(place)) for place in places)
    if not (is_filled and are_whole and len(places) == len(terms) > 1):
        return None
    axis = [keyword("axis", literal(len(shape) - 1))] if len(shape) > 1 else []
    listed = Formula("list", tuple(pieces[place] for place in places))
    return call("concatenate", listed, *axis, shape=shape)


def _keeps_all(key: list[Any], shape: Shape) -> bool:
    """Whether these parts of an index pass over all of these axes."""
    if len(key) == 1 and key[0] is ...:
        return True
    return len(key) == len(shape) and all(isinstance(k, slice) and k == slice(None) for k in key)


def transposed(x: Formula) -> Formula:
    """``x`` with its last two axes swapped."""
    if len(x.shape) < 2:
        return x
    if x.kind == "T":
        return x.parts[0]
    if x.kind == "@" and x.parts[0].kind == "T" and len(x.parts[1].shape) > 1:  # (Aᵀ·B)ᵀ = Bᵀ·A
        return combine("@", transposed(x.parts[1]), x.parts[0].parts[0])
    return combine("T", x)


def permuted(x: Formula, axes: Axes) -> Formula:
    ndim = len(axes)
    shape = tuple(x.shape[axis] for axis in axes)
    if axes == tuple(range(ndim)):
        return x
    if axes == (*range(ndim - 2), ndim - 1, ndim - 2):
        return transposed(x)
    if is_call(x, "reshape") and x.parts[0].shape[-1:] == (math.prod(x.shape[-2:]),):
        for time in range(ndim - 2):
            if axes == _moved(ndim, time, ndim - 2):
                whole = reshaped(x.parts[0], (*x.shape[:-2], x.parts[0].shape[-1]))
                heads = whole_numbers(x.shape[-2])
                return call("split_heads", whole, heads, *_time_axis(time, ndim), shape=shape)
    return call("permute", x, whole_numbers(axes), shape=shape)


def _moved(ndim: int, source: int, destination: int) -> Axes:
    axes = list(range(ndim))
    axes.insert(destination, axes.pop(source))
    return tuple(axes)


def _merges_last_two(split: Shape, merged: Shape) -> bool:
    return len(split) > 2 and merged == (*split[:-2], split[-2] * split[-1])


def _time_axis(time: int, ndim: int) -> list[Formula]:
    return [] if time == ndim - 3 else [keyword("time", literal(time))]


def reshaped(x: Formula, shape: Shape) -> Formula:
    if is_call(x, "reshape") or is_call(x, "rows"):
        x = x.parts[0]
    if x.shape == shape:
        return x
    if x.kind == "along" and shape == _without(x.shape, x.axes):
        return reduced(x.name, x.parts[0], x.axes, False, *x.parts[1:])
    if is_call(x, "permute") and _merges_last_two(x.shape, shape):
        ndim = len(x.shape)
        for time in range(ndim - 2):
            if x.parts[1].value == _moved(ndim, ndim - 2, time):
                return call("join_heads", x.parts[0], *_time_axis(time, ndim), shape=shape)
    if layer := _on_each_row(x, shape):
        return layer
    if len(x.shape) > 2 and shape == (math.prod(x.shape[:-1]), x.shape[-1]):
        return call("rows", x, shape=shape)
    return call("reshape", x, whole_numbers(shape), shape=shape)


def _on_each_row(f: Formula, shape: Shape) -> Formula | None:
    """rows(x)·W + b, back in the shape of x, is x·W + b."""
    if f.kind == "+" and len(f.parts) == 2 and len(f.parts[1].shape) <= 1:
        product = _on_each_row(f.parts[0], shape)
        return combine("+", product, f.parts[1]) if product else None
    if f.kind == "@" and is_call(f.parts[0], "rows") and len(f.parts[1].shape) == 2:
        product = combine("@", f.parts[0].parts[0], f.parts[1])
        return product if product.shape == shape else None
    return None
