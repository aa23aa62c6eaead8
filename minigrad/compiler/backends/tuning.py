"""The program that runs: the printed one, with tricks that would only clutter it for a reader.

Each trick does the same arithmetic as the printed line.
"""

from __future__ import annotations

import inspect
import math
import operator
import re
from collections import defaultdict
from typing import Any

import numpy as np

from minigrad.compiler.backends import in_place
from minigrad.compiler.backends.printer import Printer
from minigrad.compiler.backends.python_floats import python_floats
from minigrad.compiler.backends.syntax import ATOM, CONDITIONAL, Text, bracketed, called, literal
from minigrad.compiler.program.expressions import OPERATORS, Expression, Term, ufunc_of
from minigrad.compiler.program.graph import Listing, Node
from minigrad.ops.op import Op

_LARGE = 16_384  # entries: from here on, writing into a spent array saves time
_ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.truediv, operator.neg)
_WORD = re.compile(r"[^ ,:=()\[\].~#-]+")  # in printed source. `\w` would cut a name at an accent.


def _item(results: list[Any], i: int) -> Any:
    return results[i]


#: One of the results of a call that has several
ITEM = Op(_item, (), built_in=False)


class TunedPrinter(Printer):
    """Each array is freed after its last use, and there are three tricks, for three sizes.

    Where there are many scalars, they are Python floats, which are three times quicker.
    On small arrays a third of the time goes on turning numbers into arrays, so those are ready.
    A large result is written into an operand that nothing else will read.
    """

    def __init__(self, listing: Listing) -> None:
        listing = in_place.with_slices_added_in_place(listing)
        self._on_floats, self._floats = python_floats(listing)
        self._ready: dict[Any, str] = {}
        self._readers = in_place.count_readers(listing)
        self._arrays: set[str] = set()  # the variables that hold them
        super().__init__(listing)
        self._free_arrays()

    def _expression_of(self, node: Node) -> Expression | None:
        return self._on_floats.get(node) or super()._expression_of(node)

    def _plan(self, node: Node) -> None:
        super()._plan(node)
        if node in self._on_floats and self._on_floats[node].terms[0].function is np.maximum:
            self._uses.update(node.operands)  # `_on_python_floats` writes it twice

    def _callee(self, node: Node) -> str:
        """The very function that eager code runs. Ours need no ``errstate`` of their own here."""
        forward = inspect.unwrap(node.op.forward) if node.op.built_in else node.op.forward
        return self._preamble.passed(forward, node.op.name)

    def _parameter(self, node: Node) -> str:
        name = super()._parameter(node)
        if node in self._floats and self._uses[node]:
            self._body.append(f"{name} = float({name})")
        return name

    def _bind(self, node: Node, wish: str | None) -> str:
        name = super()._bind(node, wish)
        if node.op is not None and (node.shape or node.dtype == object):
            self._arrays.add(name)
        return name

    def _can_inline(self, node: Node, text: str) -> bool:
        is_large = node.fresh and _is_large(node)  # it may be written over, or freed early
        return not is_large and super()._can_inline(node, text)

    def _expression(self, node: Node) -> Text:
        if node in self._on_floats:
            return self._on_python_floats(node, self._on_floats[node].terms[0])
        if node in self._inlined and _takes_arrays(node, self._inlined[node]):
            return self._on_arrays(node, self._inlined[node].terms[-1])
        if node.op is ITEM:
            text = f"{self._operand(node.args[0])[0]}[{node.args[1]}]", ATOM
        else:
            text = super()._expression(node)
        return called("float", [text]) if node in self._floats else text

    def _operand(self, x: Any) -> Text:
        text = super()._operand(x)
        if type(x) is Node and x in self._floats:
            return called(f"np.{x.dtype.name}", [text])
        if type(x) is Node and x in self._on_floats:
            return called("np.bool_", [text])
        return text

    # Scalars

    def _on_python_floats(self, node: Node, term: Term) -> Text:
        if term.function in OPERATORS:
            return self._filled(node, term, self._python_number)
        args = [self._filled(node, x, self._python_number) for x in term.args]
        if term.function is np.maximum:
            x = bracketed(args[0], ATOM)
            return f"0.0 if {x} <= 0 else {x}", CONDITIONAL
        condition, chosen, other = (bracketed(x, CONDITIONAL + 1) for x in args)
        return f"{chosen} if {condition} else {other}", CONDITIONAL

    def _python_number(self, x: Any) -> Text:
        if type(x) is not Node:
            return literal(float(x))
        if x.constant is not None:
            return literal(np.asarray(x.constant).item())
        return super()._operand(x)

    # Arrays

    def _on_arrays(self, node: Node, term: Term) -> Text:
        def as_array(x: Any) -> Text:
            is_array = type(x) is Node and not x.weak
            return self._operand(x) if is_array else (self._array(x, node), ATOM)

        spent = in_place.spent_operands(node, self._readers)
        # Images lie in memory in several orders. A result in another would round later sums anew.
        is_image = len(node.shape) >= 4
        if not spent or not _is_large(node) or is_image:
            return self._filled(node, term, as_array)
        args = [self._filled(node, x, as_array) for x in term.args]
        args.append((f"out={self._text[spent[0]][0]}", ATOM))
        return called(f"np.{ufunc_of(term.function).__name__}", args)

    def _array(self, number: Any, user: Node) -> str:
        """A Python number as an array of its user's dtype."""
        varies = type(number) is Node  # as the learning rate does
        key = (number if varies else repr(number)), user.dtype
        if key in self._ready:
            return self._ready[key]
        if varies:
            name = self._names.new("number")
            conversion = f"np.array({self._operand(number)[0]}, np.{user.dtype})"
            self._line(f"{name} = {conversion}", user.phase)
        else:
            name = self._operand(np.array(number, user.dtype))[0]
        self._ready[key] = name
        return name

    def _free_arrays(self) -> None:
        """Delete each variable after the last line that names it."""
        if not self._arrays:
            return
        last_line = {}
        for number, line in enumerate([*self._body, *self._returned]):
            for name in _WORD.findall(line):
                if name in self._arrays:
                    last_line[name] = number
        dead = defaultdict(list)
        for name, number in last_line.items():
            dead[number].append(name)
        for number, line in enumerate(self._body):
            if number in dead and line and not line.startswith("#"):
                self._body[number] = f"{line}; del {', '.join(dead[number])}"


def _is_large(node: Node) -> bool:
    return math.prod(node.shape) >= _LARGE


def _takes_arrays(node: Node, expression: Expression) -> bool:
    """Whether it gives the same for an array of its own dtype as for a Python number."""
    if not node.shape or node.dtype.kind != "f" or not expression.terms:
        return False
    for term in expression.terms:
        is_ufunc = type(term.function) is np.ufunc and term.function.signature is None
        if not (is_ufunc or term.function in _ARITHMETIC) or term.keywords:
            return False
        if term.function is np.power or term.type.dtype != node.dtype or term.type.weak:
            return False  # NumPy has shortcuts for a plain exponent, such as 2 or 0.5
    is_last = expression.result is expression.terms[-1]
    return is_last and all(x.weak or x.dtype in (node.dtype, np.bool_) for x in node.operands)
