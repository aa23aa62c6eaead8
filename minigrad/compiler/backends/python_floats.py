"""Find the scalar nodes that Python's own floats can compute, three times as fast as NumPy's."""

import operator

import numpy as np

from minigrad.compiler.program.expressions import Argument, Expression
from minigrad.compiler.program.graph import Listing, Node, TensorType
from minigrad.compiler.program.symbols import expression_of

_MANY_SCALARS = 50  # fewer would not make up for the conversions
_ALWAYS_THE_SAME = (operator.add, operator.sub, operator.mul, operator.neg, np.where)
_COMPARISONS = (operator.lt, operator.le, operator.gt, operator.ge)
_SCALAR = TensorType((), np.dtype(np.float64))


def python_floats(listing: Listing) -> tuple[dict[Node, Expression], set[Node]]:
    """The nodes that Python's own arithmetic computes, and all that are held as its floats."""
    scalars = [node for node in listing.nodes if not node.shape]
    if len(scalars) < _MANY_SCALARS:
        return {}, set()
    computed = {}
    for node in scalars:
        expression = expression_of(node, on_entries=True)
        if expression and len(expression.terms) == 1 and _is_same_on_floats(node, expression):
            computed[node] = expression
    return computed, {x for x in listing.inputs + scalars if x.type == _SCALAR}


def _is_same_on_floats(node: Node, expression: Expression) -> bool:
    """Whether Python's arithmetic gives NumPy's answer here. It raises on 1/0, for one."""
    (term,) = expression.terms
    if node.weak or expression.result is not term or term.keywords:
        return False
    if any(x.shape or x.dtype not in (np.float64, np.bool_) for x in node.operands):
        return False
    if term.function in _COMPARISONS:
        return True
    if node.type != _SCALAR:
        return False
    last = term.args[-1]
    if type(last) is Argument:
        last = node.args[last.position]
    if term.function is operator.truediv:
        return type(last) in (int, float) and last != 0
    if term.function is np.maximum:  # relu
        return type(last) is int and last == 0
    return term.function in _ALWAYS_THE_SAME
