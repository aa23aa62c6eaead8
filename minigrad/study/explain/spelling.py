"""Spells a formula between tensors out at one index, in scalars."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from minigrad.study.explain.steps import omitted, shortened
from minigrad.study.maths.formula import ENTRYWISE, Formula, combine, derivative, literal
from minigrad.study.maths.tensors import is_call

Index = tuple[int, ...]

_SEARCHED = 400  # the most products of a convolution among which those with padding are dropped


def indexed(f: Formula, index: Index, value: Any = None) -> Formula:
    """x[i, j], or ∂E/∂x[i, j]."""
    if not index:
        return f
    value = f.value[index] if value is None else value
    if f.kind == "∂":
        return derivative(f.parts[0], indexed(f.parts[1], index), value)
    return Formula("index", (f, *(literal(i, 15) for i in index)), value=value)


class NoEntryForm(Exception):
    """The formula has an op that mixes entries in a way that we do not spell out."""


class Speller:
    """Writes one entry of a formula in scalars, and notes the entries of ``upstream`` it uses."""

    def __init__(self, upstream: Formula) -> None:
        self.upstream = upstream
        self.used: list[Index | Formula] = []  # a formula marks terms that were left out

    def at(self, f: Formula, index: Index) -> Formula:
        own = index[len(index) - len(f.shape) :]  # as in broadcasting
        index = tuple(0 if n == 1 else i for i, n in zip(own, f.shape, strict=True))
        if f.is_symbol:
            if f == self.upstream:
                self.used.append(index)
            return indexed(f, index)
        if f.kind in ("number", "word", "keyword"):
            return f
        if f.kind == "array":
            return literal(f.value[index])
        if f.kind == "T":
            return self.at(f.parts[0], (*index[:-2], *index[-2:][::-1]))
        if f.kind in ENTRYWISE or _is_elementwise_call(f):
            return replace(f.with_parts(lambda part: self.at(part, index)), shape=(), value=None)
        if f.kind == "@":
            return self.product(f.parts[0], f.parts[1], index)
        if f.kind == "outer":
            return combine("*", self.at(f.parts[0], index[:1]), self.at(f.parts[1], index[1:]))
        if f.kind == "⋆":
            return self.sliding_product(f, index)
        if f.kind == "repeat":
            return self.at(f.parts[0], tuple(i for a, i in enumerate(index) if a not in f.axes))
        if f.kind == "index":
            sources = _sources(f.parts[0].shape, f.parts[1:])
            return self.at(f.parts[0], tuple(int(axis[index]) for axis in sources))
        if f.name == "sum" and (f.axes or not f.parts[0].shape):
            return self.summed(f, index)
        return self.call(f, index)

    def product(self, a: Formula, b: Formula, index: Index) -> Formula:
        if len(a.shape) not in (1, 2) or len(b.shape) not in (1, 2):
            raise NoEntryForm
        row, column = index[: len(a.shape) - 1], index[len(a.shape) - 1 :]
        return self.total(
            a.shape[-1], lambda k: combine("*", self.at(a, (*row, k)), self.at(b, (k, *column)))
        )

    def sliding_product(self, f: Formula, index: Index) -> Formula:
        """The products that one entry of A ⋆ B adds up. Those with a zero of padding drop out."""
        left, right = f.parts
        first, second, row, column = (0, 0, *index)[-4:]
        down, across = (*f.axes, *f.axes, 1, 1)[:2]
        shared = (1, 1, *left.shape)[-4 if f.name == "images" else -3]
        counts = (shared, *right.shape[-2:])

        def factors(k: int) -> list[tuple[Formula, Index] | None]:
            over, i, j = map(int, np.unravel_index(k, counts))
            in_left = (over, second) if f.name == "images" else (first, over)
            in_right = {"channels": (second, over), "images": (over, first)}.get(
                f.name, (over, second)
            )
            return [
                _in_grid(left, (*in_left, row * down + i, column * across + j)),
                _in_grid(right, (*in_right, i, j)),
            ]

        def term(k: int) -> Formula:
            return combine("*", *(self.at(*x) if x else literal(0) for x in factors(places[k])))

        places: Any = range(math.prod(counts))
        if len(places) <= _SEARCHED:
            places = [k for k in places if all(factors(k))]
        return self.total(len(places), term)

    def call(self, f: Formula, index: Index) -> Formula:
        x = f.parts[0] if f.parts else f
        if is_call(f, "reshape") or is_call(f, "rows"):
            flat = np.ravel_multi_index(index, f.shape) if index else 0
            return self.at(x, tuple(map(int, np.unravel_index(flat, x.shape))))
        if is_call(f, "scatter") and index:
            sources = zip(_sources(f.shape, f.parts[2].parts[1:]), index, strict=True)
            reads = np.argwhere(np.all([axis == i for axis, i in sources], axis=0))
            return self.total(len(reads), lambda k: self.at(x, tuple(reads[k].tolist())))
        if f.value is not None and self.upstream not in f.symbols():
            return indexed(f, index) if index else f
        raise NoEntryForm

    def summed(self, f: Formula, index: Index) -> Formula:
        x, axes = f.parts[0], f.axes
        lengths = [x.shape[a] for a in axes]
        rest = [i for a, i in enumerate(index) if len(index) < len(x.shape) or a not in axes]

        def term(k: int) -> Formula:
            full = list(rest)
            for axis, i in sorted(zip(axes, np.unravel_index(k, lengths), strict=True)):
                full.insert(axis, int(i))
            return self.at(x, tuple(full))

        return self.total(math.prod(lengths), term)

    def total(self, count: int, term: Callable[[int], Formula]) -> Formula:
        shown, terms = shortened(range(count)), []
        for place, k in enumerate(shown):
            if len(shown) < count and place == len(shown) - 2:
                self.used.append(omitted(k))
                terms.append(omitted(k))
            else:
                terms.append(term(k))
        return combine("+", *terms) if terms else literal(0)


def _is_elementwise_call(f: Formula) -> bool:
    return f.kind == "call" and f.op is not None and f.op.elementwise


def _in_grid(f: Formula, index: Index) -> tuple[Formula, Index] | None:
    """The entry that a padded, dilated or flipped grid has in some place. None is a zero."""
    if not any(is_call(f, name) for name in ("pad", "dilate", "flip")):
        return f, index
    inner, place, grid = f.parts[0], np.array(index[-2:]), f.parts[0].shape[-2:]
    if f.name == "pad":
        place = place - f.axes
    elif f.name == "dilate":
        place, between = np.divmod(place, f.axes)
        if between.any():
            return None
    elif len(f.parts) == 1:
        place = np.subtract(grid, 1) - place
    else:  # the user's own flip, along any axes
        return f, index
    is_inside = (place >= 0).all() and (place < grid).all()
    return _in_grid(inner, (*index[:-2], *place.tolist())) if is_inside else None


def _sources(shape: tuple[int, ...], parts: tuple[Formula, ...]) -> list[Any]:
    """For each axis, the place in a tensor of ``shape`` that each entry of ``x[parts]`` reads."""
    if not all(part.kind in ("number", "word", "array", "name") for part in parts):
        raise NoEntryForm
    key = tuple(int(p.value) if p.kind == "number" else p.value for p in parts if p.name != "()")
    return [np.broadcast_to(axis, shape)[key] for axis in np.indices(shape, sparse=True)]
