"""Follows one entry of a tensor, by spelling the matrix rules out at an index."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad.engine.graph import order_of, saved_of, sources_of
from minigrad.engine.value import Value
from minigrad.ops.indexing import getitem
from minigrad.study.explain.equation import Equation
from minigrad.study.explain.spelling import Index, NoEntryForm, Speller, indexed
from minigrad.study.explain.steps import Equations, notes_on, omitted, shortened
from minigrad.study.maths.formula import Formula, combine, derivative, literal
from minigrad.study.record.paths import Link, links_into
from minigrad.study.record.record import Edge, Variable

__all__ = ["Index", "Trail", "checked_index", "indexed", "one_hot", "split_entry"]

_FOLLOWED = 4  # entries of one variable; of more, just two are shown, as the rest go alike


def split_entry(wrt: Any, root: Any) -> tuple[Any, Any]:
    """``W[1, 0]``, written after the root was computed, can only mean that entry of W."""
    is_a_read = isinstance(wrt, Value) and wrt.op is getitem
    if is_a_read and isinstance(root, Value) and order_of(wrt) > order_of(root):
        tensor, entry = split_entry(sources_of(wrt)[0], root)  # W[1][0] is the same
        return tensor, (*(entry or ()), *saved_of(wrt)[2:])
    return wrt, None


def one_hot(like: Any, index: Index) -> Any:
    numbers = np.zeros_like(like)
    numbers[index] = 1
    return numbers[()]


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


class Trail:
    """The equations from the root down to one entry.

    ``is_complete`` is false if some entries that they use are not worked out.
    """

    def __init__(self, write: Equations, variable: Variable, index: Index, limit: float) -> None:
        self.write = write
        self.wanted = {variable: {index: True}}
        self.equations: list[Equation] = []
        self.is_complete = True
        for current in write.record.between(variable)[::-1]:
            indices = list(self.wanted.get(current, ()))
            if indices and (current.incoming or current is variable):
                shown = indices if len(indices) <= _FOLLOWED else indices[:2]
                shown = shown if len(self.equations) < limit else []
                self.is_complete = self.is_complete and shown == indices
                self.equations += [self.equation(current, i) for i in shown][::-1]
        self.equations.reverse()

    def equation(self, variable: Variable, index: Index) -> Equation:
        edges = [edge for edge in variable.incoming if _may_read(edge, index)]
        links = shortened(links_into(edges))
        terms = [
            ([omitted(x)], omitted(x)) if isinstance(x, int) else self.term(x, index) for x in links
        ]
        formula = combine("+", *(term for _, term in terms)) if terms else literal(0)
        forms = [formula, self.write.substituted(formula)]
        if terms and all(names for names, _ in terms):
            forms.insert(0, combine("+", *dict.fromkeys(n for names, _ in terms for n in names)))
        name, value = (
            indexed(self.write.gradient_name(variable), index),
            variable.grad[index],
        )
        if delta := self.write.delta(variable):
            name, forms = indexed(delta, index), [name, *forms]
        notes = notes_on([edge for link in links if not isinstance(link, int) for edge in link])
        return Equation(name, self.write.precise(forms, value), value, notes)

    def term(self, link: Link, index: Index) -> tuple[list[Formula], Formula]:
        """What a link adds to one entry: the chain rule's terms in names, and as a formula."""
        upstream = self.write.upstream(link[0].result)
        rule, speller = combine("+", *(e.applied_to(upstream) for e in link)), Speller(upstream)
        try:
            formula = speller.at(rule, index)
        except NoEntryForm:
            if not upstream.is_symbol:
                return [], indexed(rule, index, sum(edge.contribution[index] for edge in link))
            names = self.by_column(link, index)
            return names, combine("+", *names) if names else literal(0)
        used = speller.used
        return [
            u if isinstance(u, Formula) else self.chain(link[0], u, index) for u in used
        ], formula

    def by_column(self, link: Link, index: Index) -> list[Formula]:
        """The terms for an op that mixes entries, from one column of its Jacobian."""
        tangent = one_hot(link[0].source.value, index)
        column: Any = sum(edge.jvp(tangent) for edge in link)
        moved = shortened([tuple(place) for place in np.argwhere(column != 0).tolist()])
        return [
            omitted(at) if isinstance(at, int) else self.chain(link[0], at, index, column[at])
            for at in moved
        ]

    def chain(self, edge: Edge, used: Index, index: Index, slope: Any = None) -> Formula:
        """∂E/∂y[used] · ∂y[used]/∂x[index]. The first of the two is then wanted in its turn."""
        self.wanted.setdefault(edge.result, {})[used] = True
        outer = indexed(self.write.gradient_name(edge.result), used)
        inner = derivative(outer.parts[1], indexed(edge.source.symbol, index), slope)
        return combine("chain", outer, combine("direct", inner) if edge.is_partial else inner)


def _may_read(edge: Edge, index: Index) -> bool:
    """False for x[1] when we follow x[0]."""
    node = edge.last_node
    if node.op is not getitem or not all(type(k) is int for k in saved_of(node)[2:]):
        return True
    axes = zip(saved_of(node)[2:], edge.source.shape, index, strict=False)
    return all(k % n == i for k, n, i in axes)
