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

from minigrad.engine.graph import node, numbers_of, saved_of, sources_of, wrap
from minigrad.engine.higher_order import pass_on_values
from minigrad.engine.kinds import keep_constants
from minigrad.engine.numbers import FLOATS
from minigrad.engine.value import Value
from minigrad.ops.logic import _where
from minigrad.ops.op import OPS, Op, Rule, Tensor
from minigrad.study.maths.formula import Formula, call, combine, literal, word
from minigrad.study.maths.notation import setting, written
from minigrad.study.maths.simplify import has_factor, simplified

#: Ops from a result back to one input: each node, with the position of the input that leads on.
Chain = Sequence[tuple[Any, int]]

#: Ops that only move entries about.
MOVES = frozenset(("getitem", "reshape", "transpose", "permute", "flip", "roll"))


def repeated(f: Formula, shape: tuple[int, ...]) -> Formula:
    return f if f.shape == shape else call("broadcast_to", f, word(str(shape)), shape=shape)


def unrepeated(f: Formula) -> Formula:
    return f.parts[0] if f.kind == "call" and f.name == "broadcast_to" else f


class Tracing:
    """``terms(node)`` gives the formulas of a node's ``(out, *arguments)``; ``array`` names one."""

    def __init__(
        self, terms: Callable[[Value], list[Formula]], array: Callable[[Any], Formula]
    ) -> None:
        self.terms = terms
        self.array = array
        self.formulas: dict[Value, Formula] = {}

    def gradient(self, chain: Chain, upstream: Formula, seed: Any, summing: bool = True) -> Tensor:
        """What the chain makes of the gradient ``seed``, as a graph for `formula` to read.

        Without ``summing`` the input counts as having the result's shape, so no axis is summed.
        """
        last, position = chain[-1]
        source = end = node(None, (), (saved_of(last)[position + 1] if summing else seed,), True)
        originals = {}
        for original, position in reversed(chain):
            inputs = (
                (None,) * position + (end,) + (None,) * (len(sources_of(original)) - position - 1)
            )
            saved = saved_of(original) if summing else (seed, *saved_of(original)[1:])
            end = node(self.forgiving(original.op), inputs, saved, True)
            originals[end] = original

        def run() -> Tensor:
            keep_constants.set(True)
            start = self.stand_in(seed, upstream)
            return pass_on_values(end, start, lambda n: self.arguments(originals[n]))[source]

        return Context().run(run)  # a new context, so that no_grad and the like do not apply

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

    def forgiving(self, op: Op) -> Op:
        """A user's rule may work on arrays alone. Its formula is then a name, such as f′(x)."""
        if OPS.get(op.name) is op:
            return op
        op = copy.copy(op)
        op.rules = tuple(
            rule and functools.partial(self.traced_or_named, op, i, rule)
            for i, rule in enumerate(op.rules)
        )
        return op

    def traced_or_named(self, op: Op, i: int, rule: Rule, g: Tensor, *rest: Any) -> Tensor:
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
        if op is _where and (np.all(saved_of(x)[1]) or not np.any(saved_of(x)[1])):
            taken = arguments[1 if np.all(saved_of(x)[1]) else 2]  # a guard: show the branch taken
            return repeated(unrepeated(self.formula(taken)), x.shape)
        parts = list(map(self.formula, arguments))
        if op is _where and parts[2] == literal(0):  # the entries that were selected
            mask, inner = combine("[?]", parts[0]), unrepeated(parts[1])
            masked = inner if has_factor(inner, mask) else simplified(combine("*", inner, mask))
            return repeated(masked, x.shape)
        if op.name == "broadcast_to":
            return repeated(unrepeated(parts[0]), x.shape)
        if op.name in MOVES and not unrepeated(parts[0]).shape:  # all its entries are the same
            return repeated(unrepeated(parts[0]), x.shape)
        if op.name == "reshape" and parts[0].shape == x.shape:
            return parts[0]
        if not op.elementwise:
            return simplified(written(op, parts, x.shape))
        parts = list(map(unrepeated, parts))  # arithmetic broadcasts by itself
        return repeated(simplified(written(op, parts, combine("list", *parts).shape)), x.shape)


def _known(f: Formula, numbers: Any) -> Formula:
    """A formula with its value. But x[i] with a value would pass for a symbol of its own."""
    return replace(f, value=numbers) if f.value is None and f.kind != "index" else f
