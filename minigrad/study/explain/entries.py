"""Follows one entry of a tensor, by spelling the matrix rules out at an index."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from minigrad.engine.graph import saved_of
from minigrad.ops.op import OPS
from minigrad.study.explain.steps import Equation, Equations, notes_on, omitted, shortened
from minigrad.study.maths.formula import ENTRYWISE, Formula, combine, derivative, literal
from minigrad.study.record.record import Edge, Variable

Index = tuple[int, ...]

_FOLLOWED = 4  # entries of one variable; of more, just two are shown, as the rest go alike


def checked_index(entry: Any, variable: Variable) -> Index:
    """``entry`` as one whole number per axis, counted from the front."""
    index, shape = entry if isinstance(entry, tuple) else (entry,), variable.shape
    whole = all(isinstance(i, int | np.integer) and not isinstance(i, bool) for i in index)
    if not whole or len(index) != len(shape):
        raise ValueError(
            f"{variable.name} has shape {shape}, so one entry of it takes {len(shape)} whole "
            f"number{'s' * (len(shape) != 1)}, not {entry!r}"
        )
    if not all(-n <= i < n for i, n in zip(index, shape, strict=True)):
        raise IndexError(f"{variable.name} has shape {shape}, so it has no entry {entry!r}")
    return tuple(int(i) % n for i, n in zip(index, shape, strict=True))


def indexed(f: Formula, index: Index, value: Any = None) -> Formula:
    """x[i, j], or ∂E/∂x[i, j]."""
    if not index:
        return f
    value = f.value[index] if value is None else value
    if f.kind == "∂":
        return derivative(f.parts[0], indexed(f.parts[1], index), value)
    return Formula("index", (f, *(literal(i, 15) for i in index)), value=value)


class Trail:
    """The steps from the root down to one entry.

    ``whole`` lists the variables whose gradients are needed as tensors, because an op mixes their
    entries. ``is_complete`` is false if some entries that the steps use are not worked out.
    """

    def __init__(self, write: Equations, variable: Variable, index: Index, limit: float) -> None:
        self.write = write
        self.wanted = {variable: {index: True}}
        self.steps: list[Equation] = []
        self.whole: set[Variable] = set()
        self.is_complete = True
        for current in write.record.between(variable)[::-1]:
            indices = list(self.wanted.get(current, ()))
            if current in self.whole:
                self.whole.update(edge.result for edge in current.incoming)
            elif indices and (current.incoming or current is variable):
                shown = indices if len(indices) <= _FOLLOWED else indices[:2]
                shown = shown if len(self.steps) < limit else []
                self.is_complete = self.is_complete and shown == indices
                self.steps += [self.step(current, i) for i in shown][::-1]
        self.steps.reverse()

    def step(self, variable: Variable, index: Index) -> Equation:
        edges = shortened([edge for edge in variable.incoming if _may_read(edge, index)])
        terms = [
            ([omitted(e)], omitted(e)) if isinstance(e, int) else self.term(e, index) for e in edges
        ]
        formula = combine("+", *(term for _, term in terms)) if terms else literal(0)
        forms = self.write.precise([formula, self.write.substituted(formula)], variable.grad[index])
        if terms and all(names for names, _ in terms):
            forms.insert(0, combine("+", *dict.fromkeys(n for names, _ in terms for n in names)))
        name = indexed(self.write.record.gradient_name(variable), index)
        if delta := self.write.delta(variable):
            name, forms = indexed(delta, index), [name, *forms]
        notes = notes_on([edge for edge in edges if not isinstance(edge, int)])
        return Equation(name, tuple(forms), variable.grad[index], notes)

    def term(self, edge: Edge, index: Index) -> tuple[list[Formula], Formula]:
        """What an edge adds to one entry: the chain rule's terms in names, and as a formula."""
        upstream = self.write.upstream(edge.result)
        rule, speller = edge.applied_to(upstream), _Speller(upstream)
        try:
            formula = speller.at(rule, index)
        except _NoEntryForm:
            self.whole.add(edge.result)
            return [], indexed(rule, index, edge.contribution[index])
        names = []
        for used in speller.used:
            if isinstance(used, Formula):
                names.append(used)
                continue
            self.wanted.setdefault(edge.result, {})[used] = True
            outer = indexed(self.write.record.gradient_name(edge.result), used)
            inner = derivative(outer.parts[1], indexed(edge.source.symbol, index))
            names.append(combine("chain", outer, inner))
        return names, formula


