"""Print a traced graph as a NumPy function."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

from minigrad.compiler.backends import templates
from minigrad.compiler.backends.identifiers import Identifiers
from minigrad.compiler.backends.preamble import Preamble, literal
from minigrad.compiler.backends.templates import ATOM, Template, Text
from minigrad.compiler.program.graph import Listing, Node

_WIDTH = 64  # of an expression that is worth reading on one line


class Printer:
    """Writes ``def name(inputs): ... return results``, with all that it needs above it."""

    def __init__(self, listing: Listing) -> None:
        name, inputs, nodes, results = listing
        self._names = Identifiers()
        self.name = self._names.new(name)
        self._preamble = Preamble(self._names)
        self.extras = self._preamble.extras
        self._text: dict[Node, Text] = {}
        self._body: list[str] = []
        self._phase = ""
        self._templates = {node: self._template(node) for node in nodes}
        self._uses = self._count_uses(nodes, results)

        self.parameters = list(map(self._parameter, inputs))
        for node in nodes:
            self._emit(node)
        self._returned = self._results(results)

    def __str__(self) -> str:
        parameters = _wrapped([*self.parameters, *self.extras], f"def {self.name}(", "):", "")
        returned = _wrapped(self._returned, "return [", "]", "    ")
        body = "\n".join(f"    {line}".rstrip() for line in self._body).lstrip("\n")
        function = f'@np.errstate(all="ignore")\n{parameters}\n{body}\n{returned}\n'
        return "\n\n\n".join([*self._preamble.blocks(), function])

    def function(self) -> Callable[..., Any]:
        """What the source defines, less its ``errstate``: the caller has a quicker one."""
        namespace: dict[str, Any] = {}
        exec(compile(str(self), "<minigrad.jit>", "exec"), namespace)
        return namespace[self.name].__wrapped__  # type: ignore[no-any-return]

    # Planning

    def _template(self, node: Node) -> Template:
        op, count = node.op, len(node.args)
        if not op.built_in:
            return templates.call(self._preamble.passed(op.forward, op.name), count)
        if op.name == "getitem":
            return templates.subscript(node.args[1:])
        return templates.inlined(node) or templates.call(self._preamble.printed(op.forward), count)

    def _count_uses(self, nodes: list[Node], results: list[Node]) -> Counter[Node]:
        """How often each node is written out. A use by a result or a later phase counts double."""
        uses = results * 2
        for node in nodes:
            for position, _ in self._templates[node].holes:
                if type(x := node.args[position]) is Node:
                    uses += (x,) if x.phase == node.phase else (x, x)
        return Counter(uses)

    # Lines

    def _parameter(self, node: Node) -> str:
        return self._bind(node, node.name or "value")

    def _emit(self, node: Node) -> None:
        """One line for a node, unless it is nameless and short enough to join its only user."""
        text = self._expression(node)
        if (node.name is None or node.may_join) and self._can_join(node, text[0]):
            self._text[node] = text
        else:
            self._line(f"{self._bind(node, node.name)} = {text[0]}", node.phase)

    def _can_join(self, node: Node, text: str) -> bool:
        if self._uses[node] == 1 and len(text) <= _WIDTH and not node.is_random:
            return True
        return text.endswith(".T") and text[:-2].isidentifier()  # costs nothing to repeat

    def _line(self, statement: str, phase: str) -> None:
        if phase != self._phase:
            self._body += ["", f"# {phase}"]
            self._phase = phase
        self._body.append(statement)

    def _bind(self, node: Node, wish: str | None) -> str:
        name = self._names.new(wish)
        self._text[node] = name, ATOM
        return name

    def _results(self, results: list[Node]) -> list[str]:
        """Results are the caller's to keep, so none may be a view of something else."""
        texts, handed_out = [], set()
        for node in results:
            is_own = not node.shape or (node.fresh and node not in handed_out)
            handed_out.add(node)
            texts.append(self._operand(node)[0] + ("" if is_own else ".copy()"))
        return texts

    # Expressions

    def _expression(self, node: Node) -> Text:
        text, binding = self._templates[node].fill(list(map(self._operand, node.args)))
        return text.replace(", keepdims=False)", ")"), binding  # NumPy's default

    def _operand(self, x: Any) -> Text:
        if type(x) is not Node:
            return self._preamble.setting(x)
        if x not in self._text:
            self._text[x] = literal(x.constant) if x.weak else (self._preamble.constant(x), ATOM)
        return self._text[x]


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
