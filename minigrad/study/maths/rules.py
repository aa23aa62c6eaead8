"""Finds the formula of a derivative by running the real rules on stand-ins, and reading the graph.

The ops between two variables are copied into a chain of their own, and the backward loop runs over
it on Values. Nothing here knows a derivative.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Sequence
from contextvars import Context
from dataclasses import replace
from typing import Any

import numpy as np

from minigrad.calculus.forward_mode import push_forward
from minigrad.engine.graph import node, numbers_of, saved_of, sources_of, wrap
from minigrad.engine.higher_order import pass_on_values
from minigrad.engine.kinds import keep_constants
from minigrad.engine.numbers import FLOATS
from minigrad.engine.value import Value
from minigrad.ops.arithmetic import divide
from minigrad.ops.indexing import scatter
from minigrad.ops.logic import _where, gate
from minigrad.ops.op import Op, Rule, Tensor
from minigrad.ops.shapes import _reshape
from minigrad.study.maths.formula import Formula, call, combine, literal
from minigrad.study.maths.notation import setting, written, written_rule
from minigrad.study.maths.simplify import has_factor, simplified
from minigrad.study.maths.tensors import lined_up, repeated, unrepeated

#: Ops from a result back to one input: each node, with the position of the input that leads on.
Chain = Sequence[tuple[Any, int]]


def _transposed(pulled: Tensor, g: Value, tangent: Tensor) -> Tensor:
    """A rule is linear in ``g``: it gives Jᵀ·g. So its own gradient by ``g`` is J·tangent."""
    grads = pass_on_values(pulled, tangent) if isinstance(pulled, Value) else {}
    return grads.get(g, np.zeros_like(numbers_of(g))[()])


def _copied(
    chain: Chain, change: Callable[[Op], Op], numbers: Any
) -> tuple[Value, Value, dict[Value, Value]]:
    """The chain as a graph of its own: its end, its input, and the original of each node.

    With ``numbers``, all of its nodes have those, and so the same shape.
    """
    last, position = chain[-1]
    source = end = wrap(saved_of(last)[position + 1] if numbers is None else numbers, True)
    originals = {}
    for original, position in reversed(chain):
        inputs = tuple(end if i == position else None for i in range(len(sources_of(original))))
        out, *arguments = saved_of(original)
        saved = (out if numbers is None else numbers, *arguments)
        end = node(change(original.op), inputs, saved, True)
        originals[end] = original
    return end, source, originals


def _apart(run: Callable[[], Tensor]) -> Tensor:
    """Run rules in a new context, so that no_grad and the like do not apply."""
    context = Context()
    context.run(keep_constants.set, True)
    return context.run(run)


class Tracing:
    """``terms(node)`` gives the formulas of a node's ``(out, *arguments)``; ``array`` names one.

    A formula leaves out the cases that did not arise, unless it is to hold ``in_general``.
    """

    def __init__(
        self,
        terms: Callable[[Value], list[Formula]],
        array: Callable[[Any], Formula],
        in_general: bool = False,
    ) -> None:
        self.in_general = in_general
        self.terms = terms
        self.array = array
        self.formulas: dict[Value, Formula] = {}

    def gradient(self, chain: Chain, upstream: Formula, seed: Any, summing: bool = True) -> Tensor:
        """What the chain makes of the gradient ``seed``, as a graph for `formula` to read.

        Without ``summing`` the input counts as having the result's shape, so no axis is summed.
        """
        return _apart(lambda: self._pulled(chain, self.stand_in(seed, upstream), summing))

    def tangent(self, chain: Chain, tangent: Formula) -> Tensor:
        """What the chain makes of its input's ``tangent``, as a graph for `formula` to read."""
        return _apart(lambda: self._pushed(chain, self.stand_in(tangent.value, tangent)))

    def _pushed(self, chain: Chain, tangent: Tensor) -> Tensor:
        for k, (link, i) in enumerate(chain):
            if i < len(link.op.tangent_notation):
                arriving = self._pushed(chain[k + 1 :], tangent)
                return self._pushed(chain[:k], self._pushed_by_notation(link, i, arriving))
        if not chain:
            return tangent
        g = wrap(np.ones_like(saved_of(chain[0][0])[0])[()], True)
        return _transposed(self._pulled(chain, g), g, tangent)

    def _pushed_by_notation(self, link: Any, i: int, tangent: Tensor) -> Tensor:
        notation = link.op.tangent_notation[i]
        shown = written_rule(link.op, notation, self.formula(tangent), self.terms(link), link.shape)
        numbers = numbers_of(push_forward(link, i, numbers_of(tangent)))
        return self.stand_in(numbers, shown or literal(numbers))

    def _pulled(self, chain: Chain, g: Value, summing: bool = True) -> Tensor:
        end, source, originals = _copied(chain, self.as_shown, None if summing else numbers_of(g))
        return pass_on_values(end, g, lambda n: self.arguments(originals[n]))[source]

    def stand_in(self, numbers: Any, formula: Formula, is_operand: bool = True) -> Value:
        value = wrap(numbers, is_operand and numbers.dtype in FLOATS)
        self.formulas[value] = _known(formula, numbers)
        return value

    def arguments(self, original: Any) -> tuple[Any, ...]:
        """What a node's rules take, with a stand-in for each Value and array."""
        seen = zip(
            (original, *sources_of(original)), saved_of(original), self.terms(original), strict=True
        )
        stand_ins = (
            self.stand_in(numbers, term, i < 0 or i in original.op.operands)
            if value is not None or isinstance(numbers, np.ndarray)
            else numbers
            for i, (value, numbers, term) in enumerate(seen, -1)
        )
        return tuple(stand_ins)

    def as_shown(self, op: Op) -> Op:
        """The op, with a formula for each rule that cannot or should not be read from its code."""
        if op.built_in and not op.rule_notation:
            return op
        wrapper = self.by_notation if op.built_in else self.traced_or_named
        op = copy.copy(op)
        op.rules = tuple(
            rule and functools.partial(wrapper, op, i, rule) for i, rule in enumerate(op.rules)
        )
        return op

    def by_notation(self, op: Op, i: int, rule: Rule, g: Tensor, *rest: Any) -> Tensor:
        result = rule(g, *rest)
        if i < len(op.rule_notation):
            terms = list(map(self.formula, rest))
            shown = written_rule(
                op, op.rule_notation[i], self.formula(g), terms, terms[i + 1].shape
            )
            if shown is not None:
                self.formulas[result] = _known(shown, numbers_of(result))
        return result

    def traced_or_named(self, op: Op, i: int, rule: Rule, g: Tensor, *rest: Any) -> Tensor:
        """A user's rule may work on arrays alone. Its formula is then a name, such as f′(x)."""
        try:
            return rule(g, *rest)
        except TypeError:
            name = f"{op.name}′{i + 1 if len(op.operands) > 1 else ''}"
        parts = [self.formula(x) for x in (g, *rest)]
        upstream, *numbers = map(numbers_of, (g, *rest))
        if op.elementwise:
            slope = rule(np.ones_like(upstream)[()], *numbers)
            return g * self.stand_in(slope, call(name, *parts[2:], shape=slope.shape))
        given = rule(upstream, *numbers)
        return self.stand_in(given, call(name, parts[0], *parts[2:], shape=given.shape))

    def formula(self, x: Any) -> Formula:
        """Read a graph that rules built. It is only as deep as a few rules."""
        if not isinstance(x, Value):
            return setting(x, self.constant)
        if x not in self.formulas:
            self.formulas[x] = (
                _known(self.read(x), numbers_of(x)) if x.op else self.formula(numbers_of(x))
            )
        return self.formulas[x]

    def constant(self, x: Any) -> Formula:
        if x.size and x.dtype in FLOATS and (x == x.flat[0]).all():
            return repeated(literal(x.flat[0]), x.shape)
        return self.array(x)

    def read(self, x: Any) -> Formula:
        op, pairs = x.op, zip(sources_of(x), saved_of(x)[1:], strict=True)
        arguments = [plain if value is None else value for value, plain in pairs]
        if not self.in_general and (shortcut := self.branch_taken(x, arguments)) is not None:
            return repeated(unrepeated(shortcut), x.shape)
        parts = list(map(self.formula, arguments))
        if op is _where and parts[2] == literal(0):  # the entries that were selected
            mask, inner = combine("[?]", parts[0]), unrepeated(parts[1])
            masked = inner if has_factor(inner, mask) else simplified(combine("*", inner, mask))
            return repeated(masked, x.shape)
        if op.is_view and not unrepeated(parts[0]).shape:  # all its entries are the same
            return repeated(unrepeated(parts[0]), x.shape)
        if op is scatter and all(key in (None, ..., slice(None)) for key in _plain_keys(parts)):
            return simplified(written(_reshape, parts, x.shape))
        if op is scatter and x.size == 1 and not parts[0].shape:  # there is only one place for it
            return repeated(parts[0], x.shape)
        if not op.elementwise:
            return simplified(written(op, parts, x.shape))
        parts = [lined_up(unrepeated(part), x.shape) for part in parts]  # arithmetic broadcasts
        return repeated(simplified(written(op, parts, combine("list", *parts).shape)), x.shape)

    def branch_taken(self, x: Any, arguments: list[Any]) -> Formula | None:
        """What is left of a step that provides for a special case, if that did not arise."""
        numbers = saved_of(x)[1:]
        if x.op is _where and (np.all(numbers[0]) or not np.any(numbers[0])):
            return self.formula(arguments[1 if np.all(numbers[0]) else 2])
        if x.op is gate and self.formula(arguments[1]).kind == "==" and not np.any(numbers[1]):
            return literal(0)  # the share of a tie
        if x.op is divide and _is_a_count(self.formula(arguments[1])) and np.all(numbers[1] == 1):
            return self.formula(arguments[0])  # shared among the winners, of which there is one
        return None


def _is_a_count(f: Formula) -> bool:
    f = unrepeated(f)
    return f.kind == "along" and f.name == "sum" and f.parts[0].kind == "[?]"


def _plain_keys(parts: list[Formula]) -> list[Any]:
    """The index of a scatter, with 0 for any part that picks entries."""
    return [part.value if part.kind == "word" else 0 for part in parts[2:]]


def _known(f: Formula, numbers: Any) -> Formula:
    """A formula with its value. But x[i] with a value would pass for a symbol of its own."""
    return replace(f, value=numbers) if f.value is None and f.kind != "index" else f
