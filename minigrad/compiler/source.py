"""Print a traced graph as a NumPy function."""

from __future__ import annotations

import ast
import copy
import math
from collections import Counter
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from minigrad.compiler import templates
from minigrad.compiler.graph import Node, is_uniform
from minigrad.compiler.naming import Identifiers
from minigrad.compiler.templates import ATOM, UNARY, Template

Text = tuple[str, int]  # an expression, and how tightly it binds

_WIDTH = 64  # of an expression that is worth reading on one line
_LARGE = 16_384  # entries: from here on, writing into a spent array saves time
_MANY_SCALARS = 50  # from here on, scalars are Python floats, which are three times quicker
_IN_PLACE = {"add", "subtract", "multiply", "divide"}
_SAME_FOR_FLOATS = {"add", "subtract", "multiply", "negative", *templates.ON_NUMBERS}
_COMPARISONS = {"less", "less_equal", "greater", "greater_equal"}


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
    return repr(x), UNARY if type(x) in (int, float) else ATOM


def _is_literal(x: Any) -> bool:
    if type(x) in (tuple, list):
        return all(map(_is_literal, x))
    if type(x) is slice:
        return _is_literal((x.start, x.stop, x.step))
    return x is None or x is ... or type(x) in (bool, int, float, str) or isinstance(x, np.number)


