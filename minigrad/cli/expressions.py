"""One syntax tree as ops on Values. Only the kinds of node listed here are run."""

from __future__ import annotations

import ast
import difflib
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from minigrad import ops
from minigrad.cli.functions import FUNCTIONS, function
from minigrad.cli.statements import DECIMAL_COMMA, Expression
from minigrad.cli.tokens import FormulaError, key, number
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

Step = tuple[Callable[..., Tensor], list[ast.expr]]


@np.errstate(all="ignore")  # ln 0 is a result, which `diagnose` explains
def evaluate(expression: Expression, variables: Mapping[str, Value]) -> tuple[Tensor, int]:
    """A Value, or plain numbers if no variable is named; and how many entries were computed."""
    results: dict[ast.expr, Tensor] = {}
    total = 0
    for node, (compute, operands) in _in_order(expression, variables):
        arguments = [results.pop(operand) for operand in operands]
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
            _check_product(expression, node, *arguments)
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
    if compute is ops.where or compute is ops.clip:  # three operands can broadcast to n³ entries
        shape = np.broadcast_shapes(*map(_shape, arguments))
        if math.prod(shape) > MAX_ENTRIES:
            return np.broadcast_to(0, shape)
    if any(isinstance(x, Value) for x in arguments):
        return compute(*arguments)
    # Python's own numbers would raise at 1/0, and fill the memory at 9^9^9.
    result = compute(*(np.asarray(x, np.float64)[()] for x in arguments))
    if isinstance(result, Value) or np.ndim(result):
        return result
    result = float(result)
    return int(result) if result.is_integer() and 0 < abs(result) < 2**31 else result


def _in_order(
    expression: Expression, variables: Mapping[str, Value]
) -> Iterator[tuple[ast.expr, Step]]:
    """Each node after its operands, from left to right, without recursion."""
    steps, waiting = [], [expression.tree]
    while waiting:
        node = waiting.pop()
        step = _step(expression, node, variables)
        steps.append((node, step))
        waiting += step[1]
    return reversed(steps)


def _step(expression: Expression, node: ast.expr, variables: Mapping[str, Value]) -> Step:
    """What computes a node, and from which others."""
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
        case ast.Call(ast.Name(), arguments, []):
            return _function(expression, node), arguments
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


def _has_decimal_commas(expression: Expression, entries: list[ast.expr]) -> bool:
    """True of [0,5, 1,5], where only some commas have a space after them."""
    pairs = itertools.pairwise(entries)
    spaced = any(expression.first(b).start > expression.last(a).end + 1 for a, b in pairs)
    return spaced and any(_commas_between_digits(expression, entries))


def _commas_between_digits(expression: Expression, parts: list[ast.expr]) -> list[bool]:
    """For each comma, whether it has a whole number hard against it on both sides, as in 0,5."""
    pairs = ((expression.last(a), expression.first(b)) for a, b in itertools.pairwise(parts))
    return [a.text.isdecimal() and b.kind == "number" and b.start == a.end + 1 for a, b in pairs]


def _function(expression: Expression, call: ast.Call) -> Callable[..., Tensor]:
    name = expression.first(call.func)
    forms = function(name.text)
    if forms is None:
        close = difflib.get_close_matches(name.text.lower()[:30], FUNCTIONS, 1)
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


def _check_product(expression: Expression, product: ast.BinOp, left: Tensor, right: Tensor) -> None:
    """Refuse a product that two readers would take in two ways."""
    sign = expression.after(product.left)
    if sign.text not in ("*", "⊙", "∘") and _shape(left) and _shape(right):
        problem = "write @ for a matrix or dot product, or * to multiply entry by entry"
        raise expression.error(problem, product)
    node = product.left
    while not sign.text and not expression.is_bracketed(node):
        match node:
            case ast.BinOp(op=ast.Div()):
                problem = "a/bc can be read in two ways: write (a/b)*c or a/(b*c)"
                raise expression.error(problem, product)
            case ast.BinOp(op=ast.Pow()) if expression.last(node).kind != ")":
                problem = "a^bc can be read in two ways: write (a^b)*c or a^(b*c)"
                raise expression.error(problem, product)
            case ast.BinOp(right=inner) | ast.UnaryOp(operand=inner):
                node = inner
            case _:
                return
