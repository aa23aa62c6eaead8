"""Elementwise instructions on vectors, with NumPy's answers at NaN and infinity too."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from minigrad.compiler.backends.native.llvm import Function, Vector, constant, itemsize, vector_type
from minigrad.compiler.program.instructions import Instruction

# LLVM's operator for floats, for integers and for booleans
_OPERATORS = {
    "add": ("fadd", "add", "or"),
    "subtract": ("fsub", "sub", None),
    "multiply": ("fmul", "mul", "and"),
    "divide": ("fdiv", None, None),
    "bitwise_and": (None, "and", "and"),
    "bitwise_or": (None, "or", "or"),
    "bitwise_xor": (None, "xor", "xor"),
}
_LOGICAL = {"logical_and": "and", "logical_or": "or", "logical_xor": "xor"}
_COMPARISONS = {
    "less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge", "equal": "eq",
    "not_equal": "ne",
}  # fmt: skip
_INTRINSICS = {
    "sqrt": "sqrt", "absolute": "fabs", "floor": "floor", "ceil": "ceil", "trunc": "trunc",
    "rint": "rint",
}  # fmt: skip
_ON_ANYTHING = {"copy", "where", "maximum", "minimum", "logical_not", *_LOGICAL, *_COMPARISONS}
_ON_FLOATS = {"negative", "sign", "isnan", "isinf", "isfinite", "exp", "tanh", *_INTRINSICS}


def is_inlined(instruction: Instruction) -> bool:
    """Whether `computed` knows this elementwise instruction. NumPy's loops do the others."""
    name, dtype = instruction.name, instruction.args[-1].dtype
    if name in _OPERATORS:
        return _operator(name, dtype) is not None
    return name in _ON_ANYTHING or (name in _ON_FLOATS and _is_float(dtype)) or name == "invert"


def computed(f: Function, name: str, dtype: str, *args: Vector) -> Vector:
    x = args[0]
    if name in _OPERATORS:
        return _binary(f, _operator(name, x.dtype), *args)
    if name in _COMPARISONS:
        return _compare(f, _COMPARISONS[name], *args)
    if name in _LOGICAL:
        return _binary(f, _LOGICAL[name], *(converted(f, arg, "bool") for arg in args))
    if name in _INTRINSICS:
        return f.intrinsic(_INTRINSICS[name], x)
    if name == "copy":
        return converted(f, x, dtype)
    return _FUNCTIONS[name](f, *args)  # type: ignore[no-any-return]


def converted(f: Function, x: Vector, dtype: str) -> Vector:
    if dtype == x.dtype:
        return x
    if dtype == "bool":
        return _compare(f, "ne", x, 0)
    grows = x.dtype == "bool" or itemsize(dtype) > itemsize(x.dtype)
    if _is_float(x.dtype) and _is_float(dtype):
        how = "fpext" if grows else "fptrunc"
    elif _is_float(x.dtype):  # a number that does not fit gives some integer, as in NumPy
        whole = f.let(f"fptosi {x} to <{x.width} x i64>")
        frozen = Vector(f.let(f"freeze <{x.width} x i64> {whole}"), "int64", x.width)
        return converted(f, frozen, dtype)
    elif _is_float(dtype):
        how = "sitofp" if _is_signed(x.dtype) else "uitofp"
    elif grows:
        how = "sext" if _is_signed(x.dtype) else "zext"
    else:
        how = "trunc" if itemsize(dtype) < itemsize(x.dtype) else "bitcast"
    return Vector(f.let(f"{how} {x} to {vector_type(dtype, x.width)}"), dtype, x.width)


def _is_float(dtype: str) -> bool:
    return dtype.startswith("float")


def _is_signed(dtype: str) -> bool:
    return dtype.startswith("int")


def _operator(name: str, dtype: str) -> Any:
    on_floats, on_integers, on_booleans = _OPERATORS[name]
    if dtype == "bool":
        return on_booleans
    return on_floats if _is_float(dtype) else on_integers


def _like(x: Vector, y: Vector | float) -> Vector:
    return y if isinstance(y, Vector) else constant(y, x.dtype, x.width)


def _binary(f: Function, operator: str, x: Vector, y: Vector | float) -> Vector:
    return x._replace(name=f.let(f"{operator} {x}, {_like(x, y).name}"))


def _compare(f: Function, relation: str, x: Vector, y: Vector | float) -> Vector:
    if _is_float(x.dtype):  # NaN is unequal to everything, and in no other relation to anything
        operator = "fcmp une" if relation == "ne" else f"fcmp o{relation}"
    elif relation in ("eq", "ne"):
        operator = f"icmp {relation}"
    else:
        operator = f"icmp {'s' if _is_signed(x.dtype) else 'u'}{relation}"
    return _binary(f, operator, x, y)._replace(dtype="bool")


def _where(f: Function, condition: Vector, x: Vector, y: Vector) -> Vector:
    return x._replace(name=f.let(f"select {condition}, {x}, {y}"))


