"""The functions that a typed formula may call: the exported ops that need no setting."""

from __future__ import annotations

import functools
import inspect
import itertools
import re
import unicodedata
from collections.abc import Callable
from typing import Any

from minigrad import ops
from minigrad.cli.tokens import key
from minigrad.ops.op import Tensor

#: A function by its number of arguments.
Forms = dict[int, Callable[..., Tensor]]

# How mathematicians and other libraries spell some of them.
_OTHER_NAMES = {
    "ln": "log",
    "√": "sqrt",
    "σ": "sigmoid",
    "logistic": "sigmoid",
    "swish": "silu",
    "leakyrelu": "leaky_relu",
    "sgn": "sign",
    "pow": "power",
    "mse": "mse_loss",
    "tr": "trace",
    **{f"a{f}": f"arc{f}" for f in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
}
_NUMBERS = (Tensor, "Tensor", float, "float", inspect.Parameter.empty)  # as annotations
_COUNTS = ("repeats", "pad_width")  # parameters that set the size of a result


def function(name: str) -> Forms:
    """The function of this name, in any case. It is empty if there is none."""
    if key(name) == "Σ":  # in lower case it would be the sigmoid
        return {1: ops.sum}
    if root := re.fullmatch(r"([2-9])√", unicodedata.normalize("NFKC", name)):
        return {1: lambda x: ops.power(x, 1 / int(root[1]))}
    name = key(name.lower())
    if name in ("array", "tensor"):  # as NumPy and PyTorch print one
        return {1: lambda x: x}
    name = _OTHER_NAMES.get(name, name)
    home = ops if name in ops.__all__ else ops.linalg
    found = getattr(home, name) if name in home.__all__ else None
    forms = dict.fromkeys(_argument_counts(found), found) if callable(found) else {}
    if found is ops.max or found is ops.min:
        forms[2] = ops.maximum if found is ops.max else ops.minimum
    return forms


def function_names() -> list[str]:
    return sorted(filter(function, {*ops.__all__, *ops.linalg.__all__, *_OTHER_NAMES}))


@functools.cache
def _argument_counts(callee: Any) -> set[int]:
    """With the arguments that it needs, and with all that are numbers. An axis is not one."""
    parameters = inspect.signature(callee).parameters
    if "rng" in parameters:  # a formula has one value
        return set()
    positional = [p for p in parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    needed = sum(p.default is p.empty for p in positional)
    most = len(list(itertools.takewhile(_takes_numbers, positional)))
    return {needed, most} if 0 < needed <= most else set()


def _takes_numbers(parameter: inspect.Parameter) -> bool:
    return parameter.annotation in _NUMBERS and parameter.name not in _COUNTS