def _may_read(edge: Edge, index: Index) -> bool:
    """False for x[1] when we follow x[0]."""
    node = edge.last_node
    if node.op.name != "getitem" or not all(type(k) is int for k in saved_of(node)[2:]):
        return True
    axes = zip(saved_of(node)[2:], edge.source.shape, index, strict=False)
    return all(k % n == i for k, n, i in axes)


class _NoEntryForm(Exception):
    """The formula has an op that mixes entries in a way that we do not spell out."""


class _Speller:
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
            return self.at(f.parts[0], index[::-1])
        if f.kind == "@":
            return self.product(f.parts[0], f.parts[1], index)
        if f.kind in ENTRYWISE or (f.kind == "call" and _is_elementwise(f.name)):
            return replace(
                f, parts=tuple(self.at(part, index) for part in f.parts), shape=(), value=None
            )
        if f.kind == "call":
            return self.call(f, index)
        if f.kind == "index":
            sources = _sources(f.parts[0].shape, f.parts[1:])
            return self.at(f.parts[0], tuple(int(axis[index]) for axis in sources))
        raise _NoEntryForm

    def product(self, a: Formula, b: Formula, index: Index) -> Formula:
        if len(a.shape) not in (1, 2) or len(b.shape) not in (1, 2):
            raise _NoEntryForm
        row, column = index[: len(a.shape) - 1], index[len(a.shape) - 1 :]
        return self.total(
            a.shape[-1], lambda k: combine("*", self.at(a, (*row, k)), self.at(b, (k, *column)))
        )

    def call(self, f: Formula, index: Index) -> Formula:
        x = f.parts[0]
        if f.name == "broadcast_to":
            return self.at(x, index)
        if f.name == "outer":
            return combine("*", self.at(x, index[:1]), self.at(f.parts[1], index[1:]))
        if f.name == "reshape":
            flat = np.ravel_multi_index(index, f.shape) if index else 0
            return self.at(x, tuple(map(int, np.unravel_index(flat, x.shape))))
        if f.name == "scatter" and index:
            sources = zip(_sources(f.shape, f.parts[2].parts[1:]), index, strict=True)
            reads = np.argwhere(np.all([axis == i for axis, i in sources], axis=0))
            return self.total(len(reads), lambda k: self.at(x, tuple(reads[k].tolist())))
        if f.name == "sum":
            return self.summed(f, index)
        if f.value is not None and self.upstream not in f.symbols():
            return indexed(f, index) if index else f
        raise _NoEntryForm

    def summed(self, f: Formula, index: Index) -> Formula:
        x = f.parts[0]
        named = [part.parts[0].value for part in f.parts[1:] if part.name == "axis"]
        axes = [int(a) for a in np.ravel(named)] if named else list(range(len(x.shape)))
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


def _is_elementwise(name: str) -> bool:
    return name == "Φ" or name.endswith("′") or (name in OPS and OPS[name].elementwise)


def _sources(shape: tuple[int, ...], parts: tuple[Formula, ...]) -> list[Any]:
    """For each axis, the place in a tensor of ``shape`` that each entry of ``x[parts]`` reads."""
    if not all(part.kind in ("number", "word", "array", "name") for part in parts):
        raise _NoEntryForm
    key = tuple(int(p.value) if p.kind == "number" else p.value for p in parts if p.name != "()")
    return [np.broadcast_to(axis, shape)[key] for axis in np.indices(shape, sparse=True)]