def _extreme(f: Function, relation: str, x: Vector, y: Vector) -> Vector:
    best = _where(f, _compare(f, relation, x, y), x, y)
    return _where(f, _compare(f, "ne", x, x), x, best) if _is_float(x.dtype) else best


def _capped(f: Function, relation: str, x: Vector, bound: float) -> Vector:
    """NaN passes."""
    return _where(f, _compare(f, relation, x, bound), _like(x, bound), x)


def _sign(f: Function, x: Vector) -> Vector:
    size = f.intrinsic("fabs", x)  # which is the answer for both zeros and for NaN
    return _where(f, _compare(f, "gt", size, 0), f.intrinsic("copysign", _like(x, 1), x), size)


# The C library's exp takes one number at a time. Ours has no call and no branch in it:
# x = k·ln 2 + r with |r| ≤ ½ ln 2, so eˣ = 2ᵏ·eʳ, and a few terms of Taylor's series give eʳ − 1.
_TAYLOR_TERMS = {"float32": 7, "float64": 13}
_LN2_PARTS = {  # a head so short that k times it is exact, and the rest
    "float32": (0.693359375, math.log(2) - 0.693359375),
    "float64": (math.ldexp(round(math.ldexp(math.log(2), 32)), -32), -4.2009150726810846e-11),
}


def _multiply_add(f: Function, x: Vector, y: Vector | float, z: Vector | float) -> Vector:
    return f.intrinsic("fmuladd", x, _like(x, y), _like(x, z))


def _range_reduced(f: Function, x: Vector) -> tuple[Vector, Vector]:
    """k and eʳ − 1."""
    k = f.intrinsic("rint", _binary(f, "fmul", x, 1 / math.log(2)))
    head, tail = _LN2_PARTS[x.dtype]
    r = _multiply_add(f, k, -tail, _multiply_add(f, k, -head, x))
    total = _like(x, 1 / math.factorial(_TAYLOR_TERMS[x.dtype]))
    for n in range(_TAYLOR_TERMS[x.dtype] - 1, 0, -1):
        total = _multiply_add(f, total, r, 1 / math.factorial(n))
    return k, _binary(f, "fmul", total, r)


def _two_to_the(f: Function, k: Vector) -> Vector:
    """2ᵏ for a whole float k, written straight into the bits of the exponent."""
    info = np.finfo(k.dtype)
    integers = vector_type(f"int{info.bits}", k.width)
    biased = _binary(f, "fadd", k, 2.0**info.nmant + info.maxexp - 1)
    bits = Vector(f.let(f"bitcast {biased} to {integers}"), f"int{info.bits}", k.width)
    return k._replace(name=f.let(f"bitcast {_binary(f, 'shl', bits, info.nmant)} to {k.type}"))


def _exp(f: Function, x: Vector) -> Vector:
    info = np.finfo(x.dtype)
    overflows, vanishes = math.log(info.max) + 1, math.log(info.smallest_subnormal) - 1
    is_zero = _compare(f, "lt", x, vanishes)  # set aside, as an underflow would be slow
    x = _where(f, is_zero, _like(x, 0), _capped(f, "gt", x, overflows))
    k, excess = _range_reduced(f, x)
    half = f.intrinsic("rint", _binary(f, "fmul", k, 0.5))  # 2ᵏ itself may not be a float
    first, second = _two_to_the(f, half), _two_to_the(f, _binary(f, "fsub", k, half))
    result = _binary(f, "fmul", _multiply_add(f, excess, first, first), second)
    return _where(f, is_zero, _like(x, 0), result)


def _tanh(f: Function, x: Vector) -> Vector:
    """(e²ˣ − 1)/(e²ˣ + 1), which rounds to 1 long before x is 20."""
    twice = _capped(f, "gt", _binary(f, "fmul", f.intrinsic("fabs", x), 2), 40)
    k, excess = _range_reduced(f, twice)
    scale = _two_to_the(f, k)
    expm1 = _multiply_add(f, scale, excess, _binary(f, "fsub", scale, 1))
    return f.intrinsic("copysign", _binary(f, "fdiv", expm1, _binary(f, "fadd", expm1, 2)), x)


_FUNCTIONS: dict[str, Any] = {
    "where": _where,
    "maximum": lambda f, x, y: _extreme(f, "gt", x, y),
    "minimum": lambda f, x, y: _extreme(f, "lt", x, y),
    "logical_not": lambda f, x: _compare(f, "eq", x, 0),
    "invert": lambda f, x: _binary(f, "xor", x, -1),
    "negative": lambda f, x: x._replace(name=f.let(f"fneg {x}")),
    "sign": _sign,
    "isnan": lambda f, x: _compare(f, "ne", x, x),
    "isinf": lambda f, x: _compare(f, "eq", f.intrinsic("fabs", x), math.inf),
    "isfinite": lambda f, x: _compare(f, "lt", f.intrinsic("fabs", x), math.inf),
    "exp": _exp,
    "tanh": _tanh,
}
