"""Printing where the encoding has no ∂, as in a pipe on Windows."""

import re
import sys
import unicodedata
from bisect import bisect_right
from typing import TextIO


def greek_name(letter: str) -> str:
    """``"σ"`` → ``"sigma"``, ``"Δ"`` → ``"Delta"``."""
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return name.title() if letter.isupper() else name


GREEK = "ςαβγδεζηθικλμνξοπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ"
_ASCII = str.maketrans(
    {
        **{letter: greek_name(letter) for letter in GREEK},
        **dict.fromkeys("−–—─", "-"),
        **dict.fromkeys("÷⁄⊘", "/"),
        **dict.fromkeys("·⋅⊙", "*"),
        "∂": "d", "×": "x", "½": "(1/2)", "←": "<-", "→": "->", "≤": "<=", "≥": ">=",
        "≠": "!=", "∞": "inf", "√": "sqrt", "Σ": "sum", "ᵀ": ".T", "′": "'",
        "⋆": "star", "\u0302": "_hat", "\u0307": "_dot",
    }
)  # fmt: skip


def columns(text: str) -> int:
    """How wide a terminal sets a line."""
    return sum(
        2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in text
    )


def in_ascii(text: str) -> str:
    r"""The same maths as a keyboard spells it. What has no such spelling is escaped.

    >>> print(in_ascii("∂E/∂σ₁ = x⁻²·权"))
    dE/dsigma1 = x^-2*\u6743
    """
    text = re.sub("(?<=[a-z^])⊙", "", text)  # exp⊙(A) and A^⊙2
    text = re.sub(f"[{RAISED}]+", r"^\g<0>", text).translate(_ASCII)
    text = unicodedata.normalize("NFKD", text).translate(_ASCII)
    text = unicodedata.normalize("NFC", text)
    return text.encode("ascii", "backslashreplace").decode()


def for_terminal(text: str, stream: TextIO | None = None) -> str:
    """A text as it is if ``stream``, or else stdout, can encode it, and otherwise all in ASCII."""
    encoding = getattr(stream or sys.stdout, "encoding", None) or "utf-8"
    return text if text.encode(encoding, "ignore").decode(encoding) == text else _realigned(text)


def _cells(line: str, starts: list[int]) -> list[str]:
    """A table's row, cut at some columns. An accent takes no column, and 权 takes two."""
    cells, column = [""] * len(starts), 0
    for character in line:
        cells[bisect_right(starts, column) - 1] += character
        column += columns(character)
    return cells


def _realigned(text: str) -> str:
    """`in_ascii`, keeping the columns of each table under their headings."""
    paragraphs = []
    for paragraph in text.split("\n\n"):
        lines = paragraph.split("\n")
        if len(lines) > 1 and re.fullmatch("─[─ ]*", lines[1]):
            starts = [rule.start() for rule in re.finditer("─+", lines[1])]
            rows = [[in_ascii(cell).rstrip() for cell in _cells(line, starts)] for line in lines]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            rows[1] = ["-" * width for width in widths]
            lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        paragraphs.append("\n".join(map(in_ascii, lines)))
    return "\n\n".join(paragraphs)
