"""Tokens as statements, with what mathematicians leave unwritten filled in, parsed by `ast`."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from minigrad.cli.functions import function
from minigrad.cli.tokens import FormulaError, Source, Token, key, tokenize

MAX_SYMBOLS = 1_000  # in one statement
MAX_NESTING = 50

_ENDS_OPERAND = ("name", "number", ")", "]", ".T")
_CONTINUES_LINE = ("+", "*", "/", "**", "@")
_CLOSERS = {"(": ")", "[": "]", "|": "|"}
DECIMAL_COMMA = "write decimals with a point (0.5, not 0,5), and no separator in thousands"


class Statement(NamedTuple):
    """``target = body``, ``target(parameters) = body`` or a body alone."""

    target: Token | None
    parameters: list[Token]
    body: list[Token]


def statements(source: Source) -> list[Statement]:
    """Cut a text at its semicolons and line ends, and between the parts of ``a=1, b=2 c=3``."""
    return [_statement(part) for line in _lines(source) for part in _assignments(line)]


def _lines(source: Source) -> list[list[Token]]:
    lines: list[list[Token]] = [[]]
    opened: list[Token] = []
    broken = False  # whether a line has just ended
    for token in tokenize(source):
        line = lines[-1]
        if token.kind == "end":
            broken = token.text != ";"
            if not broken:
                _all_closed(opened)
                lines.append([])
            continue
        if broken and line and not opened and _begins_statement(line[-1], token):
            lines.append(line := [])
        broken = False
        line += _bracketed(token, line, opened)
    _all_closed(opened)
    return [line for line in lines if line]


def _begins_statement(last: Token, first: Token) -> bool:
    """Whether a new line is a new statement, or more of the one above."""
    if last.kind not in (*_ENDS_OPERAND, ",") or first.kind in _CONTINUES_LINE:
        return False
    if first.kind == "-":
        raise FormulaError(
            "this minus may go on from the line above or begin a new formula: move it to the end "
            "of that line, or put a name and = before it",
            first,
        )
    return True


def _bracketed(token: Token, line: list[Token], opened: list[Token]) -> list[Token]:
    """Keep count of the open brackets, and turn ``|x|`` into ``abs(x)``."""
    closes = token.kind in (")", "]")
    if token.kind == "|":
        closes = bool(opened) and opened[-1].kind == "|" and line[-1].kind in _ENDS_OPERAND
    if closes:
        if not opened:
            raise FormulaError("this bracket closes nothing", token)
        if _CLOSERS[opened[-1].kind] != token.kind:
            raise FormulaError(f"this bracket does not match the {opened[-1].text!r}", token)
        opened.pop()
    elif token.kind in _CLOSERS:
        opened.append(token)
        if len(opened) > MAX_NESTING:
            raise FormulaError(f"brackets nest past the limit of {MAX_NESTING} levels", token)
    elif token.kind == "=":
        _all_closed(opened)
    if token.kind != "|":
        return [token]
    if closes:
        return [token._replace(kind=")")]
    return [token._replace(kind="name", text="abs"), token.implied("(")]


def _all_closed(opened: list[Token]) -> None:
    if opened:
        raise FormulaError("this bracket is never closed", opened[-1])


def _assignments(line: list[Token]) -> Iterator[list[Token]]:
    signs = [i for i, token in enumerate(line) if token.kind == "="]
    for i in signs[1:]:
        if line[i - 1].kind != "name" or line[i - 2].kind not in (*_ENDS_OPERAND, ","):
            raise FormulaError("a statement has one =; put ; between statements", line[i])
    for start, stop in itertools.pairwise([0, *(i - 1 for i in signs[1:]), len(line)]):
        yield line[start : stop - (line[stop - 1].kind == "," and stop - start > 1)]


def _statement(tokens: list[Token]) -> Statement:
    if len(tokens) > MAX_SYMBOLS:
        raise FormulaError(
            f"this statement goes past the limit of {MAX_SYMBOLS:,} symbols: name a part of it "
            "in a statement of its own",
            tokens[MAX_SYMBOLS],
        )
    kinds = [token.kind for token in tokens]
    if "=" not in kinds:
        return Statement(None, [], tokens)
    at = kinds.index("=")
    with_parameters = ["name", "(", *["name", ","] * (at // 2 - 2), "name", ")"]
    if kinds[:at] not in (["name"], with_parameters):
        raise FormulaError("a single name goes on the left of =", tokens[0], tokens[at])
    if at == len(tokens) - 1:
        raise FormulaError("a number or a formula must follow =", tokens[at])
    return Statement(tokens[0], tokens[2:at:2], tokens[at + 1 :])


def _written_out(body: list[Token], defined: Mapping[str, Statement]) -> list[Token]:
    """``2x sin y`` as ``2*x*sin(y)``. The name of a function gets the kind "function"."""
    out: list[Token] = []
    i = 0
    while i < len(body):
        token, ahead = body[i], body[i + 1 : i + 4]
        if out and out[-1].kind in _ENDS_OPERAND and _is_factor(out[-1], token):
            out.append(token.implied("*"))
        definition = defined.get(key(token.text)) if token.kind == "name" else None
        bracket_follows = bool(ahead) and ahead[0].text == "("
        out.append(token)
        if definition is not None and bracket_follows:
            i += _skipped_parameters(body, i, definition)
        elif definition is None and token.kind == "name":
            if ahead and ahead[0].kind == "(" and key(token.text) != "π":
                out[-1] = token._replace(kind="function")
            elif function(token.text) and ahead and ahead[0].kind in ("name", "number", "**"):
                out[-1:] = _without_brackets(token, ahead)
                i += 1
        i += 1
    return out


def _is_factor(left: Token, right: Token) -> bool:
    """Whether ``right`` multiplies the operand before it, with no sign between them."""
    if right.kind == "number":
        raise FormulaError("an operator is missing before this number", right)
    return right.kind in ("name", "(") or (right.kind == "[" and left.kind == "number")


def _skipped_parameters(body: list[Token], i: int, definition: Statement) -> int:
    """Read a variable before a bracket: ``y(1 - y)`` is a product, and ``f(x)`` is just ``f``."""
    name = body[i]
    if definition.parameters:
        expected = f"({','.join(key(p.text) for p in definition.parameters)})"
        count = 2 * len(definition.parameters) + 1
        if "".join(key(token.text) for token in body[i + 1 : i + 1 + count]) == expected:
            return count
        problem = f"{name.text}{expected} names one result; it cannot take other arguments"
        raise FormulaError(problem, name)
    if function(name.text):
        problem = f"{name.text} is both a variable and a function: rename the variable"
        raise FormulaError(problem, name)
    if i + 3 < len(body) and body[i + 3].kind == ")":
        problem = f"{name.text} is a variable, not a function: write * for a product"
        raise FormulaError(problem, name, body[i + 3])
    return 0


def _without_brackets(name: Token, ahead: list[Token]) -> list[Token]:
    """``sin x`` as ``sin(x)``, unless the argument could be more than that one symbol."""
    argument, *rest = ahead
    if argument.kind == "**":
        problem = f"a power goes after the argument, as in {name.text}(x)^2"
        raise FormulaError(problem, name, argument)
    if rest and rest[0].kind in ("**", "/", "(", "[", "name") and not function(rest[0].text):
        problem = f"it is unclear where the argument of {name.text} ends: put it in brackets"
        raise FormulaError(problem, name, rest[0])
    return [name._replace(kind="function"), argument.implied("("), argument, argument.implied(")")]


class Expression:
    """A statement's body as a syntax tree, and the tokens behind each node.

    Python's parser sees none of the user's text: each name is ``_`` and each number ``0``. So
    ``lambda`` is a name like any other. Each token has a line to itself, by which nodes find it.
    """

    def __init__(self, body: list[Token], defined: Mapping[str, Statement]) -> None:
        self.tokens = _written_out(body, defined)
        stand_ins = {"name": "_", "function": "_", "number": "0"}
        code = "\n".join(stand_ins.get(token.kind, token.kind) for token in self.tokens)
        try:
            self.tree = ast.parse(f"({code})", mode="eval").body
        except SyntaxError as error:
            token = self.tokens[min(error.lineno or 1, len(self.tokens)) - 1]
            unfinished = token is self.tokens[-1] and token.kind not in _ENDS_OPERAND
            where = "after" if unfinished else "before"
            raise FormulaError(f"a number or a name is missing {where} this", token) from None
        except (RecursionError, MemoryError):  # how Python's parser reports its own limits
            problem = "this statement nests too deeply: split it into several"
            raise FormulaError(problem, body[0], body[-1]) from None

    def first(self, node: ast.expr) -> Token:
        return self.tokens[node.lineno - 1]

    def last(self, node: ast.expr) -> Token:
        return self.tokens[(node.end_lineno or 0) - 1]

    def after(self, node: ast.expr) -> Token:
        """The operator or comma that follows a node and its closing brackets."""
        rest = itertools.islice(self.tokens, node.end_lineno, None)
        return next((token for token in rest if token.kind != ")"), self.tokens[-1])

    def is_bracketed(self, node: ast.expr) -> bool:
        """Whether a bracket closes just after a node."""
        return self.tokens[node.end_lineno or 0].kind == ")"

    def is_beside_arithmetic(self, node: ast.expr) -> bool:
        """Whether a sign other than @ stands just before or just after a node."""
        beside = self.tokens[: node.lineno - 1][-1:] + self.tokens[node.end_lineno :][:1]
        return any(token.kind in ("+", "-", "*", "/", "**") for token in beside)

    def error(self, problem: str, node: ast.expr) -> FormulaError:
        return FormulaError(problem, self.first(node), self.last(node))
