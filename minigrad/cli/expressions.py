"""One syntax tree as ops on Values. Only the kinds of node listed here are run."""

from __future__ import annotations

import ast
import difflib
import functools
import inspect
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from minigrad import ops
from minigrad.cli import ambiguity
from minigrad.cli.functions import function, function_names
from minigrad.cli.syntax import Expression
from minigrad.cli.tokens import DECIMAL_COMMA, FormulaError, key, number
from minigrad.engine.value import Value, constant
from minigrad.ops.op import Tensor

MAX_ENTRIES = 1_000  # in one vector or matrix
CONSTANTS = {"e": math.e, "π": math.pi}

_OPERATORS: dict[type[ast.AST], Callable[..., Tensor]] = {
    ast.Add: ops.add,
    ast.Sub: ops.subtract,
    ast.Mult: ops.multiply,
    ast.Div: ops.divide,
    ast.Pow: ops.power,
    ast.MatMult: ops.matmul,
    ast.USub: ops.negative,
    ast.UAdd: lambda x: x,
    ast.Lt: ops.less,
    ast.LtE: ops.less_equal,
    ast.Gt: ops.greater,
    ast.GtE: ops.greater_equal,
    ast.Eq: ops.equal,
    ast.NotEq: ops.not_equal,
}

#: What computes a node, and from which others.
Recipe = tuple[Callable[..., Tensor], list[ast.expr]]


@np.errstate(all="ignore")  # ln 0 is a result, which `diagnose` explains
def evaluate(expression: Expression, variables: Mapping[str, Value]) -> tuple[Tensor, int]:
    """A Value, or plain numbers if no variable is named; and how many entries were computed."""
    results: dict[ast.expr, Tensor] = {}
    total = 0
    for node, (compute, operands) in _in_order(expression, variables):
        arguments = [results.pop(operand) for operand in operands]
        ambiguity.check(expression, node, list(map(_shape, arguments)), variables)
        try:
            results[node] = _run(compute, arguments)
        except (ValueError, TypeError, IndexError) as error:
            shapes = " and ".join(str(_shape(x)) for x in arguments[:3])
            problem = f"this cannot be computed from shape {shapes}: {str(error).strip()}"
            raise expression.error(problem, node) from None
        entries = math.prod(_shape(results[node]))
        total += entries * bool(operands)
        if entries > MAX_ENTRIES:
            raise expression.error(f"this goes past the limit of {MAX_ENTRIES:,} entries", node)
    return results[expression.tree], total


def _shape(x: Tensor) -> tuple[int, ...]:
    return getattr(x, "shape", ())


def _run(compute: Callable[..., Tensor], arguments: list[Tensor]) -> Tensor:
    values = [x for x in arguments if isinstance(x, Value)]
    if values and all(value.dtype == bool for value in values) and compute is not ops.where:
        # In a formula a comparison is 0 or 1, so (x > 0) + (x > 1) can be 2.
        arguments = [ops.astype(x, np.float64) if isinstance(x, Value) else x for x in arguments]
    if values:
        return compute(*arguments)
    # Python's own numbers would raise at 1/0, and fill the memory at 9^9^9.
    result = compute(*(np.asarray(x, np.float64)[()] for x in arguments))
    if isinstance(result, Value) or np.ndim(result):
        return result
    result = float(result)
    is_whole = result.is_integer() and 0 < abs(result) < 2**31
    return int(result) if is_whole else result


def _call(callee: Callable[..., Tensor], *arguments: Tensor) -> Tensor:
    shapes = list(map(_shape, arguments))
    if len(shapes) > 2 and math.prod(map(max, _axes_from_last(shapes))) > MAX_ENTRIES:
        raise ValueError(f"it would go past the limit of {MAX_ENTRIES:,} entries")
    is_column = len(shapes) == 1 and shapes[0][1:] == (1,)
    axis = inspect.signature(callee).parameters.get("axis") if is_column else None
    if axis is not None and axis.default == -1:
        return callee(*arguments, axis=0)  # the softmax of a column is taken down the column
    result = callee(*arguments)
    if isinstance(result, tuple | list):
        raise ValueError("this function has several results, and a formula takes one")
    if any(isinstance(x, Value) for x in arguments) and not isinstance(result, Value):
        return constant(result)  # as from argmax
    return result


def _axes_from_last(shapes: list[tuple[int, ...]]) -> Iterator[tuple[int, ...]]:
    return itertools.zip_longest(*map(reversed, shapes), fillvalue=1)


