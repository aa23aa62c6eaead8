"""An op's forward function as source: an expression to fill in, or a function to print."""

from __future__ import annotations

import ast
import copy
import functools
import inspect
import operator
import textwrap
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from minigrad.compiler.program.graph import Node

# How tightly each kind of expression binds, from `a if b else c` up to names and calls
ANY, CONDITION, COMPARISON, UNARY, ATOM = 0, 1, 3, 10, 12
_BINDING: dict[type, int] = {
    ast.BitOr: 4, ast.BitXor: 5, ast.BitAnd: 6, ast.Add: 8, ast.Sub: 8, ast.Mult: 9, ast.Div: 9,
    ast.FloorDiv: 9, ast.Mod: 9, ast.MatMult: 9, ast.Pow: 11,
}  # fmt: skip

Text = tuple[str, int]  # an expression, and how tightly it binds


class Template(NamedTuple):
    text: str  # with a {} for each hole
    holes: tuple[tuple[int, int], ...]  # which argument goes there, and how tightly it must bind
    binding: int

    def fill(self, args: list[Text]) -> Text:
        parts = [args[i][0] if args[i][1] >= need else f"({args[i][0]})" for i, need in self.holes]
        return self.text.format(*parts), self.binding


def call(name: str, count: int) -> Template:
    return Template(
        f"{name}({', '.join(['{}'] * count)})", tuple((i, ANY) for i in range(count)), ATOM
    )


def subscript(key: tuple[Any, ...]) -> Template:
    """``x[:, i]``, where filling in the op's own ``x[key]`` would give ``x[slice(None), i]``."""
    parts, holes = [], [(0, ATOM)]
    for position, part in enumerate(key, 1):
        if type(part) is slice:
            bounds = part.start, part.stop, part.step
            text = ":".join("" if n is None else str(operator.index(n)) for n in bounds)
            parts.append(text.removesuffix(":"))
        elif part is ...:
            parts.append("...")
        else:
            parts.append("{}")
            holes.append((position, ANY))
    return Template(f"{{}}[{', '.join(parts) or '()'}]", tuple(holes), ATOM)


@functools.cache
def definition(function: Callable[..., Any]) -> ast.FunctionDef:
    """A function's syntax tree, without what only its readers and type checkers need."""
    tree: Any = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    tree.decorator_list, tree.returns = [], None  # the whole program runs under np.errstate
    for part in ast.walk(tree):
        if isinstance(part, ast.arg):
            part.annotation = None
    if (docstring := ast.get_docstring(tree)) is not None:
        tree.body[0].value.value = docstring.split("\n\n")[0]
    return tree  # type: ignore[no-any-return]


@functools.cache
def dependencies(function: Callable[..., Any]) -> dict[str, Any]:
    """The modules and functions that a function names, NumPy aside."""
    namespace = inspect.unwrap(function).__globals__
    names = [n for n in ast.walk(definition(function)) if isinstance(n, ast.Name)]
    used = sorted({n.id for n in names} - {"np", *local_names(function)})
    return {
        n: namespace[n] for n in used if isinstance(namespace.get(n), FunctionType | ModuleType)
    }


def local_names(function: Callable[..., Any]) -> tuple[str, ...]:
    code = inspect.unwrap(function).__code__
    return (*code.co_varnames, *code.co_cellvars)


@functools.cache
class _Tensor(NamedTuple):
    ndim: int


def inlined(node: Node) -> Template | None:
    """The forward function of a node as a template, if it is a single expression."""
    return _inlined(node.op.forward, *map(_fact, node.args))


def _fact(arg: Any) -> Any:
    """What a forward function may choose by: a number of axes, or a small exponent."""
    if type(arg) is Node:
        return _Tensor(len(arg.shape))
    return arg if type(arg) is int and 0 < arg < 5 else None


@functools.cache
def _inlined(function: Callable[..., Any], *facts: Any) -> Template | None:
    tree = definition(function)
    body = tree.body[1:] if ast.get_docstring(tree) else tree.body
    if len(body) != 1 or not isinstance(body[0], ast.Return) or dependencies(function):
        return None
    expression: Any = copy.deepcopy(body[0].value)
    if any(isinstance(part, ast.comprehension | ast.JoinedStr) for part in ast.walk(expression)):
        return None
    names = [arg.arg for arg in tree.args.args]
    while isinstance(expression, ast.IfExp):  # a choice between ways to compute: make it now
        test = ast.unparse(expression.test)  # our own source, never a user's
        taken = eval(test, dict(zip(names, facts, strict=False)))
        expression = expression.body if taken else expression.orelse
    return _template(expression, names, tree.args.vararg, len(facts))


def parse(expression: str, names: str) -> Template:
    return _template(ast.parse(expression, mode="eval").body, names.split(), None, 0)


def _template(expression: Any, names: list[str], rest: ast.arg | None, count: int) -> Template:
    holes: list[tuple[int, int]] = []

    def hole(position: int, need: int) -> ast.Name:
        holes.append((position, need))
        return ast.Name(f"HOLE{len(holes) - 1}HOLE")

    def punch(part: Any, need: int) -> Any:
        if isinstance(part, ast.Name) and part.id in names:
            return hole(names.index(part.id), need)
        if isinstance(part, ast.Name) and rest is not None and part.id == rest.arg:
            return ast.Tuple([hole(i, ANY) for i in range(len(names), count)])
        for field, child in ast.iter_fields(part):
            if isinstance(child, ast.AST):
                setattr(part, field, punch(child, _need(part, field)))
            elif isinstance(child, list):
                setattr(part, field, [punch(item, _need(part, field)) for item in child])
        return part

    pieces = ast.unparse(punch(expression, ANY)).replace("{", "{{").replace("}", "}}").split("HOLE")
    order = tuple(holes[int(i)] for i in pieces[1::2])
    binding = ANY if isinstance(expression, ast.Name) else _binding(expression)
    return Template("{}".join(pieces[::2]), order, binding)


def _binding(part: ast.AST) -> int:
    if isinstance(part, ast.BinOp):
        return _BINDING[type(part.op)]
    if isinstance(part, ast.UnaryOp):
        return CONDITION if isinstance(part.op, ast.Not) else UNARY
    if isinstance(part, ast.Compare):
        return COMPARISON
    return CONDITION if isinstance(part, ast.IfExp | ast.BoolOp) else ATOM


def _need(parent: ast.AST, field: str) -> int:
    """How tightly an operand must bind to go without brackets. They also keep the rounding."""
    if isinstance(parent, ast.BinOp):
        return _binding(parent) + ((field == "right") != isinstance(parent.op, ast.Pow))
    if isinstance(parent, ast.Attribute | ast.Subscript):
        return ATOM if field == "value" else ANY
    return ANY if _binding(parent) == ATOM else _binding(parent) + 1


#: On single numbers, for ops whose forward function is slow on them or needs arrays
ON_NUMBERS = {
    "relu": parse("0.0 if x <= 0 else x", "x"),
    "gate": parse("x if mask else 0.0", "x mask"),
    "where": parse("x if condition else y", "condition x y"),
}
