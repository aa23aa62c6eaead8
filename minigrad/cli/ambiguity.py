"""Refuses what a programmer and a mathematician would read in different ways.

Each function returns the problem, with the ways to write it, or "" if there is none.
"""

from __future__ import annotations

import ast
from collections.abc import Container

from minigrad import ops
from minigrad.cli.functions import function
from minigrad.cli.syntax import Expression
from minigrad.cli.tokens import key
from minigrad.ops.op import Op

Shape = tuple[int, ...]


def check(
    expression: Expression, node: ast.expr, shapes: list[Shape], variables: Container[str]
) -> None:
    """Raise if a node could mean two things, given the shapes of its operands."""
    problem = ""
    match node:
        case ast.BinOp(op=ast.Pow()):
            problem = _power(expression, node, variables) or _matrix_power(expression, node, shapes)
        case ast.BinOp(op=ast.MatMult()):
            problem = _transposed_vector(node, shapes)
        case ast.BinOp(op=ast.Mult() | ast.Div()):
            problem = _reach_of_left(expression, node) or _tensor_product(expression, node, shapes)
        case ast.Call():
            problem = _call(expression, node, shapes)
        case ast.Attribute() if expression.last(node).text in ("^", "**") and not shapes[0]:
            problem = "T has no value, and a single number has no transpose"
    if not problem and len(shapes) == 2 and _is_entrywise(expression, node):
        problem = _column_with_flat_vector(shapes)
    if problem:
        raise expression.error(problem, node)


# How far an operator reaches.


def _reach_of_left(expression: Expression, node: ast.BinOp) -> str:
    """Whether a quotient or a power on the left of this product might take in what follows."""
    sign = expression.after(node.left)
    left = node.left
    while not expression.is_bracketed(left):
        match left:
            case ast.BinOp(op=ast.Div()) if not sign.text:
                return "a/bc can be read in two ways: write (a/b)*c or a/(b*c)"
            case ast.BinOp(op=ast.Pow()):
                return _reach_of_exponent(expression, left, node)
            case ast.BinOp(right=inner) | ast.UnaryOp(operand=inner):
                left = inner
            case _:
                break
    return ""


def _reach_of_exponent(expression: Expression, power: ast.BinOp, product: ast.BinOp) -> str:
    if not expression.follows(power.right, "**"):
        return ""  # the exponent is raised, or in brackets
    sign, exponent = expression.after(product.left), power.right
    is_signed = isinstance(exponent, ast.UnaryOp)
    is_apart = isinstance(exponent, ast.Constant) and expression.first(product.right).is_spaced
    if not sign.text and is_apart:
        return ""  # x^2 y
    if not sign.text and (is_signed or expression.last(power).kind != ")"):
        return "a^bc can be read in two ways: write (a^b)*c or a^(b*c)"
    if expression.after(power.left).text == "**" or sign.is_spaced:
        return ""
    size = exponent.operand if isinstance(exponent, ast.UnaryOp) else exponent
    is_number = isinstance(size, ast.Constant)
    is_one = is_number and expression.first(size).text == "1"
    if is_one and sign.kind == "/" and isinstance(product.right, ast.Constant):
        return "x^1/2 can be read in two ways: write x^(1/2) or x/2"
    is_plain = isinstance(product.right, ast.Name | ast.Constant)
    if is_signed and not is_number and is_plain:
        return f"e^-a{sign.kind}b can be read in two ways: put the whole exponent in brackets"
    return ""


def _power(expression: Expression, node: ast.BinOp, variables: Container[str]) -> str:
    base, exponent = node.left, node.right
    is_typed_as_code = expression.after(base).text == "**"
    is_e = isinstance(base, ast.Name) and key(expression.first(base).text) == "e"
    has_names = any(isinstance(part, ast.Name) for part in ast.walk(exponent))
    if is_e and "e" in variables and has_names and not is_typed_as_code:
        return "e is one of your variables: write exp(...), or e**x for a power of that variable"
    if expression.first(exponent).kind == "[" and isinstance(exponent, ast.List):
        is_one_number = len(exponent.elts) == 1 and isinstance(exponent.elts[0], ast.Constant)
        if is_one_number:
            return "this looks like the number of a layer: make it part of the name, as in W2"
    if isinstance(base, ast.Call) and _adds_up(expression, base) and not is_typed_as_code:
        (argument, *_), name = base.args, expression.first(base).text
        is_difference = isinstance(argument, ast.BinOp) and isinstance(argument.op, ast.Sub)
        if is_difference and not expression.is_bracketed(base):
            return f"this can be read in two ways: write {name}((a - b)^2) or ({name}(a - b))^2"
    return ""


# Entry by entry, or as in linear algebra.