class Printer:
    """Writes ``def name(inputs): ... return results``, with all that it needs above it."""

    def __init__(
        self, name: str, inputs: list[Node], nodes: list[Node], results: list[Node]
    ) -> None:
        self.names = Identifiers()
        self.name = self.names.new(name)
        self.extras: dict[str, Any] = {}  # further arguments: things that cannot be printed
        self.text: dict[Node, Text] = {}
        self._preamble = {"imports": ["import numpy as np"], "helpers": [], "constants": []}
        self._helpers: dict[Any, str] = {}
        self._body: list[str] = []
        self._phase = ""
        self._handed_out: set[Node] = set()
        self._unbox = sum(node.shape == () for node in nodes) >= _MANY_SCALARS
        self._floats: set[Node] = set()  # float64 scalars and their masks, held as Python's own
        self._templates = {node: self._template(node) for node in nodes}
        self._uses = self._count_uses(nodes, results)

        self.parameters = [self._bind(node, node.name or "value") for node in inputs]
        for node in inputs:
            if self._unbox and _is_float64(node) and self._uses[node]:
                self._body.append(f"{self.text[node][0]} = float({self.text[node][0]})")
                self._floats.add(node)
        for node in nodes:
            self.emit(node)
        self._returned = list(map(self._result, results))

    def __str__(self) -> str:
        imports, helpers, constants = self._preamble.values()
        parameters = _wrapped([*self.parameters, *self.extras], f"def {self.name}(", "):", "")
        returned = _wrapped(self._returned, "return [", "]", "    ")
        body = "\n".join(f"    {line}".rstrip() for line in self._body).lstrip("\n")
        function = f'@np.errstate(all="ignore")\n{parameters}\n{body}\n{returned}\n'
        return "\n\n\n".join(
            filter(None, ["\n".join(imports), *helpers, "\n".join(constants), function])
        )

    # Lines

    def _count_uses(self, nodes: list[Node], results: list[Node]) -> Counter[Node]:
        """How often each node is written out. A use by a result or a later phase counts double."""
        uses = Counter(results * 2)
        for node in nodes:
            for position, _ in self._templates[node].holes:
                if type(x := node.args[position]) is Node:
                    uses[x] += 1 if x.phase == node.phase else 2
        self._readers = Counter(results + [x for node in nodes for x in node.operands])
        return uses

    def emit(self, node: Node) -> None:
        """One line for a node, unless it is nameless and short enough to join its only user."""
        on_floats = self._on_floats(node)
        args = [self.operand(x, on_floats) for x in node.args]
        text = self.expression(node, self._templates[node], args)
        if on_floats:
            self._floats.add(node)
        elif self._unbox and _is_float64(node):
            text = f"float({text[0]})", ATOM
            self._floats.add(node)
        large = math.prod(node.shape) >= _LARGE
        is_transpose = text[0].endswith(".T") and text[0][:-2].isidentifier()
        joins = (
            self._uses[node] == 1 and len(text[0]) <= _WIDTH and not large and not node.is_random
        )
        if (node.name is None or node.may_join) and (joins or is_transpose):
            self.text[node] = text
        else:
            self.line(f"{self._bind(node, node.name)} = {text[0]}", node.phase)

    def expression(self, node: Node, template: Template, args: list[Text]) -> Text:
        op: Any = node.op
        if op.name in _IN_PLACE and node.fresh and math.prod(node.shape) >= _LARGE:
            for x in node.operands:
                if x.fresh and self._readers[x] == 1 and node.is_like(x):
                    return f"np.{op.name}({args[0][0]}, {args[1][0]}, out={self.text[x][0]})", ATOM
        return template.fill(args)

    def line(self, statement: str, phase: str) -> None:
        if phase != self._phase:
            self._body += ["", f"# {phase}"]
            self._phase = phase
        self._body.append(statement)

    def _bind(self, node: Node, wish: str | None) -> str:
        self.text[node] = self.names.new(wish), ATOM
        return self.text[node][0]

    def _on_floats(self, node: Node) -> bool:
        """Whether Python's arithmetic gives NumPy's answer here. It raises on 1/0, for one."""
        op: Any = node.op
        if not self._unbox or node.shape or node.weak or not op.built_in:
            return False
        if any(x.dtype not in (np.float64, bool) for x in node.operands):
            return False
        if op.name == "divide":
            return type(node.args[1]) in (int, float) and node.args[1] != 0 and _is_float64(node)
        return op.name in _COMPARISONS or (op.name in _SAME_FOR_FLOATS and _is_float64(node))

    def _result(self, node: Node) -> str:
        """Results are the caller's to keep, so none may be a view of something else."""
        text = self.operand(node)[0]
        is_own = node.fresh and node not in self._handed_out
        self._handed_out.add(node)
        return text if is_own or not node.shape else f"{text}.copy()"

    # Expressions

    def operand(self, x: Any, as_float: bool = False) -> Text:
        if type(x) is not Node:
            return literal(x) if _is_literal(x) else self._extra("setting", x)
        if x.constant is not None and (x.weak or (as_float and not x.shape)):
            return literal(np.asarray(x.constant).item())
        if x not in self.text:
            self.text[x] = self._constant(x)
        if x in self._floats and not as_float:
            return f"np.{x.dtype.name}({self.text[x][0]})", ATOM
        return self.text[x]

    def _constant(self, node: Node) -> Text:
        data, dtype = node.constant, f"np.{node.dtype.name}"
        if not node.shape:
            text = literal(data[()])[0]
        elif is_uniform(data):
            text = f"np.full({node.shape}, {literal(data.item(0))[0]}, {dtype})"
        elif 0 < data.size <= 64:
            text = f"np.array({literal(data.tolist())[0]}, {dtype})"
        else:
            return self._extra(node.name or "table", data)
        name = self.names.new(node.name or ("ones" if np.all(data == 1) else "c"))
        self._preamble["constants"].append(f"{name} = {text}")
        return name, ATOM

    def _extra(self, wish: str, thing: Any) -> Text:
        name = self.names.new(wish)
        self.extras[name] = thing
        return name, ATOM

    def _template(self, node: Node) -> Template:
        op: Any = node.op
        if not op.built_in:
            if op not in self._helpers:
                self._helpers[op] = self._extra(op.name, op.forward)[0]
            return templates.call(self._helpers[op], len(node.args))
        if op.name in templates.ON_NUMBERS and self._on_floats(node):
            return templates.ON_NUMBERS[op.name]
        return templates.inlined(node) or templates.call(self._helper(op.forward), len(node.args))

    def _helper(self, function: Callable[..., Any]) -> str:
        """Print a function, and those that it calls, above the program."""
        if function not in self._helpers:
            tree = copy.deepcopy(templates.definition(function))
            tree.name = self._helpers[function] = self.names.new(f"{tree.name}_op")
            renamed = {}
            for name, used in templates.dependencies(function).items():
                if not isinstance(used, ModuleType):
                    renamed[name] = self._helper(used)
                elif (line := f"import {used.__name__} as {name}") not in self._preamble["imports"]:
                    self._preamble["imports"].append(line)
                    self.names.reserve(name)
            for part in ast.walk(tree):
                if isinstance(part, ast.Name):
                    part.id = renamed.get(part.id, part.id)
            self._preamble["helpers"].append(ast.unparse(tree))
        return self._helpers[function]


def _is_float64(node: Node) -> bool:
    return node.shape == () and node.dtype == np.float64 and not node.weak


def _wrapped(items: list[str], before: str, after: str, indent: str) -> str:
    """A bracketed list on one line, or on several if it is long."""
    line = ", ".join(items)
    if len(indent + before + line + after) <= 100:
        return indent + before + line + after
    rows = [""]
    for item in items:
        if rows[-1] and len(rows[-1] + item) > 88:
            rows.append("")
        rows[-1] += f"{item}, "
    return "\n".join(
        [indent + before, *(f"{indent}    {row.rstrip()}" for row in rows), indent + after]
    )
