"""What a printed program needs besides its own lines: literals, constants and helper functions."""

import ast
import copy
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from minigrad.compiler.backends.definitions import definition, is_from_library
from minigrad.compiler.backends.identifiers import Identifiers
from minigrad.compiler.backends.syntax import ATOM, Text, bracketed, literal
from minigrad.compiler.program.graph import Node, is_literal, is_uniform

_MOST_PRINTED = 64  # entries of a constant


class Preamble:
    """Each method gives the text that stands for something, and notes what that text needs."""

    def __init__(self, names: Identifiers) -> None:
        self.extras: dict[str, Any] = {}  # further arguments: things that cannot be printed
        self._names = names
        self._imports = ["import numpy as np"]
        self._imported: dict[str, str] = {}
        self._definitions: list[str] = []
        self._constants: list[str] = []
        self._functions: dict[Callable[..., Any], str] = {}

    def blocks(self) -> list[str]:
        blocks = ["\n".join(self._imports), *self._definitions, "\n".join(self._constants)]
        return [block for block in blocks if block]

    def setting(self, x: Any) -> Text:
        return literal(x) if is_literal(x) else (self._extra("setting", x), ATOM)

    def constant(self, node: Node) -> str:
        data = node.constant
        dtype = "" if node.dtype == np.float64 else f", np.{node.dtype.name}"
        is_short = is_uniform(data) or 0 < data.size <= _MOST_PRINTED
        if not (is_short and node.dtype.isnative):
            return self._extra(node.name or "table", data)
        if not node.shape:
            text = literal(data[()])[0]
        elif is_uniform(data):
            text = f"np.full({node.shape}, {literal(data.item(0))[0]}{dtype})"
        else:
            text = f"np.array({literal(data.tolist())[0]}{dtype})"
        name = self._names.new(node.name or ("ones" if np.all(data == 1) else "c"))
        self._constants.append(f"{name} = {text}")
        return name

    def passed(self, function: Callable[..., Any], wish: str) -> str:
        """A function that the program takes as an argument."""
        if function not in self._functions:
            self._functions[function] = self._extra(wish, function)
        return self._functions[function]

    def printed(self, function: Callable[..., Any], wish: str) -> str:
        """A function of ours. If it can be, it is printed above the program, with its helpers."""
        found = definition(function)
        if found is None or function in self._functions:
            return self.passed(function, wish)
        tree = copy.deepcopy(found.tree)
        tree.name = self._functions[function] = self._names.new(f"{tree.name}_op")
        spelled = {name: self._global(name, used) for name, used in found.uses.items()}
        for part in ast.walk(tree):
            if isinstance(part, ast.Name):
                part.id = spelled.get(part.id, part.id)
        self._definitions.append(ast.unparse(tree))
        return tree.name

    def _global(self, name: str, used: Any) -> str:
        """What a printed function writes for a name from its module."""
        if used is np:
            return "np"
        if is_literal(used):
            return bracketed(literal(used), ATOM)
        if isinstance(used, ModuleType):
            return self._import(f"import {used.__name__}", used.__name__, name)
        if is_from_library(used):
            statement = f"from {used.__module__} import {used.__name__}"
            return self._import(statement, used.__name__, name)
        return self.printed(used, name)

    def _import(self, statement: str, imported: str, wish: str) -> str:
        if statement not in self._imported:
            name = self._imported[statement] = self._names.new(wish)
            self._imports.append(statement if name == imported else f"{statement} as {name}")
        return self._imported[statement]

    def _extra(self, wish: str, thing: Any) -> str:
        name = self._names.new(wish)
        self.extras[name] = thing
        return name
