"""Writes one op as a formula, from its `notation` and the formulas of its arguments."""

import ast
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from minigrad.ops import shapes
from minigrad.ops.logic import gate
from minigrad.ops.op import OPS, Op
from minigrad.study.maths import tensors, windows
from minigrad.study.maths.formula import (
    CONDITIONS,
    Formula,
    Shape,
    call,
    combine,
    keyword,
    literal,
    word,
)

_OPERATORS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.MatMult: "@",
    ast.BitAnd: "&", ast.BitOr: "|", ast.USub: "neg", ast.Invert: "~", ast.Lt: "<", ast.LtE: "<=",
    ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
}  # fmt: skip

#: Settings that are written as keywords, each with the value that goes without saying, if any.
_SETTINGS = {
    "axis": None, "stride": None, "eps": None, "keepdims": 0, "ddof": 0, "padding": 0,
    "dilation": 1, "groups": 1,
}  # fmt: skip


def written(op: Op, parts: Sequence[Formula], shape: Shape) -> Formula:
    """The formula of ``op`` applied to ``parts``, whose result has ``shape``."""
    parts = [
        combine("[?]", part) if part.kind in CONDITIONS and i in op.operands else part
        for i, part in enumerate(parts)
    ]
    if op.is_identity:
        return parts[0]
    if op.elementwise:
        parts = [tensors.lined_up(part, shape) for part in parts]
    if op is gate:
        return combine("*", parts[0], combine("[?]", parts[1]))
    if op is shapes._reshape:
        return windows.unbatched(parts[0], shape) or tensors.reshaped(parts[0], shape)
    if op is shapes._permute:
        return tensors.permuted(parts[0], parts[1].value)
    if op is shapes._transpose and len(shape) > 2:  # ᵀ swaps only the last two axes
        return tensors.permuted(parts[0], tuple(reversed(range(len(shape)))))
    if op is shapes._broadcast_to:
        return tensors.repeated(parts[0], shape)
    made = _Reader(op, parts, shape).formula(op.notation) or call(op.name, *parts)
    if made in parts:
        return made
    if made.kind == "call" and (made.name == op.name or (op.elementwise and made.op is None)):
        made = replace(made, op=op)  # for Φ, and for a primitive with the name of another op
    return replace(made, shape=shape)


def written_rule(
    op: Op, notation: str | None, g: Formula, terms: Sequence[Formula], shape: Shape
) -> Formula | None:
    """A rule by its notation, given the formulas of the op's ``(out, *arguments)``."""
    out, *parts = terms
    reader = _Reader(op, parts, shape)
    reader.arguments |= {"g": [g], "out": [out]}
    made = reader.formula(notation or "")
    return made and replace(made, shape=shape)


def setting(x: Any, array: Callable[[Any], Formula]) -> Formula:
    """An argument that is not a Value: a number, an array, an axis, an index."""
    if isinstance(x, np.ndarray) and x.ndim:
        return array(x)
    if isinstance(x, np.bool_ | np.ndarray) and x.dtype == bool:
        x = bool(x)  # as a number, the condition [0] would look like a list
    if isinstance(x, int | float | np.number | np.ndarray) and type(x) is not bool:
        is_long = isinstance(x, int | np.integer) and abs(int(x)) > 999_999
        return literal(x, 17 if is_long else None)
    if isinstance(x, slice):
        ends = ["" if n is None else str(n) for n in (x.start, x.stop, x.step)]
        spelling = ":".join(ends if ends[2] else ends[:2])
    else:
        spelling = "..." if x is ... else getattr(x, "__name__", None) or repr(x)
    return replace(word(spelling), value=x)


@functools.cache
def _parsed(notation: str) -> ast.expr:
    return ast.parse(notation.strip(), mode="eval").body


