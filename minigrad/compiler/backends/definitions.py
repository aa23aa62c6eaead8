"""The source of an op's forward function, for people to read. Nothing that runs comes from here."""

import ast
import functools
import inspect
import linecache
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from minigrad.compiler.program.graph import is_literal


class Definition(NamedTuple):
    tree: ast.FunctionDef
    uses: dict[str, Any]  # the modules, functions and literals that it names


@functools.cache
def definition(function: Callable[..., Any]) -> Definition | None:
    """None if the function cannot be printed whole, or its file is missing or has been edited."""
    function = inspect.unwrap(function)
    tree = _syntax_tree(function)
    if tree is None:
        return None
    code, namespace = function.__code__, function.__globals__
    names = {part.id for part in ast.walk(tree) if isinstance(part, ast.Name)}
    names -= {*code.co_varnames, *code.co_cellvars}
    uses = {name: namespace[name] for name in sorted(names) if name in namespace}
    others = [used for used in uses.values() if used is not function]
    return Definition(tree, uses) if all(map(_can_be_printed, others)) else None


def is_from_library(used: Any) -> bool:
    """Whether printed source can import it."""
    module = getattr(used, "__module__", None) or ""
    return callable(used) and module.partition(".")[0] in ("numpy", "scipy", "math")


def _can_be_printed(used: Any) -> bool:
    if isinstance(used, ModuleType):
        return not used.__name__.startswith("minigrad")
    return is_literal(used) or is_from_library(used) or (callable(used) and bool(definition(used)))


def _syntax_tree(function: Any) -> ast.FunctionDef | None:
    if type(function) is not FunctionType:
        return None
    code = function.__code__
    source = "".join(linecache.getlines(code.co_filename))
    try:
        module = compile(source, code.co_filename, "exec", dont_inherit=True)
    except SyntaxError:
        return None
    if code not in [part for part in module.co_consts if type(part) is CodeType]:
        return None
    for part in ast.parse(source).body:
        if isinstance(part, ast.FunctionDef) and part.name == code.co_name:
            return _bare(part)
    return None


def _bare(tree: ast.FunctionDef) -> ast.FunctionDef:
    """Without what only type checkers and the manual need."""
    tree.decorator_list, tree.returns = [], None  # the whole program runs under np.errstate
    for part in ast.walk(tree):
        if isinstance(part, ast.arg):
            part.annotation = None
        elif isinstance(part, ast.AnnAssign):
            part.annotation = ast.Name("object")
    if (docstring := ast.get_docstring(tree)) is not None:
        tree.body[0] = ast.Expr(ast.Constant(docstring.split("\n\n")[0]))
    return tree
