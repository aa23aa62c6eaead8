"""Brackets as people type them: bars for an absolute value, and lists with no commas."""

from __future__ import annotations

import itertools

from minigrad.cli.functions import function
from minigrad.cli.tokens import DECIMAL_COMMA, FormulaError, Token

MAX_NESTING = 50

_CLOSERS = {"(": ")", "[": "]", "|": "|"}


class OpenBrackets:
    """Keeps count of the brackets in a text, and turns ``|x|`` into ``abs(x)``."""

    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens
        self._opened: list[Token] = []

    def __bool__(self) -> bool:
        return bool(self._opened)

    def read(self, i: int, before: Token | None) -> list[Token]:
        """What token ``i`` stands for, after the token ``before``."""
        token = self._tokens[i]
        if token.kind == "|" and not self._bar_closes(i, before):
            self._open(token)
            return [token._replace(kind="name", text="abs"), token.implied("(")]
        if token.kind in (")", "]", "|"):
            self._close(token)
            return [token._replace(kind=")") if token.kind == "|" else token]
        if token.kind in _CLOSERS:
            self._open(token)
        return [token]

    def check_closed(self, at: Token | None = None) -> None:
        if at is not None and at.text == ";" and self._opened and self._opened[-1].kind == "[":
            raise FormulaError("put each row of a matrix in brackets: [[1, 2], [3, 4]]", at)
        if self._opened:
            raise FormulaError("this bracket is never closed", self._opened[-1])

    def _open(self, token: Token) -> None:
        self._opened.append(token)
        if len(self._opened) > MAX_NESTING:
            raise FormulaError(f"brackets nest past the limit of {MAX_NESTING} levels", token)

    def _close(self, token: Token) -> None:
        if not self._opened:
            raise FormulaError("this bracket closes nothing", token)
        opener = self._opened.pop()
        if _CLOSERS[opener.kind] != token.kind:
            raise FormulaError(f"this bracket does not match the {opener.text!r}", token)

    def _bar_closes(self, i: int, before: Token | None) -> bool:
        """A bar between two operands, as in ``|a − 2|b||``, may open as well as close."""
        if not (self._opened and self._opened[-1].kind == "|" and before and before.ends_operand):
            return False
        tokens = self._tokens
        after = tokens[i + 1] if i + 1 < len(tokens) else None
        if after is None or after.kind not in ("name", "number", "(") or after.is_spaced:
            return True
        stops = (j for j in range(i + 1, len(tokens) - 1) if tokens[j].kind in ("|", "end"))
        j = next(stops, None)
        if j is None or tokens[j].kind == "end" or not tokens[j - 1].ends_operand:
            return True
        if tokens[j + 1].kind == "|":
            return False
        raise FormulaError("it is unclear which bars belong together: write abs(...)", tokens[i])


def with_commas(body: list[Token]) -> list[Token]:
    """Put the commas into a list of numbers as NumPy prints it, such as ``[0.5 -0.3]``."""
    levels: list[list[int]] = [[]]  # for each open bracket: itself, and what stands right in it
    gaps: set[int] = set()
    for i, token in enumerate(body):
        if token.kind in (")", "]"):
            opener, *inside = levels.pop()
            if token.kind == "]":
                gaps.update(_gaps_between_entries(body, opener, inside, i))
        elif token.kind in ("(", "["):
            levels[-1].append(i)
            levels.append([i])
        else:
            levels[-1].append(i)
    pieces = ([t.implied(","), t] if i in gaps else [t] for i, t in enumerate(body))
    return list(itertools.chain.from_iterable(pieces))


def _gaps_between_entries(body: list[Token], start: int, inside: list[int], end: int) -> list[int]:
    """The places in one pair of square brackets where a space stands for a comma."""
    gaps = [i for i in inside[1:] if _may_begin_entry(body, i)]
    if not gaps:
        return []
    signs = [i for i in inside[1:] if body[i].kind in ("+", "-") and body[i - 1].ends_operand]
    kinds = {body[i].kind for i in inside}
    if kinds <= {"[", ","} or (kinds <= {"number", "+", "-"} and set(signs) <= set(gaps)):
        return gaps
    has_gap_before_sign = not set(signs).isdisjoint(gaps)
    beside = body[:start][-1:] + body[end + 1 : end + 2]
    only_groups = signs and any(token.kind not in (",", "[", "]") for token in beside)
    if not has_gap_before_sign and ("," in kinds or only_groups):
        return []  # the spaces are products, as in −[t ln y + (1 − t) ln(1 − y)]
    problem = "a space may part two entries or not: put commas between entries, and ( ) to group"
    if any(body[i].kind == "," and not body[i + 1].is_spaced for i in inside):
        problem += f"; {DECIMAL_COMMA}"
    raise FormulaError(problem, body[gaps[0] - 1], body[gaps[0]])


def _may_begin_entry(body: list[Token], i: int) -> bool:
    before, token = body[i - 1], body[i]
    if not (before.ends_operand and token.is_spaced and token.text) or function(before.text):
        return False
    if token.kind in ("+", "-"):
        return not body[i + 1].is_spaced
    return token.kind in ("name", "number", "(", "[")
