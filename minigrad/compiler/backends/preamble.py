"""What a printed program needs besides its own lines: literals, constants and helper functions."""

import ast
import copy
import math
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from minigrad.compiler.backends import templates
from minigrad.compiler.backends.identifiers import Identifiers
from minigrad.compiler.backends.templates import ATOM, UNARY, Text
from minigrad.compiler.program.graph import Node, is_uniform

_MOST_PRINTED = 64  # entries of a constant


def literal(x: Any) -> Text:
    """A setting or a number as source. ``repr`` keeps text from becoming code."""
    if type(x) is float and not math.isfinite(x):
        return {"inf": ("np.inf", ATOM), "-inf": ("-np.inf", UNARY)}.get(str(x), ("np.nan", ATOM))
    if type(x) in (tuple, list):
        items = ", ".join(literal(item)[0] for item in x)
        return f"[{items}]" if type(x) is list else f"({items}{',' * (len(x) == 1)})", ATOM
    if type(x) is slice:
        return f"slice{literal((x.start, x.stop, x.step))[0]}", ATOM
    if isinstance(x, np.generic):
        return f"np.{x.dtype.name}({literal(x.item())[0]})", ATOM
    return repr(x), UNARY if repr(x).startswith("-") else ATOM


def _is_literal(x: Any) -> bool:
    if type(x) in (tuple, list):
        return all(map(_is_literal, x))
    if type(x) is slice:
        return _is_literal((x.start, x.stop, x.step))
    return x is None or x is ... or type(x) in (bool, int, float, str) or isinstance(x, np.number)


class Preamble:
    """Each method gives the text that stands for something, and notes what that text needs."""

    def __init__(self, names: Identifiers) -> None:
        self.extras: dict[str, Any] = {}  # further arguments: things that cannot be printed
        self._names = names
        self._imports = ["import numpy as np"]
        self._definitions: list[str] = []
        self._constants: list[str] = []
        self._functions: dict[Callable[..., Any], str] = {}

    def blocks(self) -> list[str]:
        blocks = ["\n".join(self._imports), *self._definitions, "\n".join(self._constants)]
        return [block for block in blocks if block]

    def setting(self, x: Any) -> Text:
        return literal(x) if _is_literal(x) else (self._extra("setting", x), ATOM)

    def constant(self, node: Node) -> str:
        data = node.constant
        dtype = "" if node.dtype == np.float64 else f", np.{node.dtype.name}"
        if not node.shape:
            text = literal(data[()])[0]
        elif is_uniform(data):
            text = f"np.full({node.shape}, {literal(data.item(0))[0]}{dtype})"
        elif 0 < data.size <= _MOST_PRINTED:
            text = f"np.array({literal(data.tolist())[0]}{dtype})"
        else:
            return self._extra(node.name or "table", data)
        name = self._names.new(node.name or ("ones" if np.all(data == 1) else "c"))
        self._constants.append(f"{name} = {text}")
        return name

    def passed(self, function: Callable[..., Any], wish: str) -> str:
        """A function that is not ours to print, so the program takes it as an argument."""
        if function not in self._functions:
            self._functions[function] = self._extra(wish, function)
        return self._functions[function]

    def printed(self, function: Callable[..., Any]) -> str:
        """A function of ours. It is printed above the program, with those that it calls."""
        if function not in self._functions:
            tree = copy.deepcopy(templates.definition(function))
            tree.name = self._functions[function] = self._names.new(f"{tree.name}_op")
            renamed = {}
            for name, used in templates.dependencies(function).items():
                if isinstance(used, ModuleType):
                    self._import(used, name)
                else:
                    renamed[name] = self.printed(used)
            for part in ast.walk(tree):
                if isinstance(part, ast.Name):
                    part.id = renamed.get(part.id, part.id)
            self._definitions.append(ast.unparse(tree))
        return self._functions[function]

    def _import(self, module: ModuleType, name: str) -> None:
        line = (
            f"import {name}" if module.__name__ == name else f"import {module.__name__} as {name}"
        )
        if line not in self._imports:
            self._imports.append(line)
            self._names.reserve(name)

    def _extra(self, wish: str, thing: Any) -> str:
        name = self._names.new(wish)
        self.extras[name] = thing
        return name
