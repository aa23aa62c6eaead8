"""A statement's body as a syntax tree, whose nodes know the tokens behind them."""

from __future__ import annotations

import ast
import itertools

from minigrad.cli.shorthand import Defined, written_out
from minigrad.cli.tokens import FormulaError, Token

_STAND_INS = {"name": "_", "function": "_", "number": "0"}


class Expression:
    """Python's parser makes the tree, and sees none of the user's text.

    Each name is ``_`` and each number ``0``, so ``lambda`` is a name like any other. Each token has
    a line to itself, by which nodes find it.
    """

    def __init__(self, body: list[Token], defined: Defined) -> None:
        self.tokens = written_out(body, defined)
        code = "\n".join(_STAND_INS.get(token.kind, token.kind) for token in self.tokens)
        try:
            self.tree = ast.parse(f"({code})", mode="eval").body
        except SyntaxError as error:
            token = self.tokens[min(error.lineno or 1, len(self.tokens)) - 1]
            where = "after" if token is self.tokens[-1] and not token.ends_operand else "before"
            raise FormulaError(f"a number or a name is missing {where} this", token) from None
        except (RecursionError, MemoryError):  # how Python's parser reports its own limits
            problem = "this statement nests too deeply: split it into several"
            raise FormulaError(problem, body[0], body[-1]) from None
        self.parents = {
            child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)
        }

    def first(self, node: ast.expr) -> Token:
        return self.tokens[node.lineno - 1]

    def last(self, node: ast.expr) -> Token:
        return self.tokens[(node.end_lineno or 0) - 1]

    def after(self, node: ast.expr) -> Token:
        """The operator or comma that follows a node and its closing brackets."""
        rest = itertools.islice(self.tokens, node.end_lineno, None)
        return next((token for token in rest if token.kind != ")"), self.tokens[-1])

    def is_bracketed(self, node: ast.expr) -> bool:
        """Whether a bracket closes just after a node, which is not the last."""
        return self.tokens[node.end_lineno or 0].kind == ")"

    def follows(self, node: ast.expr, kind: str) -> bool:
        """Whether a token of this kind stands just before a node."""
        return node.lineno > 1 and self.tokens[node.lineno - 2].kind == kind

    def is_beside_arithmetic(self, node: ast.expr) -> bool:
        """Whether a sign other than @ stands just before or just after a node."""
        beside = self.tokens[: node.lineno - 1][-1:] + self.tokens[node.end_lineno :][:1]
        return any(token.kind in ("+", "-", "*", "/", "**") for token in beside)

    def error(self, problem: str, node: ast.expr) -> FormulaError:
        return FormulaError(problem, self.first(node), self.last(node))
