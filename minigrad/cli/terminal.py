"""Printing where the encoding has no ∂, as in a pipe on Windows."""

import re
import unicodedata
from typing import TextIO

from minigrad.cli.tokens import GREEK, RAISED, greek_name

_ASCII = str.maketrans(
    {
        **{letter: greek_name(letter) for letter in GREEK},
        **dict.fromkeys("−–—─", "-"),
        **dict.fromkeys("·⋅⊙", "*"),
        "∂": "d", "×": "x", "÷": "/", "⁄": "/", "←": "<-", "→": "->", "≤": "<=", "≥": ">=",
        "≠": "!=", "∞": "inf", "√": "sqrt", "Σ": "sum", "ᵀ": ".T", "′": "'", "ŷ": "y_hat",
    }
)  # fmt: skip


def in_ascii(text: str) -> str:
    r"""The same maths as a keyboard spells it. What has no such spelling is escaped.

    >>> print(in_ascii("∂E/∂σ₁ = x⁻²·权"))
    dE/dsigma1 = x^-2*\u6743
    """
    text = re.sub(f"[{RAISED}]+", r"^\g<0>", text).translate(_ASCII)
    text = unicodedata.normalize("NFKC", text).translate(_ASCII)
    return text.encode("ascii", "backslashreplace").decode()


def can_show(text: str, stream: TextIO) -> bool:
    encoding = stream.encoding or "utf-8"
    return text.encode(encoding, "ignore").decode(encoding) == text


def show(text: str, stream: TextIO) -> None:
    """Print a text as it is or else wholly in ASCII, so that a symbol has one spelling."""
    print(text if can_show(text, stream) else _realigned(text), file=stream, flush=True)


def _realigned(text: str) -> str:
    """`in_ascii`, keeping the columns of each table under their headings."""
    paragraphs = []
    for paragraph in text.split("\n\n"):
        lines = paragraph.split("\n")
        if len(lines) > 1 and re.fullmatch("─[─ ]*", lines[1]):
            starts = [rule.start() for rule in re.finditer("─+", lines[1])]
            spans = list(zip(starts, [*starts[1:], None], strict=True))
            rows = [[in_ascii(line[a:b]).rstrip() for a, b in spans] for line in lines]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            rows[1] = ["-" * width for width in widths]
            lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        paragraphs.append("\n".join(map(in_ascii, lines)))
    return "\n\n".join(paragraphs)
