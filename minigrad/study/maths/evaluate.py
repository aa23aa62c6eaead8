"""Works a formula out from its numbers as they are printed, as a reader with a calculator would."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.ops.op import Op
from minigrad.study.maths import text
from minigrad.study.maths.formula import WRITTEN_OUT, Formula

_UNARY: dict[str, Callable[[Any], Any]] = {
    "neg": np.negative,
    "keyword": lambda x: x,
    "~": np.logical_not,
    "T": lambda x: x.mT if np.ndim(x) > 1 else x,
    "[?]": lambda holds: holds * 1.0,
}
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "chain": np.multiply, "/": np.divide,
    "**": np.power, "@": np.matmul, "outer": np.outer,
    "&": np.logical_and, "|": np.logical_or, "<": np.less,
    "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal, "==": np.equal,
    "!=": np.not_equal,
}  # fmt: skip


class NoValue(Exception):
    """The formula has a part that stands for no known number, such as "… 96 more …"."""


@np.errstate(all="ignore")
def evaluate(f: Formula, exactly: bool = False) -> Any:
    """The value of ``f``, with its numbers rounded to the digits that it shows, or ``exactly``."""
    if f.kind in WRITTEN_OUT:
        return f.value if exactly else text.rounded(f.value, f.digits)
    if f.is_symbol:
        return f.value
    parts = (evaluate(part, exactly) for part in f.parts)
    if f.kind in _UNARY:
        return _UNARY[f.kind](next(parts))
    if f.kind in _BINARY:
        return functools.reduce(_BINARY[f.kind], parts)
    if f.op is not None and f.op.elementwise:
        return f.op(*(_argument(f.op, i, x) for i, x in enumerate(parts)))
    if (
        f.op is not None
        and f.op.reduces
        and f.axes
        and all(part.name == "axis" for part in f.parts[1:])
    ):
        settings = {"axis": f.axes, "keepdims": f.kind == "along", "ddof": 0}
        names = list(f.op.signature.parameters)[1:]
        return f.op(np.asarray(next(parts)), *(settings[name] for name in names))
    if f.kind == "repeat":
        return np.broadcast_to(np.expand_dims(next(parts), f.axes), f.shape)
    if f.value is None:
        raise NoValue
    return f.value


def _argument(op: Op, position: int, x: Any) -> Any:
    """A whole number that is a setting, as in round(x, 2), has to be an int."""
    is_whole = isinstance(x, float) and x.is_integer()
    return int(x) if is_whole and position not in op.operands else x
