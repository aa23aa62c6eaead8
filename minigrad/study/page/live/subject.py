"""A subject that gives tags in place of numbers, and writes slots in place of their text."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from minigrad import ops
from minigrad.engine.graph import sources_of
from minigrad.engine.listening import BackwardStep
from minigrad.engine.masks import selects
from minigrad.engine.value import Value
from minigrad.ops.op import Tensor
from minigrad.study.maths import text
from minigrad.study.maths.digits import products_added
from minigrad.study.maths.formula import Formula, symbol
from minigrad.study.page.live.causes import Causes
from minigrad.study.page.live.places import Places, place_of
from minigrad.study.page.live.programs import NotLive
from minigrad.study.page.live.replay import Replay
from minigrad.study.page.live.slots import Slots
from minigrad.study.pictures.subject import Subject
from minigrad.study.record import conventions
from minigrad.study.record.variables import Edge, Variable

_WITHDRAWN = "(this line is only for the recorded inputs)"
_ON_A_CARD = "by convention"

Case = tuple[Any, str]  # the tag of a count, and what is so unless that is 0


@dataclass(frozen=True, eq=False, kw_only=True)
class LiveSubject(Subject):
    slots: Slots

    @property
    def places(self) -> Places:
        return self.slots.places

    @property
    def replay(self) -> Replay:
        return self.slots.places.replay

    # Numbers

    def value(self, variable: Variable) -> Any:
        return self.places.of(self.replay.value(variable.node))

    @functools.cached_property
    def _by_symbol(self) -> dict[Formula, Variable]:
        return {variable.symbol: variable for variable in self.record.variables}

    def value_of(self, symbol: Formula) -> Any:
        if symbol in self._by_symbol:
            return self.value(self._by_symbol[symbol])
        if symbol.kind != "name":
            raise NotLive(f"the page cannot follow {symbol}")
        return self.places.of(symbol.value)  # a plain array, or π

    def gradient(self, variable: Variable) -> Any:
        return (
            None if variable.grad is None else self.places.tags(self.replay.gradient, variable.node)
        )

    @functools.cached_property
    def _tangents(self) -> dict[Value, Tensor]:
        return self.replay.traced(self.replay.tangents, self.wrt, self.entry)

    def tangent(self, variable: Variable) -> Any:
        return self.places.of(self._tangents[variable.node]) if variable in self.between else None

    def derivative(self, variable: Variable) -> Any:
        return self.tangent(variable) if self.is_forward else self.gradient(variable)

    def followed(self, variable: Variable) -> Any:
        """None, for the page marks them itself."""
        return np.zeros(variable.shape, bool)

    def multiplier(self, edge: Edge) -> Any:
        return self.places.tags(self.replay.multiplier, edge)

    def _sum(self, *edges: Edge) -> Tensor:
        if self.is_forward:
            parts = [self.replay.pushed(e, self._tangents[e.source.node]) for e in edges]
        else:
            parts = list(map(self.replay.contribution, edges))
        return functools.reduce(ops.add, parts)

    def contribution(self, edge: Edge) -> Any:
        return self._added([edge])

    def total(self, edges: Sequence[Edge]) -> Any:
        variable = self.ends(edges[0])[1]
        is_all = len(edges) == len(self.arriving(variable))
        return self.derivative(variable) if is_all else self._added(edges)

    def _added(self, edges: Sequence[Edge]) -> Any:
        if self.is_forward:
            self.tangent(edges[0].source)  # traces do not nest, so that one must come first
        return self.places.tags(self._sum, *edges)

    def size(self, *arrays: Any) -> Any:
        return self.places.norm(*arrays)

    def recorded(self, x: Any) -> Any:
        return np.reshape([self.places.recorded[i] for i in place_of(np.ravel(x))], np.shape(x))[()]

    def kinks(self, node: Value) -> Any:
        return self.places.tags(self.replay.kinks, node)

    def rules_of(self, edge: Edge) -> Edge:
        return edge.in_general

    # Numbers as text

    def number(self, x: Any) -> str:
        return self.slots.number(x, self.digits)

    def brief(self, x: Any) -> str:
        return self.slots.number(x, self.asked_digits or 3)

    def numbers(self, x: Any) -> str:
        if not np.ndim(x):
            return self.number(x)
        if text.is_tiny(x):
            return f"[{', '.join(map(self.numbers, x))}]"
        return f"shape {text.shape_text(x.shape)}, norm {self.number(self.size(x))}"

    def factor(self, x: Any) -> str:
        return self.numbers(x) if np.ndim(x) else self.slots.number(x, self.digits, "signed")

    def with_numbers(self, formula: Formula, result: Any) -> str:
        return self.slots.equation(formula, result, self.digits).whole()

    def sum_of_products(self, terms: Sequence[Sequence[Any]], result: Any) -> str:
        return self.with_numbers(_as_formula(terms), result).replace("·", "×")

    def factors(self, terms: Sequence[Sequence[Any]], result: Any) -> list[str]:
        return self.slots.equation(_as_formula(terms), result, self.digits, alike=True).factors()

    # Sentences that depend on numbers

    def either(self, condition: Any, if_any: str, otherwise: str = "") -> str:
        room = max(len(if_any), len(otherwise))
        return self.slots.choice([(self.places.count(nonzero=condition), if_any)], otherwise, room)

    def paragraph(self, sentences: Sequence[str]) -> str:
        return self.slots.paragraph(sentences) if sentences else ""

    def as_recorded(self, words: str) -> str:
        room = min(max(len(words), len(_WITHDRAWN)), 90)
        return self.slots.choice([(self.places.changed(), _WITHDRAWN)], words, room)

    def notes(self, edge: Edge, before: str = "", after: str = "") -> list[str]:
        cases = (case for step in edge.inner_steps for case in self._conventions(step))
        return [self.slots.choice([(count, before + note + after)]) for count, note in cases]

    def notes_on_a_card(self, edge: Edge) -> str:
        """There is room for no sentence, and the step's arithmetic has it."""
        cases = [case for step in edge.inner_steps for case in self._corners(step.node)]
        return self._if_any(cases, _ON_A_CARD) if cases else ""

    def _if_any(self, cases: list[Case], words: str) -> str:
        return self.slots.choice([(count, words) for count, _ in cases], room=len(words))

    def _corners(self, node: Any) -> Iterator[Case]:
        """The kinks and jumps that a node may come to sit on."""
        if node.op.kink:
            count, places = self._counted(self.kinks(node))
            words = {"op": node.op.name, "convention": node.op.kink.convention}
            yield count, conventions.AT_A_KINK.format(places=places, **words)
        for source in filter(conventions.may_jump, sources_of(node)):
            count, places = self._counted(self.places.tags(self._is_level, source))
            yield count, conventions.AT_A_JUMP.format(places=places)

    def _is_level(self, comparison: Value) -> Tensor:
        left, right = self.replay.arguments(comparison)
        return ops.logical_and(ops.equal(left, right), ops.isfinite(left))

    def _counted(self, hits: Any) -> tuple[Any, str]:
        count = self.places.count(nonzero=hits)
        places = f" in {self.slots.number(count, 7)} of {hits.size} places"
        return count, places if hits.size > 1 else ""

    def _conventions(self, step: BackwardStep) -> Iterator[Case]:
        yield from self._corners(step.node)
        if not step.op.elementwise:
            return
        vjp, count = self.places.tags(self.replay.vjp, step), self.places.count
        upstream = self.places.tags(self.replay.gradient, step.node)
        vjp, upstream = np.broadcast_arrays(vjp, upstream)
        yield count(zero=vjp, spoiled=upstream), conventions.FLAT.format(op=step.op.name)
        if self._has_masks:
            unmasked = self.places.tags(self.replay.unmasked, step)
            hits = count(zero=vjp, nan=np.broadcast_to(unmasked, vjp.shape))
            yield hits, conventions.NOT_SELECTED.format(op=step.op.name)

    @functools.cached_property
    def _has_masks(self) -> bool:
        return any(node.op and selects(node) for node in self.record.graph.values)

    def by_slope(self, slope: Any, flat: str, rises: str, falls: str) -> str:
        count = self.places.count
        numbers = np.concatenate([np.ravel(self.value(v)) for v in self._on_paths] + [[slope]])
        nodes = [node for variable in self._on_paths for node in variable.nodes]
        doubts = [count(spoiled=numbers), *(hits for n in nodes for hits, _ in self._corners(n))]
        cases = [
            *((x, "") for x in doubts),
            (count(zero=slope), flat),
            (count(positive=slope), rises),
        ]
        return self.slots.choice(cases, falls, room=min(len(rises), 100))

    @functools.cached_property
    def _on_paths(self) -> list[Variable]:
        return self.record.between()

    def causes(self, variables: Sequence[Variable], phase: Literal["forward", "backward"]) -> str:
        return self.paragraph([self._causes.sentence(variable, phase) for variable in variables])

    @functools.cached_property
    def _causes(self) -> Causes:
        return Causes(self.slots, self.digits)


def _as_formula(terms: Sequence[Sequence[Any]]) -> Formula:
    return products_added([[symbol("", tags) for tags in term] for term in terms])
