"""The program that runs: the printed one, with tricks that would only clutter it for a reader.

Its results are the same to the last bit.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from itertools import chain
from typing import Any

import numpy as np

from minigrad.compiler.backends.preamble import literal
from minigrad.compiler.backends.printer import Printer
from minigrad.compiler.backends.templates import ATOM, ON_NUMBERS, Template, Text
from minigrad.compiler.program.graph import Listing, Node

_LARGE = 16_384  # entries: from here on, writing into a spent array saves time
_MANY_SCALARS = 50
_ARITHMETIC = {"add", "subtract", "multiply", "divide"}
_TAKE_NUMBERS = {*_ARITHMETIC, "sigmoid", "relu"}
_SAME_FOR_FLOATS = {"add", "subtract", "multiply", "negative", *ON_NUMBERS}
_COMPARISONS = {"less", "less_equal", "greater", "greater_equal"}
_FLOAT64, _BOOL = np.dtype(np.float64), np.dtype(bool)


class TunedPrinter(Printer):
    """Three tricks, for three sizes.

    Where there are many scalars, they are Python floats, which are three times quicker.
    On small arrays a third of the time goes on turning numbers into arrays, so those are ready.
    A large result is written into an operand that nothing else will read.
    """

    def __init__(self, listing: Listing) -> None:
        self._on_floats, self._floats = _python_floats(listing)
        self._ready: dict[Any, str] = {}
        self._readers = Counter(chain(listing.results, *(n.operands for n in listing.nodes)))
        super().__init__(listing)

    def _template(self, node: Node) -> Template:
        if node.op.name in ON_NUMBERS and node in self._on_floats:
            return ON_NUMBERS[node.op.name]
        return super()._template(node)

    def _parameter(self, node: Node) -> str:
        name = super()._parameter(node)
        if node in self._floats and self._uses[node]:
            self._body.append(f"{name} = float({name})")
        return name

    def _can_join(self, node: Node, text: str) -> bool:
        return not (node.fresh and _is_large(node)) and super()._can_join(node, text)

    def _expression(self, node: Node) -> Text:
        if node in self._on_floats:
            return self._templates[node].fill(list(map(self._float, node.args)))
        if node.shape and _takes_arrays(node):
            return self._on_arrays(node)
        text = super()._expression(node)
        return (f"float({text[0]})", ATOM) if node in self._floats else text

    def _operand(self, x: Any) -> Text:
        text = super()._operand(x)
        if type(x) is Node and x in self._floats:
            return f"np.{x.dtype.name}({text[0]})", ATOM
        return text

    def _float(self, x: Any) -> Text:
        if type(x) is Node and x.constant is not None:
            return literal(np.asarray(x.constant).item())
        return super()._operand(x)

    def _on_arrays(self, node: Node) -> Text:
        args = [
            self._operand(x) if type(x) is Node and not x.weak else (self._array(x, node), ATOM)
            for x in node.args
        ]
        if node.op.name in _ARITHMETIC and _is_large(node):
            for x in node.operands:
                if x.fresh and self._readers[x] == 1 and node.is_like(x):
                    spent = self._text[x][0]
                    return f"np.{node.op.name}({args[0][0]}, {args[1][0]}, out={spent})", ATOM
        template = self._templates[node]  # it may have numbers of its own, as in 1 / (1 + ...)
        text = re.sub(r"\b\d\b", lambda digit: self._array(int(digit[0]), node), template.text)
        return template._replace(text=text).fill(args)

    def _array(self, number: Any, user: Node) -> str:
        """A Python number as an array of its user's dtype."""
        key = number if type(number) is Node else repr(number), user.dtype
        if key not in self._ready and type(number) is Node:  # such as the learning rate
            self._ready[key] = name = self._names.new("number")
            self._line(
                f"{name} = np.array({self._operand(number)[0]}, np.{user.dtype})", user.phase
            )
        elif key not in self._ready:
            self._ready[key] = self._operand(np.array(number, user.dtype))[0]
        return self._ready[key]


def _is_large(node: Node) -> bool:
    return math.prod(node.shape) >= _LARGE


def _takes_arrays(node: Node) -> bool:
    """Whether an op gives the same for an array of its own dtype as for a Python number."""
    if not node.op.built_in or node.op.name not in _TAKE_NUMBERS or node.dtype.kind != "f":
        return False
    return all(x.weak or x.dtype in (node.dtype, _BOOL) for x in node.operands)


def _python_floats(listing: Listing) -> tuple[set[Node], set[Node]]:
    """The nodes that Python's own arithmetic computes, and all that are held as its numbers."""
    scalars = [node for node in listing.nodes if not node.shape]
    if len(scalars) < _MANY_SCALARS:
        return set(), set()
    computed = set(filter(_is_same_on_floats, scalars))
    return computed, computed.union(filter(_is_float64, listing.inputs + scalars))


def _is_same_on_floats(node: Node) -> bool:
    """Whether Python's arithmetic gives NumPy's answer here. It raises on 1/0, for one."""
    name = node.op.name
    if node.weak or not node.op.built_in:
        return False
    if any(x.dtype not in (_FLOAT64, _BOOL) for x in node.operands):
        return False
    if name == "divide":
        return type(node.args[1]) in (int, float) and node.args[1] != 0 and _is_float64(node)
    return name in _COMPARISONS or (name in _SAME_FOR_FLOATS and _is_float64(node))


def _is_float64(node: Node) -> bool:
    return not node.shape and node.dtype == _FLOAT64 and not node.weak
