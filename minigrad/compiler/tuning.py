"""The last tenth of speed for small arrays, which would only clutter the source that users read.

NumPy spends a third of a small operation on turning a Python number into an array. So the program
that runs has those arrays ready. Its results are the same to the last bit.
"""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from minigrad.compiler.graph import Node
from minigrad.compiler.source import Printer, Text
from minigrad.compiler.templates import ATOM, Template

_TAKE_NUMBERS = {"add", "subtract", "multiply", "divide", "sigmoid", "relu"}


class TunedPrinter(Printer):
    def __init__(self, *program: Any) -> None:
        self._ready: dict[Any, str] = {}
        super().__init__(*program)

    def expression(self, node: Node, template: Template, args: list[Text]) -> Text:
        op: Any = node.op
        arrays = [x for x in node.operands if not x.weak]
        is_plain_case = (
            node.shape and node.dtype.kind == "f" and all(x.dtype == node.dtype for x in arrays)
        )
        if op.built_in and op.name in _TAKE_NUMBERS and is_plain_case:
            text = re.sub(r"\b\d\b", lambda n: self._array(int(n[0]), node), template.text)
            template = template._replace(text=text)
            args = [
                arg if x in arrays else (self._array(x, node), ATOM)
                for x, arg in zip(node.args, args, strict=True)
            ]
        return super().expression(node, template, args)

    def _array(self, number: Any, user: Node) -> str:
        key = number if type(number) is Node else repr(number), user.dtype
        if key not in self._ready:
            if type(number) is Node:  # such as the learning rate
                self._ready[key] = name = self.names.new("number")
                self.line(
                    f"{name} = np.array({self.operand(number)[0]}, np.{user.dtype})", user.phase
                )
            else:
                self._ready[key] = self.operand(np.array(number, user.dtype))[0]
        return self._ready[key]
