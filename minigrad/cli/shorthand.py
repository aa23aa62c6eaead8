"""Fills in what mathematicians leave unwritten: the × of ``2x``, and the brackets of ``sin x``."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping

from minigrad.cli.functions import function
from minigrad.cli.statements import Statement
from minigrad.cli.tokens import FormulaError, Token, key

Defined = Mapping[str, Statement]

_ENDS_TERM = ("+", "-", ",", "<", ">", "<=", ">=", "==", "!=")
_MOST_ANCESTORS = 200


def written_out(body: list[Token], defined: Defined) -> list[Token]:
    """``2x sin y`` as ``2*x*sin(y)``. The name of a function gets the kind "function"."""
    tokens = list(_with_names_resolved(body, defined))
    out: list[Token] = []
    i = 0
    while i < len(tokens):  # brackets that are filled in make the list longer as we go
        token = tokens[i]
        if out and out[-1].ends_operand and _is_factor(out[-1], token):
            out.append(token.implied("*"))
        if token.kind == "name" and key(token.text) in defined:
            _read_variable(tokens, i, defined)
        elif token.kind == "name" and _is_called(tokens, i):
            _bracket_argument(tokens, i, defined)
            token = token._replace(kind="function")
        out.append(token)
        i += 1
    return out


def _with_names_resolved(body: list[Token], defined: Defined) -> Iterator[Token]:
    """Read the names that the formula does not set: ``PI``, the T of ``A^T``, and ``eˣʸ``."""
    transposes = {
        i
        for i, (sign, name) in enumerate(itertools.pairwise(body))
        if sign.kind == "**" and name.text == "T" and "T" not in defined
    }
    for i, token in enumerate(body):
        if i in transposes:
            yield token._replace(kind=".T")
        elif i - 1 in transposes:
            continue
        elif token.kind != "name" or key(token.text) in defined:
            yield token
        elif token.text.lower() == "pi":
            yield token._replace(text="π")
        elif token.is_raised and not function(token.text):
            for letter, power in re.findall(r"(\D)(\d*)", token.text):
                yield token._replace(text=letter)
                if power:
                    yield token._replace(kind="**", text="**")
                    yield token._replace(kind="number", text=power)
        else:
            yield token


def _is_factor(left: Token, right: Token) -> bool:
    """Whether ``right`` multiplies the operand before it, with no sign between them."""
    if right.kind == "number":
        raise FormulaError("an operator is missing before this number", right)
    return right.kind in ("name", "(") or (right.kind == "[" and left.kind == "number")


def _kind_at(tokens: list[Token], i: int) -> str:
    return tokens[i].kind if i < len(tokens) else "end"


def _after_brackets(tokens: list[Token], i: int) -> int:
    """The place after the bracket that closes the one at ``i``."""
    depth = 0
    for j in range(i, len(tokens)):
        depth += (tokens[j].kind in ("(", "[")) - (tokens[j].kind in (")", "]"))
        if depth == 0:
            return j + 1
    return len(tokens)


# A variable before a bracket.


def _read_variable(tokens: list[Token], i: int, defined: Defined) -> None:
    """``y(1 - y)`` is a product and ``f(x)`` is just ``f``. Refuse what looks like another call."""
    name = tokens[i]
    start = i + 1
    if _kind_at(tokens, start) == "**" and tokens[start].is_raised:
        start = _after_brackets(tokens, start + 1)
    has_bracket = _kind_at(tokens, start) == "("
    end = _after_brackets(tokens, start) if has_bracket else start
    inside = tokens[start + 1 : end - 1]
    parameters = [key(parameter.text) for parameter in defined[key(name.text)].parameters]

    if parameters and (has_bracket or _kind_at(tokens, start) == "name"):
        expected = ",".join(parameters)
        if "".join(key(token.text) for token in inside) != expected:
            problem = f"{name.text}({expected}) names one result; it cannot take other arguments"
            raise FormulaError(problem, name)
        del tokens[start:end]
    elif has_bracket and start == i + 1 and function(name.text):
        problem = f"{name.text} is both a variable and a function: rename the variable"
        raise FormulaError(problem, name)
    elif has_bracket and (len(inside) == 1 or _could_be_argument(inside, name, defined)):
        problem = f"{name.text} is a variable, not a function: write * for a product"
        raise FormulaError(problem, name, tokens[end - 1])


def _could_be_argument(inside: list[Token], name: Token, defined: Defined) -> bool:
    """True of f(x + 1) and f(−1), where f is computed from x."""
    ancestors = list(_variables_in(defined[key(name.text)].body, defined))
    mentioned = _variables_in(inside, defined)
    if not ancestors or key(name.text) in mentioned:
        return False
    for ancestor in ancestors:
        if ancestor in mentioned or len(ancestors) > _MOST_ANCESTORS:
            return True
        ancestors += _variables_in(defined[ancestor].body, defined) - set(ancestors)
    return not mentioned


def _variables_in(tokens: list[Token], defined: Defined) -> set[str]:
    names = (key(token.text) for token in tokens if token.kind == "name")
    return {name for name in names if name in defined}


# A function and its argument.


def _is_called(tokens: list[Token], i: int) -> bool:
    name, following = tokens[i].text, _kind_at(tokens, i + 1)
    if following == "(":
        return key(name) != "π"
    return following in ("name", "number", "**", "-") and bool(function(name))


def _bracket_argument(tokens: list[Token], i: int, defined: Defined) -> None:
    """Put brackets around the argument of the function at ``i``, if it is clear where that ends."""
    name, first = tokens[i : i + 2]
    if first.kind == "**":
        raise FormulaError(f"a power goes after the argument, as in {name.text}(x)^2", name, first)
    if key(name.text) == "Σ":
        end = _end_of_summand(tokens, i)
    elif first.kind == "(":
        end = _after_brackets(tokens, i + 1)
        if first.is_spaced and first.text and _kind_at(tokens, end) == "**":
            raise _unclear(name, tokens[end])
    else:
        end = _end_of_argument(tokens, i, defined)
    if first.kind != "(" or end != _after_brackets(tokens, i + 1):
        tokens.insert(end, tokens[end - 1].implied(")"))
        tokens.insert(i + 1, first.implied("("))


def _end_of_summand(tokens: list[Token], i: int) -> int:
    """Σ reaches to the end of its term, as in ½Σ(y − t)². But Σ(x) is a call."""
    if _kind_at(tokens, i + 1) == "(" and _kind_at(tokens, i + 3) == ")":
        if _kind_at(tokens, i + 4) == "**":
            raise _unclear(tokens[i], tokens[i + 4])
        return i + 4
    end = i + 1
    while _kind_at(tokens, end) not in ("end", ")", "]"):
        is_sign = tokens[end].kind in _ENDS_TERM and end > i + 1 and tokens[end - 1].ends_operand
        if is_sign:
            break
        end = _after_brackets(tokens, end)
    return end


def _end_of_argument(tokens: list[Token], i: int, defined: Defined) -> int:
    """One name, number or call, which the next symbol must not be able to prolong."""

    def is_function(j: int) -> bool:
        is_free_name = _kind_at(tokens, j) == "name" and key(tokens[j].text) not in defined
        return is_free_name and bool(function(tokens[j].text))

    name = tokens[i]
    start = i + 1 + (tokens[i + 1].kind == "-")
    end = min(start + 1, len(tokens))
    if is_function(start) and _kind_at(tokens, end) == "(":
        end = _after_brackets(tokens, end)
    elif is_function(start) or _kind_at(tokens, start) not in ("name", "number"):
        raise _unclear(name, tokens[end - 1])

    following = _kind_at(tokens, end)
    is_closed = tokens[end - 1].text == "|" or (name.text.endswith("√") and following == "*")
    prolongs = following in ("*", "/", "@", "(", "[", "name") and not is_closed
    next_factor = end + (following in ("*", "/"))
    if following == "**" or (prolongs and not is_function(next_factor)):
        raise _unclear(name, tokens[end])
    return end


def _unclear(name: Token, last: Token) -> FormulaError:
    problem = f"it is unclear where the argument of {name.text} ends: put it in brackets"
    return FormulaError(problem, name, last)
