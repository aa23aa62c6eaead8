"""Writes one op as a formula, from its `notation` and the formulas of its arguments."""

import ast
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from minigrad.ops.logic import gate
from minigrad.ops.op import Op
from minigrad.study.formula import CONDITIONS, Formula, call, combine, literal, word

_OPERATORS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.MatMult: "@",
    ast.BitAnd: "&", ast.BitOr: "|", ast.USub: "neg", ast.Invert: "~", ast.Lt: "<", ast.LtE: "<=",
    ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
}  # fmt: skip


def written(op: Op, parts: Sequence[Formula], shape: tuple[int, ...]) -> Formula:
    """The formula of ``op`` applied to ``parts``, whose result has ``shape``."""
    parts = [
        combine("[?]", part) if part.kind in CONDITIONS and i in op.operands else part
        for i, part in enumerate(parts)
    ]
    if op is gate:
        return combine("*", parts[0], combine("[?]", parts[1]))
    arguments = _by_name(op, parts)
    try:
        made = _read(_parsed(op.notation), arguments, op)
    except (SyntaxError, KeyError):  # the notation is not a formula that we can print
        made = call(op.name, *_listed(arguments, list(arguments), op))
    return made if made in parts else replace(made, shape=shape)


def setting(x: Any, array: Callable[[Any], Formula]) -> Formula:
    """An argument that is not a Value: a number, an array, an axis, an index."""
    if isinstance(x, np.ndarray) and x.ndim:
        return array(x)
    if isinstance(x, int | float | np.number | np.bool_ | np.ndarray) and type(x) is not bool:
        return literal(x, 15 if isinstance(x, int | np.integer) and abs(x) > 999_999 else 6)
    if isinstance(x, slice):
        ends = ["" if n is None else str(n) for n in (x.start, x.stop, x.step)]
        return word(":".join(ends if ends[2] else ends[:2]))
    spelling = "..." if x is ... else getattr(x, "__name__", None) or repr(x)
    return replace(word(spelling), value=x)


@functools.cache
def _parsed(notation: str) -> ast.expr:
    return ast.parse(notation.strip(), mode="eval").body


def _by_name(op: Op, parts: Sequence[Formula]) -> dict[str, Sequence[Formula]]:
    """The arguments that each parameter took: one, or any number for a starred one."""
    return {
        name: parts[i:] if parameter.kind is parameter.VAR_POSITIONAL else parts[i : i + 1]
        for i, (name, parameter) in enumerate(op.signature.parameters.items())
    }


def _read(tree: ast.expr, arguments: dict[str, Sequence[Formula]], op: Op) -> Formula:
    def read(tree: ast.expr) -> Formula:
        return _read(tree, arguments, op)

    match tree:
        case ast.Name(name):
            return arguments[name][0] if arguments.get(name) else word(name)
        case ast.Constant(int() | float() as value):
            return literal(value)
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
            return combine(_OPERATORS[type(sign)], read(left), read(right))
        case ast.UnaryOp(unary, operand):
            return combine(_OPERATORS[type(unary)], read(operand))
        case ast.Attribute(operand, "T"):
            return combine("T", read(operand))
        case ast.Subscript(operand, ast.Name(key)):
            return Formula("index", (read(operand), *(arguments[key] or [word("()")])))
        case ast.Call(ast.Name(name), args, []):
            if all(isinstance(arg, ast.Name) and arg.id in arguments for arg in args):
                parts = _listed(arguments, [ast.unparse(arg) for arg in args], op)
            else:
                parts = list(map(read, args))
            return call(name, *parts, shape=combine("list", *parts).shape if parts else ())
    raise KeyError(tree)


def _listed(arguments: dict[str, Sequence[Formula]], names: list[str], op: Op) -> list[Formula]:
    """The arguments of a call. Settings go by name, and those that say nothing are left out."""
    if op.name in ("stack", "concatenate") and names == ["parts_and_axis"]:
        *parts, axis = arguments[names[0]]
        return [Formula("list", tuple(parts)), *[Formula("keyword", (axis,), "axis")] * bool(axis.value)]  # fmt: skip
    listed: list[Formula] = []
    for name in names:
        parts = list(arguments[name])
        if name == "key":
            listed.append(Formula("index", (word("at"), *(parts or [word("()")]))))
        elif name not in ("axis", "keepdims", "ddof") or len(parts) != 1:
            listed += parts
        elif not _says_nothing(name, parts[0].value, listed, op):
            one = isinstance(axes := parts[0].value, tuple) and len(axes) == 1
            listed.append(Formula("keyword", (literal(axes[0]) if one else parts[0],), name))
    return listed


def _says_nothing(name: str, value: Any, before: list[Formula], op: Op) -> bool:
    if name != "axis":
        return not np.any(value)
    every_axis = tuple(range(len(before[0].shape))) if before else None
    return isinstance(value, tuple) and value == every_axis and op.name != "roll"
