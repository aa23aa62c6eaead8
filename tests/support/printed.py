"""Works a printed formula out as a reader would. It shares no code with the printer."""

import ast
import contextlib
import operator
import re

import numpy as np

from minigrad.ops.op import OPS

SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
SPELLINGS = {
    "−": "-", "·": "@", "⊙": "*", "^": "**", "ᵀ": ".T", " = ": " == ", "≠": "!=", "≤": "<=",
    "≥": ">=", "√": "sqrt", "Σ": "sum", "∞": "inf", "×": "*", "⊘": "/",
}  # fmt: skip
OPERATORS = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.Pow: np.float_power, ast.USub: operator.neg, ast.Not: np.logical_not,
    ast.And: np.logical_and, ast.Or: np.logical_or, ast.Lt: np.less, ast.LtE: np.less_equal,
    ast.Gt: np.greater, ast.GtE: np.greater_equal, ast.Eq: np.equal, ast.NotEq: np.not_equal,
    ast.MatMult: lambda a, b: np.matmul(a, b) if np.ndim(a) and np.ndim(b) else a * b,
}  # fmt: skip
KNOWN = {
    "π": np.pi, "inf": np.inf, "NaN": np.nan, "at": np.index_exp, "ln": np.log, "trunc": np.trunc,
    "stack": np.stack, "concatenate": np.concatenate, "where": np.where, "sum": np.sum,
    "Φ": OPS["normal_cdf"].forward,
    "eigenvalues": lambda a: np.linalg.eigh(a)[0], "eigenvectors": lambda a: np.linalg.eigh(a)[1],
}  # fmt: skip


def worked_out(printed, values):
    """The value of the text ``printed``, given the ``values`` of the symbols in it."""
    scope = dict(KNOWN)
    for i, name in enumerate(sorted(values, key=len, reverse=True)):
        scope[f"_{i}"] = values[name]
        printed = re.sub(rf"(?<![A-Za-z0-9_]){re.escape(name)}(?![A-Za-z0-9_])", f"_{i}", printed)
    printed = re.sub(r"(?<=[\^a-z])⊙", "", printed)  # A^⊙2 and exp⊙(A) go entry by entry
    printed = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda m: f"^({m[0].translate(SUPERSCRIPTS)})", printed)
    printed = re.sub(r"√([\w.]+)", r"√(\1)", printed)
    printed = re.sub(r"\|([^|]+)\|", r"abs(\1)", printed)
    for sign, spelling in SPELLINGS.items():
        printed = printed.replace(sign, spelling)
    with np.errstate(all="ignore"):
        return evaluate(ast.parse(printed, mode="eval").body, scope)


def evaluate(tree, scope):
    def of(tree):
        return None if tree is None else evaluate(tree, scope)

    match tree:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return scope[name]
        case ast.BinOp(a, sign, b) | ast.Compare(a, [sign], [b]) | ast.BoolOp(sign, [a, b]):
            return OPERATORS[type(sign)](of(a), of(b))
        case ast.UnaryOp(sign, a):
            return OPERATORS[type(sign)](of(a))
        case ast.Attribute(a, "T"):
            return np.transpose(of(a))
        case ast.Tuple(parts):
            return tuple(map(of, parts))
        case ast.Slice(start, stop, step):
            return slice(of(start), of(stop), of(step))
        case ast.Subscript(a, key):
            return (of(a) if of(a) is np.index_exp else np.asarray(of(a)))[of(key)]
        case ast.List([a]) if np.asarray(of(a)).dtype == bool:
            return of(a) * 1.0
        case ast.List(parts):
            parts = list(map(of, parts))
            return np.array(parts) if len(set(map(np.shape, parts))) == 1 else parts
        case ast.Call(ast.Name(name), args, keywords) if not name.startswith("_"):
            args, keywords = list(map(of, args)), {k.arg: of(k.value) for k in keywords}
            return scope[name](*args, **keywords) if name in scope else run(name, args, keywords)
        case ast.Call(a, [b]):  # y(1 − y)
            return of(a) * of(b)
    raise SyntaxError(ast.dump(tree))


def run(name, args, keywords):
    """An op's forward function. An axis that is not written means all of them."""
    parameters = OPS[name].signature.parameters
    args = [np.asarray(a)[()] if i in OPS[name].operands else a for i, a in enumerate(args)]
    if "key" in parameters:
        args = [*args[:-1], *args[-1]]
    unwritten = {"axis": tuple(range(np.ndim(args[0]))), "keepdims": False, "ddof": 0}
    unwritten |= {"padding": ((0, 0), (0, 0)), "dilation": (1, 1), "dtype": "float64", "groups": 1}
    if "softmax" in name and np.ndim(args[0]):
        unwritten["axis"] = -1
    keywords = {k: v for k, v in unwritten.items() if k in parameters} | keywords
    if name != "cumsum" and isinstance(keywords.get("axis"), int):
        keywords["axis"] = (keywords["axis"],)
    return OPS[name].forward(*args, **keywords)


def holds(equation, digits=4):
    """Whether the sides of "1·(1 − 0.5) = 0.5" agree. Sides with names in them are passed over."""
    values = []
    for side in re.split(r" [=←] (?![^\[]*\])", " ".join(equation.split())):
        with contextlib.suppress(KeyError, SyntaxError):
            values.append(worked_out(side, {}))
    if len(values) < 2:
        raise ValueError(f"no two sides in numbers: {equation}")
    tolerance = 1.01 * 10.0 ** (1 - digits)
    return all(np.allclose(value, values[-1], tolerance, 0, equal_nan=True) for value in values)


def values_in(formula):
    return {symbol.text: symbol.value for symbol in formula.symbols()}


def value_of(formula):
    return worked_out(formula.text, values_in(formula))