def _in_order(
    expression: Expression, variables: Mapping[str, Value]
) -> Iterator[tuple[ast.expr, Recipe]]:
    """Each node after its operands, from left to right, without recursion."""
    found, waiting = [], [expression.tree]
    while waiting:
        node = waiting.pop()
        compute, operands = _recipe(expression, node, variables)
        found.append((node, (compute, operands)))
        waiting += operands
    return reversed(found)


def _recipe(expression: Expression, node: ast.expr, variables: Mapping[str, Value]) -> Recipe:
    token = expression.first(node)
    match node:
        case ast.Constant():
            return functools.partial(float, number(token)), []
        case ast.Name():
            name = key(token.text)
            value = variables[name] if name in variables else constant(CONSTANTS[name], name)
            return lambda: value, []
        case ast.BinOp(ast.Name() as base, ast.Pow(), exponent) if (
            key(expression.first(base).text) == "e" and "e" not in variables
        ):
            return ops.exp, [exponent]
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            return _OPERATORS[type(operator)], [left, right]
        case ast.UnaryOp(sign, operand):
            return _OPERATORS[type(sign)], [operand]
        case ast.Call(args=[ast.Call() as inner]) if (
            token.is_bar and expression.first(inner).is_bar
        ):
            return _norm, inner.args
        case ast.Call(ast.Name(), arguments, []):
            return functools.partial(_call, _function(expression, node)), arguments
        case ast.Attribute(matrix, "T"):
            return ops.transpose, [matrix]
        case ast.Subscript(tensor, index):
            return functools.partial(_entry, _index(expression, index)), [tensor]
        case ast.List([ast.BinOp() as inner]) if expression.is_beside_arithmetic(node):
            return lambda x: x, [inner]  # square brackets that only group, as in −[a + b]
        case ast.List(entries) if entries:
            if _has_decimal_commas(expression, entries):
                problem = f"the spaces in this list suggest decimal commas: {DECIMAL_COMMA}"
                raise expression.error(problem, node)
            return lambda *items: ops.stack(items), entries
        case ast.Tuple(parts) if any(_commas_between_digits(expression, parts)):
            raise expression.error(DECIMAL_COMMA, node)
        case ast.Tuple([_, *_]):
            problem = "a comma is out of place: put ; between statements, and a vector in [ ]"
            raise expression.error(problem, node)
        case ast.Compare():
            raise expression.error("compare two things at a time", node)
    raise expression.error("a number or a name is missing here", node)


def _norm(x: Tensor) -> Tensor:
    return ops.linalg.norm(x) if _shape(x) else ops.abs(x)


def _has_decimal_commas(expression: Expression, entries: list[ast.expr]) -> bool:
    """True of [0,5, 1,5], where only some commas have a space after them."""
    pairs = itertools.pairwise(entries)
    spaced = any(expression.first(b).start > expression.last(a).end + 1 for a, b in pairs)
    return spaced and any(_commas_between_digits(expression, entries))


def _commas_between_digits(expression: Expression, parts: list[ast.expr]) -> list[bool]:
    """For each comma, whether it has a whole number hard against it on both sides, as in 0,5."""
    pairs = ((expression.last(a), expression.first(b)) for a, b in itertools.pairwise(parts))
    return [
        a.text.isdecimal() and b.kind == "number" and a.source.text[a.end : b.start] == ","
        for a, b in pairs
    ]


def _function(expression: Expression, call: ast.Call) -> Callable[..., Tensor]:
    name = expression.first(call.func)
    forms = function(name.text)
    if not forms:
        close = difflib.get_close_matches(name.text.lower()[:30], function_names(), 1)
        hint = f"did you mean {close[0]}?" if close else "`minigrad --help` lists the functions"
        raise FormulaError(f"{name.text[:30]} is not a known function or variable; {hint}", name)
    if len(call.args) not in forms:
        counts = " or ".join(map(str, sorted(forms)))
        problem = f"{name.text} takes {counts} argument{'s' * (counts != '1')}"
        problem += f", not {len(call.args)}"
        if any(_commas_between_digits(expression, call.args)):
            problem += f"; {DECIMAL_COMMA}"
        raise expression.error(problem, call)
    return forms[len(call.args)]


def _index(expression: Expression, index: ast.expr) -> tuple[int, ...]:
    parts = index.elts if isinstance(index, ast.Tuple) else [index]
    for part in parts:
        token = expression.first(part)
        if not (isinstance(part, ast.Constant) and token.text.isdecimal() and len(token.text) < 9):
            problem = "an index is a whole number from 0; for a product, write * before the ["
            raise expression.error(problem, part)
    return tuple(int(expression.first(part).text) for part in parts)


def _entry(index: tuple[int, ...], tensor: Any) -> Tensor:
    return tensor[index[0] if len(index) == 1 else index]
