"""A text cut into statements, each of which gives one name a formula."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from minigrad.cli.brackets import OpenBrackets, with_commas
from minigrad.cli.functions import function
from minigrad.cli.tokens import DECIMAL_COMMA, FormulaError, Source, Token, tokenize

MAX_SYMBOLS = 1_000  # in one statement

_CONTINUES_LINE = ("+", "*", "/", "**", "@")
_EQUATION_NUMBER = re.compile(r"[(\[]\d{1,3}(\.\d{1,3})?(?P<letter>[a-d])?[)\]]")


class Statement(NamedTuple):
    """``target = body``, ``target(parameters) = body`` or a body alone."""

    target: Token | None
    parameters: list[Token]
    body: list[Token]


def statements(source: Source) -> list[Statement]:
    """Cut a text at its semicolons and line ends, and between the parts of ``a=1, b=2 c=3``."""
    return [_statement(part) for line in _lines(source) for part in _assignments(line)]


def _lines(source: Source) -> list[list[Token]]:
    tokens = list(tokenize(source))
    brackets = OpenBrackets(tokens)
    lines: list[list[Token]] = [[]]
    broken = False  # whether a line has just ended
    for i, token in enumerate(tokens):
        if token.text == ";" or token.kind == "=":
            brackets.check_closed(token)
        if token.kind == "end":
            if not brackets:
                _drop_equation_number(lines[-1])
            broken = token.text != ";"
            lines += [] if broken else [[]]
            continue
        if broken and lines[-1] and not brackets and _begins_statement(lines[-1][-1], token):
            lines.append([])
        broken = False
        lines[-1] += brackets.read(i, lines[-1][-1] if lines[-1] else None)
    brackets.check_closed()
    _drop_equation_number(lines[-1])
    return [line for line in lines if line]


def _begins_statement(last: Token, first: Token) -> bool:
    """Whether a new line is a new statement, or more of the one above."""
    if not (last.ends_operand or last.kind == ",") or first.kind in _CONTINUES_LINE:
        return False
    if first.kind == "-":
        raise FormulaError(
            "this minus may go on from the line above or begin a new formula: move it to the end "
            "of that line, or put a name and = before it",
            first,
        )
    return True


def _drop_equation_number(line: list[Token]) -> None:
    """A (3) that stands well apart at the end of a line was pasted with the equation."""
    for length in 3, 4:
        label = _EQUATION_NUMBER.fullmatch("".join(token.text for token in line[-length:]))
        if not label or len(line) <= length:
            continue
        before, opener = line[-length - 1], line[-length]
        follows_formula = before.kind == "," or (before.ends_operand and not function(before.text))
        if not (follows_formula and opener.is_spaced):
            continue
        is_apart = before.kind == "," or opener.source.text[before.end : opener.start] != " "
        if label["letter"] or not is_apart:
            problem = "delete this if it numbers the equation, or write * before it for a product"
            raise FormulaError(problem, opener, line[-1])
        del line[-length:]
        return


def _assignments(line: list[Token]) -> Iterator[list[Token]]:
    signs = [i for i, token in enumerate(line) if token.kind == "="]
    for i in signs[1:]:
        if line[i - 1].kind != "name" or not (line[i - 2].ends_operand or line[i - 2].kind == ","):
            raise FormulaError("a statement has one =; put ; between statements", line[i])
    starts = [0, *(i - 1 for i in signs[1:])]
    for start, stop in itertools.pairwise([*starts, len(line)]):
        part = line[start:stop]
        yield part[:-1] if len(part) > 1 and part[-1].kind == "," else part


def _statement(tokens: list[Token]) -> Statement:
    if len(tokens) > MAX_SYMBOLS:
        raise FormulaError(
            f"this statement goes past the limit of {MAX_SYMBOLS:,} symbols: name a part of it "
            "in a statement of its own",
            tokens[MAX_SYMBOLS],
        )
    kinds = [token.kind for token in tokens]
    if "=" not in kinds:
        return Statement(None, [], _body(tokens))
    at = kinds.index("=")
    with_parameters = ["name", "(", *["name", ","] * (at // 2 - 2), "name", ")"]
    if kinds[:at] not in (["name"], with_parameters):
        raise FormulaError("a single name goes on the left of =", tokens[0], tokens[at])
    if at == len(tokens) - 1:
        raise FormulaError("a number or a formula must follow =", tokens[at])
    return Statement(tokens[0], tokens[2:at:2], _body(tokens[at + 1 :]))


def _body(tokens: list[Token]) -> list[Token]:
    body = with_commas(tokens)
    is_input = all(token.kind != "name" for token in body)
    for i in range(1, len(body) - 1):
        if problem := _broken_number(body, i, is_input):
            raise FormulaError(problem, body[i - 1], body[i + 1])
    return body


def _broken_number(body: list[Token], i: int, is_input: bool) -> str:
    """Say so if the tokens around ``i`` look like one number, or like two that lack a comma."""
    left, middle, right = body[i - 1 : i + 2]
    if left.kind != "number":
        return ""
    if middle.text in ("e", "E") and right.kind in ("+", "-") and i + 2 < len(body):
        exponent = body[i + 2]
        if exponent.text.isdecimal() and not (right.is_spaced and exponent.is_spaced):
            return "write a number such as 1e-3 with no spaces, or a product as 1*e - 3"
    if right.kind != "number":
        return ""
    earlier = body[i - 2].kind if i > 1 else ""
    are_whole = left.text.isdecimal() and right.text.isdecimal()
    is_tight = not middle.is_spaced and not right.is_spaced
    if middle.kind == "," and re.fullmatch(r"0\d\d(\.\d*)?", right.text):
        return DECIMAL_COMMA
    if middle.text == "·" and are_whole and is_tight and earlier != "**":
        return "write decimals with a point on the line (0.5), and a product of numbers with *"
    is_power_of_ten = left.text == "10" and (is_input or (i > 1 and body[i - 2].text == "×"))
    if middle.kind == "-" and are_whole and is_tight and is_power_of_ten:
        return "write a power of ten as 10^-3 or 1e-3, and a difference with spaces"
    if is_input and middle.kind in ("+", "-") and middle.is_spaced and not right.is_spaced:
        return "this may be two numbers: write a vector as [1, -2], and a difference as 1 - 2"
    return ""
