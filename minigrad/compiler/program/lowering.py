"""From a traced program to instructions.

No op has a rule here for what it means: we follow the NumPy calls of its forward function. So a
new op is lowered as soon as it is defined, provided that those are ufuncs or in functions.py.
"""

from __future__ import annotations

import functools
import inspect
from typing import Any

import numpy as np

from minigrad.compiler.program import passes
from minigrad.compiler.program.builder import Builder, CannotLower
from minigrad.compiler.program.expressions import (
    Argument,
    Expression,
    Term,
    call,
    items_of,
    substituted,
    ufunc_of,
)
from minigrad.compiler.program.functions import RULES, VIEWS
from minigrad.compiler.program.graph import Listing, Node, TensorType
from minigrad.compiler.program.indexing import scattered
from minigrad.compiler.program.instructions import Program, View, ufunc_named
from minigrad.compiler.program.symbols import expression_of
from minigrad.ops.indexing import scatter


def lowered(listing: Listing) -> Program:
    """The same program as instructions. `CannotLower` names the first op that has none."""
    builder = Builder()
    values: dict[Node, Any] = {x: builder.empty(x.shape, x.dtype) for x in listing.inputs}
    inputs = list(values.values())

    def value_of(x: Any) -> Any:
        return values.get(x, x.constant) if type(x) is Node else x

    for node in listing.nodes:
        try:
            values[node] = lower_node(builder, node, list(map(value_of, node.args)))
        except CannotLower as error:
            raise CannotLower(f"{node.op.name} has no instructions, because of {error}") from None
    # Outputs are copies, so that each has a buffer of its own. Most of those copies go again.
    outputs = [builder.full(x.shape, value_of(x), x.dtype) for x in listing.results]
    program = Program(builder.buffers, inputs, builder.instructions, outputs, builder.valid)
    return passes.without_dead_code(program)


@np.errstate(all="ignore")
def lower_node(builder: Builder, node: Node, args: list[Any]) -> Any:
    """The node's result, where ``args`` has a View or known numbers for each of its operands."""
    if node.op.is_identity:
        return builder.cast(args[0], node.dtype)
    if node.op is scatter:
        return scattered(builder, builder.cast(args[0], node.dtype), node.shape, tuple(args[2:]))
    expression = expression_of(node, on_entries=True)
    if expression is None:
        raise CannotLower("code that needs its actual numbers")
    return _evaluated(builder, expression, args)


@np.errstate(all="ignore")
def passes_its_checks(node: Node, args: list[Any]) -> bool:
    """Whether the node's instructions would leave a program valid, given these numbers."""
    expression = expression_of(node, on_entries=True)
    if expression is not None and expression.assumptions:
        try:
            _evaluated(Builder(), expression, args)
        except CannotLower:
            return False
    return True


def _evaluated(builder: Builder, expression: Expression, args: list[Any]) -> Any:
    values: dict[Term, Any] = {}

    def value_of(x: Any) -> Any:
        if type(x) is Argument:
            return args[x.position]
        return values[x] if type(x) is Term else x

    for term in expression.terms:
        given, keywords = substituted((term.args, term.keywords), value_of)
        if View in map(type, items_of((given, keywords))):
            values[term] = _lower_term(builder, term, given, keywords)
        else:
            values[term] = call(term.function, given, keywords)
    for term, outcome in expression.assumptions:
        builder.require(values[term] if outcome else builder.apply(np.logical_not, values[term]))
    return value_of(expression.result)


def _lower_term(builder: Builder, term: Term, args: Any, keywords: dict[str, Any]) -> View:
    function = ufunc_of(term.function)
    name = function if type(function) is str else function.__name__
    if function in VIEWS and View not in map(type, items_of((args[1:], keywords))):
        result = builder.viewed(args[0], lambda x: call(function, (x, *args[1:]), keywords))
    elif function in RULES:
        try:
            _signature(RULES[function]).bind(builder, term.type, *args, **keywords)
        except TypeError:
            raise CannotLower(f"an option of {name}") from None
        result = RULES[function](builder, term.type, *args, **keywords)
    elif type(function) is np.ufunc and not function.signature and not keywords:
        result = _ufunc(builder, function, term, args)
    else:
        raise CannotLower(name)
    result = builder.cast(result, term.type.dtype)
    return result if result.shape == term.type.shape else builder.reshaped(result, term.type.shape)


_signature = functools.cache(inspect.signature)


def _ufunc(builder: Builder, ufunc: np.ufunc, term: Term, args: Any) -> Any:
    if ufunc_named(ufunc.__name__) is not ufunc:
        raise CannotLower(f"the ufunc {ufunc.__name__}")
    if ufunc is np.power and type(args[1]) in (int, float) and term.type.dtype.kind == "f":
        x = builder.cast(args[0], term.type.dtype)
        if args[1] == 2:
            return builder.apply(np.multiply, x, x)
        if args[1] == -1:
            return builder.apply(np.divide, 1, x)
        if args[1] == 0.5 and x.shape:  # as NumPy does for arrays, which differs from pow at −∞
            return builder.apply(np.sqrt, x)
    if ufunc is np.square:
        return builder.apply(np.multiply, args[0], args[0])
    return builder.apply_as(ufunc, tuple(map(_promotes_as, term.args)), args)


def _promotes_as(x: Any) -> Any:
    """A dtype's name, or ``int`` or ``float`` for a Python number."""
    _, dtype, weak = x.type if type(x) in (Term, Argument) else TensorType.of(x)
    if weak and dtype.kind != "b":
        return float if dtype.kind == "f" else int
    return dtype.name