class _Reader:
    """Reads a notation, with the formulas of an op's arguments in place of their names."""

    def __init__(self, op: Op, parts: Sequence[Formula], shape: Shape) -> None:
        self.op = op
        self.shape = shape
        #: What each parameter took: one argument, or any number for a starred one
        self.arguments = {
            name: parts[i:] if parameter.kind is parameter.VAR_POSITIONAL else parts[i : i + 1]
            for i, (name, parameter) in enumerate(op.signature.parameters.items())
        }

    def formula(self, notation: str) -> Formula | None:
        """None if the notation is not a formula that we can print."""
        try:
            return self.read(_parsed(notation))
        except (SyntaxError, KeyError):
            return None

    def read(self, tree: ast.expr) -> Formula:
        match tree:
            case ast.Name(name):
                return self.arguments[name][0] if self.arguments.get(name) else word(name)
            case ast.Constant(int() | float() | str() as value):
                return setting(value, literal)
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return combine(_OPERATORS[type(sign)], self.read(left), self.read(right))
            case ast.UnaryOp(unary, operand):
                return combine(_OPERATORS[type(unary)], self.read(operand))
            case ast.NamedExpr(ast.Name(stage), named):
                return replace(self.read(named), stage=stage)
            case ast.Attribute(operand, "T"):
                return combine("T", self.read(operand))
            case ast.Subscript(operand, ast.Name(key)):
                key_parts = self.arguments[key] or [word("()")]
                return Formula("index", (self.read(operand), *key_parts))
            case ast.Call(ast.Name(name)):
                return self.layer(name, tree) or self.reduction(name, tree) or self.call(name, tree)
        raise KeyError(tree)

    def layer(self, name: str, tree: ast.Call) -> Formula | None:
        if not self.op.built_in or name not in windows.WORDS:
            return None
        if self.arguments.get("groups", [literal(1)]) != [literal(1)]:
            return None  # ⋆ cannot say that
        made: Formula = windows.WORDS[name](self.shape, *map(self.read, tree.args))
        return made

    def reduction(self, name: str, tree: ast.Call) -> Formula | None:
        op = OPS.get(name)
        if not (self.op.built_in and op and op.reduces and "keepdims" in op.signature.parameters):
            return None
        given = dict(zip(op.signature.parameters, map(self.read, tree.args), strict=False))
        given |= {str(entry.arg): self.read(entry.value) for entry in tree.keywords}
        x = given.pop(next(iter(given)))
        axis = given.pop("axis").value if "axis" in given else range(len(x.shape))
        keepdims = "keepdims" in given and bool(given.pop("keepdims").value)
        others = [f for key, part in given.items() for f in _as_setting(key, part)]
        return tensors.reduced(name, x, tuple(map(int, np.ravel(axis))), keepdims, *others)

    def call(self, name: str, tree: ast.Call) -> Formula:
        parts: list[Formula] = []
        for arg in tree.args:
            if isinstance(arg, ast.Name) and arg.id in self.arguments:
                parts += self.argument(arg.id, parts)
            else:
                parts.append(self.read(arg))
        parts += [keyword(entry.arg or "", self.read(entry.value)) for entry in tree.keywords]
        if self.op.built_in and name == "outer":
            return combine("outer", *parts)
        return call(name, *parts, shape=combine("list", *parts).shape if parts else ())

    def argument(self, name: str, before: list[Formula]) -> Sequence[Formula]:
        """How a parameter stands in a call."""
        parts = self.arguments[name]
        if name == "parts_and_axis":
            *joined, axis = parts
            listed = Formula("list", tuple(joined))
            return [listed, keyword("axis", axis)] if axis.value else [listed]
        if name == "key":
            return [Formula("index", (word("at"), *(parts or [word("()")])))]
        if name == "axis" and before and len(before[0].shape) == 1 and parts[0].value == (0,):
            return []  # a vector has no other
        return _as_setting(name, parts[0]) if len(parts) == 1 else parts


def _as_setting(name: str, part: Formula) -> list[Formula]:
    """A setting goes by its name, or not at all if it says nothing."""
    if name not in _SETTINGS or part.kind not in ("word", "number"):
        return [part]
    if _SETTINGS[name] is not None and np.all(np.array(part.value, object) == _SETTINGS[name]):
        return []
    is_one_axis = name == "axis" and isinstance(part.value, tuple) and len(part.value) == 1
    return [keyword(name, literal(part.value[0]) if is_one_axis else part)]
