"""The Jacobian of a small tensor: the local Jacobians on the way, and their product."""

from typing import Any

import numpy as np

from minigrad.engine.graph import run_pass
from minigrad.study.explain.entries import one_hot
from minigrad.study.explain.equation import Equation, Outline, gap, shape_word
from minigrad.study.explain.steps import Equations, derivative_name, notes_on
from minigrad.study.maths.formula import Formula, combine, matrix, symbol
from minigrad.study.maths.structure import jacobian_of
from minigrad.study.record.paths import Link, links_into
from minigrad.study.record.record import Variable

SIDE = 12  # the most rows or columns of a Jacobian that is written out
_PATHS = 4
_FACTORS = 8


class Jacobians:
    def __init__(self, outline: Outline, write: Equations) -> None:
        self.outline = outline
        self.write = write
        self.record = write.record
        self._delta = (
            self.record.names.fresh("g") if "δ" in self.record.names.given.values() else "δ"
        )
        self._names: dict[tuple[Variable, Variable], Formula] = {}

    def whole(self, wrt: Variable) -> None:
        root, outline = self.record.root, self.outline
        in_order = ", row by row" if max(len(root.shape), len(wrt.shape)) > 1 else ""
        outline.add(
            f"The Jacobian has a row for each entry of {root.name}, "
            f"and a column for each entry of {wrt.name}{in_order}."
        )
        on_the_way = self.record.between(wrt)
        links = [link for variable in on_the_way for link in links_into(variable.incoming)]
        first, skipped, last = outline.split(links)
        for link in first:
            self._local(link)
        if skipped:
            outline.add(gap(skipped, "local Jacobians"))
        for link in last:
            self._local(link)
        if len(links) != 1:
            self._product(wrt)
        rules = [rule for link in (*first, *last) if (rule := self._as_it_runs(link))]
        if rules:
            outline.add(
                "The backward pass builds no Jacobian. "
                f"A rule gives its product with the gradient {self._delta} directly:"
            )
            outline.add(*rules)

    def _local(self, link: Link) -> None:
        entries, structure = _entries(link), self._structure(link)
        notes = notes_on([edge for edge in link if edge.notes])
        result, source = link[0].result, link[0].source
        if all(edge.is_elementwise for edge in link) and result.shape == source.shape != ():
            notes += (f"It is diagonal: each entry of {result.name} uses one of {source.name}.",)
        if entries is None:
            notes += (f"shape: {shape_word((result.value.size, source.value.size))}",)
        forms = [] if structure is None else [structure]
        self.outline.add(self._equation(self._name(link), forms, entries, notes))

    def _product(self, wrt: Variable) -> None:
        root = self.record.root
        seeds = (one_hot(root.value, index) for index in np.ndindex(root.shape))
        entries = np.array([np.ravel(run_pass(root.node, seed)[wrt.node]) for seed in seeds])
        paths = self.record.linked_paths(wrt, _PATHS, _FACTORS) or []
        forms = (
            [_over_paths([[self._name(link) for link in path] for path in paths])] if paths else []
        )
        structures = [
            [self._structure(link) or self._name(link) for link in path] for path in paths
        ]
        forms += [_over_paths(structures)] if paths else []
        self.outline.add("Multiply them along each path, and add across paths.")
        name = derivative_name(root, wrt, entries)
        self.outline.add(self._equation(name, forms, entries, ()))

    def _as_it_runs(self, link: Link) -> Equation | None:
        """δᵀ·J, and the rule that it comes to."""
        if not _joins_vectors(link):
            return None
        delta, rule = self._rule(link)
        row, structure = combine("T", delta), self._structure(link)
        forms = [combine("@", row, structure)] if structure else []
        name = combine("chain", row, self._name(link))
        value = sum(edge.contribution for edge in link)
        return Equation(name, (*forms, combine("T", rule)), value, shows_value=False)

    def _rule(self, link: Link) -> tuple[Formula, Formula]:
        """The gradient that arrives, and what the link makes of it."""
        delta = symbol(self._delta, link[0].upstream)
        return delta, combine("+", *(edge.applied_to(delta) for edge in link))

    def _structure(self, link: Link) -> Formula | None:
        if not _joins_vectors(link):
            return None
        delta, rule = self._rule(link)
        return jacobian_of(rule, delta)

    def _name(self, link: Link) -> Formula:
        edge = link[0]
        if (edge.result, edge.source) not in self._names:
            name = derivative_name(edge.result, edge.source, _entries(link))
            self._names[edge.result, edge.source] = (
                combine("direct", name) if edge.is_partial else name
            )
        return self._names[edge.result, edge.source]

    def _equation(
        self, name: Formula, forms: list[Formula], entries: Any, notes: tuple[str, ...]
    ) -> Equation:
        if entries is not None:
            forms = [*forms, matrix(entries, self.write.digits)]
        return Equation(name, tuple(forms), entries, notes, shows_value=False)


def _joins_vectors(link: Link) -> bool:
    return len(link[0].result.shape) == len(link[0].source.shape) == 1


def _entries(link: Link) -> Any:
    """A local Jacobian, column by column, unless it is too large to show."""
    result, source = link[0].result, link[0].source
    if max(result.value.size, source.value.size) > SIDE:
        return None
    tangents = (one_hot(source.value, index) for index in np.ndindex(source.shape))
    return np.array([np.ravel(sum(edge.jvp(t) for edge in link)) for t in tangents]).T


def _over_paths(paths: list[list[Formula]]) -> Formula:
    return combine("+", *(combine("chain", *path) for path in paths))