def _matrix_power(expression: Expression, node: ast.BinOp, shapes: list[Shape]) -> str:
    if expression.after(node.left).text == "**":
        return ""
    if len(shapes) == 1 or _is_square(shapes[1]):  # with one shape, the base is e
        is_exponential = _is_square(shapes[-1]) and _is_one_name(node.right)
        return "this is no matrix exponential: write exp(A) for each entry" * is_exponential
    if shapes[0] and expression.first(node.right).text == "T":
        return "T is one of your variables: write A.T to transpose, or A**T for a power"
    if not _is_square(shapes[0]):
        return ""
    is_number = isinstance(node.right, ast.Constant) and expression.first(node.right).text != "0"
    is_in_product = _is_matrix_product(expression.parents.get(node))
    if is_number and not is_in_product and _is_clearly_entrywise(expression, node, node.left):
        return ""
    return "a power of a square matrix is unclear: write inv(A) or A@A, or A**2 for each entry"


def _tensor_product(expression: Expression, node: ast.BinOp, shapes: list[Shape]) -> str:
    sign = expression.after(node.left)
    if sign.text == "∘" and not any(shapes):
        return "∘ does not compose functions: put one formula into the other, or write *"
    if not all(shapes) or sign.text in ("⊙", "∘"):
        return ""
    if sign.kind == "/":
        is_solving = _is_square(shapes[1]) and shapes[0] != shapes[1]
        return "write solve(A, x) for A⁻¹x, or divide(x, A) for each entry" * is_solving
    has_matrix = any(len(shape) == 2 and min(shape) > 1 for shape in shapes)
    if sign.text != "*":
        return "write @ for a matrix or dot product, or * to multiply entry by entry"
    if has_matrix and shapes[0] != shapes[1]:
        return "write @ for a matrix product, or multiply(A, x) to repeat x along A"
    is_flat = len(shapes[0]) == len(shapes[1]) == 1
    if is_flat and isinstance(node.left, ast.Attribute):
        return "write @ for a dot product, or leave out the transpose to multiply entry by entry"
    return _transposed_vector(node, shapes)


def _transposed_vector(node: ast.BinOp, shapes: list[Shape]) -> str:
    if len(shapes[0]) == len(shapes[1]) == 1 and isinstance(node.right, ast.Attribute):
        return "a flat vector has no transpose: write outer(x, y) for x yᵀ, or x@y for xᵀy"
    return ""


def _column_with_flat_vector(shapes: list[Shape]) -> str:
    flat, column = min(shapes, key=len), max(shapes, key=len)
    if len(flat) == 1 < flat[0] and len(column) == 2 and column[1] == 1 < column[0]:
        return (
            f"a column {column} and a flat vector {flat} would spread into a matrix: "
            "write both as [1, 2], or both as [[1], [2]]"
        )
    return ""


def _call(expression: Expression, node: ast.Call, shapes: list[Shape]) -> str:
    name = expression.first(node)
    if name.is_bar and any(shapes) and not _is_clearly_entrywise(expression, node, node.args[0]):
        return "|x| of a vector or a matrix is unclear: write norm(x), det(A), or abs(x) by entry"
    callee = function(name.text).get(len(shapes))
    if name.library == "torch" and (callee is ops.std or callee is ops.var):
        return f"torch.{name.text} divides by n − 1: write {name.text}(x), which divides by n"
    if name.library in ("np", "numpy", "torch", "mg") and name.text in ("max", "min"):
        advice = f"write {name.text}imum(x, y) for two numbers; an axis cannot be given"
        return advice * (len(shapes) == 2)
    return ""


def _is_entrywise(expression: Expression, node: ast.expr) -> bool:
    if isinstance(node, ast.Call):
        callee = function(expression.first(node).text).get(len(node.args))
        return isinstance(callee, Op) and callee.elementwise
    return isinstance(node, ast.BinOp | ast.Compare) and not _is_matrix_product(node)


def _is_clearly_entrywise(expression: Expression, node: ast.AST, operand: ast.expr) -> bool:
    """True of a formula such as (Y − T)², and of anything whose entries are then added up."""
    if not _is_one_name(operand):
        return True
    while node in expression.parents and not _is_matrix_product(node):
        node = expression.parents[node]
        if isinstance(node, ast.Call):
            return _adds_up(expression, node)
    return False


def _adds_up(expression: Expression, call: ast.Call) -> bool:
    callee = function(expression.first(call).text).get(len(call.args))
    return callee is ops.sum or callee is ops.mean


def _is_one_name(node: ast.expr) -> bool:
    return isinstance(node, ast.Name | ast.Attribute)


def _is_matrix_product(node: ast.AST | None) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult)


def _is_square(shape: Shape) -> bool:
    return len(shape) == 2 and shape[0] == shape[1] > 1
