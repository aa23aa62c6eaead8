"""Writes one op as a formula, from its `notation` and the formulas of its arguments."""

import ast
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from minigrad.ops.logic import gate
from minigrad.ops.op import Op
from minigrad.study.maths.formula import CONDITIONS, Formula, call, combine, literal, word

_OPERATORS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.MatMult: "@",
    ast.BitAnd: "&", ast.BitOr: "|", ast.USub: "neg", ast.Invert: "~", ast.Lt: "<", ast.LtE: "<=",
    ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
}  # fmt: skip

#: Settings that are written as keywords, each with the value that goes without saying.
_SETTINGS = dict.fromkeys(("axis", "stride", "eps"), np.nan)
_SETTINGS |= {"keepdims": 0, "ddof": 0, "padding": 0, "dilation": 1, "groups": 1}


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
        made = _read(_parsed(op.notation), arguments)
    except (SyntaxError, KeyError):  # the notation is not a formula that we can print
        made = call(op.name, *parts)
    if made.kind == "call" and (made.parts == tuple(parts) or made.name == op.name):
        is_own = made not in parts and (made.op is None or made.name == op.name)
        made = replace(made, op=op) if is_own else made  # Φ, or a primitive with any name
    return made if made in parts else replace(made, shape=shape)


def setting(x: Any, array: Callable[[Any], Formula]) -> Formula:
    """An argument that is not a Value: a number, an array, an axis, an index."""
    if isinstance(x, np.ndarray) and x.ndim:
        return array(x)
    if isinstance(x, np.bool_ | np.ndarray) and x.dtype == bool:
        x = bool(x)  # as a number, the condition [0] would look like a list
    if isinstance(x, int | float | np.number | np.ndarray) and type(x) is not bool:
        return literal(x, 17 if isinstance(x, int | np.integer) and abs(int(x)) > 999_999 else None)
    if isinstance(x, slice):
        ends = ["" if n is None else str(n) for n in (x.start, x.stop, x.step)]
        spelling = ":".join(ends if ends[2] else ends[:2])
    else:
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


def _read(tree: ast.expr, arguments: dict[str, Sequence[Formula]]) -> Formula:
    def read(tree: ast.expr) -> Formula:
        return _read(tree, arguments)

    match tree:
        case ast.Name(name):
            return arguments[name][0] if arguments.get(name) else word(name)
        case ast.Constant(int() | float() as value):
            return word(str(value)) if isinstance(value, bool) else literal(value)
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
            return combine(_OPERATORS[type(sign)], read(left), read(right))
        case ast.NamedExpr(ast.Name(stage), value):
            return replace(read(value), stage=stage)
        case ast.UnaryOp(unary, operand):
            return combine(_OPERATORS[type(unary)], read(operand))
        case ast.Attribute(operand, "T"):
            return combine("T", read(operand))
        case ast.Subscript(operand, ast.Name(key)):
            return Formula("index", (read(operand), *(arguments[key] or [word("()")])))
        case ast.Call(ast.Name(name), args, keywords):
            parts: list[Formula] = []
            for arg in args:
                is_parameter = isinstance(arg, ast.Name) and arg.id in arguments
                key = ast.unparse(arg)
                parts += (
                    _argument(name, key, arguments[key], parts) if is_parameter else [read(arg)]
                )
            parts += [Formula("keyword", (read(k.value),), k.arg or "") for k in keywords]
            return call(name, *parts, shape=combine("list", *parts).shape if parts else ())
    raise KeyError(tree)


def _argument(
    function: str, name: str, parts: Sequence[Formula], before: list[Formula]
) -> Sequence[Formula]:
    """How a parameter stands in a call. Settings go by name, or not at all if they say nothing."""
    if name == "parts_and_axis":
        *tensors, axis = parts
        return [Formula("list", tuple(tensors)), *[_keyword("axis", axis)] * bool(axis.value)]
    if name == "key":
        return [Formula("index", (word("at"), *(parts or [word("()")])))]
    if name not in _SETTINGS or len(parts) != 1 or parts[0].kind not in ("word", "number"):
        return parts
    value = parts[0].value
    if name == "axis":
        ndim = len(before[0].shape) if before else 0
        is_usual = value == tuple(range(ndim)) and function != "roll"
        is_usual = is_usual and (ndim < 2 or "softmax" not in function)
    else:
        is_usual = bool(np.all(np.array(value, object) == _SETTINGS[name]))
    return [] if is_usual else [_keyword(name, parts[0])]


def _keyword(name: str, part: Formula) -> Formula:
    is_one_axis = name == "axis" and isinstance(part.value, tuple) and len(part.value) == 1
    return Formula("keyword", (literal(part.value[0]) if is_one_axis else part,), name)
