"""Print a traced graph as a NumPy function."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

from minigrad.compiler.backends.identifiers import Identifiers
from minigrad.compiler.backends.preamble import Preamble
from minigrad.compiler.backends.syntax import ATOM, Text, arguments_read, called, literal, written
from minigrad.compiler.program.expressions import Argument, Expression
from minigrad.compiler.program.graph import Listing, Node
from minigrad.compiler.program.symbols import expression_of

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
        self._inlined: dict[Node, Expression] = {}  # the other nodes call their op's function
        self._uses = Counter(results * 2)  # a use by a result or a later phase counts double
        for node in nodes:
            self._plan(node)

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

    def _plan(self, node: Node) -> None:
        """Choose how to write a node, and count how often that spells out each operand."""
        expression = self._expression_of(node)
        positions = arguments_read(expression) if expression else None
        read: Any = node.operands
        if expression and positions is not None:
            self._inlined[node] = expression
            read = [node.args[i] for i in positions if type(node.args[i]) is Node]
        for x in read:
            self._uses[x] += 1 if x.phase == node.phase else 2

    def _expression_of(self, node: Node) -> Expression | None:
        return expression_of(node)

    # Lines

    def _parameter(self, node: Node) -> str:
        return self._bind(node, node.name or "value")

    def _emit(self, node: Node) -> None:
        """One line for a node, unless it is nameless and short enough to join its only user."""
        text = self._expression(node)
        if (node.name is None or node.may_inline) and self._can_inline(node, text[0]):
            self._text[node] = text
        else:
            self._line(f"{self._bind(node, node.name)} = {text[0]}", node.phase)

    def _can_inline(self, node: Node, text: str) -> bool:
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
        if node in self._inlined:
            return self._filled(node, self._inlined[node].result, self._operand)
        return called(self._callee(node), list(map(self._operand, node.args)))

    def _filled(self, node: Node, term: Any, operand: Callable[[Any], Text]) -> Text:
        """A term of the node's expression, with the node's arguments in it."""
        return written(term, lambda x: operand(node.args[x.position] if type(x) is Argument else x))

    def _callee(self, node: Node) -> str:
        if node.op.built_in:
            return self._preamble.printed(node.op.forward, node.op.name)
        return self._preamble.passed(node.op.forward, node.op.name)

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
    lines = [before, *(f"    {row.rstrip()}" for row in rows), after]
    return "\n".join(indent + line for line in lines)
