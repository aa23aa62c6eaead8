"""Works a formula out from its numbers as they are printed, as a reader with a calculator would."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.study.maths import text
from minigrad.study.maths.formula import Formula

_UNARY: dict[str, Callable[[Any], Any]] = {
    "neg": np.negative,
    "~": np.logical_not,
    "T": np.transpose,
    "[?]": lambda holds: holds * 1.0,
}
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "chain": np.multiply, "/": np.divide,
    "**": np.power, "@": np.matmul, "&": np.logical_and, "|": np.logical_or, "<": np.less,
    "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal, "==": np.equal,
    "!=": np.not_equal,
}  # fmt: skip


class NoValue(Exception):
    """The formula has a part that stands for no known number, such as "… 96 more …"."""


@np.errstate(all="ignore")
def evaluate(f: Formula) -> Any:
    """The value of ``f``, with each of its numbers rounded to the digits that it shows."""
    if f.kind in ("number", "array"):
        return text.rounded(f.value, f.digits)
    if f.kind in _UNARY:
        return _UNARY[f.kind](evaluate(f.parts[0]))
    if f.kind in _BINARY:
        return functools.reduce(_BINARY[f.kind], map(evaluate, f.parts))
    if f.op is not None and f.op.elementwise:
        return f.op(*(_argument(part, i in f.op.operands) for i, part in enumerate(f.parts)))
    if f.value is None:
        raise NoValue
    return f.value


def _argument(part: Formula, is_operand: bool) -> Any:
    """A whole number that is a setting, as in round(x, 2), has to be an int."""
    value = evaluate(part.parts[0] if part.kind == "keyword" else part)
    is_whole_setting = not is_operand and part.kind == "number" and value.is_integer()
    return int(value) if is_whole_setting else value
