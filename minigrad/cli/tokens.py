"""Formulas as people type them, cut into tokens that remember where they stood."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from minigrad.study.maths.terminal import GREEK, RAISED, columns, greek_name

MAX_CHARACTERS = 100_000
DECIMAL_COMMA = "write decimals with a point (0.5, not 0,5), and no separator in thousands"


class Source(NamedTuple):
    """Some typed text, and what a message calls it."""

    text: str
    title: str


class Token(NamedTuple):
    """One symbol. ``kind`` is "name", "number", "end" or the operator as Python spells it."""

    kind: str
    text: str
    source: Source
    start: int
    end: int
    library: str = ""  # of a name that was typed as np.exp

    @property
    def ends_operand(self) -> bool:
        return self.kind in ("name", "number", ")", "]", ".T")

    @property
    def is_spaced(self) -> bool:
        """Whether a space or a line end stands just before it."""
        return self.start > 0 and self.source.text[self.start - 1].isspace()

    @property
    def is_raised(self) -> bool:
        return self.source.text[self.start] in RAISED

    @property
    def is_bar(self) -> bool:
        """Whether it was typed as one of the bars of ``|x|``."""
        return _KINDS.get(self.source.text[self.start]) == "|"

    def implied(self, kind: str) -> Token:
        """A token that was left unwritten here, such as the × of ``2x``."""
        return self._replace(kind=kind, text="")


class FormulaError(ValueError):
    """A fault in what was typed. Its message quotes the line and underlines the place."""

    def __init__(self, problem: str, first: Token, last: Token | None = None) -> None:
        text, title = first.source
        begins = text.rfind("\n", 0, first.start) + 1
        ends = (text + "\n").index("\n", first.start)
        stop = min((last or first).end, ends, first.start + 60)
        left, right = max(begins, first.start - 40), min(ends, stop + 30)
        before = "..." * (left > begins) + _visible(text[left : first.start])
        place = _visible(text[first.start : stop])
        after = _visible(text[stop:right]) + "..." * (right < ends)
        line = text.count("\n", 0, begins) + 1
        self.heading = f"{problem}\n  in {title}, line {line}, column {first.start - begins + 1}:"
        self.quote = before, place, after
        super().__init__(underlined(self.heading, *self.quote))


def underlined(heading: str, before: str, place: str, after: str) -> str:
    marks = " " * columns(before) + "^" * max(1, columns(place))
    return f"{heading}\n    {before}{place}{after}\n    {marks}"


def _visible(text: str) -> str:
    """Control characters would move the underline, or command the terminal."""
    return "".join(c if c.isprintable() else " " for c in text)


_SPELLINGS = {
    "+": "+",
    "-": "- − – — ‐ ‑ ‒",
    "*": "* × · ⋅ ∙ • ∗ ⊙ ∘",
    "/": "/ ÷ ∕ ⁄",
    "**": "** ^ ˆ",
    "@": "@",
    "=": "= := ≔",
    "<": "<",
    ">": ">",
    "<=": "<= ≤",
    ">=": ">= ≥",
    "==": "==",
    "!=": "!= ≠",
    "(": "( {",
    ")": ") }",
    "[": "[",
    "]": "]",
    "|": "| ∣ ‖ ∥",
    ",": ",",
    ".T": ".T",
    "end": ";",
}
_KINDS = {text: kind for kind, texts in _SPELLINGS.items() for text in texts.split()}

_LOWERED = "₀-₉ₐ-ₜᵢ-ᵥⱼ"
_FRACTIONS = "¼-¾⅐-⅞"
_LETTER = rf"[^\W{RAISED}{_LOWERED}{_FRACTIONS}ᵀˆ]"
_DASHES = _SPELLINGS["-"].replace(" ", "")
_INDEX = "⁽[⁰¹²³⁴-⁹ⁱʲᵏˡᵐⁿᵗ][⁰¹²³⁴-⁹⁺⁻]*⁾"  # of a layer or a sample, as in W⁽¹⁾ and x⁽ⁱ⁾
_SIGNS_OF_FUNCTIONS = {"∑": "Σ", "∛": "³√", "∜": "⁴√"}
_TOKEN = re.compile(
    rf"""
      (?P<skip> [^\S\n\u2028\u2029] | [\u200b-\u200f\u2060-\u2062\ufeff] | \#.* | \\\n )
    | (?P<end> [\n\u2028\u2029] )
    | (?P<number> \d+⁄\d+ | (?:\d+(?:\.\d*)?|\.\d+) (?:[eE][{_DASHES}+]?\d+)? | [{_FRACTIONS}] )
    | (?P<library> (?:np|numpy|math|mg|torch)\.(?:linalg\.)?(?=[a-z]) )
    | (?P<name> [√∛∜∑] | Σ(?=[a-zα-ω])
              | (?<![\w)\]]) [³⁴-⁹]√
              | (?:{_LETTER}[\u0300-\u036f]*)+ [{_LOWERED}]* (?:{_INDEX})? ['′’]* )
    | (?P<raised> [{RAISED}]+ )
    | (?P<symbol> \*\* | [<>=!:]= | \.T\b | . )
    """,
    re.VERBOSE,
)
_HINTS = {
    "\\": "LaTeX is not read: write a/b for \\frac{a}{b}, and exp(x) for \\exp(x)",
    "$": "LaTeX is not read: leave out the $ signs",
    "%": "% is not read: write 0.05 for 5%, mod(a, b) for a remainder, and # before a comment",
    **dict.fromkeys("\"'“”‘’`", "a formula holds no quotation marks"),
    "∏": "write prod(x) of a list such as x=[1,2,3]",
}


def tokenize(source: Source) -> Iterator[Token]:
    """The tokens of a text, without its spaces and comments."""
    if len(source.text) > MAX_CHARACTERS:
        place = Token("end", "", source, MAX_CHARACTERS, MAX_CHARACTERS + 1)
        raise FormulaError(f"the text goes past the limit of {MAX_CHARACTERS:,} characters", place)
    library = ""
    for match in _TOKEN.finditer(source.text):
        text = _SIGNS_OF_FUNCTIONS.get(match[0], match[0])
        token = Token(str(match.lastgroup), text, source, *match.span(), library)
        library = text.split(".")[0] if token.kind == "library" else ""
        if token.kind == "raised":
            yield from _exponent(token)
        elif token.text in ("‖", "∥"):
            yield from [_classified(token)] * 2
        elif token.kind not in ("skip", "library"):
            yield _classified(token)


def _classified(token: Token) -> Token:
    if token.kind != "symbol":
        return token
    kind = ".T" if token.text == "ᵀ" else _KINDS.get(unicodedata.normalize("NFKC", token.text))
    if kind is None:
        unknown = f"the character {token.text!r} has no meaning in a formula"
        raise FormulaError(_HINTS.get(token.text, unknown), token)
    if token.is_spaced and token.source.text.startswith("-- ", token.start):
        raise FormulaError("write one - for a minus, or -(-y) for two", token)
    return token._replace(kind=kind)


def _exponent(raised: Token) -> Iterator[Token]:
    """``⁻²ˣ`` as ``**(-2x)``."""
    following = raised.source.text[raised.end : raised.end + 2]
    if raised.text == "¹" or re.fullmatch(_INDEX, raised.text):
        problem = "this looks like an index, not a power: make it part of a name, as in W1 or W⁽¹⁾"
        raise FormulaError(problem, raised)
    if following.startswith(("^", "**")):
        raise FormulaError("a power of a power needs brackets: (x²)^3 or x^(2^3)", raised)
    if following.startswith("√") and raised.text != "²":
        problem = "this can be read in two ways: write x³·√y for a power, or x·³√y for a root"
        raise FormulaError(problem, raised)
    yield raised._replace(kind="**")
    yield raised.implied("(")
    for match in _TOKEN.finditer(unicodedata.normalize("NFKC", raised.text)):
        yield _classified(raised._replace(kind=str(match.lastgroup), text=match[0]))
    yield raised.implied(")")


def number(token: Token) -> float:
    """What a number token stands for."""
    text = re.sub(f"[{_DASHES}]", "-", token.text)
    above, _, below = unicodedata.normalize("NFKC", text).partition("⁄")
    if below and not float(below):
        raise FormulaError("this fraction divides by 0", token)
    value = float(above) / float(below or 1)
    if value == 0 and re.match(r"[0.]*[1-9]", above):
        raise FormulaError("this number is too small: the limit is about 5e-324", token)
    if value == float("inf"):
        raise FormulaError("this number is too large: the limit is about 1.8e308", token)
    return value


_GREEK_LETTERS = {greek_name(letter): letter for letter in GREEK}


def key(name: str) -> str:
    """One spelling for each name, so that ``theta1=2`` on a keyboard sets a pasted ``θ₁``."""
    plain = unicodedata.normalize("NFKC", name).replace("′", "'").replace("’", "'")
    return re.sub("^[A-Za-z]+", lambda word: _GREEK_LETTERS.get(word[0], word[0]), plain)
